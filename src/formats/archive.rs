//! The members of a zip archive, as `.npz` and `torch.save` files have them.

use std::ops::Range;

use indexmap::IndexMap;
use itertools::Itertools;
use miniz_oxide::inflate::TINFLStatus;
use miniz_oxide::inflate::core::{DecompressorOxide, decompress, inflate_flags};
use parking_lot::Mutex;
use zip::result::ZipError;
use zip::{CompressionMethod, ZipArchive};

use super::Opened;
use super::blob::{self, Blob};
use crate::backend::{Source, TaskHandle};
use crate::error::{Error, Result, bail, error};
use crate::text;

/// Deflate cannot shrink anything further than this.
pub const MAX_DEFLATE_RATIO: usize = 1032;

/// An archive that inflates to more than this size, by more than this ratio, counts as a bomb.
const BOMB_SIZE: usize = 1 << 30;
const BOMB_RATIO: usize = 200;

/// How much is inflated or summed at a time.
const STEP: usize = 1 << 20;

/// How much more than the output is given to the inflater at a time, which is room for a block's tables.
const SPARE_INPUT: usize = 1 << 10;

/// The most that the sizes and checksum after a member take.
const MAX_DESCRIPTOR: usize = 24;

pub type Members = IndexMap<String, Member>;

#[derive(Clone)]
pub struct Member {
    name: String,
    packed: Blob,
    pub deflated: bool,
    pub len: usize,
    crc: u32,
}

/// What `read` makes of the members that it takes. Those that it leaves are accounted for.
pub fn open(file: &Blob, read: impl FnOnce(&mut Members) -> Result<Opened>) -> Result<Opened> {
    let (mut members, extents) = members(file)?;
    let checksummed = members.values().cloned().collect();
    Opened { checksummed, ..read(&mut members)? }.claiming(extents).settle_members(members)
}

/// The members, and the bytes that they and the directory take. Sizes that cannot be true are refused.
fn members(file: &Blob) -> Result<(Members, Vec<Range<usize>>)> {
    let damaged = |cause: ZipError| match cause {
        ZipError::Io(cause) if cause.get_ref().is_some_and(|inner| inner.is::<Error>()) => cause.into(),
        _ => error!("the zip archive is cut short or damaged").with_detail(cause.to_string()),
    };
    let mut archive = ZipArchive::new(file.reader()).map_err(damaged)?;
    file.prefetch(
        (0..archive.len()).filter_map(|index| Some(archive.by_index_data(index).ok()?.header_start() as usize)),
    );
    let mut members = Members::with_capacity(archive.len());
    let mut extents = Vec::with_capacity(archive.len());
    for index in 0..archive.len() {
        let entry = archive.by_index_raw(index).map_err(damaged)?;
        let name = entry.name().map_err(damaged)?.into_owned();
        let (start, len) = (entry.data_start().unwrap_or(u64::MAX) as usize, entry.size() as usize);
        let packed = file.part(start, entry.compressed_size() as usize, format_args!("{name:?}"))?;
        let deflated = entry.compression() == CompressionMethod::DEFLATE;
        if entry.encrypted() || !(deflated || entry.compression() == CompressionMethod::STORE) {
            bail!("{name:?} is encrypted, or compressed by another method than deflate");
        }
        if if deflated { len / MAX_DEFLATE_RATIO > packed.len() } else { len != packed.len() } {
            bail!("{name:?} claims {len} bytes, which its {} cannot give: damage, or a zip bomb", packed.len());
        }
        extents.push(entry.header_start() as usize..start + packed.len());
        if !entry.is_dir() {
            members.insert(name.clone(), Member { name, packed, deflated, len, crc: entry.crc32() });
        }
    }
    extents.sort_by_key(|extent| (extent.start, extent.end));
    if extents.iter().tuple_windows().any(|(first, second)| second.start < first.end) {
        bail!("its members overlap, as those of a zip bomb do");
    }
    check_inflation(file.len(), members.values().map(|member| member.len).sum())?;
    extents.iter_mut().for_each(|extent| extent.end += MAX_DESCRIPTOR);
    extents.push(archive.central_directory_start() as usize..file.len());
    Ok((members, extents))
}

pub fn check_inflation(packed: usize, inflated: usize) -> Result<()> {
    if inflated > BOMB_SIZE && inflated / BOMB_RATIO > packed {
        let sizes = format!("{} would inflate to {}", text::bytes(packed), text::bytes(inflated));
        return Err(error!("it looks like a zip bomb: {sizes}")
            .with_detail(format!("past {}, the limit is {BOMB_RATIO} to 1", text::bytes(BOMB_SIZE))));
    }
    Ok(())
}

impl Member {
    pub fn contents(&self) -> Blob {
        if !self.deflated {
            return self.packed.clone();
        }
        self.packed.decoded(self.len, Inflater { member: self.clone(), progress: Mutex::default() })
    }

    /// Up to `len` bytes from the start, at no cost that lasts.
    pub fn head(&self, len: usize) -> Result<Vec<u8>> {
        let len = len.min(self.len);
        if !self.deflated {
            return self.packed.head(len);
        }
        let mut progress = Progress::default();
        progress.inflate_to(len, self).map(|()| progress.inflated)
    }

    /// Holds a stored member against its checksum. A deflated one is held to it as it is inflated.
    pub fn verify(&self, task: &TaskHandle) -> Result<()> {
        // `torch.save` can be told to write 0 instead.
        if self.deflated || self.crc == 0 {
            return Ok(());
        }
        let mut crc = crc32fast::Hasher::new();
        for start in (0..self.len).step_by(STEP) {
            task.check()?;
            crc.update(&self.packed.scan(start, STEP)?);
            self.packed.release(start..start + STEP);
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
    progress: Mutex<Option<Box<Progress>>>,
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
            self.inflated.resize(end.min(before + STEP), 0);
            let flags =
                inflate_flags::TINFL_FLAG_USING_NON_WRAPPING_OUTPUT_BUF | inflate_flags::TINFL_FLAG_HAS_MORE_INPUT;
            let room = self.inflated.len() - before;
            let input = member.packed.scan(self.consumed, room + SPARE_INPUT)?;
            let (status, consumed, produced) = decompress(&mut self.state, &input, &mut self.inflated, before, flags);
            self.consumed += consumed;
            self.inflated.truncate(before + produced);
            self.crc.update(&self.inflated[before..]);
            if produced < room && (status != TINFLStatus::NeedsMoreInput || input.is_empty()) {
                return Err(member.damaged("it cannot be inflated to its stated size"));
            }
            if self.inflated.len() == member.len && self.crc.clone().finalize() != member.crc {
                return Err(member.damaged("its checksum is wrong"));
            }
        }
        Ok(())
    }
}

impl Source for Inflater {
    fn read_at(&self, start: usize, out: &mut [u8]) -> Result<()> {
        let mut lock = self.progress.lock();
        let progress = match &mut *lock {
            Some(progress) => progress,
            None => lock.insert(Box::new(Progress { inflated: blob::reserve(self.member.len)?, ..<_>::default() })),
        };
        let end = (start + out.len()).next_multiple_of(STEP).min(self.member.len);
        if let Err(failure) = progress.inflate_to(end, &self.member) {
            *lock = None;
            return self.check().and(Err(failure));
        }
        out.copy_from_slice(&progress.inflated[start..][..out.len()]);
        Ok(())
    }

    fn check(&self) -> Result<()> {
        self.member.packed.check()
    }
}
