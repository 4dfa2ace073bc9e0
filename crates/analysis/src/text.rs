//! Numbers as they appear in sentences.

/// A number to four significant digits.
///
/// ```
/// use meanpath_analysis::text::number;
/// assert_eq!([0.2392505, -45.0, 2.37451e-5, 1e10].map(number), ["0.2393", "-45", "2.375e-5", "1e10"]);
/// ```
pub fn number(value: f64) -> String {
    let rounded: f64 = format!("{value:.3e}").parse().unwrap_or(value);
    match rounded.abs() {
        f64::INFINITY => if value > 0.0 { "∞" } else { "-∞" }.to_owned(),
        0.0 => "0".to_owned(),
        1e-3..1e6 => rounded.to_string(),
        _ => format!("{rounded:e}"),
    }
}

/// A vector, or the beginning of a long one. An entry that is rounding beside the largest is 0.
pub fn point(x: &[f64]) -> String {
    const SHOWN: usize = 8;
    const ROUNDING: f64 = 1e-13;
    let finite = x.iter().filter(|entry| entry.is_finite());
    let dust = ROUNDING * finite.fold(0.0, |largest, entry| entry.abs().max(largest));
    let shown = |&entry: &f64| number(if entry.abs() < dust { 0.0 } else { entry });
    let entries = x.iter().take(SHOWN).map(shown).collect::<Vec<_>>().join(", ");
    match x.len() {
        1 => entries,
        0..=SHOWN => format!("({entries})"),
        length => format!("({entries}, … {} more)", length - SHOWN),
    }
}
