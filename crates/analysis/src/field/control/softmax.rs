//! Softmax behavior. The mean field is smooth, and steeper the lower the temperature.

use std::borrow::Cow;
use std::sync::Arc;

use meanpath_linalg::{Subspace, vector};
use meanpath_sa::Exploration;

use super::Geometry;
use crate::field::curved::{Equilibrium, find_equilibria, survey};
use crate::field::mean_ode::Charted;
use crate::field::one_step::Backup;
use crate::field::{Landscape, MeanOde, Slope, chord_slopes};
use crate::memo::Memo;
use crate::request::Budget;
use crate::{Error, Search};

pub(crate) struct SoftmaxField<'a> {
    pub(crate) geometry: Geometry<'a>,
    pub(crate) temperature: f64,
    /// By the first weights.
    landscapes: Memo<Vec<f64>, Arc<Landscape>>,
}

/// The same field at another temperature.
struct Tempered<'a> {
    geometry: &'a Geometry<'a>,
    /// The learner's temperature over this one. The policy here is its own at so many times the weights.
    sharpening: f64,
    /// The change of the weights over which the policy changes.
    length: f64,
}

impl<'a> SoftmaxField<'a> {
    pub(crate) fn new(geometry: Geometry<'a>, temperature: f64) -> Self {
        Self { geometry, temperature, landscapes: Memo::default() }
    }

    fn at_temperature(&self, temperature: f64) -> Tempered<'_> {
        let length = temperature / self.geometry.longest_features();
        Tempered { geometry: &self.geometry, sharpening: self.temperature / temperature, length }
    }

    /// The equilibrium under the uniform policy, which high temperatures tend to, in coordinates.
    pub(crate) fn hot_equilibrium(&self) -> Result<Vec<f64>, Error> {
        let uniform = self.geometry.with_policies_of(&vec![0.0; self.geometry.phi.len()])?;
        Ok(uniform.equilibrium().unwrap_or_else(|_| vec![0.0; self.geometry.dimension()]))
    }

    /// A size that is typical of the weights.
    fn unit(&self) -> Result<f64, Error> {
        let rewards = vector::sup_norm(&self.geometry.step.constant);
        let values = if rewards > 0.0 { rewards } else { self.temperature };
        Ok(vector::norm(&self.hot_equilibrium()?).max(values / self.geometry.longest_features()))
    }

    fn search(&self, unit: f64) -> Search {
        Search { radius: 30.0 * unit, density: 4.0 / self.geometry.dimension() as f64 }
    }

    pub(crate) fn landscape(
        &self,
        start: &[f64],
        budget: Budget<'_>,
    ) -> Result<Arc<Landscape>, Error> {
        self.landscapes.get(start.to_vec(), || {
            budget.afford(3000.0 * self.work())?;
            let (chart, unit) = (self.geometry.chart(start), self.unit()?);
            let field = Charted::new(self, &chart, &vec![1.0; start.len()]);
            let mut landscape = survey(&field, start, self.search(unit), Some(unit), budget)?;
            for rest in &mut landscape.rests {
                rest.cones = vec![self.geometry.fan.cone_at(&chart.coordinates(&rest.point))];
            }
            Ok(Arc::new(landscape))
        })
    }

    /// The equilibria at some temperature, in coordinates, sought from `known` points and from others.
    pub(crate) fn equilibria_at(
        &self,
        temperature: f64,
        known: &[Vec<f64>],
        budget: Budget<'_>,
    ) -> Result<Vec<Equilibrium>, Error> {
        let (unit, origin) = (self.unit()?, vec![0.0; self.geometry.space.basis().nrows()]);
        let (tempered, chart) = (self.at_temperature(temperature), self.geometry.chart(&origin));
        let field = Charted::new(&tempered, &chart, &vec![1.0; origin.len()]);
        let others =
            self.search(unit).points(self.geometry.dimension(), unit / 3.0, 30.0 * unit, 0.5);
        find_equilibria(
            &field,
            &[known, &[self.hot_equilibrium()?], &others].concat(),
            unit,
            budget,
        )
    }
}

impl MeanOde for Tempered<'_> {
    fn velocity(&self, x: &[f64]) -> Result<Vec<f64>, Error> {
        let Geometry { step, class, .. } = self.geometry;
        let sharpened = vector::scaled(self.sharpening, x);
        let features = step.learner.features().matrix();
        let values = features.apply(x);
        let errors = match step.backup {
            Backup::Following(Exploration::Softmax(_)) => {
                let weights = step.backup_weights(&vector::scaled(self.sharpening, &values))?;
                step.errors_given(&values, &step.mixed(&weights, &values))
            }
            _ => step.errors(&values)?,
        };
        Ok(features
            .apply_transpose(&vector::entrywise_product(&step.shares(class, &sharpened)?, &errors)))
    }

    fn slope(&self, x: &[f64]) -> Result<Slope, Error> {
        // The cube root of the rounding balances it against the curvature.
        let width = 1e-5 * self.length + 1e-10 * vector::norm(x);
        chord_slopes(self, x, [width; 2]).map(Slope::Dense)
    }

    fn directions(&self) -> Cow<'_, Subspace> {
        self.geometry.directions()
    }

    fn work(&self) -> f64 {
        (self.geometry.dimension() + 1) as f64 * self.geometry.work()
    }
}

impl MeanOde for SoftmaxField<'_> {
    fn velocity(&self, x: &[f64]) -> Result<Vec<f64>, Error> {
        self.geometry.velocity(x)
    }

    fn slope(&self, x: &[f64]) -> Result<Slope, Error> {
        self.at_temperature(self.temperature).slope(x)
    }

    fn directions(&self) -> Cow<'_, Subspace> {
        self.geometry.directions()
    }

    fn work(&self) -> f64 {
        self.at_temperature(self.temperature).work()
    }
}
