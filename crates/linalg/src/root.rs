/// A root of `f` between two (point, value) pairs whose values differ in sign, to the relative `tolerance`.
///
/// This is Chandrupatla's method: inverse quadratic interpolation where the last three values allow it, and else
/// bisection. So `f` may jump, or be infinite.
pub fn find_root<E>(
    mut f: impl FnMut(f64) -> Result<f64, E>,
    mut kept: (f64, f64),
    mut latest: (f64, f64),
    tolerance: f64,
) -> Result<f64, E> {
    const MOST_ITERATIONS: usize = 300;
    let secant = latest.1 / (latest.1 - kept.1);
    // Of the way from the latest point to the kept one.
    let mut share = if secant > 0.0 && secant < 1.0 { secant } else { 0.5 };
    for _ in 0..MOST_ITERATIONS {
        let width = kept.0 - latest.0;
        let least_share = tolerance * latest.0.abs().max(kept.0.abs()) / width.abs() / 2.0;
        if latest.1 == 0.0 || width == 0.0 || least_share >= 0.5 {
            break;
        }
        // Staying clear of the ends lets the last step land beyond the root, which closes the bracket.
        let point = latest.0 + width * share.max(least_share).min(1.0 - least_share);
        let value = f(point)?;
        let dropped = match (value < 0.0) == (latest.1 < 0.0) {
            true => latest,
            false => std::mem::replace(&mut kept, latest),
        };
        latest = (point, value);
        share = interpolated(latest, kept, dropped).unwrap_or(0.5);
    }
    Ok(if kept.1.abs() < latest.1.abs() { kept.0 } else { latest.0 })
}

/// The share of the way from a to b at which the inverse parabola through three points is zero, if it is monotone there.
fn interpolated((a, f_a): (f64, f64), (b, f_b): (f64, f64), (c, f_c): (f64, f64)) -> Option<f64> {
    let xi = (a - b) / (c - b);
    let phi = (f_a - f_b) / (f_c - f_b);
    let toward_b = f_a / (f_b - f_a) * f_c / (f_b - f_c);
    let toward_c = f_a / (f_c - f_a) * f_b / (f_c - f_b);
    let is_monotone = phi * phi < xi && (1.0 - phi).powi(2) < 1.0 - xi;
    is_monotone.then(|| toward_b + toward_c * (c - a) / (b - a))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_a_smooth_root_in_few_steps() {
        let mut calls = 0;
        let square = |x: f64| {
            calls += 1;
            Ok::<_, ()>(x * x - 2.0)
        };
        let root = find_root(square, (0.0, -2.0), (2.0, 2.0), 1e-14).unwrap();
        assert!((root - std::f64::consts::SQRT_2).abs() < 1e-13);
        assert!(calls <= 9, "{calls}");
    }

    #[test]
    fn finds_a_jump() {
        let jump = |x| Ok::<_, ()>(if x < 0.3 { -1e-9 } else { f64::INFINITY });
        let root = find_root(jump, (0.0, -1e-9), (1.0, f64::INFINITY), 1e-12).unwrap();
        assert!((root - 0.3).abs() < 1e-11);
    }
}
