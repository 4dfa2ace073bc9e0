use std::collections::HashSet;
use std::time::Duration;

use meanpath_analysis::Measure;
use meanpath_linalg::vector;
use meanpath_sa::{Gauge, Probes, Record, Scorer};
use serde::{Deserialize, Serialize};

use super::prepare::Prepared;
use super::{Batch, Control, Stage};
use crate::{Error, Experiment};

/// About ten times what it takes to write a chunk down, so that keeping chunks costs a tenth at most.
const SECONDS_PER_FILE: f64 = 5e-3;
const SECONDS_PER_BYTE: f64 = 3e-8;

/// Some runs of some cases. It holds what the analysis found, so a worker does none of its own, and
/// doing it twice gives the same records.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    /// Of the experiment that it belongs to.
    fingerprint: u64,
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
    /// The jobs of a batch, with the runs of each draw that are not `done` cut into this many pieces.
    pub(super) fn jobs(
        &self,
        batch: Batch<'_>,
        draws: &[Prepared],
        done: &HashSet<usize>,
        pieces: usize,
    ) -> Vec<Job> {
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
            let runs = (draw..self.ensemble.runs()).step_by(draws.len());
            let runs: Vec<usize> = runs.filter(|run| !done.contains(run)).collect();
            let job = |runs: &[usize]| Job {
                fingerprint: self.fingerprint,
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
        self.work_keeping(job, control, &|_| {})
    }

    /// The same, and `keep` gets each chunk of runs that would take longer to do again than to write down.
    pub(super) fn work_keeping(
        &self,
        job: &Job,
        control: &Control<'_>,
        keep: &(dyn Fn(&[Record]) + Sync),
    ) -> Result<Vec<Record>, Error> {
        if job.fingerprint != self.fingerprint {
            return Err(Error::failed(
                "the job is from another experiment or version of meanpath, or a file changed as it was read",
            ));
        }
        let subject = &self.groups[job.group].subject;
        let settings: Vec<_> =
            job.cases.iter().map(|(case, _)| self.cases[*case].settings.clone()).collect();
        let instance = subject.instance(job.draw).map_err(Error::failed)?;
        let simulator = instance.simulator(&settings, control.simd).map_err(Error::failed)?;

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
        let progress = |updates| control.progress.advance(Stage::Simulation, updates);
        let run_bytes = self.ensemble.record_bytes(subject.weights(), subject.curves())
            / self.ensemble.runs() as f64;
        let finished = |chunk: &[Record], time: Duration| {
            let runs: usize = chunk.iter().map(|record| record.runs().len()).sum();
            if time.as_secs_f64() > SECONDS_PER_FILE + SECONDS_PER_BYTE * run_bytes * runs as f64 {
                keep(chunk);
            }
        };
        let scorer = instance.learner().and_then(|learner| Scorer::new(learner, control.simd));
        let probes = Probes { gauges: &gauges, scorer: scorer.as_ref() };
        let records = self.ensemble.record(&*simulator, probes, &job.runs, &progress, &finished);
        records.ok_or(Error::Interrupted)
    }
}
