//! The verdict. It is made here, once, from the theorems that apply, and nothing can change it afterwards.

use std::ops::Range;

use meanpath_linalg::Error::NoConvergence;
use meanpath_linalg::vector;

use crate::fact::{Basis, Grounds, Witness};
use crate::field::{Field, Rest};
use crate::process::{Branch, Noise, Process};
use crate::theorems::{
    Assumption, Attempt, Claim, Means, Theorem, log_is_typical, of_lag, of_omitted_trace,
};
use crate::{AttractorKind, Error, Verdict};

/// A verdict with all that it rests on.
#[derive(Clone, Debug)]
pub struct Judgement {
    verdict: Verdict,
    basis: Option<Basis>,
    /// One for each closed class.
    rulings: Vec<Ruling>,
    /// The class that is worst off.
    deciding: usize,
    /// If the verdict is `several-limits` and no single class's is, why.
    split: Option<Split>,
}

/// The theorems, held against one closed class.
#[derive(Clone, Debug, Default)]
pub(crate) struct Ruling {
    attempts: Vec<Attempt>,
    /// Why some could not be checked.
    failures: Vec<Error>,
}

/// Why runs that each settle do not all settle in one place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Split {
    /// The closed classes have different limits.
    Classes,
    /// Transient states move weights that nothing moves back.
    Residue,
}

