//! The lines of a rule, worked through at one outcome.

use std::collections::BTreeMap;

use super::polynomial::{Memory, Monomial, Trace, Value, directions};
use super::syntax::{Formula, Kind, Line};
use super::{Effect, Rule, SUCCESSORS, Successor};
use crate::span::{Sparse, add_scaled};
use crate::{Error, Fraction, Outcome, at_most, exclude};

/// The most terms that are computed for one rule, which takes some seconds.
const MOST_WORK: usize = 20_000_000;
const LONGEST_WINDOW: usize = 64;

pub(super) struct Evaluation<'a> {
    rule: &'a Rule<'a>,
    outcome: &'a Outcome,
    next_action: usize,
    /// The names that have been defined, and the one of them that stands for its value at the step before.
    values: BTreeMap<&'a str, Value>,
    recalled: Option<&'a str>,
    /// For each `least` or `greatest` so far, whether it is the former, and its argument.
    extremes: Vec<(bool, Fraction)>,
    effect: Effect,
}

impl<'a> Evaluation<'a> {
    pub(super) fn new(rule: &'a Rule<'a>, outcome: &'a Outcome, next_action: usize) -> Self {
        let (values, extremes, effect) = Default::default();
        Self { rule, outcome, next_action, values, recalled: None, extremes, effect }
    }

    pub(super) fn effect(mut self) -> Result<Effect, Error> {
        self.run().map(|()| self.effect)
    }

    /// The first extreme whose value the rule does not have yet.
    pub(super) fn next_extreme(mut self) -> Result<(bool, Fraction), Error> {
        let end = self.run();
        let wanted = self.extremes.into_iter().nth(self.rule.extremes.len());
        wanted.ok_or_else(|| {
            end.err().unwrap_or(Error::NotCovered("an extreme that is never read".into()))
        })
    }

    fn run(&mut self) -> Result<(), Error> {
        for (number, line) in self.rule.lines.iter().enumerate() {
            let is_memory = line.formula.count(&line.name) > 0 && self.named(&line.name).is_err();
            let value = match &line.kind {
                Kind::Add => {
                    self.add(line)?;
                    continue;
                }
                Kind::Define if !is_memory => self.value(&line.formula)?,
                Kind::Define => {
                    let new = self.renewed(line, (number, 0))?;
                    self.keep((number, 0), new)?
                }
                Kind::Window(length) => {
                    exclude(!is_memory, "`over` for what is no trace")?;
                    self.window(line, number, length)?
                }
            };
            self.values.insert(&line.name, value);
        }
        Ok(())
    }

    fn add(&mut self, line: &Line) -> Result<(), Error> {
        let (change, (first, block)) = (self.value(&line.formula)?, &self.rule.blocks[&*line.name]);
        exclude(
            change.is_number != block.is_number,
            "an increment of another shape than its block",
        )?;
        for (&(index, monomial), coefficient) in &*change.terms {
            exclude(!monomial.has_alpha, "an update without the factor `alpha`")?;
            self.effect.increment.insert(
                (first + index, Monomial { has_alpha: false, ..monomial }),
                coefficient.clone(),
            );
        }
        Ok(())
    }

    /// The right side of a trace's line, with symbols for what that trace was. It is a number if it can be one.
    fn renewed(&mut self, line: &'a Line, trace: Trace) -> Result<Value, Error> {
        let symbol = |entry| Monomial {
            memory: Memory { lookbacks: 0, trace: Some(trace), entry },
            ..Monomial::default()
        };
        if let Ok(number @ Value { is_number: true, .. }) =
            self.given_last(line, Value::symbol(symbol(0)))
        {
            return Ok(number);
        }
        let mut terms = Vec::new();
        for (&pivot, along) in &self.rule.feature_span.basis {
            terms.extend(
                along.iter().map(|(&index, entry)| ((index, symbol(pivot)), entry.clone())),
            );
        }
        let vector = self.given_last(line, Value::new(false, terms))?;
        exclude(vector.is_number, "memory that changes its shape").map(|()| vector)
    }

