//! A small HTTP server on loopback, which records what it is asked.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::thread;

#[derive(Clone, Debug)]
pub struct Request {
    pub path: String,
    pub headers: HashMap<String, String>,
    /// How many came before it.
    pub number: usize,
}

pub struct Reply {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
    /// Whether the connection closes halfway through the body.
    pub is_cut: bool,
}

pub struct Server {
    pub url: String,
    /// Each request, and the length of the body that answered it.
    log: Arc<Mutex<Vec<(Request, usize)>>>,
}

impl Request {
    pub fn range(&self) -> Option<Range<usize>> {
        let (first, last) = self.headers.get("range")?.strip_prefix("bytes=")?.split_once('-')?;
        Some(first.parse().ok()?..last.parse::<usize>().ok()? + 1)
    }

    /// The range that it asks for, of a file of `len` bytes that starts with `head` and goes on with zeros.
    pub fn answer(&self, head: &[u8], len: usize) -> Reply {
        let Range { start, end } = self.range().expect("a range");
        let end = end.min(len);
        if start >= end {
            return Reply::new(416, "");
        }
        let mut body = head[start.min(head.len())..end.min(head.len())].to_vec();
        body.resize(end - start, 0);
        Reply::new(206, body).with("content-range", format!("bytes {start}-{}/{len}", end - 1))
    }

    pub fn answer_from(&self, file: &[u8]) -> Reply {
        self.answer(file, file.len())
    }
}

impl Reply {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: Vec::new(), body: body.into(), is_cut: false }
    }

    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }
}

impl Server {
    pub fn new(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), log: Arc::default() };
        let (log, answer) = (Arc::clone(&server.log), Arc::new(answer));
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (log, answer) = (Arc::clone(&log), Arc::clone(&answer));
                thread::spawn(move || while serve(&stream, &log, &*answer).is_some() {});
            }
        });
        server
    }

    pub fn requests(&self) -> Vec<Request> {
        self.log.lock().unwrap().iter().map(|(request, _)| request.clone()).collect()
    }

    /// The bytes sent since the last call.
    pub fn take_sent(&self) -> usize {
        self.log.lock().unwrap().drain(..).map(|(_, sent)| sent).sum()
    }
}

/// Answers one request. `None` ends the connection.
fn serve(mut stream: &TcpStream, log: &Mutex<Vec<(Request, usize)>>, answer: &dyn Fn(&Request) -> Reply) -> Option<()> {
    let mut lines = BufReader::new(stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let path = lines.next()?.split(' ').nth(1)?.to_owned();
    let header = |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()));
    let mut request = Request { path, headers: lines.filter_map(header).collect(), number: 0 };
    {
        let mut log = log.lock().unwrap();
        request.number = log.len();
        log.push((request.clone(), 0));
    }
    let Reply { status, mut headers, body, is_cut } = answer(&request);
    log.lock().unwrap().get_mut(request.number)?.1 = body.len();
    if headers.iter().all(|(name, _)| *name != "content-length") {
        headers.push(("content-length", body.len().to_string()));
    }
    let headers = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect::<Vec<_>>().concat();
    let body = &body[..body.len() / if is_cut { 2 } else { 1 }];
    stream.write_all(&[format!("HTTP/1.1 {status} X\r\n{headers}\r\n").as_bytes(), body].concat()).ok()?;
    (!is_cut).then_some(())
}
