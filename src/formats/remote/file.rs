//! A file behind a URL, read by ranges through the cache of chunks.

use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use parking_lot::Mutex;
use ureq::http::StatusCode;

use super::http::{self, Reply, Target};
use crate::backend::{ChunkCache, TaskHandle};
use crate::error::{Error, Result, bail, error};
use crate::formats::place;
use crate::text;

/// Small, since some formats scatter short headers all through a file.
const CHUNK: usize = 1 << 10;

/// A request for less takes as long.
const MIN_FETCH: usize = 64 << 10;

/// The most that is fetched at once, and the most of that in one request.
const MAX_FETCH: usize = 16 << 20;
const MAX_REQUEST: usize = 2 << 20;

pub struct RemoteFile {
    target: Target,
    /// Where the redirects led last time. A signed address expires, and is then asked for again.
    resolved: Mutex<Target>,
    version: Version,
    chunks: ChunkCache,
    /// Held during a fetch, so that two readers do not fetch the same chunks.
    fetching: Mutex<()>,
}

/// What tells one content of a file from another.
#[derive(PartialEq)]
struct Version {
    len: usize,
    tag: Option<String>,
}

pub enum Opening {
    Ranged(Arc<RemoteFile>),
    /// All of a small file.
    Whole(Vec<u8>),
}

impl RemoteFile {
    pub fn open(target: Target) -> Result<Opening> {
        let reply = http::get(&target, Some(0..MIN_FETCH))?;
        if let Some(encoding) = reply.header("content-encoding").filter(|&encoding| encoding != "identity") {
            bail!("the server compresses it ({encoding:.20}), although it was asked not to");
        }
        match reply.status {
            StatusCode::RANGE_NOT_SATISFIABLE => return Ok(Opening::Whole(Vec::new())),
            StatusCode::OK => return reply.body.map(Opening::Whole).ok_or_else(without_ranges),
            _ => {}
        }
        let (resolved, (version, bytes)) = (Mutex::new(reply.target.clone()), ranged(reply, 0)?);
        let file = Self { target, resolved, version, chunks: ChunkCache::default(), fetching: Mutex::default() };
        file.keep(0, &bytes);
        Ok(Opening::Ranged(file.into()))
    }

    pub fn len(&self) -> usize {
        self.version.len
    }

    /// Reads from `start`, and fetches nothing beyond the chunks under `within`, which holds what is read.
    pub fn read_at(&self, mut start: usize, mut out: &mut [u8], within: &Range<usize>) -> Result<()> {
        let (end, within) = (start + out.len(), within.start / CHUNK..within.end.div_ceil(CHUNK));
        while !out.is_empty() {
            let chunk = match self.chunks.cached(start / CHUNK) {
                Some(chunk) => chunk,
                None => self.fetch(start / CHUNK..end.div_ceil(CHUNK), &within)?,
            };
            let bytes = &chunk[start % CHUNK..];
            let (filled, rest) = out.split_at_mut(bytes.len().min(out.len()));
            filled.copy_from_slice(&bytes[..filled.len()]);
            (start, out) = (start + filled.len(), rest);
        }
        Ok(())
    }

    /// Fetches the `needed` chunks, or the first of many, and returns the first.
    fn fetch(&self, needed: Range<usize>, within: &Range<usize>) -> Result<Arc<[u8]>> {
        let task = TaskHandle::lent();
        let _turn = loop {
            match self.fetching.try_lock_for(http::POLL) {
                Some(turn) => break turn,
                None => task.check()?,
            }
        };
        if let Some(chunk) = self.chunks.cached(needed.start) {
            return Ok(chunk);
        }
        let chunks = plan(&needed, within, |index| self.chunks.contains(index));
        let (start, end) = (chunks.start * CHUNK, (chunks.end * CHUNK).min(self.len()));
        let requests = (start..end).step_by(MAX_REQUEST).map(|start| start..end.min(start + MAX_REQUEST)).collect_vec();
        let mut first = None;
        for (range, bytes) in requests.iter().zip(place::in_order(&requests, true, |range| self.request(range))) {
            let bytes = bytes?;
            self.keep(range.start, &bytes);
            if range.contains(&(needed.start * CHUNK)) {
                first = bytes[needed.start * CHUNK - range.start..].chunks(CHUNK).next().map(Arc::from);
            }
        }
        first.ok_or_else(|| error!("it was read past its end"))
    }

