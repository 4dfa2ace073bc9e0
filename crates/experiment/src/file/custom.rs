//! An algorithm typed as formulas. It becomes a [`Rule`] like any other.

use meanpath_formula::{Node, Operator, Syntax};
use meanpath_sa::rule::*;

use super::Entry;
use crate::error::suggestion;
use crate::{Error, Options};

#[derive(Clone)]
enum Value {
    Scalar(Scalar),
    Vector(Vector),
}

pub(crate) fn custom_rule(options: &Options<'_>) -> Result<Rule, Error> {
    let table = options.table;
    let (decay, secondary) = (table.setting("decay")?, table.setting("secondary_increment")?);
    let lambda = Scalar::setting("λ", options.lambda()?);
    let of_outcome = [
        ("lambda", lambda),
        ("gamma", GAMMA),
        ("rho", RHO),
        ("pi", PI),
        ("mu", MU),
        ("reward", REWARD),
    ];
    let of_outcome = of_outcome.map(|(name, scalar)| (name, Value::Scalar(scalar)));
    let vectors = [("phi", PHI), ("next_phi", NEXT_PHI), ("e", E), ("theta", THETA), ("nu", NU)]
        .map(|(name, vector)| (name, Value::Vector(vector)));
    // Without a secondary increment there is no ν.
    let all = [
        &of_outcome[..],
        &[("delta", Value::Scalar(DELTA))],
        &vectors[..4 + usize::from(secondary.is_some())],
    ]
    .concat();

    let vector = |entry: &Entry<'_>| match formula(entry, &all)? {
        Value::Vector(vector) => Ok(vector),
        Value::Scalar(_) => Err(entry
            .error("an increment is a vector, but this is a number; multiply it by `e` or `phi`")),
    };
    let decay = match decay.map(|entry| formula(&entry, &of_outcome)).transpose()? {
        Some(Value::Scalar(decay)) => decay,
        _ => 0.0.into(),
    };
    let rule = Rule::new(vector(&table.required("increment")?)?).trace(E, decay, PHI);
    secondary.into_iter().try_fold(rule, |rule, entry| Ok(rule.secondary(vector(&entry)?)))
}

fn formula(entry: &Entry<'_>, names: &[(&str, Value)]) -> Result<Value, Error> {
    if let Some(number) = entry.as_number() {
        return Ok(Value::Scalar(number.into()));
    }
    Syntax::parse(entry.text()?)
        .and_then(|syntax| evaluate(&syntax, names))
        .map_err(|error| entry.formula_error(&error))
}

fn evaluate(syntax: &Syntax, names: &[(&str, Value)]) -> Result<Value, meanpath_formula::Error> {
    use Value::{Scalar as Number, Vector as Many};
    let value = |part| evaluate(part, names);
    Ok(match &syntax.node {
        Node::Number(number) => Number((*number).into()),
        Node::Name(name) => match names.iter().find(|(known, _)| known == name) {
            Some((_, value)) => value.clone(),
            None => return Err(syntax.error(format!("`{name}` has no meaning here; {}", suggestion(name, names.iter().map(|known| known.0))))),
        },
        Node::Negate(inner) => match value(inner)? {
            Number(x) => Number(-x),
            Many(x) => Many(-x),
        },
        Node::Unary(function, inner) => match value(inner)? {
            Number(x) => Number(x.apply(*function)),
            Many(_) => return Err(inner.error(format!("`{}` takes a number, but this is a vector", function.name()))),
        },
        Node::Binary(operator, left, right) => match (value(left)?, operator, value(right)?) {
            (Number(x), _, Number(y)) => Number(x.combine(*operator, y)),
            (Number(factor), Operator::Multiply, Many(x)) | (Many(x), Operator::Multiply, Number(factor)) => Many(factor * x),
            (Many(x), Operator::Divide, Number(divisor)) => Many(1.0 / divisor * x),
            (Many(x), Operator::Add, Many(y)) => Many(x + y),
            (Many(x), Operator::Subtract, Many(y)) => Many(x - y),
            _ => return Err(syntax.error("vectors can only be added to vectors, scaled by numbers, and multiplied with dot(a, b)")),
        },
        Node::Call(name, arguments) if name == "dot" => match arguments.iter().map(value).collect::<Result<Vec<_>, _>>()?.as_slice() {
            [Many(x), Many(y)] => Number(dot(x.clone(), y.clone())),
            _ => return Err(syntax.error("`dot` takes two vectors")),
        },
        Node::Call(name, _) => return Err(syntax.unknown_function(name)),
    })
}
