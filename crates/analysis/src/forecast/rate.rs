//! How fast decreasing steps converge in the long run, and which scale serves best.

use meanpath_linalg::{
    Matrix, Stability, Subspace, abscissa, dense, find_root, solve_lyapunov, vector,
};
use meanpath_sa::Schedule;

use super::Omissions;
use crate::field::{Affine, LongRunNoise, Residual, Rest};
use crate::judgement::Judged;
use crate::process::{Block, Noise, Process, Reported, Steps};
use crate::request::Budget;
use crate::{AttractorKind, Error, Request};

/// A scale this near to the critical one counts as critical.
const AT_CRITICAL: f64 = 1e-9;

#[derive(Clone, Debug)]
pub(crate) struct Rate {
    /// The error falls like n to minus this.
    pub(crate) exponent: f64,
    /// The abscissa that sets it.
    pub(crate) abscissa: f64,
    /// With power 1, the main scale above which the exponent is 1/2; ∞ if none is enough.
    pub(crate) critical_scale: Option<f64>,
    /// Whether the slowest mode fades no faster than n^(−1/2).
    pub(crate) is_subcritical: bool,
    pub(crate) best_scale: Option<f64>,
    /// lim Cov(xₙ)/αₙ and lim n Cov(average), of the main weights.
    pub(crate) covariances: Option<[Matrix; 2]>,
}

/// The slowest rate of any class, with their covariances mixed.
pub(super) fn rate(
    judged: Judged<'_>,
    request: &Request<'_>,
    omissions: &mut Omissions,
) -> Option<Rate> {
    let mut rates = Vec::new();
    for (branch, ruling) in judged.classes() {
        if branch.lag.is_some_and(|lag| lag.amplification > 0.0) {
            return None;
        }
        let found = of_class(&branch.process, ruling.center()?, request.detail_budget(), omissions);
        rates.push((branch.chance, omissions.unless_failed("the rate", found)??));
    }
    if rates.len() == 1 {
        return rates.pop().map(|(_, rate)| rate);
    }
    let mixed = |which: usize| {
        let weighted = rates
            .iter()
            .map(|(chance, rate)| Some(&rate.covariances.as_ref()?[which] * (*chance)?));
        weighted.reduce(|sum, more| Some(sum? + more?)).flatten()
    };
    let slowest =
        rates.iter().map(|(_, rate)| rate).min_by(|a, b| a.exponent.total_cmp(&b.exponent))?;
    Some(Rate {
        critical_scale: rates.iter().filter_map(|(_, rate)| rate.critical_scale).reduce(f64::max),
        is_subcritical: rates.iter().any(|(_, rate)| rate.is_subcritical),
        best_scale: None,
        covariances: mixed(0).zip(mixed(1)).map(Into::into),
        ..slowest.clone()
    })
}

