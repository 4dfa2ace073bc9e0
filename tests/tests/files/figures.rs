//! The figures that a file asks for, against numbers taken from the results by hand.

use meanpath::experiment::{FigureRequest, Results};
use meanpath::prelude::*;
use meanpath::report::plot::{Mark, Plot, Shape};
use meanpath::report::{Report, figures, load};
use meanpath_tests::*;

const SWEEP: &str = "
    model.builtin = 'five-state'
    algorithm = [{ name = ['td', 'tdc'], lambda = [0, 0.5], step = [0.001, 0.01, 3] }]
    simulation = { runs = 20, steps = 400, checkpoints = 6, keep_weights = true }";

fn drawn(results: &Results, keys: &str) -> Plot {
    let source = Source::inline(format!("figure = {{ name = 'own', {keys} }}"));
    figures::requested(&results.cases, &FigureRequest::read_all(&source, results).unwrap()[0])
        .unwrap()
}

fn lines(plot: &Plot) -> Vec<&Mark> {
    plot.marks().iter().filter(|mark| mark.label.is_some()).collect()
}

fn labels(plot: &Plot) -> Vec<&str> {
    plot.marks().iter().filter_map(|mark| mark.label.as_deref()).collect()
}

#[test]
fn a_sensitivity_panel_has_each_algorithm_at_its_best_or_a_line_for_each_setting() {
    let results = experiment(SWEEP).run().unwrap();
    let best = drawn(&results, "x = 'step'");
    assert_eq!(labels(&best), ["td", "tdc"]);
    let area = |case: usize| results.cases[case].score();
    assert_eq!(lines(&best)[1].points[1], (0.01, area(7).min(area(10))));
    // The step that blows up flattens nothing.
    assert!(best.axes()[1].limits().unwrap().1 < 2.0 * area(0) && area(2) > 1e6);

    assert_eq!(labels(&drawn(&results, "x = 'step', cases = 'all'"))[1], "td, λ = 0.5");
    let one = drawn(
        &results,
        "x = 'lambda', summary = 'limit', cases = { algorithm = 'td', step = 0.001 }",
    );
    assert_eq!(lines(&one)[0].points[1], (0.5, results.cases[3].limiting_errors["value"]));
}

#[test]
fn a_band_is_the_standard_error_of_the_runs() {
    let results = experiment(SWEEP).run().unwrap();
    let plot = drawn(
        &results,
        "y = 'distance', band = 'standard-error', cases = { name = 'td', lambda = 0, step = 0.01 }",
    );
    let case = &results.cases[1];
    let (limit, runs) = (
        case.analysis.as_ref().unwrap().limit.as_ref().unwrap(),
        case.simulation.as_ref().unwrap(),
    );
    let last = |run: &[f64]| meanpath::linalg::vector::distance(&run[run.len() - 3..], limit);
    let distances = Vec::from_iter(runs.weights.chunks(runs.weights.len() / 20).map(last));
    let mean = distances.iter().sum::<f64>() / 20.0;
    let error =
        (distances.iter().map(|own| (own - mean).powi(2)).sum::<f64>() / (19.0 * 20.0)).sqrt();
    let band = &plot.marks()[0].points;
    assert_close(
        &[band[band.len() / 2 - 1].1, band[band.len() / 2].1],
        &[mean + error, mean - error],
        1e-9,
    );
}

#[test]
fn a_comparison_reads_without_color_and_beside_a_case_that_diverges() {
    let results = experiment(&bundled("first")).run().unwrap();
    let report = Report::new(&results).unwrap();
    let plot = |name: &str| &report.figures().iter().find(|own| own.name == name).unwrap().plot;
    let comparison = plot("comparison");
    assert_eq!(labels(comparison), ["td (unstable)", "tdc"]);
    assert_eq!(
        Vec::from_iter(lines(comparison).iter().map(|mark| mark.shape)),
        [0, 1].map(Shape::Patterned)
    );
    assert!(
        comparison.axes()[0].is_logarithmic() && comparison.axes()[1].limits().unwrap().1 < 100.0
    );
    assert!(
        !drawn(&experiment(SWEEP).simulate().unwrap(), "y = 'value'").axes()[0].is_logarithmic()
    );

    // The first example is there to show the prediction come true.
    let [td, tdc, td_predicted, tdc_predicted] = lines(plot("prediction"))[..] else { panic!() };
    for (runs, predicted) in [(td, td_predicted), (tdc, tdc_predicted)] {
        assert_eq!(runs.points.len(), predicted.points.len());
        assert!(
            runs.points.iter().zip(&predicted.points).all(|(a, b)| (a.1 / b.1).ln().abs() < 0.5)
        );
    }
}

