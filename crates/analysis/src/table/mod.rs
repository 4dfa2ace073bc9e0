//! A table whose expected update is a contraction in the sup norm: h(q) = D(Tq − q).

mod fixed_point;
mod slowest_mode;

pub(crate) use fixed_point::FixedPoint;
use meanpath_linalg::vector;
use meanpath_markov::{ClosedClass, Policy};
use meanpath_ode::{FnField, VectorField};
use meanpath_sa::{AffineRule, Clock, Exploration, Learner, Sampling};

use crate::affine::{combine_classes, linearize};
use crate::one_step::{Backup, OneStep};
use crate::rate::add_rate;
use crate::text::{number, point};
use crate::theorems::{
    Check, FieldFacts, Noise, asynchronous_contraction, constant_step_contraction, melo,
};
use crate::{Analysis, Basis, Depth, Error, Ode, Request, Status, Study, Verdict};

/// Up to this many entries, the covariance is computed with dense matrices.
const LARGEST_LINEARIZATION: usize = 400;

pub(crate) struct TableStudy<'a> {
    step: OneStep<'a>,
    rule: &'a AffineRule,
}

impl<'a> TableStudy<'a> {
    /// The study, if each entry moves toward a subconvex combination of next values, and every
    /// action keeps being tried.
    pub(crate) fn of(learner: &'a Learner, rule: &'a AffineRule) -> Option<Self> {
        let step = learner.features().is_tabular().then(|| OneStep::of(learner, rule))??;
        let averages = |row: usize| {
            let total: f64 = step.next.row(row).map(|(_, weight)| weight).sum();
            let is_idle = step.own[row] == 0.0 && step.constant[row] == 0.0;
            step.next.row(row).all(|(_, weight)| weight >= 0.0)
                && total <= -step.own[row] * (1.0 + 1e-12)
                && (step.own[row] < 0.0 || is_idle)
        };
        // A softmax average can expand distances.
        let is_soft = matches!(step.backup, Backup::Following(Exploration::Softmax(_)));
        let explores = learner.exploration() != Some(Exploration::EpsilonGreedy(0.0))
            || learner.sampling() == Sampling::Synchronous;
        ((0..step.own.len()).all(averages) && !is_soft && explores).then_some(Self { step, rule })
    }

    fn examine_class(&self, class: &ClosedClass, request: &Request<'_>) -> Result<Analysis, Error> {
        let (learner, settings) = (self.step.learner, request.settings);
        let shares = self.step.shares(class);
        let mut moves = vec![false; shares.len()];
        class.flows().for_each(|(k, _)| {
            moves[learner.row(k.index)] = self.step.own[learner.row(k.index)] < 0.0
        });
        let fixed = FixedPoint::of(&self.step, &moves, &settings.start(0, shares.len()))?;
        let leaves_residue =
            !learner.task().classes()?.transient.is_empty() && !class.approaches().is_empty();
        let mut analysis = Analysis { limit: Some(fixed.values.clone()), ..Analysis::default() };
        if request.depth > Depth::Limit {
            self.conclude(&mut analysis, class, &fixed, &shares, request);
            self.add_melo(&mut analysis, class, &shares, request);
            self.note_idle_entries(&mut analysis, class, &moves);
        }
        if leaves_residue {
            analysis.conclude_residue(Some(
                fixed.values.iter().copied().enumerate().filter(|&(row, _)| moves[row]).collect(),
            ));
        } else if analysis.verdict == Verdict::Converges && learner.exploration().is_none() {
            self.add_rate(&mut analysis, class, &fixed, &shares, request);
        }
        Ok(analysis)
    }

    fn conclude(
        &self,
        analysis: &mut Analysis,
        class: &ClosedClass,
        fixed: &FixedPoint,
        shares: &[f64],
        request: &Request<'_>,
    ) {
        let (learner, settings) = (self.step.learner, request.settings);
        let (schedule, is_fixed) = (settings.step, learner.exploration().is_none());
        let contracts = fixed.contraction(&self.step);
        if schedule.is_constant() {
            analysis.add_theorem(
                "contraction",
                constant_step_contraction(
                    &contracts,
                    &self.averages(class, schedule.scale()),
                    is_fixed,
                ),
            );
            if analysis.theorems["contraction"].status == Status::Holds {
                return analysis.conclude(
                    Verdict::Fluctuates,
                    Basis::Proved,
                    format!(
                        "Fluctuates near {}, by the contraction theorem.",
                        point(&fixed.values)
                    ),
                );
            }
            let reason = format!(
                "the mean ODE tends to {}, but at a constant step {}; decreasing steps would decide it",
                point(&fixed.values),
                analysis.nearest_miss()
            );
            return analysis.leave_undecided(reason);
        }
        let least = vector::min(fixed.rows.iter().map(|&row| shares[row]));
        if is_fixed && settings.clock == Clock::Global {
            let largest = vector::max(
                class
                    .flows()
                    .map(|(k, _)| self.rule.one_step_coefficients(k.index))
                    .map(|[_, here, there]| here.abs() + there.abs()),
            );
            let offset = vector::norm(&self.step.velocity(shares, &vec![0.0; shares.len()]));
            let facts = FieldFacts::homogeneous(
                Check::of(true, largest, "in the sup norm the constant is at most #"),
                offset,
                contracts.clone(),
            );
            analysis.try_theorems(&facts, Noise::FiniteChain(class.states().len()), &schedule);
        }
        let visits = match is_fixed {
            true => Check::of(true, least, "the rarest entry gets a share # of the steps"),
            false => {
                Check::that(true, "exploration gives every action a chance that is bounded below")
            }
        };
        analysis
            .add_theorem("contraction", asynchronous_contraction(&contracts, &visits, &schedule));
        analysis.conclude_from_theorems(&schedule);
    }

