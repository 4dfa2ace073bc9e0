use meanpath::experiment::Case;
use meanpath::linalg::{dense, vector};
use meanpath::markov::stream;
use meanpath::ode::{AffineField, EULER};
use meanpath::prelude::*;
use meanpath::report::plot::{Axis, Color, Mark, Plot, Shape};
use meanpath::sa::Run;
use meanpath_tests::*;

use crate::{line, publish};

const BAIRD_START: [f64; 8] = [1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 10.0, 1.0];

/// One algorithm on a builtin, with its weights kept at evenly spaced steps.
fn study(model: &str, algorithm: &str, runs: usize, steps: usize, stride: usize) -> Case {
    let checkpoints: Vec<usize> = (0..=steps).step_by(stride).collect();
    let simulation = format!(
        "runs = {runs}, steps = {steps}, checkpoints = {checkpoints:?}, keep_weights = true"
    );
    run(&format!("model.builtin = '{model}'\nalgorithm = [{{ {algorithm} }}]\nsimulation = {{ {simulation} }}")).remove(0)
}

/// The expected updates: Euler's method on the mean ODE, every `stride` steps.
fn expected_path(
    case: &Case,
    start: &[f64],
    step: f64,
    stride: usize,
    count: usize,
) -> Vec<Vec<f64>> {
    let ode = case.analysis.as_ref().unwrap().ode.clone().unwrap();
    let field =
        AffineField::new(dense::from_rows(&ode.matrix.unwrap()), ode.offset.unwrap()).unwrap();
    std::iter::successors(Some(start.to_vec()), |x| EULER.integrate(&field, x, step, stride).ok())
        .take(count + 1)
        .collect()
}

fn baird_weights(title: &str, path: &[Vec<f64>], stride: usize) -> Plot {
    let weight = |(color, (label, j)): (usize, (&str, usize))| {
        line(Shape::Line, Color::nth(color), label, stride, path.iter().map(move |x| x[j]))
    };
    Plot::new(title, Axis::linear("steps"), Axis::linear("weight"))
        .with([("θ₁ to θ₆", 0), ("θ₇", 6), ("θ₈", 7)].into_iter().enumerate().map(weight))
}

#[test]
fn baird_td_diverges() {
    let case = study(
        "baird",
        &format!("name = 'td', step = 0.01, initial = {BAIRD_START:?}"),
        1,
        1000,
        10,
    );
    let path = expected_path(&case, &BAIRD_START, 0.01, 10, 100);
    assert_eq!(case.analysis.as_ref().unwrap().verdict, Verdict::Diverges);
    assert_close(&path[100][5..], &[114.43372, 6.85003, 335.00121], 1e-5);
    let sampled = |j: usize| {
        line(
            Shape::Thin,
            Color::GRAY,
            "one run",
            10,
            case.simulation.as_ref().unwrap().weights.chunks(8).map(move |x| x[j]),
        )
    };
    publish(
        "baird-td",
        &baird_weights("TD(0) on Baird's star: expected updates", &path, 10)
            .with([0, 6, 7].map(sampled)),
    );
}

#[test]
fn baird_emphatic_td_converges_in_expectation() {
    let case =
        study("baird", &format!("name = 'etd', step = 0.03, initial = {BAIRD_START:?}"), 1, 10, 10);
    let (analysis, path) =
        (case.analysis.as_ref().unwrap(), expected_path(&case, &BAIRD_START, 0.03, 2, 150));
    let limit = vector::scaled(22.0 / 13.0, &[1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 4.0, -2.0]);
    assert_close(analysis.limit.as_ref().unwrap(), &limit, 1e-9);
    assert_close(&path[150], &limit, 0.05);
    assert!(analysis.trace.unwrap().tail_index < 2.0);
    publish(
        "baird-etd",
        &baird_weights("Emphatic TD(0) on Baird's star: expected updates", &path, 2),
    );
}

