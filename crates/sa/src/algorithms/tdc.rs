use crate::rule::*;

/// TD with gradient correction (Sutton and others 2009), with a trace.
pub fn tdc(lambda: impl Into<Setting>) -> Rule {
    tdc_with(lambda.into(), regression())
}

/// TDC with regularized corrections (Ghiassian and others 2020): ν also decays at the rate `beta`.
pub fn tdrc(lambda: impl Into<Setting>, beta: f64) -> Rule {
    tdc_with(lambda.into(), regression() - Scalar::setting("beta", beta) * NU)
}

fn tdc_with(lambda: Setting, secondary_increment: Vector) -> Rule {
    let lambda = Scalar::setting("lambda", lambda);
    let correction = GAMMA * (1.0 - lambda.clone().at_next_state()) * RHO * dot(E, NU) * NEXT_PHI;
    Rule::new(RHO * DELTA * E - correction).secondary(secondary_increment).trace(
        E,
        lambda * GAMMA * RHO,
        PHI,
    )
}

/// Makes φ·ν track the expected TD error.
fn regression() -> Vector {
    RHO * DELTA * E - dot(PHI, NU) * PHI
}
