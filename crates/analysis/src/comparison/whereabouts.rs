//! Where the runs are, against where the verdict and the forecast put them.

use meanpath_linalg::vector;
use meanpath_sa::{Settings, Summary};

use super::TOLERANCE;
use crate::stored::{ExpectedDistance, ExpectedGrowth, Precision};
use crate::text::number;
use crate::{Agreement, Analysis, Basis, Comparison, Verdict};

/// The roundings of a long run add up to about this share of the weights.
const ROUNDING: f64 = 1e-11;
/// Weights have grown if they are so many times their resting size. Growth that is forecast to
/// be this many times more cannot be missed.
const GROWN: f64 = 10.0;
const UNMISSABLE: f64 = 1e3;
/// The factor by which luck in the first steps can change what is left of the start.
const PACE: f64 = 100.0;
/// Fewer runs than this have no median to speak of.
const FEW_RUNS: usize = 5;

/// The distances of the runs from the point that they should end at or around.
pub(super) struct Whereabouts<'a> {
    expected: Option<&'a ExpectedDistance>,
    runs: usize,
    /// That of the start, of the median run, and of the mean of the runs.
    first: f64,
    median: f64,
    of_mean: f64,
    /// The root mean square distance of the runs from their own mean.
    spread: f64,
    /// What the center's own error and rounding can account for.
    floor: f64,
}

impl<'a> Whereabouts<'a> {
    pub(super) fn of(
        analysis: &'a Analysis,
        summary: &Summary,
        settings: &Settings,
    ) -> Option<Self> {
        let expected = analysis.forecast.distance.as_ref();
        let center = analysis.limit.as_ref().or(expected.map(|expected| &expected.center))?;
        if !matches!(analysis.verdict, Verdict::Converges | Verdict::Fluctuates)
            || summary.last.is_empty()
        {
            return None;
        }
        let squares =
            summary.last.iter().map(|weights| vector::distance(weights, &summary.mean).powi(2));
        let first = vector::distance(&settings.start(center.len()), center);
        Some(Self {
            expected,
            runs: summary.last.len(),
            first,
            median: vector::median(
                summary.last.iter().map(|weights| vector::distance(weights, center)),
            ),
            of_mean: vector::distance(&summary.mean, center),
            spread: (squares.sum::<f64>() / summary.last.len() as f64).sqrt(),
            floor: expected.map_or(0.0, |expected| expected.center_error)
                + ROUNDING * (vector::norm(center) + first),
        })
    }

    fn are_as_forecast(&self, expected: &ExpectedDistance) -> bool {
        self.are_within(expected, 0.0)
    }

    /// Whether the runs are no further out than the forecast allows, with some leeway added.
    fn are_within(&self, expected: &ExpectedDistance, leeway: f64) -> bool {
        // What is left of the start falls exponentially, so a forecast may miss half of its exponent.
        let left = (3.0 * expected.bias).max((expected.bias * expected.first).sqrt())
            + self.floor
            + leeway;
        let reach = left + 3.0 * expected.noise.max(expected.median);
        let slack = if self.runs < FEW_RUNS { 3.0 } else { 1.0 };
        match expected.precision {
            // Noise scatters the runs, but leaves their mean where it was.
            Precision::Close if self.runs >= FEW_RUNS => {
                let scatter =
                    self.spread.max(expected.noise) * (1.0 + TOLERANCE / (self.runs as f64).sqrt());
                self.median <= reach && self.of_mean <= left + scatter
            }
            Precision::Close => self.median <= slack * reach,
            Precision::Rough | Precision::Loose => self.median <= 3.0 * slack * reach,
        }
    }

    /// Whether a miss may be one of the pace alone, which is no ground against runs that are all but there.
    fn may_be_pace(&self, expected: &ExpectedDistance) -> bool {
        expected.precision == Precision::Rough
            || self.median < PACE * expected.bias
            || (self.median < PACE * expected.median && self.are_within(expected, expected.leeway))
    }

    /// What it means if a prediction for the long run is off.
    pub(super) fn excuse(&self) -> Agreement {
        match self.expected {
            Some(expected) if expected.precision == Precision::Loose => Agreement::Inconclusive,
            Some(expected) if !expected.is_relaxed && self.are_as_forecast(expected) => {
                Agreement::TooEarly
            }
            Some(_) => Agreement::Differs,
            None => Agreement::Inconclusive,
        }
    }

