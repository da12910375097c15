/* A dense layer for float32. */
#include "float_multiply.h"

typedef struct {
    pg_place input, output;
    pg_float_matrix matrix;
    pg_size columns;
} pg_dense_float_layer;

PG_KERNEL void pg_dense_float(const pg_dense_float_layer *layer, pg_memory memory, int form)
{
    const float *input = (const float *)pg_read(memory, layer->input);
    float *output = (float *)pg_write(memory, layer->output);
    pg_float_vectors(&layer->matrix, memory, layer->columns, input, output, form);
}
