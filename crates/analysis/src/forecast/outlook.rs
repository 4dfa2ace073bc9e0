//! The median distance of the runs from their limit, step by step, as far as it takes them to settle.
//!
//! A pilot covers the first steps. From where its median run ends, the mean ODE of each closed class
//! goes on, with the scatter that noise adds around it.

use meanpath_linalg::{Stability, vector};

use super::Pilot;
use super::course::Course;
use super::finite_step::{Offset, Scales};
use super::mean_path::MeanPath;
use super::pilot::{Flight, LARGE_STEP, UNSTABLE_STEP};
use crate::field::{Confined, Field, Rest};
use crate::judgement::{Judged, Ruling, Split};
use crate::process::{Branch, Noise, Process, Reported, Track};
use crate::stored::{ExpectedDistance, Precision};
use crate::{Error, Request, Verdict};

/// No forecast goes further than so many steps.
pub(super) const LONGEST: f64 = 1e100;
/// The runs have settled below this share of their first distance, or below so many times their stationary one.
pub(super) const SETTLED: f64 = 0.1;
const STATIONARY_LEVELS: f64 = 2.0;
/// The default target error, as a share of the first distance.
pub(super) const TARGET: f64 = 0.01;
/// After so many lifetimes of the slowest mode, the start is forgotten.
const RELAXED: f64 = 10.0;
/// The mean ODE is followed until it is this share of the first distance from the limit.
pub(super) const ARRIVED: f64 = 1e-10;
/// Runs that get so many times further out than they began were thrown there by large steps.
const THROWN: f64 = 10.0;
/// About how many strides an ordinary forecast takes.
const STRIDES: f64 = 200.0;
/// The steps of the runs that find the limit of a table's average.
const STEPS_OF_AN_AVERAGE: u64 = 20_000;

/// When the runs will be there.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Settling {
    /// ∞ past [`LONGEST`], or if they overflow.
    pub(crate) steps: f64,
    /// A target error and the steps to it, unless the runs fluctuate above it.
    pub(crate) to_error: Option<(f64, f64)>,
    pub(crate) overflows: bool,
    /// The largest median distance on the way, over the first.
    pub(crate) overshoot: f64,
    /// At a constant step, about how far the mean of the runs stays from the limit of the mean ODE.
    pub(crate) offset: Option<f64>,
}

