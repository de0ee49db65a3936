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

macro_rules! in_place {
    ($($name:ident)*) => { concat!($("Tensor.", stringify!($name), "_ ",)*) };
}

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[row! { spellings: in_place!(
        add sub subtract mul multiply div divide true_divide floor_divide remainder fmod pow atan2 lerp addcmul addcdiv
        abs neg negative sign floor ceil trunc round frac square sqrt rsqrt reciprocal exp exp2 expm1 log log2 log10
        log1p sin cos tan asin acos atan sinh cosh tanh sigmoid erf nan_to_num clamp clamp_min clamp_max clip
        masked_fill cumsum cumprod eq ne lt le gt ge logical_not logical_and logical_or logical_xor bitwise_not
        bitwise_and bitwise_or bitwise_xor
    ), signature: "x, *arguments, **keywords", effect: Writes,
    summary: "As the method without the underscore, but the result is written through x, so every view of it changes.",
    example: "torch.arange(4).mul_(2).add_(1)", run: |call| {
        let x = call.get::<Value>("x")?;
        let arguments = call.gathered_after(x.clone());
        let result = call_member(call, "Tensor", call.name.trim_end_matches('_'), arguments.clone())?;
        let inputs = arguments.positional[1..].iter().chain(arguments.keywords.iter().map(|(_, value)| value));
        let inputs = inputs.filter_map(Value::as_array).map(|input| Operand::from(&input.tensor)).collect_vec();
        store(call, &inputs, &result)
    } }];

/// Writes `result` through the argument `x`, and hands that back.
pub fn store(call: &mut Call, inputs: &[Operand], result: &Value) -> Result<Value> {
    let (target, result) = (call.x()?, call.convert::<Tensor>(result)?);
    call.context.transaction.bytes_copied = call.context.transaction.bytes_copied.saturating_sub(result.nbytes());
    call.math().in_place(&target, &inputs.iter().collect_vec(), |_| Ok(result))?;
    call.get("x")
}

impl Call<'_> {
    /// `first`, and then what `*arguments` and `**keywords` gathered.
    pub(super) fn gathered_after(&self, first: Value) -> Arguments {
        let mut arguments = Arguments::from([first]);
        if let Some(Value::Tuple(rest)) = self.given("arguments") {
            arguments.positional.extend(rest.iter().cloned());
        }
        arguments.keywords = self.gathered_keywords("keywords");
        arguments
    }

    /// What a `**` parameter gathered.
    pub(super) fn gathered_keywords(&self, parameter: &str) -> Vec<(String, Value)> {
        let Some(Value::Dict(keywords)) = self.given(parameter) else { return Vec::new() };
        keywords.get().iter().map(|(name, value)| (name.to_string(), value.clone())).collect()
    }
}
