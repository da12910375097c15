/* Gathers the inputs under a window into one column. */
#ifndef PG_PATCH_H
#define PG_PATCH_H

#include "bytes.h"
#include "matrix.h"

/* Appends `count` elements of the input from `index`, or real zeros if `index` is negative.
 * Returns the patch's new end. */
PG_HELPER int8_t *pg_append(int8_t *patch, const void *input, int32_t index, int32_t count,
                            const pg_weights *matrix, int form)
{
    const int32_t bytes = pg_input_bytes(form);
    if (index < 0) pg_fill_bytes(patch, bytes == 1 ? matrix->input_zero : 0, count * bytes);
    else pg_copy_bytes(patch, (const int8_t *)input + index * bytes, count * bytes);
    return patch + count * bytes;
}

#endif /* PG_PATCH_H */
