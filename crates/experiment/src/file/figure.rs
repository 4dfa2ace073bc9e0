//! The `[[figure]]` tables.

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::{Entry, Table};
use crate::{AxisRequest, Band, Case, Error, FigureRequest, Selection, Summary};

const QUANTITIES: [&str; 9] = [
    "value",
    "distance",
    "bellman",
    "return",
    "reward",
    "greedy_value",
    "behavior_value",
    "policy_value",
    "values",
];
const LONGEST_NAME: usize = 100;
/// Of a figure's sides, in inches.
const SIDES: std::ops::RangeInclusive<f64> = 1.5..=30.0;

/// The cases need not have been run.
pub(crate) fn read_figures(
    tables: &[Table<'_>],
    cases: &[Case],
    counts_episodes: bool,
) -> Result<Vec<FigureRequest>, Error> {
    let mut figures: Vec<FigureRequest> = Vec::new();
    for table in tables {
        let figure = read_figure(table, cases, counts_episodes)?;
        if figures.iter().any(|earlier| earlier.name.to_lowercase() == figure.name.to_lowercase()) {
            return Err(table
                .error_at("name", format!("an earlier figure is called `{}` too", figure.name)));
        }
        figures.push(figure);
    }
    Ok(figures)
}

fn read_figure(
    table: &Table<'_>,
    cases: &[Case],
    counts_episodes: bool,
) -> Result<FigureRequest, Error> {
    let selection =
        table.get("cases").map_or(Ok(Selection::Best), |entry| selection(&entry, cases))?;
    let swept = cases.iter().flat_map(|case| &case.swept);
    let keys = IndexSet::<&str>::from_iter(swept.clone().map(|(key, _)| key.as_str()));
    let y = read_axis(table, "y", QUANTITIES)?;
    let x = if y.quantity.as_deref() == Some("values") {
        read_axis(table, "x", ["states"])?
    } else {
        let numeric = IndexSet::<&str>::from_iter(
            swept.filter(|(_, value)| value.is_number()).map(|(key, _)| key.as_str()),
        );
        read_axis(
            table,
            "x",
            [if counts_episodes { "episodes" } else { "steps" }].into_iter().chain(numeric),
        )?
    };
    let summaries = [("mean", Summary::Mean), ("last", Summary::Last), ("limit", Summary::Limit)];
    let bands = [
        ("standard-error", Band::StandardError),
        ("quantiles", Band::Quantiles),
        ("none", Band::None),
    ];
    let figure = FigureRequest {
        name: file_name(&table.get("name").ok_or_else(|| table.missing("name", ""))?)?,
        title: text(table, "title")?,
        cases: selection,
        lines: table.get("lines").map(|entry| one_of(&entry, keys.iter().copied())).transpose()?,
        summary: table.get("summary").map(|entry| entry.word(&summaries)).transpose()?,
        band: table.get("band").map(|entry| entry.word(&bands)).transpose()?,
        prediction: table.get("prediction").map_or(Ok(false), |entry| entry.flag())?,
        labels: table.get("labels").map_or(Ok(IndexMap::new()), |entry| labels(&entry, cases))?,
        size: table.get("size").as_ref().map(size).transpose()?,
        x,
        y,
    };
    let is_against_setting = figure.x.quantity.as_deref().is_some_and(|own| keys.contains(own));
    if let Some(key) =
        ["lines", "summary"].into_iter().find(|key| table.has(key) && !is_against_setting)
    {
        return Err(
            table.error_at(key, format!("`{key}` is for a figure whose `x` is a swept setting"))
        );
    }
    if figure.prediction && is_against_setting {
        return Err(table
            .error_at("prediction", "against a setting, the prediction is `summary = \"limit\"`"));
    }
    table.finish().map(|()| figure)
}

fn read_axis<'a>(
    table: &Table<'_>,
    side: &str,
    quantities: impl IntoIterator<Item = &'a str>,
) -> Result<AxisRequest, Error> {
    let scale = table.get(&format!("{side}_scale"));
    let is_logarithmic =
        scale.map(|entry| entry.word(&[("linear", false), ("log", true)])).transpose()?;
    let limits = |entry: Entry<'_>| match entry.list(Entry::number)?[..] {
        [low, _] if low <= 0.0 && is_logarithmic == Some(true) => {
            Err(entry.expected("positive on a logarithmic axis"))
        }
        [low, high] if low < high => Ok([low, high]),
        _ => Err(entry.expected("two numbers, the lower first")),
    };
    Ok(AxisRequest {
        quantity: table.get(side).map(|entry| one_of(&entry, quantities)).transpose()?,
        label: text(table, &format!("{side}_label"))?,
        is_logarithmic,
        limits: table.get(&format!("{side}_limits")).map(limits).transpose()?,
    })
}

