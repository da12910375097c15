/* What the integer kinds of softmax share. */
#ifndef PG_EXPONENTIALS_H
#define PG_EXPONENTIALS_H

#include "fixed_point.h"

/* At most 31, so that it is always a valid shift. */
PG_HELPER int pg_leading_zeros(uint32_t x)
{
    int count = 0;
    for (x |= 1; x < 0x80000000u; x <<= 1) count++;
    return count;
}

/* x * 2^bits, saturated, for bits from 0 to 31. */
PG_HELPER int32_t pg_shift_left(int32_t x, int bits)
{
    if (x > INT32_MAX >> bits) return INT32_MAX;
    return x < INT32_MIN >> bits ? INT32_MIN : (int32_t)((uint32_t)x << bits);
}

/* 1 / (1 + x) for x from 0 to 1, both in Q0, by three steps of Newton's method. */
PG_HELPER int32_t pg_reciprocal(int32_t x)
{
    const int32_t half = (int32_t)(((uint32_t)x + 0x80000000u) >> 1); /* (1 + x) / 2 */
    int32_t estimate = 1515870810 + pg_fraction(half, -1010580540);   /* 48/17 - 32/17 half, Q2 */
    for (int step = 0; step < 3; step++) {
        const int32_t error = pg_minus(1 << 29, pg_fraction(half, estimate));
        estimate = pg_plus(estimate, pg_shift_left(pg_fraction(estimate, error), 2));
    }
    return pg_shift_left(estimate, 1);
}

PG_HELPER int32_t pg_row_maximum(const void *row, int32_t depth, pg_type type)
{
    int32_t most = pg_load(row, 0, type);
    for (int32_t i = 1; i < depth; i++) most = pg_max(most, pg_load(row, i, type));
    return most;
}

/* The sum in Q12, saturated, given exp in Q0 for each distance below the row's maximum. */
PG_HELPER int32_t pg_sum_exponentials(const int8_t *row, int32_t depth, int32_t most,
                                      const int32_t *table)
{
    uint32_t sum = 0;
    for (int32_t i = 0; i < depth && sum <= INT32_MAX; i++) {
        sum += (uint32_t)pg_shift_right(table[most - row[i]], 12);
    }
    return sum <= INT32_MAX ? (int32_t)sum : INT32_MAX;
}

#endif /* PG_EXPONENTIALS_H */
