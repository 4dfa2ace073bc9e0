use indexmap::IndexMap;
use meanpath_experiment::Case;

use super::error_label;
use crate::plot::{Axis, Color, Mark, Plot, Point, Shape};

/// The area of the error against one swept setting, the step if it is swept, with a line for each
/// value of another. Any further settings are at their best.
pub fn sensitivity(cases: &[&Case]) -> Option<Plot> {
    let first = cases.first()?;
    let numeric =
        || first.swept.iter().filter(|(_, value)| value.is_number()).map(|(key, _)| key.as_str());
    let across =
        numeric().find(|key| ["step", "step.scale"].contains(key)).or(numeric().next_back())?;
    let others: Vec<&String> =
        first.swept.keys().filter(|key| *key != across && *key != "name").collect();

    let mut lines: IndexMap<String, Vec<Point>> = IndexMap::new();
    for case in cases {
        let label = others
            .first()
            .and_then(|&key| Some(format!("{key} = {}", case.swept.get(key)?)))
            .unwrap_or_default();
        lines.entry(label).or_default().extend(
            case.swept.get(across).and_then(|value| value.as_f64()).map(|x| (x, case.score())),
        );
    }
    for points in lines.values_mut() {
        points.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
        points.dedup_by_key(|point| point.0);
    }

    let points = || lines.values().flatten();
    let range = |values: &mut dyn Iterator<Item = f64>| {
        values.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)))
    };
    let (left, right) = range(&mut points().map(|point| point.0));
    let (best, worst) = range(&mut points().map(|point| point.1).filter(|score| score.is_finite()));
    let x =
        if left > 0.0 && right > 20.0 * left { Axis::log(across) } else { Axis::linear(across) };
    // A case that is about to diverge would flatten all the others.
    let (name, curves) = first.main_error()?;
    let top = worst.min(4.0 * best.max(*curves.mean.first()?));
    let y = Axis::log(format!("mean {}", error_label(name).replace("root mean squared ", "")))
        .within(best / 1.08, top * 1.08);

    let marks = lines.iter().enumerate().flat_map(|(index, (label, points))| {
        let color = if lines.len() > 4 {
            Color::graded(index as f64 / (lines.len() - 1) as f64)
        } else {
            Color::nth(index)
        };
        let line =
            Mark::new(Shape::Line, color, points.iter().map(|&(x, score)| (x, score.min(1e300))));
        let dots = (lines.len() <= 6).then(|| Mark::new(Shape::Dots, color, points.clone()));
        [if label.is_empty() || lines.len() > 16 { line } else { line.labeled(label) }]
            .into_iter()
            .chain(dots)
    });
    let at_best = others.iter().skip(1).map(|key| format!(", best {key}")).collect::<String>();
    Some(Plot::new(format!("{}: sensitivity to {across}{at_best}", first.name()), x, y).with(marks))
}
