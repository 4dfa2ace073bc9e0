#![doc = include_str!("../README.md")]

mod cones;
mod lyapunov;
mod moments;
pub mod numbers;
mod ode;
mod table;

use meanpath_verify::{
    Certificate, Claim, Conclusion, Error, FORMAT, Fraction, Limit, Problem, Recursion, Successor,
    Witness,
};

/// A witness that has passed the check.
struct Found {
    witness: Witness,
    conclusion: Conclusion,
    limit: Option<Vec<Fraction>>,
}

/// A certificate of whatever can be shown of a problem, and what its check concluded. Where the rule has a greedy
/// action, divergence is sought only along the `ray` of θ.
pub fn certify(problem: Problem, ray: Option<&[f64]>) -> Result<(Certificate, Conclusion), Error> {
    let Found { witness, conclusion, limit } = find(&Recursion::new(&problem)?, ray)?;
    let limit = limit
        .zip(conclusion.error.as_ref())
        .map(|(weights, error)| Limit { weights, within: numbers::rounded_up(error) });
    let claim = Claim { verdict: conclusion.verdict, limit };
    Ok((Certificate { format: FORMAT, problem, claim, witness }, conclusion))
}

fn find(recursion: &Recursion<'_>, ray: Option<&[f64]>) -> Result<Found, Error> {
    let problem = recursion.problem;
    let is_affine = recursion.successor() != Successor::Greedy && problem.epsilon.is_none();
    match table::contraction(recursion) {
        Err(_) if is_affine || problem.features.is_some() => {}
        of_table => return of_table,
    }
    let classes = 0..recursion.classes.len();
    match (recursion.successor(), ray) {
        (Successor::Greedy, None) => cones::cones(recursion),
        (Successor::Greedy, Some(ray)) => {
            first(classes, |class| cones::growing_ray(recursion, class, ray))
        }
        _ if problem.step.power.is_zero() => {
            first(classes, |class| moments::moments(&recursion.field(class, &[])?, class))
        }
        _ => first(classes, |class| ode::stability(&recursion.field(class, &[])?, class)),
    }
}

/// What comes of the first option that works, or else why the last did not.
fn first<T, U>(
    options: impl IntoIterator<Item = T>,
    mut attempt: impl FnMut(T) -> Result<U, Error>,
) -> Result<U, Error> {
    let mut last = Err(no_witness());
    for option in options {
        last = attempt(option);
        if last.is_ok() {
            break;
        }
    }
    last
}

fn no_witness() -> Error {
    Error::Fails("a witness can be found in floating point".into())
}
