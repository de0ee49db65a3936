//! The lines that were entered, shared by the REPL and the explorer.
//!
//! The file holds one JSON string a line. It is only ever appended to, one write an entry, so that
//! several copies of tx can share it; a line that a crash tore is skipped.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;

/// How much of the file's end is read, which keeps the start quick however long it grows.
const RECALLED_BYTES: u64 = 1 << 20;

/// Where tx keeps what it remembers between runs.
pub fn state_folder() -> Option<PathBuf> {
    let usual = || Some(dirs::state_dir().or_else(dirs::data_local_dir)?.join("tx"));
    std::env::var_os("TX_STATE_DIR").map(PathBuf::from).or_else(usual)
}

/// The default one is empty, and stores nothing.
#[derive(Default)]
pub struct History {
    entries: Vec<String>,
    path: Option<PathBuf>,
}

impl History {
    pub fn load() -> Self {
        state_folder().map(|folder| Self::at(folder.join("history"))).unwrap_or_default()
    }

    fn at(path: PathBuf) -> Self {
        let bytes = File::open(&path).and_then(|file| tail(&file, RECALLED_BYTES)).unwrap_or_default();
        let entries = bytes.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok());
        Self { entries: entries.collect(), path: Some(path) }
    }

    /// Oldest first.
    pub fn entries(&self) -> &[String] {
        &self.entries
    }

    /// Remembers a line. A home that cannot be written to costs only the memory of it next time.
    pub fn add(&mut self, entry: &str) {
        if !entry.trim().is_empty() && self.entries.last().is_none_or(|last| last != entry) {
            self.entries.push(entry.to_owned());
            self.append(entry).ok();
        }
    }

    fn append(&self, entry: &str) -> io::Result<()> {
        let Some(path) = &self.path else { return Ok(()) };
        path.parent().map(fs::create_dir_all).transpose()?;
        let mut file = OpenOptions::new().read(true).append(true).create(true).open(path)?;
        let mend = if matches!(tail(&file, 1)?[..], [] | [b'\n']) { "" } else { "\n" };
        file.write_all(format!("{mend}{}\n", serde_json::Value::from(entry)).as_bytes())
    }
}

fn tail(mut file: &File, count: u64) -> io::Result<Vec<u8>> {
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(count)))?;
    let mut bytes = Vec::new();
    file.take(count).read_to_end(&mut bytes).map(|_| bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_form_is_one_json_string_a_line_and_survives_a_torn_one() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("history");
        fs::write(&path, "\"x = 1\"\n\"y = (\\n2)\"\n\"torn").unwrap();
        History::at(path.clone()).add("z");
        assert_eq!(History::at(path).entries(), ["x = 1", "y = (\n2)", "z"]);
    }

    #[test]
    fn copies_that_write_at_once_lose_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("deep/history");
        std::thread::scope(|scope| {
            for copy in 0..4 {
                let mut history = History::at(path.clone());
                scope.spawn(move || (0..50).for_each(|line| history.add(&format!("{copy} + {line}"))));
            }
        });
        assert_eq!(History::at(path).entries().len(), 200);
    }
}