    fn given_last(&mut self, line: &'a Line, last: Value) -> Result<Value, Error> {
        let extremes = self.extremes.len();
        self.values.insert(&line.name, last);
        self.recalled = Some(&line.name);
        let value = self.value(&line.formula);
        self.recalled = None;
        exclude(self.extremes.len() > extremes, "an extreme within a trace").and(value)
    }

    /// Notes the new value of a trace.
    fn keep(&mut self, trace: Trace, value: Value) -> Result<Value, Error> {
        let is_blind = value
            .terms
            .keys()
            .all(|(_, monomial)| monomial.weight.is_none() && !monomial.has_alpha);
        exclude(!is_blind, "memory of the weights or of the step size")?;
        let strays = |along: Sparse| !self.rule.feature_span.rest_of(&along).is_empty();
        exclude(
            !value.is_number && directions(&value.terms).any(strays),
            "a trace outside the span of the features",
        )?;
        self.effect.traces.insert(trace, value.terms.clone());
        Ok(value)
    }

    /// The term of age 0 is the input, and each other is the decay times what the next younger one was.
    fn window(&mut self, line: &'a Line, number: usize, length: &Formula) -> Result<Value, Error> {
        let is_fixed = self.is_fixed(length);
        let length = self.value(length)?.constant("`over`")?;
        let length = (1..=LONGEST_WINDOW).find(|&whole| is_fixed && length == whole.into());
        let length = length.ok_or(Error::NotCovered(format!(
            "a window other than of 1 to {LONGEST_WINDOW} steps"
        )))?;
        let is_number = self.renewed(line, (number, 0))?.is_number;
        let input = self.given_last(line, Value::new(is_number, []))?;
        let mut sum = self.keep((number, 0), input.clone())?;
        for age in 1..length {
            let decayed = self.renewed(line, (number, age - 1))?.plus(&-Fraction::ONE, &input)?;
            sum = sum.plus(&Fraction::ONE, &self.keep((number, age), decayed)?)?;
        }
        Ok(sum)
    }

    fn value(&mut self, formula: &Formula) -> Result<Value, Error> {
        let value = match formula {
            Formula::Number(number) => Value::number(number.clone()),
            Formula::Name(name) => self.named(name)?,
            Formula::Apply(operation, parts) => self.apply(operation, parts)?,
            Formula::Previous(_, inner) if matches!(&**inner, Formula::Name(name) if Some(&**name) == self.recalled) => {
                self.value(inner)?
            }
            Formula::Previous(lookback, inner) => {
                let now = self.present(inner)?;
                self.look_back(*lookback, now)
            }
        };
        // A name shares its terms.
        let cost = if let Formula::Apply(..) = formula {
            value.terms.values().map(|own| 1 + own.bits() / 256).sum()
        } else {
            1
        };
        self.rule.work.update(|work| work + cost);
        at_most(self.rule.work.get(), MOST_WORK, "the rule on this model").map(|()| value)
    }

    /// Whether it is the same at every step.
    fn is_fixed(&self, formula: &Formula) -> bool {
        match formula {
            Formula::Name(name) => self.rule.problem.settings.contains_key(name),
            other => matches!(other, Formula::Number(_)),
        }
    }

    /// What `previous` of a formula will be at the next step.
    fn present(&mut self, formula: &Formula) -> Result<Fraction, Error> {
        let is_recalled = self.recalled.is_some_and(|name| formula.count(name) > 0);
        exclude(is_recalled, "this `previous` of a trace")?;
        self.value(formula)?.constant("`previous`")
    }

    /// Notes the next value of a lookback, and gives the symbol for what it is now.
    fn look_back(&mut self, lookback: usize, next: Fraction) -> Value {
        self.effect.lookbacks.insert(lookback, next);
        let memory = Memory { lookbacks: 1 << lookback, ..Memory::default() };
        Value::symbol(Monomial { memory, ..Monomial::default() })
    }

