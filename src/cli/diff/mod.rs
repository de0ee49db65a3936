//! `tx diff`: two files or folders, compared.

mod dump;
mod folder;

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use indexmap::IndexMap;
use itertools::Itertools;
use regex::Regex;

use crate::error::{Error, ErrorKind, Result, bail};
use crate::eval::diff::{Comparison, Leaves, Side};
use crate::eval::{self, Value, show};
use crate::formats::Unread;
use crate::inspect::diff::Options;
use crate::inspect::diff::model::{Order, Request, Verdict};
use crate::tensor::Context;
use crate::workspace::Workspace;
use crate::{console, formats, text, tui};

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
    /// Report only the entries whose name holds a match
    #[arg(long, value_name = "REGEX")]
    only: Option<Regex>,
    /// Compare names and shapes, and read no data
    #[arg(long)]
    shapes_only: bool,
    /// Pair by hand: replace a match in A's names to get B's; $1 is the first group. May be repeated
    #[arg(long, value_name = "REGEX=NAME", value_parser = map)]
    map: Vec<(Regex, String)>,
    /// Exit with 0 also if B differs only by conventions, rounding and quantisation
    #[arg(long)]
    equivalent: bool,
    /// List every pair
    #[arg(long)]
    all: bool,
    /// Open the comparison in the explorer
    #[arg(short, long, conflicts_with_all = ["json", "all"])]
    interactive: bool,

    #[command(flatten, next_help_heading = "A file with no header")]
    dump: dump::Format,
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|&value| value >= 0.0).ok_or("it must be a number, 0 or more")
}

/// A group may be named as in Python or sed, `\1`, and `$1` may be followed by any character.
fn map(text: &str) -> Result<(Regex, String), String> {
    let (pattern, name) = text.rsplit_once('=').ok_or("it must be REGEX=NAME")?;
    let compile = |pattern| Regex::new(pattern).map_err(|error| error.to_string());
    Ok((compile(pattern)?, compile(r"[\\$](\d+)")?.replace_all(name, "$${$1}").into_owned()))
}

/// What a file or a folder holds.
struct Contents {
    /// A lone tensor has the empty name.
    sources: IndexMap<String, Source>,
    /// All but the leaves.
    side: Side,
}

impl Contents {
    fn of(sources: IndexMap<String, Source>) -> Self {
        Self {
            sources,
            side: Side { leaves: Leaves::new(), order: Order::Sorted, metadata: Vec::new(), spare: Leaves::new() },
        }
    }
}

enum Source {
    Value(Value),
    /// A file with no header; or one that would not open, which a dump can be by chance.
    Dump(PathBuf, Option<Error>),
}

impl Arguments {
    /// Exits as `cmp` does: 0 if equal, 1 if not, and 2 on trouble or if there is no telling.
    pub fn run(&self, mut workspace: Workspace) -> ExitCode {
        let (is_json, task) = (workspace.json, workspace.task());
        let context = workspace.context_mut();
        let compared = match self.interactive && !(io::stdin().is_terminal() && io::stdout().is_terminal()) {
            true => Err(Error::new("the explorer needs a terminal").with_fix("leave out -i to print the report")),
            false => console::with_progress(&task, || self.compare(context)),
        };
        context.take_notes().iter().for_each(|note| console::note(note));
        let printed = compared.and_then(|comparison| {
            if self.interactive {
                ["a", "b"].into_iter().zip(comparison.operands()).for_each(|(name, value)| workspace.set(name, value));
                return tui::run(tui::explorer(workspace).exhibiting(comparison.exhibit()))
                    .map(|()| comparison.verdict());
            }
            let labels = [&self.a, &self.b].map(|path| text::path(path));
            console::print(match is_json {
                true => show::json(workspace.context_mut(), &comparison.fields())?,
                false => comparison.report([&labels[0], &labels[1]], self.all),
            });
            Ok(comparison.verdict())
        });
        ExitCode::from(match printed {
            Ok(Verdict::Equal) => 0,
            Ok(Verdict::Equivalent) => u8::from(!self.equivalent),
            Ok(Verdict::Different) => 1,
            Ok(Verdict::Unknown) => 2,
            Err(error) => {
                let status = if error.kind() == ErrorKind::Interrupted { 130 } else { 2 };
                console::report(&error.into());
                status
            }
        })
    }

