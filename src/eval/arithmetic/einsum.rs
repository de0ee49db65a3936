//! Einstein summation. Every operand is first viewed with one axis for each letter, those of the
//! result first. The operands are then contracted from left to right, each pair by one batched matrix product.
//! PyTorch does the same, and its result keeps the strides that this leaves.

use itertools::Itertools;

use super::Math;
use crate::backend::{Binary, ReduceOp};
use crate::error::{Result, bail, error};
use crate::layout::{Layout, broadcast_shapes, inverse};
use crate::tensor::Tensor;
use crate::text;

/// Ordered as axes are where the equation does not say.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Label {
    /// One of the axes that `...` stands for, counted back from -1.
    Unnamed(isize),
    Letter(char),
}

/// The labels of one side of a comma or arrow. `unnamed` gives the axes of `...` from the count of letters.
fn labels(term: &str, unnamed: impl FnOnce(usize) -> usize) -> Result<Vec<Label>> {
    let (before, after) = term.split_once("...").map_or((term, None), |(before, after)| (before, Some(after)));
    let letters = |text: &str| -> Result<Vec<Label>> {
        let letter = |c: char| c.is_ascii_alphabetic().then_some(Label::Letter(c));
        text.chars().map(|c| letter(c).ok_or_else(|| error!("{c:?} is no letter, in the term {term:?}"))).collect()
    };
    let (before, after) = (letters(before)?, after.map(letters).transpose()?);
    let count = after.as_ref().map_or(0, |after| unnamed(before.len() + after.len()));
    Ok(before
        .into_iter()
        .chain((-(count as isize)..0).map(Label::Unnamed))
        .chain(after.into_iter().flatten())
        .collect())
}

struct Equation {
    inputs: Vec<Vec<Label>>,
    /// Every label once: those of the result, and then those that are summed.
    axes: Vec<Label>,
    kept: usize,
}

impl Equation {
    fn parse(equation: &str, operands: &[Tensor]) -> Result<Self> {
        let equation = equation.replace(' ', "");
        let (left, right) = equation.split_once("->").map_or((&*equation, None), |(left, right)| (left, Some(right)));
        let terms = left.split(',').collect_vec();
        if terms.len() != operands.len() {
            bail!("the equation has {}, and got {}", text::counted(terms.len(), "operand", "operands"), operands.len());
        }
        let read = |(term, x): (&&str, &Tensor)| match labels(term, |letters| x.rank().saturating_sub(letters))? {
            labels if labels.len() == x.rank() => Ok(labels),
            labels => bail!(
                "{term:?} names {}, but its operand is {}",
                text::counted(labels.len(), "axis", "axes"),
                x.summary()
            ),
        };
        let inputs: Vec<_> = terms.iter().zip(operands).map(read).try_collect()?;
        let uses = inputs.iter().flatten().copied().counts();
        let is_unnamed = |label: &Label| matches!(label, Label::Unnamed(_));
        let all = uses.keys().copied().sorted();
        let result = match right {
            Some(term) => labels(term, |_| all.clone().filter(is_unnamed).count())?,
            None => all.clone().filter(|label| is_unnamed(label) || uses[label] == 1).collect(),
        };
        if let Some(Label::Letter(letter)) = result.iter().find(|label| !uses.contains_key(label)) {
            bail!("the result has an axis {letter}, which no operand has");
        }
        if let Some(Label::Letter(letter)) = result.iter().duplicates().next() {
            bail!("the result names {letter} twice");
        }
        Ok(Self { inputs, kept: result.len(), axes: result.into_iter().chain(all).unique().collect() })
    }

    /// A view of `x` with an axis for every label. Those that it lacks have length 1.
    fn aligned(&self, x: &Tensor, labels: &[Label]) -> Result<Tensor> {
        let (mut x, mut labels) = (x.clone(), labels.to_vec());
        while let Some((first, second)) =
            (0..labels.len()).array_combinations().map(|[a, b]| (a, b)).find(|&(a, b)| labels[a] == labels[b])
        {
            if x.shape()[first] != x.shape()[second] {
                bail!("axes {first} and {second} of {} share a letter, and differ in size", x.summary());
            }
            x = x.diagonal(0, first, second)?;
            labels.remove(second);
            labels[first..].rotate_left(1);
        }
        let mut order = Vec::new();
        for label in &self.axes {
            let axis = labels.iter().position(|own| own == label);
            order.push(axis.unwrap_or(x.rank()));
            if axis.is_none() {
                x = x.unsqueeze(x.rank())?;
            }
        }
        x.permute(&order)
    }

