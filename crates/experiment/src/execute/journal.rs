//! Finished work, kept on disk so that an interrupted command can go on where it stopped.
//!
//! Each entry is one file with a checksum, and one that was cut short is simply not there. Nothing
//! here can fail a command: at worst, some work is done again.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use meanpath_sa::Record;
use serde::Serialize;
use serde::de::DeserializeOwned;
use twox_hash::XxHash3_64;

use super::{Batch, Command};
use crate::stored::{attachments, restore_attachments};
use crate::{Case, from_cbor, to_cbor};

pub(super) struct Journal {
    /// None keeps nothing.
    folder: Option<PathBuf>,
    has_warned: AtomicBool,
}

impl Journal {
    /// The journal of one command on one experiment. That of any other in this folder is removed.
    pub(super) fn open(folder: Option<&Path>, command: Command, fingerprint: u64) -> Self {
        let prefix = "journal-";
        let name = format!("{prefix}{command:?}-{fingerprint:016x}").to_lowercase();
        for entry in
            folder.and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten().flatten()
        {
            if entry
                .file_name()
                .to_str()
                .is_some_and(|other| other.starts_with(prefix) && other != name)
            {
                tracing::info!("the experiment or the version has changed: starting afresh");
                fs::remove_dir_all(entry.path()).ok();
            }
        }
        Self { folder: folder.map(|folder| folder.join(name)), has_warned: AtomicBool::new(false) }
    }

    /// The cases of a batch, if it was finished.
    pub(super) fn cases(&self, batch: Batch<'_>) -> Option<Vec<Case>> {
        let (mut cases, attached): (Vec<Case>, _) = read(&self.path("cases", batch)?)?;
        restore_attachments(&mut cases, attached);
        Some(cases)
    }

    /// Keeps the cases of a batch in place of its runs.
    pub(super) fn keep_cases(&self, batch: Batch<'_>, cases: &[Case]) {
        if let (Some(path), Some(runs)) = (self.path("cases", batch), self.path("runs", batch))
            && self.write(&path, &(cases, attachments(cases)))
        {
            fs::remove_dir_all(runs).ok();
        }
    }

    /// For each case of a batch, the record of the runs that were finished.
    pub(super) fn runs(&self, batch: Batch<'_>) -> Vec<Record> {
        let mut records = vec![Record::default(); batch.cases.len()];
        let mut numbers = HashSet::new();
        let entries = self.path("runs", batch).and_then(|folder| fs::read_dir(folder).ok());
        for entry in entries.into_iter().flatten().flatten() {
            let Some(chunk) = read::<Vec<Record>>(&entry.path()) else { continue };
            // Two attempts may have cut the runs differently.
            if chunk.len() == records.len() && chunk[0].runs().all(|run| !numbers.contains(&run)) {
                numbers.extend(chunk[0].runs());
                records.iter_mut().zip(chunk).for_each(|(record, part)| record.merge(part));
            }
        }
        records
    }

    /// Keeps some runs of each case of a batch.
    pub(super) fn keep_runs(&self, batch: Batch<'_>, chunk: &[Record]) {
        let first = chunk.first().and_then(|record| record.runs().next());
        if let (Some(folder), Some(first)) = (self.path("runs", batch), first) {
            self.write(&folder.join(first.to_string()), &chunk);
        }
    }

    fn path(&self, kind: &str, batch: Batch<'_>) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(format!("{kind}-{}", batch.cases[0])))
    }

    fn write(&self, path: &Path, value: &impl Serialize) -> bool {
        let write = || {
            let mut bytes = to_cbor(value).map_err(std::io::Error::other)?;
            bytes.extend(XxHash3_64::oneshot(&bytes).to_le_bytes());
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::write(path, bytes)
        };
        let Err(cause) = write() else { return true };
        fs::remove_file(path).ok();
        if !self.has_warned.swap(true, Ordering::Relaxed) {
            tracing::warn!("cannot keep finished work in {}: {cause}", path.display());
        }
        false
    }
}

fn read<T: DeserializeOwned>(path: &Path) -> Option<T> {
    let bytes = fs::read(path).ok()?;
    let (content, checksum) = bytes.split_last_chunk()?;
    (XxHash3_64::oneshot(content).to_le_bytes() == *checksum).then(|| from_cbor(content).ok())?
}
