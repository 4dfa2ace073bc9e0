use std::sync::Arc;

use meanpath_sa::rule::{MEAN_PHI, Rule, Setting, THETA, Vector, best_phi, phi_of};
use meanpath_sa::{Exploration, Sampling, Schedule, Task, algorithms};

use crate::Error;
use crate::file::{Entry, Model, Table, custom_rule, numbered, other_schedule};

type Recipe = dyn Fn(&Options<'_>) -> Result<Rule, Error> + Send + Sync;

/// The algorithms that an experiment file can name. This is the one place where names mean anything.
#[derive(Clone)]
pub struct Algorithms(pub(crate) Vec<Known>);

#[derive(Clone)]
pub(crate) struct Known {
    pub(crate) name: String,
    pub(crate) rule: Arc<Recipe>,
    /// Whether it is for the average reward or for a discount, if it is for just one.
    pub(crate) is_average: Option<bool>,
    /// The only sampling that it has, if it has just one.
    pub(crate) sampling: Option<Sampling>,
    /// Its exploration, if the file gives none.
    pub(crate) exploration: Option<Exploration>,
    /// Whether its actor leaves the acting to the behavior, if that does not go by whether one is given.
    pub(crate) is_off_policy: Option<bool>,
    /// Whether its weights solve the sum of the rule's increments, and take no steps.
    pub(crate) is_least_squares: bool,
}

impl Default for Algorithms {
    fn default() -> Self {
        let mut all = prediction().0;
        all.extend(control().0);
        all.extend(actors().0);
        all.iter_mut().for_each(|known| known.is_average = Some(false));
        all.extend(
            average_reward().0.into_iter().map(|known| Known { is_average: Some(true), ..known }),
        );
        Self(all).with("custom", custom_rule)
    }
}

fn prediction() -> Algorithms {
    Algorithms(Vec::new())
        .with("td", |options| Ok(algorithms::td(options.lambda()?)))
        .with("gtd", |options| Ok(algorithms::gtd(options.lambda()?)))
        .with("gtd2", |options| Ok(algorithms::gtd2(options.lambda()?)))
        .with("etd", |options| {
            let beta = options.table.optional("beta", Entry::share)?;
            Ok(algorithms::etd(options.lambda()?, options.interest()?, beta))
        })
        .with("tdc", |options| Ok(algorithms::tdc(options.lambda()?)))
        .with("tdrc", |options| {
            let beta = options.table.optional("beta", Entry::nonnegative)?;
            Ok(algorithms::tdrc(options.lambda()?, beta.unwrap_or(1.0)))
        })
        .with("htd", |options| Ok(algorithms::htd(options.lambda()?)))
        .with("tree-backup", |options| Ok(algorithms::tree_backup(options.lambda()?)))
        .with("vtrace", |options| {
            let cap = |key| Ok::<_, Error>(options.table.optional(key, Entry::cap)?.unwrap_or(1.0));
            Ok(algorithms::vtrace_capped(options.lambda()?, cap("rho_bar")?, cap("c_bar")?))
        })
        .with("abtd", |options| Ok(algorithms::abtd(options.checked("zeta", 0.0, Entry::share)?)))
        .with("n-step-td", |options| {
            Ok(algorithms::n_step_td(options.table.required("n")?.count_in(1..=1000)?))
        })
        .with("true-online-td", |options| match options.task.behavior() == options.task.target() {
            true => Ok(algorithms::true_online_td(options.lambda()?)),
            false => Err(options.error(
                "name",
                "`true-online-td` is on-policy, but the target differs from the behavior",
            )),
        })
        .with("residual-gradient", |_| Ok(algorithms::residual_gradient()))
        .with("lstd", |options| Ok(algorithms::td(options.lambda()?)))
        .adjusting(|known| known.is_least_squares = true)
        .with("monte-carlo", |_| Ok(algorithms::monte_carlo()))
        .adjusting(|known| known.sampling = Some(Sampling::Synchronous))
}

fn control() -> Algorithms {
    let either = |plain: fn() -> Rule, with_trace: fn(Setting) -> Rule| {
        move |options: &Options<'_>| {
            let lambda = options.table.has("lambda").then(|| options.lambda()).transpose()?;
            Ok(lambda
                .filter(|lambda| *lambda != Setting::Constant(0.0))
                .map_or_else(plain, with_trace))
        }
    };
    Algorithms(Vec::new())
        .with("q-learning", either(algorithms::q_learning, algorithms::q_lambda))
        .with("sarsa", either(algorithms::sarsa, algorithms::sarsa_lambda))
        .with(
            "expected-sarsa",
            either(algorithms::expected_sarsa, algorithms::expected_sarsa_lambda),
        )
        .with("double-q", |_| Ok(algorithms::double_q()))
        .with("retrace", |options| Ok(algorithms::retrace(options.lambda()?)))
        .with("optimistic-policy-iteration", |_| Ok(algorithms::optimistic_policy_iteration()))
        .adjusting(|known| known.sampling = Some(Sampling::Synchronous))
        .adjusting(|known| known.exploration = Some(Exploration::EpsilonGreedy(0.0)))
}

