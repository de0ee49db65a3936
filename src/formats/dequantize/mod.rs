//! From the tensors that a quantised checkpoint stores to the weights that they stand for.
//!
//! Each library's module knows the names and shapes of its parts, and describes a [`Weight`]. None decodes anything.
//! What is not understood stays as it is stored, with a note.

mod bitsandbytes;
mod by_axis;
mod codes;
mod config;
mod derivation;
mod field;
mod gptq;
mod mlx;
mod onnx;
mod op;
mod parts;
mod rounding;
mod scaled;
#[cfg(test)]
mod tests;
mod torch;
mod weight;

use std::collections::HashMap;
use std::fmt::Display;
use std::path::Path;

use indexmap::IndexMap;
use itertools::Itertools;

pub use derivation::{Derivation, Lookup, Meaning, Slot, derivation};
pub use op::Op;
pub use parts::Surroundings;
pub use rounding::normal_error;

use super::{Entry, Key, Opened, place};
use crate::dtype::DType;
use crate::error::{Error, ErrorKind, Result, error};
use crate::tensor::Tensor;
use crate::text;
use parts::{Found, Parts};

/// Describes the weight that has a part whose name ends in the given way.
type Finder = fn(&mut Parts, &str) -> Result<Found>;

/// How the name of one part of each kind of weight ends. The first that fits a name is tried.
const MARKERS: [(&str, Finder); 13] = [
    ("qweight", gptq::find),
    (".quant_state.bitsandbytes__nf4", bitsandbytes::four_bits),
    (".quant_state.bitsandbytes__fp4", bitsandbytes::four_bits),
    ("SCB", bitsandbytes::eight_bits),
    ("weight_scale", scaled::in_layer),
    ("weight_scale_inv", scaled::in_layer),
    ("scale_weight", scaled::in_layer),
    ("_scale", scaled::by_ending),
    ("_scale_inv", scaled::by_ending),
    ("scale", scaled::in_layer),
    ("_blocks", scaled::mxfp4),
    (".blocks", scaled::mxfp4),
    ("scales", mlx::find),
];

/// What [`dequantize`] did.
#[derive(Default)]
pub struct Report {
    /// How many weights it found.
    pub weights: usize,
    pub notes: Vec<String>,
    /// The tensors that it took out and that no weight reads, such as the scales of activations, by dotted name.
    pub spare: Vec<(String, Entry)>,
}

/// Puts each quantised weight under `root` in the place of its parts.
pub fn dequantize(root: &mut Entry, surroundings: &Surroundings) -> Result<Report> {
    let mut walk = Walk { surroundings, report: Report::default(), failures: Vec::new(), has_codes: false };
    walk.entry(root, "")?;
    let Walk { mut report, failures, has_codes, .. } = walk;
    if let Some((name, failure)) = failures.first() {
        let subject = match failures.len() {
            1 => format!("{name:?} is"),
            count => format!("{name:?} and {} more are", text::grouped(count - 1)),
        };
        report.notes.push(format!("{subject} left as stored: {}", failure.message()));
    } else if report.weights == 0
        && has_codes
        && let Some(method) = surroundings.config().ok().and_then(|config| config.method.as_ref())
    {
        report.notes.push(format!("the tensors are left as stored: {}", parts::unknown_method(method)));
    }
    report.notes = report.notes.into_iter().unique().collect();
    Ok(report)
}

/// A checkpoint without such a tensor has no weight to find.
pub fn may_be_codes(tensor: &Tensor) -> bool {
    use DType::*;
    let is_narrow_float = || tensor.storage().packing().is_some_and(|packing| packing.name.starts_with('F'));
    matches!(tensor.dtype(), I8 | U8 | I16 | U16 | I32 | U32 | F8E4M3FN | F8E5M2) || is_narrow_float()
}

impl Opened {
    /// Dequantises the entries of the file at `path`, and returns the spare ones.
    pub fn dequantize(&mut self, path: &Path) -> Result<Vec<(String, Entry)>> {
        let report = dequantize(&mut self.root, &Surroundings::new(path, &self.nodes))?;
        self.notes.extend(report.notes);
        Ok(report.spare)
    }
}

struct Walk<'a> {
    surroundings: &'a Surroundings<'a>,
    report: Report,
    failures: Vec<(String, Error)>,
    /// Whether some matrix could hold codes.
    has_codes: bool,
}

/// What becomes of a dict's entries, by their places in it.
#[derive(Default)]
struct Changes {
    added: HashMap<usize, Vec<(String, Entry)>>,
    removed: HashMap<usize, Fate>,
}

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Used,
    Spare,
}

