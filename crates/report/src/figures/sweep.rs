//! How well the cases of a sweep do, against one of its settings.

use indexmap::IndexMap;
use meanpath_experiment::Case;

use super::error_label;
use super::scores::score_label;
use crate::plot::{Axis, Color, Mark, Plot, Point, Shape};

/// The area of the error against one swept setting, the step if it is swept, with a line for each
/// value of another. Any further settings are at their best.
pub fn sensitivity(cases: &[&Case]) -> Option<Plot> {
    let sweep = Sweep::of(cases, Case::score, f64::total_cmp)?;
    let (best, worst) =
        range(sweep.points().map(|point| point.1).filter(|score| score.is_finite()));
    // A case that is about to diverge would flatten all the others.
    let (name, curves) = cases[0].main_error()?;
    let top = worst.min(4.0 * best.max(*curves.mean.first()?));
    let label = format!("mean {}", error_label(name).replace("root mean squared ", ""));
    Some(sweep.plot(Axis::log(label).within(best / 1.08, top * 1.08)))
}

/// The same for a score of agents: what they earn on average over their runs, or the value that their policy ends with.
pub fn score_sensitivity(cases: &[&Case], score: &str) -> Option<Plot> {
    cases.first()?.score_curves(score)?;
    let is_earned = matches!(score, "return" | "reward");
    let height = |case: &Case| {
        case.score_curves(score)
            .and_then(
                |curves| if is_earned { Some(curves.area) } else { curves.mean.last().copied() },
            )
            .unwrap_or(f64::NEG_INFINITY)
    };
    let sweep = Sweep::of(cases, height, |a, b| b.total_cmp(a))?;
    let label = format!("{} {}", if is_earned { "mean" } else { "last" }, score_label(score));
    Some(sweep.plot(Axis::linear(label)))
}

struct Sweep {
    title: String,
    across: String,
    lines: IndexMap<String, Vec<Point>>,
}

impl Sweep {
    /// Of several cases at one point, it keeps the height that comes first in the `order`.
    fn of(
        cases: &[&Case],
        height: impl Fn(&Case) -> f64,
        order: impl Fn(&f64, &f64) -> std::cmp::Ordering,
    ) -> Option<Self> {
        let first = cases.first()?;
        let numeric = || {
            first.swept.iter().filter(|(_, value)| value.is_number()).map(|(key, _)| key.as_str())
        };
        let across =
            numeric().find(|key| ["step", "step.scale"].contains(key)).or(numeric().next_back())?;
        let others: Vec<&String> =
            first.swept.keys().filter(|key| *key != across && *key != "name").collect();
        let has_one_name = cases.iter().all(|case| case.name() == first.name());

        let mut lines: IndexMap<String, Vec<Point>> = IndexMap::new();
        for case in cases {
            let setting =
                others.first().and_then(|&key| Some(format!("{key} = {}", case.swept.get(key)?)));
            let label: Vec<String> = (!has_one_name)
                .then(|| case.name().to_owned())
                .into_iter()
                .chain(setting)
                .collect();
            let x = case.swept.get(across).and_then(|value| value.as_f64());
            lines.entry(label.join(", ")).or_default().extend(x.map(|x| (x, height(case))));
        }
        for points in lines.values_mut() {
            points.sort_by(|a, b| a.0.total_cmp(&b.0).then(order(&a.1, &b.1)));
            points.dedup_by_key(|point| point.0);
        }
        let at_best: String = others.iter().skip(1).map(|key| format!(", best {key}")).collect();
        let whose = if has_one_name {
            format!("{}: sensitivity", first.name())
        } else {
            "Sensitivity".to_owned()
        };
        Some(Self {
            title: format!("{whose} to {across}{at_best}"),
            across: across.to_owned(),
            lines,
        })
    }

    fn points(&self) -> impl Iterator<Item = &Point> {
        self.lines.values().flatten()
    }

    fn plot(&self, y: Axis) -> Plot {
        let ((left, right), count) = (range(self.points().map(|point| point.0)), self.lines.len());
        let x = if left > 0.0 && right > 20.0 * left {
            Axis::log(&self.across)
        } else {
            Axis::linear(&self.across)
        };
        let mut marks = Vec::new();
        for (index, (label, points)) in self.lines.iter().enumerate() {
            let color = if count > 4 {
                Color::graded(index as f64 / (count - 1) as f64)
            } else {
                Color::nth(index)
            };
            let line = Mark::new(
                Shape::Line,
                color,
                points.iter().map(|&(x, height)| (x, height.min(1e300))),
            );
            marks.push(if label.is_empty() || count > 16 { line } else { line.labeled(label) });
            marks.extend((count <= 6).then(|| Mark::new(Shape::Dots, color, points.clone())));
        }
        Plot::new(&self.title, x, y).with(marks)
    }
}

fn range(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)))
}
