use std::ops::Range;

use meanpath_markov::Stream;

use crate::{Error, Recursion, Run, Runs, Settings, Simulator, Tally};

/// The simulator of any [`Recursion`]: one run after another, in scalar code.
pub struct Plain<'a, R> {
    recursion: &'a R,
    cases: Vec<Settings>,
}

impl<'a, R: Recursion> Plain<'a, R> {
    /// A simulator for these cases.
    pub fn new(recursion: &'a R, cases: &[Settings]) -> Result<Self, Error> {
        cases.iter().try_for_each(|case| recursion.layout().check(case))?;
        Ok(Self { recursion, cases: cases.to_vec() })
    }
}

impl<R: Recursion> Simulator for Plain<'_, R> {
    fn weights(&self) -> usize {
        self.recursion.layout().main().len()
    }

    fn others(&self) -> usize {
        self.recursion.layout().main().start
    }

    fn cases(&self) -> usize {
        self.cases.len()
    }

    fn group(&self) -> usize {
        1
    }

    fn counts_episodes(&self) -> bool {
        self.recursion.counts_episodes()
    }

    fn launch(&self, streams: &[Stream]) -> Box<dyn Runs + '_> {
        let cases = |stream: &Stream| {
            self.cases
                .iter()
                .map(|case| Run::of_checked(self.recursion, case, stream.clone()))
                .collect()
        };
        Box::new(PlainRuns(streams.iter().map(cases).collect()))
    }
}

struct PlainRuns<'a, R: Recursion>(Vec<Vec<Run<'a, R>>>);

impl<R: Recursion> Runs for PlainRuns<'_, R> {
    fn advance(&mut self, steps: Range<u64>) {
        self.0.iter_mut().flatten().for_each(|run| run.step_until(steps.end));
    }

    fn read(&self, run: usize, case: usize, weights: &mut [f64]) {
        weights.copy_from_slice(&self.0[run][case].reported());
    }

    fn read_others(&self, run: usize, case: usize, others: &mut [f64]) {
        others.copy_from_slice(&self.0[run][case].x()[..others.len()]);
    }

    fn last_if_averaged(&self, run: usize, case: usize) -> Option<Vec<f64>> {
        self.0[run][case].last_if_averaged()
    }

    fn tally(&self, run: usize, case: usize) -> Tally {
        self.0[run][case].tally()
    }
}
