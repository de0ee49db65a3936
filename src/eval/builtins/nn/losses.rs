//! Loss functions.

use super::check_same_dtype;
use crate::backend::Binary::{self, Eq, Gt, Lt, Ne, Pow};
use crate::backend::ReduceOp::{self, Any, Mean, Sum};
use crate::backend::Unary::{Abs, Exp, Log, Log1p};
use crate::dtype::{DType, Scalar};
use crate::error::{Result, bail, error};
use crate::eval::Value;
use crate::eval::arithmetic::{Formula, Math, term};
use crate::eval::builtins::Effect::Computes;
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::layout::row_major;
use crate::tensor::{Selection, Tensor};
use crate::text;

const PAIR: &str = "x|input, target, *, reduction=\"mean\"";

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "F.cross_entropy",
        signature: "x|input, target, weight=None, *, ignore_index=-100, reduction=\"mean\", label_smoothing=0.0",
        effect: Computes,
        summary: "The negative log_softmax of [N, C, …] logits at each target class, or weighted by target probabilities.",
        example: "F.cross_entropy(torch.arange(6.0).view(2, 3), torch.tensor([2, 0]))", run: cross_entropy },
    row! { spellings: "F.nll_loss", signature: "x|input, target, weight=None, *, ignore_index=-100, reduction=\"mean\"",
        effect: Computes,
        summary: "The negative of [N, C, …] log-probabilities at each target class.",
        example: "F.nll_loss(torch.arange(6.0).view(2, 3), torch.tensor([2, 0]))", run: nll_loss },
    row! { spellings: "F.mse_loss", signature: PAIR, effect: Computes,
        summary: "The squared difference.", example: "F.mse_loss(torch.arange(3.0), torch.ones(3))", run: mse_loss },
    row! { spellings: "F.l1_loss", signature: PAIR, effect: Computes,
        summary: "The absolute difference.", example: "F.l1_loss(torch.arange(3.0), torch.ones(3))", run: l1_loss },
    row! { spellings: "F.smooth_l1_loss", signature: "x|input, target, *, reduction=\"mean\", beta=1.0", effect: Computes,
        summary: "The absolute difference, rounded off to a square within beta.",
        example: "F.smooth_l1_loss(torch.arange(4.0), torch.ones(4), beta=2.0)", run: smooth_l1_loss },
    row! { spellings: "F.huber_loss", signature: "x|input, target, reduction=\"mean\", delta=1.0", effect: Computes,
        summary: "Half the squared difference within delta, and a straight line beyond.",
        example: "F.huber_loss(torch.arange(4.0), torch.ones(4), delta=1.5)", run: huber_loss },
    row! { spellings: "F.binary_cross_entropy", signature: "x|input, target, weight=None, *, reduction=\"mean\"",
        effect: Computes,
        summary: "The cross entropy of probabilities, with each logarithm at least -100.",
        example: "F.binary_cross_entropy(torch.tensor([0.25, 0.5]), torch.tensor([0.0, 1.0]))", run: binary_cross_entropy },
    row! { spellings: "F.binary_cross_entropy_with_logits",
        signature: "x|input, target, weight=None, *, reduction=\"mean\", pos_weight=None", effect: Computes,
        summary: "binary_cross_entropy of sigmoid(x), without its underflow.",
        example: "F.binary_cross_entropy_with_logits(torch.tensor([-1.0, 2.0]), torch.tensor([0.0, 1.0]))",
        run: binary_cross_entropy_with_logits },
    row! { spellings: "F.kl_div", signature: "x|input, target, *, reduction=\"mean\", log_target=False", effect: Computes,
        summary: "target · (log(target) - x); the reduction \"batchmean\" gives the divergence.",
        example: "F.kl_div(torch.tensor([[0.5, 0.5]]).log(), torch.tensor([[0.25, 0.75]]), reduction=\"batchmean\")",
        run: kl_div },
];

