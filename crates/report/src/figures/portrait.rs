use indexmap::IndexSet;
use meanpath_analysis::{AttractorKind, PlanePoint};
use meanpath_experiment::Case;

use crate::plot::{Axis, Color, Mark, Plot, Point, Shape};

/// With more cones than this, the legend does not name them.
const MOST_NAMED: usize = 8;

fn points<'a>(points: impl IntoIterator<Item = &'a PlanePoint>) -> Vec<Point> {
    points.into_iter().map(|&point| point.into()).collect()
}

/// The plane of two weights: cones, field, level sets, sample runs, landmarks and attractors.
pub fn phase_portrait(case: &Case) -> Option<Plot> {
    let analysis = case.analysis.as_ref()?;
    let portrait = analysis.portrait.as_ref()?;
    let [x, y] = [0, 1].map(|i| {
        Axis::linear(format!("weight {}", portrait.axes[i]))
            .within(portrait.window[0][i], portrait.window[1][i])
    });
    let is_few = portrait.regions.len() <= MOST_NAMED;
    let regions = portrait.regions.iter().enumerate().map(|(index, region)| {
        let area = Mark::new(Shape::Area, Color::nth(index), points(&region.outline));
        if is_few && region.policy.chars().count() <= 20 {
            area.labeled(format!("policy {}", region.policy))
        } else {
            area
        }
    });
    let landmarks =
        portrait.regions.iter().enumerate().filter(|_| is_few).map(|(index, region)| {
            Mark::new(Shape::Diamonds, Color::nth(index), points(&region.landmark))
                .labeled("a cone's landmark")
        });
    let on_plane = |weights: &Vec<f64>| {
        Some((*weights.get(portrait.axes[0])?, *weights.get(portrait.axes[1])?))
    };
    let attractors: Vec<&Vec<f64>> = match &analysis.attractors {
        Some(attractors) => attractors
            .iter()
            .filter(|attractor| attractor.kind != AttractorKind::Cycle)
            .map(|attractor| &attractor.point)
            .collect(),
        None => analysis.limit.iter().collect(),
    };
    let plot = Plot::new(format!("{}: phase portrait", case.label()), x, y)
        .with(regions)
        .with(portrait.arrows.iter().map(|arrow| {
            Mark::new(Shape::Thin, Color::GRAY, arrow_outline(portrait.window, arrow))
        }))
        .with(portrait.levels.iter().map(|level| {
            Mark::new(Shape::Line, Color::nth(2), points(level)).labeled("level set of V")
        }))
        .with(portrait.sliding.iter().map(|ends| {
            Mark::new(Shape::Thick, Color(170, 20, 40), points(ends)).labeled("sliding")
        }))
        .with(portrait.runs.iter().map(|run| {
            Mark::new(Shape::Thin, Color(30, 40, 110), points(run)).labeled("sample run")
        }))
        .with(landmarks)
        .with([Mark::new(Shape::Rings, Color::INK, attractors.into_iter().filter_map(on_plane))
            .labeled("attractor")]);
    Some(plot)
}

/// The slow field of an actor over the probabilities of two actions, or of one and against the policy's value.
pub fn policy_portrait(case: &Case) -> Option<Plot> {
    let portrait = case.analysis.as_ref()?.actor.as_ref()?.portrait.as_ref()?;
    let chance = |pair: &String| Axis::linear(format!("chance of {pair}")).within(-0.02, 1.02);
    let (y, [bottom, top]) = match portrait.axes.get(1) {
        Some(pair) => (chance(pair), [0.0, 1.0]),
        None => {
            // Near the ends a policy may be worth many times less than in between.
            let values = || {
                portrait.arrows.iter().map(|[point, _]| point[1]).filter(|value| value.is_finite())
            };
            let (low, high) =
                (values().fold(f64::MAX, f64::min), values().fold(f64::MIN, f64::max));
            let margin = (0.1 * (high - low)).max(1e-3 * high.abs()).max(f64::MIN_POSITIVE);
            (
                Axis::linear("value of the policy").within(low - margin, high + margin),
                [low - margin, high + margin],
            )
        }
    };
    let arrows = portrait.arrows.iter().filter(|[_, velocity]| *velocity != [0.0; 2]);
    let arrow_color = if portrait.values.is_empty() { Color::GRAY } else { Color::INK };
    let (own, others) = portrait.solutions.split_first()?;
    let plot =
        Plot::new(format!("{}: phase portrait", case.label()), chance(portrait.axes.first()?), y)
            .with([Mark::new(Shape::Thin, Color::nth(0), points(&portrait.values))])
            .with(arrows.map(|arrow| {
                Mark::new(
                    Shape::Thin,
                    arrow_color,
                    arrow_outline([[0.0, bottom], [1.0, top]], arrow),
                )
            }))
            .with(others.iter().map(|path| {
                Mark::new(Shape::Thin, Color::nth(4), points(path)).labeled("from other starts")
            }))
            .with(portrait.runs.iter().map(|run| {
                Mark::new(Shape::Thin, Color(30, 40, 110), points(run)).labeled("sample run")
            }))
            .with([
                Mark::new(Shape::Line, Color::nth(1), points(own)).labeled("from the start"),
                Mark::new(Shape::Dots, Color::nth(1), points(own.first())),
                Mark::new(Shape::Rings, Color::INK, points(&portrait.attractors))
                    .labeled("attractor"),
            ]);
    Some(plot)
}

