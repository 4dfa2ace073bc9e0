//! A case in each lane, for a rule with one direction: θ += m v with m = α (c + u·θ), as in TD and emphatic TD.
//!
//! The cases share c, u and v, which are worked out for a whole block of steps first. Each update is put off by one
//! step, since u·(θ + m₋v₋) = u·θ + m₋(u·v₋). Then one pass over the weights serves the sum and the update, and
//! the sum need not wait for the last multiple.

use fearless_simd::prelude::*;

use super::case_lanes::StepSizes;
use super::shape::{E, Shape};
use super::tables::Tables;
use super::{BLOCK, Block, Kept, LANES, Layout};
use crate::Settings;
use crate::engine::lanes::{Fused, Lanes, flat, flat_mut, total, unrolled};

/// How many of the processor's own vectors of cases go through a block together.
const VECTORS: usize = 3;
/// The cases whose weights lie together. That is so many of the widest vectors, or a multiple of narrower ones.
const TILE: usize = VECTORS * LANES;
/// The weights of so many features stay in registers meanwhile.
const HELD: usize = LANES;

type Cases = [Lanes; VECTORS];

pub(super) struct RankOne {
    runs: Vec<Run>,
    sizes: StepSizes,
    script: Script,
}

#[derive(Clone)]
struct Run {
    scalars: Scalars,
    /// That of the last step.
    v: Vec<Lanes>,
    tiles: Vec<Tile>,
}

#[derive(Clone, Copy, Default)]
struct Scalars {
    /// The scalar trace, already decayed.
    trace: f64,
    /// What v is due at the next step.
    decay: f64,
}

#[derive(Clone)]
struct Tile {
    cases: usize,
    /// For each feature, its weight in each case before the last update.
    weights: Vec<Cases>,
    /// The m of that update.
    multiples: Cases,
}

/// The step sizes of a tile, and how far apart those of two steps are.
#[derive(Clone, Copy)]
struct Sizes<'a> {
    all: &'a [Cases],
    stride: usize,
}

/// One run's block of steps.
struct Script {
    lines: Vec<Line>,
    /// Step by step, and part by part, u and v₋.
    vectors: Vec<[Lanes; 2]>,
}

/// The numbers of one step.
#[derive(Clone, Copy, Default)]
struct Line {
    /// u·v₋.
    overlap: f64,
    /// c, and the c₁ and c₂ of u = c₁φ + c₂φ′.
    coefficients: [f64; 3],
    /// Of v = decay·v₋ + gain·φ.
    decay: f64,
    gain: f64,
}

impl RankOne {
    pub(super) fn new(tables: &Tables, cases: &[Settings], runs: usize) -> Self {
        let tile = |cases: &[Settings]| {
            let mut weights = vec![Cases::default(); tables.features.max(HELD)];
            for (index, case) in cases.iter().enumerate() {
                for (weights, first) in weights.iter_mut().zip(case.start(tables.features)) {
                    flat_mut(weights)[index] = first;
                }
            }
            Tile { cases: cases.len(), weights, multiples: Cases::default() }
        };
        let run = Run {
            scalars: Scalars::default(),
            v: vec![Lanes::default(); tables.row_length()],
            tiles: cases.chunks(TILE).map(tile).collect(),
        };
        let script = Script {
            lines: Vec::new(),
            vectors: vec![Default::default(); BLOCK * tables.row_length()],
        };
        Self { runs: vec![run; runs], sizes: StepSizes::new(cases, VECTORS), script }
    }
}

impl Layout for RankOne {
    #[inline(always)]
    fn update<S: Simd>(&mut self, simd: S, shape: &Shape, block: &Block<'_>) {
        if !shape.is_rank_one() {
            return;
        }
        self.sizes.refresh(block);
        for (lane, run) in (0..LANES).zip(&mut self.runs) {
            self.script.write(simd, shape, block, lane, run);
            for (index, tile) in run.tiles.iter_mut().enumerate() {
                let (all, stride) = self.sizes.all_main();
                let sizes = Sizes { all: &all.as_chunks().0[index..], stride: stride / VECTORS };
                tile.follow(simd, &self.script, block.tables.features, sizes);
            }
        }
    }