    fn compare(&self, context: &mut Context) -> Result<Comparison> {
        let mut both = [open(context, &self.a)?, open(context, &self.b)?];
        if let Some(only) = &self.only {
            let mut names = both.iter().flat_map(|side| side.sources.keys()).filter(|name| !name.is_empty()).peekable();
            if names.peek().is_some() && !names.any(|name| only.is_match(name)) {
                bail!("--only {:?} matches no name on either side", only.as_str());
            }
        }
        // A lone tensor needs no name to meet the only one on the other side, or the one that is picked.
        let mut only = self.only.clone();
        if both.iter().any(|side| side.sources.contains_key("")) {
            if let Some(only) = only.take() {
                both.iter_mut().for_each(|side| side.sources.retain(|name, _| name.is_empty() || only.is_match(name)));
            }
            if both.iter().all(|side| side.sources.len() == 1) {
                both.iter_mut().for_each(|side| {
                    side.sources = side.sources.drain(..).map(|(_, source)| (String::new(), source)).collect()
                });
            }
        }
        let options = Options { rtol: self.rtol, atol: self.atol, shapes_only: self.shapes_only };
        let [a, b] = [self.resolve(context, &both[0], &both[1])?, self.resolve(context, &both[1], &both[0])?];
        let is_comparable = |leaf: &Value| leaf.as_array().is_some() || leaf.as_object::<Unread>().is_some();
        if !a.values().chain(b.values()).any(is_comparable) && self.only.is_none() {
            bail!("neither holds a tensor that tx can read, so there is nothing to compare");
        }
        if let [Some(a), Some(b)] =
            [&a, &b].map(|leaves| leaves.get("").filter(|_| leaves.len() == 1).and_then(Value::as_array))
        {
            return Comparison::of_arrays(context, &a, &b, options);
        }
        // A lone tensor among named ones goes by the name of its file, and two by the same.
        let stem = |path: &Path| path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let stems = [stem(&self.a), stem(if a.contains_key("") { &self.a } else { &self.b })];
        let side = |leaves: Leaves, contents: Contents, stem: &String| {
            let named = |(name, value): (String, Value)| (if name.is_empty() { stem.clone() } else { name }, value);
            Side { leaves: leaves.into_iter().map(named).collect(), ..contents.side }
        };
        let [first, second] = both;
        let sides = [side(a, first, &stems[0]), side(b, second, &stems[1])];
        Comparison::of_sides(context, sides, &Request { options, only, maps: self.map.clone() })
    }

    /// Reads each dump with the dtype and shape of its namesake on the other side.
    fn resolve(&self, context: &mut Context, side: &Contents, other: &Contents) -> Result<Leaves> {
        let (side, other) = (&side.sources, &other.sources);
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
        let is_wanted = |(name, source): &(&String, &Source)| {
            matches!(source, Source::Value(_))
                || name.is_empty()
                || self.only.as_ref().is_none_or(|only| only.is_match(name))
        };
        side.iter().filter(is_wanted).map(|(name, source)| Ok((name.clone(), value(name, source)?))).try_collect()
    }
}

fn open(context: &mut Context, path: &Path) -> Result<Contents> {
    if formats::place::is_folder(path) {
        return folder::open(context, path);
    }
    let dump = |failure| Ok(Contents::of([(String::new(), Source::Dump(path.to_owned(), failure))].into()));
    if !formats::has_header(path)? {
        return dump(None);
    }
    load(context, path).or_else(|failure| dump(Some(failure)))
}

fn load(context: &mut Context, path: &Path) -> Result<Contents> {
    let opened = formats::open(path, &context.task)?;
    // A lone tensor has no origin to say what else is in its file.
    let beside = if opened.root.as_tensor().is_some() { opened.unread.clone() } else { Vec::new() };
    let container = eval::adopt(context, path, opened);
    let mut side = Side::of(context, &container).map_err(|error| error.about(text::path(path)))?;
    let leaves = side.leaves.drain(..).chain(beside.into_iter().map(|(name, part)| (name, Value::object(part))));
    let sources = leaves.map(|(name, value)| (name, Source::Value(value))).collect();
    Ok(Contents { sources, side })
}
