//! A step that updates every entry of a table.

use meanpath_markov::Stream;
use rand::SeedableRng;

use super::Group;
use crate::engine::columns::{Column, GROUP, ZEROS};
use crate::engine::general::General;
use crate::engine::general::acting::Agents;
use crate::engine::general::plan::{LEFT, Rollout};
use crate::learner::{LONGEST_ROLLOUT, NEGLIGIBLE};

impl Group<'_> {
    /// Works out the change of every entry of a table, each on a stream of its own.
    pub(super) fn sample_every_entry(&mut self, rollout: &Rollout) {
        let (General { learner, tables, simd, .. }, lanes) = (self.general, self.settings.len());
        let seeds = *self.agents.draw(self.agents.all());
        let mut agents = Agents::new(learner, tables, lanes, *simd);
        let mut totals = vec![ZEROS; rollout.sums.len()];
        for row in learner.live_rows() {
            for (lane, seed) in seeds[..lanes].iter().enumerate() {
                agents.seat(lane, &Stream::seed_from_u64(seed.wrapping_add(row as u64)));
            }
            agents.restart_at(row as u32);
            self.roll_out(rollout, &mut agents, &mut totals);
            self.clocks.count_visits(&[row as u32; GROUP], &mut self.machine.registers);
            for (sum, total) in rollout.sums.iter().zip(&totals) {
                let change =
                    total.with(&self.machine.registers[sum.step], |total, step| step * total);
                self.machine.vectors.set_entry(sum.change, row, &change);
            }
        }
    }

    /// Adds up each block's coefficient along a rollout in the forward view, where the trace has an input at
    /// the first step only.
    fn roll_out(&mut self, rollout: &Rollout, agents: &mut Agents<'_>, totals: &mut [Column]) {
        let plan = &self.general.plan;
        self.machine.registers[LEFT..][..plan.lookbacks.len()].fill(ZEROS);
        totals.fill(ZEROS);
        let mut eligibility = Column::splat(1.0);
        for length in 0..if rollout.trace.is_some() { LONGEST_ROLLOUT } else { 1 } {
            agents.step(self.steps, &mut self.machine, &mut self.choices, &mut self.outcomes);
            agents.draw_for_rule(&mut self.machine);
            self.judge_actions();
            self.look_up();
            self.machine.execute(&plan.increments, self.steps);
            let registers = &self.machine.registers;
            if let Some([input, decay]) = rollout.trace {
                let faded = |own: f64, decay: f64| {
                    if own == 0.0 || (own * decay).abs() < NEGLIGIBLE { 0.0 } else { own * decay }
                };
                eligibility = if length == 0 {
                    registers[input]
                } else {
                    eligibility.with(&registers[decay], faded)
                };
                if eligibility.0[..self.settings.len()].iter().all(|&own| own == 0.0) {
                    break;
                }
            }
            for (sum, total) in rollout.sums.iter().zip(&mut *totals) {
                let term = eligibility.with(&registers[sum.coefficient], |own, term| {
                    if own == 0.0 { 0.0 } else { own * term }
                });
                *total = total.with(&term, |total, term| total + term);
            }
        }
    }
}
