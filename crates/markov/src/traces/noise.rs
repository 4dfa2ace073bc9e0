use meanpath_linalg::{Matrix, vector};

use super::moments::propagate;
use crate::{Error, TraceChain, Transition};

/// An entry of the matrix B(k) in a noise ε = B(k)ζ. Entries at one place add up.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NoiseEntry {
    /// The entry of ε.
    pub row: usize,
    /// The component of ζ; 0 is the constant.
    pub component: usize,
    /// The value.
    pub value: f64,
}

impl TraceChain {
    /// The long-run covariance Γ = Σ E\[ε₀εⱼᵀ\], over all lags j, of a noise ε = B(k)ζ with mean
    /// zero. `entries` lists B(k) for a transition. The traces must have a tail index above 2.
    ///
    /// Γ = E\[εεᵀ\] + L + Lᵀ, where L = Σ p(k)B(k)G(s) and G(s) = Σ E\[ζⱼε₀ᵀ; Sⱼ = s\] over j ≥ 1.
    /// G is seeded by one step of ζε₀ᵀ, and then travels just as the mean of ζ does.
    pub fn long_run_covariance(
        &self,
        dimension: usize,
        entries: impl Fn(Transition) -> Vec<NoiseEntry>,
    ) -> Result<Matrix, Error> {
        if !self.has_moment(2.0) {
            return Err(Error::out_of_range("the tail index", "above 2", self.tails().tail_index));
        }
        let (chain, components, second) =
            (self.class.chain(), self.components(), self.second_moments()?);
        let width = components.len() * dimension;
        let mut gamma = Matrix::zeros(dimension, dimension);
        let mut seeds = vec![0.0; (chain.hub() + 1) * width];
        // p(k)E[ζεᵀ; S = s], a row for each component.
        let mut joint = vec![0.0; width];
        // E[ζζᵀ; S = s] of the last state, which the transitions that leave it share.
        let (mut state, mut square) = (None, Matrix::new());
        for (k, _) in self.class.flows() {
            let entries = entries(k);
            if entries.is_empty() {
                continue;
            }
            if state.replace(k.from) != Some(k.from) {
                let entry = |i: usize, j: usize| second[i.max(j)][i.min(j)][k.from];
                square = Matrix::from_fn(components.len(), components.len(), entry);
            }
            for (i, row) in joint.chunks_mut(dimension).enumerate() {
                row.fill(0.0);
                let products = square.col_as_slice(i);
                for entry in &entries {
                    row[entry.row] += k.probability * entry.value * products[entry.component];
                }
            }
            add_applied(&mut gamma, 1.0, &entries, &joint);
            for (component, seed) in
                components.iter().zip(seeds[k.to * width..].chunks_mut(dimension))
            {
                let decay = self.decay(component.trace, k.index);
                vector::add_scaled(seed, decay, &joint[component.carries * dimension..]);
            }
        }
        chain.restart(&mut seeds, width);

        let (poisson, kernels) = (self.class.poisson_solver()?, self.decay_kernels());
        let mut g = vec![0.0; seeds.len()];
        for row in 0..dimension {
            let seed = |i: usize| {
                seeds.iter().skip(i * dimension + row).step_by(width).copied().collect::<Vec<_>>()
            };
            for (i, solved) in
                propagate(&components, &kernels, poisson(&seed(0))?, seed)?.into_iter().enumerate()
            {
                g.iter_mut()
                    .skip(i * dimension + row)
                    .step_by(width)
                    .zip(solved)
                    .for_each(|(g, x)| *g = x);
            }
        }
        for (k, _) in self.class.flows() {
            add_applied(&mut gamma, 2.0 * k.probability, &entries(k), &g[k.from * width..]);
        }
        Ok(meanpath_linalg::dense::symmetric_part(&gamma))
    }
}

/// sum += factor · (BX)ᵀ, where X has a row for each component.
fn add_applied(sum: &mut Matrix, factor: f64, entries: &[NoiseEntry], x: &[f64]) {
    let dimension = sum.nrows();
    for entry in entries {
        vector::add_scaled(
            sum.col_as_slice_mut(entry.row),
            factor * entry.value,
            &x[entry.component * dimension..],
        );
    }
}
