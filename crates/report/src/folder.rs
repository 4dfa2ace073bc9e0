use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::Error;

/// Lists the files that are ours, each with the checksum of what we wrote.
const MANIFEST: &str = ".meanpath";

/// A folder of results that is replaced all at once, and in which nobody else's file is destroyed.
///
/// New files are written aside, and moved into place only when all are complete. So a full disk or
/// an interruption leaves the earlier results whole.
#[derive(Debug)]
pub struct Folder {
    path: PathBuf,
    staging: Option<TempDir>,
    /// The files of earlier results that are still as they were written.
    earlier: BTreeSet<(String, u32)>,
    added: BTreeSet<(String, u32)>,
}

impl Folder {
    /// Checks that the files with these names can be written. It changes nothing.
    pub fn open(path: &Path, names: &[&str]) -> Result<Self, Error> {
        let listed = fs::read_to_string(path.join(MANIFEST)).unwrap_or_default();
        let entry = |line: &str| {
            line.split_once(' ').and_then(|(sum, name)| Some((name.to_owned(), sum.parse().ok()?)))
        };
        let is_intact = |(name, sum): &(String, u32)| {
            Path::new(name).file_name() == Some(name.as_ref())
                && checksum(&path.join(name)).ok() == Some(*sum)
        };
        let folder = Self {
            path: path.to_owned(),
            staging: None,
            earlier: listed.lines().filter_map(entry).filter(is_intact).collect(),
            added: BTreeSet::new(),
        };
        match (
            path.ancestors().find(|place| place.is_file()),
            names.iter().find(|name| !folder.is_free(name)),
        ) {
            (Some(file), _) => Err(Error::Occupied(file.to_owned())),
            (_, Some(name)) => Err(Error::Occupied(path.join(name))),
            (None, None) => Ok(folder),
        }
    }

    /// Writes a file aside. If somebody else's file has its name, it gets a number in front.
    pub fn add(
        &mut self,
        name: &str,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), Error> {
        let numbered = (2..).map(|number| format!("{number}-{name}"));
        let name = [name.to_owned()]
            .into_iter()
            .chain(numbered)
            .find(|name| self.is_free(name))
            .unwrap_or_default();
        let stage = || {
            let path = self.staging()?.join(&name);
            let mut file = BufWriter::new(File::create(&path)?);
            write(&mut file)?;
            file.into_inner()?.sync_all()?;
            checksum(&path)
        };
        let sum = stage().map_err(|source| Error::Write { path: self.path.join(&name), source })?;
        self.added.insert((name, sum));
        Ok(())
    }

    /// Moves the new files into place, and removes what is left of the earlier results.
    pub fn commit(mut self) -> Result<(), Error> {
        let mut replace = || {
            let staging = self.staging()?;
            let list = |files: &mut dyn Iterator<Item = &(String, u32)>| {
                fs::write(
                    staging.join(MANIFEST),
                    files.map(|(name, sum)| format!("{sum} {name}\n")).collect::<String>(),
                )?;
                fs::rename(staging.join(MANIFEST), self.path.join(MANIFEST))
            };
            // Until the end, both versions of a file count as ours.
            list(&mut self.earlier.union(&self.added))?;
            self.added
                .iter()
                .try_for_each(|(name, _)| fs::rename(staging.join(name), self.path.join(name)))?;
            let mut stale = self
                .earlier
                .iter()
                .filter(|(name, _)| self.added.iter().all(|(added, _)| added != name));
            stale.try_for_each(|(name, _)| fs::remove_file(self.path.join(name)))?;
            list(&mut self.added.iter())
        };
        replace().map_err(|source| Error::Write { path: self.path.clone(), source })
    }

    fn is_free(&self, name: &str) -> bool {
        self.earlier.iter().any(|(ours, _)| ours == name)
            || self.path.join(name).symlink_metadata().is_err()
    }

    fn staging(&mut self) -> io::Result<PathBuf> {
        let staging = match self.staging.take() {
            Some(staging) => staging,
            None => fs::create_dir_all(&self.path)
                .and_then(|()| TempDir::with_prefix_in(".meanpath-", &self.path))?,
        };
        Ok(self.staging.insert(staging).path().to_owned())
    }
}

fn checksum(path: &Path) -> io::Result<u32> {
    Ok(crc32fast::hash(&fs::read(path)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn save(path: &Path, files: &[(&str, &str)]) -> Result<(), Error> {
        let mut folder = Folder::open(path, &["a"])?;
        files.iter().try_for_each(|(name, text)| {
            folder.add(name, |file| file.write_all(text.as_bytes()))
        })?;
        folder.commit()
    }

    fn contents(path: &Path) -> Vec<String> {
        let names: BTreeSet<_> = fs::read_dir(path)
            .unwrap()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names
            .iter()
            .filter(|name| *name != MANIFEST)
            .map(|name| format!("{name}={}", fs::read_to_string(path.join(name)).unwrap()))
            .collect()
    }

    #[test]
    fn only_our_own_unchanged_files_are_replaced_or_removed() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path();
        save(path, &[("a", "old"), ("b", "old"), ("c", "old")]).unwrap();
        fs::write(path.join("c"), "edited").unwrap();
        save(path, &[("a", "new"), ("c", "new")]).unwrap();
        assert_eq!(contents(path), ["2-c=new", "a=new", "c=edited"]);

        fs::write(path.join("a"), "edited").unwrap();
        assert!(matches!(save(path, &[("a", "newer")]), Err(Error::Occupied(_))));
    }

    #[test]
    fn a_full_disk_leaves_the_earlier_results_whole() {
        let place = tempfile::tempdir().unwrap();
        save(place.path(), &[("a", "old"), ("b", "old")]).unwrap();
        let mut folder = Folder::open(place.path(), &["a"]).unwrap();
        folder.add("a", |file| file.write_all(b"new")).unwrap();
        assert!(folder.add("b", |_| Err(io::ErrorKind::StorageFull.into())).is_err());
        drop(folder);
        assert_eq!(contents(place.path()), ["a=old", "b=old"]);
    }
}
