//! What arithmetic takes: tensors, and Python numbers, which have no dtype of their own.

use super::Math;
use crate::backend::Device;
use crate::dtype::{DType, Scalar};
use crate::error::{Result, bail, error};
use crate::eval::rules::Priority;
use crate::eval::{Array, Rules, Value};
use crate::tensor::Tensor;

#[derive(Clone)]
pub enum Operand {
    Tensor(Tensor),
    Number(Scalar),
}

impl Operand {
    pub fn as_tensor(&self) -> Option<&Tensor> {
        match self {
            Self::Tensor(tensor) => Some(tensor),
            Self::Number(_) => None,
        }
    }

    /// A number becomes a 0-d tensor of the dtype that it has on its own.
    pub fn into_tensor(self, rules: Rules) -> Result<Tensor> {
        match self {
            Self::Tensor(tensor) => Ok(tensor),
            Self::Number(number) => Tensor::scalar(number, rules.dtype_of_number(number)),
        }
    }

    pub fn dtype(&self, rules: Rules) -> DType {
        match self {
            Self::Tensor(tensor) => tensor.dtype(),
            Self::Number(number) => rules.dtype_of_number(*number),
        }
    }

    pub(super) fn priority(&self) -> Priority {
        match self {
            Self::Tensor(tensor) if tensor.rank() > 0 => Priority::HasAxes,
            Self::Tensor(_) => Priority::ZeroD,
            Self::Number(_) => Priority::Number,
        }
    }

    /// The Python int that this is, if it lies outside an integer `dtype`.
    pub(super) fn overflowing(&self, dtype: DType) -> Option<i128> {
        let (&Self::Number(Scalar::Int(number)), Some((least, most))) = (self, dtype.integer_range()) else {
            return None;
        };
        (number < least || number > most).then_some(number)
    }
}

macro_rules! operand_from {
    ($($type:ty => |$value:ident| $body:expr,)*) => {$(
        impl From<$type> for Operand {
            fn from($value: $type) -> Self {
                $body
            }
        }
    )*};
}

operand_from! {
    Tensor => |tensor| Self::Tensor(tensor),
    &Tensor => |tensor| Self::Tensor(tensor.clone()),
    &Operand => |operand| operand.clone(),
    Scalar => |number| Self::Number(number),
    f64 => |number| Self::Number(Scalar::Float(number)),
    i32 => |number| Self::Number(Scalar::Int(number.into())),
    bool => |number| Self::Number(Scalar::Bool(number)),
}

impl Math<'_> {
    /// Reads the operands of one operation. NumPy's lists become arrays on the device of the others.
    pub fn operands<const N: usize>(&mut self, values: [&Value; N]) -> Result<[Operand; N]> {
        let device =
            values.iter().find_map(|value| value.as_array()).map_or(self.context.device_for_numbers(), |x| x.device());
        let mut operands = [const { Operand::Number(Scalar::Int(0)) }; N];
        for (operand, value) in operands.iter_mut().zip(values) {
            *operand = match (value, value.as_scalar()) {
                (Value::Array(tensor), _) => match tensor.get() {
                    array if self.is_torch() && array.is_numpy_scalar() && array.device() != Device::Meta => {
                        array.item(self.context)?.into()
                    }
                    array => array.tensor.clone().into(),
                },
                (&Value::Int(number), _)
                    if self.is_torch() && !(i64::MIN.into()..=u64::MAX.into()).contains(&number) =>
                {
                    return Err(error!("{number} does not fit in 64 bits").with_fix("write it as a float"));
                }
                (_, Some(number)) => number.into(),
                (Value::List(_) | Value::Tuple(_), _) if !self.rules.takes_array_likes() => {
                    let refusal = error!("PyTorch does no arithmetic between a tensor and a {}", value.type_name());
                    return Err(refusal.with_fix("wrap it in torch.tensor(…)"));
                }
                (Value::List(_) | Value::Tuple(_), _) => {
                    Array::from_data(self.context, value, self.rules, None, device)?.tensor.into()
                }
                _ => bail!("arithmetic needs a tensor or a number, not {}", value.type_name()),
            };
        }
        Ok(operands)
    }

    /// The dtype that operands promote to.
    pub fn common_dtype(&self, operands: &[&Operand]) -> DType {
        self.rules.result_type(operands.iter().map(|operand| (operand.priority(), operand.dtype(self.rules))))
    }
}
