//! Exact learning curves, from the moment equations.

use meanpath_linalg::{Subspace, vector};

use super::moments::MomentOperator;
use super::system::LinearSystem;
use crate::{Analysis, Depth, Error, Moments, Request, rows_if_small};

/// Adds the moments after the requested steps and, for figures, at every checkpoint within reach.
pub(super) fn add_exact_moments(
    analysis: &mut Analysis,
    system: &LinearSystem<'_>,
    request: &Request<'_>,
) {
    let settings = request.settings;
    let counts_locally = system.counts_locally(settings);
    if request.steps == 0
        || !system.traces.is_empty()
        || !system.is_faithful
        || settings.average
        || counts_locally
    {
        return;
    }
    // A small operator is bound by its overhead, and its curve is not worth a long wait.
    let each_step = MomentOperator::work(system, system.dimension()).max(2e4);
    let each_step = each_step * (1e7 / each_step).clamp(1.0, 10.0);
    let reach = ((request.work / each_step) as u64).min(request.steps);
    if reach < request.steps {
        let skipped = format!("the exact moments after {} steps", request.steps);
        analysis.optional::<()>(&skipped, Err(Error::TooCostly(each_step * request.steps as f64)));
    }
    let stops: Vec<u64> = match request.depth {
        Depth::Figures if each_step < 1e9 => {
            request.checkpoints.iter().copied().filter(|&step| step <= reach).collect()
        }
        _ => Vec::new(),
    };
    let last = if reach == request.steps { reach } else { stops.last().copied().unwrap_or(0) };
    if last == 0 {
        return;
    }

    // Measuring from the limit keeps a small variance from drowning in a large mean.
    let start = settings.start(system.secondary, system.main);
    let origin = analysis
        .limit
        .as_ref()
        .map_or(start.clone(), |limit| [&vec![0.0; system.secondary][..], limit].concat());
    let reachable = system.chain.reachable();
    let states: Vec<usize> = (0..reachable.len()).filter(|&state| reachable[state]).collect();
    let operator =
        MomentOperator::new(system, &states, &origin, &Subspace::whole(system.dimension()));
    let main_moments = |q: &[f64]| {
        let (mean, covariance) = operator.mean_and_covariance(q);
        let main = system.secondary..system.dimension();
        (
            vector::plus_scaled(&origin[main.clone()], 1.0, &mean[main.clone()]),
            covariance.get(main.clone(), main).to_owned(),
        )
    };
    let chances = system.chain.start();
    let mut q = operator.concentrated(
        states.iter().map(|&state| chances[state]),
        &vector::difference(&start, &origin),
    );
    for step in 0..=last {
        if !vector::is_finite(&q) {
            return analysis
                .notes
                .push(format!("The exact second moment overflows after {step} steps."));
        } else if stops.binary_search(&step).is_ok() {
            analysis.forecast.moments.push(main_moments(&q));
        }
        if step < last {
            q = operator.apply(&q, settings.steps_at(step));
        }
    }
    if last == request.steps {
        let (mean, covariance) = main_moments(&q);
        analysis.exact =
            Some(Moments { mean, covariance: rows_if_small(system.main, || Some(covariance)) });
    }
}
