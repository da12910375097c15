/* A float32 matrix times inputs, for convolution, dense and recurrent layers.
 *
 * The rows are stored in blocks of 8, and what is left in blocks of 4, 2 and 1. A block holds its
 * rows' first weights, then their second weights, and so on, so that its sums stay in registers
 * while the weights are read in order. lowering/float_weighted.py lays them out. */
#ifndef PG_FLOAT_MATRIX_H
#define PG_FLOAT_MATRIX_H

#include "float_lanes.h"

/* A kernel's `form` is made of these flags. */
enum {
    PG_FLOAT_WEIGHTS = 0,
    PG_HALF_WEIGHTS = 1,
    PG_FLOAT_DEPTHWISE = 2 /* Each row has an input of its own, next to that of the row before. */
};

typedef struct {
    pg_place weights, biases;
    pg_size rows, depth;
} pg_float_matrix;

/* A loop, with the steps that it takes through the inputs and through a row's weights. */
typedef struct { int32_t count, input, weight; } pg_float_loop;

/* Which inputs meet which weights, from the outermost loop to the innermost. A run is some
 * neighbouring weights. Only `bands.count` may be 0. */
typedef struct {
    int32_t pixels, pixel_input, pixel_output;
    int32_t first_weight;
    pg_float_loop bands, runs;
    int32_t length;
    int32_t spacing; /* between a run's inputs in a depthwise layer; elsewhere they are adjacent */
} pg_float_terms;

PG_INLINE void pg_float_block(const pg_float_terms *terms, const float *input, const char *weights,
                              const float *biases, float *output, int width, int form)
{
    const int is_half = form & PG_HALF_WEIGHTS, is_each = form & PG_FLOAT_DEPTHWISE;
    const int32_t bytes = width * (is_half ? 2 : 4), run_bytes = terms->length * bytes;
    const int32_t spacing = terms->spacing - (width < 4 ? 0 : width);

    weights += terms->first_weight * bytes;
    for (int32_t pixels = terms->pixels;; input += terms->pixel_input) {
        const float *next_bias = biases;
        pg_four low = {0, 0, 0, 0}, high = {0, 0, 0, 0};
        if (width >= 4) low = pg_next_inputs(&next_bias);
        else low.a = biases[0], low.b = biases[width - 1];
        if (width == 8) high = pg_next_inputs(&next_bias);

        for (int32_t band = 0; band < terms->bands.count; band++) {
            const float *run_input = input + band * terms->bands.input;
            const char *run_weights = weights + band * terms->bands.weight * bytes;
            for (int32_t runs = terms->runs.count;;) {
                const float *x = run_input;
                const void *w = run_weights, *const end = run_weights + run_bytes;
                for (;;) {
                    const float shared = is_each ? 0 : *x++;
                    if (width >= 4) pg_add_four(&low, &x, shared, &w, is_each, is_half);
                    if (width == 8) pg_add_four(&high, &x, shared, &w, is_each, is_half);
                    if (width < 4) {
                        const float weight = pg_next_weight(&w, is_half);
                        low.a = pg_multiply_add(low.a, is_each ? x[0] : shared, weight);
                    }
                    if (width == 2) {
                        const float weight = pg_next_weight(&w, is_half);
                        low.b = pg_multiply_add(low.b, is_each ? x[1] : shared, weight);
                    }
                    if (w == end) break;
                    if (is_each) x += spacing;
                }
                if (!--runs) break;
                run_input += terms->runs.input;
                run_weights += terms->runs.weight * bytes;
            }
        }

        output[0] = low.a;
        if (width >= 2) output[1] = low.b;
        if (width >= 4) output[2] = low.c, output[3] = low.d;
        if (width == 8) output[4] = high.a, output[5] = high.b;
        if (width == 8) output[6] = high.c, output[7] = high.d;
        if (!--pixels) break;
        output += terms->pixel_output;
    }
}

/* Computes all the rows of one group. The groups' weights lie one after another, and each group's
 * are padded to an even number. `form` must be a literal here, for the loops to be fast. */
PG_INLINE void pg_float_blocks(const pg_float_matrix *matrix, pg_memory memory, int32_t group,
                               const pg_float_terms *terms, const float *input, float *output,
                               int form)
{
    const int32_t rows = matrix->rows, bytes = form & PG_HALF_WEIGHTS ? 2 : 4;
    const int32_t row_bytes = matrix->depth * bytes;
    const float *biases = (const float *)pg_read(memory, matrix->biases) + group * rows;
    const char *weights = (const char *)pg_read(memory, matrix->weights);

    weights += group * ((rows * matrix->depth + 1) & ~1) * bytes;
    for (int32_t left = rows, width; left > 0; left -= width) {
        if (left >= 8) pg_float_block(terms, input, weights, biases, output, width = 8, form);
        else if (left >= 4) pg_float_block(terms, input, weights, biases, output, width = 4, form);
        else if (left >= 2) pg_float_block(terms, input, weights, biases, output, width = 2, form);
        else pg_float_block(terms, input, weights, biases, output, width = 1, form);
        weights += width * row_bytes;
        biases += width;
        output += width;
        if (form & PG_FLOAT_DEPTHWISE) input += width;
    }
}

#endif /* PG_FLOAT_MATRIX_H */
