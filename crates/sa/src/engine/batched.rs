//! The simulator of [`Formulas`]: each operation of a formula runs over a group of runs at once.

use std::ops::Range;

use meanpath_formula::{Expr, Program, Routine};
use meanpath_markov::Stream;

use super::columns::{Column, GROUP};
use crate::{
    Clock, Error, Formulas, Input, Layout, Plain, Recursion, Role, Runs, Sample, Settings, Simd,
    Simulator,
};

/// A step here costs every variable. One that moves fewer than one in so many is faster a run at a time.
const MOST_PER_CHOSEN: f64 = 64.0;

impl Formulas {
    /// The fastest simulator of these cases on this processor.
    pub fn simulator(&self, cases: &[Settings]) -> Result<Box<dyn Simulator + '_>, Error> {
        self.simulator_with(Simd::best(), cases)
    }

    /// The same on a chosen code path.
    pub fn simulator_with(
        &self,
        simd: Simd,
        cases: &[Settings],
    ) -> Result<Box<dyn Simulator + '_>, Error> {
        let (plain, dimension) = (Plain::new(self, cases)?, self.dimension());
        let chosen = self
            .coordinates()
            .map(|coordinates| coordinates.chances(dimension).iter().sum::<f64>());
        if chosen.is_some_and(|chosen| dimension as f64 > MOST_PER_CHOSEN * chosen) {
            return Ok(Box::new(plain));
        }
        Ok(Box::new(Batched::new(self, cases, simd)))
    }
}

/// The first registers are the variables of the formulas. Then comes ξ for each entry of x, and then its step size.
struct Batched<'a> {
    formulas: &'a Formulas,
    layout: Layout,
    cases: Vec<Settings>,
    simd: Simd,
    /// The first register of each of these.
    inputs: usize,
    normals: usize,
    steps: usize,
    registers: Vec<f64>,
    /// The change of each entry of x.
    changes: Routine,
}

impl<'a> Batched<'a> {
    fn new(formulas: &'a Formulas, cases: &[Settings], simd: Simd) -> Self {
        let dimension = formulas.dimension();
        let inputs = dimension + formulas.values(0).len();
        let normals = inputs + formulas.inputs().len();
        let steps = normals + dimension;
        let change = |(i, increment): (usize, &Expr)| {
            let noise = formulas.deviation().clone() * Expr::variable(normals + i);
            Expr::variable(steps + i) * (increment.clone() + noise)
        };
        let changes: Vec<Expr> = formulas.increments().iter().enumerate().map(change).collect();
        let mut registers = vec![0.0; steps + dimension];
        let changes = Routine::new(&Program::new(&changes), &mut registers, |variable| variable);
        let (layout, cases) = (formulas.layout(), cases.to_vec());
        Self { formulas, layout, cases, simd, inputs, normals, steps, registers, changes }
    }
}

impl Simulator for Batched<'_> {
    fn weights(&self) -> usize {
        self.layout.main().len()
    }

    fn others(&self) -> usize {
        self.layout.main().start
    }

    fn cases(&self) -> usize {
        self.cases.len()
    }

    fn group(&self) -> usize {
        GROUP
    }

    fn launch(&self, streams: &[Stream]) -> Box<dyn Runs + '_> {
        Box::new(BatchedRuns(
            self.cases.iter().map(|case| Case::new(self, case, streams)).collect(),
        ))
    }
}

struct BatchedRuns<'a>(Vec<Case<'a>>);

impl Runs for BatchedRuns<'_> {
    fn advance(&mut self, steps: Range<u64>) {
        for case in &mut self.0 {
            steps.clone().for_each(|_| case.step());
        }
    }

    fn read(&self, run: usize, case: usize, weights: &mut [f64]) {
        let Case { batched, registers, sums, count, .. } = &self.0[case];
        let (columns, count) = match sums.is_empty() || *count == 0 {
            true => (&registers[batched.layout.main()], 1.0),
            false => (&sums[..], *count as f64),
        };
        for (weight, column) in weights.iter_mut().zip(columns) {
            *weight = column.0[run] / count;
        }
    }

    fn read_others(&self, run: usize, case: usize, others: &mut [f64]) {
        for (entry, column) in others.iter_mut().zip(&self.0[case].registers) {
            *entry = column.0[run];
        }
    }
}

/// The runs of one case.
struct Case<'a> {
    batched: &'a Batched<'a>,
    settings: &'a Settings,
    noises: Vec<(Sample, Stream)>,
    registers: Vec<Column>,
    /// Of all iterates of the main weights, if their average is reported.
    sums: Vec<Column>,
    /// How often each entry has been chosen in each run, if its step size depends on that.
    visits: Vec<[u64; GROUP]>,
    count: u64,
}