    fn reported(&self, run: usize, case: usize, feature: usize, _: Kept) -> f64 {
        let (tile, v) = (&self.runs[run].tiles[case / TILE], flat(&self.runs[run].v)[feature]);
        flat(&tile.weights[feature])[case % TILE] + flat(&tile.multiples)[case % TILE] * v
    }
}

impl Script {
    /// Works out a run's block, and leaves its traces as they are after it.
    #[inline(always)]
    fn write<S: Simd>(
        &mut self,
        simd: S,
        shape: &Shape,
        block: &Block<'_>,
        lane: usize,
        run: &mut Run,
    ) {
        self.lines.resize(block.transitions.len(), Line::default());
        let mut scalars = run.scalars;
        self.write_part(
            simd,
            block,
            lane,
            0,
            &mut run.v,
            #[inline(always)]
            |line, transition| {
                scalars.write(shape, flat(block.tables.record(shape, transition)), line);
            },
        );
        run.scalars = scalars;
        for part in 1..run.v.len() {
            self.write_part(simd, block, lane, part, &mut run.v, |_, _| {});
        }
    }

    /// One part of u and v at every step. `begin` gets each line first, with its transition.
    #[inline(always)]
    fn write_part<S: Simd>(
        &mut self,
        simd: S,
        block: &Block<'_>,
        lane: usize,
        part: usize,
        last_v: &mut [Lanes],
        mut begin: impl FnMut(&mut Line, u32),
    ) {
        let (rows, length, mut v) =
            (&block.tables.rows[part..], last_v.len(), last_v[part].load(simd));
        let steps = self.lines.iter_mut().zip(self.vectors.chunks_exact_mut(length));
        let samples = block.transitions.iter().zip(block.states.iter().zip(block.successors));
        for ((line, vectors), (transitions, (states, successors))) in steps.zip(samples) {
            begin(line, transitions[lane]);
            let phi = rows[states[lane] as usize * length].load(simd);
            let next = rows[successors[lane] as usize * length].load(simd);
            let u = next.fused_mul_add(line.coefficients[2], phi * line.coefficients[1]);
            vectors[part][0].store(u);
            vectors[part][1].store(v);
            line.overlap += total(u * v);
            v = v.fused_mul_add(line.decay, phi * line.gain);
        }
        last_v[part].store(v);
    }
}

impl Scalars {
    /// Takes a step with this record, and writes its line but for the overlap.
    #[inline(always)]
    fn write(&mut self, shape: &Shape, record: &[f64], line: &mut Line) {
        let coefficients = [record[0], record[1], record[2]];
        *line = Line { coefficients, overlap: -0.0, decay: self.decay, gain: 1.0 };
        if !shape.moves[0][E] {
            return;
        }
        (self.decay, line.gain) = (record[shape.trace_slot(0)], record[shape.trace_slot(0) + 1]);
        if shape.has_scalar_trace {
            let first = shape.trace_slot(shape.vector_traces);
            self.trace += record[first + 1];
            line.gain += record[shape.feed_slot(0)] * self.trace;
            self.trace *= record[first];
        }
    }
}

impl Tile {
    /// Takes the cases through a block. One copy serves every shape.
    #[inline(never)]
    fn follow<S: Simd>(&mut self, simd: S, script: &Script, features: usize, sizes: Sizes<'_>) {
        let width = S::f64s::LEN;
        for first in (0..LANES / width).map(|round| round * VECTORS * width) {
            // Lanes do not mix, so using no more vectors than the cases need changes no result.
            simd.vectorize(
                #[inline(always)]
                || match self.cases.saturating_sub(first).div_ceil(width) {
                    0 => {}
                    1 => self.follow_in::<S, 1>(simd, first, script, features, sizes),
                    2 => self.follow_in::<S, 2>(simd, first, script, features, sizes),
                    _ => self.follow_in::<S, 3>(simd, first, script, features, sizes),
                },
            );
        }
    }

