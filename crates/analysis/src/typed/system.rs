//! Typed formulas as a [`LinearSystem`]: exactly if they are affine, and near a point if not.

use std::borrow::Cow;

use meanpath_formula::{Expr, Program};
use meanpath_linalg::{Sparse, vector};
use meanpath_markov::{Chain, Features};
use meanpath_sa::{Coordinates, Formulas, Recursion};

use crate::Error;
use crate::affine::{Direction, LinearSystem, Lookup, Part, Update, Vector};

/// Up to this many blocks of coordinates are listed, each as transitions of its own.
const MOST_BLOCKS: usize = 1024;

/// Whether every row of the chain is the same, so that its states are drawn independently.
pub(super) fn has_independent_states(formulas: &Formulas) -> bool {
    let row = |state| formulas.chain().leaving(state).map(|k| (k.to, k.probability));
    (1..formulas.chain().states()).all(|state| row(state).eq(row(0)))
}

pub(super) fn linearized(
    formulas: &Formulas,
    point: &[f64],
) -> Result<LinearSystem<'static>, Error> {
    let (dimension, states) = (formulas.dimension(), formulas.chain().states());
    let (blocks, is_faithful) = blocks(formulas.coordinates(), dimension);
    let row = |state| {
        formulas
            .chain()
            .leaving(state)
            .flat_map(|k| blocks.iter().map(move |(_, chance)| (k.to, k.probability * chance)))
    };
    let chain = Chain::new(&formulas.chain().start(), (0..states).map(row))?;
    let of_state: std::sync::Arc<[u32]> = chain.transitions().map(|k| k.from as u32).collect();

    // For each entry of H and then σ, and each state: the slopes, and then the value at 0.
    let tangent = |formula: &Expr| -> Vec<Vec<f64>> {
        let program = Program::new(
            &(0..dimension)
                .map(|j| formula.derivative(j))
                .chain([formula.clone()])
                .collect::<Vec<_>>(),
        );
        let in_state = |state| {
            let mut entries = program.evaluate(&[point, formulas.values(state)].concat());
            entries[dimension] -= vector::dot(&entries, point);
            entries
        };
        (0..states).map(in_state).collect()
    };
    let tangents: Vec<_> =
        formulas.increments().iter().chain([formulas.deviation()]).map(tangent).collect();
    if !tangents.iter().flatten().all(|entries| vector::is_finite(entries)) {
        return Err(Error::Unsupported(
            "a formula or its derivative is not finite in some state of the chain".into(),
        ));
    }

    let by_state = |entry: &dyn Fn(usize, usize) -> f64| {
        let table = Sparse::from_rows(
            dimension,
            (0..states).map(|state| (0..dimension).map(move |j| (j, entry(state, j)))),
        );
        Vector::Row(Lookup { table: table.into(), rows: of_state.clone() })
    };
    let units = Features::tabular(dimension);
    let axis = |i: usize| {
        Vector::Row(Lookup { table: units.clone(), rows: vec![i as u32; of_state.len()].into() })
    };
    let part = |coefficient: &dyn Fn(usize) -> f64, probe: Option<Vector>| Part {
        coefficients: (0..of_state.len()).map(coefficient).collect(),
        probe: probe.map(|vector| (vector, 0)),
    };
    let along_axis = |i: usize, tangent: &Vec<Vec<f64>>, is_white_noise: bool| {
        let moves = |k: usize| f64::from(blocks[k % blocks.len()].0[i]);
        let slopes = tangent
            .iter()
            .any(|entries| vector::sup_norm(&entries[..dimension]) > 0.0)
            .then(|| part(&moves, Some(by_state(&|state, j| tangent[state][j]))));
        let parts = slopes
            .into_iter()
            .chain([part(&|k| moves(k) * tangent[of_state[k] as usize][dimension], None)])
            .collect();
        Update { target: 0, direction: Direction::Along(axis(i)), parts, is_white_noise }
    };
    // Written by columns, the updates span only the directions in which the increment can point.
    let along_column = |j: usize| {
        let direction = Direction::Along(by_state(&|state, i| tangents[i][state][j]));
        Update {
            target: 0,
            direction,
            parts: vec![part(&|_| 1.0, (j < dimension).then(|| axis(j)))],
            is_white_noise: false,
        }
    };
    let mut updates: Vec<_> = match formulas.coordinates() {
        Some(_) => (0..dimension).map(|i| along_axis(i, &tangents[i], false)).collect(),
        None => (0..=dimension).map(along_column).collect(),
    };
    updates.extend(
        (0..dimension)
            .filter(|_| !formulas.deviation().is_zero())
            .map(|i| along_axis(i, &tangents[dimension], true)),
    );
    Ok(LinearSystem {
        classes: chain.classes()?,
        chain,
        traces: Cow::Borrowed(&[]),
        secondary: 0,
        main: dimension,
        updates,
        values: None,
        is_independent: has_independent_states(formulas),
        writes_all: formulas.coordinates().is_none(),
        is_faithful,
    })
}

/// Sets of coordinates with their chances, and whether they are the real ones. If those are too
/// many, nested sets stand in for them, which give each coordinate the same chance.
fn blocks(coordinates: Option<&Coordinates>, dimension: usize) -> (Vec<(Vec<bool>, f64)>, bool) {
    let Some(coordinates) = coordinates else { return (vec![(vec![true; dimension], 1.0)], true) };
    let (chances, mut listed) = (coordinates.chances(dimension), vec![(Vec::new(), 1.0)]);
    for (i, &own_chance) in chances.iter().enumerate() {
        let extend = |(block, chance): &(Vec<bool>, f64)| {
            let joins = match coordinates {
                Coordinates::Count(count) => {
                    (count - block.iter().filter(|&&moves| moves).count()) as f64
                        / (dimension - i) as f64
                }
                Coordinates::Chances(_) => own_chance,
            };
            [(true, joins), (false, 1.0 - joins)]
                .map(|(moves, share)| ([&block[..], &[moves]].concat(), chance * share))
        };
        listed = listed.iter().flat_map(extend).filter(|(_, chance)| *chance > 0.0).collect();
        if listed.len() > MOST_BLOCKS {
            let mut levels = [&chances[..], &[0.0, 1.0]].concat();
            levels.sort_by(f64::total_cmp);
            levels.dedup();
            return (
                levels
                    .windows(2)
                    .map(|ends| {
                        (
                            chances.iter().map(|&chance| chance >= ends[1]).collect(),
                            ends[1] - ends[0],
                        )
                    })
                    .collect(),
                false,
            );
        }
    }
    (listed, true)
}