/// None where the theory of rates does not apply: it is for one fixed chain, and noise that has a variance.
fn of_class(
    process: &Process<'_>,
    rest: &Rest,
    budget: Budget<'_>,
    omissions: &mut Omissions,
) -> Result<Option<Rate>, Error> {
    let Process { field, ode, noise, steps, constraint: _, start, reported } = process;
    let has_variance = match noise {
        Noise::Independent | Noise::FiniteChain(_) => true,
        Noise::Traces(traces) => traces.have_variance(),
        Noise::Exploring { .. } | Noise::Controlled | Noise::Synchronous | Noise::Sampled => false,
    };
    let is_degenerate =
        ode.spectrum.as_ref().is_some_and(|test| !matches!(test.stability, Stability::Hurwitz(_)));
    if !has_variance
        || is_degenerate
        || steps.are_constant()
        || rest.kind != AttractorKind::Interior
    {
        return Ok(None);
    } else if steps.one_time_scale().is_none() {
        let affine = field.affine().filter(|_| *reported == Reported::Last);
        return affine.map_or(Ok(None), |affine| on_time_scales(affine, steps, rest, budget));
    }

    let gains = field.gains(steps, &rest.point)?;
    let tangent;
    let affine = match (field.affine(), field.table()) {
        (Some(affine), _) => affine,
        (None, table) => match (field.tangent(rest), table) {
            (Ok(found), _) => {
                tangent = found;
                &tangent
            }
            (Err(reason), Some(table)) => {
                omissions.unless_failed::<()>("the asymptotic covariance", Err(reason));
                let slowest = table.slowest_mode(&rest.point, &gains, budget)?;
                let residual = if table.is_silent_at(&rest.point)? {
                    Residual::Silent
                } else {
                    Residual::Noisy
                };
                return Ok(Some(Rate::of(slowest, residual, steps.main().schedule, *reported)));
            }
            (Err(reason), None) => return Err(reason),
        },
    };
    let noise = omissions
        .unless_failed("the asymptotic covariance", affine.long_run_noise(&rest.point, budget));
    let residual = noise.as_ref().map_or(Residual::Noisy, |noise| noise.residual);
    let awake = field
        .affine()
        .and_then(|affine| without_still_weights(affine, &start.weights, &rest.point, budget));
    let linear = Linearization {
        affine,
        directions: awake.as_ref().unwrap_or(affine.moving()),
        gains,
        steps,
    };
    if linear.directions.dimension() == 0 {
        return Ok(None);
    }
    let slowest = match (&ode.spectrum, field.affine(), &awake) {
        (Some(test), Some(_), None) => test.abscissa,
        _ => abscissa(&linear.matrix(&linear.gains))?,
    };
    let sleeps_slower = ode
        .spectrum
        .as_ref()
        .is_some_and(|test| awake.is_some() && test.abscissa > slowest * (1.0 - AT_CRITICAL));
    if slowest >= 0.0 || (sleeps_slower && residual == Residual::Silent) {
        // With no noise and a slow mode asleep, the rate is an accident of this very start.
        return Ok(None);
    }

    let mut rate = Rate::of(slowest, residual, steps.main().schedule, *reported);
    if rate.critical_scale.is_some() && !steps.all_follow_main() {
        rate.critical_scale = Some(linear.critical_main_scale(budget)?);
    }
    if let Some(noise) = noise {
        let added = linear.add_covariances(&mut rate, &noise, *reported, budget);
        omissions.unless_failed("the asymptotic covariance", added);
    }
    Ok(Some(rate))
}

/// Each time scale scatters by the root of its own step, with the noise that is left once the faster ones have
/// settled (Konda and Tsitsiklis 2004). None unless noise reaches the fastest scale that has main weights.
fn on_time_scales(
    affine: &Affine<'_>,
    steps: &Steps,
    rest: &Rest,
    budget: Budget<'_>,
) -> Result<Option<Rate>, Error> {
    /// The noise of a scale is only rounding if it is this small beside its terms.
    const CANCELLED: f64 = 1e-12;
    let (groups, scales) = (steps.time_scales(), affine.scales(steps)?);
    let has_main = |group: &Vec<&Block>| {
        group.iter().any(|block| block.weights.end > steps.main().weights.start)
    };
    let (Some(rank), Some(slowest)) =
        (groups.iter().position(has_main), scales.get(groups.len() - 1))
    else {
        return Ok(None);
    };
    let (own, power) = (&scales[rank], groups[rank][0].schedule.power());
    let noise = affine.long_run_noise(&rest.point, budget)?.covariance;
    let noise = affine.moving().restrict(&dense::scaled_both_ways(&affine.gains(steps)?, &noise));
    let gamma = &own.response * &noise * own.response.transpose();
    if dense::trace(&gamma) <= CANCELLED * own.response.squared_norm_l2() * dense::trace(&noise) {
        return Ok(None);
    }

    let slowest_mode = abscissa(&slowest.matrix)?;
    let mut rate = Rate::of(
        slowest_mode,
        Residual::Noisy,
        steps.unit_of(&groups[groups.len() - 1][0].schedule),
        Reported::Last,
    );
    rate.exponent = rate.exponent.min(power / 2.0);
    if rank + 1 < groups.len() || !groups[rank].iter().all(|block| block.follows_main) {
        // A covariance and a critical scale are those of α, with all the main weights on its time scale.
        return Ok(Some(Rate { critical_scale: None, is_subcritical: false, ..rate }));
    }
    let to_main = Matrix::from_fn(steps.main().weights.len(), own.coordinates.len(), |i, j| {
        affine.moving().basis()[(steps.main().weights.start + i, own.coordinates[j])]
    });
    rate.add_covariances(&own.matrix, &gamma, steps, |covariance| {
        &to_main * covariance * to_main.transpose()
    })?;
    Ok(Some(rate))
}

