//! One problem: its verdict, limit and settling time against its runs, and against its other notation.

use meanpath::analysis::{Agreement, Depth, confront};
use meanpath::linalg::vector;
use meanpath::prelude::*;
use meanpath::sa::Summary;

use crate::problem::{Notation, Problem};
use crate::variation::Variation;

const RUNS: usize = 16;
const STEPS: u64 = 3000;
/// The steps of the runs that tell a wrong verdict from a wrong forecast of the pace.
const APPEAL: u64 = 3_000_000;

#[derive(Default)]
pub(crate) struct Trial {
    /// The branches that were reached.
    pub(crate) branches: Vec<String>,
    /// What no problem may show.
    pub(crate) faults: Vec<String>,
    /// Evidence and forecasts that the runs did not bear out, which may happen now and then.
    pub(crate) misses: Vec<String>,
}

pub(crate) fn trial(seed: u64, is_verbose: bool) -> Trial {
    let (problem, notation) = Problem::draw(seed);
    let mut trial = Trial::default();
    let learner = problem.learner(notation).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    let settings = problem.settings(&learner, notation);
    let mut request = Request::new(&settings);
    request.steps = STEPS;
    request.detail_work = 3e7;
    let analysis = study(&learner).analyze(&request);
    if is_verbose {
        let last = simulate(&learner, &settings, STEPS).last;
        println!("{problem:?}\n{notation:?}\n{analysis:?}\n{last:?}");
    }

    trial.count_branches(&problem, &analysis);
    trial.hold_against_plain_notation(&problem, &analysis, notation);
    if analysis.verdict != Verdict::Undecided {
        let summary = simulate(&learner, &settings, STEPS);
        trial.hold_against_comparison(analysis.clone(), &summary, &settings);
        trial.hold_settling(&analysis, &summary, &learner, &settings);
        trial.hold_growth(&analysis, &learner, &settings, notation);
    }
    trial
}

fn simulate(learner: &Learner, settings: &Settings, steps: u64) -> Summary {
    let ensemble = Ensemble::new(RUNS, steps).unwrap().with_checkpoints(vec![steps]).unwrap();
    ensemble.run(&*learner.simulator(std::slice::from_ref(settings)).unwrap(), &[]).remove(0)
}

impl Trial {
    fn count_branches(&mut self, problem: &Problem, analysis: &Analysis) {
        let exploration = problem.exploration.map(|exploration| format!("{exploration:?}"));
        let choices = [
            Some(format!("{:?}", problem.shape)),
            Some(problem.variation.map_or(problem.rule.to_owned(), Variation::name)),
            format!("{:?}", problem.sampling).split('(').next().map(str::to_owned),
            exploration.and_then(|name| Some(name.split('(').next()?.to_owned())),
            Some(format!("{:?} clock", problem.clock)),
            problem.average.then(|| "average".to_owned()),
            problem.radius.map(|_| "radius".to_owned()),
            problem.features.is_none().then(|| "table".to_owned()),
        ];
        match analysis.basis.filter(|_| analysis.verdict != Verdict::Undecided) {
            Some(basis) => {
                self.branches.push(format!("{} {basis}", analysis.verdict));
                self.branches.extend(
                    choices.into_iter().flatten().map(|choice| format!("decided with {choice}")),
                );
            }
            None => self.branches.push("undecided".to_owned()),
        }
        let applying =
            analysis.theorems.iter().filter(|(_, theorem)| theorem.status == Status::Holds);
        self.branches.extend(applying.map(|(name, _)| format!("by {name}")));
    }

    /// A finding against a proof is a fault, and one against evidence a miss.
    fn blame(&mut self, analysis: &Analysis, finding: &str) {
        let list =
            if analysis.basis == Some(Basis::Proved) { &mut self.faults } else { &mut self.misses };
        list.push(format!("{finding}: {}", analysis.sentence));
    }

    fn hold_against_comparison(
        &mut self,
        claimed: Analysis,
        summary: &Summary,
        settings: &Settings,
    ) {
        for comparison in confront(&mut claimed.clone(), summary, settings, STEPS) {
            let finding = format!("{} differs ({})", comparison.prediction, comparison.detail);
            if comparison.contradicts_verdict {
                self.blame(&claimed, &finding);
            } else if comparison.agreement == Agreement::Differs {
                self.misses.push(finding);
            }
            if comparison.agreement == Agreement::Agrees {
                self.branches.push(format!("{} agrees", comparison.prediction));
            }
        }
    }

