use meanpath_markov::{Draft, Start};
use meanpath_metrics::{Metric, Partition};
use serde::Serialize;
use serde_with::skip_serializing_none;

use crate::error::check_memory;
use crate::{Control, Error, Experiment, FORMAT};

/// What `bisim` finds about a model.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Bisimulation {
    /// [`FORMAT`].
    pub format: u32,
    /// The names of the states, if they have any.
    pub state_names: Option<Vec<String>>,
    /// The bisimulation classes, sorted.
    pub classes: Vec<Vec<usize>>,
    /// The bisimulation metric, unless it is too large or undefined.
    pub metric: Option<Vec<Vec<f64>>>,
    /// No entry of the metric is further than this from the true one.
    pub error_bound: Option<f64>,
    /// With a radius: the blocks of states that are within it of their seeds.
    pub aggregated: Option<Vec<Vec<usize>>>,
    /// With a radius: how far merging those blocks can move an optimal value.
    pub value_error_bound: Option<f64>,
    /// What the readers decided, and what is left out.
    pub notes: Vec<String>,
    /// The smaller model: that of the aggregated blocks, or else of the classes. It is not in the JSON.
    #[serde(skip)]
    pub quotient: Draft,
}

impl Experiment {
    /// The bisimulation classes and metric of the model; in a sweep, of the first. With a `radius`,
    /// also merges the states that are that near.
    pub fn bisim(&self, radius: Option<f64>) -> Result<Bisimulation, Error> {
        self.bisim_under(radius, &Control::new(&())?)
    }

    /// The same, under the caller's control.
    pub fn bisim_under(
        &self,
        radius: Option<f64>,
        control: &Control<'_>,
    ) -> Result<Bisimulation, Error> {
        let (task, mut notes) = self.first_task()?;
        let mdp = task.mdp();
        // The distances that the smallest reward makes should have their digits too.
        let rewards = mdp.all_outcomes().iter().map(|outcome| outcome.reward.abs());
        let size = rewards.filter(|&size| size > 0.0).reduce(f64::min).unwrap_or(0.0);
        let fits = check_memory(30.0 * (mdp.states() as f64).powi(2), || {
            format!("the metric of {} states", mdp.states())
        });
        let metric = fits.and_then(|()| {
            Metric::unless(mdp, 1e-9 * size, &|| control.go_on().is_err())
                .map_err(|error| error.to_string())
        });
        control.go_on()?;
        let aggregation = radius
            .map(|radius| metric.clone()?.aggregate(mdp, radius).map_err(|error| error.to_string()))
            .transpose()
            .map_err(Error::input)?;
        let metric =
            metric.inspect_err(|reason| notes.push(format!("Skipped the metric: {reason}."))).ok();
        let exact = Partition::bisimulation(mdp);
        let blocks = aggregation.as_ref().map_or(&exact, |aggregation| &aggregation.partition);
        let mut quotient = blocks.quotient(mdp).map_err(Error::failed)?;
        if mdp.is_average() {
            quotient.discount = meanpath_markov::Discount::Average;
        }
        if self.no_start.is_some() {
            quotient.start = Start::Unknown;
        }
        Ok(Bisimulation {
            format: FORMAT,
            state_names: Some(mdp.names().states.clone()).filter(|names| !names.is_empty()),
            classes: exact.classes(),
            error_bound: metric.as_ref().map(Metric::error_bound),
            metric: metric.as_ref().map(Metric::to_rows),
            aggregated: aggregation.as_ref().map(|aggregation| aggregation.partition.classes()),
            value_error_bound: aggregation
                .as_ref()
                .map(|aggregation| aggregation.value_error_bound),
            notes,
            quotient,
        })
    }
}
