//! Small random problems, in which every feature can meet every other.

use meanpath::markov::{Stream, stream};
use meanpath::prelude::*;
use meanpath::sa::{Clock, Exploration, Sampling, SecondaryStep};
use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::variation::Variation;

const PREDICTION: [&str; 9] = ["td", "td", "etd", "gtd", "tdc", "tdrc", "htd", "vtrace", "n-step"];
const CONTROL: [&str; 6] =
    ["q-learning", "q-learning", "q-learning", "sarsa", "expected-sarsa", "double-q"];

/// The shape of the chain.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Shape {
    Mixing,
    Periodic,
    Episodic,
    TransientStart,
    TwoClasses,
    /// Each action leads to the state with its number. Off-policy rules can diverge there.
    Steered,
}

#[derive(Clone, Debug)]
pub(crate) struct Problem {
    pub(crate) shape: Shape,
    states: usize,
    actions: usize,
    rows: Vec<Row>,
    discount: f64,
    /// The behavior and the target, by state.
    policies: [Vec<Vec<f64>>; 2],
    /// None for a table.
    pub(crate) features: Option<Vec<Vec<f64>>>,
    pub(crate) rule: &'static str,
    lambda: f64,
    /// What is typed or added in place of the plain rule.
    pub(crate) variation: Option<Variation>,
    pub(crate) sampling: Sampling,
    pub(crate) exploration: Option<Exploration>,
    /// The scale, the offset and the power of the main steps, and of the secondary ones if they have their own.
    step: [f64; 3],
    secondary_step: Option<[f64; 3]>,
    pub(crate) clock: Clock,
    pub(crate) average: bool,
    pub(crate) radius: Option<f64>,
    initial: f64,
}

/// A way to write the same problem down.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Notation {
    reward_unit: f64,
    feature_unit: f64,
    reverses_states: bool,
}

impl Notation {
    pub(crate) const PLAIN: Self =
        Self { reward_unit: 1.0, feature_unit: 1.0, reverses_states: false };

    /// The unit of the weights.
    pub(crate) fn weight_unit(self) -> f64 {
        self.reward_unit / self.feature_unit
    }
}

pub(crate) fn pick<T: Copy>(random: &mut Stream, options: &[T]) -> T {
    *options.choose(random).unwrap()
}

fn chances(random: &mut Stream, count: usize) -> Vec<f64> {
    let weights: Vec<f64> = (0..count).map(|_| random.random_range(0.2..1.0)).collect();
    weights.iter().map(|weight| weight / weights.iter().sum::<f64>()).collect()
}

