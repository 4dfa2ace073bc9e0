use meanpath_linalg::vector::unit;

use super::{Published, rows};
use crate::{Discount, Draft, Error, MAX_OUTCOMES, Row, Start};

/// Baird's star (Sutton and Barto 2018, figure 11.1). Action 0 is *dashed* and action 1 *solid*.
pub fn baird() -> Published {
    let leaving = |s| {
        (0..6).map(move |t| Row::new(s, 0, t, 1.0 / 6.0, 0.0)).chain([Row::new(s, 1, 6, 1.0, 0.0)])
    };
    let features = |state: usize| {
        let mut phi = [0.0; 8];
        (phi[state], phi[7]) = if state < 6 { (2.0, 1.0) } else { (1.0, 2.0) };
        phi
    };
    Published {
        state_features: rows((0..7).map(features)),
        behavior: rows([[6.0 / 7.0, 1.0 / 7.0]; 7]),
        target: rows([[0.0, 1.0]; 7]),
        ..Draft::new((0..7).flat_map(leaving), 0.99).starting(vec![1.0 / 7.0; 7]).into()
    }
}

/// θ → 2θ (Sutton, Mahmood and White 2016, figure 3). Action a goes to state a.
pub fn theta_two_theta() -> Published {
    Published {
        state_features: rows([[1.0], [2.0]]),
        target: rows([[0.0, 1.0]; 2]),
        ..Draft::new(choose_next_state([0.0; 2]), 0.9).into()
    }
}

/// Kolter's example (2011). The behavior policy spends a share `p` of its time in state 0, and the
/// features miss the true values (1, 1.05) by `epsilon`.
pub fn kolter(p: f64, epsilon: f64) -> Published {
    let (values, discount) = ([1.0, 1.05], 0.99);
    let rewards = values.map(|value| value - discount * f64::midpoint(values[0], values[1]));
    Published {
        state_features: rows([[values[0]], [values[1] + epsilon]]),
        behavior: rows([[p, 1.0 - p]; 2]),
        target: rows([[0.5, 0.5]; 2]),
        ..Draft::new(choose_next_state(rewards), discount).into()
    }
}

fn choose_next_state(rewards: [f64; 2]) -> impl Iterator<Item = Row> {
    (0..2).flat_map(move |state| {
        (0..2).map(move |action| Row::new(state, action, action, 1.0, rewards[state]))
    })
}

/// The five-state chain (Sutton, Mahmood and White 2016, figure 4). Action 0 is *left*.
pub fn five_state() -> Published {
    let leaving = |s: usize| {
        [Row::new(s, 0, s.saturating_sub(1), 1.0, 1.0), Row::new(s, 1, (s + 1).min(4), 1.0, 1.0)]
    };
    let discount = Discount::OnEntering(vec![0.0, 1.0, 1.0, 1.0, 0.0]);
    Published {
        state_features: rows([
            [1., 0., 0.],
            [1., 1., 0.],
            [0., 1., 0.],
            [0., 1., 1.],
            [0., 0., 1.],
        ]),
        behavior: rows([[2.0 / 3.0, 1.0 / 3.0]; 5]),
        target: rows([[0.0, 1.0]; 5]),
        ..Draft { discount, ..Draft::new((0..5).flat_map(leaving), 1.0) }.into()
    }
}

/// Boyan's chain (2002), from state 12 down to the terminal state 0.
pub fn boyan() -> Published {
    let hops =
        (2..=12).flat_map(|s| [Row::new(s, 0, s - 1, 0.5, -3.0), Row::new(s, 0, s - 2, 0.5, -3.0)]);
    let tent = |state: i32| {
        [12, 8, 4, 0].map(|peak| (1.0 - f64::from((state - peak).abs()) / 4.0).max(0.0))
    };
    let draft = Draft::new(hops.chain([Row::new(1, 0, 0, 1.0, -2.0)]), 1.0);
    Published {
        state_features: rows((0..=12).map(tent)),
        ..Draft { start: Start::State(12), ..draft }.into()
    }
}

/// The random walk of Sutton and Barto (2018, example 9.1), which has 1000 `states`, a `reach`
/// of 100 to either side, and 10 `groups`.
pub fn random_walk(states: usize, reach: usize, groups: usize) -> Result<Published, Error> {
    let size = states.saturating_mul(reach.saturating_mul(2).max(groups));
    if states < 2 || reach == 0 || groups == 0 || size > MAX_OUTCOMES {
        let what =
            format!("the size of a walk with {states} states, reach {reach} and {groups} groups");
        return Err(Error::out_of_range(what, format!("from 4 to {MAX_OUTCOMES}"), size as f64));
    }
    let jump = |state: usize, by: isize| {
        let row = |next, reward| Row::new(state, 0, next, 0.5 / reach as f64, reward);
        match state.checked_add_signed(by) {
            None => row(state, -1.0).ending(true),
            Some(next) if next >= states => row(state, 1.0).ending(true),
            Some(next) => row(next, 0.0),
        }
    };
    let leaving =
        |state| (1..=reach as isize).flat_map(move |by| [jump(state, -by), jump(state, by)]);
    let draft = Draft::new((0..states).flat_map(leaving), 1.0);
    Ok(Published {
        state_features: Some(
            (0..states).map(|state| unit(groups, state * groups / states)).collect(),
        ),
        ..Draft { start: Start::State(states / 2 - 1), ..draft }.into()
    })
}

/// The Collision task (Ghiassian and Sutton 2021), with the first of their feature draws. Action 0
/// is *forward* and action 1 *turn*.
pub fn collision() -> Published {
    let forward =
        (0..8).map(|s| Row::new(s, 0, (s + 1).min(7), 1.0, f64::from(s == 7)).ending(s == 7));
    let turn = (4..8).map(|s| Row::new(s, 1, s, 1.0, 0.0).ending(true));
    let draws = [0b001011, 0b111000, 0b011001, 0b101100, 0b110010, 0b011100, 0b110001, 0b101001];
    let start = (0..8).map(|state| if state < 4 { 0.25 } else { 0.0 }).collect();
    Published {
        state_features: rows(
            draws.map(|bits| [5, 4, 3, 2, 1, 0].map(|place| f64::from(bits >> place & 1))),
        ),
        target: rows([[1.0, 0.0]; 8]),
        ..Draft::new(forward.chain(turn), 0.9).starting(start).into()
    }
}

/// Four loops around a center (Yu, Mahmood and Sutton 2018, section 4.1). State 0 is the center,
/// and loop i has the states 5i + 1 to 5i + 5. Action 0 goes on and action 1 goes back.
pub fn four_loops() -> Published {
    let has_choice = |state: usize| state > 0 && state % 5 != 1;
    let entries = (0..4).map(|i| Row::new(0, 0, 5 * i + 1, 0.25, 0.0));
    let leaving = |state: usize| {
        let reward = f64::from(state % 5 == 3) * if state <= 10 { 1.0 } else { -1.0 };
        let on =
            Row::new(state, 0, if state.is_multiple_of(5) { 0 } else { state + 1 }, 1.0, reward);
        [Some(on), has_choice(state).then(|| Row::new(state, 1, state - 1, 1.0, reward))]
    };
    Published {
        state_features: Some((0..=20_usize).map(|state| unit(5, state.div_ceil(5))).collect()),
        target: rows((0..=20).map(|state| if has_choice(state) { [0.8, 0.2] } else { [1.0, 0.0] })),
        ..Draft::new(entries.chain((1..=20).flat_map(leaving).flatten()), 0.9).into()
    }
}
