//! Values as text: as Python prints them, in brief for a list or a message, and as JSON.

mod format;
mod json;
mod number;
mod tensor;

pub use format::format;
pub use json::{json, json_fields};
pub use number::{float, scalar};
pub use tensor::{layout_line, values};

use super::value::{Owner, Slice};
use super::walk::{MAX_DEPTH, too_deep};
use super::{Array, Namespace, Value};
use crate::backend::TaskHandle;
use crate::error::{Error, Result, bail};
use crate::tensor::Context;
use crate::text;

/// The width past which a printed container puts each item on a line of its own.
const LINE_WIDTH: usize = 100;
const MAX_TEXT: usize = 1 << 30;
const PREVIEWED_TEXT: usize = 64 << 10;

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
        _ => repr(context, value),
    }
}

/// Python's `repr`, on one line unless the value is a tensor. Tensors inside containers are only
/// described, so that printing a checkpoint reads none of it.
pub fn repr(context: &mut Context, value: &Value) -> Result<String> {
    if let Some(array) = value.as_array() {
        return tensor::values(context, &array);
    }
    let limit = if context.is_preview() { PREVIEWED_TEXT } else { MAX_TEXT };
    let text = Writer::new(limit, &context.task).finish(value)?;
    if text.len() > limit && context.is_preview() {
        return Err(Error::known_after_enter());
    }
    check_length(&text).map(|()| text)
}

/// As [`repr`], with long containers broken over lines, for a person to read.
pub fn pretty(context: &mut Context, value: &Value) -> Result<String> {
    if let Some(caption) = value.as_dict().and_then(|dict| dict.caption.clone()) {
        return Ok(caption.to_string());
    }
    let flat = repr(context, value)?;
    if flat.len() <= LINE_WIDTH || value.as_array().is_some() || value.check_nesting().is_err() {
        return Ok(flat);
    }
    broken(value, 0, &context.task)
}

/// At most a line, which reads no tensor's data.
pub fn brief(value: &Value) -> String {
    if let Some(array) = value.as_array() {
        return array.summary();
    }
    // Within a line, nothing can nest too deep.
    let text = Writer::new(LINE_WIDTH, &TaskHandle::default()).finish(value).unwrap_or_default();
    text::one_line(&text, LINE_WIDTH)
}

fn broken(value: &Value, indent: usize, task: &TaskHandle) -> Result<String> {
    let flat = |value: &Value| Writer::new(MAX_TEXT, task).finish(value);
    let (whole, dict, items) = (flat(value)?, value.as_dict(), value.parts());
    let entries: Vec<(String, &Value)> = match (&dict, value.as_sequence()) {
        _ if indent + whole.len() <= LINE_WIDTH => return Ok(whole),
        (Some(dict), _) => {
            dict.iter().map(|(key, item)| Ok((flat(&key.into())? + ": ", item))).collect::<Result<_>>()?
        }
        (_, Some(_)) if items.iter().any(|item| item.as_scalar().is_none()) => {
            items.iter().map(|item| (String::new(), item)).collect()
        }
        _ => return Ok(whole),
    };
    let (outer, inner) = (" ".repeat(indent), " ".repeat(indent + 2));
    let line = |(key, item): (String, &Value)| Ok(format!("{inner}{key}{},", broken(item, indent + 2, task)?));
    let lines: Vec<_> = entries.into_iter().map(line).collect::<Result<_>>()?;
    Ok(format!("{}\n{}\n{outer}{}", &whole[..1], lines.join("\n"), &whole[whole.len() - 1..]))
}

/// Writes a value's `repr`, and stops soon after the text is longer than its limit.
struct Writer<'a> {
    text: String,
    limit: usize,
    task: &'a TaskHandle,
    /// The containers around the value that is being written.
    open: Vec<Option<u64>>,
}

impl<'a> Writer<'a> {
    fn new(limit: usize, task: &'a TaskHandle) -> Self {
        Self { text: String::new(), limit, task, open: Vec::new() }
    }

    fn finish(mut self, value: &Value) -> Result<String> {
        self.value(value).map(|()| self.text)
    }

    fn value(&mut self, value: &Value) -> Result<()> {
        let named = |writer: &mut Self, (name, item): (&str, &Value)| {
            writer.text.extend([name, "="]);
            writer.value(item)
        };
        match value {
            Value::List(list) => self.items(value, ["[", "]"], list.get().iter(), Self::value),
            Value::Tuple(items) if !items.fields.is_empty() => {
                self.items(value, ["(", ")"], items.fields.iter().copied().zip(items.iter()), named)
            }
            Value::Tuple(items) => {
                self.items(value, ["(", if items.len() == 1 { ",)" } else { ")" }], items.iter(), Self::value)
            }
            Value::Dict(dict) => self.items(value, ["{", "}"], dict.get().iter(), |writer, (key, item)| {
                writer.value(&key.into())?;
                writer.text.push_str(": ");
                writer.value(item)
            }),
            Value::Set(set) => {
                let brackets = if set.get().is_empty() { ["set(", ")"] } else { ["{", "}"] };
                self.items(value, brackets, set.get().members().iter(), Self::value)
            }
            Value::Object(object) if value.as_object::<Namespace>().is_some() => {
                let fields = object.fields();
                let escaped = fields.iter().map(|(name, item)| (text::escape_controls(name), item));
                self.items(value, ["namespace(", ")"], escaped, |writer, (name, item)| named(writer, (&name, item)))
            }
            _ => {
                self.text.push_str(&atom(value));
                Ok(())
            }
        }
    }

    fn items<T>(
        &mut self,
        container: &Value,
        [open, close]: [&str; 2],
        items: impl Iterator<Item = T>,
        write: impl Fn(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        if self.open.contains(&container.object_id()) {
            self.text.extend([open, "...", close]);
            return Ok(());
        } else if self.open.len() == MAX_DEPTH {
            return Err(too_deep());
        }
        self.open.push(container.object_id());
        self.text.push_str(open);
        for (nth, item) in items.enumerate() {
            self.task.check()?;
            if self.text.len() > self.limit {
                break;
            }
            self.text.push_str(if nth > 0 { ", " } else { "" });
            write(self, item)?;
        }
        self.open.pop();
        self.text.push_str(close);
        Ok(())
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
        Value::Array(array) => described(&array.get()),
        Value::Symbol(name) => (*name).to_owned(),
        Value::Module(name) => format!("<module {name}>"),
        Value::Function(function) => match function.owner {
            Owner::Receiver(_) => format!("<method {0}: call it as .{0}(…)>", function.found.name),
            _ => format!("<function {}>", function.found.name),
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
