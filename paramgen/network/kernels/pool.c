/* Pooling: the maximum under a window, or with PG_ADD the mean. Padding does not count. The output
 * may overlap the input that lies before the window. */
#include "fixed_point.h"
#include "window.h"

typedef struct {
    pg_place input, output;
    pg_place range; /* a pg_range, whose zero point the elements already have */
    pg_window window;
} pg_pool_layer;

PG_KERNEL void pg_pool(const pg_pool_layer *layer, pg_memory memory, pg_operation operation,
                       pg_type type)
{
    const pg_window *window = &layer->window;
    const pg_range *range = (const pg_range *)pg_read(memory, layer->range);
    const void *input = pg_read(memory, layer->input);
    void *output = pg_write(memory, layer->output);
    const int32_t channels = window->channels, step = window->x.dilation * channels;
    const int32_t row_step = pg_pixel(window, 0, pg_min(window->y.dilation, window->y.input), 0);
    int32_t written = 0;

    for (int32_t batch = 0; batch < window->batches; batch++)
    for (int32_t out_y = 0; out_y < window->y.output; out_y++)
    for (int32_t out_x = 0; out_x < window->x.output; out_x++) {
        const pg_taps down = pg_taps_inside(&window->y, out_y);
        const pg_taps across = pg_taps_inside(&window->x, out_x);
        const int32_t width = across.end - across.first;
        const int32_t left = pg_tap(&window->x, out_x, across.first);
        const int32_t top = pg_tap(&window->y, out_y, down.first);
        const int32_t height = width ? down.end - down.first : 0, count = pg_max(height * width, 1);
        const int32_t corner = height ? pg_pixel(window, batch, top, left) : 0;
        /* Rows that follow on from each other, as those of a whole image do, are one run. */
        const int32_t runs = width * step == row_step ? pg_min(height, 1) : height;
        const int32_t run = (runs == height ? width : count) * step;
        for (int32_t channel = 0; channel < channels; channel++) {
            int32_t result = operation == PG_MAXIMUM ? INT32_MIN : 0;
            for (int32_t row = 0; row < runs; row++) {
                int32_t at = corner + row * row_step + channel;
                const int32_t end = at + run;
                do {
                    const int32_t value = pg_load(input, at, type);
                    if (operation == PG_MAXIMUM) result = pg_max(result, value);
                    else result = pg_plus(result, value);
                } while ((at += step) != end);
            }
            if (operation != PG_MAXIMUM) {
                result = pg_plus(result, result > 0 ? count / 2 : -(count / 2)) / count;
            }
            pg_store(output, written++, type, pg_clamp(result, range->least, range->most));
        }
    }
}
