use crate::vector::{add_scaled, difference, dot, max, norm, scaled};

/// The point of least norm in the convex hull of some points, and the (index, weight) pairs that
/// make it, by Wolfe's algorithm. No points give an empty result.
pub fn nearest_in_hull(points: &[Vec<f64>]) -> (Vec<f64>, Vec<(usize, f64)>) {
    let Some(first) = points.first() else { return Default::default() };
    let size = max(points.iter().map(|point| norm(point)));
    let (mut nearest, mut support) = (first.clone(), vec![(0, 1.0)]);
    for _ in 0..20 * (first.len() + 1) {
        let reach = |&index: &usize| dot(&points[index], &nearest);
        let entering = (0..points.len()).min_by(|i, j| reach(i).total_cmp(&reach(j))).unwrap_or(0);
        let length = norm(&nearest);
        if length <= 1e-14 * size || length * length - reach(&entering) <= 1e-13 * size * length {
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
    // Each vector carries the weights that make it.
    let with_weights = |position: usize| {
        [points[corral[position].0].clone(), crate::vector::unit(count, position)].concat()
    };
    let (mut nearest, mut basis) = (with_weights(0), Vec::<Vec<f64>>::new());
    let project_off = |vector: &mut Vec<f64>, direction: &[f64]| {
        let overlap = dot(&vector[..base.len()], direction);
        add_scaled(vector, -overlap, direction);
    };
    for position in 1..count {
        let mut direction = difference(&with_weights(position), &with_weights(0));
        let before = norm(&direction[..base.len()]);
        basis.iter().chain(&basis).for_each(|earlier| project_off(&mut direction, earlier));
        let length =
            Some(norm(&direction[..base.len()])).filter(|&length| length > 1e-14 * before)?;
        basis.push(scaled(length.recip(), &direction));
    }
    basis.iter().chain(&basis).for_each(|direction| project_off(&mut nearest, direction));
    let weights = nearest.split_off(base.len());
    Some((nearest, weights))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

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
