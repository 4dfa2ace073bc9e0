//! The moment equations at a vanishing step, which are easy to solve and guide the solver at any other.

use meanpath_linalg::{LyapunovSolver, Matrix, dense, vector};

/// Up to so many states, their mixing is inverted.
const MOST_STATES: usize = 400;

/// Lyapunov's equation for the mean over the states, and Poisson's for the deviations from it.
pub(super) struct Preconditioner<'a> {
    law: &'a [f64],
    /// The state at which the mean of the equations stands, and Q̄ among the unknowns.
    pin: usize,
    /// The α of Q(s) = Q̄ + αR(s).
    alpha: f64,
    order: usize,
    /// With the inverse of the mean slope, if that is stable.
    lyapunov: Option<(LyapunovSolver, Matrix)>,
    /// The transpose of the inverse of the mixing.
    poisson: Option<Matrix>,
}

impl<'a> Preconditioner<'a> {
    /// `mixing` maps a number for each state to the left side of Poisson's equation.
    pub(super) fn new(
        slope: &Matrix,
        law: &'a [f64],
        pin: usize,
        alpha: f64,
        mixing: impl Fn(Vec<f64>) -> Vec<f64>,
    ) -> Self {
        let states = law.len();
        // On a slow chain, the updates wear a deviation away sooner than the mixing does.
        let damping = (-2.0 * alpha * dense::trace(slope) / slope.nrows() as f64).max(0.0);
        let column = |state: usize| {
            if state == pin {
                return vector::unit(states, pin);
            }
            let deviation: Vec<f64> =
                (0..states).map(|own| f64::from(own == state) - law[state]).collect();
            let mut column =
                vector::plus_scaled(&mixing(vector::unit(states, state)), damping, &deviation);
            column[pin] = 0.0;
            column
        };
        let transposed = (states <= MOST_STATES)
            .then(|| dense::from_rows(&Vec::from_iter((0..states).map(column))));
        let solver = LyapunovSolver::new(slope).ok().filter(LyapunovSolver::is_stable);
        Self {
            law,
            pin,
            alpha,
            order: slope.nrows() + 1,
            lyapunov: solver.zip(dense::inverse(slope).ok()),
            poisson: transposed.and_then(|matrix| dense::inverse(&matrix).ok()),
        }
    }

    pub(super) fn solve(&self, mut q: Vec<f64>) -> Vec<f64> {
        let size = self.order * self.order;
        let mut mean = q[self.pin * size..][..size].to_vec();
        // Poisson's equation needs a source with mean zero. Any other would pile up far from the pinned state.
        for own in q.chunks_mut(size) {
            vector::add_scaled(own, -1.0, &mean);
        }
        self.solve_poisson(&mut q);
        self.solve_lyapunov(&mut mean);
        for (own, mass) in q.chunks(size).zip(self.law) {
            vector::add_scaled(&mut mean, -self.alpha * mass, own);
        }
        q[self.pin * size..][..size].copy_from_slice(&mean);
        q
    }

    /// Turns a source into the R(s). Where the mixing is not inverted, it is taken to be complete in one step.
    fn solve_poisson(&self, q: &mut [f64]) {
        let size = self.order * self.order;
        if let Some(poisson) = &self.poisson {
            let solved = dense::from_columns(&Vec::from_iter(q.chunks(size))) * poisson;
            for (state, own) in q.chunks_mut(size).enumerate() {
                own.copy_from_slice(solved.col_as_slice(state));
            }
            return;
        }
        let mut pinned = vec![0.0; size];
        for (own, mass) in q.chunks(size).zip(self.law) {
            vector::add_scaled(&mut pinned, -mass / self.law[self.pin], own);
        }
        for (_, own) in q.chunks_mut(size).enumerate().filter(|(state, _)| *state != self.pin) {
            vector::add_scaled(own, -1.0, &pinned);
        }
    }

    /// Turns one state's source into its second and first moments.
    fn solve_lyapunov(&self, q: &mut [f64]) {
        let (order, last) = (self.order, self.order - 1);
        if let Some((solver, inverse)) = &self.lyapunov
            && let Ok(second) = solver.solve(&Matrix::from_fn(last, last, |i, j| q[i * order + j]))
        {
            let mean = dense::apply(inverse, &q[last * order..][..last]);
            for i in 0..last {
                q[i * order..][..last].copy_from_slice(second.col_as_slice(i));
                (q[i * order + last], q[last * order + i]) = (-mean[i], -mean[i]);
            }
        }
    }
}
