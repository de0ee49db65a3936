//! A container with the real weights in the place of their quantised parts.

use std::collections::HashMap;

use super::loading::Origin;
use super::{Key, Rules, Value};
use crate::error::Result;
use crate::formats::dequantize::{self, Surroundings};
use crate::formats::{self, Entry};
use crate::tensor::Context;
use crate::text;

pub struct Dequantized {
    pub value: Value,
    /// How many weights were found. With none, the value is the container itself.
    pub weights: usize,
    /// The entries that were taken out and that no weight reads, such as the scales of activations, by dotted name.
    pub spare: Vec<(String, Value)>,
}

/// What is not understood stays as it is stored, and the context gets a note.
pub fn dequantize(context: &mut Context, container: &Value) -> Result<Dequantized> {
    let mut has_codes = false;
    container.for_each_array(&mut |array| has_codes |= dequantize::may_be_codes(array));
    if !has_codes {
        return Ok(Dequantized { value: container.clone(), weights: 0, spare: Vec::new() });
    }
    container.check_nesting()?;
    let (origin, mut root) = (container.origin(), outline(container));
    let surroundings = origin.as_ref().map(|origin| Surroundings::new(&origin.path, &origin.nodes));
    let report = context.task.lend(|| dequantize::dequantize(&mut root, &surroundings.unwrap_or_default()))?;
    let subject = origin.as_ref().map(|origin| format!("{}: ", text::path(&origin.path))).unwrap_or_default();
    report.notes.iter().for_each(|note| context.note(format!("{subject}{}", text::escape_controls(note))));
    let value = match (report.weights, origin) {
        (0, _) => container.clone(),
        (_, Some(origin)) => restored(root, Some(container)).with_origin(Origin::clone(&origin)),
        (_, None) => restored(root, Some(container)),
    };
    let spare = report.spare.into_iter().map(|(name, entry)| (name, restored(entry, None))).collect();
    Ok(Dequantized { value, weights: report.weights, spare })
}

/// As much of a value as tells its quantisation.
fn outline(value: &Value) -> Entry {
    match value {
        Value::Dict(dict) => Entry::Dict(dict.get().iter().map(|(key, value)| (key.into(), outline(value))).collect()),
        Value::Tuple(items) => Entry::Tuple(items.iter().map(outline).collect()),
        Value::List(items) => Entry::List(items.get().iter().map(outline).collect()),
        Value::Array(array) => Entry::Tensor(array.get().tensor.clone()),
        Value::Str(text) => Entry::Str(text.to_string()),
        Value::None => Entry::None,
        _ => value.as_scalar().map_or_else(|| Entry::opaque(value.type_name(), None), Entry::Scalar),
    }
}

/// An outline as a value again. Whatever has stayed in its place is the object that it was in `before`.
fn restored(entry: Entry, before: Option<&Value>) -> Value {
    let items = |items: Vec<Entry>| {
        let before = before.and_then(Value::as_sequence);
        let item = move |(index, item)| restored(item, before.as_ref().and_then(|before| before.get(index)));
        items.into_iter().enumerate().map(item)
    };
    match (entry, before) {
        (Entry::Dict(dict), _) => {
            let before = before.and_then(Value::as_dict);
            let pairs = before.iter().flat_map(|before| before.iter());
            let before: HashMap<formats::Key, (&Key, &Value)> = pairs.map(|pair| (pair.0.into(), pair)).collect();
            Value::dict(dict.into_iter().map(|(key, entry)| match before.get(&key) {
                Some(&(key, value)) => (key.clone(), restored(entry, Some(value))),
                None => (key.into(), restored(entry, None)),
            }))
        }
        (Entry::List(list), _) => Value::list(items(list)),
        (Entry::Tuple(tuple), _) => Value::tuple(items(tuple)),
        (Entry::Tensor(tensor), _) => match before.and_then(|value| Some((value, value.as_array()?))) {
            Some((value, array)) if array.shares_storage(&tensor) => value.clone(),
            _ => Rules::Torch.value(tensor),
        },
        (_, Some(value)) => value.clone(),
        (Entry::Scalar(number), None) => number.into(),
        (Entry::Str(text), None) => text.into(),
        _ => Value::None,
    }
}
