//! Views that set strides outright: stretched, diagonal, windowed, or as given.

use itertools::Itertools;

use super::needs_rank;
use crate::dtype::{DType, Family};
use crate::error::{Result, bail, error};
use crate::eval::builtins::Effect::{Views, ViewsOrCopies};
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::rules::MemoryFormat;
use crate::eval::{Rules, Value, convert};
use crate::layout::{Layout, broadcast_shapes, row_major};
use crate::tensor::{Record, StepKind, Tensor};
use crate::text;

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "Tensor.expand Tensor.broadcast_to", signature: "x, *shape|size", effect: Views,
        summary: "Stretches axes of length 1, and adds leading ones, with stride 0; -1 keeps a size.",
        example: "torch.arange(3).expand(2, -1)", run: expand, counterpart: "np.broadcast_to(x, shape)" },
    row! { spellings: "*.broadcast_to", signature: "x|input|array, shape|size", effect: Views,
        summary: "Stretches to a shape with stride 0. In NumPy the view is read-only.",
        example: "np.broadcast_to(np.arange(3), (2, 3))", run: broadcast_to },
    row! { spellings: "Tensor.expand_as", signature: "x, other", effect: Views,
        summary: "Expands to the shape of another tensor.",
        example: "torch.arange(3).expand_as(torch.zeros(2, 3))", run: expand_as,
        counterpart: "np.broadcast_to(x, shape)" },
    row! { spellings: "torch.broadcast_tensors np.broadcast_arrays", signature: "*tensors", effect: Views,
        summary: "Stretches them all to one shape.",
        example: "torch.broadcast_tensors(torch.zeros(2, 1), torch.zeros(3))", run: broadcast_together },
    row! { spellings: ".diagonal *.diagonal", signature: "x|input|a, offset=0, dim1|axis1=0, dim2|axis2=1",
        effect: Views,
        summary: "Replaces two axes by a last one that walks both. In NumPy the view is read-only.",
        example: "torch.arange(9).view(3, 3).diagonal()", run: diagonal },
    row! { spellings: "Tensor.unfold", signature: "x, dimension, size, step", effect: Views,
        summary: "Windows of a size along an axis, a step apart; a new last axis walks each one.",
        example: "torch.arange(7).unfold(0, 3, 2)", run: unfold,
        counterpart: "np.lib.stride_tricks.sliding_window_view" },
    row! { spellings: "np.lib.stride_tricks.sliding_window_view",
        signature: "x, window_shape, axis=None, *, writeable=False", effect: Views,
        summary: "Every window of a shape, as a read-only view with new last axes.",
        example: "np.lib.stride_tricks.sliding_window_view(np.arange(5), 3)", run: sliding_windows },
    row! { spellings: "Tensor.as_strided torch.as_strided", signature: "x|input, size, stride, storage_offset=None",
        effect: Views,
        summary: "Any shape, strides and offset over the same storage, in elements.",
        example: "torch.arange(9).as_strided((2, 2), (3, 1), 1)", run: as_strided },
    row! { spellings: "np.lib.stride_tricks.as_strided", signature: "x, shape=None, strides=None, *, writeable=True",
        effect: Views,
        summary: "Any shape and strides, in bytes, from the first element; refused if it leaves the storage.",
        example: "np.lib.stride_tricks.as_strided(np.arange(5), (3, 3), (8, 8))", run: as_byte_strided },
    row! { spellings: "Tensor.flip torch.flip np.flip", signature: "x|input|m, *dims|axis", effect: ViewsOrCopies,
        summary: "Reverses axes: a view with negative strides in NumPy, and a copy in PyTorch.",
        example: "np.flip(np.arange(6).reshape(2, 3), 1)", run: flip },
    row! { spellings: "Tensor.fliplr *.fliplr", signature: "x|input|m", effect: ViewsOrCopies,
        summary: "Flips axis 1, left to right.", example: "np.fliplr(np.eye(2))", run: |call| flip_one(call, 1) },
    row! { spellings: "Tensor.flipud *.flipud", signature: "x|input|m", effect: ViewsOrCopies,
        summary: "Flips axis 0, up and down.", example: "np.flipud(np.eye(2))", run: |call| flip_one(call, 0) },
    row! { spellings: "Tensor.rot90 *.rot90", signature: "x|input|m, k=1, dims|axes=(0,1)", effect: ViewsOrCopies,
        summary: "Turns a plane by quarter turns: a view in NumPy, and a copy in PyTorch.",
        example: "np.rot90(np.arange(6).reshape(2, 3))", run: rotate },
    row! { spellings: ".real", signature: "self", effect: Views,
        summary: "The real part, which is every other float of the storage.",
        example: "torch.tensor([1 + 2j]).real", run: |call| part(call, false) },
    row! { spellings: ".imag", signature: "self", effect: Views,
        summary: "The imaginary part, which is every other float of the storage.",
        example: "torch.tensor([1 + 2j]).imag", run: |call| part(call, true) },
    row! { spellings: "*.real", signature: "x|input|val", effect: Views,
        summary: "The real part.", example: "np.real(np.array([1 + 2j]))", run: |call| part(call, false) },
    row! { spellings: "*.imag", signature: "x|input|val", effect: Views,
        summary: "The imaginary part.", example: "np.imag(np.array([1 + 2j]))", run: |call| part(call, true) },
    row! { spellings: "torch.view_as_real", signature: "x|input", effect: Views,
        summary: "Complex numbers as pairs of floats along a new last axis.",
        example: "torch.view_as_real(torch.tensor([1 + 2j]))",
        run: |call| call.x().and_then(|x| call.returns(as_pairs(&x)?)) },
    row! { spellings: "torch.view_as_complex", signature: "x|input", effect: Views,
        summary: "Pairs of neighbouring floats along the last axis as complex numbers.",
        example: "torch.view_as_complex(torch.ones(3, 2))", run: as_complex },
];

