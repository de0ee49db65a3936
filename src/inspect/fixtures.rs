//! Tensors for tests.

use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use crate::dtype::{DType, Scalar};
use crate::layout::Layout;
use crate::tensor::Tensor;

pub fn of_scalars(dtype: DType, shape: &[usize], values: impl IntoIterator<Item = Scalar>) -> Tensor {
    let layout = Layout::contiguous(shape).unwrap();
    let mut bytes = vec![0; layout.count() * dtype.size()];
    bytes.chunks_mut(dtype.size()).zip(values).for_each(|(element, value)| value.write(dtype, element));
    Tensor::wrap(bytes, dtype, layout).unwrap()
}

pub fn tensor(dtype: DType, shape: &[usize], values: impl IntoIterator<Item = f64>) -> Tensor {
    of_scalars(dtype, shape, values.into_iter().map(Scalar::Float))
}

pub fn normal(seed: u64) -> impl Iterator<Item = f64> {
    let mut random = rand_pcg::Pcg64::seed_from_u64(seed);
    std::iter::repeat_with(move || random.sample(StandardNormal))
}
