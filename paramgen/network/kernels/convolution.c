/* A convolution. The inputs under the window are gathered into a patch, which is then a column. */
#include "patch.h"
#include "window.h"

typedef struct {
    pg_place input, output;
    pg_place patch; /* scratch for matrix.depth input elements */
    pg_matrix matrix;
    pg_window window;
    pg_size groups; /* Each group of filters sees only its own share of the input's channels. */
} pg_convolution_layer;

PG_KERNEL void pg_convolution(const pg_convolution_layer *layer, pg_memory memory, int form)
{
    const pg_window *window = &layer->window;
    const int32_t channels = window->channels / layer->groups;
    const int32_t rows = layer->matrix.rows / layer->groups;
    const void *input = pg_read(memory, layer->input);
    int8_t *output = (int8_t *)pg_write(memory, layer->output);
    int8_t *patch = (int8_t *)pg_write(memory, layer->patch);
    pg_weights matrix;
    pg_find_weights(&matrix, &layer->matrix, memory);

    for (int32_t batch = 0; batch < window->batches; batch++)
    for (int32_t out_y = 0; out_y < window->y.output; out_y++)
    for (int32_t out_x = 0; out_x < window->x.output; out_x++) {
        /* A row of taps that lie side by side in the input is appended at once. */
        const int is_run = layer->groups == 1 && window->x.dilation == 1
                           && pg_tap(&window->x, out_x, 0) >= 0
                           && pg_tap(&window->x, out_x, window->x.taps) <= window->x.input;
        const int32_t taps = is_run ? window->x.taps : 1;
        for (int32_t group = 0; group < layer->groups; group++) {
            const int32_t first_channel = group * channels;
            int8_t *end = patch;
            for (int32_t tap_y = 0; tap_y < window->y.taps; tap_y++)
            for (int32_t tap_x = 0; tap_x < window->x.taps; tap_x += taps) {
                const int32_t y = pg_tap(&window->y, out_y, tap_y);
                const int32_t x = pg_tap(&window->x, out_x, tap_x);
                const int is_inside = pg_is_inside(&window->y, y) && pg_is_inside(&window->x, x);
                const int32_t at = is_inside ? pg_pixel(window, batch, y, x) + first_channel : -1;
                end = pg_append(end, input, at, taps * channels, &matrix, form);
            }
            pg_multiply(&matrix, group * rows, (group + 1) * rows, patch, output, form);
        }
        output += layer->matrix.rows * pg_output_bytes(form);
    }
}
