/* The microkernels in plain C, for any core and either byte order.
 *
 * A panel holds two columns in each word, 16 bits apart, so that one multiplication serves both.
 * Its weights are depth x 4 rows. A block is depth x 8 rows, raised by 128, since small cores load
 * unsigned bytes best. */
#include "microkernels.h"

/* How many rows' sums fit in the registers. */
#ifdef __arm__
enum { PG_TILE_HELD = 1, PG_BLOCK_HELD = 4 };
#else
enum { PG_TILE_HELD = 4, PG_BLOCK_HELD = 8 };
#endif

/* With this added, the sum of two products of int8 is an unsigned number of 16 bits. */
enum { PG_LIFT = 0x7F00 };

PG_LOOP void pg_load_panel(void *panel, int32_t filled, const int8_t *const *columns, int32_t count,
                           int32_t depth)
{
    const int8_t *from[PG_COLUMNS] = {columns[0], columns[1], columns[2], columns[3]};
    pg_word *to = (pg_word *)panel + 2 * filled;
    int32_t i = 0;
    (void)depth;
    do {
        *to++ = from[0][i] + from[1][i] * 0x10000;
        *to++ = from[2][i] + from[3][i] * 0x10000;
    } while (++i != count);
}

/* The sums of one row with two columns. `both` wraps, and `upper` recovers what it loses. */
typedef struct { int32_t both, upper; } pg_twin;

PG_INLINE void pg_add_two_terms(pg_twin (*held)[2], const int8_t *weights, const pg_word *inputs,
                                int32_t lifts)
{
    PG_UNROLLED for (int r = 0; r < PG_TILE_HELD; r++) {
        const int32_t first = weights[r], second = weights[4 + r];
        PG_UNROLLED for (int c = 0; c < 2; c++) {
            int32_t both = pg_plus(pg_times(inputs[c], first), lifts);
            PG_PIN(both);
            both = pg_plus(both, pg_times(inputs[2 + c], second));
            pg_accumulate(&held[r][c].both, both);
            pg_accumulate(&held[r][c].upper, (int32_t)((uint32_t)both >> 16));
        }
    }
}

PG_LOOP void pg_sum_tile(int32_t *sums, const int8_t *weights, const int32_t *biases, int32_t rows,
                         const void *panel, int32_t depth)
{
    const pg_word *end = (const pg_word *)panel + 2 * depth;
    const int32_t lifted = pg_times(PG_LIFT, depth / 2);
    int32_t lifts = PG_LIFT * 0x10001;
    PG_PIN(lifts);
    for (int32_t row = 0; row < rows; row += PG_TILE_HELD) {
        const pg_word *inputs = (const pg_word *)panel;
        const int8_t *next = weights + (row & ~3) * depth + (PG_TILE_HELD == 4 ? 0 : row & 3);
        pg_twin held[PG_TILE_HELD][2];
        PG_UNROLLED for (int r = 0; r < PG_TILE_HELD; r++) {
            held[r][0].upper = pg_minus(biases[row + r], lifted);
            held[r][0].both = pg_times(held[r][0].upper, 0x10001);
            held[r][1] = held[r][0];
        }
        do {
            pg_add_two_terms(held, next, inputs, lifts);
            pg_add_two_terms(held, next + 8, inputs + 4, lifts);
            inputs += 8, next += 16;
            PG_PIN(inputs);
            PG_PIN(next);
        } while (inputs != end);
        PG_UNROLLED for (int r = 0; r < PG_TILE_HELD; r++) {
            PG_UNROLLED for (int c = 0; c < 2; c++) {
                int32_t *to = sums + 2 * c * PG_TILE_ROWS + row + r;
                to[0] = pg_minus(held[r][c].both, pg_times(held[r][c].upper, 0x10000));
                to[PG_TILE_ROWS] = held[r][c].upper;
            }
        }
    }
}

PG_HELPER int32_t pg_excess(const int8_t *column, int32_t depth)
{
    return pg_times(128, pg_total(column, depth & ~3));
}

PG_INLINE void pg_add_term(int32_t *held, const uint8_t *weights, int32_t input)
{
    PG_UNROLLED for (int r = 0; r < PG_BLOCK_HELD; r++) pg_accumulate(&held[r], weights[r] * input);
}

PG_HELPER int32_t pg_sum_block(int32_t *sums, const int8_t *weights, const int32_t *biases,
                               const int8_t *column, int32_t depth, int32_t excess)
{
    const int8_t *end = column + (depth & ~3);
    for (int row = 0; row < PG_BLOCK_ROWS; row += PG_BLOCK_HELD) {
        const uint8_t *next = (const uint8_t *)weights + row;
        const int8_t *inputs = column;
        int32_t held[PG_BLOCK_HELD];
        PG_UNROLLED for (int r = 0; r < PG_BLOCK_HELD; r++) held[r] = pg_minus(biases[row + r], excess);
        while (inputs != end) {
            pg_add_term(held, next, inputs[0]);
            pg_add_term(held, next + PG_BLOCK_ROWS, inputs[1]);
            pg_add_term(held, next + 2 * PG_BLOCK_ROWS, inputs[2]);
            pg_add_term(held, next + 3 * PG_BLOCK_ROWS, inputs[3]);
            inputs += 4;
            PG_PIN(inputs);
            next += 4 * PG_BLOCK_ROWS;
            PG_PIN(next);
        }
        PG_UNROLLED for (int r = 0; r < PG_BLOCK_HELD; r++) sums[row + r] = held[r];
    }
    return depth & 3;
}

PG_LOOP int32_t pg_sum_row(const int8_t *weights, const int8_t *column, int32_t depth)
{
    const int8_t *end = column + depth, *last = end - (depth & 3);
    int32_t sum = 0;
    for (; column != last; column += 4, weights += 4) {
        PG_UNROLLED for (int k = 0; k < 4; k++) sum = pg_plus(sum, weights[k] * column[k]);
    }
    while (column != end) sum = pg_plus(sum, *weights++ * *column++);
    return sum;
}

PG_INLINE void pg_add_tap(pg_lanes *sums, const int8_t *inputs, const int8_t **weights)
{
    PG_PIN(inputs);
    PG_UNROLLED for (int i = 0; i < 4; i++) pg_accumulate(&sums->lane[i], inputs[i] * (*weights)[i]);
    *weights += 4;
}

PG_INLINE void pg_add_two_taps(pg_lanes *sums, const int8_t *first, const int8_t *second,
                               const int8_t **weights)
{
    pg_add_tap(sums, first, weights);
    pg_add_tap(sums, second, weights);
}
