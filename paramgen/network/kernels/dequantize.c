/* From integers to float32. */
#include "fixed_point.h"

typedef struct {
    pg_place input, output, quantization;
    pg_size count;
} pg_dequantize_layer;

PG_KERNEL void pg_dequantize(const pg_dequantize_layer *layer, pg_memory memory, pg_type type)
{
    const pg_quantization *stored = (const pg_quantization *)pg_read(memory, layer->quantization);
    const float scale = pg_float_from_bits(stored->scale_bits);
    const void *input = pg_read(memory, layer->input);
    float *output = (float *)pg_write(memory, layer->output);

    for (int32_t i = 0; i < layer->count; i++) {
        output[i] = scale * (float)pg_minus(pg_load(input, i, type), stored->zero_point);
    }
}
