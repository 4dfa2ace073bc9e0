use std::sync::{Mutex, PoisonError};

use crate::Error;

/// Results that the cases of a sweep share, by what they depend on.
///
/// No thread waits for another's result: a waiting rayon worker could be the very one that is
/// computing it. Two may compute the same thing once.
pub(crate) struct Memo<K, V>(Mutex<Vec<(K, Result<V, Error>)>>);

impl<K: Clone + PartialEq, V: Clone> Memo<K, V> {
    pub(crate) fn new() -> Self {
        Self(Mutex::default())
    }

    pub(crate) fn get(
        &self,
        key: &K,
        compute: impl FnOnce() -> Result<V, Error>,
    ) -> Result<V, Error> {
        let known = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let found = known().iter().find(|(other, _)| other == key).map(|(_, value)| value.clone());
        found.unwrap_or_else(|| {
            let value = compute();
            known().push((key.clone(), value.clone()));
            value
        })
    }
}