/// The strides of axes of length 1 address nothing, but each library has its own.
fn stretched(x: &Tensor, shape: &[usize], rules: Rules) -> Result<Tensor> {
    let mut strides = x.layout().broadcast_to(shape)?.strides().to_vec();
    for axis in (0..shape.len()).rev().filter(|&axis| shape[axis] == 1) {
        match rules {
            Rules::NumPy => strides[axis] = 0,
            Rules::Torch if x.rank() > 0 && axis < shape.len() - x.rank() => {
                strides[axis] = strides[axis + 1] * shape[axis + 1] as isize;
            }
            Rules::Torch => {}
        }
    }
    x.stretch(Layout::new(shape, &strides, x.layout().offset())?)
}

fn expanded(call: &mut Call, x: &Tensor, shape: &[usize]) -> Result<Value> {
    let view = stretched(x, shape, call.rules)?;
    let is_protected = call.rules.has_read_only_views();
    call.returns(if is_protected { view.into_read_only("NumPy protects a broadcast view") } else { view })
}

fn expand(call: &mut Call) -> Result<Value> {
    let x = call.x()?;
    let shape = sizes_kept(&x, &call.get::<Vec<_>>("shape")?)?;
    expanded(call, &x, &shape)
}

fn expand_as(call: &mut Call) -> Result<Value> {
    let (x, other) = (call.x()?, call.get::<Tensor>("other")?);
    expanded(call, &x, other.shape())
}

/// NumPy has no -1 here.
fn broadcast_to(call: &mut Call) -> Result<Value> {
    if !call.is_numpy() {
        return expand(call);
    }
    let (x, shape) = (call.x()?, call.get::<Vec<_>>("shape")?);
    expanded(call, &x, &shape)
}

/// The shape, with each -1 standing for the size that the axis has.
fn sizes_kept(x: &Tensor, wanted: &[isize]) -> Result<Vec<usize>> {
    let size = |(axis, &size): (usize, &isize)| match (size, (axis + x.rank()).checked_sub(wanted.len())) {
        (0.., _) => Ok(size as usize),
        (-1, Some(old)) => Ok(x.shape()[old]),
        (-1, None) => {
            Err(error!("-1 keeps the size of an axis, and axis {axis} is new: shapes line up from the right"))
        }
        _ => Err(error!("an axis cannot have the size {size}")),
    };
    wanted.iter().enumerate().map(size).collect()
}

