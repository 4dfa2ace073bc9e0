//! How well the cases of a sweep do, against one of its settings.

use indexmap::IndexMap;
use meanpath_experiment::{Band, Case, FigureRequest, Selection, Summary};

use super::comparison::{MOST_LINES, Spread, band, usual_band};
use super::names::{line_labels, quantity_label, symbol};
use super::{curves_of, is_error};
use crate::plot::{Axis, Color, Mark, Plot, Shape};

/// One case, as a point with its band.
#[derive(Clone, Copy)]
struct Outcome {
    setting: f64,
    height: f64,
    edges: Option<[f64; 2]>,
}

/// A line for each algorithm on each problem. Of several cases at one point, it shows the best.
pub(super) fn sensitivity(
    cases: &[&Case],
    [setting, quantity]: [&str; 2],
    request: &FigureRequest,
) -> Option<Plot> {
    let summary = request.summary.unwrap_or(match quantity {
        _ if cases.iter().all(|case| case.simulation.is_none()) => Summary::Limit,
        "greedy_value" | "behavior_value" | "policy_value" => Summary::Last,
        _ => Summary::Mean,
    });
    let sets_apart = |case: &Case, key: &str| {
        let is_asked =
            request.lines.as_deref().map_or(request.cases != Selection::Best, |own| own == key);
        key != setting && (is_asked || case.problem_keys.iter().any(|own| own == key))
    };
    let usual = usual_band(cases, quantity);
    let mut lines: IndexMap<_, (&Case, Vec<Outcome>)> = IndexMap::new();
    for case in cases {
        let Some(at) = case.setting(setting).and_then(|value| value.as_f64()) else { continue };
        let Some((height, edges)) = summarized(case, quantity, summary, (request.band, usual))
        else {
            continue;
        };
        let own = case.swept.iter().filter(|(key, _)| sets_apart(case, key));
        let key = (case.sweep(), Vec::from_iter(own.map(|(_, value)| value.to_string())));
        lines.entry(key).or_insert((case, Vec::new())).1.push(Outcome {
            setting: at,
            height,
            edges,
        });
    }
    lines.truncate(MOST_LINES);
    let sign = if is_error(quantity) { 1.0 } else { -1.0 };
    for (_, outcomes) in lines.values_mut() {
        outcomes.sort_by(|a, b| {
            a.setting.total_cmp(&b.setting).then((sign * a.height).total_cmp(&(sign * b.height)))
        });
        outcomes.dedup_by_key(|outcome| outcome.setting);
    }

    let all = Vec::from_iter(lines.values().flat_map(|line| &line.1).copied());
    let x = setting_axis(setting, &all).adjusted(&request.x);
    let y = height_axis(cases, quantity, summary, &all).adjusted(&request.y);
    let (bottom, top) = y.limits().unwrap_or((f64::MIN, f64::MAX));
    let firsts = Vec::from_iter(lines.values().map(|line| line.0));
    let mut marks = Vec::new();
    for (index, ((_, outcomes), label)) in
        lines.values().zip(line_labels(&firsts, sets_apart, request)).enumerate()
    {
        let color = Color::nth(index);
        let edge = |side: usize| {
            let shown = outcomes.iter().filter(|own| own.height.is_finite());
            shown.filter_map(|own| Some((own.setting, own.edges?[side]))).collect()
        };
        marks.push(band(color, [0, 1].map(edge), quantity));
        let is_seen = outcomes.iter().any(|own| (bottom..=top).contains(&own.height));
        let points = outcomes
            .iter()
            .map(|own| (own.setting, if own.height > 1e300 { 1e300 } else { own.height }));
        let label = if is_seen { label } else { label + " (off the scale)" };
        marks.push(Mark::new(Shape::Marked(index), color, points).labeled(label));
    }
    Some(Plot::new(request.title.clone().unwrap_or_default(), x, y).with(marks))
}

/// The height of a case, and its band if it has one. An error that grows without bound is infinite.
fn summarized(
    case: &Case,
    quantity: &str,
    summary: Summary,
    (asked, usual): (Option<Band>, Band),
) -> Option<(f64, Option<[f64; 2]>)> {
    let is_lost = match summary {
        Summary::Limit => case.blows_up(),
        _ => case.simulation.as_ref()?.diverged > 0,
    };
    if is_lost && is_error(quantity) {
        return Some((f64::INFINITY, None));
    }
    match summary {
        Summary::Limit => Some((*case.limiting_errors.get(quantity)?, None)),
        Summary::Mean => Some((curves_of(case, quantity)?.area, None)),
        Summary::Last => {
            let spread =
                Spread::of(case.simulation.as_ref()?, curves_of(case, quantity)?, asked, usual);
            let edges = spread.edges.and_then(|[low, high]| Some([*low.last()?, *high.last()?]));
            Some((*spread.center.last()?, edges))
        }
    }
}

/// It is logarithmic if the values are spaced more evenly on that scale.
fn setting_axis(setting: &str, all: &[Outcome]) -> Axis {
    let mut values = Vec::from_iter(all.iter().map(|own| own.setting));
    values.sort_by(f64::total_cmp);
    values.dedup();
    let label = if setting == "step" { "step size α" } else { symbol(setting) };
    match values[..] {
        [low, .., high]
            if low > 0.0 && high >= 10.0 * low && values[(values.len() - 1) / 2] < 0.3 * high =>
        {
            Axis::log(label)
        }
        _ => Axis::linear(label),
    }
}

/// A case that is about to diverge would flatten all the others, so the axis ends soon after the error at the start.
fn height_axis(cases: &[&Case], quantity: &str, summary: Summary, all: &[Outcome]) -> Axis {
    let label = match summary {
        Summary::Mean => format!("mean {}", quantity_label(quantity)),
        Summary::Last => format!("last {}", quantity_label(quantity)),
        Summary::Limit => format!("{} at the limit", quantity_label(quantity)),
    };
    let mut heights =
        Vec::from_iter(all.iter().map(|own| own.height).filter(|height| height.is_finite()));
    heights.sort_by(f64::total_cmp);
    let [least, .., most] = heights[..] else { return Axis::linear(label) };
    let median = heights[heights.len() / 2];
    if !is_error(quantity) {
        let least = least.max(most - 20.0 * (most - heights[heights.len() / 4])).min(median);
        return Axis::linear(label)
            .within(least - 0.05 * (most - least), most + 0.05 * (most - least));
    }
    let starts = cases.iter().filter_map(|case| curves_of(case, quantity)?.mean.first().copied());
    let top = most.min(
        starts
            .reduce(f64::max)
            .map_or(20.0 * median, |start| if start > least { 1.15 * start } else { 3.0 * least }),
    );
    match least > 0.0 && top > 30.0 * least {
        true => Axis::log(label).within(least / 1.3, top * 1.3),
        false => Axis::linear(label)
            .within((least - 0.08 * (top - least)).max(0.0), top + 0.05 * (top - least)),
    }
}
