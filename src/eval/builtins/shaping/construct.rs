//! New tensors: from literals, or filled with one value.

use itertools::Itertools;

use crate::backend::Device;
use crate::dtype::{DType, Family, Scalar};
use crate::error::{Result, bail};
use crate::eval::builtins::Effect::{Answers, Creates, ViewsOrCopies};
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::indexing::storable;
use crate::eval::rules::MemoryFormat;
use crate::eval::{Array, Rules, Value};
use crate::layout::{Layout, ReshapeRule, infer_shape};
use crate::tensor::Tensor;
use crate::text;

/// A row for one of PyTorch's old tensor types.
macro_rules! typed {
    ($name:literal, $dtype:ident) => {
        row! { spellings: concat!("torch.", $name), signature: "*data", effect: Creates,
        summary: "A tensor of the named type, from a list of values or from sizes.",
        example: concat!("torch.", $name, "([0, 1, 2])"), run: |call| typed(call, DType::$dtype, call.context.default_device()) }
    };
}

const SIZED: &str = "*shape|size, dtype=None, device=None, layout=None, pin_memory=False, memory_format|order=None";
const SHAPED: &str = "shape, dtype=None, memory_format|order=\"C\", *, device=None";
const LIKE: &str = "x|input|a|prototype, dtype=None, memory_format|order=None, *, shape=None, device=None, layout=None, pin_memory=False";
const NEW: &str = "x, *shape|size, dtype=None, device=None, layout=None, pin_memory=False";

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "torch.tensor", signature: "data, *, dtype=None, device=None, pin_memory=False, size=None",
        effect: Creates,
        summary: "A tensor holding a copy of a number, nested lists or another tensor.",
        example: "torch.tensor([[1, 2], [3, 4]])", run: |call| from_data(call, Rules::Torch, Some(true)),
        converts: true, counterpart: "np.array" },
    row! { spellings: "np.array",
        signature: "data|object, dtype=None, *, copy=True, order=\"K\", ndmin=0, device=None, shape=None",
        effect: Creates,
        summary: "An array holding a copy of a number, nested lists or another array.",
        example: "np.array([[1, 2], [3, 4]], order=\"F\")", run: array, converts: true, counterpart: "torch.tensor" },
    row! { spellings: "torch.as_tensor torch.asarray torch.from_dlpack",
        signature: "data|obj, dtype=None, device=None, *, copy=None", effect: ViewsOrCopies,
        summary: "As tensor, but a tensor or array that already has the dtype and device is not copied.",
        example: "torch.as_tensor(np.arange(3))", run: |call| as_array(call, Rules::Torch), converts: true },
    row! { spellings: "np.asarray np.asanyarray np.from_dlpack",
        signature: "data|a, dtype=None, order=\"K\", *, device=None, copy=None", effect: ViewsOrCopies,
        summary: "As array, but an array or tensor that already has the dtype and order is not copied.",
        example: "np.asarray(torch.arange(3))", run: |call| as_array(call, Rules::NumPy), converts: true },
    typed!("Tensor", F32), typed!("FloatTensor", F32), typed!("DoubleTensor", F64), typed!("HalfTensor", F16),
    typed!("LongTensor", I64), typed!("IntTensor", I32), typed!("ByteTensor", U8), typed!("BoolTensor", Bool),
    row! { spellings: "torch.zeros torch.empty", signature: SIZED, effect: Creates,
        summary: "A tensor of zeros; an empty one holds zeros too.",
        example: "torch.zeros(2, 3)", run: |call| filled(call, Fill::Zeros) },
    row! { spellings: "torch.ones", signature: SIZED, effect: Creates,
        summary: "A tensor of ones.", example: "torch.ones(2, 3)", run: |call| filled(call, Fill::Ones) },
    row! { spellings: "np.zeros np.empty", signature: SHAPED, effect: Creates,
        summary: "An array of zeros; an empty one holds zeros too.",
        example: "np.zeros((2, 3))", run: |call| filled(call, Fill::Zeros) },
    row! { spellings: "np.ones", signature: SHAPED, effect: Creates,
        summary: "An array of ones.", example: "np.ones((2, 3), order=\"F\")", run: |call| filled(call, Fill::Ones) },
    row! { spellings: "*.full",
        signature: "shape|size, fill_value, dtype=None, memory_format|order=None, *, device=None, layout=None, pin_memory=False",
        effect: Creates,
        summary: "A tensor with one value throughout.",
        example: "torch.full((2, 3), 7)", run: |call| filled(call, Fill::Given) },
    row! { spellings: "torch.scalar_tensor",
        signature: "fill_value|s, *, dtype=float32, device=None, layout=None, pin_memory=False", effect: Creates,
        summary: "A 0-d tensor, of floats unless told otherwise.",
        example: "torch.scalar_tensor(3)", run: |call| fill(call, Layout::scalar(), Fill::Given) },
    row! { spellings: "*.zeros_like *.empty_like", signature: LIKE, effect: Creates,
        summary: "Zeros with the shape, dtype, device and memory order of x.",
        example: "torch.zeros_like(torch.ones(2, 3).T)", run: |call| like(call, Fill::Zeros) },
    row! { spellings: "*.ones_like", signature: LIKE, effect: Creates,
        summary: "Ones with the shape, dtype, device and memory order of x.",
        example: "torch.ones_like(torch.zeros(2, 3).T)", run: |call| like(call, Fill::Ones) },
    row! { spellings: "*.full_like",
        signature: "x|input|a, fill_value, dtype=None, memory_format|order=None, *, shape=None, device=None, layout=None, \
         pin_memory=False", effect: Creates,
        summary: "One value, with the shape, dtype, device and memory order of x.",
        example: "torch.full_like(torch.ones(2, 3), 7)", run: |call| like(call, Fill::Given) },
    row! { spellings: "Tensor.new_zeros Tensor.new_empty", signature: NEW, effect: Creates,
        summary: "Zeros of any shape, with the dtype and device of x.",
        example: "torch.arange(3).new_zeros(2, 2)", run: |call| filled(call, Fill::Zeros) },
    row! { spellings: "Tensor.new_ones", signature: NEW, effect: Creates,
        summary: "Ones of any shape, with the dtype and device of x.",
        example: "torch.arange(3).new_ones(2, 2)", run: |call| filled(call, Fill::Ones) },
    row! { spellings: "Tensor.new_full",
        signature: "x, shape|size, fill_value, *, dtype=None, device=None, layout=None, pin_memory=False",
        effect: Creates,
        summary: "One value in any shape, with the dtype and device of x.",
        example: "torch.arange(3).new_full((2, 2), 7)", run: |call| filled(call, Fill::Given) },
    row! { spellings: "Tensor.new_tensor", signature: "x, data, *, dtype=None, device=None, pin_memory=False",
        effect: Creates,
        summary: "As tensor, with the dtype and device of x.",
        example: "torch.ones(1).new_tensor([1, 2])", run: |call| from_data(call, call.rules, Some(true)) },
    row! { spellings: "Tensor.new", signature: "x, *data", effect: Creates,
        summary: "A tensor with the dtype and device of x, from a list of values or from sizes.",
        example: "torch.arange(3).new([7, 8])",
        run: |call| call.x().and_then(|x| typed(call, x.dtype(), x.device())) },
    row! { spellings: "torch.empty_strided",
        signature: "shape|size, strides|stride, *, dtype=None, device=None, layout=None, pin_memory=False",
        effect: Creates,
        summary: "Zeros with any strides, negative or padded too, in a storage of exactly their span.",
        example: "empty_strided((2, 3), (4, 1))", run: empty_strided },
    row! { spellings: "Tensor.new_empty_strided",
        signature: "x, shape|size, strides|stride, *, dtype=None, device=None, pin_memory=False", effect: Creates,
        summary: "As empty_strided, with the dtype and device of x.",
        example: "torch.arange(3).new_empty_strided((2, 3), (1, 2))", run: empty_strided },
    row! { spellings: "torch.empty_permuted",
        signature: "shape|size, physical_layout, *, dtype=None, device=None, pin_memory=False", effect: Creates,
        summary: "Zeros whose axes lie in memory in the given order, outermost first.",
        example: "torch.empty_permuted((2, 3, 4), (0, 2, 1))", run: empty_permuted },
    row! { spellings: "torch.Size", signature: "sizes=()", effect: Answers,
        summary: "A shape, which is a tuple of ints.",
        example: "torch.Size([2, 3])", run: |call| Ok(Value::tuple(call.get::<Vec<isize>>("sizes")?)) },
];

