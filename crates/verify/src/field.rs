//! The mean field of an affine rule, in the directions in which its weights move.

use std::collections::BTreeMap;

use crate::memory::Means;
use crate::rule::{Effect, Memory, Rule, Terms, directions, entry};
use crate::span::{Span, Sparse, add_at, add_scaled};
use crate::{
    Chain, Error, Fraction, Matrix, Outcome, Problem, Sampling, Successor, at_most, exclude,
    well_formed,
};

const MOST_WEIGHTS: usize = 64;

/// A problem whose form has been checked.
pub struct Recursion<'a> {
    /// The problem.
    pub problem: &'a Problem,
    /// The closed classes that a run can get into.
    pub classes: Vec<Chain>,
    /// All the outcomes that it can meet, there and on the way.
    pub(crate) met: Vec<usize>,
    pub(crate) rule: Rule<'a>,
}

/// Every increment lies in a subspace with the basis B, so the weights are x₀ + By. The mean ODE is ẏ = Ay + b.
pub struct Field<'a> {
    /// The recursion.
    pub recursion: &'a Recursion<'a>,
    /// The class that the mean is taken in.
    pub class: &'a Chain,
    /// A.
    pub matrix: Matrix,
    /// b.
    pub offset: Vec<Fraction>,
    /// For each trace that decays, its factor c(k) at each step of the class.
    pub decays: Vec<Vec<Fraction>>,
    pub(crate) span: Span,
    /// For each step of the class, the increment under each next action, with the chance of that.
    increments: Vec<Vec<(Fraction, Terms)>>,
}

impl<'a> Recursion<'a> {
    /// Checks the form of a problem.
    pub fn new(problem: &'a Problem) -> Result<Self, Error> {
        problem.check()?;
        let (classes, met) = Chain::classes(problem)?;
        Ok(Self { problem, classes, rule: Rule::new(problem, &problem.rule, &met)?, met })
    }

    /// Whose features follow an outcome.
    pub fn successor(&self) -> Successor {
        self.rule.successor
    }

    /// Where θ begins in x.
    pub fn theta(&self) -> usize {
        self.rule.theta()
    }

