//! Models, features and policies from files, as an experiment takes them.

use meanpath::experiment::Inspection;
use meanpath::formats::{Array, Held};
use meanpath::prelude::*;
use meanpath_tests::*;

const HEADER: &str = "state,action,next_state,probability,reward\n";
const MACHINE: [&str; 4] = [
    "good,run,good,0.9,1\n",
    "good,run,worn,0.1,1\n",
    "worn,run,worn,1,0.4\n",
    "worn,fix,good,1,-1\n",
];
const TD: &str = "algorithm = [{ name = 'td', step.scale = 1 }]\n";

fn with_files(text: &str, files: &[(&str, &str)]) -> Result<Experiment, String> {
    let hold = |source: Source, (name, text): &(&str, &str)| {
        source.holding(*name, Held::Bytes((*text).into()))
    };
    Experiment::new(&files.iter().fold(Source::inline(text), hold))
        .map_err(|error| error.to_string())
}

fn inspect(text: &str) -> Inspection {
    experiment(text).inspect().unwrap()
}

fn limit(experiment: &Experiment) -> Vec<f64> {
    experiment.check().unwrap().cases.remove(0).analysis.unwrap().limit.unwrap()
}

#[test]
fn sorting_the_transitions_changes_nothing_or_is_refused() {
    let sorted = [0, 1, 2, 3].map(|row| MACHINE[row]).concat();
    let reversed = [3, 2, 1, 0].map(|row| MACHINE[row]).concat();
    let limit_of = |rows: &str, more: &str| {
        let text = format!("{TD}[model]\nfile = 'm.csv'\ndiscount = 0.5\nstart = 'good'\n{more}");
        let files = [
            ("m.csv", &*format!("{HEADER}{rows}")),
            ("x.csv", "state,size\nworn,2\ngood,1"),
            ("mu.csv", "state,fix,run\nworn,1,\ngood,,1"),
        ];
        with_files(&text, &files).map(|experiment| limit(&experiment))
    };
    // The chain is in `good` for 10 steps of 11: b = 10·1·1 + 2·(−1), and A = 10·(1 − 0.55) + 2·(2 − 0.5).
    let expected = [8.0 / 7.5];
    let labeled = "[features]\nstates = 'x.csv'\n[policy]\nbehavior = 'mu.csv'";
    let bare = "[features]\nstates = [[1], [2]]\n[policy]\nbehavior = [0, 1]";
    for rows in [sorted, reversed] {
        assert_close(&limit_of(&rows, labeled).unwrap(), &expected, 1e-12);
        let ordered = format!("states = ['good', 'worn']\nactions = ['run', 'fix']\n{bare}");
        assert_close(&limit_of(&rows, &ordered).unwrap(), &expected, 1e-12);
        for text in [bare, "[features]\nstates = [[1], [2]]", "[features]\naggregated.groups = 1"] {
            assert!(
                limit_of(&rows, text).unwrap_err().contains("have names but no order"),
                "{text}"
            );
        }
    }
}

#[test]
fn states_that_count_from_one_keep_their_numbers_everywhere() {
    let table = format!("{HEADER}1,1,2,1,1\n1,2,3,1,0\n2,1,3,1,4\n2,2,1,1,0\n3,1,1,1,100\n");
    let text = "model = { file = 'm.csv', discount = 0.5, start = 2, terminal = [3] }\npolicy.behavior = [1, 1, 1]";
    let found = with_files(text, &[("m.csv", &table)]).unwrap().inspect().unwrap();
    assert_eq!((found.values, found.start_value), (vec![3.0, 4.0, 0.0], Some(4.0)));
    let zero = with_files(&edited(text, "start = 2", "start = 0"), &[("m.csv", &table)]);
    assert!(zero.err().unwrap().contains("names no state with `0`"));
}

#[test]
fn without_a_start_nothing_that_depends_on_one_is_told() {
    let model =
        "model = { discount = 0.5, gymnasium = '[[[[1, 1, 2, false]]], [[[1, 1, 6, true]]]]' }\n";
    let found = inspect(model);
    assert_eq!((found.values, found.start_value, found.stationary), (vec![5.0, 6.0], None, None));
    let unstarted = experiment(&format!("{TD}{model}"));
    assert!(unstarted.check().unwrap_err().to_string().contains("`start`"));
    assert_eq!(inspect(&edited(model, "discount", "start = 1, discount")).start_value, Some(6.0));

    let folder = tempfile::tempdir().unwrap();
    meanpath::report::save_bisimulation(&unstarted.bisim(None).unwrap(), &folder).unwrap();
    let smaller = Experiment::new(&Source::read(folder.path().join("model.toml")).unwrap());
    assert_eq!(smaller.unwrap().inspect().unwrap().start_value, None);
}