#[test]
fn baird_tdc_zeroes_the_projected_error_and_not_the_value_error() {
    let case = study(
        "baird",
        &format!("name = 'tdc', step = 0.005, eta = 10, initial = {BAIRD_START:?}"),
        200,
        1000,
        10,
    );
    let errors = &case.simulation.as_ref().unwrap().errors;
    let last = |name: &str| errors[name].mean_ode.as_ref().unwrap()[100];
    assert_close(&[last("bellman"), last("value")], &[0.007379, 1.93546], 2e-4);
    let curves = [("value", "value error"), ("bellman", "projected Bellman error")]
        .into_iter()
        .enumerate()
        .flat_map(|(color, (name, label))| {
            let expected = line(
                Shape::Dashed,
                Color::INK,
                "mean ODE",
                10,
                errors[name].mean_ode.clone().unwrap(),
            );
            [line(Shape::Line, Color::nth(color), label, 10, errors[name].median.clone()), expected]
        });
    publish(
        "baird-tdc",
        &Plot::new(
            "TDC on Baird's star: median of 200 runs",
            Axis::linear("steps"),
            Axis::linear("root error"),
        )
        .with(curves),
    );
}

#[test]
fn theta_two_theta_needs_emphasis() {
    let mut plot = Plot::new("θ → 2θ", Axis::linear("steps"), Axis::linear("θ").within(-0.5, 3.0));
    for (color, (name, a)) in [("td", 0.2), ("etd", -3.4)].into_iter().enumerate() {
        let case = study(
            "theta-two-theta",
            &format!("name = '{name}', step = 0.001, initial = [1]"),
            8,
            5000,
            25,
        );
        assert_close(
            &case.analysis.as_ref().unwrap().ode.as_ref().unwrap().matrix.as_ref().unwrap()[0],
            &[a],
            1e-12,
        );
        let runs = case
            .simulation
            .as_ref()
            .unwrap()
            .weights
            .chunks(201)
            .map(|run| line(Shape::Thin, Color::nth(color), name, 25, run.to_vec()));
        plot = plot.with(runs).with([line(
            Shape::Dashed,
            Color::INK,
            "expected updates",
            25,
            expected_path(&case, &[1.0], 0.001, 25, 200).concat(),
        )]);
    }
    publish("theta-two-theta", &plot);
}

#[test]
fn five_state_ends_lower_with_emphasis() {
    let mut plot = Plot::new(
        "The five-state chain: median of 50 runs",
        Axis::linear("steps"),
        Axis::linear("squared value error").within(0.0, 6.0),
    );
    for (color, (name, limit, error)) in [
        ("td", [2.17241, -0.41379, 1.27586], 2.877066),
        ("etd", [2.27184, 0.90776, 0.12152], 1.728646),
    ]
    .into_iter()
    .enumerate()
    {
        let case = study("five-state", &format!("name = '{name}', step = 0.001"), 50, 50_000, 100);
        assert_close(case.analysis.as_ref().unwrap().limit.as_ref().unwrap(), &limit, 1e-5);
        assert_close(&[case.limiting_errors["value"].powi(2)], &[error], 1e-6);
        let curves = &case.simulation.as_ref().unwrap().errors["value"];
        let [median, expected] = [&curves.median, curves.mean_ode.as_ref().unwrap()]
            .map(|curve| curve.iter().map(|error| error * error).collect::<Vec<_>>());
        if name == "td" {
            assert_close(
                &[vector::min(expected.clone()), vector::max(expected[50..].to_vec())],
                &[1.43, 3.94],
                0.01,
            );
        }
        plot = plot.with([
            line(Shape::Line, Color::nth(color), name, 100, median),
            line(Shape::Dashed, Color::INK, "mean ODE", 100, expected),
        ]);
    }
    publish("five-state", &plot);
}

#[test]
fn boyan_converges_to_the_exact_values() {
    let case = run(&edited(&bundled("boyan"), "steps = 100_000", "runs = 200")).remove(0);
    assert_close(
        case.analysis.as_ref().unwrap().limit.as_ref().unwrap(),
        &[-24.0, -16.0, -8.0, 0.0],
        1e-10,
    );
    publish("boyan", &meanpath::report::figures::learning_curve(&case, "value").unwrap());
}

#[test]
fn first() {
    let results = experiment(&bundled("first")).run().unwrap();
    // With φ = (1, 2) and an even law, TD's mean field is (3γ − 2.5)θ.
    let ode = results.cases[0].analysis.as_ref().unwrap().ode.as_ref().unwrap();
    assert_close(
        &[ode.abscissa.unwrap(), results.cases[1].limiting_errors["value"]],
        &[0.47, 0.0],
        1e-12,
    );
    publish(
        "first",
        &meanpath::report::figures::requested(&results.cases, &results.figures[0]).unwrap(),
    );
}

