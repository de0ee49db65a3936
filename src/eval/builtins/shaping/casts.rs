//! The same values in other memory, another dtype, on another device, or under the other rules.

use crate::backend::Device;
use crate::dtype::DType;
use crate::error::{Result, bail, error};
use crate::eval::builtins::Effect::{Copies, Views, ViewsOrCopies};
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::rules::{MemoryFormat, holds};
use crate::eval::{Array, Rules, Value};
use crate::layout::Layout;
use crate::tensor::{Relation, Tensor};
use crate::text;

/// A row for a method that is named after a dtype.
macro_rules! cast {
    ($name:literal, $dtype:ident) => {
        row! { spellings: concat!("Tensor.", $name), signature: "x, *, memory_format=preserve_format", effect: ViewsOrCopies,
        summary: "x with the named dtype; x itself if it has it.", example: concat!("torch.arange(3).", $name, "()"),
        run: |call| converted(call, Some(DType::$dtype), None, false), counterpart: ".astype(dtype)" }
    };
}

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "Tensor.contiguous", signature: "x, memory_format=contiguous_format", effect: ViewsOrCopies,
        summary: "x itself if its elements lie in the format's order without gaps, or else a copy where they do.",
        example: "torch.zeros(2, 3).T.contiguous()", run: contiguous, counterpart: "np.ascontiguousarray(x)" },
    row! { spellings: "np.ascontiguousarray", signature: "x|a, dtype=None", effect: ViewsOrCopies,
        summary: "x itself if it is in C order without gaps, or else a copy that is.",
        example: "np.ascontiguousarray(np.zeros((2, 3)).T)", run: |call| as_ordered(call, MemoryFormat::RowMajor),
        counterpart: ".contiguous()" },
    row! { spellings: "np.asfortranarray", signature: "x|a, dtype=None", effect: ViewsOrCopies,
        summary: "x itself if it is in Fortran order without gaps, or else a copy that is.",
        example: "np.asfortranarray(np.zeros((2, 3)))", run: |call| as_ordered(call, MemoryFormat::ColumnMajor) },
    row! { spellings: "Tensor.clone torch.clone np.copy", signature: "x|input|a, memory_format|order=preserve_format",
        effect: Copies,
        summary: "A copy that keeps the order of the axes in memory.",
        example: "torch.zeros(2, 3).T.clone()", run: copy },
    row! { spellings: "ndarray.copy", signature: "x, memory_format|order=\"C\"", effect: Copies,
        summary: "A copy, in C order unless told otherwise.",
        example: "np.zeros((2, 3)).T.copy()", run: copy,
        counterpart: ".clone()" },
    row! { spellings: "Tensor.to ndarray.to_device",
        signature: "x, *targets, device=None, dtype=None, non_blocking=False, copy=False, memory_format=preserve_format",
        effect: ViewsOrCopies,
        summary: "x with another dtype, device or memory format, or those of another tensor; x itself if it has them.",
        example: "torch.arange(3).to(torch.float16)", run: to, counterpart: ".astype(dtype)" },
    row! { spellings: "ndarray.astype np.astype",
        signature: "x, dtype, order=\"K\", casting=\"unsafe\", *, copy=True", effect: Copies,
        summary: "A copy with another dtype.", example: "np.arange(3).astype(np.float32)", run: astype,
        counterpart: ".to(dtype)" },
    row! { spellings: "Tensor.type Tensor.type_as", signature: "x, dtype|other=None, non_blocking=False",
        effect: ViewsOrCopies,
        summary: "x with a dtype, or with the dtype and device of another tensor.",
        example: "torch.arange(3).type_as(torch.ones(1))", run: to_type, counterpart: ".astype(dtype)" },
    cast!("float", F32), cast!("double", F64), cast!("half", F16), cast!("bfloat16", BF16),
    cast!("long", I64), cast!("int", I32), cast!("short", I16), cast!("char", I8), cast!("byte", U8),
    cast!("bool", Bool), cast!("cfloat", C64), cast!("cdouble", C128),
    row! { spellings: "ndarray.byteswap", signature: "x", effect: Copies,
        summary: "A copy with the bytes of each number in reverse order.",
        example: "np.arange(3, dtype=np.int16).byteswap()", run: byteswap },
    row! { spellings: "Tensor.numpy", signature: "x, *, force=False", effect: Views,
        summary: "The same memory under NumPy's rules.",
        example: "torch.arange(3).numpy()[::-1]", run: |call| switch_rules(call, Rules::NumPy) },
    row! { spellings: "torch.from_numpy", signature: "x|ndarray", effect: Views,
        summary: "The same memory under PyTorch's rules.",
        example: "torch.from_numpy(np.arange(3))", run: from_numpy, converts: true },
    row! { spellings: "Tensor.detach torch.detach", signature: "x|input", effect: Views,
        summary: "Another tensor over the same memory: there are no gradients here.",
        example: "torch.ones(2).detach()", run: |call| detach(call, Relation::Detached) },
    row! { spellings: "Tensor.requires_grad_ Tensor.detach_", signature: "x, mode|requires_grad=True", effect: Views,
        summary: "x itself: there are no gradients here.",
        example: "torch.ones(2).requires_grad_()", run: |call| detach(call, Relation::Itself) },
    row! { spellings: "Tensor.data", signature: "self", effect: Views,
        summary: "As detach. Assigning it gives the tensor another's memory and layout.",
        example: "torch.ones(2).data", run: |call| detach(call, Relation::Detached) },
];

