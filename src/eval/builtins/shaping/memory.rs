//! Where a tensor's bytes are, and other ways to read them.

use crate::dtype::DType;
use crate::error::{Result, bail, error};
use crate::eval::builtins::Effect::{Answers, Copies, Views};
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::rules::MemoryFormat;
use crate::eval::{Object, Value};
use crate::layout::Layout;
use crate::tensor::{Record, StepKind, Tensor};
use crate::text;

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: ".nbytes", signature: "self", effect: Answers,
        summary: "Elements × item size, whatever the strides.",
        example: "torch.zeros(2, 3).nbytes", run: |call| Ok(call.subject()?.nbytes().into()) },
    row! { spellings: ".span", signature: "self", effect: Answers,
        summary: "The lowest byte of the storage that it can touch, and the one past the highest.",
        example: "torch.zeros(4, 4)[1:3, ::2].span",
        run: |call| call.subject().map(|x| Value::tuple([x.span().start, x.span().end])) },
    row! { spellings: ".address", signature: "x, *index", effect: Answers,
        summary: "The byte of the storage at which an element starts.",
        example: "torch.zeros(4, 4).T.address(1, 2)", run: address },
    row! { spellings: "Tensor.data_ptr", signature: "x", effect: Answers,
        summary: "A stand-in for the first element's address: equal, and apart, exactly as real ones are.",
        example: "x = torch.zeros(4); x[1:].data_ptr() - x.data_ptr()",
        run: |call| call.x().map(|x| pointer(&x, first_byte(&x))) },
    row! { spellings: ".bytes", signature: "x", effect: Views,
        summary: "The whole storage, as uint8.",
        example: "torch.ones(2).bytes()",
        run: |call| call.x().and_then(|x| call.returns(x.whole_storage(DType::U8)?)) },
    row! { spellings: "Tensor.storage", signature: "x", effect: Views,
        summary: "The whole storage, with the dtype of x.",
        example: "torch.arange(6)[2:4].storage()",
        run: |call| call.x().and_then(|x| call.returns(x.whole_storage(x.dtype())?)) },
    row! { spellings: "Tensor.untyped_storage", signature: "x", effect: Answers,
        summary: "The storage itself, to ask for its data_ptr() or nbytes().",
        example: "torch.zeros(4)[:1].untyped_storage()", run: |call| Ok(Value::object(UntypedStorage(call.x()?))) },
    row! { spellings: "UntypedStorage.data_ptr", signature: "storage", effect: Answers,
        summary: "A stand-in for the address of its first byte.",
        example: "torch.zeros(4).untyped_storage().data_ptr()", run: |call| Ok(pointer(&stored(call)?, 0)) },
    row! { spellings: "UntypedStorage.nbytes UntypedStorage.size", signature: "storage", effect: Answers,
        summary: "Its size in bytes.",
        example: "torch.zeros(4)[:1].untyped_storage().nbytes()",
        run: |call| Ok(stored(call)?.storage().len().into()) },
    row! { spellings: "wrap", signature: "x|buffer, dtype, shape, byte_strides=None, byte_offset=0", effect: Views,
        summary: "A view over another tensor's bytes, counted from its first element.",
        example: "wrap(torch.zeros(32, dtype=uint8), float32, (2, 3), (16, 4))", run: wrap },
    row! { spellings: "np.frombuffer", signature: "x|buffer, dtype=float64, count=-1, offset=0", effect: Views,
        summary: "A vector over the bytes of a contiguous array.",
        example: "np.frombuffer(np.arange(2), np.uint8)", run: from_buffer },
    row! { spellings: "torch.frombuffer", signature: "x|buffer, *, dtype, count=-1, offset=0", effect: Views,
        summary: "A vector over the bytes of a contiguous tensor or array.",
        example: "torch.frombuffer(np.arange(2), dtype=torch.int32)", run: from_buffer },
    row! { spellings: "np.ndarray",
        signature: "shape, dtype=float64, x|buffer=None, offset=0, strides=None, order=\"C\"", effect: Views,
        summary: "An array with strides in bytes over a contiguous buffer, or without one over new memory.",
        example: "np.ndarray((2, 2), np.int64, np.arange(6), 8, (24, 8))", run: over_buffer },
    row! { spellings: "ndarray.tobytes", signature: "x, order=\"C\"", effect: Copies,
        summary: "A copy of the elements' bytes, as a uint8 vector.",
        example: "np.arange(2, dtype=np.int16).tobytes()", run: to_bytes },
    row! { spellings: "np.lib.array_utils.byte_bounds", signature: "x|a", effect: Answers,
        summary: "As span, in the stand-in addresses that data_ptr gives.",
        example: "low, high = np.lib.array_utils.byte_bounds(np.zeros(4)[::2]); high - low",
        run: |call| call.x().map(|x| Value::tuple([x.span().start, x.span().end].map(|byte| pointer(&x, byte)))) },
    row! { spellings: "ndarray.ctypes", signature: "self", effect: Answers,
        summary: "Its data is a stand-in for the first element's address.",
        example: "x = np.zeros(4); x[1:].ctypes.data - x.ctypes.data",
        run: |call| call.subject().map(|x| Value::record([("data", pointer(&x, first_byte(&x)))])) },
    row! { spellings: "ndarray.__array_interface__", signature: "self", effect: Answers,
        summary: "The address, strides, typestr and shape, as NumPy exports them.",
        example: "np.zeros((2, 3)).T.__array_interface__[\"strides\"]", run: interface },
    row! { spellings: "image", signature: "x, channels=None", effect: Views,
        summary: "x, which is height × width × channels, as a GRAY, RGB, BGR, RGBA or BGRA picture.",
        example: "image(torch.zeros(4, 6, 3, dtype=uint8), \"RGB\")", run: image },
    row! { spellings: "same_layout", signature: "a, b", effect: Answers,
        summary: "Whether shapes, strides and dtypes are equal.",
        example: "same_layout(torch.zeros(2, 3), torch.zeros(3, 2).T)", run: same_layout },
    row! { spellings: "overlaps np.shares_memory", signature: "a, b", effect: Answers,
        summary: "Whether some byte belongs to both; None if that is too costly to decide.",
        example: "x = torch.arange(8); overlaps(x[::2], x[1::2])",
        run: |call| Ok(call.get::<Tensor>("a")?.overlaps(&call.get("b")?).into()) },
    row! { spellings: "np.may_share_memory", signature: "a, b", effect: Answers,
        summary: "Whether the spans of two arrays meet, even if their elements do not.",
        example: "x = np.arange(8); np.may_share_memory(x[::2], x[1::2])", run: spans_meet },
    row! { spellings: "Tensor.is_set_to", signature: "a, b|tensor", effect: Answers,
        summary: "Whether both have one storage, offset, shape and strides.",
        example: "x = torch.zeros(2); x.is_set_to(x[:])", run: is_set_to },
];

