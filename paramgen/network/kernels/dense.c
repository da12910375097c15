/* A dense layer, which also serves a convolution whose windows are columns as they stand. */
#include "column.h"

typedef struct {
    pg_place input, output;
    pg_matrix matrix;
    pg_size columns;
} pg_dense_layer;

PG_KERNEL void pg_dense(const pg_dense_layer *layer, pg_memory memory, int form)
{
    const int8_t *input = (const int8_t *)pg_read(memory, layer->input);
    int8_t *output = (int8_t *)pg_write(memory, layer->output);
    pg_weights matrix;
    pg_find_weights(&matrix, &layer->matrix, memory);

    for (int32_t column = 0; column < layer->columns; column++) {
        pg_multiply_column(&matrix, layer->matrix.rows, input, output, form);
        input += layer->matrix.depth * pg_input_bytes(form);
        output += layer->matrix.rows * pg_output_bytes(form);
    }
}
