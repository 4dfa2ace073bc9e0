//! An algorithm typed as formulas. It becomes a [`Rule`] like any other.

use meanpath_formats::{Labels, shortened};
use meanpath_sa::Widths;
use meanpath_sa::rule::{ALPHA, E, NU, PHI, Rule, Scalar, Setting, Vector, World, spelled};

use super::settings::other_schedule;
use super::{Entry, Table};
use crate::error::suggestion;
use crate::{Error, Options};

/// The keys of an `[[algorithm]]` table, which no setting of a rule may be called.
const KEYS: [&str; 20] = [
    "name",
    "label",
    "rule",
    "increment",
    "decay",
    "secondary_increment",
    "step",
    "secondary_step",
    "initial",
    "average",
    "radius",
    "coupled_with",
    "sampling",
    "exploration",
    "ridge",
    "momentum",
    "clip",
    "target_network",
    "coordinates",
    "probabilities",
];

pub(crate) fn custom_rule(options: &Options<'_>) -> Result<Rule, Error> {
    let table = options.table;
    let binder = Binder { table, world: World::Learner, states: Some(options.model.states()) };
    let Some(text) = table.setting("rule")? else { return short_form(options, &binder) };
    match ["increment", "decay", "secondary_increment"].into_iter().find(|key| table.has(key)) {
        Some(key) => Err(table.error_at(key, format!("give `rule` or `{key}`, not both"))),
        None => binder.whole_rule(&parse_rule(&text)?, &text),
    }
}

pub(super) fn parse_rule(text: &Entry<'_>) -> Result<Rule, Error> {
    Rule::parse(text.text()?).map_err(|error| text.rule_error(error))
}

/// Gives the free names of a rule their values from an algorithm's table.
pub(super) struct Binder<'a> {
    pub(super) table: &'a Table<'a>,
    pub(super) world: World<'a>,
    /// Those of the model, if there is one.
    pub(super) states: Option<Labels<'a>>,
}

impl Binder<'_> {
    /// A rule that is all there is to use the settings of the table.
    pub(super) fn whole_rule(&self, rule: &Rule, text: &Entry<'_>) -> Result<Rule, Error> {
        let free: Vec<&str> = rule.free_names().into_iter().map(|(name, _)| name).collect();
        let bound = self.bind(rule, text)?;
        let is_used = |key: &str| KEYS.contains(&key) || free.contains(&key);
        match self.table.keys().into_iter().find(|(key, _)| !is_used(key)) {
            Some((key, error)) => {
                let advice = suggestion(key, free.iter().copied().chain(KEYS));
                let advice = Some(advice).filter(|_| !bound.names().any(|name| name == key));
                let advice =
                    advice.unwrap_or_else(|| "the rule defines that name itself".to_owned());
                Err(error(format!(
                    "no line of the rule uses `{}`, and it is no key; {advice}",
                    shortened(key)
                )))
            }
            None => Ok(bound),
        }
    }

    /// Any fault is taken to lie in `text`.
    fn bind(&self, unbound: &Rule, text: &Entry<'_>) -> Result<Rule, Error> {
        let (mut rule, given) = (unbound.clone(), self.world.names());
        for (name, span) in unbound.free_names() {
            let error = |message| {
                text.rule_error(meanpath_formula::Error { span: span.clone(), message }.into())
            };
            if name == "step" {
                return Err(error("the step size is called `alpha` in a rule".into()));
            } else if KEYS.contains(&name) || (name == "eta" && rule.has_secondary_step()) {
                return Err(error(format!(
                    "`{name}` is a key with a meaning of its own; call this setting something else"
                )));
            } else if self.table.has(name) {
                let setting = self.setting(&self.table.required(name)?)?;
                rule = match self.multiple_of_step(&setting, unbound)? {
                    Some(ratio) => rule.with_value(name, ratio * ALPHA),
                    None => rule.with_setting(name, setting),
                };
            } else if let Some(typed) = spelled(name).filter(|_| !name.is_ascii()) {
                return Err(error(format!("`{name}` is typed as `{typed}`")));
            } else if given.iter().all(|own| own != name) {
                let settings = self
                    .table
                    .keys()
                    .into_iter()
                    .map(|(key, _)| key)
                    .filter(|key| !KEYS.contains(key));
                let advice = suggestion(
                    name,
                    settings.chain(rule.names()).chain(given.iter().map(String::as_str)),
                );
                let name = shortened(name);
                return Err(error(format!(
                    "`{name}` has no meaning here, and the table does not set it; {advice}"
                )));
            }
        }
        rule.layout(self.world, Widths::ONE).map_err(|error| text.rule_error(error))?;
        Ok(rule)
    }

    /// A schedule that keeps a fixed ratio to `step` is written so, for then a sum of blocks can be conserved.
    fn multiple_of_step(&self, setting: &Setting, rule: &Rule) -> Result<Option<f64>, Error> {
        let (Setting::Schedule(own), Some(step)) = (setting, self.table.setting("step")?) else {
            return Ok(None);
        };
        let step = other_schedule(&step, self.table)?;
        let keeps_ratio = (own.power(), own.offset()) == (step.power(), step.offset());
        let has_step = rule.free_names().iter().any(|(name, _)| *name == "alpha");
        Ok((keeps_ratio && has_step).then(|| own.scale() / step.scale()))
    }

    fn setting(&self, entry: &Entry<'_>) -> Result<Setting, Error> {
        match self.states {
            Some(states) if entry.has("per_state") => entry.within(|table| {
                let values =
                    table.get("per_state").ok_or_else(|| table.missing("per_state", ""))?;
                values.vector(states).map(Setting::from)
            }),
            _ if entry.is_table() => other_schedule(entry, self.table).map(Setting::from),
            _ if entry.written().ends_with("inf") => entry.cap().map(Setting::from),
            _ => entry.number().map(Setting::from),
        }
    }
}

