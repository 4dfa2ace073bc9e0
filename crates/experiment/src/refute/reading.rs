//! Reading a file with a `[search]`.

use std::collections::BTreeMap;

use meanpath_sa::rule::{Rule, Setting, Successor};
use meanpath_sa::{Clock, Sampling, Schedule, Settings};
use meanpath_search::Space;

use super::Refutation;
use crate::experiment::{parse, tables_under};
use crate::file::{self, Algorithm, Context, Entry, Pinning, Problem, Swept, Table};
use crate::{Algorithms, Case, Error, Source};

const MOST_STATES: usize = 40;
const MOST_ACTIONS: usize = 8;
const MOST_FEATURES: usize = 20;
/// Without ends of episodes, a discount must stay below 1.
const LARGEST_DISCOUNT: f64 = 0.9999;

/// One algorithm, with one value for each setting.
pub(super) struct Suspect {
    pub(super) case: Case,
    pub(super) rule: Rule,
    pub(super) settings: Settings,
    pub(super) explores: bool,
    /// Whether the file says what its steps are.
    pub(super) has_steps: bool,
    /// Its table, line by line.
    pub(super) lines: Vec<String>,
}

pub(super) fn read(source: &Source, algorithms: &Algorithms) -> Result<Refutation, Error> {
    let (document, context) = (parse(source)?, Context::new(source));
    let root = context.table(document.get_ref());
    let title = root.get("title").as_ref().map(Entry::text).transpose()?.map(str::to_owned);
    if let Some(key) =
        ["model", "recursion", "features", "policy"].into_iter().find(|key| root.has(key))
    {
        return Err(root.error_at(key, format!("`refute` looks for the model, the features and the policies itself; put a [search] in place of [{key}]")));
    }
    let (section, tables) = (root.get("search"), tables_under(&root, "algorithm")?);
    root.finish()?;
    let section = section.ok_or_else(|| root.error("there is no [search]"))?.section("")?;
    let space = read_space(&section)?;
    if tables.is_empty() {
        return Err(Error::input("the search has no [[algorithm]]"));
    }

    // A rule does not depend on its model, but is read beside one.
    let stand_in = Source::inline(stand_in(&space));
    let (its_document, its_context) = (parse(&stand_in)?, Context::new(&stand_in));
    let its_root = its_context.table(its_document.get_ref());
    let model_table = its_root.required("model")?.section("")?;
    let model = file::read_model(&model_table, file::Beside::default())?;
    let (task, _) =
        file::read_task(Some(&its_root.required("policy")?.section("")?), &model, &model_table)?;
    let problem = Problem {
        model: &model,
        task: &task,
        written: None,
        features: &file::read_features(None, &model)?,
        has_behavior: true,
        counts_episodes: false,
        default_step: Schedule::new(1.0, 100.0, 1.0).ok(),
    };

    let mut suspects = Vec::new();
    for (position, table) in tables.iter().enumerate() {
        for Swept { value: (algorithm, label), parameters, trail } in
            table.sweep(1, |table| read_suspect(table, algorithms, problem, &space))?
        {
            let Algorithm { name, subject, settings, .. } = algorithm;
            let subject = subject.as_rule().ok_or_else(|| Error::failed("a model has rules"))?;
            if let Some(range) = trail.ranges.values().next() {
                return Err(Error::at(
                    source,
                    range.span.clone(),
                    "a search takes one value or a list, and no `between`",
                ));
            }
            let pinning =
                Pinning { text: source.text(), choices: &trail.choices, numbers: &BTreeMap::new() };
            let swept =
                parameters.into_iter().filter(|(key, (_, is_swept))| *is_swept && key != "name");
            suspects.push(Suspect {
                case: Case {
                    algorithm: name,
                    label,
                    table: position,
                    swept: swept.map(|(key, (value, _))| (key, value)).collect(),
                    ..Case::default()
                },
                explores: subject.acting.exploration.is_some(),
                has_steps: table.has("step") || !subject.rule.reads_step(),
                rule: subject.rule.clone(),
                settings,
                lines: pinning.assignments(table.as_parsed()),
            });
        }
    }
    Ok(Refutation { title, space, suspects, algorithms: algorithms.clone() })
}

