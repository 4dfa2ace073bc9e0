//! What the matrices of Q-learning's pieces say: Melo's condition, monotonicity, and growth.

use std::sync::Arc;

use meanpath_linalg::{Matrix, Stability, dense, hurwitz_test, vector};
use meanpath_ode::{Adaptive, Cone, Scaled, VectorField};

use super::common_lyapunov::common_lyapunov;
use super::geometry::{Cones, off_the_axes};
use super::piecewise::SAFETY;
use super::{ON_WALL, Piecewise};
use crate::fact::{Fact, Witness};
use crate::field::mean_ode::Charted;
use crate::field::{Chart, Growth};
use crate::request::Budget;
use crate::{Error, Search};

/// None of it depends on the start or the steps.
pub(crate) struct ConeTests {
    pub(super) cones: Vec<Cone>,
    pub(super) is_complete: bool,
    /// Melo's condition, for a plain TD error.
    pub(crate) melo: Option<MeloMargin>,
    /// That every piece is negative definite.
    pub(crate) monotone: Fact,
    /// If not, that they have a Lyapunov matrix in common.
    pub(crate) common_lyapunov: Option<Fact>,
    pub(super) growth: Option<Growth>,
}

#[derive(Clone)]
pub(crate) struct MeloMargin {
    /// That Σ − γ²Σ*(w) is positive definite for all w.
    pub(crate) is_definite: Fact,
    /// Its least eigenvalue.
    pub(crate) margin: f64,
    /// The largest γ at which that is not negative.
    pub(crate) discount: f64,
}

impl MeloMargin {
    pub(crate) fn new(margin: f64, uncertainty: f64, discount: f64) -> Self {
        let label = "its least eigenvalue over the greedy cones is";
        Self {
            is_definite: Fact::computed(margin > uncertainty, label, margin),
            margin,
            discount: discount.min(1.0),
        }
    }
}

