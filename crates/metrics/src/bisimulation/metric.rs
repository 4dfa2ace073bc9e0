use meanpath_linalg::vector;
use meanpath_markov::{Draft, Mdp, Row};

use super::operator::{Operator, place};
use super::partition::{ROUNDING, refine};
use super::{Partition, Plain};
use crate::{Error, require};

/// How many sweeps reuse the couplings before they are improved.
const REUSES: usize = 20;
/// The error shrinks by the discount in each sweep, so this serves discounts up to about 1 − 10⁻⁵.
const MOST_ROUNDS: usize = 150_000;
const MOST_NUMBERS: f64 = 1e8;

/// The bisimulation metric of Ferns, Panangaden and Precup: the fixed point of
///
/// d(s, t) = max over a of |r(s, a) − r(t, a)| + γ W₁(P(·|s, a), P(·|t, a); d).
///
/// It is approached from above, so |V*(s) − V*(t)| ≤ d(s, t) holds for the computed distances too.
#[derive(Clone, Debug, PartialEq)]
pub struct Metric {
    /// The bisimulation block of each state.
    blocks: Vec<usize>,
    /// Between blocks, as a lower triangle with its zero diagonal.
    distances: Vec<f64>,
    error_bound: f64,
    discount: f64,
}

/// States merged because they are near each other.
#[derive(Clone, Debug, PartialEq)]
pub struct Aggregation {
    /// The blocks.
    pub partition: Partition,
    /// No state's optimal value differs by more than this from its block's in the quotient.
    pub value_error_bound: f64,
}

impl Metric {
    /// The metric to within `tolerance`, or as near as rounding allows. Without a discount, every
    /// policy must end.
    pub fn new(mdp: &Mdp, tolerance: f64) -> Result<Self, Error> {
        Self::unless(mdp, tolerance, &|| false)
    }

    /// The same, but it gives up as soon as `is_interrupted`.
    pub fn unless(
        mdp: &Mdp,
        tolerance: f64,
        is_interrupted: &(dyn Fn() -> bool + Sync),
    ) -> Result<Self, Error> {
        let go_on = || if is_interrupted() { Err(Error::Interrupted) } else { Ok(()) };
        require(tolerance >= 0.0, "the tolerance", "at least 0", tolerance)?;
        let whole = Plain::of(mdp);
        let mut blocks = refine(&whole);
        let mut representatives = vec![0; blocks.iter().max().map_or(0, |last| last + 1)];
        blocks.iter().enumerate().for_each(|(state, &block)| representatives[block] = state);
        let model = whole.merged(&blocks, &representatives);
        let size = (model.states() * (model.successors.entries() + model.rewards.len())) as f64;
        if size > MOST_NUMBERS {
            return Err(Error::TooLarge(size));
        }

        // No rewards can add up to more than this, so the iteration starts above the fixed point.
        let (durations, reward) = (longest_durations(mdp)?, vector::sup_norm(&model.rewards));
        let reach: Vec<f64> =
            representatives.iter().map(|&state| reward * durations[state]).collect();
        let mut distances: Vec<f64> = (0..reach.len())
            .flat_map(|a| (0..=a).map(move |b| (a, b)))
            .map(|(a, b)| if a == b { 0.0 } else { reach[a] + reach[b] })
            .collect();
        let horizon = if model.discount < 1.0 {
            model.discount / (1.0 - model.discount)
        } else {
            2.0 * vector::max(durations)
        };
        let mut operator = Operator::new(&model)?;
        for _ in 0..MOST_ROUNDS {
            // Any coupling gives an upper bound, so the last ones serve for a while.
            for _ in 0..REUSES {
                go_on()?;
                operator.relax(&mut distances);
            }
            let next = operator.apply(&distances, &go_on)?;
            let change = vector::sup_norm(&vector::difference(&next, &distances));
            // A small distance must settle too, however large the others are.
            let has_settled = |(new, old): (&f64, &f64)| {
                let change = (new - old).abs();
                horizon * change <= tolerance || change <= ROUNDING * new
            };
            if next.iter().zip(&distances).all(has_settled) {
                let error_bound = horizon * (change + ROUNDING * vector::sup_norm(&next) / 10.0);
                if error_bound > vector::sup_norm(&next).max(tolerance) {
                    break;
                }
                blocks.pop();
                return Ok(Self { blocks, distances: next, error_bound, discount: model.discount });
            }
            distances = next;
        }
        Err(Error::TooSlow(horizon))
    }

    /// d(s, t), or `None` if there is no such state.
    pub fn distance(&self, s: usize, t: usize) -> Option<f64> {
        Some(self.distances[place(*self.blocks.get(s)?, *self.blocks.get(t)?)])
    }

    /// All the distances, row by row.
    pub fn to_rows(&self) -> Vec<Vec<f64>> {
        self.blocks
            .iter()
            .map(|&a| self.blocks.iter().map(|&b| self.distances[place(a, b)]).collect())
            .collect()
    }

    /// No distance is further than this from the true one.
    pub fn error_bound(&self) -> f64 {
        self.error_bound
    }

    /// Merges each state into the first seed within `radius`, or makes it a seed. If the farthest is ε
    /// from its seed, the values are off by at most ε/(1 − γ).
    pub fn aggregate(&self, mdp: &Mdp, radius: f64) -> Result<Aggregation, Error> {
        require(radius >= 0.0, "the radius", "at least 0", radius)?;
        crate::require_length(self.blocks.len(), mdp.states())?;
        let distance = |s: usize, t: usize| self.distances[place(self.blocks[s], self.blocks[t])];
        let (mut seeds, mut seed_of) = (Vec::new(), vec![0; mdp.states()]);
        // A terminal seed could swallow a start state.
        let (terminal, others): (Vec<usize>, Vec<usize>) =
            (0..mdp.states()).partition(|&state| mdp.is_terminal(state));
        for state in others.into_iter().chain(terminal) {
            seed_of[state] = seeds
                .iter()
                .copied()
                .find(|&seed| distance(state, seed) <= radius)
                .unwrap_or(state);
            seeds.extend((seed_of[state] == state).then_some(state));
        }
        let farthest = seed_of
            .iter()
            .enumerate()
            .map(|(state, &seed)| distance(state, seed))
            .fold(0.0, f64::max);
        Ok(Aggregation {
            partition: Partition::around(&seed_of),
            value_error_bound: if farthest > 0.0 { farthest / (1.0 - self.discount) } else { 0.0 },
        })
    }
}

/// The longest expected discounted duration from each state, and 0 for the end.
fn longest_durations(mdp: &Mdp) -> Result<Vec<f64>, Error> {
    if let Some(state) = mdp.endless_state() {
        return Err(meanpath_markov::Error::Endless {
            policy: "some policy",
            state: mdp.names().state(state),
        }
        .into());
    } else if mdp.largest_discount() < 1.0 {
        return Ok([vec![1.0 / (1.0 - mdp.largest_discount()); mdp.states()], vec![0.0]].concat());
    }
    let plain = Plain::of(mdp);
    let outcomes = |pair: usize| {
        plain.successors.row(pair).map(move |(next, chance)| {
            Row::new(pair / plain.actions, pair % plain.actions, next, chance, 1.0)
        })
    };
    Ok(Draft::new((0..mdp.pairs()).flat_map(outcomes), 1.0).build()?.policy_iteration()?.values)
}
