//! Eight walks on a chain, a block of steps at a time.

use meanpath_markov::{Sampler, Stream};

use super::Simd;
use super::lanes::LANES;
use super::simd::vectorized;

/// How many steps are sampled at once, before the updates go through them.
pub(super) const BLOCK: usize = 64;

/// Each walk makes the very steps that [`Sampler::step`] would make on its stream. Generating the
/// draws side by side and taking the walks in turn keeps the processor from waiting on any one.
pub(super) struct Walkers<'a> {
    sampler: &'a Sampler,
    simd: Simd,
    /// The four words of each stream's xoshiro256++ state.
    words: [[u64; LANES]; 4],
    length: usize,
    /// The state before each step of the block, and after the last.
    states: [[u32; LANES]; BLOCK + 1],
    transitions: [[u32; LANES]; BLOCK],
}

impl<'a> Walkers<'a> {
    /// A lane without a stream repeats the first.
    pub(super) fn new(sampler: &'a Sampler, streams: &[Stream], simd: Simd) -> Self {
        let mut walkers = Self {
            sampler,
            simd,
            words: [[0; LANES]; 4],
            length: 0,
            states: [[0; LANES]; BLOCK + 1],
            transitions: [[0; LANES]; BLOCK],
        };
        for (lane, mut stream) in streams.iter().cycle().take(LANES).cloned().enumerate() {
            walkers.states[0][lane] = sampler.start(&mut stream);
            walkers
                .words
                .iter_mut()
                .zip(stream.state().as_chunks().0)
                .for_each(|(word, bytes)| word[lane] = u64::from_le_bytes(*bytes));
        }
        walkers
    }

    /// Takes the next steps, at most a block of them.
    pub(super) fn advance(&mut self, length: usize) {
        let mut draws = [[0; LANES]; BLOCK];
        vectorized!(self.simd, simd => generate(simd, &mut self.words, &mut draws[..length]));
        self.states[0] = self.states[std::mem::replace(&mut self.length, length)];
        let (first, later) = self.states.split_at_mut(1);
        self.sampler.walk(first[0], &draws[..length], &mut self.transitions, later);
    }

    /// Step by step, the transition of each walk.
    pub(super) fn transitions(&self) -> &[[u32; LANES]] {
        &self.transitions[..self.length]
    }

    /// Step by step, the state of each walk, and then the states after the last step.
    pub(super) fn states(&self) -> &[[u32; LANES]] {
        &self.states[..=self.length]
    }
}

/// Blackman and Vigna's xoshiro256++, in every lane.
#[inline(always)]
fn generate<S: fearless_simd::Simd>(
    simd: S,
    words: &mut [[u64; LANES]; 4],
    draws: &mut [[u64; LANES]],
) {
    use fearless_simd::{SimdBase, u64x8};
    let [mut a, mut b, mut c, mut d] = [
        u64x8::load_array(simd, words[0]),
        u64x8::load_array(simd, words[1]),
        u64x8::load_array(simd, words[2]),
        u64x8::load_array(simd, words[3]),
    ];
    for draw in draws {
        let sum = a + d;
        (((sum << 23) | (sum >> 41)) + a).store_array(draw);
        let shifted = b << 17;
        c ^= a;
        d ^= b;
        b ^= c;
        a ^= d;
        c ^= shifted;
        d = (d << 45) | (d >> 19);
    }
    *words = [a.to_array(), b.to_array(), c.to_array(), d.to_array()];
}
