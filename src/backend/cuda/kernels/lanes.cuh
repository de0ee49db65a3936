// Between stored elements and the four lane types that arithmetic is done in.
//
// The dtype is a run-time value that is the same for every thread, so switching on it never splits
// a warp. The conversions follow `Scalar::cast`.
#pragma once

#include "job.cuh"

// In the order of `DType`.
enum DType : u8 { BOOL, I8, I16, I32, I64, U8, U16, U32, U64, F8E4M3FN, F8E5M2, F16, BF16, F32, F64 };

template <class Lane>
constexpr bool IS_FLOAT = Lane(0.5) != Lane(0);

// A float narrower than 32 bits, as `FloatFormat` describes it.
template <int EXPONENT, int FRACTION, bool HAS_INFINITY>
struct Narrow {
    static constexpr int BIAS = (1 << (EXPONENT - 1)) - 1;
    static constexpr u32 SIGN = 1u << (EXPONENT + FRACTION);
    static constexpr u32 PAST_FINITE = SIGN - (HAS_INFINITY ? 1u << FRACTION : 1);

    INLINE float decode(u32 bits) {
        u32 magnitude = bits & (SIGN - 1);
        // Multiplying moves the exponent to its new bias, and normalises a subnormal number.
        float value = __uint_as_float(magnitude << (23 - FRACTION)) * __uint_as_float((254 - BIAS) << 23);
        if (magnitude >= PAST_FINITE) {
            value = __uint_as_float(HAS_INFINITY && magnitude == PAST_FINITE ? 0x7f800000 : 0x7fc00000);
        }
        return __uint_as_float(__float_as_uint(value) | (bits & SIGN) << (31 - EXPONENT - FRACTION));
    }

    INLINE u32 encode(float value) {
        u32 sign = __float_as_uint(value) >> 31 ? SIGN : 0, magnitude = __float_as_uint(value) & 0x7fffffff;
        if (magnitude > 0x7f800000) return sign | PAST_FINITE | 1u << (FRACTION - 1);
        constexpr u32 DROPPED = 23 - FRACTION, REBIAS = (127 - BIAS) << 23;
        u32 normal = (magnitude - REBIAS + (1u << (DROPPED - 1)) - 1 + (magnitude >> DROPPED & 1)) >> DROPPED;
        // The last place of `ANCHOR` is that of a subnormal number, so adding it does the rounding.
        constexpr u32 ANCHOR = REBIAS + ((DROPPED + 1) << 23);
        u32 subnormal = __float_as_uint(__uint_as_float(magnitude) + __uint_as_float(ANCHOR)) - ANCHOR;
        return sign | (magnitude < REBIAS + (1u << 23) ? subnormal : min(normal, (u32)PAST_FINITE - !HAS_INFINITY));
    }
};

using E4M3 = Narrow<4, 3, false>;
using E5M2 = Narrow<5, 2, true>;
using Half = Narrow<5, 10, true>;
using Brain = Narrow<8, 7, true>;

// Rounds to odd, which keeps enough of the value for a second, coarser rounding to be the right one.
INLINE float before_narrowing(double value) {
    float near = (float)value;
    if (near == value || value != value) return near;
    return __uint_as_float((__float_as_uint(near) - (fabs((double)near) > fabs(value))) | 1);
}

INLINE float before_narrowing(float value) { return value; }
INLINE float before_narrowing(i64 value) { return before_narrowing((double)value); }
INLINE float before_narrowing(u64 value) { return before_narrowing((double)value); }

// As `DType::truncate`.
INLINE u64 float_to_integer(double value, u8 dtype) {
    constexpr double TWO_31 = 2147483648.0, TWO_63 = 9223372036854775808.0;
    if (dtype == U64 && value >= TWO_63) return value < 2 * TWO_63 ? (u64)value : 0;
    if (dtype == I64 || dtype == U64 || dtype == U32) return fabs(value) < TWO_63 ? (u64)(i64)value : 1ull << 63;
    return fabs(value) < TWO_31 ? (u64)(i32)value : 1ull << 31;
}

template <class Lane, class Float>
INLINE Lane float_to_lane(Float value) {
    if constexpr (IS_FLOAT<Lane>) return value;
    else return float_to_integer(value, Lane(-1) < Lane(1) ? I64 : U64);
}

template <class Lane>
OUTLINE Lane decode(u64 bits, u8 dtype) {
    float value;
    switch (dtype) {
        case BOOL: return bits != 0;
        case I8: return (i8)bits;
        case I16: return (i16)bits;
        case I32: return (i32)bits;
        case I64: return (i64)bits;
        case F8E4M3FN: value = E4M3::decode(bits); break;
        case F8E5M2: value = E5M2::decode(bits); break;
        case F16: value = Half::decode(bits); break;
        case BF16: value = Brain::decode(bits); break;
        case F32: value = __uint_as_float(bits); break;
        case F64: return float_to_lane<Lane>(__longlong_as_double(bits));
        default: return bits;
    }
    return float_to_lane<Lane>(value);
}

template <class Lane>
OUTLINE u64 encode(Lane value, u8 dtype) {
    switch (dtype) {
        case BOOL: return value != 0;
        case F8E4M3FN: return E4M3::encode(before_narrowing(value));
        case F8E5M2: return E5M2::encode(before_narrowing(value));
        case F16: return Half::encode(before_narrowing(value));
        case BF16: return Brain::encode(before_narrowing(value));
        case F32: return __float_as_uint((float)value);
        case F64: return __double_as_longlong((double)value);
        default: return IS_FLOAT<Lane> ? float_to_integer(value, dtype) : (u64)value;
    }
}

INLINE bool is_among(u8 dtype, u32 set) { return set >> dtype & 1; }

constexpr u32 TWO_BYTES = 1 << I16 | 1 << U16 | 1 << F16 | 1 << BF16;
constexpr u32 FOUR_BYTES = 1 << I32 | 1 << U32 | 1 << F32;
constexpr u32 EIGHT_BYTES = 1 << I64 | 1 << U64 | 1 << F64;

INLINE u64 load_bits(const Job& job, int k, i64 place) {
    if (is_among(job.dtype[k], FOUR_BYTES)) return operand<u32>(job, k)[place];
    if (is_among(job.dtype[k], TWO_BYTES)) return operand<u16>(job, k)[place];
    if (is_among(job.dtype[k], EIGHT_BYTES)) return operand<u64>(job, k)[place];
    return operand<u8>(job, k)[place];
}

template <class Lane>
INLINE void store(const Job& job, i64 place, Lane value) {
    u64 bits = encode(value, job.dtype[0]);
    if (is_among(job.dtype[0], FOUR_BYTES)) operand<u32>(job, 0)[place] = bits;
    else if (is_among(job.dtype[0], TWO_BYTES)) operand<u16>(job, 0)[place] = bits;
    else if (is_among(job.dtype[0], EIGHT_BYTES)) operand<u64>(job, 0)[place] = bits;
    else operand<u8>(job, 0)[place] = bits;
}

// Signed overflow is undefined in C++, and tx's integers wrap.
template <class Lane>
INLINE Lane add(Lane a, Lane b) {
    if constexpr (IS_FLOAT<Lane>) return a + b;
    else return (u64)a + (u64)b;
}

template <class Lane>
INLINE Lane multiply(Lane a, Lane b) {
    if constexpr (IS_FLOAT<Lane>) return a * b;
    else return (u64)a * (u64)b;
}
