/* A depthwise convolution: each filter sees one of the input's channels. The output may overlap
 * the input that lies before the window. */
#include "matrix.h"
#include "window.h"

typedef struct {
    pg_place input, output;
    pg_matrix matrix; /* a row for each filter, but with the weights stored as taps x filters */
    pg_window window;
} pg_depthwise_layer;

PG_KERNEL void pg_depthwise(const pg_depthwise_layer *layer, pg_memory memory, int form)
{
    const pg_window *window = &layer->window;
    const int32_t filters = layer->matrix.rows, per_channel = filters / window->channels;
    const int32_t tap_step = window->x.dilation * window->channels;
    const void *input = pg_read(memory, layer->input);
    void *output = pg_write(memory, layer->output);
    int32_t written = 0;
    pg_weights matrix;
    pg_find_weights(&matrix, &layer->matrix, memory);

    for (int32_t batch = 0; batch < window->batches; batch++)
    for (int32_t out_y = 0; out_y < window->y.output; out_y++)
    for (int32_t out_x = 0; out_x < window->x.output; out_x++) {
        const pg_taps down = pg_taps_inside(&window->y, out_y);
        const pg_taps across = pg_taps_inside(&window->x, out_x);
        const int32_t left = pg_tap(&window->x, out_x, across.first);
        for (int32_t channel = 0, filter = 0; channel < window->channels; channel++)
        for (int32_t repeat = 0; repeat < per_channel; repeat++, filter++) {
            uint64_t sum = 0;
            for (int32_t tap_y = down.first; tap_y < down.end; tap_y++) {
                const int32_t y = pg_tap(&window->y, out_y, tap_y);
                int32_t at = pg_pixel(window, batch, y, left) + channel;
                for (int32_t tap_x = across.first; tap_x < across.end; tap_x++, at += tap_step) {
                    const int32_t tap = tap_y * window->x.taps + tap_x;
                    const int32_t weight = pg_weight(matrix.weights, tap * filters + filter, form);
                    const int32_t value = pg_load(input, at, pg_input_type(form));
                    sum += (uint64_t)(int64_t)(weight * (value - matrix.input_zero));
                }
            }
            pg_store(output, written++, pg_output_type(form),
                     pg_finish_row(&matrix, filter, sum, form));
        }
    }
}
