//! From a rule's expansion to its [`Plan`].

use std::collections::BTreeMap;

use meanpath_formula::{Expr, Program, Routine};

use super::plan::{
    Addition, CHANCE, COIN, COUNT, Entry, Entrywise, IS_GREEDY, LEFT, ONE, Operation, PHI, Plan,
    PlannedBlock, RATIO, RECORD, Rollout, RolloutSum, SCORE, SCRATCH, ZERO, append,
};
use super::tables::Tables;
use crate::rule::{Block, Expansion, Operand, Quantity, Shape, Variable};
use crate::{Learner, Sampling};

struct Compiler<'a> {
    learner: &'a Learner,
    expansion: &'a Expansion,
    constants: &'a BTreeMap<usize, f64>,
    plan: Plan,
    /// The register or slot of each operand.
    places: BTreeMap<Operand, usize>,
    /// The register of each variable that is not constant.
    variables: Vec<usize>,
}

impl Plan {
    pub(super) fn new(learner: &Learner, tables: &Tables) -> Self {
        let expansion = learner.expansion();
        let mut registers = vec![0.0; RECORD + tables.records.width];
        registers[ONE] = 1.0;
        let mut compiler = Compiler {
            learner,
            expansion,
            constants: &tables.constants,
            plan: Self { registers, slots: PHI + 1, actor_slots: SCORE + 1, ..Self::default() },
            places: BTreeMap::from([
                (Operand::One, ONE),
                (Operand::Phi, PHI),
                (Operand::Score, SCORE),
            ]),
            variables: Vec::new(),
        };
        compiler.place_operands();
        compiler.place_variables();
        if *learner.sampling() == Sampling::Synchronous {
            compiler.compile_products();
            compiler.compile_rollout();
        } else {
            compiler.compile_traces();
            compiler.compile_products();
            compiler.compile_moves();
            compiler.compile_lookbacks();
        }
        compiler.plan
    }
}

