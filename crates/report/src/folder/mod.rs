//! A folder of results that is replaced all at once, and in which nobody else's file is destroyed.
//!
//! New files are written aside. When all are complete, their list appears beside them in one rename.
//! Before that moment the old results stand; from then on the new ones do, and whoever next holds the
//! lock finishes moving them in. So it does not matter when a process dies.

mod manifest;

use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};

pub(crate) use manifest::{Manifest, checksum};

use crate::Error;

/// The file of the [`Manifest`]. It is also what is locked, so it is rewritten and never replaced.
const MANIFEST: &str = ".meanpath";
/// Where new files wait, and then their list, under the manifest's name.
const STAGING: &str = ".meanpath-new";
/// Where a run keeps its finished work.
const JOURNAL: &str = ".meanpath-unfinished";

/// A folder of results, locked until this is dropped.
#[derive(Debug)]
pub struct Folder {
    path: PathBuf,
    lock: File,
    earlier: Manifest,
    added: Manifest,
    /// Whether the journal holds the work for the results that will be saved.
    has_lent_journal: bool,
}

/// A file that was written aside.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Added {
    /// The name that it will have.
    pub name: String,
    /// Its CRC-32.
    pub checksum: u32,
}

impl Folder {
    /// Makes and locks the folder, puts right what an interrupted save left, and checks that files with
    /// these names can be written.
    pub fn open(path: &Path, names: &[&str]) -> Result<Self, Error> {
        let check_free =
            |earlier: &Manifest| match names.iter().find(|n| !earlier.may_write(path, n)) {
                Some(name) => Err(Error::Occupied(path.join(name))),
                None => Ok(()),
            };
        if let Some(file) = path.ancestors().find(|place| place.is_file()) {
            return Err(Error::Occupied(file.to_owned()));
        } else if !path.join(MANIFEST).exists() {
            // A folder that is refused is not even given a manifest.
            check_free(&Manifest::default())?;
        }
        let unwritable = |source| Error::Unwritable { path: path.to_owned(), source };
        let lock = open_manifest(path).map_err(unwritable)?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Err(Error::InUse(path.to_owned())),
            // Some file systems of clusters have no locks.
            Err(TryLockError::Error(cause)) => {
                tracing::warn!("cannot lock {}: {cause}", path.display())
            }
        }
        let folder = Self::recovered(path, lock)?;
        check_free(&folder.earlier)?;
        let staging = path.join(STAGING);
        fs::create_dir(&staging).and_then(|()| fs::remove_dir(&staging)).map_err(unwritable)?;
        Ok(folder)
    }

    /// The same for files that are no results. It refuses a folder that has one of these names, since saving would remove those.
    pub fn open_apart_from(path: &Path, names: &[&str]) -> Result<Self, Error> {
        let folder = Self::open(path, &[])?;
        match names.iter().any(|name| folder.earlier.lists(name)) {
            true => Err(Error::HoldsResults(path.to_owned())),
            false => Ok(folder),
        }
    }

    /// The path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Where a run can keep its finished work, to resume from. [`commit`](Self::commit) removes it.
    pub fn journal(&mut self) -> PathBuf {
        self.has_lent_journal = true;
        self.path.join(JOURNAL)
    }

    /// Writes a file aside. If somebody else's file has its name, it gets a number in front.
    pub fn add(
        &mut self,
        name: &str,
        write: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<()>,
    ) -> Result<Added, Error> {
        let numbered = (2..).map(|number| format!("{number}-{name}"));
        let mut names = [name.to_owned()].into_iter().chain(numbered);
        let name = names.find(|name| self.earlier.may_write(&self.path, name)).unwrap_or_default();
        let checksum = self.stage(&name, write).map_err(|cause| self.failure(&name, cause))?;
        self.added.insert(name.clone(), checksum);
        Ok(Added { name, checksum })
    }

    /// Counts among the new files each earlier one that none has replaced.
    pub(crate) fn keep_the_rest(&mut self) {
        self.added.complete_from(&self.earlier);
    }

    /// Makes the new files the results, and removes what is left of the earlier ones.
    pub fn commit(mut self) -> Result<(), Error> {
        self.decide().map_err(|cause| self.failure(MANIFEST, cause))?;
        if self.has_lent_journal {
            fs::remove_dir_all(self.path.join(JOURNAL)).ok();
        }
        self.move_in()
    }

    /// Calls `read` on results that stay the same all the while, without holding up a run.
    pub(crate) fn read<T>(
        path: &Path,
        read: impl Fn(&Manifest) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let listed = || Manifest::parse(&fs::read(path.join(MANIFEST)).unwrap_or_default());
        loop {
            if is_decided(path) {
                let lock = open_manifest(path)
                    .map_err(|source| Error::Unwritable { path: path.to_owned(), source })?;
                // Whoever holds the lock is moving the files in.
                if matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) {
                    std::thread::sleep(std::time::Duration::from_millis(10));
                    continue;
                }
                Self::recovered(path, lock)?;
            }
            let before = listed();
            let found = read(&before);
            if !is_decided(path) && listed() == before {
                return found;
            }
        }
    }

    /// The folder, once a save that was cut short has been finished or forgotten.
    fn recovered(path: &Path, lock: File) -> Result<Self, Error> {
        let (earlier, added) = Default::default();
        let mut folder =
            Self { path: path.to_owned(), lock, earlier, added, has_lent_journal: false };
        let mut listed = Vec::new();
        folder.lock.read_to_end(&mut listed).map_err(|cause| folder.failure(MANIFEST, cause))?;
        folder.earlier = Manifest::parse(&listed);
        if is_decided(path) {
            let list = fs::read(path.join(STAGING).join(MANIFEST));
            folder.added = Manifest::parse(&list.map_err(|cause| folder.failure(STAGING, cause))?);
            folder.move_in()?;
        }
        fs::remove_dir_all(path.join(STAGING)).ok();
        Ok(folder)
    }

    fn stage(
        &self,
        name: &str,
        write: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<()>,
    ) -> io::Result<u32> {
        let staging = self.path.join(STAGING);
        fs::create_dir_all(&staging)?;
        let mut file = BufWriter::new(File::create(staging.join(name))?);
        write(&mut file)?;
        file.into_inner()?.sync_all()?;
        checksum(&staging.join(name))
    }

    /// The moment at which the new results take the place of the old.
    fn decide(&self) -> io::Result<()> {
        let (staging, draft) = (self.path.join(STAGING), format!("{MANIFEST}-draft"));
        self.stage(&draft, |file| write!(file, "{}", self.added))?;
        fs::rename(staging.join(draft), staging.join(MANIFEST))
    }

    /// Every step can be taken again.
    fn move_in(&mut self) -> Result<(), Error> {
        let staging = self.path.join(STAGING);
        for name in self.added.names().filter(|name| staging.join(name).exists()) {
            if !self.earlier.may_write(&self.path, name) {
                return Err(Error::Occupied(self.path.join(name)));
            }
            fs::rename(staging.join(name), self.path.join(name))
                .map_err(|cause| self.failure(name, cause))?;
        }
        for name in self.earlier.names().filter(|name| !self.added.lists(name)) {
            if self.earlier.owns(&self.path, name) {
                fs::remove_file(self.path.join(name)).map_err(|cause| self.failure(name, cause))?;
            }
        }
        self.earlier = std::mem::take(&mut self.added);
        let mut rewrite = || {
            self.lock.set_len(0)?;
            self.lock.rewind()?;
            self.lock.write_all(self.earlier.to_string().as_bytes())?;
            self.lock.sync_all()?;
            fs::remove_dir_all(&staging)
        };
        rewrite().map_err(|cause| self.failure(MANIFEST, cause))
    }

    fn failure(&self, name: &str, source: io::Error) -> Error {
        Error::Write { path: self.path.join(name), source }
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if !is_decided(&self.path) {
            fs::remove_dir_all(self.path.join(STAGING)).ok();
        }
        // A process that was forked in the meantime would keep the lock.
        self.lock.unlock().ok();
    }
}

