//! The stationary covariance in evaluation: Σ = GΣGᵀ + α² E[Cov(T(f, ω) | f)].
//!
//! The entries are sampled independently, so the last term is diagonal. It depends on Σ, because a
//! target that bootstraps from a scattered table is scattered by that too.

use meanpath_linalg::{Matrix, Sparse, dense, vector};
use meanpath_sa::rule::Successor;

use crate::Error;
use crate::field::Rollout;
use crate::request::Budget;

/// The iteration ends when a round changes Σ by this share, or after so many rounds.
const SETTLED: f64 = 1e-13;
const ROUNDS: usize = 2000;
/// A power of G this small adds nothing, as it enters squared.
const NEGLIGIBLE: f64 = 1e-9;

/// One way for a rollout to go on from a row.
struct Branch {
    row: usize,
    chance: f64,
    /// δ at the true values.
    error: f64,
    /// The rows that δ reads, with their weights.
    reads: Vec<(usize, f64)>,
    /// The next row, and the decay c.
    onward: (usize, f64),
}

pub(super) fn stationary(
    rollout: &Rollout<'_>,
    values: &[f64],
    step: f64,
    budget: Budget<'_>,
) -> Result<Matrix, Error> {
    let size = values.len();
    budget.afford(1000.0 * (size as f64).powi(3))?;
    let branches = branches(rollout, values);
    let summed = |entries: &dyn Fn(&Branch) -> Vec<(usize, f64)>| {
        let mut rows = vec![Vec::new(); size];
        for branch in &branches {
            let weighted =
                entries(branch).into_iter().map(|(j, weight)| (j, branch.chance * weight));
            rows[branch.row].extend(weighted);
        }
        Sparse::from_rows(size, rows).to_dense()
    };
    let resolvent = |power: i32| {
        dense::inverse(&dense::shifted(
            &-summed(&|branch| vec![(branch.onward.0, branch.onward.1.powi(power))]),
            1.0,
        ))
    };
    // The mean increment of a table f is L(f − v).
    let l = resolvent(1)? * summed(&|branch| branch.reads.clone());
    let twice_decayed = resolvent(2)?;
    let mut g = dense::shifted(&(&l * step), 1.0);
    for idle in (0..size).filter(|&row| branches.iter().all(|branch| branch.row != row)) {
        g[(idle, idle)] = 0.0;
    }

    // A rollout's sum less its mean is a sum of surprises δ + cL(f − v)(s′) − L(f − v)(s), which are uncorrelated.
    let variances = |sigma: &Matrix| {
        let (l_sigma, mut surprises) = (&l * sigma, vec![0.0; size]);
        let l_sigma_l = &l_sigma * l.transpose();
        for Branch { row, chance, error, reads, onward } in &branches {
            let means = [*onward, (*row, -1.0)];
            let form = |matrix: &Matrix, x: &[(usize, f64)], y: &[(usize, f64)]| {
                x.iter()
                    .flat_map(|(i, a)| y.iter().map(move |(j, b)| a * b * matrix[(*i, *j)]))
                    .sum::<f64>()
            };
            surprises[*row] += chance
                * (error * error
                    + form(sigma, reads, reads)
                    + 2.0 * form(&l_sigma, &means, reads)
                    + form(&l_sigma_l, &means, &means));
        }
        dense::apply(&twice_decayed, &surprises)
    };
    let powers: Vec<Matrix> = std::iter::successors(Some(g), |power| {
        (power.norm_max() > NEGLIGIBLE).then(|| power * power)
    })
    .take(64)
    .collect();
    let mut sigma = Matrix::zeros(size, size);
    for _ in 0..ROUNDS {
        budget.go_on()?;
        // Smith's doubling sums GⁿQGⁿᵀ over all n.
        let mut next = dense::diagonal(&vector::scaled(step * step, &variances(&sigma)));
        for power in &powers {
            next += power * &next * power.transpose();
        }
        if (&next - &sigma).norm_max() <= SETTLED * next.norm_max() {
            return Ok(dense::symmetric_part(&next));
        }
        sigma = next;
    }
    Err(meanpath_linalg::Error::NoConvergence("the stationary covariance").into())
}

fn branches(rollout: &Rollout<'_>, values: &[f64]) -> Vec<Branch> {
    let (learner, task) = (rollout.learner, rollout.learner.task());
    let mut all = Vec::new();
    for k in learner.chain().transitions() {
        let (row, outcome) = (learner.row(k.index), learner.outcome(k.index));
        let next = outcome.next as usize;
        let pairs = |policy: &meanpath_markov::Policy| {
            policy
                .taken(next)
                .map(|(action, chance)| (next * task.mdp().actions() + action, chance))
                .collect::<Vec<_>>()
        };
        let draws: Vec<(f64, Vec<(usize, f64)>)> = match rollout.successor {
            _ if outcome.ends => vec![(1.0, Vec::new())],
            Successor::Sampled => pairs(task.behavior())
                .into_iter()
                .map(|(pair, chance)| (chance, vec![(pair, 1.0)]))
                .collect(),
            Successor::Expected => vec![(1.0, pairs(task.target()))],
            Successor::State | Successor::Greedy(_) => vec![(1.0, vec![(next, 1.0)])],
        };
        for (share, nexts) in draws {
            let onward = (nexts.first().map_or(row, |next| next.0), rollout.decay(k.index));
            let reads: Vec<_> = nexts
                .iter()
                .map(|&(next, weight)| (next, outcome.discount * weight))
                .chain([(row, -1.0)])
                .collect();
            let error =
                outcome.reward + reads.iter().map(|&(j, weight)| weight * values[j]).sum::<f64>();
            let given_row = if learner.is_control() { outcome.probability } else { k.probability };
            all.push(Branch { row, chance: share * given_row, error, reads, onward });
        }
    }
    all
}
