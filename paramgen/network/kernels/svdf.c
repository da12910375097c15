/* An SVDF: each filter takes one feature from the input, and weighs that feature's history. */
#include "column.h"

typedef struct {
    pg_place input, output;
    pg_place history;      /* in the state: batches x filters x length, with the newest last */
    pg_place newest;       /* scratch for one feature of each filter */
    pg_place time_weights; /* filters x length, of the history's type */
    pg_place biases, numbers;
    pg_matrix features;
    pg_size batches, length;
    pg_size rank; /* the filters that are summed into each output */
} pg_svdf_layer;

typedef struct {
    int32_t history_zero;
    pg_factor factor;
    pg_range output;
} pg_svdf_numbers;

PG_KERNEL void pg_svdf(const pg_svdf_layer *layer, pg_memory memory, int form)
{
    const pg_svdf_numbers *numbers = (const pg_svdf_numbers *)pg_read(memory, layer->numbers);
    const pg_type type = pg_output_type(form);
    const int32_t filters = layer->features.rows, length = layer->length;
    const int32_t zero = (int16_t)numbers->history_zero;
    const int8_t *input = (const int8_t *)pg_read(memory, layer->input);
    const void *weights = pg_read(memory, layer->time_weights);
    const int32_t *biases = (const int32_t *)pg_read(memory, layer->biases);
    int8_t *output = (int8_t *)pg_write(memory, layer->output);
    void *history = pg_write(memory, layer->history), *newest = pg_write(memory, layer->newest);
    int32_t at = 0;
    pg_weights features;
    pg_find_weights(&features, &layer->features, memory);

    for (int32_t batch = 0; batch < layer->batches; batch++, input += layer->features.depth) {
        pg_multiply_column(&features, filters, input, newest, form);
        for (int32_t unit = 0, filter = 0; filter < filters; unit++) {
            int32_t sum = biases[unit];
            for (int32_t part = 0; part < layer->rank; part++, filter++, at += length) {
                const int32_t last = length - 1, row = filter * length;
                for (int32_t age = 0; age < last; age++) {
                    const int32_t feature = pg_load(history, at + age + 1, type);
                    pg_store(history, at + age, type, feature);
                    sum = pg_plus(sum, pg_times(pg_load(weights, row + age, type), feature - zero));
                }
                pg_store(history, at + last, type, pg_load(newest, filter, type) + zero);
                sum = pg_plus(sum, pg_times(pg_load(weights, row + last, type),
                                            pg_load(history, at + last, type) - zero));
            }
            *output++ = (int8_t)pg_to_range(pg_scale_by(sum, &numbers->factor), &numbers->output);
        }
    }
}
