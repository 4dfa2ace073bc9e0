//! Remedies and other sampling, against closed forms and runs. Their published thresholds are in the gallery.

use meanpath_tests::*;

use crate::*;

/// One state that pays 0 or 2, so that with the discount 1/2 its value is 2.
const COIN: &str =
    "model = { discount = 0.5, transitions = [[0, 0, 0, 0.5, 0], [0, 0, 0, 0.5, 2]] }";

fn variance(analysis: &Analysis) -> f64 {
    analysis.constant_step.as_ref().unwrap().covariance.as_ref().unwrap()[0][0]
}

#[test]
fn momentum_has_the_law_and_the_largest_step_of_the_heavy_ball() {
    let (alpha, beta, slope) = (0.3, 0.8, 0.5);
    let found = analysis(&built_in(COIN, "td", "step = 0.3\nmomentum = 0.8"));
    assert_eq!(answer(&found), (Verdict::Fluctuates, Some(Basis::Proved)));
    let expected =
        alpha * (1.0 + beta) / ((1.0 - beta) * slope * (2.0 + 2.0 * beta - alpha * slope));
    let largest = found.constant_step.as_ref().unwrap().largest_stable.unwrap();
    assert_close(&[variance(&found), largest], &[expected, 2.0 * (1.0 + beta) / slope], 1e-7);
    assert_eq!(
        analysis(&built_in(COIN, "td", "step = 7.3\nmomentum = 0.8")).verdict,
        Verdict::StepTooLarge
    );

    // At falling steps it only speeds the ODE up.
    let falling = analysis(&built_in(COIN, "td", &format!("{FALLING}\nmomentum = 0.8")));
    assert_close(
        &[falling.ode.unwrap().abscissa.unwrap(), falling.limit.unwrap()[0]],
        &[-slope / (1.0 - beta), 2.0],
        1e-12,
    );
}

#[test]
fn copies_have_a_law_that_goes_round_with_them() {
    let (alpha, period) = (0.2, 5);
    let kept = 0.8_f64.powi(period);
    let added = alpha * alpha * (1.0 - kept * kept) / (1.0 - 0.8 * 0.8);
    let at_copy = added / (1.0 - (kept + (1.0 - kept) / 2.0).powi(2));
    let after = |steps: u64| format!("{COIN}\nsimulation = {{ runs = 2000, steps = {steps} }}");
    for (steps, expected) in [(400, at_copy), (401, 0.9 * 0.9 * at_copy + alpha * alpha)] {
        let text = built_in(&after(steps), "td", "step = 0.2\ntarget_network.period = 5");
        let case = borne_out(&text, &["exact mean", "exact covariance", "stationary covariance"]);
        let found = case.analysis.unwrap();
        assert_eq!(answer(&found), (Verdict::Fluctuates, Some(Basis::Proved)));
        assert_close(&[variance(&found), found.blocks["target"].limit[0]], &[expected, 2.0], 1e-9);
    }
}

#[test]
fn all_remedies_together_have_the_moments_of_their_runs() {
    let model = format!("{EPISODIC}\nsimulation = {{ runs = 2000, steps = 600 }}");
    for target in ["period = 7", "rate = 2"] {
        let keys = format!(
            "step = 0.05\nridge = 0.2\nmomentum = 0.5\ntarget_network.{target}\ninitial = [1, -1]"
        );
        borne_out(
            &built_in(&model, "tdc", &keys),
            &["exact mean", "exact covariance", "stationary mean"],
        );
    }
}

#[test]
fn a_ridge_and_a_clip_move_the_limit_and_a_target_does_not() {
    let limit_with = |remedy: &str| {
        analysis(&built_in(COIN, "td", &format!("{FALLING}\n{remedy}"))).limit.unwrap()
    };
    assert_close(&limit_with("ridge = 0.5"), &[1.0], 1e-12);
    assert_close(&limit_with("target_network.rate = 0.1"), &[2.0], 1e-12);
    // A reward of 10 comes one time in five, and is clipped: 0.8 θ/2 = 0.2.
    let rare = edited(COIN, "0.5, 0], [0, 0, 0, 0.5, 2]", "0.8, 0], [0, 0, 0, 0.2, 10]");
    assert_close(
        &analysis(&built_in(&rare, "td", &format!("{FALLING}\nclip = 1"))).limit.unwrap(),
        &[0.5],
        1e-7,
    );
}

#[test]
fn q_learning_with_copies_is_judged_as_a_table_but_not_proved() {
    let model = "model.builtin = 'gridworld'";
    let plain = analysis(&built_in(model, "q-learning", FALLING));
    let copied =
        analysis(&built_in(model, "q-learning", &format!("{FALLING}\ntarget_network.period = 10")));
    assert_eq!(answer(&copied), (Verdict::Converges, Some(Basis::Evidence)));
    assert_eq!(
        [copied.limit.as_ref().unwrap(), &copied.blocks["target"].limit],
        [plain.limit.as_ref().unwrap(); 2]
    );
}

#[test]
fn a_law_of_states_can_make_td_diverge_on_policy() {
    // A = 0.8 p − 0.4 (1 − p), where p is the chance of the first state.
    let model = "model = { discount = 0.9, transitions = [[0, 0, 1, 1, 0], [1, 0, 1, 1, 1]] }\nfeatures.states = [[1], [2]]";
    let [low, high] = [0.3, 0.4].map(|p| {
        analysis(&built_in(
            model,
            "td",
            &format!("{FALLING}\nsampling.states = [{p}, {}]", 1.0 - p),
        ))
    });
    assert_eq!(
        [answer(&low), answer(&high)],
        [Verdict::Converges, Verdict::Diverges].map(|own| (own, Some(Basis::Proved)))
    );
    assert_close(&low.limit.unwrap(), &[1.4 / 0.04], 1e-9);
}

#[test]
fn melos_condition_is_not_used_under_a_law_of_states() {
    // His margin would be positive, were the next states sampled as often as they are reached.
    let model = "model = { discount = 0.9, transitions = [[0, 0, 1, 1, 0], [1, 0, 0, 0.01, 0], [1, 0, 1, 0.99, 1]] }
        features.pairs = [[1], [2]]";
    assert_eq!(analysis(&built_in(model, "q-learning", FALLING)).verdict, Verdict::Converges);
    for law in ["[0.9, 0.1]", "[1, 0]"] {
        let found = analysis(&built_in(
            model,
            "q-learning",
            &format!("{FALLING}\nsampling.states = {law}"),
        ));
        assert_eq!((found.verdict, found.melo_margin), (Verdict::Diverges, None));
    }
}
