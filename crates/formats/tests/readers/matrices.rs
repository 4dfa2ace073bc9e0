//! Features, policies and lists as tables.

use meanpath_formats::*;

use crate::saving::{cells, frame, in_every_way, workbook};
use crate::{assert_refused, file, input};

fn names(names: &[&str]) -> Vec<String> {
    names.iter().map(|&name| name.to_owned()).collect()
}

/// Names that were met in a table of transitions.
fn unordered<'a>(noun: &'static str, names: &'a [String]) -> Labels<'a> {
    Labels { noun, count: names.len(), names, is_ordered: false }
}

fn three() -> Rows<'static> {
    Rows::Of(Labels::numbered("state", 3))
}

fn read(text: &str, rows: Rows<'_>, columns: Columns<'_>) -> Result<Matrix, String> {
    read_matrix(input("x.csv", &file(text)), rows, columns, &Choices::default())
        .map_err(|e| e.to_string())
}

fn array(width: usize, values: &[f64]) -> Array {
    Array::dense(vec![values.len() / width, width], values.iter().copied()).unwrap()
}

#[track_caller]
fn assert_read_in_every_way(text: &str, rows: Rows<'_>, columns: Columns<'_>, expected: &Array) {
    for (way, (name, held)) in in_every_way(&cells(text)).iter().enumerate() {
        let found = read_matrix(input(name, held), rows, columns, &Choices::default());
        assert_eq!(
            found.as_ref().map(|matrix| &matrix.array),
            Ok(expected),
            "way {way} of\n{text}"
        );
    }
}

#[test]
fn features_read_the_same_however_they_were_saved() {
    let expected = array(3, &[0.5, 1.0, 7.0, 0.25, 0.0, 8.0, 3.0, 1.0, -4.5]);
    for text in [
        "a,b,c\n0.5,1,7\n0.25,0,8\n3,1,-4.5",
        "a,b,c\n1/2,True,7\n1/4,False,8\n3,True,-9/2",
        "s,a,b,c\n2,3,1,-4.5\n0,0.5,1,7\n1,0.25,0,8",
        "a,b,c,state\n3,1,-4.5,3\n0.5,1,7,1\n0.25,0,8,2",
        "cell,a,b,c\ns2,3,1,-4.5\ns0,0.5,1,7\ns1,0.25,0,8",
    ] {
        assert_read_in_every_way(text, three(), Columns::Features, &expected);
    }
    let states = names(&["low", "mid", "high"]);
    let named = "level,a,b,c\nhigh,3,1,-4.5\nLow,0.5,1,7\nmid,0.25,0,8";
    assert_read_in_every_way(
        named,
        Rows::Of(unordered("state", &states)),
        Columns::Features,
        &expected,
    );
}

#[test]
fn features_need_no_header_and_may_have_numbers_for_one() {
    for text in [
        "0.5,1\n0,2\n3,-4\n",
        "0,1\n0.5,1\n0,2\n3,-4\n",
        ",0,1\n2,3,-4\n0,0.5,1\n1,0,2\n",
        "state,0.1,0.9\n0,0.5,1\n1,0,2\n2,3,-4\n",
        "\"\",\"V1\",\"V2\"\n\"1\",0.5,1\n\"2\",0,2\n\"3\",3,-4\n",
        "name,x,y\nA,0.5,1\nB,0,2\nC,3,-4\n",
        "# the features of my model\n5.0e-01 1.0e+00\n0  2\n3 -4\n",
        "# state features\n0.5 1\n0 2\n3 -4\n",
        "s,c\n0.5,1\n0,2\n3,-4\n",
    ] {
        let found = read(text, three(), Columns::Features).map(|matrix| matrix.array);
        assert_eq!(found, Ok(array(2, &[0.5, 1.0, 0.0, 2.0, 3.0, -4.0])), "{text}");
    }
}

#[test]
fn the_account_says_what_was_taken() {
    let account = |text| read(text, three(), Columns::Features).unwrap().account;
    assert_eq!(account("s,a,b\n2,1,2\n0,3,4\n1,5,6"), "2 features: a, b; rows matched by `s`");
    assert_eq!(
        account(",state,position\n7,0,0\n8,1,1\n9,2,2"),
        "1 feature: position; rows matched by `state`; left out: column 1"
    );
}

