/* What the two ways of resizing an image share. */
#ifndef PG_RESIZE_H
#define PG_RESIZE_H

#include "base.h"

typedef struct {
    pg_size batches, input_height, input_width, height, width, pixel_bytes;
} pg_resize_sizes;

PG_INLINE const int8_t *pg_input_row(const void *input, const pg_resize_sizes *sizes, int32_t batch,
                                     int32_t y)
{
    const int32_t row = batch * sizes->input_height + y;
    return (const int8_t *)input + row * sizes->input_width * sizes->pixel_bytes;
}

#endif /* PG_RESIZE_H */
