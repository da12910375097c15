/* Softmax, or its logarithm, in single precision. softmax_float.c is slower, and has the last bits
 * that an integer model's float32 tail needs. */
#include "float_functions.h"

typedef struct {
    pg_place input, output, beta;
    pg_size rows, depth;
} pg_shares_float_layer;

PG_KERNEL void pg_shares_float(const pg_shares_float_layer *layer, pg_memory memory,
                               pg_operation operation)
{
    const float beta = *(const float *)pg_read(memory, layer->beta);
    const int32_t depth = layer->depth;
    const float *input = (const float *)pg_read(memory, layer->input);
    float *output = (float *)pg_write(memory, layer->output);

    for (int32_t row = 0; row < layer->rows; row++, input += depth, output += depth) {
        float most = input[0], sum = 0;
        for (int32_t i = 1; i < depth; i++) most = input[i] > most ? input[i] : most;
        for (int32_t i = 0; i < depth; i++) {
            output[i] = pg_exponential((input[i] - most) * beta);
            sum += output[i];
        }
        if (operation == PG_LOG_SOFTMAX) {
            const float log_sum = pg_natural_log(sum);
            for (int32_t i = 0; i < depth; i++) output[i] = input[i] - most - log_sum;
        } else {
            const float inverse = 1 / sum;
            for (int32_t i = 0; i < depth; i++) output[i] *= inverse;
        }
    }
}
