//! A group of runs of one case, a step at a time.

use std::mem::{swap, take};
use std::ops::Range;

use fearless_simd::Simd;
use meanpath_formula::Columns;
use meanpath_markov::Stream;

use super::acting::{Acting, Luck};
use super::choices::Choices;
use super::plan::{Plan, Source};
use super::vectors::{
    Column, Indices, RUNS, ZERO, add_dot, add_scaled, scale, set_scaled, set_sum,
};
use crate::rule::{Block, Operand, Quantity, Successor, Variable};
use crate::{Role, Settings, Time};

const ONE: Column = Column::splat(1.0);

pub(super) struct Group<'a> {
    plan: &'a Plan<'a>,
    settings: &'a Settings,
    acting: Acting<'a>,
    luck: Luck,
    choices: Choices<'a>,
    values: Values,
    /// The rows that the first φ′ holds, which the next step's φ often are.
    held_rows: Option<Indices>,
    /// For each block, room for its next value.
    spare: Vec<Vec<Column>>,
    decays: Columns<'a, RUNS>,
    inputs: Vec<Columns<'a, RUNS>>,
    entrywise: Vec<Columns<'a, RUNS>>,
    coefficients: Columns<'a, RUNS>,
    /// The sum of the main weights over all steps, if their average is reported.
    sum: Vec<Column>,
    steps: u64,
}

/// All that the rule's programs read.
struct Values {
    /// By slot.
    vectors: Vec<Vec<Column>>,
    record: Vec<Column>,
    last_record: Vec<Column>,
    /// By variable.
    own: Vec<Column>,
}

impl Values {
    /// Runs a program, at this entry of the vectors.
    #[inline(always)]
    fn feed(&self, plan: &Plan<'_>, program: &mut Columns<'_, RUNS>, entry: usize) {
        program.run(
            #[inline(always)]
            |variable| match plan.sources[variable] {
                Source::Record(index) => &self.record[index],
                Source::LastRecord(index) => &self.last_record[index],
                Source::Entry(slot) => &self.vectors[slot][entry],
                Source::Number(slot) => &self.vectors[slot][0],
                Source::Own => &self.own[variable],
            },
        );
    }
}

impl<'a> Group<'a> {
    pub(super) fn new(
        plan: &'a Plan<'a>,
        settings: &'a Settings,
        streams: &[Stream],
        simd: crate::Simd,
    ) -> Self {
        let (learner, compiled, expansion) =
            (plan.learner, plan.learner.compiled(), plan.learner.expansion());
        let (x, features) = (plan.layout.start(settings), learner.features().count());
        let in_each_run = |entries: &[f64]| entries.iter().copied().map(Column::splat).collect();
        let first_value = |operand: &Operand| match *operand {
            Operand::Weights(block) => in_each_run(&x[plan.layout.of(block)]),
            Operand::Reference(reference) => in_each_run(&learner.reference(reference, &x)),
            Operand::One => vec![ONE],
            Operand::Trace(trace) if !expansion.traces[trace].is_vector => vec![ZERO],
            Operand::Trace(_) | Operand::Entrywise(_) => vec![ZERO; features],
            Operand::Phi | Operand::Next(_) => plan.features.vector(),
        };
        let vectors: Vec<Vec<Column>> = plan.operands.iter().map(first_value).collect();
        Self {
            plan,
            settings,
            acting: Acting::new(plan, streams, simd),
            luck: Luck::new(expansion.draws.len()),
            choices: Choices::new(plan),
            held_rows: None,
            spare: vectors[..expansion.blocks.len()].to_vec(),
            values: Values {
                vectors,
                record: plan.records.vector(),
                last_record: plan.records.vector(),
                own: vec![ZERO; expansion.variables.len()],
            },
            decays: Columns::new(&compiled.decays),
            inputs: compiled.inputs.iter().map(Columns::new).collect(),
            entrywise: compiled.entrywise.iter().map(Columns::new).collect(),
            coefficients: Columns::new(&plan.coefficients),
            sum: vec![ZERO; if settings.average { plan.layout.main().len() } else { 0 }],
            steps: 0,
        }
    }

