/* The logistic function for float32. */
#include "float_math.h"

typedef struct {
    pg_place input, output, tables;
    pg_size count;
} pg_logistic_float_layer;

PG_KERNEL void pg_logistic_float(const pg_logistic_float_layer *layer, pg_memory memory)
{
    const pg_float_tables *tables = (const pg_float_tables *)pg_read(memory, layer->tables);
    const float *input = (const float *)pg_read(memory, layer->input);
    float *output = (float *)pg_write(memory, layer->output);

    for (int32_t i = 0; i < layer->count; i++) {
        const float x = input[i];
        if (x > 16.619047f) output[i] = 1;
        else output[i] = x < -9 ? pg_exp(tables, x) : 1 / (1 + pg_exp(tables, -x));
    }
}
