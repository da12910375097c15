/* A function of each float32 element. It may work in place. */
#include "float_functions.h"

typedef struct {
    pg_place input, output;
    pg_place parameters; /* alpha and beta */
    pg_size count;
} pg_function_float_layer;

PG_KERNEL void pg_function_float(const pg_function_float_layer *layer, pg_memory memory,
                                 pg_function *function)
{
    const float *parameters = (const float *)pg_read(memory, layer->parameters);
    const float alpha = parameters[0], beta = parameters[1];
    const float *input = (const float *)pg_read(memory, layer->input);
    float *output = (float *)pg_write(memory, layer->output);

    for (int32_t left = layer->count; left > 0; left--) *output++ = function(*input++, alpha, beta);
}
