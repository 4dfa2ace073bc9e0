//! Rates, covariances and exact moments, against closed forms and against simulation.
#![cfg(test)]

use meanpath::analysis::{Agreement, Covariance, Rows};
use meanpath::experiment::Case;
use meanpath::linalg::{dense, vector};
use meanpath::prelude::*;
use meanpath_tests::*;

/// A small off-policy task whose episodes end, and whose matrices are well conditioned.
const TASK: &str = "
    model.discount = 0.7
    model.start = [0.5, 0.5, 0]
    model.transitions = [
      [0, 0, 0, 0.6, 1], [0, 0, 1, 0.4, -1], [0, 1, 2, 1, 0.5], [1, 0, 1, 0.7, 2], [1, 0, 2, 0.3, 0],
      [1, 1, 0, 1, -1], [2, 0, 2, 0.5, -2], [2, 0, 0, 0.5, 1, true], [2, 1, 1, 1, 0],
    ]
    policy.target = [[0.6, 0.4], [0.55, 0.45], [0.4, 0.6]]
";
const FEATURES: &str = "features.states = [[1.5, 0], [-0.5, 1.2], [-0.6, -1.4]]";

/// Asserts that a predicted covariance, times `scale`, is that of 4000 runs.
fn assert_covariance(case: &Case, predicted: &Rows, scale: f64) {
    let [predicted, simulated] =
        [predicted, case.simulation.as_ref().unwrap().covariance.as_ref().unwrap()]
            .map(|rows| dense::from_rows(rows));
    let error = (&simulated - &predicted * scale).norm_l2() / (scale * dense::trace(&predicted));
    // The standard error is √(2/4000) = 2.2%.
    assert!(error < 0.08, "{}: {simulated:?} is not {:?}", case.label(), predicted * scale);
}

fn finite(covariance: &Option<Covariance>) -> &Rows {
    let Some(Covariance::Finite(rows)) = covariance else {
        panic!("the covariance is {covariance:?}")
    };
    rows
}

fn assert_asymptotic_covariances(features: &str, algorithms: &[&str], scale: f64) {
    let table = |algorithm: &&str| {
        format!(
            "[[algorithm]]\n{algorithm}\nstep = {{ scale = {scale}, offset = {} }}\n",
            20.0 * scale
        )
    };
    let text = format!(
        "{TASK}{features}\nsimulation = {{ runs = 4000, steps = 20_000, checkpoints = 1 }}\nanalysis.effort = 0.01\n{}",
        algorithms.iter().map(table).collect::<String>()
    );
    for case in run(&text) {
        let analysis = case.analysis.as_ref().unwrap();
        let rate = analysis.rate.as_ref().unwrap();
        assert_eq!(
            (analysis.verdict, analysis.basis, rate.exponent),
            (Verdict::Converges, Some(Basis::Proved), 0.5),
            "{}",
            case.label()
        );
        assert_covariance(&case, finite(&rate.covariance), scale / (20_000.0 + 20.0 * scale));
        assert!(
            case.comparisons.iter().all(|comparison| comparison.agreement != Agreement::Differs),
            "{:?}",
            case.comparisons
        );
    }
}

#[test]
fn every_trace_algorithm_has_its_predicted_covariance() {
    let algorithms = [
        "name = ['td', 'gtd', 'tdc', 'tdrc', 'htd', 'tree-backup', 'vtrace']\nlambda = 0.6",
        "name = 'etd'\nlambda = { per_state = [0.2, 0.5, 0.8] }\nbeta = 0.4",
        "name = 'tdc'\neta = 2",
        "name = 'td'\nsampling = 'stationary'",
    ];
    assert_asymptotic_covariances(FEATURES, &algorithms, 5.0);
}

#[test]
fn n_step_td_has_its_predicted_covariance() {
    assert_asymptotic_covariances(FEATURES, &["name = 'n-step-td'\nn = 2"], 5.0);
}

#[test]
fn tables_of_action_values_have_their_predicted_covariance() {
    assert_asymptotic_covariances("", &["name = ['q-learning', 'sarsa', 'expected-sarsa']"], 30.0);
}

