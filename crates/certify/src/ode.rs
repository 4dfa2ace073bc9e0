//! Whether an affine mean ODE is stable.

use meanpath_linalg::{self as linalg, dense, vector};
use meanpath_verify::{
    Error, Field, Fraction, Growth, Hurwitz, Matrix, Tameness, Traces, Witness, theorems,
};

use crate::numbers::{ALL_DIGITS, DIGITS, decimals, float, float_matrix, floats};
use crate::{Found, first, lyapunov, no_witness};

/// A limit has so many digits, and is claimed only if it is right to this share of its size or the start's.
const LIMIT_DIGITS: usize = 15;
const SHARP: f64 = 1e-3;
/// A weight below this share of that is written as 0.
const DUST: f64 = 1e-14;

pub(crate) fn stability(field: &Field<'_>, class: usize) -> Result<Found, Error> {
    let a = float_matrix(&field.matrix);
    let abscissa = linalg::abscissa(&a).map_err(|_| no_witness())?;
    let by_floats = if abscissa < 0.0 {
        let tameness = tameness(field);
        first(lyapunov::candidates(&a), |p| {
            first(&tameness, |traces| stable(field, p.clone(), traces))
        })
    } else {
        // A shift moves neutral eigenvalues off the axis, and a second one avoids an unlucky hit.
        first(decimals(&[0.53 * abscissa, 0.29 * abscissa], 2)?, |shift| {
            first(lyapunov::candidates(&dense::shifted(&a, -float(&shift))), |p| {
                growing(field, class, &p, &shift)
            })
        })
    };
    by_floats.or_else(|reason| {
        let Ok(p) = lyapunov::exact(&field.matrix) else { return Err(reason) };
        match p.is_positive_definite() {
            true => first(&tameness(field), |traces| stable(field, p.clone(), traces)),
            false => growing(field, class, &p, &Fraction::ZERO),
        }
    })
}

fn stable(field: &Field<'_>, lyapunov: Matrix, traces: &Traces) -> Result<Found, Error> {
    let witness = Hurwitz { lyapunov, traces: traces.clone() };
    let rest =
        dense::solve(&float_matrix(&field.matrix), &vector::scaled(-1.0, &floats(&field.offset)))
            .ok();
    let mut weights =
        rest.and_then(|y| decimals(&y, ALL_DIGITS).ok()).map(|y| floats(&field.weights(&y)));
    let first = floats(&field.recursion.problem.initial());
    let size = vector::sup_norm(&[weights.as_deref().unwrap_or_default(), &first].concat());
    weights.iter_mut().flatten().filter(|x| x.abs() < DUST * size).for_each(|x| *x = 0.0);
    let limit = weights.and_then(|weights| decimals(&weights, LIMIT_DIGITS).ok());
    let conclusion = theorems::hurwitz(field, &witness, limit.as_deref())?;
    let is_sharp = conclusion.error.as_ref().is_some_and(|error| float(error) <= SHARP * size);
    Ok(Found { witness: Witness::Hurwitz(witness), conclusion, limit: limit.filter(|_| is_sharp) })
}

/// `falling` is a P with (A − σI)ᵀP + P(A − σI) ≺ 0.
fn growing(
    field: &Field<'_>,
    class: usize,
    falling: &Matrix,
    shift: &Fraction,
) -> Result<Found, Error> {
    let lyapunov = Matrix::zeros(field.size(), field.size()).minus(falling);
    let traces = traces(field, Tameness::Mean)?;
    let direction = most_negative_direction(&float_matrix(falling))?;
    first(DIGITS, |digits| {
        let (lyapunov, shift, traces) = (lyapunov.clone(), shift.clone(), traces.clone());
        grown(
            field,
            Growth {
                class,
                lyapunov,
                shift,
                direction: decimals(&direction, digits)?,
                greedy: Vec::new(),
                traces,
            },
        )
    })
}

pub(crate) fn grown(field: &Field<'_>, witness: Growth) -> Result<Found, Error> {
    let conclusion = theorems::growth(field, &witness)?;
    Ok(Found { witness: Witness::Growth(witness), conclusion, limit: None })
}

/// A y with yᵀMy < 0.
pub(crate) fn most_negative_direction(matrix: &linalg::Matrix) -> Result<Vec<f64>, Error> {
    match dense::symmetric_eigen(matrix) {
        Ok((values, vectors)) if values.first().is_some_and(|&least| least < 0.0) => {
            Ok(vectors.col_as_slice(0).to_vec())
        }
        _ => Err(no_witness()),
    }
}

/// What the traces may have that would suit the steps.
fn tameness(field: &Field<'_>) -> Vec<Traces> {
    let needs_only_a_mean =
        field.recursion.problem.step.power == Fraction::ONE && !field.decays.is_empty();
    let kinds = if needs_only_a_mean {
        vec![Tameness::Mean]
    } else {
        vec![Tameness::Bound, Tameness::Variance]
    };
    kinds.into_iter().flat_map(|kind| traces(field, kind)).collect()
}

fn traces(field: &Field<'_>, have: Tameness) -> Result<Traces, Error> {
    let class = field.class;
    let mut potentials = Vec::new();
    for decay in &field.decays {
        // w = 1 + Mw.
        let lifetime = |power: fn(&Fraction) -> Fraction| {
            let kernel = float_matrix(&class.kernel(&Vec::from_iter(decay.iter().map(power))));
            dense::solve(&dense::shifted(&-kernel, 1.0), &vec![1.0; class.nodes])
                .map_err(|_| no_witness())
        };
        let w = match have {
            Tameness::Mean => lifetime(Fraction::abs)?,
            Tameness::Variance => lifetime(|c| c * c)?,
            Tameness::Bound => largest_products(field, &floats(decay)),
        };
        potentials.push(decimals(&w, LIMIT_DIGITS)?);
    }
    Ok(Traces { have, potentials })
}

/// From each state, the largest product of decays along a path, each a little enlarged.
fn largest_products(field: &Field<'_>, decay: &[f64]) -> Vec<f64> {
    const MARGIN: f64 = 1.0 + 1e-10;
    let mut w = vec![1.0_f64; field.class.nodes];
    for _ in 0..w.len() {
        for (step, factor) in field.class.steps.iter().zip(decay) {
            for (to, _) in &step.to {
                w[step.from] = w[step.from].max(MARGIN * factor.abs() * w[*to]);
            }
        }
    }
    w
}
