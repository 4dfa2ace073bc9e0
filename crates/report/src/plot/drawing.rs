//! The adapter to kuva, which lays out the axes, the ticks and the legend, and clips the marks.

use std::sync::Arc;

use indexmap::IndexMap;
use kuva::backend::pdf::{PageSize, PdfBackend};
use kuva::backend::svg::SvgBackend;
use kuva::plot::legend::{LegendEntry, LegendPosition, LegendShape};
use kuva::plot::line::{LinePlot, LineStyle};
use kuva::plot::scatter::{MarkerShape, ScatterPlot};
use kuva::render::layout::{ComputedLayout, Layout, TickFormat};
use kuva::render::plots::Plot as Layer;
use kuva::render::render::{PathData, Primitive, Scene, render_multiple};
use kuva::render::render_utils::generate_ticks;
use kuva::render::theme::Theme;

use super::scale::{Scale, Spacing};
use super::{Color, Mark, Plot, Point, Shape};
use crate::text::printable;

/// Kuva's spacing suits letters of 15 units, which at this scale are 7.5 points.
const UNITS_PER_INCH: f64 = 144.0;
const LETTER_WIDTH: f64 = 8.0;
const TICKS: usize = 5;
const MOST_IN_LEGEND: usize = 24;
const RING: f64 = 7.0;
const PALE: f64 = 0.18;

const DASHES: [&str; 7] = ["none", "8 4", "2 3", "9 3 2 3", "16 5", "4 7", "8 3 2 3 2 3"];
const SYMBOLS: [MarkerShape; 8] = {
    use MarkerShape::{Circle, Cross, Diamond, Pentagon, Square, Star, Triangle, TriangleDown};
    [Circle, Square, Triangle, Diamond, TriangleDown, Cross, Star, Pentagon]
};

