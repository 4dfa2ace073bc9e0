//! The moment equations at a vanishing step, which are easy to solve and guide the solver at any other.

use meanpath_linalg::{LyapunovSolver, Matrix, dense, vector};

/// Up to so many states, their mixing is inverted.
const MOST_STATES: usize = 400;

/// Lyapunov's equation for Q̄, which stands at the pinned state, and Poisson's for the others.
pub(super) struct Preconditioner {
    pin: usize,
    order: usize,
    /// With the inverse of the mean slope, if that is stable.
    lyapunov: Option<(LyapunovSolver, Matrix)>,
    /// The transpose of the inverse of the mixing.
    poisson: Option<Matrix>,
}

impl Preconditioner {
    /// `mixing` maps a number for each state to the left side of Poisson's equation.
    pub(super) fn new(
        slope: &Matrix,
        states: usize,
        pin: usize,
        mixing: impl Fn(Vec<f64>) -> Vec<f64>,
    ) -> Self {
        let column = |state: usize| {
            let mut column = mixing(vector::unit(states, state));
            column[pin] = f64::from(state == pin);
            column
        };
        let transposed = (states <= MOST_STATES)
            .then(|| dense::from_rows(&Vec::from_iter((0..states).map(column))));
        let solver = LyapunovSolver::new(slope).ok().filter(LyapunovSolver::is_stable);
        Self {
            pin,
            order: slope.nrows() + 1,
            lyapunov: solver.zip(dense::inverse(slope).ok()),
            poisson: transposed.and_then(|matrix| dense::inverse(&matrix).ok()),
        }
    }

    pub(super) fn solve(&self, mut q: Vec<f64>) -> Vec<f64> {
        let (order, last) = (self.order, self.order - 1);
        if let Some(poisson) = &self.poisson {
            let solved = dense::from_columns(&Vec::from_iter(q.chunks(order * order))) * poisson;
            for (state, own) in q.chunks_mut(order * order).enumerate() {
                own.copy_from_slice(solved.col_as_slice(state));
            }
        }
        let common = &mut q[self.pin * order * order..][..order * order];
        if let Some((solver, inverse)) = &self.lyapunov
            && let Ok(second) =
                solver.solve(&Matrix::from_fn(last, last, |i, j| common[i * order + j]))
        {
            let mean = dense::apply(inverse, &common[last * order..][..last]);
            for i in 0..last {
                common[i * order..][..last].copy_from_slice(second.col_as_slice(i));
                (common[i * order + last], common[last * order + i]) = (-mean[i], -mean[i]);
            }
        }
        q
    }
}
