//! Rates, settling times and advice, against closed forms and against the runs.

use meanpath::analysis::Covariance;
use meanpath_tests::*;

use crate::*;

#[track_caller]
fn assert_within_a_factor(found: f64, expected: f64, factor: f64) {
    assert!(
        (found / expected).ln().abs() < factor.ln(),
        "{found} is not within {factor} times {expected}"
    );
}

/// The median distance of some runs from the limit, after these rising numbers of steps.
fn median_distances(text: &str, runs: usize, checkpoints: &[f64]) -> Vec<f64> {
    let checkpoints: Vec<u64> = checkpoints.iter().map(|&steps| steps as u64).collect();
    let steps = checkpoints.last().unwrap();
    let simulation = format!("runs = {runs}, steps = {steps}, checkpoints = {checkpoints:?}");
    let case = run(&format!("{text}simulation = {{ {simulation} }}")).remove(0);
    case.simulation.unwrap().errors["distance"].median.clone()
}

fn steps_to_settle(text: &str) -> f64 {
    analysis(text).steps_to_settle.unwrap()
}

#[test]
fn a_geometric_error_settles_when_it_has_shrunk_tenfold() {
    let text = file(
        "model = { discount = 0.9, transitions = [[0, 0, 0, 1, 1]] }",
        "name = 'td', step = 0.001",
    );
    assert_within_a_factor(steps_to_settle(&text), 0.1_f64.ln() / (1.0 - 1e-4_f64).ln(), 1.05);
}

#[test]
fn too_large_a_step_says_so_if_the_runs_never_meet_the_direction_that_grows() {
    // The step is too large only for the second weight, which moves only if it starts away from 0.
    let model = "model = { discount = 1, transitions = [[0, 0, 1, 1, 1], [1, 0, 0, 1, 0, true]] }
                 features.states = [[1, 0], [0, 3]]";
    let [resting, excited] = [0, 1].map(|start| {
        analysis(&file(model, &format!("name = 'td', step = 0.5, initial = [0, {start}]")))
    });
    assert_eq!([resting.verdict, excited.verdict], [Verdict::StepTooLarge; 2]);
    assert!(resting.sentence.contains("may never show it"), "{}", resting.sentence);
    assert!(!excited.sentence.contains("may never show it"), "{}", excited.sentence);
}

#[test]
fn the_runs_settle_when_they_are_forecast_to() {
    let corridor: Vec<String> =
        (0..7).map(|state| format!("[{state}, 0, {}, 1, -1]", state + 1)).collect();
    let corridor = format!(
        "model = {{ discount = 0.99, transitions = [{}, [7, 0, 0, 1, 20, true]] }}",
        corridor.join(", ")
    );
    let samples = format!("chain = {:?}, values.y = [1, 3, 10, 12, 40]", [[0.2; 5]; 5]);
    for text in [
        // Every eigenvalue is −1, but the value has to be handed back along the corridor.
        file(&corridor, "name = 'q-learning', step = { scale = 2, offset = 2, clock = 'local' }"),
        // The field is steep at the limit, and flat on the way there.
        recursion("tanh(100 * (y - x))", &samples, "step = { scale = 1, power = 0.7 }"),
        file(
            TWO_ARMS,
            "name = 'q-learning', exploration.epsilon = 0.05, step = { scale = 1, offset = 10, power = 0.7 }",
        ),
        file(
            TWO_ARMS,
            "name = 'q-learning', sampling = 'synchronous', step = { scale = 1, offset = 10 }",
        ),
        file(TWO_ARMS, "name = 'double-q', step = { scale = 10, offset = 100 }, average = true"),
        file(COIN, "name = 'tdc', lambda = 0.5, step = 0.001, initial = [5]"),
    ] {
        let forecast = steps_to_settle(&text);
        let [early, late] = [forecast / 2.0, forecast * 2.0].map(f64::round);
        let median = median_distances(&text, 101, &[0.0, early, late]);
        assert!(
            median[1] > median[0] / 10.0 && median[2] < median[0] / 10.0,
            "{median:?} around {forecast} in {text}"
        );
    }
}

