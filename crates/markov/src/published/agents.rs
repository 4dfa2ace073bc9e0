//! The episodic tasks on which Sutton and Barto (2018) compare agents. None is discounted.

use super::{Published, rows};
use crate::{Draft, Error, Row, Start};

/// Up, right, down and left, as changes of the row and of the column.
const MOVES: [(isize, isize); 4] = [(-1, 0), (0, 1), (1, 0), (0, -1)];

/// A grid whose states go row by row.
#[derive(Clone, Copy)]
struct Grid {
    rows: usize,
    columns: usize,
}

impl Grid {
    /// The cell that an action leads to, with a wind that pushes up by so many rows.
    fn after(self, state: usize, action: usize, wind: isize) -> usize {
        let (down, right) = MOVES[action];
        let row = (state / self.columns).saturating_add_signed(down - wind);
        let column = (state % self.columns).saturating_add_signed(right);
        row.min(self.rows - 1) * self.columns + column.min(self.columns - 1)
    }

    /// The model in which each of these states has an outcome for each move.
    fn model(
        self,
        states: impl Iterator<Item = usize>,
        start: usize,
        outcome: impl Fn(usize, usize) -> Row,
    ) -> Published {
        let pairs = states.flat_map(|state| (0..MOVES.len()).map(move |action| (state, action)));
        let draft = Draft::new(pairs.map(|(state, action)| outcome(state, action)), 1.0);
        let shape = (self.rows * self.columns, MOVES.len());
        Draft { start: Start::State(start), shape, ..draft }.into()
    }
}

/// Cliff walking (example 6.6). The bottom row of four holds the start, ten cells of cliff and the goal.
/// The actions are up, right, down and left.
pub fn cliff() -> Published {
    const GRID: Grid = Grid { rows: 4, columns: 12 };
    const START: usize = 36;
    const GOAL: usize = 47;
    GRID.model(0..=START, START, |state, action| match GRID.after(state, action, 0) {
        next @ (0..=START | GOAL) => Row::new(state, action, next, 1.0, -1.0),
        _ => Row::new(state, action, START, 1.0, -100.0),
    })
}

/// The windy gridworld (example 6.5), with seven rows of ten and the actions of the [`cliff`].
pub fn windy_gridworld() -> Published {
    const GRID: Grid = Grid { rows: 7, columns: 10 };
    const WIND: [isize; 10] = [0, 0, 0, 1, 1, 1, 2, 2, 1, 0];
    const START: usize = 30;
    const GOAL: usize = 37;
    let states = (0..GRID.rows * GRID.columns).filter(|&state| state != GOAL);
    GRID.model(states, START, |state, action| {
        let next = GRID.after(state, action, WIND[state % GRID.columns]);
        Row::new(state, action, next, 1.0, -1.0)
    })
}

/// Maximization bias (example 6.7). From state 0, action 1 ends for nothing and action 0 leads to state 1,
/// each of whose `actions` ends with a reward of mean −0.1 and variance 1.
pub fn maximization_bias(actions: usize) -> Result<Published, Error> {
    if !(1..=1000).contains(&actions) {
        return Err(Error::out_of_range("the number of actions", "from 1 to 1000", actions as f64));
    }
    let mut outcomes = vec![Row::new(0, 0, 1, 1.0, 0.0), Row::new(0, 1, 0, 1.0, 0.0).ending(true)];
    for action in 0..actions {
        outcomes.extend([0.9, -1.1].map(|reward| Row::new(1, action, 1, 0.5, reward).ending(true)));
    }
    Ok(Draft::new(outcomes, 1.0).into())
}

/// The short corridor (example 13.1). Action 0 is right and 1 is left, but in the middle state they are
/// reversed. The actor's one feature cannot tell the states apart.
pub fn short_corridor() -> Published {
    let step = |state, action, next| Row::new(state, action, next, 1.0, -1.0);
    let outcomes = [
        step(0, 0, 1),
        step(0, 1, 0),
        step(1, 0, 0),
        step(1, 1, 2),
        step(2, 0, 2).ending(true),
        step(2, 1, 1),
    ];
    Published { actor_features: rows([[1.0], [0.0]].repeat(3)), ..Draft::new(outcomes, 1.0).into() }
}
