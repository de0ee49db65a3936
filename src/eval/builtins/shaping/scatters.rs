//! Writes to the elements that indices or masks pick. A name without a final `_` writes to a copy in PyTorch.

use super::reshapes::flat;
use super::{index_vector, with_rank};
use crate::backend::Binary;
use crate::dtype::Scalar;
use crate::error::{Result, bail, error};
use crate::eval::builtins::Effect::{Copies, Writes};
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::rules::MemoryFormat;
use crate::eval::{Value, indexing};
use crate::layout::Layout;
use crate::tensor::{Selection, Tensor};
use crate::text;

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "Tensor.scatter_ Tensor.scatter_add_", signature: "x, dim, index, src|value", effect: Writes,
        summary: "The reverse of gather: writes, or adds, each element of src at its index along one axis.",
        example: "torch.zeros(2, 3).scatter_(1, torch.tensor([[2], [0]]), 1)", run: scatter },
    row! { spellings: "Tensor.scatter torch.scatter Tensor.scatter_add torch.scatter_add",
        signature: "x|input, dim, index, src|value", effect: Copies,
        summary: "As scatter_ and scatter_add_, into a copy.",
        example: "torch.zeros(3).scatter_add(0, torch.tensor([1, 1]), torch.ones(2))", run: scatter },
    row! { spellings: "Tensor.index_copy_ Tensor.index_add_ Tensor.index_fill_",
        signature: "x, dim, index, src|source|tensor|value, *, alpha=1", effect: Writes,
        summary: "Writes, adds to or fills the slices of one axis that a vector of indices picks.",
        example: "torch.zeros(2, 3).index_fill_(1, torch.tensor([0, 2]), 7)", run: by_slices },
    row! { spellings: "Tensor.index_copy torch.index_copy Tensor.index_add torch.index_add Tensor.index_fill torch.index_fill",
        signature: "x|input, dim, index, src|source|tensor|value, *, alpha=1", effect: Copies,
        summary: "As index_copy_, index_add_ and index_fill_, into a copy.",
        example: "torch.zeros(3).index_add(0, torch.tensor([1, 1]), torch.ones(2))", run: by_slices },
    row! { spellings: "Tensor.index_put_", signature: "x, index|indices, src|values, accumulate=False",
        effect: Writes,
        summary: "x[indices] = values; with accumulate, every value is added, even where an index repeats.",
        example: "torch.zeros(3).index_put_((torch.tensor([1, 1]),), torch.ones(2), accumulate=True)", run: index_put },
    row! { spellings: "Tensor.index_put torch.index_put",
        signature: "x|input, index|indices, src|values, accumulate=False", effect: Copies,
        summary: "As index_put_, into a copy.",
        example: "torch.zeros(3).index_put((torch.tensor([1]),), torch.ones(1))", run: index_put },
    row! { spellings: "Tensor.masked_scatter_", signature: "x, mask, src|source", effect: Writes,
        summary: "Writes the elements of a source, one after another, where a mask holds.",
        example: "torch.zeros(3).masked_scatter_(torch.tensor([True, False, True]), torch.tensor([7.0, 8.0]))",
        run: masked_scatter },
    row! { spellings: "Tensor.masked_scatter torch.masked_scatter", signature: "x|input, mask, src|source",
        effect: Copies,
        summary: "As masked_scatter_, into a copy.",
        example: "torch.zeros(2).masked_scatter(torch.tensor([False, True]), torch.ones(1))", run: masked_scatter },
    row! { spellings: "np.put ndarray.put", signature: "x|a, index|ind|indices, src|v|values", effect: Writes,
        summary: "Writes at flat indices, going round the values as often as needed.",
        example: "x = np.zeros((2, 2)); x.put([0, 3], 7); x", run: put },
    row! { spellings: "np.add.at", signature: "x|a, index|indices, src|b", effect: Writes,
        summary: "x[indices] += b, adding every value even where an index repeats.",
        example: "x = np.zeros(3); np.add.at(x, [1, 1], 1); x", run: index_put },
    row! { spellings: "np.put_along_axis", signature: "x|arr, index|indices, src|values, dim|axis", effect: Writes,
        summary: "The reverse of take_along_axis.",
        example: "x = np.zeros((2, 3)); np.put_along_axis(x, np.array([[2], [0]]), 1, 1); x", run: put_along },
];

fn is_in_place(call: &Call) -> bool {
    call.name.ends_with('_') || call.name.starts_with("put") || call.name == "at"
}

/// The tensor that is written: `x`, or a copy of it.
fn destination(call: &mut Call, format: MemoryFormat) -> Result<Tensor> {
    let x = call.target()?;
    if is_in_place(call) {
        indexing::check_write_target(call.context, &x)?;
        return Ok(x.tensor);
    }
    x.copy(call.context, x.dtype(), call.rules.copy_layout(x.layout(), format)?, "a working copy")
}

