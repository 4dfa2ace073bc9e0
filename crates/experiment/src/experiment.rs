use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use meanpath_sa::{Ensemble, Learner, Settings, Task};
use toml::Spanned;
use toml::de::DeTable;

use crate::error::check_memory;
use crate::execute::describe;
use crate::file::{
    self, Algorithm, Beside, Between, Context, Effort, Entry, Length, MAX_CASES, Parameters,
    Problem, Shelf, Swept, Table, Trail,
};
use crate::subject::{Instance, RuleSubject, Subject};
use crate::{Algorithms, Error, FigureRequest, Source, VERSION};

/// An experiment that has been read and checked, with its sweeps expanded into cases.
pub struct Experiment {
    pub(crate) title: Option<String>,
    pub(crate) notes: Vec<String>,
    pub(crate) figures: Vec<FigureRequest>,
    /// The first model with its policies; none for a recursion.
    pub(crate) task: Option<Task>,
    pub(crate) groups: Vec<Group>,
    pub(crate) cases: Vec<Plan>,
    /// The cases, times their draws.
    pub(crate) analysis_count: usize,
    /// The size of the largest model.
    pub(crate) most_outcomes: usize,
    pub(crate) ensemble: Ensemble,
    pub(crate) effort: Effort,
    /// Why the ensemble cannot be run, which does not concern `check`.
    pub(crate) too_large: Option<Error>,
    /// Why there are no runs to speak of, if a model does not say where they start.
    pub(crate) no_start: Option<Error>,
    /// The files that it was read from, as the text names them.
    pub(crate) files: BTreeSet<String>,
    /// Changes with the text, with all that was read for it, and with the version of meanpath.
    pub(crate) fingerprint: u64,
    /// What it takes to read it again, if a case has a range.
    pub(crate) origin: Option<Box<(Source, Algorithms)>>,
}

/// Cases that differ only in their settings. They share their analysis, samples and traces.
pub(crate) struct Group {
    pub(crate) subject: Subject,
    pub(crate) cases: Vec<usize>,
}

/// One case, before it is run.
pub(crate) struct Plan {
    pub(crate) algorithm: String,
    pub(crate) label: Option<String>,
    /// The position of its `[[algorithm]]` table.
    pub(crate) table: usize,
    pub(crate) group: usize,
    pub(crate) parameters: Parameters,
    /// The swept keys that are not the algorithm's.
    pub(crate) problem_keys: Arc<[String]>,
    pub(crate) settings: Settings,
    pub(crate) coupled_with: Option<Vec<f64>>,
    /// That of each section that it was read from.
    trails: Vec<Arc<Trail>>,
}

impl Plan {
    pub(crate) fn trail(&self) -> Trail {
        Trail::joined(self.trails.iter().map(|trail| &**trail))
    }

    /// Its settings with a `between`. A case with any is in no batch.
    pub(crate) fn ranges(&self) -> impl Iterator<Item = &Between> {
        self.trails.iter().flat_map(|trail| trail.ranges.values())
    }
}

impl Experiment {
    /// Reads an experiment, and every file that it names.
    pub fn new(source: &Source) -> Result<Self, Error> {
        Self::with_algorithms(source, &Algorithms::default())
    }

    /// The same, where the file may also name algorithms of your own.
    pub fn with_algorithms(source: &Source, algorithms: &Algorithms) -> Result<Self, Error> {
        Self::read(&Source { shelf: Shelf::default(), ..source.clone() }, algorithms)
    }