    /// Caches the whole chunks among `bytes`, which lie from `start` on.
    fn keep(&self, start: usize, bytes: &[u8]) {
        for (index, chunk) in (start / CHUNK..).zip(bytes.chunks(CHUNK)) {
            if chunk.len() == CHUNK || index * CHUNK + chunk.len() == self.len() {
                self.chunks.insert(index, chunk.into());
            }
        }
    }

    /// A server may send less of a range than it was asked for.
    fn request(&self, range: &Range<usize>) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while bytes.len() < range.len() {
            let (rest, resolved) = (range.start + bytes.len()..range.end, self.resolved.lock().clone());
            let mut reply = http::get(&resolved, Some(rest.clone()))?;
            if matches!(reply.status.as_u16(), 400..=410) {
                reply = http::get(&self.target, Some(rest.clone()))?;
                *self.resolved.lock() = reply.target.clone();
            }
            let is_changed = match reply.status {
                StatusCode::RANGE_NOT_SATISFIABLE => true,
                StatusCode::OK if tag(&reply) == self.version.tag => return Err(without_ranges()),
                StatusCode::OK => true,
                _ => {
                    let (version, more) = ranged(reply, rest.start)?;
                    if bytes.is_empty() {
                        bytes = more
                    } else {
                        bytes.extend(more)
                    }
                    version != self.version
                }
            };
            if is_changed {
                return Err(error!("the file changed on the server after it was opened, so its old values are gone")
                    .with_fix("load it again"));
            }
        }
        Ok(bytes)
    }
}

/// The chunks to fetch when the first of the `needed` ones is missing.
///
/// A scan leaves a run of cached chunks behind it, and as many again are fetched ahead of it. Threads that scan
/// together miss a little beyond the end of that run, so the fetch then starts at its end.
fn plan(needed: &Range<usize>, within: &Range<usize>, is_cached: impl Fn(usize) -> bool) -> Range<usize> {
    let (least, most) = (MIN_FETCH / CHUNK, MAX_FETCH / CHUNK);
    let behind = |from: usize, cached| {
        (within.start..from).rev().take(most).take_while(|&index| is_cached(index) == cached).count()
    };
    let gap = behind(needed.start, false);
    let run = behind(needed.start - gap, true);
    let (start, ahead) = if gap < run { (needed.start - gap, run) } else { (needed.start, 0) };
    let end = needed.end.max(start + ahead.max(least)).min(start + most).min(within.end);
    start..(needed.start + 1..end).rfind(|&index| !is_cached(index)).unwrap_or(needed.start) + 1
}

fn tag(reply: &Reply) -> Option<String> {
    let tag = reply.header("etag").map(|tag| tag.trim_start_matches("W/"));
    tag.or(reply.header("last-modified")).map(str::to_owned)
}

/// The file's version and at least a byte of it, from the reply to a request for a range from `start`.
fn ranged(reply: Reply, start: usize) -> Result<(Version, Vec<u8>)> {
    if reply.status != StatusCode::PARTIAL_CONTENT {
        return Err(reply.refusal());
    }
    let stated = reply.header("content-range").and_then(|range| {
        range.strip_prefix("bytes ")?.split(['-', '/']).map(|number| number.parse::<usize>().ok()).collect_tuple()
    });
    match (stated, tag(&reply), reply.body) {
        (Some((Some(first), Some(last), Some(len))), tag, Some(bytes))
            if first == start
                && (first..len).contains(&last)
                && len <= isize::MAX as usize
                && bytes.len() == last - first + 1 =>
        {
            Ok((Version { len, tag }, bytes))
        }
        _ => bail!("the server sent another range than the one that was asked for"),
    }
}

fn without_ranges() -> Error {
    error!("the server does not serve byte ranges, so all of the file would have to be fetched")
        .with_detail(format!("that is done for files of up to {}", text::bytes(http::MAX_WHOLE)))
        .with_fix("download it first")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_scan_is_fetched_ahead_of() {
        let planned = |needed, within, cached: Range<usize>| plan(&needed, &within, |index| cached.contains(&index));
        assert_eq!(planned(500..501, 0..9000, 0..16), 500..564);
        assert_eq!(planned(500..501, 500..503, 0..500), 500..503);
        assert_eq!(planned(500..501, 490..9000, 0..500), 500..564);
        assert_eq!(planned(500..501, 0..9000, 0..500), 500..1000);
        assert_eq!(planned(600..601, 0..9000, 0..500), 500..1000);
        assert_eq!(planned(500..540, 0..9000, 510..600), 500..510);
        assert_eq!(planned(0..90_000, 0..90_000, 0..0), 0..MAX_FETCH / CHUNK);
    }
}
