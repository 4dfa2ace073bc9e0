//! The `meanpath` program.

mod arguments;
mod bars;

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Mutex;

use arguments::{Arguments, Command};
use bars::Bars;
use clap::Parser;
use meanpath::experiment::{self, BUNDLED, Control, Experiment, Results, Source};
use meanpath::report::{self, Folder, Report, text};
use tracing::Level;

/// Held while files are written, so that Ctrl-C waits until they are all in place.
static SAVING: Mutex<()> = Mutex::new(());

/// A message, and the exit status that goes with it.
struct Failure(String, u8);

impl Failure {
    fn other(cause: impl ToString) -> Self {
        Self(cause.to_string(), 1)
    }
}

impl From<experiment::Error> for Failure {
    fn from(error: experiment::Error) -> Self {
        Self(error.to_string(), if matches!(error, experiment::Error::Input(_)) { 2 } else { 1 })
    }
}

impl From<report::Error> for Failure {
    fn from(error: report::Error) -> Self {
        Self(error.to_string(), if matches!(error, report::Error::Occupied(_)) { 2 } else { 1 })
    }
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    match set_up(&arguments).and_then(|()| perform(&arguments)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(Failure(message, status)) => {
            tell(&format!("error: {message}"));
            status.into()
        }
    }
}

fn set_up(arguments: &Arguments) -> Result<(), Failure> {
    let level = [Level::WARN, Level::INFO, Level::DEBUG]
        .get(usize::from(arguments.verbose))
        .copied()
        .unwrap_or(Level::TRACE);
    tracing_subscriber::fmt()
        .with_max_level(level)
        .with_timer(tracing_subscriber::fmt::time::uptime())
        .with_writer(io::stderr)
        .init();
    rayon::ThreadPoolBuilder::new()
        .num_threads(arguments.threads.unwrap_or(0).into())
        .build_global()
        .map_err(Failure::other)?;
    let stop = || {
        let _saved = SAVING.lock();
        tell("\ninterrupted");
        std::process::exit(1);
    };
    ctrlc::set_handler(stop).map_err(Failure::other)
}

fn perform(arguments: &Arguments) -> Result<(), Failure> {
    let json = arguments.json;
    match &arguments.command {
        Command::Check(input) => {
            show(json, &execute(&input.source()?, experiment::Command::Check)?, text::results)
        }
        Command::Simulate(input) => {
            show(json, &execute(&input.source()?, experiment::Command::Simulate)?, text::results)
        }
        Command::Run { input, out } => {
            let folder = out.clone().unwrap_or_else(|| input.default_folder());
            // Better to learn of a file in the way before the simulation than after it.
            Folder::open(&folder, &Report::FILES)?;
            let results = execute(&input.source()?, experiment::Command::Run)?;
            let saved = Report::new(&results).and_then(|report| saving(|| report.save(&folder)));
            show(json, &results, text::results)?;
            saved?;
            tell(&format!("\nThe report is {}", folder.join(Report::FILES[0]).display()));
            Ok(())
        }
        Command::Inspect(input) => {
            show(json, &Experiment::new(&input.source()?)?.inspect()?, text::inspection)
        }
        Command::Bisim { input, radius, out } => {
            let found = Experiment::new(&input.source()?)?.bisim(*radius)?;
            show(json, &found, text::bisimulation)?;
            Ok(out
                .iter()
                .try_for_each(|folder| saving(|| report::save_bisimulation(&found, folder)))?)
        }
        Command::Example { name: Some(name) } => {
            let source = Source::bundled(name)?;
            show(json, &serde_json::json!({ "name": name, "text": source.text() }), |_| {
                source.text().to_owned()
            })
        }
        Command::Example { name: None } => {
            let summaries: serde_json::Map<_, _> = BUNDLED
                .iter()
                .map(|example| (example.name.to_owned(), example.summary().into()))
                .collect();
            show(json, &summaries, |_| {
                BUNDLED
                    .iter()
                    .map(|example| format!("{:<18}{}\n", example.name, example.summary()))
                    .collect()
            })
        }
    }
}

fn execute(source: &Source, command: experiment::Command) -> Result<Results, experiment::Error> {
    let experiment = Experiment::new(source)?;
    tracing::info!(cases = experiment.case_count(), "read the experiment");
    experiment.execute(command, &Control::new(&Bars::new())?)
}

fn saving<T>(save: impl FnOnce() -> T) -> T {
    let _saving = SAVING.lock();
    save()
}

/// Prints a result. A reader that has gone away, as `head` does, is no failure.
fn show<T: serde::Serialize>(
    json: bool,
    value: &T,
    as_text: impl FnOnce(&T) -> String,
) -> Result<(), Failure> {
    let mut output = io::BufWriter::new(io::stdout().lock());
    let written = match json {
        true => serde_json::to_writer(&mut output, value)
            .map_err(io::Error::from)
            .and_then(|()| writeln!(output)),
        false => output.write_all(as_text(value).as_bytes()),
    };
    match written.and_then(|()| output.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::other(format!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Writes a line to standard error. If that fails too, there is nobody left to tell.
fn tell(message: &str) {
    writeln!(io::stderr(), "{message}").ok();
}
