use std::collections::BTreeSet;
use std::hash::Hasher;

use indexmap::IndexSet;
use meanpath_formats::Array;
use meanpath_markov::{Features, Log, Mdp};
use twox_hash::XxHash3_64;

/// What has been taken in from outside the text of an experiment.
#[derive(Default)]
pub(crate) struct Intake {
    /// What the readers decided.
    pub(crate) notes: IndexSet<String>,
    /// The files that were opened, as the text names them.
    pub(crate) files: BTreeSet<String>,
    /// Of what was read, and not of the files, which may have changed since.
    digest: XxHash3_64,
}

impl Intake {
    pub(crate) fn digest_text(&mut self, text: &str) {
        self.digest_words([text.len() as u64]);
        self.digest.write(text.as_bytes());
    }

    pub(super) fn digest_array(&mut self, array: &Array) {
        self.digest_text(&format!("{:?}, {}", array.shape(), array.entries().len()));
        for &(position, value) in array.entries() {
            self.digest_words([position, value.to_bits()]);
        }
    }

    pub(super) fn digest_model(&mut self, mdp: &Mdp) {
        self.digest_text(&format!("{} by {}, {:?}", mdp.states(), mdp.actions(), mdp.names()));
        for (state, start) in mdp.start().iter().enumerate() {
            self.digest_words([start.to_bits()]);
            for action in mdp.available(state) {
                for k in mdp.outcomes(state, action) {
                    let labels = (action as u64) << 33 | u64::from(k.next) << 1 | u64::from(k.ends);
                    let [p, r, gamma] = [k.probability, k.reward, k.discount].map(f64::to_bits);
                    self.digest_words([labels, p, r, gamma]);
                }
            }
        }
    }

    pub(crate) fn fingerprint(&self) -> u64 {
        self.digest.finish()
    }

    fn digest_words<const N: usize>(&mut self, words: [u64; N]) {
        self.digest.write(words.map(u64::to_le_bytes).as_flattened());
    }
}

/// A number that changes with any row of a log.
pub(super) fn digest_log(log: &Log, features: Option<&Features>) -> u64 {
    let mut intake = Intake::default();
    intake.digest_text(&format!("{:?}, {:?}", log.shape(), log.names()));
    for row in log.rows() {
        let [behavior, target] =
            [row.behavior, row.target].map(|chance| chance.map_or(u64::MAX, f64::to_bits));
        intake.digest_words(
            [row.state, row.action, row.next, row.sequel as u32, row.episode.unwrap_or(0)]
                .map(u64::from),
        );
        intake.digest_words([row.reward.to_bits(), behavior, target]);
    }
    let mut bytes = Vec::new();
    if let Some(matrix) = features.map(Features::matrix) {
        for (columns, values) in (0..matrix.height()).map(|row| matrix.row_slices(row)) {
            bytes.clear();
            bytes.extend(columns.iter().flat_map(|column| column.to_le_bytes()));
            bytes.extend(values.iter().flat_map(|value| value.to_le_bytes()));
            intake.digest.write(&bytes);
        }
    }
    intake.fingerprint()
}
