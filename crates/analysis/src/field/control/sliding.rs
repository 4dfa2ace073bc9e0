//! Rest points on a wall, where a convex combination of the pieces on its two sides vanishes.

use meanpath_linalg::{Matrix, Stability, Subspace, dense, find_root, hurwitz_test, vector};
use meanpath_ode::{AffineField, Cone, Fan, VectorField};

use super::ON_WALL;
use crate::Error;
use crate::field::{AttractorKind, Rest};

/// The combinations are scanned at this many shares.
const GRID: u32 = 16;
/// A piece is computed to about this share of its size.
const ROUNDING: f64 = 1e-12;

/// A facet with the pieces on its two sides. The normal points to the near one.
pub(super) struct Facet<'a> {
    pub(super) fan: &'a Fan,
    pub(super) cones: [Cone; 2],
    pub(super) near: AffineField,
    pub(super) far: AffineField,
    pub(super) normal: &'a [f64],
}

impl Facet<'_> {
    pub(super) fn rests(&self) -> Result<Vec<Rest>, Error> {
        let height = |share: f64| {
            Ok::<_, Error>(vector::dot(self.normal, &vector::normalized(&self.zero(share)?)))
        };
        let shares = (0..=GRID).map(|i| f64::from(i) / f64::from(GRID));
        let heights: Vec<(f64, f64)> =
            shares.filter_map(|share| Some((share, height(share).ok()?))).collect();
        if heights.len() > 2 && heights.iter().all(|(_, height)| height.abs() < ON_WALL / 10.0) {
            let zeros = heights.iter().filter_map(|&(share, _)| self.zero(share).ok());
            return Ok(self
                .continuum(&zeros.filter(|x| self.holds(x)).collect::<Vec<_>>())
                .into_iter()
                .collect());
        }
        let mut rests = Vec::new();
        for ends in heights.windows(2).filter(|ends| (ends[0].1 < 0.0) != (ends[1].1 < 0.0)) {
            // The height also changes sign at a pole, where the zero runs off to infinity.
            let Ok(share) = find_root(height, ends[0], ends[1], ROUNDING / 100.0) else { continue };
            if let Some(x) = self.zero(share).ok().filter(|x| self.holds(x)) {
                let is_stable = self.attracts(&x, share)?;
                rests.push(self.rest(x, is_stable));
            }
        }
        Ok(rests)
    }

    /// The combination that has this share of the far piece.
    fn mixed(&self, share: f64) -> Result<AffineField, Error> {
        let matrix = self.near.matrix() * (1.0 - share) + self.far.matrix() * share;
        let jump = vector::difference(self.far.offset(), self.near.offset());
        Ok(AffineField::new(matrix, vector::plus_scaled(self.near.offset(), share, &jump))?)
    }

    fn zero(&self, share: f64) -> Result<Vec<f64>, Error> {
        Ok(self.mixed(share)?.equilibrium()?)
    }

    fn holds(&self, x: &[f64]) -> bool {
        self.cones.iter().all(|cone| self.fan.depth(cone, x) >= -ON_WALL * vector::norm(x))
    }

    fn rest(&self, point: Vec<f64>, is_stable: bool) -> Rest {
        let error = 5.0 * ON_WALL * vector::norm(&point);
        Rest {
            kind: AttractorKind::Sliding,
            cones: self.cones.to_vec(),
            ..Rest::interior(point, error, is_stable)
        }
    }

    /// Every combination rests on the wall. Whether that attracts is left to the integration.
    fn continuum(&self, zeros: &[Vec<f64>]) -> Option<Rest> {
        let middle = self.rest(zeros.get(zeros.len() / 2)?.clone(), false);
        let ends = [zeros.first()?.clone(), zeros.last()?.clone()];
        let is_wide = vector::distance(&ends[0], &ends[1]) > 2.0 * middle.error;
        Some(Rest { extent: is_wide.then_some(ends), ..middle })
    }

    /// Both sides must push into the wall, and the motion along it must be stable. That motion is the
    /// combination with no normal part, whose Jacobian is that of the fixed combination, projected
    /// onto the wall along the jump.
    fn attracts(&self, x: &[f64], share: f64) -> Result<bool, Error> {
        let jump = vector::difference(&self.near.at(x), &self.far.at(x));
        let push = vector::dot(self.normal, &jump);
        if push >= 0.0 || x.len() == 1 {
            return Ok(push < 0.0);
        }
        let mut along_jump = Matrix::identity(x.len(), x.len());
        dense::add_outer(&mut along_jump, -push.recip(), &jump, self.normal);
        let mut onto_wall = Matrix::identity(x.len(), x.len());
        dense::add_outer(&mut onto_wall, -1.0, self.normal, self.normal);
        let (_, axes) = dense::symmetric_eigen(&onto_wall)?;
        let wall = Subspace::of_rows(&axes.get(.., 1..).transpose().to_owned())?;
        is_hurwitz(&wall.restrict(&(along_jump * self.mixed(share)?.matrix())))
    }
}

pub(super) fn is_hurwitz(matrix: &Matrix) -> Result<bool, Error> {
    Ok(matches!(
        hurwitz_test(matrix, ROUNDING * matrix.norm_l2())?.stability,
        Stability::Hurwitz(_)
    ))
}
