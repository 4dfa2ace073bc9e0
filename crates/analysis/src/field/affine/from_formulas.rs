//! Typed formulas as a [`LinearSystem`]: exactly if they are affine, and near a point if not.

use std::borrow::Cow;
use std::sync::Arc;

use meanpath_formula::{Expr, Program};
use meanpath_linalg::{Sparse, vector};
use meanpath_markov::{Chain, Features};
use meanpath_sa::{Coordinates, Formulas, Recursion};

use super::system::{Direction, LinearSystem, Lookup, Part, Update, Vector};
use crate::Error;

/// Up to this many blocks of coordinates are listed, each as transitions of its own.
const MOST_BLOCKS: usize = 1024;

/// For each state of the chain: the slopes of a formula, and then the value of its tangent at 0.
type Tangent = Vec<Vec<f64>>;

/// The coordinates that move together at a step.
struct Block {
    moves: Vec<bool>,
    chance: f64,
}

/// Whether every row of the chain is the same, so that its states are drawn independently.
pub(crate) fn has_independent_states(formulas: &Formulas) -> bool {
    let row = |state| formulas.chain().leaving(state).map(|k| (k.to, k.probability));
    (1..formulas.chain().states()).all(|state| row(state).eq(row(0)))
}

impl LinearSystem<'_> {
    /// The system that is tangent to the formulas at a point.
    pub(crate) fn of_formulas(formulas: &Formulas, point: &[f64]) -> Result<Self, Error> {
        let dimension = formulas.dimension();
        let chances = formulas.coordinates().map(|coordinates| coordinates.chances(dimension));
        let listed = listed_blocks(formulas.coordinates(), dimension);
        let is_faithful = listed.is_some();
        let blocks =
            listed.unwrap_or_else(|| nested_blocks(chances.as_deref().unwrap_or_default()));

        // Each transition of the formulas' chain becomes one for each block.
        let row = |state| {
            let leaving = formulas.chain().leaving(state);
            leaving
                .flat_map(|k| blocks.iter().map(move |block| (k.to, k.probability * block.chance)))
        };
        let chain = Chain::new(&formulas.chain().start(), (0..formulas.chain().states()).map(row))?;
        let states: Arc<[u32]> = chain.transitions().map(|k| k.from as u32).collect();
        let writer = Writer { dimension, states, blocks, units: Features::tabular(dimension) };

        let tangent = |formula| tangent(formulas, formula, point);
        let increments =
            formulas.increments().iter().map(tangent).collect::<Result<Vec<_>, _>>()?;
        let mut updates: Vec<Update<'_>> = match chances {
            Some(_) => {
                (0..dimension).map(|i| writer.along_axis(i, &increments[i], false)).collect()
            }
            None => (0..=dimension).map(|j| writer.along_column(j, &increments)).collect(),
        };
        if !formulas.deviation().is_zero() {
            let deviation = tangent(formulas.deviation())?;
            updates.extend((0..dimension).map(|i| writer.along_axis(i, &deviation, true)));
        }
        Ok(Self {
            classes: chain.classes()?,
            chain,
            traces: Cow::Borrowed(&[]),
            secondary: 0,
            main: dimension,
            updates,
            values: None,
            is_independent: has_independent_states(formulas),
            coordinate_chances: chances,
            is_faithful,
        })
    }
}

fn tangent(formulas: &Formulas, formula: &Expr, point: &[f64]) -> Result<Tangent, Error> {
    let slopes = (0..point.len()).map(|j| formula.derivative(j));
    let program = Program::new(&slopes.chain([formula.clone()]).collect::<Vec<_>>());
    let in_state = |state| {
        let mut entries = program.evaluate(&[point, formulas.values(state)].concat());
        entries[point.len()] -= vector::dot(&entries, point);
        match vector::is_finite(&entries) {
            true => Ok(entries),
            false => Err(Error::unsupported(
                "a formula or its derivative is not finite in some state of the chain",
            )),
        }
    };
    (0..formulas.chain().states()).map(in_state).collect()
}

