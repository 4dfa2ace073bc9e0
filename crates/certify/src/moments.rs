//! The X with X − LX = 2I, for the moment operator L of a constant step.

use meanpath_linalg::{Matrix as Floats, dense, vector};
use meanpath_verify::{Error, Field, Fraction, Matrix, MomentGrowth, Moments, Witness, theorems};

use crate::lyapunov::{self, Triangle};
use crate::numbers::{ALL_DIGITS, decimals, float, float_matrix, floats, symmetric};
use crate::ode::most_negative_direction;
use crate::{Found, first};

const MOST_UNKNOWNS: usize = 2000;

pub(crate) fn moments(field: &Field<'_>, class: usize) -> Result<Found, Error> {
    let increments = field.increments()?;
    let x = solve(field, &Vec::from_iter(increments.iter().map(|(slope, _)| float_matrix(slope))))?;
    let matrices: Vec<Matrix> =
        x.iter().map(|own| symmetric(own, ALL_DIGITS)).collect::<Result<_, _>>()?;
    let check = |growth: Option<MomentGrowth>, limit: Option<Vec<Fraction>>| {
        let witness = Moments { class, matrices: matrices.clone(), growth };
        let conclusion = theorems::moments(field, &witness, limit.as_deref())?;
        Ok(Found { witness: Witness::Moments(witness), conclusion, limit })
    };
    let Ok(direction) = first(&x, most_negative_direction) else {
        return check(None, silent_point(field, &increments));
    };
    let direction = decimals(&direction, ALL_DIGITS)?;
    // The check is long, so it gets only the sharpest P for Q = 2I.
    let lyapunov =
        lyapunov::candidates(&float_matrix(&field.matrix)).into_iter().nth(1).unwrap_or_default();
    check(Some(MomentGrowth { direction, lyapunov }), None)
}

fn solve(field: &Field<'_>, slopes: &[Floats]) -> Result<Vec<Floats>, Error> {
    let (class, size, places) = (field.class, field.size(), Triangle(field.size()));
    let each = places.count();
    if class.nodes * each > MOST_UNKNOWNS {
        return Err(Error::TooLarge("the moment operator"));
    }
    let mut system = Floats::identity(class.nodes * each, class.nodes * each);
    for (step, slope) in class.steps.iter().zip(slopes) {
        let n = dense::shifted(&(slope * float(&field.recursion.problem.step.scale)), 1.0);
        for (to, share) in &step.to {
            let chance = float(&step.chance) * float(share);
            for (column, (a, b)) in places.all().enumerate() {
                for (row, (i, j)) in places.all().enumerate() {
                    let product =
                        n[(a, i)] * n[(b, j)] + if a == b { 0.0 } else { n[(b, i)] * n[(a, j)] };
                    system[(step.from * each + row, to * each + column)] -= chance * product;
                }
            }
        }
    }
    let right = Vec::from_iter(places.all().map(|(i, j)| if i == j { 2.0 } else { 0.0 }))
        .repeat(class.nodes);
    let x = dense::solve_unchecked(&system, &right);
    Ok((0..class.nodes)
        .map(|node| Floats::from_fn(size, size, |i, j| x[node * each + places.of(i, j)]))
        .collect())
}

/// The weights at which every increment is 0, if there are any.
fn silent_point(
    field: &Field<'_>,
    increments: &[(Matrix, Vec<Fraction>)],
) -> Option<Vec<Fraction>> {
    const QUIET: f64 = 1e-6;
    // Floats rule it out at once, and the exact point is long unless it is silent.
    let rest = dense::solve(&float_matrix(&field.matrix), &floats(&field.offset)).ok()?;
    let is_quiet = |(slope, offset): &(Matrix, Vec<Fraction>)| {
        let slope = float_matrix(slope);
        vector::distance(&dense::apply(&slope, &rest), &floats(offset))
            <= QUIET * slope.norm_l2() * vector::norm(&rest)
    };
    increments.iter().all(is_quiet).then_some(())?;
    let (numerators, denominator) =
        field.matrix.solve(&Matrix(vec![field.offset.clone()]).transpose()).ok()??;
    let y = Vec::from_iter(
        numerators.0.concat().into_iter().map(|numerator| -numerator / &denominator),
    );
    let is_silent = |(slope, offset): &(Matrix, Vec<Fraction>)| {
        slope.apply(&y).iter().zip(offset).all(|(x, g)| (x + g).is_zero())
    };
    increments.iter().all(is_silent).then(|| field.weights(&y))
}
