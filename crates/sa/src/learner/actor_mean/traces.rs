//! The mean of each trace at each transition, under a policy that stands still.

use meanpath_linalg::{Matrix, dense, vector};

use super::{NEVER, Noise, unfit};
use crate::learner::moment::Moment;
use crate::learner::{Experience, Step};
use crate::{Error, Learner};

/// A way from one noise into a state.
struct Arrival {
    noise: usize,
    state: usize,
    /// The chance of that state, given the noise.
    share: f64,
    /// What it leaves of each trace.
    decays: Vec<f64>,
}

/// Gives each noise the means of the traces: what it takes in, and what its state has kept of earlier steps.
pub(super) fn add_traces(
    learner: &Learner,
    noises: &mut [Noise],
    law: &[f64],
) -> Result<(), Error> {
    let arrivals = arrivals(learner, noises);
    for (index, trace) in learner.expansion.traces.iter().enumerate() {
        let width = learner.widths().of(trace.shape);
        for Noise { step, y, .. } in &mut *noises {
            let mut taken_in = vec![0.0; width];
            let moment = Moment::blind(learner, *step, y);
            let input = moment.evaluate(&learner.compiled.inputs[index]).sum();
            moment.add_to(&mut taken_in, input, trace.shape.input());
            y.traces.push(taken_in);
        }
        let carriage = Carriage { learner, noises, arrivals: &arrivals, law, index, width };
        let kept = match learner.time_limit() {
            Some(limit) => carriage.within(limit)?,
            None => carriage.stationary()?,
        };
        for Noise { step, y, .. } in &mut *noises {
            let state = learner.state(step.transition);
            for (j, entry) in y.traces[index].iter_mut().enumerate() {
                *entry += kept[(state, j)] / law[state];
            }
        }
    }
    Ok(())
}

/// How one trace z is carried from state to state. Row s of each result is E[z; S = s] before the input.
struct Carriage<'a> {
    learner: &'a Learner,
    noises: &'a [Noise],
    arrivals: &'a [Arrival],
    law: &'a [f64],
    index: usize,
    width: usize,
}

impl Carriage<'_> {
    /// By one linear solve.
    fn stationary(&self) -> Result<Matrix, Error> {
        let Self { learner, noises, arrivals, law, index, width } = *self;
        let delays = learner.expansion.traces[index].delays;
        // One more column counts the steps that z reaches back.
        let mut kept =
            Matrix::from_fn(law.len(), width + 1, |s, j| if j == width { law[s] } else { 0.0 });
        let mut system = Matrix::identity(law.len(), law.len());
        for Arrival { noise, state, share, decays } in arrivals {
            let Noise { step, y, flow } = &noises[*noise];
            let (from, carried) = (learner.state(step.transition), flow * share * decays[index]);
            for (j, entry) in y.traces[delays.unwrap_or(index)].iter().enumerate() {
                kept[(*state, j)] += carried * entry;
            }
            system[(*state, from)] -= carried / law[from];
        }
        if delays.is_none() {
            kept =
                dense::solve_many(&system, &kept).map_err(|_| unfit("its traces have a mean"))?;
        }
        match kept.col_as_slice(width).iter().any(|&steps| steps < -f64::EPSILON.sqrt()) {
            true => Err(unfit("its traces have a mean")),
            false => Ok(kept),
        }
    }

    /// Under a time limit, by following one episode step by step.
    fn within(&self, limit: u64) -> Result<Matrix, Error> {
        let Self { learner, noises, arrivals, law, index, width } = *self;
        let ends = |arrival: &&Arrival| learner.outcome(noises[arrival.noise].step.transition).ends;
        if !self.is_wiped_by_a_cut()
            || arrivals.iter().filter(ends).any(|arrival| arrival.decays[index] != 0.0)
        {
            return Err(unfit(
                "under a time limit, each trace starts afresh with an episode and is not cut short by `over`",
            ));
        }
        // At one age of the episode: the chance of each state, and z on that event.
        let (mut chances, mut traces) =
            (learner.task.chain().chain.start(), vec![0.0; law.len() * width]);
        let (mut length, mut sums) = (0.0, traces.clone());
        for _ in 0..limit {
            let going_on: f64 = chances.iter().sum();
            if going_on < NEVER {
                break;
            }
            length += going_on;
            vector::add_scaled(&mut sums, 1.0, &traces);
            let (mut next_chances, mut next_traces) =
                (vec![0.0; law.len()], vec![0.0; traces.len()]);
            for Arrival { noise, state, decays, .. } in
                arrivals.iter().filter(|arrival| !ends(arrival))
            {
                let Noise { step, y, flow } = &noises[*noise];
                let from = learner.state(step.transition);
                let (chance, next) = (flow / law[from], &mut next_traces[state * width..][..width]);
                next_chances[*state] += chance * chances[from];
                vector::add_scaled(next, chance * decays[index], &traces[from * width..][..width]);
                vector::add_scaled(next, chance * decays[index] * chances[from], &y.traces[index]);
            }
            (chances, traces) = (next_chances, next_traces);
        }
        Ok(Matrix::from_fn(law.len(), width, |state, j| sums[state * width + j] / length))
    }

    fn is_wiped_by_a_cut(&self) -> bool {
        let (learner, chain) = (self.learner, &self.learner.chain);
        let after = Experience {
            lookbacks: vec![0.0; learner.expansion.lookbacks.len()],
            ..Experience::default()
        };
        let mut at_starts =
            chain.leaving(chain.hub()).filter_map(|k| decays_in(learner, k.to, &after));
        learner.expansion.traces[self.index].delays.is_none()
            && at_starts.all(|decays| decays[self.index] == 0.0)
    }
}

fn arrivals(learner: &Learner, noises: &[Noise]) -> Vec<Arrival> {
    let chain = &learner.chain;
    let starts: Vec<(usize, f64)> =
        chain.leaving(chain.hub()).map(|k| (k.to, k.probability)).collect();
    let mut arrivals = Vec::new();
    for (noise, Noise { step, y, .. }) in noises.iter().enumerate() {
        let lookbacks =
            Moment::blind(learner, *step, y).evaluate(&learner.compiled.lookbacks).collect();
        let later = Experience { lookbacks, ..Experience::default() };
        let outcome = learner.outcome(step.transition);
        let onward = [(outcome.next as usize, 1.0)];
        for &(state, share) in if outcome.ends { &starts[..] } else { &onward } {
            let Some(decays) = decays_in(learner, state, &later) else { continue };
            arrivals.push(Arrival { noise, state, share, decays });
        }
    }
    arrivals
}

/// A decay reads nothing of its own step but the state, so any transition from there will do.
fn decays_in(learner: &Learner, state: usize, y: &Experience) -> Option<Vec<f64>> {
    let step = Step { transition: learner.chain.leaving(state).next()?.index, ..Step::default() };
    Some(Moment::blind(learner, step, y).evaluate(&learner.compiled.decays).collect())
}
