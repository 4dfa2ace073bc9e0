//! Typed formulas as a [`LinearSystem`]: exactly if they are affine, and near a point if not.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use meanpath_formula::{Expr, Program};
use meanpath_linalg::{Sparse, vector};
use meanpath_markov::{Chain, Features};
use meanpath_sa::{Coordinates, Formulas, Recursion};

use super::system::{Direction, Fidelity, LinearSystem, Lookup, Outset, Part, Update, Vector};
use crate::Error;
use crate::field::cubature::{Cubature, Node};

/// Up to this many blocks of coordinates are listed, each as transitions of its own.
const MOST_BLOCKS: usize = 1024;
/// The same for blocks and nodes of the draws together.
const MOST_BRANCHES: usize = 16_384;

/// For each state of the chain and node of the draws: the slopes of a formula, and then the value of its tangent at 0.
type Tangent = Vec<Vec<f64>>;

/// The coordinates that move together at a step.
struct Block {
    moves: Vec<bool>,
    chance: f64,
}

/// Whether every row of the chain is the same, so that its states are drawn independently.
pub(crate) fn has_independent_states(formulas: &Formulas) -> bool {
    let row = |state| formulas.chain().leaving(state).map(|k| (k.to, k.probability));
    formulas.control().is_none()
        && (1..formulas.chain().states()).all(|state| row(state).eq(row(0)))
}

impl LinearSystem<'_> {
    /// The system that is tangent to the formulas at a point.
    pub(crate) fn of_formulas(
        formulas: &Formulas,
        point: &[f64],
        outset: Outset,
    ) -> Result<Self, Error> {
        let (dimension, layout, cubature) =
            (formulas.dimension(), formulas.layout(), Cubature::of(formulas));
        let nodes = cubature.fixed_nodes().filter(|_| formulas.control().is_none());
        let nodes =
            nodes.ok_or(Error::unsupported("the law of the noise depends on the variables"))?;
        let chances = formulas.coordinates().map(|coordinates| coordinates.chances(dimension));
        let listed = listed_blocks(formulas.coordinates(), dimension)
            .filter(|all| all.len() * nodes.len() <= MOST_BRANCHES);
        let fidelity = match listed {
            None => Fidelity::Mean,
            Some(_) if cubature.only_adds() => Fidelity::Law,
            Some(_) => Fidelity::SecondMoments,
        };
        let blocks =
            listed.unwrap_or_else(|| nested_blocks(chances.as_deref().unwrap_or_default()));

        // Each transition of the formulas' chain becomes one for each node and block.
        let branches: Vec<f64> = nodes
            .iter()
            .flat_map(|node| blocks.iter().map(|block| node.weight * block.chance))
            .collect();
        let row = |state| {
            formulas
                .chain()
                .leaving(state)
                .flat_map(|k| branches.iter().map(move |share| (k.to, k.probability * share)))
        };
        let chain = Chain::new(&formulas.chain().start(), (0..formulas.chain().states()).map(row))?;
        let situations = chain
            .transitions()
            .map(|k| (k.from * nodes.len() + k.index / blocks.len() % nodes.len()) as u32);
        let mut pacers = vec![0; dimension];
        for place in layout.places() {
            pacers[place.weights.clone()].fill(outset.pacer(&layout, place));
        }
        let writer = Writer {
            dimension,
            situations: situations.collect(),
            blocks,
            pacers,
            units: Features::tabular(dimension),
        };

        let tangent = |formula| tangent(formulas, formula, point, nodes);
        let increments =
            formulas.increments().iter().map(tangent).collect::<Result<Vec<_>, _>>()?;
        let mut updates = Vec::new();
        if chances.is_some() {
            updates.extend((0..dimension).map(|i| writer.along_axis(i, &increments[i], false)));
        } else {
            for &pacer in BTreeSet::from_iter(&writer.pacers) {
                updates.extend(
                    (0..=dimension).filter_map(|j| writer.along_column(j, pacer, &increments)),
                );
            }
        }
        if !formulas.deviation().is_zero() {
            let deviation = tangent(formulas.deviation())?;
            updates.extend((0..dimension).map(|i| writer.along_axis(i, &deviation, true)));
        }
        Ok(Self {
            classes: chain.classes()?,
            chain,
            traces: Cow::Borrowed(&[]),
            origins: None,
            layout,
            outset,
            updates,
            values: None,
            is_independent: has_independent_states(formulas),
            coordinate_chances: chances,
            log: None,
            fidelity,
        })
    }
}

