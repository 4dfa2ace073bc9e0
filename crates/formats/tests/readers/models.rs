//! Whole models.

use meanpath_formats::*;
use meanpath_markov::{Draft, Mdp, Names, Row, Start, published};
use proptest::prelude::*;
use serde_json::json;

use crate::saving::{cells, doubles, in_every_way, npy, npz, workbook, workbook_parts, zipped};
use crate::{assert_refused, file, input, load};

fn table(text: &str) -> Result<Mdp, String> {
    load("m.csv", text, Options::default())
}

/// A random model with 5 states and 2 actions, and the same in each format.
fn in_every_format(seed: u64) -> (Mdp, Vec<(&'static str, Vec<u8>)>) {
    let mut rows = published::garnet(5, 2, 3, seed).unwrap().rows;
    rows.sort_by_key(|row| (row.state, row.action, row.next));
    rows.iter_mut().for_each(|row| row.reward = f64::from(row.state) - 0.5 * f64::from(row.action));
    let lines = rows
        .iter()
        .map(|r| format!("{},{},{},{},{}\n", r.state, r.action, r.next, r.probability, r.reward));
    let csv = format!("state,action,next_state,probability,reward\n{}", lines.collect::<String>());
    let outcomes = |s, a| {
        rows.iter()
            .filter(move |r| (r.state, r.action) == (s, a))
            .map(|r| json!([r.probability, r.next, r.reward, false]))
    };
    let actions = |s| json!({"1": outcomes(s, 1).collect::<Vec<_>>(), "0": outcomes(s, 0).collect::<Vec<_>>()});
    let gymnasium: serde_json::Map<_, _> =
        (0..5).rev().map(|s| (s.to_string(), actions(s))).collect();
    let arrays = |shape: [usize; 3], fortran, position: fn(&Row) -> u32| {
        let array = |value: fn(&Row) -> f64| {
            let mut values = [0.0; 50];
            rows.iter().for_each(|row| values[position(row) as usize] = value(row));
            npy("<f8", fortran, &shape, &values.map(f64::to_le_bytes).concat())
        };
        npz(&[("P", array(|row| row.probability)), ("R", array(|row| row.reward))])
    };
    // QuantEcon's pairs, last first.
    let (mut by_pair, mut rewards) = ([0.0; 50], [0.0; 10]);
    for row in &rows {
        let pair = (9 - 2 * row.state - row.action) as usize;
        (by_pair[pair * 5 + row.next as usize], rewards[pair]) = (row.probability, row.reward);
    }
    let pairs = npz(&[
        ("Q", doubles(&[10, 5], &by_pair)),
        ("R", doubles(&[10], &rewards)),
        ("s_indices", npy("|u1", false, &[10], &[4, 4, 3, 3, 2, 2, 1, 1, 0, 0])),
        ("a_indices", npy("|u1", false, &[10], &[1, 0, 1, 0, 1, 0, 1, 0, 1, 0])),
    ]);
    let gymnasium = json!({ "P": gymnasium, "initial_state_distrib": [1, 0, 0, 0, 0] });
    let files = vec![
        ("m.npz", pairs),
        ("m.npz", arrays([5, 5, 2], false, |r| r.state * 10 + r.next * 2 + r.action)),
        ("m.xlsx", workbook(&[("Model", &cells(&csv))])),
        ("m.tsv", csv.replace(',', "\t").into_bytes()),
        ("m.csv", csv.replace(',', ";").replace('.', ",").into_bytes()),
        ("m.CSV", csv.into_bytes()),
        ("m.json", serde_json::to_vec(&gymnasium).unwrap()),
        ("m.npz", arrays([5, 2, 5], false, |r| r.state * 10 + r.action * 5 + r.next)),
        ("m.npz", arrays([2, 5, 5], false, |r| r.action * 25 + r.state * 5 + r.next)),
        ("m.npz", arrays([5, 2, 5], true, |r| r.state + r.action * 5 + r.next * 10)),
    ];
    (Draft::new(rows, 1.0).build().unwrap(), files)
}

const CLEAN: &str =
    "state,action,next_state,probability,reward\n0,0,0,0.25,1.5\n0,0,1,0.75,-2\n1,0,0,1,0\n";

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    let named = "state,action,next_state,probability,reward,done\nlow,go,low,1/4,1.5,False\nlow,go,high,0.75,-2,True\nhigh,go,low,1,0,False";
    for text in [CLEAN, named] {
        for (way, (name, held)) in in_every_way(&cells(text)).iter().enumerate() {
            let model = read_model(input(name, held), Options::default());
            let mdp =
                model.map_err(|error| error.to_string()).map(|model| model.draft.build().unwrap());
            assert_eq!(mdp, Ok(table(text).unwrap()), "way {way} of\n{text}");
        }
    }
    let body = CLEAN.split_once('\n').unwrap().1;
    for text in [
        format!(" STATE , \"Action\",Next State,Probability,Reward (USD)\n{body}"),
        format!("# {}", CLEAN.replace(',', " ")),
        format!("s,a,s',p,r\n{body}"),
        ",reward,probability,idstateto,idaction,idstatefrom\n0,1.5,0.25,0.0,0,0\n1,-2,75%,1.0,0,0\n2,0,1,0.0,0,1\n".into(),
        "from,to,p,reward\n0,0,0.25,1.5\n0,1,0.75,-2\nfrom,to,p,reward\n1,0,1,0\n".into(),
    ] {
        assert_eq!(table(&text), Ok(table(CLEAN).unwrap()), "{text}");
    }
}

