//! NumPy's `.npy`, its `.npz` archives of them, and SciPy's sparse matrices in those.

mod npy;
mod sparse;

use std::io::Read;

pub use npy::{read_npy_values, write_npy};
use zip::ZipArchive;

use crate::array::RowVisitor;
use crate::error::{listed, quoted};
use crate::input::Stream;
use crate::{Array, Error, Fault, Format, Held, Input};

/// Reads an `.npy` file, a sparse matrix, or an array of an `.npz` file. If that has several, name
/// one after a colon.
pub fn read_array<'a>(input: impl Into<Input<'a>>) -> Result<Array, Error> {
    let input = input.into();
    let read = || match (input.held, input.format()) {
        (Some(Held::Array(array)), _) => Ok(array.clone()),
        (_, Some(Format::Npz)) => Archive::open(&input)?.named(input.part.as_deref()),
        _ => npy::parse(input.open()?),
    };
    read().map_err(|fault| input.error(fault))
}

/// Shows each row of such an array, without holding it all if that can be helped. `width` checks its shape first.
pub(crate) fn visit_rows(
    input: &Input<'_>,
    width: impl Fn(&[usize]) -> Result<usize, Fault>,
    visit: &mut RowVisitor<'_>,
) -> Result<(), Fault> {
    if input.format() != Some(Format::Npz) {
        return npy::visit_rows(input.open()?, width, visit);
    }
    let mut archive = Archive::open(input)?;
    if let (Some(key), false) = (&input.part, archive.is_sparse()) {
        return archive.read(key, |member| npy::visit_rows(member, width, visit));
    }
    let array = archive.named(input.part.as_deref())?;
    array.visit_rows(width(array.shape())?, visit)
}

pub(crate) struct Archive<'a> {
    members: ZipArchive<Box<dyn Stream + 'a>>,
    pub(crate) keys: Vec<String>,
}

impl<'a> Archive<'a> {
    pub(crate) fn open(input: &Input<'a>) -> Result<Self, Fault> {
        let members = ZipArchive::new(input.open()?).map_err(|_| {
            Fault::Unreadable("it is not an .npz archive, or it is cut short; save it again".into())
        })?;
        let names = members.file_names().filter_map(Result::ok);
        let keys = names.filter_map(|name| Some(name.strip_suffix(".npy")?.to_owned())).collect();
        Ok(Self { members, keys })
    }

    /// The array of this name. Without one, the archive must hold one array or one sparse matrix.
    pub(crate) fn named(&mut self, key: Option<&str>) -> Result<Array, Fault> {
        match (key, &self.keys.clone()[..]) {
            (None, _) if self.is_sparse() => sparse::read(self),
            (Some(key), _) if self.is_sparse() => Err(Fault::Invalid(format!(
                "it is one sparse matrix, of which {} is only a part; name the file alone",
                quoted(key)
            ))),
            (Some(key), _) => self.array(key),
            (None, [only]) => self.array(only),
            (None, keys) => Err(Fault::Ambiguous(format!(
                "name an array after a colon; there are {}",
                listed(keys)
            ))),
        }
    }

    pub(crate) fn is_sparse(&self) -> bool {
        ["format", "shape", "data"].iter().all(|key| self.has(key))
    }

    pub(crate) fn array(&mut self, key: &str) -> Result<Array, Fault> {
        self.read(key, |member| npy::parse(member))
    }

    fn has(&self, key: &str) -> bool {
        self.keys.iter().any(|known| known == key)
    }

    fn read<T>(
        &mut self,
        key: &str,
        parse: impl FnOnce(&mut dyn Read) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        if !self.has(key) {
            let known = listed(&self.keys);
            return Err(Fault::Invalid(format!(
                "there is no array {}; there are {known}",
                quoted(key)
            )));
        }
        let parsed = match self.members.by_name(&format!("{key}.npy")) {
            Ok(mut member) => parse(&mut member),
            Err(_) => Err(npy::damaged()),
        };
        parsed.map_err(|fault| fault.within(&format!("array {}", quoted(key))))
    }
}
