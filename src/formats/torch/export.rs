//! The `.pt2` archives of `torch.export.save`: the weights and constants of each program in them.

use std::sync::Arc;

use itertools::Itertools;
use serde_json::Value;

use super::Folder;
use crate::backend::{Device, Storage, TaskHandle};
use crate::error::{Result, error};
use crate::formats::archive::{Member, Members};
use crate::formats::narrow::StoredType;
use crate::formats::pickle::{self, Storages};
use crate::formats::{self, Entry, Opened, Stored, blob, limits};
use crate::layout::Layout;

/// What tells an archive of PyTorch 2.8 and later, and one from before.
pub const MARKERS: [&str; 2] = ["archive_format", "serialized_exported_program.json"];

/// The export schema's dtypes from 1 on, and from 28 on.
const DTYPES: [(u64, &str); 2] = [
    (1, "uint8 int8 int16 int32 int64 float16 float32 float64 complex32 complex64 complex128 bool bfloat16"),
    (28, "uint16 float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz float8_e8m0fnu uint32 uint64"),
];

pub fn open(members: &mut Members, prefix: &str, task: &TaskHandle) -> Result<Opened> {
    let opened = Opened::new("pt2", Entry::None);
    let mut reader = Reader { folder: Folder::new(members, prefix)?, opened, programs: Vec::new(), task };
    for kind in ["weights", "constants"] {
        reader.payloads(kind)?;
    }
    for name in ["state_dict.pt", "state_dict.json", "constants.pt", "constants.json"] {
        if let Some(member) = reader.folder.take(&format!("serialized_{name}")) {
            reader.saved_dict("model", name, &member)?;
        }
    }
    for (name, member) in
        ["data/sample_inputs/", "serialized_example_inputs"].map(|start| reader.folder.take_all(start)).concat()
    {
        let name = format!("sample_inputs {}", name.trim_end_matches(".pt").trim_end_matches("model"));
        let inputs = reader.saved(&name, &member)?;
        reader.opened.metadata.push((name.trim_end().into(), inputs));
    }

    let is_alone = reader.programs.iter().map(|(program, ..)| program).all_equal();
    let entries = reader.programs.into_iter();
    let entries =
        entries.map(|(program, name, entry)| (if is_alone { name } else { format!("{program}/{name}") }, entry));
    Ok(Opened { root: Entry::named(entries)?, ..reader.opened })
}

struct Reader<'a> {
    folder: Folder<'a>,
    opened: Opened,
    /// Each entry, with its program and its name.
    programs: Vec<(String, String, Entry)>,
    task: &'a TaskHandle,
}

impl Reader<'_> {
    /// The folder of one kind of payload has a JSON table for each program, and a member for each storage.
    fn payloads(&mut self, kind: &str) -> Result<()> {
        let members = self.folder.take_all(&format!("data/{kind}/"));
        let ending = format!("_{kind}_config.json");
        let (tables, data): (Vec<_>, Vec<_>) =
            members.into_iter().partition(|(name, _)| name.ends_with(&ending) || name.ends_with(".pt"));
        let mut storages =
            Storages::new(data.into_iter().map(|(name, member)| (name, member.contents())), self.folder.big_endian);
        for (file, member) in tables {
            let Some(program) = file.strip_suffix(&ending) else {
                self.saved_dict(file.trim_end_matches(".pt"), &file, &member)?;
                continue;
            };
            limits::check_header_size(member.len)?;
            let json = member.contents().read()?;
            limits::check_text(&json)?;
            let table: Value = serde_json::from_slice(&json).map_err(|cause| error!("{file:?} is damaged: {cause}"))?;
            for (name, row) in table["config"].as_object().into_iter().flatten() {
                let entry =
                    self.payload(name, row, &mut storages).map_err(|error| error.about(format_args!("{name:?}")))?;
                self.programs.push((program.into(), name.clone(), entry));
            }
        }
        for (key, bytes) in storages.unused() {
            let stored = Stored::new("bytes", bytes)?;
            self.opened.add_unread(format!("data/{kind}/{key}"), "data that no table describes", Some(stored));
        }
        Ok(())
    }

    fn payload(&mut self, name: &str, row: &Value, storages: &mut Storages) -> Result<Entry> {
        let damaged = || error!("the table is damaged: it lacks a valid path, dtype, shape, strides or offset");
        let key = row["path_name"].as_str().ok_or_else(damaged)?;
        let bytes = storages.bytes(key)?;
        if row["use_pickle"] == true {
            return match formats::open_within(&bytes, self.task) {
                Ok(part) => Ok(self.opened.absorb(name, part)),
                Err(_) => Ok(Entry::unread("a custom object", Some(Stored::new("bytes", bytes)?))),
            };
        }
        let meta = &row["tensor_meta"];
        let (dtype, layout) = dtype_name(&meta["dtype"]).zip(layout(meta)).ok_or_else(damaged)?;
        let layout = layout?;
        match StoredType::named(&dtype) {
            // A tensor that had no values is saved with no bytes.
            Some(StoredType::Plain(dtype)) if bytes.len() == 0 && layout.count() > 0 => {
                let storage = Storage::absent(Device::Meta, layout.extent().end.max(0) as usize * dtype.size());
                blob::loaded(Arc::new(storage), dtype, layout, bytes.path()).map(Entry::Tensor)
            }
            _ => pickle::view(storages, key, &dtype, layout, [false; 2], bytes.path()),
        }
    }

    /// A member that `torch.save` wrote.
    fn saved(&mut self, name: &str, member: &Member) -> Result<Entry> {
        if member.len == 0 {
            return Ok(Entry::None);
        }
        let part = formats::open_within(&member.contents(), self.task);
        Ok(self.opened.absorb(name, part.map_err(|error| error.about(format_args!("{name:?}")))?))
    }

    /// Before PyTorch 2.9, all of a program's weights are one saved dict.
    fn saved_dict(&mut self, program: &str, file: &str, member: &Member) -> Result<()> {
        match self.saved(file, member)? {
            Entry::None => {}
            Entry::Dict(dict) => {
                self.programs.extend(dict.into_iter().map(|(name, entry)| (program.into(), name.to_string(), entry)));
            }
            other => self.programs.push((program.into(), file.into(), other)),
        }
        Ok(())
    }
}

fn dtype_name(code: &Value) -> Option<String> {
    let code = code.as_u64()?;
    let known = DTYPES.iter().find_map(|(first, names)| names.split(' ').nth(code.checked_sub(*first)? as usize));
    Some(known.map_or_else(|| format!("type {code}"), str::to_owned))
}

fn layout(meta: &Value) -> Option<Result<Layout>> {
    fn number<T: TryFrom<i64>>(symbol: &Value) -> Option<T> {
        symbol["as_int"].as_i64()?.try_into().ok()
    }
    let shape: Vec<usize> = meta["sizes"].as_array()?.iter().map(number).collect::<Option<_>>()?;
    let strides: Vec<isize> = meta["strides"].as_array()?.iter().map(number).collect::<Option<_>>()?;
    Some(Layout::new(&shape, &strides, number(&meta["storage_offset"])?))
}
