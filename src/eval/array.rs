//! A tensor as the interpreter holds it: tagged with the library whose rules it follows.

use std::ops::Deref;

use super::{Rules, Value};
use crate::backend::Device;
use crate::dtype::{DType, Family, Scalar};
use crate::error::{Result, bail, error};
use crate::layout::{MAX_RANK, rank_limit};
use crate::tensor::{Context, Tensor};
use crate::text;

#[derive(Clone, Debug)]
pub struct Array {
    pub tensor: Tensor,
    pub rules: Rules,
}

impl Deref for Array {
    type Target = Tensor;

    fn deref(&self) -> &Tensor {
        &self.tensor
    }
}

impl Array {
    /// A new tensor holding a number, or nested sequences of numbers and tensors.
    pub fn from_data(
        context: &mut Context,
        data: &Value,
        rules: Rules,
        dtype: Option<DType>,
        device: Device,
    ) -> Result<Self> {
        data.check_nesting()?;
        let shape = nested_shape(data)?;
        let mut flat = Flattened { rules, values: Vec::new(), dtype: None, wanted: dtype };
        flat.push(context, data, &shape)?;
        let dtype = dtype.or(flat.dtype).unwrap_or(rules.default_float());
        if dtype.family() != Family::Complex
            && dtype != DType::Bool
            && flat.dtype.is_some_and(|own| own.family() == Family::Complex)
        {
            return Err(error!("{dtype} cannot hold a complex number").with_fix("take .real, .imag or abs() of it"));
        }
        let tensor = Tensor::generate(context, device, dtype, &shape, |_, n| Ok(flat.values[n]))?;
        Ok(Self { tensor, rules })
    }

    /// Whether PyTorch takes it for a plain number.
    pub fn is_numpy_scalar(&self) -> bool {
        self.rules == Rules::NumPy && self.rank() == 0
    }

    /// The value of a tensor of one element.
    pub fn item(&self, context: &mut Context) -> Result<Scalar> {
        if self.count() != 1 {
            return Err(error!("a tensor of shape {} is not one number", text::list(self.shape()))
                .with_fix("index one element, or use .any(), .all() or .tolist()"));
        }
        context.may_read(self)?;
        self.value_at(&vec![0; self.rank()])
    }
}

/// The shape that the first item at each level suggests.
fn nested_shape(data: &Value) -> Result<Vec<usize>> {
    let (mut data, mut shape) = (data.clone(), Vec::new());
    while let Some(items) = data.as_sequence() {
        shape.push(items.len());
        let Some(first) = items.first() else { break };
        data = first.clone();
    }
    shape.extend(data.as_array().iter().flat_map(|array| array.shape()));
    if shape.len() > MAX_RANK { Err(rank_limit(shape.len())) } else { Ok(shape) }
}

struct Flattened {
    rules: Rules,
    values: Vec<Scalar>,
    dtype: Option<DType>,
    wanted: Option<DType>,
}

impl Flattened {
    /// PyTorch lets a negative int wrap round into an unsigned dtype, if its magnitude fits.
    fn check_range(&self, number: Scalar) -> Result<()> {
        let (Scalar::Int(number), Some(dtype)) = (number, self.wanted) else { return Ok(()) };
        let Some((least, most)) = dtype.integer_range().filter(|_| dtype != DType::Bool) else { return Ok(()) };
        let least = if self.rules == Rules::Torch && dtype.is_unsigned() { -most } else { least };
        if !(least..=most).contains(&number) {
            return Err(error!("{number} is out of range for {dtype}")
                .with_fix("to wrap it round, make the tensor first and then convert it"));
        }
        Ok(())
    }

    fn push(&mut self, context: &mut Context, data: &Value, shape: &[usize]) -> Result<()> {
        let dtype = match (data.as_array(), data.as_scalar(), data.as_sequence()) {
            (_, Some(number), _) if shape.is_empty() => {
                self.check_range(number)?;
                self.values.push(number);
                self.rules.dtype_of_number(number)
            }
            (_, _, Some(items)) if shape.first() == Some(&items.len()) => {
                return items.iter().try_for_each(|item| self.push(context, item, &shape[1..]));
            }
            (Some(array), ..) if array.shape() == shape => {
                context.may_read(&array)?;
                self.values.extend(array.values(&context.task)?);
                array.dtype()
            }
            (Some(_), ..) | (_, Some(_), _) | (_, _, Some(_)) => {
                bail!(
                    "the rows are ragged: shape {} where {} is expected",
                    text::list(nested_shape(data)?),
                    text::list(shape)
                )
            }
            _ if matches!(data, Value::Ellipsis) => {
                bail!("this printout was shortened with \"...\", so values are missing")
            }
            _ => bail!("a tensor holds numbers, not {}", data.type_name()),
        };
        self.dtype = Some(self.dtype.map_or(dtype, |so_far| self.rules.promote(so_far, dtype)));
        Ok(())
    }
}
