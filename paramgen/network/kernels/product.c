/* The products of two batches of matrices, both of which may be activations. */
#include "fixed_point.h"
#include "walk.h"

typedef struct {
    pg_place first, second, output, numbers;
    pg_walk outputs; /* leads to the first term of each output */
    pg_axis terms;
} pg_product_layer;

typedef struct {
    int32_t first_zero, second_zero;
    pg_factor factor;
    pg_range output;
} pg_product_numbers;

PG_KERNEL void pg_product(const pg_product_layer *layer, pg_memory memory, pg_type type)
{
    const pg_product_numbers *numbers = (const pg_product_numbers *)pg_read(memory, layer->numbers);
    const pg_axis *row = layer->outputs.axes, *terms = &layer->terms;
    const void *first = pg_read(memory, layer->first), *second = pg_read(memory, layer->second);
    void *output = pg_write(memory, layer->output);
    int32_t written = 0;
    pg_cursor at;

    pg_first_row(&layer->outputs, &at);
    do {
        for (int32_t i = 0; i < row->count; i++) {
            const int32_t left = at.first + i * row->first, right = at.second + i * row->second;
            uint64_t sum = 0;
            int32_t scaled;
            for (int32_t k = 0; k < terms->count; k++) {
                const int32_t a = pg_load(first, left + k * terms->first, type);
                const int32_t b = pg_load(second, right + k * terms->second, type);
                sum += (uint64_t)(int64_t)pg_times(pg_minus(a, numbers->first_zero),
                                                   pg_minus(b, numbers->second_zero));
            }
            if (type == PG_INT8) scaled = pg_scale_by((int32_t)sum, &numbers->factor);
            else scaled = pg_scale_wide(sum, numbers->factor.multiplier, numbers->factor.shift);
            pg_store(output, written++, type, pg_to_range(scaled, &numbers->output));
        }
    } while (pg_next_row(&layer->outputs, &at));
}
