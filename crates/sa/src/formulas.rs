use std::sync::{Arc, OnceLock};

use meanpath_formula::{Expr, Program};
use meanpath_markov::{Chain, Sampler, Stream};
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::error::{require, require_length};
use crate::rule::{Draw, Expansion, Lag, Limit, Operand, Rule, Variable, World};
use crate::{
    ControlledChain, Coordinates, Error, Increment, Layout, Pace, Recursion, Selection, Time,
};

/// The recursion x += α (H(x, y) + σ(x, y) ξ), given by formulas, with ξ a standard normal vector.
///
/// The variables of a formula are the entries of x, then some values that each state y of a Markov
/// chain fixes, and then any [`Input`]s. The first step uses the chain's start.
#[derive(Clone, Debug)]
pub struct Formulas {
    increments: Vec<Expr>,
    deviation: Expr,
    /// The increments, and then σ.
    program: Program,
    layout: Layout,
    inputs: Vec<Input>,
    chain: Chain,
    sampler: Sampler,
    control: Option<Arc<ControlledChain>>,
    /// For each state of the chain, the values.
    values: Vec<Vec<f64>>,
    coordinates: Option<Coordinates>,
    source: Option<Arc<Source>>,
    limit: OnceLock<Result<Box<(Self, Lag)>, Error>>,
}

/// The rule that the formulas come from.
#[derive(Debug)]
struct Source {
    rule: Rule,
    value_names: Vec<String>,
    expansion: Expansion,
}

/// A variable of [`Formulas`] that each step supplies.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Input {
    /// A fresh random number.
    Draw(Draw),
    /// n.
    Count,
    /// A step size.
    Step(Pace),
}

/// The noise of [`Formulas`].
#[derive(Clone, Debug, Default)]
pub struct Sample {
    pub(crate) state: usize,
    /// The state of the next step, unless that depends on x.
    upcoming: Option<u32>,
    /// Whether x has left the region in which the chain has probabilities.
    pub(crate) is_lost: bool,
    pub(crate) inputs: Vec<f64>,
    pub(crate) selection: Selection,
}

impl Formulas {
    /// The depth of [`at_small_steps`](Self::at_small_steps). A central difference over it errs by its square,
    /// and still has eleven digits.
    pub const DEPTH: f64 = 1e-4;

    /// The recursion with these entries of H and this σ, and no Markov noise.
    pub fn new(increments: Vec<Expr>, deviation: Expr) -> Result<Self, Error> {
        Self::with_chain(increments, deviation, Chain::from_matrix(&[[1.0]])?, vec![Vec::new()])
    }

    /// The same with Markov noise, given the values in each state of the chain.
    pub fn with_chain(
        increments: Vec<Expr>,
        deviation: Expr,
        chain: Chain,
        values: Vec<Vec<f64>>,
    ) -> Result<Self, Error> {
        require(!increments.is_empty(), "the number of variables", "at least 1", 0.0)?;
        require_length("the values", "state of the chain", chain.states(), values.len())?;
        for of_state in &values {
            require_length("the values of a state", "name", values[0].len(), of_state.len())?;
        }
        let known = increments.len() + values[0].len();
        let last = increments
            .iter()
            .chain([&deviation])
            .filter_map(|formula| formula.variables().pop_last())
            .max();
        if let Some(last) = last.filter(|&last| last >= known) {
            return Err(Error::Rule(format!(
                "a formula uses variable {last}, but there are only {known}"
            )));
        }
        Ok(Self {
            program: Program::new(increments.iter().chain([&deviation])),
            layout: Layout::single(increments.len()),
            increments,
            deviation,
            inputs: Vec::new(),
            sampler: Sampler::new(&chain),
            chain,
            control: None,
            values,
            coordinates: None,
            source: None,
            limit: OnceLock::new(),
        })
    }

