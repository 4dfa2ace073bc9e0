//! Each theorem, on a problem that it covers and on a neighbor that lacks one of its assumptions.

use meanpath::analysis::Witness;
use meanpath::prelude::Basis::{Evidence, Proved};
use meanpath::prelude::Verdict::*;
use meanpath::prelude::*;
use meanpath_tests::*;

use crate::*;

const SLOW: &str = "step = { scale = 1, offset = 100, power = 0.7 }";
const TOO_SLOW: &str = "step = { scale = 1, offset = 100, power = 0.4 }";
const SQUARES: &str = "Σα² < ∞";

/// Asserts that the theorem applies, on the basis of the case's verdict.
#[track_caller]
pub(crate) fn applies(theorem: &str, text: &str, verdict: Verdict, basis: Basis) -> Analysis {
    let found = analysis(text);
    assert_verdict(&found, verdict, basis);
    let tried = found.theorems.get(theorem).map(|tried| (tried.status, tried.basis));
    assert_eq!(tried, Some((Status::Holds, basis)), "{:#?}", found.theorems);
    found
}

/// Asserts that the theorem was tried, and fails for the assumption with these words in its name.
#[track_caller]
pub(crate) fn lacks(theorem: &str, text: &str, words: &str) -> Analysis {
    let found = analysis(text);
    let tried = found.theorems.get(theorem).expect(&found.sentence);
    let mut unmet =
        tried.assumptions.iter().filter(|assumption| assumption.status == Status::Fails);
    assert_eq!(tried.status, Status::Fails, "{tried:#?}");
    assert!(unmet.any(|assumption| assumption.name.contains(words)), "{tried:#?}");
    found
}

/// Q-learning on the two arms, with one weight that gives them the values w and 2w.
fn one_weight(discount: f64, settings: &str) -> String {
    let model = edited(TWO_ARMS, "discount = 0.5", &format!("discount = {discount}"));
    file(&format!("{model}\nfeatures.pairs = [[1], [2]]"), settings)
}

fn plane(increments: &str, algorithm: &str) -> String {
    file(&format!("recursion = {{ variables = ['x', 'y'], {increments}, noise = 1 }}"), algorithm)
}

#[test]
fn markov_noise() {
    let td = |step| file(COIN, &format!("name = 'td', {step}"));
    assert_close(
        limit(&applies("markov-noise", &td(FALLING), Converges, Proved)),
        &[1.0 / 12.0],
        1e-12,
    );
    assert_eq!(lacks("markov-noise", &td(TOO_SLOW), SQUARES).verdict, Undecided);
}

#[test]
fn bounded_traces() {
    // The follow-on trace is multiplied by γρ = 1.8 for as long as the target's action is taken.
    let rule = |name| file("model.builtin = 'theta-two-theta'", &format!("name = {name}, {SLOW}"));
    applies("bounded-traces", &rule("'etd', beta = 0.45"), Converges, Proved);
    let open = lacks("bounded-traces", &rule("'etd'"), "traces are bounded");
    assert_says(&open.sentence, "with steps that fall with `power = 1` the verdict is converges");
}

#[test]
fn episodic_traces() {
    let model =
        "model = { discount = 1, transitions = [[0, 0, 0, 0.5, 1], [0, 0, 0, 0.5, 0, true]] }";
    let found = applies(
        "episodic-traces",
        &file(model, &format!("name = 'td', lambda = 1, {SLOW}")),
        Converges,
        Proved,
    );
    assert_close(limit(&found), &[1.0], 1e-12);

    // E ρ² over the action that goes on is 0.9²/0.5, which is above 1.
    let off_policy =
        "model = { discount = 1, transitions = [[0, 0, 0, 1, 1], [0, 1, 0, 1, 0, true]] }
        policy.target = [[0.9, 0.1]]";
    let text = file(off_policy, &format!("name = 'td', lambda = 1, {SLOW}"));
    assert_eq!(lacks("episodic-traces", &text, "variance").verdict, Undecided);
}

#[test]
fn borkar_meyn() {
    applies("borkar-meyn", &recursion("1 - x", "noise = 1", SLOW), Converges, Proved);
    lacks("borkar-meyn", &recursion("-tanh(x)", "noise = 1", SLOW), "f_∞");
}

