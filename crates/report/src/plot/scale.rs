//! An axis as kuva gets it. Its arithmetic suits numbers near 1, and errors range from 10⁻³⁰ to overflow.

use super::Axis;

/// With fewer decades than the first, a logarithmic axis has too few round numbers. With more than the second, too many.
const DECADES: [f64; 2] = [0.7, 2.2];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Spacing {
    /// Values over a power of ten, on a linear axis.
    Even,
    /// The same on a logarithmic one.
    Ratios,
    /// Their exponents, on a linear axis.
    Exponents,
}

#[derive(Clone)]
pub(super) struct Scale {
    pub(super) spacing: Spacing,
    /// As positions.
    pub(super) ends: [f64; 2],
    /// That of the power of ten.
    exponent: i32,
    /// Whether its numbers are short enough to be written out.
    is_plain: bool,
    names: Vec<String>,
}

impl Scale {
    pub(super) fn new(axis: &Axis, [low, high]: [f64; 2]) -> Self {
        let (decades, largest) = (high.log10() - low.log10(), low.abs().max(high.abs()));
        let (spacing, unit) = match axis.is_logarithmic {
            true if decades > DECADES[1] => (Spacing::Exponents, 1.0),
            true if decades > DECADES[0] => (Spacing::Ratios, low),
            _ if axis.names.is_empty() => (Spacing::Even, largest),
            _ => (Spacing::Even, 1.0),
        };
        let is_plain = unit >= 1e-3 && largest < 1e6;
        let (exponent, names) = (unit.log10().floor() as i32, axis.names.clone());
        let scale = Self { spacing, ends: [0.0; 2], exponent, is_plain, names };
        Self { ends: [low, high].map(|end| scale.unbounded(end)), ..scale }
    }

    fn unbounded(&self, value: f64) -> f64 {
        match self.spacing {
            Spacing::Exponents => value.log10(),
            Spacing::Even | Spacing::Ratios => value / 10_f64.powi(self.exponent),
        }
    }

    /// That of a value, but no farther out than `reach` lengths of the axis.
    pub(super) fn position(&self, value: f64, reach: f64) -> f64 {
        let ([low, high], position) = (self.ends, self.unbounded(value));
        position.clamp(low - reach * (high - low), high + reach * (high - low))
    }

    /// The distance between ticks, where those must be whole numbers.
    pub(super) fn whole_step(&self) -> Option<f64> {
        let most = match self.spacing {
            Spacing::Exponents => 7.0,
            _ if self.names.is_empty() => return None,
            _ => 12.0,
        };
        Some(((self.ends[1] - self.ends[0]) / most).ceil().max(1.0))
    }

    pub(super) fn label(&self, position: f64) -> String {
        let rounded = |value: f64| {
            format!("{value:.9e}").parse::<f64>().unwrap_or(value).to_string().replace('-', "−")
        };
        match self.names.get(position.round() as usize) {
            Some(name) => name.chars().take(9).collect(),
            None if self.spacing == Spacing::Exponents => power_of_ten(position.round() as i32),
            None if position.abs() < 1e-12 => "0".to_owned(),
            None if self.is_plain => rounded(position * 10_f64.powi(self.exponent)),
            None => {
                let more = if self.spacing == Spacing::Ratios {
                    (position.log10() + 1e-9) as i32
                } else {
                    0
                };
                format!(
                    "{}×{}",
                    rounded(position / 10_f64.powi(more)),
                    power_of_ten(self.exponent + more)
                )
            }
        }
    }
}

fn power_of_ten(exponent: i32) -> String {
    const RAISED: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];
    let raised = |c: char| c.to_digit(10).map_or('⁻', |digit| RAISED[digit as usize]);
    format!("10{}", String::from_iter(exponent.to_string().chars().map(raised)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_numbers_of_an_axis_are_in_one_style() {
        for (axis, values, labels) in [
            (Axis::linear("x"), [-0.3, 0.0, 0.1], ["−0.3", "0", "0.1"]),
            (Axis::linear("x"), [0.0, 5e6, 1e7], ["0", "0.5×10⁷", "1×10⁷"]),
            (Axis::log("x"), [0.02, 0.1, 2.0], ["0.02", "0.1", "2"]),
            (Axis::log("x"), [2e-20, 1e-19, 5e-19], ["2×10⁻²⁰", "1×10⁻¹⁹", "5×10⁻¹⁹"]),
            (Axis::log("x"), [1e-30, 1.0, 100.0], ["10⁻³⁰", "10⁰", "10²"]),
        ] {
            let scale = Scale::new(&axis, [values[0], values[2]]);
            assert_eq!(values.map(|value| scale.label(scale.position(value, 0.0))), labels);
        }
    }
}
