//! Questions about a tensor: how it came to be, what reading it costs, what is in it.

use super::Effect::Answers;
use super::{Builtin, row};
use crate::error::{Error, Result};
use crate::eval::call::Call;
use crate::eval::{Value, sequence};
use crate::inspect;
use crate::tensor::{Step, StepKind, Tensor};

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "explain", signature: "x", effect: Answers,
        summary: "How x came to be: the operation, whether it viewed or copied, the bytes written, and why.",
        example: "explain(ones(2, 3).T.reshape(6))", run: |call| Ok(Value::record(explained(shown(call)?.step()))) },
    row! { spellings: "history", signature: "x", effect: Answers,
        summary: "Every step from the sources to x, each explained, with its input and output layouts.",
        example: "history(ones(2, 3).T.reshape(6))", run: history },
    row! { spellings: "cost", signature: "x", effect: Answers,
        summary: "What reading x in index order costs, in cache lines, GPU sectors and bank conflicts.",
        example: "cost(ones(32, 32).T)", run: cost },
    row! { spellings: "stats", signature: "x", effect: Answers,
        summary: "The range, mean, deviation and histogram of the finite values, and the counts of NaN, infinity and zero.",
        example: "stats(randn(1000))", run: stats },
];

/// The argument, or the tensor that stands for it if it is a layout.
fn shown(call: &mut Call) -> Result<Tensor> {
    call.value("x").shown_as().map_or_else(|| call.x(), |array| Ok(array.tensor.clone()))
}

fn explained(step: &Step) -> Vec<(&'static str, Value)> {
    let record = &step.record;
    let mut fields = vec![
        ("id", step.id.into()),
        ("sources", Value::list(step.sources.iter().map(|source| source.id))),
        ("op", record.op.as_str().into()),
        ("kind", record.kind.name().into()),
        ("bytes", step.bytes().into()),
        ("reason", (*record.reason).into()),
    ];
    fields.extend(record.axes.map(|axes| ("axes", Value::list(axes))));
    let texts = [("cause", record.cause.as_ref()), ("fix", record.fix.as_ref()), ("code", step.code.get())];
    fields.extend(texts.into_iter().filter_map(|(name, text)| Some((name, text?.as_str().into()))));
    fields
}

fn layout_of(step: &Step) -> Value {
    let map = step.address_map();
    let strided = map.strided();
    let fields = [
        ("dtype", step.dtype.into()),
        ("shape", step.layout.shape().into()),
        ("strides", strided.as_ref().map(|layout| layout.strides()).into()),
        ("offset", strided.as_ref().map(|layout| layout.offset()).into()),
        ("device", step.device.into()),
    ];
    Value::record(fields.into_iter().chain(map.nested().map(|remap| ("layout", remap.layout.to_string().into()))))
}

fn history(call: &mut Call) -> Result<Value> {
    let steps = shown(call)?.step().history();
    sequence::afford(call.context, steps.len().saturating_mul(32))?;
    Ok(Value::list(steps.iter().map(|step| {
        let inputs = Value::list(step.sources.iter().map(|source| layout_of(source)));
        Value::record(explained(step).into_iter().chain([("inputs", inputs), ("output", layout_of(step))]))
    })))
}

fn cost(call: &mut Call) -> Result<Value> {
    let x = shown(call)?;
    if x.step().record.op == "index" && x.step().record.kind == StepKind::Copy {
        call.context
            .note("this is the cost of the gathered copy; access(x, index) gives that of reading x[index] itself");
    }
    let cost = inspect::cost(&x.address_map(), x.dtype().size());
    if cost.estimated {
        call.context.note("cache_lines and efficiency are estimates: this layout is too tangled to count exactly");
    }
    Ok(Value::record([
        ("run", cost.run.into()),
        ("cache_lines", cost.cache_lines.into()),
        ("efficiency", cost.efficiency.into()),
        ("warp_sectors", cost.warp_sectors.into()),
        ("bank_conflicts", cost.bank_conflicts.into()),
        ("estimated", cost.estimated.into()),
    ]))
}

fn stats(call: &mut Call) -> Result<Value> {
    let x = call.x()?;
    if call.context.is_preview() && !call.context.will_compute(x.device(), 0, &[&x]) {
        return Err(Error::known_after_enter());
    }
    let inspect::Stats { min, max, mean, std, health, histogram } = inspect::stats(&x, &call.context.task)?;
    Ok(Value::record([
        ("min", min.into()),
        ("max", max.into()),
        ("mean", mean.into()),
        ("std", std.into()),
        ("nan", health.nan.into()),
        ("inf", health.inf.into()),
        ("zeros", health.zeros.into()),
        (
            "histogram",
            Value::record([("edges", Value::list(histogram.edges)), ("counts", Value::list(histogram.counts))]),
        ),
    ]))
}
