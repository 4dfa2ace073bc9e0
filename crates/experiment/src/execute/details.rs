//! What only the featured cases get, once the ensemble has shown which they are.

use meanpath_analysis::Depth;

use super::assemble::add_forecasts;
use super::prepare::{Allowance, MOST_FORECASTS};
use super::{Batch, Control};
use crate::subject::Subject;
use crate::{Case, Error, Experiment, StateValues};

/// A report shows at most this many cases in full.
const MOST_FEATURED: usize = 12;
/// The values of more states than this are not kept.
const MOST_STATES: usize = 2000;

impl Experiment {
    pub(super) fn add_details(
        &self,
        cases: &mut [Case],
        control: &Control<'_>,
    ) -> Result<(), Error> {
        let featured = featured(cases);
        let detailed =
            self.each(&featured, |&index| self.detail(index, cases[index].clone(), control))?;
        featured.into_iter().zip(detailed).for_each(|(index, case)| cases[index] = case);
        let are_few = cases.len() <= MOST_FEATURED;
        for (case, plan) in
            cases.iter_mut().zip(&self.cases).filter(|(case, _)| are_few || case.featured)
        {
            case.state_values = state_values(case, &self.groups[plan.group].subject);
        }
        Ok(())
    }

    fn detail(&self, index: usize, mut case: Case, control: &Control<'_>) -> Result<Case, Error> {
        let (plan, ensemble) = (&self.cases[index], &self.ensemble);
        let subject = &self.groups[plan.group].subject;
        control.go_on()?;
        case.featured = true;
        if subject.draws() > 1 {
            return Ok(case);
        } else if self.analysis_count > MOST_FORECASTS {
            let batch = Batch { group: plan.group, cases: &[index] };
            let (depth, work) = (Depth::Figures, self.effort.work);
            let allowance = Allowance {
                depth,
                work,
                detail_work: work / MOST_FEATURED as f64,
                exact_work: 0.0,
                resamples: false,
            };
            let mut prepared = self.prepare_draw(batch, 0, allowance, control)?;
            let predicted = prepared.cases.remove(0);
            case.analysis
                .iter_mut()
                .for_each(|analysis| analysis.portrait.clone_from(&predicted.analysis.portrait));
            add_forecasts(&mut case, predicted.curves);
        }
        let instance = subject.instance(0).map_err(Error::failed)?;
        let study = instance.study();
        case.diagnostics = study.mean_field().and_then(|field| {
            instance.diagnose(&*field, &plan.settings, ensemble.steps()?, ensemble.seed())
        });
        Ok(case)
    }
}

/// The best case of each sweep on each problem. If those are too many, the first problem comes first, and then any that blow up.
fn featured(cases: &[Case]) -> Vec<usize> {
    let without_range = cases
        .iter()
        .enumerate()
        .filter(|(_, case)| case.boundaries.is_none() && case.map.is_none());
    let mut best = Case::best_of_sweeps(without_range);
    best.sort_by_cached_key(|(_, case)| (case.problem() != cases[0].problem(), !case.blows_up()));
    best.into_iter().take(MOST_FEATURED).map(|(index, _)| index).collect()
}

fn state_values(case: &Case, subject: &Subject) -> Option<StateValues> {
    let own = subject.as_rule().filter(|own| !own.rule.is_control() && !own.rule.has_actor())?;
    let mdp = own.task.mdp();
    if mdp.states() > MOST_STATES
        || mdp.is_average()
        || own.draws.len() > 1
        || case.main_error()?.0 != "value"
    {
        return None;
    }
    let (instance, truth) = (subject.instance(0).ok()?, own.task.values().ok()?);
    let learner = instance.learner()?;
    let states = Vec::from_iter(learner.live_rows());
    let under = |weights: &Vec<f64>| {
        states.iter().map(|&state| learner.features().dot(state, weights)).collect()
    };
    Some(StateValues {
        truth: states.iter().map(|&state| truth[state]).collect(),
        limit: case.analysis.as_ref()?.limit.as_ref().map(under),
        runs: case.simulation.as_ref()?.mean.as_ref().filter(|_| !case.blows_up()).map(under),
        states,
    })
}
