//! A group of lanes, a step at a time.

mod synchronous;
mod weights;

use std::ops::Range;

use meanpath_markov::Stream;

use super::General;
use super::acting::{Agents, Mask, Outcomes, lanes_of};
use super::choices::{By, Choices};
use super::clocks::Clocks;
use super::episodes::Episodes;
use super::machine::Machine;
use super::plan::{
    Addition, CHANCE, IS_GREEDY, LEFT, ONE, PHI, PlannedBlock, RATIO, SCORE, SCRATCH,
};
use crate::engine::blocks;
use crate::engine::columns::{Column, GROUP, ZEROS};
use crate::engine::walkers::Walkers;
use crate::learner::StationaryLaws;
use crate::rule::{Block, Reference, Shape, Successor};
use crate::{Role, Sampling, Settings, Tally};

/// How many steps are drawn ahead, where that can be done.
const AHEAD: usize = 8;

pub(super) struct Group<'a> {
    general: &'a General<'a>,
    /// Those of each lane.
    settings: Vec<&'a Settings>,
    machine: Machine<'a>,
    clocks: Clocks<'a>,
    /// If nothing but the transition is drawn, and by a fixed policy, these draw a block of steps ahead.
    walkers: Option<Walkers<'a, GROUP>>,
    agents: Agents<'a>,
    laws: StationaryLaws,
    choices: Choices<'a>,
    outcomes: Outcomes,
    episodes: Episodes,
    /// The radius in each lane, if any has one.
    radii: Option<Column>,
    averages: bool,
    steps: u64,
}

impl<'a> Group<'a> {
    /// A lane for each of the `settings`, with the stream beside it.
    pub(super) fn new(
        general: &'a General<'a>,
        settings: Vec<&'a Settings>,
        streams: &[Stream],
    ) -> Self {
        let (General { learner, tables, plan, simd, .. }, lanes) = (general, settings.len());
        let compiled = learner.compiled();
        let draws_more = compiled.reads_next_action
            || compiled.tosses_coin
            || compiled.breaks_ties
            || learner.has_draws()
            || learner.time_limit().is_some();
        let only_walks = !draws_more && !learner.acts_by_weights() && plan.rollout.is_none();
        let mut agents = Agents::new(learner, tables, lanes, *simd);
        for (lane, stream) in streams.iter().enumerate() {
            agents.seat(lane, stream);
        }
        agents.restart();
        let radius = |lane: usize| settings.get(lane).and_then(|own| own.radius);
        let radii = meanpath_formula::Column(std::array::from_fn(|lane| {
            radius(lane).unwrap_or(f64::INFINITY)
        }));
        let mut group = Self {
            general,
            machine: general.machine(lanes),
            clocks: Clocks::new(learner, plan, &settings),
            walkers: only_walks.then(|| Walkers::new(learner, streams, *simd)),
            agents,
            laws: StationaryLaws::default(),
            choices: Choices::new(tables, learner.own_policy(), lanes, *simd),
            episodes: Episodes::new(lanes, learner.time_limit(), *simd),
            outcomes: Outcomes::NONE,
            radii: settings.iter().any(|own| own.radius.is_some()).then_some(radii),
            averages: settings.iter().any(|own| own.average),
            settings,
            steps: 0,
        };
        group.write_starts();
        group
    }

    pub(super) fn advance(&mut self, steps: Range<u64>) {
        let plan = &self.general.plan;
        for block in blocks(steps, AHEAD) {
            let length = (block.end - block.start) as usize;
            self.walkers.iter_mut().for_each(|walkers| walkers.advance(length));
            for number in 0..length {
                self.clocks.tell(self.steps, &mut self.machine.registers);
                self.find_best_rows();
                match &plan.rollout {
                    Some(rollout) => self.sample_every_entry(rollout),
                    None => self.sample_one_step(number),
                }
                if self.averages {
                    self.machine.execute(&plan.averaging, self.steps);
                }
                self.machine.execute(&plan.moves, self.steps);
                self.project();
                self.steps += 1;
                self.copy();
            }
        }
    }

