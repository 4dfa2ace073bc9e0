//! What the theorems need to know about an affine field.

use meanpath_linalg::{HurwitzTest, Stability, dense, vector};
use meanpath_ode::AffineField;

use crate::theorems::{Check, FieldFacts, LyapunovFacts};
use crate::{Error, Ode, Status, rows_if_small};

pub(crate) fn hurwitz_check(test: &HurwitzTest) -> Check {
    let check = match &test.stability {
        Stability::Hurwitz(_) => {
            Check::that(true, "the abscissa is #, and a Lyapunov matrix was verified")
        }
        Stability::Growing(growth) => {
            Check::that(false, "an eigenvalue has the real part #").witnessed_by(&growth.direction)
        }
        Stability::Marginal => {
            Check::new(Status::Unknown, "the abscissa # is too near 0 to tell its sign")
        }
    };
    check.with_value(test.abscissa)
}

/// The facts of a field and its Hurwitz test. Those for martingale noise are added on request.
pub(crate) fn affine_facts(
    field: &AffineField,
    test: &HurwitzTest,
    lipschitz: Check,
    for_martingales: bool,
) -> Result<FieldFacts, Error> {
    let facts =
        FieldFacts::homogeneous(lipschitz, vector::norm(field.offset()), hurwitz_check(test));
    if !for_martingales {
        return Ok(facts);
    }
    let (values, directions) = dense::symmetric_eigen(field.matrix())?;
    let steepest = values.last().copied().unwrap_or(f64::NEG_INFINITY);
    let mut passive = Check::of(false, steepest, "the largest u·Au on the unit sphere is #");
    let mut exponentially_stable = hurwitz_check(test);
    if let Stability::Hurwitz(certificate) = &test.stability {
        let (least, largest) = dense::quadratic_range(&certificate.matrix)?;
        let detail = format!(
            "μ = {} and γ = #, from a Lyapunov matrix",
            crate::text::number((largest / least).sqrt())
        );
        exponentially_stable = Check::of(true, 0.5 / largest, &detail);
        passive = Check::of(
            certificate.negative_definite,
            steepest,
            "the largest u·Au on the unit sphere is #",
        );
    }
    if let (Ok(center), Some(direction)) = (field.equilibrium(), directions.col_iter().next_back())
    {
        passive = passive.witnessed_by(&vector::plus_scaled(
            &center,
            1.0,
            &direction.iter().copied().collect::<Vec<_>>(),
        ));
    }
    let lyapunov = LyapunovFacts {
        passive,
        exponentially_stable,
        curvature: Check::of(true, 0.0, "f is affine, so its Hessian is #"),
        noise_growth: Check::that(true, "the noise is affine in θ"),
    };
    Ok(FieldFacts { lyapunov: Some(lyapunov), ..facts })
}

/// The `ode` results of a field over this many main weights, and the test of its moving part.
pub(crate) fn describe_ode(field: Option<&AffineField>, weights: usize, test: &HurwitzTest) -> Ode {
    Ode {
        matrix: rows_if_small(weights, || Some(field?.matrix().clone())),
        offset: field.map(|field| field.offset().to_vec()),
        abscissa: Some(test.abscissa).filter(|abscissa| abscissa.is_finite()),
        eigenvalues: Some(test.eigenvalues.clone()),
        negative_definite: match &test.stability {
            Stability::Hurwitz(certificate) if field.is_some() => {
                Some(certificate.negative_definite)
            }
            _ => None,
        },
        growing_direction: None,
    }
}
