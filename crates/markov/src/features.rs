use std::collections::BTreeSet;
use std::sync::Arc;

use meanpath_linalg::{Matrix, Sparse, Subspace};
use rand::seq::index;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use crate::error::expect_count;
use crate::{Error, MAX_OUTCOMES, Stream};

/// A feature vector φ for each state, or for each state-action pair. Cloning is cheap.
#[derive(Clone, Debug, PartialEq)]
pub struct Features(Arc<Sparse>);

impl From<Sparse> for Features {
    fn from(matrix: Sparse) -> Self {
        Self(Arc::new(matrix))
    }
}

impl Features {
    /// Features with these rows, which must be finite and of one length.
    pub fn new(rows: &[impl AsRef<[f64]>]) -> Result<Self, Error> {
        let width = rows.first().map_or(0, |row| row.as_ref().len());
        check_size(rows.len(), width, width)?;
        for (index, row) in rows.iter().map(AsRef::as_ref).enumerate() {
            if row.len() != width {
                expect_count(format!("features in row {index}, as in row 0"), width, row.len())?;
            }
            if let Some(&value) = row.iter().find(|value| !value.is_finite()) {
                return Err(Error::out_of_range(
                    format!("a feature in row {index}"),
                    "finite",
                    value,
                ));
            }
        }
        Ok(Sparse::from_rows(
            width,
            rows.iter().map(|row| row.as_ref().iter().copied().enumerate()),
        )
        .into())
    }

    /// A weight for each row.
    pub fn tabular(rows: usize) -> Self {
        Sparse::from_rows(rows, (0..rows).map(|row| [(row, 1.0)])).into()
    }

    /// A weight for each group, given the group of each row.
    pub fn aggregated(groups: &[usize]) -> Result<Self, Error> {
        let width = groups.iter().max().map_or(0, |last| last.saturating_add(1));
        check_size(groups.len(), width, 1)?;
        Ok(Sparse::from_rows(width, groups.iter().map(|&group| [(group, 1.0)])).into())
    }

    /// Independent normal entries, scaled so that a row has length about 1.
    pub fn gaussian(rows: usize, count: usize, seed: u64) -> Result<Self, Error> {
        check_size(rows, count, count)?;
        let mut stream = Stream::seed_from_u64(seed);
        let mut entry = |j| (j, stream.sample::<f64, _>(StandardNormal) / (count as f64).sqrt());
        Ok(Sparse::from_rows(
            count,
            (0..rows).map(|_| (0..count).map(&mut entry).collect::<Vec<_>>()),
        )
        .into())
    }

    /// Rows of `count` zeros and ones, with `ones` ones in random places.
    pub fn binary(rows: usize, count: usize, ones: usize, seed: u64) -> Result<Self, Error> {
        if !(1..=count).contains(&ones) {
            return Err(Error::out_of_range(
                "the number of ones",
                format!("from 1 to {count}"),
                ones as f64,
            ));
        }
        check_size(rows, count, ones)?;
        let mut stream = Stream::seed_from_u64(seed);
        let row = |_| index::sample(&mut stream, count, ones).into_iter().map(|j| (j, 1.0));
        Ok(Sparse::from_rows(count, (0..rows).map(row)).into())
    }

