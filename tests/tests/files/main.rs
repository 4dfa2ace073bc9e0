//! The experiment file and the results as formats: sweeps, bad input, safe text, and stored results.
#![cfg(test)]

mod figures;
mod keeping;
mod reading;
mod summaries;

use meanpath::experiment::{BUNDLED, Error};
use meanpath::prelude::*;
use meanpath_tests::*;
use proptest::prelude::*;

const VALID: &str = "[model]
discount = 0.9
transitions = [
  [0, 0, 1, 1.0, 0.0],
  [0, 1, 0, 1.0, 1.0],
  [1, 0, 0, 1.0, 0.5],
]
[features]
states = [[1.0], [2.0]]
[policy]
behavior = [[0.5, 0.5], [1, 0]]
[[algorithm]]
name = 'td'
lambda = 0.5
step = { scale = 1, offset = 10 }
[simulation]
runs = 4
steps = 10
";

#[test]
fn bad_input_is_refused_with_its_line_and_its_value() {
    for (from, to, line, words) in [
        ("discount = 0.9", "discount = 1.5", 2, "in [0, 1], not 1.5"),
        ("discount = 0.9", "discount = 1", 2, "episodes that end"),
        ("discount", "discont", 2, "did you mean `discount`?"),
        ("[0, 1, 0, 1.0,", "[0, 1, 0, 0.9,", 5, "action 1 in state 0 sum to 0.9"),
        ("[1, 0, 0,", "[1, 0, 99999999999999999999,", 6, "not 99999999999999999999"),
        ("[2.0]]", "[2.0, 3]]", 9, "a list of 1, like the first"),
        ("[[1.0], [2.0]]", "'missing.csv'", 9, "missing.csv"),
        ("[1, 0]]", "[0.5, 0.5]]", 11, "action 1 in state 1, which has no transitions"),
        (
            "[[0.5, 0.5], [1, 0]]",
            "[[1, 0], [1, 0]]\ntarget = 'uniform'",
            11,
            "action 1 in state 0, which the behavior policy never does",
        ),
        ("'td'", "'tdd'", 13, "did you mean `td`?"),
        ("lambda = 0.5", "lamda = 0.5", 14, "did you mean `lambda`?"),
        ("lambda = 0.5", "lambda = [0.5, nan]", 14, "not nan"),
        ("lambda = 0.5", "lambda = []", 14, "empty list"),
        ("lambda = 0.5", "initial = [1, 2]", 14, "expected 1 numbers"),
        ("lambda = 0.5", "lambda = 0.5\nsampling = 'stationary'", 15, "no trajectory for a trace"),
        ("'td'", "'custom'\nincrement = 'rho * delat * e'", 14, "did you mean `delta`?"),
        ("offset = 10", "offset = 0", 15, "a positive number, not 0"),
        ("offset = 10", "clock = 'local'", 15, "a local clock needs a table"),
        ("runs = 4", "runs = 900_000_000", 17, "900000000 runs"),
        ("steps = 10", "steps = 10\ncheckpoints = [5, 11]", 19, "from 0 to 10, not 11"),
        ("runs = 4", "runs = ", 17, ""),
    ] {
        let Err(Error::Input(error)) = Experiment::new(&Source::inline(edited(VALID, from, to)))
            .and_then(|experiment| experiment.simulate())
        else {
            panic!("`{to}` is not refused");
        };
        assert!(error.line == Some(line) && error.message.contains(words), "{to}: {error}");
    }
}

#[test]
fn a_mistake_in_a_formula_is_underlined_where_it_stands() {
    let error = Experiment::new(&Source::inline(
        "[recursion]\nvariables = ['x']\nincrement = ['1 + oops * x']",
    ))
    .err()
    .unwrap()
    .to_string();
    let [.., line, carets] = error.lines().collect::<Vec<_>>()[..] else { panic!("{error}") };
    assert_eq!((line.find("oops"), carets.matches('^').count()), (carets.find('^'), 4), "{error}");
}

