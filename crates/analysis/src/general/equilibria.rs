use meanpath_linalg::{HurwitzTest, Stability, dense, hurwitz_test, vector};
use meanpath_ode::VectorField;

use crate::Error;

/// No more than this many equilibria are kept: there may be a continuum.
const MOST: usize = 64;

#[derive(Clone, Debug)]
pub(crate) struct Equilibrium {
    pub(crate) point: Vec<f64>,
    /// The test of the Jacobian there.
    pub(crate) test: HurwitzTest,
}

impl Equilibrium {
    pub(crate) fn is_hurwitz(&self) -> bool {
        matches!(self.test.stability, Stability::Hurwitz(_))
    }
}

/// The distinct zeros within `radius` that Newton's method finds from the starts, in order.
pub(crate) fn find_equilibria(
    field: &dyn VectorField,
    starts: &[Vec<f64>],
    radius: f64,
) -> Result<Vec<Equilibrium>, Error> {
    let mut found: Vec<Equilibrium> = Vec::new();
    for point in starts
        .iter()
        .filter_map(|start| newton(field, start))
        .filter(|point| vector::norm(point) <= radius)
    {
        let is_new = found.iter().all(|other| {
            vector::distance(&other.point, &point) > 1e-6 * (1.0 + vector::norm(&point))
        });
        if is_new && found.len() < MOST {
            let jacobian = field.jacobian(&point);
            let jacobian = if jacobian.is_all_finite() {
                jacobian
            } else {
                meanpath_linalg::Matrix::zeros(point.len(), point.len())
            };
            found.push(Equilibrium {
                test: hurwitz_test(&jacobian, 1e-12 + 1e-9 * jacobian.norm_l2())?,
                point,
            });
        }
    }
    found.sort_by(|a, b| a.point.partial_cmp(&b.point).unwrap_or(std::cmp::Ordering::Equal));
    Ok(found)
}

/// A zero, by Newton's method with backtracking. It ends when the step is negligible, so a field
/// that only fades toward infinity has none.
pub(crate) fn newton(field: &dyn VectorField, start: &[f64]) -> Option<Vec<f64>> {
    let (mut x, mut value) = (start.to_vec(), field.at(start));
    for _ in 0..100 {
        if vector::sup_norm(&value) == 0.0 {
            // Exactly zero on a whole neighborhood is more likely underflow than a root.
            let nearby =
                vector::plus_scaled(&x, 1e-3 * (1.0 + vector::norm(&x)), &vec![1.0; x.len()]);
            return (vector::sup_norm(&field.at(&nearby)) != 0.0).then_some(x);
        }
        let step = dense::solve(&field.jacobian(&x), &value).ok()?;
        if vector::norm(&step) <= 1e-11 * (1.0 + vector::norm(&x)) {
            let root = vector::difference(&x, &step);
            return Some(
                root.iter().map(|&entry| if entry.abs() < 1e-10 { 0.0 } else { entry }).collect(),
            );
        }
        let trial = |halvings: i32| {
            let next = vector::plus_scaled(&x, -(0.5_f64.powi(halvings)), &step);
            let next_value = field.at(&next);
            (vector::norm(&next_value) < vector::norm(&value)).then_some((next, next_value))
        };
        (x, value) = (0..12).find_map(trial)?;
    }
    None
}
