//! The functions of NVIDIA's libraries that tx calls, looked up when a library is loaded.
//!
//! A status is a plain number, as newer libraries return codes that older headers lack.

use std::ffi::{CStr, c_char, c_void};

/// A context, stream, event, pool, module, kernel or cuBLAS session. Any thread may use one.
#[derive(Clone, Copy, Default, PartialEq)]
#[repr(transparent)]
pub struct Handle(usize);

/// A place in a GPU's memory.
pub type Address = u64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Status(pub i32);

impl Status {
    pub const OUT_OF_MEMORY: Self = Self(2);
    pub const STUB_LIBRARY: Self = Self(34);
    pub const NO_DEVICE: Self = Self(100);
    pub const NOT_READY: Self = Self(600);
}

/// What a function writes through a pointer.
pub fn output<T: Default>(call: impl FnOnce(*mut T) -> Result<(), Status>) -> Result<T, Status> {
    let mut value = T::default();
    call(&raw mut value).map(|()| value)
}

macro_rules! library {
    ($library:ident { $($name:ident = $symbol:ident($($argument:ident: $type:ty),*);)* }) => {
        pub struct $library {
            $($name: unsafe extern "system" fn($($type),*) -> i32,)*
            _loaded: libloading::Library,
        }

        impl $library {
            /// Fails with the name of a function that is missing.
            pub fn bind(loaded: libloading::Library) -> Result<Self, &'static str> {
                Ok(Self {
                    // SAFETY: the signature is that of NVIDIA's header, and the library is kept beside the pointer.
                    $($name: *unsafe { loaded.get(stringify!($symbol)) }.map_err(|_| stringify!($symbol))?,)*
                    _loaded: loaded,
                })
            }

            $(
                /// # Safety
                /// As NVIDIA documents for this function.
                #[allow(clippy::too_many_arguments)]
                pub unsafe fn $name(&self, $($argument: $type),*) -> Result<(), Status> {
                    // SAFETY: the caller's.
                    match unsafe { (self.$name)($($argument),*) } {
                        0 => Ok(()),
                        code => Err(Status(code)),
                    }
                }
            )*
        }
    };
}

library!(Driver {
    version = cuDriverGetVersion(version: *mut i32);
    start = cuInit(flags: u32);
    error_name = cuGetErrorName(status: i32, name: *mut *const c_char);
    error_words = cuGetErrorString(status: i32, words: *mut *const c_char);
    device_count = cuDeviceGetCount(count: *mut i32);
    device = cuDeviceGet(device: *mut i32, index: i32);
    device_name = cuDeviceGetName(name: *mut u8, room: i32, device: i32);
    device_bytes = cuDeviceTotalMem_v2(bytes: *mut usize, device: i32);
    device_attribute = cuDeviceGetAttribute(value: *mut i32, attribute: i32, device: i32);
    retain_context = cuDevicePrimaryCtxRetain(context: *mut Handle, device: i32);
    set_context = cuCtxSetCurrent(context: Handle);

    create_stream = cuStreamCreate(stream: *mut Handle, flags: u32);
    query_stream = cuStreamQuery(stream: Handle);
    wait_for_stream = cuStreamSynchronize(stream: Handle);
    create_event = cuEventCreate(event: *mut Handle, flags: u32);
    record_event = cuEventRecord(event: Handle, stream: Handle);
    query_event = cuEventQuery(event: Handle);
    wait_for_event = cuEventSynchronize(event: Handle);
    destroy_event = cuEventDestroy_v2(event: Handle);

    default_pool = cuDeviceGetDefaultMemPool(pool: *mut Handle, device: i32);
    set_pool_attribute = cuMemPoolSetAttribute(pool: Handle, attribute: i32, value: *const u64);
    trim_pool = cuMemPoolTrimTo(pool: Handle, kept: usize);
    memory_info = cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    allocate = cuMemAlloc_v2(start: *mut Address, len: usize);
    free = cuMemFree_v2(start: Address);
    allocate_in_order = cuMemAllocAsync(start: *mut Address, len: usize, stream: Handle);
    free_in_order = cuMemFreeAsync(start: Address, stream: Handle);
    allocate_pinned = cuMemHostAlloc(start: *mut *mut u8, len: usize, flags: u32);
    free_pinned = cuMemFreeHost(start: *mut u8);

    fill = cuMemsetD8Async(to: Address, byte: u8, len: usize, stream: Handle);
    upload = cuMemcpyHtoDAsync_v2(to: Address, from: *const u8, len: usize, stream: Handle);
    download = cuMemcpyDtoHAsync_v2(to: *mut u8, from: Address, len: usize, stream: Handle);
    copy = cuMemcpyDtoDAsync_v2(to: Address, from: Address, len: usize, stream: Handle);
    copy_from_peer = cuMemcpyPeerAsync(
        to: Address, context: Handle, from: Address, peer: Handle, len: usize, stream: Handle
    );

    load_module = cuModuleLoadDataEx(
        module: *mut Handle, ptx: *const c_char, count: u32, options: *const i32, values: *mut *mut u8
    );
    find_kernel = cuModuleGetFunction(kernel: *mut Handle, module: Handle, name: *const c_char);
    launch = cuLaunchKernel(
        kernel: Handle, blocks: u32, blocks_y: u32, blocks_z: u32, threads: u32, threads_y: u32, threads_z: u32,
        shared_bytes: u32, stream: Handle, arguments: *const *const c_void, extra: *const c_void
    );
});

library!(Cublas {
    create = cublasCreate_v2(session: *mut Handle);
    set_stream = cublasSetStream_v2(session: Handle, stream: Handle);
    set_math_mode = cublasSetMathMode(session: Handle, mode: i32);
    multiply = cublasGemmStridedBatchedEx(
        session: Handle, transposes_a: i32, transposes_b: i32, m: i32, n: i32, k: i32, alpha: *const c_void,
        a: Address, a_type: i32, a_pitch: i32, a_stride: i64, b: Address, b_type: i32, b_pitch: i32, b_stride: i64,
        beta: *const c_void, c: Address, c_type: i32, c_pitch: i32, c_stride: i64,
        count: i32, sum_type: i32, algorithm: i32
    );
});

impl Driver {
    pub fn describe(&self, Status(code): Status) -> String {
        // SAFETY: each call writes a pointer to a static C string, or fails.
        let texts = [Self::error_words, Self::error_name].map(|ask| unsafe {
            output(|text| ask(self, code, text)).map(|text| CStr::from_ptr(text).to_string_lossy())
        });
        match texts {
            [Ok(words), Ok(name)] => format!("{words} ({name})"),
            _ => format!("error {code}"),
        }
    }
}

/// The text in a buffer that a library has filled.
pub fn text_in(buffer: &[u8]) -> String {
    CStr::from_bytes_until_nul(buffer).unwrap_or_default().to_string_lossy().into_owned()
}
