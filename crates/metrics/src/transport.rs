use crate::simplex::Simplex;
use crate::{Coupling, Error, distribution, require, require_length};

/// An optimal transport, with its certificate: uᵢ + vⱼ ≤ cᵢⱼ everywhere, and Σ pu + Σ qv is the cost.
#[derive(Clone, Debug, PartialEq)]
pub struct Transport {
    /// The least expected cost.
    pub cost: f64,
    /// A coupling that has it.
    pub plan: Coupling,
    /// The potential u of each source.
    pub source_potentials: Vec<f64>,
    /// The potential v of each target.
    pub target_potentials: Vec<f64>,
}

/// The cheapest way to move one distribution onto another, given the costs row by row.
pub fn transport(sources: &[f64], targets: &[f64], costs: &[f64]) -> Result<Transport, Error> {
    let (p, q) = (distribution(sources.iter().copied())?, distribution(targets.iter().copied())?);
    require_length(p.len().saturating_mul(q.len()), costs.len())?;
    let largest = meanpath_linalg::vector::sup_norm(costs);
    require(true, "a cost", "finite", largest)?;
    let mut simplex = Simplex::new(&p, &q, costs, largest);
    simplex.solve()?;

    // Taking the largest u that the v allow makes the potentials feasible whatever rounding did.
    let (plan, target_potentials) = (Coupling(simplex.masses()), simplex.target_potentials());
    let source_potentials: Vec<f64> = costs
        .chunks(q.len())
        .map(|row| crate::simplex::least_difference(row, &target_potentials))
        .collect();
    let cost = plan.expectation(|i, j| costs[i * q.len() + j]);
    let bound = meanpath_linalg::vector::dot(&p, &source_potentials)
        + meanpath_linalg::vector::dot(&q, &target_potentials);
    let is_certified = (cost - bound).abs() <= 1e-10 * largest;
    is_certified
        .then_some(Transport { cost, plan, source_potentials, target_potentials })
        .ok_or(Error::Unfinished)
}

/// W_p between two sets of weighted points, and the transport whose cost is its p-th power.
pub fn wasserstein<T>(
    from: &[(T, f64)],
    to: &[(T, f64)],
    p: f64,
    distance: impl Fn(&T, &T) -> f64,
) -> Result<(f64, Transport), Error> {
    require(p >= 1.0, "the order p", "at least 1", p)?;
    let costs: Vec<f64> =
        from.iter().flat_map(|(x, _)| to.iter().map(|(y, _)| power(distance(x, y), p))).collect();
    let weights = |points: &[(T, f64)]| points.iter().map(|point| point.1).collect::<Vec<_>>();
    transport(&weights(from), &weights(to), &costs)
        .map(|transport| (transport.cost.max(0.0).powf(p.recip()), transport))
}

/// W_p between two sets of weighted numbers. On a line, matching in sorted order is optimal.
pub fn wasserstein_on_line(from: &[(f64, f64)], to: &[(f64, f64)], p: f64) -> Result<f64, Error> {
    require(p >= 1.0, "the order p", "at least 1", p)?;
    from.iter().chain(to).try_for_each(|point| require(true, "a point", "finite", point.0))?;
    let sorted = |points: &[(f64, f64)]| -> (Vec<f64>, Vec<f64>) {
        let mut points = points.to_vec();
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        points.into_iter().unzip()
    };
    let ((x, x_weights), (y, y_weights)) = (sorted(from), sorted(to));
    Ok(Coupling::monotone(&x_weights, &y_weights)?
        .expectation(|i, j| power((x[i] - y[j]).abs(), p))
        .powf(p.recip()))
}

fn power(distance: f64, p: f64) -> f64 {
    match p {
        1.0 => distance,
        2.0 => distance * distance,
        _ => distance.powf(p),
    }
}
