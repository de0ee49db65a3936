//! How an answer differs from the solution, in the words that a teacher would use.
//!
//! The two come from different workspaces, so memory is compared through the given tensors: two
//! results lie in the same place if they are views of the givens of the same names.

use itertools::Itertools;

use super::{Aspect, Question};
use crate::backend::TaskHandle;
use crate::dtype::Scalar;
use crate::error::Result;
use crate::eval::{Value, show};
use crate::tensor::{StepKind, Tensor};
use crate::{figure, text};

/// Two ways to work out one float may round differently.
const TOLERANCE: f64 = 1e-5;

/// What running an answer, or the solution, left behind.
pub struct Attempt {
    pub value: Value,
    /// The tensors that were bound as the question was asked.
    pub givens: Vec<(String, Tensor)>,
    /// The steps that the answer took have this id or a later one.
    pub mark: u64,
}

pub struct Comparison<'a> {
    pub question: &'a Question,
    pub wanted: &'a Attempt,
    pub got: &'a Attempt,
    pub task: &'a TaskHandle,
}

/// What is wrong, if anything is.
type Finding = Result<Option<String>>;

impl Comparison<'_> {
    fn minds(&self, aspect: Aspect) -> bool {
        !self.question.ignored.contains(&aspect)
    }

    /// Type, device, shape, dtype and values.
    pub fn content(&self) -> Finding {
        self.content_of(&self.wanted.value, &self.got.value)
    }

    fn content_of(&self, wanted: &Value, got: &Value) -> Finding {
        match (wanted, got, wanted.as_sequence().zip(got.as_sequence())) {
            (Value::Array(wanted), Value::Array(got), _) => self.tensor_content(&wanted.get(), &got.get()),
            (_, _, Some((wanted, got))) if wanted.len() != got.len() => {
                Ok(Some(format!("{} in place of {}", text::counted(got.len(), "item", "items"), wanted.len())))
            }
            (_, _, Some((wanted, got))) => wanted
                .iter()
                .zip(got.iter())
                .find_map(|(wanted, got)| self.content_of(wanted, got).transpose())
                .transpose(),
            _ if same_plain(wanted, got) => Ok(None),
            _ if wanted.type_name() == got.type_name() => Ok(Some(format!("it is not {}", show::brief(got)))),
            _ => Ok(Some(format!("the answer is of type {}, and yours is {}", wanted.type_name(), got.type_name()))),
        }
    }

    fn tensor_content(&self, wanted: &Tensor, got: &Tensor) -> Finding {
        let unlike =
            |what, got: String, wanted: String| Ok(Some(format!("{what} is {got}, and it should be {wanted}")));
        if wanted.shape() != got.shape() {
            return unlike("the shape", text::tuple(got.shape()), text::tuple(wanted.shape()));
        }
        if self.minds(Aspect::DType) && wanted.dtype() != got.dtype() {
            return unlike("right shape, but the dtype", got.dtype().name().into(), wanted.dtype().name().into());
        }
        if self.minds(Aspect::Device) && wanted.device() != got.device() {
            return unlike("right shape, but the device", got.device().labelled(), wanted.device().labelled());
        }
        if !self.minds(Aspect::Values) || !wanted.has_data() {
            return Ok(None);
        }
        let (right, given) = (wanted.values(self.task)?, got.values(self.task)?);
        let Some(nth) = first_difference(&right, &given) else { return Ok(None) };
        let sorted = |values: &[Scalar]| {
            values.iter().copied().sorted_by(|a, b| a.to_f64().total_cmp(&b.to_f64())).collect_vec()
        };
        let fault = match first_difference(&sorted(&right), &sorted(&given)) {
            None if !self.minds(Aspect::Order) => return Ok(None),
            None => "order",
            Some(_) => "values",
        };
        let (is, should) = (figure::exact(given[nth], got.dtype()), figure::exact(right[nth], wanted.dtype()));
        let index = text::list(got.layout().unravel(nth));
        Ok(Some(format!("right shape, wrong {fault}: look at {index}, which is {is} and should be {should}")))
    }

    /// Whose memory the answer lies in, and how.
    pub fn placement(&self) -> Option<String> {
        let [wanted, got] = [self.wanted, self.got].map(|outcome| {
            let mut tensors = Vec::new();
            outcome.value.for_each_array(&mut |array| tensors.push(array.tensor.clone()));
            tensors
        });
        let lead = if self.minds(Aspect::Values) { "right values" } else { "right shape" };
        let fault = wanted.iter().zip(&got).find_map(|(wanted, got)| self.tensor_placement(wanted, got))?;
        Some(format!("{lead}, but {fault}"))
    }

    fn tensor_placement(&self, wanted: &Tensor, got: &Tensor) -> Option<String> {
        let owners = (self.wanted.owner(wanted), self.got.owner(got));
        let is_in_place = self.wanted.givens.iter().any(|(name, _)| *name == self.question.name);
        match owners {
            _ if !self.minds(Aspect::Storage) => {}
            (Some(_), None) if is_in_place => return Some("they are in new memory: write into the old".to_owned()),
            (Some(owner), None) => {
                let steps = got.step().history_since(self.got.mark);
                let written: usize =
                    steps.iter().filter(|step| step.record.kind != StepKind::View).map(|step| step.bytes()).sum();
                return Some(format!("you copied {}: make a view of `{owner}`", text::bytes(written)));
            }
            (None, Some(owner)) => return Some(format!("it shares memory with `{owner}`: it needs its own")),
            (Some(right), Some(owner)) if right != owner => {
                return Some(format!("it is a view of `{owner}`, and should be one of `{right}`"));
            }
            _ => {}
        }
        let (right, layout) = (wanted.layout(), got.layout());
        // Along an axis of length 1 no step is ever taken, so its stride means nothing.
        let same_steps = right.axes().zip(layout.strides()).all(|((size, a), &b)| size <= 1 || a == b);
        if !self.minds(Aspect::Strides) || right.count() == 0 {
            None
        } else if !same_steps {
            Some(format!(
                "the strides are {}, and should be {}",
                text::tuple(layout.strides()),
                text::tuple(right.strides())
            ))
        } else {
            let is_elsewhere = owners.0.is_some() && owners.0 == owners.1 && right.offset() != layout.offset();
            is_elsewhere.then(|| format!("the offset is {}, and should be {}", layout.offset(), right.offset()))
        }
    }

    /// A given tensor that the answer wrote to, other than as the solution does.
    pub fn damage(&self) -> Finding {
        for ((name, wanted), (_, got)) in self.wanted.givens.iter().zip(&self.got.givens) {
            let was_written = wanted.storage().version() != got.storage().version() || wanted.storage().version() > 0;
            if was_written
                && got.has_data()
                && first_difference(&wanted.values(self.task)?, &got.values(self.task)?).is_some()
            {
                return Ok(Some(format!(
                    "`{}` is right, but `{name}` no longer has the values that it should",
                    self.question.name
                )));
            }
        }
        Ok(None)
    }
}

