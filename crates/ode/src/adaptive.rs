use std::convert::Infallible;

use meanpath_linalg::{find_root, vector};

use crate::runge_kutta::combine;
use crate::solution::Piece;
use crate::{DORMAND_PRINCE, Error, Solution, Stop, VectorField};
use crate::{check_dimension, check_nonnegative};

/// The fifth-order weights less the fourth-order ones. The seventh slope is at the step's end.
const ERROR_WEIGHTS: [f64; 7] = [
    71.0 / 57600.0,
    0.0,
    -71.0 / 16695.0,
    71.0 / 1920.0,
    -17253.0 / 339200.0,
    22.0 / 525.0,
    -1.0 / 40.0,
];

/// Shampine's weights for the bump that lifts the interpolant to fourth order.
const BUMP_WEIGHTS: [f64; 7] = [
    -12715105075.0 / 11282082432.0,
    0.0,
    87487479700.0 / 32700410799.0,
    -10690763975.0 / 1880347072.0,
    701980252875.0 / 199316789632.0,
    -1453857185.0 / 822651844.0,
    69997945.0 / 29380423.0,
];

/// The Dormand-Prince 5(4) pair with step control, dense output and event location.
#[derive(Clone, Copy, Debug)]
pub struct Adaptive {
    /// The error allowed in a step, relative to the size of the point.
    pub relative_tolerance: f64,
    /// The error allowed in a step near the origin.
    pub absolute_tolerance: f64,
    /// How many steps may be tried.
    pub max_steps: usize,
}

impl Default for Adaptive {
    fn default() -> Self {
        Self { relative_tolerance: 1e-9, absolute_tolerance: 1e-12, max_steps: 100_000 }
    }
}

impl Adaptive {
    /// Follows the field from `start` for `duration`.
    pub fn solve(
        &self,
        field: &(impl VectorField + ?Sized),
        start: &[f64],
        duration: f64,
    ) -> Result<Solution, Error> {
        self.solve_until(field, start, duration, |_| 1.0)
    }

    /// The same, but stops just past the first point where `event` falls below zero.
    pub fn solve_until(
        &self,
        field: &(impl VectorField + ?Sized),
        start: &[f64],
        duration: f64,
        event: impl Fn(&[f64]) -> f64,
    ) -> Result<Solution, Error> {
        check_dimension(field.dimension(), start)?;
        check_nonnegative("the duration", duration)?;
        check_nonnegative("the relative tolerance", self.relative_tolerance)?;
        check_nonnegative("the absolute tolerance", self.absolute_tolerance)?;
        let (mut time, mut x, mut slope) = (0.0, start.to_vec(), field.at(start));
        let mut step =
            1e-3 * (vector::sup_norm(&x) / vector::sup_norm(&slope)).max(1e-3).min(duration);
        let mut pieces = Vec::new();
        let mut attempts = 0..self.max_steps;
        let stop = loop {
            if time >= duration {
                break Stop::Finished;
            } else if time + step == time || !vector::is_finite(&slope) {
                break Stop::Escaped;
            } else if attempts.next().is_none() {
                break Stop::OutOfSteps;
            }
            let next_time = (time + step).min(duration);
            let (piece, error) = self.attempt(field, time, &x, &slope, next_time - time);
            // An error that is not a number shrinks the step as much as a huge one does.
            step = piece.step.min(step) * if error.is_nan() { 0.2 } else { growth(error) };
            if error <= 1.0 {
                let crossing = self.locate_event(&piece, &event);
                (time, x) =
                    crossing.map_or((next_time, piece.ends[1].clone()), |t| (t, piece.at(t)));
                slope.clone_from(&piece.slopes[1]);
                pieces.push(piece);
                if crossing.is_some() {
                    break Stop::Event;
                }
            }
        };
        Ok(Solution { stop, pieces, end_time: time, end: x })
    }

    /// One step, and its estimated error as a share of what is allowed.
    fn attempt(
        &self,
        field: &(impl VectorField + ?Sized),
        time: f64,
        x: &[f64],
        slope: &[f64],
        step: f64,
    ) -> (Piece, f64) {
        let (next, mut slopes) = DORMAND_PRINCE.step(field, x, slope.to_vec(), step);
        let next_slope = field.at(&next);
        slopes.push(next_slope.clone());
        let weighted = |weights: &[f64]| combine(vec![0.0; x.len()], step, weights, &slopes);
        let size = vector::sup_norm(x).max(vector::sup_norm(&next));
        let allowed = self.absolute_tolerance + self.relative_tolerance * size;
        let error = vector::sup_norm(&weighted(&ERROR_WEIGHTS)) / allowed.max(f64::MIN_POSITIVE);
        let piece = Piece {
            time,
            step,
            bump: weighted(&BUMP_WEIGHTS),
            ends: [x.to_vec(), next],
            slopes: [slope.to_vec(), next_slope],
        };
        (piece, error)
    }