#[test]
fn the_values_of_the_states_are_those_of_the_features_at_the_limit() {
    let text = "model = { discount = 0.5, transitions = [[0, 0, 1, 1, 1], [1, 0, 0, 1, 0]] }
                features.states = [[1], [1]]
                algorithm = [{ name = 'td', step = { scale = 1 } }]
                simulation = { runs = 2, steps = 10 }";
    let plot = drawn(&experiment(text).run().unwrap(), "y = 'values'");
    let heights =
        Vec::from_iter(plot.marks().iter().flat_map(|mark| &mark.points).map(|point| point.1));
    assert_close(&heights, &[4.0 / 3.0, 2.0 / 3.0, 1.0, 1.0], 1e-12);
}

#[test]
fn figures_are_stored_and_one_with_nothing_to_show_loses_no_results() {
    let asked = "figure = [{ name = 'comparison', title = '$5 <b> $6' }, { name = 'earned', y = 'return' }]";
    let results = experiment(&format!("{asked}\n{SWEEP}")).run().unwrap();
    let (report, folder) = (Report::new(&results).unwrap(), tempfile::tempdir().unwrap());
    assert_says(&report.omissions()[0], "`earned` has nothing to draw");
    report.save(folder.path()).unwrap();
    assert_eq!(load(folder.path()).unwrap().figures, results.figures);
    let read = |name: &str| std::fs::read(folder.path().join(name)).unwrap();
    assert_says(&String::from_utf8(read("comparison.svg")).unwrap(), "$5 &lt;b&gt; $6");
    let pdf = read("comparison.pdf");
    assert_eq!(pdf, report.figures()[0].plot.pdf().unwrap());
    assert_says(&String::from_utf8_lossy(&pdf).replace(" [", "["), "/MediaBox[0 0 234 ");
}

#[test]
fn mistakes_in_a_figure_are_named_before_any_work() {
    for (keys, words) in [
        ("name = '../up'", "file name"),
        ("name = 'a', y = 'valeu'", "`value`"),
        ("name = 'a', x = 'episodes'", "unknown x `episodes`"),
        ("name = 'a', cases = { lambda = 0.7 }", "no case has `lambda` = 0.7"),
        ("name = 'a', lines = 'lambda'", "swept setting"),
        ("name = 'a', y_scale = 'log', y_limits = [0, 1]", "positive"),
        ("name = 'a', labels = { gtd = 'GTD' }", "no case is called `gtd`"),
        ("name = 'a' }, { name = 'A'", "an earlier figure"),
    ] {
        let source = Source::inline(format!("figure = [{{ {keys} }}]\n{SWEEP}"));
        assert_says(&Experiment::new(&source).err().expect(keys).to_string(), words);
    }
}

#[test]
fn a_policy_with_no_value_leaves_a_gap_and_the_axis_alone() {
    let text = "model.builtin = 'cliff'
                algorithm = [{ name = 'sarsa', step = [0.1, 0.5], exploration.epsilon = [0.05, 0.2] }]
                simulation = { runs = 10, episodes = 100 }";
    let results = experiment(text).simulate().unwrap();
    assert!(results.cases[0].main_score().unwrap().1.missing.as_ref().unwrap().last() > Some(&0.5));
    for figure in Report::new(&results).unwrap().figures() {
        assert!(
            figure.plot.clone().fitted().axes()[1].limits().unwrap().0 > -1e100,
            "{}",
            figure.name
        );
    }
}
