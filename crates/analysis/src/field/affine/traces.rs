use std::sync::OnceLock;

use meanpath_markov::{Chain, ClosedClass, Input, Sequel, Tails, Trace, TraceChain};
use meanpath_sa::Replay;

use super::LinearSystem;
use crate::Error;

/// A closed class together with the traces that it drives, of which there may be none.
pub(crate) struct Traces {
    pub(crate) chain: TraceChain,
    /// For a log, the chain whose tails are those of the samples to come.
    extrapolated: Option<TraceChain>,
    tails: OnceLock<Tails>,
}

impl Traces {
    pub(super) fn new(class: &ClosedClass, system: &LinearSystem<'_>) -> Result<Self, Error> {
        let log = system.log.filter(|_| !system.traces.is_empty());
        Ok(Self {
            chain: TraceChain::new(class.clone(), system.traces.to_vec())?,
            extrapolated: log.map(|log| recombined(log.replay, &system.traces)).transpose()?,
            tails: OnceLock::new(),
        })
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
        *self.tails.get_or_init(|| self.extrapolated.as_ref().unwrap_or(&self.chain).tails())
    }

    /// Whether the tail index is above 2, by more than the error of the search for it.
    pub(crate) fn have_variance(&self) -> bool {
        const SEARCH_ERROR: f64 = 1e-6;
        self.tails().tail_index > 2.0 + SEARCH_ERROR
    }
}

/// Along a log every trace is bounded. In this chain, a row can be followed by any that leaves its next state or, if the log
/// has no states, by any at all. Only the decays are kept.
fn recombined(replay: &Replay, traces: &[Trace]) -> Result<TraceChain, Error> {
    let log = replay.log();
    let node = |state: u32| if log.is_discrete() { state as usize } else { 0 };
    let law = if log.is_discrete() { replay.law().to_vec() } else { vec![1.0] };
    let mut leaving = vec![Vec::new(); law.len()];
    for (index, row) in log.rows().iter().enumerate() {
        leaving[node(row.state)].push(index);
    }
    let transition = |&index: &usize| {
        let row = &log.rows()[index];
        let to = if row.sequel == Sequel::Continues { node(row.next) } else { law.len() };
        (to, replay.shares()[index] / law[node(row.state)])
    };
    let chain = Chain::new(&law, leaving.iter().map(|rows| rows.iter().map(transition)))?;
    let class = chain.classes_with_law(&law).closed.remove(0);
    let decays = |trace: &Trace| Trace {
        decay: leaving.iter().flatten().map(|&row| trace.decay[row]).collect(),
        delays: trace.delays,
        inputs: vec![Input { gain: vec![1.0; law.len()], times: None }],
        features: None,
    };
    Ok(TraceChain::new(class, traces.iter().map(decays).collect())?)
}