    /// Takes a block of steps.
    #[inline(always)]
    pub(super) fn advance<S: Simd>(&mut self, simd: S, steps: Range<u64>) {
        let length = (steps.end - steps.start) as usize;
        self.acting.prepare(length);
        for number in 0..length {
            let time = self.settings.time(self.steps);
            self.acting.step(simd, number, &mut self.choices, &self.values.vectors, &mut self.luck);
            self.gather(simd);
            self.note_time_and_luck(time);
            self.advance_traces(simd);
            self.take_products(simd);
            self.move_blocks(simd, time);
            self.steps += 1;
            self.finish_step(simd);
        }
    }

    /// Looks up the record of each run's transition, φ and each φ′.
    #[inline(always)]
    fn gather<S: Simd>(&mut self, simd: S) {
        let (plan, Values { vectors, record, last_record, .. }) = (self.plan, &mut self.values);
        swap(record, last_record);
        plan.records.gather(simd, &self.luck.transitions, record);

        const ENDED: u32 = u32::MAX;
        let (mut rows, mut next_states) = ([0; RUNS], [0; RUNS]);
        for run in 0..RUNS {
            let link = plan.links[self.luck.transitions[run] as usize];
            (rows[run], next_states[run]) = (link.row, link.next.unwrap_or(ENDED));
        }
        let unless_ended = |mut rows: Indices, instead: u32| {
            for (row, &state) in rows.iter_mut().zip(&next_states) {
                *row = if state == ENDED { instead } else { *row };
            }
            rows
        };
        match (self.held_rows.take(), plan.successors.first()) {
            (Some(held), Some(&(_, slot))) if held == rows => vectors.swap(plan.phi, slot),
            _ => plan.features.gather(simd, &rows, &mut vectors[plan.phi]),
        }

        for (rank, &(successor, slot)) in plan.successors.iter().enumerate() {
            let (table, rows) = match (successor, &plan.expected, plan.learner.exploration()) {
                (Successor::State, ..) => (&plan.features, next_states),
                (Successor::Sampled, ..) => (&plan.features, self.luck.next_pairs),
                (Successor::Expected, Some(expected), _) => (expected, next_states),
                (Successor::Greedy(_) | Successor::Expected, _, exploration) => {
                    let mut pairs = unless_ended(next_states, 0);
                    let blocks = match &successor {
                        Successor::Greedy(block) => std::slice::from_ref(block),
                        _ => &plan.learner.expansion().explored,
                    };
                    self.choices.evaluate(simd, &pairs, blocks, vectors);
                    if let (Successor::Expected, Some(exploration)) = (successor, exploration) {
                        let goes_on = meanpath_formula::Column(
                            next_states.map(|state| f64::from(state != ENDED)),
                        );
                        self.choices.weigh(exploration);
                        self.choices.mean_features(simd, &goes_on, &mut vectors[slot]);
                        continue;
                    }
                    let (actions, count) =
                        (self.choices.greedy(&self.luck.ties), plan.learner.task().mdp().actions());
                    for (pair, action) in pairs.iter_mut().zip(actions.0) {
                        *pair = *pair * count as u32 + action as u32;
                    }
                    (&plan.features, pairs)
                }
            };
            let rows = unless_ended(rows, table.zeros);
            table.gather(simd, &rows, &mut vectors[slot]);
            if rank == 0 && successor != Successor::Expected {
                self.held_rows = Some(rows);
            }
        }
    }

    #[inline(always)]
    fn note_time_and_luck(&mut self, time: Time) {
        for (own, variable) in
            self.values.own.iter_mut().zip(&self.plan.learner.expansion().variables)
        {
            match *variable {
                Variable::Step(pace) => *own = Column::splat(time.step(pace)),
                Variable::Count => *own = Column::splat(time.count as f64),
                Variable::Draw(draw) => *own = self.luck.draws[draw],
                Variable::Quantity(Quantity::Coin) => *own = self.luck.coins,
                _ => {}
            }
        }
    }

