//! `results.json` in format 2, as a change to format 1 and the way back.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io::{self, Write};
use std::path::Path;

use meanpath_experiment::{Case, Results};
use serde_json::{Value, json};

use super::curves::{self, STATISTICS};
use crate::folder::{Added, checksum};

pub(super) const FORMAT: u32 = 2;

/// The parts of a case that are long, and often the same for all steps of a sweep.
const SHARED: [&str; 2] = ["ode", "theorems"];

pub(super) fn write(file: &mut dyn Write, results: &Results, curves: &Added) -> io::Result<()> {
    let mut head =
        json!({ "format": FORMAT, "curves": { "file": curves.name, "crc32": curves.checksum } });
    if let Some(title) = &results.title {
        head["title"] = json!(title);
    }
    if !results.notes.is_empty() {
        head["notes"] = json!(results.notes);
    }
    if !results.figures.is_empty() {
        head["figures"] = json!(results.figures);
    }
    // The cases are written one by one, so that they are never all in memory twice.
    write!(file, "{},\"cases\":[", head.to_string().strip_suffix('}').unwrap_or_default())?;
    let mut first_with = HashMap::new();
    for (index, case) in results.cases.iter().enumerate() {
        let mut case = without_curves(case)?;
        for key in SHARED {
            let Some(part) = case.get_mut(key) else { continue };
            match first_with.entry((key, part.to_string())) {
                Entry::Occupied(first) => *part = json!({ "same_as": first.get() }),
                Entry::Vacant(new) => drop(new.insert(index)),
            }
        }
        write!(file, "{}{case}", if index > 0 { "," } else { "" })?;
    }
    write!(file, "]}}")
}

fn without_curves(case: &Case) -> serde_json::Result<Value> {
    let mut case = serde_json::to_value(case)?;
    for error in errors(&mut case) {
        error.retain(|key, _| !STATISTICS.contains(&key.as_str()));
    }
    Ok(case)
}

pub(super) fn read(json: &str, folder: &Path) -> Result<Results, String> {
    let mut whole: Value = serde_json::from_str(json).map_err(|cause| cause.to_string())?;
    let name = whole["curves"]["file"].as_str().and_then(|name| Path::new(name).file_name());
    let path = folder.join(name.ok_or("it does not name the file of its curves")?);
    if checksum(&path).ok().map(Value::from).as_ref() != Some(&whole["curves"]["crc32"]) {
        return Err(format!(
            "its curves are in {}, which is missing or has changed",
            path.display()
        ));
    }

    let cases = whole["cases"].as_array_mut().ok_or("it has no cases")?;
    for index in 0..cases.len() {
        for key in SHARED {
            let Some(first) = cases[index][key]["same_as"].as_u64() else { continue };
            let first = cases[..index]
                .get(first as usize)
                .ok_or(format!("case {index} refers to a later one"))?;
            cases[index][key] = first[key].clone();
        }
        for error in errors(&mut cases[index]) {
            error.extend(STATISTICS.map(|key| (key.to_owned(), json!([]))));
        }
    }
    whole["format"] = meanpath_experiment::FORMAT.into();
    let mut results = Results::from_json(&whole.to_string()).map_err(|error| error.to_string())?;
    curves::read_parquet(&path, &mut results)
        .map_err(|_| format!("{} does not hold its curves", path.display()))?;
    Ok(results)
}

fn errors(case: &mut Value) -> impl Iterator<Item = &mut serde_json::Map<String, Value>> {
    let parts = case.get_mut("simulation").and_then(Value::as_object_mut).into_iter().flatten();
    let kinds = parts.filter(|(key, _)| ["errors", "scores"].contains(&key.as_str()));
    kinds
        .filter_map(|(_, kind)| kind.as_object_mut())
        .flat_map(|kind| kind.values_mut())
        .filter_map(Value::as_object_mut)
}