struct UntypedStorage(Tensor);

impl Object for UntypedStorage {
    fn type_name(&self) -> &'static str {
        "UntypedStorage"
    }

    fn describe(&self) -> String {
        format!("a storage of {} on {}", text::bytes(self.0.storage().len()), self.0.device())
    }
}

fn stored(call: &mut Call) -> Result<Tensor> {
    let value = call.get::<Value>("storage")?;
    let storage = value.as_object::<UntypedStorage>().ok_or_else(|| error!("{} is no storage", value.type_name()))?;
    Ok(storage.0.clone())
}

fn first_byte(x: &Tensor) -> isize {
    x.first_address() * x.dtype().size() as isize
}

/// Each storage starts at a multiple of 256 TiB of its own.
fn pointer(x: &Tensor, byte: isize) -> Value {
    Value::Int((i128::from(x.storage().id()) << 48) + byte as i128)
}

fn address(call: &mut Call) -> Result<Value> {
    let x = call.x()?;
    let index = super::properties::full_index(&x, &call.get_or("index", Vec::new())?)?;
    Ok((x.address_of(x.layout().position(&index)) * x.dtype().size() as isize).into())
}

fn over_bytes(x: &Tensor, dtype: DType, shape: &[usize], strides: Option<&[isize]>, skip: isize) -> Result<Tensor> {
    let packed = Layout::contiguous(shape)?.byte_strides(dtype.size());
    let offset = first_byte(x).saturating_add(skip);
    let layout = Layout::from_bytes(shape, strides.unwrap_or(&packed), offset, dtype.size())?;
    let record = Record::new(StepKind::View, "wrap", format!("the same bytes from byte {offset} on, read as {dtype}"));
    x.view_of_storage(dtype, layout, record)
}

fn wrap(call: &mut Call) -> Result<Value> {
    let (x, shape, strides) = (call.x()?, call.get::<Vec<_>>("shape")?, call.optional::<Vec<_>>("byte_strides")?);
    let view = over_bytes(&x, call.get("dtype")?, &shape, strides.as_deref(), call.get("byte_offset")?)?;
    call.returns(view)
}

fn buffer(call: &mut Call) -> Result<Tensor> {
    let x = call.x()?;
    if !x.is_contiguous() {
        return Err(error!("a buffer must be contiguous, and the strides are {}", text::list(x.strided()?.strides()))
            .with_fix("x.bytes() is the whole storage"));
    }
    Ok(x)
}

fn over_buffer(call: &mut Call) -> Result<Value> {
    let (shape, dtype) = (call.get::<Vec<usize>>("shape")?, call.get::<DType>("dtype")?);
    let order = call.get::<MemoryFormat>("order")?.order(shape.len())?;
    let layout = match call.optional::<Vec<isize>>("strides")? {
        Some(strides) => Layout::from_bytes(&shape, &strides, 0, dtype.size())?,
        None => Layout::dense(&shape, &order)?,
    };
    if call.given("x").is_none() {
        let device = call.context.default_device();
        return Tensor::zeros(call.context, device, dtype, &layout).and_then(|result| call.returns(result));
    }
    let (x, strides) = (buffer(call)?, layout.byte_strides(dtype.size()));
    let view = over_bytes(&x, dtype, &shape, Some(&strides), call.get("offset")?)?;
    let (span, room) = (view.span(), x.span());
    if view.count() > 0 && (span.start < room.start || span.end > room.end) {
        let (start, end) = (span.start - room.start, span.end - room.start);
        bail!("the layout leaves its buffer: it spans bytes {start} to {end}, and the buffer has {}", room.len());
    }
    call.returns(view)
}

