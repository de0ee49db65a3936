//! The few register operations that transposes and shuffles are made of, for each instruction set.

/// The bytes in a lane. Wide registers are rows of lanes, which most instructions treat apart.
pub const LANE: usize = 16;

/// Every method is unsafe, since the processor must have the register. Pointers need no alignment.
pub trait Vector: Copy {
    const BYTES: usize = size_of::<Self>();

    /// Within each lane, takes items of `WIDTH` bytes from the two in turn: the low halves, then the high.
    unsafe fn zip<const WIDTH: usize>(self, other: Self) -> [Self; 2];

    /// # Safety
    /// The register has that lane, and [`LANE`] bytes can be written at `to`.
    #[inline(always)]
    unsafe fn store_lane(self, lane: usize, to: *mut u8) {
        // SAFETY: the caller names a lane that there is, and vouches for `to`.
        unsafe { to.copy_from_nonoverlapping((&raw const self).cast::<u8>().add(lane * LANE), LANE) }
    }
}

impl Vector for [u8; LANE] {
    #[inline(always)]
    unsafe fn zip<const WIDTH: usize>(self, other: Self) -> [Self; 2] {
        let mut zipped = [[0; LANE]; 2];
        for (nth, byte) in zipped.as_flattened_mut().iter_mut().enumerate() {
            let item = nth / WIDTH;
            *byte = [&self, &other][item % 2][item / 2 * WIDTH + nth % WIDTH];
        }
        zipped
    }
}

/// A register whose bytes can be picked in any order.
pub trait Permute: Vector {
    /// `self`, with byte `picks[i]` of `window` put in its zero byte `i` wherever the pick's top bit is clear.
    unsafe fn pick(self, window: Self, picks: Self) -> Self;
}

#[cfg(target_arch = "aarch64")]
mod arm {
    use std::arch::aarch64::*;
    use std::mem::transmute;

    use super::{Permute, Vector};

    impl Vector for uint8x16_t {
        #[inline(always)]
        unsafe fn zip<const WIDTH: usize>(self, other: Self) -> [Self; 2] {
            macro_rules! zip {
                ($items:ty, $low:ident, $high:ident) => {{
                    let [a, b] = transmute::<[Self; 2], [$items; 2]>([self, other]);
                    transmute::<[$items; 2], [Self; 2]>([$low(a, b), $high(a, b)])
                }};
            }
            // SAFETY: the caller's; any bits are a valid register.
            unsafe {
                match WIDTH {
                    1 => [vzip1q_u8(self, other), vzip2q_u8(self, other)],
                    2 => zip!(uint16x8_t, vzip1q_u16, vzip2q_u16),
                    4 => zip!(uint32x4_t, vzip1q_u32, vzip2q_u32),
                    _ => zip!(uint64x2_t, vzip1q_u64, vzip2q_u64),
                }
            }
        }
    }

    impl Permute for uint8x16_t {
        #[inline(always)]
        unsafe fn pick(self, window: Self, picks: Self) -> Self {
            // SAFETY: the caller's.
            unsafe { vqtbx1q_u8(self, window, picks) }
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::{Permute, Vector};

    macro_rules! vector {
        ($register:ty: $($width:pat => $low:ident $high:ident),*) => {
            impl Vector for $register {
                #[inline(always)]
                unsafe fn zip<const WIDTH: usize>(self, other: Self) -> [Self; 2] {
                    // SAFETY: the caller's.
                    unsafe { match WIDTH { $($width => [$low(self, other), $high(self, other)]),* } }
                }
            }
        };
    }

    vector!(__m128i:
        1 => _mm_unpacklo_epi8 _mm_unpackhi_epi8, 2 => _mm_unpacklo_epi16 _mm_unpackhi_epi16,
        4 => _mm_unpacklo_epi32 _mm_unpackhi_epi32, _ => _mm_unpacklo_epi64 _mm_unpackhi_epi64);
    vector!(__m256i:
        1 => _mm256_unpacklo_epi8 _mm256_unpackhi_epi8, 2 => _mm256_unpacklo_epi16 _mm256_unpackhi_epi16,
        4 => _mm256_unpacklo_epi32 _mm256_unpackhi_epi32, _ => _mm256_unpacklo_epi64 _mm256_unpackhi_epi64);
    vector!(__m512i:
        1 => _mm512_unpacklo_epi8 _mm512_unpackhi_epi8, 2 => _mm512_unpacklo_epi16 _mm512_unpackhi_epi16,
        4 => _mm512_unpacklo_epi32 _mm512_unpackhi_epi32, _ => _mm512_unpacklo_epi64 _mm512_unpackhi_epi64);

    impl Permute for __m128i {
        #[inline(always)]
        unsafe fn pick(self, window: Self, picks: Self) -> Self {
            // SAFETY: the caller's.
            unsafe { _mm_or_si128(self, _mm_shuffle_epi8(window, picks)) }
        }
    }

    impl Permute for __m512i {
        #[inline(always)]
        unsafe fn pick(self, window: Self, picks: Self) -> Self {
            // SAFETY: the caller's.
            unsafe { _mm512_mask_permutexvar_epi8(self, !_mm512_movepi8_mask(picks), picks, window) }
        }
    }
}
