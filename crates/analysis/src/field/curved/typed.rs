//! The mean field of a recursion that is typed as formulas, with exact derivatives.

use std::sync::{Arc, OnceLock};

use meanpath_formula::{Expr, Program};
use meanpath_linalg::{Matrix, vector};
use meanpath_markov::ClosedClass;
use meanpath_ode::VectorField;
use meanpath_sa::{Formulas, Recursion};

use super::{Curved, Search, Source};
use crate::Error;
use crate::field::{Affine, LinearSystem};

pub(crate) struct Typed<'a> {
    formulas: &'a Formulas,
    class: ClosedClass,
    /// The field as a matrix, if the formulas are affine.
    pub(crate) affine: Option<Affine<'a>>,
    pub(crate) curved: Curved<'a>,
    /// If only some coordinates move at a step, the field of a step that moves them all.
    pub(crate) whole_step: Option<Box<Curved<'a>>>,
}

impl<'a> Typed<'a> {
    pub(crate) fn of_classes(
        formulas: &'a Formulas,
        closed: &[ClosedClass],
        search: Search,
    ) -> Result<Vec<Self>, Error> {
        let dimension = formulas.dimension();
        Affine::check_dimension(dimension)?;
        let is_affine = |formula: &Expr| {
            formula.degree(|variable| variable < dimension).is_some_and(|degree| degree <= 1)
        };
        let system = match formulas.increments().iter().chain([formulas.deviation()]).all(is_affine)
        {
            true => Some(Arc::new(LinearSystem::of_formulas(formulas, &vec![0.0; dimension])?)),
            false => None,
        };
        let chances = formulas.coordinates().map(|coordinates| coordinates.chances(dimension));
        let of_class = |(index, class): (usize, &ClosedClass)| {
            let curved = |chances| {
                Curved::everywhere(
                    Box::new(MeanOfFormulas::new(formulas, class, chances)),
                    dimension,
                    search,
                )
            };
            Ok(Self {
                formulas,
                class: class.clone(),
                affine: system
                    .as_ref()
                    .map(|system| Affine::new(system.clone(), index))
                    .transpose()?,
                curved: curved(chances.clone())?,
                whole_step: chances.as_ref().map(|_| curved(None).map(Box::new)).transpose()?,
            })
        };
        closed.iter().enumerate().map(of_class).collect()
    }

    pub(crate) fn tangent(&self, point: &[f64]) -> Result<Affine<'a>, Error> {
        if self.curved.has_kink_at(point, self.curved.unit_near(point).unwrap_or(1.0))? {
            return Err(Error::unsupported(
                "the mean field has a kink at the limit, and so no Jacobian",
            ));
        }
        Affine::in_class_of(LinearSystem::of_formulas(self.formulas, point)?, &self.class)
    }
}

struct MeanOfFormulas<'a> {
    formulas: &'a Formulas,
    /// The states of the class, with their stationary probabilities.
    law: Vec<(usize, f64)>,
    /// The chance that each coordinate moves, unless all do.
    chances: Option<Vec<f64>>,
    /// The entries of H, each times that chance.
    entries: Vec<Expr>,
    /// Those, and then their first and their second derivatives, each compiled when first needed.
    programs: [OnceLock<Program>; 3],
    switches: OnceLock<Program>,
}

impl<'a> MeanOfFormulas<'a> {
    fn new(formulas: &'a Formulas, class: &ClosedClass, chances: Option<Vec<f64>>) -> Self {
        let mut entries = formulas.increments().to_vec();
        for (entry, chance) in entries.iter_mut().zip(chances.iter().flatten()) {
            *entry = entry.clone() * *chance;
        }
        let whole_law = class.law();
        let law = class.states().iter().map(|&state| (state, whole_law[state])).collect();
        Self {
            formulas,
            law,
            chances,
            entries,
            programs: Default::default(),
            switches: OnceLock::new(),
        }
    }

    fn variables(&self, x: &[f64], state: usize) -> Vec<f64> {
        [x, self.formulas.values(state)].concat()
    }

    fn program(&self, order: usize) -> &Program {
        self.programs[order].get_or_init(|| {
            let mut all = self.entries.clone();
            for _ in 0..order {
                all = (0..self.entries.len())
                    .flat_map(|j| all.iter().map(move |entry| entry.derivative(j)))
                    .collect();
            }
            Program::new(&all)
        })
    }

    /// The mean of the derivatives of this order, the entry of H varying fastest.
    fn derivatives(&self, order: usize, x: &[f64]) -> Vec<f64> {
        let mut mean = vec![0.0; self.entries.len().pow(order as u32 + 1)];
        for &(state, mass) in &self.law {
            vector::add_scaled(
                &mut mean,
                mass,
                &self.program(order).evaluate(&self.variables(x, state)),
            );
        }
        mean
    }
}

impl Source for MeanOfFormulas<'_> {
    fn mean(&self, x: &[f64]) -> Result<Vec<f64>, Error> {
        Ok(self.derivatives(0, x))
    }

    fn differentiable(&self) -> Option<&dyn VectorField> {
        Some(self)
    }

    fn work(&self) -> f64 {
        (self.law.len() * (300 + 30 * self.entries.len())) as f64
    }

    /// It covers the Gaussian part, the chain and the choice of coordinates.
    fn deviation(&self, x: &[f64]) -> Option<f64> {
        let mean = self.derivatives(0, x);
        let from_blocks =
            if self.formulas.coordinates().is_some() { vector::norm(&mean) } else { 0.0 };
        let in_state = |&(state, _): &(usize, f64)| {
            let variables = self.variables(x, state);
            let gaussian = self.formulas.deviation().evaluate(&variables) * (x.len() as f64).sqrt();
            gaussian
                .hypot(from_blocks + vector::distance(&self.program(0).evaluate(&variables), &mean))
        };
        Some(vector::max(self.law.iter().map(in_state)))
    }

    fn switches(&self, x: &[f64]) -> Vec<f64> {
        let compile =
            || Program::new(&self.entries.iter().flat_map(Expr::switches).collect::<Vec<_>>());
        let program = self.switches.get_or_init(compile);
        self.law
            .iter()
            .flat_map(|&(state, _)| program.evaluate(&self.variables(x, state)))
            .collect()
    }

    fn coordinate_chances(&self) -> Option<&[f64]> {
        self.chances.as_deref()
    }
}

fn square(entries: &[f64], order: usize) -> Matrix {
    Matrix::from_fn(order, order, |i, j| entries[j * order + i])
}

impl VectorField for MeanOfFormulas<'_> {
    fn dimension(&self) -> usize {
        self.entries.len()
    }

    fn evaluate(&self, x: &[f64], velocity: &mut [f64]) {
        velocity.copy_from_slice(&self.derivatives(0, x));
    }

    fn jacobian(&self, x: &[f64]) -> Matrix {
        square(&self.derivatives(1, x), x.len())
    }

    fn second_derivatives(&self, x: &[f64]) -> Vec<Matrix> {
        self.derivatives(2, x)
            .chunks(x.len() * x.len())
            .map(|entries| square(entries, x.len()))
            .collect()
    }
}
