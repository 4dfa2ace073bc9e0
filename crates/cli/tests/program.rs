//! The program as a process: its statuses, its streams, its files, and the examples of the manual.
#![cfg(test)]

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::time::Instant;

const SMALL: &str = "model.builtin = 'five-state'\nalgorithm = [{ name = 'gtd', lambda = 0.5, step = 0.01 }]\nsimulation = { runs = 50, steps = 500 }";

fn program(folder: &Path, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_meanpath"));
    command.args(arguments.split_whitespace()).current_dir(folder);
    command
}

fn succeeds(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success(), "{command:?}: {}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

fn fails(mut command: Command) -> (i32, String) {
    let output = command.output().unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
}

fn folder_with(experiment: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("x.toml"), experiment).unwrap();
    folder
}

/// Every entry of a folder, with the bytes of the files.
fn contents(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    entries
        .map(|entry| {
            (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap_or_default())
        })
        .collect()
}

#[cfg(unix)]
fn signal(process: &std::process::Child, name: &str) {
    succeeds(Command::new("sh").args(["-c", &format!("kill -{name} {}", process.id())]));
}

#[test]
fn json_is_the_same_on_any_threads_and_code_path_and_has_no_logs_in_it() {
    let folder = folder_with(SMALL);
    let plain = succeeds(&mut program(folder.path(), "simulate x.toml --json"));
    assert_eq!(
        succeeds(
            program(folder.path(), "simulate x.toml --json --threads 3 -vv")
                .env("MEANPATH_SIMD", "scalar")
        ),
        plain
    );
    assert_eq!(serde_json::from_str::<serde_json::Value>(&plain).unwrap()["format"], 1);
}

#[test]
fn a_report_is_drawn_again_with_more_figures_and_the_results_stay() {
    let folder = folder_with(SMALL);
    let (here, out) = (folder.path(), folder.path().join("x-results"));
    succeeds(&mut program(here, "run x.toml"));
    let before = contents(&out);
    succeeds(&mut program(here, "report x-results"));
    assert!(contents(&out) == before);

    fs::write(here.join("more.toml"), "figure = [{ name = 'mine', y = 'return' }]").unwrap();
    let (status, message) = fails(program(here, "report x-results --figures more.toml"));
    assert!(
        status == 2 && message.contains("no `return`") && contents(&out) == before,
        "{message}"
    );
    fs::write(here.join("more.toml"), "figure = [{ name = 'mine', y = 'bellman' }]").unwrap();
    succeeds(&mut program(here, "report x-results --figures more.toml"));
    let after = contents(&out);
    let changed = Vec::from_iter(after.keys().filter(|name| before.get(*name) != after.get(*name)));
    assert_eq!(changed, [".meanpath", "mine.pdf", "mine.svg", "report.html"]);

    // All of it still counts as ours.
    succeeds(&mut program(here, "run x.toml"));
    assert!(contents(&out) == before);
    assert_eq!(fails(program(here, "report nowhere")).0, 2);
    assert!(!here.join("nowhere").exists());
}

#[test]
fn a_certificate_is_written_verified_and_refused_once_it_is_changed() {
    let folder = folder_with(&SMALL.replace("0.01", "{ scale = 1, offset = 10 }"));
    succeeds(&mut program(folder.path(), "run x.toml"));
    succeeds(&mut program(folder.path(), "check x.toml --certificates proofs"));
    let [saved, apart] =
        ["x-results", "proofs"].map(|own| folder.path().join(own).join("case-0.certificate.json"));
    let text = fs::read_to_string(&saved).unwrap();
    assert_eq!(text, fs::read_to_string(&apart).unwrap());
    fs::write(apart, text.replace("converges", "diverges")).unwrap();
    let both = "verify x-results/case-0.certificate.json proofs/case-0.certificate.json";
    let (status, message) = fails(program(folder.path(), both));
    assert!(
        status == 2 && message.contains("proofs") && !message.contains("x-results"),
        "{message}"
    );
}

#[test]
fn bad_input_has_status_two_and_points_at_its_place() {
    let folder =
        folder_with(&format!("\u{feff}{}", SMALL.replace("0.5", "5").replace('\n', "\r\n")));
    let (status, message) = fails(program(folder.path(), "check x.toml"));
    assert!(status == 2 && message.contains("x.toml:2:") && message.contains("not 5"), "{message}");
    for arguments in [
        "check missing.toml",
        "check --example bard",
        "inspect model.csv",
        "check",
        "check x.toml --threads 0",
    ] {
        assert_eq!(fails(program(folder.path(), arguments)).0, 2, "{arguments}");
    }
}