/// An arrow of a fixed length on the page, as one line that doubles back for its head.
fn arrow_outline(window: [PlanePoint; 2], [center, velocity]: &[PlanePoint; 2]) -> Vec<Point> {
    // The plotting area is about half again as wide as it is high.
    let unit = [0, 1].map(|i| (window[1][i] - window[0][i]) / [78.0, 50.0][i]);
    let (sin, cos) = (velocity[1] / unit[1]).atan2(velocity[0] / unit[0]).sin_cos();
    let outline = [(-1.0, 0.0), (1.0, 0.0), (0.3, 0.35), (1.0, 0.0), (0.3, -0.35)];
    outline
        .iter()
        .map(|(along, across)| {
            (
                center[0] + unit[0] * (along * cos - across * sin),
                center[1] + unit[1] * (along * sin + across * cos),
            )
        })
        .collect()
}

/// The greedy policy of run 0 against the steps.
pub fn greedy_policy(case: &Case) -> Option<Plot> {
    let switches = Some(&case.analysis.as_ref()?.portrait.as_ref()?.switches)
        .filter(|switches| switches.len() > 1)?;
    let mut policies: IndexSet<&String> = switches.iter().map(|(_, policy)| policy).collect();
    let axis =
        match policies.iter().all(|policy| policy.chars().count() <= 9) && policies.len() <= 16 {
            true => {
                policies.sort();
                Axis::named(
                    "greedy action in each state",
                    policies.iter().map(|&policy| policy.clone()).collect(),
                )
            }
            false => Axis::linear("greedy policy, in order of appearance"),
        };
    let level = |policy: &String| policies.get_index_of(policy).unwrap_or(0) as f64;
    let stairs = switches.windows(2).flat_map(|pair| {
        [pair[0].0, pair[1].0].map(|step| (step.max(1) as f64, level(&pair[0].1)))
    });
    Some(Plot::new("The greedy policy of run 0", Axis::log("steps"), axis).with([Mark::new(
        Shape::Thin,
        Color::nth(0),
        stairs,
    )]))
}

/// The equilibrium of a softmax policy as the temperature falls.
pub fn temperature_branch(case: &Case) -> Option<Plot> {
    let softmax = case.analysis.as_ref()?.softmax.as_ref()?;
    let weight = |j: usize| {
        Mark::new(
            Shape::Line,
            Color::nth(j),
            softmax.branch.iter().map(|at| (at.temperature, at.point[j])),
        )
        .labeled(format!("weight {j}"))
    };
    let lines: Vec<Mark> =
        (0..softmax.branch.first()?.point.len().min(MOST_NAMED)).map(weight).collect();
    let heights: Vec<f64> =
        lines.iter().flat_map(|line| &line.points).map(|point| point.1).collect();
    let ends = [
        heights.iter().copied().fold(f64::MAX, f64::min),
        heights.iter().copied().fold(f64::MIN, f64::max),
    ];
    let critical = softmax.critical_temperature.map(|critical| {
        Mark::new(Shape::Dashed, Color::INK, ends.map(|y| (critical, y)))
            .labeled("uniqueness or stability is lost")
    });
    Some(
        Plot::new(
            "The equilibrium as the temperature falls",
            Axis::log("temperature"),
            Axis::linear("weight"),
        )
        .with(lines)
        .with(critical),
    )
}
