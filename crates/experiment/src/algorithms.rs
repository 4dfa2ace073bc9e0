use meanpath_sa::rule::{Rule, Setting};
use meanpath_sa::{Exploration, algorithms};

use crate::Error;
use crate::file::{Entry, Model, Table, custom_rule};

type Recipe = dyn Fn(&Options<'_>) -> Result<Rule, Error> + Send + Sync;

/// The algorithms that an experiment file can name. This is the one place where names mean anything.
pub struct Algorithms(Vec<Known>);

pub(crate) struct Known {
    name: String,
    pub(crate) rule: Box<Recipe>,
    pub(crate) is_synchronous: bool,
    /// Its exploration, if the file gives none.
    pub(crate) exploration: Option<Exploration>,
}

impl Default for Algorithms {
    fn default() -> Self {
        Self(Vec::new())
            .with("td", |options| Ok(algorithms::td(options.lambda()?)))
            .with("gtd", |options| Ok(algorithms::gtd(options.lambda()?)))
            .with("etd", |options| {
                let beta = options.table.optional("beta", Entry::share)?;
                Ok(algorithms::etd(options.lambda()?, options.interest()?, beta))
            })
            .with("tdc", |options| Ok(algorithms::tdc(options.lambda()?)))
            .with("tdrc", |options| {
                let beta = options.table.optional("beta", |beta| {
                    beta.number_where("a number from 0", |beta| beta >= 0.0)
                })?;
                Ok(algorithms::tdrc(options.lambda()?, beta.unwrap_or(1.0)))
            })
            .with("htd", |options| Ok(algorithms::htd(options.lambda()?)))
            .with("tree-backup", |options| Ok(algorithms::tree_backup(options.lambda()?)))
            .with("vtrace", |options| {
                let cap =
                    |key| Ok::<_, Error>(options.table.optional(key, Entry::cap)?.unwrap_or(1.0));
                Ok(algorithms::vtrace_capped(options.lambda()?, cap("rho_bar")?, cap("c_bar")?))
            })
            .with("n-step-td", |options| {
                Ok(algorithms::n_step_td(options.table.required("n")?.count_in(1..=1000)?))
            })
            .with("q-learning", |_| Ok(algorithms::q_learning()))
            .with("sarsa", |_| Ok(algorithms::sarsa()))
            .with("expected-sarsa", |_| Ok(algorithms::expected_sarsa()))
            .with("double-q", |_| Ok(algorithms::double_q()))
            .with("custom", custom_rule)
            .with_synchronous("monte-carlo", algorithms::monte_carlo, None)
            .with_synchronous(
                "optimistic-policy-iteration",
                algorithms::optimistic_policy_iteration,
                Some(Exploration::EpsilonGreedy(0.0)),
            )
    }
}

impl Algorithms {
    /// Adds an algorithm, or replaces the one of that name. `rule` reads its own settings, each of
    /// which can then be swept, and returns the rule.
    pub fn with(
        mut self,
        name: &str,
        rule: impl Fn(&Options<'_>) -> Result<Rule, Error> + Send + Sync + 'static,
    ) -> Self {
        self.0.retain(|known| known.name != name);
        self.0.push(Known {
            name: name.to_owned(),
            rule: Box::new(rule),
            is_synchronous: false,
            exploration: None,
        });
        self
    }

    fn with_synchronous(
        mut self,
        name: &str,
        rule: fn() -> Rule,
        exploration: Option<Exploration>,
    ) -> Self {
        self.0.push(Known {
            name: name.to_owned(),
            rule: Box::new(move |_| Ok(rule())),
            is_synchronous: true,
            exploration,
        });
        self
    }

    pub(crate) fn find(&self, name: &Entry<'_>) -> Result<&Known, Error> {
        if let Some(text @ ("robbins-monro" | "block-sgd")) = name.as_text() {
            return Err(name.error(format!("`{text}` needs a [recursion] in place of the [model]")));
        }
        name.word(&self.0.iter().map(|known| (known.name.as_str(), known)).collect::<Vec<_>>())
    }
}

/// The settings of one case, as an algorithm reads them. A key that is never asked for is an error.
pub struct Options<'a> {
    pub(crate) table: &'a Table<'a>,
    pub(crate) model: &'a Model,
}

impl Options<'_> {
    /// The number under a key, or the default.
    pub fn number(&self, key: &str, default: f64) -> Result<f64, Error> {
        self.table.record(key, default);
        self.table.number_or(key, default)
    }

    /// `lambda`: a number in [0, 1], or `{ per_state = [...] }`. The default is 0.
    pub fn lambda(&self) -> Result<Setting, Error> {
        let per_state = |table: &Table<'_>| {
            self.per_state(
                &table.get("per_state").ok_or_else(|| table.missing("per_state", ""))?,
                "in [0, 1]",
                |lambda| lambda <= 1.0,
            )
        };
        match self.table.setting("lambda")? {
            Some(entry) if entry.is_table() => entry.within(per_state),
            Some(entry) => entry.share().map(Setting::from),
            None => self.number("lambda", 0.0).map(Setting::from),
        }
    }

    /// `interest`: a number for each state, or one for all. The default is 1.
    pub fn interest(&self) -> Result<Setting, Error> {
        match self.table.get("interest") {
            Some(entry) if entry.as_number().is_some() => entry.positive().map(Setting::from),
            Some(entry) => self.per_state(&entry, "at least 0", |_| true),
            None => Ok(1.0.into()),
        }
    }

    /// An error that points at the value of a key.
    pub fn error(&self, key: &str, message: &str) -> Error {
        self.table.error_at(key, message)
    }

    fn per_state(
        &self,
        entry: &Entry<'_>,
        range: &str,
        is_small_enough: impl Fn(f64) -> bool,
    ) -> Result<Setting, Error> {
        let values = entry.vector(self.model.states())?;
        match values.iter().position(|&value| value < 0.0 || !is_small_enough(value)) {
            Some(state) => Err(entry.error(format!(
                "the value for {} must be {range}, not {}",
                self.model.mdp.names().state(state),
                values[state]
            ))),
            None => Ok(values.into()),
        }
    }
}
