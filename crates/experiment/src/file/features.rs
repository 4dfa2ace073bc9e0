use std::cell::OnceCell;
use std::sync::Arc;

use meanpath_formats::{Array, Columns, Fault, Rows};
use meanpath_linalg::Sparse;
use meanpath_markov::{Features, MAX_STATES, Mdp};
use meanpath_sa::rule::Rule;

use super::builtin::RandomFeatures;
use super::{Entry, Model, Table};
use crate::Error;
use crate::error::check_memory;

const MOST_DRAWS: usize = 100_000;
/// About what a feature value takes while its matrix grows.
const BYTES_PER_VALUE: f64 = 24.0;

/// The `[features]` section: for states and for pairs, the features of each draw.
pub(crate) struct FeatureSet {
    recipe: Recipe,
    draws: usize,
    /// Those of an actor, unless they are a table.
    pub(super) actor: Option<Features>,
    built: [OnceCell<Result<Arc<[Features]>, String>>; 2],
}

enum Recipe {
    Tabular,
    /// The features of each draw; none where they are not given.
    Given {
        states: Vec<Features>,
        pairs: Vec<Features>,
    },
    Random(RandomFeatures),
}

impl FeatureSet {
    /// The features of each draw, for a rule that learns action values or for one that does not.
    pub(crate) fn draws(&self, mdp: &Mdp, for_control: bool) -> Result<Arc<[Features]>, String> {
        let rows = if for_control { mdp.pairs() } else { mdp.states() };
        let draw = |index: usize| match &self.recipe {
            Recipe::Tabular => Ok(Features::tabular(rows)),
            Recipe::Given { states, pairs } => match (states.get(index), pairs.get(index)) {
                (_, Some(pairs)) if for_control => Ok(pairs.clone()),
                (Some(states), _) if for_control => {
                    check_values(mdp.actions() as f64 * states.matrix().entries() as f64)?;
                    Ok(states.per_action(mdp.actions()))
                }
                (Some(states), _) => Ok(states.clone()),
                (None, _) => {
                    Err("this algorithm learns state values, but the features are of pairs; \
                                  give `states` in [features]"
                        .to_owned())
                }
            },
            Recipe::Random(random) => self.random_draw(*random, rows, index),
        };
        self.built[usize::from(for_control)]
            .get_or_init(|| (0..self.draws).map(draw).collect())
            .clone()
    }

    /// Refuses a list of weights if their order is that of states or actions which have none.
    pub(super) fn check_order_of_weights(&self, model: &Model, rule: &Rule) -> Result<(), Fault> {
        let for_control = rule.is_control();
        let (by_state, by_action) = match &self.recipe {
            _ if rule.has_actor() && self.actor.is_none() => (true, true),
            Recipe::Tabular => (true, for_control),
            Recipe::Given { pairs, .. } => (false, for_control && pairs.is_empty()),
            Recipe::Random(_) => (false, false),
        };
        if by_state {
            model.states().check_order()?;
        }
        if by_action { model.actions().check_order() } else { Ok(()) }
    }

    fn random_draw(
        &self,
        random: RandomFeatures,
        rows: usize,
        index: usize,
    ) -> Result<Features, String> {
        let RandomFeatures { count, ones, seed } = random;
        let entries = self.draws as f64 * rows as f64 * ones.unwrap_or(count) as f64;
        check_values(entries)?;
        // Far apart, so that no two pairs of a seed and a draw share their features.
        let seed = seed.wrapping_add((index as u64) << 32);
        let features = match ones {
            Some(ones) => Features::binary(rows, count, ones, seed),
            None => Features::gaussian(rows, count, seed),
        };
        features.map_err(|error| error.to_string())
    }
}

fn check_values(count: f64) -> Result<(), String> {
    check_memory(BYTES_PER_VALUE * count, || format!("{count} feature values"))
}