    pub(super) fn limit(&self) -> Comparison {
        let mut detail = format!("the median run is {} from the limit", number(self.median));
        let settled = self.expected.map_or(self.first / 10.0, |expected| expected.settled);
        let has_settled = self.median <= settled + self.floor;
        let agreement = match self.expected {
            Some(expected) => {
                detail += &format!(", against a forecast of {}", number(expected.median));
                match (self.are_as_forecast(expected), has_settled) {
                    (true, true) => Agreement::Agrees,
                    (true, false) if expected.median > settled / 3.0 => Agreement::TooEarly,
                    (true, false) => Agreement::Inconclusive,
                    (false, _) if expected.precision == Precision::Loose => Agreement::Inconclusive,
                    (false, true) if self.may_be_pace(expected) => Agreement::Inconclusive,
                    (false, _) => Agreement::Differs,
                }
            }
            None if has_settled => Agreement::Agrees,
            None => Agreement::Inconclusive,
        };
        match self.expected {
            Some(expected)
                if agreement == Agreement::Differs
                    && self.are_within(expected, expected.leeway) =>
            {
                Comparison::new(
                    "limit",
                    agreement,
                    detail + "; steps of this size can account for that",
                )
            }
            _ => Comparison::new("limit", agreement, detail).of_the_verdict(),
        }
    }

    /// The forecast steps to settle, against whether the runs have done so.
    pub(super) fn settling(&self, forecast: f64, steps: f64) -> Option<Comparison> {
        /// The factor by which the steps, and the distance, must both be off.
        const CLEARLY: f64 = 3.0;
        let expected = self.expected?;
        let settled = expected.settled + self.floor;
        let is_late = steps > CLEARLY * forecast && self.median > CLEARLY * settled;
        let is_early = CLEARLY * steps < forecast && CLEARLY * self.median < settled;
        let agreement = if (steps >= forecast) == (self.median <= settled) {
            Agreement::Agrees
        } else if (is_late || is_early)
            && expected.precision < Precision::Loose
            && self.runs >= FEW_RUNS
        {
            Agreement::Differs
        } else {
            Agreement::Inconclusive
        };
        let [forecast, settled, median] = [forecast, settled, self.median].map(number);
        let detail = format!(
            "the runs should come within {settled} after {forecast} steps, and their median ends at {median}"
        );
        Some(Comparison::new("steps to settle", agreement, detail))
    }
}

/// Runs that should grow.
pub(super) fn growth(analysis: &Analysis, summary: &Summary) -> Comparison {
    if summary.diverged > 0 {
        return Comparison::new(
            "growth",
            Agreement::Agrees,
            format!("{} runs overflowed", summary.diverged),
        );
    }
    let largest = vector::max(summary.last.iter().map(|weights| vector::norm(weights)));
    let mut detail = format!("the largest norm of a run is {}", number(largest));
    let Some(ExpectedGrowth { base, size }) = analysis.forecast.growth else {
        return Comparison::new("growth", Agreement::Inconclusive, detail);
    };
    detail += &format!(", beside {} for the start and the equilibrium", number(base));
    detail += &size.map(|size| format!(" and a forecast of {}", number(size))).unwrap_or_default();
    let agreement = match size {
        _ if largest > GROWN * base => Agreement::Agrees,
        Some(size) if size > UNMISSABLE * GROWN * base && summary.last.len() >= FEW_RUNS => {
            Agreement::Differs
        }
        Some(size) if size <= GROWN * GROWN * base => Agreement::TooEarly,
        _ => Agreement::Inconclusive,
    };
    Comparison::new("growth", agreement, detail).of_the_verdict()
}

/// Runs that should have stayed bounded. A theorem allows for any size on the way, so an overflow is
/// held against it only where the steps cannot be to blame.
pub(super) fn overflow(analysis: &Analysis, summary: &Summary) -> Option<Comparison> {
    if summary.diverged == 0 {
        return None;
    }
    if analysis.forecast.distance.as_ref().is_some_and(|expected| expected.median == f64::INFINITY)
    {
        let detail = format!("{} runs overflowed, as forecast", summary.diverged);
        return Some(Comparison::new("overflow", Agreement::Agrees, detail));
    }
    let is_tame = |expected: &ExpectedDistance| {
        !expected.has_unstable_steps
            && expected.leeway.is_finite()
            && expected.precision == Precision::Close
    };
    let is_inexcusable = analysis.forecast.distance.as_ref().is_some_and(is_tame);
    let cause = if is_inexcusable { "" } else { ", as large first steps can make them" };
    let detail = format!("{} runs overflowed{cause}", summary.diverged);
    let found = Comparison::new("bounded weights", Agreement::Differs, detail);
    Some(if is_inexcusable || analysis.basis != Some(Basis::Proved) {
        found.of_the_verdict()
    } else {
        found
    })
}
