//! Every format against the model that was written in it, and against damage.
#![cfg(test)]

use std::io::Write;
use std::path::PathBuf;

use meanpath_formats::*;
use meanpath_markov::{Draft, Mdp, Row, published};
use proptest::prelude::*;
use serde_json::json;

fn saved(name: &str, bytes: impl AsRef<[u8]>) -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, bytes).unwrap();
    (folder, path)
}

fn load(name: &str, bytes: impl AsRef<[u8]>, options: Options) -> Result<Mdp, String> {
    let model = read_model(&saved(name, bytes).1, options).map_err(|error| error.to_string())?;
    model.draft.build().map_err(|error| error.to_string())
}

fn table(text: &str) -> Result<Mdp, String> {
    load("m.csv", text, Options::default())
}

fn npy(kind: &str, fortran: bool, shape: &[usize], data: &[u8]) -> Vec<u8> {
    let shape: String = shape.iter().map(|length| format!("{length}, ")).collect();
    let header = format!(
        "{{'descr': '{kind}', 'fortran_order': {}, 'shape': ({shape}), }}\n",
        if fortran { "True" } else { "False" }
    );
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data]
        .concat()
}

fn npz(arrays: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (key, bytes) in arrays {
        archive.start_file(format!("{key}.npy"), zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// A random model with 5 states and 2 actions, and the same in each format.
fn in_every_format(seed: u64) -> (Mdp, Vec<(&'static str, Vec<u8>)>) {
    let mut rows = published::garnet(5, 2, 3, seed).unwrap().rows;
    rows.sort_by_key(|row| (row.state, row.action, row.next));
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
    let files = vec![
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
    for text in [
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r"),
        format!("My model; second draft\n\n,,,,\n{CLEAN},,,,\n"),
        format!("sep=;\n{}", CLEAN.replace(',', ";").replace('.', ",")),
        format!(" STATE , \"Action\",Next State{}", CLEAN.strip_prefix("state,action,next_state").unwrap()),
        ",reward,probability,idstateto,idaction,idstatefrom\n0,1.5,0.25,0.0,0,0\n1,-2,75%,1.0,0,0\n2,0,1,0.0,0,1\n".into(),
    ] {
        assert_eq!(table(&text), table(CLEAN), "{text}");
    }
    let utf16: Vec<u8> =
        format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(load("m.txt", utf16, Options::default()).unwrap(), table(CLEAN).unwrap());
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
        (
            CLEAN.replace("0,0,1,", "0,0,Low,").replace("\n1,", "\nlow,"),
            "`Low` has no rows, but `low` has",
        ),
        (CLEAN.replace("\n1,0,0,1,", "\nlow,0,0,0.9,"), "action 0 in state \"low\" sum to 0.9"),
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
    let json = r#"{"0": {"0": [[0.5, 1, 1, true], [0.5, 1, 2, false], [0.0, 0, 9, false]]}, "1": [[[1.0, "1", 3, "False"]]]}"#;
    let mdp = load("m.json", json, Options::default()).unwrap();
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
            Options { axes, idoutcome: None },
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

fn matrix(text: &str, rows: Labels<'_>, columns: Option<Labels<'_>>) -> Result<Array, Fault> {
    read_matrix(&saved("x.csv", text).1, rows, columns).map_err(|error| error.fault)
}

#[test]
fn a_matrix_reads_the_same_however_it_was_saved() {
    let names = ["low", "mid", "high"].map(String::from);
    let rows = Labels { count: 3, names: &names };
    for text in [
        "0.5,1\n0,2\n3,-4\n",
        "Features\n\nx;y\n0,5;1\n;\n0;2\n3;-4\n",
        "0,1\n0.5,1\n0,2\n3,-4\n",
        ",0,1\n0,0.5,1\n1,0,2\n2,3,-4\n",
        "\"\",\"V1\",\"V2\"\n\"1\",0.5,1\n\"2\",0,2\n\"3\",3,-4\n",
        "state\tx\ty\nhigh\t3\t-4\nlow\t0.5\t1\nmid\t0\t2\n",
        "# x y\n5.0e-01 1.0e+00\n0  2\n3 -4\n",
    ] {
        assert_eq!(
            matrix(text, rows, None),
            Array::dense(vec![3, 2], [0.5, 1.0, 0.0, 2.0, 3.0, -4.0]),
            "{text}"
        );
    }
    for text in [
        "0.5\n0.25\n2\n",
        "0,5\n0,25\n2\n",
        "0.5,0.25,2\n",
        ",0\n0,0.5\n1,0.25\n2,2\n",
        "0,0.5\n1,0.25\n2,2.0\n",
    ] {
        assert_eq!(
            matrix(text, rows, Some(Labels::numbered(1))),
            Array::dense(vec![3, 1], [0.5, 0.25, 2.0]),
            "{text}"
        );
    }
    assert_eq!(
        matrix("high,low,mid\n1,0,0\n", Labels::numbered(1), Some(rows)),
        Array::dense(vec![1, 3], [0.0, 0.0, 1.0])
    );
    assert!(matches!(matrix("0,0.5\n1,0.7\n2,0.1\n", rows, None), Err(Fault::Ambiguous(_))));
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
        let mut files = in_every_format(0).1;
        files.push(("x.npy", npy("<i2", true, &[2, 3], &[1; 12])));
        files.push(("x.csv", b",a,b\n0,0.5,1\n1,0,2\n2,3,-4\n".to_vec()));
        for (name, mut bytes) in files {
            for (place, byte) in &edits {
                let at = place.index(bytes.len());
                bytes[at] = if byte % 2 == 0 { *byte } else { b"09,;\n\"-. [("[usize::from(*byte) % 11] };
            }
            let (_folder, path) = saved(name, bytes);
            let results = [
                read_model(&path, Options::default()).map(|model| drop(model.draft.build())),
                read_array(&path, Some("P")).map(drop),
                read_matrix(&path, Labels::numbered(3), None).map(drop),
            ];
            prop_assert!(results.into_iter().filter_map(Result::err).all(|error| error.path == path));
        }
    }
}
