//! A rule that is not affine. Without traces its mean field is a finite sum; with them, the mean of a sample.

use std::collections::BTreeSet;

use meanpath_linalg::{Subspace, vector};
use meanpath_markov::{ClosedClass, stream};
use meanpath_sa::{Experience, Learner, Recursion};

use super::{Curved, Search, Source};
use crate::Error;

const LARGEST_DIMENSION: usize = 64;
const BURN_IN: usize = 1000;
/// The sample is cut into so many batches, whose spread gives the standard error.
const BATCHES: usize = 10;
const BATCH: usize = 10_000;
/// The search uses every so many draws. A stride that is prime does not lock onto a periodic chain.
const STRIDE: usize = 97;

struct Averaged<'a> {
    learner: &'a Learner,
    class: ClosedClass,
    /// For a rule with traces, a path of its noise.
    sample: Vec<Experience>,
    /// The noises that the mean is taken over, with their weights; none if they follow the weights.
    fixed_terms: Option<Vec<(Experience, f64)>>,
}

impl<'a> Curved<'a> {
    pub(crate) fn averaged(learner: &'a Learner, class: &ClosedClass) -> Result<Self, Error> {
        let explores = learner.exploration().is_some();
        if learner.dimension() > LARGEST_DIMENSION || (explores && learner.has_traces()) {
            return Err(Error::unsupported(format!(
                "the rule has no mean field in closed form, and a search needs at most {LARGEST_DIMENSION} weights, \
                 and no trace if the policy follows them"
            )));
        }
        let mut averaged =
            Averaged { learner, class: class.clone(), sample: Vec::new(), fixed_terms: None };
        if learner.has_traces() {
            averaged.sample = averaged.draw_sample();
            let thinned = averaged.sample.iter().step_by(STRIDE);
            let share = 1.0 / thinned.len() as f64;
            averaged.fixed_terms = Some(thinned.map(|y| (y.clone(), share)).collect());
        } else if !explores {
            averaged.fixed_terms = Some(averaged.terms(&[])?);
        }
        let moving = averaged.moving(class.states())?;
        let visited = [class.states(), &class.approaches()].concat();
        let leaves_residue = averaged.moving(&visited)?.dimension() > moving.dimension();
        let search = Search {
            radius: 100.0 * averaged.length(),
            density: 2.0 / moving.dimension().max(1) as f64,
        };
        Ok(Self { leaves_residue, ..Self::new(Box::new(averaged), moving, search) })
    }
}

impl Averaged<'_> {
    fn draw_sample(&self) -> Vec<Experience> {
        let (x, mut stream) = (vec![0.0; self.learner.dimension()], stream(0, 0));
        let mut y = self.learner.start_in(self.class.states()[0]);
        let path = std::iter::repeat_with(|| {
            self.learner.advance(&mut y, &x, &mut stream);
            y.clone()
        });
        path.skip(BURN_IN).take(BATCHES * BATCH).collect()
    }

    /// Every noise of a rule without traces, with its stationary probability while the weights are x.
    fn terms(&self, x: &[f64]) -> Result<Vec<(Experience, f64)>, Error> {
        let (learner, behavior) = (self.learner, self.learner.behavior_at(x)?);
        let law = learner.sampling_law(&behavior, Some(&self.class))?;
        let mut terms = Vec::new();
        for (k, _) in self.class.flows() {
            let flow = law[k.from]
                * behavior.probabilities()[learner.pair(k.index)]
                * learner.outcome(k.index).probability;
            terms.extend(
                learner
                    .experiences(k.index, &behavior)
                    .into_iter()
                    .map(|(y, chance)| (y, flow * chance)),
            );
        }
        Ok(terms)
    }

    fn sum<'y>(&self, x: &[f64], terms: impl Iterator<Item = (&'y Experience, f64)>) -> Vec<f64> {
        let mut sum = vec![0.0; x.len()];
        for (y, weight) in terms {
            vector::add_scaled(&mut sum, weight, &self.learner.increment_at(x, y));
        }
        sum
    }

    /// A subspace that holds every update in these states.
    fn moving(&self, states: &[usize]) -> Result<Subspace, Error> {
        let learner = self.learner;
        if !learner.moves_along_features() {
            return Ok(Subspace::whole(learner.dimension()));
        }
        let leaving = states.iter().flat_map(|&state| learner.chain().leaving(state));
        let rows: BTreeSet<usize> = leaving.map(|k| learner.row(k.index)).collect();
        let span = learner.features().span(&Vec::from_iter(rows))?;
        Ok(if learner.secondary() > 0 { span.times(&span) } else { span })
    }

    /// The weights at which a value is about the largest reward.
    fn length(&self) -> f64 {
        let largest = |size: &dyn Fn(usize) -> f64| {
            Some(vector::max(self.class.flows().map(|(k, _)| size(k.index))))
                .filter(|&size| size > 0.0)
                .unwrap_or(1.0)
        };
        let features = self.learner.features().matrix();
        largest(&|k| self.learner.outcome(k).reward.abs())
            / largest(&|k| vector::norm(features.row_slices(self.learner.row(k)).1))
    }
}

impl Source for Averaged<'_> {
    fn mean(&self, x: &[f64]) -> Result<Vec<f64>, Error> {
        let sum =
            |terms: &[(Experience, f64)]| self.sum(x, terms.iter().map(|(y, weight)| (y, *weight)));
        Ok(match &self.fixed_terms {
            Some(terms) => sum(terms),
            None => sum(&self.terms(x)?),
        })
    }

    fn work(&self) -> f64 {
        let terms = self
            .fixed_terms
            .as_ref()
            .map_or(10 * self.learner.chain().transition_count(), Vec::len);
        (terms * (300 + 10 * self.learner.dimension())) as f64
    }

    fn unit(&self) -> Option<f64> {
        Some(self.length())
    }

    fn refined(&self, x: &[f64]) -> Option<[Vec<f64>; 2]> {
        let mean_of =
            |batch: &[Experience]| self.sum(x, batch.iter().map(|y| (y, 1.0 / BATCH as f64)));
        let means: Vec<Vec<f64>> = self.sample.chunks(BATCH).map(mean_of).collect();
        let count = means.len() as f64;
        let mean: Vec<f64> =
            (0..x.len()).map(|i| means.iter().map(|mean| mean[i]).sum::<f64>() / count).collect();
        let spread = |i: usize| {
            means.iter().map(|one| (one[i] - mean[i]).powi(2)).sum::<f64>().sqrt() / count
        };
        let standard_error = (0..x.len()).map(spread).collect();
        (!means.is_empty()).then_some([mean, standard_error])
    }
}
