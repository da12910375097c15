/* Softmax, or its logarithm, for float32. */
#include "float_math.h"

typedef struct {
    pg_place input, output, tables;
    pg_place beta; /* the bits of a float32 */
    pg_size rows, depth;
} pg_softmax_float_layer;

PG_KERNEL void pg_softmax_float(const pg_softmax_float_layer *layer, pg_memory memory,
                                pg_operation operation)
{
    const pg_float_tables *tables = (const pg_float_tables *)pg_read(memory, layer->tables);
    const float beta = pg_float_from_bits(*(const int32_t *)pg_read(memory, layer->beta));
    const int32_t depth = layer->depth;
    const float *input = (const float *)pg_read(memory, layer->input);
    float *output = (float *)pg_write(memory, layer->output);

    for (int32_t row = 0; row < layer->rows; row++, input += depth, output += depth) {
        float most = input[0], sum = 0;
        for (int32_t i = 1; i < depth; i++) most = input[i] > most ? input[i] : most;
        for (int32_t i = 0; i < depth; i++) {
            output[i] = pg_exp(tables, (input[i] - most) * beta);
            sum += output[i];
        }
        if (operation == PG_LOG_SOFTMAX) {
            const float log_sum = pg_log(tables, sum);
            for (int32_t i = 0; i < depth; i++) output[i] = input[i] - most - log_sum;
        } else {
            for (int32_t i = 0; i < depth; i++) output[i] /= sum;
        }
    }
}
