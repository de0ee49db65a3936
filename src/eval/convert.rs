//! Reading a value as the Rust type that a builtin wants.

use std::path::PathBuf;
use std::sync::Arc;

use itertools::Itertools;

use super::value::Owner;
use super::{Array, Items, Key, Rules, Value};
use crate::backend::{self, Device};
use crate::dtype::{DType, Family, Scalar};
use crate::error::{Error, Result, bail, error};
use crate::layout::MAX_RANK;
use crate::tensor::{Context, Tensor};
use crate::text;

pub trait FromValue: Sized {
    /// Whether a vector of integers can stand for a sequence of these.
    const IS_INTEGER: bool = false;

    fn from_value(value: &Value, context: &mut Context, rules: Rules) -> Result<Self>;
}

fn expected(what: &str, value: &Value) -> Error {
    error!("expected {what}, not {}", value.type_name())
}

impl FromValue for Value {
    fn from_value(value: &Value, _: &mut Context, _: Rules) -> Result<Self> {
        Ok(value.clone())
    }
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: &Value, context: &mut Context, rules: Rules) -> Result<Self> {
        (!matches!(value, Value::None)).then(|| T::from_value(value, context, rules)).transpose()
    }
}

/// A Python number, or a tensor of one element.
impl FromValue for Scalar {
    fn from_value(value: &Value, context: &mut Context, _: Rules) -> Result<Self> {
        match value {
            Value::Array(array) => array.get().item(context),
            _ => value.as_scalar().ok_or_else(|| expected("a number", value)),
        }
    }
}

impl FromValue for f64 {
    fn from_value(value: &Value, context: &mut Context, rules: Rules) -> Result<Self> {
        match Scalar::from_value(value, context, rules)? {
            Scalar::Complex(_) => Err(expected("a real number", value)),
            real => Ok(real.to_f64()),
        }
    }
}

impl FromValue for i128 {
    fn from_value(value: &Value, context: &mut Context, _: Rules) -> Result<Self> {
        integer(context, value)
    }
}

impl FromValue for isize {
    const IS_INTEGER: bool = true;

    fn from_value(value: &Value, context: &mut Context, _: Rules) -> Result<Self> {
        let number = integer(context, value)?;
        // Leaving out the least value lets every caller negate.
        Self::try_from(number)
            .ok()
            .filter(|&number| number != Self::MIN)
            .ok_or_else(|| error!("{number} does not fit in 64 bits"))
    }
}

impl FromValue for usize {
    const IS_INTEGER: bool = true;

    fn from_value(value: &Value, context: &mut Context, rules: Rules) -> Result<Self> {
        let number = isize::from_value(value, context, rules)?;
        Self::try_from(number).map_err(|_| error!("expected a size or a count, and {number} is negative"))
    }
}

/// Python's truth.
impl FromValue for bool {
    fn from_value(value: &Value, context: &mut Context, _: Rules) -> Result<Self> {
        Ok(match value {
            Value::None => false,
            Value::Str(text) => !text.is_empty(),
            Value::Tuple(items) => !items.is_empty(),
            Value::List(items) => !items.get().is_empty(),
            Value::Dict(items) | Value::Set(items) => !items.get().is_empty(),
            Value::Array(array) => array.get().item(context)?.is_nonzero(),
            Value::Object(object) => object.items().is_none_or(|items| !items.is_empty()),
            _ => value.as_scalar().is_none_or(Scalar::is_nonzero),
        })
    }
}

impl FromValue for String {
    fn from_value(value: &Value, _: &mut Context, _: Rules) -> Result<Self> {
        match value {
            Value::Str(text) => Ok(text.to_string()),
            _ => Err(expected("a string", value)),
        }
    }
}

impl FromValue for PathBuf {
    fn from_value(value: &Value, context: &mut Context, rules: Rules) -> Result<Self> {
        typed_path(&String::from_value(value, context, rules)?)
    }
}

/// A leading `~` is the home folder, as at a shell's prompt.
pub fn typed_path(typed: &str) -> Result<PathBuf> {
    if typed.is_empty() {
        bail!("the path is empty");
    }
    let in_home = typed.strip_prefix("~/").and_then(|rest| Some(dirs::home_dir()?.join(rest)));
    Ok(in_home.unwrap_or_else(|| typed.into()))
}

