mod classes;
mod kernel;
mod sampler;
mod stationary;

use std::ops::Range;
use std::sync::Arc;

pub use classes::{Classes, ClosedClass};
pub use kernel::Kernel;
use meanpath_linalg::{Sparse, vector};
pub use sampler::Sampler;
pub use stationary::ELIMINATION_LIMIT;

use crate::Error;
use crate::error::expect_count;
use crate::rounding::{checked_sum, normalized};

/// A finite Markov chain with a start. Cloning one is cheap.
///
/// Its transitions are numbered, and two of them may join the same states. A transition may also
/// *restart*: lead to a state drawn from the start distribution. Restarts pass through one extra
/// node, the *hub*, so they cost no more to store than any other transition.
#[derive(Clone, Debug)]
pub struct Chain(Arc<Rows>);

/// A row for each state, and a last one for the hub, which holds the start distribution.
#[derive(Debug)]
struct Rows {
    starts: Vec<usize>,
    targets: Vec<u32>,
    probabilities: Vec<f64>,
}

/// One way to leave a state.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transition {
    /// Its number in the chain.
    pub index: usize,
    /// The state that it leaves.
    pub from: usize,
    /// The state that it enters, or [`Chain::hub`] if it restarts.
    pub to: usize,
    /// Its probability, given `from`.
    pub probability: f64,
}

impl Chain {
    /// The chain with this transition matrix, started in state 0.
    pub fn from_matrix(rows: &[impl AsRef<[f64]>]) -> Result<Self, Error> {
        for (state, row) in rows.iter().enumerate() {
            expect_count(format!("probabilities in row {state}"), rows.len(), row.as_ref().len())?;
        }
        let rows =
            rows.iter().map(|row| row.as_ref().iter().copied().enumerate().filter(|e| e.1 != 0.0));
        Self::new(&vector::unit(rows.len(), 0), rows)
    }

    /// The chain with a row of (next state, probability) for each entry of `start`. A next state
    /// equal to the number of states restarts. Transitions are numbered in the order given.
    ///
    /// A row may be empty only if nothing leads to its state.
    pub fn new<Row: IntoIterator<Item = (usize, f64)>>(
        start: &[f64],
        rows: impl IntoIterator<Item = Row>,
    ) -> Result<Self, Error> {
        let mut chain = Rows { starts: vec![0], targets: vec![], probabilities: vec![] };
        for (state, row) in rows.into_iter().enumerate() {
            chain.push_row(row, start.len(), || format!("state {state}"))?;
        }
        expect_count("rows", start.len(), chain.starts.len() - 1)?;
        let start = normalized(start, || "the start".into())?;
        let starts =
            start.iter().copied().enumerate().filter(|&(_, probability)| probability > 0.0);
        chain.push_row(starts, start.len(), || "the start".into())?;
        let is_stuck = |state: &usize| chain.starts[*state] == chain.starts[state + 1];
        match chain.targets.iter().map(|&state| state as usize).find(is_stuck) {
            Some(state) => Err(Error::Sum { what: format!("state {state}"), sum: 0.0 }),
            None => Ok(Self(Arc::new(chain))),
        }
    }

    /// The number of states.
    pub fn states(&self) -> usize {
        self.0.starts.len() - 2
    }

    /// Where a restart leads: one past the last state.
    pub fn hub(&self) -> usize {
        self.states()
    }

    /// The number of transitions.
    pub fn transition_count(&self) -> usize {
        self.0.starts[self.hub()]
    }

