use meanpath_analysis::{Diagnostics, RateOfChange, Segment};

use crate::plot::{Axis, Color, Mark, Plot, Shape};

/// The scaled iterates x̂ of each segment, against the solution z of the scaled field.
pub fn scaled_iterates(diagnostics: &Diagnostics) -> Plot {
    let marks = |segment: &Segment| {
        let norms = segment.norms.iter();
        [
            Mark::new(
                Shape::Line,
                Color::nth(0),
                norms.clone().map(|&(time, iterate, _)| (time, iterate)),
            )
            .labeled("scaled iterates |x̂|"),
            Mark::new(
                Shape::Dashed,
                Color::INK,
                norms.map(|&(time, _, solution)| (time, solution)),
            )
            .labeled("solution |z| of the scaled ODE"),
        ]
    };
    let plot = Plot::new(
        "Each segment, divided by its first norm r[n]",
        Axis::linear("time: the sum of the steps"),
        Axis::linear("norm"),
    );
    plot.with(diagnostics.segments.iter().flat_map(marks))
}

/// The size r\[n\] and the error f\[n\] of each segment, and the asymptotic rates of change.
pub fn proof_errors(diagnostics: &Diagnostics) -> Plot {
    let of_segments = |value: fn(&Segment) -> f64| {
        diagnostics
            .segments
            .iter()
            .enumerate()
            .map(|(n, segment)| (n as f64, value(segment)))
            .collect()
    };
    let of_rates = |value: fn(&RateOfChange) -> f64| {
        diagnostics
            .rates_of_change
            .iter()
            .zip(1..)
            .map(|(rate, n)| (f64::from(n), value(rate)))
            .collect()
    };
    let series: [(&str, Vec<_>); 5] = [
        ("size r[n]", of_segments(|segment| segment.radius)),
        ("error f[n]", of_segments(|segment| segment.error)),
        ("rate of change of H", of_rates(|rate| rate.increment)),
        ("of L", of_rates(|rate| rate.lipschitz)),
        ("of L_b", of_rates(|rate| rate.remainder_lipschitz)),
    ];
    let marks = series.into_iter().enumerate().flat_map(|(index, (label, points))| {
        let is_zero = points.iter().all(|point| point.1 < 1e-14);
        let (label, points) = if is_zero {
            (format!("{label} (zero)"), vec![(0.0, f64::NAN)])
        } else {
            (label.to_owned(), points)
        };
        [
            Mark::new(Shape::Line, Color::nth(index), points.clone()).labeled(label),
            Mark::new(Shape::Dots, Color::nth(index), points),
        ]
    });
    Plot::new("What the proof must control", Axis::linear("segment n"), Axis::log("size"))
        .with(marks)
}

/// How h_c approaches h_∞. There is nothing to show if they are equal.
pub fn approach_to_infinity(diagnostics: &Diagnostics) -> Option<Plot> {
    let gaps = &diagnostics.gaps_to_infinity;
    let plot = Plot::new(
        "The field seen from afar",
        Axis::log("scale c"),
        Axis::log("largest |h_c − h_∞|"),
    );
    gaps.iter()
        .any(|gap| gap.1 > 1e-12)
        .then(|| plot.with([Mark::new(Shape::Line, Color::nth(0), gaps.iter().copied())]))
}
