//! The adapter to plotters.

use std::ops::Range;

use plotters::coord::Shift;
use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, ValueFormatter};
use plotters::element::DashedPathElement;
use plotters::prelude::{
    ChartBuilder, RGBColor, Ranged, Rectangle, SVGBackend, Text, TextStyle, WHITE,
};
use plotters::prelude::{
    Circle, DrawingArea, DrawingAreaErrorKind, IntoDrawingArea, IntoFont, PathElement, Polygon,
};
use plotters::style::Color as _;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::{Axis, Mark, Plot, Point, Shape};
use crate::text::printable;

/// Plotters rounds to whole pixels, so the figure is drawn this much larger and scaled back.
const ZOOM: i32 = 8;
const WIDTH: i32 = 520;
const HEIGHT: i32 = 350;
const LEGEND_ROW: i32 = 18;
const INK: RGBColor = RGBColor(20, 20, 20);

type Canvas<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Failure = DrawingAreaErrorKind<std::io::Error>;
type Pixel = (i32, i32);

pub(super) fn draw(plot: &Plot) -> Result<String, Failure> {
    let legend = lay_out_legend(plot);
    let height = HEIGHT + legend.last().map_or(0, |(_, (_, y))| y + LEGEND_ROW);
    let mut svg = String::new();
    {
        let canvas =
            SVGBackend::with_string(&mut svg, ((WIDTH * ZOOM) as u32, (height * ZOOM) as u32))
                .into_drawing_area();
        canvas.fill(&WHITE)?;
        draw_chart(&canvas.split_vertically(HEIGHT * ZOOM).0, plot)?;
        for (mark, (x, y)) in legend {
            let at = |right: i32, down: i32| ((x + right) * ZOOM, (HEIGHT + y + 6 + down) * ZOOM);
            let sample = match mark.shape {
                Shape::Area | Shape::Block => vec![at(0, -5), at(22, -5), at(22, 5), at(0, 5)],
                Shape::Dots | Shape::Rings | Shape::Diamonds => vec![at(11, 0)],
                _ => vec![at(0, 0), at(22, 0)],
            };
            draw_mark(&canvas, mark, sample)?;
            let label = printable(mark.label.as_deref().unwrap_or_default());
            canvas.draw(&Text::new(
                label,
                at(27, 0),
                font(12).pos(Pos::new(HPos::Left, VPos::Center)),
            ))?;
        }
        canvas.present()?;
    }
    let size = |zoom: i32| format!("width=\"{}\" height=\"{}\"", WIDTH * zoom, height * zoom);
    Ok(svg.replacen(&size(ZOOM), &size(1), 1))
}

fn font(size: i32) -> TextStyle<'static> {
    // Plotters divides sizes by 1.24.
    ("sans-serif", f64::from(size * ZOOM) * 1.24).into_font().color(&INK)
}

/// Each labeled mark with its place, in rows under the chart.
fn lay_out_legend(plot: &Plot) -> Vec<(&Mark, Pixel)> {
    const LEFT: i32 = 40;
    let (mut placed, mut x, mut y): (Vec<(&Mark, Pixel)>, _, _) = (Vec::new(), LEFT, 0);
    for (mark, label) in plot
        .marks
        .iter()
        .filter(|mark| !mark.points.is_empty())
        .filter_map(|mark| Some((mark, mark.label.as_ref()?)))
    {
        if placed.iter().all(|(earlier, _)| earlier.label != mark.label) {
            let width = 40 + (6.6 * label.chars().count() as f64) as i32;
            if x > LEFT && x + width > WIDTH {
                (x, y) = (LEFT, y + LEGEND_ROW);
            }
            placed.push((mark, (x, y)));
            x += width;
        }
    }
    placed
}

