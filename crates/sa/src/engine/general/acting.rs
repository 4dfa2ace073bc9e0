//! All that is random about a step, in each lane. A lane draws from its stream just as the scalar backend does.

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, u32x8, u32x16};
use meanpath_markov::{Sampler, Stream};

use super::choices::{By, Choices};
use super::machine::Machine;
use super::plan::{COIN, LEFT, RECORD};
use super::tables::Tables;
use crate::engine::columns::{Column, GROUP, Indices, PARTS, ZEROS, store};
use crate::engine::lanes::{LANES, unrolled};
use crate::engine::simd::vectorized;
use crate::engine::streams::{Streams, UNIT, UNUSED_BITS};
use crate::{Learner, Simd};

/// A bit for each lane.
pub(super) type Mask = u32;

/// What happens in each lane at one step.
#[repr(C, align(64))]
pub(super) struct Outcomes {
    /// The rows of φ.
    pub(super) rows: Indices,
    pub(super) next_states: Indices,
    pub(super) next_pairs: Indices,
    /// Numbers in [0, 1) that pick among tied greedy actions.
    pub(super) ties: Column,
}

impl Outcomes {
    pub(super) const NONE: Self =
        Self { rows: [0; GROUP], next_states: [0; GROUP], next_pairs: [0; GROUP], ties: ZEROS };

    /// Gives the machine the records of the transitions, and reads their links.
    pub(super) fn look_up_records(
        &mut self,
        tables: &Tables,
        transitions: &Indices,
        machine: &mut Machine<'_>,
    ) {
        let (registers, parts) = (&mut machine.registers[..], machine.lanes.div_ceil(LANES));
        vectorized!(machine.simd, simd => {
            for (left, &lookback) in (LEFT..).zip(&machine.plan.lookbacks) {
                registers[lookback] = registers[left];
            }
            tables.records.look_up(simd, transitions, parts, &mut registers[RECORD..]);
            let links: &[[u32; 16]] = bytemuck::cast_slice(&registers[RECORD].0);
            unrolled!(half in [0 1] {
                let [low, high] = [u32x16::load_array(simd, links[2 * half]), u32x16::load_array(simd, links[2 * half + 1])];
                low.unzip_low(high).store_array(&mut self.rows.as_chunks_mut().0[half]);
                low.unzip_high(high).store_array(&mut self.next_states.as_chunks_mut().0[half]);
            });
        });
    }

    /// The lanes whose episode ends. Some may be out of use.
    pub(super) fn ends(&self, tables: &Tables, path: Simd) -> Mask {
        if !tables.can_end {
            return 0;
        }
        vectorized!(path, simd => {
            let mut ends: Mask = 0;
            for (part, states) in self.next_states.as_chunks().0.iter().enumerate() {
                ends |= (u32x8::load_array(simd, *states).simd_eq(tables.end).to_bitmask() as Mask) << (part * LANES);
            }
            ends
        })
    }
}

/// Whoever takes the actions, a step at a time.
pub(super) struct Agents<'a> {
    learner: &'a Learner,
    tables: &'a Tables,
    simd: Simd,
    lanes: usize,
    streams: [Streams; PARTS],
    /// The last whole draws, and the last numbers in [0, 1).
    draws: [u64; GROUP],
    numbers: Column,
    states: Indices,
    /// The last transitions that were drawn, and the states after them.
    transitions: Indices,
    targets: Indices,
    /// Where those were drawn early, to learn their action.
    is_ahead: Mask,
}

impl<'a> Agents<'a> {
    pub(super) fn new(learner: &'a Learner, tables: &'a Tables, lanes: usize, simd: Simd) -> Self {
        let zeros = [0; GROUP];
        Self {
            learner,
            tables,
            simd,
            lanes,
            streams: [Streams::default(); PARTS],
            draws: [0; GROUP],
            numbers: ZEROS,
            states: zeros,
            transitions: zeros,
            targets: zeros,
            is_ahead: 0,
        }
    }

    /// Gives a lane its stream.
    pub(super) fn seat(&mut self, lane: usize, stream: &Stream) {
        self.streams[lane / LANES].set(lane % LANES, stream);
    }

    /// Puts each lane in a state from the start distribution.
    pub(super) fn restart(&mut self) {
        let (draws, sampler) = (*self.draw(self.all()), self.learner.sampler());
        for (state, draw) in self.states[..self.lanes].iter_mut().zip(draws) {
            *state = sampler.start_by(draw);
        }
    }

    /// Puts a lane in the state that `draw` gets from its stream.
    pub(super) fn restart_by(&mut self, lane: usize, draw: impl FnOnce(&mut Stream) -> u32) {
        self.states[lane] = self.streams[lane / LANES].lend(lane % LANES, draw);
    }

    /// Has each lane begin with this row of a table: in that state, or by taking that pair.
    pub(super) fn restart_at(&mut self, row: u32) {
        if self.learner.is_control() {
            self.draw(self.all());
            self.take_transitions(self.learner.pair_sampler(), &[row; GROUP], self.all());
            self.is_ahead = self.all();
        } else {
            self.states[..self.lanes].fill(row);
        }
    }

    /// Begins a new episode in these lanes.
    pub(super) fn cut_off(&mut self, lanes: Mask) {
        let sampler = self.learner.sampler();
        lanes_of(lanes).for_each(|lane| self.restart_by(lane, |stream| sampler.start(stream)));
        self.is_ahead &= !lanes;
    }

