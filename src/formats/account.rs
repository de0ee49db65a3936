//! Accounting for every part of a file: it is read, known to hold no tensor, or unread.
//!
//! A reader claims the bytes that it can explain and takes the zip members that it knows. Whatever is
//! left counts as unread, so a part that a reader overlooks is never called sound.

use std::ops::Range;
use std::path::Path;

use super::archive::Members;
use super::blob::Blob;
use super::{Entry, Opened};
use crate::dtype::DType;
use crate::error::Result;
use crate::tensor::Tensor;
use crate::text;

/// A shorter run of stray bytes is too short for a tensor and its description.
pub const MIN_UNREAD: usize = 16;

/// Zeros up to this length are padding.
const MAX_PADDING: usize = 64 << 10;

/// The extensions of files that lie beside tensors and hold none.
const TEXTS: [&str; 12] = ["json", "txt", "md", "log", "py", "tx", "sh", "yaml", "yml", "toml", "jinja", "debug_pkl"];

/// Something that may hold tensors, and that tx could not decode.
#[derive(Clone, Debug)]
pub struct Unread {
    /// What it is, as in "a sparse tensor".
    pub reason: String,
    /// `None` if the data is absent.
    pub stored: Option<Stored>,
}

/// Something that tx cannot represent, and that holds no tensor.
#[derive(Clone, Debug)]
pub struct Opaque {
    pub reason: String,
    pub stored: Option<Stored>,
}

/// Undecoded data. Two of the same form can be compared by their bytes.
#[derive(Clone, Debug)]
pub struct Stored {
    /// How the bytes are to be read, as in `F6_E2M3 [2, 4]`.
    pub form: String,
    /// One axis of `uint8`.
    pub bytes: Tensor,
}

impl Stored {
    pub(super) fn new(form: impl Into<String>, bytes: Blob) -> Result<Self> {
        let len = bytes.len();
        Ok(Self { form: form.into(), bytes: bytes.into_tensor(DType::U8, &[len])? })
    }
}

impl Entry {
    pub(super) fn unread(reason: impl Into<String>, stored: Option<Stored>) -> Self {
        Self::Unread(Unread { reason: reason.into(), stored })
    }

    pub fn opaque(reason: impl Into<String>, stored: Option<Stored>) -> Self {
        Self::Opaque(Opaque { reason: reason.into(), stored })
    }

    /// Something of which `reason` says all that there is to say, such as a link or the name of a class.
    pub(super) fn reference(reason: &str, path: &Path) -> Result<Self> {
        Ok(Self::opaque(reason, Some(Stored::new(reason, Blob::in_memory(path, Vec::new()))?)))
    }

    /// A tensor whose dtype and shape are `form`.
    pub(super) fn of_unknown_dtype(form: String, bytes: Blob) -> Result<Self> {
        Ok(Self::unread(format!("a tensor of a dtype that tx lacks: {form}"), Some(Stored::new(form, bytes)?)))
    }

    /// A file or a zip member that no reader knows.
    pub(super) fn of_unknown_file(name: &str, reason: &str, bytes: Blob) -> Result<Self> {
        let stored = Some(Stored::new("bytes", bytes)?);
        Ok(if is_text_file(name) { Self::opaque(reason, stored) } else { Self::unread(reason, stored) })
    }
}

pub fn is_text_file(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, own)| TEXTS.iter().any(|text| own.eq_ignore_ascii_case(text)))
}

impl Opened {
    /// States that the reader has explained these bytes of the file.
    pub(super) fn claiming(mut self, ranges: impl IntoIterator<Item = Range<usize>>) -> Self {
        self.claimed.extend(ranges);
        self
    }

    pub(super) fn claiming_up_to(self, end: usize) -> Self {
        self.claiming(Some(0..end))
    }

    pub(super) fn add_unread(&mut self, name: impl Into<String>, reason: impl Into<String>, stored: Option<Stored>) {
        self.unread.push((name.into(), Unread { reason: reason.into(), stored }));
    }

    /// Accounts for the bytes of `file` that were not claimed.
    pub(super) fn settle(mut self, file: &Blob) -> Result<Self> {
        for gap in gaps(std::mem::take(&mut self.claimed), file.len()) {
            let (len, bytes) = (gap.len(), file.part(gap.start, gap.len(), "the data")?);
            let is_trailing = gap.end == file.len();
            let unused = match is_trailing {
                true => text::counted(len, "unused trailing byte", "unused trailing bytes"),
                false => format!("{} at offset {}", text::counted(len, "unused byte", "unused bytes"), gap.start),
            };
            if len < MIN_UNREAD || (len <= MAX_PADDING && bytes.read()?.iter().all(|&byte| byte == 0)) {
                self.notes.push(format!("it has {unused}"));
            } else {
                let name = if is_trailing { "the end of the file".into() } else { format!("offset {}", gap.start) };
                self.add_unread(name, format!("{unused}, which may be more data"), Some(Stored::new("bytes", bytes)?));
            }
        }
        Ok(self)
    }

    /// Accounts for the members of an archive that its reader did not take.
    pub(super) fn settle_members(mut self, left: Members) -> Result<Self> {
        for (name, member) in left.into_iter().filter(|(name, member)| member.len >= MIN_UNREAD && !is_text_file(name))
        {
            let stored = Stored::new("bytes", member.contents())?;
            self.add_unread(name, "a member of the archive that tx does not know", Some(stored));
        }
        Ok(self)
    }

    /// Takes over the account of a file that is the part `name` of this one.
    pub(super) fn absorb(&mut self, name: &str, part: Self) -> Entry {
        self.notes.extend(part.notes.iter().map(|note| format!("{name:?}: {note}")));
        self.unread.extend(part.unread.into_iter().map(|(own, unread)| (format!("{name}: {own}"), unread)));
        self.checksummed.extend(part.checksummed);
        self.numpy_tensors.extend(part.numpy_tensors);
        self.damage.extend(part.damage);
        self.files.extend(part.files);
        part.root
    }
}

/// The parts of `0..len` that lie in none of the ranges.
fn gaps(mut claimed: Vec<Range<usize>>, len: usize) -> Vec<Range<usize>> {
    claimed.retain(|range| !range.is_empty());
    claimed.sort_unstable_by_key(|range| range.start);
    let (mut gaps, mut reached) = (Vec::new(), 0);
    for range in claimed.into_iter().chain(Some(len..len)) {
        gaps.extend(Some(reached..range.start.min(len)).filter(|gap| !gap.is_empty()));
        reached = reached.max(range.end);
    }
    gaps
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn claims_may_overlap_and_overshoot() {
        assert_eq!(gaps(vec![8..12, 0..3, 2..5, 6..6, 9..10], 20), [5..8, 12..20]);
        assert_eq!(gaps(vec![2..30, 40..50], 20).pop(), Some(0..2));
    }
}
