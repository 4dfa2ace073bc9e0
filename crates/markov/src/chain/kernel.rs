use std::sync::OnceLock;

use meanpath_linalg::{Resolvent, Sparse};

use crate::{Chain, Error, Transition};

/// The matrix M\[f\] whose entry (s, s′) is Σ p(k)f(k) over the transitions k from s to s′.
pub struct Kernel {
    chain: Chain,
    /// Mᵀ, on the states and the hub.
    transposed: Sparse,
    resolvent: OnceLock<Result<Resolvent, meanpath_linalg::Error>>,
}

impl Kernel {
    /// M\[f\], with zero rows for the states that are not `included`.
    pub(crate) fn new(
        chain: &Chain,
        included: impl Fn(usize) -> bool,
        f: impl Fn(Transition) -> f64,
    ) -> Self {
        let hub = chain.hub();
        let entry = |k: Transition| (k.to, k.probability * if k.from == hub { 1.0 } else { f(k) });
        let row = |node| {
            let kept = if node == hub || included(node) { usize::MAX } else { 0 };
            chain.leaving(node).take(kept).map(entry)
        };
        let transposed = Sparse::from_rows(hub + 1, (0..=hub).map(row)).transpose();
        Self { chain: chain.clone(), transposed, resolvent: OnceLock::new() }
    }

    /// Mᵀx: where a mass x on the states is after one step.
    pub fn push(&self, x: &[f64]) -> Vec<f64> {
        let mut arrivals = self.transposed.apply(&self.with_hub(x));
        self.chain.restart(&mut arrivals, 1);
        arrivals
    }

    /// The x with x = Mᵀx + `source`: the source and all its pushes, added up.
    pub(crate) fn accumulate(&self, source: &[f64]) -> Result<Vec<f64>, Error> {
        let resolvent = self.resolvent.get_or_init(|| Resolvent::new(&self.transposed));
        let mut total = resolvent.as_ref().map_err(Clone::clone)?.solve(&self.with_hub(source))?;
        total.pop();
        Ok(total)
    }

    fn with_hub(&self, x: &[f64]) -> Vec<f64> {
        let mut padded = x.to_vec();
        padded.resize(self.chain.hub() + 1, 0.0);
        padded
    }
}
