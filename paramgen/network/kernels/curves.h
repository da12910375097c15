/* The logistic function and tanh for int16, interpolated in one table of 256 samples. Both take
 * three times their input, with 12 fraction bits, and give 15 fraction bits. */
#ifndef PG_CURVES_H
#define PG_CURVES_H

#include "fixed_point.h"

/* Brings an input to that form. */
typedef struct { int32_t multiplier, right_shift; } pg_curve_input;

PG_INLINE int32_t pg_to_curve(int32_t x, const pg_curve_input *input)
{
    const int32_t bits = input->right_shift & 31;
    return pg_plus(pg_times(x, input->multiplier), (int32_t)((uint32_t)1 << bits >> 1)) >> bits;
}

/* The table at the magnitude of x, whose low `bits` lie between two samples. */
PG_INLINE uint32_t pg_curve(const uint16_t *table, int32_t x, int bits, uint32_t beyond)
{
    const uint32_t magnitude = x < 0 ? 0u - (uint32_t)x : (uint32_t)x;
    const uint32_t index = magnitude >> bits, between = magnitude - (index << bits);
    if (index >= 255) return beyond;
    return ((uint32_t)table[index] << bits) + between * (uint32_t)(table[index + 1] - table[index]);
}

PG_HELPER int16_t pg_logistic16(const uint16_t *table, int32_t x)
{
    const uint32_t above = pg_curve(table, x, 9, 0x7FFFu << 10);
    return (int16_t)((x >= 0 ? above + 512 : (1u << 25) - above + 511) >> 10);
}

/* tanh(x) is 2 * logistic(2 * x) - 1. */
PG_HELPER int16_t pg_tanh16(const uint16_t *table, int32_t x)
{
    const uint32_t above = pg_curve(table, x, 8, 0xFFFFu << 8) - (1u << 23);
    return (int16_t)((x >= 0 ? above + 128 : 127 - above) >> 8);
}

#endif /* PG_CURVES_H */