#[test]
fn a_column_that_may_be_labels_or_values_is_refused_until_a_key_settles_it() {
    let text = "cell,x\n2,0.5\n0,0.7\n1,0.1\n";
    assert_refused(
        read(text, three(), Columns::Features),
        "index = \"cell\" } for labels, or { table = …, index = false }",
    );
    let settled = |index: Option<Vec<Pick>>, columns: Option<Vec<Pick>>| {
        let choices = Choices { index, columns };
        read_matrix(input("x.csv", &file(text)), three(), Columns::Features, &choices)
            .unwrap()
            .array
    };
    assert_eq!(settled(Some(vec![Pick::Heading("cell".into())]), None), array(1, &[0.7, 0.1, 0.5]));
    assert_eq!(settled(Some(Vec::new()), None), array(2, &[2.0, 0.5, 0.0, 0.7, 1.0, 0.1]));
    assert_eq!(settled(Some(Vec::new()), Some(vec![Pick::Number(2)])), array(1, &[0.5, 0.7, 0.1]));

    let indexed = Held::Frame(Frame { index_columns: 1, ..frame(&cells(text)) });
    let found =
        read_matrix(input("frame", &indexed), three(), Columns::Features, &Choices::default());
    assert_eq!(found.unwrap().array, array(1, &[0.7, 0.1, 0.5]));
}

#[test]
fn settling_one_doubt_does_not_hide_another() {
    let with = |text: &str, index: Option<Vec<Pick>>, columns: Option<Vec<Pick>>| {
        let found = read_matrix(
            input("x.csv", &file(text)),
            three(),
            Columns::Features,
            &Choices { index, columns },
        );
        found.map(|matrix| matrix.array).map_err(|error| error.to_string())
    };
    let pick = |heading: &str| Some(vec![Pick::Heading(heading.into())]);
    let text = ",cell,x\n0,2,0.5\n1,0,0.7\n2,1,0.1";
    assert_eq!(with(text, pick("cell"), None), Ok(array(1, &[0.7, 0.1, 0.5])));
    assert_refused(with(text, None, pick("x")), "Add index = \"cell\"");
    assert_refused(
        with("cell,x,remark\n2,5,u\n0,7,v\n1,1,v", None, None),
        "`cell` counts the states off",
    );
    assert_eq!(with("state,s\n2,0\n0,1\n1,1", None, None), Ok(array(1, &[1.0, 1.0, 0.0])));

    assert_eq!(with("x\n0,5\n0,2\n0,7", None, pick("x")), Ok(array(1, &[0.5, 0.2, 0.7])));
    assert_eq!(
        with("Features\n1,0\n0,1\n1,1", None, None),
        Ok(array(2, &[1.0, 0.0, 0.0, 1.0, 1.0, 1.0]))
    );

    let tens = names(&["10", "20", "30"]);
    let listed = Rows::Of(Labels { is_ordered: true, ..unordered("state", &tens) });
    assert_refused(
        read("cell,x\n30,1\n10,2\n20,3", listed, Columns::Features),
        "`cell` counts the states off",
    );
}

