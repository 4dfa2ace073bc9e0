//! A rule that is not affine. Its mean field is a finite sum if its traces enter linearly, and else sampled.

use std::collections::BTreeSet;

use meanpath_linalg::{Subspace, dense, vector};
use meanpath_markov::{ClosedClass, stream};
use meanpath_sa::rule::{Operand, Successor};
use meanpath_sa::{Experience, Learner, MeanIncrement, Recursion, Sampling};
use rand::RngExt;
use rayon::prelude::*;

use super::sampled::Sampled;
use super::{Curved, Search, Source};
use crate::Error;
use crate::field::Outset;

const LARGEST_DIMENSION: usize = 64;
const TERMS_FOR_A_THREAD: usize = 4096;

struct Averaged<'a> {
    learner: &'a Learner,
    class: ClosedClass,
    /// The noises that the mean is taken over, with their weights, while the weights are 0.
    terms: Vec<(Experience, f64)>,
    /// The sum over them, in parts for the threads.
    parts: Vec<MeanIncrement<'a>>,
    unit: f64,
}

impl<'a> Curved<'a> {
    /// The field on a learner's weights. Any memory that it has counts as noise.
    pub(crate) fn of_learner(
        learner: &'a Learner,
        class: &ClosedClass,
        outset: Outset,
    ) -> Result<Self, Error> {
        if learner.layout().without_carried().dimension() > LARGEST_DIMENSION {
            return Err(Error::unsupported(format!(
                "the mean field is not affine, and a search of it covers at most {LARGEST_DIMENSION} weights"
            )));
        }
        let (unit, mut moving) = (length(learner, class), span_of_blocks(learner, class.states())?);
        let visited = [class.states(), &class.approaches()].concat();
        let leaves_residue = span_of_blocks(learner, &visited)?.dimension() > moving.dimension();
        let source: Box<dyn Source> = if learner.has_finite_mean() {
            let terms = learner.mean_experiences(&vec![0.0; learner.dimension()], class)?;
            let parts = in_parts(learner, &terms);
            let averaged = Averaged { learner, class: class.clone(), terms, parts, unit };
            moving = averaged
                .joint_span(outset)?
                .filter(|joint| joint.dimension() < moving.dimension())
                .unwrap_or(moving);
            Box::new(averaged)
        } else if learner.exploration().is_none() {
            Box::new(Sampled::new(learner, learner.start_in(class.states()[0]), Some(unit))?)
        } else {
            return Err(Error::unsupported(
                "the mean field is no finite sum, and it is sampled only if the policy does not follow the weights",
            ));
        };
        let search =
            Search { radius: 100.0 * unit, density: 2.0 / moving.dimension().max(1) as f64 };
        Ok(Self { leaves_residue, ..Self::new(source, moving, search) })
    }
}

fn in_parts<'a>(learner: &'a Learner, terms: &[(Experience, f64)]) -> Vec<MeanIncrement<'a>> {
    terms.par_chunks(TERMS_FOR_A_THREAD).map(|terms| MeanIncrement::new(learner, terms)).collect()
}

/// A subspace that holds every update in these states, block by block.
fn span_of_blocks(learner: &Learner, states: &[usize]) -> Result<Subspace, Error> {
    let reaches = learner
        .reads(|operand| matches!(operand, Operand::Next(Successor::State | Successor::Sampled)));
    let mut rows = BTreeSet::new();
    for k in states.iter().flat_map(|&state| learner.chain().leaving(state)) {
        rows.insert(learner.row(k.index));
        let outcome = learner.outcome(k.index);
        if reaches && !outcome.ends && *learner.sampling() != Sampling::Trajectory {
            match learner.is_control() {
                true => rows.extend(learner.pairs_of(outcome.next as usize)),
                false => rows.extend([outcome.next as usize]),
            }
        }
    }
    let (layout, span) =
        (learner.layout().without_carried(), learner.features().span(&Vec::from_iter(rows))?);
    let mut parts = Vec::new();
    for (block, place) in layout.blocks().filter(|(_, place)| !place.role.is_carried()) {
        let follows_features = !place.is_number() && learner.moves_along_features(block);
        parts.push((
            place.weights.start,
            if follows_features { span.clone() } else { Subspace::whole(place.weights.len()) },
        ));
    }
    parts.sort_by_key(|(first, _)| *first);
    Ok(Subspace::of_parts(layout.dimension(), &parts))
}

/// The weights at which a value is about the largest reward.
fn length(learner: &Learner, class: &ClosedClass) -> f64 {
    let largest = |size: &dyn Fn(usize) -> f64| {
        Some(vector::max(class.flows().map(|(k, _)| size(k.index))))
            .filter(|&size| size > 0.0)
            .unwrap_or(1.0)
    };
    let features = learner.features().matrix();
    largest(&|k| learner.outcome(k).reward.abs())
        / largest(&|k| vector::norm(features.row_slices(learner.row(k)).1))
}

impl Averaged<'_> {
    /// If all blocks take the same steps, the span of their updates together, at points near and far.
    fn joint_span(&self, outset: Outset) -> Result<Option<Subspace>, Error> {
        const DISTANCES: [f64; 6] = [0.0, 0.01, 0.3, 1.0, 10.0, 1e4];
        let (layout, mut stream) = (self.learner.layout(), stream(0, 0));
        let is_tied = layout.places().iter().all(|place| outset.pacer(&layout, place) == 0);
        if layout.places().len() < 2
            || !is_tied
            || self.learner.has_traces()
            || self.learner.has_draws()
        {
            return Ok(None);
        }
        let mut updates = Vec::new();
        for distance in DISTANCES.iter().cycle().take(DISTANCES.len() + 2 * layout.dimension()) {
            let x: Vec<f64> = (0..layout.dimension())
                .map(|_| distance * self.unit * stream.random_range(-1.0..1.0))
                .collect();
            updates.extend(
                self.terms
                    .iter()
                    .map(|(y, _)| self.learner.increment_at(&x, y))
                    .filter(|h| vector::is_finite(h)),
            );
        }
        Ok(Some(Subspace::of_rows(&dense::from_rows(&updates))?).filter(|_| !updates.is_empty()))
    }
}

impl Source for Averaged<'_> {
    fn mean(&self, x: &[f64]) -> Result<Vec<f64>, Error> {
        let parts = match self.learner.exploration() {
            Some(_) => &in_parts(self.learner, &self.learner.mean_experiences(x, &self.class)?),
            None => &self.parts,
        };
        let mut sum = vec![0.0; x.len()];
        for part in parts.par_iter().map(|part| part.at(x)).collect::<Vec<_>>() {
            vector::add_scaled(&mut sum, 1.0, &part);
        }
        Ok(sum)
    }

    fn work(&self) -> f64 {
        let each = if self.learner.exploration().is_some() { 5 } else { 1 };
        (each * self.terms.len() * (300 + 10 * self.learner.dimension())) as f64
    }

    fn unit(&self) -> Option<f64> {
        Some(self.unit)
    }
}
