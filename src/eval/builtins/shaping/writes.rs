//! Writes of one value, or of a whole tensor, through a view.

use super::needs_rank;
use crate::dtype::{DType, Scalar};
use crate::error::{Result, bail};
use crate::eval::builtins::Effect::Writes;
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::{Value, indexing};
use crate::layout::Layout;
use crate::tensor::{Record, StepKind, Tensor};
use crate::text;

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "Tensor.fill_ nn.init.constant_", signature: "x|tensor, value|val", effect: Writes,
        summary: "Writes one number to every element.",
        example: "x = torch.zeros(2, 3); x[:, 1].fill_(7); x", run: |call| call.chained(fill),
        counterpart: ".fill(value)" },
    row! { spellings: "ndarray.fill", signature: "x, value", effect: Writes,
        summary: "Writes one number to every element.",
        example: "x = np.zeros((2, 3)); x[:, 1].fill(7); x", run: |call| fill(call).map(Value::from),
        counterpart: ".fill_(value)" },
    row! { spellings: "Tensor.zero_ nn.init.zeros_", signature: "x|tensor", effect: Writes,
        summary: "Writes zero to every element.",
        example: "x = torch.ones(2, 3); x[0].zero_(); x",
        run: |call| call.chained(|call| fill_with(call, Scalar::Int(0))), counterpart: ".fill(0)" },
    row! { spellings: "nn.init.ones_", signature: "x|tensor", effect: Writes,
        summary: "Writes one to every element.",
        example: "nn.init.ones_(torch.zeros(2))", run: |call| call.chained(|call| fill_with(call, Scalar::Int(1))) },
    row! { spellings: "Tensor.fill_diagonal_", signature: "x|a, value|fill_value|val", effect: Writes,
        summary: "Writes to the elements whose indices are all equal.",
        example: "torch.zeros(3, 3).fill_diagonal_(5)", run: |call| call.chained(fill_diagonal),
        counterpart: "np.fill_diagonal" },
    row! { spellings: "np.fill_diagonal", signature: "x|a, value|fill_value|val", effect: Writes,
        summary: "Writes to the elements whose indices are all equal.",
        example: "x = np.zeros((3, 3)); np.fill_diagonal(x, 5); x", run: |call| fill_diagonal(call).map(Value::from),
        counterpart: ".fill_diagonal_(value)" },
    row! { spellings: "Tensor.copy_", signature: "x, src|other, non_blocking=False", effect: Writes,
        summary: "Writes another tensor's values, whatever its layout, dtype and device.",
        example: "torch.zeros(2, 3).T.copy_(torch.arange(2))", run: |call| call.chained(copy_into),
        counterpart: "x[...] = source" },
    row! { spellings: "np.copyto", signature: "x|dst, src, casting=\"same_kind\", where=None", effect: Writes,
        summary: "Writes another array's values, everywhere or where a mask holds.",
        example: "x = np.zeros(3); np.copyto(x, 7, where=[True, False, True]); x",
        run: |call| copy_where(call).map(Value::from) },
];

impl Call<'_> {
    /// Writes, and gives back the tensor, as PyTorch's methods do. NumPy's writes give `None`.
    pub(super) fn chained(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<Value> {
        write(self).map(|()| self.value("x"))
    }
}

fn fill_with(call: &mut Call, number: Scalar) -> Result<()> {
    call.target().and_then(|target| indexing::fill(call.context, &target, number))
}

fn fill(call: &mut Call) -> Result<()> {
    match call.value("value") {
        Value::Array(value) if value.get().rank() > 0 => {
            bail!("{} takes one number or a 0-d tensor, not shape {}", call.name, text::list(value.get().shape()))
        }
        value @ Value::Array(_) => {
            call.target().and_then(|x| indexing::write(call.context, &x, &Value::Ellipsis, &value))
        }
        _ => call.get("value").and_then(|number| fill_with(call, number)),
    }
}

fn fill_diagonal(call: &mut Call) -> Result<()> {
    let (x, value) = (call.x()?, call.get("value")?);
    needs_rank(call, &x, 2)?;
    if x.rank() > 2 && x.shape().iter().any(|&size| size != x.shape()[0]) {
        bail!("past two axes the sizes must be equal, and the shape is {}", text::list(x.shape()));
    }
    let stride = x.layout().strides().iter().sum();
    let layout = Layout::new(&[x.shape()[0].min(x.shape()[1])], &[stride], x.layout().offset())?;
    let diagonal = x.view(layout, Record::new(StepKind::View, "diagonal", "one stride walks every axis"))?;
    indexing::write(call.context, &call.rules.array(diagonal), &Value::Ellipsis, &value)
}

fn copy_into(call: &mut Call) -> Result<()> {
    let (target, may_return_early) = (call.target()?, call.get("non_blocking")?);
    let source = match call.get::<Value>("src")?.as_scalar() {
        Some(number) => Tensor::scalar(number, target.dtype())?,
        None => call.get("src")?,
    };
    indexing::check_write_target(call.context, &target)?;
    indexing::check_write_source(call.context, &target, &source)?;
    call.context.non_blocking(may_return_early, |context| target.write(context, &source))
}

fn copy_where(call: &mut Call) -> Result<()> {
    let (target, given) = (call.target()?, call.get::<Value>("src")?);
    let [_, operand] = call.math().operands([&target.clone().into(), &given])?;
    let dtype = match operand.as_tensor() {
        Some(source) => source.dtype(),
        None => call.math().common_dtype(&[&(&target.tensor).into(), &operand]),
    };
    super::casts::check_casting(call, dtype, target.dtype())?;
    if call.given("where").is_none() {
        return indexing::write(call.context, &target, &Value::Ellipsis, &given);
    }
    let mask = call.tensor_on("where", target.device())?.converted(call.context, DType::Bool)?;
    let mask = call.rules.value(mask.broadcast_to(target.shape())?);
    let source = call.rules.array(operand.into_tensor(call.rules)?.broadcast_to(target.shape())?);
    let picked = indexing::read(&mut call.context.unaccounted(), &source, &mask)?;
    indexing::write(call.context, &target, &mask, &picked.into())
}
