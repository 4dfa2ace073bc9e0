use super::Check;
use crate::Theorem;

/// With finite noise and a constant step, the second moments obey a linear recursion of their own.
pub(crate) fn mean_square_stability(is_stable: bool, step: f64) -> Theorem {
    let detail = match is_stable {
        true => "at step #, X = LX + I has a positive definite solution",
        false => "at step #, the solution of X = LX + I is not positive definite",
    };
    let radius = Check::of(is_stable, step, detail)
        .named("The moment operator L has spectral radius below 1");
    Theorem::new("Hu and Syed (2019)", vec![radius])
}
