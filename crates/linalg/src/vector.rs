//! Arithmetic on slices. Where two lengths differ, the shorter one counts.

/// The inner product x·y.
#[inline]
pub fn dot(x: &[f64], y: &[f64]) -> f64 {
    sum_of_pairs(x, y, |x, y| x * y)
}

/// Σ f(xᵢ, yᵢ). Four partial sums let the compiler vectorize, in an order that no processor changes.
#[inline(always)]
pub fn sum_of_pairs(x: &[f64], y: &[f64], f: impl Fn(f64, f64) -> f64) -> f64 {
    let length = x.len().min(y.len());
    let ((x_quads, x_rest), (y_quads, y_rest)) =
        (x[..length].as_chunks::<4>(), y[..length].as_chunks::<4>());
    let mut sums = [0.0; 4];
    for (x, y) in x_quads.iter().zip(y_quads) {
        sums = std::array::from_fn(|i| sums[i] + f(x[i], y[i]));
    }
    let quads = (sums[0] + sums[2]) + (sums[1] + sums[3]);
    x_rest.iter().zip(y_rest).fold(quads, |sum, (&x, &y)| sum + f(x, y))
}

/// The Euclidean norm.
pub fn norm(x: &[f64]) -> f64 {
    dot(x, x).sqrt()
}

/// The largest absolute entry, or NaN if an entry is NaN.
pub fn sup_norm(x: &[f64]) -> f64 {
    x.iter().map(|x| x.abs()).max_by(f64::total_cmp).unwrap_or(0.0)
}

/// The Euclidean distance |x − y|.
pub fn distance(x: &[f64], y: &[f64]) -> f64 {
    sum_of_pairs(x, y, |x, y| (x - y) * (x - y)).sqrt()
}

/// x += factor · y.
#[inline]
pub fn add_scaled(x: &mut [f64], factor: f64, y: &[f64]) {
    x.iter_mut().zip(y).for_each(|(x, y)| *x += factor * y);
}

/// x + factor · y.
pub fn plus_scaled(x: &[f64], factor: f64, y: &[f64]) -> Vec<f64> {
    x.iter().zip(y).map(|(x, y)| x + factor * y).collect()
}

/// x − y.
pub fn difference(x: &[f64], y: &[f64]) -> Vec<f64> {
    plus_scaled(x, -1.0, y)
}

/// factor · x.
pub fn scaled(factor: f64, x: &[f64]) -> Vec<f64> {
    x.iter().map(|x| factor * x).collect()
}

/// x / |x|, or x itself if it is zero.
pub fn normalized(x: &[f64]) -> Vec<f64> {
    let length = norm(x);
    scaled(if length > 0.0 { 1.0 / length } else { 1.0 }, x)
}

/// The vector with a 1 at `index` and 0 elsewhere.
pub fn unit(length: usize, index: usize) -> Vec<f64> {
    (0..length).map(|i| f64::from(i == index)).collect()
}

/// Whether no entry is infinite or NaN.
pub fn is_finite(x: &[f64]) -> bool {
    x.iter().all(|x| x.is_finite())
}

/// The largest value, or −∞ if there is none.
pub fn max(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().fold(f64::NEG_INFINITY, f64::max)
}

/// The smallest value, or ∞ if there is none.
pub fn min(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().fold(f64::INFINITY, f64::min)
}
