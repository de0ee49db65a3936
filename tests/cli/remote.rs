//! Files behind URLs, against servers on loopback.

use std::fs;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use serde_json::json;

use crate::server::{Reply, Request, Server};
use crate::support::{Outcome, Sandbox};

const TOKEN: &str = "hf_not_a_real_token";

/// Runs tx with `hub` as its hub.
fn tx(hub: &Server, arguments: &[&str]) -> Outcome {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(arguments);
    command.env("HF_ENDPOINT", &hub.url).env("HF_TOKEN", TOKEN).env("NO_PROXY", "*").env("no_proxy", "*");
    let outcome = Outcome::from(command.output().unwrap());
    assert!(!outcome.out.contains(TOKEN) && !outcome.err.contains(TOKEN), "{outcome:?}");
    outcome
}

/// What `code` prints, where `m` is the file `/m` of the server.
fn run(server: &Server, code: &str) -> Outcome {
    tx(server, &[&format!("{}/m", server.url), "--json", "-e", code])
}

/// The bytes of `value`, saved under `name`.
fn saved(value: &str, name: &str) -> Vec<u8> {
    let sandbox = Sandbox::new();
    sandbox.tx(&["-e", &format!("save({value}, '{name}')")]).success();
    fs::read(sandbox.path(name)).unwrap()
}

/// Long enough for several requests.
fn counting() -> Vec<u8> {
    saved("arange(100_000)", "x.npy")
}

/// A safetensors file of 8 GiB, all zeros.
fn huge(request: &Request) -> Reply {
    let header = json!({ "w": { "dtype": "F32", "shape": [1 << 17, 1 << 14], "data_offsets": [0, 8u64 << 30] } });
    let header = header.to_string().into_bytes();
    let head = [&(header.len() as u64).to_le_bytes()[..], &header].concat();
    request.answer(&head, head.len() + (8 << 30))
}

#[test]
fn only_what_is_looked_at_is_fetched() {
    let server = Server::new(huge);
    assert!(tx(&server, &[&format!("{}/m", server.url)]).success().contains("w  f32  [131072, 16384]  8.0 GiB"));
    assert_eq!(server.take_sent(), 64 << 10);
    for part in ["m['w'][70_000]", "m['w'][[9, 99_999], :8192]", "m['w'].T[:, 5]"] {
        assert_eq!(run(&server, &format!("({part} + 1).sum().item()")).success(), "16384.0\n");
        assert!(server.take_sent() < 256 << 10, "{part}");
    }
}

#[test]
fn a_scan_fetches_each_byte_once_in_few_requests() {
    let file = saved("{'w': arange(6_000_000).float() + 1, 'bad': tensor([1, math.nan])}", "m.safetensors");
    let len = file.len();
    let server = Server::new(move |request| request.answer_from(&file));
    let checked = tx(&server, &["check", &format!("{}/m", server.url), "--threads", "1"]);
    assert_eq!((checked.code, checked.out.contains("2 tensors read, 1 with NaN")), (Some(1), true), "{checked:?}");
    assert!(server.requests().len() < 25);
    assert_eq!(server.take_sent(), len);
}

#[test]
fn an_archive_is_listed_from_its_directory_and_headers() {
    let file = saved("{'a': arange(50_000), 'b': arange(50_000) + 7, 'c': arange(50_000)}", "m.npz");
    let server = Server::new(move |request| request.answer_from(&file));
    assert_eq!(run(&server, "len(m), m['b'][-1].item()").success(), "[3,50006]\n");
    assert!(server.take_sent() < 100 << 10);
}

#[test]
fn a_repository_opens_by_its_pages_and_its_shards_side_by_side() {
    let shards = ["{'a': ones(2)}", "{'b': ones(3)}"].map(|value| saved(value, "s.safetensors"));
    let (arrived, both) = (Mutex::new(0), Condvar::new());
    let hub = Server::new(move |request| match request.path.strip_prefix("/o/r/resolve/dev/") {
        None if request.path == "/api/models/o/r/tree/dev" => {
            Reply::new(200, json!([{ "path": "README.md" }]).to_string()).with("link", "</page-2>; rel=\"next\"")
        }
        None => Reply::new(200, json!([{ "path": "model.safetensors.index.json" }]).to_string()),
        Some("model.safetensors.index.json") => request.answer_from(
            json!({ "weight_map": { "a": "0.safetensors", "b": "1.safetensors" } }).to_string().as_bytes(),
        ),
        Some(shard) if shard.ends_with(".safetensors") => {
            *arrived.lock().unwrap() += 1;
            both.notify_all();
            let wait = both.wait_timeout_while(arrived.lock().unwrap(), Duration::from_secs(20), |count| *count < 2);
            assert!(!wait.unwrap().1.timed_out(), "the shards were asked for one after the other");
            request.answer_from(&shards[usize::from(shard.starts_with('1'))])
        }
        Some(_) => Reply::new(404, ""),
    });
    assert_eq!(
        tx(&hub, &["hf://o/r@dev", "--json", "-e", "list(r), r['b'].sum().item()"]).success(),
        "[[\"a\",\"b\"],3.0]\n"
    );
}

#[test]
fn the_token_goes_to_the_hub_alone() {
    let file = counting();
    let store = Server::new(move |request| request.answer_from(&file));
    let signed = format!("{}/m?signature=1", store.url);
    let hub = Server::new(move |request| match &*request.path {
        "/old/r/resolve/main/x.npy" => Reply::new(307, "").with("location", "/new/r/resolve/main/x.npy"),
        _ => Reply::new(302, "").with("location", &signed),
    });
    for address in ["hf://old/r/x.npy".into(), format!("{}/x.npy", store.url)] {
        assert_eq!(tx(&hub, &[&address, "-e", "x[-1].item()"]).success(), "99999\n");
    }
    let tokens =
        |server: &Server| Vec::from_iter(server.requests().iter().map(|it| it.headers.get("authorization").cloned()));
    assert_eq!(tokens(&hub), vec![Some(format!("Bearer {TOKEN}")); 2]);
    assert_eq!(tokens(&store), vec![None; 4]);
}

