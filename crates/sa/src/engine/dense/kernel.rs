//! One step of any affine rule, on eight lanes.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::Kept;
use super::shape::{E, MAX_TERMS, OTHER, OWN, PHI, Shape};
use super::window::Window;
use crate::Settings;
use crate::engine::lanes::{Fused, LANES, Lanes, flat, flat_mut, unrolled};

/// The traces of one run, or of a run in each lane.
#[derive(Clone)]
pub(super) struct Traces {
    pub(super) vectors: [Vec<Lanes>; 2],
    /// The decay that each vector trace is due at the next step.
    decays: [Lanes; 2],
    /// The scalar trace, already decayed.
    scalar: Lanes,
    window: Window,
}

impl Traces {
    pub(super) fn new(length: usize, window: usize) -> Self {
        let zeros = vec![Lanes::default(); length];
        Self {
            vectors: [zeros.clone(), zeros],
            decays: Default::default(),
            scalar: Lanes::default(),
            window: Window::new(window, length),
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
                    gains[trace] = slot(shape.feed_slot(trace)).fused_mul_add(scalar, gains[trace]);
                }
                self.decays[trace].store(slot(shape.trace_slot(trace)));
            }
        });
        let [e, u] = &mut self.vectors;
        if shape.has_window {
            self.window.advance(simd, [decays[0], gains[0]], phi, e);
        }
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
            if trace < shape.vector_traces && !shape.has_window {
                let entry = &mut self.traces[trace][index];
                entry.store(self.decays[trace].fused_mul_add(entry.load(self.simd), self.gains[trace] * phi));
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

/// The weights that the kernel updates. Each entry fills `TILE` [`Lanes`], which see the same step.
#[derive(Clone)]
pub(super) struct Weights<const TILE: usize = 1> {
    /// θ and ν.
    pub(super) blocks: [Vec<[Lanes; TILE]>; 2],
    /// The sum of all iterates of θ; empty unless a case averages.
    sum: Vec<[Lanes; TILE]>,
    /// The radius of the projection; none unless a case projects.
    radius: Option<[Lanes; TILE]>,
}

impl<const TILE: usize> Weights<TILE> {
    /// Weights that start as these, with lane i under the settings `case(i)`.
    pub(super) fn new<'a>(
        blocks: [Vec<[Lanes; TILE]>; 2],
        case: impl Fn(usize) -> &'a Settings,
    ) -> Self {
        let (mut radius, cases) = ([Lanes::default(); TILE], (0..TILE * LANES).map(&case));
        for (radius, case) in flat_mut(&mut radius).iter_mut().zip(cases.clone()) {
            *radius = case.radius.unwrap_or(f64::INFINITY);
        }
        let averages = cases.clone().any(|case| case.average);
        Self {
            sum: vec![[Lanes::default(); TILE]; if averages { blocks[0].len() } else { 0 }],
            radius: cases.clone().any(|case| case.radius.is_some()).then_some(radius),
            blocks,
        }
    }

    /// Entry after entry, with all the lanes of each.
    pub(super) fn reported(&self, kept: Kept) -> &[f64] {
        let entries = match kept {
            Kept::Main => &self.blocks[0],
            Kept::Secondary => &self.blocks[1],
            Kept::Sum => &self.sum,
        };
        flat(entries.as_flattened())
    }

    /// Takes one step in `N` parts of the tile, from the `first` on: the inner products, then a multiple of each direction.
    #[inline(always)]
    pub(super) fn update<S: Simd, const N: usize>(
        &mut self,
        simd: S,
        shape: &Shape,
        step: &mut impl Step<S>,
        first: usize,
        sizes: [[f64x8<S>; N]; 2],
    ) {
        let (zeros, length) = ([f64x8::splat(simd, 0.0); N], step.length());
        let [theta, nu] = &mut self.blocks;
        let blocks = [&mut theta[..length], &mut nu[..length]];

        let mut products = [[zeros; OWN]; 2];
        #[expect(clippy::needless_range_loop, reason = "one index serves both blocks and the step")]
        for index in 0..length {
            step.advance(shape, index);
            unrolled!(block in [0 1] {
                unrolled!(vector in [0 1 2 3] {
                    if shape.probes[block][vector] {
                        let weights = load(simd, &blocks[block][index], first);
                        add_multiple(&mut products[block][vector], step.vector(vector, index), weights);
                    }
                });
            });
        }
        unrolled!(block in [0 1] {
            unrolled!(vector in [0 1 2 3] {
                if shape.probes[block][vector] {
                    for sum in &mut products[block][vector] {
                        *sum = step.total(*sum);
                    }
                }
            });
        });

        // Starting from −0 lets the compiler drop the first addition.
        let mut multiples = [[[f64x8::splat(simd, -0.0); N]; OTHER + 1]; 2];
        const { assert!(MAX_TERMS == 16) };
        unrolled!(slot in [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15] {
            if let Some(term) = shape.terms[slot] {
                let factor = match term.probe {
                    Some((vector, block)) => products[block][vector],
                    None => [f64x8::splat(simd, 1.0); N],
                };
                add_multiple(&mut multiples[term.target][term.direction], step.slot(slot), factor);
            }
        });
        unrolled!(block in [0 1] {
            unrolled!(vector in [0 1 2 3 4 5] {
                for part in 0..N {
                    multiples[block][vector][part] *= sizes[block][part];
                }
            });
        });

        #[expect(clippy::needless_range_loop, reason = "likewise")]
        for index in 0..length {
            let old: [[_; N]; 2] =
                [load(simd, &blocks[0][index], first), load(simd, &blocks[1][index], first)];
            let mut new = old;
            unrolled!(vector in [4 5 0 1 2 3] {
                unrolled!(block in [0 1] {
                    if shape.moves[block][vector] {
                        let direction = match vector {
                            OWN => old[block],
                            OTHER => old[1 - block],
                            _ => [step.vector(vector, index); N],
                        };
                        for part in 0..N {
                            let multiple = multiples[block][vector][part];
                            new[block][part] = multiple.fused_mul_add(direction[part], new[block][part]);
                        }
                    }
                });
            });
            store(new[0], &mut blocks[0][index], first);
            if shape.has_secondary {
                store(new[1], &mut blocks[1][index], first);
            }
        }
        if self.radius.is_some() || !self.sum.is_empty() {
            for part in first..first + N {
                self.project_and_sum(simd, step, part);
            }
        }
    }

    #[inline(always)]
    fn project_and_sum<S: Simd>(&mut self, simd: S, step: &impl Step<S>, part: usize) {
        if let Some(radius) = &self.radius {
            let mut square = f64x8::splat(simd, 0.0);
            for entry in self.blocks.iter().flatten() {
                square = entry[part].load(simd).fused_mul_add(entry[part].load(simd), square);
            }
            let (norm, radius) = (step.total(square).sqrt(), radius[part].load(simd));
            let shrink = norm.simd_gt(radius).select(radius / norm, f64x8::splat(simd, 1.0));
            for entry in self.blocks.iter_mut().flatten() {
                entry[part].store(entry[part].load(simd) * shrink);
            }
        }
        for (sum, theta) in self.sum.iter_mut().zip(&self.blocks[0]) {
            sum[part].store(sum[part].load(simd) + theta[part].load(simd));
        }
    }
}

#[inline(always)]
pub(super) fn load<S: Simd, const N: usize>(
    simd: S,
    tile: &[Lanes],
    first: usize,
) -> [f64x8<S>; N] {
    let mut parts = [f64x8::splat(simd, 0.0); N];
    for part in 0..N {
        parts[part] = tile[first + part].load(simd);
    }
    parts
}

#[inline(always)]
fn store<S: Simd, const N: usize>(parts: [f64x8<S>; N], tile: &mut [Lanes], first: usize) {
    for part in 0..N {
        tile[first + part].store(parts[part]);
    }
}

#[inline(always)]
fn add_multiple<S: Simd, const N: usize>(
    sums: &mut [f64x8<S>; N],
    factor: f64x8<S>,
    parts: [f64x8<S>; N],
) {
    for part in 0..N {
        sums[part] = factor.fused_mul_add(parts[part], sums[part]);
    }
}