impl FromValue for Key {
    fn from_value(value: &Value, _: &mut Context, _: Rules) -> Result<Self> {
        Self::new(value)
    }
}

/// A sequence, or one item alone. A sequence that is the only item of another
/// stands for it, so that a `*shape` parameter reads `f(2, 3)` and `f((2, 3))` alike.
impl<T: FromValue> FromValue for Vec<T> {
    fn from_value(value: &Value, context: &mut Context, rules: Rules) -> Result<Self> {
        let listed = if T::IS_INTEGER { listed(context, value)? } else { None };
        spread(listed.as_ref().unwrap_or(value)).iter().map(|item| T::from_value(item, context, rules)).collect()
    }
}

/// The numbers of a vector that is given as a shape, strides or axes.
fn listed(context: &mut Context, value: &Value) -> Result<Option<Value>> {
    match &spread(value)[..] {
        [only] if let Some(vector) = only.as_array().filter(|x| x.rank() == 1 && x.count() <= MAX_RANK) => {
            context.may_read(&vector)?;
            Ok(Some(Value::list(vector.values(&context.task)?)))
        }
        _ => Ok(None),
    }
}

fn spread(value: &Value) -> Arc<Items> {
    let items = value.parts();
    if let [only] = &items[..] { only.parts() } else { items }
}

/// A tensor; numbers and nested sequences become one.
impl FromValue for Tensor {
    fn from_value(value: &Value, context: &mut Context, rules: Rules) -> Result<Self> {
        Ok(Array::from_value(value, context, rules)?.tensor)
    }
}

impl FromValue for Array {
    fn from_value(value: &Value, context: &mut Context, rules: Rules) -> Result<Self> {
        match value {
            Value::Array(array) => Ok(Self::clone(&array.get())),
            _ if value.as_scalar().is_some() || value.as_sequence().is_some() => {
                Self::from_data(context, value, rules, None, context.device_for_numbers())
            }
            _ => Err(expected("a tensor", value)),
        }
    }
}

impl FromValue for DType {
    fn from_value(value: &Value, _: &mut Context, rules: Rules) -> Result<Self> {
        let python_type = |name: &str| match name {
            "bool" => Some(Self::Bool),
            "int" => Some(Self::I64),
            "float" => Some(Self::F64),
            "complex" => Some(Self::C128),
            _ => None,
        };
        match value {
            Value::DType(dtype) => Ok(*dtype),
            Value::Str(text) => python_type(text).map_or_else(|| dtype_from_text(text, rules), Ok),
            Value::Function(function) if matches!(function.owner, Owner::Bare) => {
                python_type(function.found.name).ok_or_else(|| expected("a dtype", value))
            }
            _ => Err(expected("a dtype", value)),
        }
    }
}

/// A dtype by the long or the short name that tx shows.
pub fn dtype_named(name: &str) -> Option<DType> {
    DType::ALL.into_iter().find(|dtype| dtype.name() == name || dtype.short_name() == name)
}

fn dtype_from_text(text: &str, rules: Rules) -> Result<DType> {
    let as_numpy_code = DType::from_type_code(text.strip_prefix(['<', '=', '|']).unwrap_or(text));
    let as_name = dtype_named(text.strip_prefix("torch.").unwrap_or(text));
    match (text, as_name, as_numpy_code) {
        ("u8" | "i8" | "f16", Some(bits), _) if rules == Rules::Torch => {
            Err(error!("{text:?} is ambiguous: tx counts bits, and NumPy counts bytes")
                .with_fix(format!("write {bits}")))
        }
        ("f16", ..) => {
            Err(error!("in NumPy \"f16\" is a float of 16 bytes, which tx lacks").with_fix("write float16 for 16 bits"))
        }
        (_, _, Some(dtype)) | (_, Some(dtype), _) => Ok(dtype),
        _ if text.starts_with('>') => Err(error!("tx keeps tensors in native byte order, and {text:?} is big-endian")
            .with_fix("use the little-endian dtype and .byteswap()")),
        _ => Err(error!("{text:?} is no dtype").suggesting(text, DType::ALL.map(DType::name))),
    }
}

