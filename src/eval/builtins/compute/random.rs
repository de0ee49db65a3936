//! Random tensors. A seed gives the values that PyTorch's CPU, or NumPy's `np.random`, draws from it.

use itertools::Itertools;

use super::in_place::store;
use crate::backend::Binary::Lt;
use crate::backend::Device;
use crate::dtype::{DType, Family, Scalar};
use crate::error::{Result, bail, error};
use crate::eval::arithmetic::term;
use crate::eval::builtins::Effect::{Answers, Computes, Creates, Writes};
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::rules::{MemoryFormat, Sampler};
use crate::eval::{Object, Rules, Value};
use crate::layout::{Layout, inverse};
use crate::tensor::{Selection, Stream, Tensor};

const SIZED: &str = "*shape|size, generator=None, dtype=None, device=None, layout=None, pin_memory=False";
const LIKE: &str = "x|input, *, dtype=None, device=None, memory_format=None, generator=None";

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "torch.manual_seed torch.random.manual_seed np.random.seed", signature: "seed", effect: Answers,
        summary: "Restarts that library's random numbers; tx starts from seed 0.",
        example: "torch.manual_seed(1)", run: |call| reseed(call).map(|()| Value::None) },
    row! { spellings: "torch.cuda.manual_seed torch.cuda.manual_seed_all", signature: "seed", effect: Answers,
        summary: "Does nothing: every device draws from the stream that manual_seed restarts.",
        example: "torch.cuda.manual_seed(1)", run: |_| Ok(Value::None) },
    row! { spellings: "torch.Generator", signature: "device=None", effect: Answers,
        summary: "A stream of random numbers of its own, to pass as generator=.",
        example: "torch.rand(2, generator=torch.Generator().manual_seed(1))", run: generator },
    row! { spellings: "np.random.RandomState", signature: "seed=0", effect: Answers,
        summary: "A stream of random numbers of its own.",
        example: "np.random.RandomState(1).rand(2)", run: generator },
    row! { spellings: "np.random.default_rng", signature: "seed=0", effect: Answers,
        summary: "As RandomState, and it draws the same values.",
        example: "np.random.default_rng(1).random(2)", run: |call| {
        call.context.note("tx's default_rng draws the values of np.random.RandomState, which are not those of NumPy's");
        generator(call)
    } },
    row! { spellings: "Generator.manual_seed Generator.seed", signature: "generator, seed", effect: Answers,
        summary: "Restarts a generator.",
        example: "torch.Generator().manual_seed(1)", run: |call| reseed(call).and_then(|()| call.get("generator")) },
    row! { spellings: "torch.rand np.random.rand", signature: SIZED, effect: Creates,
        summary: "Uniform values in [0, 1).", example: "torch.rand(2, 3)", run: uniform },
    row! { spellings: "torch.randn np.random.randn", signature: SIZED, effect: Creates,
        summary: "Standard normal values.", example: "torch.randn(2, 3)", run: normal },
    row! { spellings: "torch.rand_like", signature: LIKE, effect: Creates,
        summary: "As rand, with the shape, dtype, device and memory order of x.",
        example: "torch.rand_like(torch.ones(2, 3).T)", run: uniform },
    row! { spellings: "torch.randn_like", signature: LIKE, effect: Creates,
        summary: "As randn, with the shape, dtype, device and memory order of x.",
        example: "torch.randn_like(torch.ones(2, 3).T)", run: normal },
    row! { spellings: "np.random.random np.random.random_sample", signature: "shape|size=None", effect: Creates,
        summary: "Uniform values in [0, 1).", example: "np.random.random((2, 3))", run: uniform },
    row! { spellings: "np.random.standard_normal", signature: "shape|size=None", effect: Creates,
        summary: "Standard normal values.", example: "np.random.standard_normal((2, 3))", run: normal },
    row! { spellings: "np.random.uniform", signature: "low=0.0, high=1.0, shape|size=None", effect: Creates,
        summary: "Uniform values in [low, high).", example: "np.random.uniform(-1, 1, (2, 3))", run: uniform },
    row! { spellings: "torch.normal np.random.normal",
        signature: "mean|loc=0.0, std|scale=1.0, shape|size=None, *, generator=None, dtype=None, device=None",
        effect: Creates,
        summary: "Normal values with any mean and standard deviation.",
        example: "torch.normal(5.0, 2.0, (2, 3))", run: normal },
    row! { spellings: "torch.randint np.random.randint",
        signature: "low=0, high=None, shape|size=None, dtype=None, *, generator=None, device=None", effect: Creates,
        summary: "Integers in [low, high), or in [0, high) if one bound is given.",
        example: "torch.randint(0, 10, (2, 3))", run: integers },
    row! { spellings: "torch.randint_like",
        signature: "x|input, low=0, high=None, *, dtype=None, device=None, memory_format=None", effect: Creates,
        summary: "As randint, with the shape, dtype, device and memory order of x.",
        example: "torch.randint_like(torch.ones(3), 10)", run: integers },
    row! { spellings: "torch.randperm np.random.permutation",
        signature: "n, *, generator=None, dtype=None, device=None", effect: Creates,
        summary: "The integers below n, or the rows of an array, in random order.",
        example: "torch.randperm(5)", run: permutation },
    row! { spellings: "torch.bernoulli Tensor.bernoulli", signature: "x|input, *, generator=None", effect: Computes,
        summary: "1 with the probability in each element, or else 0.",
        example: "torch.bernoulli(torch.full((4,), 0.5))", run: bernoulli },
    row! { spellings: "Tensor.uniform_ nn.init.uniform_",
        signature: "x|tensor, low|a|from=0.0, high|b|to=1.0, *, generator=None", effect: Writes,
        summary: "Fills x with uniform values in [low, high).",
        example: "torch.empty(3).uniform_(-1, 1)",
        run: |call| uniform(call).and_then(|values| store(call, &[], &values)) },
    row! { spellings: "Tensor.normal_ nn.init.normal_", signature: "x|tensor, mean=0.0, std=1.0, *, generator=None",
        effect: Writes,
        summary: "Fills x with normal values.",
        example: "torch.empty(3).normal_(0, 0.02)",
        run: |call| normal(call).and_then(|values| store(call, &[], &values)) },
    row! { spellings: "Generator.random", signature: "generator, shape|size=None, dtype=None", effect: Creates,
        summary: "Uniform values in [0, 1).", example: "np.random.RandomState(1).random((2, 3))", run: uniform },
    row! { spellings: "Generator.standard_normal", signature: "generator, shape|size=None, dtype=None",
        effect: Creates,
        summary: "Standard normal values.",
        example: "np.random.RandomState(1).standard_normal(3)", run: normal },
    row! { spellings: "Generator.rand", signature: "generator, *shape", effect: Creates,
        summary: "Uniform values in [0, 1).", example: "np.random.RandomState(1).rand(2, 3)", run: uniform },
    row! { spellings: "Generator.randn", signature: "generator, *shape", effect: Creates,
        summary: "Standard normal values.", example: "np.random.RandomState(1).randn(2, 3)", run: normal },
    row! { spellings: "Generator.uniform", signature: "generator, low=0.0, high=1.0, shape|size=None",
        effect: Creates,
        summary: "Uniform values in [low, high).",
        example: "np.random.RandomState(1).uniform(-1, 1, 3)", run: uniform },
    row! { spellings: "Generator.normal", signature: "generator, mean|loc=0.0, std|scale=1.0, shape|size=None",
        effect: Creates,
        summary: "Normal values with any mean and standard deviation.",
        example: "np.random.RandomState(1).normal(size=3)", run: normal },
    row! { spellings: "Generator.integers Generator.randint",
        signature: "generator, low=0, high=None, shape|size=None, dtype=None", effect: Creates,
        summary: "Integers in [low, high), or in [0, high) if one bound is given.",
        example: "np.random.RandomState(1).randint(10, size=3)", run: integers },
    row! { spellings: "Generator.permutation", signature: "generator, n", effect: Creates,
        summary: "The integers below n, or the rows of an array, in random order.",
        example: "np.random.RandomState(1).permutation(5)", run: permutation },
];

