use serde::{Deserialize, Serialize};

use crate::Fault;

pub(crate) type RowVisitor<'a> = dyn FnMut(usize, &[f64]) -> Result<(), Fault> + 'a;

/// An array of any shape. Only its nonzero entries are stored, so a sparse model stays small
/// however densely it was saved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Array {
    shape: Vec<usize>,
    /// Rising positions in row-major order, with their values.
    entries: Vec<(u64, f64)>,
}

impl Array {
    /// The array with these values at these row-major positions. Repeated positions add up.
    pub fn new(shape: Vec<usize>, mut entries: Vec<(u64, f64)>) -> Result<Self, Fault> {
        let size =
            shape.iter().try_fold(1_u64, |size, &length| size.checked_mul(length.max(1) as u64));
        let size =
            size.ok_or_else(|| Fault::TooLarge(format!("the shape {shape:?} is too large")))?;
        let size = if shape.contains(&0) { 0 } else { size };
        entries.retain(|&(_, value)| value != 0.0);
        // Sorting takes memory even if there is nothing to do.
        if !entries.is_sorted_by_key(|&(position, _)| position) {
            entries.sort_by_key(|&(position, _)| position);
        }
        entries.dedup_by(|later, earlier| {
            let repeats = later.0 == earlier.0;
            earlier.1 += if repeats { later.1 } else { 0.0 };
            repeats
        });
        match entries.last() {
            Some((position, _)) if *position >= size => {
                Err(Fault::Invalid(format!("entry {position} is outside the shape {shape:?}")))
            }
            _ => Ok(Self { shape, entries }),
        }
    }

    /// The array with all these values, in row-major order.
    pub fn dense(shape: Vec<usize>, values: impl IntoIterator<Item = f64>) -> Result<Self, Fault> {
        Self::new(shape, (0..).zip(values).filter(|&(_, value)| value != 0.0).collect())
    }

    /// The same entries under another shape of the same size.
    pub fn reshaped(self, shape: Vec<usize>) -> Result<Self, Fault> {
        Self::new(shape, self.entries)
    }

    /// The array at one index of the first axis.
    pub fn layer(&self, index: usize) -> Self {
        let shape = self.shape.get(1..).unwrap_or_default().to_vec();
        let size: u64 = shape.iter().map(|&length| length as u64).product();
        let first = index as u64 * size;
        let before = |end: u64| self.entries.partition_point(|entry| entry.0 < end);
        let entries = &self.entries[before(first)..before(first + size)];
        Self { shape, entries: entries.iter().map(|&(at, value)| (at - first, value)).collect() }
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The nonzero entries, by their rising row-major positions.
    pub fn entries(&self) -> &[(u64, f64)] {
        &self.entries
    }

    /// The entry at a row-major position.
    pub fn get(&self, position: u64) -> f64 {
        self.entries
            .binary_search_by_key(&position, |entry| entry.0)
            .map_or(0.0, |found| self.entries[found].1)
    }

    /// The entries of an array with one axis, or with one row or one column.
    pub fn to_vector(&self) -> Result<Vec<f64>, Fault> {
        match self.shape[..] {
            [length] | [1, length] | [length, 1] if length <= meanpath_markov::MAX_OUTCOMES => {
                crate::check_memory(8 * length, || format!("a list of {length} numbers"))?;
                let mut vector = vec![0.0; length];
                self.entries.iter().for_each(|&(at, value)| vector[at as usize] = value);
                Ok(vector)
            }
            _ => Err(Fault::Invalid(format!(
                "expected a list of numbers, found an array of shape {:?}",
                self.shape
            ))),
        }
    }

    /// Shows each row of this width with its number, and with its zeros written out.
    pub(crate) fn visit_rows(&self, width: usize, visit: &mut RowVisitor<'_>) -> Result<(), Fault> {
        let mut dense = vec![0.0; width];
        for (number, entries) in self.rows(self.shape[0])?.1.enumerate() {
            dense.fill(0.0);
            for (column, value) in entries {
                dense[column] = value;
            }
            visit(number, &dense)?;
        }
        Ok(())
    }

    /// The array as a matrix with this many rows: the number of columns, and each row's nonzero
    /// (column, value) entries. One axis is one column, and leading axes are joined.
    pub fn rows(
        &self,
        count: usize,
    ) -> Result<(usize, impl Iterator<Item = Vec<(usize, f64)>> + '_), Fault> {
        let width = match self.shape[..] {
            [rows] if rows == count => 1,
            [rows, width] if rows == count => width,
            [states, actions, width] if states.checked_mul(actions) == Some(count) => width,
            _ => {
                return Err(Fault::Invalid(format!(
                    "expected {count} rows, found an array of shape {:?}",
                    self.shape
                )));
            }
        };
        let mut rest = &self.entries[..];
        let row = move |row: usize| {
            let first = row as u64 * width as u64;
            let entries = rest
                .split_off(..rest.partition_point(|entry| entry.0 < first + width as u64))
                .unwrap_or_default();
            entries.iter().map(|&(position, value)| ((position - first) as usize, value)).collect()
        };
        Ok((width, (0..count).map(row)))
    }
}