impl Attempt {
    /// The oldest given tensor whose memory `tensor` shares.
    fn owner(&self, tensor: &Tensor) -> Option<&str> {
        self.givens.iter().find(|(_, given)| given.shares_storage(tensor)).map(|(name, _)| name.as_str())
    }
}

fn first_difference(a: &[Scalar], b: &[Scalar]) -> Option<usize> {
    a.iter().zip(b).position(|(&a, &b)| !same_number(a, b))
}

fn same_number(a: Scalar, b: Scalar) -> bool {
    let close =
        |a: f64, b: f64| a == b || (a.is_nan() && b.is_nan()) || ((a - b) / a.abs().max(b.abs())).abs() <= TOLERANCE;
    match a.as_integer().zip(b.as_integer()) {
        Some((a, b)) => a == b,
        None => close(a.to_complex().re, b.to_complex().re) && close(a.to_complex().im, b.to_complex().im),
    }
}

/// For values that hold no tensor.
pub fn same_plain(a: &Value, b: &Value) -> bool {
    match (a.as_scalar().zip(b.as_scalar()), a.as_sequence().zip(b.as_sequence())) {
        (Some((a, b)), _) => same_number(a, b),
        (_, Some((a, b))) => a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| same_plain(a, b)),
        _ => show::brief(a) == show::brief(b),
    }
}
