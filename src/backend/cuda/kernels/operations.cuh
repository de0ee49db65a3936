// What each elementwise operation means.
#pragma once

#include "lanes.cuh"

// In the order of their namesakes in kernel.rs.
enum class Unary {
    Neg, Abs, Sign, Not, Floor, Ceil, Round, Trunc, Sqrt, Rsqrt, Exp, Exp2, Expm1, Log, Log2, Log10, Log1p,
    Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh, Sigmoid, Erf, IsNan, IsInf, IsFinite, Conj, Angle,
};
enum class Binary {
    Add, Sub, Mul, Div, FloorDiv, TruncDiv, Rem, Fmod, Pow, Min, Max, Atan2, And, Or, Xor, Shl, Shr,
    Eq, Ne, Lt, Le, Gt, Ge,
};

template <class Float>
INLINE Float float_unary(Unary op, Float x) {
    switch (op) {
        case Unary::Neg: return -x;
        case Unary::Abs: return fabs(x);
        case Unary::Sign: return x != x ? x : (x > 0) - (x < 0);
        case Unary::Floor: return floor(x);
        case Unary::Ceil: return ceil(x);
        case Unary::Round: return rint(x);
        case Unary::Trunc: return trunc(x);
        case Unary::Sqrt: return sqrt(x);
        case Unary::Rsqrt: return 1 / sqrt(x);
        case Unary::Exp: return exp(x);
        case Unary::Exp2: return exp2(x);
        case Unary::Expm1: return expm1(x);
        case Unary::Log: return log(x);
        case Unary::Log2: return log2(x);
        case Unary::Log10: return log10(x);
        case Unary::Log1p: return log1p(x);
        case Unary::Sin: return sin(x);
        case Unary::Cos: return cos(x);
        case Unary::Tan: return tan(x);
        case Unary::Asin: return asin(x);
        case Unary::Acos: return acos(x);
        case Unary::Atan: return atan(x);
        case Unary::Sinh: return sinh(x);
        case Unary::Cosh: return cosh(x);
        case Unary::Tanh: return tanh(x);
        case Unary::Sigmoid: return 1 / (1 + exp(-x));
        case Unary::Erf: return erf(x);
        case Unary::IsNan: return x != x;
        case Unary::IsInf: return isinf(x);
        case Unary::IsFinite: return isfinite(x);
        case Unary::Angle: return atan2(Float(0), x + 0);
        default: return x;
    }
}

template <class Integer>
INLINE bool is_negative(Integer x) {
    return x < 1 && x != 0;
}

template <class Integer>
INLINE Integer integer_unary(Unary op, Integer x) {
    switch (op) {
        case Unary::Neg: return 0 - (u64)x;
        case Unary::Abs: return is_negative(x) ? 0 - (u64)x : x;
        case Unary::Sign: return is_negative(x) ? -1 : x != 0;
        case Unary::Not: return ~x;
        case Unary::IsNan:
        case Unary::IsInf: return 0;
        case Unary::IsFinite: return 1;
        default: return x;
    }
}

template <class Float>
INLINE Float float_binary(Binary op, Float a, Float b) {
    switch (op) {
        case Binary::Sub: return a - b;
        case Binary::Div: return a / b;
        case Binary::TruncDiv: return trunc(a / b);
        case Binary::Pow: return b == 2 ? a * a : pow(a, b);
        case Binary::Atan2: return atan2(a, b);
        default: break;
    }
    Float rest = fmod(a, b);
    if (op == Binary::Fmod) return rest;
    bool overshot = rest != 0 && (rest < 0) != (b < 0);
    if (op == Binary::Rem) return overshot ? rest + b : rest == 0 ? copysign(rest, b) : rest;
    if (b == 0) return a / b;
    // `floor(a / b)` would be one too many where the division rounds up to a whole number.
    Float quotient = (a - rest) / b - overshot, whole = floor(quotient);
    return quotient == 0 ? copysign(quotient, a / b) : whole + (quotient - whole > Float(0.5));
}

template <class Integer>
INLINE Integer integer_power(Integer base, Integer exponent) {
    if (is_negative(exponent)) return base == 1 || base == Integer(-1) ? (exponent & 1 ? base : 1) : 0;
    u64 power = 1;
    for (u64 square = base; exponent != 0; exponent >>= 1, square *= square) {
        if (exponent & 1) power *= square;
    }
    return power;
}

template <class Integer>
INLINE Integer integer_binary(Binary op, Integer a, Integer b) {
    switch (op) {
        case Binary::Sub: return (u64)a - (u64)b;
        case Binary::Pow: return integer_power(a, b);
        case Binary::And: return a & b;
        case Binary::Or: return a | b;
        case Binary::Xor: return a ^ b;
        case Binary::Shl: return (u64)b < 64 ? (u64)a << b : 0;
        case Binary::Shr: return (u64)b < 64 ? a >> b : -(Integer)is_negative(a);
        default: break;
    }
    if (b == 0) return 0;
    // The least integer divided by -1 overflows.
    Integer quotient = is_negative(b) && b == Integer(-1) ? Integer(0 - (u64)a) : a / b;
    Integer rest = (u64)a - (u64)quotient * (u64)b;
    bool overshot = rest != 0 && is_negative(rest) != is_negative(b);
    switch (op) {
        case Binary::FloorDiv: return quotient - overshot;
        case Binary::Rem: return overshot ? rest + b : rest;
        case Binary::Fmod: return rest;
        default: return quotient;
    }
}

template <class Lane>
INLINE Lane binary(Binary op, Lane a, Lane b) {
    switch (op) {
        case Binary::Add: return add(a, b);
        case Binary::Mul: return multiply(a, b);
        case Binary::Min: return a != a || a <= b ? a : b;
        case Binary::Max: return a != a || a >= b ? a : b;
        case Binary::Eq: return a == b;
        case Binary::Ne: return a != b;
        case Binary::Lt: return a < b;
        case Binary::Le: return a <= b;
        case Binary::Gt: return a > b;
        case Binary::Ge: return a >= b;
        default:
            if constexpr (IS_FLOAT<Lane>) return float_binary(op, a, b);
            else return integer_binary(op, a, b);
    }
}

// Three inputs mean `where`; one means a `Unary`, and two a `Binary`.
template <class Lane>
OUTLINE Lane apply(u32 inputs, u32 op, Lane a, Lane b, Lane c) {
    if (inputs == 3) return a != 0 ? b : c;
    if (inputs == 1) {
        if constexpr (IS_FLOAT<Lane>) return float_unary((Unary)op, a);
        else return integer_unary((Unary)op, a);
    }
    return binary((Binary)op, a, b);
}
