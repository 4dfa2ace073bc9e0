//! Results are not lost: not by an interruption, not on workers, and not by loading and saving.

use std::fs;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use meanpath::experiment::{Command, Control, Error, Job, Progress, Stage, Workers};
use meanpath::formats::Held;
use meanpath::prelude::*;
use meanpath::report::load;
use meanpath::sa::Record;
use meanpath_tests::*;

const SWEEP: &str = "model.builtin = 'five-state'
algorithm = [{ name = ['td', 'gtd'], lambda = [0, 0.5], step = [0.01, 5] }]
simulation = { runs = 37, steps = 200, checkpoints = 5, keep_weights = true }
analysis.effort = 1e-6";

/// Does jobs last first, counts them, and dies after some.
struct Elsewhere {
    experiment: Experiment,
    most: u64,
    done: AtomicU64,
}

impl Elsewhere {
    fn new(text: &str, most: u64) -> Self {
        Self { experiment: experiment(text), most, done: 0.into() }
    }

    fn run(&self, experiment: &Experiment, journal: &Path) -> Result<Results, Error> {
        experiment.execute(Command::Run, &Control::new(&())?.delegating(self).resuming(journal))
    }
}

impl Workers for Elsewhere {
    fn capacity(&self) -> usize {
        20
    }

    fn work(
        &self,
        jobs: &[Job],
        finished: &mut dyn FnMut(usize, Vec<Record>),
    ) -> Result<(), Error> {
        for (position, job) in jobs.iter().enumerate().rev() {
            if self.done.load(Ordering::Relaxed) == self.most {
                return Err(Error::Interrupted);
            }
            finished(position, self.experiment.work(job, &Control::new(&())?)?);
            self.done.fetch_add(1, Ordering::Relaxed);
        }
        Ok(())
    }
}

/// Interrupts once so many updates are done.
struct Fuse(AtomicU64);

impl Progress for Fuse {
    fn expect(&self, _: Stage, _: u64) {}

    fn advance(&self, stage: Stage, amount: u64) -> ControlFlow<()> {
        let amount = if stage == Stage::Simulation { amount } else { 0 };
        match self
            .0
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(amount))
        {
            Ok(_) => ControlFlow::Continue(()),
            Err(_) => ControlFlow::Break(()),
        }
    }
}

/// NaN, which overflowed runs keep as weights, is not equal to itself.
fn assert_same(found: &Results, expected: &Results) {
    assert!(found.to_bytes().unwrap() == expected.to_bytes().unwrap());
}

fn files(folder: &Path) -> Vec<(std::ffi::OsString, Vec<u8>)> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    let mut files: Vec<_> =
        entries.map(|entry| (entry.file_name(), fs::read(entry.path()).unwrap())).collect();
    files.sort();
    files
}

#[test]
fn workers_do_only_what_is_left_and_the_results_are_the_local_ones() {
    let (sweep, expected) = (experiment(SWEEP), experiment(SWEEP).run().unwrap());
    let whole = Elsewhere::new(SWEEP, u64::MAX);
    assert_same(&whole.run(&sweep, tempfile::tempdir().unwrap().path()).unwrap(), &expected);

    let journal = tempfile::tempdir().unwrap();
    assert_eq!(Elsewhere::new(SWEEP, 7).run(&sweep, journal.path()), Err(Error::Interrupted));
    let rest = Elsewhere::new(SWEEP, u64::MAX);
    assert_same(&rest.run(&sweep, journal.path()).unwrap(), &expected);
    assert!(rest.done.into_inner() < whole.done.into_inner());
    assert_same(&Elsewhere::new(SWEEP, 0).run(&sweep, journal.path()).unwrap(), &expected);
}

