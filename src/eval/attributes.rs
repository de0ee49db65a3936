//! Reading, assigning and deleting attributes.

use super::call::{Arguments, Site};
use super::collections::DictEdit;
use super::convert::FromValue;
use super::key::Name;
use super::lookup::{member, method_owner, names_in};
use super::value::Owner;
use super::{Key, Rules, TensorRef, Value, dispatch, modules};
use crate::error::{Error, Result, bail, error};
use crate::layout::infer_shape;

/// `value.name`. A dict's keys read as attributes too, except where a method is being called.
pub fn read(site: &mut Site, value: &Value, name: &str, is_called: bool) -> Result<Value> {
    if let Value::Module(module) = *value {
        let constant = || modules::constant(module, name);
        let function = || member(module, name).map(|found| found.into_function(Owner::Module(module)));
        let found = if is_called { function().or_else(constant) } else { constant().or_else(function) };
        return found.ok_or_else(|| error!("tx has no {module}.{name}").suggesting(name, names_in(module)));
    }
    match member(method_owner(value), name) {
        Some(found) if found.row.is_property() => dispatch::call_method(site, value, found, Arguments::default()),
        method => field(value, name)
            .filter(|field| !is_called || method.is_none() || (field.is_callable() && value.as_dict().is_none()))
            .or_else(|| Some(method?.into_function(Owner::Receiver(value.clone()))))
            .ok_or_else(|| no_attribute(value, name)),
    }
}

/// Whether Python would find the attribute: a dict's keys and the other library's spellings do not count.
pub fn has_own(value: &Value, name: &str) -> bool {
    let (owner, has_field) = match value {
        Value::Module(module) => (*module, modules::constant(module, name).is_some()),
        Value::Dict(_) => ("dict", false),
        _ => (method_owner(value), field(value, name).is_some()),
    };
    has_field || member(owner, name).is_some_and(|found| !found.is_lent)
}

fn field(value: &Value, name: &str) -> Option<Value> {
    match value {
        // NumPy's flags are keys in capitals, and attributes in small letters.
        Value::Dict(items) => {
            items.with(|items| items.field(name).or_else(|| items.field(&name.to_uppercase())).cloned())
        }
        Value::Tuple(items) => items.get(items.fields.iter().position(|field| *field == name)?).cloned(),
        Value::Object(object) if let Some(attributes) = object.attributes() => attributes.get().field(name).cloned(),
        Value::Object(object) => object.fields().into_iter().find(|(field, _)| *field == name).map(|(_, value)| value),
        _ => None,
    }
}

/// What may follow a dot after this value.
pub fn attributes_of(value: &Value) -> Vec<String> {
    let fields = match value {
        Value::Module(module) => return names_in(module).map(str::to_owned).collect(),
        Value::Tuple(items) => items.fields.iter().map(|&name| name.to_owned()).collect(),
        Value::Object(object) => object.fields().into_iter().map(|(name, _)| name).collect(),
        Value::Dict(items) => items.get().keys().filter_map(|key| Some(key.as_str()?.to_owned())).collect(),
        _ => Vec::new(),
    };
    fields.into_iter().chain(names_in(method_owner(value)).map(str::to_owned)).collect()
}

fn no_attribute(value: &Value, name: &str) -> Error {
    let refusal = match value {
        Value::Function(function) => {
            return error!("{} is a function, and has no attribute {name}", function.found.name)
                .with_fix(format!("call it first: {}().{name}", function.found.name));
        }
        _ => error!("this {} has no attribute {name}", value.type_name()),
    };
    match value.as_array().map(|array| array.rules.either("torch", "np")) {
        Some(module) if member(module, name).is_some() => refusal.with_fix(format!("write {module}.{name}(x, …)")),
        _ => refusal.suggesting(name, attributes_of(value).iter().map(String::as_str)),
    }
}

/// `owner.name = value`, or `del owner.name`.
pub fn write(site: &mut Site, owner: &Value, name: &str, value: Option<Value>) -> Result<()> {
    let attributes = match (owner, &value) {
        (Value::Array(tensor), Some(value)) => return write_to_tensor(site, tensor, name, value),
        (Value::Object(object), _) => object.attributes(),
        _ => None,
    };
    let Some(attributes) = attributes else {
        bail!("the attribute {name} of this {} cannot be changed", owner.type_name())
    };
    let edit = match (value, attributes.with(|dict| dict.get_index_of(&Name(name)))) {
        (Some(value), _) => DictEdit::Set(Key::Str(name.to_owned()), value),
        (None, Some(at)) => DictEdit::Remove(at),
        (None, None) => bail!("this {} has no attribute {name}", owner.type_name()),
    };
    attributes.edit(site.runtime.heap, edit);
    Ok(())
}

fn write_to_tensor(site: &mut Site, tensor: &TensorRef, name: &str, value: &Value) -> Result<()> {
    let x = tensor.get();
    let new = match (name, value.as_array(), x.rules) {
        ("requires_grad", ..) => return Ok(()),
        ("data", Some(other), _) => {
            site.runtime.has_moved_tensors.set(true);
            other.alias("data", "the tensor takes over another's memory and layout")?
        }
        ("shape", _, Rules::Torch) => {
            return Err(error!("PyTorch's shape cannot be assigned").with_fix("bind a view: x = x.view(…)"));
        }
        // NumPy's way to insist on a view.
        ("shape", ..) => {
            let shape = infer_shape(x.shape(), &Vec::from_value(value, site.context, x.rules)?)?;
            x.reshape_view(&shape, x.rules.reshape())?
        }
        ("strides", ..) => {
            return Err(error!("strides cannot be assigned").with_fix("bind a view: x = as_strided(x, …)"));
        }
        _ => {
            return Err(error!("the attribute {name} cannot be assigned")
                .with_fix(format!("to overwrite a tensor's values, write ….{name}[...] = …")));
        }
    };
    tensor.replace(site.runtime.heap, new);
    Ok(())
}