    /// Takes `N` vectors of cases through a block, from the `first` case on.
    #[inline(always)]
    fn follow_in<S: Simd, const N: usize>(
        &mut self,
        simd: S,
        first: usize,
        script: &Script,
        features: usize,
        sizes: Sizes<'_>,
    ) {
        // So the compiler knows that every vector lies within the tile.
        let first = first.min(TILE - VECTORS * S::f64s::LEN);
        let (held, others) = self.weights.split_at_mut(HELD);
        let mut registers = [[S::f64s::splat(simd, 0.0); N]; HELD];
        unrolled!(feature in [0 1 2 3 4 5 6 7] { registers[feature] = load(simd, &held[feature], first); });
        let mut multiples: [_; N] = load(simd, &self.multiples, first);

        let steps = script.lines.iter().zip(script.vectors.chunks_exact(features.div_ceil(LANES)));
        for (time, (line, vectors)) in steps.enumerate() {
            let mut sums = [S::f64s::splat(simd, line.coefficients[0]); N];
            let [u, v] = &vectors[0];
            unrolled!(feature in [0 1 2 3 4 5 6 7] {
                if feature / 2 * 2 < features {
                    pass(simd, &mut registers[feature], &mut sums, &multiples, u.0[feature], v.0[feature]);
                }
            });
            for (others, [u, v]) in others.chunks_mut(LANES).zip(&vectors[1..]) {
                for (stored, (&u, &v)) in others.iter_mut().zip(u.0.iter().zip(&v.0)) {
                    let mut weights = load(simd, stored, first);
                    pass(simd, &mut weights, &mut sums, &multiples, u, v);
                    store::<S, N>(weights, stored, first);
                }
            }
            let sizes: [_; N] = load(simd, &sizes.all[time * sizes.stride], first);
            for vector in 0..N {
                multiples[vector] =
                    sizes[vector] * multiples[vector].fused_mul_add(line.overlap, sums[vector]);
            }
        }
        unrolled!(feature in [0 1 2 3 4 5 6 7] { store::<S, N>(registers[feature], &mut held[feature], first); });
        store::<S, N>(multiples, &mut self.multiples, first);
    }
}

/// One feature's part of u·θ, and then of θ += m₋v₋.
#[inline(always)]
fn pass<S: Simd, const N: usize>(
    simd: S,
    weights: &mut [S::f64s; N],
    sums: &mut [S::f64s; N],
    multiples: &[S::f64s; N],
    u: f64,
    v: f64,
) {
    let (u, v) = (S::f64s::splat(simd, u), S::f64s::splat(simd, v));
    for vector in 0..N {
        sums[vector] = weights[vector].fused_mul_add(u, sums[vector]);
        weights[vector] = multiples[vector].fused_mul_add(v, weights[vector]);
    }
}

#[inline(always)]
fn load<S: Simd, const N: usize>(simd: S, cases: &Cases, first: usize) -> [S::f64s; N] {
    let mut vectors = [S::f64s::splat(simd, 0.0); N];
    for (index, vector) in vectors.iter_mut().enumerate() {
        *vector =
            S::f64s::from_slice(simd, &flat(cases)[first + index * S::f64s::LEN..][..S::f64s::LEN]);
    }
    vectors
}

#[inline(always)]
fn store<S: Simd, const N: usize>(vectors: [S::f64s; N], cases: &mut Cases, first: usize) {
    for (index, vector) in vectors.into_iter().enumerate() {
        vector.store_slice(&mut flat_mut(cases)[first + index * S::f64s::LEN..][..S::f64s::LEN]);
    }
}
