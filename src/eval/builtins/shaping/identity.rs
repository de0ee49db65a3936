//! A tensor as a Python object: the one that it is a view of, and changes to its own layout.

use super::{axes, strided};
use crate::error::Result;
use crate::eval::builtins::Effect::{Answers, Views};
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::{Rules, Value};
use crate::layout::Layout;
use crate::tensor::{Step, StepKind, Tensor};

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "ndarray.base Tensor._base", signature: "self", effect: Answers,
        summary: "The tensor that made the storage, or None if this one did.",
        example: "x = np.arange(6); x[::2].base is x", run: |call| Ok(base(call)?.into()) },
    row! { spellings: "Tensor._is_view", signature: "x", effect: Answers,
        summary: "Whether another tensor made the storage.",
        example: "torch.zeros(2, 3).T._is_view()", run: |call| Ok(base(call)?.is_some().into()) },
    row! { spellings: "Tensor.unsqueeze_", signature: "x, dim", effect: Views,
        summary: "As unsqueeze, but x itself takes the new layout.",
        example: "x = torch.zeros(3); x.unsqueeze_(0); x.shape", run: |call| in_place(call, axes::unsqueeze) },
    row! { spellings: "Tensor.squeeze_", signature: "x, *dim", effect: Views,
        summary: "As squeeze, but x itself takes the new layout.",
        example: "x = torch.zeros(1, 3); x.squeeze_(); x.shape", run: |call| in_place(call, axes::squeeze) },
    row! { spellings: "Tensor.transpose_ Tensor.swapaxes_", signature: "x, dim0|axis0, dim1|axis1", effect: Views,
        summary: "As transpose, but x itself takes the new layout.",
        example: "x = torch.zeros(2, 3); x.transpose_(0, 1); x.stride()", run: |call| in_place(call, axes::swap) },
    row! { spellings: "Tensor.t_", signature: "x", effect: Views,
        summary: "As t, but x itself takes the new layout.",
        example: "x = torch.zeros(2, 3); x.t_(); x.stride()", run: |call| in_place(call, axes::transpose_matrix) },
    row! { spellings: "Tensor.as_strided_", signature: "x, size, stride, storage_offset=None", effect: Views,
        summary: "As as_strided, but x itself takes the new layout.",
        example: "x = torch.arange(4); x.as_strided_((2,), (2,)); x", run: |call| in_place(call, strided::as_strided) },
];

pub(super) fn base(call: &mut Call) -> Result<Option<Value>> {
    let Some(Value::Array(x)) = call.given("self").or(call.given("x")) else { return Ok(None) };
    let base = x.base();
    let root = base.as_ref().unwrap_or(&x).get();
    // NumPy's reshape copies first, and then hands out a view of that copy.
    if let (Rules::NumPy, StepKind::Copy, "reshape", [source]) =
        (call.rules, root.step().record.kind, root.step().record.op.as_str(), &root.step().sources[..])
    {
        return root.as_strided(Layout::contiguous(source.layout.shape())?).map(|copy| Some(call.rules.value(copy)));
    }
    Ok(base.map(Value::Array))
}

fn in_place(call: &mut Call, view: fn(&mut Call) -> Result<Value>) -> Result<Value> {
    let (x, mark) = (call.get::<Value>("x")?, Step::mark());
    let new = view(call)?;
    let mut new = call.convert::<Tensor>(&new)?;
    new.fold_steps(mark, call.name);
    if let Value::Array(tensor) = &x {
        tensor.replace(call.runtime.heap, new);
    }
    Ok(x)
}
