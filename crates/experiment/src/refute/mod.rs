//! `[search]`: looking for the smallest problem on which each algorithm diverges.

mod reading;
mod showing;

use meanpath_sa::algorithms;
use meanpath_sa::rule::{LinearRule, Successor};
use meanpath_search::{Reach, Search, Space};
use serde::Serialize;
use serde_with::skip_serializing_none;

use crate::{Algorithms, Case, Control, Error, FORMAT, Source, Stage};
use reading::Suspect;

/// A file with a `[search]` that has been read and checked.
pub struct Refutation {
    title: Option<String>,
    space: Space,
    suspects: Vec<Suspect>,
    algorithms: Algorithms,
}

/// What `refute` finds.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Findings {
    /// [`FORMAT`].
    pub format: u32,
    /// The file's title.
    pub title: Option<String>,
    /// One for each algorithm and each combination of its settings.
    pub cases: Vec<Finding>,
}

/// The end of one search.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The algorithm's name.
    pub algorithm: String,
    /// Its label, with its swept settings.
    pub label: String,
    /// Whether there is a counterexample. That there is none proves nothing.
    pub found: bool,
    /// The number of candidates.
    pub tried: u64,
    /// What was found, or what was searched and how near that came.
    pub sentence: String,
    /// The counterexample.
    #[serde(flatten)]
    pub counterexample: Option<Counterexample>,
    /// Without one, the largest real part of an eigenvalue that was met, over E|φ|².
    pub nearest_rate: Option<f64>,
    /// And the least angle between an eigenvalue and the imaginary axis, in degrees.
    pub nearest_angle: Option<f64>,
}

/// A problem with no rewards on which an algorithm diverges.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Counterexample {
    /// The number of states.
    pub states: usize,
    /// That of the actions.
    pub actions: usize,
    /// The discount; none for the average reward.
    pub discount: Option<f64>,
    /// State, action, next state and probability.
    pub transitions: Vec<(usize, usize, usize, f64)>,
    /// A row for each state, or for each pair.
    pub features: Vec<Vec<f64>>,
    /// Whether those are a table.
    pub is_table: bool,
    /// μ.
    pub behavior: Vec<Vec<f64>>,
    /// π.
    pub target: Vec<Vec<f64>>,
    /// All that as an experiment file, with steps at which the runs grow.
    pub experiment: String,
    /// By what factor their median error does.
    pub growth: f64,
    /// Whether the verdict `diverges` is proved, and not only evidence.
    pub is_proved: bool,
    /// Whether the divergence was checked in fractions.
    pub certified: bool,
    /// The certificate of that. It is not in the JSON.
    #[serde(skip)]
    pub certificate: Option<String>,
}

impl Refutation {
    /// Reads a file with a `[search]`.
    pub fn new(source: &Source) -> Result<Self, Error> {
        Self::with_algorithms(source, &Algorithms::default())
    }

    /// The same, where the file may also name algorithms of your own.
    pub fn with_algorithms(source: &Source, algorithms: &Algorithms) -> Result<Self, Error> {
        reading::read(source, algorithms)
    }

    /// Searches for each algorithm in turn, on all cores.
    pub fn refute(&self) -> Result<Findings, Error> {
        self.refute_under(&Control::new(&())?)
    }

    /// The same, under the caller's control.
    pub fn refute_under(&self, control: &Control<'_>) -> Result<Findings, Error> {
        control.progress.expect(Stage::Analysis, self.suspects.len() as u64);
        let mut cases = Vec::new();
        for suspect in &self.suspects {
            cases.push(self.investigate(suspect, control)?);
            control.advance(Stage::Analysis, 1)?;
        }
        Ok(Findings { format: FORMAT, title: self.title.clone(), cases })
    }