impl Call<'_> {
    /// Returns a new tensor, page-locked if `pin_memory=` says so.
    pub fn returns_new(&mut self, tensor: Tensor) -> Result<Value> {
        let tensor = if self.get("pin_memory")? { tensor.pinned(self.context)? } else { tensor };
        self.returns(tensor)
    }

    /// The dtype and device that were asked for, or else those of the model `x`, if there is one.
    fn wanted(&mut self) -> Result<(Option<DType>, Option<Device>)> {
        let model = self.optional::<Tensor>("x")?;
        Ok((
            self.get::<Option<_>>("dtype")?.or(model.as_ref().map(Tensor::dtype)),
            self.optional("device")?.or(model.as_ref().map(Tensor::device)),
        ))
    }
}

fn array(call: &mut Call) -> Result<Value> {
    let copy = if call.is_bound("copy") { call.optional("copy")? } else { call.get("copy")? };
    from_data(call, Rules::NumPy, copy)
}

fn as_array(call: &mut Call, rules: Rules) -> Result<Value> {
    let copy = call.optional("copy")?;
    from_data(call, rules, copy)
}

/// `copy` demands a copy of a tensor, forbids one, or leaves it to need.
fn from_data(call: &mut Call, rules: Rules, copy: Option<bool>) -> Result<Value> {
    call.rules = rules;
    let (dtype, device) = call.wanted()?;
    let (data, format) = (call.get::<Value>("data")?, call.get_or("order", MemoryFormat::Preserve)?);
    let x = match data.as_array() {
        Some(array) => super::casts::adopt(call, &array)?,
        None => {
            Array::from_data(call.context, &data, rules, dtype, device.unwrap_or(call.context.default_device()))?.tensor
        }
    };
    let always = copy == Some(true) && data.as_array().is_some();
    let mut result = super::casts::convert(call, &x, dtype, device, format, always)?;
    if copy == Some(false) && !data.as_array().is_some_and(|array| array.shares_storage(&result)) {
        bail!("copy=False, but this needs a copy");
    }
    // A printout gives the shape apart when there are no values to show it.
    if let Some(shape) = call.optional::<Vec<isize>>(rules.either("size", "shape"))? {
        result = result.reshape(call.context, &infer_shape(result.shape(), &shape)?, ReshapeRule::LastStride)?;
    }
    let result = super::with_rank(result, call.get_or("ndmin", 0)?)?;
    call.returns_new(result)
}

