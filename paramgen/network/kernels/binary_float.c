/* Combines two float32 tensors element by element. A step of 0 broadcasts an operand.
 * The output may take the place of an operand of its own size. */
#include "float_pairs.h"

typedef struct {
    pg_place first, second, output;
    pg_walk elements;
} pg_binary_float_layer;

PG_KERNEL void pg_binary_float(const pg_binary_float_layer *layer, pg_memory memory, pg_each *each)
{
    const pg_axis *row = layer->elements.axes;
    const float *first = (const float *)pg_read(memory, layer->first);
    const float *second = (const float *)pg_read(memory, layer->second);
    float *output = (float *)pg_write(memory, layer->output);
    pg_cursor at;

    pg_first_row(&layer->elements, &at);
    do {
        each(first + at.first, second + at.second, output, row);
        output += row->count;
    } while (pg_next_row(&layer->elements, &at));
}