/// Holds every theorem against each class, and combines what they say.
pub(crate) fn judge(branches: &[Branch<'_>], means: &Means<'_>) -> Judgement {
    combine(branches, branches.iter().map(|branch| Ruling::on(branch, means)).collect())
}

/// The judgement if every theorem asks this too.
pub(crate) fn judge_again(
    branches: &[Branch<'_>],
    first: Judgement,
    more: Assumption,
) -> Judgement {
    let more = [more];
    let ruling = |Ruling { attempts, failures }| Ruling {
        attempts: attempts.into_iter().map(|attempt| attempt.given(&more)).collect(),
        failures,
    };
    combine(branches, first.rulings.into_iter().map(ruling).collect())
}

fn combine(branches: &[Branch<'_>], rulings: Vec<Ruling>) -> Judgement {
    let severity = |index: usize| match rulings[index].verdict(&branches[index].process) {
        Verdict::Diverges => 6,
        // It may diverge, which no other class's verdict should hide.
        Verdict::Undecided if branches[index].process.ode.growth.is_some() => 5,
        Verdict::StepTooLarge => 4,
        Verdict::Undecided => 3,
        Verdict::SeveralLimits => 2,
        Verdict::Fluctuates => 1,
        Verdict::Converges => 0,
    };
    let deciding = (0..rulings.len()).rev().max_by_key(|&index| severity(index)).unwrap_or(0);
    let worst = rulings[deciding].verdict(&branches[deciding].process);

    let basis_of = |ruling: &Ruling| ruling.conclusion().map(|(attempt, _)| attempt.basis());
    let basis = match worst {
        // One class is enough to fail, while success needs them all.
        Verdict::Diverges | Verdict::StepTooLarge => basis_of(&rulings[deciding]),
        Verdict::Converges | Verdict::Fluctuates | Verdict::SeveralLimits => {
            rulings.iter().filter_map(basis_of).max()
        }
        Verdict::Undecided => {
            let Branch { process, is_logged, .. } = &branches[deciding];
            (*is_logged || matches!(process.ode.attracts.grounds(), Grounds::Sampled))
                .then_some(Basis::Evidence)
        }
    };
    let centers: Option<Vec<&Rest>> = rulings.iter().map(Ruling::center).collect();
    let split = match centers {
        Some(centers) if common_point(branches, &centers).is_none() => Some(Split::Classes),
        Some(_) if leaves_residue(branches) => Some(Split::Residue),
        _ => None,
    };
    let verdict = if split.is_some() { Verdict::SeveralLimits } else { worst };
    Judgement { verdict, basis, rulings, deciding, split }
}

/// The main weights at which the mean ODE ends from the start, if that is the same in every class.
pub(crate) fn limit_of_the_mean_ode(branches: &[Branch<'_>]) -> Option<Vec<f64>> {
    let limits: Option<Vec<&Rest>> =
        branches.iter().map(|branch| branch.process.ode.limit()).collect();
    common_point(branches, &limits?).filter(|_| !leaves_residue(branches))
}

pub(crate) fn leaves_residue(branches: &[Branch<'_>]) -> bool {
    branches.iter().any(|branch| branch.process.start.leaves_residue)
}

/// The main weights of some rest points, if no two can be told apart by those.
fn common_point(branches: &[Branch<'_>], rests: &[&Rest]) -> Option<Vec<f64>> {
    let main = |rest: &Rest| branches[0].process.steps.main_part(&rest.point).to_vec();
    let sharpest = rests.iter().min_by(|a, b| a.error.total_cmp(&b.error))?;
    let is_there = |rest: &&Rest| {
        vector::distance(&main(rest), &main(sharpest)) <= rest.error + sharpest.error
    };
    rests.iter().all(is_there).then(|| main(sharpest))
}

impl Ruling {
    fn on(branch: &Branch<'_>, means: &Means<'_>) -> Self {
        let (mut ruling, [theorems, last_resorts]) = (Self::default(), means.method.theorems());
        let mut also = branch.lag.map(|lag| of_lag(lag, &branch.process)).unwrap_or_default();
        match branch.omits_trace.then(|| of_omitted_trace(&branch.process, means)).transpose() {
            Ok(of_trace) => also.extend(of_trace.unwrap_or_default()),
            Err(failure) => return Self { failures: vec![failure], ..ruling },
        }
        also.extend(branch.is_logged.then(log_is_typical));
        for &theorem in theorems {
            ruling.try_theorem(theorem, &branch.process, &also, means);
        }
        for &theorem in last_resorts {
            // A weaker argument must not stand in for one that more time would have settled.
            if ruling.conclusion().is_none() && !ruling.failures.iter().any(Error::is_lack_of_time)
            {
                ruling.try_theorem(theorem, &branch.process, &also, means);
            }
        }
        // Where a solver gives up, the chain is slow, and a sample can miss the rare paths that grow.
        if ruling.failures.iter().any(|failure| matches!(failure, Error::Linalg(NoConvergence(_))))
        {
            let settles =
                |attempt: &Attempt| attempt.conclusion().and_then(Claim::center).is_some();
            ruling.attempts.retain(|attempt| attempt.basis() == Basis::Proved || !settles(attempt));
        }
        ruling
    }

    fn try_theorem(
        &mut self,
        theorem: Theorem,
        process: &Process<'_>,
        also: &[Assumption],
        means: &Means<'_>,
    ) {
        match theorem(process, means) {
            Ok(attempts) => {
                self.attempts.extend(attempts.into_iter().map(|attempt| attempt.given(also)))
            }
            Err(failure) if self.failures.contains(&failure) => {}
            Err(failure) => self.failures.push(failure),
        }
    }

    pub(crate) fn attempts(&self) -> &[Attempt] {
        &self.attempts
    }

    pub(crate) fn failures(&self) -> &[Error] {
        &self.failures
    }

    /// The first theorem that applies on the firmest basis, and its claim.
    pub(crate) fn conclusion(&self) -> Option<(&Attempt, &Claim)> {
        let applying =
            self.attempts.iter().filter_map(|attempt| Some((attempt, attempt.conclusion()?)));
        applying.min_by_key(|(attempt, _)| attempt.basis())
    }

    /// The point that the weights end at or around.
    pub(crate) fn center(&self) -> Option<&Rest> {
        self.conclusion()?.1.center()
    }

    /// The witnesses of the theorems that apply.
    pub(crate) fn witnesses(&self) -> impl Iterator<Item = &Witness> {
        let applying = self.attempts.iter().filter(|attempt| attempt.conclusion().is_some());
        applying.flat_map(Attempt::needed).filter_map(|assumption| {
            match assumption.fact.grounds() {
                Grounds::Witness(witness) => Some(&**witness),
                _ => None,
            }
        })
    }

    fn verdict(&self, process: &Process<'_>) -> Verdict {
        match self.conclusion().map(|(_, claim)| claim) {
            Some(Claim::Converges(_) | Claim::AverageConverges(_)) => Verdict::Converges,
            Some(Claim::Fluctuates(_)) => Verdict::Fluctuates,
            Some(Claim::StepTooLarge) => Verdict::StepTooLarge,
            Some(Claim::Explodes) if process.steps.are_constant() => Verdict::StepTooLarge,
            Some(Claim::Diverges | Claim::Explodes) => Verdict::Diverges,
            Some(Claim::SeveralLimits | Claim::RandomLimit | Claim::Starves) => {
                Verdict::SeveralLimits
            }
            None => Verdict::Undecided,
        }
    }
}

impl Judgement {
    /// What happens.
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// How that is known. An undecided case has none, unless it was sampled.
    pub fn basis(&self) -> Option<Basis> {
        self.basis
    }

    /// For each closed class, the witnesses of the theorems that apply to it.
    pub fn witnesses(&self) -> Vec<Vec<&Witness>> {
        self.rulings.iter().map(|ruling| ruling.witnesses().collect()).collect()
    }

    pub(crate) fn split(&self) -> Option<Split> {
        self.split
    }
}

/// A judgement beside the processes that it is about. All that comes later reads this.
#[derive(Clone, Copy)]
pub(crate) struct Judged<'a> {
    pub(crate) judgement: &'a Judgement,
    pub(crate) branches: &'a [Branch<'a>],
}

impl<'a> Judged<'a> {
    /// The class that is worst off.
    pub(crate) fn deciding(&self) -> (&'a Branch<'a>, &'a Ruling) {
        let index = self.judgement.deciding;
        (&self.branches[index], &self.judgement.rulings[index])
    }

    pub(crate) fn process(&self) -> &'a Process<'a> {
        &self.deciding().0.process
    }

    pub(crate) fn classes(
        &self,
    ) -> impl Iterator<Item = (&'a Branch<'a>, &'a Ruling)> + Clone + use<'a> {
        self.branches.iter().zip(&self.judgement.rulings)
    }

    /// Whether the processes are only what the runs act as at small steps.
    pub(crate) fn lags(&self) -> bool {
        self.deciding().0.lag.is_some()
    }

    /// Whether they leave out anything of the runs: a lag, a trace, or the decay of exploration.
    pub(crate) fn is_simplified(&self) -> bool {
        let decays = matches!(self.process().noise, Noise::Exploring { decay: Some(_), .. });
        self.lags() || self.deciding().0.omits_trace || decays
    }

    /// Whether these entries of x are those of an actor that grows without bound from the start.
    pub(crate) fn is_at_infinity(&self, entries: &Range<usize>) -> bool {
        self.branches.iter().any(|Branch { process, .. }| {
            matches!(process.field, Field::Actor(field) if field.actor() == *entries)
                && process.ode.limit().is_some_and(|rest| rest.kind == AttractorKind::Boundary)
        })
    }

    /// Whether all runs end at or around one point.
    pub(crate) fn settles(&self) -> bool {
        matches!(self.judgement.verdict, Verdict::Converges | Verdict::Fluctuates)
    }

    /// The main weights that the runs end at or around or, if they do not, that the mean ODE ends at.
    pub(crate) fn center(&self) -> Option<Vec<f64>> {
        match self.judgement.rulings.iter().map(Ruling::center).collect::<Option<Vec<_>>>() {
            Some(_) if self.judgement.split.is_some() => None,
            Some(centers) => common_point(self.branches, &centers),
            None => limit_of_the_mean_ode(self.branches),
        }
    }

    /// The same, unless an average is known to converge only to somewhere near it, or the weights never get there.
    pub(crate) fn limit(&self) -> Option<Vec<f64>> {
        let is_near = |ruling: &Ruling| {
            matches!(ruling.conclusion(), Some((_, Claim::AverageConverges(_) | Claim::Starves)))
        };
        let is_at_infinity = self.is_at_infinity(&self.process().steps.main().weights);
        self.center().filter(|_| !is_at_infinity && !self.judgement.rulings.iter().any(is_near))
    }
}
