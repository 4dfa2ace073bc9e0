//! How heavy the tails of a trace are. Only the cycles on which its decay is nonzero matter.

use std::convert::Infallible;

use meanpath_linalg::{Resolvent, Sparse, find_root, vector};

use crate::graph::{components, leveling_potentials};
use crate::{ClosedClass, Trace, TraceChain};

/// A logarithm must be this far below 0 to count as negative.
const MARGIN: f64 = 1e-11;

/// The size of the traces. Features of mixed sign can cancel, so a trace may be lighter than this.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tails {
    /// Whether the product of the decays around every cycle is below 1.
    pub bounded: bool,
    /// The order q at which the spectral radius of M_q reaches 1: moments from there on are infinite.
    pub tail_index: f64,
}

impl TraceChain {
    /// The tails of the heaviest trace.
    pub fn tails(&self) -> Tails {
        let loops: Vec<_> =
            self.recursive_traces().flat_map(|trace| Loops::of(&self.class, trace)).collect();
        Tails {
            bounded: loops.iter().all(|loops| loops.growth < -MARGIN),
            tail_index: vector::min(loops.iter().map(Loops::tail_index)),
        }
    }

    /// Whether episodes end in this class, and the end of each cuts every trace.
    pub fn is_cut_by_episodes(&self) -> bool {
        let hub = self.class.chain().hub();
        let cuts = |index: usize| self.traces.iter().all(|trace| trace.decay[index] == 0.0);
        self.class.restarts() && self.class.flows().all(|(k, _)| k.to != hub || cuts(k.index))
    }

    /// Whether the moments of this order are finite, with a margin above rounding.
    pub(super) fn has_moment(&self, order: f64) -> bool {
        self.recursive_traces().all(|trace| {
            // Pushing d forward is often proof enough, and is far cheaper than the search for cycles.
            let (kernel, mut law) =
                (self.class.kernel(|k| trace.decay[k.index].abs().powf(order)), self.class.law());
            let shrinks = |_| {
                let pushed = kernel.push(&law);
                let shrunk =
                    self.class.states().iter().all(|&s| pushed[s] < (1.0 - MARGIN) * law[s]);
                law = vector::plus_scaled(&pushed, 0.25, &law);
                shrunk
            };
            (0..40).any(shrinks)
                || Loops::of(&self.class, trace).iter().all(|loops| loops.excess(order) < -MARGIN)
        })
    }

    fn recursive_traces(&self) -> impl Iterator<Item = &Trace> {
        self.traces.iter().filter(|trace| trace.delays.is_none())
    }
}

/// A strongly connected set of transitions with nonzero decay.
struct Loops {
    /// For each node: the next node, the probability, and ln|c| leveled by a potential. Leveling
    /// keeps every spectrum, and keeps high powers of c from overflowing.
    rows: Vec<Vec<(usize, f64, f64)>>,
    /// The largest leveled ln|c|, which is the largest mean of ln|c| around a cycle.
    growth: f64,
}

impl Loops {
    fn of(class: &ClosedClass, trace: &Trace) -> Vec<Self> {
        let (chain, hub) = (class.chain(), class.chain().hub());
        let decay =
            |k: &crate::Transition| if k.from == hub { 1.0 } else { trace.decay[k.index].abs() };
        let carrying = |node| chain.leaving(node).filter(|k| k.probability * decay(k) != 0.0);
        let graph =
            Sparse::from_rows(hub + 1, (0..=hub).map(|node| carrying(node).map(|k| (k.to, 1.0))));
        let of_component = |nodes: Vec<usize>| {
            let inside = |k: crate::Transition| {
                Some((nodes.binary_search(&k.to).ok()?, k.probability, decay(&k).ln()))
            };
            let rows: Vec<Vec<_>> =
                nodes.iter().map(|&node| carrying(node).filter_map(inside).collect()).collect();
            (!rows[0].is_empty()).then(|| Self::leveled(rows))
        };
        // A loop that nothing is carried into holds zero.
        let has_input = |&state: &usize| {
            trace.inputs.iter().any(|input| input.gain[state] != 0.0)
                && trace.features.as_ref().is_none_or(|features| features.row(state).len() > 0)
        };
        let fed = class.states().iter().copied().filter(has_input);
        components(&graph, fed).into_iter().filter_map(of_component).collect()
    }

    fn leveled(mut rows: Vec<Vec<(usize, f64, f64)>>) -> Self {
        let largest =
            |rows: &[Vec<(usize, f64, f64)>]| vector::max(rows.iter().flatten().map(|edge| edge.2));
        if largest(&rows) >= -MARGIN {
            let weights: Vec<_> =
                rows.iter().map(|row| row.iter().map(|edge| (edge.0, edge.2)).collect()).collect();
            let potential = leveling_potentials(&weights);
            for (node, row) in rows.iter_mut().enumerate() {
                row.iter_mut().for_each(|edge| edge.2 += potential[edge.0] - potential[node]);
            }
        }
        Self { growth: largest(&rows), rows }
    }

    fn tail_index(&self) -> f64 {
        if self.growth <= MARGIN {
            // Either the trace is bounded, or it grows only in proportion to the time between resets.
            return if self.growth < -MARGIN || self.excess(1.0) < -MARGIN {
                f64::INFINITY
            } else {
                0.0
            };
        }
        let point = |order: f64| (order, self.excess(order));
        let (mut low, mut high) = (point(1.0), point(2.0));
        while low.1 >= 0.0 {
            if low.0 < 1e-3 {
                return 0.0;
            }
            (low, high) = (point(low.0 / 2.0), low);
        }
        while high.1 < 0.0 {
            (low, high) = (high, point(high.0 * 2.0));
        }
        let Ok(order) = find_root::<Infallible>(|order| Ok(self.excess(order)), low, high, 1e-9);
        order
    }

    /// A number with the sign of ρ(M_q) − 1, and about its size when that is small.
    fn excess(&self, order: f64) -> f64 {
        let row = |row: &'_ Vec<(usize, f64, f64)>| -> Vec<_> {
            row.iter().map(|&(next, p, log)| (next, p * (order * log).exp())).collect()
        };
        let matrix = Sparse::from_rows(self.rows.len(), self.rows.iter().map(row));
        excess_by_iteration(&matrix).unwrap_or_else(|| excess_by_solving(&matrix))
    }
}

/// For a positive x, the ratios (Mx)ᵢ/xᵢ bracket the spectral radius (Collatz and Wielandt).
fn excess_by_iteration(matrix: &Sparse) -> Option<f64> {
    let mut x = vec![1.0; matrix.height()];
    for _ in 0..200 {
        let image = matrix.apply(&x);
        let ratios = image.iter().zip(&x).map(|(image, x)| image / x);
        let (low, high) = (vector::min(ratios.clone()), vector::max(ratios));
        let excess = low.midpoint(high) - 1.0;
        if high - low <= 1e-14 + 1e-3 * excess.abs() {
            return Some(excess);
        }
        // Keeping some of x damps a periodic matrix.
        x = vector::normalized(&vector::plus_scaled(&image, 0.2, &x));
    }
    None
}

/// The radius is below 1 exactly when (I − M)⁻¹1 is positive, and that vector has a pole there.
fn excess_by_solving(matrix: &Sparse) -> f64 {
    match Resolvent::new(matrix).and_then(|resolvent| resolvent.solve(&vec![1.0; matrix.height()]))
    {
        Ok(x) if x.iter().all(|&x| x > 0.0) => -vector::sup_norm(&x).recip(),
        Ok(x) => vector::sup_norm(&x).recip(),
        Err(_) => f64::MIN_POSITIVE,
    }
}
