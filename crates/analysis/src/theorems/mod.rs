//! The theorems. Each file takes what is known about the mean field, the noise and the schedule,
//! and returns its assumptions, checked. None of them knows an algorithm.

mod block_descent;
mod borkar_meyn;
mod bounded_traces;
mod contraction;
mod converse_lyapunov;
mod differential_inclusion;
mod gladyshev;
mod markov_noise;
mod mean_square;
mod melo;
mod smooth_policy;
mod synchronous;
mod two_time_scales;

pub(crate) use block_descent::block_descent;
pub(crate) use contraction::{asynchronous_contraction, constant_step_contraction};
pub(crate) use differential_inclusion::differential_inclusion;
pub(crate) use mean_square::mean_square_stability;
use meanpath_markov::Tails;
use meanpath_sa::Schedule;
pub(crate) use melo::{melo, piecewise_stable};
pub(crate) use smooth_policy::{lipschitz_sarsa, smooth_policy};
pub(crate) use synchronous::{optimistic_iteration, wasserstein_contraction};
pub(crate) use two_time_scales::two_time_scales;

use crate::text::{number, point};
use crate::{Analysis, Assumption, Basis, Status, Theorem, Verdict};

/// A fact, before a theorem gives it a name.
#[derive(Clone, Debug)]
pub(crate) struct Check(Assumption);

impl Check {
    pub(crate) fn new(status: Status, detail: impl Into<String>) -> Self {
        let (name, detail) = (String::new(), detail.into());
        Self(Assumption { name, status, basis: Basis::Proved, value: None, detail, witness: None })
    }

    pub(crate) fn that(holds: bool, detail: impl Into<String>) -> Self {
        Self::new(if holds { Status::Holds } else { Status::Fails }, detail)
    }

    /// A fact that one number settles. The number takes the place of `#` in the detail.
    pub(crate) fn of(holds: bool, value: f64, detail: &str) -> Self {
        Self::that(holds, detail).with_value(value)
    }

    pub(crate) fn with_value(mut self, value: f64) -> Self {
        (self.0.value, self.0.detail) = (Some(value), self.0.detail.replace('#', &number(value)));
        self
    }

    pub(crate) fn on(mut self, basis: Basis) -> Self {
        self.0.basis = basis;
        self
    }

    pub(crate) fn sampled(self) -> Self {
        self.on(Basis::Evidence)
    }

    /// Adds the point at which the fact fails, if it does.
    pub(crate) fn witnessed_by(mut self, witness: &[f64]) -> Self {
        self.0.witness = (self.0.status == Status::Fails).then(|| witness.to_vec());
        self
    }

    pub(crate) fn holds(&self) -> bool {
        self.0.status == Status::Holds
    }

    pub(crate) fn value(&self) -> Option<f64> {
        self.0.value
    }

    pub(crate) fn named(&self, name: &str) -> Assumption {
        Assumption { name: name.to_owned(), ..self.0.clone() }
    }
}

/// What is known about a mean field h, whatever its structure.
#[derive(Clone, Debug)]
pub(crate) struct FieldFacts {
    /// H is Lipschitz, with a constant of finite mean.
    pub(crate) lipschitz: Check,
    /// H_c tends to an H_∞.
    pub(crate) has_limit_at_infinity: Check,
    /// 0 attracts every solution of the ODE at infinity.
    pub(crate) stable_at_infinity: Check,
    /// One point attracts every solution of the mean ODE.
    pub(crate) globally_stable: Check,
    /// What only the theorems for martingale noise ask, if they are to be tried.
    pub(crate) lyapunov: Option<LyapunovFacts>,
}

#[derive(Clone, Debug)]
pub(crate) struct LyapunovFacts {
    /// u·h < 0, where u = x − x*.
    pub(crate) passive: Check,
    /// |s(t) − x*| ≤ μ|u|e^(−γt).
    pub(crate) exponentially_stable: Check,
    /// h is twice continuously differentiable, and |∇²hᵢ||u| is bounded.
    pub(crate) curvature: Check,
    /// The variance of the noise is at most a multiple of 1 + |x|².
    pub(crate) noise_growth: Check,
}

