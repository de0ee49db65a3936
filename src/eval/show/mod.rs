//! Values as text: as Python prints them, in brief for a list or a message, and as JSON.

mod format;
mod json;
mod number;
mod tensor;

use itertools::Itertools;

pub use format::format;
pub use json::{json, json_fields};
pub use number::{float, scalar};
pub use tensor::{layout_line, values};

use super::value::{Owner, Slice};
use super::{Array, Value, sequence};
use crate::error::{Result, bail};
use crate::tensor::Context;
use crate::text;

/// The width past which a printed container puts each item on a line of its own.
const LINE_WIDTH: usize = 100;
const MAX_TEXT: usize = 1 << 30;

pub fn check_length(text: &str) -> Result<()> {
    if text.len() > MAX_TEXT {
        bail!("a text of {} is past the limit of {}", text::bytes(text.len()), text::bytes(MAX_TEXT));
    }
    Ok(())
}

/// Python's `str`.
pub fn text(context: &mut Context, value: &Value) -> Result<String> {
    match value {
        Value::Str(text) => Ok(text.to_string()),
        Value::Array(array) => tensor::values(context, array),
        _ => repr(context, value),
    }
}

/// Python's `repr`, on one line unless the value is a tensor. Tensors inside containers are only
/// described, so that printing a checkpoint reads none of it.
pub fn repr(context: &mut Context, value: &Value) -> Result<String> {
    if let Value::Array(array) = value {
        return tensor::values(context, array);
    }
    sequence::afford(context, value.total_items() / 2)?;
    let mut text = String::new();
    write(&mut text, value, MAX_TEXT);
    check_length(&text).map(|()| text)
}

/// As [`repr`], with long containers broken over lines, for a person to read.
pub fn pretty(context: &mut Context, value: &Value) -> Result<String> {
    if let Value::Dict(items) = value
        && let Some(caption) = &items.caption
    {
        return Ok(caption.to_string());
    }
    let flat = repr(context, value)?;
    Ok(if flat.len() <= LINE_WIDTH || value.as_array().is_some() { flat } else { broken(value, 0) })
}

/// At most a line, which reads no tensor's data.
pub fn brief(value: &Value) -> String {
    if let Value::Array(array) = value {
        return array.summary();
    }
    let mut text = String::new();
    write(&mut text, value, LINE_WIDTH);
    text::one_line(&text, LINE_WIDTH)
}

fn broken(value: &Value, indent: usize) -> String {
    let mut flat = String::new();
    write(&mut flat, value, MAX_TEXT);
    let (brackets, items): (_, Vec<(String, &Value)>) = match value {
        _ if indent + flat.len() <= LINE_WIDTH => return flat,
        Value::Dict(items) => ("{}", items.iter().map(|(key, item)| (brief_key(key), item)).collect()),
        Value::Tuple(items) | Value::List(items) if items.iter().any(|item| item.as_scalar().is_none()) => {
            let brackets = if matches!(value, Value::List(_)) { "[]" } else { "()" };
            (brackets, items.iter().map(|item| (String::new(), item)).collect())
        }
        _ => return flat,
    };
    let (outer, inner) = (" ".repeat(indent), " ".repeat(indent + 2));
    let mut lines = items.into_iter().map(|(key, item)| format!("{inner}{key}{},", broken(item, indent + 2)));
    format!("{}\n{}\n{outer}{}", &brackets[..1], lines.join("\n"), &brackets[1..])
}

fn brief_key(key: &super::Key) -> String {
    let mut text = String::new();
    write(&mut text, &key.into(), MAX_TEXT);
    text + ": "
}

/// Appends a value's `repr`, and stops soon after `text` is longer than `limit`.
fn write(text: &mut String, value: &Value, limit: usize) {
    let mut items = |open: &str, items: &mut dyn Iterator<Item = (String, &Value)>, close: &str| {
        text.push_str(open);
        for (nth, (label, item)) in items.enumerate() {
            if text.len() > limit {
                break;
            }
            text.extend([if nth > 0 { ", " } else { "" }, &label]);
            write(text, item, limit);
        }
        text.push_str(close);
    };
    match value {
        Value::List(list) => items("[", &mut list.iter().map(|item| (String::new(), item)), "]"),
        Value::Dict(dict) => items("{", &mut dict.iter().map(|(key, item)| (brief_key(key), item)), "}"),
        Value::Tuple(tuple) => {
            let label = |nth: usize| tuple.fields.get(nth).map(|field| format!("{field}=")).unwrap_or_default();
            let close = if tuple.len() == 1 { ",)" } else { ")" };
            items("(", &mut tuple.iter().enumerate().map(|(nth, item)| (label(nth), item)), close);
        }
        _ => text.push_str(&atom(value)),
    }
}

fn atom(value: &Value) -> String {
    match value {
        Value::None => "None".to_owned(),
        Value::Ellipsis => "...".to_owned(),
        Value::Str(text) => quoted(text),
        Value::Slice(Slice { start, stop, step }) => {
            format!("slice({})", [start, stop, step].map(|bound| atom(&(*bound).into())).join(", "))
        }
        Value::DType(dtype) => dtype.to_string(),
        Value::Device(device) => device.to_string(),
        Value::Array(array) => described(array),
        Value::Symbol(name) => (*name).to_owned(),
        Value::Module(name) => format!("<module {name}>"),
        Value::Function(function) => match function.owner {
            Owner::Receiver(_) => format!("<method {0}: call it as .{0}(…)>", function.name),
            _ => format!("<function {}>", function.name),
        },
        Value::Object(object) => text::escape_lines(&object.describe()).into_owned(),
        _ => value.as_scalar().map(|number| scalar(number, None)).unwrap_or_default(),
    }
}

fn described(array: &Array) -> String {
    format!("<{} on {}>", array.summary(), array.device().labelled())
}

/// A string as Python would read it back, with nothing in it that can steer a terminal.
pub fn quoted(text: &str) -> String {
    let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    let mut out = String::from(quote);
    for letter in text.chars() {
        match letter {
            '\n' | '\r' | '\t' | '\\' => out.extend(letter.escape_default()),
            _ if letter == quote => out.extend(['\\', quote]),
            _ if !text::steers(letter) => out.push(letter),
            '\0'..='\u{ff}' => out.push_str(&format!("\\x{:02x}", u32::from(letter))),
            _ => out.push_str(&format!("\\u{:04x}", u32::from(letter))),
        }
    }
    out.push(quote);
    out
}
