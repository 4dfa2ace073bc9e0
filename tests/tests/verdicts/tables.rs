//! Tables as people run them: at a constant step, with no discount, and with exploration that decays.

use meanpath::prelude::Basis::{Evidence, Proved};
use meanpath::prelude::Verdict::*;
use meanpath::prelude::*;
use meanpath_tests::*;

use crate::theorems::{applies, lacks};
use crate::*;

/// The first arm pays 1 or 3, and the second 0. Its optimal action values are 4 and 2.
const NOISY_ARMS: &str = "model = { discount = 0.5, transitions = [[0, 0, 0, 0.5, 1], [0, 0, 0, 0.5, 3], [0, 1, 0, 1, 0]] }";

/// Action 0 ends for 1, and action 1 leads on for nothing. So state s lies s exploratory moves deep.
const TUNNEL: &str = "model = { discount = 0.9, transitions = [
    [0, 0, 0, 1, 1, true], [0, 1, 1, 1, 0], [1, 0, 0, 1, 1, true], [1, 1, 2, 1, 0],
    [2, 0, 0, 1, 1, true], [2, 1, 0, 1, 0, true]] }";

const LOCAL: &str = "step = { scale = 1, power = 0.7, clock = 'local' }";

fn loop_that_pays(reward: f64) -> String {
    format!(
        "model = {{ discount = 1, transitions = [[0, 0, 0, 1, -1, true], [0, 1, 0, 1, {reward}]], terminal = [] }}"
    )
}

#[test]
fn value_iteration() {
    let greedy = |name, step| {
        file(TWO_ARMS, &format!("name = '{name}', exploration.epsilon = 0.1, step = {step}"))
    };
    let text = greedy("q-learning", 0.5);
    assert_close(limit(&applies("value-iteration", &text, Converges, Proved)), &[3.0, 4.0], 1e-12);
    assert_close(simulated_mean(&run(&text)[0]), &[3.0, 4.0], 1e-12);
    lacks("value-iteration", &greedy("q-learning", 1.5), "averages");

    // The next action is 1 with the chance 0.95, so v = 1.95 + v/2. Only its mean is not random.
    let expected = applies("value-iteration", &greedy("expected-sarsa", 0.5), Converges, Proved);
    assert_close(limit(&expected), &[2.95, 3.95], 1e-9);
    applies("stationary-table", &greedy("sarsa", 0.5), Fluctuates, Evidence);
}

#[test]
fn stationary_table() {
    // With no discount factor, the first entry is an average of ±1 about 2, with the variance α/(2 − α).
    let arms = edited(NOISY_ARMS, "discount = 0.5", "discount = 0");
    let greedy = |arms, step| {
        file(arms, &format!("name = 'q-learning', exploration.epsilon = 0.2, step = {step}"))
    };
    let long_run =
        applies("stationary-table", &greedy(&arms, 0.1), Fluctuates, Evidence).long_run.unwrap();
    assert_eq!((long_run.optimal_share, long_run.greedy_value), (1.0, 2.0));
    assert_close(&[long_run.error], &[0.6745 * (0.1_f64 / 1.9 / 2.0).sqrt()], 0.025);

    let fading = edited(&greedy(&arms, 0.1), "0.2", "{ scale = 1, power = 0.2 }");
    assert_eq!(applies("stationary-table", &fading, Fluctuates, Evidence).long_run, None);

    // At the step 1, a 1 makes the sure 1.5 greedy until the first arm is tried again and pays 3.
    // So the greedy arm is left at the rate 0.9/2, and taken up again at the rate 0.1/2.
    let close = edited(&arms, "[0, 1, 0, 1, 0]", "[0, 1, 0, 1, 1.5]");
    let long_run = analysis(&greedy(&close, 1.0)).long_run.unwrap();
    assert_close(&[long_run.optimal_share, long_run.greedy_value], &[0.1, 1.5], 0.04);
}

