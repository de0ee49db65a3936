//! Copies and elementwise work on so few elements that planning tiles would take longer than the work.

use super::isa::Isa;
use super::ops::Operation;
use super::{Source, Target};
use crate::backend::{Kernel, MapOp};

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
        _ => return None,
    }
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
