//! NumPy's `.npy`, and its `.npz` archives of them.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use npyz::{DType, NpyFile, Order, TypeChar, WriterBuilder};
use zip::ZipArchive;

use crate::{Array, Error, Fault, MAX_ARRAY_BYTES, extension};

/// NumPy itself refuses longer headers than this unless told to trust the file.
const LONGEST_HEADER: u32 = 10_000;

/// Reads an `.npy` file, or the array `key` of an `.npz` file. An archive of one array needs no key.
pub fn read_array(path: &Path, key: Option<&str>) -> Result<Array, Error> {
    let read = || match extension(path).as_str() {
        "npz" => Archive::open(path)?.array(key),
        _ => parse(File::open(path).map_err(Fault::unreadable)?),
    };
    read().map_err(|fault| fault.in_file(path))
}

/// Writes values of this shape, in row-major order, as `.npy`.
pub fn write_npy(writer: impl Write, shape: &[u64], values: &[f64]) -> io::Result<()> {
    let mut npy =
        npyz::WriteOptions::new().default_dtype().shape(shape).writer(writer).begin_nd()?;
    npy.extend(values.iter().copied())?;
    npy.finish()
}

pub(crate) struct Archive(ZipArchive<BufReader<File>>);

impl Archive {
    pub(crate) fn open(path: &Path) -> Result<Self, Fault> {
        let file = BufReader::new(File::open(path).map_err(Fault::unreadable)?);
        ZipArchive::new(file).map(Self).map_err(Fault::unreadable)
    }

    pub(crate) fn keys(&self) -> Vec<String> {
        self.0
            .file_names()
            .filter_map(|name| name.strip_suffix(".npy"))
            .map(str::to_owned)
            .collect()
    }

    pub(crate) fn array(&mut self, key: Option<&str>) -> Result<Array, Fault> {
        let keys = self.keys();
        let key = match (key, &keys[..]) {
            (Some(key), _) if keys.iter().any(|known| known == key) => key,
            (None, [only]) => only,
            (Some(key), _) => {
                return Err(Fault::Invalid(format!(
                    "there is no array `{key}`; there are {}",
                    keys.join(", ")
                )));
            }
            (None, _) => {
                return Err(Fault::Ambiguous(format!(
                    "name an array after a colon; there are {}",
                    keys.join(", ")
                )));
            }
        };
        let member = self.0.by_name(&format!("{key}.npy")).map_err(Fault::unreadable);
        member.and_then(parse).map_err(|fault| fault.within(&format!("array `{key}`")))
    }
}

fn parse(reader: impl Read) -> Result<Array, Fault> {
    let mut reader = BufReader::with_capacity(1 << 16, reader);
    let header = checked_header(&mut reader)?;
    let npy = NpyFile::new(header.chain(&mut reader)).map_err(Fault::unreadable)?;
    let (shape, order) = (npy.shape().to_vec(), npy.order());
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
                other.descr()
            )));
        }
    };
    let bytes = shape.iter().fold(kind.size_field() as f64, |bytes, &length| bytes * length as f64);
    if bytes > MAX_ARRAY_BYTES as f64 {
        return Err(Fault::TooLarge(format!(
            "its shape {shape:?} unpacks to {:.1} GB, past the limit of 4 GB",
            bytes / f64::from(1 << 30)
        )));
    }
    macro_rules! entries {
        ($($char:ident $size:literal $type:ty),*) => {
            match (kind.type_char(), kind.size_field()) {
                $((TypeChar::$char, $size) => nonzero(npy.data::<$type>().map_err(Fault::unreadable)?.map(|x| x.map(|x| x as f64))),)*
                (TypeChar::Bool, _) => nonzero(npy.data::<bool>().map_err(Fault::unreadable)?.map(|x| x.map(f64::from))),
                _ => Err(Fault::Invalid(format!("its type `{kind}` is not a 32- or 64-bit float, an integer or a boolean"))),
            }
        };
    }
    let mut entries = entries!(Float 8 f64, Float 4 f32, Int 1 i8, Int 2 i16, Int 4 i32, Int 8 i64, Uint 1 u8, Uint 2 u16, Uint 4 u32, Uint 8 u64)?;
    // An archive's checksum is tested at the end of a member.
    reader.read(&mut [0]).map_err(Fault::unreadable)?;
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
        .map_err(Fault::unreadable)?;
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
            "its header is past the limit of 4 GB, or too deeply nested: {}",
            text.trim()
        )));
    }
    Ok(io::Cursor::new(header))
}

fn nonzero(values: impl Iterator<Item = io::Result<f64>>) -> Result<Vec<(u64, f64)>, Fault> {
    let mut entries = Vec::new();
    for (position, value) in (0..).zip(values) {
        let value = value.map_err(|cause| {
            Fault::Unreadable(format!("it breaks off at entry {position}: {cause}"))
        })?;
        if value != 0.0 {
            entries.try_reserve(1).map_err(|_| {
                Fault::TooLarge(format!("its first {position} entries fill the memory"))
            })?;
            entries.push((position, value));
        }
    }
    Ok(entries)
}
