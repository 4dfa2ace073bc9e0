//! Q-learning under a fixed behavior policy. The mean field is continuous, and affine on each cone.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use meanpath_linalg::{HurwitzTest, Matrix, Stability, Subspace, dense, hurwitz_test, vector};
use meanpath_markov::Policy;
use meanpath_ode::{Adaptive, AffineField, Cone, Scaled, VectorField};

use super::common_lyapunov::common_lyapunov;
use super::geometry::{Cones, off_the_axes};
use super::{Geometry, ON_WALL};
use crate::fact::{Fact, Witness};
use crate::field::curved::{Ending, journey};
use crate::field::mean_ode::Charted;
use crate::field::{
    Affine, Chart, Coverage, Growth, Landscape, LinearSystem, MeanOde, Regularity, Rest, Slope,
};
use crate::memo::Memo;
use crate::request::Budget;
use crate::{Error, Search};

/// The errors that solvers report are estimates, and a piece passes through two changes of basis.
const SAFETY: f64 = 100.0;

pub(crate) struct Piecewise<'a> {
    pub(crate) geometry: Geometry<'a>,
    /// The span of the pairs that the behavior takes, among the weights.
    moving: Subspace,
    /// The same within the geometry's space.
    within: Subspace,
    /// The mean slope of H is at most this.
    steepness: f64,
    tests: Memo<(), Arc<ConeTests>>,
    /// By the first weights.
    landscapes: Memo<Vec<f64>, Arc<Landscape>>,
}

/// What the matrices of the pieces say. None of it depends on the start or the steps.
pub(crate) struct ConeTests {
    cones: Vec<Cone>,
    is_complete: bool,
    /// Melo's condition, for a plain TD error.
    pub(crate) melo: Option<MeloMargin>,
    /// That every piece is negative definite.
    pub(crate) monotone: Fact,
    /// If not, that they have a Lyapunov matrix in common.
    pub(crate) common_lyapunov: Option<Fact>,
    growth: Option<Growth>,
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

impl<'a> Piecewise<'a> {
    pub(crate) fn new(geometry: Geometry<'a>) -> Result<Self, Error> {
        let step = &geometry.step;
        let taken: BTreeSet<usize> =
            geometry.class.flows().map(|(k, _)| step.learner.row(k.index)).collect();
        let within = match geometry.takes_every_action() {
            true => Subspace::whole(geometry.dimension()),
            false => Subspace::of_rows(&dense::from_rows(
                &taken.iter().map(|&row| &geometry.phi[row]).collect::<Vec<_>>(),
            ))?,
        };
        let (shares, longest) = (step.fixed_shares(&geometry.class), geometry.longest_features());
        let slope = |row: usize| {
            let weights = step.own[row].abs()
                + step.next.row(row).map(|(_, weight)| weight.abs()).sum::<f64>();
            shares[row] * vector::norm(&geometry.phi[row]) * weights * longest
        };
        Ok(Self {
            steepness: taken.iter().map(|&row| slope(row)).sum(),
            moving: geometry.space.part(&within),
            within,
            geometry,
            tests: Memo::default(),
            landscapes: Memo::default(),
        })
    }

    /// How far rounding may have moved the matrix of a piece.
    fn uncertainty(&self) -> f64 {
        SAFETY * (f64::EPSILON + self.geometry.class.law_error()) * self.steepness
    }

    /// A piece on the plane through these frozen weights.
    fn piece(&self, cone: &Cone, frozen: &[f64]) -> Result<AffineField, Error> {
        Ok(self
            .geometry
            .piece(cone)?
            .restricted(&self.geometry.space.coordinates(frozen), &self.within)?)
    }

    fn depth(&self, cone: &Cone, weights: &[f64]) -> f64 {
        self.geometry.fan.depth(cone, &self.geometry.space.coordinates(weights))
    }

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

    pub(crate) fn landscape(
        &self,
        start: &[f64],
        budget: Budget<'_>,
    ) -> Result<Arc<Landscape>, Error> {
        self.landscapes.get(start.to_vec(), || {
            let tests = self.tests(budget)?;
            let attracts = match (&tests.growth, &tests.common_lyapunov) {
                (Some(growth), _) => {
                    Fact::stated(growth.fact.grounds().clone(), false, growth.fact.detail())
                        .failing_at(&growth.direction)
                }
                (None, None) => tests.monotone.clone(),
                (None, Some(common)) if common.holds() => common.clone(),
                // A sufficient condition that fails says nothing.
                (None, Some(_)) => Fact::unknown("no quadratic Lyapunov function was found"),
            };
            let chart = Chart::through(start, &self.moving);
            let (rests, mut spectra): (Vec<Rest>, Vec<HurwitzTest>) =
                self.equilibria(&tests, &chart, budget)?.into_iter().unzip();
            let from_start = match attracts.holds() {
                true => (!rests.is_empty()).then_some(0),
                false => self.reached(&rests, &chart, start, budget)?,
            };
            Ok(Arc::new(Landscape {
                spectrum: spectra.pop().filter(|_| rests.len() == 1),
                rests,
                from_start,
                growth: tests.growth.clone(),
                coverage: Some(Coverage::Cones {
                    count: tests.cones.len(),
                    is_complete: tests.is_complete,
                    solutions: 0,
                }),
                ..Landscape::empty(attracts)
            }))
        })
    }

