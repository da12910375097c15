/* Functions of float32, in single precision throughout and with no need of a C library.
 *
 * Each `pg_f_NAME(x, alpha, beta)` is a row of network/functions.py, and a descriptor's variant
 * names the one to call, so a model holds only those that it uses. */
#ifndef PG_FLOAT_FUNCTIONS_H
#define PG_FLOAT_FUNCTIONS_H

#include "base.h"

typedef float pg_function(float x, float alpha, float beta);

#define PG_INFINITY pg_float_from_bits(0x7F800000)
#define PG_NAN pg_float_from_bits(0x7FC00000)

PG_INLINE int32_t pg_bits(float real)
{
    union { float real; int32_t bits; } both;
    both.real = real;
    return both.bits;
}

PG_INLINE float pg_absolute(float x) { return pg_float_from_bits(pg_bits(x) & INT32_MAX); }
PG_INLINE float pg_power_of_two(int32_t n) { return pg_float_from_bits((n + 127) << 23); }
PG_INLINE float pg_between(float x, float least, float most)
{
    x = x < least ? least : x;
    return x > most ? most : x;
}

/* e^x - 1 for x within ln(2) / 2 of zero, by its series. */
PG_INLINE float pg_near_expm1(float x)
{
    const float tail = 1.0f / 24 + x * (1.0f / 120 + x * (1.0f / 720));
    return x + x * x * (0.5f + x * (1.0f / 6 + x * tail));
}

PG_HELPER float pg_exponential(float x)
{
    int32_t twos;
    if (!(pg_absolute(x) < 104)) return x < 0 ? 0 : x * PG_INFINITY;
    twos = (int32_t)(x * 1.44269504f + 256.5f) - 256;
    /* ln(2) is in two parts, the first of which is short enough for its product to be exact. */
    x = x - (float)twos * 0.693145752f - (float)twos * 1.42860677e-6f;
    return (1 + pg_near_expm1(x)) * pg_power_of_two(twos / 2) * pg_power_of_two(twos - twos / 2);
}

PG_HELPER float pg_expm1(float x)
{
    return pg_absolute(x) < 0.34f ? pg_near_expm1(x) : pg_exponential(x) - 1;
}

/* ln((1 + s) / (1 - s)) for s within 0.18 of zero, by its series. */
PG_INLINE float pg_log_of_ratio(float s)
{
    const float s2 = s * s;
    return s * (2 + s2 * (2.0f / 3 + s2 * (2.0f / 5 + s2 * (2.0f / 7 + s2 * (2.0f / 9)))));
}

PG_HELPER float pg_natural_log(float x)
{
    const int32_t is_tiny = x < 1e-30f, root_half = 0x3F3504F3;
    int32_t above;
    if (!(x > 0 && x < PG_INFINITY)) return x < 0 ? PG_NAN : x <= 0 ? -PG_INFINITY : x;
    above = pg_bits(is_tiny ? x * 16777216.0f : x) - root_half;
    x = pg_float_from_bits((above & 0x7FFFFF) + root_half);
    return pg_log_of_ratio((x - 1) / (x + 1)) + (float)((above >> 23) - 24 * is_tiny) * 0.6931472f;
}

/* Newton's method for the inverse of the root, from a guess that halves the exponent. */
PG_HELPER float pg_square_root(float x)
{
    const int is_tiny = x < 1e-30f;
    float inverse, root;
    if (!(x > 0 && x < PG_INFINITY)) return x < 0 ? PG_NAN : x;
    if (is_tiny) x *= 16777216.0f;
    inverse = pg_float_from_bits(0x5F400000 - (pg_bits(x) >> 1));
    for (int step = 0; step < 3; step++) inverse *= 1.5f - 0.5f * (x * inverse) * inverse;
    root = x * inverse;
    root += 0.5f * inverse * (x - root * root);
    return is_tiny ? root / 4096 : root;
}

PG_HELPER float pg_sigmoid_of(float x) { return 1 / (1 + pg_exponential(-x)); }

PG_HELPER float pg_tanh_of(float x)
{
    const float less_one = pg_expm1(-2 * pg_absolute(x)), size = -less_one / (less_one + 2);
    return x < 0 ? -size : size;
}