fn open_manifest(folder: &Path) -> io::Result<File> {
    fs::create_dir_all(folder)?;
    File::options().read(true).write(true).create(true).truncate(false).open(folder.join(MANIFEST))
}

fn is_decided(folder: &Path) -> bool {
    folder.join(STAGING).join(MANIFEST).exists()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn staged(path: &Path, files: &[(&str, &str)]) -> Result<Folder, Error> {
        let mut folder = Folder::open(path, &["a"])?;
        for (name, text) in files {
            folder.add(name, |file| file.write_all(text.as_bytes()))?;
        }
        Ok(folder)
    }

    fn save(path: &Path, files: &[(&str, &str)]) -> Result<(), Error> {
        staged(path, files)?.commit()
    }

    /// Leaves the folder as a process that is killed does.
    fn abandon(folder: Folder) {
        folder.lock.unlock().unwrap();
        std::mem::forget(folder);
    }

    fn contents(path: &Path) -> Vec<String> {
        let entries = fs::read_dir(path).unwrap();
        let names: BTreeSet<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        let shown = |name: &String| {
            format!("{name}={}", fs::read_to_string(path.join(name)).unwrap_or_default())
        };
        names.iter().filter(|name| *name != MANIFEST).map(shown).collect()
    }

    #[test]
    fn only_our_own_unchanged_files_are_replaced_or_removed() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path();
        save(path, &[("a", "old"), ("b", "old"), ("c", "old")]).unwrap();
        let mut during_a_run = Folder::open(path, &["a"]).unwrap();
        fs::write(path.join("c"), "edited").unwrap();
        for name in ["a", "c"] {
            during_a_run.add(name, |file| file.write_all(b"new")).unwrap();
        }
        during_a_run.commit().unwrap();
        assert_eq!(contents(path), ["2-c=new", "a=new", "c=edited"]);

        fs::write(path.join("a"), "edited").unwrap();
        assert!(matches!(save(path, &[("a", "newer")]), Err(Error::Occupied(_))));
    }

    #[test]
    fn a_full_disk_leaves_the_earlier_results_whole() {
        let place = tempfile::tempdir().unwrap();
        save(place.path(), &[("a", "old"), ("b", "old")]).unwrap();
        let mut folder = staged(place.path(), &[("a", "new")]).unwrap();
        assert!(folder.add("b", |_| Err(io::ErrorKind::StorageFull.into())).is_err());
        drop(folder);
        assert_eq!(contents(place.path()), ["a=old", "b=old"]);
    }

    #[test]
    fn a_folder_has_one_holder_at_a_time() {
        let place = tempfile::tempdir().unwrap();
        let first = Folder::open(place.path(), &[]).unwrap();
        assert!(matches!(Folder::open(place.path(), &[]), Err(Error::InUse(_))));
        drop(first);
        assert!(Folder::open(place.path(), &[]).is_ok());
    }

    #[test]
    fn a_save_that_dies_after_any_step_is_undone_or_finished_by_a_writer_or_a_reader() {
        let steps: [fn(&Folder) -> io::Result<()>; 5] = [
            Folder::decide,
            |folder| fs::rename(folder.path.join(STAGING).join("a"), folder.path.join("a")),
            |folder| fs::rename(folder.path.join(STAGING).join("c"), folder.path.join("c")),
            |folder| fs::remove_file(folder.path.join("b")),
            |folder| folder.lock.set_len(0),
        ];
        for (taken, is_writer) in
            (0..=steps.len()).flat_map(|taken| [(taken, true), (taken, false)])
        {
            let place = tempfile::tempdir().unwrap();
            let path = place.path();
            save(path, &[("a", "old"), ("b", "old")]).unwrap();
            let folder = staged(path, &[("a", "new"), ("c", "new")]).unwrap();
            steps[..taken].iter().for_each(|step| step(&folder).unwrap());
            abandon(folder);

            let expected = if taken == 0 { ["a=old", "b=old"] } else { ["a=new", "c=new"] };
            if is_writer {
                drop(Folder::open(path, &["a"]).unwrap());
                assert_eq!(contents(path), expected, "after {taken} steps");
            } else {
                let seen = Folder::read(path, |_| Ok(contents(path))).unwrap();
                assert!(
                    seen.ends_with(&expected.map(String::from)),
                    "after {taken} steps: {seen:?}"
                );
            }
            save(path, &[("a", "last")]).unwrap();
            assert_eq!(contents(path), ["a=last"], "after {taken} steps");
        }
    }
}
