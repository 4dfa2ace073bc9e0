//! The coupling experiment: two ensembles from different starts that share their samples.

use meanpath_linalg::vector;
use meanpath_metrics::wasserstein;
use meanpath_sa::{Ensemble, Record, Settings, spaced_checkpoints};
use rayon::prelude::*;

use super::{Control, Stage};
use crate::{Case, Coupling, Error, Experiment};

/// The transport problems grow with the square of this.
const MOST_RUNS: usize = 200;
const CHECKPOINTS: usize = 40;

impl Experiment {
    pub(super) fn couple(
        &self,
        index: usize,
        case: &Case,
        second_start: &[f64],
        control: &Control<'_>,
    ) -> Result<Coupling, Error> {
        let plan = &self.cases[index];
        let factor = case
            .analysis
            .as_ref()
            .and_then(|analysis| analysis.constant_step.as_ref()?.contraction);
        // Past this the two are equal up to rounding.
        let merged = factor.map_or(f64::INFINITY, |factor| 1e-12_f64.ln() / factor.ln());
        let steps = self.ensemble.length().min(merged.ceil().max(1.0) as u64);
        let checkpoints = spaced_checkpoints(steps, CHECKPOINTS);
        let ensemble = Ensemble::new(self.ensemble.runs().min(MOST_RUNS), steps)
            .and_then(|ensemble| ensemble.with_checkpoints(checkpoints));
        let ensemble =
            ensemble.map_err(Error::failed)?.with_seed(self.ensemble.seed()).keeping_weights(true);

        let instance = self.groups[plan.group].subject.instance(0).map_err(Error::failed)?;
        let starts = [
            plan.settings.clone(),
            Settings::starting_at(plan.settings.clone(), second_start.to_vec()),
        ];
        let simulator = instance.simulator(&starts, control.simd).map_err(Error::failed)?;
        let runs: Vec<usize> = (0..ensemble.runs()).collect();
        let go_on = |_| control.progress.advance(Stage::Simulation, 0);
        let records = ensemble.record(
            &*simulator,
            meanpath_sa::Probes { gauges: &[], scorer: None },
            &runs,
            &go_on,
            &|_, _| {},
        );
        let summaries: Vec<_> =
            records.ok_or(Error::Interrupted)?.into_iter().map(Record::summarize).collect();
        let (count, share) = (ensemble.checkpoints().len(), 1.0 / ensemble.runs() as f64);
        let tables = |side: usize, at: usize| {
            summaries[side]
                .weights
                .chunks(second_start.len())
                .skip(at)
                .step_by(count)
                .map(|table| (table, share))
                .collect::<Vec<_>>()
        };
        let apart = |x: &&[f64], y: &&[f64]| vector::sup_norm(&vector::difference(x, y));
        let measure = |at: usize| {
            let (first, second) = (tables(0, at), tables(1, at));
            let coupled: f64 =
                first.iter().zip(&second).map(|(x, y)| share * apart(&x.0, &y.0)).sum();
            // A run that has overflowed is infinitely far from anything.
            if coupled.is_finite() {
                wasserstein(&first, &second, 1.0, apart).map(|(least, _)| (coupled, least))
            } else {
                Ok((f64::INFINITY, f64::INFINITY))
            }
        };
        let (distance, wasserstein): (Vec<f64>, _) = (0..count)
            .into_par_iter()
            .map(measure)
            .collect::<Result<Vec<_>, _>>()
            .map_err(Error::failed)?
            .into_iter()
            .unzip();
        let bound = factor.map(|factor| {
            ensemble
                .checkpoints()
                .iter()
                .map(|&step| distance[0] * factor.powf(step as f64))
                .collect()
        });
        Ok(Coupling {
            runs: ensemble.runs(),
            checkpoints: ensemble.checkpoints().to_vec(),
            distance,
            wasserstein,
            bound,
        })
    }
}
