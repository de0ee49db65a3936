//! A dataset that is kept in chunks, each of which is found and decompressed when it is looked at.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, OnceLock};

use hdf5_reader::btree_v1::{BTreeV1Key, collect_btree_v1_leaves_storage};
use hdf5_reader::chunk_index::{self, ChunkEntry};
use hdf5_reader::extensible_array::collect_extensible_array_chunk_entries_storage;
use hdf5_reader::filters::apply_pipeline_with_limit;
use hdf5_reader::fixed_array::collect_fixed_array_chunk_entries_storage;
use hdf5_reader::messages::filter_pipeline::FilterDescription;
use hdf5_reader::messages::layout::{ChunkIndexing, DataLayout};
use hdf5_reader::{Dataset, FilterRegistry};
use itertools::Itertools;

use super::File;
use crate::backend::ChunkCache;
use crate::error::{Result, bail};
use crate::formats::tiles::{self, Paste, Region, Tiles};
use crate::layout::Layout;
use crate::text;

const MAX_CHUNK: usize = 1 << 30;

/// The filters that `hdf5_reader` has: deflate, shuffle, Fletcher-32, szip, n-bit and scale-offset.
const BUILT_IN: std::ops::RangeInclusive<u16> = 1..=6;

/// h5py's own filter.
const LZF: u16 = 32000;

static FILTERS: LazyLock<FilterRegistry> = LazyLock::new(|| {
    let mut filters = FilterRegistry::new();
    let damaged = || hdf5_reader::error::Error::DecompressionError("the LZF stream is damaged".into());
    filters.register(LZF, Box::new(move |_, data, _| lzf(data).ok_or_else(damaged)));
    filters
});

pub struct Chunks {
    file: Arc<File>,
    /// Where the index is, and its kind. Without one, nothing was ever written.
    index: Option<(u64, Option<ChunkIndexing>)>,
    shape: Vec<u64>,
    max_shape: Option<Vec<u64>>,
    chunk_shape: Vec<usize>,
    filters: Vec<FilterDescription>,
    /// An element that was never written.
    fill: Vec<u8>,
    /// The chunks that were written, by origin, each with its number in the cache.
    written: OnceLock<HashMap<Vec<u64>, (usize, ChunkEntry)>>,
    cache: ChunkCache,
}

impl Chunks {
    pub fn new(
        file: &Arc<File>,
        dataset: &Dataset,
        layout: &DataLayout,
        filters: &[FilterDescription],
    ) -> Result<Self> {
        if let Some(filter) = filters.iter().find(|filter| !BUILT_IN.contains(&filter.id) && filter.id != LZF) {
            bail!(
                "unsupported filter {} {:.40}",
                filter.id,
                text::escape_controls(filter.name.as_deref().unwrap_or(""))
            );
        }
        let (index, chunk_shape) = match layout {
            DataLayout::Chunked { address, dims, chunk_indexing, .. } if !file.is_undefined(*address) => {
                let sizes = dims.iter().take(dataset.ndim()).map(|&size| size as usize);
                (Some((*address, chunk_indexing.clone())), sizes.collect())
            }
            _ => (None, vec![1; dataset.ndim()]),
        };
        let item_size = dataset.raw_element_size()?;
        match Layout::contiguous(&[&chunk_shape[..], &[item_size]].concat())?.count() {
            len if len == 0 || chunk_shape.len() != dataset.ndim() => bail!("the shape of its chunks is impossible"),
            len if len > MAX_CHUNK => bail!("unsupported chunks, past the limit of {}", text::bytes(MAX_CHUNK)),
            _ => {}
        }
        let fill = dataset.fill_value().and_then(|fill| fill.value.clone()).filter(|value| value.len() == item_size);
        Ok(Self {
            file: Arc::clone(file),
            index,
            shape: dataset.shape().into(),
            max_shape: dataset.max_dims().map(Vec::from),
            chunk_shape,
            filters: filters.into(),
            fill: fill.unwrap_or_else(|| vec![0; item_size]),
            written: OnceLock::new(),
            cache: ChunkCache::default(),
        })
    }

