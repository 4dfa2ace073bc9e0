//! A figure as data: two axes and some marks. Only its private modules know the drawing library.

mod axis;
mod drawing;
mod scale;

pub use axis::Axis;
use serde::Serialize;

use crate::Error;

/// A point in the coordinates of the axes.
pub type Point = (f64, f64);

/// A figure.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Plot {
    title: String,
    /// In inches, without the legend.
    size: [f64; 2],
    x: Axis,
    y: Axis,
    marks: Vec<Mark>,
}

impl Plot {
    /// An empty figure, as wide as one column of two.
    pub fn new(title: impl Into<String>, x: Axis, y: Axis) -> Self {
        Self { title: title.into(), size: [3.25, 2.3], x, y, marks: Vec::new() }
    }

    /// The same at another width and height, in inches.
    pub fn sized(self, size: Option<[f64; 2]>) -> Self {
        Self { size: size.unwrap_or(self.size), ..self }
    }

    /// Adds marks, over those already there. Points that an axis cannot show are left out.
    pub fn with(mut self, marks: impl IntoIterator<Item = Mark>) -> Self {
        self.marks.extend(marks);
        self
    }

    /// The marks.
    pub fn marks(&self) -> &[Mark] {
        &self.marks
    }

    /// The title.
    pub fn title(&self) -> &str {
        &self.title
    }

    /// The axes across and up.
    pub fn axes(&self) -> [&Axis; 2] {
        [&self.x, &self.y]
    }

    fn points(&self) -> impl Iterator<Item = &Point> + Clone {
        let points = self.marks.iter().flat_map(|mark| &mark.points);
        points.filter(|(x, y)| self.x.can_show(*x) && self.y.can_show(*y))
    }

    /// Whether any point can be shown.
    pub(crate) fn is_visible(&self) -> bool {
        self.points().next().is_some()
    }

    /// The same, with the ends of both axes fixed where they are drawn.
    pub fn fitted(self) -> Self {
        let [x, y] = self.ends();
        Self { x: self.x.within(x[0], x[1]), y: self.y.within(y[0], y[1]), ..self }
    }

    fn ends(&self) -> [[f64; 2]; 2] {
        [
            self.x.ends(self.points().map(|point| point.0)),
            self.y.ends(self.points().map(|point| point.1)),
        ]
    }

    /// The figure as SVG, the same bytes every time.
    pub fn svg(&self) -> Result<String, Error> {
        Ok(drawing::svg(self))
    }

    /// The same as PDF, with its font inside.
    pub fn pdf(&self) -> Result<Vec<u8>, Error> {
        drawing::pdf(self).map_err(Error::render)
    }
}

/// Some points, and how they are drawn.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Mark {
    /// How.
    pub shape: Shape,
    /// In what color.
    pub color: Color,
    /// The points.
    pub points: Vec<Point>,
    /// Its entry in the legend, if it has one.
    pub label: Option<String>,
}

impl Mark {
    /// A mark that is not in the legend.
    pub fn new(shape: Shape, color: Color, points: impl IntoIterator<Item = Point>) -> Self {
        Self { shape, color, points: points.into_iter().collect(), label: None }
    }

    /// The same, in the legend. Of several with one label, the first is shown.
    pub fn labeled(self, label: impl Into<String>) -> Self {
        Self { label: Some(label.into()), ..self }
    }
}

/// The ways to draw points.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case", tag = "kind", content = "style")]
#[non_exhaustive]
pub enum Shape {
    /// A line through them.
    Line,
    /// A hairline.
    Thin,
    /// A heavy line.
    Thick,
    /// A dashed line.
    Dashed,
    /// A dotted line.
    Dotted,
    /// One of several lines, each with dashes of its own.
    Patterned(usize),
    /// One of several lines, each with a symbol of its own at the points.
    Marked(usize),
    /// A pale polygon.
    Area,
    /// A solid polygon.
    Block,
    /// A dot at each.
    Dots,
    /// A ring at each.
    Rings,
    /// A diamond at each.
    Diamonds,
}

/// Red, green and blue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Color(pub u8, pub u8, pub u8);

impl Color {
    /// For predictions.
    pub const INK: Self = Self(20, 20, 20);
    /// For guides.
    pub const GRAY: Self = Self(130, 130, 130);

    /// The first are Okabe and Ito's colors, which stay apart for color-blind readers.
    pub fn nth(index: usize) -> Self {
        const COLORS: [(u8, u8, u8); 11] = [
            (0, 114, 178),
            (213, 94, 0),
            (0, 158, 115),
            (204, 121, 167),
            (230, 159, 0),
            (86, 180, 233),
            (90, 90, 90),
            (190, 175, 30),
            (110, 60, 160),
            (130, 70, 30),
            (160, 20, 70),
        ];
        let (red, green, blue) = COLORS[index % COLORS.len()];
        Self(red, green, blue)
    }

    /// A color on a scale from dark blue at 0, through green, to yellow at 1.
    pub(crate) fn graded(share: f64) -> Self {
        const STOPS: [[f64; 3]; 4] =
            [[60.0, 20.0, 100.0], [45.0, 110.0, 145.0], [55.0, 180.0, 120.0], [235.0, 205.0, 40.0]];
        let position = share.clamp(0.0, 1.0) * 3.0;
        let below = (position as usize).min(2);
        let channel = |i: usize| {
            (STOPS[below][i] + (position - below as f64) * (STOPS[below + 1][i] - STOPS[below][i]))
                as u8
        };
        Self(channel(0), channel(1), channel(2))
    }
}
