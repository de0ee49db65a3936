//! Writes to the elements that indices or masks pick, in place or in a copy.

use super::reshapes::flat;
use super::{index_vector, with_rank};
use crate::backend::Binary;
use crate::dtype::Scalar;
use crate::error::{Result, bail, error};
use crate::eval::builtins::Effect::{Copies, Writes};
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::rules::MemoryFormat::{self, Preserve, RowMajor};
use crate::eval::{Value, indexing};
use crate::layout::Layout;
use crate::tensor::{Selection, Tensor};
use crate::text;

const SCATTER: &str = "x|input, dim, index, src|value";
const SLICES: &str = "x|input, dim, index, src|source|tensor|value, *, alpha=1";

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "Tensor.scatter_", signature: SCATTER, effect: Writes,
        summary: "The reverse of gather: writes each element of src at its index along one axis.",
        example: "torch.zeros(2, 3).scatter_(1, torch.tensor([[2], [0]]), 1)",
        run: |call| call.chained(|call| in_place(call, scatter)) },
    row! { spellings: "Tensor.scatter torch.scatter", signature: SCATTER, effect: Copies,
        summary: "As scatter_, into a copy.",
        example: "torch.zeros(2, 3).scatter(1, torch.tensor([[2], [0]]), 1)",
        run: |call| to_copy(call, RowMajor, scatter) },
    row! { spellings: "Tensor.scatter_add_", signature: SCATTER, effect: Writes,
        summary: "Adds each element of src at its index along one axis.",
        example: "torch.zeros(3).scatter_add_(0, torch.tensor([1, 1]), torch.ones(2))",
        run: |call| call.chained(|call| in_place(call, scatter_add)) },
    row! { spellings: "Tensor.scatter_add torch.scatter_add", signature: SCATTER, effect: Copies,
        summary: "As scatter_add_, into a copy.",
        example: "torch.zeros(3).scatter_add(0, torch.tensor([1, 1]), torch.ones(2))",
        run: |call| to_copy(call, RowMajor, scatter_add) },
    row! { spellings: "Tensor.index_copy_", signature: SLICES, effect: Writes,
        summary: "Writes the slices of one axis that a vector of indices picks.",
        example: "torch.zeros(3).index_copy_(0, torch.tensor([2, 0]), torch.ones(2))",
        run: |call| call.chained(|call| in_place(call, index_copy)) },
    row! { spellings: "Tensor.index_copy torch.index_copy", signature: SLICES, effect: Copies,
        summary: "As index_copy_, into a copy.",
        example: "torch.zeros(3).index_copy(0, torch.tensor([2, 0]), torch.ones(2))",
        run: |call| to_copy(call, RowMajor, index_copy) },
    row! { spellings: "Tensor.index_add_", signature: SLICES, effect: Writes,
        summary: "Adds to the slices of one axis that a vector of indices picks.",
        example: "torch.zeros(3).index_add_(0, torch.tensor([1, 1]), torch.ones(2))",
        run: |call| call.chained(|call| in_place(call, index_add)) },
    row! { spellings: "Tensor.index_add torch.index_add", signature: SLICES, effect: Copies,
        summary: "As index_add_, into a copy.",
        example: "torch.zeros(3).index_add(0, torch.tensor([1, 1]), torch.ones(2))",
        run: |call| to_copy(call, RowMajor, index_add) },
    row! { spellings: "Tensor.index_fill_", signature: "x|input, dim, index, src|value", effect: Writes,
        summary: "Fills the slices of one axis that a vector of indices picks.",
        example: "torch.zeros(2, 3).index_fill_(1, torch.tensor([0, 2]), 7)",
        run: |call| call.chained(|call| in_place(call, index_fill)) },
    row! { spellings: "Tensor.index_fill torch.index_fill", signature: "x|input, dim, index, src|value",
        effect: Copies,
        summary: "As index_fill_, into a copy.",
        example: "torch.zeros(2, 3).index_fill(1, torch.tensor([0, 2]), 7)",
        run: |call| to_copy(call, Preserve, index_fill) },
    row! { spellings: "Tensor.index_put_", signature: "x|input, index|indices, src|values, accumulate=False",
        effect: Writes,
        summary: "x[indices] = values; with accumulate, every value is added, even where an index repeats.",
        example: "torch.zeros(3).index_put_((torch.tensor([1, 1]),), torch.ones(2), accumulate=True)",
        run: |call| call.chained(|call| in_place(call, index_put)) },
    row! { spellings: "Tensor.index_put torch.index_put",
        signature: "x|input, index|indices, src|values, accumulate=False", effect: Copies,
        summary: "As index_put_, into a copy.",
        example: "torch.zeros(3).index_put((torch.tensor([1, 1]),), torch.ones(2), accumulate=True)",
        run: |call| to_copy(call, Preserve, index_put) },
    row! { spellings: "Tensor.masked_scatter_", signature: "x|input, mask, src|source", effect: Writes,
        summary: "Writes the elements of a source, one after another, where a mask holds.",
        example: "torch.zeros(3).masked_scatter_(torch.tensor([True, False, True]), torch.tensor([7.0, 8.0]))",
        run: |call| call.chained(|call| in_place(call, masked_scatter)) },
    row! { spellings: "Tensor.masked_scatter torch.masked_scatter", signature: "x|input, mask, src|source",
        effect: Copies,
        summary: "As masked_scatter_, into a copy.",
        example: "torch.zeros(3).masked_scatter(torch.tensor([True, False, True]), torch.tensor([7.0, 8.0]))",
        run: |call| to_copy(call, RowMajor, masked_scatter) },
    row! { spellings: "np.put ndarray.put", signature: "x|a, index|ind|indices, src|v|values", effect: Writes,
        summary: "Writes at flat indices, going round the values as often as needed.",
        example: "x = np.zeros((2, 2)); x.put([0, 3], 7); x", run: |call| in_place(call, put).map(Value::from) },
    row! { spellings: "np.add.at", signature: "x|a, index|indices, src|b", effect: Writes,
        summary: "x[indices] += b, adding every value even where an index repeats.",
        example: "x = np.zeros(3); np.add.at(x, [1, 1], 1); x", run: |call| in_place(call, add_at).map(Value::from) },
    row! { spellings: "np.put_along_axis", signature: "x|arr, index|indices, src|values, dim|axis", effect: Writes,
        summary: "The reverse of take_along_axis.",
        example: "x = np.zeros((2, 3)); np.put_along_axis(x, np.array([[2], [0]]), 1, 1); x",
        run: |call| in_place(call, put_along).map(Value::from) },
];

