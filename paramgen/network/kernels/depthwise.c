/* A depthwise convolution: each filter sees one of the input's channels. The output may overlap
 * the input that lies before the window. */
#include "matrix.h"
#include "window.h"

typedef struct {
    pg_place input, output;
    pg_matrix matrix; /* a row for each filter, but with the weights stored as taps x filters */
    pg_window window;
} pg_depthwise_layer;

/* The sum over `count` taps of one row of a window. The indices are of its first tap. */
PG_INLINE uint64_t pg_sum_taps(const pg_weights *matrix, int32_t weight_at, int32_t weight_step,
                               const void *input, int32_t at, int32_t step, int32_t count, int form)
{
    const int32_t end = at + count * step, zero = form & PG_INPUT16 ? 0 : matrix->input_zero;
    uint64_t wide = 0;
    int32_t narrow = 0;
    do {
        const int32_t value = pg_load(input, at, pg_input_type(form)) - zero;
        const int32_t product = pg_weight(matrix->weights, weight_at, form) * value;
        if (form & PG_SUMS64) wide += (uint64_t)(int64_t)product;
        else narrow = pg_plus(narrow, product);
        weight_at += weight_step;
    } while ((at += step) != end);
    return form & PG_SUMS64 ? wide : (uint32_t)narrow;
}

PG_KERNEL void pg_depthwise(const pg_depthwise_layer *layer, pg_memory memory, int form)
{
    const pg_window *window = &layer->window;
    const int32_t filters = layer->matrix.rows, per_channel = filters / window->channels;
    const int32_t tap_step = window->x.dilation * window->channels;
    const int32_t row_step = pg_pixel(window, 0, pg_min(window->y.dilation, window->y.input), 0);
    const int32_t weight_row_step = window->x.taps * filters;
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
        const int32_t width = across.end - across.first, height = width ? down.end - down.first : 0;
        const int32_t top = pg_tap(&window->y, out_y, down.first);
        const int32_t left = pg_tap(&window->x, out_x, across.first);
        const int32_t first_weight = down.first * weight_row_step + across.first * filters;
        for (int32_t filter = 0, at = height ? pg_pixel(window, batch, top, left) : 0;
             filter < filters; at++)
        for (int32_t repeat = 0; repeat < per_channel; repeat++, filter++) {
            uint64_t sum = 0;
            for (int32_t row = 0; row < height; row++) {
                sum += pg_sum_taps(&matrix, first_weight + row * weight_row_step + filter, filters,
                                   input, at + row * row_step, tap_step, width, form);
            }
            pg_store(output, written++, pg_output_type(form),
                     pg_finish_row(&matrix, filter, sum, form));
        }
    }
}
