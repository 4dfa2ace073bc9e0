//! Where data comes from: a file, or something that stands in for one.

use std::borrow::Cow;
use std::fs::File;
use std::io::{BufReader, Cursor, Read, Seek};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::Placed;
use crate::{Array, Error, Fault, Frame, MAX_BYTES};

/// What stands in for a file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Held {
    /// The bytes of one, whose name still tells the format.
    Bytes(#[serde(with = "serde_with::As::<serde_with::Bytes>")] Vec<u8>),
    /// Another file, likewise.
    File(PathBuf),
    /// An array.
    Array(Array),
    /// A table.
    Frame(Frame),
}

/// The kinds of file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A table as text: `.csv`, `.tsv`, `.txt` or `.dat`.
    Text,
    /// `.xlsx` or `.xlsm`.
    Workbook,
    /// Gymnasium's `.json`.
    Json,
    /// NumPy's `.npy`.
    Npy,
    /// NumPy's and SciPy's `.npz`.
    Npz,
}

impl Format {
    fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_lowercase().as_str() {
            "csv" | "tsv" | "txt" | "dat" => Some(Self::Text),
            "xlsx" | "xlsm" => Some(Self::Workbook),
            "json" => Some(Self::Json),
            "npy" => Some(Self::Npy),
            "npz" => Some(Self::Npz),
            _ => None,
        }
    }
}

/// A file to read. Its name may end in `:part`, for one array of an archive or one sheet of a workbook.
#[derive(Clone, Debug)]
pub struct Input<'a> {
    path: PathBuf,
    pub(crate) part: Option<String>,
    pub(crate) held: Option<&'a Held>,
}

impl<P: AsRef<Path> + ?Sized> From<&P> for Input<'_> {
    fn from(name: &P) -> Self {
        let name = name.as_ref();
        let has_parts =
            |file: &str| matches!(Format::of(file.as_ref()), Some(Format::Npz | Format::Workbook));
        match name.to_str().and_then(|name| name.rsplit_once(':')) {
            Some((file, part)) if has_parts(file) => {
                Self { path: file.into(), part: Some(part.to_owned()), held: None }
            }
            _ => Self { path: name.to_owned(), part: None, held: None },
        }
    }
}

/// A stream of bytes that a zip archive can be read from.
pub(crate) trait Stream: Read + Seek {}

impl<T: Read + Seek> Stream for T {}

impl<'a> Input<'a> {
    /// The same name, with this in place of the file.
    pub fn holding(self, held: &'a Held) -> Self {
        Self { held: Some(held), ..self }
    }

    /// The same, with its path taken from a folder.
    pub fn in_folder(self, folder: &Path) -> Self {
        Self { path: folder.join(&self.path), ..self }
    }

    /// The path, without any part.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The format that the extension names.
    pub fn format(&self) -> Option<Format> {
        Format::of(&self.path)
    }

    /// Whether it has rows, headings and cells, and not axes.
    pub fn is_table(&self) -> bool {
        matches!(self.held, Some(Held::Frame(_)))
            || matches!(self.format(), Some(Format::Text | Format::Workbook))
    }

    /// Whether it is a file of NumPy's.
    pub fn is_numpy(&self) -> bool {
        matches!(self.format(), Some(Format::Npy | Format::Npz))
    }

    /// A fault in one line of a table.
    pub fn error_at(&self, line: u64, fault: Fault) -> Error {
        let unit = if self.format() == Some(Format::Text) { "line" } else { "row" };
        Error { path: self.path.clone(), line: Some(line), fault, unit }
    }

    pub(crate) fn error(&self, fault: impl Into<Placed>) -> Error {
        match fault.into() {
            Placed { fault, line: Some(line) } if self.is_table() => self.error_at(line, fault),
            Placed { fault, line } => Error { path: self.path.clone(), line, fault, unit: "line" },
        }
    }

    pub(crate) fn open(&self) -> Result<Box<dyn Stream + 'a>, Fault> {
        if let Some(Held::Bytes(bytes)) = self.held {
            return Ok(Box::new(Cursor::new(bytes)));
        }
        let path = if let Some(Held::File(other)) = self.held { other } else { &self.path };
        let file = File::open(path).map_err(Fault::unreadable)?;
        let about = file.metadata().map_err(Fault::unreadable)?;
        if about.is_dir() {
            return Err(Fault::unreadable(std::io::ErrorKind::IsADirectory.into()));
        }
        crate::check_bytes(about.len() as f64, "it holds")?;
        Ok(Box::new(BufReader::with_capacity(1 << 16, file)))
    }

    /// The text in UTF-8, or in the Unicode encoding that its byte order mark names.
    pub(crate) fn text(&self) -> Result<String, Placed> {
        let mut bytes = Vec::new();
        self.open()?.take(MAX_BYTES + 1).read_to_end(&mut bytes).map_err(Fault::unreadable)?;
        crate::check_bytes(bytes.len() as f64, "it holds")?;
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        if is_malformed {
            let line =
                text.lines().take_while(|l| !l.contains(char::REPLACEMENT_CHARACTER)).count();
            let fault = Fault::Unreadable("this is not UTF-8 text; save the file as UTF-8".into());
            return Err(fault.at(line as u64 + 1));
        }
        Ok(Cow::into_owned(text))
    }
}

/// The text of a file in UTF-8, or in the Unicode encoding that its byte order mark names.
pub fn read_text(path: &Path) -> Result<String, Error> {
    let input = Input { path: path.to_owned(), part: None, held: None };
    input.text().map_err(|fault| input.error(fault))
}
