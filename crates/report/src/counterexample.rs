//! The files of `refute`: each counterexample as an experiment, a certificate, a drawing and a table for LaTeX.

use std::collections::BTreeMap;
use std::f64::consts::{PI, TAU};

use meanpath_experiment::{Counterexample, Findings};

use crate::plot::Color;
use crate::store::certificate_file;
use crate::{Error, Folder};

/// Writes `case-N.toml`, `.certificate.json`, `.svg` and `.tex` for each case that has a counterexample.
pub fn save_findings_in(findings: &Findings, mut folder: Folder) -> Result<(), Error> {
    for (index, case) in findings.cases.iter().enumerate() {
        let Some(example) = &case.counterexample else { continue };
        let of_kind =
            |extension: &str, text: String| Some((format!("case-{index}.{extension}"), text));
        let certificate = example.certificate.clone().map(|text| (certificate_file(index), text));
        let files = [
            of_kind("toml", example.experiment.clone()),
            certificate,
            of_kind("svg", drawing(example)),
            of_kind("tex", latex(example)),
        ];
        for (name, text) in files.into_iter().flatten() {
            folder.add(&name, |file| file.write_all(text.as_bytes()))?;
        }
    }
    folder.commit()
}

fn joined(numbers: &[f64]) -> String {
    let all = Vec::from_iter(numbers.iter().map(f64::to_string)).join(", ");
    if numbers.len() > 1 { format!("({all})") } else { all }
}

/// The features of a state, or of one of its actions if they go by those; none in a table.
fn features(example: &Counterexample, state: usize, action: Option<usize>) -> Option<String> {
    let row = match (example.features.len() > example.states, action) {
        (true, Some(action)) => state * example.actions + action,
        (false, None) => state,
        _ => return None,
    };
    (!example.is_table).then(|| joined(&example.features[row]))
}

/// A `tabular` that needs no package, with a row for each state and action.
pub fn latex(example: &Counterexample) -> String {
    let has_target = example.target != example.behavior;
    let mut headings = vec!["$s$", "$a$"];
    headings.extend((!example.is_table).then_some(r"$\phi$"));
    headings.push(r"$\mu(a \mid s)$");
    headings.extend(has_target.then_some(r"$\pi(a \mid s)$"));
    headings.push("$s'$");

    let rule = r"  \hline".to_owned();
    let row = |cells: &str| format!(r"  {cells} \\");
    let mut lines = vec![
        format!(r"\begin{{tabular}}{{{}l}}", "c".repeat(headings.len() - 1)),
        rule.clone(),
        row(&headings.join(" & ")),
        rule.clone(),
    ];
    for state in 0..example.states {
        for action in 0..example.actions {
            let once = |own: String| if action == 0 { own } else { String::new() };
            let mut numbers = vec![once(state.to_string()), action.to_string()];
            numbers.extend(features(example, state, None).map(once));
            numbers.extend(features(example, state, Some(action)));
            numbers.push(example.behavior[state][action].to_string());
            numbers.extend(has_target.then(|| example.target[state][action].to_string()));
            let cell = |own: String| if own.is_empty() { own } else { format!("${own}$") };
            let cells = numbers.into_iter().map(cell).chain([next_states(example, state, action)]);
            lines.push(row(&Vec::from_iter(cells).join(" & ")));
        }
    }
    let criterion = example
        .discount
        .map_or("Average reward".to_owned(), |discount| format!(r"$\gamma = {discount}$"));
    let footer =
        format!(r"\multicolumn{{{}}}{{l}}{{{criterion}; every reward is $0$.}}", headings.len());
    lines.extend([rule, row(&footer), "\\end{tabular}\n".to_owned()]);
    lines.join("\n")
}

fn next_states(example: &Counterexample, state: usize, action: usize) -> String {
    let moves = example.transitions.iter().filter(|own| (own.0, own.1) == (state, action));
    let written = moves.map(|&(.., next, chance)| match chance {
        1.0 => format!("${next}$"),
        _ => format!("${next}$ (${chance}$)"),
    });
    Vec::from_iter(written).join(", ")
}

type Point = (f64, f64);

const STATE_RADIUS: f64 = 17.0;
const LINE_HEIGHT: f64 = 15.0;

fn toward((x, y): Point, angle: f64, length: f64) -> Point {
    (x + length * angle.cos(), y + length * angle.sin())
}

