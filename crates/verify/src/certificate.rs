//! What a certificate says. A key that is not listed here is refused, so nothing can be present unseen.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{Error, Fraction, Matrix, at_most, well_formed};

/// The version of the format.
pub const FORMAT: u32 = 1;

const MOST_STATES: usize = 128;
const MOST_ACTIONS: usize = 32;
const MOST_OUTCOMES: usize = 10_000;
const MOST_WEIGHTS: usize = 1024;

/// A claim about a problem, with what it takes to check that.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Certificate {
    /// [`FORMAT`].
    pub format: u32,
    /// What is assumed.
    pub problem: Problem,
    /// What follows.
    pub claim: Claim,
    /// Why.
    pub witness: Witness,
}

/// A rule at work on a finite decision process.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Problem {
    /// The model. A state has the actions that appear here.
    pub outcomes: Vec<Outcome>,
    /// The chance that an episode begins in each state.
    pub start: Vec<Fraction>,
    /// μ, with a row for each state.
    pub behavior: Vec<Vec<Fraction>>,
    /// π.
    pub target: Vec<Vec<Fraction>>,
    /// If it is given, both policies are ε-greedy in the weights, and μ is what they follow with the chance ε.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub epsilon: Option<Fraction>,
    /// Where the states come from.
    pub sampling: Sampling,
    /// A row for each state or, if the rule learns action values, for each pair. Without them, it learns a table.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub features: Option<Vec<Vec<Fraction>>>,
    /// Its lines.
    pub rule: Vec<String>,
    /// The numbers that it reads by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub settings: BTreeMap<String, Fraction>,
    /// Those that have a value for each state.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub per_state: BTreeMap<String, Vec<Fraction>>,
    /// Its weights. Together, in this order, they are x.
    pub blocks: Vec<Block>,
    /// α.
    pub step: Schedule,
}

/// One thing that an action can lead to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Outcome {
    /// The state left.
    pub state: usize,
    /// The action taken.
    pub action: usize,
    /// The state entered.
    pub next: usize,
    /// Given the state and the action.
    pub probability: Fraction,
    /// R.
    pub reward: Fraction,
    /// γ.
    pub discount: Fraction,
    /// Whether the episode ends. Then γ and the next features are 0, and the run goes on from the start.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ends: bool,
}

/// Where the states come from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sampling {
    /// One after the other.
    Trajectory,
    /// Afresh at each step, from the stationary law of μ.
    Stationary,
    /// Afresh at each step, from this law.
    States(Vec<Fraction>),
}

/// Weights that a line `name += …` moves.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Block {
    /// The name.
    pub name: String,
    /// Whether it is one number, and no vector with an entry for each feature.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_number: bool,
    /// Its first values.
    pub initial: Vec<Fraction>,
}

/// α = scale / (n + offset)^power, from n = 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    /// The numerator.
    pub scale: Fraction,
    /// What is added to n.
    pub offset: Fraction,
    /// 0 for a constant step.
    pub power: Fraction,
    /// Whether n counts the updates of each weight by itself.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_local: bool,
}

/// What the weights do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Claim {
    /// In a word.
    pub verdict: Verdict,
    /// Where they converge to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<Limit>,
}

/// What can be claimed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// The weights tend to one point, with probability 1.
    Converges,
    /// At a constant step, they forget their start and settle into a law with a finite variance.
    Fluctuates,
    /// The mean ODE is stable, but at this constant step the second moment grows from some start.
    StepTooLarge,
    /// The mean ODE, which falling steps follow, has solutions that grow exponentially.
    Diverges,
}

/// A point, to some accuracy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limit {
    /// All of x.
    pub weights: Vec<Fraction>,
    /// The most by which any is off.
    pub within: Fraction,
}

/// The objects of a proof. The function of the same name in [`theorems`](crate::theorems) says what each must meet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs)]
pub enum Witness {
    Hurwitz(Hurwitz),
    Growth(Growth),
    Moments(Moments),
    Contraction(Contraction),
    Cones(Cones),
}

/// That the mean ODE is stable.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hurwitz {
    /// P.
    pub lyapunov: Matrix,
    /// How tame the traces are.
    #[serde(default)]
    pub traces: Traces,
}

/// That the traces have some property.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Traces {
    /// Which.
    pub have: Tameness,
    /// For each trace that decays, a positive number w for each state of the class.
    pub potentials: Vec<Vec<Fraction>>,
}

/// What a trace can have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs)]
pub enum Tameness {
    #[default]
    Bound,
    Variance,
    Mean,
}

/// That the mean ODE grows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Growth {
    /// The closed class in which it does, by its position.
    pub class: usize,
    /// P.
    pub lyapunov: Matrix,
    /// σ, which the rate of growth exceeds.
    pub shift: Fraction,
    /// A y with yᵀPy > 0.
    pub direction: Vec<Fraction>,
    /// For a rule with a greedy action, that of each state along the way.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub greedy: Vec<usize>,
    /// That the traces have a mean.
    pub traces: Traces,
}

