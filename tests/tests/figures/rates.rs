use meanpath::analysis::Covariance;
use meanpath::linalg::{dense, vector};
use meanpath::report::figures;
use meanpath::report::plot::{Axis, Color, Mark, Plot, Shape};
use meanpath_tests::*;

use crate::publish;

#[test]
fn six_state_has_a_finite_covariance_only_above_its_threshold() {
    let mut plot = Plot::new(
        "Q-learning with step g/n on the six-state graph",
        Axis::log("g"),
        Axis::log("asymptotic n × total variance"),
    );
    for (color, (discount, threshold)) in [(0.8, 45.0), (0.99, 900.0)].into_iter().enumerate() {
        let scales: Vec<f64> =
            (0..40).map(|i| threshold * (0.99 + 0.012 * 1.2_f64.powi(i))).collect();
        let text = format!(
            "model = {{ builtin = 'six-state', discount = {discount} }}\nalgorithm = [{{ name = 'q-learning', step.scale = {:?} }}]",
            [&[0.999 * threshold], &scales[..]].concat()
        );
        let rates: Vec<_> =
            check(&text).into_iter().map(|analysis| analysis.rate.unwrap()).collect();
        assert_close(&[rates[0].critical_scale.unwrap() / threshold], &[1.0], 1e-9);
        assert!(matches!(rates[0].covariance, Some(Covariance::Infinite(_))));
        let variance = |(scale, rate): (&f64, &meanpath::analysis::Rate)| match &rate.covariance {
            Some(Covariance::Finite(rows)) => {
                (*scale, scale * dense::trace(&dense::from_rows(rows)))
            }
            other => panic!("the covariance at {scale} is {other:?}"),
        };
        let curve: Vec<_> = scales.iter().zip(&rates[1..]).map(variance).collect();
        let wall = [vector::min(curve.iter().map(|point| point.1)) / 2.0, curve[0].1]
            .map(|y| (threshold, y));
        plot = plot.with([
            Mark::new(Shape::Line, Color::nth(color), curve).labeled(format!("γ = {discount}")),
            Mark::new(Shape::Dashed, Color::INK, wall).labeled("critical scale"),
        ]);
    }
    publish("six-state", &plot);
}

#[test]
fn kolters_error_has_a_pole() {
    let mut plot = Plot::new(
        "Kolter's example",
        Axis::linear("share p of the first state"),
        Axis::log("root value error of TD's fixed point"),
    );
    for (color, (epsilon, pole)) in [(0.001, 0.711397), (0.01, 0.684386)].into_iter().enumerate() {
        let cases = |p: &[f64]| {
            experiment(&format!("model.builtin = {{ name = 'kolter', epsilon = {epsilon}, p = {p:?} }}\nalgorithm = [{{ name = 'td', step.scale = 1 }}]\nsimulation.steps = 1")).check().unwrap().cases
        };
        let verdicts: Vec<_> = cases(&[pole - 1e-6, pole + 1e-6])
            .iter()
            .map(|case| case.analysis.as_ref().unwrap().verdict.to_string())
            .collect();
        assert_eq!(verdicts, ["converges", "diverges"]);
        let shares: Vec<f64> = (0..60).map(|i| pole - 0.65 * 0.88_f64.powi(i)).collect();
        let errors: Vec<f64> =
            cases(&shares).iter().map(|case| case.limiting_errors["value"]).collect();
        assert!(errors[59] > 100.0 * errors[0]);
        let wall = Mark::new(Shape::Dashed, Color::INK, [(pole, errors[0]), (pole, errors[59])])
            .labeled("beyond this, TD diverges");
        plot = plot.with([
            Mark::new(Shape::Line, Color::nth(color), shares.into_iter().zip(errors))
                .labeled(format!("ε = {epsilon}")),
            wall,
        ]);
    }
    publish("kolter", &plot);
}

#[test]
fn extrapolation_turns_a_first_order_bias_into_a_second_order_one() {
    let steps: Vec<f64> = (0..9).map(|i| 0.001 * 2_f64.powi(i)).collect();
    let recursion = "variables = ['x'], increment = ['a * x + b'], chain = [[0.9, 0.1], [0.1, 0.9]], values = { a = [-0.5, -1.5], b = [1, -1] }";
    let cases = run(&format!(
        "recursion = {{ {recursion} }}\nalgorithm = [{{ name = 'robbins-monro', step = {steps:?} }}]\nsimulation = {{ runs = 4000, steps = 8000 }}"
    ));
    let laws: Vec<_> = cases
        .iter()
        .map(|case| case.analysis.as_ref().unwrap().constant_step.clone().unwrap())
        .collect();
    let bias: Vec<f64> = laws.iter().map(|law| law.bias.as_ref().unwrap()[0].abs()).collect();
    let left: Vec<f64> =
        laws.iter().map(|law| law.extrapolated_mean.as_ref().unwrap()[0].abs()).collect();
    assert_close(&[(bias[1] / bias[0]).log2(), (left[1] / left[0]).log2()], &[1.0, 2.0], 0.02);
    let against_step = |shape, color, values: Vec<f64>| {
        Mark::new(shape, Color::nth(color), steps.iter().copied().zip(values))
    };
    publish(
        "constant-step-bias",
        &Plot::new(
            "The bias of a constant step under Markov noise",
            Axis::log("step α"),
            Axis::log("distance of the mean from the root"),
        )
        .with([
            against_step(Shape::Line, 0, bias).labeled("exact"),
            against_step(
                Shape::Dots,
                0,
                cases.iter().map(|case| simulated_mean(case)[0].abs()).collect(),
            )
            .labeled("mean of 4000 runs"),
            against_step(Shape::Line, 1, left).labeled("2x̄(α) − x̄(2α)"),
        ]),
    );
}

#[test]
fn the_scaled_iterates_follow_the_scaled_ode() {
    for name in ["far-start", "four-loops"] {
        let diagnostics =
            run(&edited(&bundled(name), "runs = 200", "runs = 2")).remove(0).diagnostics.unwrap();
        let (segments, rates) = (&diagnostics.segments, &diagnostics.rates_of_change);
        let (first, last) = (&segments[0], &segments[segments.len() - 1]);
        assert!(segments.len() >= 8 && rates.iter().all(|rate| rate.remainder_lipschitz == 0.0));
        assert!(rates[rates.len() - 1].lipschitz < rates[0].lipschitz);
        assert_close(
            &[diagnostics.gaps_to_infinity[0].1 / diagnostics.gaps_to_infinity[2].1],
            &[10.0],
            1e-6,
        );
        if name == "far-start" {
            assert!(first.radius == 1e6 && last.radius < 100.0 && last.error < first.error / 3.0);
        }
        publish(&format!("scaled-iterates-{name}"), &figures::scaled_iterates(&diagnostics));
    }
}