impl Compiler<'_> {
    /// A new register or slot, which starts at zero.
    fn room(&mut self, shape: Shape) -> usize {
        match shape {
            Shape::Number => {
                self.plan.registers.push(0.0);
                self.plan.registers.len() - 1
            }
            Shape::Features => {
                self.plan.slots += 1;
                self.plan.slots - 1
            }
            Shape::Actor => {
                self.plan.actor_slots += 1;
                self.plan.actor_slots - 1
            }
        }
    }

    fn place_operands(&mut self) {
        let expansion = self.expansion;
        for (number, block) in expansion.blocks.iter().enumerate() {
            let shape = block.shape;
            let index = self.room(shape);
            let step = if block.role.is_carried() { ONE } else { self.room(Shape::Number) };
            self.places.insert(Operand::Weights(Block(number)), index);
            self.plan.blocks.push(PlannedBlock { shape, index, step });
        }
        // The first part of a window stands for the sum of them all, and the others are zero.
        for (number, trace) in expansion.traces.iter().enumerate() {
            let delays_zero =
                trace.delays.is_some_and(|source| self.places[&Operand::Trace(source)] == ZERO);
            let index =
                if trace.extends_window || delays_zero { ZERO } else { self.room(trace.shape) };
            self.places.insert(Operand::Trace(number), index);
        }
        let entrywise = (0..expansion.entrywise.len()).map(Operand::Entrywise);
        for operand in expansion.operands().into_iter().chain(entrywise) {
            if self.places.contains_key(&operand) {
                continue;
            }
            let slot = self.room(expansion.shape_of(operand));
            self.places.insert(operand, slot);
            match operand {
                Operand::Next(successor) => self.plan.successors.push((successor, slot)),
                Operand::Reference(reference) => self.plan.references.push((reference, slot)),
                _ => {}
            }
        }
        self.plan.explored =
            expansion.explored.iter().map(|block| self.plan.blocks[block.0].index).collect();
        self.plan.lag = self.room(self.plan.blocks[Block::MAIN.0].shape);
    }

    fn place_variables(&mut self) {
        let expansion = self.expansion;
        self.plan.lookbacks =
            expansion.lookbacks.iter().map(|_| self.room(Shape::Number)).collect();
        self.plan.draws = expansion.draws.iter().map(|_| self.room(Shape::Number)).collect();
        let mut recorded = LEFT + expansion.lookbacks.len()..;
        for (index, variable) in expansion.variables.iter().enumerate() {
            let register = match *variable {
                _ if self.constants.contains_key(&index) => ZERO,
                Variable::Quantity(Quantity::Ratio) if self.learner.follows_actor(variable) => {
                    RATIO
                }
                _ if self.learner.follows_actor(variable) => CHANCE,
                Variable::IsGreedy => IS_GREEDY,
                _ if variable.is_of_outcome() => recorded.next().unwrap_or_default(),
                _ if variable.operands().iter().any(|operand| self.places[operand] == ZERO) => ZERO,
                Variable::Previous(lookback) => self.plan.lookbacks[lookback],
                Variable::Draw(draw) => self.plan.draws[draw],
                Variable::Trace(trace) => self.places[&Operand::Trace(trace)],
                Variable::Dot(Operand::One, number) => self.places[&number],
                Variable::Count => COUNT,
                Variable::Quantity(Quantity::Coin) => COIN,
                _ => self.room(Shape::Number),
            };
            if let Variable::Step(pace) = *variable {
                self.plan.paces.push((pace, register));
            }
            self.variables.push(register);
        }
    }

    /// An expression with a register for each variable.
    fn in_registers(&self, expr: &Expr) -> Expr {
        expr.substitute(|variable| match self.constants.get(&variable) {
            Some(&value) => Some(value.into()),
            None => Some(register(self.variables[variable])),
        })
    }

    /// The routine of expressions that are in registers.
    fn routine(&mut self, expressions: &[Expr]) -> Routine {
        Routine::new(&Program::new(expressions), &mut self.plan.registers, |register| register)
    }

    /// Has each step evaluate these expressions, and returns their registers.
    fn evaluate(&mut self, expressions: &[Expr]) -> Vec<usize> {
        let routine = self.routine(expressions);
        let outputs = routine.outputs().to_vec();
        if !routine.is_empty() {
            self.plan.increments.push(Operation::Run(routine));
        }
        outputs
    }

    fn compile_traces(&mut self) {
        let traces = &self.expansion.traces;
        let decays: Vec<Expr> =
            traces.iter().map(|trace| self.in_registers(&trace.decay)).collect();
        let routine = self.routine(&decays);
        let decays = routine.outputs().to_vec();
        self.plan.decays.extend((!routine.is_empty()).then_some(Operation::Run(routine)));

        let mut fadings = Vec::new();
        for (number, trace) in traces.iter().enumerate() {
            let (shape, target) = (trace.shape, self.places[&Operand::Trace(number)]);
            if target == ZERO {
                continue;
            }
            let factor = self.evaluate(&[self.in_registers(&trace.input)])[0];
            let along = self.places[&trace.shape.input()];
            if let [second, later @ ..] = &self.later_parts(number)[..] {
                self.compile_window(
                    shape,
                    Addition::setting(target, factor, along),
                    decays[*second],
                    2 + later.len(),
                );
                continue;
            }
            let source = self.places[&Operand::Trace(trace.delays.unwrap_or(number))];
            fadings.push((shape, Addition::setting(target, decays[number], source)));
            if !trace.input.is_zero() {
                append(&mut self.plan.increments, shape, Addition::onto(target, factor, along));
            }
        }
        // Backwards, so that a delay line reads each value before it is decayed.
        for (shape, fading) in fadings.into_iter().rev() {
            append(&mut self.plan.decays, shape, fading);
        }
    }

    /// The traces that make up a window with this one.
    fn later_parts(&self, first: usize) -> Vec<usize> {
        let mut parts = vec![first];
        for (number, trace) in self.expansion.traces.iter().enumerate() {
            if trace.extends_window && trace.delays.as_ref() == parts.last() {
                parts.push(number);
            }
        }
        parts.split_off(1)
    }

    /// A trace that is truncated after `length` steps, where `input` would set it to this step's input alone.
    /// It goes in rounds, for the reasons given at the dense backends' `Window`.
    fn compile_window(&mut self, shape: Shape, input: Addition, decay: usize, length: usize) {
        let inputs: Vec<usize> = (0..length).map(|_| self.room(shape)).collect();
        let decays: Vec<usize> = (0..length).map(|_| self.room(Shape::Number)).collect();
        // This round's trace, and the product of its decays.
        let (recent, fading) = (self.room(shape), self.room(Shape::Number));
        let mut turns: Vec<Vec<Operation>> = Vec::new();
        for step in 0..length {
            let mut turn = Vec::new();
            append(&mut turn, Shape::Number, Addition::setting(decays[step], decay, ONE));
            append(
                &mut turn,
                Shape::Number,
                Addition::setting(fading, decay, if step == 0 { ONE } else { fading }),
            );
            if step == 0 {
                append(&mut turn, shape, Addition { target: recent, ..input });
            } else {
                append(&mut turn, shape, Addition { target: inputs[step], ..input });
                append(
                    &mut turn,
                    shape,
                    Addition { target: recent, base: inputs[step], factor: decay, along: recent },
                );
            }
            let tail = inputs.get(step + 1).copied().unwrap_or(ZERO);
            append(
                &mut turn,
                shape,
                Addition { target: input.target, base: recent, factor: fading, along: tail },
            );
            turns.push(turn);
        }
        let end = &mut turns[length - 1];
        for step in (2..length - 1).rev() {
            append(
                end,
                Shape::Number,
                Addition::setting(decays[step], decays[step], decays[step + 1]),
            );
        }
        for step in (1..length - 1).rev() {
            let (target, base) = (inputs[step], inputs[step + 1]);
            append(end, shape, Addition { target, base, factor: decays[step + 1], along: target });
        }
        self.plan.increments.push(Operation::Cycle(turns));
    }

    /// The inner products, and between them the entrywise functions that they read or that read them.
    fn compile_products(&mut self) {
        let expansion = self.expansion;
        // After how many entrywise functions a vector is known.
        let stage_of =
            |operand| if let Operand::Entrywise(index) = operand { index + 1 } else { 0 };
        for stage in 0..=expansion.entrywise.len() {
            for (variable, &product) in expansion.variables.iter().zip(&self.variables) {
                if let Variable::Dot(x, y) = *variable
                    && stage == stage_of(x).max(stage_of(y))
                    && !(variable.is_of_outcome() || x == Operand::One || product == ZERO)
                {
                    self.plan.increments.push(Operation::Dot {
                        shape: expansion.shape_of(x),
                        product,
                        x: self.places[&x],
                        y: self.places[&y],
                    });
                }
            }
            let Some(function) = expansion.entrywise.get(stage) else { break };
            let mut entries = Vec::new();
            for variable in function.variables() {
                if let Variable::Entry(operand) = expansion.variables[variable] {
                    entries.push(Entry {
                        register: self.variables[variable],
                        slot: self.places[&operand],
                    });
                }
            }
            entries.retain(|entry| entry.slot != ZERO);
            let routine = self.routine(&[self.in_registers(function)]);
            let result = self.places[&Operand::Entrywise(stage)];
            let shape = expansion.shape_of(Operand::Entrywise(stage));
            self.plan.increments.push(Operation::Entrywise(Entrywise {
                shape,
                result,
                routine,
                entries,
            }));
        }
    }

    fn compile_moves(&mut self) {
        let (mut terms, mut factors) = (Vec::new(), Vec::new());
        for (&(block, direction), coefficient) in &self.expansion.terms {
            if self.places[&direction] != ZERO {
                terms.push(Term { block, direction, factor: ZERO });
                factors.push(
                    register(self.plan.blocks[block.0].step) * self.in_registers(coefficient),
                );
            }
        }
        for (term, factor) in terms.iter_mut().zip(self.evaluate(&factors)) {
            term.factor = factor;
        }
        for term in terms.iter().filter(|term| term.block == Block::MAIN) {
            self.add_to_lag(term.factor, self.places[&term.direction]);
        }

        // Every term reads the old weights. So a block moves after those that move along it, or else is copied first.
        let mut places = self.places.clone();
        while let Some(first) = terms.first() {
            let is_needed = |block: Block| {
                terms
                    .iter()
                    .any(|term| term.block != block && term.direction == Operand::Weights(block))
            };
            let free = terms.iter().map(|term| term.block).find(|&block| !is_needed(block));
            let block = free.unwrap_or(first.block);
            let (PlannedBlock { shape, index, .. }, own) =
                (self.plan.blocks[block.0], Operand::Weights(block));
            if free.is_none() {
                let target = self.room(shape);
                append(&mut self.plan.moves, shape, Addition::setting(target, ONE, index));
                places.insert(own, target);
            }
            let mut of_block: Vec<Term> =
                terms.extract_if(.., |term| term.block == block).collect();
            of_block.sort_by_key(|term| term.direction != own);
            for Term { direction, factor, .. } in of_block {
                append(
                    &mut self.plan.moves,
                    shape,
                    Addition::onto(index, factor, places[&direction]),
                );
            }
        }
    }

    /// What a step leaves for the next is in its record, unless it can follow an actor.
    fn compile_lookbacks(&mut self) {
        if self.expansion.actor.is_none() {
            return;
        }
        let lookbacks: Vec<Expr> =
            self.expansion.lookbacks.iter().map(|own| self.in_registers(own)).collect();
        for (left, value) in (LEFT..).zip(self.evaluate(&lookbacks)) {
            append(&mut self.plan.increments, Shape::Number, Addition::setting(left, value, ONE));
        }
    }

    /// Notes, for the average, that the main weights move by `factor` × `along`.
    fn add_to_lag(&mut self, factor: usize, along: usize) {
        append(&mut self.plan.averaging, Shape::Number, Addition::setting(SCRATCH, COUNT, factor));
        append(
            &mut self.plan.averaging,
            self.plan.blocks[Block::MAIN.0].shape,
            Addition::onto(self.plan.lag, SCRATCH, along),
        );
    }

    fn compile_rollout(&mut self) {
        let expansion = self.expansion;
        let trace = expansion.traces.first().map(|trace| {
            let outputs =
                self.evaluate(&[self.in_registers(&trace.input), self.in_registers(&trace.decay)]);
            [outputs[0], outputs[1]]
        });
        let coefficients: Vec<Expr> =
            expansion.terms.values().map(|own| self.in_registers(own)).collect();
        let mut sums = Vec::new();
        for (&(block, _), coefficient) in expansion.terms.keys().zip(self.evaluate(&coefficients)) {
            let (PlannedBlock { shape, index, step }, change) =
                (self.plan.blocks[block.0], self.room(Shape::Features));
            if block == Block::MAIN {
                self.add_to_lag(ONE, change);
            }
            append(&mut self.plan.moves, shape, Addition::onto(index, ONE, change));
            sums.push(RolloutSum { coefficient, step, change });
        }
        self.plan.rollout = Some(Rollout { trace, sums });
    }
}

/// `block` += `factor` × `direction`.
struct Term {
    block: Block,
    direction: Operand,
    factor: usize,
}

fn register(index: usize) -> Expr {
    match index {
        ZERO => 0.0.into(),
        ONE => 1.0.into(),
        _ => Expr::variable(index),
    }
}
