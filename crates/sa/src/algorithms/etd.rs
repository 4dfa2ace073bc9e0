use crate::rule::*;

/// Emphatic TD(λ) (Sutton, Mahmood and White 2016). Within an episode, `beta` takes the place of
/// the discount in the follow-on trace F.
pub fn etd(lambda: impl Into<Setting>, interest: impl Into<Setting>, beta: Option<f64>) -> Rule {
    let lambda = Scalar::setting("lambda", lambda);
    let interest = Scalar::setting("interest", interest);
    let discount = beta.map_or(GAMMA, |beta| Scalar::setting("beta", beta) * CONTINUES);
    let emphasis = lambda.clone() * interest.clone() + (1.0 - lambda.clone()) * F;
    Rule::new(RHO * DELTA * E).trace(F, discount * RHO, interest).trace(
        E,
        lambda * GAMMA * RHO,
        emphasis * PHI,
    )
}