#[test]
fn gladyshev() {
    let sheared = |shear| {
        plane(
            &format!("increment = ['-x + {shear} * y', '-y']"),
            &format!("name = 'robbins-monro', {SLOW}"),
        )
    };
    applies("gladyshev", &sheared(1.9), Converges, Proved);
    lacks("gladyshev", &sheared(2.1), "(θ − θ*)·f(θ) < 0");
}

#[test]
fn converse_lyapunov() {
    applies(
        "converse-lyapunov",
        &recursion("-x - tanh(x)", "noise = 1", SLOW),
        Converges,
        Evidence,
    );
    lacks("converse-lyapunov", &recursion("-x - sin(x) / 2", "noise = 1", SLOW), "C²");
}

#[test]
fn block_descent() {
    let blocks =
        |field| plane(field, &format!("name = 'block-sgd', probabilities = [1, 0.2], {FALLING}"));
    let convex = blocks("objective = 'sqrt(1 + (x - 1)^2) + (x + y)^2'");
    assert_close(
        limit(&applies("block-descent", &convex, Converges, Evidence)),
        &[1.0, -1.0],
        1e-8,
    );
    lacks("block-descent", &blocks("increment = ['-x + 10 * tanh(y)', '-y']"), "whole step");
}

#[test]
fn melo() {
    // Σ = 5/2, and Σ* = 4 where the second arm is greedy. There h(w) = 5/2 − (5/2 − 3γ)w.
    let at = |discount| one_weight(discount, &format!("name = 'q-learning', {FALLING}"));
    let found = applies("melo", &at(0.5), Converges, Proved);
    assert_close(&[limit(&found)[0], found.melo_margin.unwrap()], &[2.5, 1.5], 1e-12);
    lacks("melo", &at(0.8), "positive definite");
}

#[test]
fn monotone() {
    let at = |discount| one_weight(discount, &format!("name = 'q-learning', {FALLING}"));
    assert_close(limit(&applies("monotone", &at(0.8), Converges, Proved)), &[25.0], 1e-9);
    assert_eq!(lacks("monotone", &at(0.9), "negative definite").verdict, Diverges);
}

#[test]
fn common_lyapunov() {
    // A table in other coordinates: each piece is an M-matrix, and one action is seldom taken.
    let rare = |features| {
        let model = edited(TWO_ARMS, "discount = 0.5", "discount = 0.9");
        file(
            &format!("{model}\npolicy.behavior = [[0.9, 0.1]]\nfeatures.pairs = {features}"),
            &format!("name = 'q-learning', {FALLING}"),
        )
    };
    let text = rare("[[1, 0.01], [0, 1]]");
    assert_close(limit(&applies("common-lyapunov", &text, Converges, Proved)), &[18.8, 20.0], 1e-8);
    lacks("monotone", &text, "negative definite");
    let baird = file("model.builtin = 'baird-q'", &format!("name = 'q-learning', {FALLING}"));
    assert!(
        analysis(&baird)
            .theorems
            .get("common-lyapunov")
            .is_none_or(|tried| tried.status != Status::Holds)
    );
}

#[test]
fn contraction() {
    let text = file(TWO_ARMS, &format!("name = 'q-learning', {FALLING}"));
    assert_close(limit(&applies("contraction", &text, Converges, Proved)), &[3.0, 4.0], 1e-12);

    // An action that pays nothing and never ends keeps whatever value it starts with.
    let endless = "model = { discount = 1, transitions = [[0, 0, 0, 1, -1, true], [0, 1, 0, 1, 0]], terminal = [] }";
    let found = analysis(&file(endless, &format!("name = 'q-learning', {FALLING}")));
    assert_eq!(
        (found.verdict, found.theorems["shortest-path"].status),
        (Undecided, Status::Unknown)
    );
    assert_close(limit(&found), &[-1.0, 0.0], 1e-9);
}

