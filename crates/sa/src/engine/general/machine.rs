//! The registers and the vectors of a group, and what each operation does to them.

use super::Shape;
use super::plan::{Addition, Entrywise, Kind, Operation, Plan};
use super::vectors::Vectors;
use crate::Simd;
use crate::engine::columns::{Column, load_all, mul_add, store_all};
use crate::engine::simd::vectorized;

pub(super) struct Machine<'a> {
    pub(super) plan: &'a Plan,
    pub(super) simd: Simd,
    pub(super) shape: Shape,
    pub(super) registers: Vec<Column>,
    pub(super) vectors: Box<dyn Vectors + 'a>,
}

impl Machine<'_> {
    /// Carries out some operations of the step after `count` others.
    #[inline]
    pub(super) fn execute(&mut self, operations: &[Operation], count: u64) {
        for operation in operations {
            match operation {
                Operation::Run(routine) => self.simd.run(routine, &mut self.registers),
                Operation::Dot { product, x, y } => {
                    self.vectors.dot(*x, *y, &mut self.registers[*product])
                }
                Operation::Add(kind, additions) => self.add(*kind, additions),
                Operation::Entrywise(entrywise) => self.fill(entrywise),
                Operation::Cycle(turns) => {
                    self.execute(&turns[(count % turns.len() as u64) as usize], count)
                }
            }
        }
    }

    #[inline(never)] // Its columns would make every call of `execute` set up room for them.
    fn fill(&mut self, Entrywise { result, routine, entries }: &Entrywise) {
        for index in 0..self.shape.features {
            for entry in entries {
                self.registers[entry.register] = self.vectors.entry(entry.slot, index);
            }
            self.simd.run(routine, &mut self.registers);
            self.vectors.set_entry(*result, index, &self.registers[routine.outputs()[0]]);
        }
    }

    #[inline]
    pub(super) fn add(&mut self, kind: Kind, additions: &[Addition]) {
        let registers = &mut self.registers[..];
        match kind {
            Kind::Vector => self.vectors.add(additions, registers),
            Kind::Number => vectorized!(self.simd, simd => {
                for &Addition { target, base, factor, along } in additions {
                    let (factor, along) = (load_all(simd, &registers[factor]), load_all(simd, &registers[along]));
                    store_all(mul_add(factor, along, load_all(simd, &registers[base])), &mut registers[target]);
                }
            }),
        }
    }
}
