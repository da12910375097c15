/* The microkernels in plain C, for any core and either byte order.
 *
 * A panel holds two columns in each word, 16 bits apart, so that one multiplication serves both.
 * Its weights are depth x 4 rows. A block is depth x 8 rows, raised by 128, since small cores load
 * unsigned bytes best. */
#include "microkernels.h"

/* How many of a tile's rows have their sums in the registers at once. */
#ifdef __arm__
enum { PG_TILE_HELD = 1 };
#else
enum { PG_TILE_HELD = 4 };
#endif

/* With this added, the sum of two products of int8 is an unsigned number of 16 bits. */
enum { PG_LIFT = 0x7F00 };

PG_INLINE void pg_load_term(pg_word *to, const int8_t *const *from, int at)
{
    to[2 * at] = from[0][at] + from[1][at] * 0x10000;
    to[2 * at + 1] = from[2][at] + from[3][at] * 0x10000;
}

PG_LOOP void pg_load_panel(void *panel, int32_t filled, const int8_t *const *columns, int32_t count,
                           int32_t depth)
{
    const int8_t *from[PG_COLUMNS] = {columns[0], columns[1], columns[2], columns[3]};
    pg_word *to = (pg_word *)panel + 2 * filled;
    const pg_word *end = to + 2 * count;
    (void)depth;
    /* The Cortex-M0 can load a signed byte only at an index, and so gains nothing from this. */
    for (const pg_word *fours = end - 2 * (count & 3); !PG_THUMB1 && to != fours; to += 8) {
        int at = 0;
        PG_FOUR_TIMES(pg_load_term(to, from, at++));
        PG_UNROLLED for (int c = 0; c < PG_COLUMNS; c++) from[c] += 4;
    }
    for (int at = 0; to + 2 * at != end; at++) pg_load_term(to, from, at);
}

/* The sums of one row with two columns. `both` wraps, and `upper` recovers what it loses. */
typedef struct { int32_t both, upper; } pg_twin;

PG_INLINE void pg_add_two_terms(pg_twin (*held)[2], const int8_t **weights, const pg_word **inputs,
                                int32_t lifts)
{
    PG_UNROLLED for (int r = 0; r < PG_TILE_HELD; r++) {
        const int32_t first = (*weights)[r], second = (*weights)[4 + r];
        PG_UNROLLED for (int c = 0; c < 2; c++) {
            int32_t both = pg_plus(pg_times((*inputs)[c], first), lifts);
            PG_PIN(both);
            both = pg_plus(both, pg_times((*inputs)[2 + c], second));
            pg_accumulate(&held[r][c].both, both);
            pg_accumulate(&held[r][c].upper, (int32_t)((uint32_t)both >> 16));
        }
    }
    *weights += 8, *inputs += 4;
}

/* Adds all the terms up to `end`. With `in_eights` they must be a multiple of eight. */
PG_INLINE void pg_add_panel(pg_twin (*held)[2], const int8_t *weights, const pg_word *inputs,
                            const pg_word *end, int in_eights)
{
    int32_t lifts = PG_LIFT * 0x10001;
#if PG_SPARE_REGISTERS
    /* The same as below. No compiler keeps the sums in the Cortex-M0's spare registers. */
    int32_t first, second, both, other;
    (void)in_eights;
#ifdef __clang__
#define PG_LAST_REGISTER "h" /* It keeps a frame pointer in a low one. */
#else
#define PG_LAST_REGISTER "lh" /* It has no fifth high one if r9 is reserved. */
#endif
#define PG_TWIN(at, c) \
    "ldr %[both], [%[inputs], #" #at " + 4 * " #c "]\n" \
    "muls %[both], %[first], %[both]\n" \
    "ldr %[other], [%[inputs], #" #at " + 4 * " #c " + 8]\n" \
    "muls %[other], %[second], %[other]\n" \
    "adds %[both], %[other]\n" \
    "adds %[both], %[lifts]\n" \
    "add %[both" #c "], %[both]\n" \
    "lsrs %[both], %[both], #16\n" \
    "add %[upper" #c "], %[both]\n"
#define PG_TWO_TERMS(at) \
    "movs %[first], #" #at " / 2\n" \
    "ldrsb %[first], [%[weights], %[first]]\n" \
    "movs %[second], #" #at " / 2 + 4\n" \
    "ldrsb %[second], [%[weights], %[second]]\n" PG_TWIN(at, 0) PG_TWIN(at, 1)
    __asm__(".syntax unified\n1:\n" PG_TWO_TERMS(0) PG_TWO_TERMS(16)
            "adds %[weights], #16\n"
            "adds %[inputs], #32\n"
            "cmp %[inputs], %[end]\n"
            "bne 1b"
            : [both0] "+h"(held[0][0].both), [upper0] "+h"(held[0][0].upper),
              [both1] "+h"(held[0][1].both), [upper1] "+h"(held[0][1].upper),
              [weights] "+l"(weights), [inputs] "+l"(inputs), [first] "=&l"(first),
              [second] "=&l"(second), [both] "=&l"(both), [other] "=&l"(other)
            : [lifts] "l"(lifts), [end] PG_LAST_REGISTER(end)
            : "cc", "memory");
#else
    PG_PIN(lifts);
    do {
        PG_TWICE(pg_add_two_terms(held, &weights, &inputs, lifts));
        if (in_eights) {
            PG_TWICE(pg_add_two_terms(held, &weights, &inputs, lifts));
        }
        PG_PIN(inputs);
        PG_PIN(weights);
    } while (inputs != end);
#endif
}