    /// Draws the step after `count` others, acting on the machine's weights, and gives it the record and the coin.
    pub(super) fn step(
        &mut self,
        count: u64,
        machine: &mut Machine<'_>,
        choices: &mut Choices<'_>,
        outcomes: &mut Outcomes,
    ) {
        let (compiled, all) = (self.learner.compiled(), self.all());
        if let Some(replay) = self.learner.replay_in_order() {
            self.transitions.fill(replay.transition_after(count));
        } else if self.is_ahead != all {
            let states = self.states;
            self.act(&states, all & !self.is_ahead, machine, choices, &mut outcomes.next_pairs);
        }
        outcomes.look_up_records(self.tables, &self.transitions, machine);
        (self.states, self.is_ahead) = (self.targets, 0);
        choices.tell_steps(count + 1);
        if compiled.reads_next_action {
            self.act_ahead(machine, choices, outcomes);
        }
        if compiled.tosses_coin {
            machine.registers[COIN].0 = self.draw(all).map(|draw| (draw >> 63) as f64);
        }
        if compiled.breaks_ties {
            self.draw_numbers(all);
            outcomes.ties = self.numbers;
        }
    }

    /// Gives the machine the numbers that the rule itself draws.
    #[inline]
    pub(super) fn draw_for_rule(&mut self, machine: &mut Machine<'_>) {
        for (&register, law) in machine.plan.draws.iter().zip(&self.learner.expansion().draws) {
            for (lane, value) in machine.registers[register].0[..self.lanes].iter_mut().enumerate()
            {
                *value = self.streams[lane / LANES].lend(lane % LANES, |stream| law.sample(stream));
            }
        }
    }

    fn act_ahead(
        &mut self,
        machine: &Machine<'_>,
        choices: &mut Choices<'_>,
        outcomes: &mut Outcomes,
    ) {
        let Tables { end, actions, .. } = *self.tables;
        let ends = outcomes.ends(self.tables, self.simd);
        let goes_on = self.all() & !ends;
        self.act(&outcomes.next_states, goes_on, machine, choices, &mut outcomes.next_pairs);
        if !self.learner.acts_by_weights() {
            for lane in lanes_of(goes_on) {
                outcomes.next_pairs[lane] =
                    self.learner.pair(self.transitions[lane] as usize) as u32;
            }
            lanes_of(ends).for_each(|lane| outcomes.next_pairs[lane] = end * actions as u32);
        }
        self.is_ahead = if self.learner.sampling().redraws() { 0 } else { goes_on };
    }

    /// Draws an action and its outcome in each state that is due. If the weights choose, it writes down the `pairs`.
    fn act(
        &mut self,
        states: &Indices,
        due: Mask,
        machine: &Machine<'_>,
        choices: &mut Choices<'_>,
        pairs: &mut Indices,
    ) {
        if !self.learner.acts_by_weights() {
            self.draw(due);
            return self.take_transitions(self.learner.sampler(), states, due);
        }
        self.draw_with_numbers(due);
        choices.evaluate_own(states, machine);
        choices.pick(By::Own, states, &self.numbers, pairs);
        self.take_transitions(self.learner.pair_sampler(), pairs, due);
    }

    /// The transitions that the last draws pick.
    fn take_transitions(&mut self, sampler: &Sampler, from: &Indices, due: Mask) {
        if due == self.all() {
            return sampler.step_each(
                &from[..self.lanes],
                &self.draws,
                &mut self.transitions,
                &mut self.targets,
            );
        }
        for lane in lanes_of(due) {
            (self.transitions[lane], self.targets[lane]) =
                sampler.step_by(from[lane], self.draws[lane]);
        }
    }

    pub(super) fn all(&self) -> Mask {
        Mask::MAX >> (GROUP - self.lanes)
    }

    /// A draw for each lane that is due.
    pub(super) fn draw(&mut self, due: Mask) -> &[u64; GROUP] {
        vectorized!(self.simd, simd => {
            let parts = self.streams.iter_mut().zip(due.to_le_bytes());
            for ((streams, due), draws) in parts.zip(self.draws.as_chunks_mut().0) {
                streams.next(simd, due).store_array(draws);
            }
        });
        &self.draws
    }

    fn draw_numbers(&mut self, due: Mask) {
        vectorized!(self.simd, simd => {
            for (part, (streams, due)) in self.streams.iter_mut().zip(due.to_le_bytes()).enumerate() {
                store(next_numbers(simd, streams, due), &mut self.numbers, part);
            }
        });
    }

    /// A draw and then a number, for which the streams are loaded once.
    fn draw_with_numbers(&mut self, due: Mask) {
        vectorized!(self.simd, simd => {
            for (part, (streams, due)) in self.streams.iter_mut().zip(due.to_le_bytes()).enumerate() {
                streams.next(simd, due).store_array(&mut self.draws.as_chunks_mut().0[part]);
                store(next_numbers(simd, streams, due), &mut self.numbers, part);
            }
        });
    }
}

#[inline(always)]
fn next_numbers<S: fearless_simd::Simd>(simd: S, streams: &mut Streams, due: u8) -> f64x8<S> {
    let whole: f64x8<S> = (streams.next(simd, due) >> UNUSED_BITS).to_float();
    whole * UNIT
}

pub(super) fn lanes_of(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(lane)
    })
}
