//! A case as the problem of a certificate, in the numbers that were written.

use std::collections::BTreeMap;

use meanpath_markov::{Mdp, Policy};
use meanpath_sa::rule::Setting;
use meanpath_sa::{Clock, Exploration, Pace, Role, Sampling, SecondaryStep, Settings};
use meanpath_verify::{self as verify, Block, Fraction, Outcome, Problem, Schedule};

use crate::file::Trail;
use crate::subject::RuleSubject;

/// No larger model gets a certificate.
pub(crate) const MOST_STATES: usize = 128;
pub(crate) const MOST_OUTCOMES: usize = 10_000;

/// The chances of a model before they were made to sum to 1.
#[derive(Clone, Debug)]
pub(crate) struct WrittenModel {
    /// One for each of its outcomes.
    pub(crate) chances: Vec<f64>,
    pub(crate) start: Vec<f64>,
}

/// The same for a policy.
#[derive(Clone, Debug)]
pub(crate) enum WrittenPolicy {
    Rows(Vec<Vec<f64>>),
    /// Every action that this one takes, alike.
    Even(Policy),
    /// Another, mixed with the uniform one by this ε.
    Mixed(Box<Self>, f64),
}

/// All the chances of a small problem.
#[derive(Clone, Debug)]
pub(crate) struct Written {
    pub(crate) model: WrittenModel,
    pub(crate) behavior: WrittenPolicy,
    pub(crate) target: WrittenPolicy,
}

/// None if the case has anything that a certificate cannot state.
pub(crate) fn problem(
    subject: &RuleSubject,
    settings: &Settings,
    trail: &Trail,
) -> Option<Problem> {
    let RuleSubject { task, written: Some(written), draws, rule, acting, is_least_squares: false } =
        subject
    else {
        return None;
    };
    let Settings {
        step,
        secondary_step: SecondaryStep::Ratio(eta),
        clock,
        initial: _,
        other_initial: _,
        average: _,
        radius: None,
    } = settings
    else {
        return None;
    };
    let ([features], None, false) = (&draws[..], task.mdp().time_limit(), rule.has_actor()) else {
        return None;
    };
    let (mdp, exact) = (task.mdp(), Exact(trail));
    let (epsilon, policies) = match acting.exploration {
        None => {
            (None, [exact.policy(&written.behavior, mdp)?, exact.policy(&written.target, mdp)?])
        }
        Some(schedule) => match schedule.last() {
            Exploration::EpsilonGreedy(epsilon) if !schedule.varies() => {
                (Some(trail.fraction(epsilon)?), [(); 2].map(|()| even(&Policy::uniform(mdp), mdp)))
            }
            _ => return None,
        },
    };
    let sampling = match &acting.sampling {
        Sampling::Trajectory => verify::Sampling::Trajectory,
        Sampling::Stationary => verify::Sampling::Stationary,
        Sampling::States(law) => verify::Sampling::States(exact.law(law)?),
        Sampling::Synchronous | Sampling::Replay => return None,
    };
    let rows = || {
        (0..features.rows()).map(|row| exact.all(&features.dense_row(row))).collect::<Option<_>>()
    };

    let (mut constants, mut per_state) = (BTreeMap::new(), BTreeMap::new());
    for (name, setting) in rule.settings() {
        let is_new = match setting {
            _ if name == "eta" && rule.has_secondary_step() => {
                constants.insert(name.to_owned(), trail.fraction(*eta)?).is_none()
            }
            // A cap that no ratio reaches is none.
            Setting::Constant(value) => {
                constants.insert(name.to_owned(), trail.fraction(value.min(1e300))?).is_none()
            }
            Setting::PerState(values) => {
                per_state.insert(name.to_owned(), exact.all(&values)?).is_none()
            }
            Setting::Schedule(_) => return None,
        };
        is_new.then_some(())?;
    }
    let [behavior, target] = policies;
    let [scale, offset, power] =
        exact.all(&[step.scale(), step.offset(), step.power()])?.try_into().ok()?;
    Some(Problem {
        outcomes: exact.outcomes(mdp, &written.model.chances)?,
        start: exact.law(&written.model.start)?,
        behavior,
        target,
        epsilon,
        sampling,
        features: if features.is_tabular() { None } else { Some(rows()?) },
        // The blocks say where each starts.
        rule: rule
            .text()
            .lines()
            .filter(|line| !line.ends_with(" at first"))
            .map(str::to_owned)
            .collect(),
        settings: constants,
        per_state,
        blocks: exact.blocks(subject, settings)?,
        step: Schedule { scale, offset, power, is_local: *clock == Clock::Local },
    })
}

