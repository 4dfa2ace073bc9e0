//! What resamples say, against the model that the logs came from.

use meanpath_tests::check;
use rayon::prelude::*;

use super::*;

fn true_limit(time_limit: usize, algorithm: &str) -> Vec<f64> {
    let mut rows = Vec::new();
    for (state, action) in (0..6).map(|pair| (pair / 2, pair % 2)) {
        for (next, chance, reward, ends) in outcomes(state, action) {
            rows.push(format!("[{state}, {action}, {next}, {chance}, {reward}, {ends}]"));
        }
    }
    let text = format!(
        "model = {{ discount = {DISCOUNT}, time_limit = {time_limit}, transitions = [{}] }}
         policy.behavior = {:?}\n{}\nalgorithm = [{{ {algorithm} }}]",
        rows.join(", "),
        [BEHAVIOR; 3],
        off_policy()
    );
    check(&text).remove(0).limit.unwrap()
}

#[test]
fn the_intervals_cover_the_true_limit_as_often_as_they_say() {
    const LOGS: usize = 200;
    for lambda in [0.0, 0.7] {
        let algorithm = format!("name = 'td', lambda = {lambda}, {FALLING}");
        let truth = true_limit(12, &algorithm);
        let intervals = |number: usize| {
            let table = csv(&rollout(600, 12, &mut stream(number as u64, 0)));
            analysis(&table, &off_policy(), &algorithm).limit_interval.unwrap()
        };
        let all: Vec<_> = (0..LOGS).into_par_iter().map(intervals).collect();
        for (weight, truth) in truth.iter().enumerate() {
            let covered =
                all.iter().filter(|own| (own[weight][0]..=own[weight][1]).contains(truth)).count();
            assert!(
                (180..=198).contains(&covered),
                "λ = {lambda}: {covered} of {LOGS} cover weight {weight}"
            );
        }
    }
}

/// θ → 2θ with no order. The first kind of row adds 0.8 to A, and the second takes 0.4 away.
fn doubling(rising: usize, staying: usize) -> Analysis {
    let table = format!("s,r,sp\n{}{}", "0,0,1\n".repeat(rising), "1,0,1\n".repeat(staying));
    analysis(&table, "features.states = [[1], [2]]", &format!("name = 'td', {FALLING}"))
}

#[test]
fn too_little_data_is_undecided_and_what_it_asks_for_is_enough() {
    let short = doubling(40, 60);
    assert_eq!(short.verdict, Verdict::Undecided);
    assert_says(&short.sentence, "The log as it is gives `diverges`");
    // A is 0.08, with a standard error of 0.0588.
    assert!((short.confidence.unwrap() - 0.913).abs() < 0.03);
    let growth = (short.log.unwrap().rows_needed.unwrap() / 100.0).ceil() as usize;
    assert!((2..=4).contains(&growth));
    assert_eq!(doubling(40 * growth, 60 * growth).verdict, Verdict::Diverges);

    let tiny = doubling(4, 0);
    assert_eq!(
        (tiny.verdict, tiny.confidence, tiny.log.unwrap().rows_needed),
        (Verdict::Undecided, None, Some(10.0))
    );
}

#[test]
fn a_step_at_the_edge_is_undecided_although_the_mean_ode_is_sure() {
    let table = format!("s,r,sp,terminated\n{}", "0,1,0,1\n1,0,0,1\n".repeat(50));
    let verdict = |step: f64| {
        analysis(&table, "features.states = [[1], [2]]", &format!("name = 'td', step = {step}"))
            .verdict
    };
    assert_eq!(
        [0.4, 0.585, 0.8].map(verdict),
        [Verdict::Fluctuates, Verdict::Undecided, Verdict::StepTooLarge]
    );
}

#[test]
fn a_trace_of_infinite_variance_gets_no_interval() {
    // ρ is 2 or 0, so the follow-on trace has the tail index ln 2/ln 1.8.
    let mut stream = stream(3, 0);
    let rows: String =
        (0..2000).map(|_| format!("0,{},1,0,0.5\n", stream.random_range(0..2))).collect();
    let found = analysis(
        &format!("s,a,r,sp,p\n{rows}"),
        "policy.target = [1]",
        &format!("name = 'etd', {FALLING}"),
    );
    assert!((found.trace.unwrap().tail_index - 2_f64.ln() / 1.8_f64.ln()).abs() < 0.1);
    assert_eq!((found.limit.is_some(), found.limit_interval), (true, None));
}

#[test]
fn a_rule_that_is_not_affine_is_resampled_whole() {
    // One action, so Q-learning is TD, whose resamples are made another way.
    let steps = sample().into_iter().map(|step| Step { action: 0, ..step });
    let table = csv(&Vec::from_iter(steps));
    let [whole, by_parts] = ["q-learning", "td"].map(|name| {
        analysis(&table, "", &format!("name = '{name}', {FALLING}")).limit_interval.unwrap()
    });
    for (whole, by_parts) in whole.iter().zip(by_parts) {
        meanpath_tests::assert_close(whole, &by_parts, 0.2 * (by_parts[1] - by_parts[0]));
    }
}
