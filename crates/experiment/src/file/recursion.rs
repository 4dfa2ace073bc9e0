//! The `[recursion]` section, and the two algorithms that run one.

use std::sync::Arc;

use meanpath_analysis::Search;
use meanpath_formats::Labels;
use meanpath_formula::Expr;
use meanpath_markov::Chain;
use meanpath_sa::rule::{Rule, World};
use meanpath_sa::{ControlledChain, Coordinates, Formulas, Recursion};

use super::custom::{Binder, parse_rule};
use super::remedies::with_remedies;
use super::settings::read_settings;
use super::{Algorithm, Entry, Table};
use crate::Error;
use crate::subject::{Subject, TypedSubject};

const MOST_VARIABLES: usize = 10_000;
const MOST_CHAIN_STATES: usize = 10_000;

/// The section as it is read once for all algorithms.
pub(crate) struct RecursionSection<'a> {
    form: Form<'a>,
    noise: MarkovNoise<'a>,
    search: Search,
}

enum Form<'a> {
    /// A text whose settings each algorithm gives.
    Rule(Rule, Entry<'a>),
    /// An `increment` or an `objective`, with the update in the user's words.
    Short(Arc<Formulas>, String),
}

struct MarkovNoise<'a> {
    chain: Chain,
    control: Option<(ControlledChain, Entry<'a>)>,
    names: Vec<String>,
    /// For each state of the chain.
    values: Vec<Vec<f64>>,
}

pub(crate) fn read_recursion<'a>(table: &Table<'a>) -> Result<RecursionSection<'a>, Error> {
    let radius = table.optional("search_radius", |radius| {
        radius.number_where("a number in (0, 1e12]", |radius| radius > 0.0 && radius <= 1e12)
    })?;
    let search = radius.map_or(Search::default(), |radius| Search { radius, ..Search::default() });
    if let Some(text) = table.setting("rule")? {
        if let Some(key) =
            ["variables", "increment", "objective", "noise"].into_iter().find(|key| table.has(key))
        {
            return Err(table.error_at(
                key,
                format!("give `rule` or `{key}`, not both; a rule has normal() for its noise"),
            ));
        }
        let rule = parse_rule(&text)?;
        let noise = read_noise(table, &rule.variables())?;
        return Ok(RecursionSection { form: Form::Rule(rule, text), noise, search });
    }

    let listed =
        table.get("variables").ok_or_else(|| table.missing("variables", "; or give a `rule`"))?;
    let mut variables: Vec<&str> = Vec::new();
    for variable in one_or_many(&listed) {
        add_name(&mut variables, variable.text()?, &variable)?;
    }
    if !(1..=MOST_VARIABLES).contains(&variables.len()) {
        return Err(listed.expected(&format!("from 1 to {MOST_VARIABLES} names")));
    }
    let noise = read_noise(table, &variables)?;
    Ok(RecursionSection { form: read_short_form(table, &variables, &noise)?, noise, search })
}

fn read_noise<'a>(table: &Table<'a>, variables: &[&str]) -> Result<MarkovNoise<'a>, Error> {
    let has_formulas = |entry: &Entry<'_>| {
        let rows = entry.items().into_iter().flatten();
        rows.flat_map(|row| row.items().map_or(Vec::new(), Iterator::collect))
            .any(|item| item.as_text().is_some())
    };
    let (chain, control) = match table.get("chain") {
        Some(entry) if has_formulas(&entry) => {
            let entries = entry.list(|row| row.list(|item| formula(item, variables)))?;
            let control = ControlledChain::new(entries).map_err(|error| entry.error(error))?;
            (control.graph().map_err(|error| entry.error(error))?, Some((control, entry)))
        }
        Some(entry) => (read_chain(&entry)?, None),
        None => (Chain::from_matrix(&[[1.0]]).map_err(Error::failed)?, None),
    };
    let (mut names, mut values) = (variables.to_vec(), vec![Vec::new(); chain.states()]);
    if let Some(entry) = table.get("values") {
        let section = entry.section("values.")?;
        for (name, _) in section.entries() {
            // Without a chain, a list is a sweep like any other.
            let entry =
                if table.has("chain") { section.get(name) } else { section.setting(name)? };
            let entry = entry.ok_or_else(|| section.missing(name, ""))?;
            add_name(&mut names, name, &entry)?;
            let by_state = match entry.as_number() {
                Some(value) => vec![value; values.len()],
                None => entry.vector(Labels::numbered("state of the chain", values.len()))?,
            };
            values.iter_mut().zip(by_state).for_each(|(of_state, value)| of_state.push(value));
        }
    }
    let names = names[variables.len()..].iter().map(|&name| name.to_owned()).collect();
    Ok(MarkovNoise { chain, control, names, values })
}

