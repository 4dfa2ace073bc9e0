use meanpath::prelude::*;
use meanpath::report::plot::{Axis, Color, Mark, Plot, Shape};
use meanpath_tests::*;

use crate::publish;

use Verdict::{Converges, Diverges};

const BAIRD: &str =
    "model.builtin = 'baird'\n[[algorithm]]\nname = 'td'\ninitial = [1, 1, 1, 1, 1, 1, 10, 1]";
const FALLING: &str = "step = { scale = 1, offset = 100 }";

/// The abscissa against a setting, which `text` sweeps over these values.
fn abscissas(color: usize, label: &str, values: &[f64], text: impl Fn(&[f64]) -> String) -> Mark {
    let found =
        check(&text(values)).into_iter().map(|analysis| analysis.ode.unwrap().abscissa.unwrap());
    Mark::new(Shape::Line, Color::nth(color), values.iter().copied().zip(found)).labeled(label)
}

#[test]
fn a_ridge_or_a_slow_target_holds_bairds_star() {
    let ridge = |values: &[f64]| format!("{BAIRD}\n{FALLING}\nridge = {values:?}");
    let soft = |values: &[f64]| format!("{BAIRD}\n{FALLING}\ntarget_network.rate = {values:?}");
    assert_eq!(verdicts(&ridge(&[0.23924, 0.23926])), [Diverges, Converges]);
    assert_eq!(verdicts(&soft(&[2.01981, 2.01982])), [Converges, Diverges]);
    let grid = |last: f64| Vec::from_iter((1..=20).map(|i| last * f64::from(i) / 20.0));
    let plot = Plot::new(
        "Baird's star: TD is stable below 0",
        Axis::log("ridge, or rate of the target"),
        Axis::linear("abscissa"),
    );
    let curves =
        [abscissas(0, "ridge", &grid(0.5), ridge), abscissas(1, "soft target", &grid(10.0), soft)];
    publish("baird-remedies", &plot.with(curves));
}

#[test]
fn copies_hold_it_only_if_they_are_rare() {
    let keys =
        "step = 0.01\nsampling = 'stationary'\ntarget_network.period = [1, 5, 10, 77, 100, 500]";
    let cases = run(&format!(
        "simulation = {{ runs = 4, steps = 100_000, checkpoints = 50 }}\n{BAIRD}\n{keys}"
    ));
    let found: Vec<&Analysis> = cases.iter().map(|case| case.analysis.as_ref().unwrap()).collect();
    assert_eq!(
        [0, 1, 2, 4, 5].map(|case| found[case].verdict),
        [Diverges, Diverges, Diverges, Converges, Converges]
    );
    assert_eq!(found[3].theorems["mean-square"].status, Status::Fails);

    let curve = |(color, case): (usize, usize)| {
        let runs = cases[case].simulation.as_ref().unwrap();
        let points = runs
            .checkpoints
            .iter()
            .map(|&step| step as f64)
            .zip(runs.errors["value"].median.clone())
            .filter(|&(step, error)| step > 0.0 && error < 1e8);
        Mark::new(Shape::Line, Color::nth(color), points)
            .labeled(format!("every {}", cases[case].swept["target_network.period"]))
    };
    let plot = Plot::new(
        "Baird's star with copies, at the step 0.01",
        Axis::log("steps"),
        Axis::log("root value error"),
    );
    publish("baird-copies", &plot.with([0, 2, 4, 5].into_iter().enumerate().map(curve)));
}

