use std::collections::HashMap;

use meanpath_linalg::{Matrix, dense, nearest_in_hull, vector};

use crate::{Error, check_dimension};

/// Unit normals closer than this are one wall, and a facet narrower than this is none.
const COINCIDENT: f64 = 1e-10;

/// The best option of each group, which names a cone of a [`Fan`].
pub type Cone = Vec<usize>;

/// The cones into which groups of linear scores cut space: within one, the best option of each group
/// is the same. With the actions' features in each state as groups, they are the greedy policies.
#[derive(Clone, Debug)]
pub struct Fan {
    dimension: usize,
    groups: Vec<Group>,
}

#[derive(Clone, Debug)]
struct Group {
    scores: Vec<Vec<f64>>,
    /// For each option, its walls against the others. Of options with equal scores the first stands
    /// for all: the rest are never chosen, and are no rivals.
    walls: Vec<Vec<Wall>>,
    distinct: Vec<usize>,
}

/// Where the chosen option of a group ties with a rival.
#[derive(Clone, Debug, PartialEq)]
pub struct Wall {
    /// The group.
    pub group: usize,
    /// The option that wins on the far side.
    pub rival: usize,
    /// The unit normal, which points into the cone.
    pub normal: Vec<f64>,
}

/// All the cones that have an interior, and how they touch.
#[derive(Clone, Debug, Default)]
pub struct Atlas {
    /// The cones.
    pub cones: Vec<Cone>,
    /// Each two cones that share a facet, with its unit normal, which points into the first.
    pub facets: Vec<(usize, usize, Vec<f64>)>,
}

impl Fan {
    /// The fan of these groups, each a list of the vectors whose products with x are the scores.
    pub fn new(dimension: usize, groups: Vec<Vec<Vec<f64>>>) -> Result<Self, Error> {
        groups.iter().flatten().try_for_each(|score| check_dimension(dimension, score))?;
        let group = |(group, scores): (usize, Vec<Vec<f64>>)| {
            let equal = |i: usize, j: usize| {
                vector::distance(&scores[i], &scores[j]) <= 1e-13 * vector::norm(&scores[i])
            };
            let distinct: Vec<usize> =
                (0..scores.len()).filter(|&i| !(0..i).any(|j| equal(i, j))).collect();
            let wall = |option: usize, rival: usize| Wall {
                group,
                rival,
                normal: vector::normalized(&vector::difference(&scores[option], &scores[rival])),
            };
            let walls = |option| {
                distinct
                    .iter()
                    .filter(|&&rival| !equal(option, rival))
                    .map(|&rival| wall(option, rival))
                    .collect()
            };
            Group { walls: (0..scores.len()).map(walls).collect(), distinct, scores }
        };
        Ok(Self { dimension, groups: groups.into_iter().enumerate().map(group).collect() })
    }

    /// The length of x.
    pub fn dimension(&self) -> usize {
        self.dimension
    }

    /// The cone that holds x; at a tie, the first option wins.
    pub fn cone_at(&self, x: &[f64]) -> Cone {
        self.groups.iter().map(|group| group.best(group.distinct.iter().copied(), x)).collect()
    }

    /// The walls of a cone, whether or not they are facets.
    pub fn walls<'a>(&'a self, cone: &'a [usize]) -> impl Iterator<Item = &'a Wall> + Clone {
        self.groups
            .iter()
            .zip(cone)
            .filter_map(|(group, &option)| group.walls.get(option))
            .flatten()
    }

    /// How far x is inside a cone; negative if it is outside, and ∞ if the cone has no walls.
    pub fn depth(&self, cone: &[usize], x: &[f64]) -> f64 {
        vector::min(self.walls(cone).map(|wall| vector::dot(&wall.normal, x)))
    }

