use super::Component;
use crate::{Sampler, Stream, TraceChain};

/// A path of a [`TraceChain`]: at each step the state, the number of the transition that leaves
/// it, and ζ. It begins in the first state of the class, with the traces at zero.
pub struct TraceWalk<'a> {
    chain: &'a TraceChain,
    components: Vec<Component>,
    sampler: Sampler,
    stream: Stream,
    state: u32,
    /// What the last step's traces have decayed to.
    carried: Vec<f64>,
}

impl TraceChain {
    /// Samples the chain.
    pub fn walk(&self, stream: Stream) -> TraceWalk<'_> {
        TraceWalk {
            chain: self,
            components: self.components(),
            sampler: Sampler::new(self.class.chain()),
            stream,
            state: self.class.states()[0] as u32,
            carried: meanpath_linalg::vector::unit(self.component_count(), 0),
        }
    }
}

impl Iterator for TraceWalk<'_> {
    type Item = (usize, usize, Vec<f64>);

    fn next(&mut self) -> Option<Self::Item> {
        let state = self.state as usize;
        let mut zeta = self.carried.clone();
        for (index, component) in self.components.iter().enumerate() {
            zeta[index] += component
                .inputs
                .iter()
                .map(|(from, weights)| weights[state] * zeta[*from])
                .sum::<f64>();
        }
        let (transition, next) = self.sampler.step(self.state, &mut self.stream);
        for (carried, component) in self.carried.iter_mut().zip(&self.components) {
            *carried =
                self.chain.decay(component.trace, transition as usize) * zeta[component.carries];
        }
        self.state = next;
        Some((state, transition as usize, zeta))
    }
}