    /// Takes from the source's shelf any log that is there, and leaves there those that it reads.
    pub(crate) fn read(source: &Source, algorithms: &Algorithms) -> Result<Self, Error> {
        let document = parse(source)?;
        let context = Context::new(source);
        let root = context.table(document.get_ref());
        let section =
            |key: &str, prefix: &str| root.get(key).map(|entry| entry.section(prefix)).transpose();
        let title = root.get("title").as_ref().map(Entry::text).transpose()?.map(str::to_owned);
        let (model, features, policy) =
            (section("model", "")?, section("features", "features.")?, section("policy", "")?);
        let recursion = section("recursion", "")?;
        let (simulation, analysis) = (section("simulation", "")?, section("analysis", "")?);
        let (tables, figures) = (tables_under(&root, "algorithm")?, tables_under(&root, "figure")?);
        if root.has("search") {
            return Err(root.error_at("search", "a file with a [search] is for `meanpath refute`"));
        }
        root.finish()?;

        let (ensemble, effort) = (
            file::read_ensemble(simulation.as_ref(), Length::USUAL)?,
            file::read_effort(analysis.as_ref())?,
        );
        let mut experiment = Self {
            title,
            notes: Vec::new(),
            figures: Vec::new(),
            task: None,
            groups: Vec::new(),
            cases: Vec::new(),
            analysis_count: 0,
            most_outcomes: 0,
            ensemble,
            effort,
            too_large: None,
            no_start: None,
            files: BTreeSet::new(),
            fingerprint: 0,
            origin: None,
        };
        match (&recursion, &model, features.as_ref().or(policy.as_ref())) {
            (None, Some(model), _) => experiment.add_models(
                model,
                features.as_ref(),
                policy.as_ref(),
                &tables,
                algorithms,
            )?,
            (Some(_), None, None) if experiment.ensemble.episodes().is_some() => {
                let simulation = simulation.as_ref().unwrap_or(&root);
                return Err(
                    simulation.error_at("episodes", "a [recursion] has no episodes; count `steps`")
                );
            }
            (Some(recursion), None, None) => {
                let recursions = recursion.sweep(1, file::read_recursion)?;
                for Swept { value, parameters, trail } in &recursions {
                    experiment.add_cases(
                        &tables,
                        &[(parameters, trail)],
                        recursions.len(),
                        |table| file::read_typed_algorithm(table, value),
                    )?;
                }
            }
            (Some(recursion), ..) => {
                return Err(recursion
                    .error("a [recursion] takes the place of [model], [features] and [policy]"));
            }
            (None, None, _) => return Err(root.error("there is no [model], and no [recursion]")),
        }
        if !figures.is_empty() && !source.is_generated {
            let cases = Vec::from_iter(experiment.cases.iter().map(describe));
            experiment.figures =
                file::read_figures(&figures, &cases, experiment.ensemble.episodes().is_some())?;
        }
        if let Some(length) = experiment.length_of_logs() {
            experiment.ensemble = file::read_ensemble(simulation.as_ref(), length)?;
        }
        for Group { subject, cases } in &experiment.groups {
            experiment.analysis_count += cases.len() * subject.draws();
            experiment.most_outcomes = experiment.most_outcomes.max(subject.size());
        }
        if let Err(message) = experiment.check_size() {
            experiment.too_large =
                Some(simulation.as_ref().unwrap_or(&root).error_at("runs", message));
        }
        if experiment.ranged_cases().next().is_some() {
            experiment.origin = Some(Box::new((source.clone(), algorithms.clone())));
        }
        let mut intake = context.intake.take();
        intake.digest_text(VERSION);
        intake.digest_text(&source.text);
        experiment.fingerprint = intake.fingerprint();
        experiment.notes = intake.notes.into_iter().collect();
        experiment.note_unused_keys(features.as_ref(), policy.as_ref());
        experiment.files = intake.files;
        Ok(experiment)
    }

    /// The runs that suit its logs, if it has any.
    fn length_of_logs(&self) -> Option<Length> {
        let rules = self.groups.iter().filter_map(|group| group.subject.as_rule());
        let rows =
            rules.clone().filter_map(|own| Some(own.task.replay()?.transitions().len())).max()?;
        Some(Length::of_log(
            rows,
            rules.clone().any(|own| own.acting.sampling.redraws() || own.draws.len() > 1),
        ))
    }

    /// Such a key is no error, since a file may be run with one algorithm after another.
    fn note_unused_keys(&mut self, features: Option<&Table<'_>>, policy: Option<&Table<'_>>) {
        let rules: Vec<&RuleSubject> =
            self.groups.iter().filter_map(|group| group.subject.as_rule()).collect();
        let acts_by_weights = |own: &&RuleSubject| {
            own.acting.exploration.is_some() || (own.rule.has_actor() && !own.acting.is_off_policy)
        };
        let has_own_target =
            |own: &&RuleSubject| own.acting.exploration.is_some() || own.rule.has_actor();
        for (table, key, is_unused, reason) in [
            (
                policy,
                "behavior",
                rules.iter().all(acts_by_weights),
                "every algorithm acts by its own weights",
            ),
            (
                policy,
                "target",
                rules.iter().all(has_own_target),
                "every algorithm learns its own policy",
            ),
            (
                features,
                "actor",
                !rules.iter().any(|own| own.rule.has_actor()),
                "no algorithm has an actor",
            ),
        ] {
            if is_unused && !rules.is_empty() && table.is_some_and(|table| table.has(key)) {
                self.notes.push(format!("`{key}` is not used, since {reason}."));
            }
        }
    }