impl FieldFacts {
    /// The facts of an H that is a positively homogeneous, Lipschitz function of x plus a term
    /// without x. Then H_c − H_∞ is that term over c, and one test covers h and h_∞.
    pub(crate) fn homogeneous(lipschitz: Check, offset_norm: f64, stable: Check) -> Self {
        Self {
            lipschitz,
            has_limit_at_infinity: Check::of(
                true,
                offset_norm,
                "H_c − H_∞ = b(y)/c, so L_b = 0; |E b| = #",
            ),
            stable_at_infinity: stable.clone(),
            globally_stable: stable,
            lyapunov: None,
        }
    }
}

/// The structure of the noise, within one closed class.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Noise {
    /// Drawn afresh at each step.
    Independent,
    /// An irreducible chain on this many states, or a function of its last few steps.
    FiniteChain(usize),
    /// Such a chain, with traces that have a finite mean.
    Traces(usize, Tails),

    /// Known only by its samples.
    General,
}

impl Noise {
    fn is_martingale(self) -> Check {
        let independent = self == Self::Independent;
        Check::that(
            independent,
            if independent { "it is drawn afresh at each step" } else { "it is not independent" },
        )
    }
}

/// Σα = ∞ and Σα² < ∞.
pub(crate) fn robbins_monro(schedule: &Schedule) -> Assumption {
    let holds = schedule.sums_to_infinity() && schedule.is_square_summable();
    Check::of(holds, schedule.power(), "the power is #, and must be in (1/2, 1]")
        .named("Σα = ∞ and Σα² < ∞")
}

impl Theorem {
    /// A theorem that applies if all its assumptions hold.
    pub(crate) fn new(source: &str, assumptions: Vec<Assumption>) -> Self {
        let status =
            assumptions.iter().map(|assumption| assumption.status).max().unwrap_or(Status::Holds);
        let deciding =
            assumptions.iter().filter(|assumption| assumption.status == status).map(|a| a.basis);
        // One proved failure is enough, while success needs every assumption.
        let basis = if status == Status::Fails { deciding.min() } else { deciding.max() };
        Self {
            status,
            basis: basis.unwrap_or(Basis::Proved),
            source: source.to_owned(),
            assumptions,
        }
    }
}

impl Analysis {
    /// Tries the theorems of the ODE method that suit the noise.
    pub(crate) fn try_theorems(&mut self, field: &FieldFacts, noise: Noise, schedule: &Schedule) {
        self.add_theorem("markov-noise", markov_noise::markov_noise(field, noise, schedule));
        if let Noise::Traces(_, tails) = noise {
            self.add_theorem(
                "bounded-traces",
                bounded_traces::bounded_traces(field, tails, schedule),
            );
        }
        if let Some(facts) = &field.lyapunov {
            self.add_theorem(
                "borkar-meyn",
                borkar_meyn::borkar_meyn(field, facts, noise, schedule),
            );
            self.add_theorem("gladyshev", gladyshev::gladyshev(field, facts, noise, schedule));
            self.add_theorem(
                "converse-lyapunov",
                converse_lyapunov::converse_lyapunov(field, facts, noise, schedule),
            );
        }
    }

    pub(crate) fn add_theorem(&mut self, name: &str, theorem: Theorem) {
        self.theorems.insert(name.to_owned(), theorem);
    }

