/* A float32 matrix times inputs, for convolution, dense and recurrent layers.
 *
 * The rows are stored in blocks of 8, and what is left in blocks of 6, 4, 2 or 1. A block holds
 * its rows' first weights, then their second weights, and so on, so that its sums stay in
 * registers while the weights are read in order. lowering/float_weighted.py lays them out. */
#ifndef PG_FLOAT_MATRIX_H
#define PG_FLOAT_MATRIX_H

#include "float_sweep.h"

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
    const int32_t bytes = width * (form & PG_HALF_WEIGHTS ? 2 : 4);
    const int32_t spacing = form & PG_FLOAT_DEPTHWISE ? terms->spacing : 1;
    pg_sweep sweep;

    sweep.length = terms->length;
    sweep.runs = terms->runs.count;
    sweep.pixels = terms->pixels;
    sweep.spacing = 4 * spacing;
    sweep.run_input = 4 * (terms->runs.input - terms->length * spacing);
    sweep.run_weights = bytes * (terms->runs.weight - terms->length);
    sweep.pixel_input = 4 * (terms->pixel_input - terms->runs.count * terms->runs.input);
    sweep.pixel_weights = -bytes * terms->runs.count * terms->runs.weight;
    sweep.pixel_start = 0;
    sweep.pixel_output = 4 * terms->pixel_output;
    weights += terms->first_weight * bytes;

    /* The first band's sums start from the biases, and each later one's from the outputs. */
    for (int32_t bands = terms->bands.count;; biases = output) {
        pg_float_sweep(&sweep, input, weights, biases, output, width, form);
        if (!--bands) break;
        input += terms->bands.input;
        weights += terms->bands.weight * bytes;
        sweep.pixel_start = sweep.pixel_output;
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

    if (!terms->bands.count) { /* The window lies wholly in the padding. */
        for (int32_t pixel = 0; pixel < terms->pixels; pixel++)
        for (int32_t i = 0; i < rows; i++) output[pixel * terms->pixel_output + i] = biases[i];
        return;
    }
    weights += group * ((rows * matrix->depth + 1) & ~1) * bytes;
    for (int32_t left = rows, width; left > 0; left -= width) {
        if (left >= 8) pg_float_block(terms, input, weights, biases, output, width = 8, form);
        else if (left >= 6) pg_float_block(terms, input, weights, biases, output, width = 6, form);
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