#[test]
fn a_limit_out_of_reach_is_called_so_in_every_kind_of_study() {
    let far_sighted = edited(TWO_ARMS, "discount = 0.5", "discount = 0.99");
    for text in [
        // The better arm has the chance e⁻²⁰⁰.
        file(
            TWO_ARMS,
            "name = 'q-learning', exploration.temperature = 0.01, initial = [1, 0], step = { scale = 1, power = 0.7 }",
        ),
        // The error falls like n^−0.01.
        file(&far_sighted, "name = 'q-learning', sampling = 'synchronous', step.scale = 1"),
        file(&far_sighted, "name = 'td', step.scale = 1"),
    ] {
        let found = analysis(&text);
        assert!(found.steps_to_settle.unwrap() > 1e30, "{text}");
        assert_says(&found.sentence, "hopelessly slowly");
    }
    let overflows = analysis(&file(COIN, "name = 'td', step.scale = 500"));
    assert_eq!(overflows.steps_to_settle, Some(f64::INFINITY));
    assert_says(&overflows.sentence, "the runs overflow");
}

#[test]
fn the_wait_for_the_closed_class_counts() {
    let model = "features.states = [[1], [1]]
        model = { discount = 0.5, transitions = [[0, 0, 0, 0.999999999, 1], [0, 0, 1, 1e-9, 1], [1, 0, 1, 1, -1]] }";
    assert_within_a_factor(
        steps_to_settle(&file(model, "name = 'td', step = { scale = 100, offset = 100 }")),
        1e9,
        2.0,
    );
}

#[test]
fn the_exponent_is_that_of_the_error() {
    let exponent = |text: &str| analysis(text).rate.map(|rate| rate.exponent);
    // The rewards cancel in pairs, which leaves an error of one step.
    assert_eq!(
        exponent(&file(SEESAW, "name = 'td', step = { scale = 10, offset = 10 }")),
        Some(1.0)
    );
    assert_close(
        &[exponent(&recursion("0.1 - 0.3 * x", "noise = 0", FALLING)).unwrap()],
        &[3.0],
        1e-9,
    );
    // The slope is −0.1 on one side of the limit.
    assert_ne!(
        exponent(&recursion("-x + 0.9 * abs(x)", "noise = 1", "step = { scale = 1, offset = 10 }")),
        Some(0.5)
    );
}

#[test]
fn a_slow_mode_that_nothing_excites_does_not_set_the_rate() {
    let problem = "recursion = { variables = ['x', 'y'], increment = ['-x + b', '-0.001 * y'], \
                   chain = [[0.5, 0.5], [0.5, 0.5]], values.b = [1, -1] }";
    let rate = |y| {
        analysis(&file(
            problem,
            &format!("name = 'robbins-monro', step.scale = 1, initial = [0, {y}]"),
        ))
        .rate
        .unwrap()
    };
    let Some(Covariance::Finite(covariance)) = rate(0.0).covariance else { panic!() };
    assert_close(
        &[rate(0.0).exponent, covariance[0][0], rate(1.0).exponent],
        &[0.5, 1.0, 0.001],
        1e-9,
    );
}

#[test]
fn advice_that_is_followed_does_what_it_said() {
    let tdc = |step: f64| {
        analysis(&file(COIN, &format!("name = 'tdc', secondary_step = 0.05, step = {step}")))
    };
    let largest = tdc(2.0).constant_step.unwrap().largest_stable.unwrap();
    assert_eq!(
        [0.99, 1.01].map(|share| tdc(share * largest).verdict),
        [Verdict::Fluctuates, Verdict::StepTooLarge]
    );

    let td = |scale: f64| {
        analysis(&file(COIN, &format!("name = 'td', step = {{ scale = {scale}, offset = 10 }}")))
            .rate
            .unwrap()
    };
    let critical = td(0.01).critical_scale.unwrap();
    assert_close(
        &[critical, td(0.99 * critical).exponent, td(1.01 * critical).exponent],
        &[1.0 / 6.0, 0.495, 0.5],
        1e-9,
    );
}

