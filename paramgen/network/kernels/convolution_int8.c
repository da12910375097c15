/* An int8 convolution, or one group of it. The windows of four pixels are the columns of a panel.
 * The output may overlap the input that lies before those windows. */
#include "bytes.h"
#include "microkernels.h"
#include "window.h"

typedef struct {
    pg_place input, output;
    pg_place panel; /* scratch */
    pg_place edges; /* scratch for a run of each column */
    pg_matrix matrix;
    pg_window window;
    pg_size channels;    /* those of each pixel that the filters see */
    pg_size run;         /* the terms in a row of the window, with any that have no weight */
    pg_size output_step; /* the channels of all groups */
    /* These are corners of windows, in the input. */
    pg_size last_y, last_x;
    pg_size last_whole;                 /* the last x from which a run can be read as it lies */
    pg_size last_inner_y, last_inner_x; /* of a window that needs no padding */
} pg_convolution_int8_layer;

/* Where a window starts. x and y may lie in the padding. */
typedef struct { const int8_t *image; int32_t y, x; } pg_corner;

/* Moves on by some pixels, which must not lead past the first of the next row. */
PG_INLINE void pg_advance(const pg_convolution_int8_layer *layer, pg_corner *corner, int32_t pixels)
{
    const pg_window *window = &layer->window;
    if ((corner->x += pixels * window->x.stride) <= layer->last_x) return;
    corner->x = -window->x.padding;
    if ((corner->y += window->y.stride) <= layer->last_y) return;
    corner->y = -window->y.padding;
    corner->image += pg_pixel(window, 1, 0, 0);
}

/* Puts together a run that reaches into the padding, or whose taps lie apart. */
PG_LOOP void pg_gather_run(const pg_convolution_int8_layer *layer, int8_t *run, const int8_t *row,
                           int32_t x, int32_t zero)
{
    const pg_slide *across = &layer->window.x;
    const int32_t channels = layer->channels, step = layer->window.channels;
    pg_fill_bytes(run, zero, layer->run);
    if (!row) return;
    if (across->dilation == 1 && channels == step) {
        const int32_t first = pg_max(x, 0), count = pg_min(x + across->taps, across->input) - first;
        if (count > 0) pg_copy_bytes(run + (first - x) * step, row + first * step, count * step);
        return;
    }
    for (int32_t tap = 0; tap < across->taps; tap++, x += across->dilation) {
        if (pg_is_inside(across, x)) pg_copy_bytes(run + tap * channels, row + x * step, channels);
    }
}

/* Loads the windows of any four pixels, and moves `next` past them. Columns beyond the last pixel
 * repeat it, and their sums are dropped. */
PG_LOOP void pg_load_any(const pg_convolution_int8_layer *layer, pg_corner *next, int32_t left,
                         void *panel, int8_t *edges, int32_t zero)
{
    const pg_window *window = &layer->window;
    const int32_t run = layer->run, row_step = window->x.input * window->channels;
    const int8_t *runs[PG_COLUMNS];
    pg_corner corners[PG_COLUMNS];

    for (int c = 0; c < PG_COLUMNS; c++) {
        corners[c].image = next->image, corners[c].y = next->y, corners[c].x = next->x;
        if (c + 1 < left) pg_advance(layer, next, 1);
    }
    for (int32_t tap = 0; tap < window->y.taps; tap++) {
        for (int c = 0; c < PG_COLUMNS; c++) {
            const int32_t y = corners[c].y + tap * window->y.dilation, x = corners[c].x;
            const int8_t *row = pg_is_inside(&window->y, y) ? corners[c].image + y * row_step : 0;
            if (row && x >= 0 && x <= layer->last_whole) {
                runs[c] = row + x * window->channels;
            } else {
                runs[c] = edges + c * run;
                pg_gather_run(layer, edges + c * run, row, x, zero);
            }
        }
        pg_load_panel(panel, tap * run, runs, run, layer->matrix.depth);
    }
}

/* The same for four neighbours that lie clear of the padding. Returns 0 if these do not. */
PG_INLINE int pg_load_inner(const pg_convolution_int8_layer *layer, pg_corner *next, void *panel)
{
    const pg_window *window = &layer->window;
    const int32_t x = next->x, last_x = x + (PG_COLUMNS - 1) * window->x.stride;
    const int32_t step = window->x.stride * window->channels;
    int32_t y = next->y;
    if ((x | y) < 0 || y > layer->last_inner_y || last_x > layer->last_inner_x) return 0;
    for (int32_t tap = 0; tap < window->y.taps; tap++, y += window->y.dilation) {
        const int8_t *first = next->image + pg_pixel(window, 0, y, x);
        const int8_t *runs[PG_COLUMNS] = {first, first + step, first + 2 * step, first + 3 * step};
        pg_load_panel(panel, tap * layer->run, runs, layer->run, layer->matrix.depth);
    }
    pg_advance(layer, next, PG_COLUMNS);
    return 1;
}

