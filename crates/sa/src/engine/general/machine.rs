//! The registers and the vectors of a group, and what each operation does to them.

use super::plan::{Addition, Entrywise, Operation, Plan};
use super::vectors::Vectors;
use crate::engine::columns::{Column, load_all, mul_add, store_all};
use crate::engine::simd::vectorized;
use crate::rule::Shape;
use crate::{Simd, Widths};

pub(super) struct Machine<'a> {
    pub(super) plan: &'a Plan,
    pub(super) simd: Simd,
    pub(super) lanes: usize,
    pub(super) widths: Widths,
    pub(super) registers: Vec<Column>,
    pub(super) vectors: Box<dyn Vectors + 'a>,
    /// Those of the actor, if there is one.
    pub(super) of_actor: Option<Box<dyn Vectors + 'a>>,
}

impl<'a> Machine<'a> {
    /// The vectors that have a shape. Without an actor, there is just one kind.
    #[inline]
    pub(super) fn store(&self, shape: Shape) -> &dyn Vectors {
        &**self.of_actor.as_ref().filter(|_| shape == Shape::Actor).unwrap_or(&self.vectors)
    }

    /// The same to write to, beside the registers.
    #[inline]
    pub(super) fn store_mut(&mut self, shape: Shape) -> (&mut (dyn Vectors + 'a), &mut [Column]) {
        let store =
            self.of_actor.as_mut().filter(|_| shape == Shape::Actor).unwrap_or(&mut self.vectors);
        (&mut **store, &mut self.registers)
    }

    /// Carries out some operations of the step after `count` others.
    #[inline]
    pub(super) fn execute(&mut self, operations: &[Operation], count: u64) {
        for operation in operations {
            match operation {
                Operation::Run(routine) => self.simd.run(routine, &mut self.registers),
                Operation::Dot { shape, product, x, y } => {
                    let (store, registers) = self.store_mut(*shape);
                    store.dot(*x, *y, &mut registers[*product]);
                }
                Operation::Add(shape, additions) => self.add(*shape, additions),
                Operation::Entrywise(entrywise) => self.fill(entrywise),
                Operation::Cycle(turns) => {
                    self.execute(&turns[(count % turns.len() as u64) as usize], count)
                }
            }
        }
    }

    #[inline(never)] // Its columns would make every call of `execute` set up room for them.
    fn fill(&mut self, Entrywise { shape, result, routine, entries }: &Entrywise) {
        let (simd, width) = (self.simd, self.widths.of(*shape));
        let (store, registers) = self.store_mut(*shape);
        for index in 0..width {
            for entry in entries {
                registers[entry.register] = store.entry(entry.slot, index);
            }
            simd.run(routine, registers);
            store.set_entry(*result, index, &registers[routine.outputs()[0]]);
        }
    }

    #[inline]
    pub(super) fn add(&mut self, shape: Shape, additions: &[Addition]) {
        let path = self.simd;
        let (store, registers) = self.store_mut(shape);
        match shape {
            Shape::Features | Shape::Actor => store.add(additions, registers),
            Shape::Number => vectorized!(path, simd => {
                for &Addition { target, base, factor, along } in additions {
                    let (factor, along) = (load_all(simd, &registers[factor]), load_all(simd, &registers[along]));
                    store_all(mul_add(factor, along, load_all(simd, &registers[base])), &mut registers[target]);
                }
            }),
        }
    }
}
