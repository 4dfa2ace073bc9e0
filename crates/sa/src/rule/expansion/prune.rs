//! Copies all that the weights read, directly or not, and so drops the rest.

use std::collections::HashMap;

use meanpath_formula::Expr;

use super::{Block, Declared, ExpandedTrace, Expansion, Operand, Reference, Successor, Variable};
use crate::Role;

struct Copier<'a> {
    old: &'a Expansion,
    new: Expansion,
    /// The old number of each new block.
    blocks: Vec<Block>,
    /// From the old numbers to the new.
    variables: HashMap<usize, Expr>,
    traces: HashMap<usize, usize>,
    entrywise: HashMap<usize, usize>,
}

impl Expansion {
    pub(super) fn pruned(&self) -> Self {
        let is_declared = |block: &Block| self.blocks[block.0].role != Role::Memory;
        let mut copier = Copier {
            old: self,
            new: Self { explored: self.explored.clone(), actor: self.actor, ..Self::default() },
            // These come before any memory, so they keep their numbers.
            blocks: (0..self.blocks.len()).map(Block).filter(is_declared).collect(),
            variables: HashMap::new(),
            traces: HashMap::new(),
            entrywise: HashMap::new(),
        };
        while let Some(&old) = copier.blocks.get(copier.new.blocks.len()) {
            let block = Block(copier.new.blocks.len());
            copier.new.blocks.push(Declared::clone(&self.blocks[old.0]));
            for (direction, coefficient) in self.terms_of(old) {
                let (direction, coefficient) =
                    (copier.operand(direction), copier.expr(coefficient));
                copier.new.add_term(block, direction, coefficient);
            }
        }
        copier.new
    }
}

impl Copier<'_> {
    fn expr(&mut self, expr: &Expr) -> Expr {
        for index in expr.variables() {
            if !self.variables.contains_key(&index) {
                let variable = self.variable(&self.old.variables[index]);
                self.variables.insert(index, self.new.variable(variable));
            }
        }
        expr.substitute(|index| self.variables.get(&index).cloned())
    }

    fn variable(&mut self, variable: &Variable) -> Variable {
        match *variable {
            Variable::Dot(x, y) => {
                let (x, y) = (self.operand(x), self.operand(y));
                Variable::Dot(x.min(y), x.max(y))
            }
            Variable::Entry(x) => Variable::Entry(self.operand(x)),
            Variable::Trace(trace) => Variable::Trace(self.trace(trace)),
            Variable::Previous(lookback) => {
                let lookback = self.expr(&self.old.lookbacks[lookback]);
                self.new.lookbacks.push(lookback);
                Variable::Previous(self.new.lookbacks.len() - 1)
            }
            Variable::Extreme(extreme) => {
                let (of_outcome, operator) = &self.old.extremes[extreme];
                let of_outcome = self.expr(of_outcome);
                self.new.extremes.push((of_outcome, *operator));
                Variable::Extreme(self.new.extremes.len() - 1)
            }
            Variable::Draw(draw) => {
                self.new.draws.push(self.old.draws[draw]);
                Variable::Draw(self.new.draws.len() - 1)
            }
            _ => variable.clone(),
        }
    }

    fn operand(&mut self, operand: Operand) -> Operand {
        match operand {
            Operand::Weights(block) => Operand::Weights(self.block(block)),
            Operand::Next(Successor::Greedy(block)) => {
                Operand::Next(Successor::Greedy(self.block(block)))
            }
            Operand::Reference(Reference::Best(block)) => {
                Operand::Reference(Reference::Best(self.block(block)))
            }
            Operand::Trace(trace) => Operand::Trace(self.trace(trace)),
            Operand::Entrywise(index) => Operand::Entrywise(self.entrywise(index)),
            Operand::One
            | Operand::Phi
            | Operand::Next(_)
            | Operand::Score
            | Operand::Reference(_) => operand,
        }
    }

    fn block(&mut self, old: Block) -> Block {
        Block(self.blocks.iter().position(|&known| known == old).unwrap_or_else(|| {
            self.blocks.push(old);
            self.blocks.len() - 1
        }))
    }

    fn trace(&mut self, index: usize) -> usize {
        if !self.traces.contains_key(&index) {
            let old = &self.old.traces[index];
            let trace = ExpandedTrace {
                delays: old.delays.map(|source| self.trace(source)),
                decay: self.expr(&old.decay),
                input: self.expr(&old.input),
                shape: old.shape,
                extends_window: old.extends_window,
            };
            self.traces.insert(index, self.new.traces.len());
            self.new.traces.push(trace);
        }
        self.traces[&index]
    }

    fn entrywise(&mut self, index: usize) -> usize {
        if !self.entrywise.contains_key(&index) {
            let entry = self.expr(&self.old.entrywise[index]);
            self.entrywise.insert(index, self.new.entrywise.len());
            self.new.entrywise.push(entry);
        }
        self.entrywise[&index]
    }
}
