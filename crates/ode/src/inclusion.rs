use meanpath_linalg::{Subspace, dense, nearest_in_hull, vector};

use crate::fan::generic_point;
use crate::{Adaptive, Cone, Error, Fan, FnField, Solution, Stop, VectorField, check_dimension};

/// A point is on a wall when it is this near, relative to its size.
const ON_WALL: f64 = 1e-8;
const MOST_LEGS: usize = 4000;
/// A point that chatters through more cones than these, as at the origin of a large fan, is taken to be passing.
const MOST_CONES: usize = 256;

/// The differential inclusion of a field that is smooth in each cone of a fan and jumps at the walls:
/// x′ is in the convex hull of the pieces of the cones that touch x.
///
/// Where the pieces push into a wall, the motion slides along it with the combination that has no
/// normal part. Where walls meet, that combination is not unique, and this takes the one of least norm.
pub struct Inclusion<'a, P> {
    fan: &'a Fan,
    piece: P,
}

/// A solution of an [`Inclusion`].
#[derive(Clone, Debug)]
pub struct Trajectory {
    /// Its smooth parts, in order.
    pub legs: Vec<Leg>,
    /// Why it ends.
    pub ending: Ending,
    /// Where it ends.
    pub end: Vec<f64>,
}

/// A part of a [`Trajectory`] without any switch.
#[derive(Clone, Debug)]
pub struct Leg {
    /// The cone that it is in or, if it slides, the cones between which it does.
    pub cones: Vec<Cone>,
    /// The motion, from its own time 0.
    pub solution: Solution,
}

/// Why a [`Trajectory`] ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// It has come to rest.
    Rest,
    /// It has returned to where this leg began.
    Cycle(usize),
    /// It has left the ball that it was allowed.
    Escaped,
    /// The time or the allowed work has run out.
    Unfinished,
}

impl Trajectory {
    /// The point at a time, or the end for any later one.
    pub fn at(&self, mut time: f64) -> Vec<f64> {
        for leg in &self.legs {
            if time <= leg.solution.end_time() {
                return leg.solution.at(time);
            }
            time -= leg.solution.end_time();
        }
        self.end.clone()
    }

    /// The time that it lasts.
    pub fn duration(&self) -> f64 {
        self.legs.iter().map(|leg| leg.solution.end_time()).sum()
    }
}

impl<'a, F: VectorField, P: Fn(&Cone) -> F> Inclusion<'a, P> {
    /// The inclusion whose field in each cone is `piece(cone)`.
    pub fn new(fan: &'a Fan, piece: P) -> Self {
        Self { fan, piece }
    }

    /// Follows the motion for `duration`, or until it rests, cycles, or leaves the ball of `radius`.
    pub fn solve(&self, start: &[f64], duration: f64, radius: f64) -> Result<Trajectory, Error> {
        check_dimension(self.fan.dimension(), start)?;
        let (mut x, mut legs, mut time) = (start.to_vec(), Vec::<Leg>::new(), 0.0);
        let mut ending = None;
        for _ in 0..MOST_LEGS {
            let tolerance = tolerance(&x, &legs);
            let cones = match self.probe(&x, tolerance) {
                Ok(cones) => cones,
                Err(outward) => {
                    vector::add_scaled(&mut x, 10.0 * tolerance, &outward);
                    continue;
                }
            };
            let (solution, rests) = self.follow(&cones, &x, (duration - time).max(0.0), radius)?;
            (x, time) = (solution.end().to_vec(), time + solution.end_time());
            let stop = solution.stop;
            legs.push(Leg { cones, solution });
            ending = match stop {
                _ if rests => Some(Ending::Rest),
                _ if vector::norm(&x) > radius => Some(Ending::Escaped),
                Stop::Event => returns_to(&legs).map(Ending::Cycle),
                Stop::Escaped => Some(Ending::Escaped),
                Stop::Finished | Stop::OutOfSteps => Some(Ending::Unfinished),
            };
            if ending.is_some() {
                break;
            }
        }
        Ok(Trajectory { legs, ending: ending.unwrap_or(Ending::Unfinished), end: x })
    }