fn tangent(
    formulas: &Formulas,
    formula: &Expr,
    point: &[f64],
    nodes: &[Node],
) -> Result<Tangent, Error> {
    let slopes = (0..point.len()).map(|j| formula.derivative(j));
    let program = Program::new(&slopes.chain([formula.clone()]).collect::<Vec<_>>());
    let mut tangent = Vec::new();
    for state in 0..formulas.chain().states() {
        for node in nodes {
            let mut entries =
                program.evaluate(&[point, formulas.values(state), &node.draws].concat());
            entries[point.len()] -= vector::dot(&entries, point);
            if !vector::is_finite(&entries) {
                return Err(Error::unsupported(
                    "a formula or its derivative is not finite in some state of the chain",
                ));
            }
            tangent.push(entries);
        }
    }
    Ok(tangent)
}

/// Writes tangents as updates.
struct Writer {
    dimension: usize,
    /// The row of a tangent at each transition.
    situations: Arc<[u32]>,
    blocks: Vec<Block>,
    /// For each variable, one that stands for all that have its steps.
    pacers: Vec<usize>,
    units: Features,
}

impl Writer {
    /// The update of coordinate i, made whenever its block moves.
    fn along_axis(&self, i: usize, tangent: &Tangent, is_white_noise: bool) -> Update<'static> {
        let moves = |k: usize| f64::from(self.blocks[k % self.blocks.len()].moves[i]);
        let constant = |k: usize| moves(k) * tangent[self.situations[k] as usize][self.dimension];
        let mut parts = vec![self.part(constant, None)];
        if tangent.iter().any(|entries| vector::sup_norm(&entries[..self.dimension]) > 0.0) {
            let slopes = self.by_state(tangent.len(), |state, j| tangent[state][j]);
            parts.push(self.part(moves, Some(slopes)));
        }
        let direction = Direction::Along(self.axis(i));
        Update {
            target: 0..self.dimension,
            pacer: self.pacers[i],
            direction,
            parts,
            is_white_noise,
        }
    }

    /// What xⱼ adds to the increment; past the last coordinate, the constant. Written by columns, the
    /// updates span only the directions in which the increment can point.
    fn along_column(
        &self,
        j: usize,
        pacer: usize,
        increments: &[Tangent],
    ) -> Option<Update<'static>> {
        let entry = |situation: usize, i: usize| {
            if self.pacers[i] == pacer { increments[i][situation][j] } else { 0.0 }
        };
        let situations = increments[0].len();
        (0..situations)
            .find(|&situation| (0..self.dimension).any(|i| entry(situation, i) != 0.0))?;
        Some(Update {
            target: 0..self.dimension,
            pacer,
            direction: Direction::Along(self.by_state(situations, entry)),
            parts: vec![self.part(|_| 1.0, (j < self.dimension).then(|| self.axis(j)))],
            is_white_noise: false,
        })
    }

    fn part(&self, coefficient: impl Fn(usize) -> f64, probe: Option<Vector>) -> Part<'static> {
        let coefficients = (0..self.situations.len()).map(coefficient).collect();
        Part { coefficients, probe: probe.map(|vector| (vector, 0)) }
    }

    fn axis(&self, i: usize) -> Vector {
        Vector::Row(Lookup {
            table: self.units.clone(),
            rows: vec![i as u32; self.situations.len()].into(),
        })
    }

    fn by_state(&self, states: usize, entry: impl Fn(usize, usize) -> f64 + Copy) -> Vector {
        let row = |state| (0..self.dimension).map(move |j| (j, entry(state, j)));
        let table = Sparse::from_rows(self.dimension, (0..states).map(row));
        Vector::Row(Lookup { table: table.into(), rows: self.situations.clone() })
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
