// What PTX's arithmetic instructions compute. Approximate ones are given the exact result.
#pragma once

#include <cfenv>
#include <cmath>

#include "ptx.h"

template <class To, class From>
To same_bits(From from) {
    To to = {};
    memcpy(&to, &from, std::min(sizeof to, sizeof from));
    return to;
}

// The low bits of a register as a value of `type`, widened by its sign if it has one.
inline u64 extend(u64 bits, Type type) {
    int unused = 64 - type.bits;
    return type.kind == 's' ? u64(i64(bits << unused) >> unused) : bits << unused >> unused;
}

inline double decode_float(u64 bits, u8 width) {
    if (width != 16) return width == 64 ? same_bits<double>(bits) : same_bits<float>(bits);
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent == 0 ? ldexp(fraction, -24) : ldexp(1024 + fraction, exponent - 25);
    return (bits >> 15 & 1 ? -1 : 1) * (exponent < 31 ? size : fraction ? NAN : INFINITY);
}

inline u64 encode_float(double value, u8 width) {
    if (width != 16) return width == 64 ? same_bits<u64>(value) : same_bits<u64>(float(value));
    if (value != value) return 0x7fff;
    double size = std::min(fabs(value), 65536.0);
    int exponent = std::max(size == 0 ? -14 : ilogb(size), -14);
    return u64(std::signbit(value)) << 15 | (((exponent + 14) << 10) + int(nearbyint(ldexp(size, 10 - exponent))));
}

template <class T>
u8 compare(T a, T b) {
    return a < b ? LESS : a == b ? EQUAL : a > b ? GREATER : UNORDERED;
}

inline u64 convert(const Instruction& op, u64 bits) {
    if (op.from.kind != 'f') {
        bits = extend(bits, op.from);
        if (op.type.kind != 'f') return extend(bits, op.type);
        if (op.type.bits == 32) return same_bits<u64>(op.from.kind == 's' ? float(i64(bits)) : float(bits));
        return same_bits<u64>(op.from.kind == 's' ? double(i64(bits)) : double(bits));
    }
    double x = decode_float(bits, op.from.bits);
    x = op.has(MOD_rni)   ? nearbyint(x)
        : op.has(MOD_rzi) ? trunc(x)
        : op.has(MOD_rmi) ? floor(x)
        : op.has(MOD_rpi) ? ceil(x)
                          : x;
    if (op.type.kind == 'f') return encode_float(op.has(MOD_sat) ? (x > 0 ? std::min(x, 1.0) : 0) : x, op.type.bits);
    bool is_signed = op.type.kind == 's';
    double limit = ldexp(1, op.type.bits - is_signed);
    if (x != x) return 0;
    if (x >= limit) return ~0ull >> (64 - op.type.bits + is_signed);
    return is_signed ? u64(i64(std::max(x, -limit))) : u64(std::max(x, 0.0));
}

template <class Float>
Float float_result(const Instruction& op, Float a, Float b, Float c) {
    switch (op.opcode) {
        case OP_abs: return std::fabs(a);
        case OP_neg: return -a;
        case OP_add: return a + b;
        case OP_sub: return a - b;
        case OP_mul: return a * b;
        case OP_div: return a / b;
        case OP_fma: return std::fma(a, b, c);
        case OP_min: return a != a || b < a ? b : a;
        case OP_max: return a != a || b > a ? b : a;
        case OP_rcp: return 1 / a;
        case OP_sqrt: return std::sqrt(a);
        case OP_rsqrt: return 1 / std::sqrt(a);
        case OP_ex2: return std::exp2(a);
        default: throw Fault("an instruction is not known for floats");
    }
}

