/* Takes slices along one axis, of any element type. A negative index counts from the end, and one
 * that is out of range takes the nearest slice. */
#include "base.h"

typedef struct {
    pg_place input, indices, output;
    pg_size outer, choices, count; /* the elements before the axis, along it, and in `indices` */
    pg_size slice_bytes;
} pg_take_layer;

PG_KERNEL void pg_take(const pg_take_layer *layer, pg_memory memory, pg_type type)
{
    const int32_t bytes = layer->slice_bytes, choices = layer->choices;
    const void *indices = pg_read(memory, layer->indices);
    const unsigned char *input = (const unsigned char *)pg_read(memory, layer->input);
    unsigned char *output = (unsigned char *)pg_write(memory, layer->output);

    for (int32_t outer = 0; outer < layer->outer; outer++, input += choices * bytes)
    for (int32_t at = 0; at < layer->count; at++) {
        int64_t index =
            type == PG_INT64 ? ((const int64_t *)indices)[at] : pg_load(indices, at, type);
        const unsigned char *slice;
        if (index < 0) index += choices;
        slice = input + (index < 0 ? 0 : index < choices ? (int32_t)index : choices - 1) * bytes;
        for (int32_t i = 0; i < bytes; i++) *output++ = slice[i];
    }
}