#[test]
fn shortest_path() {
    let learning = |reward| {
        file(
            &loop_that_pays(reward),
            &format!("name = 'q-learning', exploration.epsilon = 0.1, {LOCAL}"),
        )
    };
    assert_close(
        limit(&applies("shortest-path", &learning(-0.5), Converges, Proved)),
        &[-1.0, -1.5],
        1e-12,
    );
    assert_close(simulated_mean(&run(&learning(-0.5))[0]), &[-1.0, -1.5], 0.01);
    for reward in [0.0, 0.5] {
        assert_ne!(analysis(&learning(reward)).verdict, Converges);
    }
}

#[test]
fn a_loop_costs_by_its_whole_lap() {
    let lap = |back: f64| {
        let rows = format!(
            "[0, 0, 1, 1, 1], [0, 1, 0, 1, 0, true], [1, 0, 0, 1, {back}], [1, 1, 0, 1, 0, true]"
        );
        file(
            &format!("model = {{ discount = 1, transitions = [{rows}] }}"),
            &format!("name = 'q-learning', {LOCAL}"),
        )
    };
    assert_close(
        limit(&applies("shortest-path", &lap(-2.0), Converges, Proved)),
        &[1.0, 0.0, -1.0, 0.0],
        1e-12,
    );
    assert_eq!(analysis(&lap(-1.0)).verdict, Undecided);
}

#[test]
fn the_pace_after_a_decay_is_that_of_its_floor() {
    let decay = "exploration.epsilon = { from = 1, to = 0.1, steps = 5000 }";
    let found = analysis(&file(TWO_ARMS, &format!("name = 'expected-sarsa', step = 0.5, {decay}")));
    assert!(
        found.steps_to_settle.unwrap() < 6000.0 && !found.sentence.contains("away"),
        "{}",
        found.sentence
    );
}

#[test]
fn an_average_at_a_large_step_keeps_the_bias_of_the_maximum() {
    // Each gamble's entry is uniform on −0.1 ± 1, so the larger is 1/3 too high, and the first entry 0.3.
    let gambles = "[1, 0, 0, 0.5, 0.9, true], [1, 0, 0, 0.5, -1.1, true], [1, 1, 0, 0.5, 0.9, true], [1, 1, 0, 0.5, -1.1, true]";
    let model = format!("model = {{ discount = 0.9, transitions = [[0, 0, 1, 1, 0], {gambles}] }}");
    let found = analysis(&file(&model, "name = 'q-learning', step = 0.5, average = true"));
    assert_says(&found.sentence, "about 0.3");
}

#[test]
fn greedy_in_the_limit() {
    let sarsa = |power| {
        file(
            TWO_ARMS,
            &format!(
                "name = 'sarsa', exploration.epsilon = {{ scale = 1, power = {power} }}, {LOCAL}"
            ),
        )
    };
    assert_close(
        limit(&applies("greedy-in-the-limit", &sarsa(0.5), Converges, Proved)),
        &[3.0, 4.0],
        1e-12,
    );
    assert_close(simulated_mean(&run(&sarsa(0.5))[0]), &[3.0, 4.0], 0.1);
    lacks("greedy-in-the-limit", &sarsa(1.5), "keeps trying");
}

#[test]
fn a_decay_to_a_floor_has_the_limit_of_the_floor() {
    let arms = edited(TWO_ARMS, "discount", "time_limit = 3, discount");
    for decay in ["steps = 1000", "factor = 0.9"] {
        let epsilon = format!("exploration.epsilon = {{ from = 1, to = 0.1, {decay} }}");
        let case = run(&file(&arms, &format!("name = 'sarsa', {epsilon}, {LOCAL}"))).remove(0);
        assert_close(limit(case.analysis.as_ref().unwrap()), &[2.95, 3.95], 1e-9);
        assert_close(simulated_mean(&case), &[2.95, 3.95], 0.05);
    }
}

