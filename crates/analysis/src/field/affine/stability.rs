//! What the matrix A says: whether the mean ODE is stable, and where it rests.

use std::sync::Arc;

use meanpath_linalg::{
    HurwitzTest, Matrix, Stability, dense, find_root, graded_hurwitz_test, vector,
};
use meanpath_ode::VectorField;

use super::{Affine, SAFETY};
use crate::fact::Fact;
use crate::field::{
    AttractorKind, Chart, Growth, Landscape, LyapunovFacts, MeanOde, Obstacle, Regularity, Rest,
};
use crate::process::{Ball, Steps};
use crate::text::number;
use crate::{Error, Witness};

/// A limit is given only if rounding cannot move it by more than this share of its size.
const COARSEST_LIMIT: f64 = 1e-3;
/// Rounding in an entry of a limit is cleared only while it is this small beside the whole.
const DUST: f64 = 1e-11;

impl Affine<'_> {
    pub(crate) fn gains(&self, steps: &Steps) -> Result<Vec<f64>, Error> {
        let visits = steps.count_locally().then(|| self.visits(&[])).transpose()?;
        Ok(steps.gains(visits.as_deref()))
    }

    /// The Hurwitz test of diag(`gains`)·A.
    pub(crate) fn test(&self, gains: &[f64]) -> Result<HurwitzTest, Error> {
        let test =
            || Ok(graded_hurwitz_test(&self.gained_matrix(gains), &self.uncertainty(gains))?);
        self.tests.get(gains.to_vec(), test)
    }

    pub(crate) fn landscape(&self, steps: &Steps, start: &[f64]) -> Result<Arc<Landscape>, Error> {
        match steps.time_scales().len() {
            1 => self
                .landscapes
                .get([self.gains(steps)?, start.to_vec()], || self.survey(steps, start)),
            _ => self.survey(steps, start),
        }
    }

    fn survey(&self, steps: &Steps, start: &[f64]) -> Result<Arc<Landscape>, Error> {
        let has_one_scale = steps.time_scales().len() == 1;
        let deciding = if has_one_scale { None } else { self.scales(steps)?.pop() };
        let test = match deciding {
            Some(scale) => scale.test,
            None => self.test(&self.gains(steps)?)?,
        };
        let mut landscape = Landscape::empty(self.is_hurwitz(&test));
        match &test.stability {
            Stability::Hurwitz(_) => {
                let rest = self.equilibrium(start, true)?;
                if self.is_sharp(&rest) {
                    landscape = Landscape::single(rest, landscape.attracts);
                } else {
                    landscape.obstacle =
                        Some(Obstacle::Imprecise(rest.error / self.size_of(&rest)));
                }
            }
            Stability::Growing(growth) => {
                let direction = self.moving.embed(&growth.direction);
                let witness = Witness::GrowingDirection(direction.clone());
                let fact = Fact::witnessed(
                    witness,
                    true,
                    "an eigenvalue has the real part",
                    test.abscissa,
                );
                landscape.growth = Some(Growth { fact, rate: Some(test.abscissa), direction });
                // A constant step may hold the runs there all the same.
                landscape.rests.extend(self.equilibrium(start, false));
            }
            Stability::Marginal => {
                let neutral =
                    if has_one_scale { self.neutral(&self.gains(steps)?, start)? } else { None };
                landscape.obstacle = neutral.or(Some(Obstacle::Marginal(test.abscissa)));
            }
        }
        landscape.spectrum = Some(test);
        Ok(Arc::new(landscape))
    }

    /// Whether rounding leaves enough of an equilibrium to call it a limit.
    pub(crate) fn is_sharp(&self, rest: &Rest) -> bool {
        rest.error <= COARSEST_LIMIT * self.size_of(rest)
    }

    fn size_of(&self, rest: &Rest) -> f64 {
        vector::norm(&rest.point).max(self.response_size())
    }

    /// About the weights that the constant terms would call for one by one, before they cancel.
    fn response_size(&self) -> f64 {
        let steepness = self.steepness(&vec![1.0; self.system.dimension()]);
        vector::norm(&self.mean.offset_sizes) / steepness.max(f64::MIN_POSITIVE)
    }

    /// The zero of the field on the plane through `start`, with the error that |A⁻¹| makes of the
    /// errors in A and b. An entry that is no more than its own rounding is 0.
    pub(crate) fn equilibrium(&self, start: &[f64], is_stable: bool) -> Result<Rest, Error> {
        let chart = Chart::through(start, &self.moving);
        let factors = dense::Factors::new(&self.matrix)?;
        let pull = self.moving.coordinates(&self.field().at(&chart.frozen));
        let mut point = chart.weights(&vector::scaled(-1.0, &factors.solve(&pull)?));

        let terms =
            vector::plus_scaled(&vector::absolute(&point), 1.0, &vector::absolute(&chart.frozen));
        let reach = vector::dot(&self.mean.column_sizes, &terms);
        let sizes = vector::plus_scaled(&self.mean.offset_sizes, reach, &self.mean.row_sizes);
        let inverse = factors.solve_many(&Matrix::identity(pull.len(), pull.len()))?;
        let responses = dense::apply(&dense::absolute(&self.moving.extend(&inverse)), &sizes);
        let largest = vector::sup_norm(&terms);
        for (entry, response) in point.iter_mut().zip(&responses) {
            let rounding = SAFETY * f64::EPSILON * (response + vector::sup_norm(&chart.frozen));
            if entry.abs() <= rounding.min(DUST * largest.max(self.response_size())) {
                *entry = 0.0;
            }
        }
        let error = self.relative_error * (vector::norm(&responses) + vector::norm(&terms));
        Ok(Rest::interior(point, error, is_stable))
    }

    pub(super) fn is_hurwitz(&self, test: &HurwitzTest) -> Fact {
        let fact = hurwitz_fact(test);
        match &test.stability {
            Stability::Growing(growth) => fact.failing_at(&self.moving.embed(&growth.direction)),
            _ => fact,
        }
    }

    /// The landscape in a ball, if the field is negative definite. It then has one rest point: its
    /// zero, or the point of the sphere at which it points straight out.
    pub(crate) fn confined_landscape(
        &self,
        gains: &[f64],
        ball: Ball,
    ) -> Result<Option<Landscape>, Error> {
        let test = self.test(gains)?;
        if !matches!(&test.stability, Stability::Hurwitz(found) if found.negative_definite) {
            return Ok(None);
        }
        let matrix = self.gained_matrix(gains);
        let identity = Witness::Lyapunov(Matrix::identity(matrix.nrows(), matrix.nrows()));
        let label = "the field is negative definite, with the abscissa";
        let attracts = Fact::witnessed(identity, true, label, test.abscissa);
        let mut rest = self.equilibrium(&vec![0.0; gains.len()], true)?;
        if vector::norm(&rest.point) + rest.error >= ball.radius {
            // h(x) = μx has a solution that shrinks as μ grows.
            let offset =
                self.moving.coordinates(&vector::entrywise_product(gains, self.field().offset()));
            let at = |mu: f64| dense::solve(&dense::shifted(&-&matrix, mu), &offset);
            let excess = |mu: f64| at(mu).map(|x| vector::norm(&x) - ball.radius);
            let enough = 2.0 * vector::norm(&offset) / ball.radius;
            let mu = match excess(0.0)? {
                ..=0.0 => 0.0,
                outside => find_root(
                    excess,
                    (0.0, outside),
                    (enough, excess(enough)?),
                    self.relative_error,
                )?,
            };
            rest.point = self.moving.embed(&at(mu)?);
            rest.kind = AttractorKind::Sliding;
        }
        let spectrum = (rest.kind == AttractorKind::Interior).then_some(test);
        Ok(Some(Landscape { spectrum, ..Landscape::single(rest, attracts) }))
    }

    pub(crate) fn regularity(&self, ode: &Landscape, steps: &Steps) -> Result<Regularity, Error> {
        let gains = self.gains(steps)?;
        let lipschitz = match self.traces.have_memory() {
            true => {
                let label = "L grows like the traces, which have a mean: their tail index is";
                Fact::computed(true, label, self.traces.tails().tail_index)
            }
            false => {
                let label = "H is affine with finitely many matrices, of mean size";
                Fact::computed(true, label, self.steepness(&gains))
            }
        };
        let offset = vector::norm(self.field().offset());
        let mut regularity = Regularity::homogeneous(lipschitz, offset, ode.attracts.clone());
        // The theorems for martingale noise are of interest where they may apply, and for typed formulas.
        if self.system.is_independent || self.system.values.is_none() {
            regularity.lyapunov = Some(self.lyapunov_facts(ode, &gains)?);
        }
        Ok(regularity)
    }

    fn lyapunov_facts(&self, ode: &Landscape, gains: &[f64]) -> Result<LyapunovFacts, Error> {
        let (slopes, directions) = dense::symmetric_eigen(&self.gained_matrix(gains))?;
        let steepest = slopes.last().copied().unwrap_or(f64::NEG_INFINITY);
        let mut is_definite = false;
        let mut exponentially_stable = ode.attracts.clone();
        let mut decay = None;
        if let Stability::Hurwitz(certificate) = self.test(gains)?.stability {
            let (mu, gamma) = decay_bound(&certificate.matrix, &self.gained_matrix(gains))?;
            let label = format!("a Lyapunov matrix gives μ = {} and γ =", number(mu));
            exponentially_stable =
                Fact::witnessed(Witness::Lyapunov(certificate.matrix), true, &label, gamma);
            is_definite = certificate.negative_definite;
            decay = Some((mu, gamma));
        }
        let mut passive =
            Fact::computed(is_definite, "the largest u·Au on the unit sphere is", steepest);
        if let (Some(center), Some(last)) = (ode.rests.first(), slopes.len().checked_sub(1)) {
            let outward = self.moving.embed(directions.col_as_slice(last));
            passive = passive.failing_at(&vector::plus_scaled(&center.point, 1.0, &outward));
        }
        Ok(LyapunovFacts {
            passive,
            exponentially_stable,
            decay,
            curvature: Fact::computed(true, "f is affine, so its Hessian is", 0.0),
            noise_growth: Fact::structural(true, "the noise is affine in θ"),
        })
    }
}

/// μ and γ with |x(t)| ≤ μ|x(0)|e^(−γt), from a Lyapunov matrix P of A.
fn decay_bound(p: &Matrix, a: &Matrix) -> Result<(f64, f64), Error> {
    let (least, largest) = dense::quadratic_range(p)?;
    let slowest_decrease = -dense::quadratic_range(&(p * a))?.1;
    Ok(((largest / least).abs().sqrt(), slowest_decrease.max(0.0) / largest))
}

/// That a matrix is Hurwitz.
fn hurwitz_fact(test: &HurwitzTest) -> Fact {
    match &test.stability {
        Stability::Hurwitz(certificate) => {
            let label = "a Lyapunov matrix was verified, and the abscissa is";
            Fact::witnessed(
                Witness::Lyapunov(certificate.matrix.clone()),
                true,
                label,
                test.abscissa,
            )
        }
        Stability::Growing(_) => {
            Fact::computed(false, "an eigenvalue has the real part", test.abscissa)
        }
        Stability::Marginal => Fact::unknown(&format!(
            "the abscissa {} is too near 0 to tell its sign",
            number(test.abscissa)
        )),
    }
}
