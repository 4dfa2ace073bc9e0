//! Start values by removing the states one by one, as Grassmann, Taksar and Heyman do.
//!
//! Every policy's chain lies within the graph of all actions. So the order, and the *cells* that each removal
//! adds to, are planned once. A state hands what it has on to those that lead to it, and at last the start has it all.
//! A state that cannot be left when its turn comes is a *trap*: the last of a set in which the policy stays for ever.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use fearless_simd::f64x8;
use fearless_simd::prelude::*;
use meanpath_markov::Mdp;

use super::NO_SCORE;
use super::evaluator::{Evaluator, Move};
use crate::engine::lanes::{Fused, LANES, Lanes};
use crate::engine::simd::vectorized;

/// The cells of a state's ledger: its chance of leaking, and the rewards until it moves on. If there are traps, also
/// the steps until then, and what the traps that it falls into pay.
const LEAK: usize = 0;
const GAIN: usize = 1;
const TIME: usize = 2;
const TRAPPED: usize = 3;

/// A state that is left more rarely than this is a trap. Rewards can still be divided by it.
const NO_EXIT: f64 = 1e-200;

pub(super) struct Elimination {
    /// How many cells each state's ledger has. The ledgers come first, with that of the start last.
    ledger: usize,
    cells: usize,
    /// The cell of each move, and of each way from the start with its chance.
    of_moves: Vec<u32>,
    starts: Vec<(u32, f64)>,
    removals: Vec<Removal>,
}

struct Removal {
    /// The cells of the state's ledger, and then of its ways out.
    own: Vec<u32>,
    /// For each state that leads to it, the cell of that way, and then the cells that `own` are added to.
    heirs: Vec<u32>,
}

/// The graph as it shrinks.
struct Graph {
    /// For each state, where it leads, each with the cell of that way.
    ways: Vec<Vec<(u32, u32)>>,
    sources: Vec<Vec<u32>>,
    cells: u32,
    /// The cell of all ways from a state to itself, which nothing reads.
    loops: u32,
}

impl Graph {
    /// The cell of a way, which is added if it is new.
    fn cell(&mut self, from: u32, to: u32) -> u32 {
        if from == to {
            return self.loops;
        }
        let ways = &mut self.ways[from as usize];
        let place = ways.binary_search_by_key(&to, |&(own, _)| own).unwrap_or_else(|place| {
            ways.insert(place, (to, self.cells));
            self.sources[to as usize].push(from);
            self.cells += 1;
            place
        });
        ways[place].1
    }

    /// About the multiplications that removing a state takes.
    fn cost(&self, state: u32) -> usize {
        self.sources[state as usize].len() * (self.ways[state as usize].len() + 1)
    }

    fn remove(&mut self, state: u32, ledger: u32) -> Removal {
        let ways = std::mem::take(&mut self.ways[state as usize]);
        let ledger_of = |state: u32| state * ledger..(state + 1) * ledger;
        let mut heirs = Vec::new();
        for source in std::mem::take(&mut self.sources[state as usize]) {
            heirs.push(self.cell(source, state));
            self.ways[source as usize].retain(|&(to, _)| to != state);
            heirs.extend(ledger_of(source));
            heirs.extend(ways.iter().map(|&(to, _)| self.cell(source, to)));
        }
        for &(to, _) in &ways {
            self.sources[to as usize].retain(|&source| source != state);
        }
        Removal { own: ledger_of(state).chain(ways.iter().map(|&(_, cell)| cell)).collect(), heirs }
    }
}

impl Elimination {
    /// The cheapest state goes first. None if that seems to take more than the `affordable` multiplications.
    pub(super) fn plan(
        mdp: &Mdp,
        moves: &[Move],
        has_traps: bool,
        affordable: usize,
    ) -> Option<Self> {
        let (start, ledger) = (mdp.states() as u32, if has_traps { 4 } else { 2 });
        let (nodes, loops) = (mdp.states() + 1, (start + 1) * ledger);
        if moves.len() > affordable {
            return None;
        }
        let mut graph = Graph {
            ways: vec![Vec::new(); nodes],
            sources: vec![Vec::new(); nodes],
            cells: loops + 1,
            loops,
        };
        let of_moves = moves.iter().map(|own| graph.cell(own.from, own.to)).collect();
        let first = (0..start).zip(mdp.start()).filter(|(_, chance)| **chance > 0.0);
        let starts = first.map(|(state, &chance)| (graph.cell(start, state), chance)).collect();

        let mut queue: BinaryHeap<_> =
            (0..start).map(|state| Reverse((graph.cost(state), state))).collect();
        let (mut removals, mut is_removed, mut spent) = (Vec::new(), vec![false; nodes], 0);
        is_removed[start as usize] = true;
        while let Some(Reverse((cost, state))) = queue.pop() {
            if is_removed[state as usize] || cost != graph.cost(state) {
                continue;
            }
            // Were the rest to lead everywhere, each removal would be a little cheaper than the last.
            if spent + cost * (mdp.states() - removals.len()) / 3 > affordable {
                return None;
            }
            let mut neighbors = graph.sources[state as usize].clone();
            neighbors.extend(graph.ways[state as usize].iter().map(|&(to, _)| to));
            removals.push(graph.remove(state, ledger));
            is_removed[state as usize] = true;
            spent += cost;
            queue.extend(
                neighbors.into_iter().map(|neighbor| Reverse((graph.cost(neighbor), neighbor))),
            );
        }
        Some(Self {
            ledger: ledger as usize,
            cells: graph.cells as usize,
            of_moves,
            starts,
            removals,
        })
    }