#[test]
fn retrace_and_tdrc_can_diverge() {
    let retrace = |discount: f64, lambda: f64| {
        let features = "features.pairs = [[0, 1], [1, 0], [0, 2], [2, 0]]";
        let model =
            format!("model = {{ builtin = 'theta-two-theta', discount = {discount} }}\n{features}");
        verdicts(&format!("{model}\n[[algorithm]]\nname = 'retrace'\nlambda = {lambda}\n{FALLING}"))
            [0]
    };
    assert_eq!([retrace(0.833, 0.0), retrace(0.834, 0.0)], [Converges, Diverges]);
    assert_eq!([retrace(0.9, 0.888), retrace(0.9, 0.889)], [Diverges, Converges]);

    let model = "model = { builtin = 'theta-two-theta', discount = 0.99 }";
    let tdrc = check(&format!("{model}\n[[algorithm]]\nname = 'tdrc'\n{FALLING}")).remove(0);
    assert_eq!(tdrc.verdict, Diverges);
    assert_close(&[tdrc.ode.unwrap().abscissa.unwrap()], &[0.08009], 1e-5);
}

/// Eight states lead to a corridor of three, and that to a last state which is sampled 19 times as often as any other.
#[test]
fn a_table_can_diverge_with_one_count_of_steps() {
    let rows = (0..12)
        .map(|state: usize| [state, 0, (state + 1).clamp(8, 11), 1, usize::from(state == 11)]);
    let law = [vec![1.0 / 30.0; 11], vec![19.0 / 30.0]].concat();
    let text = |etas: &[f64], clock: &str| {
        format!(
            "model = {{ criterion = 'average', transitions = {:?} }}
             [[algorithm]]\nname = 'differential-td'\neta = {etas:?}\nsampling.states = {law:?}
             step = {{ scale = 1, offset = 100, clock = '{clock}' }}",
            Vec::from_iter(rows.clone())
        )
    };
    assert_eq!(
        verdicts(&text(&[0.007376, 0.007378, 0.051247, 0.051249], "global")),
        [Converges, Diverges, Diverges, Converges]
    );
    assert_eq!(verdicts(&text(&[0.02], "local")), [Converges]);
    let etas = Vec::from_iter((0..=24).map(|i| 0.002 * 1.2_f64.powi(i)));
    let plot = Plot::new(
        "Differential TD in a table, with one count of steps",
        Axis::log("η"),
        Axis::linear("abscissa"),
    );
    publish(
        "table-that-diverges",
        &plot.with([abscissas(0, "abscissa", &etas, |etas| text(etas, "global"))]),
    );
}

#[test]
fn the_queue_turns_away_low_priorities() {
    let found = experiment("model.builtin = 'access-control'").inspect().unwrap();
    assert_close(&[found.optimal_average_reward.unwrap()], &[2.747642], 1e-6);
    let actions = found.optimal_actions.unwrap();
    for (free, priority) in (1..=10).flat_map(|free| [0, 1, 2, 3].map(|priority| (free, priority)))
    {
        let accepts = priority > 1 || (priority == 1 && free >= 4);
        assert_eq!(actions[4 * free + priority], [usize::from(accepts)]);
    }
    let bias = found.optimal_values.unwrap();
    let curve = |priority: usize| {
        let points = (0..=10).map(|free| (free as f64, bias[4 * free + priority]));
        Mark::new(Shape::Line, Color::nth(priority), points)
            .labeled(format!("priority {}", 1 << priority))
    };
    let plot = Plot::new(
        "Access control: the optimal bias",
        Axis::linear("free servers"),
        Axis::linear("bias"),
    );
    publish("access-control", &plot.with((0..4).map(curve)));
}

#[test]
fn the_residual_gradient_misses_the_values_of_the_a_split() {
    let model = "model = { discount = 1, transitions = [[0, 0, 1, 0.5, 0], [0, 0, 2, 0.5, 0], [1, 0, 0, 1, 1, true], [2, 0, 0, 1, 0, true]] }";
    let found =
        check(&format!("{model}\n[[algorithm]]\nname = ['residual-gradient', 'td']\n{FALLING}"));
    assert_close(found[0].limit.as_ref().unwrap(), &[0.5, 0.75, 0.25], 1e-12);
    assert_close(found[1].limit.as_ref().unwrap(), &[0.5, 1.0, 0.0], 1e-12);
}
