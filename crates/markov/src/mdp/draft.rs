use meanpath_linalg::vector;

use crate::error::expect_count;
use crate::graph::members;
use crate::rounding::{checked_sum, normalized};
use crate::{Error, Mdp, Names, Outcome};

/// The most states that a model may have.
pub const MAX_STATES: usize = 10_000_000;

/// The most outcomes that a model may have.
pub const MAX_OUTCOMES: usize = 200_000_000;

/// One outcome of one state and action, as it is written down.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Row {
    /// The state left.
    pub state: u32,
    /// The action taken.
    pub action: u32,
    /// The state entered.
    pub next: u32,
    /// The probability, given the state and the action.
    pub probability: f64,
    /// The reward.
    pub reward: f64,
    /// Whether the episode ends.
    pub ends: bool,
}

impl Row {
    /// An outcome that does not end the episode. A number too large to store stays too large to
    /// [`build`](Draft::build).
    pub fn new(state: usize, action: usize, next: usize, probability: f64, reward: f64) -> Self {
        let [state, action, next] =
            [state, action, next].map(|i| u32::try_from(i).unwrap_or(u32::MAX));
        Self { state, action, next, probability, reward, ends: false }
    }

    /// The same outcome, ending the episode or not.
    pub fn ending(self, ends: bool) -> Self {
        Self { ends, ..self }
    }
}

/// How the future is discounted.
#[derive(Clone, Debug, PartialEq)]
pub enum Discount {
    /// The same at every step.
    Constant(f64),
    /// By the state entered.
    OnEntering(Vec<f64>),
    /// Not at all, and no episode ends: what counts is the average reward.
    Average,
}

/// Where episodes begin.
#[derive(Clone, Debug, PartialEq)]
pub enum Start {
    /// In one state.
    State(usize),
    /// With a probability for each state.
    Law(Vec<f64>),
    /// The source does not say, so the model cannot be built until it is given one.
    Unknown,
}

/// Which states end the episode on entry, beside those that have no rows.
#[derive(Clone, Debug, PartialEq)]
pub enum Terminal {
    /// These.
    Listed(Vec<usize>),
    /// Those that every action keeps in place with no reward, unless they are start states. This
    /// is for formats that cannot mark the end of an episode.
    Absorbing,
}

/// A model before it is checked. Readers and published models yield one, so that any part of it
/// can still be replaced.
#[derive(Clone, Debug, PartialEq)]
pub struct Draft {
    /// The outcomes, in any order. Two may share a next state and differ in reward.
    pub rows: Vec<Row>,
    /// The discount.
    pub discount: Discount,
    /// The start.
    pub start: Start,
    /// The terminal states.
    pub terminal: Terminal,
    /// What each state is worth if it is terminal, or nothing for 0. The step that enters it earns that.
    pub terminal_values: Vec<f64>,
    /// The names.
    pub names: Names,
    /// The least numbers of states and of actions, for a format that has a shape.
    pub shape: (usize, usize),
}

impl Draft {
    /// A model with these outcomes, which starts in state 0.
    pub fn new(rows: impl IntoIterator<Item = Row>, discount: f64) -> Self {
        Self {
            rows: rows.into_iter().collect(),
            discount: Discount::Constant(discount),
            start: Start::State(0),
            terminal: Terminal::Listed(Vec::new()),
            terminal_values: Vec::new(),
            names: Names::default(),
            shape: (0, 0),
        }
    }

    /// The same model with another start distribution.
    pub fn starting(self, law: Vec<f64>) -> Self {
        Self { start: Start::Law(law), ..self }
    }

    /// Checks the model, and normalizes the probabilities that miss 1 by rounding.
    pub fn build(&self) -> Result<Mdp, Error> {
        let (states, actions) = self.checked_shape()?;
        let start = self.start_law(states)?;
        let terminal = self.terminal_states(&start)?;
        if let Some(state) = (0..states).find(|&state| terminal[state] && start[state] > 0.0) {
            return Err(Error::TerminalStart(self.names.state(state)));
        }
        let (discounts, is_average) = (self.discounts(states)?, self.discount == Discount::Average);
        let terminal_values = self.checked_terminal_values(&terminal)?;
        let pair = |index: u32| {
            let row = &self.rows[index as usize];
            row.state as usize * actions + row.action as usize
        };
        let is_live = |&index: &u32| !terminal[self.rows[index as usize].state as usize];
        let mut order: Vec<u32> = (0..self.rows.len() as u32).filter(is_live).collect();
        order.sort_by_key(|&index| pair(index));

        let (mut pair_starts, mut outcomes) = (Vec::new(), Vec::with_capacity(order.len()));
        for indices in order.chunk_by(|&i, &j| pair(i) == pair(j)) {
            pair_starts.resize(pair(indices[0]) + 1, outcomes.len() as u32);
            let rows = indices.iter().map(|&index| &self.rows[index as usize]);
            let sum = checked_sum(rows.clone().map(|row| row.probability), || {
                self.pair_name(indices[0] as usize)
            })
            .map_err(|problem| at_row(indices[0] as usize, problem))?;
            for (&index, row) in indices.iter().zip(rows).filter(|(_, row)| row.probability > 0.0) {
                let next = row.next as usize;
                let ends = row.ends || terminal[next];
                if ends && is_average {
                    return Err(at_row(
                        index as usize,
                        Error::Ends(self.pair_name(index as usize)),
                    ));
                }
                let discount = if ends { 0.0 } else { discounts[next] };
                let reward = match terminal_values.get(next) {
                    Some(value) => row.reward + discounts[next] * value,
                    None => row.reward,
                };
                // A difference of two values must be finite too.
                let horizon = if discount < 1.0 { (1.0 - discount).recip() } else { 1.0 };
                if !(2.0 * horizon * reward).is_finite() {
                    let pair = self.pair_name(index as usize);
                    return Err(at_row(index as usize, Error::HugeReward { reward, pair }));
                }
                let probability = row.probability / sum;
                outcomes.push(Outcome { probability, reward, discount, next: row.next, ends });
            }
        }
        pair_starts.resize(states * actions + 1, outcomes.len() as u32);
        let names = self.names.clone();
        let has_every_pair = pair_starts.is_sorted_by(|start, next| start < next);
        Ok(Mdp {
            actions,
            pair_starts,
            has_every_pair,
            outcomes,
            start,
            terminal_values,
            names,
            is_average,
            time_limit: None,
        })
    }