    /// The mean field in one class. A rule with a greedy action is taken to have the one in `greedy` in each state.
    pub fn field(&'a self, class: usize, greedy: &[usize]) -> Result<Field<'a>, Error> {
        let (problem, size) = (self.problem, self.problem.initial().len());
        exclude(problem.epsilon.is_some(), "exploration")?;
        exclude(problem.step.is_local, "a local clock")?;
        at_most(size, MOST_WEIGHTS, "the number of weights")?;
        let class = self
            .classes
            .get(class)
            .ok_or(Error::Malformed("there is no such closed class".into()))?;

        // States on the way into the class move the weights too, so their increments count for the subspace.
        let (mut span, mut effects) = (Span::default(), BTreeMap::new());
        for &outcome in &self.met {
            let variants = self.effects(&problem.outcomes[outcome], greedy)?;
            for (_, effect) in &variants {
                if span.dimension() < size {
                    directions(&effect.increment).for_each(|direction| span.include(&direction));
                }
            }
            effects.insert(outcome, variants);
        }
        let variants: Vec<_> =
            class.steps.iter().filter_map(|step| effects.remove(&step.outcome)).collect();
        let (mean, decays) = self.mean_increment(class, &variants)?;
        let (matrix, offset) = restricted(&mean, &span, &problem.initial());
        let increments = |own: Vec<(Fraction, Effect)>| {
            own.into_iter().map(|(chance, effect)| (chance, effect.increment)).collect()
        };
        Ok(Field {
            recursion: self,
            class,
            matrix,
            offset,
            decays,
            span,
            increments: variants.into_iter().map(increments).collect(),
        })
    }

    /// What the rule can do at an outcome, each with its chance. Only the increment may read the next action, so that
    /// action is independent of all that it is multiplied by.
    fn effects(
        &self,
        outcome: &Outcome,
        greedy: &[usize],
    ) -> Result<Vec<(Fraction, Effect)>, Error> {
        let actions = match self.rule.successor {
            _ if outcome.ends => vec![(0, Fraction::ONE)],
            Successor::State | Successor::Expected => vec![(0, Fraction::ONE)],
            Successor::Sampled => {
                self.problem.behavior[outcome.next].iter().cloned().enumerate().collect()
            }
            Successor::Greedy => {
                let is_there = greedy
                    .get(outcome.next)
                    .is_some_and(|own| self.problem.available(outcome.next).contains(own));
                well_formed(is_there, "the witness needs a greedy action for each state")?;
                vec![(greedy[outcome.next], Fraction::ONE)]
            }
        };
        let mut effects: Vec<(Fraction, Effect)> = Vec::new();
        for (action, chance) in actions.into_iter().filter(|(_, chance)| chance.is_positive()) {
            let effect = self.rule.effect(outcome, action)?;
            let differs = |(_, other): &(_, Effect)| {
                other.lookbacks != effect.lookbacks || other.traces != effect.traces
            };
            exclude(effects.first().is_some_and(differs), "memory of the next action")?;
            effects.push((chance, effect));
        }
        Ok(effects)
    }

    /// h(x) = Σ p(k) H(x, k, z̄(s)) over the steps k of a class, and the decays of the traces z.
    fn mean_increment(
        &self,
        class: &Chain,
        variants: &[Vec<(Fraction, Effect)>],
    ) -> Result<(Terms, Vec<Vec<Fraction>>), Error> {
        // The short numbers are added up before they meet the long ones.
        let mut by_memory: BTreeMap<(Memory, usize), Terms> = BTreeMap::new();
        for (step, variants) in class.steps.iter().zip(variants) {
            for (share, effect) in variants {
                let chance = &step.chance * share;
                for (&(index, mut monomial), coefficient) in &effect.increment {
                    let sum = by_memory
                        .entry((std::mem::take(&mut monomial.memory), step.from))
                        .or_default();
                    add_at(sum, (index, monomial), &chance * coefficient);
                }
            }
        }
        let left: Vec<&Effect> = variants.iter().map(|own| &own[0].1).collect();
        let is_redrawn = self.problem.sampling != Sampling::Trajectory;
        let mut means = Means::new(class, &left, self.rule.feature_span.basis.keys().copied())?;
        for &(memory, _) in by_memory.keys() {
            exclude(
                is_redrawn && memory != Memory::default(),
                "memory, if each state is drawn afresh",
            )?;
            means.find(memory, 0)?;
        }
        let mut mean = Terms::new();
        for ((memory, node), terms) in &by_memory {
            add_scaled(&mut mean, &means.known[memory][*node], terms);
        }
        let total: Fraction = means.known[&Memory::default()].iter().cloned().sum();
        mean.values_mut().for_each(|coefficient| *coefficient = &*coefficient / &total);
        Ok((mean, means.decays))
    }
}

/// An affine function of x with values in the span, as Gy + g.
fn restricted(function: &Terms, span: &Span, initial: &[Fraction]) -> (Matrix, Vec<Fraction>) {
    let (mut rows, mut offset) = (Vec::new(), Vec::new());
    for &pivot in span.basis.keys() {
        let (mut slopes, mut at_first) = (Sparse::new(), Fraction::ZERO);
        for ((_, monomial), coefficient) in entry(function, pivot) {
            at_first +=
                monomial.weight.map_or(&Fraction::ONE, |weight| &initial[weight]) * coefficient;
            slopes.extend(monomial.weight.map(|weight| (weight, coefficient.clone())));
        }
        rows.push(span.restrict(&slopes));
        offset.push(at_first);
    }
    (Matrix(rows), offset)
}

impl Field<'_> {
    /// The length of y.
    pub fn size(&self) -> usize {
        self.span.dimension()
    }

    /// x₀ + By.
    pub fn weights(&self, y: &[Fraction]) -> Vec<Fraction> {
        let mut x = self.recursion.problem.initial();
        for (along, y) in self.span.basis.values().zip(y) {
            along.iter().for_each(|(&index, entry)| x[index] += y * entry);
        }
        x
    }

    /// The y of some weights x₀ + By.
    pub fn coordinates(&self, x: &[Fraction]) -> Vec<Fraction> {
        let initial = self.recursion.problem.initial();
        self.span.basis.keys().map(|&pivot| &x[pivot] - &initial[pivot]).collect()
    }

    /// The increment Gy + g at each step of the class, if the chain of the states is all the noise that there is.
    pub fn increments(&self) -> Result<Vec<(Matrix, Vec<Fraction>)>, Error> {
        let (initial, mut all) = (self.recursion.problem.initial(), Vec::new());
        for variants in &self.increments {
            let [(_, increment)] = &variants[..] else {
                return Err(Error::NotCovered("a next action at a constant step".into()));
            };
            exclude(
                increment.keys().any(|(_, own)| own.memory != Memory::default()),
                "memory at a constant step",
            )?;
            all.push(restricted(increment, &self.span, &initial));
        }
        Ok(all)
    }
}
