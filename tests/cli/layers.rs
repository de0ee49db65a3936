//! The modules keep the order that `docs/architecture.md` gives them.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::support::in_project;

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.with_extension("rs")].into_iter().filter(|path| path.exists()).collect(),
    }
}

#[test]
fn a_module_uses_only_those_above_it() {
    let page = fs::read_to_string(in_project("docs/architecture.md")).unwrap();
    let table = page.split("\n## ").next().unwrap().lines().filter_map(|row| row.split('|').nth(1));
    let order: Vec<&str> = table.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
    let mention = Regex::new(r"crate::(\{[^;]*|\w+)").unwrap();
    for (place, module) in order.iter().enumerate() {
        let paths = sources(&in_project("src").join(module));
        assert!(!paths.is_empty(), "there is no module {module}");
        // A test may drive its module through any layer.
        for path in paths.into_iter().filter(|path| !path.ends_with("tests.rs")) {
            let source = fs::read_to_string(&path).unwrap();
            let named = mention.find_iter(&source).flat_map(|found| found.as_str().split([':', '{', '}', ',', ' ']));
            let lower: Vec<_> = named.filter(|name| order[place + 1..].contains(name)).collect();
            assert!(lower.is_empty(), "{} uses {lower:?}", path.display());
        }
    }
}
