//! From cases to results: analyze, simulate, and set one against the other.
//!
//! The cases go through in *waves* that fit in memory. A wave is made of *batches*, each some cases
//! of one group, and its simulation is cut into [`Job`]s that can run anywhere.

mod assemble;
mod coupling;
mod details;
mod job;
mod prepare;

use std::ops::ControlFlow;

pub use job::Job;
use meanpath_sa::{Record, Simd};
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

/// The two kinds of work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Counted in cases, times their draws.
    Analysis,
    /// Counted in updates.
    Simulation,
}

/// Hears how the work is going, from any thread.
pub trait Progress: Sync {
    /// A stage has this much to do in all.
    fn expect(&self, stage: Stage, total: u64);

    /// It has done this much more. A break ends the work with [`Error::Interrupted`].
    fn advance(&self, stage: Stage, amount: u64) -> ControlFlow<()>;
}

impl Progress for () {
    fn expect(&self, _: Stage, _: u64) {}

    fn advance(&self, _: Stage, _: u64) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }
}

type Workers<'a> = &'a (dyn Fn(&[Job]) -> Result<Vec<Vec<Record>>, Error> + Sync);

/// How the work is carried out. None of it changes the results.
#[derive(Clone, Copy)]
pub struct Control<'a> {
    progress: &'a dyn Progress,
    simd: Simd,
    /// Who does the jobs, and into about how many they like a wave to be cut.
    workers: Option<(Workers<'a>, usize)>,
}

impl<'a> Control<'a> {
    /// On the current rayon pool, with the code path that `MEANPATH_SIMD` names or else the widest.
    pub fn new(progress: &'a dyn Progress) -> Result<Self, Error> {
        let simd = Simd::from_environment()
            .map_err(|error| Error::input(format!("MEANPATH_SIMD: {error}")))?;
        Ok(Self { progress, simd, workers: None })
    }

    /// Hands the simulation to `workers`, about `jobs` at a time. For each job, in order, they must
    /// return what [`Experiment::work`] does.
    pub fn delegating(self, workers: Workers<'a>, jobs: usize) -> Self {
        Self { workers: Some((workers, jobs)), ..self }
    }

    fn advance(&self, stage: Stage, amount: u64) -> Result<(), Error> {
        self.progress.advance(stage, amount).continue_value().ok_or(Error::Interrupted)
    }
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
        if self.cases.is_empty() {
            return Err(Error::input("the experiment has no [[algorithm]]"));
        } else if let Some(error) = self.too_large.as_ref().filter(|_| command != Command::Check) {
            return Err(error.clone());
        }
        let analyses = self.analysis_count();
        control.progress.expect(Stage::Analysis, analyses as u64);
        if command != Command::Check {
            let updates = (self.ensemble.runs() as u64)
                .saturating_mul(self.ensemble.steps())
                .saturating_mul(self.cases.len() as u64);
            control.progress.expect(Stage::Simulation, updates);
        }

        let mut cases = vec![Case::default(); self.cases.len()];
        for wave in self.waves() {
            tracing::info!(batches = wave.len(), "analyzing");
            let prepared =
                self.each(&wave, |&batch| self.prepare(batch, command, analyses, control))?;
            let mut records = if command == Command::Check {
                Vec::new()
            } else {
                self.simulate_wave(&wave, &prepared, control)?
            };
            records.resize(wave.len(), Vec::new());
            let parts = wave.par_iter().zip(prepared).zip(records);
            let finished: Vec<Vec<Case>> = parts
                .map(|((&batch, prepared), records)| {
                    self.assemble(batch, prepared, records, command)
                })
                .collect();
            for (&index, case) in
                wave.iter().flat_map(|batch| batch.cases).zip(finished.into_iter().flatten())
            {
                cases[index] = case;
            }
        }
        for (index, plan) in self.cases.iter().enumerate().filter(|_| command != Command::Check) {
            cases[index].coupling = plan
                .coupled_with
                .as_ref()
                .map(|start| self.couple(index, &cases[index], start, control))
                .transpose()?;
        }
        if command == Command::Run {
            self.add_details(&mut cases, control)?;
        }
        Ok(Results { format: FORMAT, title: self.title.clone(), notes: self.notes.clone(), cases })
    }

    fn analysis_count(&self) -> usize {
        self.groups.iter().map(|group| group.cases.len() * group.subject.draws()).sum()
    }

    fn waves(&self) -> Vec<Vec<Batch<'_>>> {
        let (mut waves, mut bytes): (Vec<Vec<Batch<'_>>>, f64) = (Vec::new(), f64::INFINITY);
        for (group, members) in self.groups.iter().enumerate() {
            let (weights, draws) = (members.subject.weights(), members.subject.draws());
            let each = self.ensemble.record_bytes(weights, 3)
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
        match self.groups.iter().any(|group| group.subject.size() > LARGE_MODEL) {
            true => items.iter().map(work).collect(),
            false => items.par_iter().with_max_len(1).map(work).collect(),
        }
    }

    /// For each batch, the record of each case.
    fn simulate_wave(
        &self,
        wave: &[Batch<'_>],
        prepared: &[Vec<Prepared>],
        control: &Control<'_>,
    ) -> Result<Vec<Vec<Record>>, Error> {
        let pieces = control
            .workers
            .map_or(1, |(_, jobs)| jobs.div_ceil(prepared.iter().map(Vec::len).sum()));
        let jobs_of = |(index, (&batch, draws)): (usize, (&Batch<'_>, &Vec<Prepared>))| {
            self.jobs(batch, draws, pieces).into_iter().map(move |job| (index, job))
        };
        let (owners, jobs): (Vec<usize>, Vec<Job>) =
            wave.iter().zip(prepared).enumerate().flat_map(jobs_of).unzip();
        tracing::info!(jobs = jobs.len(), simd = %control.simd, "simulating");
        let done = match control.workers {
            Some((workers, _)) => workers(&jobs)?,
            None => self.each(&jobs, |job| self.work(job, control))?,
        };
        if done.len() != jobs.len() {
            return Err(Error::failed(format!(
                "the workers returned {} results for {} jobs",
                done.len(),
                jobs.len()
            )));
        }
        let mut records: Vec<_> =
            wave.iter().map(|batch| vec![Record::default(); batch.cases.len()]).collect();
        for (owner, parts) in owners.into_iter().zip(done) {
            records[owner].iter_mut().zip(parts).for_each(|(record, part)| record.merge(part));
        }
        Ok(records)
    }
}
