//! Bytes seen as elements, at any alignment, and the plain loops over them.

use bytemuck::{Pod, Zeroable};

use super::isa::{Isa, vectorised};

/// A value that may lie at any address.
#[derive(Clone, Copy)]
#[repr(C, packed)]
pub struct Unaligned<T>(pub T);

// SAFETY: the wrapper adds no padding and no invariant to `T`.
unsafe impl<T: Pod> Zeroable for Unaligned<T> {}
// SAFETY: as above.
unsafe impl<T: Pod> Pod for Unaligned<T> {}

#[inline(always)]
pub fn elements<T: Pod>(bytes: &[u8]) -> &[Unaligned<T>] {
    bytemuck::cast_slice(bytes)
}

#[inline(always)]
pub fn elements_mut<T: Pod>(bytes: &mut [u8]) -> &mut [Unaligned<T>] {
    bytemuck::cast_slice_mut(bytes)
}

#[inline(always)]
pub fn map1<A: Pod, R: Pod>(isa: Isa, out: &mut [u8], a: &[u8], f: impl Fn(A) -> R) {
    let (out, a) = (elements_mut(out), elements(a));
    vectorised!(
        isa,
        for (out, a) in out.iter_mut().zip(a) {
            out.0 = f(a.0);
        }
    );
}

#[inline(always)]
pub fn map2<A: Pod, R: Pod>(isa: Isa, out: &mut [u8], a: &[u8], b: &[u8], f: impl Fn(A, A) -> R) {
    let (out, a, b) = (elements_mut(out), elements(a), elements(b));
    vectorised!(
        isa,
        for ((out, a), b) in out.iter_mut().zip(a).zip(b) {
            out.0 = f(a.0, b.0);
        }
    );
}

/// Looks at every element, since a loop that cannot stop early vectorises.
#[inline(always)]
pub fn any<A: Pod>(isa: Isa, a: &[u8], test: impl Fn(A) -> bool) -> bool {
    let a = elements(a);
    vectorised!(isa, a.iter().fold(false, |found, a| found | test(a.0)))
}