fn draw_chart(canvas: &Canvas<'_>, plot: &Plot) -> Result<(), Failure> {
    let place = |&(x, y): &Point| {
        Some((plot.x.position(x), plot.y.position(y)))
            .filter(|(x, y)| x.is_finite() && y.is_finite())
    };
    let points = plot.marks.iter().flat_map(|mark| &mark.points).filter_map(place);
    let (x, y) = (
        plot.x.span(points.clone().map(|point| point.0)),
        plot.y.span(points.map(|point| point.1)),
    );
    let mut chart = ChartBuilder::on(canvas)
        .margin_top(30 * ZOOM)
        .margin_right(18 * ZOOM)
        .margin_left(6 * ZOOM)
        .margin_bottom(4 * ZOOM)
        .x_label_area_size(40 * ZOOM)
        .y_label_area_size(68 * ZOOM)
        .build_cartesian_2d(Scale { axis: &plot.x, span: x }, Scale { axis: &plot.y, span: y })?;
    chart
        .configure_mesh()
        .bold_line_style(RGBColor(232, 232, 232).stroke_width(6))
        .axis_style(INK.stroke_width(7))
        .set_all_tick_mark_size(3 * ZOOM)
        .label_style(font(12))
        .axis_desc_style(font(13))
        .x_desc(printable(&plot.x.label))
        .y_desc(printable(&plot.y.label))
        .draw()?;
    let title = font(14).pos(Pos::new(HPos::Center, VPos::Center));
    canvas.draw(&Text::new(printable(&plot.title), ((WIDTH + 40) * ZOOM / 2, 15 * ZOOM), title))?;

    let is_inside =
        |point: &Point| (x.0..=x.1).contains(&point.0) && (y.0..=y.1).contains(&point.1);
    let pixel =
        |point: &Point| chart.backend_coord(&(point.0.clamp(x.0, x.1), point.1.clamp(y.0, y.1)));
    for mark in &plot.marks {
        let points: Vec<Option<Point>> = mark.points.iter().map(place).collect();
        match mark.shape {
            Shape::Area | Shape::Block => {
                draw_mark(canvas, mark, points.iter().flatten().map(pixel).collect())?
            }
            Shape::Dots | Shape::Rings | Shape::Diamonds => draw_mark(
                canvas,
                mark,
                points.iter().flatten().filter(|p| is_inside(p)).map(pixel).collect(),
            )?,
            _ => {
                let segments: Vec<_> =
                    points.windows(2).filter_map(|ends| clip([ends[0]?, ends[1]?], x, y)).collect();
                for joined in segments.chunk_by(|first, second| first[1] == second[0]) {
                    draw_mark(
                        canvas,
                        mark,
                        [&joined[0][0]]
                            .into_iter()
                            .chain(joined.iter().map(|segment| &segment[1]))
                            .map(pixel)
                            .collect(),
                    )?;
                }
            }
        }
    }
    let (across, down) = chart.plotting_area().get_pixel_range();
    canvas.draw(&Rectangle::new(
        [(across.start, down.start), (across.end, down.end)],
        INK.stroke_width(7),
    ))
}

/// The part of a segment that is inside the axes (Liang and Barsky).
fn clip([from, to]: [Point; 2], x: (f64, f64), y: (f64, f64)) -> Option<[Point; 2]> {
    let (mut enters, mut leaves) = (0.0_f64, 1.0_f64);
    for (start, change, (low, high)) in [(from.0, to.0 - from.0, x), (from.1, to.1 - from.1, y)] {
        let (at_low, at_high) = ((low - start) / change, (high - start) / change);
        (enters, leaves) = (enters.max(at_low.min(at_high)), leaves.min(at_low.max(at_high)));
    }
    let at = |share: f64| {
        if share == 1.0 {
            to
        } else {
            (from.0 + share * (to.0 - from.0), from.1 + share * (to.1 - from.1))
        }
    };
    (enters <= leaves).then(|| [at(enters), at(leaves)])
}

fn draw_mark(canvas: &Canvas<'_>, mark: &Mark, pixels: Vec<Pixel>) -> Result<(), Failure> {
    let color = RGBColor(mark.color.0, mark.color.1, mark.color.2);
    let diamond =
        |(x, y): Pixel, size: i32| [(x - size, y), (x, y - size), (x + size, y), (x, y + size)];
    match mark.shape {
        Shape::Line => canvas.draw(&PathElement::new(pixels, color.stroke_width(14))),
        Shape::Thin => canvas.draw(&PathElement::new(pixels, color.mix(0.8).stroke_width(6))),
        Shape::Thick => canvas.draw(&PathElement::new(pixels, color.stroke_width(28))),
        Shape::Dashed => {
            canvas.draw(&DashedPathElement::new(pixels, 6 * ZOOM, 3 * ZOOM, color.stroke_width(11)))
        }
        Shape::Dotted => {
            canvas.draw(&DashedPathElement::new(pixels, 2 * ZOOM, 3 * ZOOM, color.stroke_width(16)))
        }
        Shape::Area => canvas.draw(&Polygon::new(pixels, color.mix(0.2))),
        Shape::Block => canvas.draw(&Polygon::new(pixels, color)),
        Shape::Dots => pixels
            .into_iter()
            .try_for_each(|pixel| canvas.draw(&Circle::new(pixel, 3 * ZOOM, color.filled()))),
        Shape::Rings => pixels.into_iter().try_for_each(|pixel| {
            canvas.draw(&Circle::new(pixel, 7 * ZOOM, color.stroke_width(14)))
        }),
        Shape::Diamonds => pixels.into_iter().try_for_each(|pixel| {
            canvas.draw(&Polygon::new(diamond(pixel, 7 * ZOOM), INK))?;
            canvas.draw(&Polygon::new(diamond(pixel, 11 * ZOOM / 2), color))
        }),
    }
}

/// An axis over a span of positions.
struct Scale<'a> {
    axis: &'a Axis,
    span: (f64, f64),
}

impl Ranged for Scale<'_> {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, position: &f64, (first, last): (i32, i32)) -> i32 {
        first
            + (f64::from(last - first) * ((position - self.span.0) / (self.span.1 - self.span.0)))
                .round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if hint.weight().allow_light_points() { Vec::new() } else { self.axis.ticks(self.span) }
    }

    fn range(&self) -> Range<f64> {
        self.span.0..self.span.1
    }
}

impl ValueFormatter<f64> for Scale<'_> {
    fn format_ext(&self, position: &f64) -> String {
        printable(&self.axis.tick_label(*position))
    }
}
