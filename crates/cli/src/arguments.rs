use std::path::{Path, PathBuf};

use clap::{ArgAction, Args, Parser, Subcommand};
use meanpath::experiment::{Error, ModelOptions, Source, VERSION};
use meanpath::formats::{self, Axes};

const AFTER_HELP: &str = "\
To begin:
  meanpath run --example first       Run a bundled experiment through to its report
  meanpath example first > my.toml   Copy one to edit

The exit status is 0 whatever the verdict, 2 for bad input, and 1 for any other failure.
MEANPATH_SIMD=scalar|avx2|avx512|neon forces a code path; the results stay the same.";

/// Will this learning rule converge, to what, and how fast?
#[derive(Parser)]
#[command(name = "meanpath", version = VERSION, after_help = AFTER_HELP)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub(crate) command: Command,

    /// Print one JSON object, and nothing else, on standard output
    #[arg(long, global = true)]
    pub(crate) json: bool,

    /// Use this many threads [default: all]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    pub(crate) threads: Option<u16>,

    /// Print every case, theorem and assumption, and log the work on standard error; repeat to log more
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub(crate) verbose: u8,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Check, simulate, and write a report that sets one against the other; resumes if interrupted
    Run {
        #[command(flatten)]
        input: Input,

        /// Where to write the report [default: the file's stem plus `-results`]
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
    /// Give each case's verdict, limit and rate, without running the ensemble
    Check {
        #[command(flatten)]
        input: Input,
        /// Write the certificate of each certified case here
        #[arg(long, value_name = "DIR")]
        certificates: Option<PathBuf>,
    },
    /// Draw the page and the figures of saved results again, running nothing
    Report {
        /// The folder that `run` wrote
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// Also draw the figures that this file asks for
        #[arg(long, value_name = "FILE")]
        figures: Option<PathBuf>,
    },
    /// Search for the smallest model on which each algorithm diverges
    Refute {
        #[command(flatten)]
        input: Input,
        /// Write each counterexample here: its experiment, its certificate, a drawing and a LaTeX table
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
    /// Check certificates in exact fractions, and say what each assumes and what follows
    Verify {
        /// The certificates
        #[arg(required = true)]
        files: Vec<PathBuf>,
    },
    /// Run the ensemble alone
    Simulate(Input),
    /// Describe a model: its chain, its values and its optimal policy
    Inspect(ModelInput),
    /// Find the states that can be merged: bisimulation classes and metric
    Bisim {
        #[command(flatten)]
        input: ModelInput,

        /// Also merge the states that are within this distance
        #[arg(long)]
        radius: Option<f64>,

        /// Write the heat map, the smaller model and its indicator features here
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
    /// List the bundled experiments, or print one to edit
    Example {
        /// The one to print
        name: Option<String>,
    },
    /// List the built-in algorithms, or print one as a typed rule to edit
    Rule {
        /// The one to print
        name: Option<String>,
    },
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub(crate) struct Input {
    /// The experiment file
    file: Option<PathBuf>,

    /// A bundled experiment, in place of FILE
    #[arg(long, value_name = "NAME")]
    example: Option<String>,
}

/// An experiment, or a model file by itself.
#[derive(Args)]
pub(crate) struct ModelInput {
    #[command(flatten)]
    input: Input,

    /// The discount, when FILE is a model (a table, .json or .npz) and not an experiment
    #[arg(long)]
    discount: Option<f64>,

    /// The start state of a model, by number or by name
    #[arg(long, value_name = "STATE", requires = "discount")]
    start: Option<String>,

    /// The order of a model's axes, if their lengths leave it open
    #[arg(long, value_parser = Axes::NAMED.map(|(name, _)| name), requires = "discount")]
    axes: Option<String>,

    /// Which model to take from a table with an idoutcome column
    #[arg(long, value_name = "N", requires = "discount")]
    idoutcome: Option<u64>,
}

impl Input {
    pub(crate) fn source(&self) -> Result<Source, Error> {
        match (&self.file, self.model_file()) {
            (_, Some(model)) => Err(Error::input(format!(
                "{} is a model; name it in an experiment file, under [model] as `file`",
                model.display()
            ))),
            (Some(file), None) => Source::read(file),
            (None, None) => Source::bundled(self.example.as_deref().unwrap_or_default()),
        }
    }

    pub(crate) fn default_folder(&self) -> PathBuf {
        let stem =
            self.file.as_deref().and_then(Path::file_stem).map(|stem| stem.to_string_lossy());
        format!("{}-results", stem.as_deref().or(self.example.as_deref()).unwrap_or_default())
            .into()
    }

    fn model_file(&self) -> Option<&Path> {
        self.file.as_deref().filter(|file| formats::Input::from(file).format().is_some())
    }
}

impl ModelInput {
    pub(crate) fn source(&self) -> Result<Source, Error> {
        let (start, axes, idoutcome) = (self.start.clone(), self.axes.clone(), self.idoutcome);
        match (self.input.model_file(), self.discount) {
            (Some(file), Some(discount)) => {
                Ok(Source::of_model(file, &ModelOptions { discount, start, axes, idoutcome }))
            }
            (Some(file), None) => Err(Error::input(format!(
                "{} is a model, which holds no discount; add --discount",
                file.display()
            ))),
            (None, Some(_)) => Err(Error::input(
                "--discount is for a model file; an experiment has its own, under [model]",
            )),
            (None, None) => self.input.source(),
        }
    }
}