#[test]
fn contraction_at_a_constant_step() {
    let noisy = "model = { discount = 0.5, transitions = [[0, 0, 0, 0.5, 1], [0, 0, 0, 0.5, 3], [0, 1, 0, 1, 0]] }";
    applies("contraction", &file(noisy, "name = 'q-learning', step = 1"), Fluctuates, Proved);
    applies("contraction", &file(TWO_ARMS, "name = 'q-learning', step = 1"), Converges, Proved);
    lacks("contraction", &file(noisy, "name = 'q-learning', step = 1.5"), "averages");
}

#[test]
fn double_q() {
    let large = "model = { discount = 0.9, transitions = [[0, 0, 0, 1, 0], [0, 1, 0, 1, 1000]] }";
    let found = applies(
        "double-q",
        &file(large, &format!("name = 'double-q', {FALLING}")),
        Converges,
        Evidence,
    );
    assert_close(limit(&found), &[9000.0, 10_000.0], 1e-7);
    lacks("double-q", &file(large, &format!("name = 'double-q', {TOO_SLOW}")), SQUARES);
}

#[test]
fn two_time_scales() {
    let gtd = |power| {
        let fast = format!("secondary_step = {{ scale = 1, offset = 100, power = {power} }}");
        file(COIN, &format!("name = 'gtd', sampling = 'stationary', {FALLING}, {fast}"))
    };
    assert_close(
        limit(&applies("two-time-scales", &gtd(0.6), Converges, Proved)),
        &[1.0 / 12.0],
        1e-12,
    );
    lacks("two-time-scales", &gtd(0.4), "The steps of nu");
}

#[test]
fn projection() {
    let td = |radius, step| file(COIN, &format!("name = 'td', radius = {radius}, {step}"));
    assert_close(
        limit(&applies("projection", &td(1.0, FALLING), Converges, Proved)),
        &[1.0 / 12.0],
        1e-12,
    );
    assert_close(
        limit(&applies("projection", &td(0.05, FALLING), Converges, Evidence)),
        &[0.05],
        1e-6,
    );
    lacks("projection", &td(1.0, TOO_SLOW), SQUARES);
}

#[test]
fn differential_inclusion() {
    // The second arm is taken 9 times in 10, so h(w) = 0.1(1 + w − w) + 1.8(2 + w − 2w).
    let greedy =
        |step| one_weight(0.5, &format!("name = 'q-learning', exploration.epsilon = 0.2, {step}"));
    let found = applies("differential-inclusion", &greedy(FALLING), Converges, Evidence);
    assert_close(limit(&found), &[3.7 / 1.8], 1e-9);
    lacks("differential-inclusion", &greedy(TOO_SLOW), SQUARES);
}

#[test]
fn lipschitz_sarsa_and_smooth_policy() {
    // Under the uniform policy, h(w) = 5/2 − (5/2 − 9/8)w.
    let soft = |temperature, step| {
        one_weight(0.5, &format!("name = 'sarsa', exploration.temperature = {temperature}, {step}"))
    };
    assert_close(
        limit(&applies("lipschitz-sarsa", &soft(1e6, FALLING), Converges, Evidence)),
        &[20.0 / 11.0],
        1e-5,
    );
    lacks("lipschitz-sarsa", &soft(0.5, FALLING), "C < C₀");
    applies("smooth-policy", &soft(0.5, FALLING), Converges, Evidence);
    lacks("smooth-policy", &soft(0.5, TOO_SLOW), SQUARES);
}

#[test]
fn optimistic_iteration() {
    let at = |step| {
        file(
            TWO_ARMS,
            &format!("name = 'optimistic-policy-iteration', sampling = 'synchronous', {step}"),
        )
    };
    assert_close(
        limit(&applies("optimistic-iteration", &at(FALLING), Converges, Proved)),
        &[3.0, 4.0],
        1e-9,
    );
    lacks("optimistic-iteration", &at(TOO_SLOW), SQUARES);
}

#[test]
fn wasserstein_contraction() {
    let at =
        |step| file(TWO_ARMS, &format!("name = 'td', sampling = 'synchronous', step = {step}"));
    let found = applies("wasserstein-contraction", &at(0.2), Fluctuates, Proved);
    assert_close(
        &[limit(&found)[0], found.constant_step.unwrap().contraction.unwrap()],
        &[3.0, 0.9],
        1e-12,
    );
    lacks("wasserstein-contraction", &at(1.2), "α ≤ 1");
}