    #[inline(always)]
    fn advance_traces<S: Simd>(&mut self, simd: S) {
        let (plan, traces) = (self.plan, &self.plan.learner.expansion().traces);
        if self.steps > 0 {
            self.values.feed(plan, &mut self.decays, 0);
            // Backwards, so that a delay line reads each value before it is decayed.
            for (index, trace) in traces.iter().enumerate().rev() {
                let (earlier, own) = self.values.vectors.split_at_mut(plan.traces[index]);
                match trace.delays {
                    Some(source) => set_scaled(
                        simd,
                        &mut own[0],
                        self.decays.output(index),
                        &earlier[plan.traces[source]],
                    ),
                    None => scale(simd, &mut own[0], self.decays.output(index)),
                }
            }
        }
        for (index, (trace, input)) in traces.iter().zip(&mut self.inputs).enumerate() {
            if !trace.input.is_zero() {
                self.values.feed(plan, input, 0);
                let (earlier, phi) = self.values.vectors.split_at_mut(plan.phi);
                let along = if trace.is_vector { &phi[0][..] } else { &[ONE] };
                add_scaled(simd, &mut earlier[plan.traces[index]], input.output(0), along);
            }
        }
    }

    /// The inner products, and between them the entrywise functions that they read or that read them.
    #[inline(always)]
    fn take_products<S: Simd>(&mut self, simd: S) {
        let (plan, values) = (self.plan, &mut self.values);
        for (stage, products) in plan.products.iter().enumerate() {
            for product in products {
                let (sum, [x, y]) = (&mut values.own[product.variable], product.slots);
                *sum = ZERO;
                add_dot(simd, sum, &values.vectors[x], &values.vectors[y]);
            }
            if let (Some(program), Some(&slot)) =
                (self.entrywise.get_mut(stage), plan.entrywise.get(stage))
            {
                let mut result = take(&mut values.vectors[slot]);
                for (entry, column) in result.iter_mut().enumerate() {
                    values.feed(plan, program, entry);
                    *column = *program.output(0);
                }
                values.vectors[slot] = result;
            }
        }
    }

    #[inline(always)]
    fn move_blocks<S: Simd>(&mut self, simd: S, time: Time) {
        let plan = self.plan;
        self.values.feed(plan, &mut self.coefficients, 0);
        let vectors = &mut self.values.vectors;
        for (block, (terms, next)) in plan.terms.iter().zip(&mut self.spare).enumerate() {
            let step = plan.layout.places()[block].step(time);
            for (rank, &(direction, coefficient)) in terms.iter().enumerate() {
                let factor = self.coefficients.output(coefficient).map(|own| step * own);
                match rank {
                    0 => set_sum(simd, next, &vectors[block], &factor, &vectors[direction]),
                    _ => add_scaled(simd, next, &factor, &vectors[direction]),
                }
            }
        }
        // Only now, because every term reads the old weights.
        for ((terms, next), weights) in plan.terms.iter().zip(&mut self.spare).zip(vectors) {
            if !terms.is_empty() {
                swap(next, weights);
            }
        }
    }

    /// The projection, the copies and the average.
    #[inline(always)]
    fn finish_step<S: Simd>(&mut self, simd: S) {
        let (places, vectors) = (self.plan.layout.places(), &mut self.values.vectors);
        if let Some(radius) = self.settings.radius {
            let learned = (0..places.len()).filter(|&block| !places[block].role.is_carried());
            let mut square = ZERO;
            for block in learned.clone() {
                add_dot(simd, &mut square, &vectors[block], &vectors[block]);
            }
            let shrink = square.map(|square| (radius / square.sqrt()).min(1.0));
            for block in learned {
                scale(simd, &mut vectors[block], &shrink);
            }
        }
        for (block, place) in places.iter().enumerate() {
            if let Role::Copy { source: Block(source), period } = place.role
                && self.steps.is_multiple_of(period)
            {
                vectors[block] = vectors[source].clone();
            }
        }
        add_scaled(simd, &mut self.sum, &ONE, &vectors[Block::MAIN.0]);
    }

    pub(super) fn read(&self, run: usize, weights: &mut [f64]) {
        let (columns, count) = match self.sum.is_empty() || self.steps == 0 {
            true => (&self.values.vectors[Block::MAIN.0], 1.0),
            false => (&self.sum, self.steps as f64),
        };
        for (weight, column) in weights.iter_mut().zip(columns) {
            *weight = column.0[run] / count;
        }
    }

    pub(super) fn read_others(&self, run: usize, others: &mut [f64]) {
        for (place, columns) in self.plan.layout.places().iter().zip(&self.values.vectors).skip(1) {
            for (entry, column) in others[place.weights.clone()].iter_mut().zip(columns) {
                *entry = column.0[run];
            }
        }
    }
}