    /// The cones between which the motion goes on from x, or else a direction in which it spirals away.
    ///
    /// This zooms in until the velocities are constant, and lets a point chatter between the walls
    /// with a little overshoot. The cones that it keeps visiting are those that hold it.
    fn probe(&self, x: &[f64], tolerance: f64) -> Result<Vec<Cone>, Vec<f64>> {
        let corner = self.fan.corner(x, tolerance);
        let mut y = vector::scaled(0.1, &generic_point(x.len()));
        let (mut visits, mut velocities) = (Vec::new(), Vec::<(Cone, Vec<f64>)>::new());
        let switches = 24 + 8 * corner.wall_count();
        for _ in 0..switches {
            let cone = corner.cone_toward(&y);
            let index = velocities.iter().position(|known| known.0 == cone).unwrap_or_else(|| {
                velocities.push((cone.clone(), (self.piece)(&cone).at(x)));
                velocities.len() - 1
            });
            if velocities.len() > MOST_CONES {
                return Err(vector::normalized(&y));
            }
            let velocity = &velocities[index].1;
            let approaches =
                corner.walls(&cone).map(|wall| (wall, -vector::dot(&wall.normal, velocity)));
            let least_speed = 1e-12 * vector::norm(velocity);
            let arrivals = approaches.filter(|&(_, speed)| speed > least_speed);
            let time = vector::min(
                arrivals.map(|(wall, speed)| (vector::dot(&wall.normal, &y) + 1.0) / speed),
            );
            if !time.is_finite() {
                return Ok(vec![cone]);
            }
            vector::add_scaled(&mut y, time, velocity);
            visits.push((index, y.clone()));
        }
        let mut cones: Vec<Cone> =
            visits[switches / 2..].iter().map(|(index, _)| velocities[*index].0.clone()).collect();
        cones.sort();
        cones.dedup();
        let Ok(normals) = self.normals(&cones) else { return Ok(cones) };
        let farthest = |visits: &[(usize, Vec<f64>)]| {
            vector::max(visits.iter().map(|(_, y)| vector::norm(&normals.coordinates(y))))
        };
        let spirals_out =
            farthest(&visits[3 * switches / 4..]) > 4.0 * farthest(&visits[..switches / 2]);
        if spirals_out { Err(vector::normalized(&normals.project(&y))) } else { Ok(cones) }
    }

    /// The span of the normals of the walls between these cones.
    fn normals(&self, cones: &[Cone]) -> Result<Subspace, Error> {
        let between = self
            .fan
            .walls(&cones[0])
            .filter(|wall| cones.iter().any(|cone| cone[wall.group] == wall.rival));
        let (mut normals, mut span) = (Vec::new(), Subspace::of_axes(self.fan.dimension(), &[]));
        for wall in between {
            if !span.contains(&wall.normal) {
                normals.push(&wall.normal);
                span = Subspace::of_rows(&dense::from_rows(&normals))?;
            }
        }
        Ok(span)
    }

