//! Assigning and deleting attributes.

use super::call::Site;
use super::collections::DictEdit;
use super::convert::FromValue;
use super::key::Name;
use super::{Key, Rules, TensorRef, Value};
use crate::error::{Result, bail, error};
use crate::layout::infer_shape;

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
