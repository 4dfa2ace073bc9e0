//! Every format against the model that was written in it, and against damage.
#![cfg(test)]

mod matrices;
mod models;
mod saving;

use meanpath_formats::*;
use meanpath_markov::Mdp;

/// A file as the readers get it.
fn input<'a>(name: &str, held: &'a Held) -> Input<'a> {
    Input::from(name).holding(held)
}

fn file(bytes: impl AsRef<[u8]>) -> Held {
    Held::Bytes(bytes.as_ref().to_vec())
}

fn load(name: &str, bytes: impl AsRef<[u8]>, options: Options) -> Result<Mdp, String> {
    let model =
        read_model(input(name, &file(bytes)), options).map_err(|error| error.to_string())?;
    model.draft.build().map_err(|error| error.to_string())
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, String>, words: &str) {
    let message = result.expect_err(words);
    assert!(message.contains(words), "{message}");
}
