//! Files that the workspace itself opens: those of the command line, and scripts.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::Workspace;
use super::undo::UndoRecord;
use crate::error::{Result, bail, error};
use crate::eval::{self, Value, show};
use crate::formats::place;
use crate::syntax::{self, MAX_SCRIPT, Token};
use crate::text;

/// A file that is bound to a name.
pub struct Opened {
    name: String,
    path: PathBuf,
}

/// The text of a script, from a file or from standard input.
pub fn read_script(path: Option<&Path>) -> Result<String> {
    let name = path.map_or("standard input".into(), Path::to_string_lossy);
    let read = |input: &mut dyn Read| {
        let mut bytes = Vec::new();
        input.take(MAX_SCRIPT as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
    };
    let bytes = path.map_or_else(|| read(&mut std::io::stdin()), |path| read(&mut File::open(path)?));
    let bytes = bytes.map_err(|cause| error!("{name}: {cause}"))?;
    if bytes.len() > MAX_SCRIPT {
        bail!("{name}: the script is past the limit of {} MiB", MAX_SCRIPT >> 20);
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

impl Workspace {
    /// Binds a file to its stem, made a valid and unique name, and gives that name.
    pub fn open(&mut self, path: &Path) -> Result<String> {
        let value = eval::load(&mut self.context, path)?;
        let name = self.free_name(&stem(path));
        self.set(&name, value);
        self.script.push(format!("{name} = load({})", show::quoted(&path.to_string_lossy())));
        self.opened.push(Opened { name: name.clone(), path: path.to_owned() });
        Ok(name)
    }

    /// Binds each entry of a file to its key, made a valid and unique name.
    pub fn unpack(&mut self, path: &Path) -> Result<()> {
        let Some(entries) = eval::load(&mut self.context, path)?.as_dict() else {
            return Err(error!("{}: it holds no named entries", text::path(path)).with_fix("leave out --unpack"));
        };
        // The file has no name in the workspace, so its notes go without one too.
        let prefix = format!("{}: ", text::path(path));
        self.context.take_notes().iter().for_each(|note| self.context.note(note.strip_prefix(&prefix).unwrap_or(note)));
        // The script loads the file once, so that its tensors share storages again.
        let mut names = Vec::new();
        for (key, value) in entries.iter() {
            names.push(self.free_name(&key.to_string()));
            self.set(&names[names.len() - 1], value.clone());
        }
        self.script.push(format!("[{}] = load({}).values()", names.join(", "), show::quoted(&path.to_string_lossy())));
        Ok(())
    }

    /// The files that were opened and are still bound, each with its name and value.
    pub fn files(&self) -> impl Iterator<Item = (&str, &Path, &Value)> {
        self.opened.iter().filter_map(|Opened { name, path }| Some((name.as_str(), path.as_path(), self.get(name)?)))
    }

    /// A workspace as this one was before any statement ran, with the same files and the same task handle.
    pub fn fresh(&self) -> Result<Self> {
        let mut fresh = Self { json: self.json, interactive: self.interactive, ..Self::default() };
        (fresh.context.task, fresh.context.state.device) = (self.task(), self.context.default_device());
        fresh.context.state.has_screen = self.context.state.has_screen;
        self.opened.iter().try_for_each(|opened| fresh.open(&opened.path).map(drop))?;
        Ok(fresh)
    }

    /// Reads every file that was opened again, and gives their names. If one fails, none changes.
    pub fn reload(&mut self) -> Result<Vec<String>> {
        if self.opened.is_empty() {
            return Err(error!("no file was opened from the command line").with_fix("run its load(…) line again"));
        }
        let load = |opened: &Opened| Ok((opened.name.clone(), eval::load(&mut self.context, &opened.path)?));
        let loaded: Vec<(String, Value)> = self.opened.iter().map(load).collect::<Result<_>>()?;
        let mut record = UndoRecord::before(&self.context);
        record.bindings = self.apply(loaded.iter().map(|(name, value)| (name.clone(), Some(value.clone()))).collect());
        self.undo.push(record, ":reload", self.script.len(), &self.scope);
        Ok(loaded.into_iter().map(|(name, _)| name).collect())
    }

    /// A note for each loaded file that another program has changed since the last call.
    pub fn changed_files(&mut self) -> Vec<String> {
        let note = |path: PathBuf| {
            let is_opened = self.opened.iter().any(|opened| opened.path == path);
            let remedy = if is_opened { ":reload reads it again" } else { "load it again" };
            format!("{} has changed on disk: {remedy}", text::escape_controls(&path.to_string_lossy()))
        };
        self.context.state.files.changed().into_iter().map(note).collect()
    }

    fn free_name(&self, stem: &str) -> String {
        let may_follow = |letter: char| syntax::is_identifier(&format!("_{letter}"));
        let mut name: String = stem.chars().map(|letter| if may_follow(letter) { letter } else { '_' }).collect();
        match syntax::tokens(&name)[..] {
            [(_, Token::Name)] if !eval::is_module(&name) => {}
            [(_, Token::Name | Token::Keyword)] => name.push('_'),
            [] => name.push_str("file"),
            _ => name.insert(0, '_'),
        }
        let numbered = (2..).map(|number| format!("{name}_{number}"));
        [name.clone()].into_iter().chain(numbered).find(|name| self.get(name).is_none()).unwrap_or_default()
    }
}

fn stem(path: &Path) -> String {
    let file = path.file_name().unwrap_or_default().to_string_lossy();
    let file = if place::is_remote(path) { file.split(['?', '@']).next().unwrap_or_default() } else { &file };
    let file = file.strip_suffix(".index.json").unwrap_or(file);
    if place::is_folder(path) {
        file.into()
    } else {
        Path::new(file).file_stem().unwrap_or_default().to_string_lossy().into()
    }
}
