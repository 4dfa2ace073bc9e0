//! Typed recursions and custom algorithms.
#![cfg(test)]

use meanpath::analysis::{Covariance, General, Search, Supermartingale};
use meanpath::linalg::vector;
use meanpath::markov::streams;
use meanpath::ode::{ConverseLyapunov, FnField};
use meanpath::prelude::*;
use meanpath::sa::{Driven, Gaussian, Run};
use meanpath_tests::*;

const THEOREMS: [&str; 3] = ["borkar-meyn", "gladyshev", "converse-lyapunov"];
const G: &str = "(2 + sin(ln(1 + x^2 + y^2) / 2))";

fn typed(increments: &[&str], more: &str) -> String {
    let variables = &["x", "y"][..increments.len()];
    format!(
        "[recursion]\nvariables = {variables:?}\nincrement = {increments:?}\n{more}\n[[algorithm]]\nname = 'robbins-monro'\n"
    )
}

fn analyzed(increments: &[&str]) -> Analysis {
    check(&(typed(increments, "noise = 1") + "step = { scale = 1, offset = 10 }")).remove(0)
}

#[test]
fn five_examples_separate_the_three_theorems() {
    let g = |text: &str| text.replace('g', G);
    let examples = [
        ("−tanh θ", analyzed(&["-tanh(x)", "-tanh(y)"]), [false, true, false]),
        ("−gθ", analyzed(&[&g("-g * x"), &g("-g * y")]), [false, true, true]),
        ("Nθ", analyzed(&["-x + 10*y", "-y"]), [true, false, true]),
        ("gNθ", analyzed(&[&g("g * (-x + 10*y)"), &g("-g * y")]), [false, false, true]),
        (
            "Nθ + 0.01 sin θ",
            analyzed(&["-x + 10*y + 0.01 * sin(x)", "-y + 0.01 * sin(y)"]),
            [true, false, false],
        ),
    ];
    let mut table = String::new();
    for (name, analysis, expected) in examples {
        assert_eq!(
            THEOREMS.map(|theorem| analysis.theorems[theorem].status == Status::Holds),
            expected,
            "{name}"
        );
        assert_eq!(
            (analysis.verdict, analysis.basis == Some(Basis::Proved)),
            (Verdict::Converges, name == "Nθ"),
            "{name}"
        );
        table += &format!("{name}\n");
        for theorem in THEOREMS {
            let failure = analysis.theorems[theorem]
                .assumptions
                .iter()
                .find(|assumption| assumption.status == Status::Fails);
            assert!(failure.is_none_or(|failure| failure.witness.is_some()), "{name}: {failure:?}");
            table += &format!(
                "  {theorem}: {}\n",
                failure.map_or("holds".to_owned(), |failure| format!("lacks \"{}\"", failure.name))
            );
        }
    }
    insta::assert_snapshot!(table);
}

#[test]
fn a_closure_gets_the_same_checks_as_a_formula() {
    let settings = Settings::new(Schedule::new(1.0, 10.0, 1.0).unwrap());
    for (ripple, expected) in [(0.0, [true, false, true]), (0.01, [true, false, false])] {
        let field = FnField::new(2, move |x: &[f64], f: &mut [f64]| {
            f.copy_from_slice(&[
                10.0 * x[1] - x[0] + ripple * x[0].sin(),
                ripple * x[1].sin() - x[1],
            ])
        });
        let analysis = General::new(field, Search::default()).analyze(&Request::new(&settings));
        assert_eq!(
            (
                THEOREMS.map(|theorem| analysis.theorems[theorem].status == Status::Holds),
                analysis.basis
            ),
            (expected, Some(Basis::Evidence))
        );
    }
}

#[test]
fn what_is_not_convergent_is_not_called_so() {
    let circling = "(2 / sqrt(1 + x^2 + y^2) - 1)";
    for (increments, verdict) in [
        (
            &[&*format!("{circling} * x - y"), &format!("{circling} * y + x")][..],
            Verdict::Undecided,
        ),
        (&["2 * tanh(x) - x"], Verdict::SeveralLimits),
        (&["-x + 300 * exp(-(x - 200)^2 / 1000)"], Verdict::SeveralLimits),
        (&["x^3 - x"], Verdict::Diverges),
        (&["-x^3"], Verdict::Undecided),
        (&["1 - sqrt(x)"], Verdict::Undecided),
        (&["y", "-x"], Verdict::Undecided),
    ] {
        assert_eq!(analyzed(increments).verdict, verdict, "{increments:?}");
    }
    assert_eq!(
        verdicts(&(typed(&["-x"], "noise = 'x^2'") + "step.scale = 1")),
        [Verdict::Undecided]
    );
}