pub(crate) fn read_features(table: Option<&Table<'_>>, model: &Model) -> Result<FeatureSet, Error> {
    let (mut recipe, mut asked, mut actor) = (None, None, None);
    if let Some(features) = &model.logged_features {
        if let Some(table) = table {
            return Err(table.error("this log has its own features, so it takes no [features]"));
        }
        recipe = Some(Recipe::Given { states: vec![features.clone()], pairs: Vec::new() });
    }
    if let Some(table) = table {
        actor = table.array_setting("actor")?;
        recipe = read_recipe(table, model)?;
        asked = table.optional("draws", |draws| draws.count_in(1..=MOST_DRAWS))?;
    }
    let builtin = |rows: &Option<Vec<Vec<f64>>>| {
        rows.as_deref().map(Features::new).transpose().map_err(Error::failed)
    };
    let actor = match actor {
        Some(entry) if entry.as_text() == Some("tabular") => None,
        Some(entry) => {
            match &stack(&entry, Rows::Pairs(model.states(), model.actions()), &model.mdp)?[..] {
                [only] => Some(only.clone()),
                _ => {
                    return Err(
                        entry.error("an actor has one set of features, and no stack of draws")
                    );
                }
            }
        }
        None => builtin(&model.published.actor_features)?,
    };
    let recipe = match (
        recipe,
        model.random_features,
        builtin(&model.published.state_features)?,
        builtin(&model.published.pair_features)?,
    ) {
        (Some(recipe), ..) => recipe,
        (None, Some(random), ..) => Recipe::Random(random),
        (None, None, None, None) => Recipe::Tabular,
        (None, None, states, pairs) => {
            Recipe::Given { states: Vec::from_iter(states), pairs: Vec::from_iter(pairs) }
        }
    };
    let at_hand = match &recipe {
        Recipe::Random(_) => None,
        Recipe::Tabular => Some(1),
        Recipe::Given { states, pairs } => {
            [states.len(), pairs.len()].into_iter().filter(|&n| n > 0).min()
        }
    };
    let draws = asked.or(at_hand).unwrap_or(1);
    if let (Some(table), Some(count)) = (table, at_hand.filter(|&count| count < draws)) {
        let message = format!(
            "`draws` needs features that are `random`, or a stack of {draws}, not of {count}"
        );
        return Err(table.error_at("draws", message));
    }
    Ok(FeatureSet { recipe, draws, actor, built: Default::default() })
}

fn read_recipe(table: &Table<'_>, model: &Model) -> Result<Option<Recipe>, Error> {
    let mdp = &model.mdp;
    let of_states =
        |features: Result<Features, meanpath_markov::Error>, entry: &Entry<'_>| match features {
            Ok(features) if features.rows() == mdp.states() => {
                Ok(Recipe::Given { states: vec![features], pairs: Vec::new() })
            }
            Ok(features) => Err(entry.error(format!(
                "this covers {} states, but the model has {}",
                features.rows(),
                mdp.states()
            ))),
            Err(error) => Err(entry.error(error)),
        };
    let given = |key: &str, rows: Rows<'_>| match table.array_setting(key)? {
        Some(entry) => stack(&entry, rows, mdp),
        None => Ok(Vec::new()),
    };
    let states = given("states", Rows::Of(model.states()))?;
    let pairs = given("pairs", Rows::Pairs(model.states(), model.actions()))?;
    if !states.is_empty() && !pairs.is_empty() && states.len() != pairs.len() {
        let counts = format!("`states` has {} draws and `pairs` has {}", states.len(), pairs.len());
        return Err(table.error_at("pairs", counts));
    }
    let mut recipes = [
        (!states.is_empty() || !pairs.is_empty()).then_some(Recipe::Given { states, pairs }),
        table.optional("tabular", Entry::flag)?.unwrap_or(false).then_some(Recipe::Tabular),
        table.optional("random", |entry| entry.within(random))?,
        table.optional("aggregated", |entry| {
            of_states(Features::aggregated(&entry.within(|table| groups(table, model))?), entry)
        })?,
        table.optional("tiles", |entry| {
            of_states(entry.within(|table| tiles(table, model))?, entry)
        })?,
    ]
    .into_iter()
    .flatten();
    match (recipes.next(), recipes.next()) {
        (_, Some(_)) => Err(table.error(
            "give the features in one way only: as arrays, or `tabular`, `random`, `aggregated` or `tiles`",
        )),
        (recipe, None) => Ok(recipe),
    }
}

