//! The theorems. Each takes a [`Process`] apart and returns its assumptions, checked, with what it
//! claims if they hold. None of them knows an algorithm by name.
//!
//! An [`Attempt`] can be made only here, and a verdict only from an attempt.

mod actor;
mod assumptions;
mod constant_table;
mod contraction;
mod exploration;
mod growth;
mod lag;
mod least_squares;
mod log;
mod markov_noise;
mod martingale;
mod mean_square;
mod melo;
mod ode_method;
mod projection;
mod relative;
mod synchronous;
mod time_scales;
mod traces;
mod visits;

pub(crate) use lag::{of_lag, of_omitted_trace};
pub(crate) use log::{FEWEST_UNITS, LEAST_CONFIDENCE, log_is_enough, log_is_typical};
use meanpath_sa::Settings;

use crate::Error;
use crate::fact::{Basis, Fact, Status};
use crate::field::{Landscape, Rest};
use crate::process::{Process, Reported, Runner};
use crate::request::Budget;

/// It returns no attempt if it is about another kind of process.
pub(crate) type Theorem = fn(&Process<'_>, &Means<'_>) -> Result<Vec<Attempt>, Error>;

/// Among those that apply on the same basis, the first gives the verdict.
const THEOREMS: [Theorem; 22] = [
    melo::melo,
    melo::strong_monotonicity,
    markov_noise::markov_noise,
    traces::light_traces,
    martingale::martingale_noise,
    martingale::block_descent,
    contraction::contraction,
    relative::relative_values,
    time_scales::time_scales,
    projection::projection,
    exploration::differential_inclusion,
    exploration::softmax,
    synchronous::long_rollouts,
    synchronous::wasserstein_contraction,
    mean_square::mean_square,
    constant_table::coupling,
    constant_table::value_iteration,
    constant_table::stationary_table,
    visits::starvation,
    actor::slow_field,
    mean_square::episodes,
    growth::unstable_ode,
];

/// Arguments from sample runs or for rougher fields, which are tried only if no theorem applies.
const LAST_RESORTS: [Theorem; 6] = [
    growth::explosion,
    mean_square::sampled_exponent,
    growth::growing_runs,
    ode_method::several_attractors,
    ode_method::random_limit,
    ode_method::ode_method,
];

/// How the weights come from the samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Method {
    Recursion,
    LeastSquares,
}

impl Method {
    /// Its theorems, and its last resorts.
    pub(crate) fn theorems(self) -> [&'static [Theorem]; 2] {
        match self {
            Self::Recursion => [&THEOREMS, &LAST_RESORTS],
            Self::LeastSquares => [&[least_squares::least_squares], &[]],
        }
    }
}

/// What a theorem may use to check an assumption.
pub(crate) struct Means<'a> {
    pub(crate) method: Method,
    pub(crate) budget: Budget<'a>,
    /// The recursion itself with its settings, and the work of one step; none for a bare mean field.
    pub(crate) runs: Option<(&'a dyn Runner, &'a Settings, f64)>,
}

/// What the reported weights do.
#[derive(Clone, Debug)]
pub(crate) enum Claim {
    Converges(Rest),
    /// The average converges to the mean of a stationary law, which is near this point.
    AverageConverges(Rest),
    Fluctuates(Rest),
    StepTooLarge,
    /// They follow the growing solution of the mean ODE.
    Diverges,
    /// They overflow in the first steps, whatever the mean ODE does.
    Explodes,
    SeveralLimits,
    /// Each run converges, to a point of a continuum that its noise picks.
    RandomLimit,
    /// Exploration gives up on some entries of a table, which keep what they had by then.
    Starves,
}

impl Claim {
    /// The point that the weights end at or around.
    pub(crate) fn center(&self) -> Option<&Rest> {
        match self {
            Self::Converges(rest) | Self::AverageConverges(rest) | Self::Fluctuates(rest) => {
                Some(rest)
            }
            Self::StepTooLarge
            | Self::Diverges
            | Self::Explodes
            | Self::SeveralLimits
            | Self::RandomLimit
            | Self::Starves => None,
        }
    }

    /// Convergence to the only attractor. Whatever converges, so does its average.
    fn convergence(ode: &Landscape) -> Option<Self> {
        ode.only_attractor().filter(|_| ode.growth.is_none()).cloned().map(Self::Converges)
    }

    /// What one stationary law around `rest` means for the reported weights. By the ergodic theorem
    /// their average tends to its `mean`, which is asked for only then.
    fn stationary(
        rest: &Rest,
        is_silent: bool,
        reported: Reported,
        mean: impl FnOnce() -> Result<Option<Rest>, Error>,
    ) -> Result<Self, Error> {
        Ok(match reported {
            _ if is_silent => Self::Converges(rest.clone()),
            Reported::Last => Self::Fluctuates(rest.clone()),
            Reported::Average => {
                mean()?.map_or_else(|| Self::AverageConverges(rest.clone()), Self::Converges)
            }
        })
    }
}

/// A theorem, held against one process.
#[derive(Clone, Debug)]
pub(crate) struct Attempt {
    name: &'static str,
    source: &'static str,
    assumptions: Vec<Assumption>,
    /// None if the mean ODE lacks the point that it would be about.
    claim: Option<Claim>,
}

/// A fact under the name that a theorem gives it.
#[derive(Clone, Debug)]
pub(crate) struct Assumption {
    pub(crate) name: String,
    pub(crate) fact: Fact,
    /// Whether another one stands in for it, so that it is only shown.
    is_spare: bool,
}

impl Fact {
    fn named(self, name: &str) -> Assumption {
        Assumption { name: name.to_owned(), fact: self, is_spare: false }
    }
}

impl Attempt {
    fn new(
        name: &'static str,
        source: &'static str,
        assumptions: Vec<Assumption>,
        claim: Option<Claim>,
    ) -> Self {
        assert!(!assumptions.is_empty(), "a theorem that asks nothing proves nothing");
        Self { name, source, assumptions, claim }
    }

    /// The same, asking more.
    pub(crate) fn given(mut self, more: &[Assumption]) -> Self {
        self.assumptions.extend_from_slice(more);
        self
    }

    pub(crate) fn name(&self) -> &'static str {
        self.name
    }

    pub(crate) fn source(&self) -> &'static str {
        self.source
    }

    pub(crate) fn assumptions(&self) -> &[Assumption] {
        &self.assumptions
    }

    pub(crate) fn needed(&self) -> impl Iterator<Item = &Assumption> {
        self.assumptions.iter().filter(|assumption| !assumption.is_spare)
    }

    pub(crate) fn status(&self) -> Status {
        self.needed().map(|assumption| assumption.fact.status()).max().unwrap_or(Status::Unknown)
    }

    /// One proved failure is enough, while success needs every assumption.
    pub(crate) fn basis(&self) -> Basis {
        let status = self.status();
        let deciding = self.needed().filter(|assumption| assumption.fact.status() == status);
        let bases = deciding.map(|assumption| assumption.fact.grounds().basis());
        if status == Status::Fails { bases.min() } else { bases.max() }.unwrap_or(Basis::Evidence)
    }

    /// The claim, if the theorem applies.
    pub(crate) fn conclusion(&self) -> Option<&Claim> {
        self.claim.as_ref().filter(|_| self.status() == Status::Holds)
    }
}
