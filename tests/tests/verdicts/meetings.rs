//! Where two features meet: projection, closed classes, exploration, periods, averages and starts.

use meanpath::prelude::Basis::{Evidence, Proved};
use meanpath::prelude::Verdict::*;
use meanpath_tests::*;

use crate::*;

/// Two states that each keep a run for ever.
const TWO_CLASSES: &str = "model = { discount = 0.5, start = [0.5, 0.5], transitions = [
    [0, 0, 0, 1, 1], [0, 1, 0, 1, 0], [1, 0, 1, 1, -5], [1, 1, 1, 1, 7]] }";

#[test]
fn the_ball_holds_the_secondary_weights_too() {
    // Unprojected, θ would end at 2 and ν at 10.
    let rule = "name = 'custom', increment = 'delta * phi', secondary_increment = '(10 * reward - dot(phi, nu)) * phi'";
    let model = "model = { discount = 0.5, transitions = [[0, 0, 0, 1, 1]] }\nsimulation.runs = 2";
    let case = run(&file(model, &format!("{rule}, radius = 3, {FALLING}"))).remove(0);
    let found = case.analysis.as_ref().unwrap();
    assert_verdict(found, Converges, Evidence);
    assert!(limit(found)[0] < 1.0);
    assert_close(limit(found), simulated_mean(&case), 1e-3);
}

#[test]
fn states_that_are_drawn_afresh_join_the_classes_and_a_trajectory_does_not() {
    let explores = format!("name = 'q-learning', exploration.epsilon = 0.5, {FALLING}");
    let redrawn = analysis(&file(TWO_CLASSES, &format!("{explores}, sampling = 'stationary'")));
    assert_verdict(&redrawn, Converges, Proved);
    assert_close(limit(&redrawn), &[2.0, 1.0, 2.0, 14.0], 1e-9);

    assert_eq!(analysis(&file(TWO_CLASSES, &explores)).verdict, SeveralLimits);
    let shared = format!("{TWO_CLASSES}\nfeatures.pairs = [[2, 0], [0, 2], [2, 0], [0, 2]]");
    assert_eq!(analysis(&file(&shared, &explores)).verdict, SeveralLimits);
}

#[test]
fn the_worst_class_sets_the_largest_step() {
    // A class with the feature f multiplies the error by 1 − αf²/2.
    let model = "model = { discount = 0.5, start = [0.5, 0.5], transitions = [
        [0, 0, 0, 0.5, 1], [0, 0, 0, 0.5, -1], [1, 0, 1, 0.5, 1], [1, 0, 1, 0.5, -1]] }";
    for features in ["[[1], [10]]", "[[10], [1]]"] {
        let found = analysis(&file(
            &format!("{model}\nfeatures.states = {features}"),
            "name = 'td', step = 1",
        ));
        assert_verdict(&found, StepTooLarge, Proved);
        assert_close(&[found.constant_step.unwrap().largest_stable.unwrap()], &[0.04], 1e-9);
    }
}

#[test]
fn the_chance_of_a_class_follows_the_exploring_policy() {
    let model = "features.pairs = [[1], [-1], [1], [1], [1], [1]]
        model = { discount = 0.5, transitions = [[0, 0, 1, 1, 10], [0, 1, 2, 1, -10],
            [1, 0, 1, 1, 1], [1, 1, 1, 1, 1], [2, 0, 2, 1, -1], [2, 1, 2, 1, -1]] }";
    let algorithm =
        format!("name = 'q-learning', exploration.temperature = 0.1, initial = [1], {FALLING}");
    let attractors = analysis(&file(model, &algorithm)).attractors.unwrap();
    let unlikely = attractors.iter().find(|attractor| attractor.point[0] < 0.0).unwrap();
    assert_close(&[unlikely.probability.unwrap().ln()], &[-20.0], 1e-6);
}

