//! The linked figure of values and memory, as SVG or as text.

use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;

use itertools::Itertools;

use super::Effect::Acts;
use super::cute::access::selected;
use super::cute::as_tensor;
use super::{Builtin, row};
use crate::error::{Result, bail, error};
use crate::eval::call::Call;
use crate::eval::{Array, Value, convert};
use crate::figure::{Drawn, Highlight, Holders, Memory, Property, WIDEST_WRAP};
use crate::inspect::warp::{WARP, Warp};
use crate::layout::nested::{ComposedLayout, NestedLayout, Role};
use crate::tensor::{Tensor, WarpRead};
use crate::{figure, formats, text};

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "draw cute.print_layout",
        signature: "x, path=None, *, color=None, label=None, highlight=None, vector=1, threads=None, wrap=None, memory=None, dtype=None",
        effect: Acts,
        summary: "Draws a tensor or a layout, or a list or dict of them, with its memory: as an SVG file, or as text without a path.",
        example: "draw(arange(50, 56).reshape(2, 3).T)", run: draw },
];

/// The most characters of an expression that serve as the name of its result.
const LONGEST_NAME: usize = 32;

const MOST_HIGHLIGHTED: usize = 1 << 16;

const PROPERTIES: [(&str, Property); 6] = [
    ("address", Property::Address),
    ("value", Property::Value),
    ("bank", Property::Bank),
    ("thread", Property::Thread),
    ("index", Property::Index),
    ("none", Property::Nothing),
];

fn draw(call: &mut Call) -> Result<Value> {
    let (path, given) = (call.optional::<PathBuf>("path")?, call.value("x"));
    let named = match given.as_dict() {
        Some(items) => items.iter().map(|(key, value)| (Some(key.to_string()), value.clone())).collect_vec(),
        None => given.parts().iter().map(|value| (None, value.clone())).collect(),
    };
    figure::check_count(named.len())?;
    let drawn: Vec<_> = named.into_iter().map(|(name, value)| drawn(call, name, &value)).try_collect()?;
    let (shows_memory, wrap) = (call.optional::<bool>("memory")?, call.optional::<usize>("wrap")?);
    let memory = match (shows_memory, wrap) {
        (Some(false), _) => Memory::Hidden,
        (_, Some(wrap @ 1..=WIDEST_WRAP)) => Memory::Wrapped(wrap),
        (_, Some(wrap)) => bail!("a row of memory holds 1 to {WIDEST_WRAP} cells, not {wrap}"),
        (None, None) if drawn.iter().all(|drawn| drawn.tensor.is_layout() && drawn.threads.is_some()) => Memory::Hidden,
        _ => Memory::Fitting,
    };
    let diagrams = figure::diagrams(&drawn, memory)?;
    match path.as_deref() {
        None => figure::to_text(&diagrams).iter().for_each(|line| call.runtime.print(line)),
        Some(path) if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("svg")) => {
            formats::write_atomically(path, |out| Ok(out.write_all(figure::to_svg(&diagrams).as_bytes())?))?;
        }
        Some(path) => {
            let error = error!("draw writes SVG, and {} does not end in .svg", path.display());
            return Err(error.with_fix("use a path such as \"figure.svg\", or leave it out to print the figure"));
        }
    }
    Ok(Value::None)
}

