/* An SVDF for float32: each filter takes one feature from the input, and weighs its history. */
#include "float_multiply.h"

typedef struct {
    pg_place input, output;
    pg_place history;      /* in the state: batches x filters x length, with the newest last */
    pg_place newest;       /* scratch for one feature of each filter */
    pg_place time_weights; /* filters x length */
    pg_place biases;
    pg_float_matrix features;
    pg_size batches, length;
    pg_size rank; /* the filters that are summed into each output */
} pg_svdf_float_layer;

PG_KERNEL void pg_svdf_float(const pg_svdf_float_layer *layer, pg_memory memory, int form)
{
    const float *input = (const float *)pg_read(memory, layer->input);
    const float *biases = (const float *)pg_read(memory, layer->biases);
    float *output = (float *)pg_write(memory, layer->output);
    float *history = (float *)pg_write(memory, layer->history);
    float *newest = (float *)pg_write(memory, layer->newest);

    for (int32_t batch = 0; batch < layer->batches; batch++, input += layer->features.depth) {
        const void *weights = pg_read(memory, layer->time_weights);
        pg_float_vectors(&layer->features, memory, 1, input, newest, form);
        for (int32_t unit = 0, filter = 0, at = 0; filter < layer->features.rows; unit++) {
            float sum = biases[unit];
            for (int32_t part = 0; part < layer->rank; part++, filter++)
            for (int32_t left = layer->length; left > 0; left--, history++) {
                *history = left > 1 ? history[1] : newest[filter];
                sum = pg_multiply_add(sum, *history, pg_real_weight(weights, at++, form));
            }
            *output++ = sum;
        }
    }
}
