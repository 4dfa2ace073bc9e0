use meanpath_markov::{Draft, Row, Terminal};
use serde_json::Value;

use crate::Fault;
use crate::error::index;

/// The model in `env.unwrapped.P`, as `json.dump` writes it: for each state and action, a list of
/// `[probability, next, reward, terminated]`. Either level may be a list, or have numbers as keys.
pub fn model_from_gymnasium(json: &str) -> Result<Draft, Fault> {
    let document: Value = serde_json::from_str(json)
        .map_err(|cause| Fault::Invalid(format!("it is not JSON: {cause}")))?;
    let (mut rows, mut marks_ends) = (Vec::new(), false);
    let states = numbered(document.get("P").unwrap_or(&document))
        .map_err(|fault| fault.within("the states"))?;
    for &(state, actions) in &states {
        for (action, outcomes) in
            numbered(actions).map_err(|fault| fault.within(&format!("state {state}")))?
        {
            let within = |fault: Fault| fault.within(&format!("action {action} in state {state}"));
            for outcome in outcomes
                .as_array()
                .ok_or_else(|| within(expected("a list of outcomes", outcomes)))?
            {
                rows.push(row(state, action, outcome).map_err(within)?);
                marks_ends |= outcome.get(3).is_some();
            }
        }
    }
    let terminal = if marks_ends { Terminal::Listed(Vec::new()) } else { Terminal::Absorbing };
    let count = states.iter().map(|(state, _)| state + 1).max().unwrap_or(0);
    Ok(Draft { terminal, shape: (count, 0), ..Draft::new(rows, 1.0) })
}

fn numbered(value: &Value) -> Result<Vec<(usize, &Value)>, Fault> {
    match value {
        Value::Array(items) => Ok(items.iter().enumerate().collect()),
        Value::Object(entries) => {
            let number = |key: &String| {
                index(key.trim().parse().unwrap_or(f64::NAN), &format!("the key \"{key}\""))
            };
            entries.iter().map(|(key, item)| Ok((number(key)?, item))).collect()
        }
        other => Err(expected("an object with numbers as keys, or a list", other)),
    }
}

fn row(state: usize, action: usize, outcome: &Value) -> Result<Row, Fault> {
    // `json.dump(..., default=str)` writes NumPy's scalars as strings.
    let number = |value: &Value| {
        value
            .as_f64()
            .or_else(|| value.as_str()?.parse().ok())
            .ok_or_else(|| expected("a number", value))
    };
    let Some([probability, next, reward, flag @ ..]) =
        outcome.as_array().map(Vec::as_slice).filter(|items| items.len() <= 4)
    else {
        return Err(expected("[probability, next, reward, terminated]", outcome));
    };
    let ends =
        match flag.first().map(|flag| flag.to_string().trim_matches('"').to_lowercase()).as_deref()
        {
            None | Some("false" | "0" | "0.0") => false,
            Some("true" | "1" | "1.0") => true,
            Some(_) => return Err(expected("true or false", &flag[0])),
        };
    let next = index(number(next)?, &format!("the next state {next}"))?;
    Ok(Row::new(state, action, next, number(probability)?, number(reward)?).ending(ends))
}

fn expected(wanted: &str, found: &Value) -> Fault {
    Fault::Invalid(format!(
        "expected {wanted}, found {}",
        found.to_string().chars().take(60).collect::<String>()
    ))
}
