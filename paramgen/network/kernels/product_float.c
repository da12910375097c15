/* The products of two batches of float32 matrices, both of which may be activations. */
#include "float_base.h"
#include "walk.h"

typedef struct {
    pg_place first, second, output;
    pg_walk outputs; /* leads to the first term of each output */
    pg_axis terms;
} pg_product_float_layer;

PG_KERNEL void pg_product_float(const pg_product_float_layer *layer, pg_memory memory)
{
    const pg_axis *row = layer->outputs.axes, terms = layer->terms;
    const float *first = (const float *)pg_read(memory, layer->first);
    const float *second = (const float *)pg_read(memory, layer->second);
    float *output = (float *)pg_write(memory, layer->output);
    pg_cursor at;

    pg_first_row(&layer->outputs, &at);
    do {
        for (int32_t i = 0; i < row->count; i++) {
            const float *left = first + at.first + i * row->first;
            const float *right = second + at.second + i * row->second;
            float sum = 0;
            for (int32_t k = 0; k < terms.count; k++) {
                sum = pg_multiply_add(sum, left[k * terms.first], right[k * terms.second]);
            }
            *output++ = sum;
        }
    } while (pg_next_row(&layer->outputs, &at));
}
