//! The zeros of a field, by Newton's method.

use meanpath_linalg::{HurwitzTest, Matrix, Stability, dense, hurwitz_test, vector};
use meanpath_ode::VectorField;

use crate::Error;
use crate::request::Budget;

/// No more than this many equilibria are kept: there may be infinitely many.
pub(super) const MOST: usize = 64;
/// As shares of a point's size, with the field's unit added: the step at which Newton's method has
/// arrived, and the distance within which two results are one zero.
const ARRIVED: f64 = 1e-12;
pub(super) const SAME: f64 = 1e-9;
/// A Jacobian may come from differences, which keep this share of their size.
const DIFFERENCED: f64 = 1e-9;

#[derive(Clone, Debug)]
pub(crate) struct Equilibrium {
    pub(crate) point: Vec<f64>,
    /// How far it may be from the true zero.
    pub(crate) error: f64,
    /// The test of the Jacobian there.
    pub(crate) test: HurwitzTest,
}

impl Equilibrium {
    /// The equilibrium at a point that is a zero, or at which the field jumps across zero.
    pub(super) fn at(
        field: &dyn VectorField,
        mut point: Vec<f64>,
        error: f64,
    ) -> Result<Self, Error> {
        for entry in point.iter_mut().filter(|entry| entry.abs() < error * ARRIVED / SAME) {
            *entry = 0.0;
        }
        let jacobian = Some(field.jacobian(&point)).filter(Matrix::is_all_finite);
        let jacobian = jacobian.unwrap_or_else(|| Matrix::zeros(point.len(), point.len()));
        Ok(Self { test: hurwitz_test(&jacobian, DIFFERENCED * jacobian.norm_l2())?, point, error })
    }

    pub(crate) fn is_hurwitz(&self) -> bool {
        matches!(self.test.stability, Stability::Hurwitz(_))
    }

    pub(super) fn is_near(&self, point: &[f64], error: f64) -> bool {
        vector::distance(&self.point, point) <= self.error + error
    }
}

/// The distinct zeros that Newton's method finds from the starts. `unit` is a length typical of the field.
pub(crate) fn find_equilibria(
    field: &dyn VectorField,
    starts: &[Vec<f64>],
    unit: f64,
    budget: Budget<'_>,
) -> Result<Vec<Equilibrium>, Error> {
    let mut found: Vec<Equilibrium> = Vec::new();
    for start in starts {
        budget.go_on()?;
        let Some(point) = newton(field, start, unit) else { continue };
        let error = SAME * (vector::norm(&point) + unit);
        if found.len() < MOST && !found.iter().any(|other| other.is_near(&point, error)) {
            found.push(Equilibrium::at(field, point, error)?);
        }
    }
    Ok(found)
}

/// A zero, by Newton's method with backtracking. It ends when the step is negligible, so a field
/// that only fades toward infinity has none.
pub(super) fn newton(field: &dyn VectorField, start: &[f64], unit: f64) -> Option<Vec<f64>> {
    // Enough for a triple root, toward which each step goes a third of the way.
    const STEPS: usize = 100;
    const HALVINGS: i32 = 12;
    let (mut x, mut value) = (start.to_vec(), field.at(start));
    for _ in 0..STEPS {
        let size = vector::norm(&x) + unit;
        if vector::sup_norm(&value) == 0.0 {
            return is_isolated(field, &x, size).then_some(x);
        }
        let step = dense::solve(&field.jacobian(&x), &value).ok()?;
        if vector::norm(&step) <= ARRIVED * size {
            return Some(vector::difference(&x, &step));
        }
        let trial = |halvings: i32| {
            let next = vector::plus_scaled(&x, -(0.5_f64.powi(halvings)), &step);
            let next_value = field.at(&next);
            (vector::norm(&next_value) < vector::norm(&value)).then_some((next, next_value))
        };
        match (0..HALVINGS).find_map(trial) {
            Some(better) => (x, value) = better,
            // Rounding in the field can stop the descent just short.
            None => return (vector::norm(&step) <= SAME * size / 10.0).then_some(x),
        }
    }
    None
}

/// Exactly zero on a whole neighborhood is no root, but underflow or a flat stretch.
pub(super) fn is_isolated(field: &dyn VectorField, x: &[f64], size: f64) -> bool {
    let nudge: Vec<f64> = (1..=x.len()).map(|index| 1e-3 * size * (index as f64).sqrt()).collect();
    [1.0, -1.0]
        .iter()
        .all(|&side| vector::sup_norm(&field.at(&vector::plus_scaled(x, side, &nudge))) != 0.0)
}