impl Problem {
    /// A problem, and an unusual way to write it.
    pub(crate) fn draw(seed: u64) -> (Self, Notation) {
        use Shape::*;
        let random = &mut stream(seed, 0);
        let shape = pick(
            random,
            &[Mixing, Mixing, Periodic, Episodic, TransientStart, TwoClasses, Steered],
        );
        let is_control = random.random_bool(0.45);
        let rule = if is_control { pick(random, &CONTROL) } else { pick(random, &PREDICTION) };
        let states = if shape == Steered { 2 } else { random.random_range(3..=5) };
        let is_table = random.random_bool(if rule == "double-q" { 0.9 } else { 0.3 });
        let sampling = match random.random_range(0..10) {
            0..2 => Sampling::Stationary,
            2..5 if is_table && (is_control || rule == "td") => Sampling::Synchronous,
            _ => Sampling::Trajectory,
        };
        let explores = is_control && sampling != Sampling::Synchronous && random.random_bool(0.4);
        let (greedy, soft) = (Exploration::EpsilonGreedy, Exploration::Softmax);
        let exploration =
            explores.then(|| pick(random, &[greedy(0.1), greedy(0.2), greedy(0.5), soft(1.0)]));
        let has_traces = sampling == Sampling::Trajectory;
        let rule =
            if !has_traces && matches!(rule, "etd" | "htd" | "n-step") { "td" } else { rule };

        let behavior: Vec<Vec<f64>> = (0..states).map(|_| chances(random, 2)).collect();
        let target = match random.random_range(0..3) {
            _ if sampling == Sampling::Synchronous => behavior.clone(),
            _ if shape == Steered => vec![vec![0.0, 1.0]; states],
            0 => behavior.clone(),
            _ => (0..states).map(|_| chances(random, 2)).collect(),
        };
        let features = (!is_table)
            .then(|| draw_features(random, shape, states, if is_control { 2 } else { 1 }));
        let step = match random.random_range(0..20) {
            0..7 => [pick(random, &[20.0, 100.0]), 400.0, 1.0],
            7..12 => [pick(random, &[1.0, 3.0]), 100.0, 0.7],
            12..18 => [pick(random, &[0.02, 0.05, 0.2, 0.9]), 1.0, 0.0],
            18 => [0.2, 10.0, 0.4],
            _ => [100.0, 100.0, 1.5],
        };
        let lambda = if has_traces { pick(random, &[0.0, 0.0, 0.4, 0.9]) } else { 0.0 };
        let writes_one_entry = is_control || (rule == "td" && lambda == 0.0);
        let can_count_visits = is_table && writes_one_entry && sampling != Sampling::Synchronous;
        let mut problem = Self {
            shape,
            states,
            actions: 2,
            rows: draw_rows(random, shape, states),
            discount: if shape == Steered { 0.95 } else { pick(random, &[0.3, 0.6, 0.8, 0.9]) },
            policies: [behavior, target],
            features,
            rule,
            lambda,
            variation: None,
            sampling,
            exploration,
            step,
            secondary_step: random.random_bool(0.3).then_some([1.0, 100.0, 0.55]),
            clock: if can_count_visits && random.random_bool(0.4) {
                Clock::Local
            } else {
                Clock::Global
            },
            average: random.random_bool(0.15),
            radius: random.random_bool(0.1).then(|| pick(random, &[1.0, 30.0])),
            initial: pick(random, &[0.0, 0.0, 0.5, -4.0]),
        };
        let notation = Notation {
            reward_unit: pick(random, &[1.0, 1e-9, 3e7]),
            feature_unit: if is_table { 1.0 } else { pick(random, &[1.0, 1e-5, 7e4]) },
            reverses_states: random.random_bool(0.5),
        };
        problem.vary(&mut stream(seed, 1));
        (problem, notation)
    }

    fn vary(&mut self, random: &mut Stream) {
        if self.sampling == Sampling::Stationary && random.random_bool(0.3) {
            self.sampling = Sampling::States(chances(random, self.states).into());
        }
        if self.sampling != Sampling::Synchronous
            && self.clock == Clock::Global
            && random.random_bool(0.25)
        {
            let is_control = CONTROL.contains(&self.rule);
            self.variation = Some(Variation::draw(
                random,
                is_control,
                self.sampling.redraws(),
                self.exploration.is_some(),
            ));
        }
    }

    pub(crate) fn learner(
        &self,
        notation: Notation,
    ) -> Result<Learner, Box<dyn std::error::Error>> {
        let place =
            |state: usize| if notation.reverses_states { self.states - 1 - state } else { state };
        let rows = self.rows.iter().map(|row| Row {
            state: place(row.state as usize) as u32,
            next: place(row.next as usize) as u32,
            reward: row.reward * notation.reward_unit,
            ..*row
        });
        let start = (0..self.states).map(|state| f64::from(place(state) == 0)).collect();
        let mdp = Draft::new(rows, self.discount).starting(start).build()?;
        let policy = |rows: &[Vec<f64>]| {
            Policy::new(&mdp, &Vec::from_iter((0..self.states).map(|state| &rows[place(state)])))
        };
        let (behavior, target) = (policy(&self.policies[0])?, policy(&self.policies[1])?);

        let rule = self.rule(notation);
        let width = if rule.is_control() { self.actions } else { 1 };
        let features = match &self.features {
            None => Features::tabular(self.states * width),
            Some(rows) => {
                let row = |index: usize| &rows[place(index / width) * width + index % width];
                let scaled = |index| {
                    row(index).iter().map(|entry| entry * notation.feature_unit).collect::<Vec<_>>()
                };
                Features::new(&Vec::from_iter((0..rows.len()).map(scaled)))?
            }
        };
        let exploration = self.exploration.map(|exploration| match exploration {
            Exploration::Softmax(temperature) => {
                Exploration::Softmax(temperature * notation.reward_unit)
            }
            greedy => greedy,
        });
        let sampling = match &self.sampling {
            Sampling::States(law) => {
                Sampling::States((0..self.states).map(|state| law[place(state)]).collect())
            }
            other => other.clone(),
        };
        Ok(Learner::sampled(
            Task::new(mdp, behavior, target)?,
            features,
            &rule,
            sampling,
            exploration,
        )?)
    }