fn read_space(table: &Table<'_>) -> Result<Space, Error> {
    let usual = Space::default();
    let count = |key: &str, most: usize, default: usize| {
        table.get(key).map_or(Ok(default), |entry| entry.count_in(1..=most))
    };
    let is_average = table
        .get("criterion")
        .map_or(Ok(false), |entry| entry.word(&[("discounted", false), ("average", true)]))?;
    let discount = match (table.get("discount"), is_average) {
        (Some(discount), true) => {
            return Err(discount
                .error("the average reward has no discount; give this or `criterion`, not both"));
        }
        (Some(discount), false) => discount.share()?.min(LARGEST_DISCOUNT),
        (None, true) => 1.0,
        (None, false) => usual.discount,
    };
    let features = match table.get("features") {
        Some(entry) if entry.as_text().is_some() => entry.word(&[("tabular", None)])?,
        Some(entry) => Some(entry.count_in(1..=MOST_FEATURES)?),
        None => usual.features,
    };
    let space = Space {
        discount,
        features,
        states: count("states", MOST_STATES, usual.states)?,
        actions: count("actions", MOST_ACTIONS, usual.actions)?,
        on_policy: table.get("on_policy").map_or(Ok(usual.on_policy), |entry| entry.flag())?,
        seed: table.get("seed").map_or(Ok(0), |entry| entry.count())? as u64,
        effort: table.get("effort").map_or(Ok(usual.effort), |entry| entry.positive())?,
    };
    table.finish().map(|()| space)
}

fn stand_in(space: &Space) -> String {
    let criterion = if space.discount < 1.0 { "discount = 0.5" } else { "criterion = 'average'" };
    let target = if space.on_policy { "'uniform'" } else { "[0, 0]" };
    format!(
        "model = {{ {criterion}, transitions = [[0, 0, 1, 1, 0], [0, 1, 0, 1, 0], [1, 0, 0, 1, 0], [1, 1, 1, 1, 0]] }}
         policy.target = {target}"
    )
}

fn read_suspect(
    table: &Table<'_>,
    algorithms: &Algorithms,
    problem: Problem<'_>,
    space: &Space,
) -> Result<(Algorithm, Option<String>), Error> {
    if let Some(key) = ["initial", "coupled_with", "radius"].into_iter().find(|key| table.has(key))
    {
        return Err(table.error_at(
            key,
            format!("a search takes no `{key}`: it chooses the first weights, and lets them grow"),
        ));
    }
    let algorithm = file::read_algorithm(table, algorithms, problem)?;
    let label = table.get("label").as_ref().map(Entry::text).transpose()?.map(str::to_owned);
    table.finish()?;
    let instance = algorithm.subject.instance(0).map_err(|error| table.error_at("name", error))?;
    let Some(learner) = instance.learner() else { return Ok((algorithm, label)) };
    let is_greedy = matches!(learner.successor(), Some(Successor::Greedy(_)))
        && learner.exploration().is_none();
    let objection = match learner.sampling() {
        _ if learner.rule().has_actor() => {
            "an actor's weights may grow while its policy converges, so there is no search for it"
        }
        _ if !algorithm.subject.takes_steps() => {
            "least squares takes no steps, so it cannot diverge"
        }
        _ if learner
            .rule()
            .settings()
            .iter()
            .any(|(_, own)| matches!(own, Setting::PerState(_))) =>
        {
            "a search chooses the states, so no setting can have a value for each"
        }
        _ if algorithm.settings.clock == Clock::Local && space.features.is_some() => {
            "a local clock needs a table; search with features = \"tabular\""
        }
        _ if is_greedy && space.on_policy => {
            "this rule learns the greedy policy, so it is on-policy only with an `exploration`"
        }
        Sampling::States(_) | Sampling::Synchronous | Sampling::Replay => {
            "a search samples along a trajectory, or from its stationary law"
        }
        Sampling::Trajectory | Sampling::Stationary => return Ok((algorithm, label)),
    };
    Err(table.error_at("name", objection))
}
