//! A learner's model and features, as tables that each lane looks its own row up in.

use std::borrow::Cow;
use std::collections::BTreeMap;

use fearless_simd::Simd;
use meanpath_linalg::Sparse;

use super::plan::RECORD;
use crate::Learner;
use crate::engine::columns::{Column, Indices, store};
use crate::engine::lanes::{LANES, Lanes, QUAD, flat_mut, transpose, unrolled};
use crate::rule::{Operand, Quantity, Successor, Variable};

/// Where an episode ends, the next state is one past the last, and all its rows of the features are zero.
pub(super) struct Tables {
    pub(super) actions: usize,
    /// That state.
    pub(super) end: u32,
    pub(super) can_end: bool,
    /// The row of the mean features of state 0 under a fixed target policy. Those of the others follow.
    pub(super) first_mean: u32,
    /// By transition, its link, the lookbacks that it leaves for the next step, and the variables that it fixes.
    /// A link has the bits of two `u32`: the row of φ, and the next state.
    pub(super) records: Rows,
    /// The registers of what else a record has, if the lanes need that: the reward, μ and the action.
    pub(super) reward: Option<usize>,
    pub(super) behavior: Option<usize>,
    pub(super) action: Option<usize>,
    /// The variables that are the same at every transition are left out of those.
    pub(super) constants: BTreeMap<usize, f64>,
    /// By state, 0 for each action that it has and −∞ for the others, unless each has all.
    pub(super) absences: Option<Rows>,
}

impl Tables {
    pub(super) fn new(learner: &Learner) -> Self {
        let (mdp, expansion) = (learner.task().mdp(), learner.expansion());
        let (end, transitions) = (mdp.states() as u32, learner.chain().transition_count());
        let (mut recorded, mut constants) = (Vec::new(), BTreeMap::new());
        let is_fixed = |own: &Variable| own.is_of_outcome() && !learner.follows_actor(own);
        for (index, variable) in
            expansion.variables.iter().enumerate().filter(|(_, own)| is_fixed(own))
        {
            let first = learner.outcome_value(variable, 0);
            if (1..transitions).all(|k| learner.outcome_value(variable, k) == first) {
                constants.insert(index, first);
            } else {
                recorded.push(variable.clone());
            }
        }
        let first = RECORD + 1 + expansion.lookbacks.len();
        let mut register_of = |quantity: Quantity| {
            let variable = Variable::Quantity(quantity);
            if !recorded.contains(&variable) {
                recorded.push(variable.clone());
            }
            recorded.iter().position(|own| *own == variable).map(|place| first + place)
        };
        let has_actor = expansion.actor.is_some();
        let reward = learner.keeps_tally().then(|| register_of(Quantity::Reward)).flatten();
        let behavior = (has_actor && !learner.acts_by_weights())
            .then(|| register_of(Quantity::Behavior))
            .flatten();
        let action =
            (has_actor || learner.compiled().reads_greediness).then_some(first + recorded.len());
        let width = first - RECORD + recorded.len() + usize::from(action.is_some());
        let record = |k: usize| {
            let outcome = learner.outcome(k);
            let next = if outcome.ends { end } else { outcome.next };
            let mut record = vec![bytemuck::cast([learner.row(k) as u32, next])];
            record.extend(learner.lookbacks(Some(k)));
            record.extend(recorded.iter().map(|variable| learner.outcome_value(variable, k)));
            record.extend(action.map(|_| (learner.pair(k) % mdp.actions()) as f64));
            record.into_iter().enumerate()
        };
        let absent = |state: usize| {
            let lacks = move |&action: &usize| {
                state < mdp.states() && mdp.outcomes(state, action).is_empty()
            };
            (0..mdp.actions()).filter(lacks).map(|action| (action, f64::NEG_INFINITY))
        };
        let lacks_actions = (learner.is_control() || has_actor) && !learner.has_every_action();
        Self {
            actions: mdp.actions(),
            end,
            can_end: mdp.can_end(),
            first_mean: (learner.features().rows() + mdp.actions()) as u32,
            records: Rows::new(transitions, width, record),
            reward,
            behavior,
            action,
            constants,
            absences: lacks_actions.then(|| Rows::new(mdp.states() + 1, mdp.actions(), absent)),
        }
    }
}

/// The features, with the means after them if the rule reads those. A row beyond these is zero.
pub(super) fn feature_rows(learner: &Learner) -> Cow<'_, Sparse> {
    let (features, mdp) = (learner.features(), learner.task().mdp());
    let reads_mean = learner.reads(|operand| operand == Operand::Next(Successor::Expected));
    if !reads_mean || learner.own_policy().is_some() {
        return Cow::Borrowed(features.matrix());
    }
    let target = learner.task().target().probabilities();
    let share_of = |pair: usize| features.row(pair).map(move |(j, x)| (j, target[pair] * x));
    let own = (0..features.rows()).map(|row| features.row(row).collect());
    let at_the_end = (0..mdp.actions()).map(|_| Vec::new());
    let means = (0..mdp.states()).map(|state| learner.pairs_of(state).flat_map(share_of).collect());
    Cow::Owned(Sparse::from_rows(features.count(), own.chain(at_the_end).chain(means)))
}

/// Rows of numbers, with their zeros written out.
pub(super) struct Rows {
    packed: Vec<Lanes>,
    /// The number of entries in each, made up to a whole number of quads, and how many [`Lanes`] those take.
    pub(super) width: usize,
    stride: usize,
}

impl Rows {
    /// So many rows of at least this width, each given by its (column, value) entries.
    pub(super) fn new<Row: Iterator<Item = (usize, f64)>>(
        count: usize,
        width: usize,
        row: impl Fn(usize) -> Row,
    ) -> Self {
        let stride = width.div_ceil(LANES);
        let mut packed = vec![Lanes::default(); count * stride];
        for (index, numbers) in packed.chunks_exact_mut(stride).enumerate() {
            row(index).for_each(|(column, value)| flat_mut(numbers)[column] = value);
        }
        Self { packed, width: width.next_multiple_of(QUAD), stride }
    }

    /// The rows of a matrix, and then as many of zeros as a state has actions.
    pub(super) fn of_features(matrix: &Sparse, actions: usize) -> Self {
        let row =
            |row: usize| (row < matrix.height()).then(|| matrix.row(row)).into_iter().flatten();
        Self::new(matrix.height() + actions, matrix.width(), row)
    }

    #[inline(always)]
    pub(super) fn row(&self, row: u32) -> &[Lanes] {
        &self.packed[row as usize * self.stride..][..self.stride]
    }

    /// Gives the lanes of so many parts each its own row, as a column for each entry.
    #[inline(always)]
    pub(super) fn look_up<S: Simd>(
        &self,
        simd: S,
        rows: &Indices,
        parts: usize,
        columns: &mut [Column],
    ) {
        let stride = self.stride;
        for (offset, columns) in columns[..self.width].chunks_mut(LANES).enumerate() {
            let (table, quads) = (&self.packed[offset..], columns.as_chunks_mut::<QUAD>().0);
            for (part, rows) in rows.as_chunks::<LANES>().0.iter().enumerate().take(parts) {
                transpose(
                    simd,
                    QUAD * quads.len(),
                    |lane| &table[rows[lane] as usize * stride],
                    #[inline(always)]
                    |quad, entries| {
                        unrolled!(entry in [0 1 2 3] { store(entries[entry], &mut quads[quad][entry], part); });
                    },
                );
            }
        }
    }
}
