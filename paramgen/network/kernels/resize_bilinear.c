/* Resizes an int8 image by blending four pixels into each. */
#include "fixed_point.h"
#include "resize.h"

/* Two neighbouring rows or columns, and the share of the higher one, out of 1024. */
typedef struct { pg_size low, high, weight; } pg_blend;

typedef struct {
    pg_place input, output;
    const pg_blend *rows, *columns; /* one for each of the output's */
    pg_resize_sizes sizes;
} pg_resize_bilinear_layer;

PG_INLINE int32_t pg_mix(int32_t low, int32_t high, const pg_blend *blend)
{
    return low * 1024 + (high - low) * blend->weight;
}

PG_KERNEL void pg_resize_bilinear(const pg_resize_bilinear_layer *layer, pg_memory memory)
{
    const pg_resize_sizes *sizes = &layer->sizes;
    const int32_t depth = sizes->pixel_bytes;
    const void *input = pg_read(memory, layer->input);
    int8_t *output = (int8_t *)pg_write(memory, layer->output);

    for (int32_t batch = 0; batch < sizes->batches; batch++)
    for (int32_t y = 0; y < sizes->height; y++) {
        const pg_blend *down = &layer->rows[y];
        const int8_t *top = pg_input_row(input, sizes, batch, down->low);
        const int8_t *bottom = pg_input_row(input, sizes, batch, down->high);
        for (int32_t x = 0; x < sizes->width; x++)
        for (int32_t channel = 0; channel < depth; channel++) {
            const pg_blend *across = &layer->columns[x];
            const int32_t left = across->low * depth + channel;
            const int32_t right = across->high * depth + channel;
            const int32_t upper = pg_mix(top[left], top[right], across);
            const int32_t lower = pg_mix(bottom[left], bottom[right], across);
            *output++ = (int8_t)pg_shift_right(pg_mix(upper, lower, down), 20);
        }
    }
}
