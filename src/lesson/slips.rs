//! The wrong answers that people give about a layout, worked out from the tensor that a solution measures.

use itertools::Itertools;

use crate::dtype::Scalar;
use crate::eval::Value;
use crate::syntax;
use crate::syntax::ast::{ExprKind, LinkKind, StatementKind};
use crate::tensor::Tensor;
use crate::workspace::Workspace;

/// A wrong answer, and what to say to it.
pub struct Slip {
    pub answer: Value,
    pub diagnosis: String,
}

/// The slips for a solution that ends with `statement`, such as `s = x.T.stride()`, and has run in `workspace`.
pub fn foresee(statement: &str, workspace: &Workspace) -> Vec<Slip> {
    let Some((tensor, measure)) = measured(statement, workspace) else { return Vec::new() };
    let size = tensor.dtype().size() as i128;
    let tuple = |numbers: &[i128]| Value::tuple(numbers.iter().map(|&number| Value::from(Scalar::Int(number))));
    let shape = tensor.shape().iter().map(|&length| length as i128).collect_vec();
    let strides = tensor.layout().strides().iter().map(|&stride| stride as i128).collect_vec();
    let byte_strides = strides.iter().map(|stride| stride * size).collect_vec();
    let in_bytes = format!("that is in bytes, and the question counts elements, of {size} bytes each");
    let in_elements = format!("that is in elements, and the question counts bytes: an element takes {size}");
    let not_strides = "that is the shape, not the strides".to_owned();
    let slips = match measure.as_str() {
        "storage_offset" => {
            let first = tensor.value_at(&vec![0; tensor.rank()]).ok().map(Value::from);
            let value = first.map(|first| (first, "that is the value, not the address".to_owned()));
            value.into_iter().chain([(Scalar::Int(tensor.layout().offset() as i128 * size).into(), in_bytes)]).collect()
        }
        "stride" => vec![(tuple(&byte_strides), in_bytes), (tuple(&shape), not_strides)],
        "strides" => vec![(tuple(&strides), in_elements), (tuple(&shape), not_strides)],
        "shape" | "size" => vec![(tuple(&strides), "those are the strides, not the shape".to_owned())],
        "nbytes" => vec![(Scalar::Int(tensor.count() as i128).into(), in_elements)],
        "numel" => vec![(Scalar::Int(tensor.count() as i128 * size).into(), in_bytes)],
        _ => Vec::new(),
    };
    slips.into_iter().map(|(answer, diagnosis)| Slip { answer, diagnosis }).collect()
}

/// The tensor before the statement's last attribute, and that attribute.
fn measured(code: &str, workspace: &Workspace) -> Option<(Tensor, String)> {
    let StatementKind::Assign { value, .. } = syntax::parse(code).ok()?.pop()?.kind else { return None };
    let ExprKind::Chain { links, .. } = &value.kind else { return None };
    let link = links.iter().rfind(|link| !matches!(&link.kind, LinkKind::Call(arguments) if arguments.is_empty()))?;
    let LinkKind::Attribute(measure) = &link.kind else { return None };
    let tensor = workspace.preview(&code[value.span.start..link.span.start]).result.ok()??.value?;
    Some((tensor.as_array()?.tensor.clone(), measure.clone()))
}