/// Names one of the context's streams. The first two are the libraries' own.
struct Generator {
    stream: usize,
    rules: Rules,
}

impl Object for Generator {
    fn type_name(&self) -> &'static str {
        "Generator"
    }

    fn describe(&self) -> String {
        format!("Generator({})", self.rules.name())
    }
}

impl Call<'_> {
    /// The number of the stream to draw from. A generator brings its library's rules.
    fn stream(&mut self) -> Result<usize> {
        if self.given("generator").is_none() {
            return Ok(self.rules.either(0, 1));
        }
        let generator = self.object::<Generator>("generator")?;
        self.rules = generator.rules;
        Ok(generator.stream)
    }

    /// Runs `work` with the call's stream, which moves on only if it succeeds.
    pub fn drawing<T>(&mut self, work: impl FnOnce(&mut Self, &mut Sampler) -> Result<T>) -> Result<T> {
        let stream = self.stream()?;
        let mut sampler = Sampler::new(self.context.state.rng.get(stream), self.rules);
        let result = work(self, &mut sampler)?;
        self.context.state.rng.set(stream, sampler.stream);
        Ok(result)
    }

    /// The layout, dtype and device that were asked for, or else those of the model `x`.
    fn result_spec(&mut self, dtype: DType) -> Result<(Layout, DType, Device)> {
        let Some(x) = self.optional::<Tensor>("x")? else {
            let shape: Vec<usize> = self.get_or("shape", Vec::new())?;
            return Ok((Layout::contiguous(&shape)?, self.get_or("dtype", dtype)?, self.device()?));
        };
        let format = self.get_or("memory_format", MemoryFormat::Preserve)?;
        let layout = self.rules.copy_layout(x.layout(), format)?;
        Ok((layout, self.get_or("dtype", x.dtype())?, self.get_or("device", x.device())?))
    }

    /// A tensor whose `n`th element in memory is `element(n)`.
    pub fn drawn(&mut self, spec: (Layout, DType, Device), mut element: impl FnMut(usize) -> Scalar) -> Result<Tensor> {
        let (layout, dtype, device) = spec;
        let order = layout.memory_order();
        let stored = order.iter().map(|&axis| layout.shape()[axis]).collect_vec();
        let values = Tensor::generate(self.context, device, dtype, &stored, |_, n| Ok(element(n)))?;
        if layout.is_contiguous() { values.as_strided(layout) } else { values.permute(&inverse(&order)) }
    }
}

