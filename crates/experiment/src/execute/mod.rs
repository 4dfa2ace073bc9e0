//! From cases to results: analyze, simulate, and set one against the other.
//!
//! The cases go through in *waves* that fit in memory. A wave is made of *batches*, each some cases
//! of one group, and its simulation is cut into [`Job`]s that can run anywhere. Finished runs and
//! finished batches go into a journal.

mod assemble;
mod between;
mod certify;
mod control;
mod coupling;
mod details;
mod job;
mod journal;
mod prepare;
mod scan;

use std::collections::HashSet;

pub(crate) use assemble::describe;
pub(crate) use between::Quiet;
pub use control::{Control, Progress, Stage, Workers};
pub use job::Job;
use journal::Journal;
use meanpath_sa::Record;
use prepare::Prepared;
use rayon::prelude::*;

use crate::{Case, Error, Experiment, FORMAT, Results};

/// About how much memory the records and analyses of one wave may take.
const WAVE_BYTES: f64 = 2e8;
/// Batches of a model with more outcomes than this take turns, so that only one is in memory.
const LARGE_MODEL: usize = 200_000;

/// What to do with the cases.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    /// The analysis alone.
    Check,
    /// The ensemble, with no more analysis than its error curves need.
    Simulate,
    /// Both, and the comparison.
    Run,
}

/// Some cases of one group.
#[derive(Clone, Copy)]
struct Batch<'a> {
    group: usize,
    cases: &'a [usize],
}

impl Experiment {
    /// The verdict, the limit and the rate of each case.
    pub fn check(&self) -> Result<Results, Error> {
        self.execute(Command::Check, &Control::new(&())?)
    }

    /// The ensemble of each case.
    pub fn simulate(&self) -> Result<Results, Error> {
        self.execute(Command::Simulate, &Control::new(&())?)
    }

    /// Both, with all that a report needs.
    pub fn run(&self) -> Result<Results, Error> {
        self.execute(Command::Run, &Control::new(&())?)
    }

    /// Any of the three, under the caller's control.
    pub fn execute(&self, command: Command, control: &Control<'_>) -> Result<Results, Error> {
        self.check_ready(command)?;
        control
            .progress
            .expect(Stage::Analysis, (self.analysis_count + self.ranged_cases().count()) as u64);
        if command != Command::Check {
            let updates =
                self.updates(self.ensemble.runs(), self.cases.len() - self.ranged_cases().count());
            control.progress.expect(Stage::Simulation, updates);
        }

        let journal = Journal::open(control.journal, command, self.fingerprint);
        let mut cases = vec![Case::default(); self.cases.len()];
        let mut put = |batch: Batch<'_>, finished: Vec<Case>| {
            batch.cases.iter().zip(finished).for_each(|(&index, case)| cases[index] = case);
        };
        for wave in self.waves() {
            let mut open = Vec::new();
            for batch in wave {
                match self.resume(batch, &journal, control)? {
                    Some(finished) => put(batch, finished),
                    None => open.push(batch),
                }
            }
            // Workers get a whole wave at once. Here, each batch is finished and kept by itself.
            let size = if control.workers.is_some() { open.len().max(1) } else { 1 };
            let parts: Vec<&[Batch<'_>]> = open.chunks(size).collect();
            let finished =
                self.each(&parts, |part| self.finish(part, command, &journal, control))?;
            for (&batch, finished) in open.iter().zip(finished.into_iter().flatten()) {
                put(batch, finished);
            }
        }
        for (index, plan) in self.cases.iter().enumerate().filter(|_| command != Command::Check) {
            cases[index].coupling = plan
                .coupled_with
                .as_ref()
                .map(|start| self.couple(index, &cases[index], start, control))
                .transpose()?;
        }
        for index in self.ranged_cases() {
            cases[index] = self.chart(index, control)?;
            control.advance(Stage::Analysis, 1)?;
        }
        if command == Command::Run {
            self.add_details(&mut cases, control)?;
        }
        let (title, notes, figures) =
            (self.title.clone(), self.notes.clone(), self.figures.clone());
        Ok(Results { format: FORMAT, title, notes, figures, cases })
    }

    /// Refuses an experiment that this command cannot be carried out on, before any work.
    pub fn check_ready(&self, command: Command) -> Result<(), Error> {
        if self.cases.is_empty() {
            return Err(Error::input("the experiment has no [[algorithm]]"));
        } else if command == Command::Simulate && self.origin.is_some() {
            return Err(Error::input(
                "`between` asks where the verdict changes, and has no runs; use `check` or `run`",
            ));
        }
        let too_large = self.too_large.as_ref().filter(|_| command != Command::Check);
        self.no_start.as_ref().or(too_large).cloned().map_or(Ok(()), Err)
    }

