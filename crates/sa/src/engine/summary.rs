use meanpath_linalg::{Matrix, dense, vector};

use super::recording::RunRecord;
use crate::{Record, Score};

/// The statistics of one case over its runs.
#[derive(Clone, Debug, PartialEq)]
pub struct Summary {
    /// The number of runs that overflowed.
    pub diverged: usize,
    /// The last weights of each other run, in the order of the runs.
    pub last: Vec<Vec<f64>>,
    /// Their mean; empty if every run overflowed.
    pub mean: Vec<f64>,
    /// The mean of the same runs' last entries of x before the main weights.
    pub others: Vec<f64>,
    /// The curves of each gauge.
    pub errors: Vec<Curves>,
    /// Those of an agent's scores.
    pub scores: Vec<ScoreCurves>,
    /// The mean number of steps of a run.
    pub steps: f64,
    /// The number of runs that were given up within an [episode](crate::LONGEST_EPISODE). They keep the weights that they had.
    pub stuck: usize,
    /// The kept weights, by run, checkpoint and weight; NaN once a run has overflowed.
    pub weights: Vec<f64>,
}

/// One error against the checkpoints. A run that has overflowed is left out of the means, and
/// ranks last in the quantiles, which are exact.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Curves {
    /// The mean.
    pub mean: Vec<f64>,
    /// The root of the mean square.
    pub root_mean_square: Vec<f64>,
    /// The median.
    pub median: Vec<f64>,
    /// The 10% quantile.
    pub low: Vec<f64>,
    /// The 90% quantile.
    pub high: Vec<f64>,
    /// The mean over the runs and over steps, or episodes, 1, 2, …
    pub area: f64,
}

/// One score against the checkpoints. A run that has none is left out of the means, and ranks last as −∞.
#[derive(Clone, Debug, PartialEq)]
pub struct ScoreCurves {
    /// Which score.
    pub score: Score,
    /// Its statistics.
    pub curves: Curves,
    /// The standard error of the mean; ∞ if fewer than two runs have a score.
    pub standard_error: Vec<f64>,
    /// The share of the runs that have none.
    pub missing: Vec<f64>,
}

impl Record {
    /// The statistics of these runs.
    pub fn summarize(mut self) -> Summary {
        self.runs.sort_by_key(|run| run.number);
        let gauges = self.runs.first().map_or(0, |run| run.areas.len());
        let errors = (0..gauges).map(|gauge| error_curves(&self.runs, gauge, gauges)).collect();
        let scores = (0..self.scores.len()).map(|index| self.score_curves(index)).collect();
        let weights = self.runs.iter_mut().flat_map(|run| std::mem::take(&mut run.kept)).collect();
        let whole = self.runs.iter().filter(|run| run.last.is_some());
        let others = mean(&whole.map(|run| &run.others).collect::<Vec<_>>());
        let last: Vec<Vec<f64>> = self.runs.iter_mut().filter_map(|run| run.last.take()).collect();
        Summary {
            diverged: self.runs.len() - last.len(),
            mean: mean(&last),
            last,
            others,
            errors,
            scores,
            steps: self.runs.iter().map(|run| run.steps as f64).sum::<f64>()
                / self.runs.len() as f64,
            stuck: self.runs.iter().filter(|run| run.is_stuck).count(),
            weights,
        }
    }

    fn score_curves(&self, index: usize) -> ScoreCurves {
        let mean = |scores: &[f64]| -finite_mean(scores.iter().map(|score| -score)) + 0.0;
        let areas: Vec<f64> = self.runs.iter().map(|run| run.score_areas[index]).collect();
        let curves = Curves { area: mean(&areas), ..Curves::default() };
        let mut found = ScoreCurves {
            score: self.scores[index],
            curves,
            standard_error: Vec::new(),
            missing: Vec::new(),
        };
        for entry in (index..self.runs[0].scores.len()).step_by(self.scores.len()) {
            let mut scores: Vec<f64> = self.runs.iter().map(|run| run.scores[entry]).collect();
            let (center, count) =
                (mean(&scores), scores.iter().filter(|score| score.is_finite()).count() as f64);
            let variance = finite_mean(scores.iter().map(|score| (score - center).powi(2)));
            found.standard_error.push(if count > 1.0 {
                (variance / (count - 1.0)).sqrt()
            } else {
                f64::INFINITY
            });
            found.missing.push(1.0 - count / scores.len() as f64);
            found.curves.push(center, &mut scores);
        }
        found
    }
}