#[test]
fn mean_square_and_its_growth() {
    // x′ = (1 − α)x + α(1 + x)ξ keeps a finite variance while (1 − α)² + α² < 1.
    let at = |step| recursion("-x", "noise = '1 + x'", &format!("step = {step}"));
    applies("mean-square", &at(0.999), Fluctuates, Proved);
    lacks("mean-square", &at(1.001), "below 1");
    applies("mean-square-growth", &at(1.001), StepTooLarge, Proved);
}

/// On a ring that is walked one way, iteration is at its worst.
#[test]
fn the_mean_square_is_decided_on_a_long_ring() {
    let moves = |state: usize| {
        format!("[{state}, 0, {state}, 0.1, 1], [{state}, 0, {}, 0.9, 1]", (state + 1) % 90)
    };
    let row = |state: usize| match state {
        0 => "[8, 0, 0]".to_owned(),
        _ => format!("[0, {}, {}]", (state as f64).sin(), (state as f64).cos()),
    };
    let model = format!(
        "model = {{ discount = 0, transitions = [{}] }}\nfeatures.states = [{}]",
        Vec::from_iter((0..90).map(moves)).join(", "),
        Vec::from_iter((0..90).map(row)).join(", "),
    );
    // A visit to state 0 multiplies the first weight's square by m = (1 − 64α)², and a stay by 0.9m/(1 − 0.1m).
    let at = |step| file(&model, &format!("name = 'td', step = {step}"));
    applies("mean-square", &at(0.031), Fluctuates, Proved);
    applies("mean-square-growth", &at(0.0315), StepTooLarge, Proved);
    let found = analysis(&at(0.031)).constant_step.unwrap().largest_stable.unwrap();
    assert!((found * 32.0 - 1.0).abs() < 1e-8, "{found}");
}

#[test]
fn episodes_and_their_growth() {
    let model = "model = { discount = 1, start = [1, 0], transitions = [
            [0, 0, 1, 0.5, 1], [0, 0, 0, 0.5, 0, true], [1, 0, 0, 1, 3, true],
        ] }
        features.states = [[1], [2]]";
    // An episode multiplies the gap by 1 − α or, if it goes on with the trace 2.5, by (1 + α)(1 − 5α).
    let square = |a: f64| f64::midpoint((1.0 - a).powi(2), ((1.0 + a) * (1.0 - 5.0 * a)).powi(2));
    let (below, above) = (0.3839, 0.3841);
    assert!(square(below) < 1.0 && square(above) > 1.0);
    let at = |step| file(model, &format!("name = 'td', lambda = 0.5, step = {step}"));
    applies("episodes", &at(below), Fluctuates, Proved);
    applies("episodes-growth", &at(above), StepTooLarge, Proved);
}

#[test]
fn episodes_with_a_faint_trace_agree_with_the_moments_of_none() {
    let model = "model = { discount = 0.9, start = [0.7, 0.3, 0], transitions = [
            [0, 0, 1, 0.6, 1], [0, 0, 2, 0.4, 0], [0, 1, 2, 1, 2],
            [1, 0, 2, 1, -1], [1, 1, 0, 1, 0, true], [2, 0, 0, 1, 3, true], [2, 1, 0, 1, 1, true],
        ] }
        features.states = [[1, 0], [0.5, 1], [-1, 1]]
        policy.target = [[0.7, 0.3], [0.4, 0.6], [0.5, 0.5]]";
    for name in ["td", "tdc"] {
        let at = |lambda| {
            let steps: Vec<f64> = (1..=40).map(|k| 0.04 * f64::from(k)).collect();
            let cases = check(&file(
                model,
                &format!("name = '{name}', lambda = {lambda}, step = {steps:?}"),
            ));
            assert!(cases.iter().all(|case| case.basis == Some(Proved)), "{name} at {lambda}");
            cases.iter().map(|case| case.verdict).collect::<Vec<_>>()
        };
        let without = at(0.0);
        assert_eq!((without[0], without[39]), (Fluctuates, StepTooLarge));
        assert_eq!(at(1e-12), without);
    }
}

