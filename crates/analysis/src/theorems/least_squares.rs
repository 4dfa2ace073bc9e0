use super::{Attempt, Claim, Means};
use crate::Error;
use crate::fact::Fact;
use crate::process::Process;

/// The sample means of A and b tend to A and b, by the law of large numbers. So their solution tends to −A⁻¹b
/// whenever that exists, whether or not A is stable.
pub(super) fn least_squares(process: &Process<'_>, _: &Means<'_>) -> Result<Vec<Attempt>, Error> {
    let Process { field, ode: _, noise: _, steps, constraint: None, start: _, reported: _ } =
        process
    else {
        return Ok(Vec::new());
    };
    let Some(affine) = field.affine() else { return Ok(Vec::new()) };
    let solution = affine.equilibrium(&vec![0.0; steps.dimension()], true).ok();
    let is_invertible = match &solution {
        Some(rest) if affine.is_sharp(rest) => {
            Fact::computed(true, "rounding moves the solution by at most", rest.error)
        }
        _ => Fact::unknown("it is singular, or so nearly that rounding hides the solution"),
    };
    let assumptions = vec![
        Fact::structural(true, "the chain is irreducible, and any trace has a mean")
            .named("The law of large numbers holds"),
        is_invertible.named("A is invertible on the span of the features"),
    ];
    Ok(vec![Attempt::new(
        "least-squares",
        "Yu (2010)",
        assumptions,
        solution.map(Claim::Converges),
    )])
}
