use rand::SeedableRng;

/// The source of random numbers, everywhere.
pub type Stream = rand_xoshiro::Xoshiro256PlusPlus;

/// The stream of a seed with this number. Streams lie 2¹²⁸ draws apart.
pub fn stream(seed: u64, number: usize) -> Stream {
    let mut stream = Stream::seed_from_u64(seed);
    // A long jump costs as much as this many short ones.
    const FEW: usize = 400;
    match number {
        ..FEW => (0..number).for_each(|_| stream.jump()),
        _ => stream.jump_ce(number as u64, 128),
    }
    stream
}

/// The streams numbered `first`, `first + 1`, …, faster than one by one.
pub fn streams(seed: u64, first: usize) -> impl Iterator<Item = Stream> {
    std::iter::successors(Some(stream(seed, first)), |stream| {
        let mut next = stream.clone();
        next.jump();
        Some(next)
    })
}
