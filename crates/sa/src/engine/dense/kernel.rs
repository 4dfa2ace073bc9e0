//! One step of any affine rule, on eight lanes.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::Weights;
use super::shape::{E, MAX_TERMS, OTHER, OWN, PHI, Shape};
use crate::engine::lanes::{Lanes, unrolled};

/// The traces of one run, or of a run in each lane.
#[derive(Clone)]
pub(super) struct Traces {
    pub(super) vectors: [Vec<Lanes>; 2],
    /// The decay that each vector trace is due at the next step.
    decays: [Lanes; 2],
    /// The scalar trace, already decayed.
    scalar: Lanes,
}

impl Traces {
    pub(super) fn new(length: usize) -> Self {
        let zeros = vec![Lanes::default(); length];
        Self {
            vectors: [zeros.clone(), zeros],
            decays: Default::default(),
            scalar: Lanes::default(),
        }
    }

    /// Begins a step, given the coefficient in each slot of its record. The vector traces advance
    /// part by part, in the pass that first reads them.
    #[inline(always)]
    pub(super) fn begin<'a, S: Simd>(
        &'a mut self,
        simd: S,
        shape: &Shape,
        phi: &'a [Lanes],
        next: &'a [Lanes],
        slot: impl Fn(usize) -> f64x8<S>,
    ) -> OwnTraces<'a, S> {
        let mut scalar = self.scalar.load(simd);
        if shape.has_scalar_trace {
            let first = shape.trace_slot(shape.vector_traces);
            scalar += slot(first + 1);
            self.scalar.store(slot(first) * scalar);
        }
        let (mut decays, mut gains) = ([scalar; 2], [scalar; 2]);
        unrolled!(trace in [0 1] {
            if trace < shape.vector_traces {
                (decays[trace], gains[trace]) = (self.decays[trace].load(simd), slot(shape.trace_slot(trace) + 1));
                if shape.has_scalar_trace {
                    gains[trace] = slot(shape.feed_slot(trace)).mul_add_precise(scalar, gains[trace]);
                }
                self.decays[trace].store(slot(shape.trace_slot(trace)));
            }
        });
        let [e, u] = &mut self.vectors;
        OwnTraces {
            simd,
            features: [phi, &next[..phi.len()]],
            traces: [&mut e[..phi.len()], &mut u[..phi.len()]],
            decays,
            gains,
        }
    }

    /// Advances the traces by a whole step, for cases that share them.
    #[inline(always)]
    pub(super) fn advance<S: Simd>(
        &mut self,
        simd: S,
        shape: &Shape,
        phi: &[Lanes],
        slot: impl Fn(usize) -> f64x8<S>,
    ) {
        let mut traces = self.begin(simd, shape, phi, phi, slot);
        for index in 0..phi.len() {
            traces.advance(shape, index);
        }
    }
}

/// The vectors of a step whose traces belong to one set of weights.
pub(super) struct OwnTraces<'a, S: Simd> {
    pub(super) simd: S,
    features: [&'a [Lanes]; 2],
    traces: [&'a mut [Lanes]; 2],
    decays: [f64x8<S>; 2],
    gains: [f64x8<S>; 2],
}

impl<S: Simd> OwnTraces<'_, S> {
    #[inline(always)]
    pub(super) fn length(&self) -> usize {
        self.features[PHI].len()
    }

    /// One part of e = c₋e + gain·φ.
    #[inline(always)]
    pub(super) fn advance(&mut self, shape: &Shape, index: usize) {
        let phi = self.vector(PHI, index);
        unrolled!(trace in [0 1] {
            if trace < shape.vector_traces {
                let entry = &mut self.traces[trace][index];
                entry.store(self.decays[trace].mul_add_precise(entry.load(self.simd), self.gains[trace] * phi));
            }
        });
    }

    #[inline(always)]
    pub(super) fn vector(&self, vector: usize, index: usize) -> f64x8<S> {
        if vector < E {
            self.features[vector][index].load(self.simd)
        } else {
            self.traces[vector - E][index].load(self.simd)
        }
    }
}

/// How a layout presents one step to the kernel.
pub(super) trait Step<S: Simd> {
    /// The number of [`Lanes`] in a block of weights.
    fn length(&self) -> usize;