    /// The recursion of a rule, which calls the values of the chain by these names.
    pub fn of_rule(
        rule: &Rule,
        value_names: &[String],
        chain: Chain,
        values: Vec<Vec<f64>>,
    ) -> Result<Self, Error> {
        let noise = Self::with_chain(vec![0.0.into()], 0.0.into(), chain, values)?;
        require_length("the values of a state", "name", value_names.len(), noise.values[0].len())?;
        let expansion = Expansion::of(rule, World::Recursion(value_names))?;
        Ok(noise.with_source(Source {
            rule: rule.clone(),
            value_names: value_names.to_vec(),
            expansion,
        }))
    }

    fn with_source(self, source: Source) -> Self {
        let expansion = &source.expansion;
        let layout =
            Layout::new(&expansion.blocks, crate::Widths::ONE, source.rule.variables().len());
        let (first_value, mut inputs) = (layout.dimension(), Vec::new());
        let mut input = |input: Input| {
            inputs.push(input);
            first_value + source.value_names.len() + inputs.len() - 1
        };
        let mut numbers = Vec::new();
        for variable in &expansion.variables {
            numbers.push(match *variable {
                Variable::Dot(_, Operand::Weights(block)) => layout.of(block).start,
                Variable::Value(index) => first_value + index,
                Variable::Draw(draw) => input(Input::Draw(expansion.draws[draw])),
                Variable::Step(pace) => input(Input::Step(pace)),
                _ => input(Input::Count),
            });
        }
        let mut increments = vec![Expr::from(0.0); layout.dimension()];
        for (&(block, _), change) in &expansion.terms {
            increments[layout.of(block).start] =
                change.substitute(|index| Some(Expr::variable(numbers[index])));
        }
        let program = Program::new(increments.iter().chain([&self.deviation]));
        Self {
            increments,
            program,
            layout,
            inputs,
            source: Some(Arc::new(source)),
            ..self.changed()
        }
    }

    /// Whether an update depends on more than the variables and the noise: on memory, on a copy, or on the time.
    pub fn lags(&self) -> bool {
        self.source.as_ref().is_some_and(|source| source.expansion.lags())
    }

    fn changed(self) -> Self {
        Self { limit: OnceLock::new(), ..self }
    }

    /// The recursion that this one acts as once its steps are small, and what that leaves out.
    pub fn at_small_steps(&self) -> Result<(&Self, Lag), Error> {
        let limit = self.limit.get_or_init(|| self.at_depth(Self::DEPTH).map(Box::new));
        let (formulas, lag) = &**limit.as_ref().map_err(Error::clone)?;
        Ok((formulas, *lag))
    }

    /// The same, with any schedule that it divides by held at the share `depth` of its first value.
    pub fn at_depth(&self, depth: f64) -> Result<(Self, Lag), Error> {
        let Some(Source { rule, value_names, expansion }) = self.source.as_deref() else {
            return Ok((self.clone(), Lag::NONE));
        };
        let limit = Limit { follows_trajectory: false, depth };
        let (expansion, lag) = expansion.limit(rule, World::Recursion(value_names), limit)?;
        Ok((
            self.clone().with_source(Source {
                rule: rule.clone(),
                value_names: value_names.clone(),
                expansion,
            }),
            lag,
        ))
    }

    /// The entries of −∇J, for an objective in so many variables.
    pub fn descent(objective: &Expr, dimension: usize) -> Vec<Expr> {
        (0..dimension).map(|variable| -objective.derivative(variable)).collect()
    }

    /// The same, but moving only some coordinates at each step.
    pub fn in_blocks(self, coordinates: Coordinates) -> Result<Self, Error> {
        if self.layout.carried() > 0 {
            return Err(Error::Incompatible(
                "a recursion with memory or copies moves all its variables at each step",
            ));
        }
        coordinates.check(self.increments.len())?;
        Ok(Self { coordinates: Some(coordinates), ..self.changed() })
    }

    /// The same, with a chain of as many states whose probabilities depend on the variables.
    pub fn controlled_by(self, control: ControlledChain) -> Result<Self, Error> {
        let chain = control.graph()?;
        require_length("the chain", "state", self.values.len(), chain.states())?;
        Ok(Self { chain, control: Some(Arc::new(control)), ..self.changed() })
    }

