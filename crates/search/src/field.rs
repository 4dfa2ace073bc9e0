//! The matrix A of a rule's mean field on a candidate.

use meanpath_formula::Operator;
use meanpath_sa::rule::{LinearRule, LinearTrace, Operand, Reading, Reference, Successor};
use meanpath_sa::{Clock, Layout, Role, Settings};

use crate::Shape;
use crate::tape::Real;

/// The steps of the blocks are compared at this count.
const LATE: u64 = 1_000_000;

/// A rule, ready for candidates of one shape.
pub struct MeanField<'a> {
    pub(crate) rule: &'a LinearRule,
    pub(crate) shape: Shape,
    pub(crate) layout: Layout,
    discount: f64,
    /// For each term, the step of its block over the main one.
    gains: Vec<f64>,
    /// On a local clock, the power of the steps.
    local_power: Option<f64>,
}

pub(crate) struct Mean<T> {
    /// A, row by row.
    pub(crate) matrix: Vec<T>,
    /// E|φ|², which is about the size of A where nothing cancels.
    pub(crate) scale: T,
    /// About the mean square of the matrix of one update, and the largest.
    pub(crate) noise: T,
    pub(crate) steepest: f64,
}

/// What the terms are made of, on one candidate.
struct Samples<'a, T> {
    shape: Shape,
    numbers: &'a [T],
    /// φ, row by row; and φ′ for each state that is entered.
    features: Vec<T>,
    arrivals: Vec<T>,
    /// Pair by pair, each coefficient.
    coefficients: Vec<T>,
    /// The share of the steps that each state gets.
    law: Vec<T>,
    /// For each trace, pair by pair, its mean there.
    traces: Vec<Vec<T>>,
}

impl<'a> MeanField<'a> {
    pub(crate) fn new(
        rule: &'a LinearRule,
        settings: &Settings,
        shape: Shape,
        discount: f64,
    ) -> Self {
        let (layout, time) = (rule.layout(shape.features), settings.time(LATE));
        let gain = |block| match layout.place(block).role {
            Role::Weights(pace) => time.step(pace) / time.main,
            Role::Memory | Role::Copy { .. } => 1.0,
        };
        Self {
            rule,
            shape,
            gains: rule.terms.iter().map(|term| gain(term.target)).collect(),
            local_power: (settings.clock == Clock::Local).then(|| settings.step.power()),
            layout,
            discount,
        }
    }

    /// About the multiplications that a candidate takes.
    pub(crate) fn work(&self) -> f64 {
        let (shape, size) = (self.shape, self.layout.dimension());
        let of_terms = self.rule.terms.len()
            * shape.features
            * if shape.is_table { 2 } else { shape.features };
        let of_traces = self.rule.traces.len()
            * (shape.states.pow(3) + shape.pairs() * shape.states * shape.features);
        (300 + shape.pairs() * (of_terms + 4 * shape.states + 30)
            + of_traces
            + 30 * size.pow(2)
            + size.pow(3)) as f64
    }

