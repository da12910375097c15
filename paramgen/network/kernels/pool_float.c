/* Float32 pooling: the maximum under a window, or with PG_ADD the mean. Padding does not count. */
#include "window.h"

typedef struct {
    pg_place input, output;
    pg_window window;
} pg_pool_float_layer;

PG_KERNEL void pg_pool_float(const pg_pool_float_layer *layer, pg_memory memory,
                             pg_operation operation)
{
    const pg_window *window = &layer->window;
    const int32_t channels = window->channels, tap_step = window->x.dilation * channels;
    const int32_t row_step = pg_pixel(window, 0, pg_min(window->y.dilation, window->y.input), 0);
    const float *input = (const float *)pg_read(memory, layer->input);
    float *output = (float *)pg_write(memory, layer->output);

    for (int32_t batch = 0; batch < window->batches; batch++)
    for (int32_t out_y = 0; out_y < window->y.output; out_y++) {
        const pg_taps down = pg_taps_inside(&window->y, out_y);
        for (int32_t out_x = 0; out_x < window->x.output; out_x++) {
            const pg_taps across = pg_taps_inside(&window->x, out_x);
            const int32_t taps = across.end - across.first, rows = taps ? down.end - down.first : 0;
            const int32_t y = pg_tap(&window->y, out_y, down.first);
            const int32_t x = pg_tap(&window->x, out_x, across.first);
            const float *corner = input + (rows ? pg_pixel(window, batch, y, x) : 0);
            const float share = 1 / (float)pg_max(rows * taps, 1);
            for (int32_t channel = 0; channel < channels; channel++) {
                float result = operation == PG_MAXIMUM ? corner[channel] : 0;
                for (int32_t row = 0; row < rows; row++) {
                    const float *at = corner + row * row_step + channel;
                    if (operation == PG_MAXIMUM) {
                        for (int32_t i = 0; i < taps; i++) {
                            if (at[i * tap_step] > result) result = at[i * tap_step];
                        }
                    } else {
                        for (int32_t i = 0; i < taps; i++) result += at[i * tap_step];
                    }
                }
                *output++ = operation == PG_MAXIMUM ? result : result * share;
            }
        }
    }
}