impl Piecewise<'_> {
    pub(crate) fn tests(&self, budget: Budget<'_>) -> Result<Arc<ConeTests>, Error> {
        self.tests.get((), || {
            let each = 200.0 * (self.geometry.dimension() as f64 + 6.0).powi(3);
            let Cones { atlas, is_complete } = self.geometry.cones(each, budget)?;
            let origin = vec![0.0; self.moving.basis().nrows()];
            let mut matrices = Vec::new();
            let mut steepest = f64::NEG_INFINITY;
            for cone in &atlas.cones {
                budget.go_on()?;
                let matrix = self.piece(cone, &origin)?.matrix().clone();
                steepest = steepest.max(dense::quadratic_range(&matrix)?.1);
                matrices.push(matrix);
            }
            // One cone that fails is proof enough, even if it was only sampled.
            let over_all =
                |fact: Fact| if is_complete || !fact.holds() { fact } else { fact.of_a_sample() };
            let label = "the largest w·A_p w on the unit sphere is";
            let monotone =
                over_all(Fact::computed(steepest < -self.uncertainty(), label, steepest));
            let mut tests = ConeTests {
                melo: self
                    .melo(&atlas.cones)?
                    .map(|melo| MeloMargin { is_definite: over_all(melo.is_definite), ..melo }),
                cones: atlas.cones,
                is_complete,
                monotone,
                common_lyapunov: None,
                growth: None,
            };
            if !tests.monotone.holds() {
                let common = common_lyapunov(
                    &matrices.iter().collect::<Vec<_>>(),
                    self.uncertainty(),
                    budget,
                )?;
                if !common.holds() {
                    let ray = tests
                        .cones
                        .iter()
                        .zip(&matrices)
                        .find_map(|(cone, a)| self.growing_ray(cone, a));
                    tests.growth =
                        if ray.is_some() { ray } else { self.growth_by_integration(budget)? };
                }
                tests.common_lyapunov = Some(over_all(common));
            }
            Ok(Arc::new(tests))
        })
    }

    fn melo(&self, cones: &[Cone]) -> Result<Option<MeloMargin>, Error> {
        let geometry = &self.geometry;
        let Some(discount) = geometry.step.standard_discount() else { return Ok(None) };
        let second_moment = |rows: &mut dyn Iterator<Item = (usize, f64)>| {
            let mut sum = Matrix::zeros(geometry.dimension(), geometry.dimension());
            for (row, weight) in rows {
                dense::add_outer(&mut sum, weight, &geometry.phi[row], &geometry.phi[row]);
            }
            self.within.restrict(&sum)
        };
        let (shares, law) = (geometry.step.fixed_shares(&geometry.class), geometry.class.law());
        let sigma = second_moment(&mut geometry.rows().map(|row| (row, shares[row])));
        let whitening = dense::whitening(&sigma)?;
        let mut margin = f64::INFINITY;
        let mut largest_ratio = 0.0_f64;
        for cone in cones {
            let greedy = second_moment(
                &mut geometry.chosen_rows(cone).map(|(state, row)| (row, law[state])),
            );
            margin =
                margin.min(dense::quadratic_range(&(&sigma - &greedy * (discount * discount)))?.0);
            largest_ratio = largest_ratio
                .max(dense::quadratic_range(&(&whitening * greedy * whitening.transpose()))?.1);
        }
        Ok(Some(MeloMargin::new(margin, self.uncertainty(), largest_ratio.sqrt().recip())))
    }

    /// An eigenvector of a piece with a positive eigenvalue, that lies in the piece's own cone.
    fn growing_ray(&self, cone: &Cone, matrix: &Matrix) -> Option<Growth> {
        let test = hurwitz_test(matrix, self.uncertainty()).ok()?;
        let Stability::Growing(_) = test.stability else { return None };
        // The ray is checked to a share of its rate, which must be above the rounding of the field.
        let is_real_and_clear =
            |&&(re, im): &&(f64, f64)| im == 0.0 && ON_WALL * re > self.uncertainty() / SAFETY;
        for &(rate, _) in test.eigenvalues.iter().filter(is_real_and_clear) {
            let near =
                dense::Factors::new(&dense::shifted(matrix, -rate * (1.0 + ON_WALL))).ok()?;
            let mut eigenvector = off_the_axes(&vec![1.0; matrix.nrows()]);
            for _ in 0..4 {
                eigenvector = vector::normalized(&near.solve(&eigenvector).ok()?);
            }
            let miss = vector::distance(
                &dense::apply(matrix, &eigenvector),
                &vector::scaled(rate, &eigenvector),
            );
            for direction in
                [1.0, -1.0].map(|sign| vector::scaled(sign, &self.moving.embed(&eigenvector)))
            {
                if miss <= ON_WALL * rate && self.depth(cone, &direction) >= -ON_WALL / 1000.0 {
                    let witness = Witness::GrowingDirection(direction.clone());
                    let fact =
                        Fact::witnessed(witness, true, "h_∞(w) = cw on a ray, with c =", rate);
                    return Some(Growth { fact, rate: Some(rate), direction });
                }
            }
        }
        None
    }

    /// A solution at infinity that keeps growing without settling on a ray.
    fn growth_by_integration(&self, budget: Budget<'_>) -> Result<Option<Growth>, Error> {
        const GROWN: f64 = 1e9;
        const FADED: f64 = 1e-6;
        let origin = vec![0.0; self.moving.basis().nrows()];
        let chart = Chart::through(&origin, &self.moving);
        let field = Charted::new(self, &chart, &vec![self.steepness.recip(); origin.len()]);
        // So far out, the rewards are lost in rounding, whatever their units.
        let far = Scaled {
            field: &field,
            scale: 1e18 * vector::norm(&field.at(&vec![0.0; field.dimension()])).max(1e-100),
        };
        let integrator =
            Adaptive { relative_tolerance: 1e-6, max_steps: 2000, ..Adaptive::default() };
        let search = Search { density: 24.0 / field.dimension() as f64, ..Search::default() };
        for start in search.points(field.dimension(), 0.3, 3.0, 1.0) {
            budget.go_on()?;
            let event = |y: &[f64]| (GROWN - vector::norm(y)).min(vector::norm(y) - FADED);
            let solution = integrator.solve_until(&far, &start, 1e300, event)?;
            if vector::norm(solution.end()) >= GROWN {
                let rate = self.steepness * GROWN.ln() / solution.end_time();
                let fact =
                    Fact::sampled(true, "a solution at infinity grows at about the rate", rate);
                let direction = vector::normalized(&self.moving.embed(solution.end()));
                return Ok(Some(Growth { fact, rate: Some(rate), direction }));
            }
        }
        Ok(None)
    }
}
