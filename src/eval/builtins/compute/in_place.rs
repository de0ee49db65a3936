//! PyTorch's methods that end in an underscore: the method without it, stored in the receiver.

use itertools::Itertools;

use crate::error::Result;
use crate::eval::Value;
use crate::eval::arithmetic::Operand;
use crate::eval::builtins::Effect::Writes;
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::{Arguments, Call};
use crate::eval::dispatch::call_member;
use crate::tensor::Tensor;

/// A row for each method. Its example applies it to the tensor, with the arguments, that head its group.
macro_rules! in_place {
    ($($tensor:literal $arguments:literal: $($method:ident)*;)*) => {
        &[$($(row! {
            spellings: concat!("Tensor.", stringify!($method), "_"), signature: "x, *arguments, **keywords", effect: Writes,
            summary: "As the method without the underscore, but the result is written through x, so every view of it changes.",
            example: concat!("torch.tensor(", $tensor, ").", stringify!($method), "_(", $arguments, ")"),
            run: |call| in_place(call, stringify!($method))
        },)*)*]
    };
}

pub const ROWS: &[Builtin] = in_place! {
    "[1.0, 2.0, 5.0]" "2": add sub subtract mul multiply div divide true_divide floor_divide remainder fmod pow
        clamp clamp_min clamp_max clip eq ne lt le gt ge;
    "[0.25, 0.75]" "": abs neg negative sign floor ceil trunc round frac square sqrt rsqrt reciprocal exp exp2 expm1
        log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh sigmoid erf nan_to_num;
    "[1.0, 2.0]" "torch.tensor([3.0, 0.0])": atan2 logical_and logical_or logical_xor;
    "[1.0, 2.0]" "torch.tensor([3.0, 5.0]), torch.tensor(0.5)": lerp addcmul addcdiv;
    "[1.0, 2.0]" "torch.tensor([True, False]), 7": masked_fill;
    "[2, 3, 4]" "0": cumsum cumprod;
    "[0, 3]" "": logical_not bitwise_not;
    "[1, 2, 3]" "2": bitwise_and bitwise_or bitwise_xor;
};

fn in_place(call: &mut Call, method: &str) -> Result<Value> {
    let arguments = call.gathered_after(call.value("x"));
    let result = call_member(call, "Tensor", method, arguments.clone())?;
    let inputs = arguments.positional[1..].iter().chain(arguments.keywords.iter().map(|(_, value)| value));
    let inputs = inputs.filter_map(Value::as_array).map(|input| Operand::from(&input.tensor)).collect_vec();
    store(call, &inputs, &result)
}

/// Writes `result` through the argument `x`, and returns it.
pub fn store(call: &mut Call, inputs: &[Operand], result: &Value) -> Result<Value> {
    let (target, result) = (call.x()?, call.convert::<Tensor>(result)?);
    call.context.transaction.bytes_copied = call.context.transaction.bytes_copied.saturating_sub(result.nbytes());
    call.math().in_place(&target, &inputs.iter().collect_vec(), |_| Ok(result))?;
    call.get("x")
}

impl Call<'_> {
    /// `first`, and then what `*arguments` and `**keywords` gathered.
    pub fn gathered_after(&self, first: Value) -> Arguments {
        let mut arguments = Arguments::from([first]);
        if let Some(Value::Tuple(rest)) = self.given("arguments") {
            arguments.positional.extend(rest.iter().cloned());
        }
        arguments.keywords = self.gathered_keywords("keywords");
        arguments
    }

    /// What a `**` parameter gathered.
    pub fn gathered_keywords(&self, parameter: &str) -> Vec<(String, Value)> {
        let Some(Value::Dict(keywords)) = self.given(parameter) else { return Vec::new() };
        keywords.get().iter().map(|(name, value)| (name.to_string(), value.clone())).collect()
    }
}
