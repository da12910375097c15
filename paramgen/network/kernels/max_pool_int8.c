/* The maximum under a window, for four or more int8 channels. It takes four at a time, and the last
 * four may repeat some. The output may overlap the input that lies before the window. */
#include "quick.h"
#include "window.h"

typedef struct {
    pg_place input, output;
    pg_place range; /* a pg_range, whose zero point the elements already have */
    pg_window window;
} pg_max_pool_int8_layer;

#if PG_ARM_DSP
typedef int32_t pg_maxima; /* four bytes */

PG_INLINE void pg_raise_maxima(pg_maxima *maxima, const int8_t *inputs)
{
    int32_t difference;
    __asm__("ssub8 %1, %0, %2\n sel %0, %0, %2"
            : "+r"(*maxima), "=&r"(difference) : "r"(pg_four_bytes(inputs, 0)) : "cc");
}

PG_INLINE pg_maxima pg_least_maxima(int8_t least)
{
    return (int32_t)((uint8_t)least * 0x01010101u);
}

PG_INLINE void pg_store_maxima(int8_t *output, pg_maxima maxima)
{
    __builtin_memcpy(output, &maxima, 4);
}
#else
typedef pg_lanes pg_maxima;

PG_INLINE void pg_raise_maxima(pg_maxima *maxima, const int8_t *inputs)
{
    PG_UNROLLED for (int i = 0; i < 4; i++) maxima->lane[i] = pg_max(maxima->lane[i], inputs[i]);
}

PG_INLINE pg_maxima pg_least_maxima(int8_t least)
{
    const pg_maxima maxima = {{least, least, least, least}};
    return maxima;
}

PG_INLINE void pg_store_maxima(int8_t *output, pg_maxima maxima)
{
    PG_UNROLLED for (int i = 0; i < 4; i++) output[i] = (int8_t)maxima.lane[i];
}
#endif

/* The window has `height` rows of `run` bytes. */
PG_LOOP void pg_pool_pixel(int8_t *output, const int8_t *corner, int32_t channels, int32_t run,
                           int32_t height, int32_t row_step, int8_t least)
{
    for (int32_t next = 0; next < channels; next += 4) {
        const int32_t first = pg_min(next, channels - 4);
        pg_maxima maxima = pg_least_maxima(least);
        for (int32_t start = first, rows = height; rows > 0; rows--, start += row_step) {
            int32_t at = start;
            do {
                pg_raise_maxima(&maxima, corner + at);
                at += channels;
                PG_PIN(at);
            } while (at != start + run);
        }
        pg_store_maxima(output + first, maxima);
    }
}

PG_KERNEL void pg_max_pool_int8(const pg_max_pool_int8_layer *layer, pg_memory memory)
{
    const pg_window *window = &layer->window;
    const pg_range *range = (const pg_range *)pg_read(memory, layer->range);
    const int32_t channels = window->channels, row_step = pg_pixel(window, 0, 1, 0);
    const int8_t *input = (const int8_t *)pg_read(memory, layer->input);
    int8_t *const start = (int8_t *)pg_write(memory, layer->output), *output = start;

    for (int32_t batch = 0; batch < window->batches; batch++)
    for (int32_t out_y = 0; out_y < window->y.output; out_y++) {
        const int32_t y = pg_tap(&window->y, out_y, 0), top = pg_max(y, 0);
        const int32_t height = pg_min(y + window->y.taps, window->y.input) - top;
        for (int32_t out_x = 0; out_x < window->x.output; out_x++, output += channels) {
            const int32_t x = pg_tap(&window->x, out_x, 0), left = pg_max(x, 0);
            const int32_t width = pg_min(x + window->x.taps, window->x.input) - left;
            const int32_t rows = width > 0 ? height : 0;
            pg_pool_pixel(output, rows > 0 ? input + pg_pixel(window, batch, top, left) : input,
                          channels, width * channels, rows, row_step, (int8_t)range->least);
        }
    }
    if (range->most < INT8_MAX) {
        pg_clamp_all(start, (int32_t)(output - start), range->least, range->most);
    }
}
