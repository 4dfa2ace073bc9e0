use meanpath_analysis::text::number;

/// Data beyond this position is off the chart, so that the width of an axis is finite.
const FARTHEST: f64 = 1e300;

/// One axis of a [`Plot`](super::Plot).
#[derive(Clone, Debug, PartialEq)]
pub struct Axis {
    pub(super) label: String,
    is_logarithmic: bool,
    limits: Option<(f64, f64)>,
    /// For an axis of categories: the name at 0, 1, 2, …
    names: Vec<String>,
}

impl Axis {
    /// A linear axis that fits the data.
    pub fn linear(label: impl Into<String>) -> Self {
        Self { label: label.into(), is_logarithmic: false, limits: None, names: Vec::new() }
    }

    /// A logarithmic axis that fits the data.
    pub fn log(label: impl Into<String>) -> Self {
        Self { is_logarithmic: true, ..Self::linear(label) }
    }

    /// An axis on which 0, 1, 2, … have these names.
    pub fn named(label: impl Into<String>, names: Vec<String>) -> Self {
        Self { limits: Some((-0.5, names.len() as f64 - 0.5)), names, ..Self::linear(label) }
    }

    /// The same axis between fixed limits.
    pub fn within(self, low: f64, high: f64) -> Self {
        Self { limits: Some((low, high)), ..self }
    }

    /// Where a value lies, in even units; not finite if it cannot be shown.
    pub(super) fn position(&self, value: f64) -> f64 {
        if self.is_logarithmic { value.log10() } else { value }
    }

    /// The positions of the two ends, given those of the data.
    pub(super) fn span(&self, positions: impl Iterator<Item = f64>) -> (f64, f64) {
        let fixed = self.limits.map(|(low, high)| (self.position(low), self.position(high)));
        if let Some(fixed) = fixed.filter(|(low, high)| low < high && (high - low).is_finite()) {
            return fixed;
        }
        let (low, high) = positions.fold((f64::MAX, f64::MIN), |(low, high), position| {
            (low.min(position), high.max(position))
        });
        let within_reach = |position: f64| position.clamp(-FARTHEST, FARTHEST);
        let (low, high) =
            if low <= high { (within_reach(low), within_reach(high)) } else { (0.0, 1.0) };
        let least =
            if self.is_logarithmic { 0.01 } else { (1e-3 * high.abs().max(low.abs())).max(1e-300) };
        let margin = if high - low < least {
            (50.0 * least).max(if high == 0.0 { 1.0 } else { 0.0 })
        } else {
            0.04 * (high - low)
        };
        (low - margin, high + margin)
    }

    /// Round positions within a span.
    pub(super) fn ticks(&self, (low, high): (f64, f64)) -> Vec<f64> {
        let multiples = |step: f64, low: f64, high: f64| {
            ((low / step).ceil() as i64..=(high / step).floor() as i64)
                .map(move |i| i as f64 * step)
        };
        let inside = |position: &f64| (low..=high).contains(position);
        match high - low {
            width if !self.names.is_empty() => {
                multiples(round_step(width / 16.0).ceil(), low, high).collect()
            }
            width if !self.is_logarithmic => {
                multiples(round_step(width / 7.0), low, high).collect()
            }
            width if width > 2.2 => multiples(round_step(width / 8.0).ceil(), low, high).collect(),
            width if width > 0.9 => multiples(1.0, low - 1.0, high)
                .flat_map(|decade| [1.0, 2.0, 5.0_f64].map(|m| decade + m.log10()))
                .filter(inside)
                .collect(),
            _ => {
                let (low, high) = (10_f64.powf(low), 10_f64.powf(high));
                multiples(round_step((high - low) / 7.0), low, high).map(f64::log10).collect()
            }
        }
    }

    pub(super) fn tick_label(&self, position: f64) -> String {
        const RAISED: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];
        let raised = |c: char| c.to_digit(10).map_or('⁻', |digit| RAISED[digit as usize]);
        match self.names.get(position.round() as usize) {
            Some(name) => name.chars().take(9).collect(),
            None if self.is_logarithmic
                && position.fract() == 0.0
                && !(-2.0..=3.0).contains(&position) =>
            {
                format!("10{}", position.to_string().chars().map(raised).collect::<String>())
            }
            None => number(if self.is_logarithmic { 10_f64.powf(position) } else { position })
                .replace('-', "−"),
        }
    }
}

/// The least of 1, 2 and 5 times a power of ten that is at least `rough`.
fn round_step(rough: f64) -> f64 {
    let unit = 10_f64.powf(rough.log10().floor());
    [1.0, 2.0, 5.0]
        .map(|multiple| multiple * unit)
        .into_iter()
        .find(|&step| step >= rough)
        .unwrap_or(10.0 * unit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_rises_and_is_finite_wherever_the_data_lies() {
        let extremes = [f64::MIN, -1e305, -1.0, 0.0, 5e-324, 1e305, f64::MAX];
        for first in extremes {
            for second in extremes {
                let (low, high) = Axis::linear("x").span([first, second].into_iter());
                assert!(low < high && (high - low).is_finite(), "{first}, {second}");
            }
        }
    }
}
