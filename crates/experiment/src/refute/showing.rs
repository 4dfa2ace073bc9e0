//! A candidate as an experiment file. It counts only if that file has the verdict `diverges`, and its runs grow.

use meanpath_analysis::{Basis, Verdict};
use meanpath_linalg::vector;
use meanpath_search::Found;

use super::reading::Suspect;
use super::{Counterexample, Refutation};
use crate::execute::Quiet;
use crate::{Case, Command, Control, Experiment, Source};

/// The runs must grow by this factor, and they last until the mean ODE has grown by the other.
pub(super) const VISIBLE: f64 = 100.0;
const FORETOLD: f64 = 1e4;
const MOST_STEPS: f64 = 2e7;
/// The first step is at most this share of what would turn some weight over, so that it is not the step that is to blame.
const GENTLE: f64 = 0.5;
/// Steps that the file gives get so many runs of theirs, with the features at each of these scales.
const GIVEN_STEPS: f64 = 1e6;
const SCALES: [f64; 4] = [1.0, 3.0, 10.0, 30.0];

/// How a counterexample is run.
#[derive(Clone, Copy)]
struct Trial {
    /// The first step, which has fallen to half by the end; none if the file gives the steps.
    first_step: Option<f64>,
    steps: f64,
    /// What the features are multiplied by.
    scale: f64,
}

impl Refutation {
    pub(super) fn show(
        &self,
        suspect: &Suspect,
        found: &Found,
        control: &Control<'_>,
    ) -> Option<Counterexample> {
        let quiet = Quiet(control.progress);
        let control = Control { progress: &quiet, workers: None, journal: None, ..*control };
        let carry_out = |text: &str, command: Command| {
            let experiment = Experiment::with_algorithms(&Source::inline(text), &self.algorithms);
            let results = experiment.and_then(|experiment| experiment.execute(command, &control));
            results
                .inspect_err(|error| tracing::info!("a candidate cannot be run: {error}"))
                .ok()?
                .cases
                .pop()
        };
        let (mut unseen, mut hasty) = (None, None);
        for trial in trials(suspect, found) {
            let mut example = self.written(suspect, found, trial);
            let Case { analysis, certificate, .. } =
                carry_out(&example.experiment, Command::Check)?;
            let analysis = analysis.unwrap_or_default();
            if analysis.verdict != Verdict::Diverges {
                break;
            }
            (example.certified, example.certificate) = (analysis.certified, certificate.0);
            example.is_proved = analysis.basis == Some(Basis::Proved);
            let runs = carry_out(&example.experiment, Command::Simulate)?;
            example.growth = runs.main_error().map_or(0.0, |(_, curves)| {
                curves.median[curves.median.len() - 1] / curves.median[0]
            });
            if example.growth.is_nan() || example.growth < VISIBLE {
                unseen = unseen.or(Some(example));
            } else if example.growth > FORETOLD.powi(2) && !suspect.has_steps {
                // Such growth is partly the fault of the steps.
                hasty = hasty.or(Some(example));
            } else {
                return Some(example);
            }
        }
        hasty.or(unseen.filter(|_| suspect.has_steps))
    }