impl Settling {
    /// After so many steps, with no more to say.
    pub(super) fn after(steps: f64) -> Self {
        Self { steps, to_error: None, overflows: false, overshoot: 1.0, offset: None }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Point {
    pub(super) steps: f64,
    pub(super) median: f64,
    /// What is left of the start, and the root mean square of what noise adds.
    pub(super) bias: f64,
    pub(super) noise: f64,
}

impl Point {
    /// A point that was seen in runs, whose parts cannot be told apart.
    fn seen((steps, median): (f64, f64)) -> Self {
        Self { steps, median, bias: median, noise: 0.0 }
    }
}

/// The steps to settle, and where the runs will be after their last step.
type Outlook = (Option<Settling>, Option<ExpectedDistance>);

pub(super) fn outlook(
    judged: Judged<'_>,
    pilot: &Pilot<'_>,
    request: &Request<'_>,
) -> Result<Option<Outlook>, Error> {
    let last_step = request.steps as f64;
    let centers = centers(judged, request);
    let Some(center) = centers.first().cloned() else { return Ok(None) };
    let process = judged.process();
    request.budget().afford(STRIDES * process.field.mean_ode().work())?;
    let nearest = |x: &[f64]| vector::min(centers.iter().map(|center| vector::distance(x, center)));
    let flight = pilot.fly(process, &nearest, f64::INFINITY, request)?;

    if process.noise.vanishing_exploration().is_some() {
        return Ok(Some((
            Some(Settling::after(flight.steps_to_settle())).filter(|_| judged.settles()),
            None,
        )));
    }

    let points = flight.medians.iter().copied().map(Point::seen).collect();
    let scales = Scales::of(process, flight.steepness, pilot, request.budget());
    let mut curve = Curve { points, scales, jolt: 0.0, lasting_offset: None };
    let mut precision = precision(judged, &flight, pilot);
    let overflows = flight.median_run.has_overflowed();
    let slowest = vector::max(judged.branches.iter().map(|branch| slowest_rate(&branch.process)));
    let lifetimes = |steps: f64| -slowest * process.steps.main().schedule.time_between(0.0, steps);
    let fluctuates = judged.judgement.verdict() == Verdict::Fluctuates;
    if overflows {
        // Nothing follows.
    } else if judged.settles() && grows_at_these_steps(process) {
        // The step tames a mean ODE that grows, so only the runs can tell.
        curve.extend_trend(&flight, fluctuates);
    } else if fluctuates && flight.steps() >= 1000.0 && lifetimes(flight.steps() / 2.0) > RELAXED {
        curve.extend_trend(&flight, true);
    } else {
        let end = if judged.settles() { LONGEST } else { last_step };
        precision = precision.max(curve.follow_mean_odes(judged, pilot, &flight, end, request)?);
    }

    // The limit of an average is the mean of the runs, which a large step can take far from the rest point.
    if let (Field::Table(_), Reported::Average, None, Some(rest)) =
        (process.field, process.reported, curve.lasting_offset, process.ode.limit())
        && process.steps.are_constant()
        && judged.settles()
    {
        let offset = pilot.mean_offset(
            &rest.point,
            process.steps.main_step(),
            STEPS_OF_AN_AVERAGE,
            request,
        )?;
        curve.lasting_offset = offset.as_deref().map(vector::norm);
    }

    let first = curve.first();
    let level = if fluctuates { curve.last().median } else { 0.0 };
    let settled = (SETTLED * first).max(STATIONARY_LEVELS * level);
    let target = request.target_error.unwrap_or(TARGET * first);
    let settling = Settling {
        steps: curve.steps_to(settled),
        to_error: (target > level).then(|| (target, curve.steps_to(target))),
        overflows,
        offset: curve.lasting_offset,
        overshoot: vector::max(curve.points.iter().map(|point| point.median)) / first,
    };
    let Point { median, bias, noise, .. } = curve.at(last_step);
    // The mean ODE was not followed any further.
    let bias = bias.max(ARRIVED * first);
    // How far large steps throw a run is a matter of luck, by about the factor of the throw itself.
    let is_thrown = settling.overshoot > THROWN && bias * settling.overshoot.powi(2) > noise;
    if is_thrown || (judged.settles() && judged.limit().is_none()) {
        precision = Precision::Loose;
    }
    let distance = ExpectedDistance {
        leeway: scales.leeway(process, last_step, [first, curve.jolt, noise]),
        center,
        center_error: vector::max(judged.classes().filter_map(|class| Some(rest_of(class)?.error))),
        first,
        settled,
        median,
        bias,
        noise,
        is_relaxed: last_step > RELAXED * pilot.forgetting_time()
            && (lifetimes(last_step) > 2.0 * RELAXED
                || (slowest.is_nan() && bias < ARRIVED.sqrt() * noise)),
        precision,
        has_unstable_steps: process.steps.largest_at(0.0) * flight.steepness > UNSTABLE_STEP,
    };
    // The short sample that the path follows may come to rest too far from the limit of the long one.
    let is_beside = process.field.curved().is_some_and(|curved| curved.is_sampled())
        && settling.steps.is_infinite()
        && !overflows;
    Ok(Some((
        (judged.settles() && !is_beside).then_some(settling),
        (request.steps > 0).then_some(distance),
    )))
}

/// Whether the mean ODE grows. Copies that come seldom can hold one that would grow at smaller steps.
fn grows_at_these_steps(process: &Process<'_>) -> bool {
    let is_held = process.field.affine().filter(|_| process.steps.carry()).is_some_and(|affine| {
        affine
            .test(&process.steps.gains(None))
            .is_ok_and(|test| matches!(test.stability, Stability::Hurwitz(_)))
    });
    process.ode.growth.is_some() && !is_held
}

/// The points that distances are measured to. Several limits are followed only for runs to be held against.
fn centers(judged: Judged<'_>, request: &Request<'_>) -> Vec<Vec<f64>> {
    let has_several = judged.judgement.verdict() == Verdict::SeveralLimits
        && request.steps > 0
        && judged.process().noise.vanishing_exploration().is_none();
    let main = |rest: &Rest| judged.process().steps.main_part(&rest.point).to_vec();
    match judged.judgement.split() {
        _ if !judged.settles() && !has_several => Vec::new(),
        Some(Split::Classes) => judged.classes().filter_map(rest_of).map(main).collect(),
        Some(Split::Residue) | None => Vec::from_iter(judged.center()),
    }
}

/// Where the mean ODE stops, if the steps have a finite sum.
pub(super) fn stall(judged: Judged<'_>, request: &Request<'_>) -> Result<Option<Vec<f64>>, Error> {
    /// Far finer than for a forecast, since this point is printed.
    const TOLERANCE: f64 = 1e-5;
    let [Branch { process, .. }] = judged.branches else { return Ok(None) };
    let stalls = !process.steps.main().schedule.sums_to_infinity() && process.constraint.is_none();
    let Some(rest) = process.ode.limit().filter(|_| stalls) else { return Ok(None) };
    let start = Track::at(&process.start.weights, process.steps.main_part(&process.start.weights));
    let mut path = MeanPath::new(
        process.field.mean_ode(),
        &process.steps,
        &start,
        0.0,
        &rest.point,
        request.detail_budget(),
    );
    path.tolerance = TOLERANCE;
    path.arrival = rest.error;
    // Strides that double keep the ratios between the weights' steps up to date.
    while path.count < LONGEST {
        path.advance(path.count.max(1.0))?;
    }
    Ok(Some(process.steps.main_part(&path.weights).to_vec()))
}

/// The rest point of the mean ODE that a class's runs end at or around.
pub(super) fn rest_of<'a>((branch, ruling): (&'a Branch<'a>, &'a Ruling)) -> Option<&'a Rest> {
    branch.process.ode.limit().or(ruling.center())
}

