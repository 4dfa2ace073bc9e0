//! What only the featured cases get, once the ensemble has shown which they are.

use std::collections::BTreeMap;

use meanpath_analysis::Depth;

use super::assemble::add_forecasts;
use super::prepare::{Allowance, MOST_FORECASTS};
use super::{Batch, Control};
use crate::{Case, Error, Experiment};

/// A report shows at most this many cases in full.
const MOST_FEATURED: usize = 12;

impl Experiment {
    pub(super) fn add_details(
        &self,
        cases: &mut [Case],
        control: &Control<'_>,
    ) -> Result<(), Error> {
        let mut best: BTreeMap<(usize, &str), usize> = BTreeMap::new();
        for (index, plan) in
            self.cases.iter().enumerate().filter(|(_, plan)| plan.ranges().next().is_none())
        {
            let holder = best.entry((plan.table, &plan.algorithm)).or_insert(index);
            *holder = if cases[index].ranks(&cases[*holder]).is_lt() { index } else { *holder };
        }
        let featured: Vec<usize> = best.into_values().take(MOST_FEATURED).collect();
        let detailed =
            self.each(&featured, |&index| self.detail(index, cases[index].clone(), control))?;
        featured.into_iter().zip(detailed).for_each(|(index, case)| cases[index] = case);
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
