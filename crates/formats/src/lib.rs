#![doc = include_str!("../README.md")]

mod array;
mod array_model;
mod error;
mod gymnasium;
mod input;
mod log;
mod matrix;
mod model;
mod numpy;
mod sheet;
mod transitions;

pub use array::Array;
pub use array_model::{Axes, Dimensions, model_from_arrays, model_from_pairs};
pub use error::{Error, Fault, shortened};
pub use gymnasium::model_from_gymnasium;
pub use input::{Format, Held, Input, read_text};
pub use log::{
    DONE_IS_AMBIGUOUS, FeatureRows, LogColumns, LogOptions, Observed, read_log,
    read_logged_features,
};
pub use matrix::{Choices, Columns, Labels, Matrix, Pick, Rows, Square, read_matrix, read_square};
pub use model::{Model, Options, read_model};
pub use numpy::{read_array, read_npy_values, write_npy};
pub use sheet::{Frame, FrameColumn};

/// The most that a file or an array may take, also when it is unpacked.
pub const MAX_BYTES: u64 = 4 << 30;

fn check_bytes(bytes: f64, it_takes: &str) -> Result<(), Fault> {
    if bytes > MAX_BYTES as f64 {
        let gigabytes = bytes / f64::from(1 << 30);
        return Err(Fault::TooLarge(format!(
            "{it_takes} {gigabytes:.1} GB, past the limit of 4 GB"
        )));
    }
    Ok(())
}

/// A small file can describe a large list, which must not end the process.
fn check_memory(bytes: usize, what: impl FnOnce() -> String) -> Result<(), Fault> {
    std::hint::black_box(Vec::<u8>::new().try_reserve_exact(bytes))
        .map_err(|_| Fault::TooLarge(format!("{} does not fit in memory", what())))
}