fn drawn(call: &mut Call, name: Option<String>, value: &Value) -> Result<Drawn> {
    let Some(shown) = value.shown_as() else { bail!("draw takes layouts and tensors, not {}", value.type_name()) };
    let mut x = as_tensor(call, value)?;
    let mut threads = call.optional::<ComposedLayout>("threads")?;
    // A thread-value layout that knows its tile is drawn as that tile.
    if let (Some(tile), None) = (shown.fragment_tile(), &threads) {
        let tile = NestedLayout::column_major(&tile.iter().map(|&size| size as isize).collect())?;
        x.tensor = Tensor::of_layout(tile.into(), Role::Layout, x.dtype(), x.step().record.clone(), &[])?;
        threads = Some(shown.nested()?.layout);
    }
    let highlight = call.given("highlight").map(|index| highlight(call, &x, &index)).transpose()?;
    let [colour, label] = match () {
        () if threads.is_some() => [Property::Thread, Property::Thread],
        () => [
            if x.is_swizzled() { Property::Bank } else { Property::Address },
            if x.has_data() { Property::Value } else { Property::Address },
        ],
    };
    let [colour, label] =
        [property(call, "color", &x)?.unwrap_or(colour), property(call, "label", &x)?.unwrap_or(label)];
    for property in [&colour, &label] {
        match property {
            Property::Thread if threads.is_none() && highlight.is_none() => {
                return Err(error!("nothing says which thread has which element")
                    .with_fix("give threads= a thread-value layout, or highlight= the index that a warp reads"));
            }
            Property::Value if !x.has_data() => {
                bail!("there are no values to draw: a layout or a meta tensor has none")
            }
            _ => {}
        }
    }
    Ok(Drawn {
        name: name.unwrap_or_else(|| name_of(&shown)),
        threads: threads.map(|threads| Holders::new(&threads, x.shape())).transpose()?,
        tensor: x.tensor,
        colour,
        label,
        highlight,
    })
}

/// A word, an axis or a tensor of labels.
fn property(call: &mut Call, parameter: &str, x: &Array) -> Result<Option<Property>> {
    let Some(given) = call.given(parameter) else { return Ok(None) };
    let is_axis = |name: &str| (0..x.rank()).any(|axis| x.axis_name(axis) == Some(name));
    Ok(Some(match &given {
        Value::Bool(false) => Property::Nothing,
        Value::Str(word) if !is_axis(word) => {
            let known = PROPERTIES.into_iter().find(|(known, _)| *known == &**word);
            let words = PROPERTIES.map(|(word, _)| format!("{word:?}")).join(", ");
            known.ok_or_else(|| error!("{parameter} is {words}, an axis or a tensor of labels, not {word:?}"))?.1
        }
        Value::Str(_) | Value::Int(_) => Property::Axis(convert::axis(call.context, &given, x, x.rank())?),
        _ => {
            let labels = call.get::<Tensor>(parameter)?.broadcast_to(x.shape());
            Property::Labels(labels.map_err(|refusal| refusal.about(format_args!("the labels for {parameter}")))?)
        }
    }))
}

fn highlight(call: &mut Call, x: &Array, index: &Value) -> Result<Highlight> {
    let (elements, vector) = (selected(call.context, x, index, MOST_HIGHLIGHTED + 1)?, call.get("vector")?);
    if elements.len() > MOST_HIGHLIGHTED {
        bail!("highlight picks more than the limit of {MOST_HIGHLIGHTED} elements");
    }
    let read = WarpRead { tensor: x.tensor.clone(), elements, vector };
    let warp = Warp::making(&read)?;
    let mut elements = HashMap::new();
    for (thread, element) in read.elements_read() {
        elements.entry(element).or_insert(thread);
    }
    Ok(Highlight { elements, warp: (1..=WARP).contains(&read.elements.len()).then_some(warp) })
}

/// The tensor's variable, or else the chain of calls that made it from one: `x.T[1:]`.
fn name_of(tensor: &Tensor) -> String {
    let (mut step, mut chain) = (tensor.step(), String::new());
    loop {
        let title = step.title();
        match (step.name.get(), step.sources.first()) {
            (None, Some(source)) if title.starts_with(['.', '[']) && chain.len() < LONGEST_NAME => {
                chain.insert_str(0, title);
                step = source;
            }
            (name, _) => return text::one_line(&format!("{}{chain}", name.map_or(title, |name| name)), LONGEST_NAME),
        }
    }
}

#[cfg(test)]
mod tests;