#[test]
fn markov_noise_has_its_long_run_variance_and_its_bias() {
    let chain = "chain = [[0.9, 0.1], [0.1, 0.9]]\nvalues = { a = [-0.5, -1.5], b = [1, -1] }";
    let analyses = check(&(typed(&["a * x + b"], chain) + "step = [{ scale = 2 }, 0.1]"));
    let Some(Covariance::Finite(covariance)) = &analyses[0].rate.as_ref().unwrap().covariance
    else {
        panic!()
    };
    assert_close(&covariance[0], &[9.0 / 1.5], 1e-12);
    assert_close(
        analyses[1].constant_step.as_ref().unwrap().mean.as_ref().unwrap(),
        &[2.0 / 13.0],
        1e-12,
    );
    assert_eq!(analyses[0].theorems["gladyshev"].status, Status::Fails);
}

#[test]
fn a_constant_step_has_the_variance_and_the_threshold_of_its_closed_form() {
    // x′ = (1 − α)x + α(1 + x)ξ keeps a finite variance while (1 − α)² + α² < 1.
    let analyses = check(&(typed(&["-x"], "noise = '1 + x'") + "step = [0.5, 1.5]"));
    let law = analyses[0].constant_step.as_ref().unwrap();
    assert_close(
        &[law.largest_stable.unwrap(), law.covariance.as_ref().unwrap()[0][0]],
        &[1.0, 0.5],
        1e-9,
    );
    assert_eq!(
        [analyses[0].verdict, analyses[1].verdict],
        [Verdict::Fluctuates, Verdict::StepTooLarge]
    );
}

#[test]
fn the_largest_stable_step_is_the_first_crossing() {
    // Two steps multiply x by (1 − α)(1 − 10α), which is below −1 between two roots and stable again after.
    // Nothing is added to x, so a stable step converges.
    let analyses = check(
        &(typed(&["-a * x"], "chain = [[0, 1], [1, 0]]\nvalues.a = [1, 10]")
            + "step = [0.1, 0.5, 1]"),
    );
    assert_eq!(
        analyses.iter().map(|analysis| analysis.verdict).collect::<Vec<_>>(),
        [Verdict::Converges, Verdict::StepTooLarge, Verdict::Converges]
    );
    assert_close(
        &[analyses[2].constant_step.as_ref().unwrap().largest_stable.unwrap()],
        &[(11.0 - 41_f64.sqrt()) / 20.0],
        1e-8,
    );
}

#[test]
fn summable_steps_stall_where_the_mean_ode_does() {
    let case = run(&bundled("summable-steps")).remove(1);
    let analysis = case.analysis.as_ref().unwrap();
    assert!(analysis.verdict == Verdict::Undecided && analysis.sentence.contains("stay bounded"));
    // x′ = −tanh x shrinks sinh x by e^(−t), and the steps last 2ζ(3/2).
    assert_close(
        analysis.stalls_at.as_ref().unwrap(),
        &[(8_f64.sinh() * (-2.0 * 2.612_375_348_685_f64).exp()).asinh()],
        1e-4,
    );
    assert!(simulated_mean(&case)[0] > 2.5);
}

#[test]
fn the_supermartingale_falls_in_the_mean_where_v_itself_rises() {
    let field = FnField::new(1, |x: &[f64], f: &mut [f64]| f[0] = -x[0]);
    let (v, schedule) = (
        ConverseLyapunov::new(&field, vec![0.0], 1.0, 1.0).unwrap(),
        Schedule::new(1.0, 3.0, 1.0).unwrap(),
    );
    let weights =
        Supermartingale::new(v.bounds(&[vec![1.0]]).unwrap(), 1.0, 1.0, &[0.0], &schedule, 20);
    let recursion = Driven::new(1, Gaussian(1), |x: &[f64], noise: &Vec<f64>, h: &mut [f64]| {
        h[0] = noise[0] - x[0]
    });
    let (mut plain, mut weighted) = ([0.0; 21], [0.0; 21]);
    for mut run in streams(0, 0)
        .take(500)
        .map(|stream| Run::new(&recursion, &Settings::new(schedule), stream).unwrap())
    {
        for step in 0..=20 {
            run.step_until(step as u64);
            let value = v.value(run.x()).unwrap();
            (plain[step], weighted[step]) =
                (plain[step] + value, weighted[step] + weights.at(step as u64, value).unwrap());
        }
    }
    assert!(plain[1] > plain[0] && weighted.is_sorted_by(|earlier, later| later < earlier));
}

