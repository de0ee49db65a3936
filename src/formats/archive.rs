//! The members of a zip archive, as `.npz` and `torch.save` files have them.

use std::io::Cursor;

use indexmap::IndexMap;
use itertools::Itertools;
use miniz_oxide::inflate::core::{DecompressorOxide, decompress, inflate_flags};
use miniz_oxide::inflate::{TINFLStatus, decompress_to_vec_with_limit};
use parking_lot::Mutex;
use zip::result::ZipError;
use zip::{CompressionMethod, ZipArchive};

use super::blob::{self, Blob};
use crate::backend::{Decoder, FileBytes, TaskHandle};
use crate::error::{Error, Result, bail, error};
use crate::text;

/// Deflate cannot shrink anything further than this.
pub const MAX_DEFLATE_RATIO: usize = 1032;

/// An archive that inflates to more than this size, by more than this ratio, counts as a bomb.
const BOMB_SIZE: usize = 1 << 30;
const BOMB_RATIO: usize = 200;

/// How much is inflated or summed at a time.
const STEP: usize = 1 << 20;

pub type Members = IndexMap<String, Member>;

#[derive(Clone)]
pub struct Member {
    name: String,
    packed: FileBytes,
    pub deflated: bool,
    pub len: usize,
    crc: u32,
}

/// Reads the directory, and refuses one whose sizes cannot be true.
pub fn members(file: &FileBytes) -> Result<Members> {
    let damaged = |cause: ZipError| error!("the zip archive is cut short or damaged").with_detail(cause.to_string());
    let mut archive = ZipArchive::new(Cursor::new(&**file)).map_err(damaged)?;
    let mut members = Members::with_capacity(archive.len());
    let mut extents = Vec::with_capacity(archive.len());
    for index in 0..archive.len() {
        let entry = archive.by_index_raw(index).map_err(damaged)?;
        let name = entry.name().map_err(damaged)?.into_owned();
        let (start, len) = (entry.data_start().unwrap_or(u64::MAX) as usize, entry.size() as usize);
        let packed = blob::part(file, start, entry.compressed_size() as usize, &format!("{name:?}"))?;
        let deflated = entry.compression() == CompressionMethod::DEFLATE;
        if entry.encrypted() || !(deflated || entry.compression() == CompressionMethod::STORE) {
            bail!("{name:?} is encrypted, or compressed by another method than deflate");
        }
        if if deflated { len / MAX_DEFLATE_RATIO > packed.len() } else { len != packed.len() } {
            bail!("{name:?} claims {len} bytes, which its {} cannot give: damage, or a zip bomb", packed.len());
        }
        extents.push(start..start + packed.len());
        if !entry.is_dir() {
            members.insert(name.clone(), Member { name, packed, deflated, len, crc: entry.crc32() });
        }
    }
    extents.sort_by_key(|extent| (extent.start, extent.end));
    if extents.iter().tuple_windows().any(|(first, second)| second.start < first.end) {
        bail!("its members overlap, as those of a zip bomb do");
    }
    let total: usize = members.values().map(|member| member.len).sum();
    if total > BOMB_SIZE && total / BOMB_RATIO > file.len() {
        let sizes = format!("{} would inflate to {}", text::bytes(file.len()), text::bytes(total));
        return Err(error!("it looks like a zip bomb: {sizes}")
            .with_detail(format!("past {}, the limit is {BOMB_RATIO} to 1", text::bytes(BOMB_SIZE))));
    }
    Ok(members)
}

impl Member {
    pub fn contents(&self) -> Blob {
        if !self.deflated {
            return Blob::Plain(self.packed.clone());
        }
        Blob::encoded(self.len, Inflater { member: self.clone(), progress: Mutex::default() })
    }

    /// Up to `len` bytes from the start, at no cost that lasts.
    pub fn head(&self, len: usize) -> Vec<u8> {
        if !self.deflated {
            return self.packed[..len.min(self.len)].to_vec();
        }
        match decompress_to_vec_with_limit(&self.packed, len.min(self.len)) {
            Ok(bytes) => bytes,
            Err(stop) if stop.status == TINFLStatus::HasMoreOutput => stop.output,
            Err(_) => Vec::new(),
        }
    }

    /// Holds a stored member against its checksum. A deflated one is held to it as it is inflated.
    pub fn verify(&self, task: &TaskHandle) -> Result<()> {
        // `torch.save` can be told to write 0 instead.
        if self.deflated || self.crc == 0 {
            return Ok(());
        }
        let mut crc = crc32fast::Hasher::new();
        for chunk in self.packed.chunks(STEP) {
            task.check()?;
            crc.update(chunk);
        }
        self.packed.check()?;
        if crc.finalize() == self.crc { Ok(()) } else { Err(self.damaged("its checksum is wrong")) }
    }

    fn damaged(&self, how: &str) -> Error {
        error!("the member {:?} is damaged: {how}", self.name)
    }
}

/// Deflate has no random access, so a member is inflated as far as it has been read, and kept.
struct Inflater {
    member: Member,
    progress: Mutex<Option<Result<Box<Progress>>>>,
}

#[derive(Default)]
struct Progress {
    state: DecompressorOxide,
    consumed: usize,
    inflated: Vec<u8>,
    crc: crc32fast::Hasher,
}

impl Progress {
    fn inflate_to(&mut self, end: usize, member: &Member) -> Result<()> {
        while self.inflated.len() < end {
            let before = self.inflated.len();
            self.inflated.resize((before + STEP).min(member.len), 0);
            let flags = inflate_flags::TINFL_FLAG_USING_NON_WRAPPING_OUTPUT_BUF;
            let input = &member.packed[self.consumed..];
            let (_, consumed, produced) = decompress(&mut self.state, input, &mut self.inflated, before, flags);
            self.consumed += consumed;
            self.crc.update(&self.inflated[before..]);
            if before + produced < self.inflated.len() {
                return Err(member.damaged("it cannot be inflated to its stated size"));
            }
            if self.inflated.len() == member.len && self.crc.clone().finalize() != member.crc {
                return Err(member.damaged("its checksum is wrong"));
            }
        }
        Ok(())
    }
}

impl Decoder for Inflater {
    fn decode(&self, start: usize, out: &mut [u8]) -> Result<()> {
        let mut lock = self.progress.lock();
        let outcome = match &mut *lock {
            Some(outcome) => outcome,
            None => lock.insert(Ok(Box::new(Progress { inflated: blob::reserve(self.member.len)?, ..<_>::default() }))),
        };
        let progress = outcome.as_mut().map_err(|damage| damage.clone())?;
        if let Err(damage) = progress.inflate_to(start + out.len(), &self.member) {
            let damage = self.check().err().unwrap_or(damage);
            *outcome = Err(damage.clone());
            return Err(damage);
        }
        out.copy_from_slice(&progress.inflated[start..][..out.len()]);
        Ok(())
    }

    fn check(&self) -> Result<()> {
        self.member.packed.check()
    }
}
