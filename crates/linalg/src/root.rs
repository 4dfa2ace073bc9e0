/// A root of `f` between two (point, value) pairs whose values differ in sign, to the relative
/// `tolerance`, by false position with the Illinois rule. An infinite value halves the bracket.
pub fn find_root<E>(
    mut f: impl FnMut(f64) -> Result<f64, E>,
    mut kept: (f64, f64),
    mut latest: (f64, f64),
    tolerance: f64,
) -> Result<f64, E> {
    for iteration in 1..=300 {
        let width = latest.0 - kept.0;
        if latest.1 == 0.0 || width.abs() <= tolerance * latest.0.abs().max(kept.0.abs()) {
            break;
        }
        let secant = latest.1 / (latest.1 - kept.1);
        // An occasional plain bisection bounds the work on a function that jumps.
        let share = if secant > 0.0 && secant < 1.0 && iteration % 5 != 0 { secant } else { 0.5 };
        let point = latest.0 - share * width;
        let value = f(point)?;
        if (value < 0.0) == (latest.1 < 0.0) {
            kept.1 /= 2.0;
        } else {
            kept = latest;
        }
        latest = (point, value);
    }
    Ok(latest.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_smooth_roots_and_jumps() {
        let root = find_root::<()>(|x| Ok(x * x - 2.0), (0.0, -2.0), (2.0, 2.0), 1e-14).unwrap();
        assert!((root - std::f64::consts::SQRT_2).abs() < 1e-13);
        let jump = |x| Ok::<_, ()>(if x < 0.3 { -1e-9 } else { f64::INFINITY });
        let root = find_root(jump, (0.0, -1e-9), (1.0, f64::INFINITY), 1e-12).unwrap();
        assert!((root - 0.3).abs() < 1e-11);
    }
}
