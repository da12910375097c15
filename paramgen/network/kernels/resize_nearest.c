/* Resizes an image by copying the nearest pixels, of any element type. */
#include "resize.h"

typedef struct {
    pg_place input, output;
    const pg_size *rows, *columns; /* the input's, for each of the output's */
    pg_resize_sizes sizes;
} pg_resize_nearest_layer;

PG_KERNEL void pg_resize_nearest(const pg_resize_nearest_layer *layer, pg_memory memory)
{
    const pg_resize_sizes *sizes = &layer->sizes;
    const int32_t bytes = sizes->pixel_bytes;
    const void *input = pg_read(memory, layer->input);
    int8_t *output = (int8_t *)pg_write(memory, layer->output);

    for (int32_t batch = 0; batch < sizes->batches; batch++)
    for (int32_t y = 0; y < sizes->height; y++) {
        const int8_t *row = pg_input_row(input, sizes, batch, layer->rows[y]);
        for (int32_t x = 0; x < sizes->width; x++) {
            const int8_t *pixel = row + layer->columns[x] * bytes;
            for (int32_t i = 0; i < bytes; i++) *output++ = pixel[i];
        }
    }
}