/// The abscissa at the limit; NaN if it is not known.
fn slowest_rate(process: &Process<'_>) -> f64 {
    let spectrum = process.ode.spectrum.as_ref().filter(|_| process.steps.time_scales().len() == 1);
    spectrum
        .filter(|test| matches!(test.stability, Stability::Hurwitz(_)))
        .map_or(f64::NAN, |test| test.abscissa)
}

fn precision(judged: Judged<'_>, flight: &Flight, pilot: &Pilot<'_>) -> Precision {
    let process = judged.process();
    let is_large = process.steps.largest_at(flight.steps()) * flight.steepness > LARGE_STEP;
    match process.noise {
        _ if judged.is_simplified()
            || judged.deciding().0.is_replay
            || process.field.affine().is_some_and(|affine| affine.system().period() > 1) =>
        {
            Precision::Loose
        }
        Noise::Traces(traces) if !traces.have_variance() => Precision::Loose,
        _ if RELAXED * pilot.forgetting_time() > 2.0 * flight.steps() => Precision::Loose,
        // Each class has its own pace, and luck decides which of them holds the median run.
        _ if judged.settles() && judged.branches.len() > 1 => Precision::Loose,
        Noise::Exploring { .. } | Noise::Controlled | Noise::Sampled => Precision::Rough,
        _ if is_large || process.steps.count_locally() || process.constraint.is_some() => {
            Precision::Rough
        }
        _ => Precision::Close,
    }
}

struct Curve {
    points: Vec<Point>,
    scales: Scales,
    /// The size of one increment at the limit.
    jolt: f64,
    lasting_offset: Option<f64>,
}

impl Curve {
    fn last(&self) -> Point {
        self.points[self.points.len() - 1]
    }

    /// The first distance or, for runs that start at their limit, the largest that noise takes them to.
    fn first(&self) -> f64 {
        match self.points[0].median {
            0.0 => vector::max(self.points.iter().map(|point| point.median)),
            first => first,
        }
    }

    /// Goes on as the pilot ended: at the level of its last half, or shrinking at its rate.
    fn extend_trend(&mut self, flight: &Flight, stays_level: bool) {
        let last = self.last();
        if stays_level {
            let late = self.points.iter().filter(|point| point.steps >= last.steps / 4.0);
            let level = vector::median(late.map(|point| point.median));
            self.points.push(Point {
                steps: last.steps + 1.0,
                median: level,
                bias: 0.0,
                noise: level,
            });
        } else if flight.trend() < 0.0 && last.median > 0.0 {
            self.points.push(Point::seen((
                last.steps + ARRIVED.ln() / flight.trend(),
                ARRIVED * last.median,
            )));
        }
    }

