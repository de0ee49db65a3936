//! Operands for the cases, and the comparison of one kernel on two devices.

use itertools::Itertools;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use crate::backend::{self, Device, Kernel, Operand, Storage, TaskHandle, Wait};
use crate::dtype::{DType, Scalar};
use crate::layout::Layout;

pub const GPU: Device = Device::Cuda(0);

/// The dtypes that have specialised kernels.
pub const FLOATS: [DType; 3] = [DType::F32, DType::F16, DType::BF16];

pub struct Array {
    pub storage: Storage,
    pub dtype: DType,
    pub layout: Layout,
}

impl Array {
    /// A host array whose storage is just large enough, and repeats `values`.
    pub fn of(dtype: DType, layout: &Layout, values: impl IntoIterator<Item = Scalar, IntoIter: Clone>) -> Self {
        let mut bytes = vec![0; layout.extent().end as usize * dtype.size()];
        for (slot, value) in bytes.chunks_mut(dtype.size()).zip(values.into_iter().cycle()) {
            value.write(dtype, slot);
        }
        Self { storage: Storage::host(bytes), dtype, layout: layout.clone() }
    }

    pub fn noise(dtype: DType, layout: &Layout, seed: u64) -> Self {
        let mut bytes = vec![0u8; layout.extent().end as usize * dtype.size()];
        Pcg64::seed_from_u64(seed).fill(&mut bytes[..]);
        Self { storage: Storage::host(bytes), dtype, layout: layout.clone() }
    }

    pub fn operand(&self) -> Operand<'_> {
        Operand { storage: &self.storage, dtype: self.dtype, layout: &self.layout }
    }

    /// The same layout over a copy of the whole storage.
    pub fn on(&self, device: Device) -> Self {
        self.copied_to(Storage::for_overwrite(device, self.storage.len()).unwrap())
    }

    pub fn copied_to(&self, storage: Storage) -> Self {
        let layout = &Layout::contiguous(&[storage.len()]).unwrap();
        let whole = |storage| Operand { storage, dtype: DType::U8, layout };
        backend::transfer(whole(&storage), whole(&self.storage), Wait::UntilDone, &TaskHandle::default()).unwrap();
        Self { storage, dtype: self.dtype, layout: self.layout.clone() }
    }

    /// The whole storage, so that a write outside the layout shows.
    pub fn bytes(&self) -> Vec<u8> {
        self.on(Device::Cpu).storage.read(&TaskHandle::default()).unwrap().to_vec()
    }
}

/// Small whole numbers, whose sums are exact in any order.
pub fn small(dtype: DType, layout: &Layout) -> Array {
    Array::of(dtype, layout, (0..1009).map(|n| Scalar::Int((n * n + n / 7) % 9 - 4)))
}

/// Values between -8 and 8 with many digits.
pub fn varied(dtype: DType, layout: &Layout) -> Array {
    Array::of(dtype, layout, (1..=1009).map(|n| Scalar::Float(8.0 * f64::from(n * n).sin())))
}

pub fn dense(shape: &[usize]) -> Layout {
    Layout::contiguous(shape).unwrap()
}

/// Layouts of `shape` in which no two elements meet: plain, transposed, reversed, and with gaps.
pub fn layouts(shape: &[usize]) -> [Layout; 4] {
    let transposed = Layout::dense(shape, &(0..shape.len()).rev().collect_vec()).unwrap();
    let reversed = (0..shape.len()).fold(dense(shape), |layout, axis| layout.flip(axis));
    let spread = Layout::new(shape, &dense(shape).strides().iter().map(|by| by * 2).collect_vec(), 3).unwrap();
    [dense(shape), transposed, reversed, spread]
}

/// What rounding to `dtype` allows, after a computation in float32 that is off by `places` last places.
pub fn rounding(dtype: DType, places: f64) -> f64 {
    dtype.float_format().map_or(0.0, |format| format.epsilon() * 1.01 + places * f64::from(f32::EPSILON))
}

/// Runs a kernel on both devices. Results may differ by `tolerance`, relatively, and in a NaN's bits.
#[track_caller]
pub fn check(kernel: Kernel, (dtype, layout): (DType, &Layout), inputs: &[&Array], tolerance: f64) {
    let [want, got] = [Device::Cpu, GPU].map(|device| {
        let out = Array::noise(dtype, layout, 0).on(device);
        let inputs = inputs.iter().map(|input| input.on(device)).collect_vec();
        let inputs = inputs.iter().map(Array::operand).collect_vec();
        backend::run(kernel, out.operand(), &inputs, &TaskHandle::default())
            .map(|()| out.bytes())
            .map_err(|e| e.to_string())
    });
    let case = || {
        format!("{kernel:?} to {dtype} {layout:?} of {:?}", inputs.iter().map(|i| (i.dtype, &i.layout)).collect_vec())
    };
    let (Ok(want), Ok(got)) = (&want, &got) else { return assert_eq!(got.err(), want.err(), "{}", case()) };
    let moves_bits = matches!(kernel, Kernel::Copy | Kernel::Gather | Kernel::Scatter);
    let pairs = want.chunks(dtype.size()).zip(got.chunks(dtype.size()));
    for (place, (want, got)) in pairs.enumerate().filter(|(_, (want, got))| want != got) {
        let (want, got) = (Scalar::read(dtype, want), Scalar::read(dtype, got));
        let (a, b) = (want.to_f64(), got.to_f64());
        let least_normal = if dtype == DType::F16 { 2f32.powi(-14) } else { f32::MIN_POSITIVE };
        let close = (a.is_nan() && b.is_nan()) || (a - b).abs() < tolerance * a.abs().max(least_normal.into());
        assert!(close && !moves_bits, "element {place}, {got:?}, differs from the CPU's {want:?}: {}", case());
    }
}
