use meanpath_linalg::vector;

use super::Component;
use crate::{Sampler, Stream, TraceChain};

/// Moves any number of [`Walker`]s along a [`TraceChain`].
pub struct TraceWalk<'a> {
    chain: &'a TraceChain,
    components: Vec<Component>,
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
        TraceWalk { chain: self, components: self.components(), sampler }
    }
}

impl TraceWalk<'_> {
    /// A walker in a state of the class, with the traces at zero.
    pub fn walker(&self, state: usize) -> Walker {
        let zeta = vector::unit(self.components.len(), 0);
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
        for (index, component) in self.components.iter().enumerate() {
            for (from, weights) in &component.inputs {
                walker.zeta[index] += weights[state] * walker.zeta[*from];
            }
        }
        walker.transition = transition;
        walker.state = next as u32;
        for (carried, component) in walker.carried.iter_mut().zip(&self.components) {
            let decay = self.chain.decay(component.trace, walker.transition);
            *carried = decay * walker.zeta[component.carries];
        }
    }
}