/// `x` with this dtype, device and format. It is copied only where one differs, or `always`.
pub(super) fn convert(
    call: &mut Call,
    x: &Tensor,
    dtype: Option<DType>,
    device: Option<Device>,
    format: MemoryFormat,
    always: bool,
) -> Result<Tensor> {
    let (dtype, device) = (dtype.unwrap_or(x.dtype()), device.unwrap_or(x.device()));
    let layout = call.rules.copy_layout(x.layout(), format)?;
    let has_format = match (format, call.rules) {
        (MemoryFormat::Preserve, _) | (MemoryFormat::Any, Rules::NumPy) => true,
        _ if x.is_remapped() => format.order(x.rank()).is_ok_and(|order| x.is_dense_in(&order)),
        (_, Rules::Torch) if MemoryFormat::suggested_by(x.layout()) == format => true,
        (MemoryFormat::ColumnMajor, _) | (_, Rules::NumPy) => x.layout().is_dense_in(&format.order(x.rank())?),
        _ => false,
    };
    if device != x.device() {
        let may_return_early = call.get("non_blocking")?;
        let send = |call: &mut Call, x: &Tensor| {
            call.context.non_blocking(may_return_early, |context| x.transfer(context, device, layout.clone()))
        };
        // As in PyTorch, a cast on the way to or from a device is done on the host.
        return match x.device() {
            _ if dtype == x.dtype() => send(call, x),
            Device::Cpu if device != Device::Meta => cast(call, x, dtype, layout.clone()).and_then(|x| send(call, &x)),
            _ => send(call, x).and_then(|moved| cast(call, &moved, dtype, layout)),
        };
    }
    if dtype != x.dtype() {
        return cast(call, x, dtype, layout);
    }
    if always || !has_format {
        return x.copy(call.context, dtype, layout.clone(), &x.restriding(&layout));
    }
    if format != MemoryFormat::Preserve && !call.is_numpy() && !x.layout().is_dense_in(&format.order(x.rank())?) {
        call.context.note("PyTorch's to() takes these strides for that format, and copies nothing; contiguous() would");
    }
    x.itself("to", "it already has that dtype, device and format, so nothing moves")
}

fn cast(call: &mut Call, x: &Tensor, dtype: DType, layout: Layout) -> Result<Tensor> {
    x.copy(call.context, dtype, layout, &format!("each {} is converted to {dtype}", x.dtype()))
}

