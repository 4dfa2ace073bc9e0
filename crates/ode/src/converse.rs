use std::cell::Cell;

use meanpath_linalg::{dense, find_root, vector};

use crate::{Adaptive, Error, FnField, Stop, VectorField, check_dimension};

const TOO_SLOW: meanpath_linalg::Error =
    meanpath_linalg::Error::NoConvergence("the flow of the Lyapunov function");

/// The converse Lyapunov function of a globally exponentially stable equilibrium θ*:
///
/// V(θ) = ∫₀ᵀ e^(κτ) |s(τ, θ) − θ*|² dτ, where s is the flow of the field.
///
/// ```
/// use meanpath_ode::{ConverseLyapunov, FnField};
///
/// let field = FnField::new(1, |x: &[f64], f: &mut [f64]| f[0] = -2.0 * x[0] - x[0].sin());
/// let v = ConverseLyapunov::new(&field, vec![0.0], 1.0, 1.0)?;
/// assert!(v.value(&[3.0])? > 0.0 && v.derivative(&[3.0])? < 0.0);
/// # Ok::<(), meanpath_ode::Error>(())
/// ```
pub struct ConverseLyapunov<'a> {
    field: &'a dyn VectorField,
    center: Vec<f64>,
    kappa: f64,
    horizon: f64,
    /// How many more values of the field may be taken.
    allowance: Cell<f64>,
}

/// Constants with c₁|u|² ≤ V ≤ c₂|u|², V̇ ≤ −c₃|u|² and |∇²V| ≤ 2M at some points, where u = θ − θ*.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    /// c₁.
    pub c1: f64,
    /// c₂.
    pub c2: f64,
    /// c₃.
    pub c3: f64,
    /// M.
    pub m: f64,
}

impl<'a> ConverseLyapunov<'a> {
    /// V for a flow with |s(t, θ) − θ*| ≤ μ|u|e^(−γt). It takes κ = γ/2, and the T at which
    /// μe^(−(γ − κ)T) is 1/2, which is safely past the least allowed.
    pub fn new(
        field: &'a dyn VectorField,
        center: Vec<f64>,
        mu: f64,
        gamma: f64,
    ) -> Result<Self, Error> {
        Self::with(field, center, gamma / 2.0, (2.0 * mu.max(1.0)).ln() / (gamma / 2.0))
    }

    /// V for a κ and a T of your choice.
    pub fn with(
        field: &'a dyn VectorField,
        center: Vec<f64>,
        kappa: f64,
        horizon: f64,
    ) -> Result<Self, Error> {
        check_dimension(field.dimension(), &center)?;
        match [("κ", kappa), ("T", horizon)]
            .into_iter()
            .find(|(_, value)| !(*value > 0.0 && value.is_finite()))
        {
            Some((name, value)) => {
                Err(Error::OutOfRange { name, range: "positive and finite", value })
            }
            None => Ok(Self { field, center, kappa, horizon, allowance: f64::INFINITY.into() }),
        }
    }

    /// The same V, which fails once it has taken about so many values of the field in all.
    pub fn allowed(self, evaluations: f64) -> Self {
        Self { allowance: evaluations.into(), ..self }
    }

    /// κ.
    pub fn kappa(&self) -> f64 {
        self.kappa
    }

    /// T.
    pub fn horizon(&self) -> f64 {
        self.horizon
    }

    /// V(θ).
    pub fn value(&self, theta: &[f64]) -> Result<f64, Error> {
        Ok(self.integrate(theta, false)?.value)
    }

    /// ∇V(θ).
    pub fn gradient(&self, theta: &[f64]) -> Result<Vec<f64>, Error> {
        Ok(self.integrate(theta, true)?.gradient)
    }

    /// V̇ = e^(κT)|s(T, θ) − θ*|² − |u|² − κV.
    pub fn derivative(&self, theta: &[f64]) -> Result<f64, Error> {
        let Integrals { value, last_square, .. } = self.integrate(theta, false)?;
        Ok(last_square - vector::distance(theta, &self.center).powi(2) - self.kappa * value)
    }

    /// The tightest constants at these points, none of which may be θ*.
    pub fn bounds(&self, points: &[Vec<f64>]) -> Result<Bounds, Error> {
        let mut bounds = Bounds { c1: f64::INFINITY, c2: 0.0, c3: f64::INFINITY, m: 0.0 };
        for theta in points {
            let size = vector::distance(theta, &self.center);
            let column = |axis: usize| {
                let beside = |sign: f64| {
                    self.gradient(&vector::plus_scaled(
                        theta,
                        sign * 1e-3 * size,
                        &vector::unit(theta.len(), axis),
                    ))
                };
                Ok(vector::scaled(500.0 / size, &vector::difference(&beside(1.0)?, &beside(-1.0)?)))
            };
            let hessian = dense::from_columns(
                &(0..theta.len()).map(column).collect::<Result<Vec<_>, Error>>()?,
            );
            let (value, fall) =
                (self.value(theta)? / (size * size), -self.derivative(theta)? / (size * size));
            let Bounds { c1, c2, c3, m } = bounds;
            bounds = Bounds {
                c1: c1.min(value),
                c2: c2.max(value),
                c3: c3.min(fall),
                m: m.max(dense::spectral_norm(&hessian)? / 2.0),
            };
        }
        Ok(bounds)
    }

    /// A point on the ray from θ* along `direction` at which V has this positive level.
    pub fn level_point(&self, direction: &[f64], level: f64) -> Result<Vec<f64>, Error> {
        let point =
            |log_radius: f64| vector::plus_scaled(&self.center, log_radius.exp(), direction);
        // V is about quadratic, so its logarithm is about linear in that of the radius.
        let excess =
            |log_radius: f64| Ok::<_, Error>((self.value(&point(log_radius))? / level).ln());
        let guess = -excess(0.0)? / 2.0;
        let shifted = |offset: f64| excess(guess + offset - 10.0);
        Ok(point(
            guess - 10.0 + find_root(shifted, (8.0, shifted(8.0)?), (12.0, shifted(12.0)?), 1e-5)?,
        ))
    }