    /// Brings part `index` of the traces up to date, if they are not already.
    #[inline(always)]
    fn advance(&mut self, _shape: &Shape, _index: usize) {}

    /// Part `index` of φ, φ′ or a trace.
    fn vector(&self, vector: usize, index: usize) -> f64x8<S>;

    /// The coefficient in a slot of the record.
    fn slot(&self, slot: usize) -> f64x8<S>;

    /// Finishes an inner product, given its sum over the parts.
    #[inline(always)]
    fn total(&self, partial: f64x8<S>) -> f64x8<S> {
        partial
    }
}

impl Weights {
    /// Takes one step: the inner products, then a multiple of each direction.
    #[inline(always)]
    pub(super) fn update<S: Simd>(
        &mut self,
        simd: S,
        shape: &Shape,
        step: &mut impl Step<S>,
        sizes: [f64x8<S>; 2],
    ) {
        let (zero, length) = (f64x8::splat(simd, 0.0), step.length());
        let [theta, nu] = &mut self.blocks;
        let blocks = [&mut theta[..length], &mut nu[..length]];

        let mut products = [[zero; OWN]; 2];
        #[expect(clippy::needless_range_loop, reason = "one index serves both blocks and the step")]
        for index in 0..length {
            step.advance(shape, index);
            unrolled!(block in [0 1] {
                unrolled!(vector in [0 1 2 3] {
                    if shape.probes[block][vector] {
                        let sum = &mut products[block][vector];
                        *sum = step.vector(vector, index).mul_add_precise(blocks[block][index].load(simd), *sum);
                    }
                });
            });
        }
        unrolled!(block in [0 1] {
            unrolled!(vector in [0 1 2 3] {
                if shape.probes[block][vector] {
                    products[block][vector] = step.total(products[block][vector]);
                }
            });
        });

        // Starting from −0 lets the compiler drop the first addition.
        let mut multiples = [[-zero; OTHER + 1]; 2];
        const { assert!(MAX_TERMS == 16) };
        unrolled!(slot in [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15] {
            if let Some(term) = shape.terms[slot] {
                let multiple = &mut multiples[term.target][term.direction];
                *multiple = match term.probe {
                    Some((vector, block)) => step.slot(slot).mul_add_precise(products[block][vector], *multiple),
                    None => step.slot(slot) + *multiple,
                };
            }
        });

        unrolled!(block in [0 1] {
            unrolled!(vector in [0 1 2 3 4 5] { multiples[block][vector] *= sizes[block]; });
        });
        #[expect(clippy::needless_range_loop, reason = "likewise")]
        for index in 0..length {
            let old = [blocks[0][index].load(simd), blocks[1][index].load(simd)];
            let mut new = old;
            unrolled!(vector in [4 5 0 1 2 3] {
                unrolled!(block in [0 1] {
                    if shape.moves[block][vector] {
                        let direction = match vector {
                            OWN => old[block],
                            OTHER => old[1 - block],
                            _ => step.vector(vector, index),
                        };
                        new[block] = multiples[block][vector].mul_add_precise(direction, new[block]);
                    }
                });
            });
            blocks[0][index].store(new[0]);
            if shape.has_secondary {
                blocks[1][index].store(new[1]);
            }
        }
        self.project_and_sum(simd, step);
    }

    #[inline(always)]
    fn project_and_sum<S: Simd>(&mut self, simd: S, step: &impl Step<S>) {
        if let Some(radius) = &self.radius {
            let mut square = f64x8::splat(simd, 0.0);
            for entry in self.blocks.iter().flatten() {
                square = entry.load(simd).mul_add_precise(entry.load(simd), square);
            }
            let (norm, radius) = (step.total(square).sqrt(), radius.load(simd));
            let shrink = norm.simd_gt(radius).select(radius / norm, f64x8::splat(simd, 1.0));
            for entry in self.blocks.iter_mut().flatten() {
                entry.store(entry.load(simd) * shrink);
            }
        }
        for (sum, theta) in self.sum.iter_mut().zip(&self.blocks[0]) {
            sum.store(sum.load(simd) + theta.load(simd));
        }
    }
}
