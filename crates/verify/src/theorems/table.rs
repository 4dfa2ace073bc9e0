//! A table whose entries move toward a target that contracts.

use std::collections::{BTreeMap, BTreeSet};

use super::{Conclusion, Proof, check_is_one_step, largest};
use crate::{
    Contraction, Error, Fraction, Outcome, Recursion, Sampling, Successor, Verdict, exclude,
    well_formed,
};

/// The mean target of each entry that moves: Tq = Σ chance × (R + γ v(s′)), where v is a mean or a maximum of q.
pub struct Table<'a> {
    recursion: &'a Recursion<'a>,
    /// By entry, its outcomes with their chances in that sum.
    pub targets: BTreeMap<usize, Vec<(Fraction, &'a Outcome)>>,
    /// For each state, the entries of its actions, each with its chance in the mean.
    pub choices: Vec<Vec<(usize, Fraction)>>,
    /// v is this share of the maximum, plus the rest of the mean.
    pub greedy_share: Fraction,
}

impl<'a> Table<'a> {
    /// Checks that the rule is TD(0), Q-learning, SARSA or expected SARSA on a table.
    pub fn new(recursion: &'a Recursion<'a>) -> Result<Self, Error> {
        let Recursion { problem, rule, met, .. } = recursion;
        exclude(problem.features.is_some(), "features")?;
        exclude(
            problem.epsilon.is_some() && rule.successor == Successor::State,
            "exploration for state values",
        )?;
        exclude(
            problem.epsilon.is_some() && problem.sampling != Sampling::Trajectory,
            "exploration with states drawn afresh",
        )?;
        let is_untried = |k: &Outcome| problem.behavior[k.state][k.action].is_zero();
        exclude(
            problem.epsilon.is_some() && problem.outcomes.iter().any(is_untried),
            "exploration that leaves out an action",
        )?;
        check_is_one_step(recursion)?;

        let mut targets: BTreeMap<usize, Vec<_>> = BTreeMap::new();
        for k in met.iter().map(|&outcome| &problem.outcomes[outcome]) {
            let of_action = if rule.successor == Successor::State {
                &problem.target[k.state][k.action]
            } else {
                &Fraction::ONE
            };
            targets
                .entry(rule.row(k.state, k.action))
                .or_default()
                .push((of_action * &k.probability, k));
        }
        let is_whole = |own: &Vec<(Fraction, _)>| {
            own.iter().map(|(chance, _)| chance.clone()).sum::<Fraction>() == Fraction::ONE
        };
        exclude(
            !targets.values().all(is_whole),
            "an action of the target policy that is never taken",
        )?;

        let policy = if rule.successor == Successor::Expected && problem.epsilon.is_none() {
            &problem.target
        } else {
            &problem.behavior
        };
        let choices = |state: usize| {
            let choice = |action: usize| (rule.row(state, action), policy[state][action].clone());
            problem.available(state).into_iter().map(choice).collect()
        };
        let greedy_share = match rule.successor {
            Successor::Greedy => Fraction::ONE,
            _ => problem.epsilon.as_ref().map_or(Fraction::ZERO, |epsilon| Fraction::ONE - epsilon),
        };
        Ok(Self {
            recursion,
            targets,
            choices: (0..problem.states()).map(choices).collect(),
            greedy_share,
        })
    }

    /// Tq at each entry that moves, with the rewards times a factor.
    fn apply(&self, q: &[Fraction], of_rewards: &Fraction) -> Vec<(usize, Fraction)> {
        let value = |choices: &Vec<(usize, Fraction)>| {
            let best = largest(choices.iter().map(|(entry, _)| q[*entry].clone()));
            let mean: Fraction = choices.iter().map(|(entry, chance)| chance * &q[*entry]).sum();
            &self.greedy_share * (best - &mean) + mean
        };
        let values: Vec<Fraction> = self.choices.iter().map(value).collect();
        let term = |(chance, k): &(Fraction, &Outcome)| {
            chance * (of_rewards * &k.reward + &k.discount * &values[k.next])
        };
        self.targets
            .iter()
            .map(|(&entry, outcomes)| (entry, outcomes.iter().map(term).sum()))
            .collect()
    }
}

/// If T without its rewards takes some w > 0 to at most βw with β < 1, it contracts the norm max |q|/w by β.
pub fn contraction(
    table: &Table<'_>,
    witness: &Contraction,
    limit: Option<&[Fraction]>,
) -> Result<Conclusion, Error> {
    let (Recursion { problem, classes, met, rule }, w, mut proof) =
        (table.recursion, &witness.weights, Proof::default());
    let initial = problem.initial();
    well_formed(w.len() == initial.len(), "the witness needs a weight for each entry")?;
    proof.has_one_class(table.recursion)?;
    proof.require(
        classes[0].steps.len() == met.len(),
        "no state is transient, so each entry that moves does so at a positive rate",
    )?;
    let is_weight = |(entry, w): (usize, &Fraction)| {
        if table.targets.contains_key(&entry) { w.is_positive() } else { w.is_zero() }
    };
    proof.require(
        w.iter().enumerate().all(is_weight),
        "w > 0 at the entries that move, and the others keep their first values",
    )?;
    let modulus = largest(
        table.apply(w, &Fraction::ZERO).into_iter().map(|(entry, later)| later / &w[entry]),
    );
    proof.require(modulus < Fraction::ONE, "the mean target contracts the norm max |q|/w")?;

    let theorem = if problem.step.power.is_zero() {
        let ratio =
            |k: &Outcome| &problem.target[k.state][k.action] / &problem.behavior[k.state][k.action];
        let ratios = met.iter().map(|&outcome| ratio(&problem.outcomes[outcome]));
        let largest_ratio =
            if rule.successor == Successor::State { largest(ratios) } else { Fraction::ONE };
        proof.require(
            largest_ratio * &problem.step.scale <= Fraction::ONE,
            "each update is an average of the entry and its target",
        )?;
        if limit.is_none() {
            exclude(
                problem.epsilon.is_some(),
                "exploration with random targets at a constant step",
            )?;
            let theorem =
                "a coupling argument, after Amortila, Precup, Panangaden and Bellemare (2020)";
            return proof.gives(Verdict::Fluctuates, theorem, None);
        }
        let is_sure = |outcomes: &Vec<(Fraction, &Outcome)>| {
            let targets = outcomes
                .iter()
                .map(|(_, k)| (&k.reward, &k.discount, k.discount.is_positive().then_some(k.next)));
            BTreeSet::from_iter(targets).len() == 1
        };
        proof.require(
            rule.successor != Successor::Sampled && table.targets.values().all(is_sure),
            "no target is random",
        )?;
        "Bertsekas and Tsitsiklis (1989)"
    } else {
        proof.has_robbins_monro_steps(&problem.step)?;
        "Tsitsiklis (1994)"
    };

    let Some(q) = limit else { return proof.gives(Verdict::Converges, theorem, None) };
    let stays = |entry: usize| table.targets.contains_key(&entry) || q[entry] == initial[entry];
    proof.require((0..q.len()).all(stays), "the limit has those first values")?;
    // |q − q*| ≤ |Tq − q| / (1 − β), in that norm.
    let residual = largest(
        table
            .apply(q, &Fraction::ONE)
            .into_iter()
            .map(|(entry, target)| (target - &q[entry]).abs() / &w[entry]),
    );
    proof.gives(
        Verdict::Converges,
        theorem,
        Some(largest(w.clone()) * residual / (Fraction::ONE - modulus)),
    )
}
