/* Fixed-point arithmetic, rounded as TensorFlow Lite Micro rounds it. It is defined for any
 * operands. Qn is a number with n integer bits and 31 - n fraction bits. */
#ifndef PG_FIXED_POINT_H
#define PG_FIXED_POINT_H

#include "base.h"

/* Stands for multiplier * 2^(shift - 31). */
typedef struct { int32_t multiplier, shift; } pg_factor;

/* An output's zero point, and the limits of its activation. */
typedef struct { int32_t zero, least, most; } pg_range;

/* These three wrap around. */
PG_INLINE int32_t pg_plus(int32_t a, int32_t b) { return (int32_t)((uint32_t)a + (uint32_t)b); }
PG_INLINE int32_t pg_minus(int32_t a, int32_t b) { return (int32_t)((uint32_t)a - (uint32_t)b); }
PG_INLINE int32_t pg_times(int32_t a, int32_t b) { return (int32_t)((uint32_t)a * (uint32_t)b); }

/* a * b / 2^31, with halves rounded up. */
PG_INLINE int32_t pg_fraction(int32_t a, int32_t b)
{
    return (int32_t)(((int64_t)a * b + 0x40000000) >> 31);
}

/* x / 2^bits, with halves rounded away from zero. */
PG_INLINE int32_t pg_shift_right(int32_t x, uint32_t bits)
{
    const uint32_t mask = ((uint32_t)1 << (bits & 31)) - 1;
    return (x >> (bits & 31)) + (((uint32_t)x & mask) > (mask >> 1) + (x < 0));
}

PG_HELPER int32_t pg_scale(int32_t x, int32_t multiplier, int32_t shift)
{
    if (shift >= 0) return pg_fraction((int32_t)((uint32_t)x << (shift & 31)), multiplier);
    if (PG_ROUNDS_ONCE) {
        return pg_plus((int32_t)((int64_t)x * multiplier >> 31) >> (~shift & 31), 1) >> 1;
    }
    x = pg_fraction(x, multiplier);
    return pg_plus(pg_plus(x, x >> 31) >> (~shift & 31), 1) >> 1; /* as pg_shift_right */
}

PG_INLINE int32_t pg_scale_by(int32_t x, const pg_factor *factor)
{
    return pg_scale(x, factor->multiplier, factor->shift);
}

/* The same for a 64-bit sum, for which the multiplier is cut to 16 bits. */
PG_HELPER int32_t pg_scale_wide(uint64_t x, int32_t multiplier, int32_t shift)
{
    const int32_t cut = multiplier < 0x7FFF0000 ? (multiplier + 0x8000) >> 16 : 0x7FFF;
    const int64_t halves = (int64_t)(x * (uint64_t)(int64_t)cut) >> ((14u - (uint32_t)shift) & 63);
    return (int32_t)((halves >> 1) + (halves & 1));
}

PG_INLINE int32_t pg_clamp(int32_t x, int32_t least, int32_t most)
{
    return pg_min(pg_max(x, least), most);
}

/* The stored element for a result that is already in the output's scale. */
PG_INLINE int32_t pg_to_range(int32_t x, const pg_range *range)
{
    return pg_clamp(pg_plus(x, range->zero), range->least, range->most);
}

#endif /* PG_FIXED_POINT_H */