#[test]
fn features_are_never_dropped_invented_or_misplaced() {
    for (text, words) in [
        ("0.0e0,0.5\n1.0e0,0.7\n2.0e0,0.1", "column 1 counts the states off"),
        (",no,x\n0,1,0.5\n1,2,0.7\n2,3,0.1", "`no` counts the states off"),
        ("# state features\n1 0\n0 1\n2 2", "only a comment says that `state` labels the rows"),
        (",x\n\"(1, 0)\",5\n\"(0, 0)\",6\n\"(0, 1)\",7", "name no state, and are out of order"),
        ("color,x\nred,1\nblue,2\nred,3", "`color` holds text such as `red`"),
        ("width,x\n1m,1\n2m,2\n3m,3", "`width` holds text such as `1m`"),
        ("a,b\n#DIV/0!,1\n2,2\n3,4", "line 2: `a`: `#DIV/0!` is not a number"),
        ("a,b\n0.5,1\noops,2\n3,4", "line 3: `a`: `oops` is not a number"),
        ("a,b\n0,5,1,5\n0,25,2,5\n3,5,4,5", "4 cells under a header of 2; a decimal comma"),
        ("x\n0,5\n0,25\n1,75", "`0,5` may be one number or two"),
        (",x\n0.1,1\n0.2,2\n0.3,3", "the model has no state `0.1`"),
        ("state,x\n0,1\n1,2\n1,3", "line 4: this row has the labels of row 3"),
        ("state,x\n0,1\n1,2\n7,3", "line 4: `state`: the model has no state `7`"),
        (",index,x\n1,2,5\n0,0,6\n2,1,7", "both column 1 and `index` may label the rows"),
        ("a,b\n1.5,2\n3,4\n5,6\n9,12", "expected 3 rows of numbers, one for each state, found 4"),
        ("a,b\n1.5,2\n3,4\n5,6\nTotal,12", "found 4"),
    ] {
        assert_refused(read(text, three(), Columns::Features), words);
    }
    let two = Rows::Of(Labels::numbered("state", 2));
    assert_refused(
        read("cell,x\n2,0.5\n1,0.7", two, Columns::Features),
        "`cell` counts the states off",
    );
    assert!(read("1,0\n0,1", two, Columns::Features).is_ok());
    let long = format!("a\n1\n2\n{}", "x".repeat(5000));
    assert!(read(&long, three(), Columns::Features).unwrap_err().len() < 200);

    let states = names(&["low", "mid", "high"]);
    let named = Rows::Of(unordered("state", &states));
    for text in ["x\n5\n6\n7", ",x\n0,5\n1,6\n2,7", "state,x\n2,5\n1,6\n0,7"] {
        assert_refused(
            read(text, named, Columns::Features),
            "states = [\"low\", \"mid\", \"high\"]",
        );
    }
    assert_refused(
        read("low,5\nmdi,6\nhigh,7", named, Columns::Features),
        "line 2: column 1: the model has no state `mdi`",
    );

    let twice = file(workbook(&[("Old", &cells("1\n2\n3")), ("New", &cells("4\n5\n6"))]));
    let found =
        read_matrix(input("x.xlsx", &twice), three(), Columns::Features, &Choices::default());
    assert_refused(found.map_err(|error| error.to_string()), "any of the sheets Old, New");
}

#[test]
fn features_of_pairs_are_matched_by_state_and_action() {
    let pairs = Rows::Pairs(Labels::numbered("state", 2), Labels::numbered("action", 2));
    let expected = array(2, &[0.5, 5.0, 1.5, 6.0, 2.5, 7.0, 3.5, 8.0]);
    let by_action = "0,0,0.5,5\n1,0,2.5,7\n0,1,1.5,6\n1,1,3.5,8";
    for header in ["s,a,x,y", "state,action,x,y"] {
        assert_read_in_every_way(
            &format!("{header}\n{by_action}"),
            pairs,
            Columns::Features,
            &expected,
        );
    }
    assert_eq!(
        read(&format!(",,x,y\n{by_action}"), pairs, Columns::Features).unwrap().array,
        expected
    );
    let whole = read("state,action,a\n0,0,5\n1,0,7\n0,1,6\n1,1,8", pairs, Columns::Features);
    assert_eq!(whole.unwrap().array, array(1, &[5.0, 6.0, 7.0, 8.0]));
    assert_refused(read(by_action, pairs, Columns::Features), "index = [1, 2]");
}