    /// Adds points until the runs have settled for good, or until the count `end`.
    fn follow_mean_odes(
        &mut self,
        judged: Judged<'_>,
        pilot: &Pilot<'_>,
        flight: &Flight,
        end: f64,
        request: &Request<'_>,
    ) -> Result<Precision, Error> {
        let mut confined = Vec::new();
        for Branch { process, .. } in judged.branches {
            let gains = || process.field.gains(&process.steps, &process.start.weights);
            confined.push(
                process
                    .constraint
                    .map(|ball| Confined::new(process.field.mean_ode(), &gains()?, ball))
                    .transpose()?,
            );
        }
        // Until half the runs are in a closed class, its field has not begun to act.
        let mut count = flight.steps().max(std::f64::consts::LN_2 * pilot.entry_time());
        self.points.push(Point { steps: count, ..self.last() });
        let mut courses = Vec::new();
        for (class, confined) in judged.classes().zip(&confined) {
            let ode =
                confined.as_ref().map_or(class.0.process.field.mean_ode(), |confined| confined);
            courses.extend(Course::new(
                class,
                ode,
                &flight.median_run,
                count,
                self.first(),
                pilot,
                request.budget(),
            )?);
        }

        self.jolt = vector::max(courses.iter().map(|course| course.jolt)).max(0.0).sqrt();
        if let ([course], true) = (&mut courses[..], judged.settles() && self.jolt > 0.0) {
            let process = judged.process();
            let step = process.steps.main().schedule.time_between(count, 1.0);
            let offset = Offset::sample(process, self.scales, step, pilot, request)?;
            let is_constant = process.steps.are_constant();
            self.lasting_offset =
                offset.as_ref().filter(|_| is_constant).map(|offset| offset.size_at(step));
            // An average at a constant step is measured from its own limit, offset and all.
            if offset.is_some() && !(is_constant && process.reported == Reported::Average) {
                course.offset = offset;
                course.precision = course.precision.max(Precision::Rough);
            }
        }

        let fluctuates = judged.judgement.verdict() == Verdict::Fluctuates;
        while count < end {
            let next = next_count(count);
            let points = courses
                .iter_mut()
                .map(|course| course.advance([count, next]))
                .collect::<Result<Vec<_>, _>>()?;
            let (before, point) = (self.last(), middle(&courses, points));
            self.points.push(point);
            count = next;
            let goal = request.target_error.unwrap_or(f64::INFINITY).min(TARGET * self.first());
            let is_final = match fluctuates {
                true => {
                    point.bias <= TARGET * point.noise.max(ARRIVED * goal)
                        && point.noise <= (1.0 + TARGET / 10.0) * before.noise
                }
                false => {
                    point.median.max(point.bias) <= goal / 2.0 && point.median <= before.median
                }
            };
            if (is_final && count >= request.steps as f64) || !point.median.is_finite() {
                break;
            }
        }
        Ok(courses.iter().map(|course| course.precision).max().unwrap_or(Precision::Loose))
    }

    /// The steps after which the median stays below a distance.
    fn steps_to(&self, distance: f64) -> f64 {
        let Some(index) =
            self.points.iter().rposition(|point| point.median > distance || point.median.is_nan())
        else {
            return 0.0;
        };
        let Some(after) = self.points.get(index + 1) else { return f64::INFINITY };
        let before = self.points[index];
        let share = (before.median / distance).ln() / (before.median / after.median).ln();
        let steps =
            before.steps + (after.steps - before.steps) * if share > 0.0 { share } else { 1.0 };
        if steps <= LONGEST { steps.ceil() } else { f64::INFINITY }
    }

    fn at(&self, steps: f64) -> Point {
        let index = self.points.partition_point(|point| point.steps < steps);
        let (Some(before), Some(after)) =
            (self.points.get(index.wrapping_sub(1)), self.points.get(index))
        else {
            return self.points[index.min(self.points.len() - 1)];
        };
        let share = (steps - before.steps) / (after.steps - before.steps);
        let between = |a: f64, b: f64| {
            if a > 0.0 && b > 0.0 {
                a.powf(1.0 - share) * b.powf(share)
            } else {
                a + share * (b - a)
            }
        };
        Point {
            steps,
            median: between(before.median, after.median),
            bias: between(before.bias, after.bias),
            noise: between(before.noise, after.noise),
        }
    }
}

/// Counts that anyone can run are resolved finely, and astronomical ones coarsely.
fn next_count(count: f64) -> f64 {
    match count {
        ..1e12 => (1.25 * count).max(count + 1.0),
        1e12..1e24 => 2.0 * count,
        _ => 10.0 * count,
    }
}

/// The point of the class that holds the median run.
fn middle(courses: &[Course<'_>], points: Vec<Point>) -> Point {
    let mut weighted: Vec<(Point, f64)> =
        points.into_iter().zip(courses.iter().map(|course| course.chance)).collect();
    weighted.sort_by(|a, b| b.0.median.total_cmp(&a.0.median));
    let mut left = weighted.iter().map(|(_, chance)| chance).sum::<f64>() / 2.0;
    for (point, chance) in &weighted {
        left -= chance;
        if left <= 0.0 {
            return *point;
        }
    }
    weighted[0].0
}
