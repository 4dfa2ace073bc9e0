//! An algorithm that is defined here, outside the library, gets all that a built-in one gets.

use meanpath::prelude::*;
use meanpath::sa::rule::*;
use meanpath_tests::*;

use crate::limit;

fn run_with_own(algorithm: &str) -> Results {
    let algorithms = Algorithms::default()
        .with("capped", |options| {
            let (lambda, cap) = (
                Scalar::setting("λ", options.lambda()?),
                Scalar::setting("c", options.number("cap", 1.0)?),
            );
            Ok(Rule::new(RHO * DELTA * E).trace(E, lambda * GAMMA * RHO.min(cap), PHI))
        })
        .with("clipped", |options| {
            Ok(algorithms::td(options.lambda()?).clipped(options.number("bound", 1.0)?))
        });
    let text = format!(
        "model.builtin = 'five-state'\nsimulation = {{ runs = 200, steps = 50_000 }}\nalgorithm = [{algorithm}]"
    );
    Experiment::with_algorithms(
        &Source::inline(text.replace("STEP", "step = { scale = 100, offset = 5000 }")),
        &algorithms,
    )
    .unwrap()
    .run()
    .unwrap()
}

#[test]
fn a_new_trace_algorithm_gets_its_verdict_limit_sweep_and_report() {
    let results = run_with_own(
        "{ name = 'capped', lambda = 0.8, cap = [1, 2, 3], STEP }, { name = ['vtrace', 'td'], lambda = 0.8, STEP }",
    );
    let [low, middle, high, vtrace, td] = &results.cases[..] else {
        panic!("there are five cases")
    };
    // The largest ratio is 3, so the ends of the sweep are known algorithms.
    assert_close(limit(low), limit(vtrace), 1e-12);
    assert_close(limit(high), limit(td), 1e-12);
    assert_eq!(
        (middle.analysis.as_ref().unwrap().verdict, middle.analysis.as_ref().unwrap().basis),
        (Verdict::Converges, Some(Basis::Proved))
    );
    assert_close(simulated_mean(middle), limit(middle), 0.05);

    let report = Report::new(&results).unwrap();
    assert!(
        report.html().contains("e = λ γ₋ min(ρ₋, c) e + φ")
            && report.figures().iter().any(|figure| figure.name == "sensitivity")
    );
}

#[test]
fn a_clipped_trace_is_never_called_proved() {
    // The last bound is never reached, but nothing has shown that.
    for case in
        run_with_own("{ name = 'clipped', lambda = 0.8, bound = [1.2, 3, 1e9], STEP }").cases
    {
        let analysis = case.analysis.as_ref().unwrap();
        assert_eq!(analysis.basis, Some(Basis::Evidence));
        assert!(analysis.theorems.values().all(|theorem| theorem.basis == Basis::Evidence));
        assert_close(simulated_mean(&case), limit(&case), 0.15);
    }
}