#[test]
fn unequal_chances_keep_a_gradient_stable_and_can_ruin_another_field() {
    let blocks = |field: &str| {
        let algorithm = "name = 'block-sgd', step = { scale = 20, offset = 400 }, probabilities";
        run(&format!(
            "recursion = {{ variables = ['x', 'y'], {field}, noise = 1 }}\nalgorithm = [{{ {algorithm} = [1, 1] }}, {{ {algorithm} = [1, 0.2] }}]"
        ))
    };
    let verdict = |case: &meanpath::experiment::Case| case.analysis.as_ref().unwrap().verdict;
    assert_eq!(
        blocks("increment = ['x - 3*y', '3*x - 2*y']").iter().map(verdict).collect::<Vec<_>>(),
        [Verdict::Converges, Verdict::Diverges]
    );
    for case in ["(x - 1)^2 + (x + y)^2", "sqrt(1 + (x - 1)^2) + (x + y)^2"]
        .iter()
        .flat_map(|objective| blocks(&format!("objective = '{objective}'")))
    {
        assert_eq!(verdict(&case), Verdict::Converges);
        assert_close(simulated_mean(&case), &[1.0, -1.0], 0.01);
        let Some(Covariance::Finite(predicted)) =
            &case.analysis.as_ref().unwrap().rate.as_ref().unwrap().covariance
        else {
            panic!()
        };
        let simulated = case.simulation.as_ref().unwrap().covariance.as_ref().unwrap();
        assert_close(&[simulated[1][1] / (predicted[1][1] * 20.0 / 10_400.0)], &[1.0], 0.18);
    }
}

#[test]
fn a_custom_algorithm_is_the_built_in_one_that_it_spells() {
    let settings = "lambda = 0.7\nstep = { scale = 20, offset = 500 }";
    let increments = "increment = 'rho * delta * e - gamma * (1 - lambda) * rho * dot(e, nu) * next_phi'\nsecondary_increment = 'rho * delta * e - dot(phi, nu) * phi'";
    let cases = run(&format!(
        "model.builtin = 'collision'\nsimulation.runs = 16\n[[algorithm]]\nname = 'tdc'\n{settings}\n[[algorithm]]\nname = 'custom'\n{settings}\ndecay = 'lambda * gamma * rho'\n{increments}"
    ));
    assert_eq!(cases[1].analysis, cases[0].analysis);
    assert_eq!(simulated_mean(&cases[1]), simulated_mean(&cases[0]));
}

#[test]
fn an_increment_that_is_not_affine_runs_and_is_only_evidence() {
    let algorithm = "name = 'custom', increment = '(delta + tanh(delta)) * phi', step = { scale = 10, offset = 100 }";
    let case = run(&format!("model.builtin = {{ name = 'garnet', states = 5, features = 2 }}\nalgorithm = [{{ {algorithm} }}]\nsimulation.runs = 50")).remove(0);
    let analysis = case.analysis.as_ref().unwrap();
    assert_eq!((analysis.verdict, analysis.basis), (Verdict::Converges, Some(Basis::Evidence)));
    assert!(vector::distance(simulated_mean(&case), analysis.limit.as_ref().unwrap()) < 0.05);
}

#[test]
fn noise_at_either_end_of_the_range_of_numbers_still_gets_an_answer() {
    for (increment, noise) in [("x / x - 1 + x", "1e300"), ("max(x, 1e-160) ^ x", "1e-300")] {
        let found = verdicts(&format!(
            "recursion = {{ variables = ['x'], increment = ['{increment}'], noise = {noise} }}
             algorithm = [{{ name = 'robbins-monro', initial = [0.02], step.scale = 0.05 }}]"
        ));
        assert!(
            matches!(found[..], [Verdict::Diverges | Verdict::Undecided]),
            "{increment}: {found:?}"
        );
    }
}