    fn add_models(
        &mut self,
        table: &Table<'_>,
        features: Option<&Table<'_>>,
        policy: Option<&Table<'_>>,
        tables: &[Table<'_>],
        algorithms: &Algorithms,
    ) -> Result<(), Error> {
        let models =
            table.sweep(1, |table| file::read_model(table, Beside { features, policy }))?;
        for Swept { value: model, parameters, trail } in &models {
            if !model.has_start {
                self.no_start = Some(table.error_at(
                    "start",
                    "the model does not say where episodes begin. Give a state or a distribution as `start`, \
                     or save a Gymnasium file as {\"P\": …, \"initial_state_distrib\": …}",
                ));
            }
            let tasks = sweep_if_present(policy, models.len(), |policy| {
                file::read_task(policy, model, table)
            })?;
            let sets = sweep_if_present(features, models.len() * tasks.len(), |features| {
                file::read_features(features, model)
            })?;
            let mut problems: Vec<_> = (0..tasks.len())
                .flat_map(|task| (0..sets.len()).map(move |set| (task, set)))
                .collect();
            if features.map(Table::position) < policy.map(Table::position) {
                problems.sort_by_key(|&(_, set)| set);
            }
            self.task.get_or_insert_with(|| tasks[0].value.0.clone());
            for (task, set) in problems.iter().map(|&(task, set)| (&tasks[task], &sets[set])) {
                let shared = [
                    (parameters, trail),
                    (&task.parameters, &task.trail),
                    (&set.parameters, &set.trail),
                ];
                let (task, written) = &task.value;
                let problem = Problem {
                    model,
                    task,
                    written: written.as_ref(),
                    features: &set.value,
                    has_behavior: model.has_behavior()
                        || policy.is_some_and(|policy| policy.has("behavior")),
                    counts_episodes: self.ensemble.episodes().is_some(),
                    default_step: None,
                };
                let read = |table: &Table<'_>| file::read_algorithm(table, algorithms, problem);
                self.add_cases(tables, &shared, models.len() * problems.len(), read)?;
            }
        }
        Ok(())
    }

    /// Adds the cases of one problem, whose swept settings are among `shared`.
    fn add_cases(
        &mut self,
        tables: &[Table<'_>],
        shared: &[(&Parameters, &Arc<Trail>)],
        repeats: usize,
        read: impl Fn(&Table<'_>) -> Result<Algorithm, Error>,
    ) -> Result<(), Error> {
        let swept: Parameters = shared
            .iter()
            .flat_map(|(parameters, _)| *parameters)
            .filter(|(_, (_, is_swept))| *is_swept)
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect();
        let problem_keys: Arc<[String]> = swept.keys().cloned().collect();
        let mut known: HashMap<String, (usize, Instance)> = HashMap::new();
        for (position, table) in tables.iter().enumerate() {
            let place = |table: &Table<'_>| {
                let Algorithm { name, subject, settings, coupled_with } = read(table)?;
                let label =
                    table.get("label").as_ref().map(Entry::text).transpose()?.map(str::to_owned);
                table.finish()?;
                let (group, instance) = match known.entry(subject.identity()) {
                    std::collections::hash_map::Entry::Occupied(known) => known.into_mut(),
                    std::collections::hash_map::Entry::Vacant(new) => {
                        // A rule that was written in Rust is not in the text.
                        table.context.intake.borrow_mut().digest_text(new.key());
                        let instance = subject
                            .instance(0)
                            .map_err(|error| table.error_at(blamed_key(table), error))?;
                        if let Some(Err(error)) = instance.learner().map(Learner::check_rollouts) {
                            self.too_large = Some(table.error_at("name", error));
                        }
                        self.groups.push(Group { subject, cases: Vec::new() });
                        new.insert((self.groups.len() - 1, instance))
                    }
                };
                instance.check(&settings).map_err(|error| table.error_at("step", error))?;
                Ok(Plan {
                    algorithm: name,
                    label,
                    table: position,
                    group: *group,
                    parameters: swept.clone(),
                    problem_keys: problem_keys.clone(),
                    settings,
                    coupled_with,
                    trails: shared.iter().map(|(_, trail)| Arc::clone(trail)).collect(),
                })
            };
            for Swept { value: mut plan, parameters, trail } in table.sweep(repeats, place)? {
                plan.parameters.extend(parameters.into_iter().filter(|(key, _)| key != "name"));
                plan.trails.push(trail);
                match Vec::from_iter(plan.ranges())[..] {
                    [] => self.groups[plan.group].cases.push(self.cases.len()),
                    [_, _, third, ..] => {
                        let message = "a case takes one `between` for its boundaries, or two for a map; make this one a list";
                        return Err(Error::at(table.context.source, third.span.clone(), message));
                    }
                    _ => {}
                }
                self.cases.push(plan);
            }
            if self.cases.len() > MAX_CASES {
                return Err(table.error(format!(
                    "with this table there are {} cases, which is past the limit of {MAX_CASES}",
                    self.cases.len()
                )));
            }
        }
        Ok(())
    }

    /// One case's runs must fit in memory, with what the simulator works in, and so must every case's curves.
    fn check_size(&self) -> Result<(), String> {
        /// A simulator holds the features again, and a few vectors of weights for each of eight runs.
        const BYTES_PER_FEATURE_VALUE: f64 = 32.0;
        const BYTES_PER_WEIGHT: f64 = 200.0;
        let ensemble = &self.ensemble;
        let most = |of: fn(&Subject) -> usize| {
            self.groups.iter().map(|g| of(&g.subject)).max().unwrap_or(0)
        };
        let (weights, count) = (most(Subject::weights), most(Subject::curves));
        let working = BYTES_PER_FEATURE_VALUE * most(Subject::feature_values) as f64
            + BYTES_PER_WEIGHT * weights as f64;
        let curves = count as f64 * 7.0 * 40.0 * ensemble.checkpoints().len() as f64;
        let record = ensemble.record_bytes(weights, count);
        let kept = record - ensemble.clone().keeping_weights(false).record_bytes(weights, count);
        let of_cases = self.cases.len() as f64 * (curves + 2.0 * kept + 40.0 * weights as f64);
        check_memory(working + 1.5 * record + of_cases, || {
            format!(
                "{} runs of {weights} weights with {} checkpoints, for {} cases,",
                ensemble.runs(),
                ensemble.checkpoints().len(),
                self.cases.len()
            )
        })
    }

    /// A number that changes with the text, with any file that it names, and with the [`VERSION`].
    pub fn fingerprint(&self) -> u64 {
        self.fingerprint
    }

    pub(crate) fn ranged_cases(&self) -> impl Iterator<Item = usize> {
        (0..self.cases.len()).filter(|&index| self.cases[index].ranges().next().is_some())
    }

    /// The number of cases.
    pub fn case_count(&self) -> usize {
        self.cases.len()
    }
}

pub(crate) fn parse(source: &Source) -> Result<Spanned<DeTable<'_>>, Error> {
    DeTable::parse(&source.text)
        .map_err(|error| Error::at(source, error.span().unwrap_or_default(), error.message()))
}

/// The tables of a key that may be given once or many times.
pub(crate) fn tables_under<'a>(root: &Table<'a>, key: &str) -> Result<Vec<Table<'a>>, Error> {
    match root.get(key) {
        Some(one) if one.is_table() => Ok(vec![one.section("")?]),
        Some(several) => several.list(|table| table.section("")),
        None => Ok(Vec::new()),
    }
}

/// Where to point when a rule, its model and its sampling do not go together.
fn blamed_key(table: &Table<'_>) -> &'static str {
    ["sampling", "exploration", "reference", "rule"]
        .into_iter()
        .find(|key| table.has(key))
        .unwrap_or("name")
}

fn sweep_if_present<T>(
    table: Option<&Table<'_>>,
    repeats: usize,
    read: impl Fn(Option<&Table<'_>>) -> Result<T, Error>,
) -> Result<Vec<Swept<T>>, Error> {
    match table {
        Some(table) => table.sweep(repeats, |table| read(Some(table))),
        None => Ok(vec![Swept {
            value: read(None)?,
            parameters: Parameters::new(),
            trail: Arc::default(),
        }]),
    }
}
