use std::sync::OnceLock;

use meanpath_markov::{ClosedClass, Tails, Trace, TraceChain};

use crate::Error;

/// A closed class together with the traces that it drives, of which there may be none.
pub(crate) struct Traces {
    pub(crate) chain: TraceChain,
    tails: OnceLock<Tails>,
}

impl Traces {
    pub(super) fn new(class: &ClosedClass, traces: &[Trace]) -> Result<Self, Error> {
        Ok(Self { chain: TraceChain::new(class.clone(), traces.to_vec())?, tails: OnceLock::new() })
    }

    pub(crate) fn exist(&self) -> bool {
        !self.chain.traces().is_empty()
    }

    /// Whether one of them remembers more than the last few steps, so that the noise is no finite chain.
    pub(crate) fn have_memory(&self) -> bool {
        let remembers =
            |trace: &Trace| trace.delays.is_none() && trace.decay.iter().any(|&decay| decay != 0.0);
        self.chain.traces().iter().any(remembers)
    }

    pub(crate) fn tails(&self) -> Tails {
        *self.tails.get_or_init(|| self.chain.tails())
    }

    /// Whether the tail index is above 2, by more than the error of the search for it.
    pub(crate) fn have_variance(&self) -> bool {
        const SEARCH_ERROR: f64 = 1e-6;
        self.tails().tail_index > 2.0 + SEARCH_ERROR
    }
}
