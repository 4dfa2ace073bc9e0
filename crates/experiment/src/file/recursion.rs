//! The `[recursion]` section, and the two algorithms that run one.

use std::sync::Arc;

use meanpath_analysis::Search;
use meanpath_formats::Labels;
use meanpath_formula::Expr;
use meanpath_markov::Chain;
use meanpath_sa::{Coordinates, Formulas, Recursion};

use super::algorithm::read_settings;
use super::{Algorithm, Entry, Table};
use crate::Error;
use crate::subject::{Subject, TypedSubject};

const MOST_VARIABLES: usize = 10_000;
const MOST_CHAIN_STATES: usize = 10_000;

pub(crate) fn read_recursion(table: &Table<'_>) -> Result<TypedSubject, Error> {
    let listed = table.get("variables").ok_or_else(|| table.missing("variables", ""))?;
    let mut names: Vec<&str> = Vec::new();
    for variable in one_or_many(&listed) {
        add_name(&mut names, variable.text()?, &variable)?;
    }
    let dimension = Some(names.len())
        .filter(|count| (1..=MOST_VARIABLES).contains(count))
        .ok_or_else(|| listed.expected(&format!("from 1 to {MOST_VARIABLES} names")))?;

    let chain = table
        .get("chain")
        .map_or(Chain::from_matrix(&[[1.0]]).map_err(Error::failed), |entry| read_chain(&entry))?;
    let mut values = vec![Vec::new(); chain.states()];
    if let Some(entry) = table.get("values") {
        let section = entry.section("values.")?;
        for (name, _) in section.entries() {
            // Without a chain, a list is a sweep like any other.
            let entry = if table.get("chain").is_some() {
                section.get(name)
            } else {
                section.setting(name)?
            };
            let entry = entry.ok_or_else(|| section.missing(name, ""))?;
            add_name(&mut names, name, &entry)?;
            let by_state = match entry.as_number() {
                Some(value) => vec![value; values.len()],
                None => entry.vector(Labels::numbered("state of the chain", values.len()))?,
            };
            values.iter_mut().zip(by_state).for_each(|(of_state, value)| of_state.push(value));
        }
    }

    let formula = |entry: &Entry<'_>| match entry.as_number() {
        Some(number) => Ok(Expr::from(number)),
        None => Expr::parse(entry.text()?, &names).map_err(|error| entry.formula_error(&error)),
    };
    let written = |entry: &Entry<'_>| entry.as_text().unwrap_or(entry.written()).to_owned();
    let (increments, mut update) = match (table.get("increment"), table.setting("objective")?) {
        (Some(_), Some(second)) => {
            return Err(second.error("give `increment` or `objective`, not both"));
        }
        (None, Some(objective)) => (
            Formulas::descent(&formula(&objective)?, dimension),
            format!("x += α (−∇J + σξ), with J = {}", written(&objective)),
        ),
        (Some(increment), None) if one_or_many(&increment).len() == dimension => {
            let lines: Vec<_> = names
                .iter()
                .zip(one_or_many(&increment))
                .map(|(name, entry)| format!("{name} += α ({} + σξ)", written(&entry)))
                .collect();
            (
                one_or_many(&increment).iter().map(formula).collect::<Result<_, _>>()?,
                lines.join(";  "),
            )
        }
        (Some(increment), None) => {
            return Err(increment
                .expected(&format!("a list of {dimension} formulas, one for each variable")));
        }
        (None, None) => {
            return Err(table.missing("increment", "; or give an `objective` to descend"));
        }
    };
    let noise = table.setting("noise")?;
    noise.iter().filter(|noise| noise.as_number().is_some()).try_for_each(|noise| {
        noise.number_where("at least 0", |deviation| deviation >= 0.0).map(drop)
    })?;
    update = match &noise {
        Some(noise) => format!("{update};  σ = {}", written(noise)),
        None => update.replace(" + σξ", ""),
    };
    let radius = table.optional("search_radius", |radius| {
        radius.number_where("a number in (0, 1e12]", |radius| radius > 0.0 && radius <= 1e12)
    })?;
    let formulas = Formulas::with_chain(
        increments,
        noise.as_ref().map_or(Ok(0.0.into()), formula)?,
        chain,
        values,
    )
    .map_err(|error| table.error(error))?;
    Ok(TypedSubject {
        formulas: Arc::new(formulas),
        search: radius.map_or(Search::default(), |radius| Search { radius, ..Search::default() }),
        update,
    })
}

pub(crate) fn read_typed_algorithm(
    table: &Table<'_>,
    recursion: &TypedSubject,
) -> Result<Algorithm, Error> {
    let (name, dimension) = (table.required("name")?, recursion.formulas.dimension());
    let mut subject = recursion.clone();
    if name.word(&[("robbins-monro", false), ("block-sgd", true)])? {
        let (coordinates, key) = match (table.setting("coordinates")?, table.get("probabilities")) {
            (Some(_), Some(second)) => {
                return Err(second.error("give `coordinates` or `probabilities`, not both"));
            }
            (None, Some(chances)) => (
                Coordinates::Chances(chances.vector(Labels::numbered("variable", dimension))?),
                "probabilities",
            ),
            (count, None) => (
                Coordinates::Count(count.map_or(Ok(1), |count| count.count_in(1..=dimension))?),
                "coordinates",
            ),
        };
        subject.update += match &coordinates {
            Coordinates::Count(_) => ", in a random block of coordinates",
            Coordinates::Chances(_) => ", in each coordinate by its own chance",
        };
        subject.formulas = Arc::new(
            Formulas::clone(&recursion.formulas)
                .in_blocks(coordinates)
                .map_err(|error| table.error_at(key, error))?,
        );
    }
    let (settings, coupled_with) = read_settings(table, dimension, false)?;
    Ok(Algorithm {
        name: name.text()?.to_owned(),
        subject: Subject::Typed(subject),
        settings,
        coupled_with,
    })
}

/// The elements of a list, or else the value itself.
fn one_or_many<'a>(entry: &Entry<'a>) -> Vec<Entry<'a>> {
    entry.items().map_or(vec![entry.clone()], Iterator::collect)
}

fn add_name<'a>(names: &mut Vec<&'a str>, name: &'a str, entry: &Entry<'_>) -> Result<(), Error> {
    if Expr::parse(name, &[name]).is_ok_and(|parsed| parsed == Expr::variable(0))
        && !names.contains(&name)
    {
        names.push(name);
        return Ok(());
    }
    Err(entry.error(format!("`{name}` is used twice, or is not a name of letters, digits and `_`")))
}

fn read_chain(entry: &Entry<'_>) -> Result<Chain, Error> {
    let (matrix, _) = entry.square()?;
    let &[states @ 1..=MOST_CHAIN_STATES, _] = matrix.shape() else {
        return Err(entry.expected(&format!("a square matrix of at most {MOST_CHAIN_STATES} rows")));
    };
    let (width, rows) = matrix.rows(states).map_err(|fault| entry.error(fault))?;
    if width != states {
        return Err(entry
            .error(format!("the chain has {states} rows of {width} entries, and must be square")));
    }
    Chain::new(&meanpath_linalg::vector::unit(states, 0), rows).map_err(|error| entry.error(error))
}
