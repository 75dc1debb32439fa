//! A bounded map that threads share.

use std::borrow::Borrow;
use std::hash::Hash;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

/// A map that forgets the entry used longest ago when it is full.
pub struct Cache<K, V> {
    capacity: usize,
    state: Mutex<State<K, V>>,
}

struct State<K, V> {
    /// Each value, and the time of its last use.
    entries: FxHashMap<K, (V, u64)>,
    now: u64,
}

impl<K: Eq + Hash, V: Clone> Cache<K, V> {
    pub fn new(capacity: usize) -> Self {
        Cache { capacity, state: Mutex::new(State { entries: FxHashMap::default(), now: 0 }) }
    }

    pub fn get<Q: Eq + Hash + ?Sized>(&self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        let State { entries, now } = &mut *self.tick();
        let (value, used) = entries.get_mut(key)?;
        *used = *now;
        Some(value.clone())
    }

    /// The value that the key has, or else `value`, which it has from now on.
    pub fn get_or_insert(&self, key: K, value: V) -> V {
        let State { entries, now } = &mut *self.tick();
        let (value, used) = entries.entry(key).or_insert((value, 0));
        *used = *now;
        let value = value.clone();
        if entries.len() > self.capacity {
            let oldest = entries.values().map(|(_, used)| *used).min();
            entries.retain(|_, (_, used)| Some(*used) != oldest);
        }
        value
    }

    fn tick(&self) -> MutexGuard<'_, State<K, V>> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.now += 1;
        state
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
    }
}
