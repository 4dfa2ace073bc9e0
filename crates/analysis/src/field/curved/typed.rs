//! The mean field of a recursion that is typed as formulas, with exact derivatives.

use std::sync::{Arc, OnceLock};

use meanpath_formula::{Expr, Program};
use meanpath_linalg::{Matrix, vector};
use meanpath_markov::{ClosedClass, stream};
use meanpath_ode::VectorField;
use meanpath_sa::{Formulas, Input, Recursion};

use super::sampled::{BATCHES, mean_and_error};
use super::{Curved, Sampling, Search, Source};
use crate::Error;
use crate::field::cubature::Cubature;
use crate::field::{Affine, LinearSystem, Outset};

pub(crate) struct Typed<'a> {
    formulas: &'a Formulas,
    class: ClosedClass,
    outset: Outset,
    /// The field as a matrix, if the formulas are affine.
    pub(crate) affine: Option<Affine<'a>>,
    pub(crate) curved: Curved<'a>,
    /// If only some coordinates move at a step, the field of a step that moves them all.
    pub(crate) whole_step: Option<Box<Curved<'a>>>,
}

impl<'a> Typed<'a> {
    /// Whether the formulas are affine in the variables, with noise whose second moments can be listed.
    pub(crate) fn is_affine(formulas: &Formulas) -> bool {
        let is_affine = |formula: &Expr| {
            formula
                .degree(|variable| variable < formulas.dimension())
                .is_some_and(|degree| degree <= 1)
        };
        formulas.increments().iter().chain([formulas.deviation()]).all(is_affine)
            && formulas.control().is_none()
            && formulas.inputs().iter().all(|input| matches!(input, Input::Draw(_)))
            && Cubature::of(formulas).is_exact()
    }

    /// Checks that the mean of formulas that divide by a schedule hardly depends on how small that is.
    pub(crate) fn check_has_limit(formulas: &Formulas) -> Result<(), Error> {
        const HARDLY: f64 = 1e-3;
        let point = ordinary_point(formulas.layout().main().len());
        let mean_at = |depth: f64| {
            let (held, _) = formulas.at_depth(depth)?;
            let class = held.chain().classes()?.closed.remove(0);
            match held.lags() {
                true => Err(Error::unsupported(
                    "a recursion with memory that divides by a schedule is not analyzed",
                )),
                false => Ok(MeanOfFormulas::new(&held, &class, None).derivatives(0, &point)),
            }
        };
        let (deep, shallow) = (mean_at(Formulas::DEPTH)?, mean_at(10.0 * Formulas::DEPTH)?);
        match vector::distance(&deep, &shallow) <= HARDLY * vector::norm(&deep) {
            true => Ok(()),
            false => Err(Error::unsupported(
                "the mean increment has no limit as the schedule that it divides by falls to 0",
            )),
        }
    }

    pub(crate) fn of_classes(
        formulas: &'a Formulas,
        closed: &[ClosedClass],
        search: Search,
        outset: Outset,
    ) -> Result<Vec<Self>, Error> {
        let dimension = formulas.dimension();
        Affine::check_dimension(dimension)?;
        if formulas.control().is_some() && closed.len() > 1 {
            return Err(Error::unsupported(
                "a chain that depends on the variables is analyzed only if it has one closed class",
            ));
        }
        let system = match Self::is_affine(formulas) {
            true => {
                Some(Arc::new(LinearSystem::of_formulas(formulas, &vec![0.0; dimension], outset)?))
            }
            false => None,
        };
        let chances = formulas.coordinates().map(|coordinates| coordinates.chances(dimension));
        let of_class = |class: &ClosedClass| {
            MeanOfFormulas::new(formulas, class, None).check_has_variance()?;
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
                outset,
                affine: system
                    .as_ref()
                    .map(|system| Affine::new(system.clone(), class))
                    .transpose()?,
                curved: curved(chances.clone())?,
                whole_step: chances.as_ref().map(|_| curved(None).map(Box::new)).transpose()?,
            })
        };
        closed.iter().map(of_class).collect()
    }

    pub(crate) fn tangent(&self, point: &[f64]) -> Result<Affine<'a>, Error> {
        if self.curved.has_kink_at(point, self.curved.unit_near(point).unwrap_or(1.0))? {
            return Err(Error::unsupported(
                "the mean field has a kink at the limit, and so no Jacobian",
            ));
        }
        Affine::new(
            Arc::new(LinearSystem::of_formulas(self.formulas, point, self.outset)?),
            &self.class,
        )
    }
}

/// A point at which nothing special is likely to happen.
fn ordinary_point(dimension: usize) -> Vec<f64> {
    (1..=dimension).map(|j| (j as f64).sin()).collect()
}