    /// The fan as it looks from very near x, which is taken to be on the walls within `tolerance` of it.
    pub(crate) fn corner(&self, x: &[f64], tolerance: f64) -> Corner<'_> {
        let (cone, mut ties) = (self.cone_at(x), Vec::new());
        let is_near = |wall: &&Wall| vector::dot(&wall.normal, x) <= tolerance;
        for (index, (group, &best)) in self.groups.iter().zip(&cone).enumerate() {
            let near =
                |option: usize| group.walls.get(option).into_iter().flatten().filter(is_near);
            if near(best).next().is_some() {
                let options = [best].into_iter().chain(near(best).map(|wall| wall.rival));
                let options = options.map(|option| (option, near(option).collect())).collect();
                ties.push(Tie { index, group, options });
            }
        }
        Corner { cone, ties }
    }

    /// Walks from cone to neighboring cone, and so meets only those with an interior. None if there
    /// are more than `limit`.
    pub fn atlas(&self, limit: usize) -> Option<Atlas> {
        self.atlas_while(|count| count <= limit)
    }

    /// The same, giving up once `goes_on` refuses the number of cones met so far.
    pub fn atlas_while(&self, goes_on: impl Fn(usize) -> bool) -> Option<Atlas> {
        let first = self.cone_at(&generic_point(self.dimension));
        let mut numbers = HashMap::from([(first.clone(), 0)]);
        let mut atlas = Atlas { cones: vec![first], facets: Vec::new() };
        for index in 0.. {
            let Some(cone) = atlas.cones.get(index).cloned() else { break };
            for normal in self.facet_normals(&cone) {
                let other =
                    *numbers.entry(self.across(&cone, &normal)).or_insert_with_key(|other| {
                        atlas.cones.push(other.clone());
                        atlas.cones.len() - 1
                    });
                if index < other {
                    atlas.facets.push((index, other, normal));
                }
            }
            if !goes_on(atlas.cones.len()) {
                return None;
            }
        }
        Some(atlas)
    }

    /// The cone on the other side of a facet. Every group whose wall coincides with it switches.
    fn across(&self, cone: &[usize], normal: &[f64]) -> Cone {
        let outward = vector::scaled(-1.0, normal);
        let choose = |(group, &option): (&Group, &usize)| {
            let crossed = group
                .walls
                .get(option)
                .into_iter()
                .flatten()
                .filter(|wall| coincide(&wall.normal, normal));
            group.best([option].into_iter().chain(crossed.map(|wall| wall.rival)), &outward)
        };
        self.groups.iter().zip(cone).map(choose).collect()
    }

    fn facet_normals(&self, cone: &[usize]) -> Vec<Vec<f64>> {
        let normals: Vec<&[f64]> = self.walls(cone).map(|wall| wall.normal.as_slice()).collect();
        let (mut facets, mut working): (Vec<Vec<f64>>, _) = Default::default();
        // Most walls are far from the cone, and are positive combinations of the same few others.
        let mut certificates: Vec<Matrix> = Vec::new();
        for &normal in &normals {
            let is_implied = |inverse: &Matrix| {
                (0..self.dimension).all(|k| vector::dot(inverse.col_as_slice(k), normal) > 1e-6)
            };
            if facets.iter().any(|facet| coincide(facet, normal))
                || certificates.iter().any(is_implied)
            {
                continue;
            }
            match blockers(normal, &normals, &mut working) {
                None => facets.push(normal.to_vec()),
                Some(basis) if basis.len() == self.dimension && self.dimension > 1 => {
                    certificates.extend(dense::inverse(&dense::from_rows(&basis)))
                }
                Some(_) => {}
            }
        }
        facets
    }
}

/// The cones that meet at a point.
pub(crate) struct Corner<'a> {
    /// The one that holds the point itself.
    cone: Cone,
    ties: Vec<Tie<'a>>,
}

/// A group with several best options.
struct Tie<'a> {
    index: usize,
    group: &'a Group,
    /// Each with its walls that pass through the point.
    options: Vec<(usize, Vec<&'a Wall>)>,
}

impl Corner<'_> {
    /// How many walls of the point's own cone pass through it.
    pub(crate) fn wall_count(&self) -> usize {
        self.ties.iter().map(|tie| tie.options.len() - 1).sum()
    }

    /// The cone that lies in the direction y.
    pub(crate) fn cone_toward(&self, y: &[f64]) -> Cone {
        let mut cone = self.cone.clone();
        for Tie { index, group, options } in &self.ties {
            cone[*index] = group.best(options.iter().map(|(option, _)| *option), y);
        }
        cone
    }

    /// The walls of such a cone that pass through the point.
    pub(crate) fn walls<'s>(&'s self, cone: &'s [usize]) -> impl Iterator<Item = &'s Wall> {
        let chosen = |tie: &'s Tie<'_>| tie.options.iter().find(|own| own.0 == cone[tie.index]);
        self.ties.iter().filter_map(chosen).flat_map(|(_, walls)| walls.iter().copied())
    }
}

