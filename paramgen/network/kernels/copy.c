/* A strided copy of bytes. It slices, joins, transposes and pads, and with a step of 0 it fills.
 * One run of bytes may overlap its copy, if the copy starts no later. */
#include "bytes.h"
#include "walk.h"

typedef struct {
    pg_place input, output;
    pg_walk bytes;
} pg_copy_layer;

PG_KERNEL void pg_copy(const pg_copy_layer *layer, pg_memory memory)
{
    const pg_axis *row = layer->bytes.axes;
    const int32_t count = row->count, from_step = row->first, to_step = row->second;
    const int8_t *input = (const int8_t *)pg_read(memory, layer->input);
    int8_t *output = (int8_t *)pg_write(memory, layer->output);
    pg_cursor at;

    pg_first_row(&layer->bytes, &at);
    do {
        const int8_t *from = input + at.first;
        int8_t *to = output + at.second;
        if (to_step == 1 && from_step == 1 && count > 4) pg_copy_bytes(to, from, count);
        else if (to_step == 1 && from_step == 0) pg_fill_bytes(to, *from, count);
        else for (int32_t i = 0; i < count; i++) to[i * to_step] = from[i * from_step];
    } while (pg_next_row(&layer->bytes, &at));
}