fn typed(call: &mut Call, dtype: DType, device: Device) -> Result<Value> {
    let given = call.given("data").unwrap_or(Value::tuple([0usize]));
    let tensor = match &given.as_sequence().unwrap_or_default()[..] {
        [data] if data.as_scalar().is_none() => {
            Array::from_data(call.context, data, Rules::Torch, Some(dtype), device)?.tensor
        }
        _ => {
            let layout = Layout::contiguous(&call.convert::<Vec<usize>>(&given)?)?;
            Tensor::zeros(call.context, device, dtype, &layout)?
        }
    };
    call.returns(tensor)
}

#[derive(Clone, Copy)]
enum Fill {
    Zeros,
    Ones,
    /// The argument `fill_value`.
    Given,
}

fn filled(call: &mut Call, with: Fill) -> Result<Value> {
    if !call.is_bound("shape") {
        bail!("{} needs a shape; () makes a 0-d tensor", call.name);
    }
    let shape: Vec<usize> = call.get("shape")?;
    let order = call.get_or("memory_format", MemoryFormat::RowMajor)?.order(shape.len())?;
    fill(call, Layout::dense(&shape, &order)?, with)
}

fn like(call: &mut Call, with: Fill) -> Result<Value> {
    let (x, format) = (call.x()?, call.get_or("memory_format", MemoryFormat::Preserve)?);
    let layout = call.rules.copy_layout(x.layout(), format)?;
    let layout = match call.optional::<Vec<usize>>("shape")? {
        None => layout,
        Some(shape) if shape.len() == x.rank() => Layout::dense(&shape, &layout.memory_order())?,
        Some(shape) if format == MemoryFormat::Preserve => Layout::contiguous(&shape)?,
        Some(shape) => Layout::dense(&shape, &format.settled_for(x.layout()).order(shape.len())?)?,
    };
    fill(call, layout, with)
}

fn fill(call: &mut Call, layout: Layout, with: Fill) -> Result<Value> {
    let (dtype, device) = call.wanted()?;
    let device = device.unwrap_or(call.context.default_device());
    let plain = dtype.unwrap_or(call.rules.default_float());
    let result = match (with, call.given("fill_value")) {
        (Fill::Zeros, _) => Tensor::zeros(call.context, device, plain, &layout)?,
        (Fill::Ones, _) => Tensor::full(call.context, device, plain, layout, Scalar::Int(1))?,
        (Fill::Given, None) => bail!("{} needs a number to fill with", call.name),
        (Fill::Given, Some(value)) if call.rules.takes_array_likes() && value.as_scalar().is_none() => {
            let pattern = call.convert::<Tensor>(&value)?.on_device(call.context, device)?;
            let reason = format!("shape {} is repeated to fill it", text::list(pattern.shape()));
            pattern.broadcast_to(layout.shape())?.copy(
                call.context,
                dtype.unwrap_or(pattern.dtype()),
                layout,
                &reason,
            )?
        }
        (Fill::Given, Some(value)) => {
            let mut number: Scalar = call.convert(&value)?;
            let dtype = dtype.unwrap_or(call.rules.dtype_of_number(number));
            if call.rules.checks_number_range() || number.family() == Family::Integer {
                number = storable(number, dtype, call.rules)?;
            }
            Tensor::full(call.context, device, dtype, layout, number)?
        }
    };
    call.returns_new(result)
}

fn empty_strided(call: &mut Call) -> Result<Value> {
    let layout = Layout::new(&call.get::<Vec<usize>>("shape")?, &call.get::<Vec<isize>>("strides")?, 0)?;
    fill(call, layout, Fill::Zeros)
}

fn empty_permuted(call: &mut Call) -> Result<Value> {
    let (shape, order) = (call.get::<Vec<usize>>("shape")?, call.get::<Vec<usize>>("physical_layout")?);
    if !order.iter().copied().sorted().eq(0..shape.len()) {
        bail!("{} must name each axis of shape {} once", text::tuple(&order), text::list(shape));
    }
    fill(call, Layout::dense(&shape, &order)?, Fill::Zeros)
}
