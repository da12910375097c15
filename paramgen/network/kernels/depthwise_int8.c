/* An int8 depthwise convolution with one filter for each of four or more channels. It takes four
 * channels at a time, and the last four may repeat some. A tap in the padding reads a pixel of real
 * zeros. The output may overlap the input that lies before the window. */
#include "bytes.h"
#include "microkernels.h"
#include "window.h"

enum { PG_MOST_TAPS = 81 };

typedef struct {
    pg_place input, output;
    pg_place zeros;   /* scratch for one pixel, if there is padding */
    pg_matrix matrix; /* Its depth is the taps, and one more with no weight if they are even. */
    pg_window window;
    pg_size whole_end; /* the first output along x whose window reaches past the input */
    pg_size is_padded;
} pg_depthwise_int8_layer;

/* All that the inner loop needs, behind one pointer. */
typedef struct {
    pg_weights matrix;
    pg_limits limits;
    int8_t *output; /* These two are for the next four channels. */
    const int32_t *biases;
    int32_t end;
    const int8_t *taps[PG_MOST_TAPS];
} pg_filtering;

/* Filters `count` channels from the matrix's `row`, whose inputs are `at` bytes after each tap's
 * pointer. `is_3x3` also says that the factors are quick, and that the pixels are aligned. */
PG_INLINE void pg_filter(pg_filtering *job, int32_t at, int32_t row, int32_t count, int is_3x3)
{
    const int8_t *weights = job->matrix.weights + row * job->matrix.depth;
    const int32_t *doubled = job->matrix.doubled + row;
    const int8_t *halvings = job->matrix.halvings + row;
    int8_t *output = job->output;
    job->biases = (const int32_t *)job->matrix.biases + row;
    job->end = at + count;
    do {
        const int8_t *const *tap = job->taps + 1;
        pg_lanes sums = pg_load_lanes(job->biases);
        job->biases += 4;
        pg_add_tap(&sums, tap[-1] + at, &weights, is_3x3);
        if (is_3x3) {
            PG_FOUR_TIMES(pg_add_two_taps(&sums, tap[0] + at, tap[1] + at, &weights, 1); tap += 2);
        } else {
            for (const int8_t *const *last = job->taps + job->matrix.depth; tap != last; tap += 2) {
                pg_add_two_taps(&sums, tap[0] + at, tap[1] + at, &weights, 0);
            }
        }
        PG_PIN(job); /* Loading its members again is quicker than keeping them. */
        if (is_3x3 || job->matrix.is_quick) {
            pg_finish_lanes(output, sums, doubled, halvings, job->limits);
        } else {
            int32_t saved[4];
            pg_save_lanes(saved, sums);
            pg_finish_column(&job->matrix, (int32_t)(doubled - job->matrix.doubled), 4, saved,
                             output, PG_INT8);
        }
        output += 4, doubled += 4, halvings += 4;
        at += 4;
        PG_PIN(at);
        PG_PIN(doubled);
        PG_PIN(halvings);
        PG_PIN(output);
    } while (at != job->end);
    job->output = output;
}

PG_LOOP void pg_filter_3x3(pg_filtering *job, int32_t at, int32_t row, int32_t count)
{
    pg_filter(job, at, row, count, 1);
}

PG_LOOP void pg_filter_any(pg_filtering *job, int32_t at, int32_t row, int32_t count)
{
    pg_filter(job, at, row, count, 0);
}

/* Points at the pixel under each tap. Returns whether they are all inside the input. */
PG_INLINE int pg_find_taps(const int8_t **taps, const pg_window *window, const int8_t *image,
                           int32_t y, int32_t left, const int8_t *zeros)
{
    const int32_t channels = window->channels, row_step = window->x.input * channels;
    const int32_t dilation = window->x.dilation, right = left + window->x.taps * dilation;
    int is_whole = left >= 0 && right - dilation < window->x.input;
    for (int32_t rows = window->y.taps; rows > 0; rows--, y += window->y.dilation) {
        const uint32_t width = pg_is_inside(&window->y, y) ? (uint32_t)window->x.input : 0;
        const int8_t *row = width ? image + y * row_step : image;
        int32_t x = left;
        if (!width) is_whole = 0;
        do {
            *taps++ = (uint32_t)x < width ? row + x * channels : zeros;
        } while ((x += dilation) != right);
    }
    return is_whole;
}

PG_KERNEL void pg_depthwise_int8(const pg_depthwise_int8_layer *layer, pg_memory memory)
{
    const pg_window *window = &layer->window;
    const int32_t channels = window->channels, fours = channels & ~3, repeated = -channels & 3;
    const int8_t *image = (const int8_t *)pg_read(memory, layer->input);
    int8_t *const start = (int8_t *)pg_write(memory, layer->output);
    int8_t *zeros = (int8_t *)pg_write(memory, layer->zeros);
    void (*filter)(pg_filtering *, int32_t, int32_t, int32_t) = pg_filter_any;
    pg_filtering job;
    pg_find_weights(&job.matrix, &layer->matrix, memory);
    job.output = start;
    job.limits = pg_limits_of(job.matrix.output);
    if (job.matrix.depth == 9 && job.matrix.is_quick && !repeated) filter = pg_filter_3x3;
    if (layer->is_padded) pg_fill_bytes(zeros, job.matrix.input_zero, channels);

    for (int32_t batch = 0; batch < window->batches; batch++, image += pg_pixel(window, 1, 0, 0))
    for (int32_t out_y = 0; out_y < window->y.output; out_y++)
    for (int32_t out_x = 0; out_x < window->x.output;) {
        const int32_t y = pg_tap(&window->y, out_y, 0), x = pg_tap(&window->x, out_x, 0);
        /* One set of taps serves all the windows of a row that do not reach into the padding. */
        const int is_whole = pg_find_taps(job.taps, window, image, y, x, zeros);
        const int32_t end = is_whole ? layer->whole_end : out_x + 1;
        if (!(window->y.taps * window->x.taps & 1)) job.taps[job.matrix.depth - 1] = job.taps[0];
        for (int32_t at = 0; out_x < end; out_x++, at += window->x.stride * channels) {
            filter(&job, at, 0, fours);
            if (repeated) {
                job.output -= repeated;
                filter(&job, at + channels - 4, fours, 4);
            }
        }
    }
    pg_narrow(start, (int32_t)(job.output - start), job.matrix.output);
}
