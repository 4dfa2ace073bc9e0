//! A case in each lane, for a rule with one direction: θ += α (c + u·θ) v, as in TD and emphatic TD.
//!
//! The cases share u and v. Looking one step ahead, a single pass over the weights adds this step's
//! multiple of v and sums the next step's u·θ, so each weight is loaded and stored once a step.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::case_lanes::StepSizes;
use super::kernel::Traces;
use super::shape::{E, Shape};
use super::tables::Tables;
use super::{Block, Kept, LANES, Layout};
use crate::Settings;
use crate::engine::lanes::{Lanes, entry, unrolled};

/// How many [`Lanes`] of cases one pass takes. Their sums and multiples fill AVX2's registers.
const TILE: usize = 3;

type Cases = [Lanes; TILE];

pub(super) struct RankOne {
    /// Each run's traces, and its tiles.
    runs: Vec<(Traces, Vec<Tile>)>,
    sizes: StepSizes,
    /// The next step's u.
    reading: Vec<Lanes>,
}

#[derive(Clone)]
struct Tile {
    cases: usize,
    /// For each feature, its weight in each case.
    weights: Vec<Cases>,
    /// u·θ of the coming step.
    products: Cases,
}

impl RankOne {
    pub(super) fn accepts(tables: &Tables, cases: &[Settings]) -> bool {
        tables.shape.is_rank_one()
            && cases.iter().all(|case| !case.average && case.radius.is_none())
    }

    pub(super) fn new(tables: &Tables, cases: &[Settings], runs: usize) -> Self {
        let tile = |cases: &[Settings]| {
            let mut weights = vec![Cases::default(); tables.features];
            for (index, case) in cases.iter().enumerate() {
                weights
                    .iter_mut()
                    .zip(case.start(tables.features))
                    .for_each(|(weights, first)| weights[index / LANES].0[index % LANES] = first);
            }
            Tile { cases: cases.len(), weights, products: Cases::default() }
        };
        let run =
            (Traces::new(tables.row_length()), cases.chunks(TILE * LANES).map(tile).collect());
        Self {
            runs: vec![run; runs],
            sizes: StepSizes::new(cases, TILE),
            reading: vec![Lanes::default(); tables.row_length()],
        }
    }
}

impl Layout for RankOne {
    #[inline(always)]
    fn update<S: Simd>(&mut self, simd: S, shape: &Shape, block: &Block<'_>) {
        if !shape.is_rank_one() {
            return;
        }
        self.sizes.refresh(block);
        let (tables, last) = (block.tables, block.transitions.len() - 1);
        for (run, (traces, tiles)) in self.runs.iter_mut().enumerate().take(LANES) {
            read(simd, shape, block, 0, run, &mut self.reading);
            for tile in tiles.iter_mut() {
                tile.pass(simd, 0.0, &[Lanes::default(); TILE], &self.reading, &self.reading);
            }
            for (time, transitions) in block.transitions.iter().enumerate() {
                let (record, phi) =
                    (tables.record(shape, transitions[run]), tables.row(block.states[time][run]));
                traces.advance(
                    simd,
                    shape,
                    phi,
                    #[inline(always)]
                    |slot| f64x8::splat(simd, entry(record, slot)),
                );
                read(simd, shape, block, last.min(time + 1), run, &mut self.reading);
                let direction = if shape.moves[0][E] { &traces.vectors[0][..] } else { phi };
                for (tile, sizes) in tiles.iter_mut().zip(self.sizes.main(time).as_chunks().0) {
                    tile.pass(simd, entry(record, 0), sizes, direction, &self.reading);
                }
            }
        }
    }

    fn reported(&self, run: usize, case: usize, feature: usize, _: Kept) -> f64 {
        entry(&self.runs[run].1[case / (TILE * LANES)].weights[feature], case % (TILE * LANES))
    }
}

/// u = c₁φ + c₂φ′ at one step of one run.
#[inline(always)]
fn read<S: Simd>(
    simd: S,
    shape: &Shape,
    block: &Block<'_>,
    time: usize,
    run: usize,
    u: &mut [Lanes],
) {
    let record = block.tables.record(shape, block.transitions[time][run]);
    let (here, there) =
        (f64x8::splat(simd, entry(record, 1)), f64x8::splat(simd, entry(record, 2)));
    let rows = block
        .tables
        .row(block.states[time][run])
        .iter()
        .zip(block.tables.row(block.successors[time][run]));
    for (u, (phi, next)) in u.iter_mut().zip(rows) {
        u.store(there.mul_add_precise(next.load(simd), here * phi.load(simd)));
    }
}

impl Tile {
    /// Lanes do not mix, so using no more vectors than the cases need changes no result.
    #[inline(always)]
    fn pass<S: Simd>(&mut self, simd: S, constant: f64, sizes: &Cases, v: &[Lanes], u: &[Lanes]) {
        match self.cases.div_ceil(4) {
            ..=2 => self.pass_over::<S, 8>(simd, constant, sizes, v, u),
            3 => self.pass_over::<S, 12>(simd, constant, sizes, v, u),
            4 => self.pass_over::<S, 16>(simd, constant, sizes, v, u),
            5 => self.pass_over::<S, 20>(simd, constant, sizes, v, u),
            _ => self.pass_over::<S, 24>(simd, constant, sizes, v, u),
        }
    }

    #[inline(always)]
    fn pass_over<S: Simd, const CASES: usize>(
        &mut self,
        simd: S,
        constant: f64,
        sizes: &Cases,
        v: &[Lanes],
        u: &[Lanes],
    ) {
        let (width, zero) = (S::f64s::LEN, S::f64s::splat(simd, 0.0));
        // Runs `$body` for each native vector of cases, with `$part` and `$lanes` its place in a tile.
        macro_rules! each_vector {
            ($index:ident, $part:ident, $lanes:ident, $body:block) => {
                unrolled!($index in [0 1 2 3 4 5 6 7 8 9 10 11] {
                    if const { S::f64s::LEN } * $index < CASES {
                        let ($part, $lanes) = ($index * width / LANES % TILE, $index * width % LANES..$index * width % LANES + width);
                        $body
                    }
                })
            };
        }
        let (mut multiples, mut sums) = ([zero; 12], [zero; 12]);
        each_vector!(index, part, lanes, {
            let product = S::f64s::from_slice(simd, &self.products[part].0[lanes.clone()]);
            multiples[index] =
                S::f64s::from_slice(simd, &sizes[part].0[lanes]) * (product + constant);
        });
        for (weights, (v, u)) in self.weights.chunks_mut(LANES).zip(v.iter().zip(u)) {
            for (weights, (&v, &u)) in weights.iter_mut().zip(v.0.iter().zip(&u.0)) {
                let (v, u) = (S::f64s::splat(simd, v), S::f64s::splat(simd, u));
                each_vector!(index, part, lanes, {
                    let stored = &mut weights[part].0[lanes];
                    let weight =
                        multiples[index].mul_add_precise(v, S::f64s::from_slice(simd, stored));
                    weight.store_slice(stored);
                    sums[index] = weight.mul_add_precise(u, sums[index]);
                });
            }
        }
        each_vector!(index, part, lanes, {
            sums[index].store_slice(&mut self.products[part].0[lanes]);
        });
    }
}
