/* LOGISTIC and TANH for int16. */
#include "curves.h"

typedef struct {
    pg_place input, output, table;
    pg_place numbers; /* a pg_curve_input */
    pg_size count;
} pg_sigmoid_layer;

PG_KERNEL void pg_sigmoid(const pg_sigmoid_layer *layer, pg_memory memory, pg_operation operation)
{
    const pg_curve_input *numbers = (const pg_curve_input *)pg_read(memory, layer->numbers);
    const uint16_t *table = (const uint16_t *)pg_read(memory, layer->table);
    const int16_t *input = (const int16_t *)pg_read(memory, layer->input);
    int16_t *output = (int16_t *)pg_write(memory, layer->output);

    for (int32_t i = 0; i < layer->count; i++) {
        const int32_t x = pg_to_curve(input[i], numbers);
        output[i] = operation == PG_TANH ? pg_tanh16(table, x) : pg_logistic16(table, x);
    }
}