#[test]
fn no_main_step_is_advised_where_the_secondary_one_is_at_fault() {
    let model = "features.states = [[1]]\nmodel = { discount = 0.5, transitions = [[0, 0, 0, 0.5, 1], [0, 0, 0, 0.5, 0]] }";
    let unstable = analysis(&file(model, "name = 'tdc', secondary_step = 3, step = 0.1"));
    assert_says(&unstable.sentence, "no smaller main step");
    let slow = analysis(&file(
        model,
        "name = 'gtd', secondary_step = { scale = 0.2, offset = 10 }, step = { scale = 6, offset = 10 }",
    ));
    assert_says(&slow.advice.join(" "), "No main scale gives n^-0.5");
}

#[test]
fn a_change_is_offered_only_if_it_alone_would_decide() {
    // With `power = 1`, the action that never ends would still keep this from being a contraction.
    let endless = "model = { discount = 1, transitions = [[0, 0, 0, 1, -1, true], [0, 1, 0, 1, 0]], terminal = [] }";
    let sentence = |model| {
        analysis(&file(model, "name = 'q-learning', step = { scale = 1, power = 0.4 }")).sentence
    };
    assert_says(&sentence(TWO_ARMS), "`power = 1` the verdict is converges");
    assert!(!sentence(endless).contains("power = 1"));
}

#[test]
fn the_offset_that_a_finite_step_leaves_is_part_of_the_forecast() {
    let cycle = "features.states = [[1], [2], [0.5]]
        model = { discount = 0.9, transitions = [[0, 0, 1, 1, 1], [1, 0, 2, 1, 0], [2, 0, 0, 1, -2]] }";
    let arms: Vec<String> =
        (0..8).map(|row| format!("[0, {}, 0, 0.5, {}]", row / 2, 2 * (row % 2) - 1)).collect();
    let tied_arms = format!(
        "model = {{ discount = 0.8, transitions = [{}] }}\nanalysis.target_error = 0.3",
        arms.join(", ")
    );
    for text in [
        // The noise cancels in every round, and leaves an offset that is proportional to the step.
        file(cycle, "name = 'td', lambda = 0.8, step = { scale = 1, offset = 10, power = 0.7 }"),
        // The largest of four noisy values is too large, by the root of the step.
        file(
            &tied_arms,
            "name = 'q-learning', initial = [1, 1, 1, 1], step = { scale = 1, power = 0.6 }",
        ),
    ] {
        let (error, forecast) = analysis(&text).steps_to_error.unwrap();
        let [early, late] = [forecast / 3.0, forecast * 3.0].map(f64::round);
        let median = median_distances(&text, 31, &[early, late]);
        assert!(
            median[0] > error && error > median[1],
            "{median:?} around {error} after {forecast} in {text}"
        );
    }
}

#[test]
fn the_noise_on_the_way_into_a_class_is_not_that_of_the_class() {
    let chain = "chain = [[0.99999, 0.00001], [0, 1]], values.b = [1, -1]";
    let (_, steps) =
        analysis(&recursion("b - x", chain, "step = 0.1, initial = [5]")).steps_to_error.unwrap();
    assert_within_a_factor(steps, 1e5 * 2_f64.ln(), 1.5);
}

#[test]
fn an_average_that_ends_beside_the_limit_of_the_mean_ode_says_how_far() {
    let text = file(
        "model.builtin = 'five-state'\nsimulation.runs = 16",
        "name = 'td', lambda = 0.8, step = 0.05, average = true",
    );
    let case = run(&text).remove(0);
    let found = case.analysis.as_ref().unwrap();
    let said = found.sentence.split("the mean about ").nth(1).expect(&found.sentence);
    let limit_of_the_ode = limit(&analysis(&edited(&text, ", average = true", ""))).to_vec();
    let gap = meanpath::linalg::vector::distance(simulated_mean(&case), &limit_of_the_ode);
    assert_within_a_factor(said.split(' ').next().unwrap().parse().unwrap(), gap, 2.0);
}
