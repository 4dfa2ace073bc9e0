//! The span of some vectors.

use std::collections::BTreeMap;

use crate::Fraction;

/// A vector, by those of its entries that are not 0.
pub(crate) type Sparse = BTreeMap<usize, Fraction>;

/// x += factor · y.
pub(crate) fn add_scaled<K: Ord + Copy>(
    x: &mut BTreeMap<K, Fraction>,
    factor: &Fraction,
    y: &BTreeMap<K, Fraction>,
) {
    for (&index, entry) in y {
        add_at(x, index, factor * entry);
    }
}

pub(crate) fn add_at<K: Ord>(x: &mut BTreeMap<K, Fraction>, index: K, term: Fraction) {
    let sum = x.remove(&index).unwrap_or_default() + term;
    if !sum.is_zero() {
        x.insert(index, sum);
    }
}

/// A subspace, by its basis in reduced echelon form. The coordinates of a vector in it are its entries at the pivots.
#[derive(Clone, Debug, Default)]
pub(crate) struct Span {
    /// By its pivot, each basis vector. It is 1 there, and 0 at the other pivots.
    pub(crate) basis: BTreeMap<usize, Sparse>,
}

impl Span {
    /// What is left of a vector beside the subspace.
    pub(crate) fn rest_of(&self, vector: &Sparse) -> Sparse {
        let mut rest = vector.clone();
        for (pivot, entry) in vector {
            if let Some(along) = self.basis.get(pivot) {
                add_scaled(&mut rest, &-entry.clone(), along);
            }
        }
        rest
    }

    /// Widens it to hold a vector.
    pub(crate) fn include(&mut self, vector: &Sparse) {
        let rest = self.rest_of(vector);
        let Some((&pivot, first)) = rest.first_key_value() else { return };
        let new: Sparse = rest.iter().map(|(&index, entry)| (index, entry / first)).collect();
        for old in self.basis.values_mut() {
            if let Some(entry) = old.get(&pivot).cloned() {
                add_scaled(old, &-entry, &new);
            }
        }
        self.basis.insert(pivot, new);
    }

    pub(crate) fn dimension(&self) -> usize {
        self.basis.len()
    }

    /// The product of a vector with each basis vector. That is the linear function x ↦ vector·x, in coordinates.
    pub(crate) fn restrict(&self, vector: &Sparse) -> Vec<Fraction> {
        let product = |along: &Sparse| {
            along.iter().filter_map(|(index, entry)| Some(entry * vector.get(index)?)).sum()
        };
        self.basis.values().map(product).collect()
    }
}