impl Group {
    fn best(&self, options: impl Iterator<Item = usize>, x: &[f64]) -> usize {
        let scored =
            options.filter_map(|option| Some((option, vector::dot(self.scores.get(option)?, x))));
        scored
            .reduce(|best, other| if other.1 > best.1 { other } else { best })
            .map_or(0, |best| best.0)
    }
}

fn coincide(a: &[f64], b: &[f64]) -> bool {
    vector::distance(a, b) <= COINCIDENT
}

/// A point that lies on no wall that anyone would write down.
pub(crate) fn generic_point(dimension: usize) -> Vec<f64> {
    (1..=dimension).map(|i| (1.0 + 7.3 * (i as f64).sqrt()).sin()).collect()
}

/// None if a wall is a facet: some point of it is strictly inside all the other walls. Otherwise the
/// walls that rule that out. `working` collects the few walls that matter, from call to call.
fn blockers<'a>(
    wall: &[f64],
    normals: &[&'a [f64]],
    working: &mut Vec<&'a [f64]>,
) -> Option<Vec<&'a [f64]>> {
    let is_other = |normal: &&[f64]| !coincide(normal, wall);
    loop {
        let others: Vec<&[f64]> = working.iter().copied().filter(is_other).collect();
        let within: Vec<_> = others
            .iter()
            .map(|normal| {
                vector::normalized(&vector::plus_scaled(normal, -vector::dot(normal, wall), wall))
            })
            .collect();
        // The nearest point of the normals' hull is the direction that is deepest inside them all.
        let (deepest, support) = nearest_in_hull(&within);
        if !others.is_empty() && vector::norm(&deepest) <= COINCIDENT {
            return Some(support.iter().map(|&(index, _)| others[index]).collect());
        }
        let deepest = vector::normalized(&deepest);
        let depths = normals
            .iter()
            .copied()
            .filter(is_other)
            .map(|normal| (vector::dot(normal, &deepest), normal));
        match depths.min_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((depth, normal)) if depth <= COINCIDENT / 100.0 && !others.contains(&normal) => {
                working.push(normal)
            }
            _ => return None,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn planes(normals: &[Vec<f64>]) -> Fan {
        let dimension = normals[0].len();
        Fan::new(
            dimension,
            normals.iter().map(|normal| vec![normal.clone(), vec![0.0; dimension]]).collect(),
        )
        .unwrap()
    }

    #[test]
    fn generic_planes_cut_space_into_their_known_number_of_cones() {
        let normals: Vec<_> = (1..=25)
            .map(|i| (0..3).map(|power| (f64::from(i) / 10.0 - 1.3).powi(power)).collect())
            .collect();
        assert_eq!(planes(&normals).atlas(1000).unwrap().cones.len(), 25 * 24 + 2);
        assert!(planes(&normals).atlas(100).is_none());
    }

    #[test]
    fn coinciding_walls_switch_together_and_equal_options_never() {
        let mut cones = planes(&[vec![1.0, 2.0], vec![-3.0, -6.0]]).atlas(10).unwrap().cones;
        cones.sort();
        assert_eq!(cones, [[0, 1], [1, 0]]);
        assert_eq!(
            Fan::new(2, vec![vec![vec![1.0, 2.0]; 3]]).unwrap().atlas(10).unwrap().cones,
            [[0]]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(100))]

        /// Small whole numbers make every kind of degeneracy likely.
        #[test]
        fn the_walk_finds_exactly_the_cones_with_an_interior(entries in prop::collection::vec(-2..=2_i8, 36)) {
            let scores: Vec<Vec<f64>> = entries.chunks(3).map(|score| score.iter().map(|&x| f64::from(x)).collect()).collect();
            let fan = Fan::new(3, scores.chunks(3).map(<[_]>::to_vec).collect()).unwrap();
            let has_interior = |cone: &Cone| {
                let normals: Vec<_> = fan.walls(cone).map(|wall| wall.normal.clone()).collect();
                let is_distinct = fan.groups.iter().zip(cone).all(|(group, option)| group.distinct.contains(option));
                is_distinct && (normals.is_empty() || vector::norm(&nearest_in_hull(&normals).0) > 1e-9)
            };
            let every: Vec<Cone> = (0..81).map(|code| vec![code / 27, code / 9 % 3, code / 3 % 3, code % 3]).filter(has_interior).collect();
            let mut walked = fan.atlas(100).unwrap().cones;
            walked.sort();
            prop_assert_eq!(walked, every);
        }
    }
}