    /// Long after the forecast, the runs must have come most of the way. If they have not, far longer
    /// runs decide whether the forecast or the verdict is to blame. This uses nothing of the comparison.
    fn hold_settling(
        &mut self,
        analysis: &Analysis,
        summary: &Summary,
        learner: &Learner,
        settings: &Settings,
    ) {
        let (Verdict::Converges, Some(limit), Some(forecast)) =
            (analysis.verdict, &analysis.limit, analysis.steps_to_settle)
        else {
            return;
        };
        let first = vector::distance(settings.initial.as_ref().unwrap(), limit);
        let has_light_tails = analysis.trace.is_none_or(|trace| trace.tail_index > 2.0);
        if 3.0 * forecast > STEPS as f64 || first == 0.0 || !has_light_tails {
            return;
        }
        self.branches.push("settling was due".to_owned());
        let most_are_within = |summary: &Summary, share: f64| {
            let is_near = |weights: &&Vec<f64>| vector::distance(weights, limit) < share * first;
            2 * summary.last.iter().filter(is_near).count() >= RUNS
        };
        if most_are_within(summary, 0.25) {
            return;
        }
        let finding = format!("the runs have not settled, against a forecast of {forecast} steps");
        match most_are_within(&simulate(learner, settings, APPEAL), 0.1) {
            true => self.misses.push(finding),
            false => self.blame(analysis, &finding),
        }
    }

    /// Runs that start far out on a solution that grows a hundredfold must grow too.
    fn hold_growth(
        &mut self,
        analysis: &Analysis,
        learner: &Learner,
        settings: &Settings,
        notation: Notation,
    ) {
        let Some(ode) = analysis.ode.as_ref().filter(|_| analysis.verdict == Verdict::Diverges)
        else {
            return;
        };
        let (Some(rate), Some(direction)) = (ode.abscissa, &ode.growing_direction) else { return };
        let has_light_tails = analysis.trace.is_none_or(|trace| trace.tail_index > 2.0);
        let is_one_class = analysis.notes.iter().all(|note| !note.contains("closed classes"));
        if rate * settings.step.time(STEPS) < 100_f64.ln()
            || direction.len() > learner.features().count()
            || !has_light_tails
            || !is_one_class
        {
            return;
        }
        self.branches.push("growth was due".to_owned());
        let far = 1e6 * notation.weight_unit();
        let from_far = settings.clone().starting_at(vector::scaled(far, direction));
        let none_grows = |steps: u64| {
            let summary = simulate(learner, &from_far, steps);
            summary.diverged == 0 && summary.last.iter().all(|weights| vector::norm(weights) < far)
        };
        // Large first steps can shrink the runs by more than the mean ODE soon makes up.
        if none_grows(STEPS) && none_grows(APPEAL) {
            self.blame(analysis, "no run grows along the growing solution");
        }
    }

    fn hold_against_plain_notation(
        &mut self,
        problem: &Problem,
        analysis: &Analysis,
        notation: Notation,
    ) {
        let learner = problem.learner(Notation::PLAIN).unwrap();
        let settings = problem.settings(&learner, Notation::PLAIN);
        let mut request = Request::new(&settings);
        request.depth = Depth::Verdict;
        let plain = study(&learner).analyze(&request);
        let size = |analysis: &Analysis| analysis.limit.as_deref().map(vector::norm);
        let gap = size(&plain)
            .zip(size(analysis))
            .map_or(0.0, |(a, b)| (a - b / notation.weight_unit()).abs() / (1.0 + a));
        let tolerance = if plain.basis == Some(Basis::Proved) { 1e-6 } else { 0.05 };
        if (plain.verdict, plain.basis) != (analysis.verdict, analysis.basis) || gap > tolerance {
            let firmer = if plain.basis == Some(Basis::Proved) { &plain } else { analysis };
            self.blame(
                firmer,
                &format!("the notation matters ({} / {})", plain.sentence, analysis.sentence),
            );
        }
    }
}