    fn read_index(&self) -> Result<Vec<ChunkEntry>> {
        let Some((address, kind)) = self.index.clone() else { return Ok(Vec::new()) };
        let (storage, (offsets, lengths)) = (self.file.parsed.storage(), self.file.widths());
        let (shape, rank) = (&self.shape, self.shape.len());
        let chunk = &self.chunk_shape.iter().map(|&size| size as u32).collect_vec();
        // The two indexes of a fixed size number their chunks by the shape that the dataset may grow to.
        let largest = self.max_shape.as_ref().unwrap_or(shape);
        Ok(match kind {
            None => {
                let leaves = collect_btree_v1_leaves_storage(
                    storage,
                    address,
                    offsets,
                    lengths,
                    Some(rank as u32),
                    chunk,
                    None,
                )?;
                let entry = |(key, address)| match key {
                    BTreeV1Key::RawData { chunk_size, filter_mask, mut offsets } => {
                        offsets.truncate(rank);
                        Ok(ChunkEntry { address, size: chunk_size.into(), filter_mask, offsets })
                    }
                    BTreeV1Key::Group { .. } => bail!("the index of its chunks is damaged"),
                };
                leaves.into_iter().map(entry).collect::<Result<_>>()?
            }
            Some(ChunkIndexing::SingleChunk { filtered_size, filters }) => {
                vec![chunk_index::single_chunk_entry(address, filtered_size, filters, rank)]
            }
            Some(ChunkIndexing::Implicit) => chunk_index::collect_implicit_chunk_entries(
                address,
                largest,
                chunk,
                self.fill.len(),
                None,
                storage.len(),
            )?,
            Some(ChunkIndexing::FixedArray { .. }) => {
                collect_fixed_array_chunk_entries_storage(storage, address, offsets, lengths, largest, chunk, None)?
            }
            Some(ChunkIndexing::ExtensibleArray { .. }) => collect_extensible_array_chunk_entries_storage(
                storage,
                address,
                offsets,
                lengths,
                shape,
                Some(largest),
                chunk,
                None,
            )?,
            Some(ChunkIndexing::BTreeV2) => chunk_index::collect_v2_chunk_entries_storage(
                storage,
                address,
                offsets,
                lengths,
                rank as u32,
                chunk,
                None,
            )?,
        })
    }

    fn written(&self) -> Result<&HashMap<Vec<u64>, (usize, ChunkEntry)>> {
        if let Some(written) = self.written.get() {
            return Ok(written);
        }
        let mut written = HashMap::new();
        for (number, entry) in self.read_index()?.into_iter().enumerate() {
            let is_on_grid =
                entry.offsets.iter().zip(&self.chunk_shape).all(|(at, &size)| at.is_multiple_of(size as u64));
            if !is_on_grid || written.insert(entry.offsets.clone(), (number, entry)).is_some() {
                bail!("the index of its chunks is damaged");
            }
        }
        Ok(self.written.get_or_init(|| written))
    }

    fn decode(&self, entry: &ChunkEntry) -> Result<Vec<u8>> {
        let len = self.chunk_shape.iter().product::<usize>() * self.fill.len();
        let (start, size) = (entry.address as usize, if entry.size == 0 { len } else { entry.size as usize });
        let stored = self.file.bytes.part(start, size, "a chunk")?;
        let bytes = stored.read()?;
        crate::backend::Source::release(&stored, 0..size);
        let bytes = apply_pipeline_with_limit(
            &bytes,
            &self.filters,
            entry.filter_mask,
            self.fill.len(),
            Some(&FILTERS),
            Some(len + 1),
        )?;
        if bytes.len() != len {
            bail!("a chunk is damaged: it gives {} bytes, and not {len}", bytes.len());
        }
        Ok(bytes)
    }
}

impl Tiles for Chunks {
    fn visit(&self, wanted: &Region, paste: &mut Paste) -> Result<()> {
        let written = self.written()?;
        let filled = |region: &Region| self.fill.repeat(region.iter().map(ExactSizeIterator::len).product());
        if written.is_empty() {
            paste(wanted, &filled(wanted));
            return Ok(());
        }
        let starts = wanted
            .iter()
            .zip(&self.chunk_shape)
            .map(|(range, &size)| (range.start / size * size..range.end).step_by(size));
        for origin in starts.multi_cartesian_product() {
            let region = tiles::region(&origin, &self.chunk_shape);
            match written.get(&origin.iter().map(|&at| at as u64).collect_vec()) {
                Some((number, entry)) => paste(&region, &self.cache.get(*number, || self.decode(entry))?),
                None => tiles::intersection(&region, wanted).iter().for_each(|part| paste(part, &filled(part))),
            }
        }
        Ok(())
    }
}

/// LZF: a control byte starts either a run of literal bytes, or a copy of earlier output.
fn lzf(mut input: &[u8]) -> Option<Vec<u8>> {
    let mut out = Vec::new();
    while let Some(&control) = input.split_off_first() {
        let (mut len, low) = (usize::from(control >> 5), usize::from(control & 31));
        if len == 0 {
            out.extend(input.split_off(..low + 1)?);
            continue;
        }
        if len == 7 {
            len += usize::from(*input.split_off_first()?);
        }
        let start = out.len().checked_sub((low << 8 | usize::from(*input.split_off_first()?)) + 1)?;
        // The copy may overlap what it writes.
        (start..start + len + 2).for_each(|at| out.push(out[at]));
    }
    Some(out)
}