    /// None if some state is never visited, or a trace has no mean.
    pub(crate) fn mean<T: Real>(&self, numbers: &[T], greedy: &[usize]) -> Option<Mean<T>> {
        let (shape, size) = (self.shape, self.layout.dimension());
        let mut samples = self.samples(numbers, greedy)?;
        for trace in &self.rule.traces {
            let means = samples.trace(trace)?;
            samples.traces.push(means);
        }
        let zero = T::from(0.0);
        let mut mean =
            Mean { matrix: vec![zero; size * size], scale: zero, noise: zero, steepest: 0.0 };
        let (ones, mut center) = (vec![T::from(1.0); shape.features], vec![zero; shape.features]);
        for row in samples.features.chunks(shape.features) {
            T::add_scaled(&mut center, (1.0 / shape.rows() as f64).into(), row);
        }
        let mut next = vec![zero; shape.features];
        for pair in 0..shape.pairs() {
            let (flow, moves) = (samples.flow(pair), &numbers[shape.moves(pair)]);
            next.fill(zero);
            moves
                .iter()
                .zip(samples.arrivals.chunks(shape.features))
                .for_each(|(&chance, own)| T::add_scaled(&mut next, chance, own));
            let vector = |operand| match operand {
                Operand::Phi => samples.phi(pair),
                Operand::Next(_) => &next,
                Operand::Trace(trace) => samples.trace_at(trace, pair),
                Operand::Reference(Reference::Mean) => &center,
                Operand::One => &ones[..1],
                _ => &ones,
            };
            // An entry that gets a share d of the visits takes steps that are larger by d^(−power).
            let visits = if shape.is_control { flow } else { samples.law[pair / shape.actions] };
            let pace =
                self.local_power.map(|power| visits.combine(Operator::Power, (-power).into()));
            let mut square = zero;
            for (term, &gain) in self.rule.terms.iter().zip(&self.gains) {
                let times = term.times.map_or(ones[0], |trace| samples.trace_at(trace, pair)[0]);
                let factor = samples.coefficient(pair, term.coefficient) * times * gain.into();
                let factor = pace.map_or(factor, |pace| pace * factor);
                let first = self.layout.of(term.target).start;
                let mut add =
                    |factor: T, row: usize, column: usize, direction: &[T], probe: &[T]| {
                        for (row, &along) in (row..).zip(direction) {
                            T::add_scaled(
                                &mut mean.matrix[row * size + column..],
                                factor * along,
                                probe,
                            );
                        }
                    };
                match (term.direction, term.probe) {
                    (Operand::Next(_), Some((Operand::Next(_), block))) => {
                        for (&chance, own) in
                            moves.iter().zip(samples.arrivals.chunks(shape.features))
                        {
                            add(
                                flow * factor * chance,
                                first,
                                self.layout.of(block).start,
                                own,
                                own,
                            );
                        }
                    }
                    (direction, Some((probe, block))) => add(
                        flow * factor,
                        first,
                        self.layout.of(block).start,
                        vector(direction),
                        vector(probe),
                    ),
                    (direction, None) => {
                        let columns = self.layout.of(direction.block()?);
                        (first..).zip(columns).for_each(|(row, column)| {
                            add(flow * factor, row, column, &ones[..1], &ones[..1])
                        });
                    }
                }
                let lengths = term.probe.map_or(ones[0], |(probe, _)| {
                    T::square(vector(term.direction)) * T::square(vector(probe))
                });
                square = square + factor * factor * lengths;
            }
            mean.scale = mean.scale + flow * T::square(samples.phi(pair));
            mean.noise = mean.noise + flow * square;
            mean.steepest = mean.steepest.max(square.value().sqrt());
        }
        (mean.noise.value().is_finite() && mean.scale.value() > 0.0).then_some(mean)
    }

    fn samples<'n, T: Real>(&self, numbers: &'n [T], greedy: &[usize]) -> Option<Samples<'n, T>> {
        let (shape, width) = (self.shape, self.shape.features);
        let features = match shape.is_table {
            true => (0..width * width)
                .map(|index| f64::from(index / width == index % width).into())
                .collect(),
            false => numbers[shape.all_features()].to_vec(),
        };
        let (arrivals, coefficients, law, traces) = Default::default();
        let mut samples = Samples { shape, numbers, features, arrivals, coefficients, law, traces };

        let mut arrivals = vec![T::from(0.0); shape.states * width];
        for (state, arrival) in arrivals.chunks_mut(width).enumerate() {
            let (first, policy) = match self.rule.successor {
                Successor::State => (0, &[T::from(1.0)][..]),
                Successor::Greedy(_) => (greedy[state], &[T::from(1.0)][..]),
                Successor::Sampled => (0, &numbers[shape.behavior(state)]),
                Successor::Expected => (0, &numbers[shape.target(state)]),
            };
            for (pair, &chance) in (state * shape.actions + first..).zip(policy) {
                T::add_scaled(arrival, chance, samples.phi(pair));
            }
        }

        let read = |variable: usize, pair: usize, extremes: &[T]| {
            let target = numbers[shape.target(0).start + pair];
            match self.rule.readings[variable] {
                Reading::Constant(value) => value.into(),
                Reading::Discount => self.discount.into(),
                Reading::Target => target,
                Reading::Behavior => samples.behavior(pair),
                Reading::Ratio => target / samples.behavior(pair),
                Reading::SquaredFeatures => T::square(samples.phi(pair)),
                Reading::Extreme(number) => extremes[number],
                Reading::Nothing => f64::NAN.into(),
            }
        };
        let mut extremes = Vec::new();
        for (program, operator) in &self.rule.extremes {
            let at_pair =
                |pair| program.evaluate_with(|variable| read(variable, pair, &extremes)).next();
            let extreme =
                (0..shape.pairs()).filter_map(at_pair).reduce(|a, b| a.combine(*operator, b))?;
            extremes.push(extreme);
        }
        let mut coefficients = Vec::new();
        for pair in 0..shape.pairs() {
            coefficients.extend(
                self.rule.coefficients.evaluate_with(|variable| read(variable, pair, &extremes)),
            );
        }
        (samples.arrivals, samples.coefficients) = (arrivals, coefficients);
        samples.law = samples.stationary_law()?;
        Some(samples)
    }
}

