//! Exact learning curves, from the moment equations.

use meanpath_linalg::{Matrix, Subspace, vector};

use super::{Normal, Omissions};
use crate::field::{LinearSystem, MomentOperator};
use crate::judgement::Judged;
use crate::process::{Process, Reported};
use crate::{Depth, Error, Request};

/// A small operator is bound by its overhead, which is about this work. Its curve is not worth a
/// long wait, so up to the second figure it counts as tenfold.
const OVERHEAD: f64 = 2e4;
const SMALL: f64 = 1e7;
/// Past this work for each step, the moments at each checkpoint would take too much memory.
const LARGEST_FOR_CURVES: f64 = 1e9;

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
        let budget = request.detail_budget();
        let each_step = MomentOperator::work(system, system.dimension()).max(OVERHEAD);
        let each_step = each_step * (SMALL / each_step).clamp(1.0, 10.0);
        let reach = ((budget.work() / each_step) as u64).min(request.steps);
        let has_curve = request.depth == Depth::Figures && each_step < LARGEST_FOR_CURVES;
        let stops: Vec<u64> = request
            .checkpoints
            .iter()
            .copied()
            .filter(|&step| has_curve && step <= reach)
            .collect();
        let whole = budget.afford(each_step * request.steps as f64);
        let last = if whole.is_ok() { request.steps } else { stops.last().copied().unwrap_or(0) };
        if last == 0 {
            return whole;
        }

        // Measuring from the limit keeps a small variance from drowning in a large mean.
        let (start, main) = (&process.start.weights, process.steps.main().weights.clone());
        let origin = process.ode.limit().map_or(start, |rest| &rest.point);
        let (reachable, chances) = (system.chain.reachable(), system.chain.start());
        let states: Vec<usize> = (0..reachable.len()).filter(|&state| reachable[state]).collect();
        let operator =
            MomentOperator::new(system, &states, origin, &Subspace::whole(system.dimension()));
        let of_main = |q: &[f64]| {
            let (mean, covariance) = operator.mean_and_covariance(q);
            let mean = vector::plus_scaled(origin, 1.0, &mean).split_off(main.start);
            (mean, covariance.get(main.clone(), main.clone()).to_owned())
        };
        let mut q = operator.concentrated(
            states.iter().map(|&state| chances[state]),
            &vector::difference(start, origin),
        );
        for step in 0..=last {
            budget.go_on()?;
            if !vector::is_finite(&q) {
                return Err(Error::unsupported(format!(
                    "the second moment overflows after {step} steps"
                )));
            } else if stops.binary_search(&step).is_ok() {
                self.curve.push(of_main(&q));
            }
            if step < last {
                q = operator.apply(&q, &process.steps.at(step), step);
            }
        }
        whole?;
        let (mean, covariance) = of_main(&q);
        self.last = Some(Normal { mean, covariance: Some(covariance) });
        Ok(())
    }
}