struct MeanOfFormulas<'a> {
    formulas: &'a Formulas,
    /// The states of the class, with their stationary probabilities.
    law: Vec<(usize, f64)>,
    cubature: Cubature,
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
            cubature: Cubature::of(formulas),
            chances,
            entries,
            programs: Default::default(),
            switches: OnceLock::new(),
        }
    }

    /// Each state of the chain with its stationary probability while the variables are x; NaN if it has none.
    fn law_at(&self, x: &[f64]) -> Vec<(usize, f64)> {
        let Some(control) = self.formulas.control() else { return self.law.clone() };
        match control.at(x).ok().and_then(|chain| chain.classes().ok()) {
            Some(classes) => classes
                .time_shares()
                .into_iter()
                .enumerate()
                .filter(|&(_, mass)| mass > 0.0)
                .collect(),
            None => vec![(0, f64::NAN)],
        }
    }

    /// Calls `visit` with all the variables of the formulas at each state and node, and with its weight.
    fn visit_nodes(&self, x: &[f64], mut visit: impl FnMut(&[f64], f64)) {
        for (state, mass) in self.law_at(x) {
            let mut variables = [x, self.formulas.values(state)].concat();
            let known = variables.len();
            for node in self.cubature.nodes_at(&variables).iter() {
                variables.truncate(known);
                variables.extend(&node.draws);
                visit(&variables, mass * node.weight);
            }
        }
    }

    /// Where the mean square of H is infinite, the node nearest to the pole or the tail carries much of the sum.
    fn check_has_variance(&self) -> Result<(), Error> {
        const MUCH: f64 = 0.25;
        if !self.cubature.has_smooth_pieces() {
            return Ok(());
        }
        let mut squares = Vec::new();
        self.visit_nodes(&ordinary_point(self.entries.len()), |variables, weight| {
            squares.push(weight * vector::norm(&self.program(0).evaluate(variables)).powi(2));
        });
        match vector::sup_norm(&squares) > MUCH * squares.iter().sum::<f64>() {
            true => Err(Error::unsupported(
                "a few rare draws carry the increment's mean square, which may be infinite",
            )),
            false => Ok(()),
        }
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
        self.visit_nodes(x, |variables, weight| {
            vector::add_scaled(&mut mean, weight, &self.program(order).evaluate(variables))
        });
        mean
    }
}

impl Source for MeanOfFormulas<'_> {
    fn mean(&self, x: &[f64]) -> Result<Vec<f64>, Error> {
        Ok(self.derivatives(0, x))
    }

    fn differentiable(&self) -> Option<&dyn VectorField> {
        // Where the law of the noise moves with x, the derivative of the mean is not the mean of the derivative.
        (self.formulas.control().is_none() && self.cubature.fixed_nodes().is_some()).then_some(self)
    }

    fn work(&self) -> f64 {
        let nodes = self
            .cubature
            .nodes_at(&[&vec![0.0; self.entries.len()], self.formulas.values(0)].concat())
            .len();
        let laws = if self.formulas.control().is_some() { (self.law.len() + 20).pow(3) } else { 0 };
        (laws + self.law.len() * nodes * (300 + 30 * self.entries.len())) as f64
    }

    /// It covers the Gaussian part, the chain and the choice of coordinates.
    fn deviation(&self, x: &[f64]) -> Option<f64> {
        let mean = self.derivatives(0, x);
        let from_blocks =
            if self.formulas.coordinates().is_some() { vector::norm(&mean) } else { 0.0 };
        let (mut largest, mut square) = (f64::NEG_INFINITY, 0.0);
        self.visit_nodes(x, |variables, weight| {
            let gaussian = self.formulas.deviation().evaluate(variables) * (x.len() as f64).sqrt();
            let size = gaussian
                .hypot(from_blocks + vector::distance(&self.program(0).evaluate(variables), &mean));
            largest = vector::max([largest, size]);
            square += weight * size * size;
        });
        // A draw has no largest value.
        Some(if self.formulas.inputs().is_empty() { largest } else { square.sqrt() })
    }

    fn switches(&self, x: &[f64]) -> Vec<f64> {
        let known = x.len() + self.formulas.values(0).len();
        // The mean over a draw smooths a switch that depends on it.
        let is_sharp = |switch: &Expr| switch.variables().last().is_none_or(|&last| last < known);
        let compile = || {
            Program::new(
                &self.entries.iter().flat_map(Expr::switches).filter(is_sharp).collect::<Vec<_>>(),
            )
        };
        let program = self.switches.get_or_init(compile);
        self.law
            .iter()
            .flat_map(|&(state, _)| program.evaluate(&[x, self.formulas.values(state)].concat()))
            .collect()
    }

    fn sampling(&self) -> Sampling {
        if self.cubature.is_sample() { Sampling::Once } else { Sampling::Never }
    }

    fn refined(&self, x: &[f64]) -> Option<[Vec<f64>; 2]> {
        const BATCH: usize = 10_000;
        let mut stream = stream(0, 1);
        let mut y = self.formulas.start(&mut stream);
        let mut batch_mean = || {
            let mut sum = vec![0.0; x.len()];
            for _ in 0..BATCH {
                self.formulas.advance(&mut y, x, &mut stream);
                vector::add_scaled(
                    &mut sum,
                    1.0 / BATCH as f64,
                    &self.formulas.increment_at(x, &y),
                );
            }
            sum
        };
        self.cubature
            .is_sample()
            .then(|| mean_and_error(&Vec::from_iter((0..BATCHES).map(|_| batch_mean()))))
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
