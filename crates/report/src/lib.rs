#![doc = include_str!("../README.md")]

mod bisim;
pub mod figures;
mod folder;
mod page;
pub mod plot;
mod tables;
pub mod text;

use std::path::{Path, PathBuf};

pub use bisim::save_bisimulation;
pub use folder::Folder;
use meanpath_experiment::Results;

/// Why a report was not made or not saved.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Saving would destroy a file that is not an earlier result, or one that was edited since.
    #[error("{} is in the way: meanpath did not write it, or it has changed since; move it or choose another folder", .0.display())]
    Occupied(PathBuf),
    /// The file system refused.
    #[error("cannot write {}: {source}", path.display())]
    Write {
        /// What was being written.
        path: PathBuf,
        /// The cause.
        source: std::io::Error,
    },
    /// A figure or a page could not be rendered.
    #[error("cannot render the report: {0}")]
    Render(String),
}

impl Error {
    fn render(cause: impl std::fmt::Display) -> Self {
        Self::Render(cause.to_string())
    }
}

/// One figure of a report.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Figure {
    /// Its file name, without the extension.
    pub name: String,
    /// The drawing.
    pub svg: String,
}

/// The page and the figures of some results.
#[derive(Clone, Debug)]
pub struct Report<'a> {
    results: &'a Results,
    html: String,
    figures: Vec<Figure>,
}

impl<'a> Report<'a> {
    /// The files that every saved report has.
    pub const FILES: [&'static str; 3] = ["report.html", "results.json", "curves.csv"];

    /// Draws the results.
    pub fn new(results: &'a Results) -> Result<Self, Error> {
        let (html, figures) = page::render(results)?;
        Ok(Self { results, html, figures })
    }

    /// The page, with its figures inside.
    pub fn html(&self) -> &str {
        &self.html
    }

    /// The figures.
    pub fn figures(&self) -> &[Figure] {
        &self.figures
    }

    /// Writes the page, the results, the curves, the figures and any kept weights into a folder.
    pub fn save(&self, folder: impl AsRef<Path>) -> Result<(), Error> {
        let mut folder = Folder::open(folder.as_ref(), &Self::FILES)?;
        let [page, results, curves] = Self::FILES;
        folder.add(page, |file| file.write_all(self.html.as_bytes()))?;
        folder.add(results, |file| Ok(serde_json::to_writer(file, self.results)?))?;
        folder.add(curves, |file| tables::write_curves(file, self.results))?;
        for Figure { name, svg } in &self.figures {
            folder.add(&format!("{name}.svg"), |file| file.write_all(svg.as_bytes()))?;
        }
        for (index, simulation) in self
            .results
            .cases
            .iter()
            .enumerate()
            .filter_map(|(index, case)| Some((index, case.simulation.as_ref()?)))
        {
            let (runs, checkpoints) = (simulation.runs, simulation.checkpoints.len());
            if !simulation.weights.is_empty() {
                let shape = [runs, checkpoints, simulation.weights.len() / (runs * checkpoints)]
                    .map(|length| length as u64);
                folder.add(&format!("case-{index}-weights.npy"), |file| {
                    meanpath_formats::write_npy(file, &shape, &simulation.weights)
                })?;
            }
        }
        folder.commit()
    }
}
