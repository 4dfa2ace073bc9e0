//! Weights on their way into the lanes, and out of them.

use meanpath_linalg::vector;

use super::Group;
use crate::engine::columns::GROUP;
use crate::engine::general::General;
use crate::rule::{Block, Reference, Shape};

impl Group<'_> {
    pub(super) fn write_starts(&mut self) {
        let (General { learner, layout, plan, tables, .. }, machine) =
            (self.general, &mut self.machine);
        for (lane, settings) in self.settings.iter().enumerate() {
            let x = layout.start(settings);
            for (place, block) in layout.places().iter().zip(&plan.blocks) {
                match block.shape {
                    Shape::Number => {
                        machine.registers[block.index].0[lane] = x[place.weights.start]
                    }
                    shape => machine.store_mut(shape).0.write(
                        block.index,
                        lane,
                        &x[place.weights.clone()],
                    ),
                }
            }
        }
        for &(reference, slot) in &plan.references {
            match reference {
                Reference::Pair(state, action) => {
                    machine
                        .vectors
                        .look_up(slot, &[(state * tables.actions + action) as u32; GROUP]);
                }
                Reference::Ones | Reference::Mean => {
                    let entries = learner.reference(reference, &[]);
                    (0..self.settings.len())
                        .for_each(|lane| machine.vectors.write(slot, lane, &entries));
                }
                Reference::Best(_) => {}
            }
        }
    }

    /// The reported weights of a lane.
    pub(in crate::engine::general) fn read(&self, lane: usize, weights: &mut [f64]) {
        let (plan, main) = (&self.general.plan, self.general.plan.blocks[Block::MAIN.0]);
        let vectors = self.machine.store(main.shape);
        vectors.read(main.index, lane, weights);
        if self.settings[lane].average {
            let mut lag = vec![0.0; weights.len()];
            vectors.read(plan.lag, lane, &mut lag);
            vector::add_scaled(weights, -1.0 / self.steps.max(1) as f64, &lag);
        }
    }

    /// See [`Runs::last_if_averaged`](crate::Runs::last_if_averaged).
    pub(in crate::engine::general) fn last_if_averaged(&self, lane: usize) -> Option<Vec<f64>> {
        self.settings[lane].average.then(|| {
            let mut x = vec![0.0; self.general.layout.dimension()];
            self.read_blocks(lane, &mut x);
            x.split_off(self.general.layout.main().start)
        })
    }

    /// As many blocks of a lane's x as there is room for.
    pub(in crate::engine::general) fn read_blocks(&self, lane: usize, x: &mut [f64]) {
        let General { layout, plan, .. } = self.general;
        for (place, block) in layout.places().iter().zip(&plan.blocks) {
            match (x.get_mut(place.weights.clone()), block.shape) {
                (Some(number), Shape::Number) => {
                    number.fill(self.machine.registers[block.index].0[lane])
                }
                (Some(entries), shape) => {
                    self.machine.store(shape).read(block.index, lane, entries)
                }
                (None, _) => {}
            }
        }
    }
}