fn broadcast_together(call: &mut Call) -> Result<Value> {
    let given = call.get::<Value>("tensors")?;
    let inputs: Vec<Tensor> = given.as_sequence().unwrap_or_default().iter().map(|x| call.convert(x)).try_collect()?;
    let shape = broadcast_shapes(&inputs.iter().map(Tensor::shape).collect_vec())?;
    let stretch = |x: &Tensor| if x.shape() == shape { Ok(x.clone()) } else { stretched(x, &shape, call.rules) };
    let views: Vec<_> = inputs.iter().map(stretch).try_collect()?;
    Ok(call.returns_each(views))
}

pub(super) fn library_diagonal(x: &Tensor, shift: isize, axes: [usize; 2], rules: Rules) -> Result<Tensor> {
    let view = x.diagonal(shift, axes[0], axes[1])?;
    Ok(if rules.has_read_only_views() { view.into_read_only("NumPy protects a diagonal") } else { view })
}

fn diagonal(call: &mut Call) -> Result<Value> {
    let x = call.x()?;
    needs_rank(call, &x, 2)?;
    let axes = [call.axis("dim1", &x)?, call.axis("dim2", &x)?];
    let view = library_diagonal(&x, call.get("offset")?, axes, call.rules)?;
    call.returns(view)
}

fn unfold(call: &mut Call) -> Result<Value> {
    let x = call.x()?;
    let (axis, size, step) = (call.axis_allowing_0d("dimension", &x)?, call.get("size")?, call.get("step")?);
    match x.rank() {
        0 => call.returns(x.unsqueeze(0)?.windows(0, size, step)?.select(0, 0)?),
        _ => call.returns(x.windows(axis, size, step)?),
    }
}

fn sliding_windows(call: &mut Call) -> Result<Value> {
    let (x, sizes) = (call.x()?, call.get::<Vec<usize>>("window_shape")?);
    let axes = match call.optional::<Vec<Value>>("axis")? {
        Some(axes) => call.repeatable_axes(&axes, &x)?,
        None => row_major(x.rank()),
    };
    if axes.len() != sizes.len() {
        return Err(error!(
            "window {} needs one size for each of the axes {}",
            text::tuple(&sizes),
            text::tuple(&axes)
        )
        .with_fix("axis= says which axes the window is for"));
    }
    let view = axes.into_iter().zip(sizes).try_fold(x, |x, (axis, size)| x.windows(axis, size, 1))?;
    let is_writable = call.get("writeable")?;
    call.returns(if is_writable { view } else { view.into_read_only("its windows overlap, so NumPy protects it") })
}

pub(super) fn as_strided(call: &mut Call) -> Result<Value> {
    let (x, shape, strides) = (call.x()?, call.get::<Vec<usize>>("size")?, call.get::<Vec<isize>>("stride")?);
    if !call.rules.has_negative_strides() && strides.iter().any(|&stride| stride < 0) {
        return Err(error!("PyTorch has no negative strides, and these are {}", text::tuple(&strides))
            .with_fix("wrap(…) and NumPy's as_strided take them"));
    }
    let offset = call.optional::<usize>("storage_offset")?.map_or(x.first_address(), |offset| offset as isize);
    call.returns(x.as_strided(Layout::new(&shape, &strides, offset)?)?)
}

fn as_byte_strided(call: &mut Call) -> Result<Value> {
    let x = call.x()?;
    let (shape, size) = (call.get_or("shape", x.shape().to_vec())?, x.dtype().size());
    let strides = match call.optional::<Vec<isize>>("strides")? {
        Some(strides) => Layout::from_bytes(&shape, &strides, 0, size)?.strides().to_vec(),
        None if x.is_contiguous() => Layout::contiguous(&shape)?.strides().to_vec(),
        None => x.strided()?.strides().to_vec(),
    };
    let view = x.as_strided(Layout::new(&shape, &strides, x.first_address())?)?;
    let is_writable = call.get("writeable")?;
    call.returns(if is_writable { view } else { view.into_read_only("it was made with writeable=False") })
}