/// What the second moment does at a constant step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Moments {
    /// The closed class, by its position.
    pub class: usize,
    /// X(s), for each of its states.
    pub matrices: Vec<Matrix>,
    /// Given if the moment grows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub growth: Option<MomentGrowth>,
}

/// That the step is to blame.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MomentGrowth {
    /// A y with yᵀX(s)y < 0 in some state.
    pub direction: Vec<Fraction>,
    /// The P of the mean ODE.
    pub lyapunov: Matrix,
}

/// That the target of a table contracts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Contraction {
    /// For each entry, its weight w in the norm max |q|/w.
    pub weights: Vec<Fraction>,
}

/// That Q-learning pulls inward under every policy that can be greedy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cones {
    /// Whether Melo's condition is meant, or else the weaker one that each cone's matrix is negative definite.
    pub is_melo: bool,
    /// The policies that cannot be, in lexicographic order.
    pub exclusions: Vec<Exclusion>,
}

/// The first choices of some policies whose cones have no interior.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Exclusion {
    /// For the first states that can be entered, the position of the choice among their distinct features.
    pub choices: Vec<usize>,
    /// A multiplier y ≥ 0 for each wall of those choices, under which they add up to 0.
    pub farkas: Vec<Fraction>,
}

impl Problem {
    /// The number of states.
    pub fn states(&self) -> usize {
        self.start.len()
    }

    /// The number of actions.
    pub fn actions(&self) -> usize {
        self.behavior.first().map_or(0, Vec::len)
    }

    /// The actions that a state has.
    pub fn available(&self, state: usize) -> Vec<usize> {
        let own = self.outcomes.iter().filter(|k| k.state == state);
        Vec::from_iter(BTreeSet::from_iter(own.map(|k| k.action)))
    }

    /// The first x.
    pub fn initial(&self) -> Vec<Fraction> {
        self.blocks.iter().flat_map(|block| block.initial.clone()).collect()
    }

    /// Checks that it is a decision process with policies and a step. The rule and the features are checked with each other.
    pub(crate) fn check(&self) -> Result<(), Error> {
        let (states, actions) = (self.states(), self.actions());
        at_most(states, MOST_STATES, "the number of states")?;
        at_most(actions, MOST_ACTIONS, "the number of actions")?;
        at_most(self.outcomes.len(), MOST_OUTCOMES, "the number of outcomes")?;
        at_most(self.initial().len(), MOST_WEIGHTS, "the number of weights")?;
        for policy in [&self.behavior, &self.target] {
            let fits = policy.len() == states && policy.iter().all(|row| row.len() == actions);
            well_formed(fits, "a policy needs a chance for each action in each state")?;
        }
        let mut totals = vec![vec![Fraction::ZERO; actions]; states];
        for k in &self.outcomes {
            well_formed(
                k.state.max(k.next) < states && k.action < actions,
                "an outcome names an unknown state or action",
            )?;
            well_formed(k.probability.is_positive(), "an outcome needs a positive probability")?;
            let largest = if k.ends { Fraction::ZERO } else { Fraction::ONE };
            well_formed(
                (Fraction::ZERO..=largest).contains(&k.discount),
                "a discount is in [0, 1], and 0 at an end",
            )?;
            totals[k.state][k.action] += &k.probability;
        }
        let is_live = |state: usize| totals[state].iter().any(Fraction::is_positive);
        for state in (0..states).filter(|&state| is_live(state)) {
            let is_whole = |total: &Fraction| total.is_zero() || *total == Fraction::ONE;
            well_formed(
                totals[state].iter().all(is_whole),
                &format!("the outcomes of an action in state {state} must sum to 1"),
            )?;
            for policy in [&self.behavior, &self.target] {
                let is_possible =
                    is_law(&policy[state], |action| totals[state][action].is_positive());
                well_formed(
                    is_possible,
                    &format!("a policy must share 1 among the actions of state {state}"),
                )?;
            }
        }
        well_formed(
            self.outcomes.iter().all(|k| k.ends || is_live(k.next)),
            "entering a state with no action must end the episode",
        )?;
        let sampled = if let Sampling::States(law) = &self.sampling { law } else { &self.start };
        let is_over_states = |law: &[Fraction]| law.len() == states && is_law(law, is_live);
        well_formed(
            is_over_states(&self.start) && is_over_states(sampled),
            "a law must share 1 among the states with actions",
        )?;
        well_formed(
            self.per_state.values().all(|own| own.len() == states),
            "`per_state` needs a number for each state",
        )?;
        let is_share = |epsilon: &Fraction| epsilon.is_positive() && *epsilon <= Fraction::ONE;
        well_formed(self.epsilon.iter().all(is_share), "`epsilon` must be in (0, 1]")?;
        well_formed(
            self.step.scale.is_positive() && self.step.offset.is_positive(),
            "the step needs a positive scale and offset",
        )
    }
}

fn is_law(chances: &[Fraction], is_possible: impl Fn(usize) -> bool) -> bool {
    let is_allowed = |(index, chance): (usize, &Fraction)| {
        chance.is_zero() || (chance.is_positive() && is_possible(index))
    };
    chances.iter().enumerate().all(is_allowed)
        && chances.iter().cloned().sum::<Fraction>() == Fraction::ONE
}
