//! Results as they are kept: in JSON for good, and in CBOR, bit for bit, for the same build.

use ciborium::Value;
use meanpath_analysis::Analysis;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Case, Error, FORMAT, Results, Simulation};

/// A value in CBOR, which keeps every bit of a float, and infinity.
pub fn to_cbor(value: &impl Serialize) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    ciborium::into_writer(value, &mut bytes).map(|()| bytes).map_err(Error::failed)
}

/// Reads what [`to_cbor`] wrote.
pub fn from_cbor<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    ciborium::from_reader(bytes).map_err(Error::failed)
}

impl Results {
    /// The results as one JSON object.
    pub fn to_json(&self) -> Result<String, Error> {
        serde_json::to_string(self).map_err(Error::failed)
    }

    /// Reads what [`to_json`](Self::to_json) wrote, in this release or an earlier one.
    pub fn from_json(json: &str) -> Result<Self, Error> {
        let mut value: Value = serde_json::from_str(json).map_err(|cause| {
            let (line, column) = (cause.line(), cause.column());
            Error::input(format!("these results stop being JSON at line {line}, column {column}"))
        })?;
        match field(&value, "format").and_then(Value::as_integer).map(i128::from) {
            Some(format) if format == FORMAT.into() => {}
            Some(2) => {
                return Err(Error::input(
                    "these results keep their curves in another file; load them from their folder",
                ));
            }
            Some(format) => {
                return Err(Error::input(format!(
                    "these results have format {format}, which only a later release reads"
                )));
            }
            None => return Err(Error::input("these are not results: they have no `format`")),
        }
        restore_infinities(&mut value);
        check_analyses(&value)?;
        let mut results: Self = value.deserialized().map_err(|cause| {
            Error::input(format!("these results are damaged: {}", reason(cause)))
        })?;
        for case in &mut results.cases {
            case.simulation.iter_mut().for_each(restore_missing_scores);
            case.analysis.iter_mut().for_each(restore_open_intervals);
        }
        Ok(results)
    }

    /// All of the results, kept weights and certificates included.
    pub fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        to_cbor(&(self, attachments(&self.cases)))
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let (mut results, attached): (Self, _) = from_cbor(bytes)?;
        restore_attachments(&mut results.cases, attached);
        Ok(results)
    }
}

/// What serde skips of each case: its kept weights and its certificate.
pub(crate) fn attachments(cases: &[Case]) -> Vec<(&[f64], &Option<String>)> {
    let weights = |runs| Option::as_ref(runs).map_or(&[][..], |runs: &Simulation| &runs.weights);
    cases.iter().map(|case| (weights(&case.simulation), &case.certificate.0)).collect()
}

pub(crate) fn restore_attachments(
    cases: &mut [Case],
    attachments: Vec<(Vec<f64>, Option<String>)>,
) {
    for (case, (weights, certificate)) in cases.iter_mut().zip(attachments) {
        case.certificate.0 = certificate;
        if let Some(simulation) = &mut case.simulation {
            simulation.weights = weights;
        }
    }
}

/// The `null` of a score is −∞.
fn restore_missing_scores(simulation: &mut Simulation) {
    for own in simulation.scores.values_mut() {
        let curves = [&mut own.mean, &mut own.median, &mut own.low, &mut own.high];
        for score in
            curves.into_iter().flatten().chain([&mut own.area]).filter(|score| score.is_infinite())
        {
            *score = f64::NEG_INFINITY;
        }
    }
}

/// So is that at the low end of an interval.
fn restore_open_intervals(analysis: &mut Analysis) {
    for [low, _] in
        analysis.limit_interval.iter_mut().flatten().filter(|ends| ends[0].is_infinite())
    {
        *low = f64::NEG_INFINITY;
    }
}

/// Unlike JSON, CBOR has a value for infinity.
fn restore_infinities(value: &mut Value) {
    match value {
        Value::Null => *value = f64::INFINITY.into(),
        Value::Array(items) => items.iter_mut().for_each(restore_infinities),
        Value::Map(entries) => entries.iter_mut().for_each(|(_, item)| restore_infinities(item)),
        _ => {}
    }
}

/// A case's analysis is flattened into it, and serde would take a damaged one for none at all.
fn check_analyses(results: &Value) -> Result<(), Error> {
    let cases = field(results, "cases").and_then(Value::as_array);
    for (index, case) in cases.into_iter().flatten().enumerate() {
        if field(case, "verdict").or(field(case, "sentence")).is_some()
            && let Err(cause) = case.deserialized::<Analysis>()
        {
            let reason = reason(cause);
            return Err(Error::input(format!("the analysis of case {index} is damaged: {reason}")));
        }
    }
    Ok(())
}

fn field<'a>(value: &'a Value, name: &str) -> Option<&'a Value> {
    let entry = value.as_map()?.iter().find(|(key, _)| key.as_text() == Some(name))?;
    Some(&entry.1)
}

fn reason(ciborium::value::Error::Custom(reason): ciborium::value::Error) -> String {
    reason
}
