use rand::SeedableRng;

/// The source of random numbers, everywhere.
pub type Stream = rand_xoshiro::Xoshiro256PlusPlus;

/// The streams numbered `first`, `first + 1`, … of a seed. Each depends on the seed and its own
/// number alone, and they lie 2¹²⁸ draws apart.
pub fn streams(seed: u64, first: usize) -> impl Iterator<Item = Stream> {
    let mut stream = Stream::seed_from_u64(seed);
    stream.jump_ce(first as u64, 128);
    std::iter::successors(Some(stream), |stream| {
        let mut next = stream.clone();
        next.jump();
        Some(next)
    })
}
