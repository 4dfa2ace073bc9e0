//! The atlas: for each built-in algorithm, on-policy and off, its theorem or its smallest counterexample.

use std::fs;
use std::path::Path;

use Claim::{Open, Remark, Theorem};
use serde_json::Value;

use crate::{Outcome, cargo, command, run};

const FOLDER: &str = "docs/atlas";

const INTRODUCTION: &str = "# Atlas

Does each built-in algorithm converge with linear features, falling steps and one closed class of states? A counterexample is
the smallest that [`meanpath refute`](proofs.md#counterexamples) found, at the discount 0.99 or for the average reward. Its file runs as it is.
Where none was found, the millions of candidates follow in brackets; a rule that explores is tried only on a few counterexamples to plain Q-learning.
Settings that are not shown have their defaults. `cargo xtask atlas` writes this page.

| Algorithm | On-policy | Off-policy |
|---|---|---|
";

/// What is known beforehand.
#[derive(Clone, Copy)]
enum Claim {
    /// It converges, by this. The search must find nothing.
    Theorem(&'static str),
    /// The search is to say.
    Open,
    /// There is nothing to search.
    Remark(&'static str),
}

struct Row {
    name: &'static str,
    /// The other keys of `[[algorithm]]`, and those of `[search]`.
    settings: &'static str,
    space: &'static str,
    on_policy: Claim,
    off_policy: Claim,
}

const fn row(
    name: &'static str,
    settings: &'static str,
    on_policy: Claim,
    off_policy: Claim,
) -> Row {
    Row { name, settings, space: "", on_policy, off_policy }
}

const TD: Claim = Theorem("Tsitsiklis and Van Roy (1997)");
const AS_TD: Claim = Theorem("It has the mean field of `td`");
const ON_PAIRS: Claim = Theorem("Under a fixed policy it has the mean field of `td` on the pairs");
const GRADIENT_TD: Claim = Theorem("Liu, Chen and Zhang (2025), if TD's matrix is not singular");
const EMPHATIC: Claim = Theorem("Yu (2015)");
const DESCENT: Claim = Theorem("It descends the mean squared TD error (Baird 1995)");
const AVERAGE_TD: Claim = Theorem("Tsitsiklis and Van Roy (1999), up to a constant");
const ONLY_ON: Claim = Remark("It is on-policy");
const ONLY_OFF: Claim = Remark("It is off-policy");
const ACTOR: Claim = Remark("It follows its [slow field](theorems.md#actors)");
const CRITIC: Claim = Remark("Its critic is off-policy `td`, and can diverge as that does");
const AVERAGE: &str = "criterion = 'average'";
const EXPLORING: &str = "exploration = { epsilon = 0.1 }";

const ROWS: &[Row] = &[
    row("td", "", TD, Open),
    row("td", "lambda = 0.9", TD, Open),
    row("n-step-td", "n = 3", Theorem("By the argument for `td`"), Open),
    row("true-online-td", "", AS_TD, ONLY_ON),
    row("tree-backup", "lambda = 0.9", Open, Open),
    row("vtrace", "lambda = 0.9", AS_TD, Open),
    row("abtd", "zeta = 0.9", Open, Open),
    row("gtd", "", GRADIENT_TD, GRADIENT_TD),
    row("gtd2", "", GRADIENT_TD, GRADIENT_TD),
    row("tdc", "", Theorem("Maei (2011)"), Open),
    row("tdrc", "", Theorem("Ghiassian and others (2020)"), Open),
    row("htd", "", Theorem("Its main weights are those of `td`"), Open),
    row("etd", "", EMPHATIC, EMPHATIC),
    row("residual-gradient", "", DESCENT, DESCENT),
    row("lstd", "", Remark("Yu (2010)"), Remark("Yu (2010), if TD's matrix is not singular")),
    row(
        "monte-carlo",
        "",
        Remark("Each entry of its table averages returns"),
        Remark("The same, with ratios"),
    ),
    row("sarsa", "", ON_PAIRS, ONLY_ON),
    row("sarsa", EXPLORING, Open, ONLY_ON),
    row("expected-sarsa", "", ON_PAIRS, Open),
    row("retrace", "lambda = 0.9", ON_PAIRS, Open),
    row("q-learning", "", ONLY_OFF, Open),
    row("q-learning", EXPLORING, Open, Remark("It acts by its weights")),
    row("double-q", "", ONLY_OFF, Open),
    row("optimistic-policy-iteration", "", Remark("Tsitsiklis (2002), on its table"), ONLY_ON),
    Row { space: AVERAGE, ..row("average-td", "", AVERAGE_TD, Open) },
    Row { space: AVERAGE, ..row("differential-td", "", AVERAGE_TD, Open) },
    Row {
        space: "criterion = 'average'\nfeatures = 'tabular'\nstates = 12",
        ..row("differential-td", "eta = 0.02", AVERAGE_TD, Open)
    },
    Row { space: AVERAGE, ..row("differential-q", "", ONLY_OFF, Open) },
    Row { space: AVERAGE, ..row("rvi-q", "", ONLY_OFF, Open) },
    row("reinforce", "", ACTOR, ONLY_ON),
    row("actor-critic", "", ACTOR, ONLY_ON),
    row("off-pac", "", ONLY_OFF, CRITIC),
    row("ace", "", ONLY_OFF, CRITIC),
];

pub(crate) fn write() -> Outcome {
    run(&mut cargo("build --release --package meanpath-cli"))?;
    if Path::new(FOLDER).exists() {
        fs::remove_dir_all(FOLDER)?;
    }
    fs::create_dir(FOLDER)?;
    let mut page = INTRODUCTION.to_owned();
    for row in ROWS {
        let (on, off) = (row.cell(true)?, row.cell(false)?);
        page += &format!("| {} | {on} | {off} |\n", row.heading());
    }
    Ok(fs::write("docs/atlas.md", page)?)
}

impl Row {
    fn heading(&self) -> String {
        let table = if self.space.contains("tabular") { ", on a table" } else { "" };
        match self.settings {
            "" => format!("`{}`{table}", self.name),
            settings => format!("`{}`, `{settings}`{table}", self.name),
        }
    }

    fn cell(&self, is_on_policy: bool) -> Outcome<String> {
        let claim = if is_on_policy { self.on_policy } else { self.off_policy };
        if let Remark(remark) = claim {
            return Ok(remark.to_owned());
        }
        let scratch = tempfile::tempdir()?;
        let case = self.refute(is_on_policy, scratch.path())?;
        let millions = case["tried"].as_f64().unwrap_or(0.0) / 1e6;
        match (claim, case["found"] == true) {
            (Theorem(theorem), false) => Ok(format!("{theorem} ({millions:.2})")),
            (Theorem(theorem), true) => Err(format!("{} refutes: {theorem}", self.name).into()),
            (_, false) => Ok(format!("No counterexample ({millions:.2})")),
            (_, true) => {
                let stem = self.stem(is_on_policy);
                for kind in ["toml", "svg"] {
                    let found = scratch.path().join(format!("out/case-0.{kind}"));
                    fs::copy(found, format!("{FOLDER}/{stem}.{kind}"))?;
                }
                let states = &case["states"];
                Ok(format!(
                    "**Diverges** on {states} state{}, {}: [file](atlas/{stem}.toml), [drawing](atlas/{stem}.svg)",
                    if *states == 1 { "" } else { "s" },
                    if case["certified"] == true { "certified" } else { "by evidence only" },
                ))
            }
        }
    }

    fn refute(&self, is_on_policy: bool, folder: &Path) -> Outcome<Value> {
        let Self { name, settings, space, .. } = self;
        let search = format!(
            "[search]\non_policy = {is_on_policy}\n{space}\n[[algorithm]]\nname = \"{name}\"\n{settings}\n"
        );
        fs::write(folder.join("search.toml"), search)?;
        let program = std::path::absolute("target/release/meanpath")?;
        let output =
            command(program, "refute search.toml --json --out out").current_dir(folder).output()?;
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into());
        }
        Ok(serde_json::from_slice::<Value>(&output.stdout)?["cases"][0].take())
    }

    /// The name of its files.
    fn stem(&self, is_on_policy: bool) -> String {
        let mut words = vec![self.name];
        words.extend(self.settings.split(' ').next().filter(|key| !key.is_empty()));
        words.push(if is_on_policy { "on" } else { "off" });
        words.join("-")
    }
}