#[test]
fn a_narrow_window_of_unstable_steps_is_found() {
    // Two steps multiply the error by (1 − α)(1 − f²α), which dips just below −1.
    let model = "features.states = [[1], [2.415]]\nmodel = { discount = 0, transitions = [[0, 0, 1, 1, 1], [1, 0, 0, 1, 0]] }";
    let square = 2.415_f64.powi(2);
    let first_root =
        (1.0 + square - ((1.0 + square).powi(2) - 8.0 * square).sqrt()) / (2.0 * square);
    let law = analysis(&file(model, "name = 'td', step = 0.3")).constant_step.unwrap();
    assert_close(&[law.largest_stable.unwrap()], &[first_root], 1e-6);
}

#[test]
fn a_mean_update_of_zero_is_not_the_same_as_no_update() {
    let model = "policy.target = [[0.75, 0.25]]
        model = { discount = 0.5, transitions = [[0, 0, 0, 0.5, 1], [0, 0, 0, 0.5, -1], [0, 1, 0, 0.5, 1], [0, 1, 0, 0.5, -1]] }";
    let rule = "name = 'custom', increment = '(rho - 1) * delta * phi', step.scale = 1";
    assert_eq!(analysis(&file(model, rule)).verdict, Undecided);
}

#[test]
fn a_periodic_chain_keeps_the_weights_swinging() {
    // x′ = 3x/4 ± 1/2 goes to and fro between ±2/7.
    let found = analysis(&file(SEESAW, "name = 'td', step = 0.5"));
    assert_verdict(&found, Fluctuates, Proved);
    let law = found.constant_step.unwrap();
    assert_eq!(law.period, Some(2));
    assert_close(&[law.mean.unwrap()[0], law.covariance.unwrap()[0][0]], &[0.0, 4.0 / 49.0], 1e-12);
}

#[test]
fn an_average_at_a_constant_step_converges_to_the_stationary_mean() {
    let text = file(COIN, "name = 'td', step = 0.1, average = true")
        + "simulation = { runs = 50, steps = 50_000 }";
    let case = run(&text).remove(0);
    let found = case.analysis.as_ref().unwrap();
    assert_verdict(found, Converges, Proved);
    assert_close(limit(found), simulated_mean(&case), 5e-4);
    assert!((limit(found)[0] - 1.0 / 12.0).abs() > 5e-3);
}

#[test]
fn a_constant_step_converges_where_the_noise_dies_out_and_says_how_slowly() {
    let text = file(
        "model.builtin = 'baird'",
        "name = 'tdc', step = 0.005, initial = [1, 1, 1, 1, 1, 1, 10, 1]",
    );
    let found = analysis(&text);
    assert_verdict(&found, Converges, Proved);
    assert!(found.steps_to_settle.unwrap() > 2e6);
    assert_says(&found.sentence, "settling takes");
}

#[test]
fn a_growing_mean_ode_is_no_divergence_if_the_runs_shrink() {
    // Two steps multiply x by (1 + 2α)(1 − α).
    let at = |step| {
        recursion(
            "a * x",
            "chain = [[0, 1], [1, 0]], values.a = [2, -1]",
            &format!("step = {step}, initial = [1]"),
        )
    };
    assert_verdict(&analysis(&at(0.9)), Converges, Proved);
    assert_eq!(analysis(&at(0.1)).verdict, Diverges);
}

#[test]
fn the_search_follows_the_start_and_goes_as_far_as_the_field_leads() {
    let far = analysis(&recursion("200000 - x + sin(x) / 2", "noise = 1", FALLING));
    assert_verdict(&far, Converges, Evidence);
    assert_close(&[limit(&far)[0] - limit(&far)[0].sin() / 2.0], &[200_000.0], 1e-6);

    let spike = "-x + 20 * exp(-((x - 10) / 0.05)^2)";
    let near = analysis(&recursion(
        spike,
        "noise = 0.1",
        "step = { scale = 1, offset = 1000 }, initial = [10.04]",
    ));
    assert_verdict(&near, SeveralLimits, Evidence);
    assert_close(limit(&near), &[10.0415], 1e-4);
}

