/* Moves a layer's input within the arena, to where the layer's output can grow over it. */
#include "bytes.h"

typedef struct {
    pg_place input, output; /* They may overlap. */
    pg_size bursts;         /* The size is this many times 32 bytes, */
    pg_size rest;           /* and these. */
} pg_relocate_layer;

PG_KERNEL void pg_relocate(const pg_relocate_layer *layer, pg_memory memory)
{
    const int8_t *input = (const int8_t *)pg_read(memory, layer->input);
    int8_t *output = (int8_t *)pg_write(memory, layer->output);
    const int32_t count = 32 * layer->bursts + layer->rest;
    const int8_t *from = input + count;
    int8_t *to = output + count;

    if (output < input) pg_copy_bytes(output, input, count);
    if (output <= input) return;
    while (from != input + 32 * layer->bursts) *--to = *--from;
    while (from != input) pg_copy_burst(to -= PG_BURST, from -= PG_BURST, -1);
}
