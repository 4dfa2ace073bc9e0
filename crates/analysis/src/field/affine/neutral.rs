//! Directions that move but that no update reads, as the constant among relative values. The other
//! directions then obey a recursion of their own, and these add up its noise.

use meanpath_linalg::{Stability, Subspace, dense, hurwitz_test, vector};
use meanpath_ode::VectorField;

use super::Affine;
use super::system::{Direction, Update, Vector};
use crate::Error;
use crate::field::Obstacle;

/// The field counts as zero at a point if it is this share of its terms.
const FOUND: f64 = 1e-8;
/// A direction is unread if no more than rounding is. Features that are only nearly dependent read it more.
const UNREAD: f64 = 1e-12;

impl Affine<'_> {
    /// The obstacle, if such directions are all that keeps the field from being stable, and it has zeros.
    pub(super) fn neutral(&self, gains: &[f64], start: &[f64]) -> Result<Option<Obstacle>, Error> {
        let (a, uncertainty) = (self.gained_matrix(gains), self.uncertainty(gains).norm());
        let [null, rest] = Subspace::null_and_rest(&a, uncertainty)?;
        let directions: Vec<Vec<f64>> = (0..null.dimension())
            .map(|j| self.moving.embed(null.basis().col_as_slice(j)))
            .map(|own| vector::scaled(own.iter().sum::<f64>().signum(), &own))
            .collect();
        let is_unread = |direction: &Vec<f64>| {
            self.system.updates.iter().all(|update| !self.reads(update, direction))
        };
        if directions.is_empty() || !directions.iter().all(is_unread) {
            return Ok(None);
        }
        let others = rest.restrict(&a);
        if !matches!(hurwitz_test(&others, uncertainty)?.stability, Stability::Hurwitz(_)) {
            return Ok(None);
        }
        let pull =
            self.moving.coordinates(&vector::entrywise_product(gains, &self.field().at(start)));
        let shift = rest.embed(&dense::solve(&others, &rest.coordinates(&pull))?);
        let point = vector::difference(start, &self.moving.embed(&shift));
        let terms = vector::norm(&self.mean.offset_sizes)
            + self.steepness(&vec![1.0; start.len()]) * vector::norm(&point);
        let has_zeros = vector::norm(&self.field().at(&point)) <= FOUND * terms;
        Ok(has_zeros.then_some(Obstacle::Neutral { point, directions }))
    }

    /// Whether an update ever changes when a vector of length 1 is added to the weights.
    fn reads(&self, update: &Update<'_>, direction: &[f64]) -> bool {
        let touches =
            |first: usize, length: usize| vector::norm(&direction[first..][..length]) > UNREAD;
        if let Direction::Weights(source) = update.direction {
            return touches(source, update.target.len());
        }
        self.class().flows().any(|(k, _)| {
            let (mut sum, mut size) = (0.0, 0.0);
            for part in &update.parts {
                match &part.probe {
                    Some((Vector::Row(lookup), first)) => {
                        for (j, entry) in lookup.table.row(lookup.row(k.index)) {
                            sum += part.coefficients[k.index] * entry * direction[first + j];
                            size += (part.coefficients[k.index] * entry).abs();
                        }
                    }
                    Some((Vector::Trace(trace), first))
                        if touches(*first, self.traces.chain.components_of(*trace).len()) =>
                    {
                        return true;
                    }
                    _ => {}
                }
            }
            sum.abs() > UNREAD * size
        })
    }
}
