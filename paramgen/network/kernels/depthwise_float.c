/* A depthwise convolution for float32, with one output for each input channel. */
#include "float_window.h"

typedef pg_float_window pg_depthwise_float_layer;

PG_KERNEL void pg_float_channels(const pg_float_matrix *matrix, pg_memory memory, int32_t group,
                                 const pg_float_terms *terms, const float *input, float *output,
                                 int form)
{
    enum { halves = PG_FLOAT_DEPTHWISE | PG_HALF_WEIGHTS };
    if (form) pg_float_blocks(matrix, memory, group, terms, input, output, halves);
    else pg_float_blocks(matrix, memory, group, terms, input, output, PG_FLOAT_DEPTHWISE);
}

PG_KERNEL void pg_depthwise_float(const pg_depthwise_float_layer *layer, pg_memory memory, int form)
{
    pg_float_slide(layer, memory, pg_float_channels, form, 1);
}