struct Exact<'a>(&'a Trail);

impl Exact<'_> {
    fn all(&self, floats: &[f64]) -> Option<Vec<Fraction>> {
        floats.iter().map(|&float| self.0.fraction(float)).collect()
    }

    /// Chances over their sum. If they miss 1 only as floats do, and that would make them long, the largest takes up the miss.
    fn law(&self, floats: &[f64]) -> Option<Vec<Fraction>> {
        let mut chances = self.all(floats)?;
        let total =
            Some(chances.iter().cloned().sum::<Fraction>()).filter(Fraction::is_positive)?;
        let divided = Vec::from_iter(chances.iter().map(|chance| chance / &total));
        let (miss, bits) = (Fraction::ONE - total, |law: &[Fraction]| {
            law.iter().map(Fraction::bits).sum::<usize>()
        });
        if miss.abs() > "1e-14".parse().ok()? || 2 * bits(&divided) < bits(&chances) {
            return Some(divided);
        }
        *chances.iter_mut().max()? += miss;
        Some(chances)
    }

    fn outcomes(&self, mdp: &Mdp, written: &[f64]) -> Option<Vec<Outcome>> {
        let mut outcomes = Vec::new();
        for state in 0..mdp.states() {
            for action in mdp.available(state) {
                for (k, probability) in mdp
                    .outcomes(state, action)
                    .iter()
                    .zip(self.law(&written[mdp.outcome_range(state, action)])?)
                {
                    let (reward, discount) =
                        (self.0.fraction(k.reward)?, self.0.fraction(k.discount)?);
                    outcomes.push(Outcome {
                        state,
                        action,
                        next: k.next as usize,
                        probability,
                        reward,
                        discount,
                        ends: k.ends,
                    });
                }
            }
        }
        Some(outcomes)
    }

    fn policy(&self, policy: &WrittenPolicy, mdp: &Mdp) -> Option<Vec<Vec<Fraction>>> {
        match policy {
            WrittenPolicy::Rows(rows) => {
                let none = || Some(vec![Fraction::ZERO; mdp.actions()]);
                rows.iter()
                    .enumerate()
                    .map(|(state, row)| if mdp.is_terminal(state) { none() } else { self.law(row) })
                    .collect()
            }
            WrittenPolicy::Even(policy) => Some(even(policy, mdp)),
            WrittenPolicy::Mixed(other, epsilon) => {
                let (mut rows, epsilon) = (self.policy(other, mdp)?, self.0.fraction(*epsilon)?);
                for (own, uniform) in
                    rows.iter_mut().flatten().zip(even(&Policy::uniform(mdp), mdp).concat())
                {
                    *own += &epsilon * (uniform - &*own);
                }
                Some(rows)
            }
        }
    }

    /// In the order of x, so that the main weights come last.
    fn blocks(&self, subject: &RuleSubject, settings: &Settings) -> Option<Vec<Block>> {
        let layout = subject.layout().ok()?;
        let (start, mut places) = (layout.start(settings), layout.places().to_vec());
        places.sort_by_key(|place| place.weights.start);
        let block = |place: meanpath_sa::Place| {
            let initial = self.all(&start[place.weights.clone()])?;
            matches!(place.role, Role::Weights(Pace::Main | Pace::Secondary)).then(|| Block {
                is_number: place.is_number(),
                name: place.name,
                initial,
            })
        };
        places.into_iter().map(block).collect()
    }
}

fn even(policy: &Policy, mdp: &Mdp) -> Vec<Vec<Fraction>> {
    let mut rows = vec![vec![Fraction::ZERO; mdp.actions()]; mdp.states()];
    for (state, row) in rows.iter_mut().enumerate() {
        let taken = policy.taken(state);
        taken.clone().for_each(|(action, _)| {
            row[action] = Fraction::ONE / Fraction::from(taken.clone().count())
        });
    }
    rows
}
