/* The one copy of float_matrix.h's loops that all but depthwise layers share. */
#ifndef PG_FLOAT_MULTIPLY_H
#define PG_FLOAT_MULTIPLY_H

#include "float_matrix.h"

PG_KERNEL void pg_float_multiply(const pg_float_matrix *matrix, pg_memory memory, int32_t group,
                                 const pg_float_terms *terms, const float *input, float *output,
                                 int form)
{
    if (form) pg_float_blocks(matrix, memory, group, terms, input, output, PG_HALF_WEIGHTS);
    else pg_float_blocks(matrix, memory, group, terms, input, output, PG_FLOAT_WEIGHTS);
}

/* The matrix times each of some vectors that lie one after another. */
PG_HELPER void pg_float_vectors(const pg_float_matrix *matrix, pg_memory memory, int32_t count,
                                const float *input, float *output, int form)
{
    pg_float_terms terms;
    terms.pixels = count;
    terms.pixel_input = terms.length = matrix->depth;
    terms.pixel_output = matrix->rows;
    terms.bands.count = terms.spacing = 1;
    terms.first_weight = terms.bands.input = terms.bands.weight = 0;
    terms.runs = terms.bands;
    pg_float_multiply(matrix, memory, 0, &terms, input, output, form);
}

#endif /* PG_FLOAT_MULTIPLY_H */
