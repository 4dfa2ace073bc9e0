//! The exact start values of eight policies at once. That of one does not depend on the others, to the last bit.

use meanpath_markov::{Mdp, Policy};

use super::NO_SCORE;
use super::elimination::Elimination;
use super::iteration::Iteration;
use crate::Simd;
use crate::engine::lanes::{LANES, Lanes};

/// An iteration costs about as much as so many multiplications for each move.
const COST_OF_ITERATION: usize = 200;
/// The most multiplications of an elimination, each of which is written down.
const LONGEST_ELIMINATION: usize = 20_000_000;

/// One way in which a pair goes on to a state.
#[derive(Clone, Copy)]
pub(super) struct Move {
    pub(super) from: u32,
    pub(super) to: u32,
    pub(super) pair: u32,
    /// Its probability times its discount.
    pub(super) weight: f64,
}

/// What a pair gives in the mean.
#[derive(Clone, Copy, Default)]
pub(super) struct Yield {
    pub(super) reward: f64,
    /// By how much the weights of its moves miss 1.
    pub(super) leak: f64,
}

pub(super) struct Evaluator<'a> {
    pub(super) mdp: &'a Mdp,
    pub(super) simd: Simd,
    /// For each state, a bit for each action that it has, unless they are too many.
    pub(super) available: Option<Vec<u32>>,
    pub(super) moves: Vec<Move>,
    /// By pair.
    pub(super) yields: Vec<Yield>,
    method: Method,
}

enum Method {
    Elimination(Elimination),
    Iteration(Iteration),
    OneByOne,
}

impl<'a> Evaluator<'a> {
    pub(super) fn new(mdp: &'a Mdp, simd: Simd) -> Self {
        let (mut moves, mut yields) = (Vec::new(), vec![Yield::default(); mdp.pairs()]);
        for (pair, own) in yields.iter_mut().enumerate() {
            let state = pair / mdp.actions();
            for outcome in mdp.outcomes(state, pair % mdp.actions()) {
                own.reward += outcome.probability * outcome.reward;
                own.leak += outcome.probability * (1.0 - outcome.discount);
                if outcome.discount > 0.0 {
                    let weight = outcome.probability * outcome.discount;
                    moves.push(Move {
                        from: state as u32,
                        to: outcome.next,
                        pair: pair as u32,
                        weight,
                    });
                }
            }
        }
        let has_traps = mdp.largest_discount() >= 1.0 && mdp.endless_state().is_some();
        let affordable =
            if has_traps { LONGEST_ELIMINATION } else { COST_OF_ITERATION * moves.len() };
        let method =
            match Elimination::plan(mdp, &moves, has_traps, affordable.min(LONGEST_ELIMINATION)) {
                Some(elimination) => Method::Elimination(elimination),
                None if has_traps => Method::OneByOne,
                None => Method::Iteration(Iteration::new(mdp, &moves)),
            };
        let bits = |state| mdp.available(state).fold(0, |bits, action| bits | 1 << action);
        let available = (mdp.actions() <= 32).then(|| (0..mdp.states()).map(bits).collect());
        Self { mdp, simd, available, moves, yields, method }
    }

    /// The values, given the chance of each pair under each policy.
    pub(super) fn values(&self, chances: &[Lanes]) -> [f64; LANES] {
        let found = match &self.method {
            Method::Elimination(elimination) => elimination.values(self, chances).map(Some),
            Method::Iteration(iteration) => iteration.values(self, chances),
            Method::OneByOne => [None; LANES],
        };
        std::array::from_fn(|lane| {
            found[lane].or_else(|| self.value_alone(chances, lane)).unwrap_or(NO_SCORE)
        })
    }

    pub(super) fn value_of(&self, policy: &Policy) -> f64 {
        self.values(&Vec::from_iter(
            policy.probabilities().iter().map(|&chance| Lanes([chance; LANES])),
        ))[0]
    }

    fn value_alone(&self, chances: &[Lanes], lane: usize) -> Option<f64> {
        let (mdp, own) = (self.mdp, Vec::from_iter(chances.iter().map(|all| all.0[lane])));
        let policy = Policy::new(mdp, &Vec::from_iter(own.chunks(mdp.actions()))).ok()?;
        mdp.worth(&policy).ok().filter(|value| value.is_finite())
    }
}

#[cfg(test)]
mod tests {
    use meanpath_markov::{Discount, published, stream};
    use proptest::prelude::*;
    use rand::RngExt;

    use super::*;

    /// Eight policies that each leave out some actions.
    fn policies(mdp: &Mdp, seed: u64) -> Vec<Lanes> {
        let (mut stream, mut chances) = (stream(seed, 0), vec![Lanes::default(); mdp.pairs()]);
        for (state, lane) in
            (0..mdp.states()).flat_map(|state| (0..LANES).map(move |lane| (state, lane)))
        {
            for share in [0.25, 0.75] {
                let action =
                    if lane < 4 && share > 0.5 { 0 } else { stream.random_range(0..mdp.actions()) };
                chances[state * mdp.actions() + action].0[lane] += share;
            }
        }
        chances
    }

    proptest! {
        #[test]
        fn each_method_agrees_with_the_general_solver(
            (states, branching, seed) in (2..25_usize, 1..3_usize, 0..10_000_u64),
            discount in prop::sample::select(vec![Discount::Constant(0.95), Discount::Constant(1.0), Discount::Average]),
        ) {
            let mut draft = published::garnet(states, 4, branching, seed).unwrap();
            draft.rows.iter_mut().step_by(7).for_each(|row| row.ends = discount != Discount::Average);
            draft.discount = discount;
            let mdp = draft.build().unwrap();
            let (mut evaluator, chances) = (Evaluator::new(&mdp, Simd::best()), policies(&mdp, seed));
            prop_assert!(matches!(evaluator.method, Method::Elimination(_)));
            let mut found = vec![evaluator.values(&chances)];
            if mdp.endless_state().is_none() {
                found.push(Iteration::new(&mdp, &evaluator.moves).values(&evaluator, &chances).map(Option::unwrap));
            }
            evaluator.method = Method::OneByOne;
            let truth = evaluator.values(&chances);
            for (found, truth) in found.into_iter().flat_map(|values| values.into_iter().zip(truth)) {
                prop_assert!(found == truth || (found - truth).abs() < 1e-7 * (1.0 + truth.abs()), "{found} {truth}");
                prop_assert_eq!(found.is_finite(), truth.is_finite());
            }
        }
    }
}
