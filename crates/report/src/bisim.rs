//! The files of `bisim`: the heat map, and the smaller model in a form that an experiment reads.

use std::io::{self, Write};
use std::path::Path;

use meanpath_experiment::Bisimulation;
use meanpath_markov::{Discount, Draft, Start};

use crate::{Error, Folder, figures};

/// The files that every saved bisimulation has.
pub const BISIMULATION_FILES: [&str; 3] = ["model.toml", "model.csv", "features.csv"];

/// Writes `metric.svg` and `.pdf`, the smaller model as `model.toml` with its table `model.csv`, and the
/// indicator features of its blocks as `features.csv`.
pub fn save_bisimulation(found: &Bisimulation, folder: impl AsRef<Path>) -> Result<(), Error> {
    save_bisimulation_in(found, Folder::open(folder.as_ref(), &BISIMULATION_FILES)?)
}

/// The same, in a folder that was opened before the work.
pub fn save_bisimulation_in(found: &Bisimulation, mut folder: Folder) -> Result<(), Error> {
    if let Some(plot) = figures::heat_map(found) {
        let (svg, pdf) = (plot.svg()?, plot.pdf()?);
        folder.add("metric.svg", |file| file.write_all(svg.as_bytes()))?;
        folder.add("metric.pdf", |file| file.write_all(&pdf))?;
    }
    folder.add("model.toml", |file| write_experiment(file, &found.quotient))?;
    folder.add("model.csv", |file| write_table(file, &found.quotient))?;
    folder.add("features.csv", |file| {
        write_indicators(file, found.aggregated.as_ref().unwrap_or(&found.classes))
    })?;
    folder.commit()
}

fn write_experiment(file: &mut dyn Write, draft: &Draft) -> io::Result<()> {
    writeln!(file, "[model]\nfile = \"model.csv\"")?;
    match draft.discount {
        Discount::Constant(discount) => writeln!(file, "discount = {discount:?}")?,
        Discount::Average => writeln!(file, "criterion = \"average\"")?,
        Discount::OnEntering(_) => {}
    }
    // The table shows neither a state without transitions nor that it counts from 0.
    let (states, actions) = draft.shape;
    writeln!(
        file,
        "states = {:?}\nactions = {:?}",
        Vec::from_iter(0..states),
        Vec::from_iter(0..actions)
    )?;
    match &draft.start {
        Start::Law(start) => writeln!(file, "start = {start:?}"),
        _ => writeln!(file, "start = \"unknown\""),
    }
}

fn write_table(file: &mut dyn Write, draft: &Draft) -> io::Result<()> {
    let mut csv = csv::Writer::from_writer(file);
    csv.write_record(["state", "action", "next_state", "probability", "reward", "terminated"])?;
    draft.rows.iter().try_for_each(|row| {
        csv.serialize((row.state, row.action, row.next, row.probability, row.reward, row.ends))
    })?;
    csv.flush()
}

fn write_indicators(file: &mut dyn Write, blocks: &[Vec<usize>]) -> io::Result<()> {
    let mut csv = csv::Writer::from_writer(file);
    csv.write_record((0..blocks.len()).map(|block| format!("block_{block}")))?;
    for state in 0..blocks.iter().map(Vec::len).sum() {
        csv.write_record(
            blocks.iter().map(|block| if block.binary_search(&state).is_ok() { "1" } else { "0" }),
        )?;
    }
    csv.flush()
}
