//! The few register operations that transposes and shuffles are made of, for each instruction set.

/// The bytes in a lane. Wide registers are rows of lanes, which most instructions treat apart.
pub const LANE: usize = 16;

/// Every method is unsafe for one reason: the processor must have the register. Pointers need no alignment.
pub trait Vector: Copy {
    const BYTES: usize = size_of::<Self>();

    /// Within each lane, takes items of `WIDTH` bytes from the two in turn: the low halves, then the high.
    unsafe fn zip<const WIDTH: usize>(self, other: Self) -> [Self; 2];

    /// Writes lane `n` at `to + n * stride`.
    #[inline(always)]
    unsafe fn store_lanes(self, to: *mut u8, stride: usize) {
        for lane in 0..Self::BYTES / LANE {
            // SAFETY: the lane lies within `self`, and the caller vouches for `to`.
            unsafe {
                to.add(lane * stride).copy_from_nonoverlapping((&raw const self).cast::<u8>().add(lane * LANE), LANE)
            }
        }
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

#[cfg(target_arch = "x86_64")]
pub use x86::Permute;

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::Vector;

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

    /// A register whose bytes can be picked in any order.
    pub trait Permute: Vector {
        /// `self`, with byte `picks[i]` of `window` put in its zero byte `i` wherever the pick's top bit is clear.
        unsafe fn pick(self, window: Self, picks: Self) -> Self;
    }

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
