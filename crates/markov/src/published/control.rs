use meanpath_linalg::vector::unit;

use super::generated::move_on_grid;
use super::{Published, baird, rows};
use crate::{Discount, Draft, Row};

/// The 5×5 gridworld of Sutton and Barto (2018, figure 3.2). States go row by row, and the actions
/// are north, south, east and west.
pub fn gridworld() -> Published {
    let outcome = |state, action| match (state, move_on_grid(5, state, action)) {
        (1, _) => Row::new(state, action, 21, 1.0, 10.0),
        (3, _) => Row::new(state, action, 13, 1.0, 5.0),
        (_, next) => Row::new(state, action, next, 1.0, if next == state { -1.0 } else { 0.0 }),
    };
    Draft::new((0..100).map(|pair| outcome(pair / 4, pair % 4)), 0.9).into()
}

/// The six-state graph of Devraj and Meyn (2017). Action a aims at state a, which must be a
/// neighbor or the state itself.
pub fn six_state() -> Published {
    const EDGES: [(usize, usize); 6] = [(0, 4), (1, 3), (1, 5), (2, 3), (3, 4), (4, 5)];
    let leaving = |state: usize| {
        let is_near = |&other: &usize| {
            other == state || EDGES.contains(&(state.min(other), state.max(other)))
        };
        let near: Vec<usize> = (0..6).filter(is_near).collect();
        let outcome = |aim: usize, next: usize| {
            let reward = if aim == 5 {
                100.0
            } else if aim == state {
                0.0
            } else {
                -5.0
            };
            Row::new(
                state,
                aim,
                next,
                0.8 * f64::from(next == aim) + 0.2 / near.len() as f64,
                reward,
            )
        };
        near.iter()
            .flat_map(|&aim| near.iter().map(move |&next| outcome(aim, next)))
            .collect::<Vec<_>>()
    };
    Draft::new((0..6).flat_map(leaving), 0.8).into()
}

/// Baird's star for Q-learning (after Zhang, Yao and Whiteson 2021): *solid* keeps the eight
/// features, and *dashed* has a weight of its own in each state.
pub fn baird_q() -> Published {
    let star = baird();
    let solid = star.state_features.iter().flatten().map(|phi| [phi, &[0.0; 7][..]].concat());
    let pairs = solid.enumerate().flat_map(|(state, solid)| [unit(15, 8 + state), solid]).collect();
    Published { pair_features: Some(pairs), behavior: star.behavior, ..star.draft.into() }
}

/// Gordon's example (1996): a free choice of two arcs, whose second halves cost 2 and 1 and share
/// one weight.
pub fn gordon() -> Published {
    let choices = [Row::new(0, 0, 1, 1.0, 0.0), Row::new(0, 1, 2, 1.0, 0.0)];
    let costs =
        [Row::new(1, 0, 0, 1.0, -2.0).ending(true), Row::new(2, 0, 0, 1.0, -1.0).ending(true)];
    let (shared, unused) = ([0.0, 0.0, 1.0], [0.0; 3]);
    Published {
        pair_features: rows([[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], shared, unused, shared, unused]),
        ..Draft::new(choices.into_iter().chain(costs), 1.0).into()
    }
}

/// The example of Gopalan and Thoppe (2022) on which ε-greedy Q-learning has three limits.
pub fn three_limits() -> Published {
    two_by_two(
        [0.380, 0.124, 0.786, 0.426],
        [-0.031, 0.785, -0.282, -0.418],
        [[1.919, 0.112], [2.581, -0.659], [1.912, 1.679], [1.560, -0.168]],
        0.9,
    )
}

/// The example of Gopalan and Thoppe (2022) on which it converges to the worst policy.
pub fn worst_policy() -> Published {
    two_by_two(
        [0.355, 0.820, 0.598, 0.288],
        [-0.599, -1.427, 0.658, 0.300],
        [[0.985, 0.951], [0.395, 1.078], [-0.904, 1.276], [0.063, 1.214]],
        0.75,
    )
}

/// Two states and two actions, given for each pair its chance of leading to state 0.
fn two_by_two(
    to_first: [f64; 4],
    rewards: [f64; 4],
    features: [[f64; 2]; 4],
    discount: f64,
) -> Published {
    let outcomes = |pair: usize| {
        [(0, to_first[pair]), (1, 1.0 - to_first[pair])]
            .map(|(next, p)| Row::new(pair / 2, pair % 2, next, p, rewards[pair]))
    };
    Published {
        pair_features: rows(features),
        ..Draft::new((0..4).flat_map(outcomes), discount).into()
    }
}

/// The access-control queue of Sutton and Barto (2018, example 10.2), under the average reward. State 4f + i
/// has f of ten servers free, and a customer of priority 2^i. Action 0 rejects and 1 accepts; after that each
/// busy server frees with chance 0.06.
pub fn access_control() -> Published {
    const SERVERS: usize = 10;
    const FREES: f64 = 0.06;
    let mut outcomes = Vec::new();
    for (state, action) in (0..4 * (SERVERS + 1)).flat_map(|state| [(state, 0), (state, 1)]) {
        let is_served = action == 1 && state / 4 > 0;
        let reward = if is_served { f64::from(1 << (state % 4)) } else { 0.0 };
        let free = state / 4 - usize::from(is_served);
        let busy = SERVERS - free;
        let mut chance = (1.0 - FREES).powi(busy as i32);
        for freed in 0..=busy {
            let next_customers = (0..4).map(|customer| 4 * (free + freed) + customer);
            outcomes.extend(
                next_customers.map(|next| Row::new(state, action, next, chance / 4.0, reward)),
            );
            chance *= (busy - freed) as f64 / (freed + 1) as f64 * FREES / (1.0 - FREES);
        }
    }
    let all_free = [vec![0.0; 4 * SERVERS], vec![0.25; 4]].concat();
    Draft { discount: Discount::Average, ..Draft::new(outcomes, 1.0) }.starting(all_free).into()
}
