//! The comparison, fed with right predictions and with each kind made wrong on purpose.

use meanpath::analysis::Agreement::{self, Agrees, Differs, Inconclusive, TooEarly};
use meanpath::analysis::{Covariance, compare, confront};
use meanpath::prelude::*;
use meanpath::sa::{Sampling, Summary};
use meanpath_tests::*;

use crate::*;

const STEPS: u64 = 4000;

/// A case that was analyzed and run, but not yet compared.
struct Trial {
    analysis: Analysis,
    summary: Summary,
    settings: Settings,
}

impl Trial {
    fn of(learner: &Learner, settings: Settings) -> Self {
        let mut request = Request::new(&settings);
        request.steps = STEPS;
        let analysis = study(learner).analyze(&request);
        let simulator = learner.simulator(std::slice::from_ref(&settings)).unwrap();
        let summary = Ensemble::new(400, STEPS).unwrap().run(&*simulator, &[]).remove(0);
        Self { analysis, summary, settings }
    }

    #[track_caller]
    fn agreement(&self, analysis: &Analysis, prediction: &str) -> Agreement {
        let all = compare(analysis, &self.summary, &self.settings, STEPS);
        let found = all.iter().find(|comparison| comparison.prediction == prediction);
        found.unwrap_or_else(|| panic!("no {prediction} in {all:#?}")).agreement
    }

    /// Asserts that a prediction agrees as it is, and differs once it is spoiled.
    #[track_caller]
    fn catches(&self, prediction: &str, spoil: impl FnOnce(&mut Analysis)) {
        assert_eq!(self.agreement(&self.analysis, prediction), Agrees);
        let mut spoiled = self.analysis.clone();
        spoil(&mut spoiled);
        assert_eq!(self.agreement(&spoiled, prediction), Differs);
    }
}

/// Each row is a state, an action, a next state, a probability and a reward.
fn task(rows: &[(usize, usize, usize, f64, f64)]) -> Task {
    let rows = rows.iter().map(|&(state, action, next, chance, reward)| {
        Row::new(state, action, next, chance, reward)
    });
    Task::uniform(Draft::new(rows, 0.5).build().unwrap()).unwrap()
}

/// One state that pays 1 ± 1, and so is worth 2.
fn td() -> Learner {
    let task = task(&[(0, 0, 0, 0.5, 0.0), (0, 0, 0, 0.5, 2.0)]);
    Learner::new(task, Features::tabular(1), &algorithms::td(0.0)).unwrap()
}

fn falling() -> Settings {
    Settings::new(Schedule::new(5.0, 10.0, 1.0).unwrap())
}

fn constant(step: f64) -> Settings {
    Settings::new(Schedule::constant(step).unwrap())
}

fn scale(covariance: &mut Option<Covariance>, factor: f64) {
    let Some(Covariance::Finite(rows)) = covariance else { panic!("{covariance:?}") };
    rows[0][0] *= factor;
}

#[test]
fn a_wrong_limit_or_settling_time_differs() {
    let trial = Trial::of(&td(), falling());
    trial.catches("limit", |analysis| analysis.limit = Some(vec![2.2]));
    trial.catches("limit", |analysis| analysis.limit = Some(vec![f64::NAN]));
    trial.catches("steps to settle", |analysis| analysis.steps_to_settle = Some(1e6));

    let slow = Trial::of(&td(), Settings::new(Schedule::new(0.1, 10.0, 1.0).unwrap()));
    slow.catches("steps to settle", |analysis| analysis.steps_to_settle = Some(100.0));
}

#[test]
fn wrong_exact_moments_differ() {
    let trial = Trial::of(&td(), falling());
    trial.catches("exact mean", |analysis| analysis.exact.as_mut().unwrap().mean[0] += 0.02);
    for factor in [0.0, 0.5, 2.0, 500.0] {
        trial.catches("exact covariance", |analysis| {
            analysis.exact.as_mut().unwrap().covariance.as_mut().unwrap()[0][0] *= factor;
        });
    }
}

#[test]
fn a_wrong_asymptotic_covariance_differs() {
    let mut averaged =
        Settings::new(Schedule::new(3.0, 10.0, 0.55).unwrap()).starting_at(vec![2.0]);
    averaged.average = true;
    let (last, averaged) = (Trial::of(&td(), falling()), Trial::of(&td(), averaged));
    for factor in [0.3, 3.0, 500.0] {
        last.catches("asymptotic covariance", |analysis| {
            scale(&mut analysis.rate.as_mut().unwrap().covariance, factor)
        });
        averaged.catches("averaged covariance", |analysis| {
            scale(&mut analysis.rate.as_mut().unwrap().averaged_covariance, factor)
        });
    }
}

#[test]
fn a_wrong_stationary_law_differs() {
    let trial = Trial::of(&td(), constant(0.05));
    trial.catches("stationary mean", |analysis| {
        analysis.constant_step.as_mut().unwrap().mean = Some(vec![2.1])
    });
    for factor in [0.5, 2.0, 500.0] {
        trial.catches("stationary covariance", |analysis| {
            analysis.constant_step.as_mut().unwrap().covariance.as_mut().unwrap()[0][0] *= factor;
        });
    }
}

#[test]
fn an_overestimation_that_the_runs_do_not_show_differs() {
    let arms =
        task(&[(0, 0, 0, 0.5, 0.0), (0, 0, 0, 0.5, 2.0), (0, 1, 0, 0.5, 0.0), (0, 1, 0, 0.5, 2.0)]);
    let learner = Learner::sampled(
        arms,
        Features::tabular(2),
        &algorithms::q_learning(),
        Sampling::Synchronous,
        None,
    );
    Trial::of(&learner.unwrap(), constant(0.1))
        .catches("overestimation", |analysis| analysis.limit = Some(vec![2.5, 2.5]));
}

