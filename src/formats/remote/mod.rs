//! Files behind `http://`, `https://` and `hf://`. An address travels as a `Path`, so that readers need not tell.

mod file;
mod http;
mod hub;

use std::path::Path;

pub use file::{Opening, RemoteFile};

use crate::error::{Result, bail};
use http::Target;
use hub::{Hub, Location};

/// The most requests that are made side by side.
pub const CONNECTIONS: usize = 16;

pub fn is_url(text: &str) -> bool {
    let starts = |scheme: &&str| text.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme));
    ["http://", "https://", "hf://"].iter().any(starts)
}

pub fn open(path: &Path) -> Result<Opening> {
    RemoteFile::open(target(path)?)
}

pub fn exists(path: &Path) -> Result<bool> {
    let reply = http::get(&target(path)?, Some(0..1))?;
    match reply.status.as_u16() {
        200 | 206 | 416 => Ok(true),
        // A bucket that may not be listed answers 403 for what it lacks.
        403 | 404 | 410 => Ok(false),
        _ => Err(reply.refusal()),
    }
}

/// Only the hub has folders.
pub fn is_folder(path: &Path) -> bool {
    location(path).is_some_and(|location| location.is_folder())
}

pub fn list(folder: &Path) -> Result<Vec<String>> {
    match location(folder) {
        Some(location) => location.list(),
        None => bail!("a URL cannot be listed as a folder"),
    }
}

fn address(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

fn location(path: &Path) -> Option<Location> {
    Location::parse(&address(path), &Hub::get().endpoint)
}

fn target(path: &Path) -> Result<Target> {
    match (location(path), address(path)) {
        (Some(location), _) => Target::new(&location.file_url(&Hub::get().endpoint)),
        (None, address) if address.starts_with("hf://") => bail!("it is not hf://OWNER/REPO[@REVISION][/PATH]"),
        (None, url) => Target::new(&url),
    }
}

/// `text` with a percent code for each byte that `is_plain` does not let through.
fn escape(text: &str, is_plain: impl Fn(char) -> bool) -> String {
    let escaped = |byte: u8| if is_plain(byte.into()) { char::from(byte).into() } else { format!("%{byte:02X}") };
    text.bytes().map(escaped).collect::<String>()
}
