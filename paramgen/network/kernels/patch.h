/* Gathers the inputs under a window into one column. */
#ifndef PG_PATCH_H
#define PG_PATCH_H

#include "matrix.h"

/* Appends `count` elements of the input from `index`, or real zeros if `index` is negative.
 * Returns the patch's new end. */
PG_HELPER int8_t *pg_append(int8_t *patch, const void *input, int32_t index, int32_t count,
                            const pg_weights *matrix, int form)
{
    const pg_type type = pg_input_type(form);
    const int32_t zero = matrix->input_zero;
    if (index < 0) {
        for (int32_t i = 0; i < count; i++) pg_store(patch, i, type, zero);
    } else {
        for (int32_t i = 0; i < count; i++) {
            pg_store(patch, i, type, pg_load(input, index + i, type));
        }
    }
    return patch + count * pg_input_bytes(form);
}

#endif /* PG_PATCH_H */
