//! Assignment to a subscript, and what each library checks before any write in place.

use super::plan::Plan;
use crate::backend::Device;
use crate::dtype::{DType, Family, Scalar};
use crate::error::{Error, Result, bail, error};
use crate::eval::{Array, Rules, Value};
use crate::tensor::{Context, Tensor};
use crate::text;

/// `x[index] = value`.
pub fn write(context: &mut Context, x: &Array, index: &Value, value: &Value) -> Result<()> {
    let plan = Plan::new(context, x, index)?;
    let target = x.rules.array(plan.view.clone());
    let source = source_of(context, x, value)?;
    let Some(picked) = plan.pick(context)? else {
        if source.rank() == 0 {
            note_write_hazard(context, &target);
        } else {
            check_write_target(context, &target)?;
            check_write_source(context, &target, &source)?;
        }
        let written = target.write(context, &without_leading_ones(&source, target.rank())?);
        return written.map_err(|error| error.refusing([value, &target.into()]));
    };
    if x.rules == Rules::Torch && !(plan.is_one_mask() && source.count() == 1) {
        check_picked_source(&target, &source)?;
    }
    note_write_hazard(context, &target);
    if source.count() > 1 && target.layout().repeated_axis().is_none() && picked.selection.repeats() {
        let adder = x.rules.either("index_put_(…, accumulate=True)", "np.add.at");
        context.note(format!("an index repeats, so only its last value is kept, even by +=; {adder} adds them all"));
    }
    picked.selection.write(context, &without_leading_ones(&source, picked.selection.base.rank())?)
}

/// Writes one number to every element. Both libraries allow that through any view.
pub fn fill(context: &mut Context, target: &Array, number: Scalar) -> Result<()> {
    note_write_hazard(context, target);
    target.write(context, &Tensor::scalar(storable(number, target.dtype(), target.rules)?, target.dtype())?)
}

fn source_of(context: &mut Context, x: &Array, value: &Value) -> Result<Tensor> {
    match (value, value.as_scalar()) {
        (Value::Array(array), _) => Ok(array.get().tensor.clone()),
        (_, Some(number)) => Tensor::scalar(storable(number, x.dtype(), x.rules)?, x.dtype()),
        (Value::List(_) | Value::Tuple(_), _) if !x.rules.takes_array_likes() => {
            Err(error!("PyTorch cannot assign a {} to a tensor", value.type_name())
                .with_fix("make it a tensor first: torch.tensor(…)"))
        }
        _ => Ok(Array::from_data(context, value, x.rules, Some(x.dtype()), Device::Cpu)?.tensor),
    }
}

/// A source may have more axes than its target, if the extra ones lead and have length 1.
fn without_leading_ones(source: &Tensor, rank: usize) -> Result<Tensor> {
    let extra = source.shape().iter().take(source.rank().saturating_sub(rank)).take_while(|&&size| size == 1).count();
    source.window(source.layout().permute(&Vec::from_iter(extra..source.rank())))
}

/// A Python number, unless the library refuses to store it as `dtype`.
pub fn storable(number: Scalar, dtype: DType, rules: Rules) -> Result<Scalar> {
    let Some((least, most)) = dtype.integer_range().filter(|_| dtype != DType::Bool) else {
        return storable_float(number, dtype, rules);
    };
    let (fits, shown) = match (storable_float(number, dtype, rules)?, rules) {
        // PyTorch lets a negative int wrap around into an unsigned type.
        (Scalar::Int(value), Rules::Torch) => ((least.min(-most)..=most).contains(&value), value.to_string()),
        (Scalar::Int(value), Rules::NumPy) => ((least..=most).contains(&value), value.to_string()),
        (other, _) => {
            let value = other.to_f64();
            ((least as f64..=most as f64).contains(&rules.either(value, value.trunc())), value.to_string())
        }
    };
    if !fits {
        return Err(error!("{shown} does not fit {dtype}, which holds {least} to {most}").with_fix("use a wider dtype"));
    }
    Ok(number)
}

fn storable_float(number: Scalar, dtype: DType, rules: Rules) -> Result<Scalar> {
    let is_real = (Family::Integer..=Family::Float).contains(&dtype.family());
    if is_real && matches!(number, Scalar::Complex(value) if rules == Rules::NumPy || value.im != 0.0) {
        bail!("a complex number does not fit {dtype}");
    }
    let value = number.to_f64();
    if rules == Rules::Torch && dtype == DType::F32 && value.is_finite() && value.abs() > f32::MAX.into() {
        return Err(error!("{value:e} is too large for {dtype}").with_fix("write float(\"inf\"), or use float64"));
    }
    Ok(number)
}

/// Refuses, as PyTorch does, to write different values through an expanded view.
pub fn check_write_target(context: &mut Context, target: &Array) -> Result<()> {
    if let (Rules::Torch, Some(axis)) = (target.rules, target.layout().repeated_axis()) {
        let (label, size) = (target.axis_label(axis), target.shape()[axis]);
        return Err(error!("cannot write through an expanded view: axis {label} has stride 0")
            .with_detail(format!("its {size} indices name the same memory, so the result would depend on their order"))
            .with_fix("write to a .clone() of it, or to the tensor that was expanded"));
    }
    note_write_hazard(context, target);
    Ok(())
}

/// Warns if several of the target's elements are one in memory.
pub fn note_write_hazard(context: &mut Context, target: &Tensor) {
    if let Some(axis) = target.layout().repeated_axis() {
        let label = target.axis_label(axis);
        context.note(format!("axis {label} has stride 0, so a write to one of its indices shows at all of them"));
    } else if target.layout().overlaps_itself() == Some(true) {
        context.note("this view overlaps itself: one write shows at several indices, and their order is unspecified");
    }
}

/// Refuses, as PyTorch does, a source that partly overlaps its target. PyTorch can tell only when
/// neither has gaps; NumPy copies such a source first.
pub fn check_write_source(context: &mut Context, target: &Array, source: &Tensor) -> Result<()> {
    let is_same_view = source.span() == target.span() && source.layout().strides() == target.layout().strides();
    if target.rules == Rules::NumPy || is_same_view || target.overlaps(source) == Some(false) {
        return Ok(());
    }
    if target.layout().is_dense() && source.layout().is_dense() {
        return Err(overlap_refusal(target, source));
    }
    context.note(
        "the source overlaps the target, and PyTorch does not notice: it may read values that it has just \
         overwritten, while tx reads them all first; .clone() the source to be safe",
    );
    Ok(())
}

fn check_picked_source(target: &Tensor, source: &Tensor) -> Result<()> {
    if source.dtype() != target.dtype() {
        return Err(error!(
            "PyTorch does not convert {} to {} when indices pick the target",
            source.dtype(),
            target.dtype()
        )
        .with_fix(format!("convert the source with .to(torch.{})", target.dtype())));
    }
    if target.layout().is_dense() && source.layout().is_dense() && target.overlaps(source) == Some(true) {
        return Err(overlap_refusal(target, source));
    }
    Ok(())
}

fn overlap_refusal(target: &Tensor, source: &Tensor) -> Error {
    let describe = |role: &str, tensor: &Tensor| {
        let (span, strides) = (tensor.span(), text::list(tensor.layout().strides()));
        format!("the {role} lies in bytes {} to {}, with strides {strides}", span.start, span.end)
    };
    error!("the source and the target share memory, so the write would change values before it reads them")
        .with_detail(describe("source", source))
        .with_detail(describe("target", target))
        .with_fix(".clone() the source")
}
