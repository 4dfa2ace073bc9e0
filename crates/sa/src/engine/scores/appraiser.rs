//! A queue of policies that are to be evaluated. An ε-greedy one that comes again is not evaluated again.

use std::collections::HashMap;
use std::rc::Rc;

use meanpath_linalg::vector;

use super::evaluator::Evaluator;
use crate::Exploration;
use crate::engine::lanes::{LANES, Lanes, largest};

/// The queue is worked off once it takes so many bytes.
const MOST_BYTES: usize = 1 << 24;

/// For each state, a bit for each of its best actions.
type Best = Rc<[u32]>;

/// What a policy's value can be had for, once it is evaluated.
#[derive(Clone, Copy)]
pub(super) struct Ticket(usize);

enum Policy {
    EpsilonGreedy(Best, f64),
    /// The chance of each pair.
    Any(Vec<f64>),
}

struct Waiting {
    policy: Policy,
    ticket: Ticket,
    /// Whether it takes every action, and its run. Policies that are alike in these take much the same pairs.
    kind: (bool, usize),
}

pub(super) struct Appraiser<'a> {
    evaluator: &'a Evaluator<'a>,
    /// By the best actions, the ticket for each ε that they came with.
    known: HashMap<Best, Vec<(f64, Ticket)>>,
    queue: Vec<Waiting>,
    bytes: usize,
    values: Vec<f64>,
}

impl<'a> Appraiser<'a> {
    pub(super) fn new(evaluator: &'a Evaluator<'a>) -> Self {
        Self { evaluator, known: HashMap::new(), queue: Vec::new(), bytes: 0, values: Vec::new() }
    }

    /// Notes down the policies that a run makes of its preferences for the pairs.
    pub(super) fn submit(
        &mut self,
        run: usize,
        preferences: &[f64],
        policies: &[Exploration],
    ) -> Vec<Ticket> {
        if self.bytes > MOST_BYTES {
            self.evaluate_all();
        }
        let (best, mut tickets) = (self.best_actions(preferences), Vec::new());
        for &policy in policies {
            let next = Ticket(self.values.len());
            let (policy, takes_all) = match (policy, &best) {
                (Exploration::EpsilonGreedy(epsilon), Some(best)) => {
                    let known = self.known.entry(best.clone()).or_default();
                    if let Some(&(_, ticket)) = known.iter().find(|(own, _)| *own == epsilon) {
                        tickets.push(ticket);
                        continue;
                    }
                    known.push((epsilon, next));
                    self.bytes += size_of_val(&**best);
                    (Policy::EpsilonGreedy(best.clone(), epsilon), epsilon > 0.0)
                }
                _ => {
                    self.bytes += size_of_val(preferences);
                    (Policy::Any(policy.chances(self.evaluator.mdp, preferences)), true)
                }
            };
            self.queue.push(Waiting { policy, ticket: next, kind: (takes_all, run) });
            self.values.push(f64::NAN);
            tickets.push(next);
        }
        tickets
    }

    /// None if there are more actions than bits.
    fn best_actions(&self, preferences: &[f64]) -> Option<Best> {
        let available = self.evaluator.available.as_ref()?;
        let (actions, mut all) = (self.evaluator.mdp.actions(), vec![0; available.len()]);
        // A count that the compiler knows turns the loops into straight-line code.
        match actions {
            2 => mark_best(preferences, 2, available, &mut all),
            4 => mark_best(preferences, 4, available, &mut all),
            6 => mark_best(preferences, 6, available, &mut all),
            _ => mark_best(preferences, actions, available, &mut all),
        }
        Some(all.into())
    }

    pub(super) fn evaluate_all(&mut self) {
        let mut queue = std::mem::take(&mut self.queue);
        queue.sort_by_key(|waiting| waiting.kind);
        let mut chances = vec![Lanes::default(); self.evaluator.mdp.pairs()];
        for batch in queue.chunks(LANES) {
            chances.fill(Lanes::default());
            for lane in 0..LANES {
                self.write_chances(&batch[lane.min(batch.len() - 1)].policy, lane, &mut chances);
            }
            for (waiting, value) in batch.iter().zip(self.evaluator.values(&chances)) {
                self.values[waiting.ticket.0] = value;
            }
        }
        self.known.clear();
        self.bytes = 0;
    }

    /// Writes the chances that are not 0 into one lane.
    fn write_chances(&self, policy: &Policy, lane: usize, chances: &mut [Lanes]) {
        let (best, epsilon) = match policy {
            Policy::EpsilonGreedy(best, epsilon) => (best, *epsilon),
            Policy::Any(own) => {
                return chances.iter_mut().zip(own).for_each(|(all, own)| all.0[lane] = *own);
            }
        };
        let available = self.evaluator.available.iter().flatten();
        for ((chances, &best), &has) in
            chances.chunks_exact_mut(self.evaluator.mdp.actions()).zip(&**best).zip(available)
        {
            let even = epsilon / f64::from(has.count_ones());
            let favored = even + (1.0 - epsilon) / f64::from(best.count_ones());
            let mut taken = if epsilon > 0.0 { has } else { best };
            while taken != 0 {
                let action = taken.trailing_zeros();
                chances[action as usize].0[lane] =
                    if best >> action & 1 == 1 { favored } else { even };
                taken &= taken - 1;
            }
        }
    }

    pub(super) fn value(&self, ticket: Ticket) -> f64 {
        self.values[ticket.0]
    }
}

#[inline(always)]
fn mark_best(preferences: &[f64], actions: usize, available: &[u32], all: &mut [u32]) {
    let every_action = u32::MAX >> (32 - actions);
    for ((values, &has), best) in preferences.chunks_exact(actions).zip(available).zip(all) {
        let largest = match has == every_action {
            true => largest(values),
            false => {
                vector::max((0..actions).filter(|own| has >> own & 1 == 1).map(|own| values[own]))
            }
        };
        for (action, &value) in values.iter().enumerate() {
            *best |= u32::from(value == largest) << action;
        }
        *best = if *best & has == 0 { has } else { *best & has };
    }
}