#[test]
fn a_local_clock_and_averaging_have_their_predicted_covariance() {
    let simulation = "simulation = { runs = 4000, steps = 20_000, checkpoints = 1 }";
    let local = run(&format!("{TASK}{simulation}\nalgorithm = [{{ name = 'td', step = {{ scale = 4, offset = 10, clock = 'local' }} }}]")).remove(0);
    assert_covariance(
        &local,
        finite(&local.analysis.as_ref().unwrap().rate.as_ref().unwrap().covariance),
        4.0 / 20_010.0,
    );
    for step in ["scale = 1, offset = 50, power = 0.7", "scale = 3, offset = 20"] {
        let case = run(&format!("{TASK}{FEATURES}\n{simulation}\nalgorithm = [{{ name = 'td', lambda = 0.5, average = true, step = {{ {step} }} }}]")).remove(0);
        assert_covariance(
            &case,
            finite(&case.analysis.as_ref().unwrap().rate.as_ref().unwrap().averaged_covariance),
            1.0 / 20_000.0,
        );
    }
}

/// With little effort the moments come from leaps in ODE time, and with much from every step.
#[test]
fn leaps_give_the_moments_of_every_step_to_four_digits() {
    for algorithm in [
        "name = 'td', step = { scale = 20, offset = 50 }",
        "name = 'tdc', step = { scale = 0.3, power = 0.7 }",
    ] {
        let [leaping, stepping] = [0.2, 100.0].map(|effort| {
            let model = "model.builtin = { name = 'garnet', states = 12, features = 3 }";
            let text = format!("{model}\nalgorithm = [{{ {algorithm} }}]\nsimulation.steps = 70_000\nanalysis.effort = {effort}");
            let exact = check(&text).remove(0).exact.unwrap();
            (exact.mean, exact.covariance.unwrap().concat())
        });
        let size = vector::norm(&stepping.1);
        assert!(
            leaping.0 != stepping.0
                && vector::distance(&leaping.0, &stepping.0) < 1e-4 * size.sqrt()
        );
        assert!(vector::distance(&leaping.1, &stepping.1) < 1e-4 * size);
    }
}

/// For x += α(σξ − x) from 1, the mean is (1 − α)ⁿ, and the variance σ²α(1 − (1 − α)²ⁿ)/(2 − α).
#[test]
fn squaring_gives_the_moments_after_a_billion_steps() {
    let exact = |sigma: f64| {
        let text = format!(
            "recursion.rule = 'x += alpha * ({sigma} * normal() - x)'
             algorithm = [{{ name = 'robbins-monro', step = 1e-9, initial = [1] }}]
             simulation.steps = 1_000_000_000"
        );
        check(&text).remove(0).exact
    };
    let (found, mean) = (exact(1e4).unwrap(), (-1.0_f64).exp());
    assert!((found.mean[0] / mean - 1.0).abs() < 1e-6);
    assert!((found.covariance.unwrap()[0][0] / (0.05 * (1.0 - mean * mean)) - 1.0).abs() < 1e-5);
    // This variance is 3×10⁻⁹ of the second moment, which a billion roundings can swamp.
    assert!(exact(1.0).is_none());
}

#[test]
fn the_exact_moments_are_those_of_the_runs_from_the_first_step_on() {
    let algorithms = "algorithm = [
        { name = ['td', 'tdrc'], step = [0.1, { scale = 1, offset = 4 }], initial = [2, -1] },
        { name = 'gtd', step = 0.1, secondary_step = { scale = 0.5, power = 0.6 }, initial = [2, -1] },
    ]";
    for (steps, case) in [3, 300].into_iter().flat_map(|steps| {
        run(&format!(
            "{TASK}{FEATURES}\n{algorithms}\nsimulation = {{ runs = 4000, steps = {steps} }}"
        ))
        .into_iter()
        .map(move |case| (steps, case))
    }) {
        let analysis = case.analysis.as_ref().unwrap();
        assert_covariance(
            &case,
            analysis.exact.as_ref().unwrap().covariance.as_ref().unwrap(),
            1.0,
        );
        assert_eq!(
            (case.comparisons[0].prediction.as_str(), case.comparisons[0].agreement),
            ("exact mean", Agreement::Agrees)
        );
        let curves = &case.simulation.as_ref().unwrap().errors["value"];
        assert!(
            curves
                .exact
                .as_ref()
                .unwrap()
                .iter()
                .zip(&curves.root_mean_square)
                .all(|(exact, simulated)| (simulated / exact - 1.0).abs() < 0.04)
        );
        if let Some(law) = analysis.constant_step.as_ref().filter(|_| steps == 300) {
            assert_close(law.mean.as_ref().unwrap(), &analysis.exact.as_ref().unwrap().mean, 1e-4);
            assert_covariance(&case, law.covariance.as_ref().unwrap(), 1.0);
        }
    }
}

