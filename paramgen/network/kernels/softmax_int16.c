/* Softmax for int16, by interpolating in two tables of 513 samples. */
#include "exponentials.h"

typedef struct {
    pg_place input, output;
    pg_place exponentials; /* exp(x) from -10 to 0 */
    pg_place reciprocals;  /* 1 / (1 + x) from 0 to 1 */
    pg_place factor;       /* brings a difference to the scale of the first table */
    pg_size rows, depth;
} pg_softmax_int16_layer;

/* The table spans the range of int16. */
PG_HELPER int16_t pg_interpolate(const int16_t *table, int32_t x)
{
    const int32_t place = pg_clamp(x, INT16_MIN, INT16_MAX) + 32768;
    const int16_t *sample = table + (place >> 7);
    return (int16_t)(sample[0] + (((sample[1] - sample[0]) * (place & 127) + 64) >> 7));
}

PG_KERNEL void pg_softmax_int16(const pg_softmax_int16_layer *layer, pg_memory memory)
{
    const int32_t depth = layer->depth;
    const pg_factor *factor = (const pg_factor *)pg_read(memory, layer->factor);
    const int16_t *exponentials = (const int16_t *)pg_read(memory, layer->exponentials);
    const int16_t *reciprocals = (const int16_t *)pg_read(memory, layer->reciprocals);
    const int16_t *input = (const int16_t *)pg_read(memory, layer->input);
    int16_t *output = (int16_t *)pg_write(memory, layer->output);

    for (int32_t row = 0; row < layer->rows; row++, input += depth, output += depth) {
        const int32_t most = pg_row_maximum(input, depth, PG_INT16);
        uint32_t sum = 0;
        int32_t reciprocal;
        int zeros;
        for (int32_t i = 0; i < depth; i++) {
            const int32_t x = pg_plus(pg_scale_by(input[i] - most, factor), INT16_MAX);
            output[i] = pg_interpolate(exponentials, x);
            sum += (uint16_t)output[i];
        }
        /* The sum is brought between 1 and 2, with 16 fraction bits. */
        zeros = pg_min(pg_leading_zeros(sum), 30);
        sum = ((sum << zeros >> 14) + 1) >> 1;
        reciprocal = pg_interpolate(reciprocals, (int32_t)sum - 65536 - 32768);
        for (int32_t i = 0; i < depth; i++) {
            const int32_t share = (((output[i] * reciprocal) >> (30 - zeros)) + 1) >> 1;
            output[i] = (int16_t)pg_clamp(share, 0, INT16_MAX);
        }
    }
}