fn actors() -> Algorithms {
    let with_critic = |rule: fn(Setting, Schedule) -> Rule| {
        move |options: &Options<'_>| Ok(rule(options.lambda()?, options.actor_step()?))
    };
    Algorithms(Vec::new())
        .with("reinforce", |options| match options.table.has("step") {
            true => {
                Err(options
                    .error("step", "`reinforce` has no critic, and its step is `actor_step`"))
            }
            false => Ok(algorithms::reinforce(options.actor_step()?)),
        })
        .adjusting(|known| known.is_off_policy = Some(false))
        .with("actor-critic", with_critic(algorithms::actor_critic))
        .adjusting(|known| known.is_off_policy = Some(false))
        .with("off-pac", with_critic(algorithms::off_pac))
        .adjusting(|known| known.is_off_policy = Some(true))
        .with("ace", with_critic(algorithms::ace))
        .adjusting(|known| known.is_off_policy = Some(true))
}

fn average_reward() -> Algorithms {
    let eta = |options: &Options<'_>| options.checked("eta", 1.0, Entry::positive);
    Algorithms(Vec::new())
        .with("average-td", move |options| {
            Ok(algorithms::average_td(options.lambda()?, eta(options)?))
        })
        .with("differential-td", move |options| Ok(algorithms::differential_td(eta(options)?)))
        .with("differential-q", move |options| Ok(algorithms::differential_q(eta(options)?)))
        .with("rvi-q", |options| Ok(algorithms::rvi_q(options.reference()?)))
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
            rule: Arc::new(rule),
            is_average: None,
            sampling: None,
            exploration: None,
            is_off_policy: None,
            is_least_squares: false,
        });
        self
    }

    /// Changes the algorithm just added.
    fn adjusting(mut self, change: impl FnOnce(&mut Known)) -> Self {
        if let Some(known) = self.0.last_mut() {
            change(known);
        }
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
    pub(crate) task: &'a Task,
}

impl<'a> Options<'a> {
    /// The number under a key, or the default.
    pub fn number(&self, key: &str, default: f64) -> Result<f64, Error> {
        self.checked(key, default, Entry::number)
    }

    fn checked(
        &self,
        key: &str,
        default: f64,
        read: impl FnOnce(&Entry<'a>) -> Result<f64, Error>,
    ) -> Result<f64, Error> {
        self.table.record(key, default);
        Ok(self.table.optional(key, read)?.unwrap_or(default))
    }

    /// `actor_step`: a number or a schedule.
    pub fn actor_step(&self) -> Result<Schedule, Error> {
        let advice = "; it is a number, or a schedule such as { scale = 1, offset = 100 }";
        let entry = self
            .table
            .setting("actor_step")?
            .ok_or_else(|| self.table.missing("actor_step", advice))?;
        other_schedule(&entry, self.table)
    }

    /// What RVI Q-learning subtracts.
    fn reference(&self) -> Result<Vector, Error> {
        match self.table.setting("reference")? {
            None => Ok(MEAN_PHI),
            Some(entry) if entry.is_table() => entry.within(|table| {
                let state = numbered(&table.required("state")?, self.model.states())?;
                Ok(phi_of(state, numbered(&table.required("action")?, self.model.actions())?))
            }),
            Some(entry) => entry.word(&[("mean", MEAN_PHI), ("max", best_phi(THETA))]),
        }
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
