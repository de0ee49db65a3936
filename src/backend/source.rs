//! Bytes that are read a range at a time, and the one cache of the chunks that are costly to get.

use std::any::Any;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;

use crate::error::Result;

/// Bytes that are not in memory as they stand: remote, compressed, quantised or big-endian.
pub trait Source: Any + Send + Sync {
    /// Fills `out` with the bytes from `start` on. The caller keeps the range within the source.
    fn read_at(&self, start: usize, out: &mut [u8]) -> Result<()>;

    /// Fails if the bytes can no longer be trusted, as when their file has changed.
    fn check(&self) -> Result<()>;

    /// Lets go of the mapped pages behind `range`, which has been scanned.
    fn release(&self, _range: Range<usize>) {}

    fn packing(&self) -> Option<Packing> {
        None
    }

    /// Whether a read may take a request.
    fn is_remote(&self) -> bool {
        false
    }
}

/// A quantisation, which keeps each block of `elements` in `bytes`.
#[derive(Clone, Copy, Debug)]
pub struct Packing {
    pub name: &'static str,
    pub elements: usize,
    pub bytes: usize,
}

impl Packing {
    /// What a weight takes, with its share of the scales.
    pub fn bits(self) -> f64 {
        8.0 * self.bytes as f64 / self.elements as f64
    }

    pub fn bytes_for(self, count: usize) -> usize {
        (count as u128 * self.bytes as u128).div_ceil(self.elements as u128).try_into().unwrap_or(usize::MAX)
    }
}

/// What all sources together may keep.
const CACHE_LIMIT: usize = 48 << 20;

static CACHE: LazyLock<Mutex<Chunks>> = LazyLock::new(Mutex::default);

/// One source's share of the cache. The chunks that were used longest ago are dropped first.
pub struct ChunkCache {
    owner: u64,
}

impl Default for ChunkCache {
    fn default() -> Self {
        static OWNERS: AtomicU64 = AtomicU64::new(0);
        Self { owner: OWNERS.fetch_add(1, Relaxed) }
    }
}

impl ChunkCache {
    /// Chunk `index`, from the cache or else from `make`.
    pub fn get(&self, index: usize, make: impl FnOnce() -> Result<Vec<u8>>) -> Result<Arc<[u8]>> {
        self.cached(index).map_or_else(|| Ok(self.insert(index, make()?.into())), Ok)
    }

    pub fn cached(&self, index: usize) -> Option<Arc<[u8]>> {
        let (mut chunks, key) = (CACHE.lock(), (self.owner, index));
        chunks.remove(key).inspect(|chunk| chunks.insert(key, Arc::clone(chunk), CACHE_LIMIT))
    }

    /// Does not count as a use.
    pub fn contains(&self, index: usize) -> bool {
        CACHE.lock().by_key.contains_key(&(self.owner, index))
    }

    pub fn insert(&self, index: usize, chunk: Arc<[u8]>) -> Arc<[u8]> {
        CACHE.lock().insert((self.owner, index), Arc::clone(&chunk), CACHE_LIMIT);
        chunk
    }
}

/// An owner and an index.
type Key = (u64, usize);

#[derive(Default)]
struct Chunks {
    by_key: HashMap<Key, (u64, Arc<[u8]>)>,
    by_last_use: BTreeMap<u64, Key>,
    clock: u64,
    bytes: usize,
}

impl Chunks {
    fn remove(&mut self, key: Key) -> Option<Arc<[u8]>> {
        let (used, chunk) = self.by_key.remove(&key)?;
        self.by_last_use.remove(&used);
        self.bytes -= chunk.len();
        Some(chunk)
    }

    /// The newest chunk is kept even if it alone is past the limit.
    fn insert(&mut self, key: Key, chunk: Arc<[u8]>, limit: usize) {
        self.remove(key);
        while self.bytes + chunk.len() > limit
            && let Some((_, &oldest)) = self.by_last_use.first_key_value()
        {
            self.remove(oldest);
        }
        self.clock += 1;
        self.bytes += chunk.len();
        self.by_last_use.insert(self.clock, key);
        self.by_key.insert(key, (self.clock, chunk));
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn the_chunk_used_longest_ago_goes_first() {
        let mut chunks = Chunks::default();
        for index in [0, 1, 2, 0, 3] {
            chunks.insert((0, index), [0; 10].into(), 30);
        }
        assert_eq!(chunks.by_last_use.values().map(|key| key.1).collect_vec(), [2, 0, 3]);
        chunks.insert((0, 4), [0; 50].into(), 30);
        assert_eq!((chunks.by_key.len(), chunks.bytes), (1, 50));
    }

    #[test]
    fn sources_do_not_see_each_others_chunks() {
        let (first, second) = (ChunkCache::default(), ChunkCache::default());
        assert_eq!(*first.get(0, || Ok(vec![1])).unwrap(), [1]);
        assert_eq!(*second.get(0, || Ok(vec![2])).unwrap(), [2]);
    }
}
