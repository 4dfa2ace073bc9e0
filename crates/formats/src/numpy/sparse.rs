//! A sparse matrix as `scipy.sparse.save_npz` writes it.

use super::{Archive, npy};
use crate::error::quoted;
use crate::{Array, Fault};

pub(super) fn read(archive: &mut Archive<'_>) -> Result<Array, Fault> {
    let format = archive.read("format", |member| npy::parse_word(member))?;
    let shape = whole_numbers(&archive.array("shape")?)?;
    // For each axis, where each stored value lies along it.
    let coordinates = match format.as_str() {
        "csr" | "csc" => {
            let inner = whole_numbers(&archive.array("indices")?)?;
            let outer = expanded(&whole_numbers(&archive.array("indptr")?)?, inner.len())?;
            match format.as_str() {
                _ if shape.len() == 1 => vec![inner],
                "csr" => vec![outer, inner],
                _ => vec![inner, outer],
            }
        }
        "coo" if archive.has("coords") => {
            let coordinates = archive.array("coords")?;
            let size = coordinates.shape().iter().product();
            let all = whole_numbers(&coordinates.reshaped(vec![size])?)?;
            let length = size / shape.len().max(1);
            (0..shape.len()).map(|axis| all[axis * length..][..length].to_vec()).collect()
        }
        "coo" => {
            vec![whole_numbers(&archive.array("row")?)?, whole_numbers(&archive.array("col")?)?]
        }
        other => {
            return Err(Fault::Invalid(format!(
                "its sparse format is {}; save `matrix.tocsr()` in its place",
                quoted(other)
            )));
        }
    };
    let values = archive.array("data")?.to_vector()?;
    let fits = |(along, &length): (&Vec<usize>, &usize)| {
        along.len() == values.len() && along.iter().all(|&coordinate| coordinate < length)
    };
    if coordinates.len() != shape.len() || !coordinates.iter().zip(&shape).all(fits) {
        return Err(inconsistent());
    }
    // An empty array of this shape shows that no position overflows.
    Array::new(shape.clone(), Vec::new())?;
    let position = |entry: usize| {
        let axes = coordinates.iter().zip(&shape);
        axes.fold(0, |position, (along, &length)| position * length as u64 + along[entry] as u64)
    };
    let entries = (0..values.len()).map(position).zip(values.iter().copied()).collect();
    Array::new(shape, entries)
}

/// The line of each entry, given where each line's entries start.
fn expanded(starts: &[usize], entries: usize) -> Result<Vec<usize>, Fault> {
    if !starts.is_sorted() || starts.first() != Some(&0) || starts.last() != Some(&entries) {
        return Err(inconsistent());
    }
    let mut lines = Vec::with_capacity(entries);
    for (line, &end) in starts[1..].iter().enumerate() {
        lines.resize(end, line);
    }
    Ok(lines)
}

fn whole_numbers(array: &Array) -> Result<Vec<usize>, Fault> {
    let whole = |number: f64| (number >= 0.0 && number.fract() == 0.0).then_some(number as usize);
    array.to_vector()?.into_iter().map(whole).collect::<Option<_>>().ok_or_else(inconsistent)
}

fn inconsistent() -> Fault {
    Fault::Invalid("the parts of its sparse matrix do not fit together; save it again".into())
}