    fn pair_name(&self, index: usize) -> String {
        self.names.pair(self.rows[index].state as usize, self.rows[index].action as usize)
    }

    /// The numbers of states and actions, once every row is known to be sound.
    fn checked_shape(&self) -> Result<(usize, usize), Error> {
        let at_most = |what: &str, limit: usize, count: usize| match count <= limit {
            true => Ok(()),
            false => Err(Error::out_of_range(what, format!("at most {limit}"), count as f64)),
        };
        at_most("the number of outcomes", MAX_OUTCOMES, self.rows.len())?;
        let (mut states, mut actions) = self.shape;
        at_most("the number of states", MAX_STATES, states)?;
        for (index, row) in self.rows.iter().enumerate() {
            let (state, action) = (row.state.max(row.next) as usize, row.action as usize);
            let what = |number: &str| format!("{number} of {}", self.pair_name(index));
            let checked = if !(0.0..=1.001).contains(&row.probability) {
                Err(Error::out_of_range(what("a probability"), "in [0, 1]", row.probability))
            } else if !row.reward.is_finite() {
                Err(Error::out_of_range(what("a reward"), "finite", row.reward))
            } else {
                at_most("a state", MAX_STATES - 1, state).and(at_most(
                    "an action",
                    MAX_STATES - 1,
                    action,
                ))
            };
            checked.map_err(|problem| at_row(index, problem))?;
            (states, actions) = (states.max(state + 1), actions.max(action + 1));
        }
        // Tables are indexed by pair, so a numbering that is nearly all gaps would waste memory.
        let pairs = (100 * self.rows.len()).clamp(2 * MAX_STATES, MAX_OUTCOMES);
        let what =
            format!("{states} states times {actions} actions, for {} outcomes,", self.rows.len());
        at_most(&what, pairs, states.saturating_mul(actions))?;
        if self.rows.is_empty() { Err(Error::Empty) } else { Ok((states, actions)) }
    }

    fn start_law(&self, states: usize) -> Result<Vec<f64>, Error> {
        match &self.start {
            Start::State(state) => Ok(vector::unit(states, existing("the start", *state, states)?)),
            Start::Law(law) => {
                expect_count("start probabilities, one for each state", states, law.len())?;
                normalized(law, || "the start".into())
            }
            Start::Unknown => Err(Error::NoStart),
        }
    }

    fn terminal_states(&self, start: &[f64]) -> Result<Vec<bool>, Error> {
        let mut terminal = vec![true; start.len()];
        for row in &self.rows {
            let idles = row.probability == 0.0 || (row.next == row.state && row.reward == 0.0);
            let absorbs = self.terminal == Terminal::Absorbing
                && self.discount != Discount::Average
                && start[row.state as usize] == 0.0;
            terminal[row.state as usize] &= idles && absorbs;
        }
        if let Terminal::Listed(listed) = &self.terminal {
            for &state in listed {
                terminal[existing("a terminal state", state, start.len())?] = true;
            }
        }
        Ok(terminal)
    }

    /// The values of the states that are terminal and 0 for the others, or nothing if all are 0.
    fn checked_terminal_values(&self, terminal: &[bool]) -> Result<Vec<f64>, Error> {
        if self.terminal_values.is_empty() {
            return Ok(Vec::new());
        }
        expect_count("values, one for each state", terminal.len(), self.terminal_values.len())?;
        let mut values = vec![0.0; terminal.len()];
        for state in members(terminal) {
            values[state] = self.terminal_values[state];
            if !values[state].is_finite() {
                let what = format!("the reward of {}", self.names.state(state));
                return Err(Error::out_of_range(what, "finite", values[state]));
            }
        }
        Ok(if values.iter().all(|&value| value == 0.0) { Vec::new() } else { values })
    }

    fn discounts(&self, states: usize) -> Result<Vec<f64>, Error> {
        let discounts = match &self.discount {
            Discount::Constant(discount) => vec![*discount; states],
            Discount::OnEntering(discounts) => discounts.clone(),
            Discount::Average => vec![1.0; states],
        };
        expect_count("discounts, one for each state", states, discounts.len())?;
        match discounts.iter().find(|discount| !(0.0..=1.0).contains(*discount)) {
            Some(&discount) => Err(Error::out_of_range("the discount", "in [0, 1]", discount)),
            None => Ok(discounts),
        }
    }
}

fn existing(what: &str, state: usize, states: usize) -> Result<usize, Error> {
    match state < states {
        true => Ok(state),
        false => Err(Error::out_of_range(
            what,
            format!("one of the states 0 to {}", states - 1),
            state as f64,
        )),
    }
}

fn at_row(index: usize, problem: Error) -> Error {
    Error::Row { index, problem: Box::new(problem) }
}
