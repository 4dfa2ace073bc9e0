//! A rule with a greedy action: which policies can be greedy, and a ray along which one stays so.

use meanpath_linalg::{Matrix as Floats, dense, nearest_in_hull, vector};
use meanpath_verify::theorems::{self, Pieces};
use meanpath_verify::{
    Cones, Error, Exclusion, Fraction, Growth, Matrix, Recursion, Traces, Witness,
};

use crate::numbers::{ALL_DIGITS, decimals, float, float_matrix, floats, symmetric};
use crate::{Found, first, lyapunov, no_witness, ode};

const MOST_CHOICES: usize = 3000;
/// Walls of length 1 whose hull comes this near to 0 may have it inside.
const TOUCHING: f64 = 1e-9;

pub(crate) fn cones(recursion: &Recursion<'_>) -> Result<Found, Error> {
    let (pieces, mut exclusions) = (Pieces::new(recursion)?, Vec::new());
    let mut open = vec![Vec::new()];
    for _ in 0..MOST_CHOICES {
        let Some(choices) = open.pop() else { break };
        if let Some(farkas) = farkas(&pieces.walls(&choices)) {
            exclusions.push(Exclusion { choices, farkas });
        } else if let Some(state) = pieces.entered.get(choices.len()) {
            open.extend(
                (0..state.choices.len()).rev().map(|choice| [&choices[..], &[choice]].concat()),
            );
        }
    }
    if !open.is_empty() {
        return Err(Error::TooLarge("the number of cones"));
    }
    first([true, false], |is_melo| {
        let witness = Cones { is_melo, exclusions: exclusions.clone() };
        let conclusion = theorems::cones(&pieces, &witness)?;
        Ok(Found { witness: Witness::Cones(witness), conclusion, limit: None })
    })
}

/// A y ≥ 0 under which the walls add up to 0. Floats say which walls have a part in it.
fn farkas(walls: &[Vec<Fraction>]) -> Option<Vec<Fraction>> {
    let units = Vec::from_iter(walls.iter().map(|wall| vector::normalized(&floats(wall))));
    let (nearest, parts) = (!walls.is_empty()).then(|| nearest_in_hull(&units))?;
    let used = Vec::from_iter(
        parts.into_iter().filter(|(_, share)| *share > TOUCHING).map(|(wall, _)| wall),
    );
    let (&last, others) = used
        .split_last()
        .filter(|(_, others)| !others.is_empty() && vector::norm(&nearest) < TOUCHING)?;
    // The normal equations of Σ yᵢwᵢ = −w, for the last wall w.
    let rows = Matrix(others.iter().map(|&wall| walls[wall].clone()).collect());
    let right = rows.times(&Matrix(vec![walls[last].clone()]).transpose());
    let (numerators, denominator) = rows.times(&rows.transpose()).solve(&right).ok()??;
    let mut y = vec![Fraction::ZERO; walls.len()];
    y[last] = Fraction::ONE;
    others
        .iter()
        .zip(numerators.0.concat())
        .for_each(|(&wall, numerator)| y[wall] = -numerator / &denominator);
    let adds_up = Matrix(walls.to_vec()).transpose().apply(&y).iter().all(Fraction::is_zero);
    (adds_up && y.iter().all(|own| *own >= Fraction::ZERO)).then_some(y)
}

/// The leading eigenvector r of the ray's cone, in a narrow quadratic cone yᵀPy > 0 that meets no wall.
pub(crate) fn growing_ray(
    recursion: &Recursion<'_>,
    class: usize,
    ray: &[f64],
) -> Result<Found, Error> {
    let greedy = greedy_actions(recursion, ray);
    let field = recursion.field(class, &greedy)?;
    let (a, walls) = (float_matrix(&field.matrix), theorems::greedy_walls(&field, &greedy));
    let walls = Vec::from_iter(walls.iter().map(|wall| floats(wall)));
    let values = dense::eigenvalues(&a).map_err(|_| no_witness())?;
    let Some(&(rate, 0.0)) = values.first() else { return Err(no_witness()) };
    let shift =
        decimals(&[f64::midpoint(rate, values.get(1).map_or(0.0, |second| second.0.max(0.0)))], 6)?
            .remove(0);

    let (mut right, _) = dense::eigenvector(&a, (rate, 0.0));
    if walls.first().is_some_and(|wall| vector::dot(wall, &right) < 0.0) {
        right = vector::scaled(-1.0, &right);
    }
    let (left, _) = dense::eigenvector(&a.transpose().to_owned(), (rate, 0.0));
    let left = vector::scaled(vector::dot(&left, &right).recip(), &left);
    let mut beside = Floats::identity(a.nrows(), a.nrows());
    dense::add_outer(&mut beside, -1.0, &right, &left);
    let clearance =
        walls.iter().map(|wall| vector::dot(wall, &right).powi(2)).reduce(f64::min).unwrap_or(1.0);
    let steepness =
        walls.iter().map(|wall| vector::dot(wall, wall)).fold(clearance, f64::max) * a.norm_l2();

    first([1e1, 1e3, 1e5, 1e8], |narrowness| {
        // Q makes rᵀPr half the clearance, and P very negative beside r.
        let mut q = beside.transpose() * &beside * (narrowness * steepness);
        dense::add_outer(&mut q, clearance * (rate - float(&shift)), &left, &left);
        let lyapunov =
            symmetric(&-lyapunov::solve(&dense::shifted(&a, -float(&shift)), &q)?, ALL_DIGITS)?;
        let direction = decimals(&right, ALL_DIGITS)?;
        ode::grown(
            &field,
            Growth {
                class,
                lyapunov,
                shift: shift.clone(),
                direction,
                greedy: greedy.clone(),
                traces: Traces::default(),
            },
        )
    })
}

fn greedy_actions(recursion: &Recursion<'_>, theta: &[f64]) -> Vec<usize> {
    let problem = recursion.problem;
    let value = |pair: usize| match &problem.features {
        Some(rows) => vector::dot(&floats(&rows[pair]), theta),
        None => theta.get(pair).copied().unwrap_or(0.0),
    };
    let best = |state: usize| {
        let first = state * problem.actions();
        problem
            .available(state)
            .into_iter()
            .max_by(|a, b| value(first + a).total_cmp(&value(first + b)))
            .unwrap_or(0)
    };
    (0..problem.states()).map(best).collect()
}
