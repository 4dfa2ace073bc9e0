//! Stationary moments of the traces. Each is a vector over the states, E\[·; S = s\].

use std::collections::HashMap;

use meanpath_linalg::vector;

use super::Component;
use crate::{Error, Kernel, TraceChain};

impl TraceChain {
    /// The mean z̄(s) = E\[ζ; S = s\] of each component, which solves z̄ = M₁ᵀz̄ + E\[input; S = s\].
    pub fn mean(&self) -> Result<Vec<Vec<f64>>, Error> {
        if !self.has_moment(1.0) {
            return Err(Error::TraceWithoutMean);
        }
        let nothing = |_| vec![0.0; self.class.chain().states()];
        propagate(&self.components(), &self.decay_kernels(), self.class.law(), nothing)
    }

    /// About the relative error of these means: by how much they miss their equations, times the
    /// number of steps over which a trace remembers an error.
    pub fn mean_error(&self, means: &[Vec<f64>]) -> Result<f64, Error> {
        let total = |x: &[f64]| x.iter().map(|entry| entry.abs()).sum::<f64>();
        let kernels = self.decay_kernels();
        let mut memories = Vec::new();
        for (kernel, trace) in kernels.iter().zip(&self.traces) {
            let is_recursive = trace.delays.is_none();
            memories.push(if is_recursive { total(&kernel.accumulate(&means[0])?) } else { 1.0 });
        }
        let mut errors = vec![0.0; self.traces.len()];
        for (component, mean) in self.components().iter().zip(means) {
            let Some(trace) = component.trace else { continue };
            let mut image = kernels[trace].push(&means[component.carries]);
            for (from, weights) in &component.inputs {
                add_product(&mut image, weights, &means[*from]);
            }
            let missed =
                total(&vector::difference(&image, mean)) / total(mean).max(f64::MIN_POSITIVE);
            errors[trace] = f64::max(errors[trace], (missed + f64::EPSILON) * memories[trace]);
        }
        Ok(errors.iter().sum())
    }

    /// M₁ = M\[c\] of each trace.
    pub(super) fn decay_kernels(&self) -> Vec<Kernel> {
        self.traces.iter().map(|trace| self.class.kernel(|k| trace.decay[k.index])).collect()
    }

    /// Z₂(s) = E\[ζζᵀ; S = s\], as the lower triangle of a matrix of vectors over the states.
    ///
    /// Taking its inputs away from a component leaves the carried part y, and the product of two
    /// such parts has the mean M\[cᵢcⱼ\]ᵀZ₂.
    pub(super) fn second_moments(&self) -> Result<Vec<Vec<Vec<f64>>>, Error> {
        let components = self.components();
        let mut kernels = HashMap::new();
        let mut moments: Vec<Vec<Vec<f64>>> =
            self.mean()?.into_iter().map(|mean| vec![mean]).collect();
        for (i, first) in components.iter().enumerate().skip(1) {
            for (j, second) in components.iter().enumerate().take(i + 1).skip(1) {
                let known = |a: usize, b: usize| &moments[a.max(b)][a.min(b)];
                let mut source = vec![0.0; self.class.chain().states()];
                for (a, weights) in &first.inputs {
                    add_product(&mut source, weights, known(*a, j));
                }
                for (b, weights) in &second.inputs {
                    let mut carried = known(i, *b).clone();
                    for (a, inner) in &first.inputs {
                        carried
                            .iter_mut()
                            .zip(inner.iter().zip(known(*a, *b)))
                            .for_each(|(y, (w, z))| *y -= w * z);
                    }
                    add_product(&mut source, weights, &carried);
                }
                let kernel = kernels.entry((first.trace, second.trace)).or_insert_with(|| {
                    self.class.kernel(|k| {
                        self.decay(first.trace, k.index) * self.decay(second.trace, k.index)
                    })
                });
                let delayed = ((first.carries, second.carries) != (i, j))
                    .then(|| known(first.carries, second.carries));
                let moment = carry(kernel, delayed, source)?;
                moments[i].push(moment);
            }
        }
        Ok(moments)
    }
}

/// Solves X = MᵀX + inputs + `seed`, component by component, given the constant component.
pub(super) fn propagate(
    components: &[Component],
    kernels: &[Kernel],
    constant: Vec<f64>,
    seed: impl Fn(usize) -> Vec<f64>,
) -> Result<Vec<Vec<f64>>, Error> {
    let mut solved = vec![constant];
    for (index, component) in components.iter().enumerate() {
        let Some(trace) = component.trace else { continue };
        let mut source = seed(index);
        component
            .inputs
            .iter()
            .for_each(|(from, weights)| add_product(&mut source, weights, &solved[*from]));
        let next = carry(&kernels[trace], solved.get(component.carries), source)?;
        solved.push(next);
    }
    Ok(solved)
}

/// x = Mᵀy + source, where y is a known `delayed` vector or else x itself.
fn carry(kernel: &Kernel, delayed: Option<&Vec<f64>>, source: Vec<f64>) -> Result<Vec<f64>, Error> {
    match delayed {
        Some(delayed) => Ok(vector::plus_scaled(&source, 1.0, &kernel.push(delayed))),
        None => kernel.accumulate(&source),
    }
}

fn add_product(sum: &mut [f64], x: &[f64], y: &[f64]) {
    sum.iter_mut().zip(x.iter().zip(y)).for_each(|(sum, (x, y))| *sum += x * y);
}