    /// Works out the increments of the step with this number in its block.
    fn sample_one_step(&mut self, number: usize) {
        let General { plan, tables, .. } = self.general;
        if let Some(walkers) = &self.walkers {
            self.outcomes.look_up_records(
                tables,
                &walkers.transitions()[number],
                &mut self.machine,
            );
        } else {
            self.redraw_states();
            self.agents.step(self.steps, &mut self.machine, &mut self.choices, &mut self.outcomes);
        }
        self.judge_actions();
        self.look_up();
        let cut = tables.reward.map_or(0, |rewards| self.count_episodes(rewards));
        self.agents.draw_for_rule(&mut self.machine);
        self.clocks.count_visits(&self.outcomes.rows, &mut self.machine.registers);
        if self.steps > 0 {
            self.machine.execute(&plan.decays, self.steps);
        }
        self.machine.execute(&plan.increments, self.steps);
        // After a cut, the next step looks back on nothing.
        for lane in lanes_of(cut) {
            self.machine.registers[LEFT..][..plan.lookbacks.len()]
                .iter_mut()
                .for_each(|left| left.0[lane] = 0.0);
        }
    }

    /// Gives the machine what the learner's own policy makes of the action taken: whether it is greedy, and π, ρ and ψ.
    fn judge_actions(&mut self) {
        let (General { learner, tables, .. }, machine) = (self.general, &mut self.machine);
        let Some(action) = tables.action else { return };
        let (rows, compiled) = (&self.outcomes.rows, learner.compiled());
        let states = if learner.is_control() {
            &rows.map(|pair| pair / tables.actions as u32)
        } else {
            rows
        };
        if compiled.reads_greediness {
            self.choices.evaluate_own(states, machine);
            machine.registers[IS_GREEDY] = self.choices.is_best(&machine.registers[action]);
        }
        if machine.of_actor.is_none() {
            return;
        }
        // Otherwise the chances are still those that the action was picked by.
        if !learner.acts_by_weights() || compiled.reads_next_action || compiled.reads_greediness {
            self.choices.evaluate_own(states, machine);
            self.choices.weigh();
        }
        let (store, registers) = machine.store_mut(Shape::Actor);
        let (before, from_action) = registers.split_at_mut(action);
        store.mix(SCORE, states, self.choices.score(&from_action[0], &mut before[CHANCE]));
        if let Some(behavior) = tables.behavior {
            registers[RATIO] =
                registers[CHANCE].with(&registers[behavior], |chance, behavior| chance / behavior);
        }
    }

    /// Adds the rewards in a register to the tallies, and returns the lanes that the time limit cuts off.
    fn count_episodes(&mut self, rewards: usize) -> Mask {
        let ends = self.outcomes.ends(&self.general.tables, self.general.simd) & self.agents.all();
        let cut = self.episodes.count(self.steps + 1, &self.machine.registers[rewards], ends);
        self.agents.cut_off(cut);
        for lane in lanes_of(ends | cut) {
            self.choices.tell_episodes(lane, self.episodes.tally(lane).episodes);
        }
        cut
    }

    /// Under a fixed policy the chain itself redraws the states, and otherwise this does.
    fn redraw_states(&mut self) {
        let General { learner, layout, .. } = self.general;
        match (learner.sampling(), learner.acts_by_weights()) {
            (Sampling::States(_), true) => self.agents.restart(),
            (Sampling::Stationary, true) => {
                let mut x = vec![0.0; layout.dimension()];
                for lane in 0..self.settings.len() {
                    self.read_blocks(lane, &mut x);
                    self.agents.restart_by(lane, |stream| self.laws.draw(learner, &x, stream));
                }
            }
            _ => {}
        }
    }