/// S = lim Cov(xₙ)/αₙ solves (A + cI/2)S + S(A + cI/2)ᵀ + Γ = 0, where c = 1/scale at power 1, and else 0.
fn asymptotic_covariance(a: &Matrix, gamma: &Matrix, c: f64) -> Result<Matrix, Error> {
    Ok(solve_lyapunov(&dense::shifted(a, c / 2.0), gamma)?)
}

impl Rate {
    fn add_covariances(
        &mut self,
        a: &Matrix,
        gamma: &Matrix,
        steps: &Steps,
        of_main: impl Fn(&Matrix) -> Matrix,
    ) -> Result<(), Error> {
        if self.is_subcritical {
            return Ok(());
        }
        let s = asymptotic_covariance(
            a,
            gamma,
            self.critical_scale.map_or(0.0, |_| steps.main().schedule.scale().recip()),
        )?;
        // −A⁻¹S − SA⁻ᵀ. Below power 1 this is Polyak and Ruppert's A⁻¹ΓA⁻ᵀ. At power 1 it is larger,
        // since the iterates stay correlated over a fixed share of the run.
        let averaged = dense::symmetric_part(&dense::solve_many(a, &s)?) * -2.0;
        let both = [of_main(&s), of_main(&averaged)];
        self.covariances =
            both.iter().all(|covariance| dense::trace(covariance).is_finite()).then_some(both);
        Ok(())
    }

    fn of(abscissa: f64, residual: Residual, schedule: Schedule, reported: Reported) -> Self {
        let from_noise = match (residual, reported) {
            (Residual::Noisy, Reported::Last) => schedule.power() / 2.0,
            (Residual::Noisy, Reported::Average) => 0.5,
            (Residual::Cancelling, Reported::Last) => schedule.power(),
            (Residual::Silent, Reported::Last) => f64::INFINITY,
            (Residual::Cancelling | Residual::Silent, Reported::Average) => 1.0,
        };
        let is_harmonic = schedule.is_order_one_over_n();
        let from_start = if is_harmonic { -abscissa * schedule.scale() } else { f64::INFINITY };
        Self {
            exponent: from_noise.min(from_start),
            abscissa,
            critical_scale: is_harmonic.then_some(-0.5 / abscissa),
            is_subcritical: from_start <= 0.5 * (1.0 + AT_CRITICAL),
            best_scale: None,
            covariances: None,
        }
    }
}

/// The directions that move, less the weights that start at their limits and that no update ever
/// changes; none if there are no such weights. Unlike any other direction, rounding cannot wake them.
fn without_still_weights(
    affine: &Affine<'_>,
    start: &[f64],
    limit: &[f64],
    budget: Budget<'_>,
) -> Option<Subspace> {
    let touches = |subspace: &Subspace, j: usize| subspace.basis().row(j).norm_max() > 0.0;
    let moving: Vec<usize> = (0..start.len()).filter(|&j| touches(affine.moving(), j)).collect();
    if moving.len() != affine.moving().dimension() || moving.iter().all(|&j| start[j] != limit[j]) {
        return None;
    }
    let excited = affine.excited_subspace(start, budget).ok()?;
    let (awake, still): (Vec<usize>, Vec<usize>) =
        moving.iter().partition(|&&j| touches(&excited, j));
    let is_apart =
        still.iter().all(|&i| awake.iter().all(|&j| affine.field().matrix()[(i, j)] == 0.0));
    (is_apart && !still.is_empty()).then(|| Subspace::of_axes(start.len(), &awake))
}

