//! Q-learning under a fixed behavior policy. The mean field is continuous, and affine on each cone.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use meanpath_linalg::{HurwitzTest, Stability, Subspace, dense, hurwitz_test, vector};
use meanpath_markov::Policy;
use meanpath_ode::{AffineField, Cone};

use super::cone_tests::ConeTests;
use super::{Geometry, ON_WALL};
use crate::Error;
use crate::fact::Fact;
use crate::field::curved::{Ending, journey};
use crate::field::mean_ode::Charted;
use crate::field::{
    Affine, Chart, Coverage, Landscape, LinearSystem, MeanOde, Outset, Regularity, Rest, Slope,
};
use crate::memo::Memo;
use crate::request::Budget;

/// The errors that solvers report are estimates, and a piece passes through two changes of basis.
pub(super) const SAFETY: f64 = 100.0;

pub(crate) struct Piecewise<'a> {
    pub(crate) geometry: Geometry<'a>,
    /// The span of the pairs that the behavior takes, among the weights.
    pub(super) moving: Subspace,
    /// The same within the geometry's space.
    pub(super) within: Subspace,
    /// The mean slope of H is at most this.
    pub(super) steepness: f64,
    pub(super) tests: Memo<(), Arc<ConeTests>>,
    /// By the first weights.
    landscapes: Memo<Vec<f64>, Arc<Landscape>>,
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
    pub(super) fn uncertainty(&self) -> f64 {
        SAFETY * (f64::EPSILON + self.geometry.class.law_error()) * self.steepness
    }

    /// A piece on the plane through these frozen weights.
    pub(super) fn piece(&self, cone: &Cone, frozen: &[f64]) -> Result<AffineField, Error> {
        Ok(self
            .geometry
            .piece(cone)?
            .restricted(&self.geometry.space.coordinates(frozen), &self.within)?)
    }

    pub(super) fn depth(&self, cone: &Cone, weights: &[f64]) -> f64 {
        self.geometry.fan.depth(cone, &self.geometry.space.coordinates(weights))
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
                    Fact::stated(growth.fact.grounds().clone(), false, &growth.fact.detail())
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
        if self.is_on_wall(&rest.point) {
            return Err(Error::unsupported(
                "the limit lies on a wall, where the mean field has no Jacobian",
            ));
        }
        let cone = geometry.fan.cone_at(&geometry.space.coordinates(&rest.point));
        let greedy = Policy::deterministic(learner.task().mdp(), &geometry.policy(&cone))?;
        Affine::new(
            Arc::new(LinearSystem::of_learner(learner, Some(&greedy), Outset::USUAL)?),
            &geometry.class,
        )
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