    /// One leg, and whether it ends at rest.
    fn follow(
        &self,
        cones: &[Cone],
        x: &[f64],
        duration: f64,
        radius: f64,
    ) -> Result<(Solution, bool), Error> {
        let (pieces, normals): (Vec<F>, _) =
            (cones.iter().map(&self.piece).collect(), self.normals(cones)?);
        let start = vector::difference(x, &normals.project(x));
        let motion = |x: &[f64]| {
            slide(&pieces.iter().map(|piece| piece.at(x)).collect::<Vec<_>>(), &normals)
        };
        let field = FnField::new(x.len(), |x: &[f64], velocity: &mut [f64]| {
            velocity.copy_from_slice(&motion(x).0)
        });

        let steepness = pieces[0].jacobian(x).norm_l2();
        let restlessness = |x: &[f64], velocity: &[f64]| {
            vector::norm(velocity) - 1e-9 * steepness * (1e-6 + vector::norm(x))
        };
        // A wall that the leg starts on, or slides along, counts only once it is passed by a margin.
        let margin = |wall: &crate::Wall| {
            0.01 * ON_WALL * vector::norm(x).max(1e-6) - vector::dot(&wall.normal, &start).min(0.0)
        };
        let walls: Vec<_> = self
            .fan
            .walls(&cones[0])
            .filter(|wall| !normals.contains(&wall.normal))
            .map(|wall| (&wall.normal, margin(wall)))
            .collect();
        let event = |x: &[f64]| {
            let (velocity, slack) = motion(x);
            let inside =
                vector::min(walls.iter().map(|(normal, margin)| vector::dot(normal, x) + margin));
            inside.min(slack).min(restlessness(x, &velocity)).min(radius - vector::norm(x))
        };
        let integrator =
            Adaptive { relative_tolerance: 1e-11, absolute_tolerance: 1e-18, max_steps: 20_000 };
        let solution = integrator.solve_until(&field, &start, duration, event)?;
        let (velocity, slack) = motion(solution.end());
        let rests = slack >= 0.0 && restlessness(solution.end(), &velocity) <= 0.0;
        Ok((solution, rests))
    }
}

/// The combination of the velocities that is tangent to the walls and has least norm, and a number
/// that turns negative when there is none.
fn slide(velocities: &[Vec<f64>], normals: &Subspace) -> (Vec<f64>, f64) {
    const PENALTY: f64 = 1e5;
    let tangent = |velocity: &[f64]| vector::difference(velocity, &normals.project(velocity));
    match velocities {
        [only] => (only.clone(), 1.0),
        [first, second] if normals.dimension() == 1 => {
            let [a, b] = [first, second].map(|velocity| normals.coordinates(velocity)[0]);
            let share = if a == b { 0.5 } else { a / (a - b) };
            (
                tangent(&vector::plus_scaled(
                    first,
                    share.clamp(0.0, 1.0),
                    &vector::difference(second, first),
                )),
                share.min(1.0 - share) + 1e-9,
            )
        }
        _ => {
            let stretched: Vec<_> = velocities
                .iter()
                .map(|velocity| vector::plus_scaled(velocity, PENALTY, &normals.project(velocity)))
                .collect();
            let (nearest, speed) = (
                nearest_in_hull(&stretched).0,
                vector::max(velocities.iter().map(|velocity| vector::norm(velocity))),
            );
            (
                tangent(&nearest),
                1e-6 * speed - vector::norm(&normals.coordinates(&nearest)) / PENALTY,
            )
        }
    }
}

/// How near a wall must be to count. A spiral into a meeting of walls has ever shorter legs and no
/// last one, so after many short legs the walls that they touch are taken as met.
fn tolerance(x: &[f64], legs: &[Leg]) -> f64 {
    let size = vector::norm(x).max(1e-6);
    let length = |leg: &Leg| vector::distance(leg.solution.start(), leg.solution.end());
    let recent =
        legs.last_chunk::<40>().map_or(f64::INFINITY, |legs| vector::max(legs.iter().map(length)));
    (ON_WALL * size).max(if recent < 2e-3 * size { 2.0 * recent } else { 0.0 })
}

/// The earlier leg at whose start the last one ends, if the loop since then has any size.
fn returns_to(legs: &[Leg]) -> Option<usize> {
    let (end, mut extent) = (legs.last()?.solution.end(), 0.0_f64);
    (0..legs.len()).rev().take(500).find(|&index| {
        let gap = vector::distance(legs[index].solution.start(), end);
        extent = extent.max(gap);
        extent > 1e-4 * vector::norm(end) && gap <= 1e-7 * extent
    })
}

#[cfg(test)]
mod tests {
    use meanpath_linalg::Matrix;