fn contiguous(call: &mut Call) -> Result<Value> {
    let x = call.x()?;
    let format = match call.get("memory_format")? {
        MemoryFormat::Preserve if x.layout().is_contiguous() => MemoryFormat::RowMajor,
        format => format,
    };
    x.packed(call.context, &format.order(x.rank())?).and_then(|result| call.returns(result))
}

fn as_ordered(call: &mut Call, format: MemoryFormat) -> Result<Value> {
    call.rules = Rules::NumPy;
    let (x, dtype) = (super::with_rank(call.x()?, 1)?, call.optional("dtype")?);
    convert(call, &x, dtype, None, format, false).and_then(|result| call.returns(result))
}

fn copy(call: &mut Call) -> Result<Value> {
    let (x, format) = (call.x()?, call.get("memory_format")?);
    convert(call, &x, None, None, format, true).and_then(|result| call.returns(result))
}

fn converted(call: &mut Call, dtype: Option<DType>, device: Option<Device>, always: bool) -> Result<Value> {
    let (x, format) = (call.x()?, call.get_or("memory_format", MemoryFormat::Preserve)?);
    convert(call, &x, dtype, device, format, always).and_then(|result| call.returns(result))
}

fn to(call: &mut Call) -> Result<Value> {
    let (mut dtype, mut device, mut flags) = (call.optional("dtype")?, call.optional("device")?, Vec::new());
    for target in call.get::<Vec<Value>>("targets")? {
        match &target {
            Value::Array(other) => (dtype, device) = (Some(other.get().dtype()), Some(other.get().device())),
            Value::Bool(flag) => flags.push(*flag),
            Value::None => {}
            Value::Device(_) | Value::Int(_) => device = Some(call.convert(&target)?),
            Value::Str(_) if call.convert::<DType>(&target).is_err() && !is_type_code(&target) => {
                device = Some(call.convert(&target)?);
            }
            _ => dtype = Some(call.convert(&target)?),
        }
    }
    let always = call.get::<bool>("copy")? || flags.get(1) == Some(&true);
    converted(call, dtype, device, always)
}

fn to_type(call: &mut Call) -> Result<Value> {
    match call.value("dtype") {
        Value::None => {
            Err(error!("{} needs a dtype or a tensor", call.name).with_fix("x.dtype is the one that it has"))
        }
        Value::Array(other) => converted(call, Some(other.get().dtype()), Some(other.get().device()), false),
        _ => call.get("dtype").and_then(|dtype| converted(call, Some(dtype), None, false)),
    }
}

/// Whether text that is no dtype was still meant as one, as `"u8"` is under PyTorch's rules.
fn is_type_code(value: &Value) -> bool {
    matches!(value, Value::Str(text) if text.ends_with(|c: char| c.is_ascii_digit()) && !text.contains(':'))
}

/// Refuses a conversion that NumPy's `casting=` does not allow.
pub(super) fn check_casting(call: &mut Call, from: DType, to: DType) -> Result<()> {
    let casting = call.get_or("casting", "same_kind".to_owned())?;
    let is_safe = holds(to, from) || Rules::NumPy.promote(from, to) == to;
    let is_allowed = match casting.as_str() {
        "no" | "equiv" => from == to,
        "safe" => is_safe,
        "same_kind" => is_safe || Rules::NumPy.may_store(from, to),
        "unsafe" => true,
        _ => bail!("casting is \"no\", \"equiv\", \"safe\", \"same_kind\" or \"unsafe\", not {casting:?}"),
    };
    if !is_allowed {
        return Err(
            error!("{from} cannot be cast to {to} under the rule {casting:?}").with_fix("pass casting=\"unsafe\"")
        );
    }
    Ok(())
}

