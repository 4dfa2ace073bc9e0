//! The mean of the memory in each state.
//!
//! A product z of things that one step leaves is, at the next step, a linear function of such products. So the means
//! z̄(s) = E[z; S = s] obey z̄ = M₁ᵀz̄ + E[input; S = s], where M₁ has the factor c(k) by which z takes up itself.

use std::collections::{BTreeMap, BTreeSet};

use crate::rule::{Effect, Memory, entry};
use crate::{Chain, Error, Fraction, Matrix, at_most, exclude};

const MOST_DEPTH: usize = 100;
const MOST_DECAYS: usize = 8;

pub(crate) struct Means<'a> {
    chain: &'a Chain,
    /// What each step leaves.
    effects: &'a [&'a Effect],
    /// The entries that a trace can have.
    entries: BTreeSet<usize>,
    /// All on one scale, which keeps them nearly whole.
    pub(crate) known: BTreeMap<Memory, Vec<Fraction>>,
    /// For each trace that takes up itself, c(k) at each step.
    pub(crate) decays: Vec<Vec<Fraction>>,
}

impl<'a> Means<'a> {
    /// The mean of the empty product is the stationary law.
    pub(crate) fn new(
        chain: &'a Chain,
        effects: &'a [&'a Effect],
        pivots: impl Iterator<Item = usize>,
    ) -> Result<Self, Error> {
        let known = BTreeMap::from([(Memory::default(), chain.masses()?)]);
        Ok(Self { chain, effects, entries: pivots.chain([0]).collect(), known, decays: Vec::new() })
    }

    /// Finds the mean of a product together with the other entries of its trace, and first those that it takes in.
    pub(crate) fn find(&mut self, wanted: Memory, depth: usize) -> Result<(), Error> {
        if self.known.contains_key(&wanted) {
            return Ok(());
        }
        exclude(depth > MOST_DEPTH, "traces that take in each other")?;
        let renewals = self.renewals(wanted);
        let mut decay = vec![Fraction::ZERO; self.effects.len()];
        let is_own =
            |memory: &Memory| (memory.lookbacks, memory.trace) == (wanted.lookbacks, wanted.trace);
        for (number, (product, at_steps)) in renewals.iter().enumerate() {
            for (decay, terms) in decay.iter_mut().zip(at_steps) {
                let own = terms.get(product).cloned().unwrap_or_default();
                let is_mixed = terms.keys().any(|memory| is_own(memory) && memory != product);
                exclude(
                    is_mixed || (number > 0 && own != *decay),
                    "a trace whose decay is no number",
                )?;
                *decay = own;
                for &input in terms.keys().filter(|memory| !is_own(memory)) {
                    self.find(input, depth + 1)?;
                }
            }
        }

        let mut means = Matrix::zeros(self.chain.nodes, renewals.len());
        for (column, (_, at_steps)) in renewals.iter().enumerate() {
            for (step, terms) in self.chain.steps.iter().zip(at_steps) {
                let inputs = terms.iter().filter(|(memory, _)| !is_own(memory));
                let input: Fraction = inputs
                    .map(|(memory, factor)| factor * &step.chance * &self.known[memory][step.from])
                    .sum();
                step.to.iter().for_each(|(to, share)| means[(*to, column)] += share * &input);
            }
        }
        if decay.iter().any(|factor| !factor.is_zero()) {
            at_most(self.decays.len() + 1, MOST_DECAYS, "the number of traces")?;
            let system =
                Matrix::identity(self.chain.nodes).minus(&self.chain.kernel(&decay).transpose());
            let denominator;
            (means, denominator) =
                system.solve(&means)?.ok_or(Error::Fails("the traces have a mean".into()))?;
            self.known.values_mut().flatten().for_each(|mean| *mean = &*mean * &denominator);
            self.decays.push(decay);
        }
        self.known.extend(renewals.into_keys().zip(means.transpose().0));
        Ok(())
    }

    /// For a product and the other entries of its trace, what each step makes of them, in terms of the memory before it.
    fn renewals(&self, wanted: Memory) -> BTreeMap<Memory, Vec<BTreeMap<Memory, Fraction>>> {
        let renewal = |product: Memory, effect: &Effect| {
            let factors =
                effect.lookbacks.iter().filter(|(number, _)| product.lookbacks >> *number & 1 == 1);
            let factor = factors.fold(Fraction::ONE, |factor, (_, value)| factor * value);
            match product.trace {
                _ if factor.is_zero() => BTreeMap::new(),
                None => BTreeMap::from([(Memory::default(), factor)]),
                Some(trace) => entry(&effect.traces[&trace], product.entry)
                    .map(|((_, own), c)| (own.memory, c * &factor))
                    .collect(),
            }
        };
        let mut renewals = BTreeMap::new();
        for &entry in &self.entries {
            let product = Memory { entry, ..wanted };
            let at_steps: Vec<_> =
                self.effects.iter().map(|effect| renewal(product, effect)).collect();
            if product == wanted
                || (wanted.trace.is_some() && at_steps.iter().any(|terms| !terms.is_empty()))
            {
                renewals.insert(product, at_steps);
            }
        }
        renewals
    }
}
