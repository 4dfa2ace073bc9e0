use std::cell::OnceCell;
use std::sync::Arc;

use meanpath_formats::Labels;
use meanpath_linalg::Sparse;
use meanpath_markov::{Features, MAX_STATES, Mdp};

use super::builtin::RandomFeatures;
use super::{Entry, Model, Table};
use crate::Error;
use crate::error::check_memory;

/// The `[features]` section: for states and for pairs, the features of each draw.
pub(crate) struct FeatureSet {
    recipe: Recipe,
    draws: usize,
    built: [OnceCell<Result<Arc<[Features]>, String>>; 2],
}

enum Recipe {
    Tabular,
    Given { states: Option<Features>, pairs: Option<Features> },
    Random(RandomFeatures),
}

impl FeatureSet {
    /// The features of each draw, for a rule that learns action values or for one that does not.
    pub(crate) fn draws(&self, mdp: &Mdp, for_control: bool) -> Result<Arc<[Features]>, String> {
        let rows = if for_control { mdp.pairs() } else { mdp.states() };
        let draw = |index: usize| {
            match (&self.recipe, for_control) {
            (Recipe::Tabular, _) => Ok(Features::tabular(rows)),
            (Recipe::Given { pairs: Some(given), .. }, true) | (Recipe::Given { states: Some(given), .. }, false) => Ok(given.clone()),
            (Recipe::Given { states: Some(states), .. }, true) => Ok(states.per_action(mdp.actions())),
            (Recipe::Given { .. }, _) => Err("this algorithm learns state values, but the features are of pairs; give `states` in [features]".to_owned()),
            (Recipe::Random(RandomFeatures { count, ones, seed }), _) => {
                let entries = self.draws as f64 * rows as f64 * ones.unwrap_or(*count) as f64;
                check_memory(24.0 * entries, || format!("{entries} random feature values"))?;
                // Far apart, so that no two pairs of a seed and a draw share their features.
                let seed = seed.wrapping_add((index as u64) << 32);
                ones.map_or_else(|| Features::gaussian(rows, *count, seed), |ones| Features::binary(rows, *count, ones, seed)).map_err(|error| error.to_string())
            }
        }
        };
        self.built[usize::from(for_control)]
            .get_or_init(|| (0..self.draws).map(draw).collect())
            .clone()
    }
}

pub(crate) fn read_features(table: Option<&Table<'_>>, model: &Model) -> Result<FeatureSet, Error> {
    let (mut recipe, mut draws) = (None, 1);
    if let Some(table) = table {
        recipe = read_recipe(table, model)?;
        draws = table.optional("draws", |draws| draws.count_in(1..=100_000))?.unwrap_or(1);
    }
    let builtin = |rows: &Option<Vec<Vec<f64>>>| {
        rows.as_deref().map(Features::new).transpose().map_err(Error::failed)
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
        (None, None, states, pairs) => Recipe::Given { states, pairs },
    };
    match table.filter(|_| draws > 1 && !matches!(recipe, Recipe::Random(_))) {
        Some(table) => Err(table.error_at("draws", "`draws` needs features that are `random`")),
        None => Ok(FeatureSet { recipe, draws, built: Default::default() }),
    }
}

fn read_recipe(table: &Table<'_>, model: &Model) -> Result<Option<Recipe>, Error> {
    let mdp = &model.mdp;
    let of_states =
        |features: Result<Features, meanpath_markov::Error>, entry: &Entry<'_>| match features {
            Ok(features) if features.rows() == mdp.states() => {
                Ok(Recipe::Given { states: Some(features), pairs: None })
            }
            Ok(features) => Err(entry.error(format!(
                "this covers {} states, but the model has {}",
                features.rows(),
                mdp.states()
            ))),
            Err(error) => Err(entry.error(error)),
        };
    let states = table
        .array_setting("states")?
        .map(|entry| matrix(&entry, model.states(), |state| mdp.is_terminal(state)));
    let is_missing =
        |pair: usize| mdp.outcomes(pair / mdp.actions(), pair % mdp.actions()).is_empty();
    let pairs = table
        .array_setting("pairs")?
        .map(|entry| matrix(&entry, Labels::numbered(mdp.pairs()), is_missing));
    let (states, pairs) = (states.transpose()?, pairs.transpose()?);
    let mut recipes = [
        (states.is_some() || pairs.is_some()).then_some(Recipe::Given { states, pairs }),
        table.optional("tabular", Entry::flag)?.unwrap_or(false).then_some(Recipe::Tabular),
        table.optional("random", |entry| entry.within(random))?,
        table.optional("aggregated", |entry| {
            of_states(Features::aggregated(&entry.within(|table| groups(table, model))?), entry)
        })?,
        table.optional("tiles", |entry| {
            of_states(entry.within(|table| tiles(table, mdp))?, entry)
        })?,
    ]
    .into_iter()
    .flatten();
    match (recipes.next(), recipes.next()) {
        (_, Some(_)) => Err(table.error("give the features in one way only: as arrays, or `tabular`, `random`, `aggregated` or `tiles`")),
        (recipe, None) => Ok(recipe),
    }
}

fn matrix(
    entry: &Entry<'_>,
    labels: Labels<'_>,
    is_ignored: impl Fn(usize) -> bool,
) -> Result<Features, Error> {
    let array = entry.array(Some((labels, None)))?;
    let (width, rows) = array.rows(labels.count).map_err(|fault| entry.error(fault))?;
    if !(1..=MAX_STATES).contains(&width) {
        return Err(
            entry.error(format!("there must be from 1 to {MAX_STATES} features, not {width}"))
        );
    }
    let matrix = Sparse::from_rows(
        width,
        rows.enumerate().map(|(row, entries)| if is_ignored(row) { Vec::new() } else { entries }),
    );
    match (0..labels.count).find_map(|row| {
        matrix.row(row).find(|(_, value)| !value.is_finite()).map(|(column, _)| (row, column))
    }) {
        Some((row, column)) => {
            Err(entry.error(format!("feature {column} of row {row} is empty or not finite")))
        }
        None => Ok(matrix.into()),
    }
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
        let groups = table.required("groups")?.count_in(1..=states)?;
        return Ok((0..states).map(|state| state * groups / states).collect());
    };
    let group = |number: f64| match number {
        0.0.. if number.fract() == 0.0 && number < states as f64 => Ok(number as usize),
        _ => Err(listed
            .error(format!("a group is a whole number below the number of states, not {number}"))),
    };
    listed.vector(model.states(), "state")?.into_iter().map(group).collect()
}

fn tiles(table: &Table<'_>, mdp: &Mdp) -> Result<Result<Features, meanpath_markov::Error>, Error> {
    let size = |entry: &Entry<'_>| entry.count_in(1..=mdp.states());
    let shape = table.get("shape").map_or(Ok(vec![mdp.states()]), |shape| shape.list(size))?;
    if shape.iter().map(|&cells| cells as f64).product::<f64>() != mdp.states() as f64 {
        return Err(table.error_at(
            "shape",
            format!("the shape {shape:?} does not have the model's {} states", mdp.states()),
        ));
    }
    Ok(Features::tiled(
        &shape,
        table.required("tilings")?.count_in(1..=1000)?,
        size(&table.required("width")?)?,
    ))
}