    /// The stable landmarks that lie in their own cones. From a sampled cone, policy iteration goes on.
    fn equilibria(
        &self,
        tests: &ConeTests,
        chart: &Chart<'_>,
        budget: Budget<'_>,
    ) -> Result<Vec<(Rest, HurwitzTest)>, Error> {
        const ITERATED_CONES: usize = 100;
        const ITERATIONS: usize = 30;
        let mut found: Vec<(Rest, HurwitzTest)> = Vec::new();
        for (index, cone) in tests.cones.iter().enumerate() {
            budget.go_on()?;
            let mut cone = cone.clone();
            for _ in 0..if tests.is_complete || index >= ITERATED_CONES { 1 } else { ITERATIONS } {
                let piece = self.piece(&cone, &chart.frozen)?;
                let Ok(landmark) = piece.equilibrium() else { break };
                let point = chart.weights(&landmark);
                let error = ON_WALL * vector::norm(&point);
                if self.depth(&cone, &point) < -error / 10.0 {
                    cone = self.geometry.fan.cone_at(&self.geometry.space.coordinates(&point));
                    continue;
                }
                let rest = Rest { cones: vec![cone], ..Rest::interior(point, error, true) };
                if !found.iter().any(|(other, _)| other.is_at(&rest)) {
                    let test = hurwitz_test(piece.matrix(), self.uncertainty())?;
                    if let Stability::Hurwitz(_) = test.stability {
                        found.push((rest, test));
                    }
                }
                break;
            }
        }
        Ok(found)
    }

    /// The equilibrium at which the solution from the start ends.
    fn reached(
        &self,
        rests: &[Rest],
        chart: &Chart<'_>,
        start: &[f64],
        budget: Budget<'_>,
    ) -> Result<Option<usize>, Error> {
        let unit = vector::max(rests.iter().map(|rest| vector::norm(&rest.point)))
            .max(vector::norm(start));
        let known: Vec<Vec<f64>> =
            rests.iter().map(|rest| chart.coordinates(&rest.point)).collect();
        let field = Charted::new(self, chart, &vec![1.0; start.len()]);
        Ok(match journey(&field, &chart.coordinates(start), &known, unit, budget)? {
            Ending::Known(index) => Some(index),
            _ => None,
        })
    }

    pub(crate) fn regularity(&self, ode: &Landscape) -> Result<Regularity, Error> {
        let label = "H is affine on cones and continuous, with a mean slope of at most";
        let offset = vector::norm(&self.velocity(&vec![0.0; self.moving.basis().nrows()])?);
        Ok(Regularity::homogeneous(
            Fact::computed(true, label, self.steepness),
            offset,
            ode.attracts.clone(),
        ))
    }

    /// Whether a rest point lies on a wall, where the field has no Jacobian.
    pub(crate) fn is_on_wall(&self, point: &[f64]) -> bool {
        let cone = self.geometry.fan.cone_at(&self.geometry.space.coordinates(point));
        self.depth(&cone, point) <= ON_WALL * vector::norm(point)
    }

    pub(crate) fn tangent(&self, rest: &Rest) -> Result<Affine<'a>, Error> {
        let (geometry, learner) = (&self.geometry, self.geometry.step.learner);
        let Some(rule) = geometry.step.rule.filter(|_| !self.is_on_wall(&rest.point)) else {
            return Err(Error::unsupported(
                "the limit lies on a wall, where the mean field has no Jacobian",
            ));
        };
        let cone = geometry.fan.cone_at(&geometry.space.coordinates(&rest.point));
        let greedy = Policy::deterministic(learner.task().mdp(), &geometry.policy(&cone))?;
        Affine::in_class_of(
            LinearSystem::of_learner(learner, rule, Some(&greedy))?,
            &geometry.class,
        )
    }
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

impl MeanOde for Piecewise<'_> {
    fn velocity(&self, x: &[f64]) -> Result<Vec<f64>, Error> {
        self.geometry.velocity(x)
    }

    fn slope(&self, x: &[f64]) -> Result<Slope, Error> {
        Ok(Slope::Dense(
            self.within.restrict(&self.geometry.slope(x)?.within(&self.geometry.space)),
        ))
    }

    fn directions(&self) -> Cow<'_, Subspace> {
        Cow::Borrowed(&self.moving)
    }

    fn work(&self) -> f64 {
        self.geometry.work()
    }
}
