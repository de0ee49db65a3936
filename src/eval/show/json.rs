//! Values as `--json` prints them. Fields may be added here, and never removed.

use serde_json::{Value as Json, json};

use crate::error::Result;
use crate::eval::{Array, Key, Value};
use crate::tensor::Context;
use crate::text;

/// One line of JSON.
pub fn json(context: &mut Context, value: &Value) -> Result<String> {
    value.check_nesting()?;
    Ok(text::escape_json(tree(context, value)?.to_string()))
}

fn tree(context: &mut Context, value: &Value) -> Result<Json> {
    Ok(match value {
        Value::None => Json::Null,
        Value::Bool(value) => json!(value),
        Value::Int(value) => serde_json::to_value(value).unwrap_or_else(|_| json!(value.to_string())),
        Value::Float(value) => float(*value),
        Value::Complex(value) => json!([float(value.re), float(value.im)]),
        Value::Str(text) => json!(**text),
        Value::Array(array) => json_fields(context, &array.get()),
        Value::Set(set) => tree(context, &Value::list(set.get().members()))?,
        _ if let Some(items) = value.as_sequence() => {
            context.task.check()?;
            items.iter().map(|item| tree(context, item)).collect::<Result<_>>()?
        }
        Value::Dict(items) => {
            let entry = |(key, item): (&Key, &Value)| Ok((key.to_string(), tree(context, item)?));
            Json::Object(items.get().iter().map(entry).collect::<Result<_>>()?)
        }
        other => json!(super::atom(other)),
    })
}

fn float(value: f64) -> Json {
    if value.is_finite() { json!(value) } else { json!(super::float(value)) }
}

/// A tensor's layout and place, without its values.
pub fn json_fields(context: &mut Context, array: &Array) -> Json {
    let map = array.address_map();
    let strided = map.strided();
    let mut fields = json!({
        "dtype": array.dtype().name(),
        "shape": array.shape(),
        "strides": strided.as_ref().map(|layout| layout.strides()),
        "offset": array.first_address(),
        "storage": context.label(array.storage()),
        "contiguous": array.is_contiguous(),
        "device": array.device().to_string(),
        "rules": array.rules.name(),
    });
    if let Some(remap) = map.nested() {
        fields["layout"] = json!(remap.layout.to_string());
    }
    let names: Vec<_> = (0..array.rank()).map(|axis| array.axis_name(axis)).collect();
    if names.iter().any(Option::is_some) {
        fields["names"] = json!(names);
    }
    if let Some(origin) = array.storage().origin.get() {
        fields["origin"] = json!(origin);
    }
    if array.device().is_simulated() {
        fields["simulated"] = json!(true);
    }
    fields
}