impl FromValue for Device {
    fn from_value(value: &Value, context: &mut Context, _: Rules) -> Result<Self> {
        let device = device(context, value)?;
        // A preview never reaches the driver, and can still foresee this refusal.
        if let Self::Cuda(index) = device {
            backend::expect_gpu(index)?;
        }
        Ok(device)
    }
}

/// The device that a value names, whether or not this machine has it.
pub fn device(context: &mut Context, value: &Value) -> Result<Device> {
    match value {
        Value::Device(device) => Ok(*device),
        Value::Int(index) => device_named(context, &format!("cuda:{index}")),
        Value::Str(text) => device_named(context, text),
        _ => Err(expected("a device", value)),
    }
}

pub fn device_named(context: &mut Context, text: &str) -> Result<Device> {
    let (kind, index) = text.split_once(':').map_or((text, Ok(0)), |(kind, index)| (kind, index.parse()));
    match (kind, index) {
        ("cpu", Ok(0)) => Ok(Device::Cpu),
        ("meta", Ok(0)) => Ok(Device::Meta),
        ("cuda", Ok(index)) => Ok(Device::Cuda(index)),
        ("sim", Ok(index)) => Ok(Device::Sim(index)),
        ("gpu", Ok(0)) => {
            let found = if context.is_preview() { backend::expect_gpu(0) } else { backend::gpu_count().map(drop) };
            let Err(why) = found else { return Ok(Device::Cuda(0)) };
            context.note(format!("\"gpu\" is the simulated sim:0 here ({})", why.message()));
            Ok(Device::Sim(0))
        }
        _ => Err(error!("{text:?} is no device").with_fix("the devices are cpu, cuda:N, sim:N, gpu and meta")),
    }
}

/// An int, a bool, or an integer tensor of one element.
pub fn integer(context: &mut Context, value: &Value) -> Result<i128> {
    let number = match value.as_array() {
        Some(array) if array.dtype().family() <= Family::Integer => Some(array.item(context)?),
        _ => value.as_scalar(),
    };
    number.and_then(Scalar::as_integer).ok_or_else(|| match value {
        Value::Float(_) => {
            expected("an int", value).with_fix("/ always gives a float; // divides ints, and int(…) converts")
        }
        _ => expected("an int", value),
    })
}

/// One of `rank` axes: counted from the end if negative, or one of `x`'s names.
pub fn axis(context: &mut Context, value: &Value, x: &Tensor, rank: usize) -> Result<usize> {
    if let Value::Str(name) = value {
        return x.axes_named(name)?.into_iter().exactly_one().map_err(|_| error!("{name:?} does not name one axis"));
    }
    let (number, count) = (integer(context, value)?, rank as i128);
    if !(-count..count).contains(&number) {
        let choices =
            if rank == 0 { "it has none".to_owned() } else { format!("it may be {} to {}", -count, count - 1) };
        bail!("axis {number} is out of range for shape {}: {choices}", text::list(x.shape()));
    }
    Ok(number.rem_euclid(count) as usize)
}

/// Distinct axes, each as for [`axis`]; a string may name several.
pub fn axes(context: &mut Context, value: &Value, x: &Tensor, rank: usize) -> Result<Vec<usize>> {
    let mut axes = Vec::new();
    let listed = listed(context, value)?;
    for item in spread(listed.as_ref().unwrap_or(value)).iter() {
        match item {
            Value::Str(names) if names.trim_matches([' ', ',']).is_empty() => bail!("{names:?} names no axis"),
            Value::Str(names) => axes.extend(x.axes_named(names)?),
            _ => axes.push(axis(context, item, x, rank)?),
        }
    }
    match axes.iter().duplicates().next() {
        Some(repeated) => bail!("axis {repeated} is given twice"),
        None => Ok(axes),
    }
}

/// One of a slice's three numbers.
pub fn slice_bound(context: &mut Context, value: &Value) -> Result<Option<isize>> {
    const LIMIT: i128 = isize::MAX as i128;
    match value {
        Value::None => Ok(None),
        _ => Ok(Some(integer(context, value)?.clamp(-LIMIT, LIMIT) as isize)),
    }
}