#[test]
fn a_run_that_is_interrupted_anywhere_resumes_to_the_same_bytes_even_from_a_torn_journal() {
    let (sweep, expected) = (experiment(SWEEP), experiment(SWEEP).run().unwrap());
    for updates in [0, 10_000, 30_000, 55_000] {
        let journal = tempfile::tempdir().unwrap();
        let fuse = Fuse(updates.into());
        let attempt = |progress| {
            sweep.execute(Command::Run, &Control::new(progress).unwrap().resuming(journal.path()))
        };
        assert_eq!(attempt(&fuse), Err(Error::Interrupted));
        assert_same(&attempt(&()).unwrap(), &expected);

        let kept =
            fs::read_dir(journal.path()).unwrap().next().unwrap().unwrap().path().join("cases-0");
        let bytes = fs::read(&kept).unwrap();
        fs::write(&kept, &bytes[..bytes.len() / 2]).unwrap();
        assert_same(&attempt(&()).unwrap(), &expected);
    }
}

#[test]
fn a_changed_model_starts_afresh_and_is_refused_by_workers_of_the_old_one() {
    let text =
        edited(SWEEP, "model.builtin = 'five-state'", "model = { file = 'm.csv', discount = 0.5 }");
    let paying = |reward: u8| {
        let table = format!("s,sp,p,r\n0,1,1,{reward}\n1,0,1,0");
        Experiment::new(&Source::inline(&text).holding("m.csv", Held::Bytes(table.into()))).unwrap()
    };
    let journal = tempfile::tempdir().unwrap();
    let control = Control::new(&()).unwrap().resuming(journal.path());
    paying(1).execute(Command::Run, &control).unwrap();
    assert_same(&paying(2).execute(Command::Run, &control).unwrap(), &paying(2).run().unwrap());
    assert_eq!(fs::read_dir(&journal).unwrap().count(), 1);

    let stale = Elsewhere { experiment: paying(1), most: u64::MAX, done: 0.into() };
    assert!(
        stale
            .run(&paying(3), journal.path())
            .unwrap_err()
            .to_string()
            .contains("another experiment")
    );
}

#[test]
fn loading_and_saving_changes_no_byte() {
    let (results, folder) = (experiment(SWEEP).run().unwrap(), tempfile::tempdir().unwrap());
    fs::write(folder.path().join("case-1-weights.npy"), "mine").unwrap();
    Report::new(&results).unwrap().save(&folder).unwrap();
    let saved = files(folder.path());
    assert!(saved.iter().any(|(name, _)| name == "2-case-1-weights.npy"));
    Report::new(&load(folder.path().join("results.json")).unwrap()).unwrap().save(&folder).unwrap();
    assert!(files(folder.path()) == saved);

    fs::copy(folder.path().join("results.json"), folder.path().join("old.json")).unwrap();
    assert!(
        load(folder.path().join("old.json")).unwrap().cases[0]
            .simulation
            .as_ref()
            .unwrap()
            .weights
            .is_empty()
    );
}

#[test]
fn a_large_sweep_keeps_its_curves_once_and_opens_whole() {
    let steps = Vec::from_iter((1..=60).map(|n| f64::from(n) / 50.0));
    let text = format!(
        "title = 'Large'\nmodel.builtin = 'five-state'\nalgorithm = [{{ name = 'td', step.scale = {steps:?} }}]
         simulation = {{ runs = 2, steps = 2000, checkpoints = 2000 }}\nanalysis.effort = 1e-6"
    );
    let (results, folder) = (experiment(&text).run().unwrap(), tempfile::tempdir().unwrap());
    Report::new(&results).unwrap().save(&folder).unwrap();
    let bytes: usize = files(folder.path()).iter().map(|(_, bytes)| bytes.len()).sum();
    let json = results.to_json().unwrap();
    assert!(
        2 * bytes < json.len() && !folder.path().join("curves.csv").exists(),
        "{bytes} of {}",
        json.len()
    );
    assert!(load(&folder).unwrap().to_json().unwrap() == json);

    fs::write(folder.path().join("curves.parquet"), "edited").unwrap();
    assert!(
        load(&folder)
            .unwrap_err()
            .to_string()
            .contains("curves.parquet, which is missing or has changed")
    );
}

/// Each was written by the first release of its format, from the same results, and must never be regenerated.
#[test]
fn stored_results_of_every_format_load_whole() {
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored");
    let expected = Results::from_json(include_str!("../stored/format-1.json")).unwrap();
    for name in ["format-1.json", "format-2"] {
        assert_eq!(load(stored.join(name)).unwrap(), expected, "{name}");
    }
}
