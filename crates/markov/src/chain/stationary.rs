//! The stationary law of an irreducible transition matrix.

use meanpath_linalg::{Resolvent, Sparse, dense, vector};

use crate::Error;

/// Up to this many states, elimination is affordable even if it fills the matrix. It cannot fail.
pub const ELIMINATION_LIMIT: usize = 2500;

pub(super) struct Law {
    pub(super) masses: Vec<f64>,
    /// About how far the masses are from the true ones, in total.
    pub(super) error: f64,
}

pub(super) fn stationary_law(p: &Sparse) -> Result<Law, Error> {
    // The hub is not a state.
    if p.height() > ELIMINATION_LIMIT + 1 {
        return solve_twice(p);
    }
    Ok(Law { masses: as_law(&eliminate(p)), error: f64::EPSILON * (p.height() as f64).sqrt() })
}

pub(super) fn as_law(masses: &[f64]) -> Vec<f64> {
    vector::scaled(masses.iter().sum::<f64>().recip(), masses)
}

/// The elimination of Grassmann, Taksar and Heyman. It never subtracts, so every mass has a small
/// relative error, however weakly the states are coupled.
pub(super) fn eliminate(p: &Sparse) -> Vec<f64> {
    let mut rows = dense::to_rows(&p.to_dense());
    let mut outflows = vec![1.0; rows.len()];
    for last in (1..rows.len()).rev() {
        let (kept, removed) = rows.split_at_mut(last);
        outflows[last] = removed[0][..last].iter().sum::<f64>().max(f64::MIN_POSITIVE);
        let onward = vector::scaled(outflows[last].recip(), &removed[0][..last]);
        for row in kept.iter_mut().filter(|row| row[last] > 0.0) {
            let entering = row[last];
            vector::add_scaled(row, entering, &onward);
        }
    }
    let mut masses = vec![1.0];
    for state in 1..rows.len() {
        let inflow: f64 = masses.iter().zip(&rows).map(|(mass, row)| mass * row[state]).sum();
        // Keeping the total at 1 stops a strong drift from overflowing.
        let total = outflows[state] + inflow;
        masses = vector::scaled(outflows[state] / total, &masses);
        masses.push(inflow / total);
    }
    masses
}

/// Expected visits between returns to one state, by sparse solves. A small residual does not
/// expose a nearly decoupled chain, but a second solve from the opposite end of the law does.
fn solve_twice(p: &Sparse) -> Result<Law, Error> {
    let nodes: Vec<usize> = (0..p.height()).collect();
    let from = |pin: usize| -> Result<Vec<f64>, Error> {
        let leaving = p.apply_transpose(&vector::unit(nodes.len(), pin));
        let mut visits = Pinned::new(p, &nodes, pin)?.solve(&leaving)?;
        visits[pin] = 1.0;
        Ok(as_law(&visits.iter().map(|count| count.max(0.0)).collect::<Vec<_>>()))
    };
    let lazy_step =
        |law: Vec<f64>, _| as_law(&vector::plus_scaled(&law, 1.0, &p.apply_transpose(&law)));
    let guess = (0..30).fold(vec![1.0; nodes.len()], lazy_step);
    let by_mass = |law: &[f64], i: usize, j: usize| law[i].total_cmp(&law[j]);
    let first = from(nodes.iter().copied().max_by(|&i, &j| by_mass(&guess, i, j)).unwrap_or(0))?;
    // If the first solve missed a part of the chain, that part has gained least from the guess.
    let gain: Vec<f64> = first.iter().zip(&guess).map(|(mass, guess)| mass / guess).collect();
    let floor = 1e-3 * vector::sup_norm(&first);
    let candidates = nodes.iter().copied().filter(|&i| first[i] > floor);
    let second = from(candidates.min_by(|&i, &j| by_mass(&gain, i, j)).unwrap_or(0))?;
    let disagreement: f64 = first.iter().zip(&second).map(|(x, y)| (x - y).abs()).sum();
    if disagreement <= 1e-6 {
        Ok(Law { masses: first, error: disagreement + f64::EPSILON * (nodes.len() as f64).sqrt() })
    } else {
        Err(meanpath_linalg::Error::Singular(disagreement).into())
    }
}

/// (I − P)ᵀ on some of the nodes, its diagonal summed from the outflows so that nothing cancels.
pub(super) fn outflow_system(p: &Sparse, nodes: &[usize]) -> Sparse {
    let row = |node: usize| {
        let moves = p.row(node).filter(move |&(next, _)| next != node);
        let outflow = moves.clone().map(|(_, probability)| probability).sum();
        moves.map(|(next, probability)| (next, -probability)).chain([(node, outflow)])
    };
    Sparse::from_rows(p.width(), (0..p.height()).map(row)).principal(nodes).transpose()
}

/// x = Pᵀx + source on a closed class, made nonsingular by holding x at 0 in one node.
pub(super) struct Pinned {
    free: Vec<usize>,
    resolvent: Resolvent,
}

impl Pinned {
    pub(super) fn new(p: &Sparse, nodes: &[usize], pin: usize) -> Result<Self, Error> {
        let free: Vec<usize> = nodes.iter().copied().filter(|&node| node != pin).collect();
        Ok(Self { resolvent: Resolvent::of_system(outflow_system(p, &free))?, free })
    }

    pub(super) fn solve(&self, source: &[f64]) -> Result<Vec<f64>, Error> {
        let found = self
            .resolvent
            .solve(&self.free.iter().map(|&node| source[node]).collect::<Vec<_>>())?;
        let mut solution = vec![0.0; source.len()];
        self.free.iter().zip(found).for_each(|(&node, value)| solution[node] = value);
        Ok(solution)
    }
}
