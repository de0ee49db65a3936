//! Copies, elementwise work, sums and products of so few elements that planning tiles would take longer than the work.

use super::algebra::{Ring, Sum, fold_row};
use super::elements::{elements, elements_mut};
use super::gemm::{Gemm, Matrix, multiply};
use super::isa::Isa;
use super::ops::Operation;
use super::{Source, Target};
use crate::backend::{Kernel, Lane, MapOp, ReduceOp};

/// The most bytes of an operand.
const MAX_BYTES: usize = 256;

/// Runs the kernel, unless it is too large or needs a conversion.
pub fn run(kernel: Kernel, out: &mut Target, inputs: &[Source]) -> Option<()> {
    let (count, width) = (out.layout.count(), out.dtype.size());
    if count == 0 || count > MAX_BYTES / width || !out.layout.is_contiguous() {
        return None;
    }
    let result = &mut out.bytes[out.layout.offset() as usize * width..][..count * width];
    match kernel {
        Kernel::Copy => read(inputs[0], result),
        Kernel::Map(op, lane) if op != MapOp::Cast && inputs.iter().all(|input| input.dtype == lane.dtype()) => {
            let step =
                Operation::new(op, lane).ok().filter(|step| step.result == out.dtype && out.dtype == lane.dtype())?;
            let mut buffers = [[0; MAX_BYTES]; 3];
            inputs.iter().zip(&mut buffers).for_each(|(&input, buffer)| read(input, &mut buffer[..result.len()]));
            let used = |nth: usize| &buffers[nth][..if nth < inputs.len() { count * width } else { 0 }];
            (step.run)(Isa::best(), result, [0, 1, 2].map(used));
        }
        Kernel::Matmul(lane) if out.layout.rank() == 2 && out.dtype == lane.dtype() => match lane {
            Lane::F32 => product::<f32>(result, inputs[0], inputs[1])?,
            Lane::F64 => product::<f64>(result, inputs[0], inputs[1])?,
            Lane::I64 => product::<i64>(result, inputs[0], inputs[1])?,
            _ => return None,
        },
        Kernel::Reduce(op @ (ReduceOp::Sum | ReduceOp::Mean), lane)
            if [out.dtype, inputs[0].dtype] == [lane.dtype(); 2] =>
        {
            match lane {
                Lane::F32 => sums(op, result, inputs[0], |sum| sum as f32)?,
                Lane::F64 => sums(op, result, inputs[0], |sum| sum)?,
                _ => return None,
            }
        }
        _ => return None,
    }
    Some(())
}

fn sums<T: Ring<Wide = f64>>(op: ReduceOp, out: &mut [u8], input: Source, round: fn(f64) -> T) -> Option<()> {
    let mut buffer = [0; MAX_BYTES];
    let values = buffer.get_mut(..input.layout.count() * size_of::<T>()).filter(|it| !it.is_empty())?;
    read(input, values);
    let length = values.len() / out.len();
    for (out, row) in elements_mut::<T>(out).iter_mut().zip(elements(values).chunks_exact(length)) {
        let sum = fold_row::<Sum<T>, _>(row, T::widen);
        out.0 = round(if op == ReduceOp::Mean { sum / length as f64 } else { sum });
    }
    Some(())
}

fn product<T: Gemm>(out: &mut [u8], a: Source, b: Source) -> Option<()> {
    let [mut sums, mut of_a, mut of_b] = [[T::ZERO; MAX_BYTES / 4]; 3];
    let [a, b] = [(a, &mut of_a), (b, &mut of_b)].map(|(input, buffer)| {
        let (values, shape) =
            (buffer.get_mut(..input.layout.count()).filter(|it| !it.is_empty())?, input.layout.shape());
        read(input, bytemuck::cast_slice_mut(values));
        Some(Matrix::new(values, 0, [shape[0], shape[1]], [shape[1] as isize, 1]))
    });
    let sums = &mut sums[..out.len() / size_of::<T>()];
    multiply(Isa::best(), sums, a?, b?);
    out.copy_from_slice(bytemuck::cast_slice(sums));
    Some(())
}

/// The elements in row-major order.
fn read(input: Source, out: &mut [u8]) {
    fn each<const WIDTH: usize>(input: Source, out: &mut [u8]) {
        let (elements, slots) = (input.bytes.as_chunks::<WIDTH>().0, out.as_chunks_mut().0);
        if input.layout.strides().iter().all(|&stride| stride == 0) {
            return slots.fill(elements[input.layout.offset() as usize]);
        }
        slots.iter_mut().zip(input.layout.positions()).for_each(|(slot, at)| *slot = elements[at as usize]);
    }
    match input.dtype.size() {
        width if input.layout.is_contiguous() => {
            out.copy_from_slice(&input.bytes[input.layout.offset() as usize * width..][..out.len()]);
        }
        1 => each::<1>(input, out),
        2 => each::<2>(input, out),
        4 => each::<4>(input, out),
        8 => each::<8>(input, out),
        _ => each::<16>(input, out),
    }
}