/// The argument `src`, with the dtype of `x`. PyTorch converts a number, and no tensor.
fn source(call: &mut Call, x: &Tensor) -> Result<Tensor> {
    if let Some(number) = call.get::<Value>("src")?.as_scalar() {
        return Tensor::scalar(indexing::storable(number, x.dtype(), call.rules)?, x.dtype());
    }
    let source = call.tensor_on("src", x.device())?;
    if source.dtype() != x.dtype() && !call.is_numpy() && !call.name.contains("fill") {
        return Err(error!("{} does not convert {} to {}", call.name, source.dtype(), x.dtype())
            .with_fix(format!("convert the source with .to(torch.{})", x.dtype())));
    }
    Ok(source)
}

fn store(call: &mut Call, destination: Tensor, place: &Selection, source: &Tensor) -> Result<Value> {
    let adds = call.name.contains("_add") || call.name == "at" || call.get_or("accumulate", false)?;
    let values = if adds { place.totals(call.context, source)? } else { source.clone() };
    if is_in_place(call) {
        place.write(call.context, &values)?;
        return call.written();
    }
    place.initialise(call.context, &values)?;
    call.returns_copy(destination, &format!("it writes to a copy, where {}_ writes in place", call.name))
}

fn scatter(call: &mut Call) -> Result<Value> {
    let x = destination(call, MemoryFormat::RowMajor)?;
    let (place, mut source) = (call.elements_picked(&x)?, source(call, &x)?);
    if place.base.count() == 0 {
        source = Tensor::scalar(Scalar::Int(0), x.dtype())?;
    } else if call.get::<Value>("src")?.as_scalar().is_none() {
        let (shape, whole) = (place.base.shape(), with_rank(source, 1)?);
        if whole.rank() != shape.len() || whole.shape().iter().zip(shape).any(|(has, needs)| has < needs) {
            bail!("the source, {}, must cover the indices, {}", text::list(whole.shape()), text::list(shape));
        }
        source = whole.window(Layout::new(shape, whole.layout().strides(), whole.layout().offset())?)?;
    }
    store(call, x, &place, &source)
}

fn by_slices(call: &mut Call) -> Result<Value> {
    let fills = call.name.contains("fill");
    let x = destination(call, if fills { MemoryFormat::Preserve } else { MemoryFormat::RowMajor })?;
    let index = if fills { call.index()? } else { call.index_from_start()? };
    let (place, mut source) = (call.slices_picked(&x, &index)?, source(call, &x)?);
    let needed = if fills { &[] } else { place.base.shape() };
    if source.shape() != needed && (source.rank() > 0 || needed != [1]) {
        bail!("the source must have shape {}, not {}", text::list(needed), text::list(source.shape()));
    }
    if let Some(alpha) = call.optional::<Scalar>("alpha")? {
        source = call.math().binary(Binary::Mul, source, alpha)?;
    }
    store(call, x, &place, &source)
}

fn index_put(call: &mut Call) -> Result<Value> {
    let x = destination(call, MemoryFormat::Preserve)?;
    let index = if call.name == "at" { call.get("index")? } else { Value::tuple(call.get::<Vec<Value>>("index")?) };
    let (place, source) = (indexing::selection(call.context, &call.rules.array(x.clone()), &index)?, source(call, &x)?);
    store(call, x, &place, &source)
}

fn masked_scatter(call: &mut Call) -> Result<Value> {
    let x = destination(call, MemoryFormat::RowMajor)?;
    let mask = call.rules.value(super::gathers::bool_mask(call, &x)?.broadcast_to(x.shape())?);
    let (place, source) = (indexing::selection(call.context, &call.rules.array(x.clone()), &mask)?, source(call, &x)?);
    if source.count() < place.base.count() {
        bail!("the mask picks {} elements, and the source has {}", place.base.count(), source.count());
    }
    let source = flat(call, &source)?.narrow(0, 0, place.base.count())?;
    store(call, x, &place, &source)
}

fn put(call: &mut Call) -> Result<Value> {
    let x = destination(call, MemoryFormat::Preserve)?;
    let (index, values) = (call.index()?, source(call, &x)?);
    let (index, values) = (flat(call, &index)?, flat(call, &values)?);
    if values.count() == 0 {
        return call.written();
    }
    let turns = index_vector(call, x.device(), index.count(), |n| n % values.count())?;
    let scratch = &mut call.context.unaccounted();
    let values = Selection::new(scratch, &values, &[(0, turns)], 0)?.gather(scratch, &[0])?;
    let place = Selection::flat(call.context, &x, &index)?;
    store(call, x, &place, &values)
}

fn put_along(call: &mut Call) -> Result<Value> {
    let x = destination(call, MemoryFormat::Preserve)?;
    if call.given("dim").is_none() {
        return put(call);
    }
    let ((place, _), source) = (call.elements_picked_broadcast()?, source(call, &x)?);
    store(call, x, &place, &source)
}
