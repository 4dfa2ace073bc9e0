//! The `meanpath` program.

mod arguments;
mod bars;
mod signals;
mod verifying;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use arguments::{Arguments, Command, Input};
use bars::{Bars, watched};
use clap::Parser;
use meanpath::experiment::{
    self, Algorithms, BUNDLED, Control, Experiment, FigureRequest, Refutation, Results, Source,
};
use meanpath::report::{self, Folder, Report, counterexample, text};
use signals::undisturbed;
use tracing::Level;

/// The analysis makes many small aligned matrices, on which the system's allocator spends a third of its time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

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
        let is_ours = matches!(error, report::Error::Write { .. } | report::Error::Render(_));
        Self(error.to_string(), if is_ours { 1 } else { 2 })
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
        .log_internal_errors(false)
        .init();
    rayon::ThreadPoolBuilder::new()
        .num_threads(arguments.threads.unwrap_or(0).into())
        .build_global()
        .map_err(Failure::other)?;
    signals::watch().map_err(Failure::other)
}

fn perform(arguments: &Arguments) -> Result<(), Failure> {
    let json = arguments.json;
    let in_words = if arguments.verbose > 0 { text::results_in_full } else { text::results };
    match &arguments.command {
        Command::Check { input, certificates } => {
            let experiment = watched(|_| read(input))?;
            experiment.check_ready(experiment::Command::Check)?;
            let folder = open_beside_no_results(certificates.as_deref())?;
            let results =
                watched(|bars| execute(&experiment, experiment::Command::Check, None, bars))?;
            let saved =
                folder.map(|folder| undisturbed(|| report::save_certificates_in(&results, folder)));
            show(json, &results, in_words)?;
            let lacking = results.cases.iter().filter(|case| case.certificate.0.is_none()).count();
            if saved.is_some() && lacking > 0 {
                let count = results.cases.len();
                tell(&format!(
                    "\nCases with no certificate: {lacking} of {count}. The manual lists what gets none."
                ));
            }
            Ok(saved.unwrap_or(Ok(()))?)
        }
        Command::Refute { input, out } => {
            let refutation = Refutation::new(&input.source()?)?;
            let folder = open_beside_no_results(out.as_deref())?;
            let findings = watched(|bars| refutation.refute_under(&Control::new(bars)?))?;
            let saved = folder
                .map(|folder| undisturbed(|| counterexample::save_findings_in(&findings, folder)));
            show(json, &findings, text::findings)?;
            Ok(saved.unwrap_or(Ok(()))?)
        }
        Command::Verify { files } => verifying::verify_all(files, json),
        Command::Simulate(input) => {
            let results =
                watched(|bars| execute(&read(input)?, experiment::Command::Simulate, None, bars))?;
            show(json, &results, in_words)
        }
        Command::Run { input, out } => {
            run(input, &out.clone().unwrap_or_else(|| input.default_folder()), json, in_words)
        }
        Command::Report { folder, figures } => {
            show(json, &redraw(folder, figures.as_deref())?, in_words)
        }
        Command::Inspect(input) => show(
            json,
            &watched(|_| Experiment::new(&input.source()?)?.inspect())?,
            text::inspection,
        ),
        Command::Bisim { input, radius, out } => {
            let experiment = watched(|_| Experiment::new(&input.source()?))?;
            let open =
                |path: &PathBuf| undisturbed(|| Folder::open(path, &report::BISIMULATION_FILES));
            let folder = out.as_ref().map(open).transpose()?;
            let found = watched(|_| experiment.bisim(*radius))?;
            let saved =
                folder.map(|folder| undisturbed(|| report::save_bisimulation_in(&found, folder)));
            show(json, &found, text::bisimulation)?;
            Ok(saved.unwrap_or(Ok(()))?)
        }
        Command::Example { name: Some(name) } => {
            let source = Source::bundled(name)?;
            show(json, &serde_json::json!({ "name": name, "text": source.text() }), |_| {
                source.text().to_owned()
            })
        }
        Command::Rule { name: Some(name) } => {
            show(json, &Algorithms::default().rule_table(name)?, ToString::to_string)
        }
        Command::Rule { name: None } => {
            let names: Vec<String> = Algorithms::default().names().map(str::to_owned).collect();
            show(json, &serde_json::json!({ "names": names }), |_| names.join("\n") + "\n")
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

fn run(
    input: &Input,
    out: &Path,
    json: bool,
    in_words: fn(&Results) -> String,
) -> Result<(), Failure> {
    let (results, saved) = watched(|bars| {
        let experiment = read(input)?;
        experiment.check_ready(experiment::Command::Run)?;
        let mut folder = undisturbed(|| Folder::open(out, &Report::FILES))?;
        let results =
            execute(&experiment, experiment::Command::Run, Some(&folder.journal()), bars)?;
        let saved = Report::new(&results).and_then(|report| {
            undisturbed(|| report.save_in(folder)).map(|()| report.omissions().to_vec())
        });
        Ok::<_, Failure>((results, saved))
    })?;
    show(json, &results, in_words)?;
    tell_of_report(out, &saved?);
    Ok(())
}

fn redraw(path: &Path, figures: Option<&Path>) -> Result<Results, Failure> {
    let mut results = report::load(path)?;
    if let Some(file) = figures {
        for request in FigureRequest::read_all(&Source::read(file)?, &results)? {
            report::figures::requested(&results.cases, &request)?;
            results.figures.retain(|stored| !stored.name.eq_ignore_ascii_case(&request.name));
            results.figures.push(request);
        }
    }
    let beside = path.parent().filter(|parent| !parent.as_os_str().is_empty());
    let folder = if path.is_dir() { path } else { beside.unwrap_or(Path::new(".")) };
    let report = Report::new(&results)?;
    undisturbed(|| report.redraw_in(Folder::open(folder, &Report::FILES[..1])?))?;
    tell_of_report(folder, report.omissions());
    Ok(results)
}

fn tell_of_report(folder: &Path, omissions: &[String]) {
    let place = format!("The report is {}", folder.join(Report::FILES[0]).display());
    tell(&format!("\n{}", [omissions, &[place]].concat().join("\n")));
}

fn open_beside_no_results(path: Option<&Path>) -> Result<Option<Folder>, report::Error> {
    path.map(|path| undisturbed(|| Folder::open_apart_from(path, &Report::FILES))).transpose()
}

fn read(input: &Input) -> Result<Experiment, experiment::Error> {
    let experiment = Experiment::new(&input.source()?)?;
    tracing::info!(cases = experiment.case_count(), "read the experiment");
    Ok(experiment)
}

fn execute(
    experiment: &Experiment,
    command: experiment::Command,
    journal: Option<&Path>,
    bars: &Bars,
) -> Result<Results, experiment::Error> {
    let control = Control::new(bars)?;
    experiment.execute(command, &journal.map_or(control, |journal| control.resuming(journal)))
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
    writeln!(io::stderr(), "{}", text::printable_lines(message)).ok();
}
