//! Having the driver compile the embedded PTX, one kernel at a time, so that none waits for the others.

use std::ffi::CString;
use std::ptr;

use super::api::{Handle, output, text_in};
use super::gpu::Gpu;
use crate::error::Result;

pub const PTX: [&str; 8] = [
    include_str!("ptx/copy.ptx"),
    include_str!("ptx/fold.ptx"),
    include_str!("ptx/map.ptx"),
    include_str!("ptx/matmul.ptx"),
    include_str!("ptx/reduce.ptx"),
    include_str!("ptx/softmax.ptx"),
    include_str!("ptx/stream.ptx"),
    include_str!("ptx/transpose.ptx"),
];

/// What a kernel starts with. It ends with a brace at the start of a line.
pub const ENTRY: &str = ".visible .entry ";

// From `cuda.h`.
const ERROR_LOG_BUFFER: i32 = 5;
const ERROR_LOG_BUFFER_SIZE: i32 = 6;

/// The file that holds the kernel `name`, without its other kernels.
fn source_of(name: &str) -> String {
    let head = format!("{name}(");
    let file = PTX.iter().find(|file| file.contains(&format!("{ENTRY}{head}"))).expect("the kernel is in the PTX");
    let mut pieces = file.split(ENTRY);
    let mut source = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.starts_with(&head) {
            true => source.extend([ENTRY, piece]),
            false => source.extend(piece.split_once("\n}").map(|(_, after)| after)),
        }
    }
    source
}

/// The driver keeps the machine code on disk, so only the first process to ask waits for long.
pub fn compile(gpu: &Gpu, name: &str, argument_bytes: usize) -> Result<Handle> {
    let source = source_of(name);
    debug_assert!(source.contains(&format!(" {name}_param_0[{argument_bytes}]")), "{name}'s argument");
    let [source, symbol] = [&source, name].map(|text| CString::new(text).expect("PTX has no NUL"));
    let mut log = [0; 2048];
    let options = [ERROR_LOG_BUFFER, ERROR_LOG_BUFFER_SIZE];
    let mut values = [log.as_mut_ptr(), ptr::without_provenance_mut(log.len() - 1)];
    // SAFETY: both texts end in NUL, the log has the room that is stated, and modules are never unloaded.
    let compiled = gpu.call(|driver| unsafe {
        let module =
            output(|module| driver.load_module(module, source.as_ptr(), 2, options.as_ptr(), values.as_mut_ptr()))?;
        output(|kernel| driver.find_kernel(kernel, module, symbol.as_ptr()))
    });
    compiled.map_err(|error| match gpu.is_lost() {
        true => error,
        false => {
            let error = error.with_detail(format!("the driver was compiling tx's kernel {name}"));
            text_in(&log).lines().fold(error, |error, line| error.with_detail(line))
        }
    })
}