    fn investigate(&self, suspect: &Suspect, control: &Control<'_>) -> Result<Finding, Error> {
        // A rule with no matrix to climb on is tried on the counterexamples of the plainest rule of its kind.
        let (plain, name) = if suspect.rule.is_control() {
            (algorithms::q_learning(), "Q-learning")
        } else {
            (algorithms::td(0.0), "TD")
        };
        let own = LinearRule::of(&suspect.rule).filter(|_| !suspect.explores);
        let guide = own.is_none().then_some(name);
        let rule = own
            .or_else(|| LinearRule::of(&plain))
            .ok_or_else(|| Error::failed("the plain rule has no matrix"))?;
        let search = Search {
            rule: &rule,
            settings: &suspect.settings,
            space: self.space,
            go_on: &|| control.go_on().is_ok(),
        };
        let (counterexample, reach) = search.run(|found| self.show(suspect, found, control));
        control.go_on()?;

        let is_near = counterexample.is_none() && guide.is_none() && reach.rate < 0.0;
        let is_greedy = matches!(rule.successor, Successor::Greedy(_));
        let has_one_policy = guide.is_none() && !rule.reads_target() && !is_greedy;
        let Case { algorithm, .. } = &suspect.case;
        Ok(Finding {
            algorithm: algorithm.clone(),
            label: suspect.case.label(),
            found: counterexample.is_some(),
            tried: reach.tried,
            sentence: counterexample.as_ref().map_or_else(
                || self.in_vain(reach, guide, has_one_policy),
                Counterexample::sentence,
            ),
            counterexample,
            nearest_rate: Some(reach.rate).filter(|rate| is_near && rate.is_finite()),
            nearest_angle: is_near.then(|| angle(reach)),
        })
    }

    fn in_vain(&self, reach: Reach, guide: Option<&str>, has_one_policy: bool) -> String {
        let Space { discount, states, actions, features, on_policy, .. } = self.space;
        let space = format!(
            "{} {} candidates with up to {} and {}, {}, {}",
            reach.tried,
            if on_policy || has_one_policy { "on-policy" } else { "off-policy" },
            counted(states, "state"),
            counted(actions, "action"),
            features
                .map_or("a table".to_owned(), |most| format!("up to {}", counted(most, "feature"))),
            if discount < 1.0 {
                format!("at the discount {discount}")
            } else {
                "for the average reward".to_owned()
            },
        );
        let nearness = match guide {
            Some(plain) => format!("This rule has no mean matrix to climb on, so it was tried only on a few small counterexamples to {plain}, which says little"),
            None if reach.rate == f64::NEG_INFINITY => "On none did it have a mean field that depends on the weights".to_owned(),
            None if reach.rate >= 0.0 => {
                "Some had an eigenvalue at or past 0, but none had both the verdict `diverges` and runs that show it".to_owned()
            }
            None => format!(
                "The slowest mode decayed at {:.1e} of E|φ|², and the nearest eigenvalue was {:.2}° from the imaginary axis",
                -reach.rate,
                angle(reach)
            ),
        };
        format!(
            "No counterexample among {space}. {nearness}. That is no proof. \
             The search is for an unstable mean ODE with rewards of 0, and not for too large a step."
        )
    }
}

fn angle(reach: Reach) -> f64 {
    (-reach.cosine).asin().to_degrees()
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl Counterexample {
    fn sentence(&self) -> String {
        let features = if self.is_table {
            "a table".to_owned()
        } else {
            counted(self.features[0].len(), "feature")
        };
        let basis = if self.certified {
            "That is certified in fractions"
        } else {
            "That has no certificate"
        };
        let runs = match self.growth {
            f64::INFINITY => "its runs overflow".to_owned(),
            growth if growth >= showing::VISIBLE => {
                format!("the error of its runs grows by a factor of {growth:.0e}")
            }
            _ => "the given steps are too small for its runs to show it".to_owned(),
        };
        format!(
            "{} on {} with {features}. {basis}, and {runs}.",
            if self.is_proved { "Diverges" } else { "Appears to diverge" },
            counted(self.states, "state")
        )
    }
}
