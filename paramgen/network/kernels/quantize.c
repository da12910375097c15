/* From float32 to integers, with halves rounded away from zero. NaN becomes the least integer.
 * An 8-bit output may take the place of the input. */
#include "fixed_point.h"

typedef struct {
    pg_place input, output, quantization;
    pg_size count;
} pg_quantize_layer;

PG_KERNEL void pg_quantize(const pg_quantize_layer *layer, pg_memory memory, pg_type type)
{
    const pg_quantization *stored = (const pg_quantization *)pg_read(memory, layer->quantization);
    const float scale = pg_float_from_bits(stored->scale_bits), limit = 1e6f;
    const int32_t least = type == PG_INT16 ? INT16_MIN : type == PG_INT8 ? INT8_MIN : 0;
    const int32_t most = type == PG_INT16 ? INT16_MAX : least + 255;
    const float *input = (const float *)pg_read(memory, layer->input);
    void *output = pg_write(memory, layer->output);

    for (int32_t i = 0; i < layer->count; i++) {
        const float exact = input[i] / scale;
        const float steps = exact > limit ? limit : exact > -limit ? exact : -limit;
        const int32_t halves = (int32_t)(steps + steps);
        const int32_t rounded = halves - halves / 2;
        pg_store(output, i, type, pg_clamp(pg_plus(rounded, stored->zero_point), least, most));
    }
}
