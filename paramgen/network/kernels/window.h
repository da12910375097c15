/* A window that slides over images, which are batch, height, width, channels. */
#ifndef PG_WINDOW_H
#define PG_WINDOW_H

#include "base.h"

/* Along the height or the width: the sizes of the input, the output and the window, and how the
 * window moves. `padding` is what lies before the input's first element. */
typedef struct { pg_size input, output, taps, stride, dilation, padding; } pg_slide;

typedef struct {
    pg_size batches, channels; /* of the input */
    pg_slide y, x;
} pg_window;

/* The input's index under one tap of the window for one output. It may lie in the padding. */
PG_INLINE int32_t pg_tap(const pg_slide *slide, int32_t output, int32_t tap)
{
    return output * slide->stride - slide->padding + tap * slide->dilation;
}

PG_INLINE int pg_is_inside(const pg_slide *slide, int32_t index)
{
    return index >= 0 && index < slide->input;
}

/* The index of a pixel's first channel in the input. */
PG_INLINE int32_t pg_pixel(const pg_window *window, int32_t batch, int32_t y, int32_t x)
{
    return ((batch * window->y.input + y) * window->x.input + x) * window->channels;
}

/* The taps that fall inside the input. */
typedef struct { int32_t first, end; } pg_taps;

PG_HELPER pg_taps pg_taps_inside(const pg_slide *slide, int32_t output)
{
    pg_taps taps = {0, slide->taps};
    while (taps.first < taps.end && pg_tap(slide, output, taps.first) < 0) taps.first++;
    while (taps.first < taps.end && pg_tap(slide, output, taps.end - 1) >= slide->input) taps.end--;
    return taps;
}

#endif /* PG_WINDOW_H */
