//! Following one solution to its end, on a field of any scale, stiffness or smoothness.

use meanpath_linalg::{Matrix, dense, nearest_in_hull, vector};
use meanpath_ode::{ROSENBROCK_GAMMA, StiffStep, VectorField, rosenbrock_step};

use super::equilibria::SAME;
use crate::Error;
use crate::request::Budget;

/// The motion is judged over stretches of so many steps, and given up after so many stretches.
const STRETCH: usize = 24;
const STRETCHES: usize = 100;
/// The error allowed in a step, as a share of its length: about five steps for each e-fold.
const TOLERANCE: f64 = 0.04;
/// To slide along a jump, a step may also err by this share of the way so far.
const CHATTER: f64 = 1e-3;
/// Two stretches go the same way if the cosine between them is above this.
const STRAIGHT: f64 = 0.9;
/// A solution has reached a known attractor when it has gone all but this share of the way.
const REACHED: f64 = 1e-3;
/// It has escaped at so many times its first size. A root is hardly ever that much further out.
const ESCAPED: f64 = 1e12;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Ending {
    /// At the known attractor with this number.
    Known(usize),
    /// At another point, where it has all but stopped.
    Rest(Vec<f64>),
    Escaped,
    /// It was far enough out to have escaped, and then turned back.
    Returned,
    /// Still moving, through these last points, without getting anywhere.
    Circling(Vec<Vec<f64>>),
    /// Still on its way, or outside the field's domain.
    Unfinished,
}

/// Where the solution from `start` ends. `unit` is a length typical of the field.
pub(crate) fn journey(
    field: &dyn VectorField,
    start: &[f64],
    known: &[Vec<f64>],
    unit: f64,
    budget: Budget<'_>,
) -> Result<Ending, Error> {
    journey_up_to(ESCAPED, field, start, known, unit, budget)
}

/// The same, if a solution is followed until it is `growth` times its first size.
pub(super) fn journey_up_to(
    growth: f64,
    field: &dyn VectorField,
    start: &[f64],
    known: &[Vec<f64>],
    unit: f64,
    budget: Budget<'_>,
) -> Result<Ending, Error> {
    let speed = vector::norm(&field.at(start));
    let size = vector::norm(start) + unit;
    let has_reached = |x: &[f64], point: &Vec<f64>| {
        vector::distance(x, point) <= REACHED * vector::distance(start, point)
    };
    let mut walker =
        Walker { field, x: start.to_vec(), time_step: TOLERANCE * REACHED * size / speed };
    let mut visited = vec![start.to_vec()];
    let (mut slack, mut farthest) = (0.0, 0.0_f64);
    let (mut stops_in_a_row, mut heading) = (0, vec![0.0; start.len()]);
    for _ in 0..STRETCHES {
        budget.go_on()?;
        let from = walker.x.clone();
        let mut extent = 0.0_f64;
        for _ in 0..STRETCH {
            if let Some(index) = known.iter().position(|point| has_reached(&walker.x, point)) {
                return Ok(Ending::Known(index));
            } else if vector::norm(&walker.x) > growth * size {
                return Ok(Ending::Escaped);
            } else if farthest > (ESCAPED * size).max(2.0 * vector::norm(&walker.x)) {
                return Ok(Ending::Returned);
            } else if speed == 0.0 || !walker.advance(slack) {
                break;
            }
            extent = extent.max(vector::distance(&walker.x, &from));
            farthest = farthest.max(vector::distance(&walker.x, start));
            visited.push(walker.x.clone());
        }
        let has_stopped = extent <= SAME * (vector::norm(&walker.x) + unit) / 10.0;
        if has_stopped && is_held_at(field, &walker.x, unit) {
            return Ok(Ending::Rest(walker.x));
        }
        stops_in_a_row = if has_stopped { stops_in_a_row + 1 } else { 0 };
        let progress = vector::difference(&walker.x, &from);
        let keeps_course = vector::dot(&progress, &heading) > STRAIGHT * vector::norm(&progress);
        heading = vector::normalized(&progress);
        match stops_in_a_row {
            // A slow slide gains little on its chatter, and would stall if the slack followed that gain down.
            0 if keeps_course && slack > 0.0 => slack = (extent / 4.0).min(CHATTER * farthest),
            0 => slack = (extent / STRETCH as f64 / 2.0).min(CHATTER * farthest),
            // Its steps may straddle a jump, whose two sides cancel.
            1 => slack = 0.0,
            // It may stand before a jump that it has to cross, which no step does without an error.
            2 => {
                slack = CHATTER * farthest.max(unit);
                walker.time_step = slack / vector::norm(&field.at(&walker.x));
            }
            _ => return Ok(Ending::Unfinished),
        }
    }
    let last = visited.split_off(visited.len() * 3 / 4);
    Ok(if goes_around(&last) { Ending::Circling(last) } else { Ending::Unfinished })
}

