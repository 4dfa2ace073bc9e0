//! The average reward.

use meanpath_tests::*;

use crate::*;

/// State 0 can stay for 1, or pay 1 to reach a state that pays 5 and leads back.
const DETOUR: &str = "model.criterion = 'average'
    model.transitions = [[0, 0, 0, 1, 1], [0, 1, 1, 1, -1], [1, 0, 0, 1, 5]]
    simulation = { runs = 50, steps = 20_000 }";
const LOCAL: &str = "step = { scale = 4, offset = 10, clock = 'local' }";

#[test]
fn gain_and_bias_are_found_on_periodic_chains_and_with_several_classes() {
    // From state 0, action 0 leads to a ring that pays 0 and 4, and action 1 by chance to that or to a loop that pays 3.
    let found = experiment(
        "model.criterion = 'average'
         model.transitions = [[0, 0, 1, 1, 9], [0, 1, 1, 0.5, 0], [0, 1, 3, 0.5, 0], [1, 0, 2, 1, 0], [2, 0, 1, 1, 4], [3, 0, 3, 1, 3]]",
    );
    let found = found.inspect().unwrap();
    assert_close(found.gains.as_ref().unwrap(), &[2.25, 2.0, 2.0, 3.0], 1e-14);
    assert_close(&found.values, &[4.5 - 2.25 - 0.75, -1.0, 1.0, 0.0], 1e-14);
    assert_close(
        &[found.average_reward.unwrap(), found.optimal_average_reward.unwrap()],
        &[2.25, 2.5],
        1e-14,
    );
    assert_eq!((&found.optimal_actions.unwrap()[0], found.start_value), (&vec![1], None));
}

#[test]
fn the_differential_rules_end_where_their_conserved_quantity_says() {
    // The best gain is 2, with q = (−1, 0, 3) + c. The table sums to (2 − r̄₀)/η more than it began with.
    let text = built_in(
        DETOUR,
        "differential-q",
        &format!("{LOCAL}\neta = 0.5\ninitial = {{ theta = 1, average_reward = -1 }}"),
    );
    let case = borne_out(&text, &["limit"]);
    let c = 7.0 / 3.0;
    assert_close(limit(&case), &[c - 1.0, c, c + 3.0, 1.0], 1e-9);
    assert_close(&case.analysis.as_ref().unwrap().blocks["average_reward"].limit, &[2.0], 1e-9);
    let average = case.simulation.as_ref().unwrap().blocks["average_reward"].mean[0];
    assert_close(
        &[average + 1.0],
        &[0.5 * (simulated_mean(&case).iter().sum::<f64>() - 4.0)],
        1e-10,
    );

    // The uniform policy has the gain 5/3, and the second state is worth 10/3 more.
    for (steps, basis) in [(FALLING, Basis::Proved), (LOCAL, Basis::Evidence)] {
        let case = borne_out(&built_in(DETOUR, "differential-td", steps), &["limit"]);
        assert_eq!(answer(case.analysis.as_ref().unwrap()), (Verdict::Converges, Some(basis)));
        assert_close(limit(&case), &[-5.0 / 6.0, 2.5], 1e-9);
    }
}

#[test]
fn a_second_schedule_in_a_fixed_ratio_conserves_the_sum_too() {
    let rule = "delta = reward - gain + dot(next_phi - phi, theta); gain += beta * delta; theta += alpha * delta * phi";
    let own =
        analysis(&typed(DETOUR, rule, &format!("{FALLING}\nbeta = {{ scale = 5, offset = 100 }}")));
    assert_eq!(answer(&own), (Verdict::Converges, Some(Basis::Proved)));
    assert_close(&own.limit.unwrap(), &[0.0, 10.0 / 3.0], 1e-9);
}

#[test]
fn rvi_ends_where_its_reference_is_the_gain() {
    for (reference, c) in
        [("'mean'", 4.0 / 3.0), ("'max'", -1.0), ("{ state = 0, action = 1 }", 2.0)]
    {
        for steps in [LOCAL, "step = { scale = 4, offset = 10 }\nsampling = 'synchronous'"] {
            let text = built_in(
                &edited(DETOUR, "20_000", "3000"),
                "rvi-q",
                &format!("{steps}\nreference = {reference}"),
            );
            assert_close(limit(&borne_out(&text, &["limit"])), &[c - 1.0, c, c + 3.0, 0.0], 1e-9);
        }
    }
}

#[test]
fn control_is_undecided_at_a_lower_power_or_with_several_solutions() {
    let slow =
        analysis(&built_in(DETOUR, "rvi-q", &edited(LOCAL, "offset", "power = 0.8, offset")));
    assert!(
        slow.verdict == Verdict::Undecided && slow.sentence.contains("the power must be 1"),
        "{}",
        slow.sentence
    );
    // Staying is best in both states, and nothing ties their values together.
    let apart = "model = { criterion = 'average', transitions = [[0, 0, 0, 1, 1], [0, 1, 1, 1, 0], [1, 0, 1, 1, 1], [1, 1, 0, 1, 0]] }";
    let found = analysis(&built_in(apart, "differential-q", LOCAL));
    assert_eq!((found.verdict, found.limit), (Verdict::Undecided, None));
}

#[test]
fn average_td_leaves_a_random_constant_in_a_table() {
    let case = run(&built_in(DETOUR, "average-td", &format!("{FALLING}\nlambda = 0.5"))).remove(0);
    let (found, runs) = (case.analysis.unwrap(), case.simulation.unwrap());
    assert_eq!((found.verdict, found.limit), (Verdict::SeveralLimits, None));
    assert_close(&found.blocks["average_reward"].limit, &[5.0 / 3.0], 1e-9);
    let covariance = runs.covariance.unwrap();
    let of_difference = covariance[0][0] + covariance[1][1] - 2.0 * covariance[0][1];
    assert!(
        covariance[0][0] > 5.0 * of_difference
            && *runs.errors["value"].median.last().unwrap() < 0.05
    );
}

#[test]
fn features_that_are_nearly_dependent_leave_no_random_constant() {
    let model = "model = { discount = 0.5, transitions = [[0, 0, 1, 1, 1], [1, 0, 0, 0.5, 0], [1, 0, 1, 0.5, 2]] }
        features.states = [[-1.5, -1.5000000002], [0.25, 0.2500000001]]";
    let in_floats = format!("analysis.certify = false\n{model}");
    assert_eq!(analysis(&built_in(&in_floats, "td", FALLING)).verdict, Verdict::Undecided);
    assert_eq!(analysis(&built_in(model, "td", FALLING)).verdict, Verdict::Converges);
}

#[test]
fn differential_sarsa_learns_the_gain_of_its_own_policy() {
    let rule = "delta = reward - gain + dot(sampled_phi, theta) - dot(phi, theta)
        theta += alpha * delta * phi
        gain += 0.5 * alpha * delta";
    // It takes the detour with the chance 0.9.
    let gain = (0.1 + 0.9 * 4.0) / 1.9;
    for steps in [LOCAL, FALLING] {
        let case = borne_out(
            &typed(DETOUR, rule, &format!("{steps}\nexploration.epsilon = 0.2")),
            &["limit"],
        );
        assert_close(&case.analysis.unwrap().blocks["gain"].limit, &[gain], 1e-6);
        assert_close(&case.simulation.unwrap().blocks["gain"].mean, &[gain], 0.02);
    }
}
