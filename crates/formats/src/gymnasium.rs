//! The tables of Gymnasium's toy-text environments, as JSON.

use meanpath_markov::{Draft, Row, Start, Terminal};
use serde_json::Value;

use crate::error::index;
use crate::{Fault, Model, shortened};

/// The model in `env.unwrapped.P`: for each state and action, a list of `[probability, next, reward,
/// terminated]`. Either level may be a list, or have numbers as keys.
///
/// The table may stand under the key `P`, beside `initial_state_distrib`. Without that, the start is
/// [unknown](Start::Unknown).
pub fn model_from_gymnasium(json: &str) -> Result<Model, Fault> {
    let document: Value = serde_json::from_str(json).map_err(|cause| {
        let problem = if cause.is_eof() { "breaks off" } else { "stops being JSON" };
        Fault::Invalid(format!("it {problem} at line {}, column {}", cause.line(), cause.column()))
    })?;
    let (mut rows, mut marks_ends) = (Vec::new(), false);
    let states = numbered(document.get("P").unwrap_or(&document))
        .map_err(|fault| fault.within("the states"))?;
    for &(state, actions) in &states {
        for (action, outcomes) in
            numbered(actions).map_err(|fault| fault.within(&format!("state {state}")))?
        {
            let within = |fault: Fault| fault.within(&format!("action {action} in state {state}"));
            let outcomes =
                outcomes.as_array().ok_or_else(|| expected("a list of outcomes", outcomes));
            for outcome in outcomes.map_err(within)? {
                rows.push(row(state, action, outcome).map_err(within)?);
                marks_ends |= outcome.get(3).is_some();
            }
        }
    }
    let listed = states.iter().map(|(state, _)| state + 1).max().unwrap_or(0);
    let entered = rows.iter().map(|row| row.next as usize + 1).max().unwrap_or(0);
    let start = start(&document, listed, entered)?;
    let count = if let Start::Law(law) = &start { law.len() } else { listed };
    let terminal = if marks_ends { Terminal::Listed(Vec::new()) } else { Terminal::Absorbing };
    let draft = Draft { terminal, start, shape: (count, 0), ..Draft::new(rows, 1.0) };
    let note = document.get("max_episode_steps").and_then(Value::as_u64).map(|steps| {
        format!(
            "The environment's time limit of {steps} steps is not taken over; `model.time_limit` sets one."
        )
    });
    Ok(Model { notes: Vec::from_iter(note), ..draft.into() })
}

/// The law may leave out states that are only entered. Older environments call it `isd`.
fn start(document: &Value, listed: usize, entered: usize) -> Result<Start, Fault> {
    let keys = ["initial_state_distrib", "isd"];
    let given = |key| Some((key, document.get(key).filter(|law| !law.is_null())?));
    let Some((key, law)) = keys.into_iter().find_map(given) else { return Ok(Start::Unknown) };
    let within = |fault: Fault| fault.within(&format!("`{key}`"));
    let chances = law.as_array().filter(|chances| chances.len() >= listed).ok_or_else(|| {
        within(expected(&format!("a list with a number for each of the {listed} states"), law))
    })?;
    let mut law: Vec<f64> = chances.iter().map(number).collect::<Result<_, _>>().map_err(within)?;
    law.resize(law.len().max(entered), 0.0);
    Ok(Start::Law(law))
}

fn numbered(value: &Value) -> Result<Vec<(usize, &Value)>, Fault> {
    match value {
        Value::Array(items) => Ok(items.iter().enumerate().collect()),
        Value::Object(entries) => {
            let number = |key: &String| {
                index(key.trim().parse().unwrap_or(f64::NAN), format_args!("the key \"{key}\""))
            };
            entries.iter().map(|(key, item)| Ok((number(key)?, item))).collect()
        }
        other => Err(expected("an object with numbers as keys, or a list", other)),
    }
}

fn row(state: usize, action: usize, outcome: &Value) -> Result<Row, Fault> {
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
    // A game that is over may go nowhere.
    let next = match ends && (next.is_null() || number(next)? < 0.0) {
        true => state,
        false => index(number(next)?, format_args!("the next state {next}"))?,
    };
    Ok(Row::new(state, action, next, number(probability)?, number(reward)?).ending(ends))
}

/// `json.dump(..., default=str)` writes NumPy's scalars as strings.
fn number(value: &Value) -> Result<f64, Fault> {
    let written = || value.as_str()?.parse().ok();
    value.as_f64().or_else(written).ok_or_else(|| expected("a number", value))
}

fn expected(wanted: &str, found: &Value) -> Fault {
    Fault::Invalid(format!("expected {wanted}, found {}", shortened(found)))
}