    /// The transitions that leave a state. Those that leave the hub are the start distribution.
    pub fn leaving(&self, from: usize) -> impl ExactSizeIterator<Item = Transition> + Clone + '_ {
        self.row(from).map(move |index| Transition {
            index,
            from,
            to: self.0.targets[index] as usize,
            probability: self.0.probabilities[index],
        })
    }

    /// All transitions, in order.
    pub fn transitions(&self) -> impl Iterator<Item = Transition> + '_ {
        (0..self.states()).flat_map(|state| self.leaving(state))
    }

    /// The start distribution.
    pub fn start(&self) -> Vec<f64> {
        let mut start = vector::unit(self.hub() + 1, self.hub());
        self.restart(&mut start, 1);
        start
    }

    /// Given `width` numbers for each state and for the hub, shares the hub's among the start
    /// states and drops them.
    pub fn restart(&self, arrivals: &mut Vec<f64>, width: usize) {
        arrivals.resize((self.hub() + 1) * width, 0.0);
        let (states, hub) = arrivals.split_at_mut(self.hub() * width);
        for start in self.leaving(self.hub()) {
            vector::add_scaled(&mut states[start.to * width..][..width], start.probability, hub);
        }
        arrivals.truncate(self.hub() * width);
    }

    /// The same transitions under the same numbers, but each from a state drawn afresh from `law`.
    pub fn redrawn(&self, law: &[f64]) -> Result<Self, Error> {
        let row = |state| self.leaving(state).map(|k| (self.hub(), k.probability));
        Self::new(law, (0..self.states()).map(row))
    }

    /// The mean number of visits to each state from the start until a restart, or until `limit` steps have passed.
    pub fn visits_within(&self, limit: u64) -> Vec<f64> {
        let mut law = self.start();
        let mut visits = vec![0.0; self.states()];
        let goes_on = Kernel::new(self, |_| true, |k| f64::from(k.to != self.hub()));
        for _ in 0..limit {
            vector::add_scaled(&mut visits, 1.0, &law);
            law = goes_on.push(&law);
            if law.iter().all(|&mass| mass < f64::MIN_POSITIVE) {
                break;
            }
        }
        visits
    }

    /// The share of the steps that each state gets, if the chain also restarts `limit` steps after it last did.
    pub fn time_shares_within(&self, limit: u64) -> Vec<f64> {
        let visits = self.visits_within(limit);
        vector::scaled(visits.iter().sum::<f64>().recip(), &visits)
    }

    /// The law of the state after 0, 1, 2, … steps.
    pub fn laws(&self) -> impl Iterator<Item = Vec<f64>> + use<> {
        let kernel = Kernel::new(self, |_| true, |_| 1.0);
        std::iter::successors(Some(self.start()), move |law| Some(kernel.push(law)))
    }

    /// The first step at which the law from the start is within `tolerance` of `limit` in total
    /// variation, unless that takes more than `patience` steps. A periodic chain may never mix.
    pub fn mixing_time(&self, limit: &[f64], tolerance: f64, patience: usize) -> Option<usize> {
        let distance =
            |law: &[f64]| law.iter().zip(limit).map(|(p, q)| (p - q).abs()).sum::<f64>() / 2.0;
        self.laws().take(patience + 1).position(|law| distance(&law) <= tolerance)
    }

    fn row(&self, node: usize) -> Range<usize> {
        self.0.starts[node]..self.0.starts[node + 1]
    }

    /// The transition matrix of the states and the hub.
    fn graph(&self) -> Sparse {
        let row =
            |node| self.leaving(node).map(|transition| (transition.to, transition.probability));
        Sparse::from_rows(self.hub() + 1, (0..=self.hub()).map(row))
    }
}

impl Rows {
    fn push_row(
        &mut self,
        row: impl IntoIterator<Item = (usize, f64)>,
        hub: usize,
        what: impl Fn() -> String,
    ) -> Result<(), Error> {
        let first = self.targets.len();
        for (next, probability) in row {
            if next > hub {
                let range = format!("at most {hub}");
                return Err(Error::out_of_range(
                    format!("a successor of {}", what()),
                    range,
                    next as f64,
                ));
            }
            self.targets.push(next as u32);
            self.probabilities.push(probability);
        }
        let row = &mut self.probabilities[first..];
        if !row.is_empty() {
            let sum = checked_sum(row.iter().copied(), what)?;
            row.iter_mut().for_each(|probability| *probability /= sum);
        }
        self.starts.push(self.targets.len());
        Ok(())
    }
}