#[test]
fn starvation() {
    let starving = |epsilon: &str, step: &str| {
        let found = analysis(&file(
            TUNNEL,
            &format!("name = 'q-learning', exploration.epsilon = {{ {epsilon} }}, {step}"),
        ));
        assert_eq!(found.verdict == Converges, found.starving.is_empty(), "{}", found.sentence);
        let mut pairs =
            Vec::from_iter(found.starving.iter().map(|pair| (pair.state, pair.action, pair.depth)));
        pairs.sort_unstable();
        pairs
    };
    // Σεᵏ = ∞ up to k = 1/power, and Σαεᵏ = ∞ up to k = 0.4/power.
    assert_eq!(starving("scale = 1, power = 0.3", LOCAL), []);
    assert_eq!(starving("scale = 1, power = 0.4", LOCAL), [(2, 1, 3)]);
    assert_eq!(
        starving("scale = 1, power = 0.3", "step = { scale = 1, power = 0.6 }"),
        [(1, 1, 2), (2, 0, 2), (2, 1, 3)]
    );
    assert_eq!(starving("from = 1, to = 0, factor = 0.9", LOCAL).len(), 5);
}

#[test]
fn a_time_limit_changes_the_law_of_the_states() {
    // Cut after two steps, a walk down 0, 1, 2 never updates state 2. With δ₀ = 1 − θ/2 + θ and δ₁ = 3θ/2 − 2θ + 2,
    // its one weight has h = δ₀ + 2δ₁ without a trace, and δ₀ + (2 + λ/2)δ₁ with one.
    let walk = "features.states = [[1], [2], [3]]\nsimulation = { runs = 4, steps = 50_000 }
        model = { discount = 0.5, time_limit = 2, transitions = [[0, 0, 1, 1, 1], [1, 0, 2, 1, 2], [2, 0, 2, 1, 7]] }";
    for (lambda, theta) in [(0.0, 5.0), (1.0, 4.8)] {
        for step in [FALLING, "step = 0.001"] {
            let case =
                run(&file(walk, &format!("name = 'td', lambda = {lambda}, {step}"))).remove(0);
            assert_close(limit(case.analysis.as_ref().unwrap()), &[theta], 0.01);
            assert_close(simulated_mean(&case), &[theta], 0.01);
            let bellman = &case.simulation.as_ref().unwrap().errors["bellman"].mean;
            assert!(bellman[bellman.len() - 1] < 0.01 * bellman[0]);
        }
    }
}

#[test]
fn agents_are_ranked_by_what_their_policies_are_worth() {
    // From high above, a tiny step leaves the best arm greedy and the table far off. The step 1 stays near q*, and
    // mostly prefers the other arm.
    let arms = edited(NOISY_ARMS, "[0, 1, 0, 1, 0]", "[0, 1, 0, 1, 1.5]");
    let text = file(
        &arms,
        "name = 'q-learning', exploration.epsilon = 0.2, initial = [40, 30], step = [1, 1e-6]",
    );
    let results = experiment(&text).run().unwrap();
    let [large, tiny] = &results.cases[..] else { unreachable!() };
    assert!(large.score() < tiny.score() && tiny.ranks(large).is_lt());
    assert!(tiny.featured && !large.featured);
    let values = ["greedy_value", "behavior_value"]
        .map(|name| *tiny.score_curves(name).unwrap().mean.last().unwrap());
    assert_close(&values, &[4.0, 3.9], 1e-12);
    assert_close(&[tiny.score_curves("reward").unwrap().area], &[1.95], 0.002);
}

#[test]
fn a_policy_that_never_ends_ranks_last_and_is_stored_so() {
    let starts = ["[0, 50]", "[50, 0]"].map(|initial| {
        format!(
            "{{ name = 'q-learning', exploration.epsilon = 0.5, step = 1e-6, initial = {initial} }}"
        )
    });
    let text = format!(
        "{}\nsimulation = {{ runs = 8, episodes = 5 }}\nalgorithm = [{}]",
        loop_that_pays(-0.001),
        starts.join(", ")
    );
    let (results, folder) = (experiment(&text).run().unwrap(), tempfile::tempdir().unwrap());
    Report::new(&results).unwrap().save(folder.path()).unwrap();
    for results in [&results, &meanpath::report::load(folder.path()).unwrap()] {
        let [endless, ending] = &results.cases[..] else { unreachable!() };
        let curves = endless.score_curves("greedy_value").unwrap();
        assert!(ending.ranks(endless).is_lt());
        assert!(curves.mean.iter().chain(&curves.median).all(|&value| value == f64::NEG_INFINITY));
        assert!(curves.missing.as_ref().unwrap().iter().all(|&share| share == 1.0));
    }
}
