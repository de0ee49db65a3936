//! Hugging Face's hub: its settings, its addresses and its listing of folders.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, fs};

use itertools::Itertools;
use serde_json::Value;

use super::http::{self, Target};
use crate::error::{Result, bail, error};

const USUAL_ENDPOINT: &str = "https://huggingface.co";

/// A page has up to a thousand names.
const MAX_PAGES: usize = 100;

/// What the hub's own client would use.
pub struct Hub {
    pub endpoint: String,
    pub token: Option<String>,
}

impl Hub {
    pub fn get() -> &'static Self {
        static HUB: LazyLock<Hub> = LazyLock::new(|| {
            let setting = |name| env::var(name).ok().filter(|value| !value.trim().is_empty());
            let path = |name| setting(name).map(PathBuf::from);
            let cache = || path("XDG_CACHE_HOME").or_else(|| Some(dirs::home_dir()?.join(".cache")));
            let home = || path("HF_HOME").or_else(|| Some(cache()?.join("huggingface")));
            let saved = || fs::read_to_string(path("HF_TOKEN_PATH").or_else(|| Some(home()?.join("token")))?).ok();
            let token = setting("HF_TOKEN").or_else(saved).map(|token| token.trim().to_owned());
            Hub {
                endpoint: setting("HF_ENDPOINT").as_deref().unwrap_or(USUAL_ENDPOINT).trim_end_matches('/').into(),
                token: token.filter(|token| !token.is_empty()),
            }
        });
        &HUB
    }
}

/// A file or a folder in a repository. Each part is escaped for a URL.
#[derive(Debug, PartialEq)]
pub struct Location {
    /// `models`, `datasets` or `spaces`.
    kind: &'static str,
    repository: String,
    revision: String,
    path: String,
}

impl Location {
    /// From `hf://[KIND/]OWNER/REPO[@REVISION][/PATH]`, or from the address of one of the hub's pages.
    pub fn parse(address: &str, endpoint: &str) -> Option<Self> {
        let page = address.strip_prefix(endpoint).and_then(|rest| rest.strip_prefix('/')?.split(['?', '#']).next());
        let parts = page.or(address.strip_prefix("hf://"))?.split('/').filter(|part| !part.is_empty()).collect_vec();
        let named = ["models", "datasets", "spaces"].into_iter().find(|kind| parts.len() > 1 && parts[0] == *kind);
        let parts = &parts[usize::from(named.is_some())..];
        // The oldest repositories have no owner.
        let length = if parts.first()?.contains('@') { 1 } else { parts.len().min(2) };
        let (repository, mut rest) = (parts[..length].join("/"), &parts[length..]);
        let (repository, mut revision) = repository.split_once('@').unwrap_or((&repository, "main"));
        match (page, rest) {
            (None, _) => {}
            // A mirror's other paths may be plain files.
            (Some(_), []) if endpoint == USUAL_ENDPOINT => {}
            (Some(_), ["tree" | "blob", own, path @ ..]) => (revision, rest) = (own, path),
            (Some(_), _) => return None,
        }
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._~".contains(c) || (c == '%' && page.is_some());
        let mut revision = super::escape(revision, |c| is_plain(c) || c == '%');
        if let ("refs", [kind @ ("pr" | "convert"), name, path @ ..]) = (&*revision, rest) {
            (revision, rest) = (format!("refs%2F{kind}%2F{}", super::escape(name, is_plain)), path);
        }
        let escaped = |text: &str| super::escape(text, |c| is_plain(c) || c == '/');
        Some(Self {
            kind: named.unwrap_or("models"),
            repository: escaped(repository),
            revision,
            path: escaped(&rest.join("/")),
        })
    }

    pub fn file_url(&self, endpoint: &str) -> String {
        let Self { kind, repository, revision, path } = self;
        let kind = if *kind == "models" { String::new() } else { format!("{kind}/") };
        format!("{endpoint}/{kind}{repository}/resolve/{revision}/{path}")
    }

    /// Only a name without an extension takes a request.
    pub fn is_folder(&self) -> bool {
        let name = self.path.rsplit('/').next().unwrap_or_default();
        let extension = name.rsplit_once('.').unwrap_or_default().1;
        let is_extension = extension.starts_with(char::is_alphabetic) && extension.chars().all(char::is_alphanumeric);
        self.path.is_empty() || (!is_extension && self.list().is_ok_and(|names| !names.is_empty()))
    }

    /// The names in the folder.
    pub fn list(&self) -> Result<Vec<String>> {
        let Self { kind, repository, revision, path } = self;
        let url = format!("{}/api/{kind}/{repository}/tree/{revision}/{path}", Hub::get().endpoint);
        let (mut target, mut names) = (Target::new(url.trim_end_matches('/'))?, Vec::new());
        for _ in 0..MAX_PAGES {
            let reply = http::get(&target, None)?;
            if !reply.status.is_success() {
                return Err(reply.refusal());
            }
            let entries: Vec<Value> = serde_json::from_slice(reply.body.as_deref().unwrap_or_default())
                .map_err(|cause| error!("the hub's list of files is damaged: {cause}"))?;
            let paths = entries.iter().filter_map(|entry| entry["path"].as_str());
            names.extend(paths.filter_map(|path| path.rsplit('/').next()).map(str::to_owned));
            match reply.header("link").and_then(next_page) {
                Some(next) => target = reply.target.follow(next)?,
                None => return Ok(names),
            }
        }
        bail!("its list of files is past the limit of {MAX_PAGES} pages")
    }
}

/// From `<URL>; rel="next"`, among other links.
fn next_page(links: &str) -> Option<&str> {
    let mut links = links.split('<').filter_map(|link| link.split_once('>'));
    links.find(|(_, about)| about.replace('"', "").contains("rel=next")).map(|(url, _)| url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_resolve_as_the_hubs_client_has_them() {
        for (address, url) in [
            ("hf://o/r/a b#1.bin", "o/r/resolve/main/a%20b%231.bin"),
            ("hf://o/r@v1.0/onnx/m.onnx", "o/r/resolve/v1.0/onnx/m.onnx"),
            ("hf://o/r@refs/pr/3/x.npy", "o/r/resolve/refs%2Fpr%2F3/x.npy"),
            ("hf://o/r@a%2Fb/x.npy", "o/r/resolve/a%2Fb/x.npy"),
            ("hf://datasets/o/r/x.npy", "datasets/o/r/resolve/main/x.npy"),
            ("hf://models/o/r/", "o/r/resolve/main/"),
            ("hf://gpt2@main/x.npy", "gpt2/resolve/main/x.npy"),
            ("https://huggingface.co/o/r/blob/dev/a%20b.npy?download=true", "o/r/resolve/dev/a%20b.npy"),
            ("https://huggingface.co/o/r", "o/r/resolve/main/"),
        ] {
            let location = Location::parse(address, USUAL_ENDPOINT).expect(address);
            assert_eq!(location.file_url(""), format!("/{url}"));
        }
        for other in ["hf://", "https://huggingface.co.org/o/r", "https://huggingface.co/api/models/o/r"] {
            assert_eq!(Location::parse(other, USUAL_ENDPOINT), None);
        }
    }
}