    fn written(&self, suspect: &Suspect, found: &Found, trial: Trial) -> Counterexample {
        let (candidate, shape) = (&found.candidate, found.candidate.shape);
        let mut transitions = Vec::new();
        for (state, action) in
            (0..shape.pairs()).map(|pair| (pair / shape.actions, pair % shape.actions))
        {
            let possible = candidate
                .moves(state, action)
                .iter()
                .enumerate()
                .filter(|(_, chance)| **chance > 0.0);
            transitions.extend(possible.map(|(next, &chance)| (state, action, next, chance)));
        }
        let scaled = |row: usize| {
            candidate
                .features(row)
                .iter()
                .map(|entry| with_digits(trial.scale * entry, 12))
                .collect()
        };
        let mut example = Counterexample {
            states: shape.states,
            actions: shape.actions,
            discount: Some(self.space.discount).filter(|&discount| discount < 1.0),
            transitions,
            features: (0..shape.rows()).map(scaled).collect(),
            is_table: shape.is_table,
            behavior: (0..shape.states).map(|state| candidate.behavior(state).to_vec()).collect(),
            target: (0..shape.states).map(|state| candidate.target(state).to_vec()).collect(),
            experiment: String::new(),
            growth: 0.0,
            is_proved: false,
            certified: false,
            certificate: None,
        };

        let row = |&(state, action, next, chance): &(usize, usize, usize, f64)| {
            format!("[{state}, {action}, {next}, {chance}, 0]")
        };
        let mut lines = vec![
            "[model]".to_owned(),
            example.discount.map_or("criterion = \"average\"".to_owned(), |discount| {
                format!("discount = {discount}")
            }),
            format!("transitions = {}", listed(example.transitions.iter().map(row))),
            format!(
                "\n[features]\n{} = {}",
                if shape.is_control { "pairs" } else { "states" },
                rows(&example.features)
            ),
            format!(
                "\n[policy]\nbehavior = {}\ntarget = {}",
                rows(&example.behavior),
                rows(&example.target)
            ),
            "\n[[algorithm]]".to_owned(),
        ];
        lines.extend(suspect.lines.iter().cloned());
        let Trial { first_step, steps, .. } = trial;
        lines.extend(first_step.map(|first| {
            format!("step = {{ scale = {}, offset = {steps} }}", with_digits(first * steps, 6))
        }));
        let largest = vector::sup_norm(&found.direction);
        lines.push(format!(
            "initial = {}",
            numbers(&Vec::from_iter(
                found.direction.iter().map(|x| (100.0 * x / largest).round() / 100.0 + 0.0)
            ))
        ));
        lines.push(format!(
            "\n[simulation]\nruns = {}\nsteps = {steps}\n",
            if steps > 1e5 { 8 } else { 100 }
        ));
        example.experiment = lines.join("\n");
        example
    }
}

fn trials(suspect: &Suspect, found: &Found) -> Vec<Trial> {
    if suspect.has_steps {
        let scales = if found.candidate.shape.is_table { &SCALES[..1] } else { &SCALES };
        return scales
            .iter()
            .map(|&scale| Trial { first_step: None, steps: GIVEN_STEPS, scale })
            .collect();
    }
    // Smaller steps follow the mean ODE more closely, and take longer.
    let first_steps = std::iter::successors(Some(round_below(GENTLE / found.steepest)), |step| {
        Some(round_below(step / 3.0))
    });
    let trial = |first: f64| {
        let steps = with_digits(FORETOLD.ln() / (found.rate * first * std::f64::consts::LN_2), 1)
            .max(100.0);
        Trial { first_step: Some(first), steps, scale: 1.0 }
    };
    first_steps.take(4).map(trial).take_while(|trial| trial.steps <= MOST_STEPS).collect()
}

/// The largest of 1, 2 and 5 times a power of 10 that is at most a number.
fn round_below(number: f64) -> f64 {
    let unit = 10_f64.powf(number.log10().floor());
    with_digits(
        unit * [5.0, 2.0].into_iter().find(|factor| factor * unit <= number).unwrap_or(1.0),
        1,
    )
}

fn with_digits(number: f64, digits: usize) -> f64 {
    format!("{number:.places$e}", places = digits - 1).parse().unwrap_or(number)
}

fn numbers(row: &[f64]) -> String {
    format!("[{}]", Vec::from_iter(row.iter().map(f64::to_string)).join(", "))
}

fn rows(rows: &[Vec<f64>]) -> String {
    listed(rows.iter().map(|row| numbers(row)))
}

/// On one line if that is short, and otherwise with a line for each item.
fn listed(items: impl Iterator<Item = String>) -> String {
    const WIDEST: usize = 80;
    let items = Vec::from_iter(items);
    Some(format!("[{}]", items.join(", ")))
        .filter(|line| line.len() <= WIDEST)
        .unwrap_or_else(|| format!("[\n  {},\n]", items.join(",\n  ")))
}
