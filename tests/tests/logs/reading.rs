//! Logs as people write them.

use meanpath_tests::edited;

use super::*;

const TD: &str = "name = 'td', lambda = 0.5, step = { scale = 20, offset = 1000 }";

fn limit(table: &str, sections: &str) -> Vec<f64> {
    analysis(table, sections, TD).limit.unwrap()
}

#[test]
fn the_same_steps_give_the_same_limit_however_they_are_written() {
    let (steps, sections) = (sample(), off_policy());
    let written = |header: &str, row: &dyn Fn(usize, &Step) -> String| {
        let rows: String = steps.iter().enumerate().map(|(place, step)| row(place, step)).collect();
        format!("{header}\n{rows}")
    };
    let stops = |step: &Step| step.terminated || step.truncated;
    let episode = |place: usize| steps[..place].iter().filter(|step| stops(step)).count();
    let common = |step: &Step, first: usize| {
        let Step { state, action, reward, next, .. } = step;
        format!(
            "{},{},{reward},{},{}",
            state + first,
            action + first,
            next + first,
            BEHAVIOR[*action]
        )
    };
    let by_episode = written("s,a,r,sp,p,terminated,episode", &|place, step| {
        format!("{},{},run {}\n", common(step, 0), step.terminated, episode(place))
    });
    // As from a vector environment: the first step of every episode, and then the second.
    let age = |place: usize| steps[..place].iter().rev().take_while(|step| !stops(step)).count();
    let mut in_turns = Vec::from_iter(by_episode.lines().enumerate());
    in_turns.sort_by_key(|(line, _)| line.checked_sub(1).map(age));
    for table in [
        written("s,a,r,sp,p,done,timeout", &|_, step| {
            format!("{},{},{}\n", common(step, 0), stops(step), step.truncated)
        }),
        written("s,a,r,sp,p,done,terminal", &|_, step| {
            format!("{},{},{}\n", common(step, 1), stops(step), step.terminated)
        }),
        csv(&steps).replace(',', ";").replace('.', ",").replace('\n', "\r\n"),
        Vec::from_iter(in_turns.into_iter().map(|(_, line)| line)).join("\n"),
        by_episode.clone(),
    ] {
        meanpath_tests::assert_close(
            &limit(&table, &sections),
            &limit(&csv(&steps), &sections),
            1e-12,
        );
    }
}

#[test]
fn the_features_and_the_target_tell_of_states_and_actions_that_the_log_never_shows() {
    let table = format!("s,a,r,sp\n{}", "1,0,1,1\n".repeat(200));
    let found = analysis(
        &table,
        "features.states = [[9], [2], [9]]\npolicy.target = [[1, 0], [0.5, 0.5], [1, 0]]",
        TD,
    );
    meanpath_tests::assert_close(&found.limit.unwrap(), &[5.0], 1e-10);
    assert_eq!(found.log.unwrap().unseen_pairs, [(1, 1)]);
    assert_eq!(limit(&table, "model.states = 4").len(), 4);
}

#[test]
fn mistakes_are_named_with_their_place() {
    let table =
        "state,action,reward,next_state,terminated,probability\n0,0,1,1,0,0.5\n1,1,2,0,1,0.25\n";
    let refusal = |table: &str, sections: &str, algorithm: &str| {
        on_table(table, sections, algorithm).err().expect(table).to_string()
    };
    for (from, to, words) in [
        ("terminated", "done", ["`terminated`", "`truncated`"]),
        ("0.25", "-1.39", ["line 3", "logarithm"]),
        ("1,1,2", "1,1,", ["line 3", "reward"]),
        ("0,1,0.25", "0,maybe,0.25", ["line 3", "maybe"]),
        ("next_state", "after", ["no column", "next_state"]),
    ] {
        words
            .iter()
            .for_each(|words| assert_says(&refusal(&edited(table, from, to), "", TD), words));
    }
    for (sections, algorithm, words) in [
        ("policy.behavior = 'uniform'", TD, "takes no `behavior`"),
        ("model.start = 0", TD, "takes no `start`"),
        ("simulation.episodes = 5", TD, "counts `steps`"),
        ("", "name = 'sarsa', step = 0.1", "expected-sarsa"),
        ("", "name = 'q-learning', step = 0.1, exploration = { epsilon = 0.1 }", "have been taken"),
    ] {
        assert_says(&refusal(table, sections, algorithm), words);
    }

    let arrays = "model = { discount = 0.9, log = { features = [[1], [2]], next_features = [[2], [3]], rewards = [0, 1] } }";
    for (from, to, words) in [
        ("rewards", "done = [0, 1], rewards", "`truncated`"),
        ("[[2], [3]]", "[[2]]", "each of the 2 rewards"),
        ("[[2], [3]]", "[[2, 0], [3, 0]]", "where `features` has 1"),
        ("rewards", "truncated = [0, 2], rewards", "row 1"),
        ("rewards", "target_probabilities = [1, 1], rewards", "behavior's"),
    ] {
        let text = format!("{}\nalgorithm = [{{ {TD} }}]", edited(arrays, from, to));
        assert_says(&Experiment::new(&Source::inline(text)).err().expect(to).to_string(), words);
    }
}

#[test]
fn the_end_of_an_episode_may_be_written_in_several_ways() {
    let ending_in =
        |end: &str| format!("s,r,sp,terminated\n{}", format!("1,1,0,0\n0,2,{end},1\n").repeat(20));
    for end in ["-1", "", "0"] {
        meanpath_tests::assert_close(&limit(&ending_in(end), ""), &[2.0, 2.8], 1e-12);
    }
    let going_on = format!("s,r,sp\n{}", "1,1,0\n0,2,2\n2,5,1\n".repeat(20));
    meanpath_tests::assert_close(
        &limit(&going_on, "model.terminal = [2]"),
        &[2.0, 2.8, 0.0],
        1e-12,
    );

    for (sections, words) in [
        ("model.states = 1", "take 2 states, not 1"),
        ("policy.target = [[1, 0], [0, 1]]", "no column `action`"),
    ] {
        assert_says(&on_table(&ending_in("0"), sections, TD).err().unwrap().to_string(), words);
    }
}

#[test]
fn what_few_rows_tell_is_not_taken_for_certain() {
    let table = format!("s,r,sp,terminated\n{}1,3.7,0,1\n", "0,0,0,1\n0,1,0,1\n".repeat(10));
    let results = on_table(&table, "", TD).unwrap().check().unwrap();
    let intervals = results.cases[0].analysis.as_ref().unwrap().limit_interval.clone().unwrap();
    assert!(0.2 < intervals[0][0] && intervals[0][1] < 0.8, "{intervals:?}");
    assert_eq!(intervals[1], [f64::NEG_INFINITY, f64::INFINITY]);
    assert_eq!(Results::from_json(&results.to_json().unwrap()).unwrap(), results);

    let table = format!("s,a,r,sp,p\n{}0,1,1,0,0.5\n", "0,0,0,0,0.5\n".repeat(600));
    let found = analysis(&table, "policy.target = [1]", "name = 'td', step = { scale = 1 }");
    assert_eq!(found.verdict, Verdict::Undecided);
    assert_says(&found.sentence, "only 1 of the target");
}