/// The elements to write, and their values.
type Update = (Selection, Tensor);

/// Works out an update of the tensor from the other arguments.
type Scatter = fn(&mut Call, &Tensor) -> Result<Update>;

fn in_place(call: &mut Call, scatter: Scatter) -> Result<()> {
    let x = call.target()?;
    indexing::check_write_target(call.context, &x)?;
    let (place, values) = scatter(call, &x)?;
    place.write(call.context, &values)
}

fn to_copy(call: &mut Call, format: MemoryFormat, scatter: Scatter) -> Result<Value> {
    let x = call.x()?;
    let copy = x.copy(call.context, x.dtype(), call.rules.copy_layout(x.layout(), format)?, "a working copy")?;
    let (place, values) = scatter(call, &copy)?;
    place.initialise(call.context, &values)?;
    call.returns_copy(copy, &format!("it writes to a copy, where {}_ writes in place", call.name))
}

/// The update that adds the values, all of them where an index repeats.
fn accumulated(call: &mut Call, (place, values): Update) -> Result<Update> {
    let totals = place.totals(call.context, &values)?;
    Ok((place, totals))
}

/// The argument `src`; a number takes the dtype of `x`.
fn any_source(call: &mut Call, x: &Tensor) -> Result<Tensor> {
    match call.value("src").as_scalar() {
        Some(number) => Tensor::scalar(indexing::storable(number, x.dtype(), call.rules)?, x.dtype()),
        None => call.tensor_on("src", x.device()),
    }
}

/// As [`any_source`], where PyTorch converts no tensor.
fn source(call: &mut Call, x: &Tensor) -> Result<Tensor> {
    let source = any_source(call, x)?;
    if source.dtype() != x.dtype() && !call.rules.converts_implicitly() {
        return Err(error!("{} does not convert {} to {}", call.name, source.dtype(), x.dtype())
            .with_fix(format!("convert the source with .to(torch.{})", x.dtype())));
    }
    Ok(source)
}

