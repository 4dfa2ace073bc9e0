//! What the transitions that enter one state add to its moments: Σ p NQNᵀ, with N = I + α Σ vuᵀ.

use std::collections::BTreeMap;

use fearless_simd::{Level, dispatch};

/// The transitions that enter one state.
pub(super) struct Entering {
    edges: Vec<Edge>,
    /// The states that they leave, each with the chance of all its edges.
    sources: Vec<(usize, f64)>,
    /// Each entry that some v has, with its value in each factor that does. The factors are counted through the edges.
    directions: Vec<(usize, Vec<(usize, f64)>)>,
    factors: usize,
}

pub(super) struct Edge {
    pub(super) from: usize,
    pub(super) probability: f64,
    pub(super) factors: Vec<Factor>,
}

/// The term v(u·x) of an increment, by the entries that are not zero.
pub(super) struct Factor {
    pub(super) u: Vec<(usize, f64)>,
    pub(super) v: Vec<(usize, f64)>,
    /// The weight whose step it takes.
    pub(super) pacer: usize,
    pub(super) is_white_noise: bool,
}

/// How one pass weighs its terms. The slices have a number for each weight.
#[derive(Clone, Copy)]
pub(super) struct Pass<'a> {
    /// Of Q itself.
    pub(super) carried: f64,
    /// Of each term's first factor, which is its step or else its gain.
    pub(super) outer: &'a [f64],
    pub(super) steps: &'a [f64],
}

impl Entering {
    pub(super) fn new(edges: Vec<Edge>) -> Self {
        let (mut sources, mut directions) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
        let mut factors = 0;
        for edge in &edges {
            *sources.entry(edge.from).or_insert(0.0) += edge.probability;
            for factor in &edge.factors {
                factor
                    .v
                    .iter()
                    .for_each(|&(i, v)| directions.entry(i).or_default().push((factors, v)));
                factors += 1;
            }
        }
        Self {
            edges,
            sources: sources.into_iter().collect(),
            directions: directions.into_iter().collect(),
            factors,
        }
    }

    pub(super) fn edges(&self) -> impl Iterator<Item = &Edge> {
        self.edges.iter()
    }

    /// What leaves this `state`, given as a chance and its `own` entries, less what enters it from others.
    pub(super) fn outflow(
        &self,
        state: usize,
        own: Option<(f64, &[f64])>,
        q: &[f64],
        net: &mut [f64],
    ) {
        let (size, others) = (net.len(), self.sources.iter().filter(|(from, _)| *from != state));
        let terms: Vec<_> = own
            .into_iter()
            .chain(others.map(|&(from, p)| (-p, &q[from * size..][..size])))
            .collect();
        combine_long(net, &terms);
    }

    /// With w = αQu + ½Σ αα′(uᵀQu′)v′, each edge gives p(Q + T + Tᵀ) for T = Σ vwᵀ.
    pub(super) fn gather(&self, order: usize, q: &[f64], pass: Pass<'_>, sum: &mut [f64]) {
        let size = order * order;
        if pass.carried != 0.0 {
            let carried = |&(from, p): &(usize, f64)| (pass.carried * p, &q[from * size..][..size]);
            combine_long(sum, &Vec::from_iter(self.sources.iter().map(carried)));
        }
        dispatch!(Level::new(), _ => match order {
            ..4 => self.add_updates::<1>(order, q, pass, sum),
            4..=8 => self.add_updates::<4>(order, q, pass, sum),
            9..=16 => self.add_updates::<8>(order, q, pass, sum),
            _ => self.add_updates::<16>(order, q, pass, sum),
        });
    }

    #[inline(always)]
    fn add_updates<const WIDTH: usize>(
        &self,
        order: usize,
        q: &[f64],
        pass: Pass<'_>,
        sum: &mut [f64],
    ) {
        let mut room = vec![0.0; (1 + self.factors) * order];
        let (image, all_w) = room.split_at_mut(order);
        let mut each_w = all_w.chunks_exact_mut(order);
        for Edge { from, probability, factors } in &self.edges {
            let moments = &q[from * order * order..][..order * order];
            for (factor, w) in factors.iter().zip(&mut each_w) {
                combine::<WIDTH>(
                    image,
                    factor.u.iter().map(|&(j, u)| (u, &moments[j * order..][..order])),
                );
                let weight = probability * pass.outer[factor.pacer];
                // White noise has no mean, and is correlated with nothing but itself.
                if !factor.is_white_noise {
                    combine::<WIDTH>(w, [(weight, &*image)].into_iter());
                }
                for other in factors {
                    if std::ptr::eq(other, factor)
                        || !(factor.is_white_noise || other.is_white_noise)
                    {
                        let product: f64 = other.u.iter().map(|&(j, u)| u * image[j]).sum();
                        let cross = weight * pass.steps[other.pacer] / 2.0 * product;
                        other.v.iter().for_each(|&(i, v)| w[i] += cross * v);
                    }
                }
            }
        }
        for (i, values) in &self.directions {
            combine::<WIDTH>(
                image,
                values.iter().map(|&(factor, v)| (v, &all_w[factor * order..][..order])),
            );
            for (j, entry) in image.iter().enumerate() {
                sum[i * order + j] += entry;
                sum[j * order + i] += entry;
            }
        }
    }
}

fn combine_long(sum: &mut [f64], terms: &[(f64, &[f64])]) {
    dispatch!(Level::new(), _ => match sum.len() {
        ..16 => combine::<1>(sum, terms.iter().copied()),
        _ => combine::<16>(sum, terms.iter().copied()),
    });
}

/// `sum` = Σ coefficient × vector, in pairs of pieces that stay in registers. It is at least one piece long.
#[inline(always)]
fn combine<'a, const WIDTH: usize>(
    sum: &mut [f64],
    terms: impl Iterator<Item = (f64, &'a [f64])> + Clone,
) {
    let last = sum.len() - WIDTH;
    for first in (0..sum.len()).step_by(2 * WIDTH) {
        // The last piece overlaps the one before it.
        let (starts, mut pieces) =
            ([first.min(last), (first + WIDTH).min(last)], [[0.0; WIDTH]; 2]);
        for (coefficient, vector) in terms.clone() {
            for (piece, start) in pieces.iter_mut().zip(starts) {
                let entries = &vector[start..start + WIDTH];
                for index in 0..WIDTH {
                    piece[index] += coefficient * entries[index];
                }
            }
        }
        for (piece, start) in pieces.iter().zip(starts) {
            sum[start..start + WIDTH].copy_from_slice(piece);
        }
    }
}
