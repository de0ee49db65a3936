//! The arithmetic of a step from a code to a value.

use crate::backend::with_best_instructions;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Op {
    Subtract,
    Multiply,
    Divide,
    Add,
}

/// Applies each number to its `group` values. The first `skipped` of the first group are not among them.
pub fn combine(op: Op, values: &mut [f32], numbers: &[f32], group: usize, skipped: usize) {
    #[inline(always)]
    fn each(values: &mut [f32], numbers: &[f32], group: usize, skipped: usize, op: impl Fn(f32, f32) -> f32) {
        if group == 1 {
            return values.iter_mut().zip(numbers).for_each(|(value, &number)| *value = op(*value, number));
        }
        let (first, rest) = values.split_at_mut((group - skipped).min(values.len()));
        first.iter_mut().for_each(|value| *value = op(*value, numbers[0]));
        for (run, &number) in rest.chunks_mut(group).zip(&numbers[1..]) {
            run.iter_mut().for_each(|value| *value = op(*value, number));
        }
    }
    with_best_instructions(
        #[inline(always)]
        || match op {
            Op::Subtract => each(values, numbers, group, skipped, |value, number| value - number),
            Op::Multiply => each(values, numbers, group, skipped, |value, number| value * number),
            Op::Divide => each(values, numbers, group, skipped, |value, number| value / number),
            Op::Add => each(values, numbers, group, skipped, |value, number| value + number),
        },
    );
}
