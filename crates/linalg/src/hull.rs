use crate::vector::{add_scaled, dot, max, norm};

/// The point of least norm in the convex hull of some points, and the (index, weight) pairs that
/// make it, by Wolfe's algorithm. No points give an empty result.
pub fn nearest_in_hull(points: &[Vec<f64>]) -> (Vec<f64>, Vec<(usize, f64)>) {
    let Some(first) = points.first() else { return Default::default() };
    let size = max(points.iter().map(|point| norm(point)));
    let (mut nearest, mut support) = (first.clone(), vec![(0, 1.0)]);
    for _ in 0..20 * (first.len() + 1) {
        let reaches = points.iter().map(|point| dot(point, &nearest)).enumerate();
        let (entering, reach) = reaches.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default();
        let length = norm(&nearest);
        if length <= 1e-14 * size || length * length - reach <= 1e-13 * size * length {
            break;
        }
        let mut corral = [&support[..], &[(entering, 0.0)]].concat();
        let Some(closer) = descend(points, &mut corral).filter(|closer| norm(closer) < length)
        else {
            break;
        };
        (nearest, support) = (closer, corral);
    }
    (nearest, support)
}

/// Moves the weights toward the nearest point of their affine hull, dropping those that reach zero.
fn descend(points: &[Vec<f64>], corral: &mut Vec<(usize, f64)>) -> Option<Vec<f64>> {
    loop {
        let (point, goal) = nearest_in_affine_hull(points, corral)?;
        let blocking = (0..corral.len())
            .filter(|&i| goal[i] <= 0.0)
            .map(|i| (corral[i].1 / (corral[i].1 - goal[i]), i));
        let blocked = blocking.min_by(|a, b| a.0.total_cmp(&b.0));
        let share = blocked.map_or(1.0, |(share, _)| share);
        corral
            .iter_mut()
            .zip(&goal)
            .for_each(|((_, weight), goal)| *weight += share * (goal - *weight));
        match blocked {
            Some((_, leaving)) => corral.remove(leaving),
            None => return Some(point),
        };
    }
}

/// By Gram and Schmidt on the differences, which keeps the accuracy that a Gram matrix would square
/// away. None if the points are affinely dependent.
fn nearest_in_affine_hull(
    points: &[Vec<f64>],
    corral: &[(usize, f64)],
) -> Option<(Vec<f64>, Vec<f64>)> {
    let (count, base) = (corral.len(), &points[corral.first()?.0]);
    // Each vector carries the weights that make it. The base comes last, and becomes the nearest point.
    let (dimension, length) = (base.len(), base.len() + count);
    let mut vectors = vec![0.0; count * length];
    for position in 1..=count {
        let (basis, own) = vectors[..position * length].split_at_mut((position - 1) * length);
        own[..dimension].copy_from_slice(&points[corral[position % count].0]);
        own[dimension + position % count] = 1.0;
        if position < count {
            add_scaled(own, -1.0, base);
            own[dimension] = -1.0;
        }
        let before = norm(&own[..dimension]);
        for earlier in basis.chunks(length).chain(basis.chunks(length)) {
            let overlap = dot(&own[..dimension], earlier);
            add_scaled(own, -overlap, earlier);
        }
        if position < count {
            let unit = Some(norm(&own[..dimension])).filter(|&left| left > 1e-14 * before)?.recip();
            own.iter_mut().for_each(|entry| *entry *= unit);
        }
    }
    let (nearest, weights) = vectors[(count - 1) * length..].split_at(dimension);
    Some((nearest.to_vec(), weights.to_vec()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::vector::difference;

    proptest! {
        #[test]
        fn the_result_is_in_the_hull_and_no_point_is_nearer(points in prop::collection::vec(prop::collection::vec(-1.0..2.0, 3), 1..12)) {
            let (nearest, support) = nearest_in_hull(&points);
            let mut mixed = vec![0.0; 3];
            support.iter().for_each(|&(index, weight)| add_scaled(&mut mixed, weight, &points[index]));
            prop_assert!(support.iter().all(|term| term.1 > 0.0) && (support.iter().map(|term| term.1).sum::<f64>() - 1.0).abs() < 1e-10);
            prop_assert!(norm(&difference(&mixed, &nearest)) < 1e-10);
            prop_assert!(points.iter().all(|point| dot(point, &nearest) >= dot(&nearest, &nearest) - 1e-10));
        }
    }
}
