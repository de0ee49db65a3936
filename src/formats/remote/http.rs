//! One GET: its redirects, its retries, and who may see the token.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::{Duration, Instant};

use ureq::Agent;
use ureq::http::{HeaderMap, StatusCode, Uri};
use ureq::tls::{RootCerts, TlsConfig};

use super::hub::Hub;
use crate::backend::TaskHandle;
use crate::error::{Error, Result, bail, error};
use crate::text;

/// The most that is taken from a reply which is no range: a listing, or a file from a server without ranges.
pub const MAX_WHOLE: usize = 32 << 20;

const MAX_REDIRECTS: usize = 10;
const ATTEMPTS: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const MAX_PAUSE: Duration = Duration::from_secs(30);
const TIMEOUT: Duration = Duration::from_secs(30);

/// How often a wait looks whether its task was cancelled.
pub const POLL: Duration = Duration::from_millis(20);

/// Proxies come from the environment, and certificates from the system.
static AGENT: LazyLock<Agent> = LazyLock::new(|| {
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(rustls_graviola::default_provider()));
    let config = Agent::config_builder()
        .tls_config(tls.build())
        .user_agent(concat!("tx/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
        .max_redirects(0)
        .max_idle_connections(2 * super::CONNECTIONS)
        .max_idle_connections_per_host(super::CONNECTIONS)
        .timeout_connect(Some(TIMEOUT))
        .timeout_per_read(Some(TIMEOUT));
    config.build().into()
});

/// A URL, and whether a request for it carries the hub's token.
#[derive(Clone)]
pub struct Target {
    uri: Uri,
    is_trusted: bool,
}

impl Target {
    pub fn new(url: &str) -> Result<Self> {
        let uri = parse(url)?;
        Ok(Self { is_trusted: parse(&Hub::get().endpoint).is_ok_and(|hub| origin(&hub) == origin(&uri)), uri })
    }

    /// Where a redirect or a link leads. Once it has left the hub, the token stays behind.
    pub fn follow(&self, location: &str) -> Result<Self> {
        let (scheme, path) = (self.uri.scheme_str().unwrap_or_default(), self.uri.path());
        let root = format!("{scheme}://{}", self.uri.authority().map_or("", |authority| authority.as_str()));
        let uri = parse(&match location {
            _ if super::is_url(location) => location.to_owned(),
            _ if location.starts_with("//") => format!("{scheme}:{location}"),
            _ if location.starts_with('/') => format!("{root}{location}"),
            _ if location.starts_with('?') => format!("{root}{path}{location}"),
            _ => format!("{root}{}/{location}", path.rsplit_once('/').unwrap_or_default().0),
        })?;
        Ok(Self { is_trusted: self.is_trusted && origin(&uri) == origin(&self.uri), uri })
    }
}

fn parse(url: &str) -> Result<Uri> {
    let uri: Uri =
        super::escape(url, |c| c.is_ascii_graphic()).parse().map_err(|cause| error!("it is no URL: {cause}"))?;
    if !matches!(uri.scheme_str(), Some("http" | "https")) {
        bail!("it is no http or https URL");
    }
    Ok(uri)
}

fn origin(uri: &Uri) -> (Option<&str>, Option<String>, u16) {
    let usual_port = if uri.scheme_str() == Some("https") { 443 } else { 80 };
    (uri.scheme_str(), uri.host().map(str::to_ascii_lowercase), uri.port_u16().unwrap_or(usual_port))
}

pub struct Reply {
    pub status: StatusCode,
    headers: HeaderMap,
    /// `None` if it is longer than was asked for, or than [`MAX_WHOLE`].
    pub body: Option<Vec<u8>>,
    /// Where the redirects ended.
    pub target: Target,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Why the server gave no data.
    pub fn refusal(&self) -> Error {
        let needs_token = |why: &str| {
            let fix = match Hub::get().token {
                Some(_) => "check that the token in use has access to it",
                None => "set HF_TOKEN to a token that has access to it",
            };
            error!("{why}").with_fix(fix)
        };
        let error = match (self.header("x-error-code"), self.status.as_u16()) {
            (Some("GatedRepo"), _) => needs_token("the repository is gated: accept its terms on its page"),
            (Some("RevisionNotFound"), _) => error!("the repository has no such revision"),
            (Some("RepoNotFound"), _) | (None, 401) if self.target.is_trusted => {
                needs_token("there is no such repository, or it is private")
            }
            (_, 404 | 410) => error!("the server has no such file ({})", self.status),
            (_, 401 | 403) => error!("the server refuses access to it ({})", self.status),
            _ if self.is_transient() => error!("the server answered {}, {ATTEMPTS} times", self.status),
            _ => error!("the server answered {}", self.status),
        };
        let Some(words) = self.header("x-error-message") else { return error };
        let words = Hub::get().token.as_ref().map_or(words.into(), |token| words.replace(token, "…"));
        error.with_detail(format!("it says: {}", text::escape_controls(&text::one_line(&words, 300))))
    }

    fn is_transient(&self) -> bool {
        matches!(self.status.as_u16(), 408 | 429 | 500 | 502..=599)
    }
}

/// The reply at the end of the redirects, whatever its status.
pub fn get(target: &Target, range: Option<Range<usize>>) -> Result<Reply> {
    if TaskHandle::lent().is_offline() {
        return Err(Error::known_after_enter());
    }
    let mut target = target.clone();
    for _ in 0..=MAX_REDIRECTS {
        let reply = with_retries(&target, &range)?;
        match reply.header("location") {
            Some(location) if reply.status.is_redirection() => target = target.follow(location)?,
            _ => return Ok(reply),
        }
    }
    bail!("it redirects more than {MAX_REDIRECTS} times")
}

fn with_retries(target: &Target, range: &Option<Range<usize>>) -> Result<Reply> {
    if target.uri.scheme_str() == Some("https") && !graviola::util::is_cpu_supported() {
        return Err(
            error!("this processor lacks the instructions that tx needs for https").with_fix("download the file")
        );
    }
    let (task, host) = (TaskHandle::lent(), target.uri.host().unwrap_or_default());
    let mut attempt = 1;
    loop {
        let (own_target, own_range) = (target.clone(), range.clone());
        let asked = match cancellable(&task, move || once(own_target, own_range))? {
            Ok(reply) if attempt == ATTEMPTS || !reply.is_transient() => return Ok(reply),
            Ok(reply) => reply.header("retry-after").and_then(|seconds| seconds.parse().ok()).map(Duration::from_secs),
            Err(cause) if !was_cut(&cause) => bail!("cannot reach {host}: {}", described(cause)),
            Err(cause) if attempt == ATTEMPTS => {
                bail!("the reply from {host} broke off, {ATTEMPTS} times: {}", described(cause))
            }
            Err(_) => None,
        };
        let until = Instant::now() + asked.unwrap_or(FIRST_PAUSE * 2u32.pow(attempt - 1)).min(MAX_PAUSE);
        while Instant::now() < until {
            task.check()?;
            thread::sleep(POLL);
        }
        attempt += 1;
    }
}

/// A socket's wait cannot be interrupted, so another thread does it, and is left behind if the task is cancelled.
fn cancellable<T: Send + 'static>(task: &TaskHandle, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    task.check()?;
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || sender.send(work()).ok())?;
    loop {
        match receiver.recv_timeout(POLL) {
            Ok(outcome) => return Ok(outcome),
            Err(RecvTimeoutError::Timeout) => task.check()?,
            Err(RecvTimeoutError::Disconnected) => bail!("the request failed"),
        }
    }
}