    /// Integrates the flow, with its sensitivity Φ = ∂s/∂θ if the gradient 2∫e^(κτ)Φᵀu is wanted.
    ///
    /// The state is y = e^(κτ/2)u/|u₀| and Ψ = e^(κτ/2)Φ, so that all of it is of size about 1.
    fn integrate(&self, theta: &[f64], with_gradient: bool) -> Result<Integrals, Error> {
        check_dimension(self.center.len(), theta)?;
        if self.allowance.get() <= 0.0 {
            return Err(TOO_SLOW.into());
        }
        let (n, u) = (theta.len(), vector::difference(theta, &self.center));
        let (size, columns) =
            (vector::norm(&u).max(f64::MIN_POSITIVE), if with_gradient { n } else { 0 });
        // The layout: τ/T, V, y, then for each column of Ψ that column and its entry of ∇V.
        let augmented =
            FnField::new(2 + n + columns * (n + 1), |state: &[f64], rate: &mut [f64]| {
                self.allowance.set(self.allowance.get() - 1.0 - columns as f64);
                let (y, unit) =
                    (&state[2..2 + n], size * (-self.kappa / 2.0 * state[0] * self.horizon).exp());
                let point = vector::plus_scaled(&self.center, unit, y);
                (rate[0], rate[1]) = (self.horizon.recip(), vector::dot(y, y));
                rate[2..2 + n].copy_from_slice(&vector::plus_scaled(
                    &vector::scaled(unit.recip(), &self.field.at(&point)),
                    self.kappa / 2.0,
                    y,
                ));
                let jacobian = with_gradient
                    .then(|| dense::shifted(&self.field.jacobian(&point), self.kappa / 2.0));
                for ((column, rate), jacobian) in state[2 + n..]
                    .chunks(n + 1)
                    .zip(rate[2 + n..].chunks_mut(n + 1))
                    .zip(jacobian.iter().cycle())
                {
                    rate[..n].copy_from_slice(&dense::apply(jacobian, &column[..n]));
                    rate[n] = 2.0 * vector::dot(&column[..n], y);
                }
            });
        let sensitivity = (0..columns).flat_map(|column| vector::unit(n + 1, column));
        let start: Vec<f64> = [0.0, 0.0]
            .into_iter()
            .chain(vector::scaled(size.recip(), &u))
            .chain(sensitivity)
            .collect();
        let solution = Adaptive::default().solve(&augmented, &start, self.horizon)?;
        if solution.stop != Stop::Finished {
            return Err(TOO_SLOW.into());
        }
        let (end, square) = (solution.end(), size * size);
        let gradient = end[2 + n..].chunks(n + 1).map(|column| size * column[n]).collect();
        Ok(Integrals {
            value: square * end[1],
            last_square: square * vector::norm(&end[2..2 + n]).powi(2),
            gradient,
        })
    }
}

struct Integrals {
    value: f64,
    /// e^(κT)|s(T, θ) − θ*|².
    last_square: f64,
    gradient: Vec<f64>,
}

#[cfg(test)]
mod tests {
    use meanpath_linalg::{Matrix, exponential, solve_lyapunov};

    use super::*;
    use crate::AffineField;

    #[test]
    fn for_an_affine_field_it_is_the_quadratic_form_of_a_lyapunov_equation() {
        let (a, center) = (dense::from_rows(&[[-1.0, 10.0], [0.0, -1.0]]), vec![3.0, -2.0]);
        let field =
            AffineField::new(a.clone(), vector::scaled(-1.0, &dense::apply(&a, &center))).unwrap();
        let v = ConverseLyapunov::new(&field, center.clone(), 8.0, 0.5).unwrap();

        // With B = A + κ/2, the matrix P = ∫ e^(Bᵀτ)e^(Bτ) dτ has BᵀP + PB = e^(BᵀT)e^(BT) − I.
        let b = dense::shifted(&a, v.kappa() / 2.0);
        let last = exponential(&(&b * v.horizon())).unwrap();
        let p = solve_lyapunov(
            &b.transpose().to_owned(),
            &(Matrix::identity(2, 2) - last.transpose() * &last),
        )
        .unwrap();
        let around: Vec<_> = (0..180)
            .map(|i| f64::from(i).to_radians().sin_cos())
            .map(|(sin, cos)| vec![3.0 + sin, cos - 2.0])
            .collect();
        for theta in around.iter().step_by(30) {
            let u = vector::difference(theta, &center);
            let gradient = vector::scaled(2.0, &dense::apply(&p, &u));
            assert!((v.value(theta).unwrap() / dense::quadratic_form(&p, &u) - 1.0).abs() < 1e-7);
            assert!(vector::distance(&v.gradient(theta).unwrap(), &gradient) < 1e-6);
            assert!(
                (v.derivative(theta).unwrap() - vector::dot(&gradient, &field.at(theta))).abs()
                    < 1e-6
            );
            assert!((v.value(&v.level_point(&u, 7.0).unwrap()).unwrap() - 7.0).abs() < 1e-2);
        }
        let (bounds, (least, largest)) =
            (v.bounds(&around).unwrap(), dense::quadratic_range(&p).unwrap());
        assert!((bounds.c1 / least - 1.0).abs() < 0.02 && (bounds.c2 / largest - 1.0).abs() < 1e-3);
        assert!((bounds.m / largest - 1.0).abs() < 1e-4 && bounds.c3 > 0.75);
    }
}
