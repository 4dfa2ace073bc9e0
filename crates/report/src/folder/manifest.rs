//! The list of the files that are ours, each with the checksum of what we wrote.

use std::collections::BTreeSet;
use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

/// It may list two versions of one file, as a save by the first release did until it was done.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Manifest(BTreeSet<(String, u32)>);

impl Manifest {
    /// A line that is damaged, or that leads out of the folder, lists nothing.
    pub(super) fn parse(bytes: &[u8]) -> Self {
        let entry = |line: &str| {
            let (sum, name) = line.split_once(' ')?;
            let is_plain = Path::new(name).file_name() == Some(name.as_ref());
            Some((name.to_owned(), sum.parse().ok().filter(|_| is_plain)?))
        };
        Self(String::from_utf8_lossy(bytes).lines().filter_map(entry).collect())
    }

    pub(super) fn insert(&mut self, name: String, checksum: u32) {
        self.0.insert((name, checksum));
    }

    /// Takes over the entries of the names that it lacks.
    pub(super) fn complete_from(&mut self, other: &Self) {
        let lacking = Vec::from_iter(other.0.iter().filter(|(name, _)| !self.lists(name)).cloned());
        self.0.extend(lacking);
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_str())
    }

    pub(crate) fn lists(&self, name: &str) -> bool {
        self.checksums(name).next().is_some()
    }

    /// Whether the file is listed, and still as it was written.
    pub(crate) fn owns(&self, folder: &Path, name: &str) -> bool {
        self.lists(name)
            && checksum(&folder.join(name)).is_ok_and(|sum| self.checksums(name).any(|s| s == sum))
    }

    /// Whether a file of this name can be written without destroying anybody's.
    pub(super) fn may_write(&self, folder: &Path, name: &str) -> bool {
        folder.join(name).symlink_metadata().is_err() || self.owns(folder, name)
    }

    fn checksums(&self, name: &str) -> impl Iterator<Item = u32> + use<'_> {
        self.0.range((name.to_owned(), 0)..=(name.to_owned(), u32::MAX)).map(|(_, sum)| *sum)
    }
}

impl fmt::Display for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(name, sum)| writeln!(f, "{sum} {name}"))
    }
}

pub(crate) fn checksum(path: &Path) -> io::Result<u32> {
    let mut reader = BufReader::with_capacity(1 << 16, File::open(path)?);
    let mut hasher = crc32fast::Hasher::new();
    while let block @ [_, ..] = reader.fill_buf()? {
        let length = block.len();
        hasher.update(block);
        reader.consume(length);
    }
    Ok(hasher.finalize())
}
