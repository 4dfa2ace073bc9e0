//! Results in a folder: `results.json`, the curves and any kept weights.
//!
//! In format 1 the JSON is whole, and the curves are repeated as CSV. In format 2, for large sweeps,
//! the curves are only in a Parquet file, and the JSON refers back to what a case shares with another.

mod compact;
mod curves;

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;

use meanpath_experiment::{Results, Simulation};
use serde::Deserialize;

use crate::folder::Manifest;
use crate::{Error, Folder};

pub(crate) const RESULTS: &str = "results.json";
pub(crate) const CURVES: &str = "curves.csv";

/// Results with more rows of curves than this are stored in format 2. As text they would take 80 MB.
const MOST_ROWS_AS_TEXT: usize = 300_000;

pub(crate) fn add_results(folder: &mut Folder, results: &Results) -> Result<(), Error> {
    if curves::row_count(results) > MOST_ROWS_AS_TEXT {
        let curves = folder.add("curves.parquet", |file| curves::write_parquet(file, results))?;
        folder.add(RESULTS, |file| compact::write(file, results, &curves))?;
    } else {
        folder.add(RESULTS, |file| Ok(serde_json::to_writer(file, results)?))?;
        folder.add(CURVES, |file| curves::write_csv(file, results))?;
    }
    add_certificates(folder, results)?;
    for (index, case) in results.cases.iter().enumerate() {
        let Some(runs) = case.simulation.as_ref().filter(|runs| !runs.weights.is_empty()) else {
            continue;
        };
        let [count, checkpoints] = leading_axes(runs);
        let shape = [count, checkpoints, runs.weights.len() as u64 / (count * checkpoints)];
        folder.add(&weights_file(index), |file| {
            meanpath_formats::write_npy(file, &shape, &runs.weights)
        })?;
    }
    Ok(())
}

/// Writes `case-N.certificate.json` for each case that has a certificate, and nothing else.
pub fn save_certificates_in(results: &Results, mut folder: Folder) -> Result<(), Error> {
    add_certificates(&mut folder, results)?;
    folder.commit()
}

fn add_certificates(folder: &mut Folder, results: &Results) -> Result<(), Error> {
    for (index, case) in results.cases.iter().enumerate() {
        if let Some(text) = &case.certificate.0 {
            folder.add(&certificate_file(index), |file| file.write_all(text.as_bytes()))?;
        }
    }
    Ok(())
}

pub(crate) fn certificate_file(case: usize) -> String {
    format!("case-{case}.certificate.json")
}

/// Opens saved results of any format, with their curves and kept weights. The path is the folder, or
/// its `results.json`. A copy of that under another name gets no weights.
pub fn load(path: impl AsRef<Path>) -> Result<Results, Error> {
    let path = path.as_ref();
    let path = if path.is_dir() { path.join(RESULTS) } else { path.to_owned() };
    let folder = path.parent().unwrap_or(Path::new(""));
    Folder::read(folder, |manifest| {
        let mut results = read_json(&path, folder)?;
        if unnumbered(&path.file_name().unwrap_or_default().to_string_lossy()) == RESULTS
            && (manifest.names().next().is_none()
                || manifest.names().any(|name| path.ends_with(name)))
        {
            add_weights(&mut results, folder, manifest)?;
            for name in manifest.names() {
                let number = unnumbered(name)
                    .strip_prefix("case-")
                    .and_then(|rest| rest.strip_suffix(".certificate.json"));
                if let Some(case) =
                    number.and_then(|number| results.cases.get_mut(number.parse::<usize>().ok()?))
                    && manifest.owns(folder, name)
                {
                    case.certificate.0 = std::fs::read_to_string(folder.join(name)).ok();
                }
            }
        }
        Ok(results)
    })
}

fn read_json(path: &Path, folder: &Path) -> Result<Results, Error> {
    #[derive(Deserialize)]
    struct Head {
        format: u32,
    }
    let json = std::fs::read_to_string(path)
        .map_err(|source| Error::Read { path: path.to_owned(), source })?;
    let json = json.trim_start_matches('\u{feff}');
    let results = match serde_json::from_str(json) {
        Ok(Head { format: compact::FORMAT }) => compact::read(json, folder),
        _ => Results::from_json(json).map_err(|error| error.to_string()),
    };
    results.map_err(|reason| Error::Damaged { path: path.to_owned(), reason })
}

fn add_weights(results: &mut Results, folder: &Path, manifest: &Manifest) -> Result<(), Error> {
    let listed: HashMap<&str, &str> =
        manifest.names().map(|name| (unnumbered(name), name)).collect();
    for (index, case) in results.cases.iter_mut().enumerate() {
        let name = weights_file(index);
        // A folder that was copied with `*` has lost its manifest.
        let name = if listed.is_empty() { Some(&*name) } else { listed.get(&*name).copied() };
        let path = name.map(|name| folder.join(name)).filter(|path| path.exists());
        let (Some(runs), Some(path)) = (&mut case.simulation, path) else { continue };
        if name.is_some_and(|name| manifest.lists(name) && !manifest.owns(folder, name)) {
            let reason = "it has changed since it was saved; move it away to load the rest".into();
            return Err(Error::Damaged { path, reason });
        }
        let file =
            File::open(&path).map_err(|source| Error::Read { path: path.clone(), source })?;
        let reason = match meanpath_formats::read_npy_values(file) {
            Ok((shape, weights)) if shape.len() == 3 && shape[..2] == leading_axes(runs) => {
                runs.weights = weights;
                continue;
            }
            Ok((shape, _)) => {
                format!("its shape {shape:?} is not that of the runs of case {index}")
            }
            Err(fault) => fault.to_string(),
        };
        return Err(Error::Damaged { path, reason });
    }
    Ok(())
}

/// A name without the number that it got if it was taken.
fn unnumbered(name: &str) -> &str {
    name.split_once('-')
        .filter(|(number, _)| number.parse::<u32>().is_ok())
        .map_or(name, |(_, own)| own)
}

fn weights_file(case: usize) -> String {
    format!("case-{case}-weights.npy")
}

fn leading_axes(simulation: &Simulation) -> [u64; 2] {
    [simulation.runs, simulation.checkpoints.len()].map(|length| length as u64)
}