fn formula(entry: &Entry<'_>, names: &[&str]) -> Result<Expr, Error> {
    match entry.as_number() {
        Some(number) => Ok(Expr::from(number)),
        None => Expr::parse(entry.text()?, names).map_err(|error| entry.formula_error(&error)),
    }
}

fn read_short_form<'a>(
    table: &Table<'_>,
    variables: &[&str],
    noise: &MarkovNoise<'_>,
) -> Result<Form<'a>, Error> {
    let names: Vec<&str> =
        variables.iter().copied().chain(noise.names.iter().map(String::as_str)).collect();
    let written = |entry: &Entry<'_>| entry.as_text().unwrap_or(entry.written()).to_owned();
    let (increments, update) = match (table.get("increment"), table.setting("objective")?) {
        (Some(_), Some(second)) => {
            return Err(second.error("give `increment` or `objective`, not both"));
        }
        (None, Some(objective)) => (
            Formulas::descent(&formula(&objective, &names)?, variables.len()),
            format!("x += α (−∇J + σξ), with J = {}", written(&objective)),
        ),
        (Some(increment), None) if one_or_many(&increment).len() == variables.len() => {
            let entries = one_or_many(&increment);
            let lines = variables
                .iter()
                .zip(&entries)
                .map(|(name, entry)| format!("{name} += α ({} + σξ)", written(entry)));
            let update = lines.collect::<Vec<_>>().join(";  ");
            (entries.iter().map(|entry| formula(entry, &names)).collect::<Result<_, _>>()?, update)
        }
        (Some(increment), None) => {
            return Err(increment.expected(&format!(
                "a list of {} formulas, one for each variable",
                variables.len()
            )));
        }
        (None, None) => {
            return Err(table.missing("increment", "; or give an `objective` to descend"));
        }
    };
    let (deviation, update) = match table.setting("noise")? {
        Some(entry) if entry.as_number().is_some_and(|deviation| deviation < 0.0) => {
            return Err(entry.expected("at least 0"));
        }
        Some(entry) => (formula(&entry, &names)?, format!("{update};  σ = {}", written(&entry))),
        None => (0.0.into(), update.replace(" + σξ", "")),
    };
    let formulas =
        Formulas::with_chain(increments, deviation, noise.chain.clone(), noise.values.clone());
    Ok(Form::Short(
        Arc::new(noise.controlling(formulas).map_err(|error| table.error(error))?),
        update,
    ))
}

impl MarkovNoise<'_> {
    fn controlling(
        &self,
        formulas: Result<Formulas, meanpath_sa::Error>,
    ) -> Result<Formulas, meanpath_sa::Error> {
        match &self.control {
            Some((control, _)) => formulas?.controlled_by(control.clone()),
            None => formulas,
        }
    }
}

impl RecursionSection<'_> {
    fn subject(&self, table: &Table<'_>) -> Result<TypedSubject, Error> {
        let MarkovNoise { chain, names, values, .. } = &self.noise;
        let (formulas, rule, update) = match &self.form {
            Form::Short(formulas, update) => {
                match ["ridge", "momentum"].into_iter().find(|key| table.has(key)) {
                    Some(key) => {
                        return Err(table.error_at(
                            key,
                            format!("`{key}` needs the recursion written as a `rule`"),
                        ));
                    }
                    None => (formulas.clone(), None, update.clone()),
                }
            }
            Form::Rule(rule, text) => {
                let world = World::Recursion(names);
                let rule = Binder { table, world, states: None }.whole_rule(rule, text)?;
                let rule = with_remedies(rule, table, world)?;
                let formulas = self.noise.controlling(Formulas::of_rule(
                    &rule,
                    names,
                    chain.clone(),
                    values.clone(),
                ));
                let update = rule.text().trim_end().replace('\n', ";  ");
                (Arc::new(formulas.map_err(|error| text.rule_error(error))?), Some(rule), update)
            }
        };
        Ok(TypedSubject { formulas, rule, search: self.search, update })
    }
}

pub(crate) fn read_typed_algorithm(
    table: &Table<'_>,
    recursion: &RecursionSection<'_>,
) -> Result<Algorithm, Error> {
    let (name, mut subject) = (table.required("name")?, recursion.subject(table)?);
    let dimension = subject.formulas.layout().main().len();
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
            Formulas::clone(&subject.formulas)
                .in_blocks(coordinates)
                .map_err(|error| table.error_at(key, error))?,
        );
    }
    let (settings, coupled_with) =
        read_settings(table, &subject.formulas.layout(), subject.rule.as_ref(), None)?;
    if let Some((control, entry)) = &recursion.noise.control {
        control
            .at(&settings.start(dimension))
            .map_err(|error| entry.error(format!("{error}; that is where the runs start")))?;
    }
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