/// Writes tangents as updates.
struct Writer {
    dimension: usize,
    /// The state that each transition leaves.
    states: Arc<[u32]>,
    blocks: Vec<Block>,
    units: Features,
}

impl Writer {
    /// The update of coordinate i, made whenever its block moves.
    fn along_axis(&self, i: usize, tangent: &Tangent, is_white_noise: bool) -> Update<'static> {
        let moves = |k: usize| f64::from(self.blocks[k % self.blocks.len()].moves[i]);
        let constant = |k: usize| moves(k) * tangent[self.states[k] as usize][self.dimension];
        let mut parts = vec![self.part(constant, None)];
        if tangent.iter().any(|entries| vector::sup_norm(&entries[..self.dimension]) > 0.0) {
            let slopes = self.by_state(tangent.len(), |state, j| tangent[state][j]);
            parts.push(self.part(moves, Some(slopes)));
        }
        Update { target: 0, direction: Direction::Along(self.axis(i)), parts, is_white_noise }
    }

    /// What xⱼ adds to the increment; past the last coordinate, the constant. Written by columns, the
    /// updates span only the directions in which the increment can point.
    fn along_column(&self, j: usize, increments: &[Tangent]) -> Update<'static> {
        let column = self.by_state(increments[0].len(), |state, i| increments[i][state][j]);
        let parts = vec![self.part(|_| 1.0, (j < self.dimension).then(|| self.axis(j)))];
        Update { target: 0, direction: Direction::Along(column), parts, is_white_noise: false }
    }

    fn part(&self, coefficient: impl Fn(usize) -> f64, probe: Option<Vector>) -> Part<'static> {
        let coefficients = (0..self.states.len()).map(coefficient).collect();
        Part { coefficients, probe: probe.map(|vector| (vector, 0)) }
    }

    fn axis(&self, i: usize) -> Vector {
        Vector::Row(Lookup {
            table: self.units.clone(),
            rows: vec![i as u32; self.states.len()].into(),
        })
    }

    fn by_state(&self, states: usize, entry: impl Fn(usize, usize) -> f64 + Copy) -> Vector {
        let row = |state| (0..self.dimension).map(move |j| (j, entry(state, j)));
        let table = Sparse::from_rows(self.dimension, (0..states).map(row));
        Vector::Row(Lookup { table: table.into(), rows: self.states.clone() })
    }
}

/// Every block that can move, unless they are too many.
fn listed_blocks(coordinates: Option<&Coordinates>, dimension: usize) -> Option<Vec<Block>> {
    let mut blocks = vec![Block { moves: Vec::new(), chance: 1.0 }];
    for i in 0..dimension {
        let mut longer = Vec::new();
        for block in &blocks {
            let chosen = block.moves.iter().filter(|&&moves| moves).count();
            let joins = match coordinates {
                None => 1.0,
                Some(Coordinates::Count(count)) => (count - chosen) as f64 / (dimension - i) as f64,
                Some(Coordinates::Chances(chances)) => chances[i],
            };
            for (moves, share) in [(true, joins), (false, 1.0 - joins)] {
                if share > 0.0 {
                    let moves = [&block.moves[..], &[moves]].concat();
                    longer.push(Block { moves, chance: block.chance * share });
                }
            }
        }
        blocks = Some(longer).filter(|longer| longer.len() <= MOST_BLOCKS)?;
    }
    Some(blocks)
}

/// Nested blocks that give each coordinate its chance. They have the right mean, and not the right noise.
fn nested_blocks(chances: &[f64]) -> Vec<Block> {
    let mut levels = [chances, &[0.0, 1.0]].concat();
    levels.sort_by(f64::total_cmp);
    levels.dedup();
    let between = |ends: &[f64]| Block {
        moves: chances.iter().map(|&chance| chance >= ends[1]).collect(),
        chance: ends[1] - ends[0],
    };
    levels.windows(2).map(between).collect()
}