/// Empty if there are no vectors.
fn mean(vectors: &[impl AsRef<[f64]>]) -> Vec<f64> {
    let mut sum = vec![0.0; vectors.first().map_or(0, |first| first.as_ref().len())];
    for entries in vectors {
        vector::add_scaled(&mut sum, 1.0, entries.as_ref());
    }
    sum.into_iter().map(|total| total / vectors.len() as f64).collect()
}

impl Summary {
    /// The sample covariance of the last weights, if two runs or more have any.
    pub fn covariance(&self) -> Option<Matrix> {
        let degrees = self.last.len().checked_sub(1).filter(|&degrees| degrees > 0)?;
        let mut covariance = Matrix::zeros(self.mean.len(), self.mean.len());
        for deviation in self.last.iter().map(|weights| vector::difference(weights, &self.mean)) {
            dense::add_outer(&mut covariance, 1.0 / degrees as f64, &deviation, &deviation);
        }
        Some(dense::symmetric_part(&covariance))
    }
}

fn error_curves(runs: &[RunRecord], gauge: usize, gauges: usize) -> Curves {
    let mut curves =
        Curves { area: finite_mean(runs.iter().map(|run| run.areas[gauge])), ..Curves::default() };
    for index in (gauge..runs[0].errors.len()).step_by(gauges) {
        let mut errors: Vec<f64> = runs.iter().map(|run| run.errors[index]).collect();
        curves.push(finite_mean(errors.iter().copied()), &mut errors);
    }
    curves
}

impl Curves {
    /// Adds a checkpoint, given each run's value there.
    fn push(&mut self, mean: f64, values: &mut [f64]) {
        self.mean.push(mean);
        self.root_mean_square.push(finite_mean(values.iter().map(|value| value * value)).sqrt());
        self.low.push(quantile(values, 0.1));
        self.median.push(quantile(values, 0.5));
        self.high.push(quantile(values, 0.9));
    }
}

/// The mean of the finite values, or ∞ if there is none.
fn finite_mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) =
        values.filter(|x| x.is_finite()).fold((0.0, 0.0), |(sum, count), x| (sum + x, count + 1.0));
    if count > 0.0 { sum / count } else { f64::INFINITY }
}

/// Interpolates between order statistics, as NumPy does.
fn quantile(values: &mut [f64], level: f64) -> f64 {
    let rank = level * (values.len() - 1) as f64;
    let (_, &mut below, larger) = values.select_nth_unstable_by(rank as usize, f64::total_cmp);
    match rank.fract() {
        share if share > 0.0 && below.is_finite() => {
            below + share * (vector::min(larger.iter().copied()) - below)
        }
        _ => below,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_overflowed_run_ranks_last_and_is_not_averaged() {
        let run = |(number, error): (usize, f64)| RunRecord {
            number,
            errors: vec![error],
            areas: vec![error],
            last: error.is_finite().then(|| vec![error]),
            ..RunRecord::default()
        };
        let errors = [4.0, f64::INFINITY, 1.0, 2.0, 5.0];
        let summary =
            Record { runs: errors.into_iter().enumerate().map(run).collect(), scores: Vec::new() }
                .summarize();
        let curves = &summary.errors[0];
        assert_eq!([curves.low[0], curves.median[0], curves.high[0]], [1.4, 4.0, f64::INFINITY]);
        assert_eq!(
            (summary.diverged, summary.mean[0], curves.mean[0], curves.area),
            (1, 3.0, 3.0, 3.0)
        );
        assert!((summary.covariance().unwrap()[(0, 0)] - 10.0 / 3.0).abs() < 1e-15);
    }
}