#[test]
fn a_policy_reads_the_same_however_it_was_saved() {
    let (states, actions) = (names(&["low", "mid", "high"]), names(&["wait", "search"]));
    let named =
        (Rows::Of(unordered("state", &states)), Columns::Policy(unordered("action", &actions)));
    let numbered = (three(), Columns::Policy(Labels::numbered("action", 2)));
    let mixed = array(2, &[0.25, 0.75, 1.0, 0.0, 0.5, 0.5]);
    let sure = array(2, &[0.0, 1.0, 1.0, 0.0, 0.0, 1.0]);
    for (text, (rows, columns), expected) in [
        ("state,search,wait\nhigh,0.5,0.5\nlow,0.75,0.25\nmid,0,1", named, &mixed),
        ("state,p_search,p_wait\nhigh,1/2,1/2\nlow,75%,25%\nmid,0,1", named, &mixed),
        (
            "state,action,probability\nlow,wait,0.25\nlow,search,0.75\nmid,wait,1\nmid,search,0\nhigh,search,0.5\nhigh,wait,0.5",
            named,
            &mixed,
        ),
        ("s,a1,a0\n2,0.5,0.5\n0,0.75,0.25\n1,0,1", numbered, &mixed),
        ("state,left,right,remark\n0,0.25,0.75,new\n1,1,0,old\n2,0.5,0.5,old", numbered, &mixed),
        ("state,action,remark\nhigh,search,new\nlow,search,old\nmid,wait,old", named, &sure),
        ("state,action,remark\n2,1,new\n0,1,old\n1,0,old", numbered, &sure),
    ] {
        assert_read_in_every_way(text, rows, columns, expected);
    }
    for (text, (rows, columns)) in [
        ("1\n0\n1", numbered),
        ("0,1\n1,0\n0,1", numbered),
        ("state,1,0\n0,1,0\n1,0,1\n2,1,0", numbered),
        ("action,1,0\nstate,,\n2,1,0\n0,1,0\n1,0,1", numbered),
        ("state,action_1_prob,action_0_prob\n0,1,0\n1,0,1\n2,1,0", numbered),
        ("cell,action\n2,1\n0,1\n1,0", numbered),
        ("cell,1,0\n2,1,0\n0,1,0\n1,0,1", numbered),
        (" 1 0\n2 1 0\n0 1 0\n1 0 1", numbered),
        ("mid,wait\nlow,search\nhigh,search", named),
    ] {
        assert_eq!(
            read(text, rows, columns).map(|matrix| matrix.array).as_ref(),
            Ok(&sure),
            "{text}"
        );
    }
    for (text, words) in [
        ("state,x,y\nlow,1,0\nmid,1,0\nhigh,1,0", "actions = [\"wait\", \"search\"]"),
        ("state,wait,serch\nlow,1,0\nmid,1,0\nhigh,1,0", "the model has no action `serch`"),
        ("state,wait\nlow,0.5\nmid,1\nhigh,1", "the model has no action `0.5`"),
    ] {
        assert_refused(read(text, named.0, named.1), words);
    }
    let transposed = ",state0,state1,state2\naction0,0,0,1\naction1,1,0,0\naction2,0,1,0";
    assert_refused(
        read(transposed, three(), Columns::Policy(Labels::numbered("action", 3))),
        "transposed",
    );
}

#[test]
fn a_list_may_lie_along_a_column_or_a_row() {
    let states = names(&["low", "mid", "high"]);
    let rows = Rows::Of(Labels { is_ordered: true, ..unordered("state", &states) });
    for text in [
        "0.5\n0.25\n2\n",
        "0,5\n0,25\n2\n",
        "start\n0,5\n0,25\n2\n",
        "0.5,0.25,2\n",
        "0,1,2\n0.5,0.25,2\n",
        "high,low,mid\n2,0.5,0.25\n",
        ",0\n0,0.5\n1,0.25\n2,2\n",
        "0,0.5\n1,0.25\n2,2.0\n",
        "mid,0.25\nhigh,2\nlow,0.5\n",
    ] {
        let found = read(text, rows, Columns::One).map(|matrix| matrix.array);
        assert_eq!(found, Ok(array(1, &[0.5, 0.25, 2.0])), "{text}");
    }
}

#[test]
fn a_square_finds_its_own_size_and_names() {
    let square =
        |text: &str| read_square(input("x.csv", &file(text)), &Choices::default()).unwrap();
    let expected = array(3, &[0.0, 1.0, 0.0, 0.5, 0.0, 0.5, 0.25, 0.75, 0.0]);
    for text in [
        "0,1,0\n0.5,0,0.5\n0.25,0.75,0",
        "0,1,2\n0,1,0\n0.5,0,0.5\n0.25,0.75,0",
        ",0,1,2\n1,0.5,0,0.5\n0,0,1,0\n2,0.25,0.75,0",
    ] {
        let Square { matrix, names } = square(text);
        assert_eq!((&matrix.array, names.len()), (&expected, 0), "{text}");
    }
    for (text, states) in [
        ("from,sun,rain,fog\nsun,0,1,0\nrain,1/2,0,1/2\nfog,1/4,3/4,0", ["sun", "rain", "fog"]),
        (",V1,V2,V3\n1,0,1,0\n2,0.5,0,0.5\n3,0.25,0.75,0", ["1", "2", "3"]),
        (",1,2,3\n2,0.5,0,0.5\n1,0,1,0\n3,0.25,0.75,0", ["1", "2", "3"]),
    ] {
        let found = square(text);
        assert_eq!((&found.matrix.array, found.names), (&expected, names(&states)), "{text}");
    }
    let crossed =
        read_square(input("x.csv", &file(",rain,sun\nsun,0,1\nrain,1,0")), &Choices::default());
    assert_refused(crossed.map_err(|error| error.to_string()), "sort them alike");
}
