//! A rule, bound to the features and the settings of a problem.

mod evaluation;
mod polynomial;
mod syntax;

use std::cell::{Cell, OnceCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use evaluation::Evaluation;
use polynomial::Value;
pub(crate) use polynomial::{Memory, Monomial, Terms, Trace, directions, entry};
use syntax::{Kind, Line};

use crate::span::{Span, Sparse, add_scaled};
use crate::{Error, Fraction, Outcome, Problem, at_most, exclude, well_formed};

const MOST_LINES: usize = 40;

/// Whose features follow an outcome. With any but the first, the rule learns action values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Successor {
    /// `next_phi`.
    State,
    /// `sampled_phi`: those of the action that μ takes next.
    Sampled,
    /// `expected_phi`: their mean under π.
    Expected,
    /// `greedy_phi`: those of the action that is best for θ.
    Greedy,
}

const SUCCESSORS: [(&str, Successor); 4] = [
    ("sampled_phi", Successor::Sampled),
    ("expected_phi", Successor::Expected),
    ("greedy_phi", Successor::Greedy),
    ("next_phi", Successor::State),
];

pub(crate) struct Rule<'a> {
    problem: &'a Problem,
    lines: Vec<Line>,
    /// The formula of the given `delta`.
    delta: Vec<Line>,
    pub(crate) successor: Successor,
    /// The features.
    rows: Vec<Sparse>,
    mean_phi: OnceCell<Value>,
    /// The span of the features that can be met. Every vector trace must stay in it.
    pub(crate) feature_span: Span,
    /// For each block, where it begins in x, and its entries as symbols.
    blocks: BTreeMap<&'a str, (usize, Value)>,
    /// The value of each `least` and `greatest`, in the order in which they are met.
    extremes: Vec<Fraction>,
    /// The terms that have been computed.
    work: Cell<usize>,
}

/// What a rule does at one outcome.
#[derive(Default, PartialEq)]
pub(crate) struct Effect {
    /// H, where x += αH.
    pub(crate) increment: Terms,
    /// The value of each lookback, for the next step.
    pub(crate) lookbacks: BTreeMap<usize, Fraction>,
    /// The new value of each trace.
    pub(crate) traces: BTreeMap<Trace, Rc<Terms>>,
}

impl<'a> Rule<'a> {
    /// A rule with these lines, for runs that can meet these outcomes.
    pub(crate) fn new(
        problem: &'a Problem,
        text: &[impl AsRef<str>],
        met: &[usize],
    ) -> Result<Self, Error> {
        at_most(text.len(), MOST_LINES, "the rule")?;
        let lines = syntax::parse(text)?;
        let is_read = |name: &str| lines.iter().any(|line| line.formula.count(name) > 0);
        let successor = SUCCESSORS
            .into_iter()
            .find(|(name, _)| is_read(name))
            .map_or(Successor::State, |(_, own)| own);
        let count =
            problem.states() * if successor == Successor::State { 1 } else { problem.actions() };
        let (width, rows) = features(problem, count)?;
        let mut rule = Self {
            problem,
            blocks: blocks(problem, &lines, width)?,
            lines,
            delta: syntax::parse(&[
                "delta = reward + gamma * dot(next_phi, theta) - dot(phi, theta)",
            ])?,
            successor,
            rows,
            mean_phi: OnceCell::new(),
            feature_span: Span::default(),
            extremes: Vec::new(),
            work: Cell::new(0),
        };
        for k in met.iter().map(|&outcome| &problem.outcomes[outcome]) {
            let row = rule.row(k.state, k.action);
            rule.feature_span.include(&rule.rows[row]);
        }
        rule.find_extremes()?;
        Ok(rule)
    }

