//! What the text and the page say first.

use meanpath::report::{Report, text};
use meanpath_tests::*;

#[test]
fn a_sweep_opens_with_where_it_diverges_and_ranks_within_each_problem() {
    // TD's matrix on this model is singular at p = 0.7114.
    let sweep = "model.builtin = { name = 'kolter', epsilon = 0.001, p = [0.1, 0.3, 0.5, 0.7, 0.71, 0.72, 0.8, 0.9] }
                 algorithm = [{ name = ['etd', 'td'], step = { scale = 1, offset = 1000 } }]
                 simulation = { runs = 4, steps = 200 }";
    let results = experiment(sweep).run().unwrap();
    let (said, page) = (text::results(&results), Report::new(&results).unwrap().html().to_owned());
    let opening = "Of 16 cases, 3 diverge and 13 converge. td diverges at builtin.p ≥ 0.72; otherwise it converges.";
    assert!(said.starts_with(opening), "{said}");
    assert_says(said.lines().nth(1).unwrap(), "its trace has infinite variance in 7");
    assert!(page.find(opening).unwrap() < page.find("<figure").unwrap());
    let row = said.lines().find(|line| line.contains("builtin.p = 0.8 ")).unwrap();
    assert!(row.ends_with("td: unstable") && !said.contains("Ranking"), "{said}");
    assert!(results.cases.iter().filter(|case| case.blows_up()).all(|case| case.featured));
}

#[test]
fn hundreds_of_cases_take_a_screen() {
    // One state that stays: the gap shrinks by 1 − α(1 − γ) a step, so it grows from α = 2/(1 − γ).
    let steps = Vec::from_iter((0..100).map(|step| f64::from(step) / 10.0 + 0.05));
    let sweep = format!(
        "model = {{ discount = [0, 0.5, 0.6, 0.9], transitions = [[0, 0, 0, 1, 1]] }}
         algorithm = [{{ name = 'td', step = {steps:?} }}]"
    );
    let results = experiment(&sweep).check().unwrap();
    let said = text::results(&results);
    assert_says(
        &said,
        "too large a step in 190 of the 240 cases with discount ≤ 0.6 and step ≥ 2.05",
    );
    assert!(said.lines().count() < 10 && text::results_in_full(&results).lines().count() > 400);
}

#[test]
fn a_headline_says_how_good_the_limit_is_and_keeps_failed_theorems_below() {
    let results = experiment(&bundled("boyan")).check().unwrap();
    let said = text::results(&results);
    assert_says(&said, "td: Converges with probability 1 to the true values");
    assert!(!said.contains("not apply") && !said.contains("e-1"), "{said}");
    assert_says(&text::results_in_full(&results), "The markov-noise theorem may or may not apply");
    assert_eq!(results.cases[0].limiting_errors["value"], 0.0);

    let case = experiment(&bundled("five-state")).check().unwrap().cases.remove(0);
    let error = meanpath::analysis::text::number(case.limiting_errors["value"]);
    assert_says(&case.analysis.unwrap().sentence, &format!("a value error of {error}"));
}

#[test]
fn what_grows_is_told_with_no_verdict_and_never_ranks_first() {
    let on_baird = |algorithms: &str, steps: u64| {
        experiment(&format!(
            "model.builtin = 'baird'\nalgorithm = [{algorithms}]\nsimulation = {{ runs = 4, steps = {steps} }}"
        ))
    };
    let td = "{ name = 'td', initial = 1, step = [0.001, 0.002, 0.02, 0.05] }";
    let said = text::results(&on_baird(td, 5000).simulate().unwrap());
    assert_says(&said, "td has an error that grows a hundredfold at step ≥ 0.02");

    let both =
        format!("{td}, {{ name = 'td', ridge = 0.3, initial = 100, step = [0.001, 0.002] }}");
    let said = text::results(&on_baird(&both, 100).run().unwrap());
    let first = said.lines().skip_while(|line| !line.starts_with("Ranking")).nth(2).unwrap();
    assert!(first.contains("td (step = 0.002), ") && !first.contains("diverges"), "{said}");
}
