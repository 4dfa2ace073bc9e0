use meanpath_linalg::vector;
use meanpath_markov::stream;
use rand::RngExt;
use rand_distr::StandardNormal;

/// Distances, and the ratio of two, stay within this and its reciprocal, so that none overflows.
const WIDEST: f64 = 1e300;
/// A wider range gets no more points than so many decades do.
const MOST_DECADES: f64 = 30.0;

/// Where and how densely a field is sampled.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Search {
    /// Equilibria are sought at least this far out, and further where the start or the field calls for it.
    pub radius: f64,
    /// The number of starts for each decade of distance and each variable.
    pub density: f64,
}

impl Default for Search {
    fn default() -> Self {
        Self { radius: 1000.0, density: 20.0 }
    }
}

impl Search {
    /// Points around the origin, evenly spread over the decades of distance from `near` to `far`, and
    /// fewer by the factor `thinning`. One in five lies along an axis, and the rest in random directions.
    pub(crate) fn points(
        &self,
        dimension: usize,
        near: f64,
        far: f64,
        thinning: f64,
    ) -> Vec<Vec<f64>> {
        let far = far.min(WIDEST);
        let near = near.max(far / WIDEST).max(WIDEST.recip());
        let wanted =
            (far / near).log10().min(MOST_DECADES) * self.density * dimension as f64 / thinning;
        let count = wanted.ceil().max(4.0) as usize;
        let mut stream = stream(0, 0);
        let mut points = Vec::new();
        for index in 0..count {
            let direction: Vec<f64> = match index % 5 {
                0 => vector::unit(dimension, index / 10 % dimension),
                _ => (0..dimension).map(|_| stream.sample(StandardNormal)).collect(),
            };
            // Successive points take turns on the two sides, which in one dimension are all there is.
            let side = direction[0].signum() * if index % 2 == 0 { 1.0 } else { -1.0 };
            let distance = near * (far / near).powf(index as f64 / (count - 1) as f64);
            points.push(vector::scaled(side * distance, &vector::normalized(&direction)));
        }
        points
    }

    /// The same around a center.
    pub(crate) fn points_around(
        &self,
        center: &[f64],
        near: f64,
        far: f64,
        thinning: f64,
    ) -> Vec<Vec<f64>> {
        let offsets = self.points(center.len(), near, far, thinning);
        offsets.iter().map(|offset| vector::plus_scaled(center, 1.0, offset)).collect()
    }
}
