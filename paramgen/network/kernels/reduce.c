/* The sum, the maximum or the minimum over any axes. A mean is a sum with a smaller factor. */
#include "fixed_point.h"
#include "walk.h"

typedef struct {
    pg_place input, output, numbers;
    pg_walk outputs; /* leads to the first term of each output */
    pg_walk terms;
} pg_reduce_layer;

typedef struct {
    int32_t input_zero;
    pg_factor factor;
    pg_range output;
} pg_reduce_numbers;

PG_HELPER int32_t pg_reduce_terms(const pg_walk *terms, const void *input, int32_t start,
                                  int32_t zero, pg_operation operation, pg_type type)
{
    const pg_axis *row = terms->axes;
    int32_t result = operation == PG_ADD ? 0 : operation == PG_MAXIMUM ? INT32_MIN : INT32_MAX;
    pg_cursor at;

    pg_first_row(terms, &at);
    do {
        for (int32_t i = 0; i < row->count; i++) {
            const int32_t index = start + at.first + i * row->first;
            const int32_t x = pg_minus(pg_load(input, index, type), zero);
            if (operation == PG_ADD) result = pg_plus(result, x);
            else result = operation == PG_MAXIMUM ? pg_max(result, x) : pg_min(result, x);
        }
    } while (pg_next_row(terms, &at));
    return result;
}

PG_KERNEL void pg_reduce(const pg_reduce_layer *layer, pg_memory memory, pg_operation operation,
                         pg_type type)
{
    const pg_reduce_numbers *numbers = (const pg_reduce_numbers *)pg_read(memory, layer->numbers);
    const pg_axis *row = layer->outputs.axes;
    const void *input = pg_read(memory, layer->input);
    void *output = pg_write(memory, layer->output);
    int32_t written = 0;
    pg_cursor at;

    pg_first_row(&layer->outputs, &at);
    do {
        for (int32_t i = 0; i < row->count; i++) {
            int32_t result = pg_reduce_terms(&layer->terms, input, at.first + i * row->first,
                                             numbers->input_zero, operation, type);
            result = pg_scale_by(result, &numbers->factor);
            pg_store(output, written++, type, pg_to_range(result, &numbers->output));
        }
    } while (pg_next_row(&layer->outputs, &at));
}
