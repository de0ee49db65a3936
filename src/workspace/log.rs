//! What tx remembers between runs, as files with one JSON value a line.
//!
//! A file is only ever appended to, a whole line in one write. So copies of tx can share it, and a
//! crash tears at most its own line, which is then passed over.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;

use serde_json::Value;

pub fn state_folder() -> Option<PathBuf> {
    let usual = || Some(dirs::state_dir().or_else(dirs::data_local_dir)?.join("tx"));
    std::env::var_os("TX_STATE_DIR").map(PathBuf::from).or_else(usual)
}

pub struct Log {
    pub path: PathBuf,
}

impl Log {
    /// The records that lie within so many bytes of the end, oldest first.
    pub fn last(&self, bytes: u64) -> io::Result<Vec<Value>> {
        let text = match File::open(&self.path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Vec::new(),
            file => tail(&file?, bytes)?,
        };
        Ok(text.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect())
    }

    pub fn append(&self, record: &Value) -> io::Result<()> {
        self.path.parent().map(fs::create_dir_all).transpose()?;
        let mut file = OpenOptions::new().read(true).append(true).create(true).open(&self.path)?;
        let mend = if matches!(tail(&file, 1)?[..], [] | [b'\n']) { "" } else { "\n" };
        file.write_all(format!("{mend}{record}\n").as_bytes())
    }
}

fn tail(mut file: &File, count: u64) -> io::Result<Vec<u8>> {
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(count)))?;
    let mut bytes = Vec::new();
    file.take(count).read_to_end(&mut bytes).map(|_| bytes)
}
