/* The constants of convolution, dense and recurrent layers, which lowering/matrix.py lays out, and
 * a plain product with a column for the types that have no microkernels. */
#ifndef PG_MATRIX_H
#define PG_MATRIX_H

#include "quick.h"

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

/* Scales a sum that includes its bias, by a factor of any size. */
PG_INLINE int32_t pg_scale_sum(int32_t sum, int32_t doubled, int32_t halvings)
{
    if (halvings >= 0) return pg_plus(pg_halves(sum, doubled, halvings, 1), 1) >> 1;
    sum = (int32_t)((uint32_t)sum << ((~halvings + PG_ROUNDS_ONCE) & 31));
    return pg_plus(pg_halves(sum, doubled, 0, 0), PG_ROUNDS_ONCE) >> PG_ROUNDS_ONCE;
}

/* Adds a row's bias to its sum, and gives the output element. Without PG_SUMS64, only the sum's
 * low 32 bits count. */
PG_INLINE int32_t pg_finish_row(const pg_weights *matrix, int32_t row, uint64_t sum, int form)
{
    const int32_t doubled = matrix->doubled[row * matrix->factor_step];
    const int32_t halvings = matrix->halvings[row * matrix->factor_step];
    int32_t scaled;
    if (form & PG_SUMS64) {
        sum += ((const uint64_t *)matrix->biases)[row];
        scaled = pg_scale_wide(sum, (int32_t)((uint32_t)doubled >> 1), ~halvings);
    } else {
        const int32_t bias = ((const int32_t *)matrix->biases)[row];
        scaled = pg_scale_sum(pg_plus((int32_t)sum, bias), doubled, halvings);
    }
    return pg_to_range(scaled, matrix->output);
}

/* The sum of up to 256 products of int8 and int16, which fits in 32 bits. */
PG_INLINE int32_t pg_dot_int16(const int8_t *weights, const int16_t *inputs, int32_t count)
{
    const int16_t *end = inputs + count, *fours = end - (count & 3);
    int32_t sum = 0;
    for (; inputs != fours; inputs += 4, weights += 4) {
#if PG_ARM_DSP
        const int32_t a = pg_four_bytes((const int8_t *)inputs, 0);
        const int32_t b = pg_four_bytes((const int8_t *)(inputs + 2), 0);
        const int32_t bytes = pg_four_bytes(weights, 0);
        sum = pg_plus_both_products(sum, pg_low_halves(a, b), pg_even_bytes(bytes));
        sum = pg_plus_both_products(sum, pg_high_halves(a, b), pg_odd_bytes(bytes));
#else
        PG_UNROLLED for (int i = 0; i < 4; i++) sum += weights[i] * inputs[i];
#endif
    }
    while (inputs != end) sum += *weights++ * *inputs++;
    return sum;
}

/* One row times the column, with both zero points taken off. int16 inputs have none. */
PG_INLINE uint64_t pg_dot(const pg_weights *matrix, int32_t row, const void *column, int form)
{
    const int32_t depth = matrix->depth, input_zero = matrix->input_zero, start = row * depth;
    const int is_symmetric = matrix->weight_zero == 0;
    uint64_t sum = 0;
    int32_t i = 0;
    if (is_symmetric && (form & (PG_INPUT16 | PG_WEIGHTS4)) == PG_INPUT16) {
        for (; i < depth; i += 256) {
            const int32_t count = pg_min(depth - i, 256);
            const int16_t *inputs = (const int16_t *)column + i;
            sum += (uint64_t)(int64_t)pg_dot_int16(matrix->weights + start + i, inputs, count);
        }
    } else if (is_symmetric && !(form & PG_INPUT16) && (!(form & PG_WEIGHTS4) || !(start & 1))) {
        const int8_t *weights = matrix->weights + (form & PG_WEIGHTS4 ? start / 2 : start);
        const int8_t *inputs = (const int8_t *)column;
        int32_t narrow = 0;
        for (; i + 4 <= depth; i += 4, weights += form & PG_WEIGHTS4 ? 2 : 4) {
            PG_UNROLLED for (int k = 0; k < 4; k++) {
                const int32_t value = inputs[i + k] - input_zero;
                narrow = pg_plus(narrow, pg_weight(weights, k, form) * value);
            }
        }
        sum = (uint32_t)narrow;
    }
    for (; i < depth; i++) {
        const int32_t weight = pg_weight(matrix->weights, start + i, form);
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