#[test]
fn wrong_attractors_differ() {
    let fork = task(&[
        (0, 0, 1, 0.25, 0.0),
        (0, 0, 2, 0.75, 0.0),
        (1, 0, 1, 1.0, 1.0),
        (2, 0, 2, 1.0, -1.0),
    ]);
    let learner =
        Learner::new(fork, Features::new(&[[1.0]; 3]).unwrap(), &algorithms::td(0.0)).unwrap();
    let trial = Trial::of(&learner, falling());
    trial.catches("attractors", |analysis| {
        analysis
            .attractors
            .iter_mut()
            .flatten()
            .for_each(|attractor| attractor.probability = Some(0.5));
    });
    trial.catches("attractors", |analysis| {
        analysis.attractors.iter_mut().flatten().for_each(|attractor| attractor.point[0] *= 10.0);
    });
}

#[test]
fn growth_that_does_not_come_and_an_overflow_that_does_both_differ() {
    let (mut tame, mut wild) = (Trial::of(&td(), constant(0.05)), Trial::of(&td(), constant(5.0)));
    assert_eq!(wild.agreement(&wild.analysis, "growth"), Agrees);
    std::mem::swap(&mut tame.summary, &mut wild.summary);
    assert_eq!(wild.agreement(&wild.analysis, "growth"), Differs);
    assert_eq!(tame.agreement(&tame.analysis, "bounded weights"), Differs);
}

#[test]
fn runs_withdraw_evidence_and_expose_a_false_proof() {
    let trial = Trial::of(&td(), falling());
    let confronted = |basis, limit| {
        let mut analysis = trial.analysis.clone();
        (analysis.basis, analysis.limit) = (Some(basis), Some(vec![limit]));
        confront(&mut analysis, &trial.summary, &trial.settings, STEPS);
        analysis
    };
    assert_eq!(confronted(Basis::Evidence, 2.0).sentence, trial.analysis.sentence);
    let withdrawn = confronted(Basis::Evidence, 3.0);
    assert_eq!((withdrawn.verdict, withdrawn.steps_to_settle), (Verdict::Undecided, None));
    assert!(confronted(Basis::Proved, 3.0).sentence.starts_with("The runs contradict a proof"));
}

#[test]
fn a_contradicted_proof_is_the_first_line_of_the_output() {
    let mut results =
        experiment(&(file(COIN, "name = 'td', step = [0.01, 0.1]") + "simulation.runs = 8"))
            .run()
            .unwrap();
    let first_line = |results: &Results| {
        meanpath::report::text::results(results).lines().next().unwrap().to_owned()
    };
    assert!(!first_line(&results).contains("fault"));
    results.cases[1].comparisons[0].contradicts_verdict = true;
    assert_says(&first_line(&results), "fault in meanpath");
    assert_says(Report::new(&results).unwrap().html(), "fault in meanpath");
}

#[track_caller]
fn agreement_in(text: &str, prediction: &str) -> Agreement {
    let all = run(text).remove(0).comparisons;
    all.iter().find(|comparison| comparison.prediction == prediction).expect(prediction).agreement
}

#[test]
fn runs_on_their_way_are_too_early_in_any_unit() {
    for reward in [1.0, 1e-9] {
        let model = format!(
            "model = {{ discount = 0.99, transitions = [[0, 0, 0, 1, {reward:e}]] }}\nsimulation.runs = 8"
        );
        assert_eq!(
            agreement_in(&file(&model, "name = 'td', step = { scale = 1, offset = 2 }"), "limit"),
            TooEarly
        );
    }
}

#[test]
fn runs_with_heavy_tails_confirm_nothing() {
    let emphatic =
        "name = 'etd', step = { scale = 1, offset = 100 }, initial = [1, 1, 1, 1, 1, 1, 10, 1]";
    let baird = file("model.builtin = 'baird'\nsimulation.runs = 50", emphatic);
    assert!(matches!(agreement_in(&baird, "limit"), Inconclusive | TooEarly));
}

#[test]
fn an_attractor_gets_no_share_of_runs_that_are_far_from_it() {
    let wells = recursion(
        "2 * tanh(x) - x",
        "noise = 0.01",
        "step = { scale = 0.01, offset = 100 }, initial = [20]",
    );
    let case = run(&(wells + "simulation.runs = 8")).remove(0);
    let shares: Vec<_> = case
        .analysis
        .unwrap()
        .attractors
        .unwrap()
        .iter()
        .map(|attractor| attractor.share)
        .collect();
    assert_eq!(shares, [Some(0.0); 2]);
}

#[test]
fn slow_chains_and_large_steps_raise_no_false_alarm() {
    let sticky = "chain = [[0.9999, 0.0001], [0.0001, 0.9999]], values.b = [1, -1]";
    let expands_first = "chain = [[0.999, 0.001], [0.0001, 0.9999]], values.a = [1, -1]";
    let swings = "chain = [[0, 1], [1, 0]], values.a = [5, -5]";
    let slowly = "step = { scale = 1, offset = 10, power = 0.6 }, initial = [5]";
    for text in [
        recursion("b - x", sticky, "step = 0.1"),
        recursion("a * x + 1", expands_first, slowly),
        recursion("1 - x + a * x", swings, slowly),
        recursion("1 - x + a * abs(x)", swings, slowly),
    ] {
        let case = run(&(text + "simulation = { runs = 50, steps = 3000 }")).remove(0);
        assert!(
            case.comparisons.iter().all(|found| !found.contradicts_verdict),
            "{:#?}",
            case.comparisons
        );
    }
}
