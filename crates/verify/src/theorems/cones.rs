//! Q-learning with features, under a fixed behavior. Its field is affine on the cone of each greedy policy.

use std::collections::BTreeMap;
use std::iter::Peekable;
use std::slice::Iter;

use super::{Conclusion, Proof, check_is_one_step};
use crate::{
    Cones, Error, Exclusion, Fraction, Matrix, Recursion, Successor, Verdict, at_most, exclude,
    require,
};

const MOST_WEIGHTS: usize = 32;
/// The most choices that are tried, times the cube of the number of weights.
const MOST_WORK: usize = 20_000_000;

/// What the matrices of the cones are made of. They are taken on the span of the features that μ meets.
pub struct Pieces<'a> {
    recursion: &'a Recursion<'a>,
    /// Σ = E[φφᵀ], times a positive number that all of these share.
    sigma: Matrix,
    /// The states that can be entered with a discount above 0.
    pub entered: Vec<Entered>,
}

/// A state whose greedy action matters.
pub struct Entered {
    /// The distinct features of its actions, whole and on that span.
    pub choices: Vec<Vec<Fraction>>,
    restricted: Vec<Vec<Fraction>>,
    /// E[γ²; S′ = s] and E[γφ; S′ = s].
    mass: Fraction,
    arriving: Vec<Fraction>,
}

impl<'a> Pieces<'a> {
    /// Checks that the rule is Q-learning.
    pub fn new(recursion: &'a Recursion<'a>) -> Result<Self, Error> {
        let Recursion { problem, rule, classes, .. } = recursion;
        let Some(features) = &problem.features else {
            return Err(Error::NotCovered("a table".into()));
        };
        exclude(rule.successor != Successor::Greedy, "a rule with no greedy action")?;
        exclude(problem.epsilon.is_some(), "exploration")?;
        exclude(problem.step.is_local, "a local clock")?;
        at_most(problem.initial().len(), MOST_WEIGHTS, "the number of weights")?;
        check_is_one_step(recursion)?;

        let (span, masses) = (&rule.feature_span, classes[0].masses()?);
        let mut sigma = Matrix::zeros(span.dimension(), span.dimension());
        let mut entered: BTreeMap<usize, Entered> = BTreeMap::new();
        for step in &classes[0].steps {
            let (k, flow) = (&problem.outcomes[step.outcome], &masses[step.from] * &step.chance);
            let phi = span.restrict(rule.phi(k.state, k.action));
            sigma = sigma.plus(&flow, &Matrix::outer(&phi, &phi));
            if k.discount.is_zero() {
                continue;
            }
            let next = entered.entry(k.next).or_insert_with(|| {
                let rows = problem
                    .available(k.next)
                    .into_iter()
                    .map(|action| (&features[rule.row(k.next, action)], action));
                let distinct = BTreeMap::from_iter(rows);
                Entered {
                    choices: distinct.keys().map(|&row| row.clone()).collect(),
                    restricted: distinct
                        .values()
                        .map(|&action| span.restrict(rule.phi(k.next, action)))
                        .collect(),
                    mass: Fraction::ZERO,
                    arriving: vec![Fraction::ZERO; phi.len()],
                }
            });
            next.mass += &flow * &k.discount * &k.discount;
            next.arriving.iter_mut().zip(&phi).for_each(|(sum, x)| *sum += &flow * &k.discount * x);
        }
        Ok(Self { recursion, sigma, entered: entered.into_values().collect() })
    }

    /// Where these choices in the first states are greedy, w·θ ≥ 0 for each of these walls w. None is 0.
    pub fn walls(&self, choices: &[usize]) -> Vec<Vec<Fraction>> {
        let mut walls = Vec::new();
        for (state, &choice) in self.entered.iter().zip(choices) {
            let chosen = &state.choices[choice];
            let others = state.choices.iter().filter(|other| *other != chosen);
            walls.extend(
                others
                    .map(|other| chosen.iter().zip(other).map(|(x, y)| x - y).collect::<Vec<_>>()),
            );
        }
        walls
    }
}

/// Melo's condition is Σ − E[γ²φ′φ′ᵀ] ≻ 0 in each cone with an interior. It implies that −A = Σ − E[γφφ′ᵀ] is positive
/// definite there, which makes the field strongly monotone and is itself enough.
pub fn cones(pieces: &Pieces<'_>, witness: &Cones) -> Result<Conclusion, Error> {
    let mut proof = Proof::default();
    proof.has_one_class(pieces.recursion)?;
    proof.has_robbins_monro_steps(&pieces.recursion.problem.step)?;
    let mut walk = Walk {
        pieces,
        is_melo: witness.is_melo,
        exclusions: witness.exclusions.iter().peekable(),
        cones: 0,
        work: 0,
    };
    walk.cover(&mut Vec::new(), &pieces.sigma)?;
    let (what, theorem) = match witness.is_melo {
        true => ("Σ − γ²Σ*", "Melo, Meyn and Ribeiro (2008)"),
        false => ("−(A + Aᵀ)", "strong monotonicity, with Liu, Chen and Zhang (2025)"),
    };
    proof.0.push(format!(
        "{what} ≻ 0 in {} cones, and a Farkas vector shows that no other has an interior",
        walk.cones
    ));
    proof.gives(Verdict::Converges, theorem, None)
}

/// A walk through the tree of all policies.
struct Walk<'a> {
    pieces: &'a Pieces<'a>,
    is_melo: bool,
    exclusions: Peekable<Iter<'a, Exclusion>>,
    cones: usize,
    work: usize,
}

impl Walk<'_> {
    /// Deals with all the policies that begin with these choices, whose terms have been taken from Σ to leave the `rest`.
    fn cover(&mut self, choices: &mut Vec<usize>, rest: &Matrix) -> Result<(), Error> {
        self.work += (rest.size() + 4).pow(3);
        at_most(self.work, MOST_WORK, "the number of cones")?;
        if let Some(Exclusion { farkas, .. }) =
            self.exclusions.next_if(|exclusion| exclusion.choices == *choices)
        {
            // Inside the cone every wall would be positive, and so would this sum.
            let walls = self.pieces.walls(choices);
            let holds = farkas.len() == walls.len()
                && farkas.iter().all(|y| *y >= Fraction::ZERO)
                && farkas.iter().any(Fraction::is_positive)
                && Matrix(walls).transpose().apply(farkas).iter().all(Fraction::is_zero);
            return require(
                holds,
                &format!(
                    "the walls of the choices {choices:?} add up to 0 under their Farkas vector"
                ),
            );
        }
        let Some(state) = self.pieces.entered.get(choices.len()) else {
            self.cones += 1;
            let statement = format!("the matrix of the choices {choices:?} is positive definite");
            return require(rest.plus_transpose().is_positive_definite(), &statement);
        };
        for (choice, phi) in state.restricted.iter().enumerate() {
            let rest = match self.is_melo {
                true => rest.clone().plus(&-state.mass.clone(), &Matrix::outer(phi, phi)),
                false => rest.clone().minus(&Matrix::outer(&state.arriving, phi)),
            };
            choices.push(choice);
            self.cover(choices, &rest)?;
            choices.pop();
        }
        Ok(())
    }
}
