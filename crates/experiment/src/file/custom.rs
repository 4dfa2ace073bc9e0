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
    let lambda = options.lambda()?;
    let has_lambda = lambda != Setting::Constant(0.0);
    let of_outcome = [
        ("lambda", Scalar::setting("λ", lambda)),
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

    let mut used = Vec::new();
    let mut read = |entry: &Entry<'_>, names: &[(&str, Value)]| formula(entry, names, &mut used);
    let mut vector = |entry: &Entry<'_>| match read(entry, &all)? {
        Value::Vector(vector) => Ok(vector),
        Value::Scalar(_) => Err(entry
            .error("an increment is a vector, but this is a number; multiply it by `e` or `phi`")),
    };
    let mut rule = Rule::new(vector(&table.required("increment")?)?);
    if let Some(entry) = &secondary {
        rule = rule.secondary(vector(entry)?);
    }
    let rule = match decay.as_ref().map(|entry| read(entry, &of_outcome)).transpose()? {
        Some(Value::Scalar(decay)) => rule.trace(E, decay, PHI),
        _ => rule.trace(E, 0.0.into(), PHI),
    };

    let is_used = |name: &str| used.iter().any(|other| other == name);
    if let Some(entry) = decay.filter(|_| !is_used("e")) {
        return Err(entry.error("`decay` has no effect, because no increment uses the trace `e`"));
    }
    if has_lambda && !is_used("lambda") {
        let message =
            "no formula uses `lambda`; a trace needs one such as decay = \"lambda * gamma * rho\"";
        return Err(table.error_at("lambda", message));
    }
    Ok(rule)
}

/// The value of a formula. The names in it are added to `used`.
fn formula(
    entry: &Entry<'_>,
    names: &[(&str, Value)],
    used: &mut Vec<String>,
) -> Result<Value, Error> {
    if let Some(number) = entry.as_number() {
        return Ok(Value::Scalar(number.into()));
    }
    let syntax = Syntax::parse(entry.text()?).map_err(|error| entry.formula_error(&error))?;
    collect_names(&syntax, used);
    evaluate(&syntax, names).map_err(|error| entry.formula_error(&error))
}

fn collect_names(syntax: &Syntax, names: &mut Vec<String>) {
    match &syntax.node {
        Node::Number(_) => {}
        Node::Name(name) => names.push(name.clone()),
        Node::Negate(inner) | Node::Unary(_, inner) => collect_names(inner, names),
        Node::Binary(_, left, right) => {
            collect_names(left, names);
            collect_names(right, names);
        }
        Node::Call(_, arguments) => {
            for argument in arguments {
                collect_names(argument, names);
            }
        }
    }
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