    fn rule(&self, notation: Notation) -> Rule {
        let plain = self.plain_rule(notation);
        let units = [notation.reward_unit, notation.feature_unit];
        self.variation.map_or(plain.clone(), |variation| variation.of(plain, self.lambda, units))
    }

    fn plain_rule(&self, notation: Notation) -> Rule {
        match self.rule {
            "td" => algorithms::td(self.lambda),
            "etd" => algorithms::etd(self.lambda, 1.0, None),
            "gtd" => algorithms::gtd(self.lambda),
            "tdc" => algorithms::tdc(self.lambda),
            "tdrc" => algorithms::tdrc(self.lambda, notation.feature_unit.powi(2)),
            "htd" => algorithms::htd(self.lambda),
            "vtrace" => algorithms::vtrace(self.lambda),
            "n-step" => algorithms::n_step_td(3),
            "q-learning" => algorithms::q_learning(),
            "sarsa" => algorithms::sarsa(),
            "expected-sarsa" => algorithms::expected_sarsa(),
            _ => algorithms::double_q(),
        }
    }

    pub(crate) fn settings(&self, learner: &Learner, notation: Notation) -> Settings {
        let schedule = |[scale, offset, power]: [f64; 3]| {
            Schedule::new(scale / notation.feature_unit.powi(2), offset, power).unwrap()
        };
        let start = vec![self.initial * notation.weight_unit(); learner.features().count()];
        let mut settings = Settings::new(schedule(self.step)).starting_at(start);
        if let Some(own) =
            self.secondary_step.filter(|_| matches!(self.rule, "gtd" | "tdc" | "htd"))
        {
            settings.secondary_step = SecondaryStep::Own(schedule(own));
        }
        settings.clock = self.clock;
        settings.average = self.average;
        settings.radius = self.radius.map(|radius| radius * notation.weight_unit());
        settings
    }
}

fn draw_rows(random: &mut Stream, shape: Shape, states: usize) -> Vec<Row> {
    let pays = random.random_bool(0.95);
    let mut rows = Vec::new();
    for (state, action) in (0..2 * states).map(|pair| (pair / 2, pair % 2)) {
        let mut anywhere = |from: usize| random.random_range(from..states);
        // The first of these keeps each class connected.
        let successors = match (shape, state) {
            (Shape::Mixing | Shape::Episodic, _) => vec![(state + 1) % states, anywhere(0)],
            (Shape::Periodic, _) => vec![(state + 1) % states; 2],
            (Shape::TransientStart, 0) => vec![1, 0],
            (Shape::TransientStart, _) => vec![1 + state % (states - 1), anywhere(1)],
            (Shape::TwoClasses, 0) => vec![1, 2],
            (Shape::TwoClasses, 1) => vec![1, 1],
            (Shape::TwoClasses, _) => vec![2 + (state - 1) % (states - 2), anywhere(2)],
            (Shape::Steered, _) => vec![action],
        };
        for (index, (&next, chance)) in
            successors.iter().zip(chances(random, successors.len())).enumerate()
        {
            let reward = if pays { random.random_range(-1.0..2.0) } else { 0.0 };
            let ends = shape == Shape::Episodic && index == 1 && state % 2 == 1;
            rows.push(Row { ends, ..Row::new(state, action, next, chance, reward) });
        }
    }
    rows
}

/// `width` rows for each state. Now and then a column is repeated.
fn draw_features(random: &mut Stream, shape: Shape, states: usize, width: usize) -> Vec<Vec<f64>> {
    let (count, repeats) = (random.random_range(1..=2), random.random_bool(0.1));
    let mut rows = Vec::new();
    for index in 0..states * width {
        let mut row: Vec<f64> = (0..count).map(|_| random.random_range(-1.5..1.5)).collect();
        if shape == Shape::Steered {
            // Values that double from one state to the next, as in the counterexample of θ and 2θ.
            row[0] = (1 + index / width) as f64 * random.random_range(0.4..1.1);
        }
        if repeats {
            row.push(row[0]);
        }
        rows.push(row);
    }
    rows
}
