//! LSTD. It is no recursion: it adds up the samples of A and b, and solves Aθ + b = 0.

use std::ops::Range;

use fearless_simd::f64x8;
use fearless_simd::prelude::*;
use meanpath_linalg::{Matrix, Subspace, dense, vector};
use meanpath_markov::Stream;

use super::kernel::Traces;
use super::{BLOCK, Block, LANES, Samples, Tables};
use crate::engine::blocks;
use crate::engine::lanes::{Fused, Lanes, flat};
use crate::engine::simd::vectorized;
use crate::error::require;
use crate::{Error, Learner, Runs, Sampling, Simd, Simulator};

/// Each measurement solves a dense system.
const MOST_FEATURES: usize = 500;

/// The simulator of the weights at which the increments of a TD learner so far add up to zero.
/// While there are many such, they are the shortest.
pub struct LeastSquares<'a> {
    learner: &'a Learner,
    tables: Tables,
    cases: usize,
    simd: Simd,
}

impl<'a> LeastSquares<'a> {
    /// The simulator of so many cases, which are all alike.
    pub fn new(learner: &'a Learner, cases: usize, simd: Simd) -> Result<Self, Error> {
        let features = learner.features().count();
        require(
            features <= MOST_FEATURES,
            "the number of features of least squares",
            "at most 500",
            features as f64,
        )?;
        if *learner.sampling() == Sampling::Synchronous {
            return Err(Error::Incompatible(
                "the `sampling` of least squares cannot be synchronous",
            ));
        } else if learner.keeps_tally() {
            return Err(Error::Incompatible(
                "least squares takes no time limit, and counts no episodes",
            ));
        }
        let tables = Tables::of(learner)
            .filter(|tables| tables.shape.is_rank_one())
            .ok_or(Error::Incompatible("least squares needs a TD rule for state values"))?;
        Ok(Self { learner, tables, cases, simd })
    }
}

impl Simulator for LeastSquares<'_> {
    fn weights(&self) -> usize {
        self.tables.features
    }

    fn cases(&self) -> usize {
        self.cases
    }

    fn group(&self) -> usize {
        LANES
    }

    fn launch(&self, streams: &[Stream]) -> Box<dyn Runs + '_> {
        let Self { learner, tables, simd, .. } = self;
        let sums = Sums {
            traces: Traces::new(tables.row_length(), tables.window),
            columns: vec![Lanes::default(); (tables.features + 1) * tables.row_length()],
        };
        Box::new(LeastSquaresRuns {
            simulator: self,
            samples: Samples::new(learner, streams, *simd),
            runs: vec![sums; streams.len()],
        })
    }
}

struct LeastSquaresRuns<'a> {
    simulator: &'a LeastSquares<'a>,
    samples: Samples<'a>,
    runs: Vec<Sums>,
}

#[derive(Clone)]
struct Sums {
    traces: Traces,
    /// b, and then each column of A.
    columns: Vec<Lanes>,
}

impl Sums {
    /// b += ce and A += e(c₁φ + c₂φ′)ᵀ, at each step of one run.
    #[inline(always)]
    fn add<S: fearless_simd::Simd>(&mut self, simd: S, block: &Block<'_>, run: usize) {
        let (tables, shape) = (block.tables, &block.tables.shape);
        for (time, transitions) in block.transitions.iter().enumerate() {
            let record = flat(tables.record(shape, transitions[run]));
            let phi = tables.row(block.states[time][run]);
            let next = tables.row(block.successors[time][run]);
            self.traces.advance(
                simd,
                shape,
                phi,
                #[inline(always)]
                |slot| f64x8::splat(simd, record[slot]),
            );
            let trace = if shape.vector_traces > 0 { &self.traces.vectors[0] } else { phi };
            let (offset, matrix) = self.columns.split_at_mut(phi.len());
            add_multiple(simd, offset, record[0], trace);
            let features = flat(phi).iter().zip(flat(next));
            for (column, (phi, next)) in matrix.chunks_exact_mut(phi.len()).zip(features) {
                let factor = record[1] * phi + record[2] * next;
                if factor != 0.0 {
                    add_multiple(simd, column, factor, trace);
                }
            }
        }
    }
}

#[inline(always)]
fn add_multiple<S: fearless_simd::Simd>(simd: S, sum: &mut [Lanes], factor: f64, vector: &[Lanes]) {
    let factor = f64x8::splat(simd, factor);
    for (sum, part) in sum.iter_mut().zip(vector) {
        sum.store(factor.fused_mul_add(part.load(simd), sum.load(simd)));
    }
}

impl Runs for LeastSquaresRuns<'_> {
    fn advance(&mut self, steps: Range<u64>) {
        let LeastSquares { tables, simd, .. } = self.simulator;
        for steps in blocks(steps, BLOCK) {
            let block = self.samples.draw(tables, &[], steps);
            vectorized!(simd, simd => for (run, sums) in self.runs.iter_mut().enumerate() {
                sums.add(simd, &block, run);
            });
        }
    }

    fn read(&self, run: usize, _: usize, weights: &mut [f64]) {
        let (count, length) = (weights.len(), self.simulator.tables.row_length() * LANES);
        let (offset, columns) = flat(&self.runs[run].columns).split_at(length);
        let matrix = Matrix::from_fn(count, count, |i, j| columns[j * length + i]);
        match Subspace::of_rows(&matrix) {
            Ok(seen) => {
                let fit = dense::solve_least_squares(&(matrix * seen.basis()), &offset[..count]);
                weights.copy_from_slice(&vector::scaled(-1.0, &seen.embed(&fit)));
            }
            Err(_) => weights.fill(f64::NAN),
        }
    }
}
