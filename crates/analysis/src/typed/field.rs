use std::sync::OnceLock;

use meanpath_formula::{Expr, Program};
use meanpath_linalg::{Matrix, vector};
use meanpath_ode::VectorField;
use meanpath_sa::{Formulas, Recursion};

use crate::Error;

/// The mean field of typed formulas, with exact derivatives.
pub(super) struct TypedField<'a> {
    formulas: &'a Formulas,
    /// The recurrent states of the chain, with their stationary probabilities.
    law: Vec<(usize, f64)>,
    /// The entries of H, each times the chance that its coordinate moves.
    entries: Vec<Expr>,
    /// Those, and then their first and their second derivatives, each compiled when first needed.
    programs: [OnceLock<Program>; 3],
    switches: OnceLock<Program>,
}

impl<'a> TypedField<'a> {
    pub(super) fn new(formulas: &'a Formulas, chances: Option<Vec<f64>>) -> Result<Self, Error> {
        let classes = formulas.chain().classes()?;
        let [class] = &classes.closed[..] else {
            return Err(Error::Unsupported(
                "the chain has several closed classes, each with a mean field of its own".into(),
            ));
        };
        let (law, chances) = (class.law(), chances.unwrap_or(vec![1.0; formulas.dimension()]));
        let entries = formulas
            .increments()
            .iter()
            .zip(chances)
            .map(|(entry, chance)| entry.clone() * chance)
            .collect();
        let law = class.states().iter().map(|&state| (state, law[state])).collect();
        Ok(Self { formulas, law, entries, programs: Default::default(), switches: OnceLock::new() })
    }

    fn in_state(&self, program: &Program, x: &[f64], state: usize) -> Vec<f64> {
        program.evaluate(&[x, self.formulas.values(state)].concat())
    }

    fn program(&self, order: usize) -> &Program {
        self.programs[order].get_or_init(|| {
            let differentiate = |all: Vec<Expr>, _| {
                (0..self.entries.len())
                    .flat_map(|j| all.iter().map(move |entry| entry.derivative(j)))
                    .collect()
            };
            Program::new(&(0..order).fold(self.entries.clone(), differentiate))
        })
    }

    /// The mean of the derivatives of this order, the entry of H varying fastest.
    fn mean(&self, order: usize, x: &[f64]) -> Vec<f64> {
        let mut mean = vec![0.0; self.entries.len().pow(order as u32 + 1)];
        self.law.iter().for_each(|&(state, mass)| {
            vector::add_scaled(&mut mean, mass, &self.in_state(self.program(order), x, state))
        });
        mean
    }

    /// A bound on the root mean square of all the noise: the Gaussian part, and H less its mean.
    pub(super) fn deviation(&self, x: &[f64]) -> f64 {
        let mean = self.mean(0, x);
        let blocks = if self.formulas.coordinates().is_some() { vector::norm(&mean) } else { 0.0 };
        let in_state = |&(state, _): &(usize, f64)| {
            let gaussian =
                self.formulas.deviation().evaluate(&[x, self.formulas.values(state)].concat())
                    * (x.len() as f64).sqrt();
            gaussian
                .hypot(blocks + vector::distance(&self.in_state(self.program(0), x, state), &mean))
        };
        vector::sup_norm(&self.law.iter().map(in_state).collect::<Vec<_>>())
    }

    /// What the kinks of H switch on, in every state.
    pub(super) fn switches(&self, x: &[f64]) -> Vec<f64> {
        let program = self.switches.get_or_init(|| {
            Program::new(&self.entries.iter().flat_map(Expr::switches).collect::<Vec<_>>())
        });
        self.law.iter().flat_map(|&(state, _)| self.in_state(program, x, state)).collect()
    }
}

fn square(entries: &[f64], order: usize) -> Matrix {
    Matrix::from_fn(order, order, |i, j| entries[j * order + i])
}

impl VectorField for TypedField<'_> {
    fn dimension(&self) -> usize {
        self.entries.len()
    }

    fn evaluate(&self, x: &[f64], velocity: &mut [f64]) {
        velocity.copy_from_slice(&self.mean(0, x));
    }

    fn jacobian(&self, x: &[f64]) -> Matrix {
        square(&self.mean(1, x), x.len())
    }

    fn second_derivatives(&self, x: &[f64]) -> Vec<Matrix> {
        self.mean(2, x).chunks(x.len() * x.len()).map(|entries| square(entries, x.len())).collect()
    }
}