#[test]
fn unstable_ode() {
    let td = |step| file("model.builtin = 'theta-two-theta'", &format!("name = 'td', {step}"));
    let found = applies("unstable-ode", &td(FALLING), Diverges, Proved);
    assert_close(&[found.ode.unwrap().abscissa.unwrap()], &[0.2], 1e-12);
    let summable = td("step = { scale = 1, power = 1.5 }");
    assert_eq!(lacks("unstable-ode", &summable, "sum to ∞").verdict, Undecided);
}

#[test]
fn sampled_exponent() {
    // A trace that all but vanishes must not change what the verdict means.
    let at = |lambda, step| file(COIN, &format!("name = 'td', lambda = {lambda}, step = {step}"));
    for (step, verdict) in [(0.1, Fluctuates), (0.33, StepTooLarge)] {
        assert_verdict(&analysis(&at(0.0, step)), verdict, Proved);
        applies("sampled-exponent", &at(1e-12, step), verdict, Evidence);
    }
}

#[test]
fn growing_runs() {
    applies(
        "growing-runs",
        &one_weight(0.9, "name = 'q-learning', step = 0.01"),
        Diverges,
        Evidence,
    );
}

#[test]
fn explosion() {
    // The first steps go 3, −21, 4599.
    let from = |start| {
        recursion("x - x^3", "noise = 0.1", &format!("step.scale = 1, initial = [{start}]"))
    };
    applies("explosion", &from(3.0), Diverges, Evidence);
    assert_eq!(analysis(&from(0.9)).verdict, SeveralLimits);
}

#[test]
fn several_attractors() {
    let wells =
        |step| recursion("2 * tanh(x) - x", "noise = 1", &format!("{step}, initial = [-1]"));
    let found = applies("several-attractors", &wells(FALLING), SeveralLimits, Evidence);
    assert_close(limit(&found), &[-1.915_008_048], 1e-8);
    lacks("several-attractors", &wells(TOO_SLOW), SQUARES);
}

#[test]
fn ode_method() {
    let uniform = format!("{:?}", [[0.2; 5]; 5]);
    let samples = format!("chain = {uniform}, values.y = [1, 3, 10, 12, 40]");
    let median =
        applies("ode-method", &recursion("sign(y - x)", &samples, FALLING), Converges, Evidence);
    assert_close(limit(&median), &[10.0], 1e-6);
    lacks("ode-method", &recursion("-x^3", "noise = 0.1", SLOW), "at most linearly");
}

#[test]
fn a_judgement_keeps_its_witnesses() {
    let model = published::theta_two_theta();
    let mdp = model.draft.build().unwrap();
    let (behavior, target) =
        (Policy::uniform(&mdp), Policy::new(&mdp, &model.target.unwrap()).unwrap());
    let task = Task::new(mdp, behavior, target).unwrap();
    let witnesses = |rule: Rule, step: Schedule| -> Vec<Witness> {
        let learner =
            Learner::new(task.clone(), Features::new(&[[1.0], [2.0]]).unwrap(), &rule).unwrap();
        let judgement = study(&learner).judge(&Request::new(&Settings::new(step))).unwrap();
        judgement.witnesses().concat().into_iter().cloned().collect()
    };
    let (falling, constant) =
        (Schedule::new(1.0, 10.0, 1.0).unwrap(), Schedule::constant(0.001).unwrap());

    let grows = witnesses(algorithms::td(0.0), falling);
    assert!(matches!(&grows[..], [Witness::GrowingDirection(along)] if along[0].abs() == 1.0));
    let stable = witnesses(algorithms::etd(0.0, 1.0, None), falling);
    assert!(
        stable.iter().any(|witness| matches!(witness, Witness::Lyapunov(p) if p[(0, 0)] > 0.0))
    );
    let moments = witnesses(algorithms::gtd(0.0), constant);
    assert!(matches!(&moments[..], [Witness::Moments(x)] if x.iter().all(|x| x[(0, 0)] > 0.0)));
}
