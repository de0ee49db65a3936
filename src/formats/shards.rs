//! One checkpoint in several files: an index that names them, or a folder that holds them.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::Value;

use super::blob::Blob;
use super::place::{self, beside};
use super::{Entry, Key, Opened, limits, safetensors};
use crate::backend::TaskHandle;
use crate::dtype::Scalar;
use crate::error::{Result, bail, error};

/// The most files in a numbered series.
const MAX_SERIES: usize = 99_999;

pub fn open_index(file: &Blob, task: &TaskHandle) -> Result<Opened> {
    limits::check_header_size(file.len())?;
    let json = file.read()?;
    limits::check_text(&json)?;
    let index: Value =
        serde_json::from_slice(&json).map_err(|cause| error!("its JSON is cut short or damaged: {cause}"))?;
    let Some(weight_map) = index["weight_map"].as_object() else {
        bail!("it is JSON, but not an index of shards: it has no \"weight_map\"");
    };
    let mut shards = IndexMap::new();
    for (name, shard) in weight_map {
        let shard = shard.as_str().ok_or_else(|| error!("the index names no file for {name:?}"))?;
        shards.entry(shard).or_insert_with(Vec::new).push(name);
    }
    let paths: Vec<_> = shards.keys().map(|shard| beside(file.path(), shard, "shard")).try_collect()?;
    let mut opened = merge(&paths, task)?;
    for (shard, names) in shards {
        let has = |name: &&String| matches!(&opened.root, Entry::Dict(dict) if dict.contains_key(&Key::Str(name.to_string())));
        if let Some(name) = names.into_iter().find(|name| !has(name)) {
            bail!("the index puts {name:?} in the shard {shard:?}, which does not hold it");
        }
    }
    opened.metadata.extend(safetensors::json_metadata(&index["metadata"]));
    Ok(opened)
}

/// The checkpoint that the files `found` in a folder stand for, or `None` if they are not one checkpoint.
pub fn open_checkpoint(folder: &Path, found: &[String], task: &TaskHandle) -> Result<Option<Opened>> {
    let (first, has_extension) = (folder.join(&found[0]), |ending| found[0].to_ascii_lowercase().ends_with(ending));
    let open_first = || super::naming(Path::new(&found[0]), || super::open_file(&first, task)).map(Some);
    match Numbered::parse(&found[0]) {
        Some(numbered) if !found.iter().all(|name| Numbered::parse(name).as_ref() == Some(&numbered)) => Ok(None),
        Some(_) if has_extension(".gguf") => open_first(),
        Some(numbered) => {
            let paths: Vec<_> = numbered.names().map(|name| beside(&first, &name, "shard")).try_collect()?;
            merge(&paths, task).map(Some)
        }
        None if found.len() == 1 => open_first(),
        None if has_extension(".safetensors") => {
            Ok(merge(&found.iter().map(|name| folder.join(name)).collect_vec(), task).ok())
        }
        None => Ok(None),
    }
}

/// A name such as `model-00002-of-00005.safetensors`.
#[derive(PartialEq)]
pub struct Numbered<'a> {
    stem: &'a str,
    digits: usize,
    count: usize,
    /// What follows `-of-`.
    tail: &'a str,
}

impl<'a> Numbered<'a> {
    pub fn parse(name: &'a str) -> Option<Self> {
        let (head, tail) = name.rsplit_once("-of-")?;
        let (stem, number) = head.rsplit_once('-')?;
        let count = tail.split_once('.')?.0.parse().ok().filter(|&count| count <= MAX_SERIES)?;
        (1..=count).contains(&number.parse().ok()?).then_some(Self { stem, digits: number.len(), count, tail })
    }

    /// Every name of the series.
    pub fn names(&self) -> impl Iterator<Item = String> {
        let Self { stem, digits, count, tail } = *self;
        (1..=count).map(move |number| format!("{stem}-{number:0digits$}-of-{tail}"))
    }
}

/// The entries of all the files, in one dict.
pub fn merge(paths: &[PathBuf], task: &TaskHandle) -> Result<Opened> {
    let mut merged = Opened::new("shards", Entry::None);
    let (mut entries, mut metadata) = (Vec::new(), IndexMap::new());
    let paths = paths.iter().cloned().sorted().collect_vec();
    let open = |path: &Path| Blob::open(path).and_then(|file| Ok((super::open_alone(&file, task)?, file)));
    for (path, shard) in paths.iter().zip(place::side_by_side(&paths, open)) {
        let name = Path::new(path.file_name().unwrap_or_default());
        let (mut shard, file) = super::naming(name, || shard)?;
        merged.files.insert(&file);
        for (key, value) in shard.metadata.drain(..) {
            metadata.entry(key).or_insert(value);
        }
        (merged.format, merged.is_ordered) = (shard.format, shard.is_ordered);
        let Entry::Dict(dict) = merged.absorb(&name.to_string_lossy(), shard) else {
            bail!("the shard {name:?} holds no named tensors");
        };
        entries.extend(dict.into_iter().map(|(key, entry)| (key.to_string(), entry)));
    }
    metadata.insert("shards".into(), Entry::Scalar(Scalar::Int(paths.len() as i128)));
    Ok(Opened { root: Entry::named(entries)?, metadata: metadata.into_iter().collect(), ..merged })
}
