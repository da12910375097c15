/* One slope from zero up and another below it, then a clamp. That is requantisation and each kind
 * of ReLU, for types that are too wide for a table. */
#include "fixed_point.h"

typedef struct {
    pg_place input, output, numbers;
    pg_size count;
} pg_rescale_layer;

typedef struct {
    int32_t input_zero;
    pg_factor above, below;
    int32_t below_sign;
    pg_range output;
} pg_rescale_numbers;

PG_KERNEL void pg_rescale(const pg_rescale_layer *layer, pg_memory memory, pg_type from, pg_type to)
{
    const pg_rescale_numbers *numbers = (const pg_rescale_numbers *)pg_read(memory, layer->numbers);
    const void *input = pg_read(memory, layer->input);
    void *output = pg_write(memory, layer->output);

    for (int32_t i = 0; i < layer->count; i++) {
        int32_t x = pg_minus(pg_load(input, i, from), numbers->input_zero);
        if (x >= 0) x = pg_scale_by(x, &numbers->above);
        else x = pg_times(pg_scale_by(x, &numbers->below), numbers->below_sign);
        pg_store(output, i, to, pg_to_range(x, &numbers->output));
    }
}