    fn apply(&mut self, operation: &str, parts: &[Formula]) -> Result<Value, Error> {
        let problem = self.rule.problem;
        match (operation, parts) {
            ("greedy_phi", [Formula::Name(name)]) if name == "theta" => {
                return self.next_features(Successor::Greedy);
            }
            // The clip of a lookback is the lookback of the clip.
            (
                "min" | "max",
                [Formula::Previous(lookback, inner), cap]
                | [cap, Formula::Previous(lookback, inner)],
            ) if self.is_fixed(cap) => {
                let (now, cap) = (self.present(inner)?, self.present(cap)?);
                let clipped = if operation == "min" { now.min(cap) } else { now.max(cap) };
                return Ok(self.look_back(*lookback, clipped));
            }
            ("at_next_state", [Formula::Name(name)]) => {
                let there = problem.per_state.get(name).map(|values| &values[self.outcome.next]);
                if let Some(value) = there.or(problem.settings.get(name)) {
                    return Ok(Value::number(value.clone()));
                }
            }
            _ => {}
        }
        let values: Vec<Value> =
            parts.iter().map(|part| self.value(part)).collect::<Result<_, _>>()?;
        match (operation, &values[..]) {
            ("+", [x, y]) => x.plus(&Fraction::ONE, y),
            ("-", [x, y]) => x.plus(&-Fraction::ONE, y),
            ("*", [x, y]) => x.times(y),
            ("/", [x, y]) => {
                let divisor = y.constant("the inverse")?;
                exclude(divisor.is_zero(), "a division by 0")?;
                x.times(&Value::number(Fraction::ONE / divisor))
            }
            ("dot", [x, y]) => x.dot(y),
            ("min", [x, y]) => Ok(Value::number(x.constant("`min`")?.min(y.constant("`min`")?))),
            ("max", [x, y]) => Ok(Value::number(x.constant("`max`")?.max(y.constant("`max`")?))),
            ("least" | "greatest", [x]) => {
                let known = self.rule.extremes.get(self.extremes.len()).cloned();
                exclude(self.rule.successor != Successor::State, "an extreme in control")?;
                self.extremes.push((operation == "least", x.constant("an extreme")?));
                known
                    .map(Value::number)
                    .ok_or(Error::NotCovered("an extreme that has no value".into()))
            }
            _ => Err(Error::NotCovered(format!("this use of `{operation}`"))),
        }
    }

    fn named(&mut self, name: &str) -> Result<Value, Error> {
        let (rule, problem, k) = (self.rule, self.rule.problem, self.outcome);
        if let Some(value) = rule.blocks.get(name).map(|(_, value)| value).or(self.values.get(name))
        {
            return Ok(value.clone());
        } else if let Some(setting) =
            problem.settings.get(name).or(problem.per_state.get(name).map(|own| &own[k.state]))
        {
            return Ok(Value::number(setting.clone()));
        } else if let Some((_, successor)) = SUCCESSORS.into_iter().find(|(own, _)| *own == name) {
            return self.next_features(successor);
        }
        let (pi, mu) = (&problem.target[k.state][k.action], &problem.behavior[k.state][k.action]);
        let has_fixed_policies = problem.epsilon.is_none();
        Ok(match name {
            "alpha" => Value::symbol(Monomial { has_alpha: true, ..Monomial::default() }),
            "reward" => Value::number(k.reward.clone()),
            "gamma" => Value::number(k.discount.clone()),
            "continues" => Value::number(usize::from(k.discount.is_positive()).into()),
            "pi" if has_fixed_policies => Value::number(pi.clone()),
            "mu" if has_fixed_policies => Value::number(mu.clone()),
            "rho" if has_fixed_policies => Value::number(pi / mu),
            "phi" => Value::vector(rule.phi(k.state, k.action).clone()),
            "mean_phi" => rule.mean_phi.get_or_init(|| Value::vector(rule.mean_phi())).clone(),
            "delta" => self.value(&rule.delta[0].formula)?,
            _ => return Err(Error::NotCovered(format!("`{name}`"))),
        })
    }

    fn next_features(&self, successor: Successor) -> Result<Value, Error> {
        let (rule, k, mut features) = (self.rule, self.outcome, Sparse::new());
        exclude(successor != rule.successor, "two kinds of next features")?;
        match successor {
            _ if k.ends => {}
            Successor::Expected => {
                for (action, chance) in rule.problem.target[k.next].iter().enumerate() {
                    add_scaled(&mut features, chance, rule.phi(k.next, action));
                }
            }
            Successor::State | Successor::Sampled | Successor::Greedy => {
                features = rule.phi(k.next, self.next_action).clone()
            }
        }
        Ok(Value::vector(features))
    }
}
