//! The simulator of [`Formulas`]: each operation of a formula runs over a group of runs at once.

use std::ops::Range;

use meanpath_formula::Batch;
use meanpath_linalg::vector;
use meanpath_markov::Stream;

use crate::{Error, Formulas, Pace, Plain, Recursion, Role, Runs, Sample, Settings, Simulator};

const GROUP: usize = 64;

impl Formulas {
    /// The fastest simulator of these cases.
    pub fn simulator(&self, cases: &[Settings]) -> Result<Box<dyn Simulator + '_>, Error> {
        let plain = Plain::new(self, cases)?;
        // Runs that each choose their coordinates or their chain have no operation in common.
        let differ = self.coordinates().is_some() || self.control().is_some();
        if differ || self.layout().carried() > 0 || cases.iter().any(|case| case.radius.is_some()) {
            return Ok(Box::new(plain));
        }
        let mut paces = Vec::new();
        for place in self.layout().places() {
            if let Role::Weights(pace) = place.role {
                paces.extend(place.weights.clone().map(|_| pace));
            }
        }
        Ok(Box::new(Batched { formulas: self, paces, cases: cases.to_vec() }))
    }
}

struct Batched<'a> {
    formulas: &'a Formulas,
    /// That of each variable.
    paces: Vec<Pace>,
    cases: Vec<Settings>,
}

impl Simulator for Batched<'_> {
    fn weights(&self) -> usize {
        self.formulas.dimension()
    }

    fn cases(&self) -> usize {
        self.cases.len()
    }

    fn group(&self) -> usize {
        GROUP
    }

    fn launch(&self, streams: &[Stream]) -> Box<dyn Runs + '_> {
        let noise = |mut stream: Stream| (self.formulas.start(&mut stream), stream);
        let iterates = |case: &Settings| {
            let x: Vec<_> = case
                .start(self.weights())
                .iter()
                .map(|&entry| vec![entry; streams.len()])
                .collect();
            Iterates {
                sums: vec![vec![0.0; streams.len()]; if case.average { x.len() } else { 0 }],
                x,
            }
        };
        Box::new(BatchedRuns {
            batched: self,
            batch: self.formulas.program().batch(streams.len()),
            noises: streams.iter().cloned().map(noise).collect(),
            cases: self.cases.iter().map(iterates).collect(),
            steps: 0,
        })
    }
}

struct BatchedRuns<'a> {
    batched: &'a Batched<'a>,
    batch: Batch<'a>,
    noises: Vec<(Sample, Stream)>,
    cases: Vec<Iterates>,
    steps: u64,
}

/// Each entry of x, and of the sum of all iterates, over the runs.
struct Iterates {
    x: Vec<Vec<f64>>,
    sums: Vec<Vec<f64>>,
}

impl Runs for BatchedRuns<'_> {
    fn advance(&mut self, steps: Range<u64>) {
        let (formulas, dimension) = (self.batched.formulas, self.batched.weights());
        for n in steps.clone() {
            self.noises.iter_mut().for_each(|(y, stream)| formulas.advance(y, &[], stream));
            for (Iterates { x, sums }, case) in self.cases.iter_mut().zip(&self.batched.cases) {
                let time = case.time(n);
                self.noises.iter_mut().for_each(|(y, _)| formulas.tell_time(y, time));
                self.batch.run(|variable, column| match x.get(variable) {
                    Some(entry) => column.copy_from_slice(entry),
                    None => column.iter_mut().zip(&self.noises).for_each(|(value, (y, _))| {
                        *value = formulas.noise_variable(y, variable - dimension)
                    }),
                });
                let deviations = self.batch.output(dimension);
                for (i, entry) in x.iter_mut().enumerate() {
                    let step = time.step(self.batched.paces[i]);
                    for ((x, h), (deviation, (y, _))) in entry
                        .iter_mut()
                        .zip(self.batch.output(i))
                        .zip(deviations.iter().zip(&self.noises))
                    {
                        *x += step * (h + deviation * y.selection.chosen[i].1);
                    }
                }
                sums.iter_mut().zip(x).for_each(|(sum, x)| vector::add_scaled(sum, 1.0, x));
            }
        }
        self.steps = steps.end;
    }

    fn read(&self, run: usize, case: usize, weights: &mut [f64]) {
        let Iterates { x, sums } = &self.cases[case];
        let (entries, count) =
            if sums.is_empty() || self.steps == 0 { (x, 1.0) } else { (sums, self.steps as f64) };
        weights.iter_mut().zip(entries).for_each(|(weight, entry)| *weight = entry[run] / count);
    }
}
