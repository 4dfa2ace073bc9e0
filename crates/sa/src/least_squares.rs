//! LSTD. It is no recursion: it adds up the samples of A and b, and solves Aθ + b = 0.

use std::ops::Range;

use meanpath_linalg::{Matrix, Subspace, dense, vector};
use meanpath_markov::Stream;

use crate::error::require;
use crate::{AffineRule, Error, Experience, Learner, Recursion, Runs, Sampling, Simulator};

/// Each measurement solves a dense system.
const MOST_FEATURES: usize = 500;

/// The simulator of the weights at which the increments of an affine learner so far add up to zero.
/// While there are many such, they are the shortest.
pub struct LeastSquares<'a> {
    learner: &'a Learner,
    rule: &'a AffineRule,
    cases: usize,
}

impl<'a> LeastSquares<'a> {
    /// The simulator of so many cases, which are all alike.
    pub fn new(learner: &'a Learner, cases: usize) -> Result<Self, Error> {
        let features = learner.features().count();
        require(
            features <= MOST_FEATURES,
            "the number of features of least squares",
            "at most 500",
            features as f64,
        )?;
        let is_plain = learner.layout().is_single()
            && !learner.rule().is_control()
            && *learner.sampling() != Sampling::Synchronous;
        let rule = learner
            .affine()
            .ok()
            .filter(|rule| is_plain && rule.operands().all(|operand| operand.block().is_none()));
        let unfit = Error::Incompatible(
            "least squares needs an affine rule for state values, with one sample at a step",
        );
        Ok(Self { learner, rule: rule.ok_or(unfit)?, cases })
    }

    fn add_sample(&self, sums: &mut Sums) {
        self.learner.advance(&mut sums.noise, &[], &mut sums.stream);
        let Some((transition, moment)) = sums.noise.moment(self.learner) else { return };
        for terms in self.rule.terms.chunk_by(|a, b| a.direction == b.direction) {
            let [mut direction, mut probe] = [(); 2].map(|()| vec![0.0; self.weights()]);
            moment.add_to(&mut direction, 1.0, terms[0].direction);
            for term in terms {
                match term.probe {
                    Some((vector, _)) => {
                        moment.add_to(&mut probe, term.coefficients[transition], vector)
                    }
                    None => vector::add_scaled(
                        &mut sums.offset,
                        term.coefficients[transition],
                        &direction,
                    ),
                }
            }
            dense::add_outer(&mut sums.matrix, 1.0, &direction, &probe);
        }
    }
}

struct Sums {
    stream: Stream,
    noise: Experience,
    matrix: Matrix,
    offset: Vec<f64>,
}

impl Simulator for LeastSquares<'_> {
    fn weights(&self) -> usize {
        self.learner.features().count()
    }

    fn cases(&self) -> usize {
        self.cases
    }

    fn group(&self) -> usize {
        1
    }

    fn launch(&self, streams: &[Stream]) -> Box<dyn Runs + '_> {
        let size = self.weights();
        let start = |mut stream: Stream| Sums {
            noise: self.learner.start(&mut stream),
            stream,
            matrix: Matrix::zeros(size, size),
            offset: vec![0.0; size],
        };
        Box::new(LeastSquaresRuns {
            simulator: self,
            runs: streams.iter().cloned().map(start).collect(),
        })
    }
}

struct LeastSquaresRuns<'a> {
    simulator: &'a LeastSquares<'a>,
    runs: Vec<Sums>,
}

impl Runs for LeastSquaresRuns<'_> {
    fn advance(&mut self, steps: Range<u64>) {
        for sums in &mut self.runs {
            steps.clone().for_each(|_| self.simulator.add_sample(sums));
        }
    }

    fn read(&self, run: usize, _: usize, weights: &mut [f64]) {
        let Sums { matrix, offset, .. } = &self.runs[run];
        match Subspace::of_rows(matrix) {
            Ok(seen) => {
                let fit = dense::solve_least_squares(&(matrix * seen.basis()), offset);
                weights.copy_from_slice(&vector::scaled(-1.0, &seen.embed(&fit)));
            }
            Err(_) => weights.fill(f64::NAN),
        }
    }
}
