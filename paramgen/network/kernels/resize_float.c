/* Resizes a float32 image by blending four pixels into each. */
#include "resize.h"

typedef struct { pg_size low, high; } pg_neighbours;

typedef struct {
    pg_place input, output;
    pg_place shares; /* of the higher neighbour: for each row of the output, then each column */
    const pg_neighbours *rows, *columns;
    pg_resize_sizes sizes;
} pg_resize_float_layer;

PG_INLINE float pg_part_way(float from, float to, float part) { return from + (to - from) * part; }

PG_KERNEL void pg_resize_float(const pg_resize_float_layer *layer, pg_memory memory)
{
    const pg_resize_sizes *sizes = &layer->sizes;
    const int32_t depth = sizes->pixel_bytes / 4;
    const float *shares = (const float *)pg_read(memory, layer->shares);
    const void *input = pg_read(memory, layer->input);
    float *output = (float *)pg_write(memory, layer->output);

    for (int32_t batch = 0; batch < sizes->batches; batch++)
    for (int32_t y = 0; y < sizes->height; y++) {
        const void *above = pg_input_row(input, sizes, batch, layer->rows[y].low);
        const void *below = pg_input_row(input, sizes, batch, layer->rows[y].high);
        const float *top = (const float *)above, *bottom = (const float *)below, down = shares[y];
        for (int32_t x = 0; x < sizes->width; x++) {
            const int32_t left = layer->columns[x].low * depth;
            const int32_t right = layer->columns[x].high * depth;
            const float across = shares[sizes->height + x];
            for (int32_t i = 0; i < depth; i++) {
                const float upper = pg_part_way(top[left + i], top[right + i], across);
                const float lower = pg_part_way(bottom[left + i], bottom[right + i], across);
                *output++ = pg_part_way(upper, lower, down);
            }
        }
    }
}