impl Walk<'_> {
    /// `path` is the entry's dotted name, with a last dot.
    fn entry(&mut self, entry: &mut Entry, path: &str) -> Result<()> {
        match entry {
            Entry::Dict(dict) => match torch::quantised_tensor(dict) {
                Some(Ok(tensor)) => {
                    self.report.weights += 1;
                    *entry = Entry::Tensor(tensor);
                }
                Some(Err(failure)) => self.fail(path.trim_end_matches('.'), failure)?,
                None => self.dict(dict, path)?,
            },
            Entry::List(items) | Entry::Tuple(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.below(item, path, &index)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn below(&mut self, entry: &mut Entry, path: &str, key: &dyn Display) -> Result<()> {
        match entry {
            Entry::Tensor(tensor) => {
                self.has_codes |= tensor.rank() > 1 && may_be_codes(tensor);
                Ok(())
            }
            _ => self.entry(entry, &format!("{path}{key}.")),
        }
    }

    fn dict(&mut self, dict: &mut IndexMap<Key, Entry>, path: &str) -> Result<()> {
        dict.iter_mut().try_for_each(|(key, entry)| self.below(entry, path, key))?;
        let mut changes = Changes::default();
        let surroundings = self.surroundings;
        if surroundings.nodes.is_empty() {
            let marked = dict.iter().filter_map(marker).collect_vec();
            let find = |&(prefix, (ending, find), _): &(_, (&str, Finder), _)| {
                let mut parts = Parts::new(dict, surroundings, prefix);
                (find(&mut parts, ending), parts)
            };
            // Some weights have their shape in a tensor, which is a request if the file is remote.
            let found = place::in_order(&marked, marked.iter().any(|(.., is_remote)| *is_remote), find);
            for ((prefix, (ending, _), _), (found, parts)) in marked.iter().zip(found) {
                self.adopt(dict, &format!("{path}{prefix}{ending}"), found, parts, &mut changes)?;
            }
            torch::unpack_layers(dict, &mut changes);
        } else {
            for (name, found, parts) in onnx::find(dict, surroundings) {
                self.adopt(dict, name, found, parts, &mut changes)?;
            }
            onnx::discard_scales(dict, surroundings.nodes, &mut changes);
        }
        if changes.removed.is_empty() {
            return Ok(());
        }
        for (place, (key, entry)) in std::mem::take(dict).into_iter().enumerate() {
            let added = changes.added.remove(&place).into_iter().flatten();
            dict.extend(added.map(|(name, entry)| (Key::Str(name), entry)));
            match changes.removed.get(&place) {
                None => drop(dict.insert(key, entry)),
                Some(Fate::Spare) => self.report.spare.push((format!("{path}{key}"), entry)),
                Some(Fate::Used) => {}
            }
        }
        Ok(())
    }

    fn adopt(
        &mut self,
        dict: &IndexMap<Key, Entry>,
        marker: &str,
        found: Result<Found>,
        parts: Parts,
        changes: &mut Changes,
    ) -> Result<()> {
        let (name, tensor) = match found {
            Ok(Some(found)) => found,
            Ok(None) => return Ok(()),
            Err(failure) => return self.fail(marker, failure),
        };
        let holder = dict.get_index_of(&Key::Str(name.clone()));
        if holder.is_some_and(|place| !parts.used.contains(&place))
            || changes.removed.get(&parts.used[0]) == Some(&Fate::Used)
        {
            return self.fail(marker, error!("the name {name:?} is taken"));
        }
        changes.added.entry(parts.used[0]).or_default().push((name, Entry::Tensor(tensor)));
        changes.removed.extend(parts.used.iter().map(|&place| (place, Fate::Used)));
        changes.removed.extend(parts.spare.iter().map(|&place| (place, Fate::Spare)));
        self.report.notes.extend(parts.assumption.map(str::to_owned));
        self.report.weights += 1;
        Ok(())
    }

    fn fail(&mut self, name: &str, failure: Error) -> Result<()> {
        if failure.kind() != ErrorKind::Refused {
            return Err(failure);
        }
        self.failures.push((name.into(), failure));
        Ok(())
    }
}

/// What the names of a weight's parts start with, how to find it, and whether it is remote.
fn marker<'a>((key, entry): (&'a Key, &Entry)) -> Option<(&'a str, (&'static str, Finder), bool)> {
    let (Key::Str(name), Entry::Tensor(tensor)) = (key, entry) else { return None };
    MARKERS.into_iter().find_map(|(ending, find)| {
        let prefix = name.strip_suffix(ending)?;
        let is_whole_word = ending.starts_with(['.', '_']) || prefix.is_empty() || prefix.ends_with('.');
        is_whole_word.then(|| (prefix, (ending, find), tensor.storage().is_remote()))
    })
}