fn once(target: Target, range: Option<Range<usize>>) -> Result<Reply, ureq::Error> {
    let mut request = AGENT.get(&target.uri).header("accept-encoding", "identity");
    if let Some(range) = &range {
        request = request.header("range", format!("bytes={}-{}", range.start, range.end - 1));
    }
    if let Some(token) = Hub::get().token.as_ref().filter(|_| target.is_trusted) {
        request = request.header("authorization", format!("Bearer {token}"));
    }
    let (head, body) = request.call()?.into_parts();
    let limit = range.filter(|_| head.status == StatusCode::PARTIAL_CONTENT).map_or(MAX_WHOLE, |range| range.len());
    let mut bytes = Vec::new();
    let may_fit = body.content_length().is_none_or(|len| len <= limit as u64);
    if may_fit {
        bytes.reserve_exact(body.content_length().unwrap_or(0) as usize);
        body.into_reader().take(limit as u64 + 1).read_to_end(&mut bytes)?;
    }
    let body = (may_fit && bytes.len() <= limit).then_some(bytes);
    Ok(Reply { status: head.status, headers: head.headers, body, target })
}

fn was_cut(cause: &ureq::Error) -> bool {
    use io::ErrorKind::*;
    match cause {
        ureq::Error::Io(cause) => {
            matches!(cause.kind(), UnexpectedEof | ConnectionReset | ConnectionAborted | BrokenPipe | TimedOut)
        }
        ureq::Error::Timeout(stage) => *stage != ureq::Timeout::Connect,
        _ => false,
    }
}

fn described(cause: ureq::Error) -> String {
    match cause {
        ureq::Error::Io(cause) => Error::from(cause).message().to_owned(),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trust_ends_where_a_redirect_leaves_the_origin() {
        let hub = Target { uri: parse("https://hub.example/a/b?x=1").unwrap(), is_trusted: true };
        for (location, url, is_trusted) in [
            ("/c", "https://hub.example/c", true),
            ("c d", "https://hub.example/a/c%20d", true),
            ("?page=2", "https://hub.example/a/b?page=2", true),
            ("https://HUB.example:443/c", "https://HUB.example:443/c", true),
            ("//cdn.hub.example/c", "https://cdn.hub.example/c", false),
            ("http://hub.example/c", "http://hub.example/c", false),
            ("https://hub.example:8443/c", "https://hub.example:8443/c", false),
            ("https://hub.example@other.example/c", "https://hub.example@other.example/c", false),
        ] {
            let next = hub.follow(location).unwrap();
            assert_eq!((&*next.uri.to_string(), next.is_trusted), (url, is_trusted));
            assert_eq!(next.follow("https://hub.example/").unwrap().is_trusted, is_trusted);
        }
    }
}
