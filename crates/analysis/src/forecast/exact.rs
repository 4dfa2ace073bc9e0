//! Exact learning curves, from the moment equations.

use meanpath_linalg::{Matrix, Subspace, dense, vector};

use super::leaps::Leaps;
use super::{Normal, Omissions};
use crate::field::{LinearSystem, MomentOperator};
use crate::judgement::Judged;
use crate::process::{Process, Reported, Steps};
use crate::request::Budget;
use crate::{Depth, Error, Request};

/// A small operator is bound by its overhead, which is about this work.
const OVERHEAD: f64 = 2e4;
/// Past this work for each step, the moments at each checkpoint would take too much memory.
const LARGEST_FOR_CURVES: f64 = 1e9;
/// No method saves anything on fewer steps than these.
const FEWEST_STEPS: f64 = 100.0;
/// The most moments whose operator is formed and squared, and the work that each multiplication then counts for.
const MOST_FOR_SQUARING: usize = 1000;
const COST_OF_PRODUCTS: f64 = 0.5;

#[derive(Default)]
pub(crate) struct ExactMoments {
    /// After the last step, if that is within reach.
    pub(crate) last: Option<Normal>,
    /// At the checkpoints that are, for figures.
    pub(crate) curve: Vec<(Vec<f64>, Matrix)>,
}

pub(super) fn exact_moments(
    judged: Judged<'_>,
    request: &Request<'_>,
    omissions: &mut Omissions,
) -> ExactMoments {
    let mut found = ExactMoments::default();
    let process @ Process { field, steps, constraint: None, reported: Reported::Last, .. } =
        judged.process()
    else {
        return found;
    };
    let system =
        field.affine().map(|affine| affine.system()).filter(|system| system.has_moment_equations());
    if let Some(system) = system.filter(|_| request.steps > 0 && !steps.count_locally()) {
        omissions.unless_failed(
            "the exact moments after the last step",
            found.follow(system, process, request),
        );
    }
    found
}

impl ExactMoments {
    fn follow(
        &mut self,
        system: &LinearSystem<'_>,
        process: &Process<'_>,
        request: &Request<'_>,
    ) -> Result<(), Error> {
        let each_step = MomentOperator::work(system, system.dimension()).max(OVERHEAD);
        let has_curve = request.depth == Depth::Figures && each_step < LARGEST_FOR_CURVES;
        let budget = request.spare_budget();
        if !has_curve && each_step * FEWEST_STEPS > budget.work() {
            budget.afford(each_step * request.steps as f64)?;
        }

        // Measuring from the limit keeps a small variance from drowning in a large mean.
        let (start, main) = (&process.start.weights, process.steps.main().weights.clone());
        let origin = process.ode.limit().map_or(start, |rest| &rest.point);
        let (reachable, chances) = (system.chain.reachable(), system.chain.start());
        let states: Vec<usize> = (0..reachable.len()).filter(|&state| reachable[state]).collect();
        let (whole, units) = (Subspace::whole(system.dimension()), vec![1.0; system.dimension()]);
        let operator = MomentOperator::new(system, &states, origin, &whole, &units);
        let q = operator.concentrated(
            states.iter().map(|&state| chances[state]),
            &vector::difference(start, origin),
        );

        let mut course = Course {
            operator: &operator,
            steps: &process.steps,
            budget,
            each_step,
            spent: 0.0,
            count: 0,
            q,
        };
        let mut method = course.method(system, request.steps);
        let planned = course.planned_work(&method, request.steps);
        let is_squared = matches!(method, Method::Squaring(..));
        let mut moments_at = |count: u64| {
            let (mean, covariance) =
                operator.mean_and_covariance(&course.advance(&mut method, count)?);
            let mean = vector::plus_scaled(origin, 1.0, &mean).split_off(main.start);
            Ok::<_, Error>((mean, covariance.get(main.clone(), main.clone()).to_owned()))
        };
        // A curve is followed as far as the budget goes.
        let told = |error| {
            if let Error::TooCostly(spent) = error {
                Error::TooCostly(planned.max(spent))
            } else {
                error
            }
        };
        for &checkpoint in request.checkpoints.iter().filter(|_| has_curve) {
            self.curve.push(moments_at(checkpoint).map_err(told)?);
        }
        if !has_curve {
            budget.afford(planned)?;
        }
        let (mean, covariance) = moments_at(request.steps).map_err(told)?;
        if is_squared {
            let distance = vector::distance(&mean, &origin[main]);
            check_rounding(request.steps as f64, process.steps.main_step(), distance, &covariance)?;
        }
        self.last = Some(Normal { mean, covariance: Some(covariance) });
        Ok(())
    }
}