fn scatter(call: &mut Call, x: &Tensor) -> Result<Update> {
    let (place, mut source) = (call.elements_picked(x)?, source(call, x)?);
    if place.base.count() == 0 {
        source = Tensor::scalar(Scalar::Int(0), x.dtype())?;
    } else if call.value("src").as_scalar().is_none() {
        let (shape, whole) = (place.base.shape(), with_rank(source, 1)?);
        if whole.rank() != shape.len() || whole.shape().iter().zip(shape).any(|(has, needs)| has < needs) {
            bail!("the source, {}, must cover the indices, {}", text::list(whole.shape()), text::list(shape));
        }
        source = whole.window(Layout::new(shape, whole.layout().strides(), whole.layout().offset())?)?;
    }
    Ok((place, source))
}

fn scatter_add(call: &mut Call, x: &Tensor) -> Result<Update> {
    scatter(call, x).and_then(|update| accumulated(call, update))
}

fn check_source_shape(source: &Tensor, needed: &[usize]) -> Result<()> {
    if source.shape() != needed && (source.rank() > 0 || needed != [1]) {
        bail!("the source must have shape {}, not {}", text::list(needed), text::list(source.shape()));
    }
    Ok(())
}

fn index_copy(call: &mut Call, x: &Tensor) -> Result<Update> {
    let index = call.index_from_start()?;
    let (place, mut source) = (call.slices_picked(x, &index)?, source(call, x)?);
    check_source_shape(&source, place.base.shape())?;
    if let Some(alpha) = call.optional::<Scalar>("alpha")? {
        source = call.math().binary(Binary::Mul, source, alpha)?;
    }
    Ok((place, source))
}

fn index_add(call: &mut Call, x: &Tensor) -> Result<Update> {
    index_copy(call, x).and_then(|update| accumulated(call, update))
}

fn index_fill(call: &mut Call, x: &Tensor) -> Result<Update> {
    let (index, value) = (call.index()?, any_source(call, x)?);
    check_source_shape(&value, &[])?;
    Ok((call.slices_picked(x, &index)?, value))
}

fn subscripted(call: &mut Call, x: &Tensor, index: &Value) -> Result<Update> {
    Ok((indexing::selection(call.context, &call.rules.array(x.clone()), index)?, source(call, x)?))
}

fn index_put(call: &mut Call, x: &Tensor) -> Result<Update> {
    let index = Value::tuple(call.get::<Vec<Value>>("index")?);
    let update = subscripted(call, x, &index)?;
    if call.get("accumulate")? { accumulated(call, update) } else { Ok(update) }
}

fn add_at(call: &mut Call, x: &Tensor) -> Result<Update> {
    subscripted(call, x, &call.value("index")).and_then(|update| accumulated(call, update))
}

fn masked_scatter(call: &mut Call, x: &Tensor) -> Result<Update> {
    let mask = call.rules.value(super::gathers::bool_mask(call, x)?.broadcast_to(x.shape())?);
    let (place, source) = subscripted(call, x, &mask)?;
    if source.count() < place.base.count() {
        bail!("the mask picks {} elements, and the source has {}", place.base.count(), source.count());
    }
    let source = flat(call, &source)?.narrow(0, 0, place.base.count())?;
    Ok((place, source))
}

fn put(call: &mut Call, x: &Tensor) -> Result<Update> {
    let (index, values) = (call.index()?, source(call, x)?);
    let (index, values) = (flat(call, &index)?, flat(call, &values)?);
    // Without values, NumPy writes nothing.
    let index = index.narrow(0, 0, if values.count() == 0 { 0 } else { index.count() })?;
    let turns = index_vector(call, x.device(), index.count(), |n| n % values.count())?;
    let scratch = &mut call.context.unaccounted();
    let values = Selection::new(scratch, &values, &[(0, turns)], 0)?.gather(scratch, &[0])?;
    Ok((Selection::flat(call.context, x, &index)?, values))
}

fn put_along(call: &mut Call, x: &Tensor) -> Result<Update> {
    if call.given("dim").is_none() {
        return put(call, x);
    }
    Ok((call.elements_picked_broadcast()?.0, source(call, x)?))
}
