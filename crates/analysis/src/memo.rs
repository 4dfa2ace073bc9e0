use std::sync::{Mutex, PoisonError};

use crate::Error;

/// Results that the cases of a sweep share, by what they depend on.
///
/// No thread waits for another's result: a waiting rayon worker could be the very one that is
/// computing it. Two may compute the same thing once.
pub(crate) struct Memo<K, V>(Mutex<Vec<(K, Result<V, Error>)>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: PartialEq, V: Clone> Memo<K, V> {
    /// The result under a key. Running out of time is not kept, as the next caller may have more.
    pub(crate) fn get(
        &self,
        key: K,
        compute: impl FnOnce() -> Result<V, Error>,
    ) -> Result<V, Error> {
        let known = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, result)) = known().iter().find(|(other, _)| *other == key) {
            return result.clone();
        }
        let result = compute();
        if !result.as_ref().is_err_and(Error::is_lack_of_time) {
            known().push((key, result.clone()));
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_is_kept_and_a_lack_of_time_is_not() {
        let memo = Memo::default();
        assert!(memo.get('a', || Err(Error::TooCostly(1.0))).is_err());
        assert_eq!(memo.get('a', || Ok(1)), Ok(1));
        assert_eq!(memo.get('a', || Ok(2)), Ok(1));
    }
}