/// The operation that `reduction` names, if any.
fn reduction(call: &mut Call) -> Result<Option<ReduceOp>> {
    match &*call.get::<String>("reduction")? {
        "none" => Ok(None),
        "mean" => Ok(Some(Mean)),
        "sum" => Ok(Some(Sum)),
        other => bail!("reduction is \"none\", \"mean\" or \"sum\", not {other:?}"),
    }
}

fn reduced(math: &mut Math, losses: &Tensor, op: Option<ReduceOp>) -> Result<Tensor> {
    let axes = row_major(losses.rank());
    op.map_or(Ok(losses.clone()), |op| math.reduce(op, losses, &axes)?.squeeze(&axes))
}

/// Whether a condition is known to hold somewhere.
fn holds_anywhere(math: &mut Math, condition: Formula) -> Result<bool> {
    let mut math = Math { context: &mut math.context.unaccounted(), rules: math.rules };
    let holds = math.evaluate(condition)?;
    Ok(holds.has_data() && math.reduce_all(Any, &holds)?.is_nonzero())
}

/// The scores over classes, which are along axis 1 unless there is one sample, and each class's weight.
struct Scores {
    x: Tensor,
    axis: usize,
    /// Lined up with `axis`.
    weight: Option<Tensor>,
}

impl Scores {
    fn new(call: &mut Call) -> Result<Self> {
        let (x, weight) = (call.floats("x")?, call.optional_tensor("weight")?);
        let axis = usize::from(x.rank() > 1);
        let Some(&classes) = x.shape().get(axis) else {
            bail!("{} takes [C] or [N, C, …], not a 0-d tensor", call.name)
        };
        if let Some(weight) = weight.as_ref().filter(|weight| weight.shape() != [classes]) {
            bail!("{classes} classes need as many weights, not shape {}", text::list(weight.shape()));
        }
        check_same_dtype(&x, &weight)?;
        let weight = weight.map(|weight| (axis + 1..x.rank()).try_fold(weight, |it, _| it.unsqueeze(1))).transpose()?;
        Ok(Self { x, axis, weight })
    }

    /// The weighted sum of `values` over the classes, negated.
    fn negative_sum(&self, math: &mut Math, values: Formula) -> Result<Tensor> {
        let weighted = math.evaluate(self.weight.iter().fold(-values, |values, weight| values * weight))?;
        math.reduce(Sum, &weighted, &[self.axis])?.squeeze(&[self.axis])
    }

    /// The loss for class numbers, where `smoothing` of each target is spread over all classes.
    fn against_classes(
        &self,
        call: &mut Call,
        logs: impl FnOnce(&mut Math, &Tensor) -> Result<Tensor>,
        smoothing: f64,
    ) -> Result<Value> {
        let (mut target, ignored, op) =
            (call.tensor("target")?, Scalar::Int(call.get("ignore_index")?), reduction(call)?);
        let (x, axis, classes) = (&self.x, self.axis, self.x.shape()[self.axis]);
        let shape = [&x.shape()[..axis], &x.shape()[axis + 1..]].concat();
        if x.rank() == 1 && target.shape() == [1] {
            target = target.squeeze(&[0])?;
        }
        if target.shape() != shape {
            return Err(error!(
                "scores of {} need a target of shape {}, not {}",
                x.summary(),
                text::list(&shape),
                text::list(target.shape())
            )
            .with_fix("the classes lie along axis 1: for [N, T, C], use x.flatten(0, 1) and target.flatten()"));
        }
        if !matches!(target.dtype(), DType::I64 | DType::U8) {
            return Err(
                error!("class numbers are int64, not {}", target.dtype()).with_fix("convert first: target.long()")
            );
        }
        let loss = |math: &mut Math, x: &Tensor| {
            let (logs, target) = (logs(math, x)?, math.converted(&target, DType::I64)?);
            let counts = math.binary(Ne, &target, ignored)?;
            let index = math.choose(&counts, &target, 0)?;
            if holds_anywhere(math, term(&index).with(Lt, 0) | term(&index).with(Gt, Scalar::Int(classes as i128 - 1)))?
            {
                bail!("a target is out of range for {classes} classes");
            }
            let mut pick = |from: &Tensor| {
                let place =
                    Selection::along(math.context, &from.broadcast_to(x.shape())?, axis, &index.unsqueeze(axis)?)?;
                place.gather(math.context, &row_major(x.rank()))?.squeeze(&[axis])
            };
            let (picked, weight) = (pick(&logs)?, self.weight.as_ref().map(pick).transpose()?);
            let weight = math.evaluate(term(&counts).choose(weight.map_or(term(1), term), 0))?;
            let mut losses = -term(picked) * &weight;
            if smoothing > 0.0 {
                losses = losses * (1.0 - smoothing)
                    + term(self.negative_sum(math, term(logs))?) * (smoothing / classes as f64);
            }
            let losses = math.evaluate(term(counts).choose(losses, 0))?;
            match op {
                Some(Mean) => {
                    let (total, weights) = (reduced(math, &losses, Some(Sum))?, reduced(math, &weight, Some(Sum))?);
                    math.binary(Binary::Div, total, weights)
                }
                _ => reduced(math, &losses, op)
                    .and_then(|losses| math.in_memory_order(losses.clone(), &row_major(losses.rank()))),
            }
        };
        call.returns_fused(|math| math.upcast(x, loss))
    }
}