    /// The cases of a batch that an earlier attempt finished.
    fn resume(
        &self,
        batch: Batch<'_>,
        journal: &Journal,
        control: &Control<'_>,
    ) -> Result<Option<Vec<Case>>, Error> {
        let Some(cases) = journal.cases(batch) else { return Ok(None) };
        tracing::info!(cases = cases.len(), "resuming with finished cases");
        let draws = self.groups[batch.group].subject.draws();
        control.advance(Stage::Analysis, (cases.len() * draws) as u64)?;
        control.advance(Stage::Simulation, self.updates(self.ensemble.runs(), cases.len()))?;
        Ok(Some(cases))
    }

    /// Analyzes and simulates some batches, and returns the cases of each.
    fn finish(
        &self,
        batches: &[Batch<'_>],
        command: Command,
        journal: &Journal,
        control: &Control<'_>,
    ) -> Result<Vec<Vec<Case>>, Error> {
        tracing::info!(batches = batches.len(), "analyzing");
        let prepared = self.each(batches, |&batch| self.prepare(batch, command, control))?;
        let records = match command {
            Command::Check => vec![Vec::new(); batches.len()],
            _ => self.simulate_batches(batches, &prepared, journal, control)?,
        };
        let parts = batches.par_iter().zip(prepared).zip(records);
        let finished = parts.map(|((&batch, prepared), records)| {
            let cases = self.assemble(batch, prepared, records, command);
            journal.keep_cases(batch, &cases);
            cases
        });
        Ok(finished.collect())
    }

    fn updates(&self, runs: usize, cases: usize) -> u64 {
        (runs as u64).saturating_mul(self.ensemble.length()).saturating_mul(cases as u64)
    }

    fn waves(&self) -> Vec<Vec<Batch<'_>>> {
        let (mut waves, mut bytes): (Vec<Vec<Batch<'_>>>, f64) = (Vec::new(), f64::INFINITY);
        for (group, members) in self.groups.iter().enumerate() {
            let (weights, draws) = (members.subject.weights(), members.subject.draws());
            let each = self.ensemble.record_bytes(weights, members.subject.curves())
                + draws as f64 * (2000.0 + 100.0 * weights as f64);
            for cases in members.cases.chunks(((WAVE_BYTES / each) as usize).clamp(1, 512)) {
                bytes += each * cases.len() as f64;
                match waves.last_mut().filter(|_| bytes <= WAVE_BYTES) {
                    Some(wave) => wave.push(Batch { group, cases }),
                    None => {
                        waves.push(vec![Batch { group, cases }]);
                        bytes = each * cases.len() as f64;
                    }
                }
            }
        }
        waves
    }

    /// Maps in parallel, unless the model is so large that the items should take turns.
    fn each<T: Sync, U: Send>(
        &self,
        items: &[T],
        work: impl Fn(&T) -> Result<U, Error> + Sync + Send,
    ) -> Result<Vec<U>, Error> {
        match self.most_outcomes > LARGE_MODEL {
            true => items.iter().map(work).collect(),
            false => items.par_iter().with_max_len(1).map(work).collect(),
        }
    }

    /// For each batch, the record of each case.
    fn simulate_batches(
        &self,
        batches: &[Batch<'_>],
        prepared: &[Vec<Prepared>],
        journal: &Journal,
        control: &Control<'_>,
    ) -> Result<Vec<Vec<Record>>, Error> {
        let draws: usize = prepared.iter().map(Vec::len).sum();
        let pieces = control.workers.map_or(1, |workers| workers.capacity().div_ceil(draws));
        let mut records: Vec<Vec<Record>> = batches.iter().map(|&b| journal.runs(b)).collect();
        let (mut owners, mut jobs) = (Vec::new(), Vec::new());
        for (owner, &batch) in batches.iter().enumerate() {
            let done: HashSet<usize> = records[owner][0].runs().collect();
            if !done.is_empty() {
                tracing::info!(runs = done.len(), "resuming with finished runs");
                control.advance(Stage::Simulation, self.updates(done.len(), batch.cases.len()))?;
            }
            jobs.extend(self.jobs(batch, &prepared[owner], &done, pieces));
            owners.resize(jobs.len(), owner);
        }

        tracing::info!(jobs = jobs.len(), simd = %control.simd, "simulating");
        let mut merge = |job: usize, parts: Vec<Record>| {
            records[owners[job]]
                .iter_mut()
                .zip(parts)
                .for_each(|(record, part)| record.merge(part));
        };
        if let Some(workers) = control.workers {
            workers.work(&jobs, &mut |job, parts| {
                journal.keep_runs(batches[owners[job]], &parts);
                merge(job, parts);
            })?;
        } else {
            let work = |&job: &usize| {
                let keep = |chunk: &[Record]| journal.keep_runs(batches[owners[job]], chunk);
                self.work_keeping(&jobs[job], control, &keep)
            };
            let done = self.each(&Vec::from_iter(0..jobs.len()), work)?;
            done.into_iter().enumerate().for_each(|(job, parts)| merge(job, parts));
        }
        if records.iter().flatten().any(|record| record.runs().len() != self.ensemble.runs()) {
            return Err(Error::failed("the workers did not do each job once"));
        }
        Ok(records)
    }
}