#[test]
fn an_expired_address_is_asked_for_again() {
    let file = counting();
    let server = Server::new(move |request| match (&*request.path, request.number) {
        ("/m", number) => Reply::new(302, "").with("location", format!("/signed-{number}")),
        ("/signed-0", 2..) => Reply::new(403, ""),
        _ => request.answer_from(&file),
    });
    assert_eq!(run(&server, "m[-1].item()").success(), "99999\n");
}

#[test]
fn a_passing_failure_is_retried_and_a_lasting_one_is_not() {
    let file = counting();
    let flaky = Server::new(move |request| match request.number {
        0 => Reply::new(429, "").with("retry-after", 0),
        1 => Reply::new(503, "").with("retry-after", 0),
        3 => Reply { is_cut: true, ..request.answer_from(&file) },
        _ => request.answer_from(&file),
    });
    assert_eq!(run(&flaky, "m.sum().item()").success(), "4999950000\n");

    let down = Server::new(|_| Reply::new(502, "").with("retry-after", 0));
    run(&down, "m").failure(1, "502 Bad Gateway, 4 times");
    let missing = Server::new(|_| Reply::new(404, ""));
    run(&missing, "m").failure(1, "/m: the server has no such file");
    assert_eq!([down.requests().len(), missing.requests().len()], [4, 1]);
}

#[test]
fn the_hubs_refusals_are_explained_without_the_token() {
    for (status, code, words) in [
        (403, "GatedRepo", "the repository is gated"),
        (401, "RepoNotFound", "no such repository, or it is private"),
        (404, "RevisionNotFound", "no such revision"),
        (404, "EntryNotFound", "no such file"),
    ] {
        let echo = move |request: &Request| {
            Reply::new(status, "").with("x-error-code", code).with("x-error-message", &request.headers["authorization"])
        };
        for address in ["hf://o/r", "hf://o/r/m.gguf"] {
            tx(&Server::new(echo), &[address]).failure(1, words);
        }
    }
}

#[test]
fn a_file_that_changes_is_not_mixed_with_its_old_self() {
    for (header, longer) in [("etag", 0), ("last-modified", 0), ("x-unrelated", 8)] {
        let file = counting();
        let answer = move |request: &Request| request.answer(&file, file.len() + request.number * longer);
        let server = Server::new(move |request| answer(request).with(header, request.number));
        run(&server, "m[-1].item()").failure(1, "the file changed on the server");
    }
}

#[test]
fn a_server_without_ranges_serves_small_files_only() {
    let file = counting();
    assert_eq!(run(&Server::new(move |_| Reply::new(200, file.clone())), "m[-1].item()").success(), "99999\n");
    let large = Server::new(|_| Reply::new(200, "").with("content-length", 8u64 << 30));
    run(&large, "m").failure(1, "does not serve byte ranges");
}

#[test]
fn a_reply_is_held_against_the_request() {
    let file = Arc::new(counting());
    let with_range = |change: fn(usize) -> String| {
        let file = Arc::clone(&file);
        Server::new(move |request| {
            let headers = [("range".into(), change(request.range().unwrap().start))].into();
            Request { headers, ..request.clone() }.answer_from(&file)
        })
    };
    let short = with_range(|start| format!("bytes={start}-{}", start + 9_999));
    assert_eq!(run(&short, "m.sum().item()").success(), "4999950000\n");
    run(&with_range(|_| "bytes=0-999".into()), "m[-1].item()").failure(1, "another range");
    run(&Server::new(|_| Reply::new(302, "").with("location", "/m")), "m").failure(1, "redirects more than");
    run(&Server::new(|request| request.answer_from(&[])), "m").failure(1, "the file is empty");
}

#[cfg(unix)]
#[test]
fn the_explorer_fetches_what_it_shows_and_a_preview_nothing() {
    let (server, sandbox) = (Server::new(huge), Sandbox::new());
    let mut terminal = crate::terminal::Terminal::start(&sandbox, &[&format!("{}/m", server.url)]);
    terminal.wait_for("not looked for").send("m['w'][99_000:, 500:]").wait_for("fetched after Enter");
    terminal.send(&format!(" + np.fromfile('{}/m')", server.url)).wait_for("known after Enter");
    assert_eq!(server.take_sent(), 64 << 10);
    terminal
        .send("\x03m['w'][99_000:, 500:]\r")
        .wait_until(|screen| screen.contents().replace(' ', "").contains("│0[0]000"));
    assert!((1..8 << 20).contains(&server.take_sent()));
}

#[cfg(unix)]
#[test]
fn ctrl_c_ends_the_wait_for_a_server() {
    let (asked, is_asked) = std::sync::mpsc::channel();
    let silent = Server::new(move |_| {
        asked.send(()).unwrap();
        loop {
            std::thread::park();
        }
    });
    let sandbox = Sandbox::new();
    let mut terminal = crate::terminal::Terminal::start(&sandbox, &["-e", &format!("load('{}/m')", silent.url)]);
    is_asked.recv().unwrap();
    terminal.send("\x03").wait_for("interrupted");
}

#[test]
fn a_url_cannot_be_written() {
    let server = Server::new(huge);
    run(&server, &format!("save(ones(2), '{}/x.npy')", server.url)).failure(1, "a URL cannot be written");
}
