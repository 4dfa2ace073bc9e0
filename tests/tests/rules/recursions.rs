//! Recursions that are typed as rules.

use meanpath::analysis::Covariance;
use meanpath_tests::*;

use crate::*;

fn recursion(rule: &str, keys: &str) -> String {
    built_in(
        &format!("simulation = {{ runs = 300, steps = 5000 }}\nrecursion.rule = '{rule}'"),
        "robbins-monro",
        keys,
    )
}

#[test]
fn the_fastest_scale_settles_first_however_many_there_are() {
    // z settles at y, and then y at (x + 1)/2, and then x at 1. At one pace, y would not be held at all.
    let rule =
        "x += alpha * (y - x); y += beta * (x + 1 + y - 3 * z); z += kappa * (y - z + normal())";
    let keys = "step = { scale = 4, offset = 20 }\nbeta = { scale = 1, offset = 20, power = 0.8 }
        kappa = { scale = 2, offset = 20, power = 0.6 }";
    let case = borne_out(&recursion(rule, keys), &["exact mean", "exact covariance", "limit"]);
    let found = case.analysis.as_ref().unwrap();
    assert_eq!(answer(found), (Verdict::Converges, Some(Basis::Proved)));
    assert_close(limit(&case), &[1.0; 3], 1e-12);
    assert_close(
        &[found.ode.as_ref().unwrap().abscissa.unwrap(), found.rate.as_ref().unwrap().exponent],
        &[-0.5, 0.3],
        1e-12,
    );
    assert_eq!(analysis(&recursion(rule, &edited(keys, "0.6", "0.9"))).verdict, Verdict::Diverges);
}

#[test]
fn slow_weights_scatter_by_the_noise_that_the_fast_ones_pass_on() {
    // θ sees the reward only through w, with the slope −1 and the variance 1. So S = 1/(2 − 1/scale).
    let model = "model = { discount = 0, transitions = [[0, 0, 0, 0.5, 0], [0, 0, 0, 0.5, 2]] }";
    let rule = "theta += alpha * w\nw += beta * (delta * phi - w)";
    let keys = "step = { scale = 2, offset = 10 }\nbeta = { scale = 3, offset = 10, power = 0.6 }";
    let rate = analysis(&typed(model, rule, keys)).rate.unwrap();
    let Some(Covariance::Finite(covariance)) = rate.covariance else { panic!("it is finite") };
    assert_close(
        &[rate.exponent, rate.critical_scale.unwrap(), covariance[0][0]],
        &[0.5, 0.5, 1.0 / 1.5],
        1e-12,
    );
}

#[test]
fn a_step_may_be_written_in_n_and_a_sum_may_be_conserved() {
    let case = borne_out(
        &recursion("x += (uniform() - x) / (n + 1)", ""),
        &["exact mean", "exact covariance"],
    );
    assert_close(
        &case.analysis.unwrap().exact.unwrap().covariance.unwrap()[0],
        &[1.0 / 12.0 / 5000.0],
        1e-15,
    );
    let gossip = "flow = y - x + normal(); x += alpha * flow; y -= 2 * alpha * flow";
    let case =
        borne_out(&recursion(gossip, &format!("{FALLING}\ninitial = {{ y = 3 }}")), &["limit"]);
    assert_eq!(answer(case.analysis.as_ref().unwrap()), (Verdict::Converges, Some(Basis::Proved)));
    assert_close(limit(&case), &[1.0, 1.0], 1e-12);
}

#[test]
fn draws_that_multiply_have_exact_moments() {
    // The LMS filter is stable in mean square below 2 E[a²]/E[a⁴].
    let rule = "a = normal(); w += alpha * (2 * a + normal() - w * a) * a";
    let found =
        borne_out(&recursion(rule, "step = 0.1"), &["stationary mean", "stationary covariance"])
            .analysis
            .unwrap();
    let law = found.constant_step.unwrap();
    assert_close(
        &[law.largest_stable.unwrap(), law.covariance.unwrap()[0][0]],
        &[2.0 / 3.0, 0.1 / 1.7],
        1e-8,
    );
}

#[test]
fn a_jump_in_a_draw_is_integrated_exactly() {
    let quantile =
        analysis(&recursion("x += alpha * (0.975 - (1 + sign(x - normal())) / 2)", FALLING));
    assert_eq!(quantile.verdict, Verdict::Converges);
    assert_close(&quantile.limit.unwrap(), &[1.959_963_984_5], 1e-7);
    let smooth =
        analysis(&recursion("x += alpha * (exp(normal()) + abs(uniform() - 0.5) - x)", FALLING));
    assert_close(&smooth.limit.unwrap(), &[0.5_f64.exp() + 0.25], 1e-7);
}

#[test]
fn a_chain_may_depend_on_the_iterate() {
    // The second state has the stationary share 1/(2 + x²), which must be x.
    let model = "simulation = { runs = 100, steps = 5000 }
        [recursion]
        rule = 'x += alpha * (b - x)'
        chain = [['x^2 / (1 + x^2)', '1 / (1 + x^2)'], [1, 0]]
        values.b = [0, 1]";
    let case = borne_out(&built_in(model, "robbins-monro", FALLING), &["limit"]);
    let x = limit(&case)[0];
    assert_eq!(
        answer(case.analysis.as_ref().unwrap()),
        (Verdict::Converges, Some(Basis::Evidence))
    );
    assert_close(&[x * (2.0 + x * x)], &[1.0], 1e-7);
}

#[test]
fn spsa_converges_only_if_its_noise_is_square_summable() {
    let rule = "u = sign(normal()); x -= alpha * ((x + c * u - 1)^2 - (x - c * u - 1)^2 + normal()) / (2 * c * u)";
    let found =
        check(&recursion(rule, &format!("{FALLING}\nc = {{ scale = 1, power = [0.2, 0.6] }}")));
    assert_eq!([found[0].verdict, found[1].verdict], [Verdict::Converges, Verdict::Undecided]);
    assert_close(found[0].limit.as_ref().unwrap(), &[1.0], 1e-6);
    let unbounded = analysis(&recursion(
        "x += alpha * (1 / c - x)",
        &format!("{FALLING}\nc = {{ scale = 1, power = 0.2 }}"),
    ));
    assert_eq!((unbounded.verdict, unbounded.limit), (Verdict::Undecided, None));
}

#[test]
fn ojas_rule_has_two_limits_and_polyas_urn_a_uniform_one() {
    let axes = analysis(&bundled("oja")).attractors.unwrap();
    assert_close(
        &[&axes[0].point[..], &axes[1].point].concat(),
        &[-1.0, -1.0, 1.0, 1.0].map(|sign| sign * 0.5_f64.sqrt()),
        1e-7,
    );
    let urn = run(&(bundled("polya") + "[simulation]\nruns = 2000\nsteps = 500")).remove(0);
    assert_eq!(urn.analysis.unwrap().verdict, Verdict::SeveralLimits);
    assert_close(&urn.simulation.unwrap().covariance.unwrap()[0], &[1.0 / 12.0], 0.006);
}

#[test]
fn a_draw_with_no_variance_is_undecided() {
    let of = |draw: &str| {
        let rule = format!("recursion.rule = 'x += alpha * ({draw} - x)'");
        analysis(&built_in(&rule, "robbins-monro", FALLING))
    };
    for draw in ["1 / normal()", "1 / uniform()", "exp(normal()^2)"] {
        assert!(of(draw).sentence.contains("may be infinite"), "{draw}");
    }
    assert_close(&of("ln(uniform())").limit.unwrap(), &[-1.0], 2e-3);
}
