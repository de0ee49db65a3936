//! Finding the next element of some kind, in index order and round to the start.

use crate::backend::TaskHandle;
use crate::dtype::Scalar;
use crate::error::{Result, bail};
use crate::inspect;
use crate::layout::Layout;
use crate::tensor::Tensor;

/// The most elements that are read at once.
const BLOCK: usize = 1 << 14;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// A NaN or an infinity; in a comparison, a mismatch.
    Trouble,
    Maximum,
    Minimum,
}

/// The place, in row-major order, of the first such element after the one at `from`.
pub fn next(tensor: &Tensor, from: usize, goal: Goal, task: &TaskHandle) -> Result<usize> {
    let stats = inspect::stats(tensor, task)?;
    let is_goal = |_, [value]: [Scalar; 1]| {
        let extreme = if goal == Goal::Maximum { stats.max } else { stats.min };
        match (goal, value.as_integer()) {
            (Goal::Trouble, _) => !value.to_complex().is_finite(),
            (_, Some(integer)) => extreme.as_integer() == Some(integer),
            (_, None) => value.real_or_magnitude() == extreme.to_f64(),
        }
    };
    let is_hopeless = goal == Goal::Trouble && stats.health.nan + stats.health.inf == 0;
    match if is_hopeless { None } else { find([tensor], from + 1, is_goal, task)? } {
        Some(nth) => Ok(nth),
        None if goal == Goal::Trouble => bail!("there is no NaN and no infinity"),
        None => bail!("no value is finite"),
    }
}

/// Shows `is_goal` the elements of tensors of one shape, each with its place in row-major order,
/// from the `first` place on and round to it. Gives the place that it accepts.
pub fn find<const N: usize>(
    tensors: [&Tensor; N],
    first: usize,
    mut is_goal: impl FnMut(usize, [Scalar; N]) -> bool,
    task: &TaskHandle,
) -> Result<Option<usize>> {
    let (count, item_size) = (tensors[0].count(), tensors[0].dtype().size());
    let running = task.begin("searching", tensors[0].nbytes());
    let mut searched = 0;
    while searched < count {
        let start = (first + searched) % count;
        let read = |tensor: &&Tensor| tensor.window(block_at(tensor.layout(), start)?)?.values(task);
        let blocks = tensors.iter().map(read).collect::<Result<Vec<_>>>()?;
        if let Some(nth) =
            (0..blocks[0].len()).find(|&nth| is_goal(start + nth, std::array::from_fn(|side| blocks[side][nth])))
        {
            return Ok(Some(start + nth));
        }
        searched += blocks[0].len();
        running.advance(blocks[0].len() * item_size);
    }
    Ok(None)
}

/// The largest box, within a block's size, of the elements that follow one another from the `nth` on.
fn block_at(layout: &Layout, nth: usize) -> Result<Layout> {
    let index = layout.unravel(nth);
    let (mut shape, mut room) = (vec![1; layout.rank()], BLOCK);
    for (axis, &size) in layout.shape().iter().enumerate().rev() {
        shape[axis] = room.min(size - index[axis]);
        if shape[axis] < size {
            break;
        }
        room /= size;
    }
    Layout::new(&shape, layout.strides(), layout.position(&index))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::eval::testing::run;

    #[test]
    fn a_search_crosses_blocks_in_index_order_and_comes_round() {
        let x = run("x = zeros(300, 7, 40); x[2, 3, 5] = 9; x[250, 0, 1] = 9; x[0, 0, 0] = -1; x.permute(2, 0, 1)");
        let x = &x.as_array().unwrap();
        let after = |from: &[usize], goal| {
            x.layout().unravel(next(x, x.layout().ravel(from), goal, &TaskHandle::default()).unwrap())
        };
        assert_eq!(after(&[0, 0, 0], Goal::Maximum), [1, 250, 0]);
        assert_eq!(after(&[1, 250, 0], Goal::Maximum), [5, 2, 3]);
        assert_eq!(after(&[5, 2, 3], Goal::Maximum), [1, 250, 0]);
        assert_eq!(after(&[0, 0, 0], Goal::Minimum), [0, 0, 0]);
        assert!(next(x, 0, Goal::Trouble, &TaskHandle::default()).is_err());
    }
}
