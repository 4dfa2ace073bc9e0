//! The project's own commands.

mod atlas;

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use clap::Parser;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

const PACKAGE: &str = "crates/py/python";
const EXTENSION: &str = if cfg!(windows) { "_native.pyd" } else { "_native.abi3.so" };

/// The project's own commands. Those that need Python set up their environments under target/.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run every test, in Rust and in Python
    Test,
    /// Run ruff on all Python, and mypy on the package
    LintPython,
    /// Redraw docs/figures, and check each figure's numbers and its published claim
    Figures,
    /// Search for a counterexample to each built-in algorithm, and rewrite docs/atlas.md
    Atlas,
    /// Hold the verdicts on many random problems against their runs
    Seams {
        /// How many problems
        #[arg(long, default_value_t = 20_000)]
        problems: u64,
        /// The seed of the first; by default a fresh one
        #[arg(long)]
        seed: Option<u64>,
    },
    /// Run the criterion benchmarks
    Bench {
        /// Also run NumPy, Numba, JAX and POT side by side, and rewrite the table of docs/performance.md
        #[arg(long)]
        peers: bool,
    },
}

fn main() -> Outcome {
    std::env::set_current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(".."))?;
    match Task::parse() {
        Task::Test => {
            // The extension is built along with the tests, so that they share every dependency.
            run(&mut cargo("build --workspace --lib --bins --tests"))?;
            run(&mut cargo("test --workspace"))?;
            std::fs::copy(built_extension()?, Path::new(PACKAGE).join("meanpath").join(EXTENSION))?;
            let environment = Environment::with("python", "crates/py/requirements-dev.txt")?;
            let mut pytest = environment.tool("pytest", "crates/py/tests -p no:cacheprovider");
            run(pytest.env("PYTHONPATH", std::path::absolute(PACKAGE)?))
        }
        Task::LintPython => {
            let environment = Environment::with("python", "crates/py/requirements-dev.txt")?;
            run(&mut environment.tool("ruff", "check --no-cache"))?;
            run(&mut environment.tool(
                "ruff",
                "format --check --no-cache crates/py/python crates/py/tests benches",
            ))?;
            run(&mut environment.tool(
                "mypy",
                "--config-file crates/py/pyproject.toml --cache-dir target/mypy crates/py/python",
            ))
        }
        Task::Figures => run(cargo("test --workspace --test figures")
            .env("MEANPATH_FIGURES", std::path::absolute("docs/figures")?)),
        Task::Atlas => atlas::write(),
        Task::Seams { problems, seed } => {
            let seed = seed.unwrap_or(SystemTime::UNIX_EPOCH.elapsed()?.as_micros() as u64);
            run(cargo("test --release --package meanpath-tests --test seams -- --nocapture")
                .env("MEANPATH_PROBLEMS", problems.to_string())
                .env("MEANPATH_SEED", seed.to_string()))
        }
        Task::Bench { peers } => {
            run(&mut cargo("bench --package meanpath-benches --bench speed"))?;
            if peers {
                run(&mut cargo(
                    "build --release --package meanpath-cli --package meanpath-benches",
                ))?;
                let environment = Environment::with("peers", "benches/peers/requirements.txt")?;
                run(&mut environment.tool(
                    "python",
                    "benches/peers/compare.py target/release docs/performance.md",
                ))?;
            }
            Ok(())
        }
    }
}

fn command(program: impl AsRef<OsStr>, arguments: &str) -> Command {
    let mut command = Command::new(program);
    command.args(arguments.split_whitespace());
    command
}

fn cargo(arguments: &str) -> Command {
    command(env!("CARGO"), arguments)
}

/// Cargo puts it beside this program.
fn built_extension() -> std::io::Result<PathBuf> {
    Ok(std::env::current_exe()?.with_file_name(format!("{DLL_PREFIX}_native{DLL_SUFFIX}")))
}

fn run(command: &mut Command) -> Outcome {
    match command.status().map_err(|cause| format!("cannot start {command:?}: {cause}"))? {
        status if status.success() => Ok(()),
        status => Err(format!("{command:?} failed with {status}").into()),
    }
}

/// A Python virtual environment.
struct Environment(PathBuf);

impl Environment {
    fn with(name: &str, requirements: &str) -> Outcome<Self> {
        let environment = Self(std::path::absolute("target")?.join(format!("venv-{name}")));
        if !environment.0.exists() {
            run(command("python3", "-m venv").arg(&environment.0))?;
        }
        run(environment
            .tool("python", "-m pip install --quiet --disable-pip-version-check --requirement")
            .arg(requirements))?;
        Ok(environment)
    }

    fn tool(&self, name: &str, arguments: &str) -> Command {
        let mut command = command(
            self.0.join(if cfg!(windows) { "Scripts" } else { "bin" }).join(name),
            arguments,
        );
        command.env("VIRTUAL_ENV", &self.0).env_remove("CONDA_PREFIX");
        command
    }
}