PG_HELPER float pg_softplus_of(float x)
{
    const float e = pg_exponential(-pg_absolute(x));
    return (x > 0 ? x : 0) + (e < 0.4f ? pg_log_of_ratio(e / (2 + e)) : pg_natural_log(1 + e));
}

/* 1 - erf(x), by formula 7.1.26 of Abramowitz and Stegun. */
PG_HELPER float pg_erfc(float x)
{
    const float t = 1 / (1 + 0.3275911f * pg_absolute(x));
    const float tail = 1.421413741f + t * (-1.453152027f + t * 1.061405429f);
    const float series = t * (0.254829592f + t * (-0.284496736f + t * tail));
    const float above = series * pg_exponential(-x * x);
    return x < 0 ? 2 - above : above;
}

PG_HELPER float pg_erf(float x)
{
    const float x2 = x * x;
    if (!(x2 < 0.04f)) return 1 - pg_erfc(x);
    return 1.128379167f * x * (1 - x2 * (1.0f / 3 - x2 * (1.0f / 10 - x2 * (1.0f / 42))));
}

/* From 2^23 up, every float32 is whole. */
PG_HELPER float pg_floor(float x)
{
    const float whole = pg_absolute(x) < 8388608.0f ? (float)(int32_t)x : x;
    return whole > x ? whole - 1 : whole;
}

/* Halves go to the even neighbour. */
PG_HELPER float pg_round(float x)
{
    const float below = pg_floor(x), rest = x - below;
    return rest > 0.5f || (rest >= 0.5f && ((int32_t)below & 1)) ? below + 1 : below;
}

#define PG_FUNCTION(name, result) \
    PG_HELPER float pg_f_##name(float x, float alpha, float beta) \
    { \
        (void)alpha, (void)beta; \
        return result; \
    }

PG_FUNCTION(abs, pg_absolute(x))
PG_FUNCTION(neg, -x)
PG_FUNCTION(sign, x > 0 ? 1 : x < 0 ? -1 : x)
PG_FUNCTION(floor, pg_floor(x))
PG_FUNCTION(ceil, -pg_floor(-x))
PG_FUNCTION(round, pg_round(x))
PG_FUNCTION(square, x * x)
PG_FUNCTION(reciprocal, 1 / x)
PG_FUNCTION(sqrt, pg_square_root(x))
PG_FUNCTION(rsqrt, 1 / pg_square_root(x + alpha))
PG_FUNCTION(exp, pg_exponential(x))
PG_FUNCTION(log, pg_natural_log(x))
PG_FUNCTION(erf, pg_erf(x))
PG_FUNCTION(clip, pg_between(x, alpha, beta))
PG_FUNCTION(relu, x < 0 ? 0 : x)
PG_FUNCTION(relu6, pg_between(x, 0, 6))
PG_FUNCTION(relu_n1_to_1, pg_between(x, -1, 1))
PG_FUNCTION(leaky_relu, x < 0 ? alpha * x : x)
PG_FUNCTION(thresholded_relu, x > alpha ? x : 0)
PG_FUNCTION(elu, x < 0 ? pg_expm1(x) : x)
PG_FUNCTION(selu, beta * (x < 0 ? alpha * pg_expm1(x) : x))
PG_FUNCTION(celu, x < 0 ? alpha * pg_expm1(x / alpha) : x)
PG_FUNCTION(logistic, pg_sigmoid_of(x))
PG_FUNCTION(tanh, pg_tanh_of(x))
PG_FUNCTION(hard_sigmoid, pg_between(alpha * x + beta, 0, 1))
PG_FUNCTION(hard_swish, x * pg_between(x * (1.0f / 6) + 0.5f, 0, 1))
PG_FUNCTION(swish, x * pg_sigmoid_of(alpha * x))
PG_FUNCTION(softplus, pg_softplus_of(x))
PG_FUNCTION(softsign, x / (1 + pg_absolute(x)))
PG_FUNCTION(mish, x * pg_tanh_of(pg_softplus_of(x)))
PG_FUNCTION(gelu, 0.5f * x * pg_erfc(x * -0.707106781f))
PG_FUNCTION(gelu_tanh, x * pg_sigmoid_of(x * (1.595769122f + 0.0713548163f * x * x)))

#endif /* PG_FLOAT_FUNCTIONS_H */