#[test]
fn a_run_replaces_its_own_files_and_nobody_elses() {
    let folder = folder_with(SMALL);
    let results = folder.path().join("x-results");
    succeeds(&mut program(folder.path(), "run x.toml"));
    fs::write(results.join("notes.txt"), "mine").unwrap();
    assert!(succeeds(&mut program(folder.path(), "run x.toml")).starts_with("gtd: "));
    assert!(
        ["report.html", "results.json", "curves.csv", "case-0-value.svg", "notes.txt"]
            .iter()
            .all(|name| results.join(name).exists())
    );

    fs::write(folder.path().join("report.html"), "mine").unwrap();
    assert_eq!(fails(program(folder.path(), "run x.toml --out .")).0, 2);
    assert_eq!(fs::read_to_string(folder.path().join("report.html")).unwrap(), "mine");
}

#[cfg(target_os = "linux")]
#[test]
fn ctrl_c_a_closed_pipe_and_a_full_disk_end_cleanly() {
    let folder = folder_with(SMALL);
    succeeds(&mut program(folder.path(), "run x.toml"));
    let stored = || fs::read(folder.path().join("x-results/results.json")).unwrap();
    let before = stored();

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    succeeds(program(folder.path(), "check x.toml").stdout(writer));
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    succeeds(program(folder.path(), "check x.toml -v").stderr(writer));
    let mut full = program(folder.path(), "check x.toml");
    full.stdout(fs::File::create("/dev/full").unwrap());
    assert!(matches!(fails(full), (1, message) if message.contains("cannot write")));

    fs::write(folder.path().join("x.toml"), SMALL.replace("steps = 500", "steps = 1e13")).unwrap();
    let mut endless =
        program(folder.path(), "run x.toml -v").stderr(Stdio::piped()).spawn().unwrap();
    let mut log = BufReader::new(endless.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(log.any(|line| line.contains("simulating")));
    let (status, message) = fails(program(folder.path(), "run x.toml"));
    assert!(status == 2 && message.contains("in use"), "{message}");
    signal(&endless, "INT");
    assert_eq!(
        (log.last().as_deref(), endless.wait().unwrap().code()),
        (Some("interrupted"), Some(1))
    );
    assert_eq!(stored(), before);

    // The run would not end, so the refusal comes before it.
    let (status, message) = fails(program(folder.path(), "run x.toml --out /proc/results"));
    assert!(status == 2 && message.contains("cannot write in /proc/results"), "{message}");
}

#[cfg(unix)]
#[test]
fn a_run_that_is_killed_at_any_moment_leaves_old_or_new_results_and_the_next_one_finishes() {
    let new = SMALL
        .replace("0.01", "[0.01, 0.02]")
        .replace("steps = 500", "steps = 20_000, keep_weights = true");
    let folder = folder_with(SMALL);
    fs::write(folder.path().join("y.toml"), new).unwrap();
    let results_of = |arguments: &str, out: &str| {
        succeeds(&mut program(folder.path(), &format!("run {arguments} --out {out}")));
        contents(&folder.path().join(out))
    };
    let old = results_of("x.toml", "old");
    let began = Instant::now();
    let new = results_of("y.toml", "new");
    let whole = began.elapsed();

    const MOMENTS: u32 = 18;
    for moment in 0..MOMENTS {
        let out = folder.path().join(moment.to_string());
        fs::create_dir(&out).unwrap();
        old.iter().for_each(|(name, bytes)| fs::write(out.join(name), bytes).unwrap());
        let mut run = program(folder.path(), &format!("run y.toml --out {moment}"));
        let mut run = run.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        // Saving comes last, so the moments crowd toward the end.
        std::thread::sleep(whole.mul_f64((f64::from(moment) / f64::from(MOMENTS - 2)).sqrt()));
        signal(&run, ["KILL", "TERM", "INT"][moment as usize % 3]);
        run.wait().unwrap();

        let loaded = meanpath::report::load(&out).unwrap();
        let expected = if loaded.cases.len() == 1 { &old } else { &new };
        assert!(
            contents(&out).iter().filter(|(name, _)| !name.starts_with(".meanpath-")).eq(expected),
            "{moment}"
        );
        assert!(results_of("y.toml", &moment.to_string()) == new, "{moment}");
    }
}

#[test]
fn two_runs_into_one_folder_never_mix() {
    let folder = folder_with(SMALL);
    fs::write(folder.path().join("y.toml"), SMALL.replace("gtd", "tdc")).unwrap();
    let alone = ["x", "y"].map(|name| {
        succeeds(&mut program(folder.path(), &format!("run {name}.toml")));
        contents(&folder.path().join(format!("{name}-results")))
    });
    for _ in 0..5 {
        let both = ["x", "y"].map(|name| {
            let mut run = program(folder.path(), &format!("run {name}.toml --out both"));
            run.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
        });
        let statuses = both.map(|mut run| run.wait().unwrap().code().unwrap());
        let found = contents(&folder.path().join("both"));
        assert!((0..2).any(|run| statuses[run] == 0 && found == alone[run]), "{statuses:?}");
    }
}

#[cfg(unix)]
#[test]
fn after_sigterm_the_same_command_keeps_the_finished_runs() {
    let slow = "model.builtin = 'gordon'\nalgorithm = [{ name = 'sarsa', exploration.epsilon = 0.1, step.scale = 1 }]
                simulation = { runs = 320, steps = 40_000 }";
    let folder = folder_with(slow);
    succeeds(&mut program(folder.path(), "run x.toml --out whole"));
    let mut run =
        program(folder.path(), "run x.toml --threads 1").stderr(Stdio::null()).spawn().unwrap();
    let kept = || {
        let journal = fs::read_dir(folder.path().join("x-results/.meanpath-unfinished"))
            .ok()?
            .next()?
            .ok()?;
        Some(fs::read_dir(journal.path().join("runs-0")).ok()?.count())
    };
    while kept() < Some(2) {
        assert_eq!(run.try_wait().unwrap(), None, "the run kept nothing");
        std::thread::yield_now();
    }
    signal(&run, "TERM");
    assert_eq!(run.wait().unwrap().code(), Some(1));

    let log = program(folder.path(), "run x.toml -v").output().unwrap().stderr;
    assert!(String::from_utf8_lossy(&log).contains("resuming with finished runs"));
    assert!(contents(&folder.path().join("x-results")) == contents(&folder.path().join("whole")));
}

#[test]
fn a_long_run_tells_its_verdict_and_its_progress_before_it_ends() {
    let endless = "model.builtin = 'baird'\nalgorithm = [{ name = 'etd', step = { scale = 0.01, power = 1 } }]
                   simulation = { runs = 8, steps = 1_000_000_000_000 }";
    let folder = folder_with(endless);
    let mut run =
        program(folder.path(), "run x.toml --threads 1").stderr(Stdio::piped()).spawn().unwrap();
    let lines = std::io::BufRead::lines(std::io::BufReader::new(run.stderr.take().unwrap()));
    let mut told = String::new();
    for line in lines.take(4) {
        told += &line.unwrap();
        if told.contains("simulating 0%") {
            break;
        }
    }
    run.kill().unwrap();
    run.wait().unwrap();
    assert!(told.contains("converges") && told.contains("working for 2 s"), "{told}");
}

/// In the manual, a block whose fence names a file is saved under
/// that name, any other `toml` block must pass `check`, and a `console` block is run: each line that
/// it shows must be printed, up to a closing `…`.
#[test]
fn the_examples_of_the_manual_run_and_print_what_they_show() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let pages = fs::read_dir(root.join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_file());
    let mut commands = 0;
    for page in pages.chain([root.join("README.md")]) {
        let (text, folder) = (fs::read_to_string(&page).unwrap(), tempfile::tempdir().unwrap());
        for (fence, body) in
            text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
        {
            let transcript = match fence.split_once(' ') {
                Some((_, name)) => fs::write(folder.path().join(name), body).map(|()| "").unwrap(),
                None if fence == "toml" => fs::write(folder.path().join("x.toml"), body)
                    .map(|()| "$ meanpath check x.toml\n")
                    .unwrap(),
                None => {
                    if fence == "console" {
                        body
                    } else {
                        ""
                    }
                }
            };
            for (arguments, shown) in
                transcript.split("$ meanpath ").filter_map(|command| command.split_once('\n'))
            {
                let printed = succeeds(&mut program(folder.path(), arguments));
                let missing =
                    shown.lines().find(|line| !printed.contains(line.trim_end_matches('…')));
                assert_eq!(missing, None, "{}: `{arguments}` printed\n{printed}", page.display());
                commands += 1;
            }
        }
    }
    assert!(commands >= 10);
}
