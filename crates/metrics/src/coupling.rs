use crate::{Error, distribution, require_length};

/// TV(P, Q) = max |P(E) − Q(E)| over the events E.
pub fn total_variation(p: &[f64], q: &[f64]) -> Result<f64, Error> {
    require_length(p.len(), q.len())?;
    let (p, q) = (distribution(p.iter().copied())?, distribution(q.iter().copied())?);
    Ok(p.iter().zip(q).map(|(p, q)| (p - q).abs()).sum::<f64>() / 2.0)
}

/// A joint distribution of two indices.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Coupling(pub(crate) Vec<(usize, usize, f64)>);

impl Coupling {
    /// The coupling under which the two are independent.
    pub fn independent(p: &[f64], q: &[f64]) -> Result<Self, Error> {
        let (p, q) = (distribution(p.iter().copied())?, distribution(q.iter().copied())?);
        let products = p
            .iter()
            .enumerate()
            .flat_map(|(i, p)| q.iter().enumerate().map(move |(j, q)| (i, j, p * q)));
        Ok(Self(products.filter(|entry| entry.2 > 0.0).collect()))
    }

    /// The coupling that matches equal quantiles, in the order of the indices.
    pub fn monotone(p: &[f64], q: &[f64]) -> Result<Self, Error> {
        Ok(Self::in_order(distribution(p.iter().copied())?, distribution(q.iter().copied())?))
    }

    /// A coupling under which the two differ as rarely as can be: with the chance TV(P, Q).
    pub fn maximal(p: &[f64], q: &[f64]) -> Result<Self, Error> {
        require_length(p.len(), q.len())?;
        let (p, q) = (distribution(p.iter().copied())?, distribution(q.iter().copied())?);
        let excess =
            |p: &[f64], q: &[f64]| p.iter().zip(q).map(|(p, q)| (p - q).max(0.0)).collect();
        let mut coupling = Self::in_order(excess(&p, &q), excess(&q, &p));
        coupling
            .0
            .extend((0..p.len()).map(|i| (i, i, p[i].min(q[i]))).filter(|entry| entry.2 > 0.0));
        Ok(coupling)
    }

    fn in_order(mut p: Vec<f64>, mut q: Vec<f64>) -> Self {
        let (mut masses, mut i, mut j) = (Vec::new(), 0, 0);
        while let (Some(left), Some(right)) = (p.get_mut(i), q.get_mut(j)) {
            let moved = left.min(*right);
            masses.extend((moved > 0.0).then_some((i, j, moved)));
            (*left, *right) = (*left - moved, *right - moved);
            if *left == 0.0 { i += 1 } else { j += 1 }
        }
        Self(masses)
    }

    /// The pairs of indices that have any mass, each with its mass.
    pub fn masses(&self) -> &[(usize, usize, f64)] {
        &self.0
    }

    /// The mean of a function of the two indices.
    pub fn expectation(&self, f: impl Fn(usize, usize) -> f64) -> f64 {
        self.0.iter().fold(0.0, |sum, &(i, j, mass)| sum + mass * f(i, j))
    }
}
