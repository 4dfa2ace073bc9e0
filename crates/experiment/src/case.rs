//! What a case is called, and how it stands among the others.

use std::cmp::Ordering;

use indexmap::IndexMap;
use meanpath_analysis::Verdict;
use serde_json::Value;

use crate::{Case, ErrorCurves};

impl Case {
    /// Its `label`, or else the algorithm's name.
    pub fn name(&self) -> &str {
        self.label.as_deref().unwrap_or(&self.algorithm)
    }

    /// The name and the swept settings, such as `td (lambda = 0.5)`.
    pub fn label(&self) -> String {
        match self.swept.is_empty() {
            true => self.name().to_owned(),
            false => format!("{} ({})", self.name(), self.settings_in_words(self.swept.keys())),
        }
    }

    /// What sets its problem apart from the others, such as `discount = 0.9`. Only cases that agree in it are rivals.
    pub fn problem(&self) -> String {
        self.settings_in_words(self.problem_keys.iter())
    }

    /// What the cases of one algorithm's sweep share.
    pub fn sweep(&self) -> (usize, &str) {
        (self.table, &self.algorithm)
    }

    /// The value of a setting, swept or not, by its dotted key.
    pub fn setting(&self, key: &str) -> Option<&Value> {
        let mut parts = key.split('.');
        let first = self.parameters.get(parts.next()?);
        self.swept.get(key).or(parts.fold(first, |table, part| table?.get(part)))
    }

    /// Some of its swept settings, such as `lambda = 0.5, step = 0.1`.
    pub fn settings_in_words<'a>(&self, keys: impl Iterator<Item = &'a String>) -> String {
        let in_words = |key: &String| {
            let value = self.swept.get(key)?;
            Some(match (value.as_str(), value.get("between")) {
                (Some(text), _) => format!("{key} = {text}"),
                (_, Some(ends)) => {
                    format!("{key} from {} to {}", ends[0].as_f64()?, ends[1].as_f64()?)
                }
                _ => format!("{key} = {value}"),
            })
        };
        Vec::from_iter(keys.filter_map(in_words)).join(", ")
    }

    /// Whether its verdict, that of a draw, or any of its runs shows weights that grow without bound.
    /// With no verdict, a median error that has grown a hundredfold counts too.
    pub fn blows_up(&self) -> bool {
        let of_draws = self.draws.iter().flatten().map(|draw| draw.verdict);
        let mut verdicts = self.analysis.iter().map(|own| own.verdict).chain(of_draws);
        let has_grown = |(_, curves): (&str, &ErrorCurves)| match curves.median[..] {
            [first, .., last] => first > 0.0 && last > 100.0 * first,
            _ => false,
        };
        verdicts.any(|verdict| matches!(verdict, Verdict::Diverges | Verdict::StepTooLarge))
            || self.simulation.as_ref().is_some_and(|runs| runs.diverged > 0)
            || (self.analysis.is_none() && self.main_error().is_some_and(has_grown))
    }

    /// The error by which cases with no scores are ranked: the value error, or else the distance, or else the Bellman error.
    pub fn main_error(&self) -> Option<(&str, &ErrorCurves)> {
        let errors = &self.simulation.as_ref()?.errors;
        ["value", "distance", "bellman"]
            .into_iter()
            .find_map(|name| Some((name, errors.get(name)?)))
    }

    /// The area of the main error, or ∞ if any run diverged.
    pub fn score(&self) -> f64 {
        let is_whole = self.simulation.as_ref().is_some_and(|simulation| simulation.diverged == 0);
        self.main_error().filter(|_| is_whole).map_or(f64::INFINITY, |(_, curves)| curves.area)
    }

    /// The curves of one of an agent's scores.
    pub fn score_curves(&self, name: &str) -> Option<&ErrorCurves> {
        self.simulation.as_ref()?.scores.get(name)
    }

    /// The score by which agents are ranked: the value of an actor's policy, or else that of the greedy one.
    pub fn main_score(&self) -> Option<(&str, &ErrorCurves)> {
        ["policy_value", "greedy_value"]
            .into_iter()
            .find_map(|name| Some((name, self.score_curves(name)?)))
    }

    /// What an agent earns on the way: the return of an episode, or else the reward for each step.
    pub fn earnings(&self) -> Option<(&str, &ErrorCurves)> {
        let has_mean = |(_, curves): &(&str, &ErrorCurves)| curves.area.is_finite();
        let scores = ["return", "reward"].map(|name| Some((name, self.score_curves(name)?)));
        scores.into_iter().flatten().find(has_mean)
    }

    /// Of some numbered cases, the best of each algorithm's sweep on each problem.
    pub fn best_of_sweeps<'a>(
        cases: impl IntoIterator<Item = (usize, &'a Self)>,
    ) -> Vec<(usize, &'a Self)> {
        let mut best = IndexMap::new();
        for (number, case) in cases {
            let holder = best.entry((case.problem(), case.sweep())).or_insert((number, case));
            if case.ranks(holder.1).is_lt() {
                *holder = (number, case);
            }
        }
        best.into_values().collect()
    }

    /// `Less` if it is better than another case.
    ///
    /// An agent is better if fewer of its runs end with no main score, then if its mean ends higher, and then if it
    /// earned more on the way. Agents come before other cases, which go by their [`score`](Self::score), with those that
    /// [blow up](Self::blows_up) last.
    pub fn ranks(&self, other: &Self) -> Ordering {
        let key = |case: &Self| {
            let Some((_, main)) = case.main_score() else {
                return [f64::INFINITY, f64::from(case.blows_up()), case.score()];
            };
            let last = |curve: &[f64]| curve.last().copied().unwrap_or(0.0);
            let reward = case.score_curves("reward");
            // Values that differ by less than their solver's error are the same.
            let value = f64::from(last(&main.mean) as f32);
            [main.missing.as_deref().map_or(0.0, last), -value, -reward.unwrap_or(main).area]
        };
        key(self).partial_cmp(&key(other)).unwrap_or(Ordering::Equal)
    }
}