#[test]
fn what_is_past_a_limit_is_refused_before_any_work() {
    let many = format!("{:?}", Vec::from_iter(1..=101));
    for (text, words) in [
        (
            edited(
                VALID,
                "scale = 1, offset = 10",
                &format!("scale = {many}, offset = {many}, power = {many}"),
            ),
            "1030301 cases",
        ),
        (
            "model.builtin = 'baird'\nfeatures.random.count = 20_000_000".into(),
            "from 1 to 10000000",
        ),
        (
            "model.builtin = { name = 'garnet', states = 9_000_000, actions = 100 }".into(),
            "2700000000 outcomes",
        ),
        (
            "model = { discount = 0.5, transitions = [[0, 9_000_000, 9_000_000, 1, 0]] }".into(),
            "9000001 states times 9000001 actions",
        ),
        (
            format!("recursion = {{ variables = ['x'], increment = ['{}x'] }}", "-".repeat(201)),
            "200 deep",
        ),
    ] {
        let message = Experiment::new(&Source::inline(text)).err().unwrap().to_string();
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn the_model_varies_slowest_and_the_last_key_fastest() {
    let text = "algorithm = [{ step = [0.1, { scale = [1, 2] }], name = 'td', lambda = [0, 1] }, { name = 'gtd', step = 0.1 }]
                model = { builtin = 'boyan', discount = [0.5, 0.6] }\nsimulation = { runs = 1, steps = 1 }";
    let setting = |case: &meanpath::experiment::Case| {
        format!(
            "{} {} {} {}",
            case.parameters["discount"], case.algorithm, case.schedule, case.parameters["lambda"]
        )
    };
    let settings: Vec<String> =
        experiment(text).simulate().unwrap().cases.iter().map(setting).collect();
    let first = [
        "td 0.1 0",
        "td 0.1 1",
        "td 1/(n + 1) 0",
        "td 1/(n + 1) 1",
        "td 2/(n + 1) 0",
        "td 2/(n + 1) 1",
        "gtd 0.1 0.0",
    ];
    assert_eq!(
        settings,
        ["0.5", "0.6"]
            .iter()
            .flat_map(|discount| first.map(|rest| format!("{discount} {rest}")))
            .collect::<Vec<_>>()
    );
}

#[test]
fn run_k_uses_draw_k_mod_draws_and_every_draw_has_a_verdict() {
    let with = |draws: usize| {
        let features =
            format!("features = {{ random = {{ count = 6, ones = 3 }}, draws = {draws} }}");
        run(&format!("model.builtin = 'collision'\n{features}\nalgorithm = [{{ name = 'td', step.scale = 0.1 }}]\nsimulation = {{ runs = 4, steps = 2000, checkpoints = 1, keep_weights = true }}")).remove(0)
    };
    let (one, three) = (with(1), with(3));
    let same = one
        .simulation
        .unwrap()
        .weights
        .chunks(6)
        .zip(three.simulation.unwrap().weights.chunks(6))
        .map(|(a, b)| a == b)
        .collect::<Vec<_>>();
    assert_eq!((same, three.draws.unwrap().len()), (vec![true, false, false, true], 3));
}

#[test]
fn names_stay_text_in_the_page_the_figures_and_the_tables() {
    let (folder, name) = (tempfile::tempdir().unwrap(), "=<script>&");
    std::fs::write(folder.path().join("m.csv"), format!("state,action,next_state,probability,reward,\u{1b}[2J\n{name},{name},b,1,1\n{name},x,b,1,0\nb,x,{name},1,0\n")).unwrap();
    let text = format!(
        "title = \"{name}\\u0000\"\nmodel = {{ file = 'm.csv', discount = 0.5 }}\nfeatures.random.count = 2\nalgorithm = [{{ name = '{name}', step = 0.1 }}]\nsimulation.runs = 2"
    );
    let algorithms = Algorithms::default().with(name, |_| Ok(algorithms::q_learning()));
    let experiment =
        Experiment::with_algorithms(&Source::inline(text).in_folder(folder.path()), &algorithms)
            .unwrap();
    let out = folder.path().join("out");
    Report::new(&experiment.run().unwrap()).unwrap().save(&out).unwrap();
    meanpath::report::save_bisimulation(&experiment.bisim(None).unwrap(), out.join("bisim"))
        .unwrap();
    for file in ["report.html", "case-0-portrait.svg", "bisim/metric.svg"] {
        let written = std::fs::read_to_string(out.join(file)).unwrap();
        assert!(
            written.contains("script&")
                && written.matches("<script").count() == if file == "report.html" { 2 } else { 0 }
                && !written.contains(['\0', '\u{1b}']),
            "{file}"
        );
    }
    assert!(
        std::fs::read_to_string(out.join("curves.csv"))
            .unwrap()
            .lines()
            .nth(1)
            .unwrap()
            .starts_with("0,'=<script>&,")
    );
}

#[test]
fn every_bundled_experiment_runs_and_its_results_open_whole() {
    let opens_whole = |name: &str, text: &str| {
        let lines =
            text.lines().map(|line| if line.starts_with("runs = ") { "runs = 8" } else { line });
        // Its exact moments alone take longer than all the other examples.
        let effort = if name == "random-walk" { "[analysis]\neffort = 0.05" } else { "" };
        let results = experiment(&Vec::from_iter(lines.chain([effort])).join("\n")).run().unwrap();
        let exact = Results::from_bytes(&results.to_bytes().unwrap()).unwrap();
        assert_eq!(format!("{exact:?}"), format!("{results:?}"), "{name}");
        let json = results.to_json().unwrap();
        let reopened = Results::from_json(&json).unwrap();
        let page = |results: &Results| Report::new(results).unwrap().html().to_owned();
        assert!(reopened.to_json().unwrap() == json && page(&reopened) == page(&results), "{name}");
    };
    let is_large = |name| ["collision", "cliff-steps", "nineteen-states"].contains(&name);
    std::thread::scope(|scope| {
        for example in BUNDLED.iter().filter(|example| !is_large(example.name)) {
            scope.spawn(|| opens_whole(example.name, example.text));
        }
    });
    assert_eq!(experiment(&bundled("collision")).case_count(), 13_053);
}

/// The file was written by the first release of format 1, and must never be regenerated.
#[test]
fn stored_results_of_format_one_open_whole() {
    let stored = include_str!("../stored/format-1.json");
    let reopened = Results::from_json(stored).unwrap().to_json().unwrap();
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&reopened).unwrap(),
        serde_json::from_str::<serde_json::Value>(stored).unwrap()
    );
    assert_eq!(
        experiment(include_str!("../stored/format-1.toml")).case_count(),
        Results::from_json(stored).unwrap().cases.len()
    );
}

