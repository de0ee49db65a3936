//! What stands between the commas of a subscript.

use std::sync::Arc;

use crate::backend::Device;
use crate::dtype::{DType, Family};
use crate::error::{Result, bail, error};
use crate::eval::value::Slice;
use crate::eval::{Array, Items, Rules, Value};
use crate::tensor::{Context, Tensor};

pub enum Item {
    Int(i128),
    Slice(Slice),
    NewAxis,
    Ellipsis,
    /// `True` or `False`: a new axis of length 1 or 0.
    Flag(bool),
    Indices(Tensor),
    Mask(Tensor),
}

/// The values that a subscript holds, one for each item.
pub fn values(index: &Value, rules: Rules) -> Arc<Items> {
    let is_number = |value: &Value| value.as_scalar().is_some();
    // PyTorch still reads a short list as a tuple, unless it holds only numbers.
    let is_tuple = |items: &Arc<Items>| {
        matches!(index, Value::Tuple(_)) || (rules == Rules::Torch && items.len() < 32 && !items.iter().all(is_number))
    };
    index.as_sequence().filter(is_tuple).unwrap_or_else(|| Arc::new(vec![index.clone()].into()))
}

impl Item {
    pub fn new(context: &mut Context, value: &Value, rules: Rules) -> Result<Self> {
        Ok(match value {
            Value::Int(index) => Self::Int(*index),
            Value::Bool(flag) => Self::Flag(*flag),
            Value::Slice(slice) => Self::Slice(*slice),
            Value::None => Self::NewAxis,
            Value::Ellipsis => Self::Ellipsis,
            Value::Array(array) => Self::from_tensor(context, &array.get(), rules)?,
            Value::List(_) | Value::Tuple(_) => {
                let mut list = Array::from_data(context, value, rules, None, Device::Cpu)?;
                if list.count() == 0 {
                    list = Array::from_data(context, value, rules, Some(DType::I64), Device::Cpu)?;
                }
                Self::from_tensor(context, &list, rules)?
            }
            Value::Float(_) => {
                return Err(error!("an index must be an int, not a float")
                    .with_fix("/ always gives a float; // divides ints, and int(…) converts"));
            }
            _ => bail!("a tensor is indexed by ints, slices, None, ..., lists or tensors, not {}", value.type_name()),
        })
    }

    fn from_tensor(context: &mut Context, index: &Array, rules: Rules) -> Result<Self> {
        let dtype = index.dtype();
        let is_byte_mask = rules == Rules::Torch && dtype == DType::U8;
        if dtype.family() > Family::Integer {
            return Err(error!("indices must be integers or bools, not {dtype}").with_fix(rules.index_conversion()));
        }
        if is_byte_mask {
            context.note("PyTorch reads a uint8 index as a mask; .long() makes it indices");
        }
        Ok(match (dtype == DType::Bool || is_byte_mask, index.rank()) {
            (true, 0) => Self::Flag(index.item(context)?.is_nonzero()),
            (true, _) => Self::Mask(index.tensor.clone()),
            (false, 0) => Self::Int(index.item(context)?.as_integer().unwrap_or_default()),
            _ if rules == Rules::Torch && !matches!(dtype, DType::I64 | DType::I32) => {
                return Err(
                    error!("PyTorch takes int64 or int32 indices, not {dtype}").with_fix("convert them with .long()")
                );
            }
            _ => Self::Indices(index.tensor.clone()),
        })
    }

    /// How many axes of the indexed tensor it stands for, `...` apart.
    pub fn axes(&self) -> usize {
        match self {
            Self::Int(_) | Self::Slice(_) | Self::Indices(_) => 1,
            Self::Mask(mask) => mask.rank(),
            Self::NewAxis | Self::Ellipsis | Self::Flag(_) => 0,
        }
    }

    /// Whether it picks elements in a way that strides cannot describe.
    pub fn picks(&self) -> bool {
        matches!(self, Self::Flag(_) | Self::Indices(_) | Self::Mask(_))
    }
}
