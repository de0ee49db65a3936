//! Matrix products by NVIDIA's cuBLAS, which comes with the toolkit and with PyTorch, but not with the driver.

use std::ffi::{OsStr, c_void};
use std::ptr;

use libloading::Library;
use parking_lot::Mutex;

use super::api::{Cublas, Handle, Status, output};
use super::gpu::Gpu;
use super::matmul::Product;
use crate::backend::plan::{Loop, count};
use crate::dtype::DType;
use crate::error::{Error, Result, error};
use crate::layout::Layout;

/// Names the library, or says `off`.
const SETTING: &str = "TX_CUBLAS";

const LIBRARIES: [&str; 2] =
    if cfg!(windows) { ["cublas64_13.dll", "cublas64_12.dll"] } else { ["libcublas.so.13", "libcublas.so.12"] };

/// The multiply-adds that one call gives each multiprocessor, which keep it well under a second.
/// Doubles get an eighth.
const PRODUCTS_IN_A_CALL: usize = if cfg!(test) { 1 << 16 } else { 1 << 33 };

const MOST_MATRICES: usize = 65_535;

// From `cublas_api.h`.
const DISALLOW_REDUCED_PRECISION_REDUCTION: i32 = 16;
const DEFAULT_ALGORITHM: i32 = -1;
const ARCH_MISMATCH: Status = Status(8);
const NOT_SUPPORTED: Status = Status(15);

/// cuBLAS's codes for the type of the elements, and for that of their sums.
fn type_codes(dtype: DType) -> Option<(i32, i32)> {
    match dtype {
        DType::F32 => Some((0, 68)),
        DType::F64 => Some((1, 70)),
        DType::F16 => Some((2, 68)),
        DType::BF16 => Some((14, 68)),
        _ => None,
    }
}

pub fn takes(dtype: DType) -> bool {
    type_codes(dtype).is_some()
}

/// Whether a matrix lies by columns, and how far apart its rows or columns are, if cuBLAS can address it.
fn order_and_pitch(rows: (usize, isize), columns: (usize, isize)) -> Option<(i32, i32)> {
    let pitch = |(lines, pitch): (usize, isize), (length, step): (usize, isize)| {
        let pitch = if lines == 1 { length as isize } else { pitch };
        i32::try_from(pitch).ok().filter(|_| (length == 1 || step == 1) && pitch >= length as isize)
    };
    pitch(rows, columns).map(|pitch| (0, pitch)).or(pitch(columns, rows).map(|pitch| (1, pitch)))
}

/// Whether a stack of matrices can be a factor as it lies.
pub fn can_read(layout: &Layout) -> bool {
    let axis =
        |from_the_end| (layout.shape()[layout.rank() - from_the_end], layout.strides()[layout.rank() - from_the_end]);
    layout.strides().iter().all(|&stride| stride >= 0) && order_and_pitch(axis(2), axis(1)).is_some()
}

fn is_short(Product { launch, batch, rows, columns, depth }: &Product) -> bool {
    let most = launch.gpu.multiprocessors * PRODUCTS_IN_A_CALL / if launch.dtypes[0] == DType::F64 { 8 } else { 1 };
    (count(batch) * rows.size * columns.size).saturating_mul(depth.size) <= most
}

/// cuBLAS, set to work on one GPU's stream.
pub struct Session {
    library: Cublas,
    handle: Mutex<Handle>,
}