fn to_bytes(call: &mut Call) -> Result<Value> {
    let x = call.x()?;
    let order = call.get::<MemoryFormat>("order")?.settled_for(x.layout()).order(x.rank())?;
    let reason = "bytes are written in index order, whatever the strides";
    let copy = x.copy(call.context, x.dtype(), Layout::dense(x.shape(), &order)?, reason)?;
    call.returns(copy.whole_storage(DType::U8)?)
}

fn interface(call: &mut Call) -> Result<Value> {
    let x = call.subject()?;
    let layout = x.strided()?;
    let strides = (!layout.is_contiguous()).then(|| Value::tuple(layout.byte_strides(x.dtype().size())));
    Ok(Value::record([
        ("data", Value::tuple([pointer(&x, first_byte(&x)), x.is_read_only().into()])),
        ("strides", strides.into()),
        ("typestr", x.dtype().typestr().into()),
        ("shape", x.shape().into()),
        ("version", Value::Int(3)),
    ]))
}

fn from_buffer(call: &mut Call) -> Result<Value> {
    let (x, dtype, skip) = (buffer(call)?, call.get::<DType>("dtype")?, call.get::<usize>("offset")?);
    let Some(bytes) = x.nbytes().checked_sub(skip) else {
        bail!("offset {skip} is past the buffer's {} B", x.nbytes())
    };
    let count = match usize::try_from(call.get::<isize>("count")?) {
        Ok(count) if count <= bytes / dtype.size() => count,
        Ok(count) => bail!("{bytes} B do not hold {count} elements of {} B", dtype.size()),
        Err(_) if bytes.is_multiple_of(dtype.size()) => bytes / dtype.size(),
        Err(_) => bail!("the buffer is {bytes} B, which is no multiple of the item size, {} B", dtype.size()),
    };
    call.returns(over_bytes(&x, dtype, &[count], None, skip as isize)?)
}

/// The last axis is named after its channels, so that they follow crops and flips to the screen.
fn image(call: &mut Call) -> Result<Value> {
    let x = call.x()?;
    let found = match *x.shape() {
        [_, _] => 1,
        [_, _, channels] => channels,
        _ => bail!("a picture is height × width, or height × width × channels, not {}", text::list(x.shape())),
    };
    let likely = ["GRAY", "RGBA"].get([1, 4].iter().take_while(|&&count| count != found).count()).unwrap_or(&"RGB");
    let channels = call.get_or("channels", likely.to_string())?.to_uppercase();
    let needed = match channels.as_str() {
        "GRAY" => 1,
        "RGB" | "BGR" | "RGBA" | "BGRA" => channels.len(),
        _ => bail!("a picture is GRAY, RGB, BGR, RGBA or BGRA, not {channels:?}"),
    };
    if found != needed {
        let has = text::counted(needed, "channel", "channels");
        let refusal = error!("{channels} has {has}, and shape {} has {found}", text::list(x.shape()));
        let moved = call.rules.either("x.permute(1, 2, 0)", "x.transpose(1, 2, 0)");
        let is_planar = x.rank() == 3 && x.shape()[0] == needed;
        return Err(if is_planar { refusal.with_fix(format!("channels come last: {moved}")) } else { refusal });
    }
    let (height, width, size) = (x.shape()[0], x.shape()[1], x.dtype().size());
    let (pitch, used) = (x.strided()?.strides()[0] * size as isize, width * found * size);
    let padding = pitch.unsigned_abs().checked_sub(used).filter(|&spare| spare > 0 && height > 1);
    let padding = padding.map(|spare| format!(", of which {spare} B are not shown")).unwrap_or_default();
    let reason = format!("{width}×{height} {channels} picture with a row pitch of {pitch} B{padding}");
    call.context.note(reason.clone());
    let names = [x.axis_name(0).or(Some("H")), x.axis_name(1).or(Some("W")), Some(&channels)];
    call.returns(x.with_names(&names[..x.rank()])?.alias("image", &reason)?)
}

fn same_layout(call: &mut Call) -> Result<Value> {
    let (a, b): (Tensor, Tensor) = (call.get("a")?, call.get("b")?);
    Ok((a.dtype() == b.dtype() && a.steps_like(&b)).into())
}

fn spans_meet(call: &mut Call) -> Result<Value> {
    let (a, b): (Tensor, Tensor) = (call.get("a")?, call.get("b")?);
    Ok((a.shares_storage(&b) && a.span().start.max(b.span().start) < a.span().end.min(b.span().end)).into())
}

fn is_set_to(call: &mut Call) -> Result<Value> {
    let (a, b): (Tensor, Tensor) = (call.get("a")?, call.get("b")?);
    Ok((a.shares_storage(&b) && a.first_address() == b.first_address() && a.steps_like(&b)).into())
}
