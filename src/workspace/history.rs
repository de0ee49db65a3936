//! The lines that were entered, shared by the REPL and the explorer, as a log of strings.

use std::path::PathBuf;

use super::log::{Log, state_folder};

/// How much of the file's end is read, which keeps the start quick however long it grows.
const RECALLED_BYTES: u64 = 1 << 20;

/// The default one is empty, and stores nothing.
#[derive(Default)]
pub struct History {
    entries: Vec<String>,
    log: Option<Log>,
}

impl History {
    pub fn load() -> Self {
        state_folder().map(|folder| Self::at(folder.join("history"))).unwrap_or_default()
    }

    fn at(path: PathBuf) -> Self {
        let log = Log { path };
        let records = log.last(RECALLED_BYTES).unwrap_or_default();
        Self {
            entries: records.iter().filter_map(|record| Some(record.as_str()?.to_owned())).collect(),
            log: Some(log),
        }
    }

    /// Oldest first.
    pub fn entries(&self) -> &[String] {
        &self.entries
    }

    /// Remembers a line. A home that cannot be written to costs only the memory of it next time.
    pub fn add(&mut self, entry: &str) {
        if !entry.trim().is_empty() && self.entries.last().is_none_or(|last| last != entry) {
            self.entries.push(entry.to_owned());
            self.log.as_ref().map(|log| log.append(&entry.into()));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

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