#[test]
fn a_field_without_one_attractor_is_described_as_it_is() {
    let sentence = |increment, noise| analysis(&recursion(increment, noise, FALLING)).sentence;
    assert_says(
        &sentence("0", "noise = 'sqrt(abs(x * (1 - x)))'"),
        "every point is an equilibrium",
    );
    assert_says(&sentence("-sin(x)", "noise = 1"), "at least");
    assert_says(&sentence("-max(x - 1, 0) - min(x + 1, 0)", "noise = 1"), "zero on a whole region");

    let circle = "recursion = { variables = ['x', 'y'], noise = 0.1, increment = [
        'x - y - x * sqrt(x^2 + y^2)', 'x + y - y * sqrt(x^2 + y^2)'] }";
    let found =
        analysis(&file(circle, &format!("name = 'robbins-monro', initial = [0.5, 0], {FALLING}")));
    assert_says(&found.sentence, "circle at a distance of about 1 from the unstable equilibrium");
}

#[test]
fn a_recurrent_state_keeps_what_a_transient_one_wrote() {
    // State 2 has no interest. It shares its weight with state 0, whose one visit sets it to 8.
    let model = "features.states = [[0, 1], [1, 0], [0, 1]]\nsimulation.runs = 2
        model = { discount = 0.5, transitions = [[0, 0, 1, 1, 8], [1, 0, 2, 1, 1], [2, 0, 1, 1, 1]] }";
    let case = run(&file(
        model,
        "name = 'etd', beta = 0, interest = [1, 1, 0], step = { scale = 10, offset = 10 }",
    ))
    .remove(0);
    assert_close(simulated_mean(&case), &[5.0, 8.0], 1e-6);
    let found = case.analysis.unwrap();
    assert!(found.limit.is_none_or(|limit| (limit[0] - 5.0).abs() < 1e-6));
    assert!(found.recurrent_values.is_none_or(|values| values == [(1, 5.0), (2, 8.0)]));
}

#[test]
fn a_cycle_without_features_does_not_make_a_trace_heavy() {
    let model = "features.states = [[1], [0]]
        policy = { behavior = [[0.5, 0.5], [0.1, 0.9]], target = [[0.5, 0.5], [0.9, 0.1]] }
        model = { discount = 0.9, start = [0.5, 0.5], transitions = [
            [0, 0, 1, 1, 1, true], [0, 1, 1, 1, 0, true], [1, 0, 1, 1, 0], [1, 1, 0, 1, 0, true]] }";
    let found = analysis(&file(model, &format!("name = 'td', lambda = 0.9, {FALLING}")));
    assert!(found.trace.unwrap().bounded && found.rate.is_some());
}

#[test]
fn a_second_time_scale_does_not_tame_a_trace_of_infinite_variance() {
    let steps = "step = { scale = 0.1, offset = 100, power = 0.8 }, secondary_step = { scale = 0.1, offset = 100, power = 0.6 }";
    let found =
        analysis(&file("model.builtin = 'baird'", &format!("name = 'tdc', lambda = 0.9, {steps}")));
    assert_eq!(found.verdict, Undecided);
    assert_says(&found.sentence, "infinite variance");
}

#[test]
fn a_huge_transient_is_no_divergence() {
    // x(t) = x₀ exp(−t + y₀(1 − e⁻ᵗ)) tends to 0 from every start.
    let problem =
        "recursion = { variables = ['x', 'y'], increment = ['-x + x * y', '-y'], noise = 0.1 }";
    let found =
        analysis(&file(problem, &format!("name = 'robbins-monro', initial = [1, 1], {FALLING}")));
    assert_eq!(found.verdict, Undecided, "{}", found.sentence);
    assert_close(limit(&found), &[0.0, 0.0], 1e-9);
}

#[test]
fn a_step_on_the_very_edge_is_not_called_too_large() {
    assert_eq!(
        analysis(&recursion("1 - x", "noise = 0", "step = 2, initial = [5]")).verdict,
        Undecided
    );
}
