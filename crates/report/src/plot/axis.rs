use meanpath_experiment::AxisRequest;
use serde::Serialize;

/// Data beyond this size is off the chart, so that the width of an axis is finite.
const FARTHEST: f64 = 1e300;

/// One axis of a [`Plot`](super::Plot).
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Axis {
    pub(super) label: String,
    pub(super) is_logarithmic: bool,
    limits: Option<(f64, f64)>,
    /// For an axis of categories: the name at 0, 1, 2, …
    pub(super) names: Vec<String>,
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

    /// The same with all that a user has asked of it.
    pub(crate) fn adjusted(self, request: &AxisRequest) -> Self {
        let is_logarithmic = request.is_logarithmic.unwrap_or(self.is_logarithmic);
        let limits = request.limits.map(<(f64, f64)>::from);
        // An axis that is to reach 0 cannot be logarithmic.
        let is_logarithmic = is_logarithmic && limits.is_none_or(|(low, _)| low > 0.0);
        let label = request.label.clone().unwrap_or(self.label);
        Self { label, is_logarithmic, limits: limits.or(self.limits), ..self }
    }

    /// Whether it is logarithmic.
    pub fn is_logarithmic(&self) -> bool {
        self.is_logarithmic
    }

    /// Its ends, if they are fixed.
    pub fn limits(&self) -> Option<(f64, f64)> {
        self.limits
    }

    pub(super) fn can_show(&self, value: f64) -> bool {
        value.is_finite() && (value > 0.0 || !self.is_logarithmic)
    }

    /// Its ends, given the data.
    pub(super) fn ends(&self, values: impl Iterator<Item = f64>) -> [f64; 2] {
        let least = if self.is_logarithmic { FARTHEST.recip() } else { -FARTHEST };
        let within_reach = |value: f64| value.clamp(least, FARTHEST);
        if let Some((low, high)) = self.limits.filter(|(low, _)| self.can_show(*low))
            && within_reach(high) - within_reach(low) > 1e-9 * within_reach(low).abs() + 1e-300
        {
            return [low, high].map(within_reach);
        }
        let (low, high) = values
            .filter(|&value| least < value && value < FARTHEST)
            .fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
        let (low, high) = if low <= high { (low, high) } else { (1.0, 1.0) };
        if self.is_logarithmic {
            let margin = (0.04 * (high.ln() - low.ln())).exp().max(1.02);
            return [(low / margin).max(0.5 * least), (high * margin).min(2.0 * FARTHEST)];
        }
        let narrowest = (1e-3 * high.abs().max(low.abs())).max(1e-300);
        let margin = match high - low < narrowest {
            true => (50.0 * narrowest).max(f64::from(high == 0.0)),
            false => 0.04 * (high - low),
        };
        [low - margin, high + margin]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_rises_and_is_finite_wherever_the_data_lies() {
        let extremes = [f64::MIN, -1e305, -1.0, 0.0, 5e-324, 1e305, f64::MAX];
        for first in extremes {
            for second in extremes {
                for axis in
                    [Axis::linear("x"), Axis::log("x"), Axis::log("x").within(first, second)]
                {
                    let [low, high] =
                        axis.ends([first, second].into_iter().filter(|&x| axis.can_show(x)));
                    assert!(
                        low < high && (high - low).is_finite() && axis.can_show(low),
                        "{first}, {second}"
                    );
                }
            }
        }
    }
}