#[test]
fn random_walk_td_is_worse_than_the_best_fit() {
    let experiment = experiment(
        "model.builtin = 'random-walk'\nalgorithm = [{ name = 'td', lambda = [0, 1], step = { scale = 1 } }]\nanalysis.effort = 1e-4",
    );
    let cases = experiment.check().unwrap().cases;
    assert_close(
        &cases.iter().map(|case| case.limiting_errors["value"]).collect::<Vec<_>>(),
        &[0.116735, 0.054377],
        1e-6,
    );
    let stairs = |(color, (case, label)): (usize, (&Case, &str))| {
        let limit = case.analysis.as_ref().unwrap().limit.clone().unwrap();
        Mark::new(
            Shape::Line,
            Color::nth(color),
            (0..20).map(|end: usize| (100.0 * end.div_ceil(2) as f64, limit[end / 2])),
        )
        .labeled(label)
    };
    let truth = line(
        Shape::Dashed,
        Color::INK,
        "true values",
        10,
        experiment.inspect().unwrap().values.into_iter().step_by(10),
    );
    let plot =
        Plot::new("The 1000-state random walk", Axis::linear("state"), Axis::linear("value"));
    publish(
        "random-walk",
        &plot
            .with(
                cases
                    .iter()
                    .zip(["limit of TD(0)", "best fit, the limit of TD(1)"])
                    .enumerate()
                    .map(stairs),
            )
            .with([truth]),
    );
}

#[test]
fn collision_limits_favor_emphasis() {
    let (names, lambdas) =
        (["td", "etd", "vtrace"], Vec::from_iter((0..=20).map(|i| f64::from(i) / 20.0)));
    let cases = experiment(&format!("model.builtin = 'collision'\nalgorithm = [{{ name = {names:?}, lambda = {lambdas:?}, step = {{ scale = 1 }} }}]")).check().unwrap().cases;
    let errors: Vec<f64> = cases.iter().map(|case| case.limiting_errors["value"]).collect();
    assert_close(&[errors[0], errors[21], errors[20]], &[0.52765, 0.18218, 0.07768], 1e-5);
    let curve = |(color, errors): (usize, &[f64])| {
        Mark::new(Shape::Line, Color::nth(color), lambdas.iter().copied().zip(errors.to_vec()))
            .labeled(names[color])
    };
    let plot = Plot::new(
        "The Collision task, on its first features",
        Axis::linear("λ"),
        Axis::linear("root value error at the limit"),
    );
    publish("collision", &plot.with(errors.chunks(21).enumerate().map(curve)));
}

#[test]
fn four_loops_has_an_unbounded_trace() {
    let analyses = check(&bundled("four-loops"));
    assert!(!analyses[0].trace.unwrap().bounded);
    assert_eq!(
        [analyses[0].verdict, analyses[1].verdict],
        [Verdict::Converges, Verdict::Undecided]
    );

    let model = published::four_loops();
    let mdp = model.draft.build().unwrap();
    let (behavior, target) =
        (Policy::uniform(&mdp), Policy::new(&mdp, &model.target.unwrap()).unwrap());
    let features = Features::new(&model.state_features.unwrap()).unwrap();
    let learner =
        Learner::new(Task::new(mdp, behavior, target).unwrap(), features, &algorithms::td(1.0))
            .unwrap();
    let mut run =
        Run::new(&learner, &Settings::new(Schedule::constant(1e-9).unwrap()), stream(0, 0))
            .unwrap();
    let mut norm = |_| {
        run.step();
        vector::norm(&run.noise().traces()[0])
    };
    let peaks: Vec<f64> = (0..800).map(|_| vector::max((0..1000).map(&mut norm))).collect();
    assert!(vector::max(peaks.clone()) > 100.0, "on-policy, the trace would stay below 10");
    let plot =
        Plot::new("Four loops: the trace of TD(1)", Axis::linear("steps"), Axis::linear("|e|"));
    publish(
        "four-loops",
        &plot.with([line(Shape::Thin, Color::nth(0), "largest in 1000 steps", 1000, peaks)]),
    );
}
