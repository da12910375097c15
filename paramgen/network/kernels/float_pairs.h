/* The ways to combine two float32 elements. A variant names one, as `pg_each_NAME` for a row of
 * pairs or as `pg_fold_NAME` for a row that is reduced, so a model holds only those that it uses.
 * A truth value is 1 or 0. */
#ifndef PG_FLOAT_PAIRS_H
#define PG_FLOAT_PAIRS_H

#include "float_functions.h"
#include "walk.h"

typedef void pg_each(const float *first, const float *second, float *output, const pg_axis *row);
typedef float pg_fold(float a, const float *terms, int32_t count, int32_t step);

PG_HELPER float pg_power(float base, float exponent)
{
    float size;
    if (pg_bits(pg_absolute(exponent)) == 0 || pg_bits(base) == pg_bits(1)) return 1;
    size = pg_exponential(exponent * pg_natural_log(pg_absolute(base)));
    if (!(base < 0)) return size;
    if (pg_floor(exponent) < exponent) return PG_NAN;
    return 2 * pg_floor(exponent / 2) < exponent ? -size : size;
}

#define PG_EACH(name, result) \
    PG_HELPER void pg_each_##name(const float *first, const float *second, float *output, \
                                  const pg_axis *row) \
    { \
        const int32_t first_step = row->first, second_step = row->second; \
        const float *end = output + row->count; \
        for (;; first += first_step, second += second_step) { \
            const float a = *first, b = *second; \
            *output++ = result; \
            if (output == end) break; \
        } \
    }

PG_EACH(add, a + b)
PG_EACH(sub, a - b)
PG_EACH(mul, a * b)
PG_EACH(div, a / b)
PG_EACH(pow, pg_power(a, b))
PG_EACH(squared_difference, (a - b) * (a - b))
PG_EACH(maximum, a < b ? b : a)
PG_EACH(minimum, a > b ? b : a)
PG_EACH(prelu, a < 0 ? a * b : a)
PG_EACH(is_above, a > b ? 1.0f : 0.0f)
PG_EACH(is_at_least, a >= b ? 1.0f : 0.0f)
PG_EACH(is_equal, a >= b && a <= b ? 1.0f : 0.0f)
PG_EACH(keep_if, b > 0 ? a : 0)
PG_EACH(keep_unless, b > 0 ? 0 : a)

#define PG_FOLD(name, result) \
    PG_HELPER float pg_fold_##name(float a, const float *terms, int32_t count, int32_t step) \
    { \
        for (int32_t i = 0; i < count; i++) { \
            const float b = terms[i * step]; \
            a = result; \
        } \
        return a; \
    }

PG_FOLD(sum, a + b)
PG_FOLD(squares, a + b * b)
PG_FOLD(product, a * b)
PG_FOLD(maximum, a < b ? b : a)
PG_FOLD(minimum, a > b ? b : a)

#endif /* PG_FLOAT_PAIRS_H */
