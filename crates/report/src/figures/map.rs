//! The verdict over two settings.

use meanpath_analysis::Verdict;
use meanpath_experiment::{Case, MapAxis};

use crate::plot::{Axis, Color, Mark, Plot, Shape};

/// Each verdict's region. Those that settle are pale and the others dark, so the map also reads in gray.
pub fn stability_map(case: &Case) -> Option<Plot> {
    let map = case.map.as_ref()?;
    let (columns, rows) = (edges(&map.across), edges(&map.up));
    let mut marks = Vec::new();
    for (verdicts, row) in map.verdicts.iter().zip(rows.windows(2)) {
        let mut first = 0;
        for stretch in verdicts.chunk_by(|a, b| a == b) {
            // Each reaches to the far edges, and later ones cover it, so that no seams show.
            let (left, [right, top]) = (*columns.get(first)?, [*columns.last()?, *rows.last()?]);
            let corners = [(left, row[0]), (right, row[0]), (right, top), (left, top)];
            marks.push(
                Mark::new(Shape::Block, color(stretch[0]), corners).labeled(stretch[0].to_string()),
            );
            first += stretch.len();
        }
    }
    let axis = |own: &MapAxis| {
        let axis =
            if own.is_logarithmic { Axis::log(&own.setting) } else { Axis::linear(&own.setting) };
        Some(axis.within(*own.values.first()?, *own.values.last()?))
    };
    Some(
        Plot::new(format!("{}: the verdict", case.label()), axis(&map.across)?, axis(&map.up)?)
            .with(marks),
    )
}

/// The ends, and the places halfway between the values.
fn edges(axis: &MapAxis) -> Vec<f64> {
    let halfway = |two: &[f64]| {
        if axis.is_logarithmic { (two[0] * two[1]).sqrt() } else { f64::midpoint(two[0], two[1]) }
    };
    let [first, last] = [axis.values.first(), axis.values.last()].map(|end| end.copied());
    first.into_iter().chain(axis.values.windows(2).map(halfway)).chain(last).collect()
}

fn color(verdict: Verdict) -> Color {
    match verdict {
        Verdict::Converges => Color(190, 230, 210),
        Verdict::Fluctuates => Color(190, 220, 245),
        Verdict::SeveralLimits => Color(240, 200, 90),
        Verdict::Undecided => Color(165, 165, 165),
        Verdict::StepTooLarge => Color(150, 70, 130),
        Verdict::Diverges => Color(175, 70, 0),
    }
}