PG_INLINE void pg_sum_rows(pg_aside *aside, const int8_t *weights, int32_t depth, int in_eights)
{
    const pg_word *end = (const pg_word *)aside->panel + 2 * depth;
    const int32_t lifted = pg_times(PG_LIFT, depth >> 1);
    for (int32_t row = 0; aside->biases < aside->last; row += PG_TILE_HELD) {
        const int32_t *biases = aside->biases, within = PG_TILE_HELD == 4 ? 0 : row & 3;
        int32_t *sums;
        pg_twin held[PG_TILE_HELD][2];
        PG_UNROLLED for (int r = 0; r < PG_TILE_HELD; r++) {
            held[r][0].upper = held[r][1].upper = pg_minus(biases[r], lifted);
            held[r][0].both = held[r][1].both = pg_times(held[r][0].upper, 0x10001);
        }
        aside->biases = biases + PG_TILE_HELD;
        pg_add_panel(held, weights + (row - within) * depth + within, (const pg_word *)aside->panel,
                     end, in_eights);
        sums = aside->sums + row;
        PG_PIN(sums);
        PG_UNROLLED for (int r = 0; r < PG_TILE_HELD; r++) {
            PG_UNROLLED for (int c = 0; c < 2; c++) {
                int32_t *to = sums + 2 * c * PG_TILE_ROWS + r;
                to[0] = pg_minus(held[r][c].both, pg_times(held[r][c].upper, 0x10000));
                to[PG_TILE_ROWS] = held[r][c].upper;
            }
        }
    }
}

PG_LOOP void pg_sum_tile(int32_t *sums, const int8_t *weights, const int32_t *biases, int32_t rows,
                         const void *panel, int32_t depth, int32_t columns)
{
    pg_aside aside = {sums, biases, biases + rows, panel};
    (void)columns;
    if (PG_THUMB1 || depth & 7) pg_sum_rows(&aside, weights, depth, 0);
    else pg_sum_rows(&aside, weights, depth, 1);
}

PG_HELPER int32_t pg_excess(const int8_t *column, int32_t depth)
{
    return pg_times(128, pg_total(column, depth & ~3));
}

PG_INLINE void pg_add_term(int32_t *held, const uint8_t **weights, int32_t input)
{
    PG_UNROLLED for (int r = 0; r < 4; r++) pg_accumulate(&held[r], (*weights)[r] * input);
    PG_UNROLLED for (int r = 4; r < 8; r++) pg_accumulate_aside(&held[r], (*weights)[r] * input);
    *weights += PG_BLOCK_ROWS;
}

PG_LOOP void pg_add_terms(int32_t *sums, const uint8_t *weights, const int32_t *biases,
                          const int8_t *column, int32_t count, int32_t excess)
{
    int32_t *volatile aside = sums;
    const int8_t *end = column + count;
    int32_t held[PG_BLOCK_ROWS];
    PG_UNROLLED for (int r = 0; r < PG_BLOCK_ROWS; r++) held[r] = pg_minus(biases[r], excess);
    if (count & 4) {
        for (int k = 0; k < 4; k++) pg_add_term(held, &weights, *column++);
    }
    while (column != end) {
        PG_FOUR_TIMES(pg_add_term(held, &weights, *column++));
        if (PG_THUMB1) PG_PIN(weights); /* Its loads reach only 31 bytes ahead. */
        PG_FOUR_TIMES(pg_add_term(held, &weights, *column++));
        PG_PIN(weights);
        PG_PIN(column);
    }
    sums = aside;
    PG_UNROLLED for (int r = 0; r < PG_BLOCK_ROWS; r++) sums[r] = held[r];
}

PG_HELPER int32_t pg_sum_block(int32_t *sums, const int8_t *weights, const int32_t *biases,
                               const int8_t *column, int32_t depth, int32_t excess)
{
    pg_add_terms(sums, (const uint8_t *)weights, biases, column, depth & ~3, excess);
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

PG_INLINE void pg_add_tap(pg_lanes *sums, const int8_t *inputs, const int8_t **weights,
                          int is_aligned)
{
    (void)is_aligned;
    PG_PIN(inputs);
#if PG_HELIUM
    *sums = vaddq_s32(*sums, vmulq_s32(vldrbq_s32(inputs), vldrbq_s32(*weights)));
#else
    PG_UNROLLED for (int i = 0; i < 4; i++) {
        pg_accumulate_aside(&sums->lane[i], inputs[i] * (*weights)[i]);
    }
#endif
    *weights += 4;
}

PG_INLINE void pg_add_two_taps(pg_lanes *sums, const int8_t *first, const int8_t *second,
                               const int8_t **weights, int is_aligned)
{
    pg_add_tap(sums, first, weights, is_aligned);
    pg_add_tap(sums, second, weights, is_aligned);
}
