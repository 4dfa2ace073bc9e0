use meanpath_analysis::Measure;
use meanpath_linalg::vector;
use meanpath_sa::{Gauge, Record};
use serde::{Deserialize, Serialize};

use super::prepare::Prepared;
use super::{Batch, Control, Stage};
use crate::{Error, Experiment};

/// Some runs of some cases. It holds what the analysis found, so a worker does none of its own, and
/// doing it twice gives the same records.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    group: usize,
    draw: usize,
    /// Each case, with the limit that its distance is measured to.
    cases: Vec<(usize, Option<Vec<f64>>)>,
    measures: Vec<Measure>,
    runs: Vec<usize>,
}

/// The errors that every draw has: whether each case has a distance, and the names of the others.
pub(super) fn common_errors(draws: &[Prepared]) -> (Vec<bool>, Vec<&'static str>) {
    let has_limit =
        |case: usize| draws.iter().all(|draw| draw.cases[case].analysis.limit.is_some());
    let is_common =
        |name: &&str| draws.iter().all(|draw| draw.measures.iter().any(|(other, _)| other == name));
    (
        (0..draws[0].cases.len()).map(has_limit).collect(),
        draws[0].measures.iter().map(|(name, _)| *name).filter(is_common).collect(),
    )
}

impl Experiment {
    /// The jobs of a batch, with the runs of each draw cut into this many pieces.
    pub(super) fn jobs(&self, batch: Batch<'_>, draws: &[Prepared], pieces: usize) -> Vec<Job> {
        let (has_distance, names) = common_errors(draws);
        let mut jobs = Vec::new();
        for (draw, prepared) in draws.iter().enumerate() {
            let limits = prepared
                .cases
                .iter()
                .zip(&has_distance)
                .map(|(case, &is_used)| case.analysis.limit.clone().filter(|_| is_used));
            let cases: Vec<_> = batch.cases.iter().copied().zip(limits).collect();
            let measures: Vec<_> = prepared
                .measures
                .iter()
                .filter(|(name, _)| names.contains(name))
                .map(|(_, measure)| measure.clone())
                .collect();
            let runs: Vec<usize> = (draw..self.ensemble.runs()).step_by(draws.len()).collect();
            let job = |runs: &[usize]| Job {
                group: batch.group,
                draw,
                cases: cases.clone(),
                measures: measures.clone(),
                runs: runs.to_vec(),
            };
            jobs.extend(
                runs.chunks(runs.len().div_ceil(pieces.max(1)).max(1).next_multiple_of(8)).map(job),
            );
        }
        jobs
    }

    /// Does one job of this experiment, and returns the record of each of its cases.
    pub fn work(&self, job: &Job, control: &Control<'_>) -> Result<Vec<Record>, Error> {
        let foreign = || Error::failed("the job is from another experiment");
        let subject = self
            .groups
            .get(job.group)
            .map(|group| &group.subject)
            .filter(|subject| job.draw < subject.draws())
            .ok_or_else(foreign)?;
        let settings: Option<Vec<_>> = job
            .cases
            .iter()
            .map(|(case, _)| Some(self.cases.get(*case)?.settings.clone()))
            .collect();
        let instance = subject.instance(job.draw).map_err(Error::failed)?;
        let simulator = instance
            .simulator(&settings.ok_or_else(foreign)?, control.simd)
            .map_err(Error::failed)?;

        let shared: Vec<_> =
            job.measures.iter().map(|measure| measure.gauge(instance.learner())).collect();
        let distances: Vec<_> = job
            .cases
            .iter()
            .map(|(_, limit)| limit.as_ref().map(|limit| |x: &[f64]| vector::distance(x, limit)))
            .collect();
        let gauges: Vec<Vec<Gauge<'_>>> = distances
            .iter()
            .map(|distance| {
                distance
                    .iter()
                    .map(|gauge| gauge as Gauge<'_>)
                    .chain(shared.iter().map(|gauge| &**gauge as Gauge<'_>))
                    .collect()
            })
            .collect();
        self.ensemble
            .record(&*simulator, &gauges, &job.runs, &|updates| {
                control.progress.advance(Stage::Simulation, updates)
            })
            .ok_or(Error::Interrupted)
    }
}
