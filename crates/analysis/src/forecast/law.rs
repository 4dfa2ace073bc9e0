//! What a constant step does: how large it may be, and the stationary law.

use meanpath_linalg::{Matrix, dense, vector};

use super::{Omissions, synchronous_covariance};
use crate::fact::{Status, Witness};
use crate::field::{Affine, Estimate, Field, Moment, Rest, Rollout};
use crate::judgement::{Judged, Ruling};
use crate::process::{Branch, Process, Steps};
use crate::{Error, Request, Verdict};

/// A periodic chain's law is pushed on for so many periods, by which its phases have their shares.
const SETTLING_PERIODS: u64 = 200;

/// The first two moments of the main weights.
#[derive(Clone, Debug)]
pub(crate) struct Normal {
    pub(crate) mean: Vec<f64>,
    pub(crate) covariance: Option<Matrix>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Law {
    /// 0 if no small main step is stable.
    pub(crate) largest_stable: Option<f64>,
    pub(crate) moments: Option<Normal>,
    /// Their mean less the zero of the mean field.
    pub(crate) bias: Option<Vec<f64>>,
    /// 2x̄(α) − x̄(2α).
    pub(crate) extrapolated_mean: Option<Vec<f64>>,
    /// If the chain is periodic, its period and the moments at the phase of the last step.
    pub(crate) phase: Option<(usize, Normal)>,
    /// For a synchronous update.
    pub(crate) contraction: Option<f64>,
    pub(crate) steps_to_distance: Option<(f64, f64)>,
    pub(crate) overestimates: bool,
    /// Where the moments do not close.
    pub(crate) typical_exponent: Option<Estimate>,
    pub(crate) square_exponent: Option<Estimate>,
}

/// The law over all classes: the least of their largest steps, and their moments mixed.
pub(super) fn law(
    judged: Judged<'_>,
    request: &Request<'_>,
    omissions: &mut Omissions,
) -> Option<Law> {
    let process = judged.process();
    let is_stable_or_too_large =
        judged.settles() || judged.judgement.verdict() == Verdict::StepTooLarge;
    if !process.steps.are_constant() || !is_stable_or_too_large {
        return None;
    }
    let mut laws = Vec::new();
    for (branch, ruling) in judged.classes() {
        let law = match (branch.process.field, branch.process.field.affine()) {
            (Field::Synchronous(rollout), _) => {
                synchronous(rollout, &branch.process, request, omissions)?
            }
            (_, Some(affine)) => of_affine(affine, branch, ruling, request, omissions)?,
            _ => return None,
        };
        laws.push((branch.chance?, law));
    }
    if laws.len() == 1 {
        return laws.pop().map(|(_, law)| law);
    }
    let largest: Option<Vec<f64>> = laws.iter().map(|(_, law)| law.largest_stable).collect();
    let mixed = |part: fn(&Law) -> Option<&Normal>| {
        mixture(
            &laws
                .iter()
                .map(|(chance, law)| Some((*chance, part(law)?)))
                .collect::<Option<Vec<_>>>()?,
        )
    };
    let moments = mixed(|law| law.moments.as_ref()).filter(|_| judged.settles());
    let period = laws.iter().filter_map(|(_, law)| Some(law.phase.as_ref()?.0)).max();
    let at_phase = mixed(|law| law.phase.as_ref().map(|phase| &phase.1).or(law.moments.as_ref()));
    Some(Law {
        largest_stable: largest.map(vector::min),
        bias: moments
            .as_ref()
            .zip(crate::judgement::limit_of_the_mean_ode(judged.branches))
            .map(|(moments, limit)| vector::difference(&moments.mean, &limit)),
        moments,
        phase: period.zip(at_phase),
        ..Law::default()
    })
}

fn mixture(parts: &[(f64, &Normal)]) -> Option<Normal> {
    let mut mean = vec![0.0; parts.first()?.1.mean.len()];
    for (chance, part) in parts {
        vector::add_scaled(&mut mean, *chance, &part.mean);
    }
    let mut covariance = Matrix::zeros(mean.len(), mean.len());
    for (chance, part) in parts {
        let offset = vector::difference(&part.mean, &mean);
        covariance += part.covariance.as_ref()? * *chance;
        dense::add_outer(&mut covariance, *chance, &offset, &offset);
    }
    Some(Normal { mean, covariance: Some(covariance) })
}

fn of_affine(
    affine: &Affine<'_>,
    Branch { process, is_logged, is_replay, .. }: &Branch<'_>,
    ruling: &Ruling,
    request: &Request<'_>,
    omissions: &mut Omissions,
) -> Option<Law> {
    let (steps, rest) = (&process.steps, process.ode.rests.first()?);
    let mut law = Law::default();
    if !ruling.witnesses().any(|witness| matches!(witness, Witness::Moments(_))) {
        // The verdict has already paid for the mean square, unless a table needed none.
        if process.field.table().is_none() {
            law.square_exponent = affine.exponent(steps, Moment::Square, request.budget()).ok();
            let typical = affine.exponent(steps, Moment::Typical, request.detail_budget());
            law.typical_exponent = omissions.unless_failed("the top Lyapunov exponent", typical);
        }
        if *is_logged && rest.is_stable && steps.all_follow_main() && !steps.carry() {
            let largest = affine.sampled_largest_step(steps, request.spare_budget());
            // The verdict had the larger sample.
            let bound = if ruling.center().is_some() { f64::max } else { f64::min };
            let largest = largest.map(|largest| bound(largest, steps.main_step()));
            law.largest_stable = omissions.unless_failed("the largest stable step", largest);
        }
        return Some(law);
    }
    let has_copies = affine.system().copies().next().is_some();
    if rest.is_stable && !has_copies && steps.blocks().iter().any(|block| block.follows_main) {
        let largest =
            affine.mean_square(steps, &rest.point).largest_stable_step(request.spare_budget());
        law.largest_stable = omissions.unless_failed("the largest stable step", largest);
    }
    if ruling.center().is_some() && !is_replay {
        omissions
            .unless_failed("the stationary moments", law.add_moments(affine, steps, rest, request));
    }
    Some(law)
}

impl Law {
    fn add_moments(
        &mut self,
        affine: &Affine<'_>,
        steps: &Steps,
        rest: &Rest,
        request: &Request<'_>,
    ) -> Result<(), Error> {
        let (main, step) = (steps.main().weights.clone(), steps.main_step());
        let limit = steps.main_part(&rest.point);
        if affine.is_silent_at(&rest.point) {
            self.moments = Some(Normal {
                mean: limit.to_vec(),
                covariance: Some(Matrix::zeros(limit.len(), limit.len())),
            });
            self.bias = Some(vec![0.0; limit.len()]);
            return Ok(());
        }
        if affine.system().copies().next().is_some() {
            return self.add_moments_at_phase(affine, steps, rest, request);
        }
        // About the limit, the square of a large bias would swamp the covariance. So a first solve finds the mean.
        let (class, law) = (affine.class(), affine.class().law());
        let (bias, _) = affine.mean_square(steps, &rest.point).moments(step)?.under(&law);
        let center = vector::plus_scaled(&rest.point, 1.0, &bias);
        self.bias = Some(bias[main.clone()].to_vec());

        let of_main = |(shift, covariance): (Vec<f64>, Matrix)| Normal {
            mean: vector::plus_scaled(&center[main.clone()], 1.0, &shift[main.clone()]),
            covariance: Some(covariance.get(main.clone(), main.clone()).to_owned()),
        };
        let equations = affine.mean_square(steps, &center);
        let moments = equations.moments(step)?;
        let overall = of_main(moments.under(&law));
        let period = class.period() as u64;
        if period > 1 {
            let count = request.steps.min(SETTLING_PERIODS * period + request.steps % period);
            let at_phase =
                class.chain().laws().nth(count as usize).map(|law| of_main(moments.under(&law)));
            self.phase = at_phase
                .filter(|moments| vector::is_finite(&moments.mean))
                .or(Some(overall.clone()))
                .map(|moments| (period as usize, moments));
        }
        let can_afford = request
            .detail_budget()
            .afford(2.0 * affine.mean_square_work().unwrap_or(f64::INFINITY))
            .is_ok();
        if can_afford
            && steps.all_follow_main()
            && matches!(equations.test(2.0 * step), Ok((Status::Holds, _)))
        {
            let doubled = of_main(equations.moments(2.0 * step)?.under(&law));
            self.extrapolated_mean =
                Some(vector::difference(&vector::scaled(2.0, &overall.mean), &doubled.mean));
        }
        self.moments = Some(overall);
        Ok(())
    }

