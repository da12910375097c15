/* Steps through two strided operands at once, one row at a time. */
#ifndef PG_WALK_H
#define PG_WALK_H

#include "base.h"

#define PG_MOST_AXES 21 /* Tiling doubles a tensor's ten, and an element's bytes are one more. */

/* A length, and the step that it takes through each operand. */
typedef struct { pg_size count, first, second; } pg_axis;

/* The innermost axis comes first. It is the row, and the caller loops over it. */
typedef struct {
    const pg_axis *axes;
    pg_size rank;
} pg_walk;

typedef struct {
    int32_t first, second; /* where the row starts in each operand */
    pg_size left[PG_MOST_AXES]; /* the rows left along each axis */
} pg_cursor;

PG_HELPER void pg_first_row(const pg_walk *walk, pg_cursor *cursor)
{
    cursor->first = cursor->second = 0;
    for (int axis = 1; axis < walk->rank; axis++) cursor->left[axis] = walk->axes[axis].count;
}

/* Returns 0 after the last row. */
PG_HELPER int pg_next_row(const pg_walk *walk, pg_cursor *cursor)
{
    for (int at = 1; at < walk->rank; at++) {
        const pg_axis *axis = &walk->axes[at];
        if (--cursor->left[at] > 0) {
            cursor->first += axis->first;
            cursor->second += axis->second;
            return 1;
        }
        cursor->left[at] = axis->count;
        cursor->first -= (axis->count - 1) * axis->first;
        cursor->second -= (axis->count - 1) * axis->second;
    }
    return 0;
}

#endif /* PG_WALK_H */