#[test]
fn a_wrong_prediction_is_said_to_differ() {
    let task = Task::uniform(published::boyan().draft.build().unwrap()).unwrap();
    let learner = Learner::new(task, Features::tabular(13), &algorithms::td(0.0)).unwrap();
    let [analyzed, simulated] =
        [0.1, 0.11].map(|step| Settings::new(Schedule::constant(step).unwrap()));
    let mut request = Request::new(&analyzed);
    request.steps = 50;
    let summary = Ensemble::new(1000, 50)
        .unwrap()
        .run(&*learner.simulator(&[simulated]).unwrap(), &[])
        .remove(0);
    assert_eq!(
        meanpath::analysis::compare(&study(&learner).analyze(&request), &summary, &analyzed, 50)[0]
            .agreement,
        Agreement::Differs
    );
}

#[test]
fn slow_q_learning_converges_and_says_how_slowly() {
    let text = "model = { discount = 0.9, transitions = [[0, 0, 0, 1, 1]] }\nalgorithm = [{ name = 'q-learning', step.scale = 1 }]\nsimulation = { runs = 1, steps = 1_000_000 }";
    let case = run(text).remove(0);
    let (analysis, rate) =
        (case.analysis.as_ref().unwrap(), case.analysis.as_ref().unwrap().rate.as_ref().unwrap());
    assert_close(&[rate.exponent, rate.critical_scale.unwrap()], &[0.1, 5.0], 1e-12);
    assert_close(simulated_mean(&case), &[10.0 - 2.35], 0.005);
    assert!(
        analysis.verdict == Verdict::Converges && analysis.sentence.contains("hopelessly slowly")
    );
}

#[test]
fn tied_actions_give_an_exponent_and_no_covariance() {
    // Both entries follow the larger one, at half the speed of a single entry.
    let rate = check("model = { discount = 0.9, transitions = [[0, 0, 0, 1, 1], [0, 1, 0, 1, 1]] }\nalgorithm = [{ name = 'q-learning', step.scale = 100 }]").remove(0).rate.unwrap();
    assert_close(&[rate.critical_scale.unwrap()], &[10.0], 1e-6);
    assert_eq!(rate.covariance, None);
}

#[test]
fn a_trace_of_infinite_variance_has_no_rate() {
    let analysis =
        check("model.builtin = 'theta-two-theta'\nalgorithm = [{ name = 'etd', step.scale = 1 }]")
            .remove(0);
    assert_close(&[analysis.trace.unwrap().tail_index], &[1.0 / 1.8_f64.log2()], 1e-8);
    assert!(analysis.rate.is_none() && analysis.advice[0].contains("infinite variance"));
}

#[test]
fn with_a_trace_a_constant_step_is_judged_by_evidence_that_the_runs_bear_out() {
    let cases = run(&format!(
        "{TASK}{FEATURES}\nalgorithm = [{{ name = 'td', lambda = 0.5, step = [1e-7, 0.05, 1.5] }}]\nsimulation.runs = 16"
    ));
    let found = |case: &Case| {
        (
            case.analysis.as_ref().unwrap().verdict,
            case.analysis.as_ref().unwrap().basis.unwrap(),
            case.simulation.as_ref().unwrap().diverged,
        )
    };
    let (stable, unstable) =
        ((Verdict::Fluctuates, Basis::Evidence, 0), (Verdict::StepTooLarge, Basis::Evidence, 16));
    assert_eq!(cases.iter().map(found).collect::<Vec<_>>(), [stable, stable, unstable]);
}

#[test]
fn two_time_scales_are_proved_only_for_independent_samples() {
    let steps = "step = { scale = 5, offset = 100 }, secondary_step = { scale = 1, offset = 100, power = 0.6 }";
    let cases = run(&format!(
        "{TASK}{FEATURES}\nalgorithm = [{{ name = 'tdc', {steps}, sampling = ['stationary', 'trajectory'] }}]"
    ));
    for (case, basis) in cases.iter().zip([Basis::Proved, Basis::Evidence]) {
        let analysis = case.analysis.as_ref().unwrap();
        assert_eq!((analysis.verdict, analysis.basis), (Verdict::Converges, Some(basis)));
        assert_close(simulated_mean(case), analysis.limit.as_ref().unwrap(), 0.01);
    }
}