#[test]
fn numbers_count_from_the_least_of_0_and_1_and_names_have_the_order_that_is_listed() {
    let from_one =
        "state,action,next_state,probability,reward\n1,1,1,0.25,1.5\n1,1,2,0.75,-2\n2,1,1,1,0\n";
    let mdp = table(from_one).unwrap();
    assert_eq!(mdp.all_outcomes(), table(CLEAN).unwrap().all_outcomes());
    assert_eq!(mdp.names().pair(1, 0), "action 1 in state 2");

    let named =
        file("state,action,next_state,probability,reward\nworn,fix,good,1,-1\ngood,run,worn,1,1\n");
    let listing = |states: &[&str]| {
        let names =
            Names { states: states.iter().map(|&name| name.into()).collect(), actions: Vec::new() };
        read_model(input("m.csv", &named), Options { names, ..Options::default() })
            .map_err(|e| e.to_string())
    };
    assert!(!listing(&[]).unwrap().orders_states);
    let listed = listing(&["good", "worn"]).unwrap();
    assert!(listed.orders_states && !listed.orders_actions && listed.draft.rows[0].state == 1);
    assert_refused(listing(&["good"]), "line 2: the state `worn` is not among `states`");
}

#[test]
fn a_slip_in_a_name_makes_no_new_state_or_action() {
    let with = |row: &str| {
        table(&format!(
            "state,action,next_state,probability,reward\ngood,run,café,1,1\ncafé,run,good,1,0\n{row},1,0"
        ))
    };
    for (row, words) in [
        ("good,fix,Good", "line 4: the state `Good` may be a slip for `good`"),
        ("Good,fix,good", "`Good` may be a slip for `good`"),
        ("good,fix,good.", "`good.` may be a slip"),
        ("good,fix,godo", "`godo` may be a slip"),
        ("good,Run,good", "the action `Run` may be a slip for `run`"),
    ] {
        assert_refused(with(row), words);
    }
    assert_eq!(with("good,fix,cafe\u{301}").unwrap().states(), 2);
    assert!(with("good,fix,gold").unwrap().is_terminal(2));
}

