//! What the theorems of the ODE method ask of a field, whatever its structure.

use crate::fact::Fact;

#[derive(Clone, Debug)]
pub(crate) struct Regularity {
    /// H is Lipschitz, with a constant of finite mean.
    pub(crate) lipschitz: Fact,
    /// |H| is at most a multiple of 1 + |x|.
    pub(crate) grows_linearly: Fact,
    /// H_c tends to an H_∞.
    pub(crate) has_limit_at_infinity: Fact,
    /// 0 attracts every solution of the ODE at infinity.
    pub(crate) stable_at_infinity: Fact,
    /// What only the theorems for martingale noise ask, if they are to be tried.
    pub(crate) lyapunov: Option<LyapunovFacts>,
}

#[derive(Clone, Debug)]
pub(crate) struct LyapunovFacts {
    /// u·h < 0, where u = x − x*.
    pub(crate) passive: Fact,
    /// |s(t) − x*| ≤ μ|u|e^(−γt).
    pub(crate) exponentially_stable: Fact,
    /// That μ and γ.
    pub(crate) decay: Option<(f64, f64)>,
    /// h is twice continuously differentiable, and |∇²hᵢ||u| is bounded.
    pub(crate) curvature: Fact,
    /// The variance of the noise is at most a multiple of 1 + |x|².
    pub(crate) noise_growth: Fact,
}

impl Regularity {
    /// The facts of an H that is a positively homogeneous, Lipschitz function of x plus a term
    /// without x. Then H_c − H_∞ is that term over c, and one test covers h and h_∞.
    pub(crate) fn homogeneous(lipschitz: Fact, offset_norm: f64, stable: Fact) -> Self {
        let label = "H_c − H_∞ = b(y)/c, so L_b = 0; |E b| =";
        Self {
            grows_linearly: lipschitz.clone(),
            lipschitz,
            has_limit_at_infinity: Fact::computed(true, label, offset_norm),
            stable_at_infinity: stable,
            lyapunov: None,
        }
    }
}