impl<'a> Case<'a> {
    fn new(batched: &'a Batched<'a>, settings: &'a Settings, streams: &[Stream]) -> Self {
        let Batched { formulas, layout, .. } = batched;
        let mut registers = batched.registers.clone();
        registers[..layout.dimension()].copy_from_slice(&layout.start(settings));
        let counts_visits = settings.clock == Clock::Local && formulas.coordinates().is_some();
        Self {
            batched,
            settings,
            noises: streams
                .iter()
                .cloned()
                .map(|mut stream| (formulas.start(&mut stream), stream))
                .collect(),
            registers: registers.into_iter().map(Column::splat).collect(),
            sums: vec![Column::splat(0.0); if settings.average { layout.main().len() } else { 0 }],
            visits: vec![[0; GROUP]; if counts_visits { layout.dimension() } else { 0 }],
            count: 0,
        }
    }

    fn step(&mut self) {
        let Batched { layout, simd, changes, .. } = self.batched;
        self.tell_time();
        self.draw_noise();
        simd.run(changes, &mut self.registers);
        self.take_changes();
        self.project();
        self.count += 1;
        for place in layout.places() {
            if let Role::Copy { source, period } = place.role
                && self.count.is_multiple_of(period)
            {
                self.registers.copy_within(layout.of(source), place.weights.start);
            }
        }
        for (sum, x) in self.sums.iter_mut().zip(&self.registers[layout.main()]) {
            *sum = sum.with(x, |sum, x| sum + x);
        }
    }

    fn tell_time(&mut self) {
        let Batched { formulas, layout, inputs, steps, .. } = self.batched;
        let time = self.settings.time(self.count);
        for (register, input) in self.registers[*inputs..].iter_mut().zip(formulas.inputs()) {
            match *input {
                Input::Count => *register = Column::splat(time.count as f64),
                Input::Step(pace) => *register = Column::splat(time.step(pace)),
                Input::Draw(_) => {}
            }
        }
        for place in layout.places() {
            self.registers[*steps..][place.weights.clone()].fill(Column::splat(place.step(time)));
        }
    }

    fn draw_noise(&mut self) {
        let Batched { formulas, layout, inputs, normals, steps, .. } = self.batched;
        // Only a controlled chain reads x.
        let mut x = vec![0.0; if formulas.control().is_some() { layout.dimension() } else { 0 }];
        for (run, (y, stream)) in self.noises.iter_mut().enumerate() {
            for (entry, column) in x.iter_mut().zip(&self.registers) {
                *entry = column.0[run];
            }
            formulas.advance(y, &x, stream);
            for (register, value) in
                self.registers[layout.dimension()..].iter_mut().zip(formulas.values(y.state))
            {
                register.0[run] = *value;
            }
            for (index, input) in formulas.inputs().iter().enumerate() {
                if let Input::Draw(_) = input {
                    self.registers[inputs + index].0[run] = y.inputs[index];
                }
            }
            for &(entry, normal) in &y.selection.chosen {
                self.registers[normals + entry].0[run] = normal;
                if let Some(visits) = self.visits.get_mut(entry) {
                    let time = self.settings.time(visits[run]);
                    self.registers[steps + entry].0[run] = layout.place_of(entry).step(time);
                    visits[run] += 1;
                }
            }
            if y.is_lost {
                self.registers[..layout.dimension()].iter_mut().for_each(|x| x.0[run] = f64::NAN);
            }
        }
    }

    fn take_changes(&mut self) {
        let (changes, registers) = (self.batched.changes.outputs(), &mut self.registers);
        if self.batched.formulas.coordinates().is_none() {
            for (entry, &change) in changes.iter().enumerate() {
                registers[entry] =
                    registers[entry].with(&registers[change], |x, change| x + change);
            }
            return;
        }
        for (run, (y, _)) in self.noises.iter().enumerate() {
            for &(entry, _) in &y.selection.chosen {
                registers[entry].0[run] += registers[changes[entry]].0[run];
            }
        }
    }

    fn project(&mut self) {
        let (Some(radius), layout) = (self.settings.radius, &self.batched.layout) else { return };
        let learned = &mut self.registers[layout.carried()..layout.dimension()];
        let mut square = Column::splat(0.0);
        for x in &*learned {
            square = square.with(x, |square, x| square + x * x);
        }
        let shrink = square.map(|square| (radius / square.sqrt()).min(1.0));
        for x in learned {
            *x = x.with(&shrink, |x, shrink| x * shrink);
        }
    }
}
