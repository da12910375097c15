/* Combines two tensors element by element. A step of 0 broadcasts an operand. The output may be in
 * the place of one that is not broadcast. */
#include "fixed_point.h"
#include "walk.h"

typedef struct {
    pg_place first, second, output, numbers;
    pg_walk elements;
} pg_binary_layer;

typedef struct {
    int32_t first_zero, second_zero;
    pg_factor first, second, last; /* for each operand, and for their combination */
    pg_range output;
} pg_binary_numbers;

PG_INLINE int32_t pg_combine(int32_t a, int32_t b, const pg_binary_numbers *numbers,
                             pg_operation operation, pg_type type)
{
    int32_t combined;
    if (operation == PG_MAXIMUM) return pg_max(a, b);
    if (operation == PG_MINIMUM) return pg_min(a, b);
    a = pg_minus(a, numbers->first_zero);
    b = pg_minus(b, numbers->second_zero);
    if (operation == PG_PRELU && a >= 0) {
        return pg_to_range(pg_scale_by(a, &numbers->first), &numbers->output);
    }
    if (operation == PG_MUL || operation == PG_PRELU) {
        combined = pg_times(a, b);
    } else {
        /* Both operands are raised, so that bringing them to one scale loses little. */
        const int is_squared = operation == PG_SQUARED_DIFFERENCE;
        const int headroom = type == PG_INT8 ? (is_squared ? 7 : 20) : (is_squared ? 0 : 15);
        a = pg_scale_by(pg_times(a, 1 << headroom), &numbers->first);
        b = pg_scale_by(pg_times(b, 1 << headroom), &numbers->second);
        combined = operation == PG_ADD ? pg_plus(a, b) : pg_minus(a, b);
        if (is_squared) combined = pg_times(combined, combined);
    }
    return pg_to_range(pg_scale_by(combined, &numbers->last), &numbers->output);
}

/* `type` is that of the first operand and of the output. */
PG_KERNEL void pg_binary(const pg_binary_layer *layer, pg_memory memory, pg_operation operation,
                         pg_type type, pg_type second_type)
{
    /* No store can change a copy, so these two can stay in registers. */
    const pg_binary_numbers numbers = *(const pg_binary_numbers *)pg_read(memory, layer->numbers);
    const pg_axis row = *layer->elements.axes;
    const void *first = pg_read(memory, layer->first), *second = pg_read(memory, layer->second);
    void *output = pg_write(memory, layer->output);
    int32_t written = 0;
    pg_cursor at;

    pg_first_row(&layer->elements, &at);
    do {
        for (int32_t i = 0; i < row.count; i++) {
            const int32_t a = pg_load(first, at.first + i * row.first, type);
            const int32_t b = pg_load(second, at.second + i * row.second, second_type);
            pg_store(output, written++, type, pg_combine(a, b, &numbers, operation, type));
        }
    } while (pg_next_row(&layer->elements, &at));
}