fn astype(call: &mut Call) -> Result<Value> {
    let (x, dtype, format) = (call.x()?, call.get("dtype")?, call.get("order")?);
    check_casting(call, x.dtype(), dtype)?;
    let has_no_order = format == MemoryFormat::Any && !x.layout().is_contiguous() && !x.layout().is_column_major();
    let always = call.get::<bool>("copy")? || has_no_order;
    convert(call, &x, Some(dtype), None, format, always).and_then(|result| call.returns(result))
}

fn byteswap(call: &mut Call) -> Result<Value> {
    let x = call.x()?;
    let (size, part) = (x.dtype().size(), x.dtype().real().size());
    let layout = call.rules.copy_layout(x.layout(), MemoryFormat::Any)?;
    let order = layout.memory_order();
    // A nested layout counts elements, and cannot be read as bytes.
    let plain = if x.is_remapped() { x.duplicate(&mut call.context.unaccounted(), x.dtype())? } else { x.clone() };
    // In the result's memory order, as bytes, with the two parts of a complex number apart.
    let bytes = plain.permute(&order)?.unsqueeze(x.rank())?.reinterpret(DType::U8)?.windows(x.rank(), part, part)?;
    let swapped = bytes.flip(&[x.rank() + 1])?;
    let reason = format!("the {size} B of each element change order");
    let copy = swapped.copy(call.context, DType::U8, Layout::contiguous(swapped.shape())?, &reason)?;
    let record = copy.step().record.clone().keeping_axes(x.rank());
    call.returns(copy.view_as_dtype(x.dtype(), layout, record.clone())?.retold(record, &[&x])?)
}

/// The tensor, if the call's library can take it over from the other one.
pub(super) fn adopt(call: &mut Call, x: &Array) -> Result<Tensor> {
    match call.rules {
        rules if rules == x.rules => {}
        // Under `--device`, NumPy's own arrays are made on that device too.
        Rules::NumPy if x.device().index().is_some() && x.device() != call.context.state.device => {
            return Err(error!("NumPy cannot reach memory on {}", x.device()).with_fix("call .cpu() first"));
        }
        Rules::NumPy if x.dtype().typestr().contains('V') => {
            return Err(error!("NumPy has no {}", x.dtype()).with_fix("call .float() first"));
        }
        Rules::NumPy => {}
        Rules::Torch => {
            if let Some(axis) = x.layout().strides().iter().position(|&stride| stride < 0) {
                let (label, stride) = (x.axis_label(axis), x.layout().strides()[axis]);
                return Err(error!("PyTorch has no negative strides, and axis {label} has stride {stride}")
                    .with_fix(format!("pass a .copy() of the array, which copies {}", text::bytes(x.nbytes()))));
            }
            if x.is_read_only() {
                call.context.note("the array is read-only, and PyTorch does not protect it: writes will go through");
                return Ok(x.tensor.clone().into_writable());
            }
        }
    }
    Ok(x.tensor.clone())
}

fn switch_rules(call: &mut Call, rules: Rules) -> Result<Value> {
    let mut x: Array = call.get("x")?;
    if call.get("force")? {
        x.tensor = convert(call, &x, None, Some(Device::Cpu), MemoryFormat::Preserve, false)?;
    }
    call.rules = rules;
    let view = adopt(call, &x)?.alias(call.name, &format!("the same memory, under {}'s rules", rules.library()))?;
    call.returns(view)
}

fn from_numpy(call: &mut Call) -> Result<Value> {
    match call.get::<Value>("x")? {
        Value::Array(x) if x.get().rules == Rules::NumPy => switch_rules(call, Rules::Torch),
        Value::Array(_) => Err(error!("from_numpy takes a NumPy array, and this is already a PyTorch tensor")),
        other => {
            Err(error!("from_numpy takes a NumPy array, not {}", other.type_name()).with_fix("use torch.tensor(…)"))
        }
    }
}

fn detach(call: &mut Call, relation: Relation) -> Result<Value> {
    call.subject()
        .and_then(|x| call.returns(x.related(relation, call.name, "there are no gradients to leave behind")?))
}
