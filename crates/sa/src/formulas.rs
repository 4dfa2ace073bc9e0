use meanpath_formula::Expr;
use meanpath_markov::{Chain, Sampler, Stream};
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::error::{require, require_length};
use crate::{Coordinates, Error, Increment, Recursion, Selection};

/// The recursion x += α (H(x, y) + σ(x, y) ξ), given by formulas, with ξ a standard normal vector.
///
/// The variables of a formula are the entries of x, and then some values that each state y of a
/// Markov chain fixes. The first step uses the chain's start.
#[derive(Clone, Debug)]
pub struct Formulas {
    increments: Vec<Expr>,
    deviation: Expr,
    chain: Chain,
    sampler: Sampler,
    /// For each state of the chain, the values.
    values: Vec<Vec<f64>>,
    coordinates: Option<Coordinates>,
}

/// The noise of [`Formulas`].
#[derive(Clone, Debug, Default)]
pub struct Sample {
    pub(crate) state: usize,
    upcoming: u32,
    pub(crate) selection: Selection,
}

impl Formulas {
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
        let known = increments.len() + values.iter().map(Vec::len).min().unwrap_or(0);
        match increments
            .iter()
            .chain([&deviation])
            .filter_map(|formula| formula.variables().pop_last())
            .max()
        {
            Some(last) if last >= known => Err(Error::Rule(format!(
                "a formula uses variable {last}, but there are only {known}"
            ))),
            _ => Ok(Self {
                increments,
                deviation,
                sampler: Sampler::new(&chain),
                chain,
                values,
                coordinates: None,
            }),
        }
    }

    /// The entries of −∇J, for an objective in so many variables.
    pub fn descent(objective: &Expr, dimension: usize) -> Vec<Expr> {
        (0..dimension).map(|variable| -objective.derivative(variable)).collect()
    }

    /// The same, but moving only some coordinates at each step.
    pub fn in_blocks(self, coordinates: Coordinates) -> Result<Self, Error> {
        coordinates
            .check(self.increments.len())
            .map(|()| Self { coordinates: Some(coordinates), ..self })
    }

    /// The entries of H.
    pub fn increments(&self) -> &[Expr] {
        &self.increments
    }

    /// σ.
    pub fn deviation(&self) -> &Expr {
        &self.deviation
    }

    /// The chain of y.
    pub fn chain(&self) -> &Chain {
        &self.chain
    }

    /// The values in a state of the chain.
    pub fn values(&self, state: usize) -> &[f64] {
        &self.values[state]
    }

    /// Which coordinates move, if not all.
    pub fn coordinates(&self) -> Option<&Coordinates> {
        self.coordinates.as_ref()
    }
}

impl Recursion for Formulas {
    type Noise = Sample;

    fn dimension(&self) -> usize {
        self.increments.len()
    }

    fn start(&self, stream: &mut Stream) -> Sample {
        let selection =
            Selection::of_all(if self.coordinates.is_none() { self.dimension() } else { 0 });
        Sample { state: 0, upcoming: self.sampler.start(stream), selection }
    }

    #[inline]
    fn advance(&self, y: &mut Sample, _: &[f64], stream: &mut Stream) {
        y.state = y.upcoming as usize;
        if self.chain.states() > 1 {
            y.upcoming = self.sampler.step(y.upcoming, stream).1;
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

    fn increment(&self, x: &[f64], y: &Sample, h: &mut Increment) {
        let variable = |index: usize| {
            x.get(index).copied().unwrap_or_else(|| self.values[y.state][index - x.len()])
        };
        let deviation = self.deviation.evaluate_with(&variable);
        y.selection.chosen.iter().for_each(|&(i, normal)| {
            h.add(i, self.increments[i].evaluate_with(&variable) + deviation * normal)
        });
    }
}