    /// Gives the machine φ and each φ′.
    fn look_up(&mut self) {
        let General { learner, plan, tables, .. } = self.general;
        let (machine, outcomes) = (&mut self.machine, &self.outcomes);
        match plan.successors.first() {
            Some(&(_, next)) => machine.vectors.take_over(PHI, &outcomes.rows, next),
            None => machine.vectors.look_up(PHI, &outcomes.rows),
        }
        let states = &outcomes.next_states;
        for &(successor, slot) in &plan.successors {
            match successor {
                Successor::State => machine.vectors.look_up(slot, states),
                Successor::Sampled => machine.vectors.look_up(slot, &outcomes.next_pairs),
                Successor::Expected if learner.own_policy().is_none() => {
                    machine.vectors.look_up(slot, &states.map(|state| tables.first_mean + state))
                }
                Successor::Expected => {
                    self.choices.evaluate_own(states, machine);
                    machine.vectors.mix(slot, states, self.choices.weigh());
                }
                Successor::Greedy(block) => {
                    let mut pairs = [0; GROUP];
                    self.choices.evaluate(states, &[plan.blocks[block.0].index], &*machine.vectors);
                    self.choices.pick(By::Greedy, states, &outcomes.ties, &mut pairs);
                    machine.vectors.look_up(slot, &pairs);
                }
            }
        }
    }

    /// Looks up the features that some weights value most, where the rule reads those.
    fn find_best_rows(&mut self) {
        let (General { learner, plan, .. }, vectors) = (self.general, &mut self.machine.vectors);
        for &(reference, slot) in &plan.references {
            let Reference::Best(block) = reference else { continue };
            let (mut best, mut rows, mut value) =
                (Column::splat(f64::NEG_INFINITY), [0; GROUP], ZEROS);
            for row in learner.live_rows() {
                vectors.look_up(slot, &[row as u32; GROUP]);
                vectors.dot(slot, plan.blocks[block.0].index, &mut value);
                for (lane, best_row) in rows.iter_mut().enumerate() {
                    let is_better = value.0[lane] > best.0[lane];
                    best.0[lane] = if is_better { value.0[lane] } else { best.0[lane] };
                    *best_row = if is_better { row as u32 } else { *best_row };
                }
            }
            vectors.look_up(slot, &rows);
        }
    }

    fn project(&mut self) {
        let Some(radii) = &self.radii else { return };
        let (General { layout, plan, .. }, machine) = (self.general, &mut self.machine);
        let blocks = layout.places().iter().zip(&plan.blocks);
        let learned = blocks.filter(|(place, _)| !place.role.is_carried()).map(|(_, block)| *block);
        let (mut square, mut own) = (ZEROS, ZEROS);
        for PlannedBlock { shape, index, .. } in learned.clone() {
            match shape {
                Shape::Number => own = machine.registers[index].map(|number| number * number),
                _ => machine.store(shape).dot(index, index, &mut own),
            }
            square = square.with(&own, |square, own| square + own);
        }
        let shrink = square.with(radii, |square, radius| (radius / square.sqrt()).min(1.0));
        if shrink.0.iter().all(|&shrink| shrink == 1.0) {
            return;
        }
        if self.averages {
            machine.registers[SCRATCH] = shrink.map(|shrink| self.steps as f64 * (shrink - 1.0));
            let main = plan.blocks[Block::MAIN.0];
            machine.add(main.shape, &[Addition::onto(plan.lag, SCRATCH, main.index)]);
        }
        machine.registers[SCRATCH] = shrink;
        for PlannedBlock { shape, index, .. } in learned {
            machine.add(shape, &[Addition::setting(index, SCRATCH, index)]);
        }
    }

    /// Makes the copies that are due.
    fn copy(&mut self) {
        let General { layout, plan, .. } = self.general;
        for (place, block) in layout.places().iter().zip(&plan.blocks) {
            if let Role::Copy { source, period } = place.role
                && self.steps.is_multiple_of(period)
            {
                self.machine.add(
                    block.shape,
                    &[Addition::setting(block.index, ONE, plan.blocks[source.0].index)],
                );
            }
        }
    }

    pub(super) fn tally(&self, lane: usize) -> Tally {
        self.episodes.tally(lane)
    }
}
