//! The figures of the manual. Each test asserts its figure's published claim, and then compares
//! rounded numbers with a snapshot. With `MEANPATH_FIGURES` set, the drawings are written there.
#![cfg(test)]

mod agents;
mod control;
mod prediction;
mod rates;
mod remedies;

use meanpath::report::plot::{Color, Mark, Plot, Shape};

/// A line whose n-th point is at the step `n * stride`.
fn line(
    shape: Shape,
    color: Color,
    label: &str,
    stride: usize,
    values: impl IntoIterator<Item = f64>,
) -> Mark {
    Mark::new(
        shape,
        color,
        values.into_iter().enumerate().map(|(n, value)| ((n * stride) as f64, value)),
    )
    .labeled(label)
}

fn publish(name: &str, plot: &Plot) {
    let svg = plot.svg().unwrap();
    assert_eq!(svg, plot.svg().unwrap(), "the same figure must give the same bytes");
    if let Some(folder) = std::env::var_os("MEANPATH_FIGURES") {
        std::fs::write(std::path::Path::new(&folder).join(format!("{name}.svg")), svg).unwrap();
    }
    let rounded =
        |value: f64| if value.abs() < 1e-7 { "0".to_owned() } else { format!("{value:.2e}") };
    let summary = |mark: &Mark| {
        let shown = mark
            .points
            .iter()
            .step_by(mark.points.len().div_ceil(5).max(1))
            .map(|&(x, y)| format!(" ({}, {})", rounded(x), rounded(y)));
        Some(format!("{}:{}\n", mark.label.as_ref()?, shown.collect::<String>()))
    };
    let numbers: String = plot.marks().iter().filter_map(summary).collect();
    insta::with_settings!({ omit_expression => true, prepend_module_to_snapshot => false }, {
        insta::assert_snapshot!(name, format!("{}\n{numbers}", plot.title()));
    });
}
