//! A folder as one side of a comparison: a checkpoint, or else files that each go by their path.

use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::Side;
use crate::error::{Error, Result, bail};
use crate::tensor::Context;
use crate::text;

/// The extensions of files that lie beside tensors and hold none.
const TEXTS: [&str; 10] = ["json", "txt", "md", "log", "py", "tx", "sh", "yaml", "yml", "toml"];

pub fn open(context: &mut Context, folder: &Path) -> Result<Side> {
    let mut files = Vec::new();
    collect(folder, Path::new(""), &mut files).map_err(|error| error.about(text::path(folder)))?;
    let ends_in =
        |file: &PathBuf, endings: &[&str]| endings.iter().any(|ending| file.to_string_lossy().ends_with(ending));
    let at_top = || files.iter().filter(|file| file.components().count() == 1);
    if at_top().any(|file| ends_in(file, &[".index.json"])) {
        return super::load(context, folder);
    }
    let has_config = at_top().any(|file| file == Path::new("config.json"));
    files.retain(|file| !file.extension().is_some_and(|own| TEXTS.iter().any(|text| own == *text)));
    if (has_config
        || files.iter().all(|file| ends_in(file, &[".safetensors", ".gguf"]) && file.components().count() == 1))
        && let Ok(checkpoint) = super::load(context, folder)
    {
        return Ok(checkpoint);
    }
    if files.is_empty() {
        bail!("{}: the folder holds no tensor files", text::path(folder));
    }

    let stems = files.iter().counts_by(|file| file.with_extension(""));
    let mut side = Side::new();
    for file in files.iter().sorted_by_cached_key(|file| in_counting_order(&file.to_string_lossy())) {
        let stem = file.with_extension("");
        let prefix = (if stems[&stem] > 1 { file } else { &stem }).iter().map(|part| part.to_string_lossy()).join("/");
        for (name, source) in super::open(context, &folder.join(file))? {
            side.insert(if name.is_empty() { prefix.clone() } else { format!("{prefix}/{name}") }, source);
        }
    }
    Ok(side)
}

/// Links to files are followed. Links to folders are not, since they can form a loop.
fn collect(root: &Path, within: &Path, files: &mut Vec<PathBuf>) -> Result<(), Error> {
    for entry in fs::read_dir(root.join(within))? {
        let entry = entry?;
        let path = within.join(entry.file_name());
        match entry.file_type()? {
            _ if entry.file_name().as_encoded_bytes().starts_with(b".") => {}
            kind if kind.is_dir() => collect(root, &path, files)?,
            _ if entry.path().is_dir() => {}
            _ => files.push(path),
        }
    }
    Ok(())
}

/// Puts `layer2` before `layer10`, so that the first difference is the earliest.
fn in_counting_order(name: &str) -> Vec<(usize, Vec<u8>)> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { 0 }, run.to_vec())).collect()
}
