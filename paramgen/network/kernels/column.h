/* A matrix times one column, for dense and recurrent layers. */
#ifndef PG_COLUMN_H
#define PG_COLUMN_H

#include "microkernels.h"

PG_HELPER void pg_multiply_blocks(const pg_weights *matrix, int32_t rows, const int8_t *column,
                                  void *output, pg_type type)
{
    const int32_t depth = matrix->depth, zero = matrix->weight_zero;
    const int32_t excess = rows >= PG_BLOCK_ROWS ? pg_excess(column, depth) : 0;
    const int32_t offset = zero ? pg_times(zero, pg_total(column, depth)) : 0;
    const int32_t *biases = (const int32_t *)matrix->biases;
    const int8_t *weights = matrix->weights;
    int32_t sums[PG_TILE_ROWS];

    for (int32_t first = 0; first < rows; first += PG_TILE_ROWS) {
        const int32_t count = pg_min(rows - first, PG_TILE_ROWS), *end = sums + count;
        for (int32_t *block = sums; block < end; block += PG_BLOCK_ROWS) {
            const int32_t size = pg_min((int32_t)(end - block), PG_BLOCK_ROWS);
            int32_t left = depth;
            if (size == PG_BLOCK_ROWS) {
                left = pg_sum_block(block, weights, biases, column, depth, excess);
                weights += PG_BLOCK_ROWS * (depth - left);
            }
            for (int32_t i = 0; (left | offset) && i < size; i++, weights += left) {
                const int32_t rest = pg_sum_row(weights, column + depth - left, left);
                const int32_t start = size == PG_BLOCK_ROWS ? block[i] : biases[i];
                block[i] = pg_plus(start, pg_minus(rest, offset));
            }
            biases += size;
        }
        pg_finish_column(matrix, first, count, sums,
                         (int8_t *)output + first * (type == PG_INT8 ? 1 : 2), type);
    }
}

/* int8 weights with int8 inputs are laid out in blocks, and all others are plain. */
PG_INLINE void pg_multiply_column(const pg_weights *matrix, int32_t rows, const void *column,
                                  void *output, int form)
{
    if (form & ~PG_OUTPUT16) pg_multiply(matrix, 0, rows, column, output, form);
    else pg_multiply_blocks(matrix, rows, (const int8_t *)column, output, pg_output_type(form));
}

#endif /* PG_COLUMN_H */