fn seeded(call: &mut Call) -> Result<Stream> {
    let seed: i128 = call.get_or("seed", 0)?;
    if call.rules == Rules::NumPy && seed < 0 {
        bail!("NumPy's seeds are not negative");
    }
    Ok(Stream::new(seed as u32))
}

fn reseed(call: &mut Call) -> Result<()> {
    let (number, stream) = (call.stream()?, seeded(call)?);
    call.context.state.rng.set(number, stream);
    Ok(())
}

fn generator(call: &mut Call) -> Result<Value> {
    let (number, stream) = (call.context.state.rng.unused().max(2), seeded(call)?);
    call.context.state.rng.set(number, stream);
    Ok(Value::object(Generator { stream: number, rules: call.rules }))
}

/// Values of `base` plus `scale` times what `standard` draws, given each one's place and
/// how many lie in one contiguous run.
fn scaled(
    call: &mut Call,
    parameters: [&str; 2],
    scale_of: fn(f64, f64) -> f64,
    standard: fn(&mut Sampler, DType, usize, usize) -> f64,
) -> Result<Value> {
    let values = call.drawing(|call, sampler| {
        let (first, second) = (call.get_or(parameters[0], 0.0)?, call.get_or(parameters[1], 1.0)?);
        let (layout, dtype, device) = call.result_spec(call.rules.default_float())?;
        if !dtype.is_inexact() {
            return Err(error!("{} makes floats, not {dtype}", call.name).with_fix("randint makes integers"));
        }
        let scale = scale_of(first, second);
        if scale < 0.0 && (call.rules == Rules::Torch || parameters[1] == "std") {
            bail!("{} has no values with {}={first} and {}={second}", call.name, parameters[0], parameters[1]);
        }
        let is_complex = dtype.family() == Family::Complex;
        let run = match is_complex {
            true => 2 * layout.count(),
            false if layout.is_contiguous() => layout.count(),
            false => 0,
        };
        // The two parts of a complex normal value share its variance.
        let scale = if is_complex && parameters[1] == "std" { scale / 2f64.sqrt() } else { scale };
        let mut draw = |n| first + scale * standard(sampler, dtype.real(), n, run);
        call.drawn((layout, dtype, device), |n| match is_complex {
            true => Scalar::Complex(num_complex::Complex64::new(draw(2 * n), draw(2 * n + 1))),
            false => Scalar::Float(draw(n)),
        })
    })?;
    call.returns_new(values)
}

