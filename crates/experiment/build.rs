//! Two clones may have one version number and give different results, so a digest of the source of all
//! the crates tells them apart. A crate that was published by itself needs none.

use std::hash::Hasher;
use std::path::{Path, PathBuf};
use std::{fs, io};

use twox_hash::XxHash3_64;

/// The crates whose code the results depend on.
const CRATES: [&str; 12] = [
    "analysis",
    "certify",
    "experiment",
    "formats",
    "formula",
    "linalg",
    "markov",
    "metrics",
    "ode",
    "sa",
    "search",
    "verify",
];

fn main() -> io::Result<()> {
    let sources = CRATES.map(|name| Path::new("..").join(name).join("src"));
    let mut build = String::new();
    if sources.iter().all(|source| source.is_dir()) {
        let mut digest = XxHash3_64::new();
        for source in &sources {
            println!("cargo::rerun-if-changed={}", source.display());
            add(source, &mut digest)?;
        }
        build = format!("+{:08x}", digest.finish() as u32);
    }
    println!("cargo::rustc-env=MEANPATH_BUILD={build}");
    Ok(())
}

fn add(folder: &Path, digest: &mut XxHash3_64) -> io::Result<()> {
    let entries = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
    let mut paths: Vec<PathBuf> = entries.collect::<io::Result<_>>()?;
    paths.sort();
    for path in paths {
        if path.is_dir() {
            add(&path, digest)?;
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            // Line by line, because a clone on Windows ends them differently.
            fs::read_to_string(&path)?.lines().for_each(|line| digest.write(line.as_bytes()));
        }
    }
    Ok(())
}
