/* The inner loops of int8 matrix products. portable.h, arm_dsp.h and helium.h each define them,
 * for weights that lowering/layouts.py has put in the order in which they are read.
 *
 * A product with many columns takes four at a time. They are loaded into a panel, which is then
 * multiplied by all the rows. A product with one column takes its rows in blocks of eight. The
 * input's zero point is already folded into the biases. */
#ifndef PG_MICROKERNELS_H
#define PG_MICROKERNELS_H

#include "matrix.h"
#include "quick.h"

enum { PG_COLUMNS = 4, PG_TILE_ROWS = 16, PG_BLOCK_ROWS = 8 };

/* Appends `count` elements of each column to a panel that holds `filled` of each. */
PG_LOOP void pg_load_panel(void *panel, int32_t filled, const int8_t *const *columns, int32_t count,
                           int32_t depth);

/* Sets sums[column * PG_TILE_ROWS + row], for up to PG_TILE_ROWS rows. */
PG_LOOP void pg_sum_tile(int32_t *sums, const int8_t *weights, const int32_t *biases, int32_t rows,
                         const void *panel, int32_t depth);

/* A block may hold weights raised by 128. This is what that adds to a row's sum. */
PG_HELPER int32_t pg_excess(const int8_t *column, int32_t depth);

/* Sets PG_BLOCK_ROWS sums. It leaves out the last few terms, whose weights follow row by row,
 * and returns how many those are. */
PG_HELPER int32_t pg_sum_block(int32_t *sums, const int8_t *weights, const int32_t *biases,
                               const int8_t *column, int32_t depth, int32_t excess);

/* For weights that are in their plain order. */
PG_LOOP int32_t pg_sum_row(const int8_t *weights, const int8_t *column, int32_t depth);

/* These add the taps of a depthwise filter to four channels' sums, and step past the weights. */
PG_INLINE void pg_add_tap(pg_lanes *sums, const int8_t *inputs, const int8_t **weights);
PG_INLINE void pg_add_two_taps(pg_lanes *sums, const int8_t *first, const int8_t *second,
                               const int8_t **weights);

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

/* Turns the sums of `count` rows from `first` into output[first] and those after it. */
PG_LOOP void pg_finish_column(const pg_weights *matrix, int32_t first, int32_t count,
                              const int32_t *sums, void *output, pg_type type)
{
    const int32_t quick = matrix->is_quick && type == PG_INT8 ? count & ~3 : 0;
    int32_t done = quick;
    if (quick) {
        const pg_limits limits = pg_limits_of(matrix->output);
        const int32_t step = 4 * matrix->factor_step, *next = sums;
        const int32_t *doubled = matrix->doubled + first * matrix->factor_step;
        const int8_t *halvings = matrix->halvings + first * matrix->factor_step;
        int8_t *elements = (int8_t *)output + first;
        do {
            pg_finish_lanes(elements, pg_load_lanes(next), doubled, halvings, limits);
            elements += 4, doubled += step, halvings += step, next += 4;
            PG_PIN(doubled);
            PG_PIN(halvings);
        } while (next != sums + quick);
        pg_narrow(elements - quick, quick, matrix->output);
    }
    for (; done < count; done++) {
        const int32_t element = pg_finish_sum(matrix, first + done, sums[done]);
        if (type == PG_INT8) pg_store(output, first + done, PG_INT8, element);
        else pg_store(output, first + done, PG_INT16, element);
    }
}

#endif /* PG_MICROKERNELS_H */
