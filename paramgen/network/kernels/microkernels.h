/* The inner loops of int8 matrix products. portable.h, arm_dsp.h and helium.h each define them,
 * for weights that lowering/layouts.py has put in the order in which they are read.
 *
 * A product with many columns takes four at a time. They are loaded into a panel, which is then
 * multiplied by all the rows. A product with one column takes its rows in blocks of eight. The
 * input's zero point is already folded into the biases. */
#ifndef PG_MICROKERNELS_H
#define PG_MICROKERNELS_H

#include "matrix.h"

enum { PG_COLUMNS = 4, PG_TILE_ROWS = 16, PG_BLOCK_ROWS = 8 };

/* What a tile's inner loop does not need. It is volatile, so that it takes no registers. */
typedef volatile struct {
    int32_t *sums;
    const int32_t *biases, *last;
    const void *panel;
} pg_aside;

/* Appends `count` elements of each column to a panel that holds `filled` of each. */
PG_LOOP void pg_load_panel(void *panel, int32_t filled, const int8_t *const *columns, int32_t count,
                           int32_t depth);

/* Sets sums[column * PG_TILE_ROWS + row], for up to PG_TILE_ROWS rows and at least `columns`. */
PG_LOOP void pg_sum_tile(int32_t *sums, const int8_t *weights, const int32_t *biases, int32_t rows,
                         const void *panel, int32_t depth, int32_t columns);

/* A block may hold weights raised by 128. This is what that adds to a row's sum. */
PG_HELPER int32_t pg_excess(const int8_t *column, int32_t depth);

/* Sets PG_BLOCK_ROWS sums. It leaves out the last few terms, whose weights follow row by row,
 * and returns how many those are. */
PG_HELPER int32_t pg_sum_block(int32_t *sums, const int8_t *weights, const int32_t *biases,
                               const int8_t *column, int32_t depth, int32_t excess);

/* For weights that are in their plain order. */
PG_LOOP int32_t pg_sum_row(const int8_t *weights, const int8_t *column, int32_t depth);

/* These add the taps of a depthwise filter to four channels' sums, and step past the weights. */
PG_INLINE void pg_add_tap(pg_lanes *sums, const int8_t *inputs, const int8_t **weights,
                          int is_aligned);
PG_INLINE void pg_add_two_taps(pg_lanes *sums, const int8_t *first, const int8_t *second,
                               const int8_t **weights, int is_aligned);

PG_LOOP int32_t pg_total(const int8_t *column, int32_t count)
{
    const int8_t *end = column + count, *last = end - (count & 7);
    int32_t total = 0;
    for (; column != last; column += 8) {
        PG_UNROLLED for (int i = 0; i < 8; i++) total = pg_plus(total, column[i]);
    }
    while (column != end) total = pg_plus(total, *column++);
    return total;
}

/* Turns the sums of `count` rows from `first` into as many elements. */
PG_LOOP void pg_finish_column(const pg_weights *matrix, int32_t first, int32_t count,
                              const int32_t *sums, void *output, pg_type type)
{
    const int32_t step = matrix->factor_step, *end = sums + count;
    const int32_t *doubled = matrix->doubled + first * step;
    const int8_t *halvings = matrix->halvings + first * step;
    const pg_limits limits = pg_limits_of(matrix->output);
    int8_t *next = (int8_t *)output;
    if (matrix->is_quick && type == PG_INT8) {
        for (const int32_t *fours = end - (count & 3); sums != fours; sums += 4, next += 4) {
            pg_finish_lanes(next, pg_load_lanes(sums), doubled, halvings, limits);
            doubled += 4 * step, halvings += 4 * step;
            PG_PIN(doubled);
            PG_PIN(halvings);
        }
        pg_narrow((int8_t *)output, count & ~3, matrix->output);
    }
    for (; sums != end; sums++, doubled += step, halvings += step) {
        const int32_t scaled = pg_scale_sum(*sums, *doubled, *halvings), zero = limits.offset >> 1;
        const int32_t element = pg_clamp(pg_plus(scaled, zero), limits.least, limits.most);
        if (type == PG_INT8) *next++ = (int8_t)element;
        else pg_store(next, 0, PG_INT16, element), next += 2;
    }
}

#endif /* PG_MICROKERNELS_H */
