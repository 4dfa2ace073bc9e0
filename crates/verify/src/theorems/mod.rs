//! The theorems. Each checks all its assumptions, and returns what follows.
//!
//! Where a `limit` is given, it also bounds the distance from there to the true one.

mod cones;
mod moments;
mod ode;
mod table;

pub use cones::{Pieces, cones};
pub use moments::moments;
pub use ode::{greedy_walls, growth, hurwitz};
pub use table::{Table, contraction};

use crate::rule::Rule;
use crate::{
    Error, Fraction, Problem, Recursion, Schedule, Successor, Verdict, Witness, exclude, require,
    well_formed,
};

/// What a witness shows.
#[derive(Clone, Debug, PartialEq)]
pub struct Conclusion {
    /// The verdict.
    pub verdict: Verdict,
    /// The theorem that gives it.
    pub theorem: &'static str,
    /// The assumptions of that, each of which was checked.
    pub checked: Vec<String>,
    /// The most by which a weight of the given limit is off.
    pub error: Option<Fraction>,
}

pub(crate) fn conclude(
    recursion: &Recursion<'_>,
    witness: &Witness,
    limit: Option<&[Fraction]>,
) -> Result<Conclusion, Error> {
    let fits = limit.is_none_or(|limit| limit.len() == recursion.problem.initial().len());
    well_formed(fits, "the limit needs a number for each weight")?;
    match witness {
        Witness::Hurwitz(witness) => hurwitz(&recursion.field(0, &[])?, witness, limit),
        Witness::Growth(witness) => {
            growth(&recursion.field(witness.class, &witness.greedy)?, witness)
        }
        Witness::Moments(witness) => moments(&recursion.field(witness.class, &[])?, witness, limit),
        Witness::Contraction(witness) => contraction(&Table::new(recursion)?, witness, limit),
        Witness::Cones(witness) => cones(&Pieces::new(recursion)?, witness),
    }
}

/// The statements of a proof so far.
#[derive(Default)]
struct Proof(Vec<String>);

impl Proof {
    fn require(&mut self, holds: bool, statement: &str) -> Result<(), Error> {
        self.0.push(statement.to_owned());
        require(holds, statement)
    }

    fn has_one_class(&mut self, recursion: &Recursion<'_>) -> Result<(), Error> {
        self.require(
            recursion.classes.len() == 1,
            "every run ends in the same closed class of states",
        )
    }

    fn has_robbins_monro_steps(&mut self, step: &Schedule) -> Result<(), Error> {
        let holds = &step.power + &step.power > Fraction::ONE && step.power <= Fraction::ONE;
        self.require(holds, "the power of the steps is in (1/2, 1], so Σα = ∞ and Σα² < ∞")
    }

    fn gives(
        self,
        verdict: Verdict,
        theorem: &'static str,
        error: Option<Fraction>,
    ) -> Result<Conclusion, Error> {
        Ok(Conclusion { verdict, theorem, checked: self.0, error })
    }
}

/// Checks that a rule does what the plain one-step rule does, at each outcome and for each next action.
fn check_is_one_step(recursion: &Recursion<'_>) -> Result<(), Error> {
    let Recursion { problem, met, rule, .. } = recursion;
    let toward = |next: &str| {
        format!("theta += alpha * (reward + gamma * dot({next}, theta) - dot(phi, theta)) * phi")
    };
    let line = match rule.successor {
        Successor::State => "theta += alpha * rho * delta * phi".to_owned(),
        Successor::Sampled => toward("sampled_phi"),
        Successor::Expected => toward("expected_phi"),
        Successor::Greedy => toward("greedy_phi"),
    };
    exclude(problem.blocks.len() > 1, "a second block of weights")?;
    // A setting could hide a name that the plain rule reads.
    let bare = Problem {
        settings: Default::default(),
        per_state: Default::default(),
        ..(*problem).clone()
    };
    let plain = Rule::new(&bare, &[&line], met)?;
    for k in met.iter().map(|&outcome| &problem.outcomes[outcome]) {
        let reads_action =
            !k.ends && matches!(rule.successor, Successor::Sampled | Successor::Greedy);
        for action in if reads_action { problem.available(k.next) } else { vec![0] } {
            let is_same = rule.effect(k, action)?.increment == plain.effect(k, action)?.increment;
            exclude(!is_same, &format!("a rule other than `{line}`"))?;
        }
    }
    Ok(())
}

/// The largest of some numbers, or 0.
fn largest(numbers: impl IntoIterator<Item = Fraction>) -> Fraction {
    numbers.into_iter().max().unwrap_or_default()
}
