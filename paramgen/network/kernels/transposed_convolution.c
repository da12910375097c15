/* A transposed convolution. Each output gathers the inputs that would be scattered onto it, so no
 * image of sums is needed. */
#include "column.h"
#include "patch.h"
#include "window.h"

typedef struct {
    pg_place input, output;
    pg_place patch; /* scratch for matrix.depth input elements */
    pg_matrix matrix;
    pg_window window;
} pg_transposed_convolution_layer;

/* The input that reaches an output through a tap, or -1 if there is none. */
PG_HELPER int32_t pg_scattered_from(const pg_slide *slide, int32_t output, int32_t tap)
{
    const int32_t spread = output + slide->padding - tap * slide->dilation;
    if (spread < 0 || spread % slide->stride != 0) return -1;
    return spread / slide->stride < slide->input ? spread / slide->stride : -1;
}

PG_KERNEL void pg_transposed_convolution(const pg_transposed_convolution_layer *layer,
                                         pg_memory memory, int form)
{
    const pg_window *window = &layer->window;
    const void *input = pg_read(memory, layer->input);
    int8_t *output = (int8_t *)pg_write(memory, layer->output);
    int8_t *patch = (int8_t *)pg_write(memory, layer->patch);
    pg_weights matrix;
    pg_find_weights(&matrix, &layer->matrix, memory);

    for (int32_t batch = 0; batch < window->batches; batch++)
    for (int32_t out_y = 0; out_y < window->y.output; out_y++)
    for (int32_t out_x = 0; out_x < window->x.output; out_x++) {
        int8_t *end = patch;
        for (int32_t tap_y = 0; tap_y < window->y.taps; tap_y++)
        for (int32_t tap_x = 0; tap_x < window->x.taps; tap_x++) {
            const int32_t y = pg_scattered_from(&window->y, out_y, tap_y);
            const int32_t x = pg_scattered_from(&window->x, out_x, tap_x);
            const int32_t at = y < 0 || x < 0 ? -1 : pg_pixel(window, batch, y, x);
            end = pg_append(end, input, at, window->channels, &matrix, form);
        }
        pg_multiply_column(&matrix, layer->matrix.rows, patch, output, form);
        output += layer->matrix.rows * pg_output_bytes(form);
    }
}
