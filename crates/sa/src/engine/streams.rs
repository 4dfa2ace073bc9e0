//! Eight random streams that advance side by side.

use fearless_simd::prelude::*;
use fearless_simd::{mask64x8, u64x8};
use meanpath_markov::{Sampler, Stream};
use rand::SeedableRng;

use super::lanes::{LANES, unrolled};
use super::simd::vectorized;

/// Blackman and Vigna's xoshiro256++ in every lane, so each draws just as its [`Stream`] would.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(super) struct Streams {
    /// The four words of each state.
    words: [[u64; LANES]; 4],
}

impl Streams {
    /// These streams once each has drawn a first state, and those states.
    pub(super) fn started(sampler: &Sampler, streams: &[Stream]) -> (Self, [u32; LANES]) {
        let (mut started, mut states) = (Self::default(), [0; LANES]);
        for (lane, mut stream) in streams.iter().cloned().enumerate() {
            states[lane] = sampler.start(&mut stream);
            started.set(lane, &stream);
        }
        (started, states)
    }

    pub(super) fn set(&mut self, lane: usize, stream: &Stream) {
        for (word, bytes) in self.words.iter_mut().zip(stream.state().as_chunks().0) {
            word[lane] = u64::from_le_bytes(*bytes);
        }
    }

    /// Lends the stream of one lane to scalar code.
    #[inline]
    pub(super) fn lend<T>(&mut self, lane: usize, draw: impl FnOnce(&mut Stream) -> T) -> T {
        let mut stream =
            Stream::from_seed(bytemuck::cast(self.words.map(|word| word[lane].to_le_bytes())));
        let drawn = draw(&mut stream);
        self.set(lane, &stream);
        drawn
    }

    /// Fills each of the `draws` with a number from each stream.
    #[inline(always)]
    pub(super) fn fill<'a, S: Simd>(
        &mut self,
        simd: S,
        draws: impl IntoIterator<Item = &'a mut [u64; LANES]>,
    ) {
        let mut words = self.load(simd);
        for draw in draws {
            advance(&mut words).store_array(draw);
        }
        unrolled!(word in [0 1 2 3] { words[word].store_array(&mut self.words[word]); });
    }

    /// The same, for a caller that is not compiled for a code path.
    #[inline(never)]
    pub(super) fn draw(&mut self, path: super::Simd, draws: &mut [[u64; LANES]]) {
        vectorized!(path, simd => self.fill(simd, draws));
    }

    /// A number from each stream whose bit is set. The others stay as they are.
    #[inline(always)]
    pub(super) fn next<S: Simd>(&mut self, simd: S, bits: u8) -> u64x8<S> {
        let (before, is_due) = (self.load(simd), mask64x8::from_bitmask(simd, bits.into()));
        let mut words = before;
        let draw = advance(&mut words);
        unrolled!(word in [0 1 2 3] {
            is_due.select(words[word], before[word]).store_array(&mut self.words[word]);
        });
        draw
    }

    #[inline(always)]
    fn load<S: Simd>(&self, simd: S) -> [u64x8<S>; 4] {
        let mut words = [u64x8::splat(simd, 0); 4];
        unrolled!(word in [0 1 2 3] { words[word] = u64x8::load_array(simd, self.words[word]); });
        words
    }
}

#[inline(always)]
fn advance<S: Simd>([a, b, c, d]: &mut [u64x8<S>; 4]) -> u64x8<S> {
    let sum = *a + *d;
    let draw = ((sum << 23) | (sum >> 41)) + *a;
    let shifted = *b << 17;
    *c ^= *a;
    *d ^= *b;
    *b ^= *c;
    *a ^= *d;
    *c ^= shifted;
    *d = (*d << 45) | (*d >> 19);
    draw
}

/// The size of the last bit of a number in [0, 1), and how many bits of a draw it leaves out.
pub(super) const UNIT: f64 = 1.0 / (1_u64 << 53) as f64;
pub(super) const UNUSED_BITS: u32 = 11;

/// The number in [0, 1) that a [`Stream`] makes of a draw.
#[inline(always)]
pub(super) fn uniform(draw: u64) -> f64 {
    (draw >> UNUSED_BITS) as i64 as f64 * UNIT
}
