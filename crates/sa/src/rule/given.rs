//! The names that a rule can use without defining them.

use super::{Block, Operand, Quantity, Reference, Successor};

/// The main block of a learner.
pub(super) const MAIN: &str = "theta";
/// The name of the line that says which blocks exploration follows.
pub(super) const EXPLORED: &str = "explored";
/// The name of the line that says which block is an actor.
pub(super) const POLICY: &str = "policy";

/// What the given δ reads.
pub(super) const IN_DELTA: [&str; 4] = ["reward", "gamma", "phi", "next_phi"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Given {
    Step,
    Count,
    Quantity(Quantity),
    IsGreedy,
    Vector(Operand),
    /// It stands for its formula, and so follows a `reward` or a `gamma` that the rule replaces.
    Delta,
}

/// Each with its name in a text and its symbol in a report. A recursion has the first two.
const GIVEN: [(&str, &str, Given); 18] = [
    ("alpha", "α", Given::Step),
    ("n", "n", Given::Count),
    ("reward", "R", Given::Quantity(Quantity::Reward)),
    ("gamma", "γ", Given::Quantity(Quantity::Discount)),
    ("continues", "[γ > 0]", Given::Quantity(Quantity::Continues)),
    ("pi", "π", Given::Quantity(Quantity::Target)),
    ("mu", "μ", Given::Quantity(Quantity::Behavior)),
    ("rho", "ρ", Given::Quantity(Quantity::Ratio)),
    ("coin", "coin", Given::Quantity(Quantity::Coin)),
    ("is_greedy", "[A is greedy]", Given::IsGreedy),
    ("delta", "δ", Given::Delta),
    ("phi", "φ", Given::Vector(Operand::Phi)),
    ("next_phi", "φ′", next(Successor::State)),
    ("sampled_phi", "φ(S′, A′)", next(Successor::Sampled)),
    ("expected_phi", "Σₐ π(a|S′) φ(S′, a)", next(Successor::Expected)),
    ("greedy_phi", "φ(S′, best for θ)", next(Successor::Greedy(Block::MAIN))),
    ("mean_phi", "φ̄", Given::Vector(Operand::Reference(Reference::Mean))),
    ("score", "ψ", Given::Vector(Operand::Score)),
];

/// The symbols of names that mean nothing by themselves.
const SYMBOLS: [(&str, &str); 11] = [
    ("theta", "θ"),
    ("nu", "ν"),
    ("lambda", "λ"),
    ("beta", "β"),
    ("eta", "η"),
    ("zeta", "ζ"),
    ("xi", "ξ"),
    ("kappa", "κ"),
    ("rho_bar", "ρ̄"),
    ("c_bar", "c̄"),
    ("interest", "i"),
];

const fn next(successor: Successor) -> Given {
    Given::Vector(Operand::Next(successor))
}

/// What a rule is about.
#[derive(Clone, Copy, Debug)]
pub enum World<'a> {
    /// A decision process with features.
    Learner,
    /// Numbers alone, and the values of a Markov chain under these names.
    Recursion(&'a [String]),
}

impl World<'_> {
    fn table(self) -> &'static [(&'static str, &'static str, Given)] {
        match self {
            Self::Learner => &GIVEN,
            Self::Recursion(_) => &GIVEN[..2],
        }
    }

    pub(super) fn given(self, name: &str) -> Option<Given> {
        self.table().iter().find(|(own, ..)| *own == name).map(|(.., given)| *given)
    }

    /// The names that have a meaning in any rule about it.
    pub fn names(self) -> Vec<String> {
        let mut names: Vec<String> = self.table().iter().map(|(name, ..)| (*name).into()).collect();
        if let Self::Recursion(values) = self {
            names.extend_from_slice(values);
        }
        names
    }
}

fn symbols() -> impl Iterator<Item = (&'static str, &'static str)> {
    GIVEN.iter().map(|&(name, symbol, _)| (name, symbol)).chain(SYMBOLS)
}

pub(super) fn symbol(name: &str) -> &str {
    symbols().find(|(own, _)| *own == name).map_or(name, |(_, symbol)| symbol)
}

/// The name that is typed for a symbol such as α.
pub fn spelled(symbol: &str) -> Option<&'static str> {
    symbols().find(|&(name, own)| own == symbol && name != symbol).map(|(name, _)| name)
}
