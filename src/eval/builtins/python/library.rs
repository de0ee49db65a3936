//! What pasted functions use of Python's library, and of PyTorch's context managers.

use itertools::Itertools;

use crate::error::{Result, bail, error};
use crate::eval::builtins::Effect::{Answers, Handles, Iterates};
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::interpreter::Partial;
use crate::eval::{Value, arithmetic, dispatch, iterate, sequence, show};
use crate::syntax::ast::BinaryOp;

/// The constant that `torch.no_grad()` and its kin give, which `with` accepts.
pub const CONTEXT_MANAGER: &str = "<context manager>";

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "torch.no_grad torch.enable_grad torch.inference_mode torch.set_grad_enabled contextlib.nullcontext",
        signature: "mode=True", effect: Answers, summary: "For `with`. It changes nothing, since there are no gradients.",
        example: "with torch.no_grad(): return 1", run: |_| Ok(Value::Symbol(CONTEXT_MANAGER)) },
    row! { spellings: "torch.autocast torch.amp.autocast", signature: "device_type, dtype=None, enabled=True", effect: Answers,
        summary: "For `with`, and only to turn autocasting off: tx computes in the dtypes that it is given.",
        example: "with torch.autocast(\"cpu\", enabled=False): return 1", run: |call| match call.get("enabled")? {
            true => Err(error!("tx does not autocast").with_fix("cast the inputs yourself, as with .bfloat16()")),
            false => Ok(Value::Symbol(CONTEXT_MANAGER)),
        } },
    row! { spellings: "torch._assert torch._check", signature: "test, message=\"\"", effect: Handles,
        summary: "`assert test, message`.", example: "torch._assert(2 > 1, \"order\")", run: assert },
    row! { spellings: "warnings.warn", signature: "message, category=None, stacklevel=1", effect: Handles,
        summary: "Makes a note of the message.", example: "warnings.warn(\"slow path\")",
        run: |call| {
        let message: String = call.get("message")?;
        call.context.note(message);
        Ok(Value::None)
    } },
    row! { spellings: "functools.partial partial", signature: "*call, **keywords", effect: Handles,
        summary: "A function with some of its arguments given.", example: "partial(max, 3)(2)",
        run: |call| Ok(Partial::value(call.items("call")?, call.value("keywords"))) },
    row! { spellings: "functools.reduce", signature: "function, x, initial=None", effect: Iterates,
        summary: "Combines the items from the left.", example: "functools.reduce(lambda a, b: a * b, (2, 3, 4))", run: reduce },
    row! { spellings: "operator.add", signature: "x, y", effect: Handles,
        summary: "`x + y`.", example: "operator.add(2, 3)", run: |call| operate(call, BinaryOp::Add) },
    row! { spellings: "operator.mul", signature: "x, y", effect: Handles,
        summary: "`x * y`.", example: "operator.mul(2, 3)", run: |call| operate(call, BinaryOp::Mul) },
    row! { spellings: "itertools.chain", signature: "*sequences", effect: Iterates,
        summary: "A list of the items of one sequence after another.", example: "itertools.chain((1, 2), [3])",
        run: |call| Ok(Value::list(sequences(call)?.into_iter().flatten())) },
    row! { spellings: "itertools.product", signature: "*sequences, repeat=1", effect: Iterates,
        summary: "A list of every tuple with an item from each sequence.", example: "itertools.product(range(2), \"ab\")",
        run: product },
    row! { spellings: "itertools.permutations", signature: "x", effect: Iterates,
        summary: "A list of every order of the items.", example: "itertools.permutations(range(3))", run: permutations },
    row! { spellings: "itertools.combinations", signature: "x, r", effect: Iterates,
        summary: "A list of every choice of r items, in their order.", example: "itertools.combinations(range(3), 2)",
        run: combinations },
    row! { spellings: "itertools.accumulate", signature: "x, func=None, *, initial=None", effect: Iterates,
        summary: "A list of running totals.", example: "itertools.accumulate((2, 3, 4))", run: accumulate },
];

pub fn operate(call: &mut Call, op: BinaryOp) -> Result<Value> {
    let (x, y) = (call.value("x"), call.value("y"));
    arithmetic::binary(call.context, op, &x, &y)
}

fn assert(call: &mut Call) -> Result<Value> {
    if call.get("test")? {
        return Ok(Value::None);
    }
    let message = match call.value("message") {
        lazy if lazy.is_callable() => dispatch::call(&mut call.site(), &lazy, [].into())?,
        message => message,
    };
    bail!("assertion failed: {}", show::text(call.context, &message)?)
}

fn reduce(call: &mut Call) -> Result<Value> {
    let (function, mut items) = (call.value("function"), call.iter("x")?);
    let initial = if call.is_bound("initial") { Some(call.value("initial")) } else { items.next(&mut call.site())? };
    let mut total = initial.ok_or_else(|| error!("an empty sequence needs an initial value"))?;
    while let Some(item) = items.next(&mut call.site())? {
        total = dispatch::call(&mut call.site(), &function, [total, item].into())?;
    }
    Ok(total)
}

fn accumulate(call: &mut Call) -> Result<Value> {
    let (function, mut totals) = (call.given("func"), Vec::from_iter(call.given("initial")));
    for item in call.items("x")? {
        call.context.tick(1)?;
        totals.push(match (totals.last(), &function) {
            (None, _) => item,
            (Some(total), None) => arithmetic::binary(call.context, BinaryOp::Add, total, &item)?,
            (Some(total), Some(function)) => dispatch::call(&mut call.site(), function, [total.clone(), item].into())?,
        });
    }
    Ok(Value::list(totals))
}

fn sequences(call: &mut Call) -> Result<Vec<Vec<Value>>> {
    call.items("sequences")?.iter().map(|each| iterate::collect(&mut call.site(), each)).collect()
}

fn product(call: &mut Call) -> Result<Value> {
    let (columns, repeat) = (sequences(call)?, call.get::<usize>("repeat")?);
    let width = columns.len().saturating_mul(repeat);
    sequence::afford(call.context, width)?;
    let columns = columns.iter().cycle().take(width);
    let count = columns.clone().map(Vec::len).fold(1, usize::saturating_mul);
    tuples(call, count, width, columns.multi_cartesian_product())
}

fn permutations(call: &mut Call) -> Result<Value> {
    let items = call.items("x")?;
    tuples(call, (1..=items.len()).fold(1, usize::saturating_mul), items.len(), items.iter().permutations(items.len()))
}

fn combinations(call: &mut Call) -> Result<Value> {
    let (items, width) = (call.items("x")?, call.get::<usize>("r")?);
    let Some(spare) = items.len().checked_sub(width) else { return Ok(Value::list(Vec::<Value>::new())) };
    let count =
        (0..width.min(spare)).try_fold(1usize, |count, nth| Some(count.checked_mul(items.len() - nth)? / (nth + 1)));
    tuples(call, count.unwrap_or(usize::MAX), width, items.iter().combinations(width))
}

fn tuples<'a>(
    call: &mut Call,
    count: usize,
    width: usize,
    rows: impl Iterator<Item = Vec<&'a Value>>,
) -> Result<Value> {
    sequence::afford(call.context, count.saturating_mul(width + 4))?;
    sequence::gather(call.context, count, rows.map(|row| Value::tuple(row.into_iter().cloned()))).map(Value::list)
}
