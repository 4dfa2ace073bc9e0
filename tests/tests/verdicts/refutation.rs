//! The search for counterexamples, and the atlas that it makes.

use std::fs;
use std::path::Path;

use meanpath::experiment::{Finding, Refutation};
use meanpath::prelude::*;
use meanpath::report::counterexample::{drawing, latex};
use meanpath::sa::rule::LinearRule;
use meanpath::search::{Candidate, Search, Space};
use meanpath_tests::{assert_close, run};

use crate::{FALLING, analysis, assert_says, file};

fn refutation(space: &str, algorithm: &str) -> Result<Refutation, meanpath::experiment::Error> {
    Refutation::new(&Source::inline(file(&format!("search = {{ {space} }}"), algorithm)))
}

fn finding(space: &str, algorithm: &str) -> Finding {
    refutation(space, algorithm).unwrap().refute().unwrap().cases.remove(0)
}

/// By what factor the median error of its runs grows.
fn growth(text: &str) -> f64 {
    let case = run(text).remove(0);
    assert_eq!(case.analysis.as_ref().unwrap().verdict, Verdict::Diverges, "{text}");
    let median = &case.main_error().unwrap().1.median;
    median[median.len() - 1] / median[0]
}

#[test]
fn td_is_refuted_by_the_classic_example() {
    let example = finding("", "name = 'td'").counterexample.unwrap();
    let mut features = example.features.concat();
    features.sort_by(f64::total_cmp);
    assert_eq!(features, [1.0, 2.0]);
    assert!(example.transitions.iter().all(|&(.., chance)| chance == 1.0));
    assert_says(&latex(&example), r"$\gamma = 0.99$");
    assert_eq!(drawing(&example).matches("<circle").count(), 2);
}

#[test]
fn each_kind_of_rule_gets_a_certified_file_whose_runs_grow() {
    let typed =
        "name = 'custom', k = 0.1, rule = 'theta += alpha * (rho * delta * phi - k * theta)'";
    for (space, algorithm, states) in [
        ("", typed, 2),
        ("", "name = 'tdrc'", 2),
        ("", "name = 'q-learning'", 1),
        ("on_policy = true", "name = 'tree-backup', lambda = 0.9", 2),
        ("criterion = 'average'", "name = 'differential-td'", 2),
    ] {
        let example = finding(space, algorithm).counterexample.expect(algorithm);
        assert!(example.states <= states && growth(&example.experiment) > 50.0, "{algorithm}");
        meanpath::verify::verify(&example.certificate.expect(algorithm)).unwrap();
    }
}

#[test]
fn a_search_in_vain_says_how_near_it_came_and_claims_no_proof() {
    let found = finding("on_policy = true, states = 3, effort = 0.02", "name = 'td'");
    assert!(!found.found && found.tried > 1000 && found.nearest_rate.unwrap() < 0.0);
    // The eigenvalues of a chain on three states lie in the triangle of the cube roots of 1.
    assert!(found.nearest_angle.unwrap() >= 30.0);
    assert_says(&found.sentence, "That is no proof");
}

#[test]
fn on_a_local_clock_a_table_forgets_at_its_discount_however_rare_a_state_is() {
    let space = "features = 'tabular', states = 3, effort = 0.02";
    let found = finding(space, "name = 'td', step = { scale = 1, clock = 'local' }");
    assert_close(&[found.nearest_rate.unwrap()], &[-0.01], 1e-6);
}

#[test]
fn the_seed_settles_a_search_on_any_threads() {
    let on = |threads: usize| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| finding("seed = 3, effort = 0.1", "name = 'tdc'"))
    };
    assert_eq!(on(1), on(3));
}

#[test]
fn what_cannot_be_searched_says_why() {
    for (space, algorithm, words) in [
        ("states = 0", "name = 'td'", "states"),
        ("discount = 0.9, criterion = 'average'", "name = 'td'", "not both"),
        ("", "name = 'td', radius = 1", "no `radius`"),
        ("", "name = 'lstd'", "no steps"),
        ("on_policy = true", "name = 'q-learning'", "exploration"),
        ("", "name = 'td', lambda = { between = [0, 1] }", "no `between`"),
    ] {
        assert_says(&refutation(space, algorithm).err().expect(algorithm).to_string(), words);
    }
}

#[test]
fn the_matrix_of_the_search_is_that_of_the_analysis() {
    let settings = Settings::new(Schedule::new(1.0, 1.0, 1.0).unwrap());
    for (number, (rule, algorithm)) in [
        (algorithms::td(0.7), "name = 'td', lambda = 0.7"),
        (algorithms::tdrc(0.4, 1.0), "name = 'tdrc', lambda = 0.4"),
        (algorithms::etd(0.5, 1.0, None), "name = 'etd', lambda = 0.5"),
        (algorithms::n_step_td(3), "name = 'n-step-td', n = 3"),
        (algorithms::vtrace_capped(0.8, 1.0, 1.0), "name = 'vtrace', lambda = 0.8"),
    ]
    .into_iter()
    .enumerate()
    {
        let rule = LinearRule::of(&rule).unwrap();
        let search =
            Search { rule: &rule, settings: &settings, space: Space::default(), go_on: &|| true };
        let shape = search.shape(3, 2, 2);
        let candidate = Candidate::random(shape, &mut meanpath::markov::stream(5, number));
        let mut transitions = Vec::new();
        for (state, action) in (0..6).map(|pair| (pair / 2, pair % 2)) {
            for (next, chance) in candidate.moves(state, action).iter().enumerate() {
                transitions.push(format!("[{state}, {action}, {next}, {chance}, 0]"));
            }
        }
        let problem = format!(
            "model = {{ discount = 0.99, transitions = [{}] }}
             features.states = {:?}
             policy = {{ behavior = {:?}, target = {:?} }}",
            transitions.join(", "),
            [0, 1, 2].map(|state| candidate.features(state)),
            [0, 1, 2].map(|state| candidate.behavior(state)),
            [0, 1, 2].map(|state| candidate.target(state)),
        );
        let exact = analysis(&file(&problem, &format!("{algorithm}, {FALLING}")))
            .ode
            .unwrap()
            .abscissa
            .unwrap();
        let searched = search.field(shape).abscissa(&candidate).unwrap();
        assert!((searched / exact - 1.0).abs() < 1e-7, "{algorithm}: {searched} and {exact}");
    }
}

#[test]
fn the_atlas_has_every_algorithm_and_its_files_are_what_it_says() {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs");
    let page = fs::read_to_string(docs.join("atlas.md")).unwrap();
    for name in Algorithms::default().names() {
        assert_says(&page, &format!("| `{name}`"));
    }
    let cells = Vec::from_iter(page.split('|').filter(|cell| cell.contains("**Diverges**")));
    assert!(cells.len() > 10);
    for cell in cells {
        let link = cell.split(['(', ')']).nth(1).unwrap();
        let found = analysis(&fs::read_to_string(docs.join(link)).unwrap());
        assert_eq!(
            (found.verdict, found.certified),
            (Verdict::Diverges, cell.contains("certified")),
            "{link}"
        );
    }
}