/// `increment`, `decay` and `secondary_increment`. The rule is checked as each is added, so that a fault is
/// known to lie in the last.
fn short_form(options: &Options<'_>, binder: &Binder<'_>) -> Result<Rule, Error> {
    let table = options.table;
    let (decay, secondary) = (table.setting("decay")?, table.setting("secondary_increment")?);
    let increment = table
        .setting("increment")?
        .ok_or_else(|| table.missing("rule", "; or give an `increment`"))?;
    let lambda = options.lambda()?;
    let text = |entry: &Entry<'_>| match entry.as_number().filter(|_| entry.as_text().is_none()) {
        Some(number) => Ok(number.to_string()),
        None => entry.text().map(str::to_owned),
    };
    let vector =
        |entry: &Entry<'_>| Vector::parse(&text(entry)?).map_err(|error| entry.rule_error(error));
    let scalar =
        |entry: &Entry<'_>| Scalar::parse(&text(entry)?).map_err(|error| entry.rule_error(error));

    let factor = decay.as_ref().map(scalar).transpose()?;
    let written = |main: &Vector, other: Option<&Vector>| {
        let rule = match &factor {
            Some(factor) => Rule::new(main.clone()).trace(E, factor.clone(), PHI),
            None => Rule::new(main.clone()).define(E, PHI),
        };
        other.into_iter().fold(rule, |rule, other| rule.secondary(other.clone()))
    };
    let bind = |rule: Rule, entry: &Entry<'_>| {
        binder.bind(&rule.with_setting("lambda", lambda.clone()), entry)
    };
    if let (Some(entry), Some(factor)) = (&decay, &factor) {
        check_decay(factor, entry, table)?;
        bind(written(&E, None), entry)?;
    }
    let (main, other) = (vector(&increment)?, secondary.as_ref().map(vector).transpose()?);
    let mut rule = bind(written(&main, other.is_some().then_some(NU).as_ref()), &increment)?;
    if let Some(entry) = &secondary {
        rule = bind(written(&main, other.as_ref()), entry)?;
    }

    let in_increments =
        || other.iter().chain([&main]).flat_map(Vector::names).map(|(name, _)| name);
    if let Some(entry) = decay.filter(|_| in_increments().all(|name| name != "e")) {
        return Err(entry.error("`decay` has no effect, because no increment uses the trace `e`"));
    }
    if lambda != Setting::Constant(0.0) && rule.settings().iter().all(|(name, _)| *name != "lambda")
    {
        let message =
            "no formula uses `lambda`; a trace needs one such as decay = \"lambda * gamma * rho\"";
        return Err(table.error_at("lambda", message));
    }
    Ok(rule)
}

/// A decay is taken at the previous outcome, which only its quantities can be.
fn check_decay(factor: &Scalar, entry: &Entry<'_>, table: &Table<'_>) -> Result<(), Error> {
    const OF_OUTCOME: [&str; 8] =
        ["lambda", "gamma", "rho", "pi", "mu", "reward", "continues", "alpha"];
    match factor.names().find(|(name, _)| !OF_OUTCOME.contains(name) && !table.has(name)) {
        Some((name, span)) => {
            let message = format!(
                "`{}` has no meaning here; {}",
                shortened(name),
                suggestion(name, OF_OUTCOME)
            );
            Err(entry.formula_error(&meanpath_formula::Error { span, message }))
        }
        None => Ok(()),
    }
}
