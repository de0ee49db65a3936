//! Axis names. They follow each axis through the steps that keep it.

use std::fmt;
use std::sync::Arc;

use itertools::Itertools;

use super::{Context, Record, Relation, StepKind, Tensor};
use crate::error::{Result, bail, error};
use crate::text;

/// Empty, or one entry per axis.
#[derive(Clone, Default)]
pub struct Names(Vec<Option<Arc<str>>>);

impl Names {
    pub fn following(&self, origins: &[Option<usize>]) -> Self {
        if self.0.is_empty() {
            return Self::default();
        }
        Self(origins.iter().map(|origin| self.0[(*origin)?].clone()).collect())
    }
}

#[derive(Clone, Copy)]
struct AxisLabel<'a> {
    axis: usize,
    name: Option<&'a str>,
}

impl fmt::Display for AxisLabel<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name {
            Some(name) => f.pad(&format!("{} ({name})", self.axis)),
            None => self.axis.fmt(f),
        }
    }
}

impl Tensor {
    pub(crate) fn axis_name(&self, axis: usize) -> Option<&str> {
        self.names.0.get(axis)?.as_deref()
    }

    /// `1`, or `1 (seq)` if the axis has a name.
    pub(crate) fn axis_label(&self, axis: usize) -> impl fmt::Display + Copy {
        AxisLabel { axis, name: self.axis_name(axis) }
    }

    pub(crate) fn with_names(&self, names: &[Option<&str>]) -> Result<Self> {
        if names.len() != self.rank() {
            let (given, shape) = (names.iter().map(|name| name.unwrap_or("None")).join(" "), text::list(self.shape()));
            return Err(error!("shape {shape} takes one name for each axis, and got {}: {given}", names.len())
                .with_fix("give a letter each, as in \"NCHW\", or words between spaces, as in \"batch seq dim\""));
        }
        if let Some(name) = names.iter().flatten().duplicates().next() {
            bail!("two axes cannot both be named {name:?}");
        }
        let named = self.alias("named", "only the names of the axes change")?;
        Ok(Self { names: Names(names.iter().map(|name| name.map(Arc::from)).collect()), ..named })
    }

    /// The axes that `text` names: one name, names between spaces, or a letter each (`NHWC`).
    pub(crate) fn axes_named(&self, text: &str) -> Result<Vec<usize>> {
        let find = |name: &str| (0..self.rank()).find(|&axis| self.axis_name(axis) == Some(name));
        let by_letter = || text.chars().map(|letter| find(&letter.to_string())).collect::<Option<Vec<_>>>();
        let words = text.split([' ', ',']).filter(|word| !word.is_empty());
        words.map(|word| find(word).ok_or(word)).try_collect().or_else(|word| {
            by_letter().ok_or_else(|| match self.names.0.iter().flatten().join(" ") {
                names if names.is_empty() => error!("no axis is named {word:?}: this tensor's axes have no names")
                    .with_fix("name them first, as in x.named(\"batch seq dim\")"),
                names => error!("no axis is named {word:?}; the names are {names}").suggesting(word, names.split(' ')),
            })
        })
    }

    /// Takes over the names of the axes that this result's record says it continues.
    pub(super) fn named_after(self, source: &Self) -> Self {
        Self { names: source.names.following(&self.step.record.origins), ..self }
    }

    /// Takes each axis's name from the first input that has one there, counting from the right.
    /// Axes are paired by place and never by name, so names that disagree get a note.
    pub(super) fn named_after_any(self, context: &mut Context, inputs: &[&Self]) -> Self {
        if inputs.iter().all(|input| input.names.0.is_empty()) {
            return self;
        }
        let mut names = Vec::new();
        for (axis, from_end) in (0..self.rank()).rev().enumerate() {
            let mut given = inputs.iter().filter_map(|input| input.names.0.iter().rev().nth(from_end)?.clone());
            let name = given.next();
            if let Some((name, other)) = name.as_ref().and_then(|name| Some((name, given.find(|it| it != name)?))) {
                context.note(format!("axis {axis} is {name} in one input and {other} in another: axes pair by place"));
            }
            names.push(name.filter(|name| !names.iter().flatten().contains(name)));
        }
        Self { names: Names(names), ..self }
    }

    /// The same view, as a step of its own.
    pub(crate) fn alias(&self, op: &str, reason: &str) -> Result<Self> {
        self.related(Relation::View, op, reason)
    }

    /// A step that changes nothing, where the library hands back the tensor itself.
    pub(crate) fn itself(&self, op: &str, reason: &str) -> Result<Self> {
        self.related(Relation::Itself, op, reason)
    }

    /// A step that changes nothing but, perhaps, which object the tensor is.
    pub(crate) fn related(&self, relation: Relation, op: &str, reason: &str) -> Result<Self> {
        let record = Record { relation, ..Record::new(StepKind::View, op, reason.to_owned()) };
        self.view(self.layout.clone(), record.keeping_axes(self.rank()))
    }
}