fn uniform(call: &mut Call) -> Result<Value> {
    scaled(call, ["low", "high"], |low, high| high - low, |sampler, dtype, _, _| sampler.uniform(dtype))
}

fn normal(call: &mut Call) -> Result<Value> {
    scaled(call, ["mean", "std"], |_, std| std, Sampler::normal)
}

fn integers(call: &mut Call) -> Result<Value> {
    let values = call.drawing(|call, sampler| {
        let (mut layout, dtype, device) = call.result_spec(DType::I64)?;
        let (low, high): (i128, i128) = match (call.given("low"), call.given("high")) {
            (Some(_), None) => (0, call.get("low")?),
            // PyTorch reads randint(10, (2, 3)) as a bound and a shape.
            (_, Some(shape)) if shape.as_sequence().is_some() && call.rules == Rules::Torch => {
                layout = Layout::contiguous(&call.convert::<Vec<usize>>(&shape)?)?;
                (0, call.get("low")?)
            }
            _ => (call.get("low")?, call.get("high")?),
        };
        let (least, most) = dtype.integer_range().unwrap_or((i64::MIN.into(), i64::MAX.into()));
        if low >= high {
            bail!("no integer lies in [{low}, {high})");
        }
        if low < least || high - 1 > most {
            bail!("{dtype} does not hold every integer in [{low}, {high})");
        }
        let span = (high - 1 - low) as u64;
        call.drawn((layout, dtype, device), |_| Scalar::Int(low + i128::from(sampler.up_to(span))))
    })?;
    call.returns(values)
}

fn permutation(call: &mut Call) -> Result<Value> {
    let values = call.drawing(|call, sampler| {
        let rows = match call.get::<Value>("n")? {
            Value::Int(_) => None,
            _ => Some(call.get::<Tensor>("n")?).filter(|rows| rows.rank() > 0),
        };
        let count = rows.as_ref().map_or_else(|| call.get("n"), |rows| Ok(rows.shape()[0]))?;
        let (dtype, device) = (call.get_or("dtype", DType::I64)?, call.device()?);
        // Nothing is shuffled until the result has found room, and only if it has data.
        let mut order = None;
        let order = Tensor::generate(call.context, device, dtype, &[count], |context, n| {
            let order = match &mut order {
                Some(order) => order,
                None => order.insert(sampler.permutation(count, &context.task)?),
            };
            Ok(Scalar::Int(order[n] as i128))
        })?;
        let Some(rows) = rows else { return Ok(order) };
        Selection::new(call.context, &rows, &[(0, order)], 0)?.gather(call.context, &rows.layout().memory_order())
    })?;
    call.returns(values)
}

fn bernoulli(call: &mut Call) -> Result<Value> {
    let x = call.tensor("x")?;
    call.rules.check_floats("probabilities", x.dtype())?;
    let dtype = if x.dtype() == DType::F64 { DType::F64 } else { DType::F32 };
    let spec = (Layout::contiguous(x.shape())?, dtype, x.device());
    let draws = call.drawing(|call, sampler| call.drawn(spec, |_| Scalar::Float(sampler.uniform(dtype))))?;
    let result = call.math().fused(|math| {
        let hits = math.evaluate(term(draws).with(Lt, &x))?;
        math.cast(&hits, x.dtype())
    })?;
    call.returns(result)
}