    /// Each is taken over all the outcomes of the actions that μ takes, and may depend on the earlier ones.
    fn find_extremes(&mut self) -> Result<(), Error> {
        let problem = self.problem;
        let count = |line: &Line| line.formula.count("least") + line.formula.count("greatest");
        while self.extremes.len() < self.lines.iter().map(count).sum() {
            let mut found: Option<Fraction> = None;
            for k in problem
                .outcomes
                .iter()
                .filter(|k| problem.behavior[k.state][k.action].is_positive())
            {
                let (is_least, value) = Evaluation::new(self, k, 0).next_extreme()?;
                found = found.into_iter().chain([value]).reduce(if is_least {
                    Ord::min
                } else {
                    Ord::max
                });
            }
            self.extremes.push(found.unwrap_or_default());
        }
        Ok(())
    }

    /// The number of the row of the features.
    pub(crate) fn row(&self, state: usize, action: usize) -> usize {
        if self.successor == Successor::State {
            state
        } else {
            state * self.problem.actions() + action
        }
    }

    pub(crate) fn phi(&self, state: usize, action: usize) -> &Sparse {
        &self.rows[self.row(state, action)]
    }

    /// The mean of the rows of all states, or of all pairs, that exist.
    fn mean_phi(&self) -> Sparse {
        let live =
            BTreeSet::from_iter(self.problem.outcomes.iter().map(|k| self.row(k.state, k.action)));
        let (mut mean, share) = (Sparse::new(), Fraction::ONE / Fraction::from(live.len()));
        live.into_iter().for_each(|row| add_scaled(&mut mean, &share, &self.rows[row]));
        mean
    }

    /// Where θ begins in x.
    pub(crate) fn theta(&self) -> usize {
        self.blocks["theta"].0
    }

    /// What it does at an outcome, if the sampled or the greedy action after that is `next_action`.
    pub(crate) fn effect(&self, outcome: &Outcome, next_action: usize) -> Result<Effect, Error> {
        Evaluation::new(self, outcome, next_action).effect()
    }
}

fn features(problem: &Problem, count: usize) -> Result<(usize, Vec<Sparse>), Error> {
    let Some(rows) = &problem.features else {
        return Ok((count, (0..count).map(|row| Sparse::from([(row, Fraction::ONE)])).collect()));
    };
    let width = rows.first().map_or(0, Vec::len);
    let fits = rows.len() == count && rows.iter().all(|row| row.len() == width);
    well_formed(fits, &format!("this rule needs {count} rows of features, all of one length"))?;
    let sparse = |row: &Vec<Fraction>| {
        row.iter().cloned().enumerate().filter(|(_, entry)| !entry.is_zero()).collect()
    };
    Ok((width, rows.iter().map(sparse).collect()))
}

fn blocks<'a>(
    problem: &'a Problem,
    lines: &[Line],
    width: usize,
) -> Result<BTreeMap<&'a str, (usize, Value)>, Error> {
    let (mut blocks, mut first) = (BTreeMap::new(), 0);
    for block in &problem.blocks {
        let length = if block.is_number { 1 } else { width };
        well_formed(
            block.initial.len() == length,
            &format!("`{}` needs {length} first weights", block.name),
        )?;
        let symbol = |index| {
            (
                (index, Monomial { weight: Some(first + index), ..Monomial::default() }),
                Fraction::ONE,
            )
        };
        blocks.insert(&*block.name, (first, Value::new(block.is_number, (0..length).map(symbol))));
        first += length;
    }
    well_formed(
        blocks.get("theta").is_some_and(|(_, theta)| !theta.is_number),
        "one block must be the vector `theta`",
    )?;

    let moved = lines.iter().filter(|line| matches!(line.kind, Kind::Add));
    let are_the_blocks = moved.clone().count() == problem.blocks.len()
        && moved.clone().all(|line| blocks.contains_key(&*line.name));
    well_formed(are_the_blocks, "each block needs one line with `+=`")?;
    let mut names = Vec::from_iter(
        lines
            .iter()
            .map(|line| &line.name)
            .chain(problem.settings.keys())
            .chain(problem.per_state.keys()),
    );
    names.sort();
    exclude(names.windows(2).any(|two| two[0] == two[1]), "a name with two meanings")?;
    Ok(blocks)
}