impl Session {
    /// `None` if there is no cuBLAS that works. It is an error if one that was asked for does not.
    pub fn of(gpu: &'static Gpu) -> Result<Option<&'static Self>> {
        let find = || match std::env::var_os(SETTING).filter(|path| !path.is_empty()) {
            None => Ok(LIBRARIES.iter().find_map(|name| Self::start(gpu, name.as_ref()).ok())),
            Some(word) if word == "off" => Ok(None),
            Some(path) => Self::start(gpu, &path).map(Some).map_err(|error| {
                error
                    .about(SETTING)
                    .with_fix(format!("name a cuBLAS library, or set {SETTING}=off for tx's own kernel"))
            }),
        };
        gpu.cublas.get_or_init(find).as_ref().map(Option::as_ref).map_err(Error::clone)
    }

    fn start(gpu: &Gpu, path: &OsStr) -> Result<Self> {
        // SAFETY: loading NVIDIA's library runs its initialisers, which ask nothing of the caller.
        let loaded = unsafe { Library::new(path) }.map_err(|_| error!("{} cannot be loaded", path.display()))?;
        let library = Cublas::bind(loaded).map_err(|function| error!("{} has no {function}", path.display()))?;
        // SAFETY: the GPU is current, and the handle has just come from cuBLAS.
        let start = || unsafe {
            let handle = output(|handle| library.create(handle))?;
            library.set_stream(handle, gpu.stream)?;
            // Split sums of narrow floats stay in float32.
            library.set_math_mode(handle, DISALLOW_REDUCED_PRECISION_REDUCTION).map(|()| handle)
        };
        let handle =
            gpu.call(|_| Ok(start()))?.map_err(|Status(code)| error!("cuBLAS did not start (status {code})"))?;
        Ok(Self { library, handle: Mutex::new(handle) })
    }

    /// Queues a product. Says `false` if cuBLAS cannot do it, as for `bfloat16` on an old GPU.
    pub fn multiply(&self, product: &Product) -> Result<bool> {
        let mut batch = product.batch.clone();
        batch.sort_by_key(|axis| axis.size);
        let (&stack, others) = batch.split_last().expect("a plan has a loop");
        for nth in 0..count(others) {
            let (mut rest, mut launch) = (nth, product.launch);
            for &axis in others {
                (launch, rest) = (launch.skip(axis, rest % axis.size), rest / axis.size);
            }
            if nth > 0 && !is_short(product) {
                launch.pause()?;
            }
            if !self.in_pieces(Product { launch, batch: vec![stack], ..*product })? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Halves a product with one batch loop until each call is short.
    fn in_pieces(&self, whole: Product) -> Result<bool> {
        let Product { launch, rows, columns, depth, .. } = whole;
        let mut axes = [whole.batch[0], rows, columns];
        if (is_short(&whole) && axes[0].size <= MOST_MATRICES) || count(&axes) == 1 {
            return self.call(&whole);
        }
        let longest = if axes[0].size > 1 { 0 } else { 1 + usize::from(columns.size > rows.size) };
        // A power of two keeps the second half aligned as the first is.
        let (axis, first) = (axes[longest], axes[longest].size.next_power_of_two() / 2);
        let mut piece = |launch, size| {
            axes[longest].size = size;
            self.in_pieces(Product { launch, batch: vec![axes[0]], rows: axes[1], columns: axes[2], depth })
        };
        Ok(piece(launch, first)? && launch.pause().and_then(|()| piece(launch.skip(axis, first), axis.size - first))?)
    }

    fn call(&self, product: &Product) -> Result<bool> {
        let Product { launch, rows, columns, depth, .. } = *product;
        let (stack, [out, a, b, _]) = (product.batch[0], launch.data);
        let lie = |k: usize, down: Loop, across: Loop| {
            order_and_pitch((down.size, down.strides[k]), (across.size, across.strides[k]))
                .filter(|_| stack.strides[k] >= 0)
        };
        let (Some((0, out_pitch)), Some((a_order, a_pitch)), Some((b_order, b_pitch))) =
            (lie(0, rows, columns), lie(1, rows, depth), lie(2, depth, columns))
        else {
            return Ok(false);
        };
        let ([Ok(m), Ok(n), Ok(k)], Some((elements, sums))) =
            ([rows, columns, depth].map(|axis| i32::try_from(axis.size)), type_codes(launch.dtypes[0]))
        else {
            return Ok(false);
        };
        let [one, zero]: [*const c_void; 2] = match launch.dtypes[0] {
            DType::F64 => [&1f64, &0f64].map(|number| ptr::from_ref(number).cast()),
            _ => [&1f32, &0f32].map(|number| ptr::from_ref(number).cast()),
        };
        let ([out_stride, a_stride, b_stride, _], handle) = (stack.strides.map(|by| by as i64), self.handle.lock());
        // cuBLAS reads by columns, so it sees each matrix transposed, and is asked for bᵀaᵀ.
        // SAFETY: the sizes, pitches and strides are those of the operands, which are released behind this work.
        #[rustfmt::skip]
        let multiply = || unsafe {
            self.library.multiply(
                *handle, b_order, a_order, n, m, k,
                one, b, elements, b_pitch, b_stride, a, elements, a_pitch, a_stride,
                zero, out, elements, out_pitch, out_stride, stack.size as i32, sums, DEFAULT_ALGORITHM,
            )
        };
        match launch.gpu.call(|_| Ok(multiply()))? {
            Ok(()) => Ok(true),
            Err(ARCH_MISMATCH | NOT_SUPPORTED) => Ok(false),
            Err(Status(code)) => Err(launch.gpu.failure(&format!("cuBLAS failed with status {code}"))),
        }
    }
}