/// The states on a ring, with an arrow for each move. Each action has its own color and dashes.
pub fn drawing(example: &Counterexample) -> String {
    let ring = if example.states > 1 { (28.0 * example.states as f64).max(90.0) } else { 0.0 };
    let outward = |state: usize| PI + TAU * state as f64 / example.states as f64;
    let place = |state: usize| toward((0.0, 0.0), outward(state), ring);
    let mut parts = Vec::new();
    let mut earlier: BTreeMap<(usize, usize), f64> = BTreeMap::new();
    for &(state, action, next, chance) in &example.transitions {
        let rank = earlier.entry((state, next)).and_modify(|count| *count += 1.0).or_default();
        let curve = if state == next {
            round_trip(place(state), outward(state), *rank)
        } else {
            arc(place(state), place(next), *rank)
        };
        parts.push(arrow(curve, action, chance));
    }

    let lines_of = |state: usize| {
        let mut lines =
            Vec::from_iter(features(example, state, None).map(|own| format!("φ = {own}")));
        lines.extend((0..example.actions).filter_map(|action| {
            Some(format!("φ({action}) = {}", features(example, state, Some(action))?))
        }));
        lines.push(format!("μ = {}", joined(&example.behavior[state])));
        lines.extend(
            (example.target != example.behavior)
                .then(|| format!("π = {}", joined(&example.target[state]))),
        );
        lines
    };
    let (mut right, mut bottom) = (150.0_f64, STATE_RADIUS + 40.0);
    for state in 0..example.states {
        let ((x, y), lines) = (place(state), lines_of(state));
        parts.push(format!(
            r#"<circle cx="{x:.1}" cy="{y:.1}" r="{STATE_RADIUS}" fill="white" stroke="black"/>"#
        ));
        parts.push(text((x, y), &state.to_string(), Color::INK));
        let half_width =
            3.4 * lines.iter().map(|line| line.chars().count()).max().unwrap_or(0) as f64;
        let half_height = 0.5 * LINE_HEIGHT * lines.len() as f64;
        let (x, y) = toward((x, y), outward(state), 85.0);
        let (x, y) =
            (x + half_width * outward(state).cos(), y + half_height * outward(state).sin());
        for (number, line) in lines.iter().enumerate() {
            parts.push(text(
                (x, y - half_height + LINE_HEIGHT * (number as f64 + 0.5)),
                line,
                Color::INK,
            ));
        }
        (right, bottom) =
            (right.max(x.abs() + half_width + 10.0), bottom.max(y.abs() + half_height + 10.0));
    }
    for action in 0..example.actions {
        let x = 130.0 * (action as f64 - 0.5 * example.actions as f64);
        let y = bottom + 12.0;
        parts.push(arrow([(x, y), (x + 15.0, y), (x + 30.0, y), (x + 45.0, y)], action, 1.0));
        parts.push(text((x + 80.0, y), &format!("action {action}"), Color::INK));
        right = right.max(x.abs() + 10.0);
    }
    let (width, height) = (2.0 * right, 2.0 * bottom + 30.0);
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="-{right:.0} -{bottom:.0} {width:.0} {height:.0}"
 width="{width:.0}" height="{height:.0}" font-family="sans-serif" font-size="12" text-anchor="middle">
<rect x="-{right:.0}" y="-{bottom:.0}" width="100%" height="100%" fill="white"/>
{}
</svg>
"#,
        parts.join("\n")
    )
}

/// A cubic Bézier curve between two states, which bends the more for each one before it.
fn arc(from: Point, to: Point, rank: f64) -> [Point; 4] {
    let (heading, bend) = ((to.1 - from.1).atan2(to.0 - from.0), 0.2 + 0.35 * rank);
    let reach = 0.35 * (to.0 - from.0).hypot(to.1 - from.1);
    let (leaving, arriving) = (heading - bend, heading + PI + bend);
    [
        toward(from, leaving, STATE_RADIUS),
        toward(from, leaving, reach),
        toward(to, arriving, reach),
        toward(to, arriving, STATE_RADIUS),
    ]
}

fn round_trip(center: Point, outward: f64, rank: f64) -> [Point; 4] {
    let (spread, reach) = (0.45 + 0.25 * rank, 70.0 + 35.0 * rank);
    let [leaving, arriving] = [outward - spread, outward + spread];
    [
        toward(center, leaving, STATE_RADIUS),
        toward(center, leaving, reach),
        toward(center, arriving, reach),
        toward(center, arriving, STATE_RADIUS),
    ]
}

fn arrow([a, b, c, d]: [Point; 4], action: usize, chance: f64) -> String {
    let (color, dashes) = (Color::nth(action), ["none", "6 3", "2 2", "8 3 2 3"][action % 4]);
    let back = (c.1 - d.1).atan2(c.0 - d.0);
    let [from, out, back_in, to, left, right] =
        [a, b, c, d, toward(d, back - 0.35, 9.0), toward(d, back + 0.35, 9.0)]
            .map(|(x, y)| format!("{x:.1},{y:.1}"));
    let paint = painted(color);
    let middle = ((a.0 + 3.0 * (b.0 + c.0) + d.0) / 8.0, (a.1 + 3.0 * (b.1 + c.1) + d.1) / 8.0);
    let label = format!(
        r#"<rect x="{:.1}" y="{:.1}" width="26" height="12" fill="white"/>"#,
        middle.0 - 13.0,
        middle.1 - 6.0
    ) + &text(middle, &chance.to_string(), color);
    format!(
        r#"<path d="M{from} C{out} {back_in} {to}" fill="none" stroke="{paint}" stroke-dasharray="{dashes}"/>
<polygon points="{to} {left} {right}" fill="{paint}"/>{}"#,
        if chance < 1.0 { &label } else { "" }
    )
}

fn painted(Color(red, green, blue): Color) -> String {
    format!("#{red:02x}{green:02x}{blue:02x}")
}

/// The words are ours, and need no escaping.
fn text((x, y): Point, words: &str, color: Color) -> String {
    format!(r#"<text x="{x:.1}" y="{:.1}" fill="{}">{words}</text>"#, y + 4.0, painted(color))
}
