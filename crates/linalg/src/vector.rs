//! Arithmetic on slices. Where two lengths differ, the shorter one counts.

use fearless_simd::{Level, dispatch};

/// The inner product x·y.
#[inline]
pub fn dot(x: &[f64], y: &[f64]) -> f64 {
    sum_of_pairs(x, y, |x, y| x * y)
}

/// From this length on, it pays to ask for the processor's widest vectors.
const LONG: usize = 48;

/// Σ f(xᵢ, yᵢ). Partial sums let the compiler vectorize, in an order that no processor changes.
#[inline(always)]
pub fn sum_of_pairs(x: &[f64], y: &[f64], f: impl Fn(f64, f64) -> f64) -> f64 {
    match x.len().min(y.len()) {
        length @ ..LONG => sum_in_parts::<4>(&x[..length], &y[..length], f),
        length => sum_widely(&x[..length], &y[..length], f),
    }
}

#[inline(never)]
fn sum_widely(x: &[f64], y: &[f64], f: impl Fn(f64, f64) -> f64) -> f64 {
    dispatch!(Level::new(), _ => sum_in_parts::<16>(x, y, f))
}

#[inline(always)]
fn sum_in_parts<const PARTS: usize>(x: &[f64], y: &[f64], f: impl Fn(f64, f64) -> f64) -> f64 {
    let ((x_chunks, x_rest), (y_chunks, y_rest)) = (x.as_chunks::<PARTS>(), y.as_chunks::<PARTS>());
    let mut sums = [0.0; PARTS];
    for (x, y) in x_chunks.iter().zip(y_chunks) {
        for part in 0..PARTS {
            sums[part] += f(x[part], y[part]);
        }
    }
    for level in (0..PARTS.ilog2()).rev() {
        for part in 0..1 << level {
            sums[part] += sums[part + (1 << level)];
        }
    }
    x_rest.iter().zip(y_rest).fold(sums[0], |sum, (&x, &y)| sum + f(x, y))
}

/// The Euclidean norm.
#[inline]
pub fn norm(x: &[f64]) -> f64 {
    dot(x, x).sqrt()
}

/// The largest absolute entry, or NaN if an entry is NaN.
pub fn sup_norm(x: &[f64]) -> f64 {
    x.iter().map(|x| x.abs()).max_by(f64::total_cmp).unwrap_or(0.0)
}

/// The Euclidean distance |x − y|.
#[inline]
pub fn distance(x: &[f64], y: &[f64]) -> f64 {
    sum_of_pairs(x, y, |x, y| (x - y) * (x - y)).sqrt()
}

/// x += factor · y.
#[inline]
pub fn add_scaled(x: &mut [f64], factor: f64, y: &[f64]) {
    match x.len().min(y.len()) {
        ..LONG => x.iter_mut().zip(y).for_each(|(x, y)| *x += factor * y),
        _ => add_scaled_widely(x, factor, y),
    }
}

fn add_scaled_widely(x: &mut [f64], factor: f64, y: &[f64]) {
    dispatch!(Level::new(), _ => for (x, y) in x.iter_mut().zip(y) {
        *x += factor * y;
    });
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

/// The largest value: −∞ if there is none, and NaN if any is NaN.
pub fn max(values: impl IntoIterator<Item = f64>) -> f64 {
    let larger = |best: f64, value: f64| if value > best || value.is_nan() { value } else { best };
    values.into_iter().fold(f64::NEG_INFINITY, larger)
}

/// The smallest value: ∞ if there is none, and NaN if any is NaN.
pub fn min(values: impl IntoIterator<Item = f64>) -> f64 {
    -max(values.into_iter().map(|value| -value))
}

/// The middle value, or the larger of the two in the middle; NaN if there is none.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
}

/// The entries xᵢyᵢ.
pub fn entrywise_product(x: &[f64], y: &[f64]) -> Vec<f64> {
    x.iter().zip(y).map(|(x, y)| x * y).collect()
}

/// The entries |xᵢ|.
pub fn absolute(x: &[f64]) -> Vec<f64> {
    x.iter().map(|x| x.abs()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_extreme_does_not_hide_a_nan() {
        assert_eq!([max([1.0, 3.0, 2.0]), min([2.0, 1.0, 3.0])], [3.0, 1.0]);
        assert!(max([1.0, f64::NAN, 2.0]).is_nan() && min([f64::NAN, 2.0]).is_nan());
    }
}