pub fn nll_loss(call: &mut Call) -> Result<Value> {
    Scores::new(call)?.against_classes(call, |_, x| Ok(x.clone()), 0.0)
}

pub fn cross_entropy(call: &mut Call) -> Result<Value> {
    let (scores, target, smoothing) = (Scores::new(call)?, call.tensor("target")?, call.get::<f64>("label_smoothing")?);
    let Scores { x, axis, .. } = &scores;
    if smoothing > 1.0 {
        bail!("label_smoothing is from 0 to 1, not {smoothing}");
    }
    if target.shape() != x.shape() {
        return scores.against_classes(call, |math, x| math.softmax(x, *axis, true), smoothing);
    }
    call.rules.check_floats("a target with the shape of the input", target.dtype())?;
    let (op, dtype, smoothing) = (reduction(call)?, call.rules.promote(x.dtype(), target.dtype()), smoothing.max(0.0));
    call.returns_fused(|math| {
        let logs = math.softmax(x, *axis, true)?;
        let smoothed = term(target) * (1.0 - smoothing) + smoothing / x.shape()[*axis] as f64;
        let losses = scores.negative_sum(math, term(logs) * smoothed)?;
        reduced(math, &losses, op).and_then(|loss| math.converted(&loss, dtype))
    })
}

/// Returns the reduced `loss` of the input and the target, which broadcast.
fn elementwise(call: &mut Call, op: Option<ReduceOp>, loss: impl FnOnce(&Tensor, &Tensor) -> Formula) -> Result<Value> {
    let (x, target) = (call.tensor("x")?, call.tensor("target")?);
    let dtype = call.math().common_dtype(&[&(&x).into(), &(&target).into()]);
    call.rules.check_floats(call.name, dtype)?;
    if x.shape() != target.shape() {
        let (x, target) = (text::list(x.shape()), text::list(target.shape()));
        call.context
            .note(format!("the input, {x}, and the target, {target}, broadcast, which is seldom meant in a loss"));
    }
    call.returns_fused(|math| {
        let x = math.converted(&x, dtype)?;
        math.upcast(&x, |math, x| {
            let target = math.converted(&target, x.dtype())?;
            let losses = math.evaluate(loss(x, &target))?;
            reduced(math, &losses, op)
        })
    })
}

pub fn mse_loss(call: &mut Call) -> Result<Value> {
    reduction(call).and_then(|op| elementwise(call, op, |x, target| (term(x) - target).with(Pow, 2)))
}

