//! `meanpath verify`.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use meanpath::report::text::printable_lines;
use meanpath::verify::{self, Account};
use serde_json::json;

use crate::{Failure, show};

/// Gives an account of each file that passes, and fails with the reason of each that does not.
pub(crate) fn verify_all(files: &[PathBuf], json: bool) -> Result<(), Failure> {
    let (mut entries, mut accounts, mut failures) = (Vec::new(), Vec::new(), Vec::new());
    for file in files {
        let name = file.display().to_string();
        match verify_file(file) {
            Ok(account) => {
                entries.push(json!({ "file": name, "holds": true, "account": account }));
                accounts.push(printable_lines(&format!("{name} holds.\n{account}")));
            }
            Err(reason) => {
                entries.push(json!({ "file": name, "holds": false, "reason": reason }));
                failures.push(format!("{name}: {reason}"));
            }
        }
    }
    show(json, &json!({ "certificates": entries }), |_| accounts.join("\n"))?;
    if failures.is_empty() { Ok(()) } else { Err(Failure(failures.join("\nerror: "), 2)) }
}

fn verify_file(path: &Path) -> Result<Account, String> {
    let mut text = String::new();
    let read = File::open(path)
        .and_then(|file| file.take(verify::MOST_BYTES as u64 + 1).read_to_string(&mut text));
    read.map_err(|cause| format!("cannot be read: {cause}"))?;
    verify::verify(&text).map_err(|error| error.to_string())
}
