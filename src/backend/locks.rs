//! The order in which a kernel locks its storages: oldest first, so that no two threads can wait for each other.

use std::ops::{Deref, DerefMut};

use super::{Operand, PerInput, TaskHandle};
use crate::error::Result;

/// The bytes of `out` to write, and those of each input to read.
pub fn take<'a>(
    out: Operand<'a>,
    inputs: &[Operand<'a>],
    task: &TaskHandle,
) -> Result<(impl DerefMut<Target = [u8]> + use<'a>, PerInput<impl Deref<Target = [u8]> + use<'a>>)> {
    let mut read: PerInput<_> = inputs.iter().map(|_| None).collect();
    let mut order: PerInput<_> = (0..inputs.len()).collect();
    order.sort_unstable_by_key(|&nth| inputs[nth].storage.id());
    let mut written = None;
    for &nth in &order {
        if written.is_none() && out.storage.id() < inputs[nth].storage.id() {
            written = Some(out.storage.write(task)?);
        }
        read[nth] = Some(inputs[nth].storage.read(task)?);
    }
    let written = written.map_or_else(|| out.storage.write(task), Ok)?;
    Ok((written, read.into_iter().flatten().collect()))
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, mpsc};
    use std::time::Duration;

    use super::*;
    use crate::backend::{Device, Storage};
    use crate::dtype::DType;
    use crate::layout::Layout;

    #[test]
    fn threads_that_each_write_what_the_others_read_all_finish() {
        let storages = Arc::new([(); 3].map(|()| Storage::zeroed(Device::Cpu, 1).unwrap()));
        let (finished, results) = mpsc::channel();
        for [out, a, b] in [[0, 2, 1], [1, 0, 2], [2, 1, 0]] {
            let (storages, finished) = (Arc::clone(&storages), finished.clone());
            std::thread::spawn(move || {
                let (layout, task) = (Layout::contiguous(&[1]).unwrap(), TaskHandle::default());
                let operand = |nth: usize| Operand { storage: &storages[nth], dtype: DType::U8, layout: &layout };
                for _ in 0..20_000 {
                    let _held = take(operand(out), &[operand(a), operand(b)], &task).unwrap();
                    std::hint::spin_loop();
                }
                finished.send(()).unwrap();
            });
        }
        // Only a deadlock waits this long.
        (0..3).for_each(|_| results.recv_timeout(Duration::from_secs(60)).unwrap());
    }
}
