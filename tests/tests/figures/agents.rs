use meanpath::experiment::{Case, ErrorCurves, FigureRequest, Selection};
use meanpath::linalg::vector;
use meanpath::prelude::*;
use meanpath::report::figures;
use meanpath::report::plot::Plot;
use meanpath_tests::*;

use crate::publish;

fn simulated(name: &str) -> Vec<Case> {
    experiment(&bundled(name)).simulate().unwrap().cases
}

fn score<'a>(case: &'a Case, name: &str) -> &'a ErrorCurves {
    case.score_curves(name).unwrap()
}

/// The mean of the last quarter of a curve.
fn late(curves: &ErrorCurves) -> f64 {
    let quarter = &curves.mean[curves.mean.len() * 3 / 4..];
    quarter.iter().sum::<f64>() / quarter.len() as f64
}

fn compared(cases: &[Case], score: &str) -> Plot {
    figures::requested(cases, &FigureRequest::of(score, Selection::All)).unwrap()
}

#[test]
fn cliff() {
    let results = experiment(&bundled("cliff")).simulate().unwrap();
    let cases = &results.cases;
    let [q_learning, sarsa] = &cases[..] else { unreachable!() };
    assert_close(&[late(score(q_learning, "greedy_value"))], &[-13.0], 1e-9);
    assert_close(
        &[q_learning, sarsa].map(|case| late(score(case, "return"))),
        &[-50.0, -26.0],
        2.0,
    );
    publish("cliff", &figures::requested(cases, &results.figures[0]).unwrap());
}

#[test]
fn cliff_steps() {
    let results = experiment(&bundled("cliff-steps")).simulate().unwrap();
    let cases = &results.cases;
    let earned = Vec::from_iter(cases.iter().map(|case| score(case, "return").area));
    let [q_learning, sarsa, expected] = earned.as_chunks::<10>().0 else { unreachable!() };
    assert!((0..10).all(|step| expected[step] > sarsa[step].max(q_learning[step])));
    // Only SARSA, whose target is random, suffers from the largest step.
    assert!(expected.is_sorted() && sarsa[9] < sarsa[6] - 2.0, "{expected:?} {sarsa:?}");
    publish("cliff-steps", &figures::requested(cases, &results.figures[0]).unwrap());
}

#[test]
fn windy_gridworld() {
    let case = simulated("windy-gridworld").remove(0);
    let lengths = score(&case, "return");
    assert_eq!(vector::max(lengths.high.iter().copied()), -15.0);
    assert!(lengths.mean[1] < -100.0 && lengths.median[lengths.median.len() - 1] >= -20.0);
    publish("windy-gridworld", &figures::score_curve(&case, "return").unwrap());
}

#[test]
fn maximization_bias() {
    let cases = simulated("maximization-bias");
    // Going left is worth −0.1, so the value tells its chance.
    let left = |case: &Case| vector::scaled(-10.0, &score(case, "behavior_value").mean);
    let (single, double) = (left(&cases[0]), left(&cases[1]));
    assert!(vector::max(single.iter().copied()) > 0.9 && single[single.len() - 1] > 0.1);
    assert!(
        vector::max(double.iter().copied()) < 0.52
            && (0.05..0.08).contains(&double[double.len() - 1])
    );
    publish("maximization-bias", &compared(&cases, "behavior_value"));
}

#[test]
fn short_corridor() {
    let case = run(&bundled("short-corridor")).remove(0);
    let analysis = case.analysis.as_ref().unwrap();
    let (chance, value) =
        (analysis.policy.as_ref().unwrap()[0][0], analysis.actor.as_ref().unwrap().value.unwrap());
    assert_close(&[chance, value], &[2.0 - 2_f64.sqrt(), -11.656854], 1e-6);
    assert!(late(score(&case, "policy_value")) > -13.0);
    publish("short-corridor", &figures::policy_portrait(&case).unwrap());
    publish("short-corridor-runs", &figures::score_curve(&case, "policy_value").unwrap());
}

#[test]
fn aliased_fork() {
    let cases = run(&bundled("aliased-fork"));
    for (case, value) in cases.iter().zip([1.0, 2.0]) {
        let foretold = case.analysis.as_ref().unwrap().actor.as_ref().unwrap().value.unwrap();
        assert_close(
            &[foretold, *score(case, "policy_value").mean.last().unwrap()],
            &[value; 2],
            0.02,
        );
        publish(
            &format!("aliased-fork-{}", case.algorithm),
            &figures::policy_portrait(case).unwrap(),
        );
    }
}

#[test]
fn dropped_discount() {
    let case = run(&bundled("dropped-discount")).remove(0);
    let actor = |analysis: &Analysis| analysis.actor.clone().unwrap();
    // At even chances the field is (γ, 1)/8, and the gradient is (γ, γ)/8.
    let found = actor(case.analysis.as_ref().unwrap());
    assert_eq!(found.is_gradient, Some(false));
    assert_close(&[found.gradient_cosine.unwrap()], &[1.5 / 2.5_f64.sqrt()], 1e-6);
    let undiscounted =
        check(&edited(&bundled("dropped-discount"), "discount = 0.5", "discount = 1"));
    assert_eq!(actor(&undiscounted[0]).is_gradient, Some(true));
    publish("dropped-discount", &figures::policy_portrait(&case).unwrap());
}

#[test]
fn nineteen_states() {
    let cases = simulated("nineteen-states");
    let mut least = Vec::new();
    for sweep in cases.chunk_by(|a, b| a.algorithm == b.algorithm) {
        let best = Vec::from_iter(
            sweep.chunks(12).map(|steps| vector::min(steps.iter().map(Case::score))),
        );
        least.push(vector::min(best.iter().copied()));
        assert!(least[least.len() - 1] < best[0].min(best[5]) - 0.01, "{best:?}");
        let name = format!("nineteen-states-{}", sweep[0].algorithm);
        let mut request = FigureRequest::of("value", Selection::All);
        (request.x.quantity, request.title) =
            (Some("step".to_owned()), Some(sweep[0].algorithm.clone()));
        publish(&name, &figures::requested(sweep, &request).unwrap());
    }
    assert!(least[2] < least[1], "the true online rule does better than TD(λ): {least:?}");
}
