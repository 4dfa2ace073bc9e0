use meanpath_linalg::vector;

use crate::{Sampler, Stream, TraceChain};

/// Moves any number of [`Walker`]s along a [`TraceChain`].
pub struct TraceWalk<'a> {
    chain: &'a TraceChain,
    sampler: Sampler,
}

/// One path of a [`TraceChain`], at one step.
#[derive(Clone, Debug)]
pub struct Walker {
    /// The number of the transition just made.
    pub transition: usize,
    /// ζ at the state that it left.
    pub zeta: Vec<f64>,
    state: u32,
    /// What ζ has decayed to.
    carried: Vec<f64>,
}

impl Walker {
    /// Whether its traces carry nothing into the next step.
    pub fn has_forgotten(&self) -> bool {
        self.carried[1..].iter().all(|&entry| entry == 0.0)
    }
}

impl TraceChain {
    /// Prepares to sample the chain.
    pub fn walk(&self) -> TraceWalk<'_> {
        let sampler = Sampler::new(self.class.chain());
        TraceWalk { chain: self, sampler }
    }
}

impl TraceWalk<'_> {
    /// A walker in a state of the class, with the traces at zero.
    pub fn walker(&self, state: usize) -> Walker {
        let zeta = vector::unit(self.chain.component_count(), 0);
        Walker { transition: 0, carried: zeta.clone(), zeta, state: state as u32 }
    }

    /// Takes one step.
    pub fn advance(&self, walker: &mut Walker, stream: &mut Stream) {
        let (transition, next) = self.sampler.step(walker.state, stream);
        self.take(walker, transition as usize, next as usize);
    }

    /// Takes this transition, which leaves the walker's state and leads to `next`.
    pub fn take(&self, walker: &mut Walker, transition: usize, next: usize) {
        let state = walker.state as usize;
        std::mem::swap(&mut walker.zeta, &mut walker.carried);
        let (chain, Walker { zeta, carried, .. }) = (self.chain, &mut *walker);
        for (index, trace) in chain.traces.iter().enumerate() {
            let factor =
                |times: Option<usize>| times.map_or(1.0, |other| zeta[chain.offsets[other]]);
            let input = trace.inputs.iter().map(|own| own.gain[state] * factor(own.times)).sum();
            let own = chain.components_of(index);
            match &trace.features {
                Some(features) => features.add_row(state, input, &mut zeta[own.clone()]),
                None => zeta[own.start] += input,
            }
            let source = &zeta[chain.components_of(trace.delays.unwrap_or(index))];
            for (carried, entry) in carried[own].iter_mut().zip(source) {
                *carried = trace.decay[transition] * entry;
            }
        }
        walker.transition = transition;
        walker.state = next as u32;
    }
}