#[test]
fn a_damaged_analysis_is_refused_and_not_taken_for_none() {
    let damaged = edited(include_str!("../stored/format-1.json"), "\"proved\"", "\"proven\"");
    let message = Results::from_json(&damaged).unwrap_err().to_string();
    assert!(message.contains("case 0 is damaged") && message.contains("proven"), "{message}");
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(400))]

    #[test]
    fn a_mutated_experiment_gives_a_report_or_an_input_error(edits in prop::collection::vec((any::<prop::sample::Index>(), 0..16_usize), 1..3)) {
        const VALUES: [&str; 16] = ["0", "1", "2", "0.0", "-1", "1e-300", "1e300", "-1e308", "0.999999", "[]", "[0, 1]", "true", "''", "{}", "inf", "é"];
        let mut pieces: Vec<String> = VALID.split_inclusive([' ', ',', '[', ']', '\n']).map(String::from).collect();
        let numbers: Vec<usize> = (0..pieces.len()).filter(|&i| pieces[i].starts_with(|c: char| c.is_ascii_digit())).collect();
        for (place, value) in edits {
            let piece = &mut pieces[*place.get(&numbers)];
            *piece = format!("{}{}", VALUES[value], piece.chars().last().unwrap());
        }
        match Experiment::new(&Source::inline(pieces.concat())).and_then(|experiment| experiment.run()) {
            Ok(results) => prop_assert!(Report::new(&results).is_ok()),
            Err(error) => prop_assert!(matches!(error, Error::Input(_)), "{error}"),
        }
    }
}
