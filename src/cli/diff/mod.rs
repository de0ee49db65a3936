//! `tx diff`: two files or folders, compared.

mod dump;
mod folder;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use indexmap::IndexMap;
use itertools::Itertools;
use regex::Regex;

use crate::error::{Error, ErrorKind, Result, bail};
use crate::eval::diff::{self, Comparison, Leaves};
use crate::eval::{self, Value, show};
use crate::inspect::diff::Options;
use crate::tensor::Context;
use crate::workspace::Workspace;
use crate::{console, formats, text};

#[derive(clap::Args)]
pub struct Arguments {
    /// The reference: a file or a folder
    a: PathBuf,
    /// What is compared with it
    b: PathBuf,

    /// Relative tolerance [default: that of torch.testing.assert_close]
    #[arg(long, value_name = "X", value_parser = tolerance, allow_negative_numbers = true)]
    rtol: Option<f64>,
    /// Absolute tolerance [default: likewise]
    #[arg(long, value_name = "X", value_parser = tolerance, allow_negative_numbers = true)]
    atol: Option<f64>,
    /// Compare only the entries whose name holds a match
    #[arg(long, value_name = "REGEX")]
    only: Option<Regex>,
    /// Compare names and shapes, and read no data
    #[arg(long)]
    shapes_only: bool,

    #[command(flatten, next_help_heading = "A file with no header")]
    dump: dump::Format,
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|&value| value >= 0.0).ok_or("it must be a number, 0 or more")
}

/// What one side holds, by name. A lone tensor has the empty name.
type Side = IndexMap<String, Source>;

enum Source {
    Value(Value),
    /// A file with no header; or one that would not open, which a dump can be by chance.
    Dump(PathBuf, Option<Error>),
}

impl Arguments {
    /// Exits as `cmp` does: 0 if equal, 1 if not, and 2 on trouble.
    pub fn run(&self, mut workspace: Workspace) -> ExitCode {
        let (is_json, task) = (workspace.json, workspace.task());
        let context = workspace.context_mut();
        let compared = console::with_progress(&task, || self.compare(context));
        context.transaction.notes.iter().for_each(|note| console::note(note));
        let printed = compared.and_then(|comparison| {
            console::print(if is_json { show::json(context, &comparison.fields)? } else { comparison.report });
            Ok(comparison.is_equal)
        });
        ExitCode::from(match printed {
            Ok(is_equal) => u8::from(!is_equal),
            Err(error) => {
                let status = if error.kind() == ErrorKind::Interrupted { 130 } else { 2 };
                console::report(&error.into());
                status
            }
        })
    }

    fn compare(&self, context: &mut Context) -> Result<Comparison> {
        let [mut a, mut b] = [open(context, &self.a)?, open(context, &self.b)?];
        if let Some(only) = &self.only {
            let is_named = |side: &Side| side.keys().any(|name| !name.is_empty());
            let had_names = is_named(&a) || is_named(&b);
            [&mut a, &mut b].into_iter().for_each(|side| side.retain(|name, _| name.is_empty() || only.is_match(name)));
            if had_names && !is_named(&a) && !is_named(&b) {
                bail!("--only {:?} matches no name on either side", only.as_str());
            }
        }
        // A lone tensor needs no name to meet the only one on the other side.
        let is_lone = a.len() == 1 && b.len() == 1 && (a.contains_key("") || b.contains_key(""));
        if is_lone {
            [a, b] = [a, b].map(|side| side.into_values().map(|source| (String::new(), source)).collect());
        }
        let options = Options { rtol: self.rtol, atol: self.atol, shapes_only: self.shapes_only };
        let labels = [&self.a, &self.b].map(|path| text::path(path));
        let labels = [labels[0].as_str(), labels[1].as_str()];
        let (a, b) = (self.resolve(context, &a, &b)?, self.resolve(context, &b, &a)?);
        if !a.values().chain(b.values()).any(|leaf| leaf.as_array().is_some()) && self.only.is_none() {
            bail!("neither holds a tensor that tx can read, so there is nothing to compare");
        }
        match [&a, &b].map(|leaves| leaves.get("").and_then(Value::as_array)) {
            [Some(a), Some(b)] => Comparison::of_arrays(context, &a, &b, options, labels),
            _ => Comparison::of_leaves(context, &named(a, &self.a), &named(b, &self.b), options, labels),
        }
    }

    /// Reads each dump with the dtype and shape of its namesake on the other side.
    fn resolve(&self, context: &mut Context, side: &Side, other: &Side) -> Result<Leaves> {
        let mut value = |name: &String, source: &Source| match (source, other.get(name)) {
            (Source::Value(value), _) => Ok(value.clone()),
            (Source::Dump(path, _), None) if name.is_empty() && other.len() > 1 && !self.dump.is_given() => {
                let refusal = Error::new("it has no header, and the other side holds several tensors");
                Err(refusal.with_fix("pick the one to compare it with: --only '^NAME$'").about(text::path(path)))
            }
            (Source::Dump(path, failure), namesake) => {
                let model = namesake.and_then(|source| match source {
                    Source::Value(value) => value.as_array(),
                    Source::Dump(..) => None,
                });
                self.dump.read(context, path, model.as_deref(), failure.as_ref()).map(Value::from)
            }
        };
        side.iter().map(|(name, source)| Ok((name.clone(), value(name, source)?))).try_collect()
    }
}

/// A lone tensor among named ones goes by the name of its file.
fn named(leaves: Leaves, path: &Path) -> Leaves {
    let stem = || path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    leaves.into_iter().map(|(name, value)| (if name.is_empty() { stem() } else { name }, value)).collect()
}

fn open(context: &mut Context, path: &Path) -> Result<Side> {
    if path.is_dir() {
        return folder::open(context, path);
    }
    let dump = |failure| Ok(Side::from([(String::new(), Source::Dump(path.to_owned(), failure))]));
    if !formats::has_header(path)? {
        return dump(None);
    }
    load(context, path).or_else(|failure| dump(Some(failure)))
}

fn load(context: &mut Context, path: &Path) -> Result<Side> {
    let leaves = diff::leaves(&eval::load(context, path)?).map_err(|error| error.about(text::path(path)))?;
    Ok(leaves.into_iter().map(|(name, value)| (name, Source::Value(value))).collect())
}