#[test]
fn the_reward_of_a_terminal_state_is_its_value() {
    let chain = "[model]\ndiscount = 0.5\nprobabilities = [[0, 1, 0], [0, 0, 1], [0, 0, 1]]
                 rewards = [-1, -2, 8]\nterminal = [2]";
    assert_eq!(inspect(chain).values, [0.0, 2.0, 8.0]);
    assert_close(&limit(&experiment(&format!("{TD}{chain}")))[..2], &[0.0, 2.0], 1e-12);
}

#[test]
fn a_stake_of_nothing_is_no_best_action() {
    let rows = "[0, 0, 0, 1, 0], [0, 1, 1, 1, 0], [1, 0, 1, 1, 0], [1, 1, 1, 0.4, 1, true], [1, 1, 1, 0.6, 0, true]";
    let found = inspect(&format!("model = {{ discount = 1, transitions = [{rows}] }}"));
    assert_eq!(found.optimal_actions.unwrap(), [[1], [1]]);
}

#[test]
fn values_past_the_largest_number_are_blamed_on_the_reward() {
    let refused =
        with_files("model = { discount = 0.99, transitions = [[0, 0, 0, 1, 1.7e308]] }", &[]);
    assert!(refused.err().unwrap().contains("the reward 1.7e308 of action 0 in state 0"));
}

#[test]
fn greedy_rollouts_that_may_never_end_are_checked_but_not_run() {
    let text = "model = { discount = 1, transitions = [[0, 0, 0, 1, -1], [0, 1, 0, 1, -1, true]] }
                algorithm = [{ name = 'optimistic-policy-iteration', step = 1 }]
                simulation = { runs = 2, steps = 10 }";
    assert!(experiment(text).check().is_ok());
    assert!(experiment(text).run().unwrap_err().to_string().contains("the length of a rollout"));
    assert!(
        experiment(&edited(
            text,
            "[0, 0, 0, 1, -1]",
            "[0, 0, 0, 0.5, -1], [0, 0, 0, 0.5, 0, true]"
        ))
        .run()
        .is_ok()
    );
}

#[test]
fn a_stack_of_features_is_one_draw_each_and_pairs_keep_their_axes() {
    let read = |key: &str, shape: &[usize]| {
        let values = (0..shape.iter().product()).map(|n: usize| (n * n % 7) as f64);
        let text = format!(
            "{TD}model.builtin = {{ name = 'garnet', states = 3, actions = 2 }}\nfeatures.{key} = 'x'"
        );
        Experiment::new(
            &Source::inline(text).with_array("x", Array::dense(shape.to_vec(), values).unwrap()),
        )
    };
    let errors =
        read("states", &[4, 3, 1]).unwrap().check().unwrap().cases.remove(0).draws.unwrap();
    let alone =
        read("states", &[3, 1]).unwrap().check().unwrap().cases.remove(0).limiting_errors["value"];
    assert_eq!((errors.len(), errors[0].limiting_error), (4, Some(alone)));
    assert_ne!(errors[1].limiting_error, Some(alone));
    assert!(read("pairs", &[2, 3, 1]).err().unwrap().to_string().contains("(3, 2, features)"));
}

#[test]
fn the_output_says_what_was_taken_and_a_key_settles_a_doubt() {
    let text = format!("{TD}model.builtin = 'theta-two-theta'\nfeatures.states = 'x.csv'");
    let files = [("x.csv", "cell,size\n0,1\n1,2.5")];
    assert!(with_files(&text, &files).err().unwrap().contains("index = \"cell\""));
    let settled = edited(&text, "'x.csv'", "{ table = 'x.csv', index = 'cell' }");
    assert_eq!(
        with_files(&settled, &files).unwrap().check().unwrap().notes,
        ["Took `features.states` from x.csv: 1 feature: size; rows matched by `cell`."]
    );
}

#[test]
fn a_name_that_is_near_nothing_gets_the_list_and_no_guess() {
    let message =
        with_files(&format!("model.builtin = '{}'", "z".repeat(5000)), &[]).err().unwrap();
    assert!(message.contains("there are baird, ") && message.len() < 1000, "{message}");
}