    /// A time in the step just past the first at which `event` turns negative, as accurate as the step itself.
    fn locate_event(&self, piece: &Piece, event: impl Fn(&[f64]) -> f64) -> Option<f64> {
        // Looking inside the step catches a solution that dips below zero and returns.
        const PROBES: u32 = 4;
        // The step runs from 1 to 2, so that a relative tolerance is a share of it.
        let time = |place: f64| piece.time + piece.step * (place - 1.0);
        let value = |place: f64| event(&piece.at(time(place)));
        let probe = |i: u32| 1.0 + f64::from(i) / f64::from(PROBES);
        let mut probes = (1..=PROBES).map(|i| (i, value(probe(i))));
        let (first, below) = probes.find(|(_, value)| *value < 0.0)?;

        let mut past = probe(first);
        let sign = |place: f64| {
            let value = value(place);
            if value < 0.0 {
                past = past.min(place);
            }
            // The search would stop at an exact zero, where the event has not happened yet.
            Ok::<_, Infallible>(if value == 0.0 { f64::MIN_POSITIVE } else { value })
        };
        let speed = vector::max(piece.slopes.iter().map(|slope| vector::sup_norm(slope)));
        let allowed = self.relative_tolerance * vector::sup_norm(&piece.ends[0]);
        let tolerance = (allowed / (speed * piece.step)).clamp(4.0 * f64::EPSILON, 1e-6);
        let before = (probe(first - 1), value(probe(first - 1)).max(f64::MIN_POSITIVE));
        let Ok(_) = find_root(sign, before, (probe(first), below), tolerance);
        Some(time(past))
    }
}

/// The factor that would bring the error just within the tolerance.
fn growth(error: f64) -> f64 {
    (0.9 * error.powf(-0.2)).clamp(0.2, 5.0)
}

#[cfg(test)]
mod tests {
    use meanpath_linalg::Matrix;
    use proptest::prelude::*;

    use super::*;
    use crate::{AffineField, FnField};

    /// x′ = x², whose solution from 1 is 1/(1 − t).
    fn squaring() -> impl VectorField {
        FnField::new(1, |x: &[f64], h: &mut [f64]| h[0] = x[0] * x[0])
    }

    #[test]
    fn the_interpolant_and_the_error_estimate_have_fourth_order() {
        let errors = |step: f64| {
            let (piece, estimate) =
                Adaptive::default().attempt(&squaring(), 0.0, &[1.0], &[1.0], step);
            [(piece.at(0.3 * step)[0] - 1.0 / (1.0 - 0.3 * step)).abs(), estimate]
        };
        for (coarse, fine) in errors(0.02).into_iter().zip(errors(0.01)) {
            let local_order = (coarse / fine).log2();
            assert!((local_order - 5.0).abs() < 0.25, "{local_order}");
        }
    }

    #[test]
    fn a_blow_up_is_a_result() {
        let solution = Adaptive::default().solve(&squaring(), &[1.0], 2.0).unwrap();
        assert_eq!(solution.stop, Stop::Escaped);
        assert!((solution.end_time() - 1.0).abs() < 1e-6);
    }

    #[test]
    fn an_event_is_located_inside_a_step() {
        let solution =
            Adaptive::default().solve_until(&squaring(), &[1.0], 2.0, |x| 4.0 - x[0]).unwrap();
        assert_eq!(solution.stop, Stop::Event);
        assert!((solution.end_time() - 0.75).abs() < 1e-8);
    }

    #[test]
    fn bad_input_is_an_error() {
        assert!(Adaptive::default().solve(&squaring(), &[1.0, 2.0], 1.0).is_err());
        assert!(Adaptive::default().solve(&squaring(), &[1.0], f64::NAN).is_err());
    }

    proptest! {
        #[test]
        fn follows_the_exact_flow(entries in prop::collection::vec(-1.0..1.0_f64, 15), time in 0.0..2.0) {
            let matrix = Matrix::from_fn(3, 3, |i, j| entries[3 * i + j]);
            let field = AffineField::new(matrix, entries[9..12].to_vec()).unwrap();
            let solution = Adaptive::default().solve(&field, &entries[12..], 2.0).unwrap();
            let exact = field.flow(&entries[12..], time).unwrap();
            prop_assert!(vector::distance(&solution.at(time), &exact) < 1e-7 * (1.0 + vector::norm(&exact)));
        }
    }
}
