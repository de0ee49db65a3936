//! PyTorch's zip archives: `torch.save` and TorchScript here, and `torch.export` in [`export`].
//!
//! An archive holds a pickle that describes tensors as views, and a member for each storage that they view.

pub mod distributed;
pub mod export;

use super::archive::{Member, Members};
use super::cursor::Cursor;
use super::pickle::{Graph, Reader, Storages};
use super::{Entry, Key, Opened, limits};
use crate::error::Result;

pub const PICKLE: &str = "data.pkl";

/// What holds code or bookkeeping, and no tensor, by how its name starts.
const NO_TENSORS: [&str; 3] = ["code/", ".data/serialization_id", "bytecode.pkl"];

/// The folder within the archive that holds `name`, if one does.
pub fn folder_of(members: &Members, name: &str) -> Option<String> {
    let folders = members.keys().filter_map(|member| member.strip_suffix(name));
    let folders = folders.filter(|folder| folder.is_empty() || folder.ends_with('/'));
    folders.min_by_key(|folder| folder.len()).map(str::to_owned)
}

/// The members within one folder of an archive.
struct Folder<'a> {
    members: &'a mut Members,
    prefix: &'a str,
    big_endian: bool,
}

impl<'a> Folder<'a> {
    fn new(members: &'a mut Members, prefix: &'a str) -> Result<Self> {
        let mut folder = Self { members, prefix, big_endian: false };
        folder.big_endian =
            folder.take("byteorder").map(|order| order.head(3)).transpose()?.is_some_and(|order| order == b"big");
        NO_TENSORS.iter().for_each(|start| drop(folder.take_all(start)));
        Ok(folder)
    }

    fn take(&mut self, name: &str) -> Option<Member> {
        self.members.swap_remove(&format!("{}{name}", self.prefix))
    }

    /// The members whose names begin with `start`, under the rest of their names.
    fn take_all(&mut self, start: &str) -> Vec<(String, Member)> {
        let start = format!("{}{start}", self.prefix);
        let taken = self.members.extract_if(.., |name, _| name.starts_with(&start));
        taken.map(|(name, member)| (name[start.len()..].to_owned(), member)).collect()
    }

    /// The pickle `NAME.pkl`, with the storages in the folder `NAME`.
    fn open_pickle(&mut self, name: &str) -> Result<Option<Opened>> {
        let Some(pickle) = self.take(&format!("{name}.pkl")) else { return Ok(None) };
        limits::check_header_size(pickle.len)?;
        let graph = Graph::read(&mut Cursor::new(&pickle.contents(), 0))?;
        let stored = self.take_all(&format!("{name}/")).into_iter().map(|(key, member)| (key, member.contents()));
        Reader::new(&graph, Storages::new(stored, self.big_endian)).open("torch").map(Some)
    }
}

pub fn open_archive(members: &mut Members, prefix: &str) -> Result<Opened> {
    let mut folder = Folder::new(members, prefix)?;
    let mut opened = folder.open_pickle("data")?.unwrap_or_else(|| Opened::new("torch", Entry::None));
    // Freezing moves a script's weights here, and its code calls them `CONSTANTS.c0` and so on.
    if let Some(constants) = folder.open_pickle("constants")? {
        let constants = match opened.absorb("constants", constants) {
            Entry::Tuple(items) => items,
            other => vec![other],
        };
        if !constants.is_empty() {
            let named = constants.into_iter().enumerate().map(|(index, entry)| (format!("c{index}"), entry));
            let mut root = match opened.root {
                Entry::Dict(attributes) => attributes,
                state => [(Key::Str("state".into()), state)].into(),
            };
            root.insert(Key::Str("CONSTANTS".into()), Entry::named(named)?);
            opened.root = Entry::Dict(root);
        }
    }
    if let Some(inputs) = folder.open_pickle("traced_inputs")? {
        let inputs = opened.absorb("traced_inputs", inputs);
        opened.metadata.push(("traced_inputs".into(), inputs));
    }
    Ok(opened)
}