template <class Float>
u64 float_instruction(const Instruction& op, u64 a, u64 b, u64 c) {
    auto flushed = [&](Float x) { return op.has(MOD_ftz) && std::fpclassify(x) == FP_SUBNORMAL ? x * 0 : x; };
    if (op.opcode == OP_setp) return (compare(same_bits<Float>(a), same_bits<Float>(b)) & op.accepts) != 0;
    bool is_directed = op.has(MOD_rz) || op.has(MOD_rm);
    if (is_directed) fesetround(op.has(MOD_rz) ? FE_TOWARDZERO : FE_DOWNWARD);
    // Volatile, so that it is worked out between the two changes of rounding.
    volatile Float first = flushed(same_bits<Float>(a));
    volatile Float result = float_result<Float>(op, first, same_bits<Float>(b), same_bits<Float>(c));
    if (is_directed) fesetround(FE_TONEAREST);
    // A GPU makes this one NaN, which overflows any code that rounds by adding to the bits.
    return sizeof(Float) == 4 && result != result ? 0x7fffffff : same_bits<u64>(flushed(result));
}

inline u64 permute(u64 bytes, u64 selectors) {
    u64 result = 0;
    for (int k = 0; k < 4; k++, selectors >>= 4) {
        u8 byte = bytes >> (selectors & 7) * 8;
        result |= u64(selectors & 8 ? (byte & 128 ? 255 : 0) : byte) << k * 8;
    }
    return result;
}

inline u64 integer_instruction(const Instruction& op, u64 raw_a, u64 raw_b, u64 c, u64 d, bool& carry) {
    u64 a = extend(raw_a, op.type), b = extend(raw_b, op.type);
    u32 width = op.type.bits, count = raw_b;
    bool is_signed = op.type.kind == 's';
    auto order = [&] { return is_signed ? compare<i64>(a, b) : compare(a, b); };
    auto product = [&] {
        if (!op.has(MOD_hi)) return a * b;
        return u64((is_signed ? __uint128_t(__int128_t(i64(a)) * i64(b)) : __uint128_t(a) * b) >> width);
    };
    auto sum = [&](u64 x, u64 y, bool carried, int sign) {
        if (!op.has(MOD_cc)) return x + sign * (y + carried);
        Type plain = {'u', op.type.bits};
        __int128_t exact = extend(x, plain) + sign * (__int128_t(extend(y, plain)) + carried);
        return carry = exact >> width != 0, u64(exact);
    };
    auto mask = [](u64 bits) { return u8(bits) >= 64 ? ~0ull : (1ull << u8(bits)) - 1; };
    switch (op.opcode) {
        case OP_add: return sum(a, b, false, 1);
        case OP_addc: return sum(a, b, carry, 1);
        case OP_sub: return sum(a, b, false, -1);
        case OP_subc: return sum(a, b, carry, -1);
        case OP_mul: return product();
        case OP_mad: return sum(product(), c, false, 1);
        case OP_madc: return sum(product(), c, carry, 1);
        case OP_div:
            REQUIRE(b != 0, "an integer is divided by zero");
            return !is_signed ? a / b : i64(b) == -1 ? -a : i64(a) / i64(b);
        case OP_abs: return i64(a) < 0 ? -a : a;
        case OP_neg: return -a;
        case OP_min: return order() == LESS ? a : b;
        case OP_max: return order() == LESS ? b : a;
        case OP_setp: return (order() & op.accepts) != 0;
        case OP_and: return a & b;
        case OP_or: return a | b;
        case OP_xor: return a ^ b;
        case OP_not: return extend(~a, op.type);
        case OP_shl: return count >= width ? 0 : a << count;
        case OP_shr: return is_signed ? i64(a) >> std::min(count, 63u) : count >= width ? 0 : a >> count;
        case OP_clz: return a == 0 ? width : __builtin_clzll(a) - (64 - width);
        case OP_prmt: return permute(b << 32 | a, c);
        case OP_bfi: return (b & ~(mask(d) << u8(c))) | (a & mask(d)) << u8(c);
        case OP_bfe:
            if (!is_signed) return a >> u8(count) & mask(c);
            break;
        case OP_shf:
            if (op.has(MOD_r) && op.has(MOD_wrap)) return (b << 32 | a) >> c % 32;
            break;
        default: break;
    }
    throw Fault("an instruction is not known for integers");
}
