//! A mean field that is no finite sum. It is the mean along one path of the noise, with the weights held
//! still while any memory goes on.

use meanpath_linalg::{Subspace, vector};
use meanpath_markov::{ClosedClass, Stream, stream};
use meanpath_sa::{Formulas, Recursion};

use super::{Curved, Sampling, Search, Source};
use crate::Error;

/// The long sample is cut into so many batches, whose spread gives the standard error.
pub(super) const BATCHES: usize = 10;
const BATCH: usize = 10_000;
/// The search uses every so many steps of it. A stride that is prime does not lock onto a periodic chain.
const STRIDE: usize = 97;
/// If the memory sees the weights, the search must take every step, and takes so many.
const SHORT: usize = 2000;
/// The least and the most steps in which the memory forgets all but this share of its start.
const BURN_IN: [usize; 2] = [500, 20_000];
const FORGOTTEN: f64 = 0.01;

pub(super) struct Sampled<'a, R: Recursion> {
    recursion: &'a R,
    first: R::Noise,
    /// How many entries at the front of the recursion's x are memory.
    memory: usize,
    burn_in: usize,
    /// If the memory cannot see the weights, some steps with the memory that each had.
    thinned: Option<Vec<(R::Noise, Vec<f64>)>>,
    unit: Option<f64>,
}

/// The noise and the memory along the path.
struct Walk<'a, R: Recursion> {
    sampled: &'a Sampled<'a, R>,
    stream: Stream,
    y: R::Noise,
    /// The memory, and then the weights.
    x: Vec<f64>,
}

impl<'a> Curved<'a> {
    pub(crate) fn of_formulas_with_memory(
        formulas: &'a Formulas,
        closed: &[ClosedClass],
        search: Search,
    ) -> Result<Self, Error> {
        if closed.len() > 1 || formulas.control().is_some() {
            return Err(Error::unsupported(
                "memory that is not linear is analyzed only under a fixed chain with one closed class",
            ));
        }
        let dimension = formulas.layout().main().len();
        let source = Sampled::new(formulas, formulas.start(&mut stream(0, 0)), None)?;
        Ok(Self::new(
            Box::new(source),
            Subspace::whole(dimension),
            Search { density: 2.0 / dimension as f64, ..search },
        ))
    }
}

impl<'a, R: Recursion<Noise: Clone>> Sampled<'a, R> {
    pub(super) fn new(recursion: &'a R, first: R::Noise, unit: Option<f64>) -> Result<Self, Error> {
        let memory = recursion.layout().carried();
        let mut sampled = Self { recursion, first, memory, burn_in: 0, thinned: None, unit };
        let count = recursion.dimension() - memory;
        let [here, there] = [1.0, -30.0].map(|factor| {
            (1..=count)
                .map(|j| factor * unit.unwrap_or(1.0) * (j as f64).sin())
                .collect::<Vec<f64>>()
        });
        sampled.burn_in = sampled.steps_to_forget(&here)?;
        if sampled.walk(&here).x[..memory] == sampled.walk(&there).x[..memory] {
            let mut walk = sampled.walk(&here);
            let mut thinned = Vec::new();
            for step in 0..BATCHES * BATCH {
                let before = walk.x[..memory].to_vec();
                walk.step();
                thinned.extend((step % STRIDE == 0).then(|| (walk.y.clone(), before)));
            }
            sampled.thinned = Some(thinned);
        }
        Ok(sampled)
    }

    /// After how many steps a memory that began elsewhere has come near.
    fn steps_to_forget(&self, weights: &[f64]) -> Result<usize, Error> {
        let (mut own, mut other) = (self.walk(weights), self.walk(weights));
        let mut gaps = vec![0.0; self.memory];
        for step in 0..BURN_IN[1] {
            if step == BURN_IN[0] / 2 {
                gaps = own.x[..self.memory]
                    .iter()
                    .map(|entry| if *entry == 0.0 { 1.0 } else { entry.abs() })
                    .collect();
                vector::add_scaled(&mut other.x, 1.0, &gaps);
            }
            own.step();
            other.step();
            let is_near =
                |(j, gap): (usize, &f64)| (own.x[j] - other.x[j]).abs() <= FORGOTTEN * gap;
            if step >= BURN_IN[0] && gaps.iter().enumerate().all(is_near) {
                return Ok(step);
            }
        }
        Err(Error::unsupported(format!(
            "the rule's memory does not forget its start within {} steps, so its increment has no stationary mean to sample; \
             what is learned with a step size is written `x += step * (…)`",
            BURN_IN[1]
        )))
    }

    /// The path at these weights, past its burn-in.
    fn walk(&self, weights: &[f64]) -> Walk<'_, R> {
        let x = [&vec![0.0; self.memory], weights].concat();
        let mut walk = Walk { sampled: self, stream: stream(0, 0), y: self.first.clone(), x };
        (0..self.burn_in).for_each(|_| drop(walk.step()));
        walk
    }
}

impl<R: Recursion> Walk<'_, R> {
    /// Returns the increment of the weights.
    fn step(&mut self) -> Vec<f64> {
        let Sampled { recursion, memory, .. } = *self.sampled;
        recursion.advance(&mut self.y, &self.x, &mut self.stream);
        let mut increment = recursion.increment_at(&self.x, &self.y);
        vector::add_scaled(&mut self.x[..memory], 1.0, &increment);
        increment.split_off(memory)
    }

    fn mean_of_next(&mut self, steps: usize) -> Vec<f64> {
        let mut mean = vec![0.0; self.x.len() - self.sampled.memory];
        for _ in 0..steps {
            vector::add_scaled(&mut mean, 1.0 / steps as f64, &self.step());
        }
        mean
    }
}

impl<R: Recursion<Noise: Clone + Send + Sync>> Source for Sampled<'_, R> {
    fn mean(&self, weights: &[f64]) -> Result<Vec<f64>, Error> {
        let Some(thinned) = &self.thinned else {
            return Ok(self.walk(weights).mean_of_next(SHORT));
        };
        let mut mean = vec![0.0; weights.len()];
        for (y, memory) in thinned {
            let increment = self.recursion.increment_at(&[memory, weights].concat(), y);
            vector::add_scaled(&mut mean, 1.0 / thinned.len() as f64, &increment[self.memory..]);
        }
        Ok(mean)
    }

    fn work(&self) -> f64 {
        let steps = self.thinned.as_ref().map_or(self.burn_in + SHORT, Vec::len);
        (steps * (300 + 10 * self.recursion.dimension())) as f64
    }

    fn unit(&self) -> Option<f64> {
        self.unit
    }

    fn sampling(&self) -> Sampling {
        if self.thinned.is_some() { Sampling::Once } else { Sampling::AtEachPoint }
    }

    fn refined(&self, weights: &[f64]) -> Option<[Vec<f64>; 2]> {
        let mut walk = self.walk(weights);
        Some(mean_and_error(&Vec::from_iter((0..BATCHES).map(|_| walk.mean_of_next(BATCH)))))
    }
}

/// The mean of some batch means, and its standard error.
pub(super) fn mean_and_error(means: &[Vec<f64>]) -> [Vec<f64>; 2] {
    let (count, entries) = (means.len() as f64, 0..means[0].len());
    let mean: Vec<f64> =
        entries.clone().map(|i| means.iter().map(|mean| mean[i]).sum::<f64>() / count).collect();
    let spread =
        |i: usize| means.iter().map(|one| (one[i] - mean[i]).powi(2)).sum::<f64>().sqrt() / count;
    let standard_error = entries.map(spread).collect();
    [mean, standard_error]
}