fn one_of<'a>(
    entry: &Entry<'_>,
    words: impl IntoIterator<Item = &'a str>,
) -> Result<String, Error> {
    entry.word(&Vec::from_iter(words.into_iter().map(|word| (word, word.to_owned()))))
}

fn text(table: &Table<'_>, key: &str) -> Result<Option<String>, Error> {
    table.get(key).map(|entry| entry.text().map(str::to_owned)).transpose()
}

fn file_name(entry: &Entry<'_>) -> Result<String, Error> {
    let name = entry.text()?;
    match FigureRequest::is_file_name(name) {
        true => Ok(name.to_owned()),
        false => Err(entry.expected("a short file name, of letters, digits, spaces, `-`, `_` and `.`, that begins with a letter or a digit")),
    }
}

impl FigureRequest {
    /// Whether files of this name stay in their folder, on every system.
    pub fn is_file_name(name: &str) -> bool {
        name.len() <= LONGEST_NAME
            && name.starts_with(char::is_alphanumeric)
            && name.chars().all(|c| c.is_alphanumeric() || "-_. ".contains(c))
    }
}

fn size(entry: &Entry<'_>) -> Result<[f64; 2], Error> {
    match entry.list(Entry::number)?[..] {
        [width, height] if SIDES.contains(&width) && SIDES.contains(&height) => Ok([width, height]),
        _ => Err(entry.expected(&format!(
            "a width and a height, each from {} to {} inches",
            SIDES.start(),
            SIDES.end()
        ))),
    }
}

fn labels(entry: &Entry<'_>, cases: &[Case]) -> Result<IndexMap<String, String>, Error> {
    let mut labels = IndexMap::new();
    for (name, label) in entry.section("")?.entries() {
        if cases.iter().all(|case| case.name() != name) {
            return Err(label.error(format!("no case is called `{name}`")));
        }
        labels.insert(name.to_owned(), label.text()?.to_owned());
    }
    Ok(labels)
}

fn selection(entry: &Entry<'_>, cases: &[Case]) -> Result<Selection, Error> {
    if !entry.is_table() {
        return entry.word(&[("best", Selection::Best), ("all", Selection::All)]);
    }
    let mut settings = IndexMap::new();
    add_settings(&mut settings, "", entry, cases)?;
    let selection = Selection::Matching(settings);
    match cases.iter().any(|case| selection.admits(case)) {
        true => Ok(selection),
        false => Err(entry.error("no case has all of these settings")),
    }
}

/// Adds the values that a table lists, by their dotted keys.
fn add_settings(
    settings: &mut IndexMap<String, Vec<Value>>,
    prefix: &str,
    table: &Entry<'_>,
    cases: &[Case],
) -> Result<(), Error> {
    for (key, entry) in table.section("")?.entries() {
        let key = format!("{prefix}{key}");
        if entry.is_table() {
            add_settings(settings, &format!("{key}."), &entry, cases)?;
            continue;
        }
        let known = |item: &Entry<'_>| {
            let value = item.as_number().map(Value::from).or(item.flag().ok().map(Value::from));
            let value = value.unwrap_or_else(|| item.as_text().unwrap_or(item.written()).into());
            let alone = Selection::Matching([(key.clone(), vec![value.clone()])].into());
            match cases.iter().any(|case| alone.admits(case)) {
                true => Ok(value),
                false => Err(item.error(format!("no case has `{key}` = {}", item.written()))),
            }
        };
        let values =
            if entry.items().is_some() { entry.list(known)? } else { vec![known(&entry)?] };
        settings.insert(key, values);
    }
    Ok(())
}
