//! `tx check`: reads every tensor, and reports those with NaN, infinity or only zeros.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use itertools::Itertools;
use serde_json::json;

use crate::backend::TaskHandle;
use crate::error::{Error, ErrorKind, Result};
use crate::formats::{self, Entry};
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
    skipped: usize,
}

/// Goes on after a file that cannot be read, and fails if any has NaN, infinity or damage.
pub fn run(files: &[PathBuf], json: bool, task: &TaskHandle) -> Result<ExitCode> {
    let mut is_sound = true;
    for path in files {
        is_sound &= match console::with_progress(task, || Check { path, json, task }.file()) {
            Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
            outcome => outcome.map_err(|error| console::report(&error.into())) == Ok(true),
        };
    }
    Ok(if is_sound { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

struct Check<'a> {
    path: &'a Path,
    json: bool,
    task: &'a TaskHandle,
}

impl Check<'_> {
    fn file(&self) -> Result<bool> {
        let (mut opened, file) = (formats::open(self.path, self.task)?, text::path(self.path));
        opened.notes.iter().for_each(|note| console::note(&format!("{file}: {}", text::escape_controls(note))));
        let mut tally = Tally::default();
        let mut tensors = Vec::new();
        for (name, entry) in std::mem::replace(&mut opened.root, Entry::None).leaves() {
            let reason = match entry {
                Entry::Tensor(tensor) if tensor.has_data() => {
                    let stem = || self.path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
                    tensors.push((if name.is_empty() { stem() } else { name }, tensor.clone()));
                    continue;
                }
                Entry::Tensor(_) => "a meta tensor, which has no values",
                Entry::Opaque(reason) => reason,
                _ => continue,
            };
            console::note(&format!("{file}: {name:?} is not checked: it is {}", text::escape_controls(reason)));
            tally.skipped += 1;
        }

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
        Ok(tally.nan + tally.infinite + tally.damaged == 0)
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
    fn summary(&self) -> String {
        let Self { read, nan, infinite, zero, damaged, skipped } = *self;
        let findings =
            counts(&[(nan, "with NaN"), (infinite, "with infinity"), (zero, "all zeros"), (damaged, "damaged")]);
        let findings = if findings.is_empty() { "all sound".into() } else { findings };
        let skipped = if skipped > 0 { format!("; {skipped} not checked") } else { String::new() };
        format!("{} read, {findings}{skipped}", text::counted(read, "tensor", "tensors"))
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
