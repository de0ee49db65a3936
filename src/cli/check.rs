//! `tx check`: reads every tensor, and reports those with NaN, infinity or only zeros.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use itertools::Itertools;
use serde_json::json;

use crate::backend::TaskHandle;
use crate::error::{Error, ErrorKind, Result};
use crate::formats::{self, Entry, Key, Opened};
use crate::inspect::{self, Health};
use crate::tensor::Tensor;
use crate::{console, text};

/// How many tensors there were of each kind.
#[derive(Default)]
struct Tally {
    read: usize,
    nan: usize,
    infinite: usize,
    zero: usize,
    damaged: usize,
    /// Parts that may hold tensors, and could not be read.
    unread: usize,
}

/// From the best to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Sound,
    Incomplete,
    Faulty,
}

/// Goes on after a file that cannot be opened, and exits by the worst verdict.
pub fn run(files: &[PathBuf], json: bool, task: &TaskHandle) -> Result<ExitCode> {
    let mut worst = Verdict::Sound;
    for path in files {
        worst = worst.max(match console::with_progress(task, || Check { path, json, task }.file()) {
            Ok(verdict) => verdict,
            Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
            Err(error) => {
                console::report(&error.into());
                Verdict::Faulty
            }
        });
    }
    Ok(ExitCode::from(match worst {
        Verdict::Sound => 0,
        Verdict::Faulty => 1,
        Verdict::Incomplete => 2,
    }))
}

struct Check<'a> {
    path: &'a Path,
    json: bool,
    task: &'a TaskHandle,
}

impl Check<'_> {
    fn file(&self) -> Result<Verdict> {
        let (mut opened, file) = (formats::examine(self.path, self.task)?, text::path(self.path));
        let spare = self.task.lend(|| opened.dequantize(self.path))?;
        opened.notes.iter().for_each(|note| self.note(note));
        let mut tally = Tally::default();
        let mut tensors = self.take_tensors(&mut opened, &mut tally);
        tensors.extend(spare.into_iter().filter_map(|(name, entry)| Some((name, entry.as_tensor()?.clone()))));
        opened.damage.drain(..).try_for_each(|error| self.report_damage(error, &mut tally))?;

        let total = tensors.iter().map(|(_, tensor)| tensor.nbytes()).fold(0, usize::saturating_add);
        let running = self.task.begin("checking", total);
        // Each tensor is dropped once it is read, with whatever was inflated for it.
        for (name, tensor) in tensors {
            match inspect::health(&tensor, self.task) {
                Ok(health) => self.report(&name, &tensor, health, &mut tally),
                Err(error) => self.report_damage(error.about(format_args!("{name:?}")), &mut tally)?,
            }
            running.advance(tensor.nbytes());
        }
        drop(running);
        opened.verify(self.task).or_else(|error| self.report_damage(error, &mut tally))?;
        if !self.json {
            console::print(format_args!("{file}: {}", tally.summary()));
        }
        Ok(tally.verdict())
    }

    /// The tensors that have values, those in the metadata too. Everything that is passed over is named.
    fn take_tensors(&self, opened: &mut Opened, tally: &mut Tally) -> Vec<(String, Tensor)> {
        let root = std::mem::replace(&mut opened.root, Entry::None);
        let metadata = Entry::Dict(opened.metadata.drain(..).map(|(key, entry)| (Key::Str(key), entry)).collect());
        let in_metadata = metadata.leaves().into_iter().filter(|(_, entry)| !matches!(entry, Entry::Opaque(_)));
        let parts = opened.unread.drain(..).map(|(name, part)| (name, Entry::Unread(part))).collect_vec();
        let parts = parts.iter().map(|(name, entry)| (name.clone(), entry));

        let mut tensors = Vec::new();
        for (name, entry) in root.leaves().into_iter().chain(in_metadata).chain(parts) {
            let stem = || self.path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            let name = if name.is_empty() { stem() } else { name };
            match entry {
                Entry::Tensor(tensor) if tensor.has_data() => tensors.push((name, tensor.clone())),
                Entry::Tensor(_) => self.note(&format!("{name:?} is a meta tensor, which has no values")),
                Entry::Opaque(opaque) => self.note(&format!("{name:?} holds no tensor: it is {}", opaque.reason)),
                Entry::Unread(unread) => {
                    self.note(&format!("{name:?} is not checked: it is {}", unread.reason));
                    tally.unread += 1;
                }
                _ => {}
            }
        }
        tensors
    }

    fn note(&self, note: &str) {
        console::note(&format!("{}: {}", text::path(self.path), text::escape_controls(note)));
    }

    fn report(&self, name: &str, tensor: &Tensor, health: Health, tally: &mut Tally) {
        let Health { count, nan, inf, zeros } = health;
        tally.read += 1;
        tally.nan += usize::from(nan > 0);
        tally.infinite += usize::from(inf > 0);
        tally.zero += usize::from(health.is_all_zeros());
        if nan + inf == 0 && !health.is_all_zeros() {
            return;
        }
        if self.json {
            let file = self.path.to_string_lossy();
            let fields = json!({ "name": name, "count": count, "nan": nan, "inf": inf, "zeros": zeros, "file": file });
            return console::print(text::escape_json(fields.to_string()));
        }
        let finding = match counts(&[(nan, "NaN"), (inf, "infinite")]) {
            faults if faults.is_empty() => "only zeros".into(),
            faults => format!("{faults} of {}", text::grouped(count)),
        };
        console::print(format_args!("{}  {}  {finding}", text::escape_controls(name), tensor.summary()));
    }

    fn report_damage(&self, error: Error, tally: &mut Tally) -> Result<()> {
        self.task.check()?;
        console::report(&error.about(text::path(self.path)).into());
        tally.damaged += 1;
        Ok(())
    }
}

impl Tally {
    fn verdict(&self) -> Verdict {
        match (self.nan + self.infinite + self.damaged, self.unread) {
            (0, 0) => Verdict::Sound,
            (0, _) => Verdict::Incomplete,
            _ => Verdict::Faulty,
        }
    }

    fn summary(&self) -> String {
        let Self { read, nan, infinite, zero, damaged, unread } = *self;
        let findings =
            counts(&[(nan, "with NaN"), (infinite, "with infinity"), (zero, "all zeros"), (damaged, "damaged")]);
        let findings = match (findings.is_empty(), read, unread) {
            (false, ..) => format!(", {findings}"),
            (true, 0, _) => String::new(),
            (true, _, 0) => ", all sound".into(),
            (true, ..) => ", with no fault".into(),
        };
        let unread = (unread > 0).then(|| format!("; {} not checked", text::counted(unread, "part", "parts")));
        format!("{} read{findings}{}", text::counted(read, "tensor", "tensors"), unread.unwrap_or_default())
    }
}

/// `3 NaN, 1 infinite`, without the kinds that there are none of.
fn counts(kinds: &[(usize, &str)]) -> String {
    kinds
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, kind)| format!("{} {kind}", text::grouped(*count)))
        .join(", ")
}