/// Whether a path makes two laps or more. One that chatters along a jump is long too, but keeps turning back.
fn goes_around(path: &[Vec<f64>]) -> bool {
    let moves: Vec<Vec<f64>> =
        path.windows(2).map(|ends| vector::difference(&ends[1], &ends[0])).collect();
    let travelled: f64 = moves.iter().map(|step| vector::norm(step)).sum();
    let span = vector::max(path.iter().map(|x| vector::distance(x, &path[0])));
    let reversals = moves.windows(2).filter(|pair| vector::dot(&pair[0], &pair[1]) < 0.0).count();
    // Two laps of a circle are 2π times its diameter.
    travelled > std::f64::consts::TAU * span && 10 * reversals < moves.len()
}

/// Whether some mixture of the field's values just around x is zero, as at a root or across a jump.
fn is_held_at(field: &dyn VectorField, x: &[f64], unit: f64) -> bool {
    let reach = 100.0 * SAME * (vector::norm(x) + unit);
    let mut values = vec![field.at(x)];
    for axis in 0..x.len() {
        let beside = |side: f64| {
            field.at(&vector::plus_scaled(x, side * reach, &vector::unit(x.len(), axis)))
        };
        values.extend([beside(1.0), beside(-1.0)]);
    }
    let largest = vector::max(values.iter().map(|value| vector::norm(value)));
    largest.is_finite() && vector::norm(&nearest_in_hull(&values).0) <= TOLERANCE * largest
}

struct Walker<'a> {
    field: &'a dyn VectorField,
    x: Vec<f64>,
    time_step: f64,
}

impl Walker<'_> {
    /// Takes one step that errs by no more than its tolerance and `slack`. False if there is none.
    fn advance(&mut self, slack: f64) -> bool {
        const RETRIES: usize = 40;
        let jacobian = Some(self.field.jacobian(&self.x)).filter(Matrix::is_all_finite);
        let jacobian = jacobian.unwrap_or_else(|| Matrix::zeros(self.x.len(), self.x.len()));
        for _ in 0..RETRIES {
            let Ok(step) = self.attempt(&jacobian) else {
                self.time_step /= 4.0;
                continue;
            };
            let rounding = f64::EPSILON * vector::norm(&self.x);
            let allowed = TOLERANCE * vector::distance(&step.end, &self.x) + slack + rounding;
            if step.error <= allowed {
                self.x = step.end;
                self.time_step =
                    (self.time_step * (0.9 * allowed / step.error).clamp(0.5, 4.0)).min(1e200);
                return self.time_step > 0.0;
            }
            self.time_step /= 3.0;
        }
        false
    }

    fn attempt(&self, jacobian: &Matrix) -> Result<StiffStep, meanpath_linalg::Error> {
        let factors = dense::Factors::new(&dense::shifted(
            &(jacobian * (-ROSENBROCK_GAMMA * self.time_step)),
            1.0,
        ))?;
        let velocity = |x: &[f64]| Ok(vector::scaled(self.time_step, &self.field.at(x)));
        rosenbrock_step(velocity, |b| factors.solve(b), &self.x)
    }
}
