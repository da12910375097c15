/* Reduces a float32 tensor over any axes. A mean is a sum with a divisor. */
#include "float_pairs.h"

typedef struct {
    pg_place input, output;
    pg_place numbers; /* the result of no terms, and the divisor */
    pg_walk outputs;  /* leads to the first term of each output */
    pg_walk terms;
} pg_reduce_float_layer;

/* Terms are folded in short pieces, and the pieces by `join`, which keeps a long sum precise. */
PG_HELPER float pg_fold_terms(const pg_walk *terms, const float *input, float start, pg_fold *fold,
                              pg_fold *join)
{
    const int32_t count = terms->axes->count, step = terms->axes->first, most = 256;
    float result = start;
    pg_cursor at;

    pg_first_row(terms, &at);
    do {
        for (int32_t i = 0; i < count; i += most) {
            const float *first = input + at.first + i * step;
            const float piece = fold(start, first, pg_min(count - i, most), step);
            result = join(result, &piece, 1, 0);
        }
    } while (pg_next_row(terms, &at));
    return result;
}

PG_KERNEL void pg_reduce_float(const pg_reduce_float_layer *layer, pg_memory memory, pg_fold *fold,
                               pg_fold *join)
{
    const float *numbers = (const float *)pg_read(memory, layer->numbers);
    const pg_axis *row = layer->outputs.axes;
    const float *input = (const float *)pg_read(memory, layer->input);
    float *output = (float *)pg_write(memory, layer->output);
    pg_cursor at;

    pg_first_row(&layer->outputs, &at);
    do {
        for (int32_t i = 0; i < row->count; i++) {
            const float *first = input + at.first + i * row->first;
            *output++ = pg_fold_terms(&layer->terms, first, numbers[0], fold, join) / numbers[1];
        }
    } while (pg_next_row(&layer->outputs, &at));
}
