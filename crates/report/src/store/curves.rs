//! The curves of all cases as one long table, with a row for each case, error or score, and checkpoint.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use meanpath_experiment::{ErrorCurves, Results};
use parquet::basic::{Compression, Encoding, GzipLevel};
use parquet::column::reader::get_typed_column_reader;
use parquet::data_type::{ByteArray, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::parser::parse_message_type;

const KEYS: [&str; 4] = ["case", "label", "error", "step"];
pub(super) const STATISTICS: [&str; 5] = ["mean", "root_mean_square", "median", "low", "high"];
/// Those that only some curves have.
const EXTRAS: [&str; 4] = ["mean_ode", "exact", "standard_error", "missing"];

/// How many curves are written and read at a time.
const CURVES_PER_GROUP: usize = 4096;

/// One error of one case.
struct Curve<'a> {
    case: usize,
    label: String,
    error: &'a str,
    steps: &'a [u64],
    values: &'a ErrorCurves,
}

impl Curve<'_> {
    fn statistics(&self) -> [&[f64]; 5] {
        let ErrorCurves { mean, root_mean_square, median, low, high, .. } = self.values;
        [mean, root_mean_square, median, low, high]
    }
}

fn curves(results: &Results) -> Vec<Curve<'_>> {
    let mut curves = Vec::new();
    for (index, case) in results.cases.iter().enumerate() {
        let Some(simulation) = &case.simulation else { continue };
        for (error, values) in simulation.curves() {
            curves.push(Curve {
                case: index,
                label: case.label(),
                error,
                steps: &simulation.checkpoints,
                values,
            });
        }
    }
    curves
}

pub(super) fn row_count(results: &Results) -> usize {
    let simulations = results.cases.iter().flat_map(|case| &case.simulation);
    simulations.map(|runs| runs.curves().count() * runs.checkpoints.len()).sum()
}

pub(super) fn write_csv(file: &mut dyn Write, results: &Results) -> io::Result<()> {
    let mut csv = csv::Writer::from_writer(file);
    csv.write_record([&KEYS[..], &STATISTICS, &EXTRAS].concat())?;
    for curve in curves(results) {
        let ErrorCurves { mean_ode, exact, standard_error, missing, .. } = curve.values;
        let extras = [mean_ode, exact, standard_error, missing]
            .map(|own| own.as_deref().unwrap_or_default());
        let columns = [&curve.statistics()[..], &extras].concat();
        let (label, error) = (inert(&curve.label), inert(curve.error));
        for (row, step) in curve.steps.iter().enumerate() {
            let keys = [curve.case.to_string(), label.clone(), error.clone(), step.to_string()];
            let number =
                |column: &&[f64]| column.get(row).map(|x| format!("{x:?}")).unwrap_or_default();
            csv.write_record(keys.into_iter().chain(columns.iter().map(number)))?;
        }
    }
    csv.flush()
}

/// Text that a spreadsheet will not take for a formula, even if it splits cells at semicolons.
fn inert(text: &str) -> String {
    let guard = |part: &str| {
        if part.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@']) {
            format!("'{part}")
        } else {
            part.to_owned()
        }
    };
    crate::text::printable(text).split(';').map(guard).collect::<Vec<_>>().join(";")
}

pub(super) fn write_parquet(file: impl Write + Send, results: &Results) -> io::Result<()> {
    let statistics = STATISTICS.map(|name| format!("required double {name};")).concat();
    let schema = parse_message_type(&format!(
        "message curves {{ required int64 case; required binary label (STRING); \
         required binary error (STRING); required int64 step; {statistics} }}"
    ))?;
    let mut properties =
        WriterProperties::builder().set_compression(Compression::GZIP(GzipLevel::try_new(2)?));
    for name in STATISTICS {
        // Only the leading bytes of neighboring values are alike, so they are compressed apart.
        properties = properties
            .set_column_dictionary_enabled(name.into(), false)
            .set_column_encoding(name.into(), Encoding::BYTE_STREAM_SPLIT);
    }
    let mut writer =
        SerializedFileWriter::new(file, Arc::new(schema), Arc::new(properties.build()))?;
    for curves in curves(results).chunks(CURVES_PER_GROUP) {
        let mut group = writer.next_row_group()?;
        write_column::<Int64Type>(&mut group, curves, |c| vec![c.case as i64; c.steps.len()])?;
        write_column::<ByteArrayType>(&mut group, curves, |c| {
            vec![ByteArray::from(&*c.label); c.steps.len()]
        })?;
        write_column::<ByteArrayType>(&mut group, curves, |c| {
            vec![ByteArray::from(c.error); c.steps.len()]
        })?;
        write_column::<Int64Type>(&mut group, curves, |c| {
            c.steps.iter().map(|&step| step as i64).collect()
        })?;
        for statistic in 0..STATISTICS.len() {
            write_column::<DoubleType>(&mut group, curves, |c| c.statistics()[statistic].to_vec())?;
        }
        group.close()?;
    }
    writer.close()?;
    Ok(())
}

fn write_column<T: DataType>(
    group: &mut SerializedRowGroupWriter<'_, impl Write + Send>,
    curves: &[Curve<'_>],
    values: impl Fn(&Curve<'_>) -> Vec<T::T>,
) -> Result<(), ParquetError> {
    let mut column = group.next_column()?.ok_or_else(misfit)?;
    for curve in curves {
        column.typed::<T>().write_batch(&values(curve), None, None)?;
    }
    column.close()
}

/// Fills in the statistics of results whose curves were written to this file.
pub(super) fn read_parquet(path: &Path, results: &mut Results) -> Result<(), ParquetError> {
    let reader = SerializedFileReader::new(File::open(path)?)?;
    let mut curves = Vec::new();
    for runs in results.cases.iter_mut().flat_map(|case| &mut case.simulation) {
        curves.extend(
            runs.errors
                .values_mut()
                .chain(runs.scores.values_mut())
                .map(|values| (runs.checkpoints.len(), values)),
        );
    }
    if reader.num_row_groups() != curves.len().div_ceil(CURVES_PER_GROUP) {
        return Err(misfit());
    }
    for (group, curves) in curves.chunks_mut(CURVES_PER_GROUP).enumerate() {
        let group = reader.get_row_group(group)?;
        for statistic in 0..STATISTICS.len() {
            let mut column = get_typed_column_reader::<DoubleType>(
                group.get_column_reader(KEYS.len() + statistic)?,
            );
            for (length, values) in curves.iter_mut() {
                let ErrorCurves { mean, root_mean_square, median, low, high, .. } = values;
                let curve = [mean, root_mean_square, median, low, high].into_iter().nth(statistic);
                let (read, ..) =
                    column.read_records(*length, None, None, curve.ok_or_else(misfit)?)?;
                if read != *length {
                    return Err(misfit());
                }
            }
        }
    }
    Ok(())
}

fn misfit() -> ParquetError {
    ParquetError::General("the columns are not those of the curves".into())
}