fn flipped(call: &mut Call, x: &Tensor, axes: &[usize]) -> Result<Tensor> {
    let view = x.flip(axes)?;
    if call.rules.has_negative_strides() {
        return Ok(view);
    }
    let layout = call.rules.copy_layout(x.layout(), MemoryFormat::Preserve)?;
    view.copy(call.context, x.dtype(), layout, "PyTorch has no negative strides, so it copies to reverse an axis")
}

fn flip(call: &mut Call) -> Result<Value> {
    let x = call.x()?;
    let axes = match super::axes::is_left_out(call, "dims") {
        true if call.is_numpy() => row_major(x.rank()),
        true => bail!("PyTorch's flip needs the axes to reverse"),
        false => call.axes_allowing_0d("dims", &x)?.unwrap_or_default(),
    };
    flipped(call, &x, &axes).and_then(|result| call.returns(result))
}

fn flip_one(call: &mut Call, axis: usize) -> Result<Value> {
    let x = call.x()?;
    needs_rank(call, &x, axis + 1)?;
    flipped(call, &x, &[axis]).and_then(|result| call.returns(result))
}

fn rotate(call: &mut Call) -> Result<Value> {
    let x = call.x()?;
    needs_rank(call, &x, 2)?;
    let plane = call.value("dims");
    let [a, b] = convert::axes(call.context, &plane, &x, x.rank())?[..] else { bail!("a plane has two axes") };
    let result = match call.get::<isize>("k")?.rem_euclid(4) {
        1 => flipped(call, &x, &[b])?.swap_axes(a, b)?,
        2 => flipped(call, &x, &[a, b])?,
        3 => flipped(call, &x, &[a])?.swap_axes(a, b)?,
        _ if call.is_numpy() => x.alias("rot90", "whole turns change nothing")?,
        _ => x.copy(call.context, x.dtype(), Layout::contiguous(x.shape())?, "PyTorch copies even for whole turns")?,
    };
    call.returns(result)
}

fn as_pairs(x: &Tensor) -> Result<Tensor> {
    if x.dtype().family() != Family::Complex {
        bail!("only complex numbers have two parts, and the dtype is {}", x.dtype());
    }
    let layout = x.layout().insert_axis(x.rank(), 1, 1)?.with_item_size(x.dtype().size(), x.dtype().real().size())?;
    let record = Record::new(StepKind::View, "view_as_real", "a complex number is two floats side by side");
    x.view_as_dtype(x.dtype().real(), layout, record.with_origins((0..x.rank()).map(Some).chain([None])))
}

fn part(call: &mut Call, is_imaginary: bool) -> Result<Value> {
    let x = call.subject()?;
    let result = match x.dtype().family() {
        Family::Complex => {
            let part = as_pairs(&x)?.select(x.rank(), is_imaginary.into())?;
            part.alias(call.name, "the parts alternate in memory, so the strides double")?
        }
        _ if !is_imaginary => x.itself("real", "real numbers are their own real part")?,
        _ if call.is_numpy() => {
            let layout = call.rules.copy_layout(x.layout(), MemoryFormat::Any)?;
            Tensor::zeros(call.context, x.device(), x.dtype(), &layout)?
                .into_read_only("real numbers have no imaginary part")
        }
        _ => bail!("in PyTorch only complex numbers have an imaginary part, and the dtype is {}", x.dtype()),
    };
    call.returns(result)
}

fn as_complex(call: &mut Call) -> Result<Value> {
    let x = call.x()?;
    let dtype = match x.dtype() {
        DType::F32 => DType::C64,
        DType::F64 => DType::C128,
        other => {
            return Err(error!("complex numbers are made of float32 or float64, not {other}").with_fix("x.float()"));
        }
    };
    match x.layout().axes().next_back() {
        Some((2, 1)) => {}
        Some((2, stride)) => {
            return Err(error!("the two parts must be neighbours in memory, and the last axis has stride {stride}")
                .with_fix("call .contiguous() first"));
        }
        _ => bail!("the last axis must have length 2, and the shape is {}", text::list(x.shape())),
    }
    let view = x.reinterpret(dtype)?.select(x.rank() - 1, 0)?;
    call.returns(view.alias("view_as_complex", "two floats side by side are one complex number")?)
}