pub(super) fn svg(plot: &Plot) -> String {
    let scene = scene(plot);
    let svg = SvgBackend::new().render_scene(&scene);
    // The view box lets a page scale it.
    let (width, height) = (scene.width, scene.height);
    svg.replacen("<svg ", &format!(r#"<svg viewBox="0 0 {width} {height}" "#), 1) + "\n"
}

pub(super) fn pdf(plot: &Plot) -> Result<Vec<u8>, String> {
    let scene = scene(plot);
    let page = PageSize::inches(scene.width / UNITS_PER_INCH, scene.height / UNITS_PER_INCH);
    PdfBackend::new().with_page_size(page).render_scene(&scene)
}

fn scene(plot: &Plot) -> Scene {
    let [across, up] = plot.ends();
    let (x, y) = (Scale::new(&plot.x, across), Scale::new(&plot.y, up));
    let layout = layout(plot, &x, &y);
    let frame = ComputedLayout::from_layout(&layout);
    // With no layer at all, kuva would draw no axes.
    let (mut layers, mut polygons) = (vec![Layer::Line(LinePlot::new())], Vec::new());
    for mark in &plot.marks {
        // A line through a few points then leaves the frame toward the one outside, and not straight above the one before.
        let reach = if matches!(mark.shape, Shape::Marked(_)) { 1.0 } else { 30.0 };
        let place = |&(across, up): &Point| {
            (plot.x.can_show(across) && plot.y.can_show(up))
                .then(|| (x.position(across, reach), y.position(up, reach)))
        };
        let points = Vec::from_iter(mark.points.iter().map(place));
        if matches!(mark.shape, Shape::Area | Shape::Block) {
            polygons.extend(polygon(mark, points.into_iter().flatten(), &frame));
            continue;
        }
        for unbroken in points.split(Option::is_none) {
            layers.extend(line(mark, unbroken.iter().flatten().copied()).map(Layer::Line));
        }
        layers.extend(symbols(mark, points.into_iter().flatten()).map(Layer::Scatter));
    }
    let mut scene = render_multiple(layers, layout);
    add_polygons(&mut scene, polygons);
    restyle_legend(&mut scene, &frame);
    scene
}

fn layout(plot: &Plot, x: &Scale, y: &Scale) -> Layout {
    let [width, height] = plot.size.map(|inches| (inches * UNITS_PER_INCH).round());
    let labels = |scale: &Scale| {
        let scale = scale.clone();
        TickFormat::Custom(Arc::new(move |position| plain(&scale.label(position))))
    };
    let widest = |scale: &Scale| {
        let ticks = generate_ticks(scale.ends[0], scale.ends[1], TICKS).into_iter();
        let ticks = ticks.chain((scale.spacing == Spacing::Ratios).then(|| scale.ends[0].ceil()));
        LETTER_WIDTH * ticks.map(|tick| scale.label(tick).chars().count()).max().unwrap_or(0) as f64
    };
    let letters = |room: f64| (room / LETTER_WIDTH) as usize;
    let mut layout = Layout::new(x.ends.into(), y.ends.into())
        .with_theme(Theme { grid_color: "#ececec".to_owned(), ..Theme::light() })
        .with_font_family("DejaVu Sans, Verdana, sans-serif")
        .with_width(width)
        .with_height(height)
        .with_title_size(15)
        .with_label_size(15)
        .with_tick_size(13)
        .with_body_size(13)
        .with_title_wrap(letters(width - 40.0))
        .with_ticks(TICKS)
        .with_x_label(plain(&plot.x.label))
        .with_y_label(plain(&plot.y.label))
        .with_x_tick_format(labels(x))
        .with_y_tick_format(labels(y))
        .with_x_axis_min(x.ends[0])
        .with_x_axis_max(x.ends[1])
        .with_y_axis_min(y.ends[0])
        .with_y_axis_max(y.ends[1])
        .with_force_margins(38.0 + widest(y), 6.0 + widest(x) / 2.0);
    (layout.log_x, layout.log_y) = (x.spacing == Spacing::Ratios, y.spacing == Spacing::Ratios);
    (layout.x_tick_step, layout.y_tick_step) = (x.whole_step(), y.whole_step());
    layout.title = Some(plain(&plot.title)).filter(|title| !title.is_empty());

    let entries = legend(plot);
    if entries.is_empty() {
        return layout;
    }
    let bottom = |layout: &Layout| ComputedLayout::from_layout(layout).margin_bottom;
    let without_legend = bottom(&layout);
    let layout = layout
        .with_legend_entries(entries)
        .with_legend_position(LegendPosition::OutsideBottomColumns)
        .with_legend_entry_limit(MOST_IN_LEGEND)
        .with_legend_box(false);
    let room = (bottom(&layout) - without_legend).round();
    layout.with_height(height + room)
}

fn legend(plot: &Plot) -> Vec<LegendEntry> {
    let room = (plot.size[0] * UNITS_PER_INCH / LETTER_WIDTH) as usize - 8;
    // The spaces keep the next column's line away.
    let fitting = |label: &str| match label.char_indices().nth(room) {
        Some((end, _)) => format!("{}…", &label[..end]),
        None => format!("{label}  "),
    };
    let mut entries = IndexMap::new();
    for mark in plot.marks.iter().filter(|mark| !mark.points.is_empty()) {
        let Some(label) = &mark.label else { continue };
        let (shape, color) = match mark.shape {
            Shape::Area => (LegendShape::Rect, pale(mark.color)),
            Shape::Block => (LegendShape::Rect, mark.color),
            Shape::Rings => (LegendShape::CircleSize(RING), mark.color),
            own => (
                symbol(own).map_or(LegendShape::Line, |(symbol, _)| LegendShape::Marker(symbol)),
                mark.color,
            ),
        };
        let dasharray = stroke(mark.shape).map(|(_, dashes)| dashes.to_owned());
        entries.entry(label).or_insert(LegendEntry {
            label: plain(&fitting(label)),
            color: css(color),
            shape,
            dasharray,
        });
    }
    entries.into_values().collect()
}

/// The width and the dashes of a shape that has a line.
fn stroke(shape: Shape) -> Option<(f64, &'static str)> {
    match shape {
        Shape::Line => Some((2.0, DASHES[0])),
        Shape::Thin => Some((0.8, DASHES[0])),
        Shape::Thick => Some((3.5, DASHES[0])),
        Shape::Dashed => Some((1.5, DASHES[1])),
        Shape::Dotted => Some((2.0, DASHES[2])),
        Shape::Patterned(style) => Some((2.0, DASHES[style % DASHES.len()])),
        Shape::Marked(style) => Some((1.4, DASHES[style / SYMBOLS.len() % DASHES.len()])),
        _ => None,
    }
}

/// The symbol and the radius of a shape that has one at each point.
fn symbol(shape: Shape) -> Option<(MarkerShape, f64)> {
    match shape {
        Shape::Dots => Some((MarkerShape::Circle, 3.0)),
        Shape::Rings => Some((MarkerShape::Circle, RING)),
        Shape::Diamonds => Some((MarkerShape::Diamond, 6.0)),
        Shape::Marked(style) => Some((SYMBOLS[style % SYMBOLS.len()], 3.2)),
        _ => None,
    }
}

fn line(mark: &Mark, points: impl Iterator<Item = Point>) -> Option<LinePlot> {
    let (width, dashes) = stroke(mark.shape)?;
    let line =
        LinePlot::new().with_data(points).with_color(css(mark.color)).with_stroke_width(width);
    Some(line.with_line_style(LineStyle::Custom(dashes.to_owned())))
}

fn symbols(mark: &Mark, points: impl Iterator<Item = Point>) -> Option<ScatterPlot> {
    let (symbol, radius) = symbol(mark.shape)?;
    let symbols = ScatterPlot::new()
        .with_data(points)
        .with_color(css(mark.color))
        .with_marker(symbol)
        .with_size(radius);
    Some(match mark.shape {
        Shape::Rings => symbols.with_marker_opacity(0.0).with_marker_stroke_width(1.8),
        _ => symbols,
    })
}

/// Kuva has no layer for one.
fn polygon(
    mark: &Mark,
    corners: impl Iterator<Item = Point>,
    frame: &ComputedLayout,
) -> Option<Primitive> {
    let corners = Vec::from_iter(
        corners.map(|(x, y)| format!("{:.1} {:.1}", frame.map_x(x), frame.map_y(y))),
    );
    (corners.len() > 2).then(|| {
        Primitive::Path(Box::new(PathData {
            d: format!("M{}Z", corners.join("L")),
            fill: Some(css(mark.color).as_str().into()),
            stroke: "none".into(),
            stroke_width: 0.0,
            opacity: (mark.shape == Shape::Area).then_some(PALE),
            stroke_dasharray: None,
        }))
    })
}

/// Puts the polygons under the layers, inside the frame that clips those.
fn add_polygons(scene: &mut Scene, polygons: Vec<Primitive>) {
    for (place, element) in scene.elements.iter_mut().enumerate() {
        let Primitive::ClipStart { id, x, y, width, height } = element else { continue };
        // Kuva numbers frames as they come. A name from the geometry is the same every time, and safe to share on a page.
        let name = format!("frame-{x:.1}-{y:.1}-{width:.1}-{height:.1}");
        for definition in &mut scene.defs {
            *definition = definition.replace(&*id, &name);
        }
        *id = name;
        scene.elements.splice(place + 1..place + 1, polygons);
        return;
    }
}

/// Lengthens its lines until their dashes can be told apart, opens its rings, and trims the blank below it.
fn restyle_legend(scene: &mut Scene, frame: &ComputedLayout) {
    const SAMPLE: f64 = 26.0;
    const BLANK: f64 = 20.0;
    let legend =
        scene.elements.iter_mut().skip_while(|element| !matches!(element, Primitive::ClipEnd));
    let mut is_empty = true;
    for element in legend {
        match element {
            Primitive::Line { x1, x2, y1, y2, .. } if y1 == y2 => {
                *x2 = *x1 + frame.legend_swatch_size;
                *x1 = *x2 - SAMPLE;
            }
            Primitive::Circle { r, fill, stroke, stroke_width, .. }
                if *r > frame.legend_swatch_r =>
            {
                (*stroke, *stroke_width) =
                    (Some(std::mem::replace(fill, "none".into())), Some(1.5));
            }
            Primitive::Text { .. } => is_empty = false,
            _ => {}
        }
    }
    scene.height -= if is_empty { 0.0 } else { BLANK };
}

/// Kuva would take text between dollars for a formula.
fn plain(text: &str) -> String {
    printable(text).replace('$', "\\$")
}

fn pale(Color(red, green, blue): Color) -> Color {
    let mix = |own: u8| (255.0 - PALE * f64::from(255 - own)) as u8;
    Color(mix(red), mix(green), mix(blue))
}

fn css(Color(red, green, blue): Color) -> String {
    format!("#{red:02x}{green:02x}{blue:02x}")
}
