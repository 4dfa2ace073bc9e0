//! One array in NumPy's `.npy` format.

use std::io::{self, BufReader, Read, Write};

use npyz::{DType, NpyFile, Order, TypeChar, WriterBuilder};

use crate::array::RowVisitor;
use crate::{Array, Fault, check_bytes, shortened};

/// NumPy itself refuses longer headers than this unless told to trust the file.
const LONGEST_HEADER: u32 = 10_000;

/// Writes values of this shape, in row-major order, as `.npy`.
pub fn write_npy(writer: impl Write, shape: &[u64], values: &[f64]) -> io::Result<()> {
    let mut npy =
        npyz::WriteOptions::new().default_dtype().shape(shape).writer(writer).begin_nd()?;
    npy.extend(values.iter().copied())?;
    npy.finish()
}

/// Reads the shape and the values that [`write_npy`] wrote, bit for bit.
pub fn read_npy_values(reader: impl Read) -> Result<(Vec<u64>, Vec<f64>), Fault> {
    let npy = open(BufReader::with_capacity(1 << 16, reader))?;
    if npy.order() == Order::Fortran {
        return Err(damaged());
    }
    Ok((npy.shape().to_vec(), npy.into_vec().map_err(|_| damaged())?))
}

pub(super) fn damaged() -> Fault {
    Fault::Unreadable("it is damaged; save it again".into())
}

/// A stream whose header was taken out, checked and put back.
type Checked<R> = io::Chain<io::Cursor<Vec<u8>>, R>;

fn open<R: Read>(mut reader: R) -> Result<NpyFile<Checked<R>>, Fault> {
    let header = checked_header(&mut reader)?;
    NpyFile::new(header.chain(reader))
        .map_err(|_| Fault::Unreadable("its header is damaged; save it again".into()))
}

/// The text in an array that holds one short word.
pub(super) fn parse_word(reader: impl Read) -> Result<String, Fault> {
    const LONGEST_WORD: u64 = 64;
    let npy = open(reader)?;
    if !matches!(npy.dtype(), DType::Plain(kind) if kind.size_field() <= LONGEST_WORD) {
        return Err(damaged());
    }
    npy.data().ok().and_then(|mut words| words.next()?.ok()).ok_or_else(damaged)
}

pub(super) fn parse(reader: impl Read) -> Result<Array, Fault> {
    read_whole(reader, collect)
}

/// Shows each row, once `width` has accepted the shape. Only an array that is stored by columns is held whole.
pub(super) fn visit_rows(
    reader: impl Read,
    width: impl Fn(&[usize]) -> Result<usize, Fault>,
    visit: &mut RowVisitor<'_>,
) -> Result<(), Fault> {
    read_whole(reader, |npy| {
        let width = width(&Vec::from_iter(npy.shape().iter().map(|&length| length as usize)))?;
        if npy.order() == Order::Fortran {
            return collect(npy)?.visit_rows(width, visit);
        }
        let mut row = Vec::with_capacity(width);
        for_each_value(npy, |position, value| {
            row.push(value);
            if row.len() == width {
                visit(position as usize / width, &row)?;
                row.clear();
            }
            Ok(())
        })
    })
}

fn read_whole<R: Read, T>(
    reader: R,
    take: impl FnOnce(NpyFile<Checked<&mut BufReader<R>>>) -> Result<T, Fault>,
) -> Result<T, Fault> {
    let mut reader = BufReader::with_capacity(1 << 16, reader);
    let taken = take(open(&mut reader)?)?;
    // An archive's checksum is tested at the end of a member.
    reader.read(&mut [0]).map_err(|_| damaged())?;
    Ok(taken)
}

