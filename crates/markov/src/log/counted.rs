//! The model whose probabilities are the frequencies of a log.

use meanpath_linalg::vector;

use super::{Log, Observation, Sequel, States};
use crate::{Discount, Draft, Error, MAX_OUTCOMES, MAX_STATES, Mdp, Names, Policy, Row, Start};

/// A model that was counted.
///
/// A state is terminal only if the log never goes on to it. What the log does not show has a *stand-in*: an outcome with
/// no reward, which ends the episode or, for the average reward, stays in place.
#[derive(Clone, Debug)]
pub struct Counted {
    /// The model. Its start is where the log's trajectories begin.
    pub mdp: Mdp,
    /// The share of each action in each state. It is uniform in a state that the log never leaves.
    pub behavior: Policy,
    /// The share of the rows that leave each state.
    pub law: Vec<f64>,
    /// For each row, its place in [`Mdp::all_outcomes`].
    pub outcomes: Vec<u32>,
}

/// Which pairs get a stand-in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Padding {
    /// All that the log lacks, as a rule may read their values.
    EveryPair,
    /// Only those of a state that it enters and never leaves.
    DeadEnds,
}

impl Log {
    /// The counted model, given how much each row weighs.
    pub fn counted(
        &self,
        discount: &Discount,
        padding: Padding,
        weights: &[f64],
    ) -> Result<Counted, Error> {
        let (states, actions) = self.shape();
        if states > MAX_STATES || states.saturating_mul(actions) > MAX_OUTCOMES / 10 {
            let (what, range) =
                (format!("{states} states times {actions} actions"), MAX_OUTCOMES / 10);
            let range = format!("at most {range}, with at most {MAX_STATES} states");
            return Err(Error::out_of_range(what, range, states as f64 * actions as f64));
        }
        let (mut law, mut start, mut is_live) =
            (vec![0.0; states], vec![0.0; states], vec![false; states]);
        for (index, row) in self.rows.iter().enumerate() {
            law[row.state as usize] += weights[index];
            start[row.state as usize] += if self.starts(index) { weights[index] } else { 0.0 };
            is_live[row.state as usize] = true;
            is_live[row.next as usize] |= row.sequel != Sequel::Terminated;
        }

        let mut order = Vec::from_iter(0..self.rows.len());
        order.sort_by_key(|&row| kind(&self.rows[row]));
        let mass = |rows: &[usize]| rows.iter().map(|&row| weights[row]).sum::<f64>();
        let pair_of =
            |row: usize| self.rows[row].state as usize * actions + self.rows[row].action as usize;
        let (mut draft, mut outcomes) = (Draft::new([], 1.0), vec![0; self.rows.len()]);
        let (mut left, mut shares) = (&order[..], vec![0.0; states * actions]);
        for pair in (0..states * actions).filter(|pair| is_live[pair / actions]) {
            let (state, action) = (pair / actions, pair % actions);
            let own;
            (own, left) =
                left.split_at(left.iter().take_while(|&&row| pair_of(row) == pair).count());
            let (total, is_dead_end) = (mass(own), law[state] == 0.0);
            shares[pair] = if is_dead_end { 1.0 / actions as f64 } else { total / law[state] };
            if own.is_empty() && (is_dead_end || padding == Padding::EveryPair) {
                draft.rows.push(
                    Row::new(state, action, state, 1.0, 0.0).ending(*discount != Discount::Average),
                );
            }
            for alike in own.chunk_by(|&a, &b| kind(&self.rows[a]) == kind(&self.rows[b])) {
                for &row in alike {
                    outcomes[row] = draft.rows.len() as u32;
                }
                let Observation { next, reward, sequel, .. } = self.rows[alike[0]];
                let row = Row::new(state, action, next as usize, mass(alike) / total, reward);
                draft.rows.push(row.ending(sequel == Sequel::Terminated));
            }
        }

        let as_law = |masses: &[f64]| vector::scaled(masses.iter().sum::<f64>().recip(), masses);
        draft.discount = discount.clone();
        draft.start = Start::Law(as_law(&start));
        draft.shape = (states, actions);
        draft.names = self.names();
        let mdp = draft.build()?;
        Ok(Counted { behavior: Policy::of_pairs(&mdp, shares), mdp, law: as_law(&law), outcomes })
    }

    /// The numbers of states and of actions.
    pub fn shape(&self) -> (usize, usize) {
        match self.states {
            States::Discrete { shape, .. } => shape,
            States::Rows(count) => (count, 1),
        }
    }

    /// What they are called.
    pub fn names(&self) -> Names {
        match &self.states {
            States::Discrete { names, .. } => names.clone(),
            States::Rows(_) => Names::default(),
        }
    }
}

/// Rows are one outcome if no rule can tell them apart.
fn kind(row: &Observation) -> impl Ord + use<> {
    let chances = [row.behavior, row.target].map(|chance| chance.map(f64::to_bits));
    (row.state, row.action, row.next, row.sequel, row.reward.to_bits(), chances)
}