    fn check_sizes(&self, aligned: &[Tensor]) -> Result<()> {
        for (axis, label) in self.axes.iter().enumerate() {
            let mut sizes = aligned.iter().map(|x| x.shape()[axis]).filter(|&size| size != 1).dedup();
            if let Some((first, second)) = sizes.next_tuple() {
                let name = if let Label::Letter(letter) = label { letter.to_string() } else { "an axis of ...".into() };
                bail!("{name} is {first} long in one operand, and {second} in another");
            }
        }
        Ok(())
    }
}

impl Math<'_> {
    pub fn einsum(&mut self, equation: &str, operands: &[Tensor]) -> Result<Tensor> {
        let equation = Equation::parse(equation, operands)?;
        let aligned: Vec<_> =
            operands.iter().zip(&equation.inputs).map(|(x, own)| equation.aligned(x, own)).try_collect()?;
        equation.check_sizes(&aligned)?;
        let summed = (equation.kept..equation.axes.len()).collect_vec();
        if !self.is_torch() && summed.iter().any(|&axis| matches!(equation.axes[axis], Label::Unnamed(_))) {
            return Err(error!("NumPy does not sum over the axes of ...").with_fix("write ... in the result too"));
        }
        let mut result = match &aligned[..] {
            [only] if summed.is_empty() => return Ok(only.clone()),
            [only] if self.is_torch() => self.reduce(ReduceOp::Sum, only, &summed)?,
            [only] => self.reduce_in(ReduceOp::Sum, only, &summed, only.dtype())?,
            _ => aligned[0].clone(),
        };
        for (nth, next) in aligned.iter().enumerate().skip(1) {
            let is_last_use = |&axis: &usize| aligned[nth + 1..].iter().all(|later| later.shape()[axis] == 1);
            result = self.sum_of_products(&result, next, &summed.iter().copied().filter(is_last_use).collect_vec())?;
        }
        if !self.is_torch() {
            let shape = broadcast_shapes(&aligned.iter().map(Tensor::shape).collect_vec())?;
            let layouts: Vec<Layout> = aligned.iter().map(|x| x.layout().broadcast_to(&shape)).try_collect()?;
            result = self.in_memory_order(result, &self.rules.result_order(&layouts))?;
        }
        result.squeeze(&summed)
    }

    /// Multiplies two tensors of one rank, and sums `axes` down to length 1.
    fn sum_of_products(&mut self, a: &Tensor, b: &Tensor, axes: &[usize]) -> Result<Tensor> {
        let (shared, own): (Vec<_>, Vec<_>) =
            axes.iter().partition(|&&axis| a.shape()[axis] != 1 && b.shape()[axis] != 1);
        let (a, b) = if self.is_torch() { (a.clone(), b.clone()) } else { self.of_one_dtype(a, b)? };
        let mut alone = |x: Tensor| match own.iter().copied().filter(|&axis| x.shape()[axis] != 1).collect_vec() {
            axes if axes.is_empty() => Ok(x),
            axes if self.is_torch() => self.reduce(ReduceOp::Sum, &x, &axes),
            axes => self.reduce_in(ReduceOp::Sum, &x, &axes, x.dtype()),
        };
        let (mut a, mut b) = (alone(a)?, alone(b)?);
        if shared.is_empty() {
            return self.binary(Binary::Mul, a, b);
        }
        let others = (0..a.rank()).filter(|axis| !shared.contains(axis));
        let (of_a, mut columns): (Vec<_>, Vec<_>) = others.partition(|&axis| a.shape()[axis] != 1);
        let (batch, mut rows): (Vec<_>, Vec<_>) = of_a.iter().partition(|&&axis| b.shape()[axis] != 1);
        // The other way round, the product comes out in the order that was asked for.
        if columns.last().zip(rows.first()).is_some_and(|(column, row)| column < row) {
            (a, b, rows, columns) = (b, a, columns, rows);
        }
        let left = self.grouped(&a, &[&batch, &rows, &[&shared[..], &columns].concat()])?;
        let right = self.grouped(&b, &[&batch, &shared, &[&columns[..], &rows].concat()])?;
        let order = [&batch[..], &rows, &shared, &columns].concat();
        let size = |axis: &usize| {
            if shared.contains(axis) { 1 } else { [&a, &b][usize::from(columns.contains(axis))].shape()[*axis] }
        };
        let product = self.matmul(&left, &right)?;
        product.reshape_view(&order.iter().map(size).collect_vec(), self.rules.reshape())?.permute(&inverse(&order))
    }
}