#[test]
fn a_square_matrix_is_a_chain_in_any_format() {
    let sparse = |format: &str, parts: [(&'static str, &[u8]); 2], data: &[f64]| {
        let mut members = vec![
            ("format", npy("|S3", false, &[], format.as_bytes())),
            ("shape", npy("|u1", false, &[2], &[2, 2])),
            ("data", doubles(&[3], data)),
        ];
        members.extend(
            parts.map(|(key, numbers)| (key, npy("|u1", false, &[numbers.len()], numbers))),
        );
        npz(&members)
    };
    let csr = sparse("csr", [("indptr", &[0, 2, 3]), ("indices", &[0, 1, 0])], &[0.25, 0.75, 1.0]);
    let expected = table("s,sp,p,r\n0,0,0.25,0\n0,1,0.75,0\n1,0,1,0").unwrap();
    for (name, bytes) in [
        ("m.csv", b"1/4,3/4\n1,0".to_vec()),
        ("m.npy", doubles(&[2, 2], &[0.25, 0.75, 1.0, 0.0])),
        ("m.npz", csr.clone()),
        (
            "m.npz",
            sparse("csc", [("indptr", &[0, 2, 3]), ("indices", &[0, 1, 0])], &[0.25, 1.0, 0.75]),
        ),
        ("m.npz", sparse("coo", [("row", &[1, 0, 0]), ("col", &[0, 0, 1])], &[1.0, 0.25, 0.75])),
    ] {
        assert_eq!(load(name, bytes, Options::default()).as_ref(), Ok(&expected), "{name}");
    }
    assert_refused(load("m.npz:data", csr, Options::default()), "name the file alone");
    let beyond = sparse("coo", [("row", &[1, 0, 2]), ("col", &[0, 0, 1])], &[1.0; 3]);
    assert_refused(load("m.npz", beyond, Options::default()), "do not fit together");
}

#[test]
fn a_faulty_table_is_refused_with_its_line_and_its_cause() {
    let many =
        "idstatefrom,idaction,idstateto,idoutcome,probability,reward\n0,0,0,0,1,5\n0,0,0,1,1,7\n";
    for (text, words) in [
        (
            CLEAN.replace("0.75", "x").replace('\n', "\r\n\r\n"),
            "line 5: column `probability`: `x` is not a number",
        ),
        (CLEAN.replace("0.75", "0,75"), "line 3: the row has 6 cells"),
        (
            CLEAN.replace("1,0,0", "1,0,99999999999999999999"),
            "99999999999999999999 is past the limit",
        ),
        (CLEAN.replace("reward", "cost"), "no column for reward"),
        (CLEAN.replace("\n1,0,0,1,", "\nlow,0,0,0.9,"), "action 0 in state \"low\" sum to 0.9"),
        ("state,move,next_state,p,r\n0,up,0,1,1\n0,down,0,1,2".into(), "no column for action"),
        (many.into(), "idoutcome holds 2 whole models"),
    ] {
        let message = table(&text).unwrap_err();
        assert!(message.contains(words), "{message}");
    }
    let second = load("m.csv", many, Options { idoutcome: Some(1), ..Options::default() }).unwrap();
    assert_eq!(second.outcomes(0, 0)[0].reward, 7.0);
}

#[test]
fn the_end_of_an_episode_belongs_to_the_outcome() {
    let table = r#"{"0": {"0": [[0.5, -1, 1, true], [0.5, 1, 2, false], [0.0, 0, 9, false]]}, "1": [[[1.0, "1", 3, "False"]]]}"#;
    assert_eq!(model_from_gymnasium(table).unwrap().draft.start, Start::Unknown);
    assert_refused(load("m.json", table, Options::default()), "give a `start`");
    let mdp =
        load("m.json", format!(r#"{{"P": {table}, "isd": [0.25, 0.75]}}"#), Options::default())
            .unwrap();
    assert_eq!(mdp.start(), [0.25, 0.75]);
    assert_eq!(
        mdp.all_outcomes().iter().map(|k| (k.reward, k.ends)).collect::<Vec<_>>(),
        [(1.0, true), (2.0, false), (3.0, false)]
    );
}

#[test]
fn arrays_leave_out_missing_actions_and_refuse_what_is_unclear_or_unsafe() {
    let p = npy("|u1", false, &[2, 2, 2], &[0, 1, 0, 0, 1, 0, 0, 1]);
    let r = npy(
        ">f4",
        false,
        &[2, 2],
        &[1.0, 2.0, f32::NEG_INFINITY, 4.0].map(f32::to_be_bytes).concat(),
    );
    let with = |p: &[u8], axes| {
        load(
            "m.npz",
            npz(&[("P", p.to_vec()), ("R", r.clone())]),
            Options { axes, ..Options::default() },
        )
    };
    let mdp = with(&p, Some(Axes::StateFirst)).unwrap();
    assert_eq!([0, 1].map(|state| mdp.available(state).collect::<Vec<_>>()), [[0], [1]]);
    assert!(with(&p, None).unwrap_err().contains("action-first"));
    assert!(with(&npy("|O", false, &[2], b"..."), None).unwrap_err().contains("pickled"));
    assert!(
        with(&npy("<f8", false, &[100_000, 4, 100_000], &[]), None)
            .unwrap_err()
            .contains("[100000, 4, 100000]")
    );
    assert!(with(&npy("<f8", false, &[usize::MAX; 3], &[]), None).unwrap_err().contains("4 GB"));
}

#[test]
fn a_file_of_the_wrong_kind_is_refused_in_plain_words() {
    for (name, words) in [
        ("m.npz", "it is not an .npz archive"),
        ("m.xlsx", "it is not an .xlsx workbook"),
        ("m.npy", "it is not in NumPy's .npy format"),
        ("m.json", "it stops being JSON at line 1"),
        ("m.xls", "its extension names no format"),
    ] {
        assert_refused(load(name, CLEAN, Options::default()), words);
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(100))]

    #[test]
    fn a_random_model_reads_back_from_every_format(seed: u64) {
        let (mdp, files) = in_every_format(seed);
        for (name, bytes) in files {
            prop_assert_eq!(&load(name, bytes, Options::default()).unwrap(), &mdp);
        }
    }

    #[test]
    fn no_reader_panics_on_a_damaged_file(edits in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..5)) {
        let damaged = |mut bytes: Vec<u8>| {
            for (place, byte) in &edits {
                let at = place.index(bytes.len());
                bytes[at] = if byte % 2 == 0 { *byte } else { b"09,;\n\"-. [(#"[usize::from(*byte) % 12] };
            }
            bytes
        };
        let mut files = in_every_format(0).1;
        files.push(("x.npy", npy("<i2", true, &[2, 3], &[1; 12])));
        files.push(("x.csv", b",a,b\n0,0.5,1\n1,0,2\n2,3,-4\n".to_vec()));
        files.push(("x.csv", b"s,a\n0,1\n1,0\n2,1\n".to_vec()));
        let mut files: Vec<_> = files.into_iter().map(|(name, bytes)| (name, damaged(bytes))).collect();
        // A checksum would hide damage to the archive from the reader of its parts.
        let mut parts = workbook_parts(&[("Model", &cells(CLEAN))]);
        parts[0].1 = damaged(parts[0].1.clone());
        files.push(("m.xlsx", zipped(&parts)));
        let (states, actions) = (Labels::numbered("state", 3), Labels::numbered("action", 2));
        for (name, bytes) in files {
            let held = file(bytes);
            let matrix = |rows, columns| read_matrix(input(name, &held), rows, columns, &Choices::default()).map(drop);
            let results = [
                read_model(input(name, &held), Options::default()).map(|model| drop(model.draft.build())),
                read_array(input(name, &held)).map(drop),
                matrix(Rows::Of(states), Columns::Features),
                matrix(Rows::Of(states), Columns::One),
                matrix(Rows::Of(states), Columns::Policy(actions)),
                matrix(Rows::Pairs(states, actions), Columns::Features),
            ];
            prop_assert!(results.into_iter().filter_map(Result::err).all(|error| error.path.ends_with(name)));
        }
    }
}
