//! A bounded map that threads share.

use std::borrow::Borrow;
use std::hash::Hash;
use std::num::NonZeroUsize;
use std::sync::{Mutex, MutexGuard, PoisonError};

use lru::LruCache;
use rustc_hash::FxBuildHasher;

/// A map that forgets the entry used longest ago when it is full.
pub struct Cache<K, V> {
    capacity: NonZeroUsize,
    entries: Mutex<LruCache<K, V, FxBuildHasher>>,
}

impl<K: Eq + Hash, V: Clone> Cache<K, V> {
    /// It keeps the latest entry even if `capacity` is 0.
    pub fn new(capacity: usize) -> Self {
        // A bounded `LruCache` would allocate all of its table at once.
        let entries = Mutex::new(LruCache::unbounded_with_hasher(FxBuildHasher));
        Cache { capacity: NonZeroUsize::new(capacity).unwrap_or(NonZeroUsize::MIN), entries }
    }

    pub fn get<Q: Eq + Hash + ?Sized>(&self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        self.lock().get(key).cloned()
    }

    /// The value that the key has, or else `value`, which it has from now on.
    pub fn get_or_insert(&self, key: K, value: V) -> V {
        let mut entries = self.lock();
        let value = entries.get_or_insert(key, || value).clone();
        if entries.len() > self.capacity.get() {
            entries.pop_lru();
        }
        value
    }

    pub fn remove(&self, key: &K) {
        self.lock().pop(key);
    }

    /// Every value, without counting as a use.
    pub fn values(&self) -> Vec<V> {
        self.lock().iter().map(|(_, value)| value.clone()).collect()
    }

    /// Forgets entries until their weights come to at most `limit`, or only the latest is left.
    pub fn trim(&self, limit: usize, weight: impl Fn(&V) -> usize) {
        let mut entries = self.lock();
        let mut total: usize = entries.iter().map(|(_, value)| weight(value)).sum();
        while total > limit && entries.len() > 1 {
            total -= entries.pop_lru().map_or(0, |(_, value)| weight(&value));
        }
    }

    fn lock(&self) -> MutexGuard<'_, LruCache<K, V, FxBuildHasher>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forgets_the_entry_used_longest_ago() {
        let cache = Cache::new(2);
        cache.get_or_insert('a', 1);
        cache.get_or_insert('b', 2);
        assert_eq!(cache.get_or_insert('a', 9), 1);
        cache.get_or_insert('c', 3);
        assert_eq!(['a', 'b', 'c'].map(|key| cache.get(&key)), [Some(1), None, Some(3)]);
        cache.trim(0, |&weight| weight);
        assert_eq!(cache.values(), [3]);
    }
}
