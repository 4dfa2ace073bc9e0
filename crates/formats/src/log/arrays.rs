//! A log with no states: the features before and after each step.

use std::borrow::Cow;

use meanpath_linalg::{Sparse, dense};
use meanpath_markov::{MAX_STATES, Observation, Sequel, States};

use super::{Observed, checked_chance, checked_reward, sequel};
use crate::numpy::visit_rows;
use crate::{Array, Fault, Input, check_memory};

/// After so many rows, features are written out in full if over a quarter of them are not 0, and they are not few.
const FIRST_ROWS: usize = 64;
const FEW_FEATURES: usize = 16;

/// An array with a row for each step.
pub enum FeatureRows<'a> {
    /// It is read a row at a time, so that it is never held twice.
    File(Input<'a>),
    /// It is at hand.
    Array(Cow<'a, Array>),
}

/// What else such a log has for each step. All but the rewards may be left out.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs)]
pub struct LogColumns {
    pub rewards: Vec<f64>,
    pub terminated: Option<Vec<f64>>,
    pub truncated: Option<Vec<f64>>,
    /// The chances of the action under the behavior and under the target.
    pub probabilities: Option<Vec<f64>>,
    pub target_probabilities: Option<Vec<f64>>,
}

/// Reads a log of features. A fault comes with the name of its array. Row i of the features is state i, and next
/// features get a row of their own only where they are not those of the next step.
pub fn read_logged_features(
    [features, next_features]: [FeatureRows<'_>; 2],
    columns: &LogColumns,
) -> Result<Observed, (&'static str, Fault)> {
    let mut rows = columns.rows()?;
    let count = rows.len();
    let mut matrix = Sparse::full(0, Vec::new());
    let add = |row: usize, entries: &[f64]| {
        if row == 0 {
            matrix = Sparse::from_rows(entries.len(), [[]; 0]);
        } else if row == FIRST_ROWS
            && entries.len() > FEW_FEATURES
            && 4 * matrix.entries() > row * entries.len()
        {
            matrix = in_full(&matrix, 2 * count)?;
        }
        matrix.push(check_is_finite(row, entries)?);
        Ok(())
    };
    features.visit(count, add).map_err(|fault| ("features", fault))?;

    let mut following = vec![0.0; matrix.width()];
    let add_next = |row: usize, entries: &[f64]| {
        if entries.len() != matrix.width() {
            let (found, expected) = (entries.len(), matrix.width());
            return Err(Fault::Invalid(format!(
                "it has {found} features, where `features` has {expected}"
            )));
        } else if rows[row].sequel == Sequel::Terminated {
            return Ok(());
        }
        following.fill(0.0);
        matrix.add_row((row + 1) % count, 1.0, &mut following);
        rows[row].next =
            if following == entries { (row + 1) % count } else { matrix.height() } as u32;
        if following != entries {
            matrix.push(check_is_finite(row, entries)?);
        }
        Ok(())
    };
    next_features.visit(count, add_next).map_err(|fault| ("next_features", fault))?;
    let states = States::Rows(matrix.height());
    Ok(Observed {
        rows,
        states,
        features: Some(matrix.into()),
        orders: [true; 2],
        notes: Vec::new(),
    })
}

/// The same matrix with its zeros written out, and with room for so many rows.
fn in_full(matrix: &Sparse, rows: usize) -> Result<Sparse, Fault> {
    check_memory(8 * rows * matrix.width(), || format!("a log of {} features", matrix.width()))?;
    let mut full = Sparse::full(matrix.width(), Vec::with_capacity(rows * matrix.width()));
    for row in dense::to_rows(&matrix.to_dense()) {
        full.push(&row);
    }
    Ok(full)
}

fn check_is_finite(row: usize, entries: &[f64]) -> Result<&[f64], Fault> {
    match entries.iter().position(|entry| !entry.is_finite()) {
        Some(feature) => {
            Err(Fault::Invalid(format!("feature {feature} of row {row} is missing or not finite")))
        }
        None => Ok(entries),
    }
}

impl FeatureRows<'_> {
    /// Shows each of so many rows, with its number.
    fn visit(
        &self,
        count: usize,
        mut visit: impl FnMut(usize, &[f64]) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let width = |shape: &[usize]| match *shape {
            [rows] if rows == count => Ok(1),
            [rows, width @ 1..=MAX_STATES] if rows == count => Ok(width),
            _ => Err(Fault::Invalid(format!(
                "expected a row of features for each of the {count} rewards, found an array of shape {shape:?}"
            ))),
        };
        match self {
            Self::File(input) => visit_rows(input, width, &mut visit),
            Self::Array(array) => array.visit_rows(width(array.shape())?, &mut visit),
        }
    }
}

impl LogColumns {
    /// Each row leaves the state of its own number, and so far leads back to it.
    fn rows(&self) -> Result<Vec<Observation>, (&'static str, Fault)> {
        let (count, most) = (self.rewards.len(), MAX_STATES / 2);
        if !(1..=most).contains(&count) {
            return Err((
                "rewards",
                Fault::Invalid(format!("a log of features has from 1 to {most} rows, not {count}")),
            ));
        }
        let flag = |value: f64| match value {
            0.0 | 1.0 => Ok(value),
            _ => Err(Fault::Invalid(format!("{value} is neither true nor false"))),
        };
        let of_target = |chance: f64| if chance == 0.0 { Ok(0.0) } else { checked_chance(chance) };
        check("rewards", Some(&self.rewards), count, checked_reward)?;
        check("terminated", self.terminated.as_ref(), count, flag)?;
        check("truncated", self.truncated.as_ref(), count, flag)?;
        check("probabilities", self.probabilities.as_ref(), count, checked_chance)?;
        check("target_probabilities", self.target_probabilities.as_ref(), count, of_target)?;
        if self.target_probabilities.is_some() && self.probabilities.is_none() {
            let fault = "the ratio ρ also needs the behavior's `probabilities`";
            return Err(("target_probabilities", Fault::Invalid(fault.into())));
        }
        let row = |row: usize| {
            let at = |column: &Option<Vec<f64>>| column.as_ref().map(|column| column[row]);
            Observation {
                state: row as u32,
                action: 0,
                next: row as u32,
                reward: self.rewards[row],
                sequel: sequel(at(&self.terminated) == Some(1.0), at(&self.truncated) == Some(1.0)),
                behavior: at(&self.probabilities),
                target: at(&self.target_probabilities),
                episode: None,
                place: row as u32,
            }
        };
        Ok((0..count).map(row).collect())
    }
}

fn check(
    name: &'static str,
    column: Option<&Vec<f64>>,
    count: usize,
    entry: impl Fn(f64) -> Result<f64, Fault>,
) -> Result<(), (&'static str, Fault)> {
    let Some(column) = column else { return Ok(()) };
    if column.len() != count {
        return Err((
            name,
            Fault::Invalid(format!("it has {} entries, for {count} rewards", column.len())),
        ));
    }
    for (row, &value) in column.iter().enumerate() {
        entry(value).map_err(|fault| (name, fault.within(&format!("row {row}"))))?;
    }
    Ok(())
}