    /// Tile coding of rows that number a grid of this `shape`, last axis fastest: `tilings` grids
    /// of tiles `width` cells wide, each shifted by a further odd multiple of `width / tilings`.
    pub fn tiled(shape: &[usize], tilings: usize, width: usize) -> Result<Self, Error> {
        if width == 0 || shape.contains(&0) {
            return Err(Error::out_of_range("a width", "at least 1", 0.0));
        }
        let product =
            |factors: &[usize]| factors.iter().fold(1, |all: usize, &n| all.saturating_mul(n));
        let tiles: Vec<usize> = shape.iter().map(|cells| (cells - 1).div_ceil(width) + 1).collect();
        let (rows, per_tiling) = (product(shape), product(&tiles));
        check_size(rows, per_tiling.saturating_mul(tilings), tilings)?;
        let tile = |row: usize, tiling: usize| {
            (0..shape.len()).fold(tiling, |index, axis| {
                let cell = row / product(&shape[axis + 1..]) % shape[axis];
                let shift = (2 * axis + 1) * tiling % tilings * width / tilings;
                index * tiles[axis] + (cell + shift) / width
            })
        };
        let row = |row| (0..tilings).map(move |tiling| (tile(row, tiling), 1.0));
        Ok(Sparse::from_rows(per_tiling * tilings, (0..rows).map(row)).into())
    }

    /// State features as features of pairs, with separate weights for each action.
    pub fn per_action(&self, actions: usize) -> Self {
        let row = |pair: usize| {
            self.row(pair / actions).map(move |(j, x)| (j * actions + pair % actions, x))
        };
        Sparse::from_rows(self.count() * actions, (0..self.rows() * actions).map(row)).into()
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.0.height()
    }

    /// The number of features, which is the number of weights.
    pub fn count(&self) -> usize {
        self.0.width()
    }

    /// Φ.
    pub fn matrix(&self) -> &Sparse {
        &self.0
    }

    /// The nonzero (feature, value) entries of a row.
    #[inline]
    pub fn row(&self, row: usize) -> impl ExactSizeIterator<Item = (usize, f64)> + Clone + '_ {
        self.0.row(row)
    }

    /// A row with its zeros written out.
    pub fn dense_row(&self, row: usize) -> Vec<f64> {
        let mut dense = vec![0.0; self.count()];
        self.add_row(row, 1.0, &mut dense);
        dense
    }

    /// φ·θ for a row.
    #[inline]
    pub fn dot(&self, row: usize, weights: &[f64]) -> f64 {
        self.0.dot_row(row, weights)
    }

    /// sum += factor · φ for a row.
    #[inline]
    pub fn add_row(&self, row: usize, factor: f64, sum: &mut [f64]) {
        self.0.add_row(row, factor, sum);
    }

    /// Whether row i is the i-th unit vector.
    pub fn is_tabular(&self) -> bool {
        self.rows() == self.count() && (0..self.rows()).all(|row| self.row(row).eq([(row, 1.0)]))
    }

    /// The span of some rows.
    pub fn span(&self, rows: &[usize]) -> Result<Subspace, Error> {
        Self::span_of(self.count(), rows.iter().map(|&row| self.row(row)))
    }

    /// The span of rows of any features of this count.
    pub fn span_of(
        count: usize,
        rows: impl Iterator<Item = impl ExactSizeIterator<Item = (usize, f64)>> + Clone,
    ) -> Result<Subspace, Error> {
        if rows.clone().all(|row| row.len() <= 1) {
            let axes = BTreeSet::from_iter(rows.flatten().map(|(j, _)| j));
            return Ok(Subspace::of_axes(count, &Vec::from_iter(axes)));
        }
        Ok(Subspace::of_listed_rows(count, rows)?)
    }

    /// ΦᵀDΦ, for a weight on each row.
    pub fn gram(&self, weights: &[f64]) -> Matrix {
        self.0.gram(weights)
    }
}

fn check_size(rows: usize, count: usize, per_row: usize) -> Result<(), Error> {
    let entries = rows.saturating_mul(per_row);
    if !(1..=MAX_OUTCOMES).contains(&count) {
        Err(Error::out_of_range(
            "the number of features",
            format!("from 1 to {MAX_OUTCOMES}"),
            count as f64,
        ))
    } else if entries > MAX_OUTCOMES {
        let what = format!("{rows} rows times {per_row} features");
        Err(Error::out_of_range(what, format!("at most {MAX_OUTCOMES}"), entries as f64))
    } else {
        Ok(())
    }
}
