/* Softmax from int8, to int8 or int16 elements that span 0 to 1. */
#include "exponentials.h"

typedef struct {
    pg_place input, output;
    pg_place exponentials; /* 256 in Q0 */
    pg_size rows, depth;
} pg_softmax_layer;

PG_KERNEL void pg_softmax(const pg_softmax_layer *layer, pg_memory memory, pg_type type)
{
    const int32_t depth = layer->depth, bits = type == PG_INT8 ? 8 : 16, half = 1 << (bits - 1);
    const int32_t *table = (const int32_t *)pg_read(memory, layer->exponentials);
    const int8_t *input = (const int8_t *)pg_read(memory, layer->input);
    void *output = pg_write(memory, layer->output);

    for (int32_t row = 0; row < layer->rows; row++, input += depth) {
        const int32_t most = pg_row_maximum(input, depth, PG_INT8);
        const uint32_t sum = (uint32_t)pg_sum_exponentials(input, depth, most, table);
        const int zeros = pg_leading_zeros(sum);
        const int32_t reciprocal = pg_reciprocal((int32_t)((sum << zeros) & 0x7FFFFFFFu));
        const uint32_t shift = (uint32_t)(12 - zeros + 31 - bits);
        for (int32_t i = 0; i < depth; i++) {
            const int32_t share = pg_fraction(reciprocal, table[most - input[i]]);
            const int32_t steps = shift > 31 ? 0 : pg_shift_right(share, shift);
            pg_store(output, row * depth + i, type, pg_clamp(steps, 0, 2 * half - 1) - half);
        }
    }
}