/// The recursion near its limit, in the coordinates of some directions.
struct Linearization<'a> {
    affine: &'a Affine<'a>,
    directions: &'a Subspace,
    gains: Vec<f64>,
    steps: &'a Steps,
}

impl Linearization<'_> {
    /// The Jacobian A under these gains.
    fn matrix(&self, gains: &[f64]) -> Matrix {
        self.directions.restrict(&dense::scaled_rows(gains, self.affine.field().matrix()))
    }

    fn work_of_one_solve(&self) -> f64 {
        40.0 * (self.directions.dimension() as f64 + 10.0).powi(3)
    }

    fn of_main(&self, covariance: &Matrix) -> Matrix {
        let to_main = self.directions.basis().get(self.steps.main().weights.clone(), ..);
        to_main * covariance * to_main.transpose()
    }

    /// The least main scale that gives n^(−1/2) while the other blocks keep their own steps; ∞ if none does.
    fn critical_main_scale(&self, budget: Budget<'_>) -> Result<f64, Error> {
        const DOUBLINGS: i32 = 30;
        budget.afford(f64::from(4 * DOUBLINGS) * self.work_of_one_solve())?;
        let main = self.steps.main();
        let excess = |factor: f64| {
            let factors = self.steps.each(|block| if block.follows_main { factor } else { 1.0 });
            let gains = vector::entrywise_product(&self.gains, &factors);
            Ok::<_, Error>(-abscissa(&self.matrix(&gains))? * main.schedule.scale() - 0.5)
        };
        let mut below = (0.0, -0.5);
        for factor in (-DOUBLINGS..=DOUBLINGS).map(|doublings| 2_f64.powi(doublings)) {
            let above = (factor, excess(factor)?);
            if above.1 > 0.0 {
                return Ok(main.schedule.scale() * find_root(excess, below, above, AT_CRITICAL)?);
            }
            below = above;
        }
        Ok(f64::INFINITY)
    }

    fn add_covariances(
        &self,
        rate: &mut Rate,
        noise: &LongRunNoise,
        reported: Reported,
        budget: Budget<'_>,
    ) -> Result<(), Error> {
        budget.afford(self.work_of_one_solve())?;
        let a = self.matrix(&self.gains);
        let gamma =
            self.directions.restrict(&dense::scaled_both_ways(&self.gains, &noise.covariance));
        let has_best = noise.residual == Residual::Noisy
            && reported == Reported::Last
            && self.steps.all_follow_main();
        if let Some(critical) = rate
            .critical_scale
            .filter(|_| has_best && budget.afford(200.0 * self.work_of_one_solve()).is_ok())
        {
            let error = |scale: f64| {
                asymptotic_covariance(&a, &gamma, scale.recip())
                    .map_or(f64::INFINITY, |s| scale * dense::trace(&self.of_main(&s)))
            };
            rate.best_scale = Some(least_above(critical, error));
        }
        rate.add_covariances(&a, &gamma, self.steps, |covariance| self.of_main(covariance))
    }
}

/// The scale above `critical` at which an error is least, by golden section on the logarithm of the excess.
fn least_above(critical: f64, error: impl Fn(f64) -> f64) -> f64 {
    let scale = |excess: f64| critical * (1.0 + excess.exp());
    let (mut low, mut high) = (-5.0, 3.0);
    for _ in 0..16 {
        let cut = (high - low) * 0.382;
        if error(scale(low + cut)) < error(scale(high - cut)) { high -= cut } else { low += cut }
    }
    scale(f64::midpoint(low, high))
}
