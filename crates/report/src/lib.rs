#![doc = include_str!("../README.md")]

mod bisim;
pub mod counterexample;
mod explorer;
mod facts;
pub mod figures;
mod folder;
mod headline;
mod overview;
mod page;
pub mod plot;
mod ranking;
mod store;
mod tables;
mod tally;
pub mod text;

use std::path::{Path, PathBuf};

pub use bisim::{BISIMULATION_FILES, save_bisimulation, save_bisimulation_in};
pub use folder::{Added, Folder};
use meanpath_experiment::{FigureRequest, Results};
use plot::Plot;
use rayon::prelude::*;
pub use store::{load, save_certificates_in};

/// Why a report was not made or not saved, or results were not opened.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Saving would destroy a file that is not an earlier result, or one that was edited since.
    #[error(
        "{} is in the way: meanpath did not write it, or it has changed since; move it or choose another folder",
        .0.display()
    )]
    Occupied(PathBuf),
    /// The folder has the results of a run, which these files would replace.
    #[error("{} holds the results of a run; choose another folder", .0.display())]
    HoldsResults(PathBuf),
    /// Another command is writing to the folder.
    #[error("{} is in use by another meanpath; wait for it, or choose another folder", .0.display())]
    InUse(PathBuf),
    /// The folder cannot be made or written in, as was found before any work.
    #[error("cannot write in {}: {source}; choose another folder", path.display())]
    Unwritable {
        /// The folder.
        path: PathBuf,
        /// The cause.
        source: std::io::Error,
    },
    /// Saved results cannot be read.
    #[error("cannot read {}: {source}", path.display())]
    Read {
        /// What was being read.
        path: PathBuf,
        /// The cause.
        source: std::io::Error,
    },
    /// They are not as they were saved.
    #[error("{}: {reason}", path.display())]
    Damaged {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// The file system refused.
    #[error("cannot write {}: {source}", path.display())]
    Write {
        /// What was being written.
        path: PathBuf,
        /// The cause.
        source: std::io::Error,
    },
    /// The cases of a figure lack what it is to show.
    #[error("the figure `{name}` has nothing to draw: its cases have no `{wanted}` to set against its `x`{}", curves_at_hand(.known))]
    NothingToDraw {
        /// The figure's.
        name: String,
        /// The error or the score.
        wanted: String,
        /// Those that they have.
        known: String,
    },
    /// A figure or a page could not be rendered.
    #[error("cannot render the report: {0}")]
    Render(String),
}

fn curves_at_hand(known: &str) -> String {
    if known.is_empty() {
        ", and no runs".to_owned()
    } else {
        format!("; their curves are {known}")
    }
}

impl Error {
    fn render(cause: impl std::fmt::Display) -> Self {
        Self::Render(cause.to_string())
    }
}

/// One figure of a report.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Figure {
    /// Its file name, without the extension.
    pub name: String,
    /// The drawing.
    pub svg: String,
    /// What it shows.
    pub plot: Plot,
}

/// The page and the figures of some results.
#[derive(Clone, Debug)]
pub struct Report<'a> {
    results: &'a Results,
    html: String,
    figures: Vec<Figure>,
    omissions: Vec<String>,
}

impl<'a> Report<'a> {
    /// The main files of a saved report, which must not be somebody else's. The first is the page.
    pub const FILES: [&'static str; 3] = ["report.html", store::RESULTS, store::CURVES];

    /// Draws the results. A figure of their own that has nothing to show is among the [omissions](Self::omissions).
    pub fn new(results: &'a Results) -> Result<Self, Error> {
        let (mut own, mut omissions) = (Vec::new(), Vec::new());
        // Stored results may have been edited.
        for request in results.figures.iter().filter(|own| FigureRequest::is_file_name(&own.name)) {
            match figures::requested(&results.cases, request) {
                Ok(plot) => own.push((request.name.clone(), plot)),
                Err(reason) => omissions.push(format!("Left out, since {reason}.")),
            }
        }
        let (html, figures) = page::render(results, own, &omissions)?;
        Ok(Self { results, html, figures, omissions })
    }

    /// Why some of the figures that were asked for are missing.
    pub fn omissions(&self) -> &[String] {
        &self.omissions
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
        self.save_in(Folder::open(folder.as_ref(), &Self::FILES)?)
    }

    /// The same, in a folder that was opened before the work.
    pub fn save_in(&self, mut folder: Folder) -> Result<(), Error> {
        store::add_results(&mut folder, self.results)?;
        self.add_drawings(&mut folder)?;
        folder.commit()
    }

    /// Replaces the page and the figures in a folder of results, and leaves the rest as it is.
    pub fn redraw_in(&self, mut folder: Folder) -> Result<(), Error> {
        self.add_drawings(&mut folder)?;
        folder.keep_the_rest();
        folder.commit()
    }

    fn add_drawings(&self, folder: &mut Folder) -> Result<(), Error> {
        folder.add(Self::FILES[0], |file| file.write_all(self.html.as_bytes()))?;
        let pdfs: Result<Vec<_>, _> =
            self.figures.par_iter().map(|figure| figure.plot.pdf()).collect();
        for (Figure { name, svg, .. }, pdf) in self.figures.iter().zip(pdfs?) {
            folder.add(&format!("{name}.svg"), |file| file.write_all(svg.as_bytes()))?;
            folder.add(&format!("{name}.pdf"), |file| file.write_all(&pdf))?;
        }
        Ok(())
    }
}
