/* The index of the first maximum or minimum along one axis. */
#include "base.h"

typedef struct {
    pg_place input, output;
    pg_size outer, count, inner; /* the elements before, along and after the axis */
} pg_position_layer;

PG_INLINE int pg_is_less(const void *array, int32_t a, int32_t b, pg_type type)
{
    if (type == PG_FLOAT32) return ((const float *)array)[a] < ((const float *)array)[b];
    return pg_load(array, a, type) < pg_load(array, b, type);
}

PG_KERNEL void pg_position(const pg_position_layer *layer, pg_memory memory, pg_operation operation,
                           pg_type type, pg_type index_type)
{
    const void *input = pg_read(memory, layer->input);
    void *output = pg_write(memory, layer->output);
    int32_t written = 0;

    for (int32_t outer = 0; outer < layer->outer; outer++)
    for (int32_t inner = 0; inner < layer->inner; inner++, written++) {
        const int32_t start = outer * layer->count * layer->inner + inner;
        int32_t best = 0;
        for (int32_t i = 1; i < layer->count; i++) {
            const int32_t held = start + best * layer->inner, next = start + i * layer->inner;
            if (operation == PG_MAXIMUM ? pg_is_less(input, held, next, type)
                                        : pg_is_less(input, next, held, type)) best = i;
        }
        if (index_type == PG_INT64) ((int64_t *)output)[written] = best;
        else ((int32_t *)output)[written] = best;
    }
}
