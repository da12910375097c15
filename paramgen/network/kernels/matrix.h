/* The constants of convolution, dense and recurrent layers, which lowering/matrix.py lays out, and
 * a plain product with a column for the types that have no microkernels. */
#ifndef PG_MATRIX_H
#define PG_MATRIX_H

#include "fixed_point.h"

/* How a product differs from int8 throughout with 32-bit sums. */
enum { PG_PLAIN = 0, PG_INPUT16 = 1, PG_WEIGHTS4 = 2, PG_OUTPUT16 = 4, PG_SUMS64 = 8 };

typedef struct {
    pg_place weights; /* rows x depth */
    pg_place biases;  /* one for each row, as wide as the sums */
    pg_place numbers; /* a pg_matrix_numbers, and then the multipliers, doubled */
    pg_place shifts;  /* an int8 for each multiplier: one less than its right shift */
    pg_size rows, depth;
    pg_size factor_step; /* 1 if each row has its own multiplier, and 0 if four copies serve all */
} pg_matrix;

typedef struct {
    int32_t input_zero, weight_zero;
    int32_t is_quick; /* whether all the factors are under a half */
    pg_range output;
} pg_matrix_numbers;

/* A matrix whose constants have been found in memory. */
typedef struct {
    const int8_t *weights, *halvings;
    const void *biases;
    const int32_t *doubled;
    const pg_range *output;
    int32_t input_zero, weight_zero, depth, factor_step, is_quick;
} pg_weights;

PG_HELPER void pg_find_weights(pg_weights *found, const pg_matrix *matrix, pg_memory memory)
{
    const pg_matrix_numbers *numbers = (const pg_matrix_numbers *)pg_read(memory, matrix->numbers);
    found->weights = (const int8_t *)pg_read(memory, matrix->weights);
    found->halvings = (const int8_t *)pg_read(memory, matrix->shifts);
    found->biases = pg_read(memory, matrix->biases);
    found->doubled = (const int32_t *)(const void *)(numbers + 1);
    found->output = &numbers->output;
    found->input_zero = (int8_t)numbers->input_zero;
    found->weight_zero = (int8_t)numbers->weight_zero;
    found->is_quick = numbers->is_quick;
    found->depth = matrix->depth;
    found->factor_step = matrix->factor_step;
}

PG_INLINE pg_type pg_input_type(int form) { return form & PG_INPUT16 ? PG_INT16 : PG_INT8; }
PG_INLINE pg_type pg_output_type(int form) { return form & PG_OUTPUT16 ? PG_INT16 : PG_INT8; }
PG_INLINE int32_t pg_input_bytes(int form) { return form & PG_INPUT16 ? 2 : 1; }
PG_INLINE int32_t pg_output_bytes(int form) { return form & PG_OUTPUT16 ? 2 : 1; }

PG_INLINE int32_t pg_weight(const int8_t *weights, int32_t index, int form)
{
    if (!(form & PG_WEIGHTS4)) return weights[index];
    return (int8_t)((uint8_t)weights[index >> 1] << (index & 1 ? 0 : 4)) >> 4;
}

PG_INLINE pg_factor pg_row_factor(const pg_weights *matrix, int32_t row)
{
    const int32_t at = row * matrix->factor_step;
    const pg_factor factor = {(int32_t)((uint32_t)matrix->doubled[at] >> 1), ~matrix->halvings[at]};
    return factor;
}

/* The output element for a sum that includes the row's bias. */
PG_HELPER int32_t pg_finish_sum(const pg_weights *matrix, int32_t row, int32_t sum)
{
    const pg_factor factor = pg_row_factor(matrix, row);
    return pg_to_range(pg_scale_by(sum, &factor), matrix->output);
}

/* Adds a row's bias to its sum, and gives the output element. Without PG_SUMS64, only the sum's
 * low 32 bits count. */
PG_INLINE int32_t pg_finish_row(const pg_weights *matrix, int32_t row, uint64_t sum, int form)
{
    if (form & PG_SUMS64) {
        const pg_factor factor = pg_row_factor(matrix, row);
        sum += ((const uint64_t *)matrix->biases)[row];
        return pg_to_range(pg_scale_wide(sum, factor.multiplier, factor.shift), matrix->output);
    }
    return pg_finish_sum(matrix, row, pg_plus((int32_t)sum, ((const int32_t *)matrix->biases)[row]));
}

/* One row times the column, with both zero points taken off. */
PG_INLINE uint64_t pg_dot(const pg_weights *matrix, int32_t row, const void *column, int form)
{
    const int32_t depth = matrix->depth, input_zero = matrix->input_zero;
    uint64_t sum = 0;
    if (!(form & ~PG_OUTPUT16) && matrix->weight_zero == 0) {
        const int8_t *weights = matrix->weights + row * depth, *inputs = (const int8_t *)column;
        uint32_t narrow = 0;
        for (int32_t i = 0; i < depth; i++) {
            narrow += (uint32_t)(weights[i] * (inputs[i] - input_zero));
        }
        return narrow;
    }
    for (int32_t i = 0; i < depth; i++) {
        const int32_t weight = pg_weight(matrix->weights, row * depth + i, form);
        const int32_t value = pg_load(column, i, pg_input_type(form));
        sum += (uint64_t)(int64_t)((weight - matrix->weight_zero) * (value - input_zero));
    }
    return sum;
}

/* Writes output[row] for each row from `first` up to `end`. */
PG_HELPER void pg_multiply(const pg_weights *matrix, int32_t first, int32_t end, const void *column,
                           void *output, int form)
{
    for (int32_t row = first; row < end; row++) {
        const uint64_t sum = pg_dot(matrix, row, column, form);
        pg_store(output, row, pg_output_type(form), pg_finish_row(matrix, row, sum, form));
    }
}

#endif /* PG_MATRIX_H */
