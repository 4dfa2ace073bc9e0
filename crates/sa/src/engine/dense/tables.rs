use super::LANES;
use super::shape::{COMPILED, Pattern, Shape};
use super::window::whole_window;
use crate::engine::lanes::{Lanes, pack};
use crate::{AffineRule, Layout, Learner, Recursion, Sampling, Settings};

/// All that the kernel reads about a rule and its task.
pub(super) struct Tables {
    pub(super) shape: Shape,
    /// Which of the compiled shapes it is.
    pub(super) compiled: Option<usize>,
    pub(super) features: usize,
    row_length: usize,
    /// The steps after which the trace is truncated, or 0.
    pub(super) window: usize,
    pub(super) layout: Layout,
    /// Each row of the features, packed.
    pub(super) rows: Vec<Lanes>,
    /// Whether φ′ is that of the next step's state. Where an episode ends, it has no coefficient.
    pub(super) follows_trajectory: bool,
    /// If not, the row of φ′ at each transition.
    pub(super) successors: Vec<u32>,
    /// Each transition's coefficients, packed in the order of the shape's slots.
    pub(super) records: Vec<Lanes>,
}

impl Tables {
    /// The tables, if the kernel can run the rule.
    pub(super) fn of(learner: &Learner) -> Option<Self> {
        if *learner.sampling() == Sampling::Synchronous || learner.keeps_tally() {
            return None;
        }
        let rule = learner.affine().ok()?;
        let (rule, window) = whole_window(learner, rule);
        let shape = Shape::of(learner, &rule)?.with_window(window > 0);
        Some(Self::new(learner, &rule, &shape, window))
    }

    fn new(learner: &Learner, rule: &AffineRule, own_shape: &Shape, window: usize) -> Self {
        let compiled = COMPILED.iter().position(|shape| shape.covers(own_shape));
        let shape = compiled.map_or(*own_shape, |index| COMPILED[index]);
        let slot_of =
            |term| shape.terms.iter().position(|pattern| *pattern == Pattern::of(term, rule));
        let term_slots: Vec<_> =
            rule.terms.iter().filter_map(|term| Some((slot_of(term)?, term))).collect();
        let (vectors, scalars): (Vec<_>, Vec<_>) =
            rule.traces.iter().partition(|trace| trace.features.is_some());

        let (transitions, features) = (0..learner.chain().transition_count(), learner.features());
        let mut records = Vec::with_capacity(transitions.len() * shape.slots().div_ceil(LANES));
        let mut record = vec![0.0; shape.slots()];
        for k in transitions.clone() {
            record.fill(0.0);
            term_slots.iter().for_each(|&(slot, term)| record[slot] += term.coefficients[k]);
            for (index, trace) in vectors.iter().chain(&scalars).enumerate() {
                record[shape.trace_slot(index)] = trace.decay[k];
                for input in &trace.inputs {
                    let slot = if input.times.is_some() {
                        shape.feed_slot(index)
                    } else {
                        shape.trace_slot(index) + 1
                    };
                    record[slot] += input.gain[learner.state(k)];
                }
            }
            records.extend(pack(&record));
        }
        let mut rows = Vec::new();
        (0..features.rows()).for_each(|row| rows.extend(pack(&features.dense_row(row))));
        let follows_trajectory = *learner.sampling() == Sampling::Trajectory;
        let successors =
            transitions.filter(|_| !follows_trajectory).map(|k| learner.outcome(k).next).collect();
        Self {
            shape,
            compiled,
            window,
            features: features.count(),
            row_length: features.count().div_ceil(LANES),
            layout: learner.layout(),
            rows,
            follows_trajectory,
            successors,
            records,
        }
    }

    /// The first θ, and the first ν or else zeros.
    pub(super) fn start(&self, case: &Settings) -> [Vec<f64>; 2] {
        let mut nu = self.layout.start(case);
        let theta = nu.split_off(self.layout.main().start);
        nu.resize(self.features, 0.0);
        [theta, nu]
    }

    /// How many [`Lanes`] a packed row of the features takes.
    #[inline(always)]
    pub(super) fn row_length(&self) -> usize {
        self.row_length
    }

    #[inline(always)]
    pub(super) fn row(&self, row: u32) -> &[Lanes] {
        let first = row as usize * self.row_length;
        &self.rows[first..first + self.row_length]
    }

    #[inline(always)]
    pub(super) fn record(&self, shape: &Shape, transition: u32) -> &[Lanes] {
        let length = shape.slots().div_ceil(LANES);
        let first = transition as usize * length;
        &self.records[first..first + length]
    }
}
