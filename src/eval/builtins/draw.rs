//! The linked figure of values and memory, as SVG or as text.

use std::io::Write;
use std::path::PathBuf;

use super::Effect::Acts;
use super::{Builtin, row};
use crate::error::{Result, bail, error};
use crate::eval::call::Call;
use crate::eval::{Key, Value};
use crate::tensor::Tensor;
use crate::{figure, formats, text};

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "draw", signature: "x, path=None", effect: Acts,
        summary: "Draws a tensor, or a list or dict of views, over its memory: as an SVG file, or as text without a path.",
        example: "draw(arange(50, 56).reshape(2, 3).T)", run: draw },
];

/// The most characters of an expression that serve as the name of its result.
const LONGEST_NAME: usize = 32;

fn draw(call: &mut Call) -> Result<Value> {
    let path = call.optional::<PathBuf>("path")?;
    let diagrams = figure::diagrams(&named_tensors(&call.get("x")?)?)?;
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

fn named_tensors(value: &Value) -> Result<Vec<(String, Tensor)>> {
    let named = |(key, value): (Option<&Key>, &Value)| {
        let Some(array) = value.as_array() else { bail!("draw takes tensors, not {}", value.type_name()) };
        let name = match key {
            Some(key) => key.to_string(),
            None => name_of(&array),
        };
        Ok((name, array.tensor.clone()))
    };
    match value {
        Value::Dict(items) => items.get().iter().map(|(key, value)| named((Some(key), value))).collect(),
        _ => value.parts().iter().map(|item| named((None, item))).collect(),
    }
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
