/* exp and log for float32, with the same bits on every target and no need of a C library.
 * lowering/floats.py makes their tables. */
#ifndef PG_FLOAT_MATH_H
#define PG_FLOAT_MATH_H

#include "base.h"

typedef struct {
    double inverse_ln2, ln2;
    double exp2_cubic[3], log_cubic[3];
    double powers[32];                   /* 2^(i / 32) */
    double inverses[16], logarithms[16]; /* of points between 0.7 and 1.4 */
} pg_float_tables;

PG_INLINE double pg_quadratic(const double *coefficients, double x)
{
    return (coefficients[0] * x + coefficients[1]) * x + coefficients[2];
}

/* For x up to 88. */
PG_HELPER float pg_exp(const pg_float_tables *tables, float x)
{
    const double steps = (double)x * tables->inverse_ln2 * 32; /* the result is 2^(steps / 32) */
    union { uint64_t bits; double real; } whole;
    int32_t nearest;
    double rest;
    if (steps < -8192) return 0;
    if (!(steps < 8192)) return x;
    nearest = ((int32_t)(2 * steps + 16384) + 1) / 2 - 8192;
    rest = (steps - nearest) / 32;
    whole.bits = (uint64_t)(1023 + (nearest >> 5)) << 52;
    return (float)((pg_quadratic(tables->exp2_cubic, rest) * rest + 1)
                   * tables->powers[nearest & 31] * whole.real);
}

/* For x from 1 up. */
PG_HELPER float pg_log(const pg_float_tables *tables, float x)
{
    union { float real; uint32_t bits; } fraction;
    uint32_t above, power, point;
    double rest;
    if (!(x >= 1)) return x;
    fraction.real = x;
    above = fraction.bits - 0x3F330000u; /* the bits of 0.7 */
    power = above >> 23;
    point = above >> 19 & 15;
    fraction.bits -= power << 23;
    rest = (double)fraction.real * tables->inverses[point] - 1;
    return (float)(pg_quadratic(tables->log_cubic, rest) * rest * rest
                   + (tables->logarithms[point] + power * tables->ln2 + rest));
}

#endif /* PG_FLOAT_MATH_H */