impl<T: Real> Samples<'_, T> {
    fn phi(&self, pair: usize) -> &[T] {
        let row = if self.shape.is_control { pair } else { pair / self.shape.actions };
        &self.features[row * self.shape.features..][..self.shape.features]
    }

    fn behavior(&self, pair: usize) -> T {
        self.numbers[self.shape.behavior(0).start + pair]
    }

    fn flow(&self, pair: usize) -> T {
        self.law[pair / self.shape.actions] * self.behavior(pair)
    }

    fn coefficient(&self, pair: usize, index: usize) -> T {
        self.coefficients[pair * (self.coefficients.len() / self.shape.pairs()) + index]
    }

    fn trace_at(&self, trace: usize, pair: usize) -> &[T] {
        let width = self.traces[trace].len() / self.shape.pairs();
        &self.traces[trace][pair * width..][..width]
    }

    /// M[s, s′] = Σ μ(a|s) c(s, a) p(s′|s, a).
    fn kernel(&self, factor: impl Fn(usize) -> T) -> Vec<T> {
        let states = self.shape.states;
        let mut kernel = vec![T::from(0.0); states * states];
        for pair in 0..self.shape.pairs() {
            let row = &mut kernel[pair / self.shape.actions * states..];
            T::add_scaled(
                row,
                self.behavior(pair) * factor(pair),
                &self.numbers[self.shape.moves(pair)],
            );
        }
        kernel
    }

    /// The visits to each state between two visits to the first, over their sum.
    fn stationary_law(&self) -> Option<Vec<T>> {
        let (mut moves, mut visits) =
            (self.kernel(|_| 1.0.into()), vec![T::from(0.0); self.shape.states]);
        moves.iter_mut().step_by(self.shape.states).for_each(|back| *back = 0.0.into());
        visits[0] = 1.0.into();
        accumulate(moves, &mut visits, self.shape.states)?;
        let total = T::sum(visits.iter().copied());
        visits.iter().map(|&own| (own.value() > 0.0).then(|| own / total)).collect()
    }

    /// The mean of a trace at each pair: its input, and what its state has kept of earlier steps.
    fn trace(&self, trace: &LinearTrace) -> Option<Vec<T>> {
        let (shape, one) = (self.shape, [T::from(1.0)]);
        let width = if trace.is_number { 1 } else { shape.features };
        let mut means = vec![T::from(0.0); shape.pairs() * width];
        let mut kept = vec![T::from(0.0); shape.states * width];
        for (pair, own) in means.chunks_mut(width).enumerate() {
            for &(coefficient, times) in &trace.inputs {
                let factor = self.coefficient(pair, coefficient)
                    * times.map_or(one[0], |other| self.trace_at(other, pair)[0]);
                T::add_scaled(own, factor, if trace.is_number { &one } else { self.phi(pair) });
            }
            let left = trace.delays.map_or(&*own, |source| self.trace_at(source, pair));
            let share = self.flow(pair) * self.coefficient(pair, trace.leaves);
            for (there, &chance) in kept.chunks_mut(width).zip(&self.numbers[shape.moves(pair)]) {
                T::add_scaled(there, share * chance, left);
            }
        }
        if trace.delays.is_none() {
            let decay =
                |pair| self.coefficient(pair, trace.leaves) * self.coefficient(pair, trace.keeps);
            accumulate(self.kernel(decay), &mut kept, shape.states)?;
        }
        for (pair, own) in means.chunks_mut(width).enumerate() {
            let state = pair / shape.actions;
            T::add_scaled(
                own,
                self.coefficient(pair, trace.keeps) / self.law[state],
                &kept[state * width..][..width],
            );
        }
        Some(means)
    }
}

/// Replaces the rows of Y by those of (I − Mᵀ)⁻¹Y, by removing one state after another. For M ≥ 0, the pivots are
/// positive exactly if its spectral radius is below 1.
fn accumulate<T: Real>(mut kernel: Vec<T>, rows: &mut [T], states: usize) -> Option<()> {
    const LEAST_PIVOT: f64 = 1e-9;
    let width = rows.len() / states;
    let mut pivots = Vec::with_capacity(states);
    for k in 0..states {
        pivots.push(
            Some(T::from(1.0) - kernel[k * states + k])
                .filter(|pivot| pivot.value() > LEAST_PIVOT)?,
        );
        for to in k + 1..states {
            let share = kernel[k * states + to] / pivots[k];
            let (above, below) = rows.split_at_mut(to * width);
            T::add_scaled(below, share, &above[k * width..][..width]);
            for from in k + 1..states {
                kernel[from * states + to] =
                    kernel[from * states + to] + kernel[from * states + k] * share;
            }
        }
    }
    for k in (0..states).rev() {
        let (own, later) = rows[k * width..].split_at_mut(width);
        (k + 1..)
            .zip(later.chunks(width))
            .for_each(|(from, known)| T::add_scaled(own, kernel[from * states + k], known));
        own.iter_mut().for_each(|entry| *entry = *entry / pivots[k]);
    }
    Some(())
}
