//! The shipped examples and the examples in the docs all run.

use std::fs;
use std::path::PathBuf;

use crate::support::{Sandbox, in_project};

fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(in_project(folder)).unwrap().map(|entry| entry.unwrap().path());
    let paths: Vec<_> = paths.filter(|path| path.extension().is_some_and(|found| found == extension)).collect();
    assert!(!paths.is_empty(), "{folder} has no .{extension} file");
    paths
}

fn pages() -> impl Iterator<Item = (PathBuf, String)> {
    let paths = files("docs", "md").into_iter().chain([in_project("README.md")]);
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
}

#[test]
fn every_example_script_runs() {
    for path in files("assets/examples", "tx") {
        Sandbox::new().tx(&[path.to_str().unwrap()]).success();
    }
}

/// A `tx` block is a script. An `output` block straight after it is what that prints.
#[test]
fn every_block_of_tx_in_the_docs_runs_and_prints_what_they_say() {
    let mut blocks = 0;
    for (path, page) in pages() {
        for block in page.split("```tx\n").skip(1) {
            let (code, after) = block.split_once("```").unwrap();
            let outcome = Sandbox::new().tx(&["-e", code]);
            assert_eq!(outcome.code, Some(0), "{}:\n{}", path.display(), outcome.err);
            if let Some(output) = after.trim_start().strip_prefix("```output\n") {
                assert_eq!(outcome.out, output.split_once("```").unwrap().0, "{}", path.display());
            }
            blocks += 1;
        }
    }
    assert!(blocks > 0);
}

#[test]
fn every_link_in_the_docs_leads_to_a_file() {
    for (path, page) in pages() {
        let prose = page.split('`').step_by(2);
        let targets = prose.flat_map(|text| text.split("](").skip(1)).filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.is_empty() && !target.contains("://")) {
            assert!(path.with_file_name(target).exists(), "{} links to {target}", path.display());
        }
    }
}

#[test]
fn every_example_of_the_reference_runs() {
    let page = fs::read_to_string(in_project("docs/reference.md")).unwrap();
    let rows = page.lines().filter(|line| line.starts_with("| `") && !line.starts_with("| `:"));
    let examples = rows.map(|row| row.rsplit_once("| `").unwrap().1.trim_end_matches("` |").replace("\\|", "|"));
    for example in examples {
        let outcome = Sandbox::new().tx(&["-e", &example]);
        assert_eq!(outcome.code, Some(0), "{example}\n{}", outcome.err);
    }
}