/// The features of each draw. An array with one more axis in front is a stack of draws.
fn stack(entry: &Entry<'_>, rows: Rows<'_>, mdp: &Mdp) -> Result<Vec<Features>, Error> {
    let array = entry.matrix(rows, Columns::Features)?;
    let is_of_pairs = matches!(rows, Rows::Pairs(..));
    let count = if is_of_pairs { mdp.pairs() } else { mdp.states() };
    let is_by_pair =
        |states: usize, actions: usize| (states, actions) == (mdp.states(), mdp.actions());
    let draws = match *array.shape() {
        [draws, rows, _] if rows == count => Some(draws),
        [draws, states, actions, _] if is_of_pairs && is_by_pair(states, actions) => Some(draws),
        [states, actions, _] if is_of_pairs && !is_by_pair(states, actions) => {
            return Err(entry.error(format!(
                "features of pairs have the shape ({}, {}, features), or a row for each pair, not {:?}",
                mdp.states(),
                mdp.actions(),
                array.shape()
            )));
        }
        _ => None,
    };
    let features =
        |array: &Array| features(array, is_of_pairs, mdp).map_err(|message| entry.error(message));
    match draws {
        None => Ok(vec![features(&array)?]),
        Some(draws @ 1..=MOST_DRAWS) => {
            (0..draws).map(|draw| features(&array.layer(draw))).collect()
        }
        Some(draws) => {
            Err(entry.error(format!("there must be from 1 to {MOST_DRAWS} draws, not {draws}")))
        }
    }
}

/// The rows of terminal states, and of actions that a state lacks, are ignored.
fn features(array: &Array, is_of_pairs: bool, mdp: &Mdp) -> Result<Features, String> {
    let count = if is_of_pairs { mdp.pairs() } else { mdp.states() };
    let pair = |row: usize| (row / mdp.actions(), row % mdp.actions());
    let (width, rows) = array.rows(count).map_err(|fault| fault.to_string())?;
    if !(1..=MAX_STATES).contains(&width) {
        return Err(format!("there must be from 1 to {MAX_STATES} features, not {width}"));
    }
    let is_ignored = |row: usize| match is_of_pairs {
        true => mdp.outcomes(pair(row).0, pair(row).1).is_empty(),
        false => mdp.is_terminal(row),
    };
    let rows =
        rows.enumerate().map(|(row, entries)| if is_ignored(row) { Vec::new() } else { entries });
    let matrix = Sparse::from_rows(width, rows);
    for row in 0..count {
        if let Some((feature, _)) = matrix.row(row).find(|(_, value)| !value.is_finite()) {
            let owner = match is_of_pairs {
                true => mdp.names().pair(pair(row).0, pair(row).1),
                false => mdp.names().state(row),
            };
            return Err(format!("feature {feature} of {owner} is missing or not finite"));
        }
    }
    Ok(matrix.into())
}

fn random(table: &Table<'_>) -> Result<Recipe, Error> {
    let count = table.required("count")?.count_in(1..=MAX_STATES)?;
    let (ones, seed) = (
        table.optional("ones", |ones| ones.count_in(1..=count))?,
        table.count_or("seed", 0)? as u64,
    );
    Ok(Recipe::Random(RandomFeatures { count, ones, seed }))
}

/// The group of each state: so many runs of consecutive states, or as listed.
fn groups(table: &Table<'_>, model: &Model) -> Result<Vec<usize>, Error> {
    let states = model.mdp.states();
    let Some(listed) = table.get("of_state") else {
        model.states().check_order().map_err(|fault| table.error(fault))?;
        let groups = table.required("groups")?.count_in(1..=states)?;
        return Ok((0..states).map(|state| state * groups / states).collect());
    };
    let group = |number: f64| match number {
        0.0.. if number.fract() == 0.0 && number < states as f64 => Ok(number as usize),
        _ => Err(listed
            .error(format!("a group is a whole number below the number of states, not {number}"))),
    };
    listed.vector(model.states())?.into_iter().map(group).collect()
}

fn tiles(
    table: &Table<'_>,
    model: &Model,
) -> Result<Result<Features, meanpath_markov::Error>, Error> {
    model.states().check_order().map_err(|fault| table.error(fault))?;
    let mdp = &model.mdp;
    let size = |entry: &Entry<'_>| entry.count_in(1..=mdp.states());
    let shape = table.get("shape").map_or(Ok(vec![mdp.states()]), |shape| shape.list(size))?;
    if shape.iter().map(|&cells| cells as f64).product::<f64>() != mdp.states() as f64 {
        return Err(table.error_at(
            "shape",
            format!("the shape {shape:?} does not have the model's {} states", mdp.states()),
        ));
    }
    let tilings = table.required("tilings")?.count_in(1..=1000)?;
    check_values((tilings * mdp.states()) as f64)
        .map_err(|message| table.error_at("tilings", message))?;
    Ok(Features::tiled(&shape, tilings, size(&table.required("width")?)?))
}