/* pg_finish_column for four columns, which share each row's factor. Returns the rows done. */
PG_INLINE int32_t pg_finish_rows(const pg_weights *matrix, int32_t first, int32_t count,
                                 const int32_t *sums, int8_t *output, int32_t step, int is_signed)
{
    const pg_limits limits = pg_limits_of(matrix->output);
    const int32_t *doubled = matrix->doubled + first;
    const int32_t done = PG_HELIUM ? count & ~3 : count, *end = sums + done;
    const int8_t *halvings = matrix->halvings + first;
    int32_t far = 3 * step;
    PG_PIN(far);
    for (output += first; sums != end;) {
#if PG_HELIUM
        const pg_lanes multipliers = pg_plain_multipliers(doubled);
        const pg_lanes shifts = pg_plain_shifts(halvings);
        PG_UNROLLED for (int c = 0; c < PG_COLUMNS; c++) {
            const pg_lanes lanes = pg_load_lanes(sums + c * PG_TILE_ROWS);
            pg_store_lanes(output + c * step, pg_scale_lanes(lanes, multipliers, shifts), limits);
        }
        (void)is_signed;
        doubled += 4, halvings += 4, sums += 4, output += 4;
#else
        const int32_t factor = *doubled++, shift = (uint8_t)*halvings++;
        output[far] = pg_quick_int8(sums[3 * PG_TILE_ROWS], factor, shift, limits, is_signed);
        PG_PIN(output);
        output[2 * step] = pg_quick_int8(sums[2 * PG_TILE_ROWS], factor, shift, limits, is_signed);
        PG_PIN(output);
        output[step] = pg_quick_int8(sums[PG_TILE_ROWS], factor, shift, limits, is_signed);
        *output++ = pg_quick_int8(*sums++, factor, shift, limits, is_signed);
#endif
        PG_PIN(output);
    }
    return done;
}

PG_LOOP int32_t pg_finish_tile(const pg_weights *matrix, int32_t first, int32_t count,
                               const int32_t *sums, int8_t *output, int32_t step)
{
    if (!PG_HELIUM && matrix->output->least >= matrix->output->zero) {
        return pg_finish_rows(matrix, first, count, sums, output, step, 0);
    }
    return pg_finish_rows(matrix, first, count, sums, output, step, 1);
}

PG_INLINE void pg_multiply_panel(const pg_weights *matrix, int32_t rows, const void *panel,
                                 int32_t columns, int8_t *output, int32_t step)
{
    const int is_quick = matrix->is_quick && columns == PG_COLUMNS;
    int32_t sums[PG_COLUMNS * PG_TILE_ROWS];
    for (int32_t first = 0; first < rows; first += PG_TILE_ROWS) {
        const int32_t count = pg_min(rows - first, PG_TILE_ROWS);
        int32_t done;
        pg_sum_tile(sums, matrix->weights + first * matrix->depth,
                    (const int32_t *)matrix->biases + first, count, panel, matrix->depth, columns);
        done = is_quick ? pg_finish_tile(matrix, first, count, sums, output, step) : 0;
        for (int32_t c = 0; done < count && c < columns; c++) {
            pg_finish_column(matrix, first + done, count - done, sums + c * PG_TILE_ROWS + done,
                             output + c * step + first + done, PG_INT8);
        }
    }
    for (int32_t c = 0; pg_must_narrow(matrix->output) && c < columns; c++) {
        pg_narrow(output + c * step, rows, matrix->output);
    }
}

PG_KERNEL void pg_convolution_int8(const pg_convolution_int8_layer *layer, pg_memory memory)
{
    const pg_window *window = &layer->window;
    const int32_t pixels = window->batches * window->y.output * window->x.output;
    int8_t *output = (int8_t *)pg_write(memory, layer->output);
    int8_t *edges = (int8_t *)pg_write(memory, layer->edges);
    void *panel = pg_write(memory, layer->panel);
    pg_corner next;
    pg_weights matrix;
    pg_find_weights(&matrix, &layer->matrix, memory);
    next.image = (const int8_t *)pg_read(memory, layer->input);
    next.y = -window->y.padding;
    next.x = -window->x.padding;

    for (int32_t pixel = 0; pixel < pixels; pixel += PG_COLUMNS) {
        if (!pg_load_inner(layer, &next, panel)) {
            pg_load_any(layer, &next, pixels - pixel, panel, edges, matrix.input_zero);
        }
        pg_multiply_panel(&matrix, layer->matrix.rows, panel, pg_min(pixels - pixel, PG_COLUMNS),
                          output + pixel * layer->output_step, layer->output_step);
    }
}
