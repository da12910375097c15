/* A strided copy of bytes. It slices, joins, transposes and pads, and with a step of 0 it fills. */
#include "walk.h"

typedef struct {
    pg_place input, output;
    pg_walk bytes;
} pg_copy_layer;

PG_KERNEL void pg_copy(const pg_copy_layer *layer, pg_memory memory)
{
    const pg_axis *row = layer->bytes.axes;
    const int32_t count = row->count, from_step = row->first, to_step = row->second;
    const unsigned char *input = (const unsigned char *)pg_read(memory, layer->input);
    unsigned char *output = (unsigned char *)pg_write(memory, layer->output);
    pg_cursor at;

    pg_first_row(&layer->bytes, &at);
    do {
        const unsigned char *from = input + at.first;
        unsigned char *to = output + at.second;
        for (int32_t i = 0; i < count; i++) to[i * to_step] = from[i * from_step];
    } while (pg_next_row(&layer->bytes, &at));
}