    /// The entries of H.
    pub fn increments(&self) -> &[Expr] {
        &self.increments
    }

    /// σ.
    pub fn deviation(&self) -> &Expr {
        &self.deviation
    }

    /// The chain of y or, if that is [controlled](Self::control), one with its graph.
    pub fn chain(&self) -> &Chain {
        &self.chain
    }

    /// The probabilities of the chain, if they depend on the variables.
    pub fn control(&self) -> Option<&ControlledChain> {
        self.control.as_deref()
    }

    /// The values in a state of the chain.
    pub fn values(&self, state: usize) -> &[f64] {
        &self.values[state]
    }

    /// The variables after those.
    pub fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    /// Which coordinates move, if not all.
    pub fn coordinates(&self) -> Option<&Coordinates> {
        self.coordinates.as_ref()
    }

    /// A variable after those of x.
    #[inline]
    fn noise_variable(&self, y: &Sample, index: usize) -> f64 {
        let values = &self.values[y.state];
        values.get(index).copied().unwrap_or_else(|| y.inputs[index - values.len()])
    }
}

impl Recursion for Formulas {
    type Noise = Sample;

    fn dimension(&self) -> usize {
        self.increments.len()
    }

    fn layout(&self) -> Layout {
        self.layout.clone()
    }

    fn start(&self, stream: &mut Stream) -> Sample {
        Sample {
            upcoming: Some(self.sampler.start(stream)),
            inputs: vec![0.0; self.inputs.len()],
            selection: Selection::of_all(if self.coordinates.is_none() {
                self.dimension()
            } else {
                0
            }),
            ..Sample::default()
        }
    }

    #[inline]
    fn advance(&self, y: &mut Sample, x: &[f64], stream: &mut Stream) {
        match (y.upcoming, &self.control) {
            (Some(state), None) if self.chain.states() > 1 => {
                y.state = state as usize;
                y.upcoming = Some(self.sampler.step(state, stream).1);
            }
            (None, Some(control)) => match control.draw(y.state, &x[self.layout.main()], stream) {
                Some(next) => y.state = next,
                None => y.is_lost = true,
            },
            _ => y.state = y.upcoming.take().map_or(0, |state| state as usize),
        }
        for (value, input) in y.inputs.iter_mut().zip(&self.inputs) {
            if let Input::Draw(law) = input {
                *value = law.sample(stream);
            }
        }
        match &self.coordinates {
            Some(coordinates) => y.selection.advance(coordinates, self.dimension(), stream),
            None if self.deviation.is_zero() => {}
            None => y
                .selection
                .chosen
                .iter_mut()
                .for_each(|(_, normal)| *normal = stream.sample(StandardNormal)),
        }
    }

    fn tell_time(&self, y: &mut Sample, time: Time) {
        for (value, input) in y.inputs.iter_mut().zip(&self.inputs) {
            match *input {
                Input::Count => *value = time.count as f64,
                Input::Step(pace) => *value = time.step(pace),
                Input::Draw(_) => {}
            }
        }
    }

    fn increment(&self, x: &[f64], y: &Sample, h: &mut Increment) {
        if y.is_lost {
            return h.dense().fill(f64::NAN);
        }
        let variable = |index: usize| {
            x.get(index).copied().unwrap_or_else(|| self.noise_variable(y, index - x.len()))
        };
        if self.source.is_none() {
            // A few coordinates of many cost only their own formulas.
            let deviation = self.deviation.evaluate_with(&variable);
            for &(i, normal) in &y.selection.chosen {
                h.add(i, self.increments[i].evaluate_with(&variable) + deviation * normal);
            }
            return;
        }
        let entries: Vec<f64> = self.program.evaluate_with(variable).collect();
        for &(i, _) in &y.selection.chosen {
            h.add(i, entries[i]);
        }
    }
}
