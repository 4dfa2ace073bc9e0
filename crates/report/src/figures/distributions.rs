use meanpath_analysis::text::number;
use meanpath_experiment::{Bisimulation, Case};

use crate::plot::{Axis, Color, Mark, Plot, Point, Shape};

/// A heat map has at most this many cells a side; beyond that, a cell is the mean of several.
const MOST_CELLS: usize = 100;

fn rectangle((left, right): (f64, f64), (bottom, top): (f64, f64)) -> [Point; 4] {
    [(left, bottom), (right, bottom), (right, top), (left, top)]
}

/// The distance between two coupled ensembles, and the measured W₁, against the bound.
pub fn coupling(case: &Case) -> Option<Plot> {
    let coupling = case.coupling.as_ref()?;
    let curve = |shape, color, values: &[f64]| {
        Mark::new(
            shape,
            color,
            coupling.checkpoints.iter().zip(values).map(|(&step, &value)| (step as f64, value)),
        )
    };
    let plot = Plot::new(
        "Two starts that share their samples",
        Axis::linear("steps"),
        Axis::log("distance in the sup norm"),
    )
    .with([
        curve(Shape::Line, Color::nth(0), &coupling.distance).labeled("mean distance"),
        curve(Shape::Dots, Color::nth(1), &coupling.wasserstein).labeled("measured W₁"),
    ]);
    Some(plot.with(
        coupling.bound.iter().map(|bound| curve(Shape::Dashed, Color::INK, bound).labeled("bound")),
    ))
}

/// The last values of one weight, against a normal density with the predicted stationary moments.
pub fn stationary_law(case: &Case) -> Option<Plot> {
    let histogram = case.simulation.as_ref()?.histogram.as_ref()?;
    let (edges, weight) = (&histogram.edges, histogram.weight);
    let bars = edges.windows(2).zip(&histogram.density).map(|(ends, &density)| {
        Mark::new(Shape::Block, Color(150, 195, 225), rectangle((ends[0], ends[1]), (0.0, density)))
            .labeled("last values of the runs")
    });
    let (analysis, mut marks) = (case.analysis.as_ref()?, Vec::from_iter(bars));
    let predicted = analysis.constant_step.as_ref().and_then(|law| {
        Some((
            *law.mean.as_ref()?.get(weight)?,
            *law.covariance.as_ref()?.get(weight)?.get(weight)?,
        ))
    });
    if let Some((mean, variance)) = predicted {
        let density = |x: f64| {
            (-(x - mean).powi(2) / (2.0 * variance)).exp()
                / (std::f64::consts::TAU * variance).sqrt()
        };
        let grid = (0..=120)
            .map(|i| edges[0] + (edges[edges.len() - 1] - edges[0]) * f64::from(i) / 120.0);
        marks.push(
            Mark::new(Shape::Line, Color::nth(1), grid.map(|x| (x, density(x))))
                .labeled("normal with the exact moments"),
        );
    }
    let top = histogram.density.iter().copied().fold(0.0, f64::max);
    marks.extend(analysis.limit.iter().map(|limit| {
        Mark::new(Shape::Dashed, Color::INK, [(limit[weight], 0.0), (limit[weight], top)])
            .labeled("limit of the mean ODE")
    }));
    Some(
        Plot::new(
            "The stationary law",
            Axis::linear(format!("weight {weight}")),
            Axis::linear("density"),
        )
        .with(marks),
    )
}

/// V along one run, and the supermartingale that is made from it.
pub fn supermartingale(case: &Case) -> Option<Plot> {
    let run = &case.analysis.as_ref()?.lyapunov.as_ref()?.along_run;
    Some(
        Plot::new("The Lyapunov function along run 0", Axis::log("steps"), Axis::log("value"))
            .with([
                Mark::new(
                    Shape::Line,
                    Color::nth(0),
                    run.iter().map(|&(step, value, _)| (step as f64, value)),
                )
                .labeled("V"),
                Mark::new(
                    Shape::Line,
                    Color::nth(1),
                    run.iter().map(|&(step, _, value)| (step as f64, value)),
                )
                .labeled("supermartingale aV + b"),
            ]),
    )
}

/// The bisimulation metric between all states.
pub fn heat_map(found: &Bisimulation) -> Option<Plot> {
    let metric = found.metric.as_ref()?;
    let (side, largest) = (
        metric.len().div_ceil(MOST_CELLS),
        metric.iter().flatten().copied().fold(f64::MIN_POSITIVE, f64::max),
    );
    let spans = (0..metric.len()).step_by(side).map(|first| first..metric.len().min(first + side));
    let cells = spans
        .clone()
        .flat_map(|rows| spans.clone().map(move |columns| (rows.clone(), columns)))
        .map(|(rows, columns)| {
            let mean =
                metric[rows.clone()].iter().flat_map(|row| &row[columns.clone()]).sum::<f64>()
                    / (rows.len() * columns.len()) as f64;
            // A little overlap hides the seams.
            let [x, y] = [columns, rows].map(|span| {
                (span.start as f64 - 0.5, span.end as f64 - 0.5 + metric.len() as f64 / 400.0)
            });
            Mark::new(Shape::Block, Color::graded(mean / largest), rectangle(x, y))
        });
    let key = [0.0, 0.25, 0.5, 0.75, 1.0].map(|share| {
        Mark::new(Shape::Block, Color::graded(share), [(f64::NAN, 0.0)])
            .labeled(number(share * largest))
    });
    let names = found
        .state_names
        .clone()
        .unwrap_or_else(|| (0..metric.len()).map(|state| state.to_string()).collect());
    Some(
        Plot::new(
            "The bisimulation metric",
            Axis::named("state", names.clone()),
            Axis::named("state", names),
        )
        .with(cells)
        .with(key),
    )
}
