mod moments;
mod noise;
mod tails;
mod walk;

use std::ops::Range;

pub use noise::NoiseEntry;
pub use tails::Tails;
pub use walk::{TraceWalk, Walker};

use crate::error::expect_count;
use crate::{ClosedClass, Error, Features};

/// A trace z′ = c(k)z + input, where k is the transition just made and the input depends on the
/// state that it enters.
#[derive(Clone, Debug, PartialEq)]
pub struct Trace {
    /// c(k), for each transition of the chain.
    pub decay: Vec<f64>,
    /// The earlier trace whose last value is decayed, if not this one's own. That makes a delay line.
    pub delays: Option<usize>,
    /// The terms that add up to the input.
    pub inputs: Vec<Input>,
    /// For a vector trace, the features φ that the input multiplies, a row for each state.
    pub features: Option<Features>,
}

/// A term of a trace's input.
#[derive(Clone, Debug, PartialEq)]
pub struct Input {
    /// A factor for each state.
    pub gain: Vec<f64>,
    /// An earlier scalar trace, whose new value is a second factor.
    pub times: Option<usize>,
}

/// A stationary chain together with the traces that it drives: the noise Y = (S, z) of an
/// algorithm with traces. Its state space is a continuum, but its moments solve linear equations.
///
/// The traces are stacked into one vector ζ = (1, z₁, z₂, …), whose entries are its *components*.
#[derive(Clone, Debug)]
pub struct TraceChain {
    class: ClosedClass,
    traces: Vec<Trace>,
    /// The first component of each trace, and then the number of components.
    offsets: Vec<usize>,
}

/// How one component of ζ is updated.
struct Component {
    /// The trace whose decay it has; none for the constant.
    trace: Option<usize>,
    /// The component whose last value is decayed.
    carries: usize,
    /// Earlier components that feed it, each with a weight for every state.
    inputs: Vec<(usize, Vec<f64>)>,
}

impl TraceChain {
    /// Augments a closed class with traces.
    pub fn new(class: ClosedClass, traces: Vec<Trace>) -> Result<Self, Error> {
        let chain = class.chain();
        let length = |trace: &Trace| trace.features.as_ref().map_or(1, Features::count);
        let mut offsets = vec![1];
        for (index, trace) in traces.iter().enumerate() {
            expect_count(
                "decays, one for each transition",
                chain.transition_count(),
                trace.decay.len(),
            )?;
            let rows = trace
                .inputs
                .iter()
                .map(|input| input.gain.len())
                .chain(trace.features.iter().map(Features::rows));
            for rows in rows {
                expect_count("inputs, one for each state", chain.states(), rows)?;
            }
            let is_earlier =
                |other: usize, wanted: usize| other < index && length(&traces[other]) == wanted;
            if !trace.delays.is_none_or(|other| is_earlier(other, length(trace)))
                || !trace
                    .inputs
                    .iter()
                    .filter_map(|input| input.times)
                    .all(|other| is_earlier(other, 1))
            {
                return Err(Error::TraceOrder(index));
            }
            offsets.push(offsets[index] + length(trace));
        }
        Ok(Self { class, traces, offsets })
    }

    /// The chain without its traces.
    pub fn class(&self) -> &ClosedClass {
        &self.class
    }

    /// The traces.
    pub fn traces(&self) -> &[Trace] {
        &self.traces
    }

    /// The length of ζ.
    pub fn component_count(&self) -> usize {
        self.offsets[self.traces.len()]
    }

    /// Where a trace stands in ζ.
    pub fn components_of(&self, trace: usize) -> Range<usize> {
        self.offsets[trace]..self.offsets[trace + 1]
    }

    fn components(&self) -> Vec<Component> {
        let mut all = vec![Component { trace: None, carries: 0, inputs: Vec::new() }];
        for (index, trace) in self.traces.iter().enumerate() {
            let columns = trace.features.as_ref().map(|features| features.matrix().transpose());
            for entry in 0..self.components_of(index).len() {
                let weights = |input: &Input| {
                    let Some(columns) = &columns else { return input.gain.clone() };
                    let mut weights = vec![0.0; input.gain.len()];
                    columns
                        .row(entry)
                        .for_each(|(state, phi)| weights[state] = input.gain[state] * phi);
                    weights
                };
                let source = |input: &Input| input.times.map_or(0, |other| self.offsets[other]);
                all.push(Component {
                    trace: Some(index),
                    carries: self.offsets[trace.delays.unwrap_or(index)] + entry,
                    inputs: trace
                        .inputs
                        .iter()
                        .map(|input| (source(input), weights(input)))
                        .collect(),
                });
            }
        }
        all
    }

    /// The decay of a trace at a transition; 1 for the constant.
    fn decay(&self, trace: Option<usize>, transition: usize) -> f64 {
        trace.map_or(1.0, |trace| self.traces[trace].decay[transition])
    }
}
