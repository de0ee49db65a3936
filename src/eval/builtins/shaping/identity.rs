//! A tensor as a Python object: the one that it is a view of, and changes to its own layout.

use std::sync::Arc;

use super::{axes, strided};
use crate::error::Result;
use crate::eval::builtins::Effect::{Answers, Views};
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::interpreter::Replacement;
use crate::eval::{Rules, Value};
use crate::layout::Layout;
use crate::tensor::{Step, Tensor};

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row("ndarray.base Tensor._base", "self", Answers, "The tensor that made the storage, or None if this one did.",
        "x = np.arange(6); x[::2].base is x", |call| Ok(base(call)?.map(|x| call.rules.value(x)).into())),
    row("Tensor._is_view", "x", Answers, "Whether another tensor made the storage.",
        "torch.zeros(2, 3).T._is_view()", |call| Ok(base(call)?.is_some().into())),
    row("Tensor.unsqueeze_", "x, dim", Views, "As unsqueeze, and the variables that held x now hold the result.",
        "x = torch.zeros(3); x.unsqueeze_(0); x.shape", |call| in_place(call, axes::unsqueeze)),
    row("Tensor.squeeze_", "x, *dim", Views, "As squeeze, and the variables that held x now hold the result.",
        "x = torch.zeros(1, 3); x.squeeze_(); x.shape", |call| in_place(call, axes::squeeze)),
    row("Tensor.transpose_ Tensor.swapaxes_", "x, dim0|axis0, dim1|axis1", Views,
        "As transpose, and the variables that held x now hold the result.",
        "x = torch.zeros(2, 3); x.transpose_(0, 1); x.stride()", |call| in_place(call, axes::swap)),
    row("Tensor.t_", "x", Views, "As t, and the variables that held x now hold the result.",
        "x = torch.zeros(2, 3); x.t_(); x.stride()", |call| in_place(call, axes::reversed)),
    row("Tensor.as_strided_", "x, size, stride, storage_offset=None", Views,
        "As as_strided, and the variables that held x now hold the result.",
        "x = torch.arange(4); x.as_strided_((2,), (2,)); x", |call| in_place(call, strided::as_strided)),
];

/// PyTorch does not count these as views, although they share the storage.
const FRESH_STARTS: [&str; 4] = ["from_numpy", "as_tensor", "detach", "data"];

pub(super) fn base(call: &mut Call) -> Result<Option<Tensor>> {
    let (x, rules) = (call.subject()?, call.rules);
    let starts_afresh = |step: &&Arc<Step>| rules == Rules::Torch && FRESH_STARTS.contains(&step.record.op.as_str());
    let maker = x.step().lineage().find(starts_afresh).or(x.step().lineage().last()).unwrap_or(x.step());
    // NumPy's reshape copies first, and then hands out a view of that copy.
    if let (Rules::NumPy, "reshape", [source]) = (rules, maker.record.op.as_str(), &maker.sources[..]) {
        return x.as_it_was(maker).as_strided(Layout::contiguous(source.layout.shape())?).map(Some);
    }
    let base = x.as_it_was(maker);
    Ok((!rules.array(x.clone()).is(&rules.array(base.clone()))).then_some(base))
}

fn in_place(call: &mut Call, view: fn(&mut Call) -> Result<Value>) -> Result<Value> {
    call.name = call.name.trim_end_matches('_');
    Ok(Value::object(Replacement { old: call.target()?, new: view(call)? }))
}