/// Squaring repeats the rounding of L at every step that the runs remember. And the variance is what is left of the
/// second moment without the squared `distance` of the mean from the limit, so that rounding can drown it.
fn check_rounding(count: f64, step: f64, distance: f64, covariance: &Matrix) -> Result<(), Error> {
    const TOLERATED: f64 = 1e-3;
    // Below this share of the second moment, a variance may as well be 0.
    const NEGLIGIBLE: f64 = 1e-9;
    let variance: f64 = (0..covariance.nrows()).map(|i| covariance[(i, i)]).sum();
    let share = f64::EPSILON * count;
    let is_drowned = share > NEGLIGIBLE && share * distance * distance > TOLERATED * variance;
    if is_drowned || share.min(f64::EPSILON / step) > TOLERATED {
        return Err(Error::unsupported("over so many steps, rounding hides the variance"));
    }
    Ok(())
}

/// The moments Q after `count` steps.
struct Course<'a> {
    operator: &'a MomentOperator,
    steps: &'a Steps,
    budget: Budget<'a>,
    /// The work of one step, and of all so far.
    each_step: f64,
    spent: f64,
    count: u64,
    q: Vec<f64>,
}

enum Method {
    Stepping,
    /// At a constant step: the work of it all, and L, L², L⁴, … as far as they have been needed.
    Squaring(f64, Vec<Matrix>),
    /// The one that is not exact to rounding, and so is only for want of time.
    Leaping(Leaps),
}

impl Course<'_> {
    fn method(&self, system: &LinearSystem<'_>, last: u64) -> Method {
        let (size, stepping) = (self.q.len() as f64, self.each_step * last as f64);
        let squaring =
            self.each_step * size + COST_OF_PRODUCTS * size.powi(3) * (last as f64).log2();
        if system.copies().next().is_some() {
            Method::Stepping
        } else if self.steps.are_constant()
            && self.q.len() <= MOST_FOR_SQUARING
            && squaring < stepping
        {
            Method::Squaring(squaring, Vec::new())
        } else if stepping <= self.budget.work() {
            Method::Stepping
        } else {
            Leaps::new(self.operator, self.steps, &self.q).map_or(Method::Stepping, Method::Leaping)
        }
    }

    fn planned_work(&self, method: &Method, last: u64) -> f64 {
        match method {
            Method::Stepping => self.each_step * last as f64,
            Method::Squaring(work, _) => *work,
            Method::Leaping(leaps) => self.each_step * leaps.expected_steps(self.steps, last),
        }
    }

    /// The sum of Q over the states after so many steps, which are no fewer than were last asked for.
    fn advance(&mut self, method: &mut Method, count: u64) -> Result<Vec<f64>, Error> {
        while self.count < count {
            match method {
                Method::Stepping => self.q = self.step()?,
                Method::Squaring(work, powers) => {
                    self.spent += self.each_step;
                    self.budget.afford(self.spent.max(*work))?;
                    self.take_power(powers, (count - self.count).ilog2() as usize);
                }
                Method::Leaping(leaps) if leaps.is_due(self.count) => {
                    let end = leaps.landing(self.operator, self.steps, self.count, &self.q);
                    if end > count {
                        return Ok(self.operator.total(&leaps.extrapolate(
                            self.steps,
                            self.count..count,
                            &self.q,
                        )));
                    }
                    self.q = leaps.leap(self.steps, self.count..end, &self.q);
                    self.count = end;
                }
                Method::Leaping(leaps) => {
                    let next = self.step()?;
                    leaps.note(self.operator, self.steps, self.count - 1, &self.q, &next);
                    self.q = next;
                }
            }
            if !self.operator.is_finite(&self.q) {
                return Err(Error::unsupported(format!(
                    "the second moment overflows within {} steps",
                    self.count
                )));
            }
        }
        Ok(self.operator.total(&self.q))
    }

    /// Counts a step, and returns the Q after it.
    fn step(&mut self) -> Result<Vec<f64>, Error> {
        self.spent += self.each_step;
        self.budget.afford(self.spent)?;
        self.count += 1;
        Ok(self.operator.apply(&self.q, &self.steps.at(self.count - 1), self.count - 1))
    }

    /// Takes 2^`level` steps at once, or fewer if that power of L overflows: Q may have no part in what grows.
    fn take_power(&mut self, powers: &mut Vec<Matrix>, level: usize) {
        let (size, sizes) = (self.q.len(), self.steps.at(0));
        if powers.is_empty() {
            let column = |j| self.operator.apply(&self.operator.symmetric_unit(size, j), &sizes, 0);
            powers.push(dense::from_columns(&Vec::from_iter((0..size).map(column))));
        }
        while let Some(last) =
            powers.last().filter(|last| powers.len() <= level && last.norm_max() < f64::MAX.cbrt())
        {
            powers.push(last * last);
        }
        let level = level.min(powers.len() - 1);
        self.q = dense::apply(&powers[level], &self.q);
        self.count += 1 << level;
    }
}