    /// Concludes from the theorems that were tried, for a case whose limit is known.
    pub(crate) fn conclude_from_theorems(&mut self, schedule: &Schedule) {
        let limit = self.limit.as_deref().map_or("one point".to_owned(), point);
        let holding = self.theorems.iter().filter(|(_, theorem)| theorem.status == Status::Holds);
        if let Some((name, theorem)) = holding.min_by_key(|(_, theorem)| theorem.basis) {
            let sentence = match theorem.basis {
                Basis::Proved => {
                    format!("Converges to {limit} with probability 1, by the {name} theorem.")
                }
                Basis::Evidence => format!(
                    "Appears to converge to {limit}: the {name} theorem applies as far as sampling can tell."
                ),
            };
            return self.conclude(Verdict::Converges, theorem.basis, sentence);
        }
        let unbounded = self.trace.is_some_and(|trace| !trace.bounded);
        let remedy = if unbounded { "power = 1" } else { "a power in (1/2, 1]" };
        let reason = if schedule.is_constant() {
            format!(
                "the mean ODE has the stable equilibrium {limit}, but no theorem here covers a constant step; decreasing steps may decide it"
            )
        } else if !schedule.sums_to_infinity() {
            let mut assumptions = self.theorems.values().flat_map(|theorem| &theorem.assumptions);
            let is_steep = assumptions.any(|assumption| {
                assumption.name.contains("Lipschitz") && assumption.status != Status::Holds
            });
            let weights = if is_steep { "the weights" } else { "the weights stay bounded, but" };
            format!(
                "the steps have a finite sum, so {weights} stall and need not reach {limit}; use {remedy}"
            )
        } else if !schedule.is_square_summable() {
            format!(
                "the mean ODE tends to {limit}, but the steps fall too slowly for any theorem here; use {remedy}"
            )
        } else if unbounded && !schedule.is_order_one_over_n() {
            format!(
                "the mean ODE tends to {limit}, but with an unbounded trace a power below 1 is an open problem; use {remedy}"
            )
        } else {
            format!("the mean ODE has the stable equilibrium {limit}, but {}", self.nearest_miss())
        };
        self.leave_undecided(reason);
    }

    /// The first unmet assumption of the theorem that has fewest.
    pub(crate) fn nearest_miss(&self) -> String {
        let unmet = |theorem: &'_ Theorem| -> Vec<Assumption> {
            theorem
                .assumptions
                .iter()
                .filter(|assumption| assumption.status != Status::Holds)
                .cloned()
                .collect()
        };
        let misses = self.theorems.iter().map(|(name, theorem)| (name, unmet(theorem)));
        match misses.filter(|(_, unmet)| !unmet.is_empty()).min_by_key(|(_, unmet)| unmet.len()) {
            Some((name, unmet)) => format!(
                "no theorem applies; {name} lacks \"{}\" ({})",
                unmet[0].name, unmet[0].detail
            ),
            None => "no theorem applies".to_owned(),
        }
    }

    /// Concludes from several stable equilibria, which have been listed as attractors.
    pub(crate) fn conclude_several(&mut self, count: usize, schedule: &Schedule) {
        let points: Vec<_> = self
            .attractors
            .iter()
            .flatten()
            .take(2)
            .map(|attractor| point(&attractor.point))
            .collect();
        let found =
            format!("the mean ODE has {count} stable equilibria, such as {}", points.join(" and "));
        if schedule.is_square_summable() && schedule.sums_to_infinity() {
            self.conclude(
                Verdict::SeveralLimits,
                Basis::Evidence,
                format!("Several limits: {found}."),
            );
        } else {
            self.leave_undecided(format!(
                "{found}, and with these steps a run need not stay at any; use a power in (1/2, 1]"
            ));
        }
    }

    /// Concludes from a growing solution of the mean ODE, which matters only if time runs forever.
    pub(crate) fn conclude_growth(&mut self, basis: Basis, growth: &str, schedule: &Schedule) {
        if schedule.sums_to_infinity() {
            self.conclude(
                Verdict::Diverges,
                basis,
                format!("Diverges: the mean ODE has a solution that grows {growth}."),
            );
        } else {
            self.leave_undecided(format!(
                "the mean ODE has a solution that grows {growth}, but the steps have a finite sum and stop it early; \
                 with a power of at most 1 it diverges"
            ));
        }
    }
}