    use super::*;
    use crate::AffineField;

    /// The fan of the signs of the first coordinates: option 0 is positive.
    fn orthants(dimension: usize, signs: usize) -> Fan {
        Fan::new(
            dimension,
            (0..signs)
                .map(|axis| vec![vector::unit(dimension, axis), vec![0.0; dimension]])
                .collect(),
        )
        .unwrap()
    }

    fn sign(option: usize) -> f64 {
        [1.0, -1.0][option]
    }

    #[test]
    fn dry_friction_slides_until_the_pull_exceeds_it() {
        // x′ = t − sign x, with t as the second coordinate: x stops at t = 1/2 and moves again at t = 1.
        let piece = |cone: &Cone| {
            AffineField::new(dense::from_rows(&[[0.0, 1.0], [0.0, 0.0]]), vec![-sign(cone[0]), 1.0])
                .unwrap()
        };
        let fan = orthants(2, 1);
        let path = Inclusion::new(&fan, piece).solve(&[0.375, 0.0], 3.0, 100.0).unwrap();
        assert_eq!(path.legs.iter().map(|leg| leg.cones.len()).collect::<Vec<_>>(), [1, 2, 1]);
        assert!(
            vector::distance(&path.at(0.75), &[0.0, 0.75]) < 1e-8
                && vector::distance(&path.end, &[2.0, 3.0]) < 1e-7
        );
    }

    #[test]
    fn where_walls_meet_the_tangent_velocity_of_least_norm_is_taken() {
        // Along the third axis, the tangent combinations have any speed from 1 to 3.
        let piece = |cone: &Cone| {
            AffineField::new(
                Matrix::zeros(3, 3),
                vec![-sign(cone[0]), -sign(cone[1]), 2.0 + sign(cone[0]) * sign(cone[1])],
            )
            .unwrap()
        };
        let velocities: Vec<_> = [[0, 0], [0, 1], [1, 0], [1, 1]]
            .iter()
            .map(|cone| piece(&cone.to_vec()).at(&[0.0; 3]))
            .collect();
        assert!(
            vector::distance(
                &slide(&velocities, &Subspace::of_axes(3, &[0, 1])).0,
                &[0.0, 0.0, 1.0]
            ) < 1e-8
        );
        let fan = orthants(3, 2);
        let path = Inclusion::new(&fan, piece).solve(&[1.0, 2.0, 0.0], 5.0, 100.0).unwrap();
        assert!(vector::distance(&path.end, &[0.0, 0.0, 3.0 + 2.0 + 3.0]) < 1e-6, "{:?}", path.end);
    }

    #[test]
    fn a_relay_rests_on_its_wall_or_cycles() {
        let fan = orthants(2, 1);
        let resting = |cone: &Cone| {
            AffineField::new(-Matrix::identity(2, 2), vec![-sign(cone[0]), 2.0 + sign(cone[0])])
                .unwrap()
        };
        let path = Inclusion::new(&fan, resting).solve(&[3.0, -1.0], 1e3, 100.0).unwrap();
        assert!(path.ending == Ending::Rest && vector::distance(&path.end, &[0.0, 2.0]) < 1e-7);

        // A damped spring that is pushed the way it is moving.
        let driven = |cone: &Cone| {
            AffineField::new(
                dense::from_rows(&[[-0.5, -1.0], [1.0, 0.0]]),
                vec![sign(cone[0]), 0.0],
            )
            .unwrap()
        };
        let path = Inclusion::new(&fan, driven).solve(&[1.0, 0.0], 1e3, 100.0).unwrap();
        let kept = (-0.25 * std::f64::consts::PI / (1.0 - 0.0625_f64).sqrt()).exp();
        assert!(
            matches!(path.ending, Ending::Cycle(_))
                && (path.end[1].abs() - (1.0 + kept) / (1.0 - kept)).abs() < 1e-5
        );
    }
}
