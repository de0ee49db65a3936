//! A folder as one side of a comparison. Its files are opened one by one, since any may be a dump with no header.

use std::path::Path;

use indexmap::IndexMap;

use super::Contents;
use crate::error::Result;
use crate::formats::folder::{Loose, loose_files};
use crate::tensor::Context;

pub fn open(context: &mut Context, folder: &Path) -> Result<Contents> {
    let Some(files) = loose_files(folder)? else { return super::load(context, folder) };
    let mut side = IndexMap::new();
    for Loose { name: prefix, path } in files {
        for (name, source) in super::open(context, &path)?.sources {
            side.insert(if name.is_empty() { prefix.clone() } else { format!("{prefix}/{name}") }, source);
        }
    }
    Ok(Contents::of(side))
}
