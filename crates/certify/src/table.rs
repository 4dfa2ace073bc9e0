//! The norm in which a table's target contracts, and its fixed point, both by value iteration.

use meanpath_linalg::vector;
use meanpath_verify::theorems::{self, Table};
use meanpath_verify::{Contraction, Error, Fraction, Recursion, Witness};

use crate::Found;
use crate::numbers::{ALL_DIGITS, decimals, float, floats};

/// The most terms that an iteration adds up. A limit that has not settled by then is claimed less sharply.
const MOST_WORK: usize = 20_000_000;

pub(crate) fn contraction(recursion: &Recursion<'_>) -> Result<Found, Error> {
    let (problem, table) = (recursion.problem, Table::new(recursion)?);
    let (target, initial) = (Target::new(&table), problem.initial());
    let moves = Vec::from_iter(
        (0..initial.len()).map(|entry| f64::from(table.targets.contains_key(&entry))),
    );
    // Without a discount, the weights are the longest mean times until an episode ends.
    let is_discounted = problem.outcomes.iter().all(|k| k.discount < Fraction::ONE);
    let weights = if is_discounted { moves } else { target.fixed_point(moves, |_| 1.0) };
    let witness = Contraction { weights: decimals(&weights, ALL_DIGITS)? };

    let mut limit = decimals(&target.fixed_point(floats(&initial), |reward| reward), 15)?;
    for (entry, first) in
        initial.into_iter().enumerate().filter(|(entry, _)| !table.targets.contains_key(entry))
    {
        limit[entry] = first;
    }
    let check = |limit: Option<Vec<Fraction>>| {
        let conclusion = theorems::contraction(&table, &witness, limit.as_deref())?;
        Ok(Found { witness: Witness::Contraction(witness.clone()), conclusion, limit })
    };
    check(Some(limit)).or_else(|_: Error| check(None))
}

/// A [`Table`] in floats.
struct Target {
    terms: Vec<Term>,
    choices: Vec<Vec<(usize, f64)>>,
    greedy_share: f64,
}

struct Term {
    entry: usize,
    chance: f64,
    reward: f64,
    discount: f64,
    next: usize,
}

impl Target {
    fn new(table: &Table<'_>) -> Self {
        let mut terms = Vec::new();
        for (&entry, outcomes) in &table.targets {
            for (chance, k) in outcomes {
                let [chance, reward, discount] = [chance, &k.reward, &k.discount].map(float);
                terms.push(Term { entry, chance, reward, discount, next: k.next });
            }
        }
        let choices = table
            .choices
            .iter()
            .map(|own| own.iter().map(|(entry, chance)| (*entry, float(chance))).collect());
        Self { terms, choices: choices.collect(), greedy_share: float(&table.greedy_share) }
    }

    fn fixed_point(&self, mut q: Vec<f64>, reward: impl Fn(f64) -> f64) -> Vec<f64> {
        for _ in 0..MOST_WORK / (self.terms.len() + q.len()) {
            let value = |choices: &Vec<(usize, f64)>| {
                let best =
                    choices.iter().map(|&(entry, _)| q[entry]).reduce(f64::max).unwrap_or(0.0);
                let mean: f64 = choices.iter().map(|&(entry, chance)| chance * q[entry]).sum();
                self.greedy_share * best + (1.0 - self.greedy_share) * mean
            };
            let (values, before) = (Vec::from_iter(self.choices.iter().map(value)), q.clone());
            for terms in self.terms.chunk_by(|a, b| a.entry == b.entry) {
                q[terms[0].entry] = terms
                    .iter()
                    .map(|k| k.chance * (reward(k.reward) + k.discount * values[k.next]))
                    .sum();
            }
            if vector::distance(&q, &before) <= f64::EPSILON * vector::norm(&q) {
                break;
            }
        }
        q
    }
}
