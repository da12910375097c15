/* Any function from 8 bits to 8 bits, as a table of 256 results. It may work in place. */
#include "base.h"

typedef struct {
    pg_place input, output, table;
    pg_size count;
} pg_lookup_layer;

PG_KERNEL void pg_lookup(const pg_lookup_layer *layer, pg_memory memory)
{
    const uint8_t *table = (const uint8_t *)pg_read(memory, layer->table);
    const uint8_t *input = (const uint8_t *)pg_read(memory, layer->input);
    uint8_t *output = (uint8_t *)pg_write(memory, layer->output);

    for (int32_t left = layer->count; left > 0; left--) *output++ = table[*input++];
}