/// Shows each value with its place, in the order in which they are stored.
fn for_each_value(
    npy: NpyFile<impl Read>,
    mut visit: impl FnMut(u64, f64) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let shape = npy.shape();
    let kind = match npy.dtype() {
        DType::Plain(kind) if !kind.uses_pickled_array() => kind,
        DType::Plain(_) => {
            return Err(Fault::Invalid(
                "it holds pickled Python objects, which can run code; save a numeric array".into(),
            ));
        }
        other => {
            return Err(Fault::Invalid(format!(
                "its entries are records ({}), not numbers",
                shortened(other.descr())
            )));
        }
    };
    let bytes = shape.iter().fold(kind.size_field() as f64, |bytes, &length| bytes * length as f64);
    check_bytes(bytes, &format!("its shape {shape:?} unpacks to"))?;
    let mut each = |(position, value): (u64, io::Result<f64>)| {
        let broken =
            |_| Fault::Unreadable(format!("it breaks off, or is damaged, at entry {position}"));
        visit(position, value.map_err(broken)?)
    };
    macro_rules! values {
        ($($char:ident $size:literal $type:ty),*) => {
            match (kind.type_char(), kind.size_field()) {
                $((TypeChar::$char, $size) => {
                    let values = npy.data::<$type>().map_err(|_| damaged())?;
                    (0..).zip(values.map(|x| x.map(|x| x as f64))).try_for_each(&mut each)
                })*
                (TypeChar::Bool, _) => {
                    let flags = npy.data::<bool>().map_err(|_| damaged())?;
                    (0..).zip(flags.map(|x| x.map(f64::from))).try_for_each(&mut each)
                }
                _ => Err(Fault::Invalid(format!("its type `{kind}` is not a 32- or 64-bit float, an integer or a boolean"))),
            }
        };
    }
    values!(Float 8 f64, Float 4 f32, Int 1 i8, Int 2 i16, Int 4 i32, Int 8 i64, Uint 1 u8, Uint 2 u16, Uint 4 u32, Uint 8 u64)
}

fn collect<R: Read>(npy: NpyFile<Checked<&mut BufReader<R>>>) -> Result<Array, Fault> {
    let (shape, order, mut entries) = (npy.shape().to_vec(), npy.order(), Vec::new());
    for_each_value(npy, |position, value| {
        if value != 0.0 {
            let full = |_| Fault::TooLarge(format!("its first {position} entries fill the memory"));
            entries.try_reserve(1).map_err(full)?;
            entries.push((position, value));
        }
        Ok(())
    })?;
    if order == Order::Fortran {
        for (position, _) in &mut entries {
            *position = shape
                .iter()
                .fold((0, *position), |(row_major, rest), length| {
                    (row_major * length + rest % length, rest / length)
                })
                .0;
        }
    }
    Array::new(shape.iter().map(|&length| length as usize).collect(), entries)
}

/// The bytes of the header, once its stated length and its shape are known to be harmless.
fn checked_header(reader: &mut impl Read) -> Result<io::Cursor<Vec<u8>>, Fault> {
    let mut header = vec![0; 12];
    if reader.read_exact(&mut header).is_err() || !header.starts_with(b"\x93NUMPY") {
        return Err(Fault::Invalid("it is not in NumPy's .npy format".into()));
    }
    let (length, read) = match header[6] {
        1 => (u32::from(u16::from_le_bytes([header[8], header[9]])), 2),
        _ => (u32::from_le_bytes([header[8], header[9], header[10], header[11]]), 0),
    };
    if length > LONGEST_HEADER {
        return Err(Fault::TooLarge(format!("its header claims {length} bytes")));
    }
    reader
        .take(u64::from(length.saturating_sub(read)))
        .read_to_end(&mut header)
        .map_err(|_| damaged())?;
    // The parser multiplies the lengths without checking, and recurses on brackets.
    let text = String::from_utf8_lossy(&header[10..]);
    let shape =
        text.split_once("shape").map_or("", |(_, rest)| rest.split(')').next().unwrap_or(rest));
    let size: f64 = shape
        .split(|c: char| !c.is_ascii_digit())
        .filter_map(|length| length.parse::<f64>().ok())
        .map(|length| length.max(1.0))
        .product();
    if size > 1e18 || text.matches(['(', '[', '{']).count() > 12 {
        return Err(Fault::TooLarge(format!(
            "its shape {}) is past the limit of 4 GB, or its header is too deeply nested",
            shortened(shape.trim_start_matches(['\'', ':', ' ']))
        )));
    }
    Ok(io::Cursor::new(header))
}