    /// With copies the law goes round with their period, and is given as it is after the last step.
    fn add_moments_at_phase(
        &mut self,
        affine: &Affine<'_>,
        steps: &Steps,
        rest: &Rest,
        request: &Request<'_>,
    ) -> Result<(), Error> {
        if affine.class().period() > 1 {
            return Err(Error::unsupported("both the chain and the copies have a period"));
        }
        request.detail_budget().afford(affine.mean_square_work().unwrap_or(f64::INFINITY))?;
        let (main, equations) =
            (steps.main().weights.clone(), affine.mean_square(steps, &rest.point));
        let (bias, covariance) = equations
            .moments_at_phase(steps.main_step(), request.steps)?
            .under(&affine.class().law());
        let mean = vector::plus_scaled(steps.main_part(&rest.point), 1.0, steps.main_part(&bias));
        self.moments =
            Some(Normal { mean, covariance: Some(covariance.get(main.clone(), main).to_owned()) });
        self.bias = Some(steps.main_part(&bias).to_vec());
        Ok(())
    }
}

fn synchronous(
    rollout: &Rollout<'_>,
    process: &Process<'_>,
    request: &Request<'_>,
    omissions: &mut Omissions,
) -> Option<Law> {
    let (limit, step) = (&process.ode.limit()?.point, process.steps.main_step());
    let factor = 1.0 - step + step * rollout.modulus();
    let is_silent = rollout.is_silent_at(limit).ok()?;
    let mut law = Law {
        contraction: Some(factor),
        overestimates: rollout.improves_policy() && !is_silent,
        ..Law::default()
    };
    if !law.overestimates {
        let covariance = match is_silent {
            true => request
                .detail_budget()
                .afford((limit.len() as f64).powi(3))
                .map(|()| Matrix::zeros(limit.len(), limit.len())),
            false => {
                synchronous_covariance::stationary(rollout, limit, step, request.detail_budget())
            }
        };
        law.moments = Some(Normal {
            mean: limit.clone(),
            covariance: omissions.unless_failed("the stationary covariance", covariance),
        });
    }

    // The first distance is at most that to the limit, plus how far the stationary tables stray from it.
    let rewards =
        rollout.learner.task().mdp().all_outcomes().iter().map(|outcome| outcome.reward.abs());
    let stray = match law.moments.as_ref().and_then(|moments| moments.covariance.as_ref()) {
        Some(covariance) => dense::trace(covariance).max(0.0).sqrt(),
        None => 2.0 * vector::max(rewards) / (1.0 - rollout.discount()),
    };
    let first = vector::sup_norm(&vector::difference(&process.start.weights, limit)) + stray;
    if first.is_normal() {
        let target = request.target_error.unwrap_or(super::outlook::TARGET * first);
        let steps = ((target / first).ln() / factor.ln()).ceil().max(f64::from(target < first));
        law.steps_to_distance = Some((target, steps));
    }
    Some(law)
}