    pub(super) fn values(&self, evaluator: &Evaluator<'_>, chances: &[Lanes]) -> [f64; LANES] {
        let (mdp, mut cells) = (evaluator.mdp, vec![Lanes::default(); self.cells]);
        vectorized!(evaluator.simd, simd => {
            self.fill(simd, evaluator, chances, &mut cells);
            for removal in &self.removals {
                self.remove(simd, removal, mdp.is_average(), &mut cells);
            }
        });
        let of_start = &cells[mdp.states() * self.ledger..][..self.ledger];
        std::array::from_fn(|lane| match of_start.get(TRAPPED).map(|trapped| trapped.0[lane]) {
            Some(average) if mdp.is_average() => average,
            Some(chance) if chance > 0.0 => NO_SCORE,
            _ => of_start[GAIN].0[lane],
        })
    }

    #[inline(always)]
    fn fill<S: Simd>(
        &self,
        simd: S,
        evaluator: &Evaluator<'_>,
        chances: &[Lanes],
        cells: &mut [Lanes],
    ) {
        let actions = evaluator.mdp.actions();
        let of_states = chances.chunks_exact(actions).zip(evaluator.yields.chunks_exact(actions));
        for (ledger, (chances, yields)) in cells.chunks_exact_mut(self.ledger).zip(of_states) {
            let [mut leak, mut gain] = [f64x8::splat(simd, 0.0); 2];
            for (chance, own) in chances.iter().zip(yields) {
                leak = chance.load(simd).fused_mul_add(own.leak, leak);
                gain = chance.load(simd).fused_mul_add(own.reward, gain);
            }
            ledger[LEAK].store(leak);
            ledger[GAIN].store(gain);
            if let Some(time) = ledger.get_mut(TIME) {
                *time = Lanes([1.0; LANES]);
            }
        }
        for (own, &cell) in evaluator.moves.iter().zip(&self.of_moves) {
            let cell = &mut cells[cell as usize];
            cell.store(
                chances[own.pair as usize].load(simd).fused_mul_add(own.weight, cell.load(simd)),
            );
        }
        for &(cell, chance) in &self.starts {
            cells[cell as usize] = Lanes([chance; LANES]);
        }
    }

    #[inline(always)]
    fn remove<S: Simd>(
        &self,
        simd: S,
        Removal { own, heirs }: &Removal,
        is_average: bool,
        cells: &mut [Lanes],
    ) {
        let (first, one) = (own[0] as usize, f64x8::splat(simd, 1.0));
        let mut exit = cells[first + LEAK].load(simd);
        for &way in &own[self.ledger..] {
            exit += cells[way as usize].load(simd);
        }
        let is_trap = exit.simd_lt(NO_EXIT);
        if self.ledger > TRAPPED {
            // A trap is left at once, for its average reward or for a mark that the policy never ends.
            let ledger = &mut cells[first..][..self.ledger];
            let pays =
                if is_average { ledger[GAIN].load(simd) / ledger[TIME].load(simd) } else { one };
            ledger[TRAPPED].store(is_trap.select(pays, ledger[TRAPPED].load(simd)));
            ledger[LEAK].store(is_trap.select(one, ledger[LEAK].load(simd)));
        }
        let visits = one / is_trap.select(one, exit);
        for heir in heirs.chunks_exact(1 + own.len()) {
            let factor = cells[heir[0] as usize].load(simd) * visits;
            for (&from, &to) in own.iter().zip(&heir[1..]) {
                let sum = factor
                    .fused_mul_add(cells[from as usize].load(simd), cells[to as usize].load(simd));
                cells[to as usize].store(sum);
            }
        }
    }
}
