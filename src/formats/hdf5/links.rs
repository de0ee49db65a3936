//! The links of a group, from any of the three places where HDF5 keeps them.

use hdf5_reader::btree_v1;
use hdf5_reader::btree_v2::{BTreeV2Header, BTreeV2Record, collect_btree_v2_records_storage};
use hdf5_reader::fractal_heap::{FractalHeap, FractalHeapDirectBlockCache};
use hdf5_reader::io::Cursor;
use hdf5_reader::local_heap::LocalHeap;
use hdf5_reader::messages::HdfMessage;
use hdf5_reader::messages::link::{self, LinkMessage, LinkTarget};
use hdf5_reader::messages::link_info::LinkInfoMessage;
use hdf5_reader::messages::symbol_table_msg::SymbolTableMessage;
use hdf5_reader::symbol_table::SymbolTableNode;

use super::File;
use crate::error::Result;
use crate::formats::limits;

/// In a symbol table, the kind of entry whose scratch space locates the path of a soft link.
const SOFT_LINK: u32 = 2;

/// In the order of creation if the group tracks it, and else by name, as h5py lists them.
pub fn of(file: &File, group: u64) -> Result<Vec<(String, LinkTarget)>> {
    let mut links = Vec::new();
    for message in &file.parsed.get_or_parse_header(group)?.messages {
        match message {
            HdfMessage::Link(link) => links.push(link.clone()),
            HdfMessage::SymbolTable(table) => in_symbol_table(file, table, &mut links)?,
            HdfMessage::LinkInfo(info) if !file.is_undefined(info.fractal_heap_address) => {
                in_heap(file, info, &mut links)?
            }
            _ => {}
        }
    }
    links.sort_by(|a, b| (a.creation_order, &a.name).cmp(&(b.creation_order, &b.name)));
    Ok(links.into_iter().map(|link| (link.name, link.target)).collect())
}

fn in_symbol_table(file: &File, table: &SymbolTableMessage, links: &mut Vec<LinkMessage>) -> Result<()> {
    let (storage, (offsets, lengths)) = (file.parsed.storage(), file.widths());
    let heap = LocalHeap::parse_at_storage(storage, table.heap_address, offsets, lengths)?;
    let names = storage.read_range(heap.data_segment_address, heap.data_segment_size as usize)?;
    let heap = LocalHeap { data_segment_address: 0, ..heap };
    let leaves =
        btree_v1::collect_btree_v1_leaves_storage(storage, table.btree_address, offsets, lengths, None, &[], None)?;
    for (_, address) in leaves {
        // A node is a signature, a version, a count, and that many entries.
        let head = storage.read_range(address, 8)?;
        let count = usize::from(u16::from_le_bytes([head[6], head[7]]));
        let node = storage.read_range(address, 8 + count * (2 * usize::from(offsets) + 24))?;
        for entry in SymbolTableNode::parse(&mut Cursor::new(&node), offsets, lengths)?.entries {
            let target = match (entry.cache_type, entry.scratch) {
                (SOFT_LINK, [a, b, c, d, ..]) => {
                    LinkTarget::Soft { path: heap.get_string(u32::from_le_bytes([a, b, c, d]).into(), &names)? }
                }
                _ => LinkTarget::Hard { address: entry.object_header_address },
            };
            links.push(LinkMessage {
                name: heap.get_string(entry.link_name_offset, &names)?,
                target,
                creation_order: None,
            });
        }
        limits::check_values(links.len())?;
    }
    Ok(())
}

fn in_heap(file: &File, info: &LinkInfoMessage, links: &mut Vec<LinkMessage>) -> Result<()> {
    let (storage, (offsets, lengths)) = (file.parsed.storage(), file.widths());
    let heap = FractalHeap::parse_at_storage(storage, info.fractal_heap_address, offsets, lengths)?;
    let index = BTreeV2Header::parse_at_storage(storage, info.btree_name_index_address, offsets, lengths)?;
    let mut blocks = FractalHeapDirectBlockCache::default();
    for record in collect_btree_v2_records_storage(storage, &index, offsets, lengths, None, &[], None)? {
        if let BTreeV2Record::LinkNameHash { heap_id, .. } = record {
            let bytes = heap.get_object_storage_cached(&heap_id, storage, offsets, lengths, &mut blocks)?;
            links.push(link::parse(&mut Cursor::new(&bytes), offsets, lengths, bytes.len())?);
        }
    }
    Ok(())
}
