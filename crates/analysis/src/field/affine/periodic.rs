//! With copies at a constant step, the moments obey a recursion whose operator L is that of a whole period.

use meanpath_linalg::vector;

use super::mean_square::{ITERATIONS, MeanSquare, StationaryMoments};
use crate::Error;

impl MeanSquare<'_> {
    /// The moments given each state after so many steps, from those just after all copies were made.
    fn after(&self, count: u64, given_state: Vec<f64>, step: f64) -> Vec<f64> {
        let (sizes, mut q) = (self.path.sizes(step), self.weighted(&self.law, given_state));
        for done in 0..count {
            q = self.operator.apply(&q, &sizes, done);
        }
        self.per_mass(1.0, q)
    }

    /// X − LX.
    fn surplus_over_period(&self, x: Vec<f64>, step: f64) -> Vec<f64> {
        vector::difference(&x, &self.after(self.affine.system.period(), x.clone(), step))
    }

    /// The X that the solver finds for X − LX = W, and what X − LX comes to.
    pub(super) fn solution_over_period(&self, step: f64) -> Result<(Vec<f64>, Vec<f64>), Error> {
        let equations = |x: Vec<f64>| self.surplus_over_period(x, step);
        let x = self.solve_linear(
            equations,
            |q| q,
            &self.source_in_each_state(),
            self.operator.order() - 1,
            ITERATIONS,
        )?;
        Ok((x.clone(), equations(x)))
    }

    /// The moments of the law that comes round with each period, after this many steps.
    pub(crate) fn moments_at_phase(
        &self,
        step: f64,
        count: u64,
    ) -> Result<StationaryMoments<'_>, Error> {
        let (order, period) = (self.operator.order(), self.affine.system.period());
        let mut given_state =
            self.operator.concentrated(self.law.iter().map(|_| 1.0), &vec![0.0; order - 1]);
        if order > 1 {
            let pushes = vector::scaled(-1.0, &self.surplus_over_period(given_state.clone(), step));
            let rest = self.solve_linear(
                |x| self.surplus_over_period(x, step),
                |q| q,
                &pushes,
                order,
                ITERATIONS,
            )?;
            vector::add_scaled(&mut given_state, 1.0, &rest);
        }
        Ok(StationaryMoments {
            equations: self,
            given_state: self.after(count % period, given_state, step),
        })
    }
}