pub fn l1_loss(call: &mut Call) -> Result<Value> {
    reduction(call).and_then(|op| elementwise(call, op, |x, target| (term(x) - target).apply(Abs)))
}

fn smooth_l1(x: &Tensor, target: &Tensor, beta: f64) -> Formula {
    let gap = || (term(x) - target).apply(Abs);
    gap().with(Lt, beta).choose(gap().with(Pow, 2) * 0.5 / beta, gap() - 0.5 * beta)
}

pub fn smooth_l1_loss(call: &mut Call) -> Result<Value> {
    match (call.get::<f64>("beta")?, reduction(call)?) {
        (beta @ ..0.0, _) => bail!("beta cannot be negative, and is {beta}"),
        (beta, op) => elementwise(call, op, |x, target| smooth_l1(x, target, beta)),
    }
}

pub fn huber_loss(call: &mut Call) -> Result<Value> {
    match (call.get::<f64>("delta")?, reduction(call)?) {
        (delta @ ..=0.0, _) => bail!("delta must be positive, and is {delta}"),
        (delta, op) => elementwise(call, op, |x, target| smooth_l1(x, target, delta) * delta),
    }
}

/// As [`elementwise`], times `weight`, for a target with the shape of the input.
fn binary(call: &mut Call, loss: impl FnOnce(&Tensor, &Tensor) -> Formula) -> Result<Value> {
    let (x, target, op) = (call.floats("x")?, call.floats("target")?, reduction(call)?);
    if x.shape() != target.shape() {
        bail!(
            "{} needs a target with the shape of the input, {}, not {}",
            call.name,
            text::list(x.shape()),
            text::list(target.shape())
        );
    }
    let weight = call.optional_tensor("weight")?.map(|weight| weight.broadcast_to(x.shape())).transpose()?;
    elementwise(call, op, |x, target| weight.into_iter().fold(loss(x, target), |loss, weight| loss * weight))
}

pub fn binary_cross_entropy(call: &mut Call) -> Result<Value> {
    for (parameter, what) in [("x", "input"), ("target", "target")] {
        let given = call.floats(parameter)?;
        check_same_dtype(&call.x()?, [&given])?;
        if holds_anywhere(&mut call.math(), !(term(&given).with(Binary::Ge, 0) & term(&given).with(Binary::Le, 1)))? {
            return Err(error!("the {what} must hold probabilities, from 0 to 1")
                .with_fix("binary_cross_entropy_with_logits takes any input"));
        }
    }
    binary(call, |x, target| {
        let (of_one, of_zero) =
            (term(x).apply(Log).with(Binary::Max, -100), (-term(x)).apply(Log1p).with(Binary::Max, -100));
        of_zero * (term(target) - 1) - of_one * target
    })
}

pub fn binary_cross_entropy_with_logits(call: &mut Call) -> Result<Value> {
    let positive = call.optional_tensor("pos_weight")?;
    binary(call, |x, target| {
        let log_sigmoid = term(x).with(Binary::Min, 0) - (-term(x).apply(Abs)).apply(Exp).apply(Log1p);
        let weighted = positive.into_iter().fold(log_sigmoid, |it, weight| it * ((term(weight) - 1) * target + 1));
        (term(1) - target) * x - weighted
    })
}

pub fn kl_div(call: &mut Call) -> Result<Value> {
    let (is_logarithm, is_per_sample) = (call.flag("log_target")?, call.get::<String>("reduction")? == "batchmean");
    let (op, samples) = match is_per_sample {
        true => (Some(Sum), call.x()?.shape().first().map_or(1.0, |&samples| samples as f64)),
        false => (reduction(call)?, 1.0),
    };
    elementwise(call, op, |x, target| {
        let losses = match is_logarithm {
            true => term(target).apply(Exp) * (term(target) - x),
            false => term(target).with(Eq, 0).choose(0, term(target) * term(target).apply(Log)) - term(target) * x,
        };
        losses / samples
    })
}
