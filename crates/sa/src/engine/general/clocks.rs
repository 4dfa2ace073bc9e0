//! The step sizes in each lane.

use std::ops::Range;

use super::plan::{COIN, COUNT, Plan};
use crate::engine::columns::{Column, Indices};
use crate::rule::{Block, Variable};
use crate::{Clock, Layout, Learner, Pace, Recursion, Role, Settings};

pub(super) struct Clocks<'a> {
    learner: &'a Learner,
    layout: Layout,
    plan: &'a Plan,
    /// Each case, with its lanes.
    cases: Vec<(&'a Settings, Range<usize>)>,
    /// The registers of all step sizes.
    paces: Vec<(Pace, usize)>,
    /// Whether any of them changes, or the count is read.
    is_ticking: bool,
    /// The lanes on a local clock.
    local: Vec<LocalClock<'a>>,
    /// By block, whether it is written after tails and after heads.
    is_written: Vec<[bool; 2]>,
}

struct LocalClock<'a> {
    lane: usize,
    settings: &'a Settings,
    /// The updates of each entry of x.
    visits: Vec<u64>,
}

impl<'a> Clocks<'a> {
    pub(super) fn new(learner: &'a Learner, plan: &'a Plan, lanes: &[&'a Settings]) -> Self {
        let layout = learner.layout();
        let mut paces = plan.paces.clone();
        for (place, block) in layout.places().iter().zip(&plan.blocks) {
            if let Role::Weights(pace) = place.role {
                paces.push((pace, block.step));
            }
        }
        let (mut cases, mut first) = (Vec::new(), 0);
        for alike in lanes.chunk_by(|a, b| std::ptr::eq(*a, *b)) {
            cases.push((alike[0], first..first + alike.len()));
            first += alike.len();
        }
        let changes = |settings: &&Settings| {
            settings.average
                || paces.iter().any(|&(pace, _)| !settings.schedule_of(pace).is_constant())
        };
        let mut local = Vec::new();
        for (lane, &settings) in
            lanes.iter().enumerate().filter(|(_, own)| own.clock == Clock::Local)
        {
            local.push(LocalClock { lane, settings, visits: vec![0; layout.dimension()] });
        }
        let is_written =
            |(block, _)| [false, true].map(|coin| learner.compiled().writes(block, coin));
        Self {
            learner,
            plan,
            cases,
            is_ticking: lanes.iter().any(changes)
                || learner.expansion().variables.contains(&Variable::Count),
            paces,
            local,
            is_written: layout.blocks().map(is_written).collect(),
            layout,
        }
    }

    /// Sets the registers for the step after `count` others.
    pub(super) fn tell(&self, count: u64, registers: &mut [Column]) {
        if count > 0 && !self.is_ticking {
            return;
        }
        registers[COUNT] = Column::splat(count as f64);
        for (settings, lanes) in &self.cases {
            let time = settings.time(count);
            for &(pace, register) in &self.paces {
                registers[register].0[lanes.clone()].fill(time.step(pace));
            }
        }
    }

    /// Counts an update of these rows of a table, and gives the lanes on a local clock its step sizes.
    pub(super) fn count_visits(&mut self, rows: &Indices, registers: &mut [Column]) {
        for LocalClock { lane, settings, visits } in &mut self.local {
            let entry =
                self.learner.features().row(rows[*lane] as usize).next().map(|(entry, _)| entry);
            let (coin, mut leader) = (registers[COIN].0[*lane] as usize, None);
            for ((block, place), planned) in self.layout.blocks().zip(&self.plan.blocks) {
                let entry = if place.is_number() { Some(0) } else { entry };
                let (Role::Weights(pace), Some(entry), true) =
                    (place.role, entry, self.is_written[block.0][coin])
                else {
                    continue;
                };
                let visits = &mut visits[place.weights.start + entry];
                let own = std::mem::replace(visits, *visits + 1);
                if block == Block::MAIN {
                    leader = Some(own);
                }
                // A number beside a table counts as the entry that is updated.
                let count = leader.filter(|_| place.is_number()).unwrap_or(own);
                registers[planned.step].0[*lane] = settings.time(count).step(pace);
            }
        }
    }
}