    /// Whether every single update is a subconvex combination of the entry and the next value.
    fn averages(&self, class: &ClosedClass, step: f64) -> Check {
        let coefficients = class.flows().map(|(k, _)| self.rule.one_step_coefficients(k.index));
        let largest = vector::max(coefficients.map(|[_, here, there]| {
            if (0.0..=-here).contains(&there) { -step * here } else { f64::INFINITY }
        }));
        Check::of(
            largest <= 1.0,
            largest,
            "the largest weight of a target is #, and must be at most 1",
        )
    }

    fn note_idle_entries(&self, analysis: &mut Analysis, class: &ClosedClass, moves: &[bool]) {
        let idle = class
            .states()
            .iter()
            .flat_map(|&state| self.step.rows_of(state))
            .filter(|&row| !moves[row])
            .count();
        if idle > 0 && matches!(self.step.backup, Backup::Following(_)) {
            analysis.notes.push(format!(
                "The behavior never takes {} of the actions in states that it visits. Those entries keep their first values \
                 and still enter the maximum, so the limit need not be optimal.",
                number(idle as f64)
            ));
        }
    }

    fn add_rate(
        &self,
        analysis: &mut Analysis,
        class: &ClosedClass,
        fixed: &FixedPoint,
        shares: &[f64],
        request: &Request<'_>,
    ) {
        let (learner, settings) = (self.step.learner, request.settings);
        let exponent =
            if settings.clock == Clock::Local { 1.0 - settings.step.power() } else { 1.0 };
        let speeds: Vec<f64> = shares
            .iter()
            .zip(&self.step.own)
            .map(|(share, own)| -own * share.powf(exponent))
            .collect();
        let choices = fixed.choices(&self.step);
        let has_ties = class.states().iter().any(|&state| choices[state].len() > 1);
        let linearization = || {
            if has_ties {
                return Err(Error::Unsupported(
                    "the best actions are tied, so the mean field has no Jacobian at the limit"
                        .into(),
                ));
            } else if shares.len() > LARGEST_LINEARIZATION {
                return Err(Error::Unsupported(format!(
                    "it is computed for at most {LARGEST_LINEARIZATION} entries"
                )));
            }
            let actions: Vec<usize> = choices
                .iter()
                .map(|rows| rows.first().map_or(0, |row| row % self.step.width()))
                .collect();
            let greedy = matches!(self.step.backup, Backup::Following(_))
                .then(|| Policy::deterministic(learner.task().mdp(), &actions));
            linearize(learner, self.rule, greedy.transpose()?.as_ref(), &fixed.values, request)
        };
        let linearization = linearization();
        let abscissa = match &linearization {
            Ok(linearization) => meanpath_linalg::dense::eigenvalues(&linearization.matrix)
                .map_err(Error::from)
                .map(|values| values.first().map(|value| value.0)),
            Err(_) => slowest_mode::abscissa(&self.step, fixed, &choices, &speeds, request),
        };
        if let Some(Some(abscissa)) = analysis.optional("the rate", abscissa) {
            analysis.ode = Some(Ode { abscissa: Some(abscissa), ..Ode::default() });
            add_rate(analysis, abscissa, || linearization, request);
        }
    }

    /// Melo's condition, which for a table compares each entry's share with its state's.
    fn add_melo(
        &self,
        analysis: &mut Analysis,
        class: &ClosedClass,
        shares: &[f64],
        request: &Request<'_>,
    ) {
        let is_q_learning = self.step.learner.exploration().is_none()
            && matches!(self.step.backup, Backup::Following(_));
        let Some(discount) = self.step.standard_discount(self.rule).filter(|_| is_q_learning)
        else {
            return;
        };
        let law = class.law();
        let rows = class
            .states()
            .iter()
            .flat_map(|&state| self.step.rows_of(state).map(move |row| (row, state)))
            .filter(|&(row, _)| shares[row] > 0.0);
        let margin = vector::min(
            rows.clone().map(|(row, state)| shares[row] - discount * discount * law[state]),
        );
        (analysis.melo_margin, analysis.melo_discount) = (
            Some(margin),
            Some(vector::min(rows.map(|(row, state)| shares[row] / law[state])).sqrt()),
        );
        analysis.add_theorem("melo", melo(margin, 1e-13, Basis::Proved, &request.settings.step));
    }
}

impl Study for TableStudy<'_> {
    fn weights(&self) -> usize {
        self.step.own.len()
    }

    fn examine(&self, request: &Request<'_>) -> Result<Analysis, Error> {
        let examine =
            |class: &ClosedClass| Ok((class.probability(), self.examine_class(class, request)?));
        let mut analysis = combine_classes(
            self.step.classes()?.iter().map(examine).collect::<Result<_, Error>>()?,
        );
        let is_affordable = request.afford(1e5 * self.step.next.entries() as f64).is_ok();
        if let (Depth::Figures, true, Some(field)) =
            (request.depth, is_affordable, self.mean_field())
        {
            let shares = self.step.only_shares().filter(|_| request.settings.clock == Clock::Local);
            analysis.forecast.mean_path =
                crate::mean_path::integrated_path(&*field, 0, shares.as_deref(), request)?;
        }
        Ok(analysis)
    }

    fn mean_field(&self) -> Option<Box<dyn VectorField + '_>> {
        let shares = self.step.only_shares()?;
        Some(Box::new(FnField::new(shares.len(), move |q: &[f64], h: &mut [f64]| {
            h.copy_from_slice(&self.step.velocity(&shares, q))
        })))
    }
}
