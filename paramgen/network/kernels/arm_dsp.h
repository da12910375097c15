/* The microkernels for Arm's DSP instructions, which multiply pairs of int16.
 *
 * Four bytes widen to an even and an odd pair, so terms are taken in the order 0, 2, 1, 3. A word
 * of weights holds one such pair for each of two rows. */
#include "microkernels.h"

#if !PG_ARM_DSP
#error "this model was generated for a little-endian Arm core with DSP instructions, and GCC or Clang; generate it again with the compiler and flags that build it"
#else

/* For each four terms, a panel holds the even and the odd pair of each column. */
PG_LOOP void pg_load_panel(void *panel, int32_t filled, const int8_t *const *columns, int32_t count,
                           int32_t depth)
{
    const int8_t *from[PG_COLUMNS] = {columns[0], columns[1], columns[2], columns[3]};
    pg_word *to = (pg_word *)panel + 2 * filled;
    const pg_word *end = to + 2 * count;
    (void)depth;
    do {
        PG_UNROLLED for (int c = 0; c < PG_COLUMNS; c++) {
            const int32_t bytes = pg_four_bytes(from[c]);
            from[c] += 4;
            PG_PIN(from[c]);
            to[c] = pg_even_bytes(bytes);
            to[PG_COLUMNS + c] = pg_odd_bytes(bytes);
        }
        to += 2 * PG_COLUMNS;
    } while (to != end);
}

/* Adds two terms to the sums of two rows and four columns, which takes thirteen registers. */
PG_INLINE void pg_add_two_terms(int32_t *upper, int32_t *lower, const int8_t **weights,
                                const int8_t **inputs)
{
    const int32_t both = pg_take_word(weights);
    const int32_t first = pg_even_bytes(both), second = pg_odd_bytes(both);
    PG_UNROLLED for (int c = 0; c < PG_COLUMNS; c++) {
        const int32_t pair = pg_take_word(inputs);
        upper[c] = pg_plus_both_products(upper[c], first, pair);
        lower[c] = pg_plus_both_products(lower[c], second, pair);
    }
}

PG_LOOP void pg_sum_tile(int32_t *sums, const int8_t *weights, const int32_t *biases, int32_t rows,
                         const void *panel, int32_t depth)
{
    const int8_t *end = (const int8_t *)panel + 8 * depth, *sixteens = end - 8 * (depth & 15);
    const int32_t *last = biases + rows;
    do {
        const int8_t *inputs = (const int8_t *)panel;
        int32_t upper[PG_COLUMNS], lower[PG_COLUMNS];
        PG_UNROLLED for (int c = 0; c < PG_COLUMNS; c++) upper[c] = biases[0], lower[c] = biases[1];
        while (inputs != sixteens) {
            PG_FOUR_TIMES(PG_TWICE(pg_add_two_terms(upper, lower, &weights, &inputs)));
        }
        while (inputs != end) {
            PG_TWICE(pg_add_two_terms(upper, lower, &weights, &inputs));
        }
        PG_UNROLLED for (int c = 0; c < PG_COLUMNS; c++) {
            sums[c * PG_TILE_ROWS] = upper[c];
            sums[c * PG_TILE_ROWS + 1] = lower[c];
        }
        sums += 2;
        biases += 2;
    } while (biases < last);
}

PG_HELPER int32_t pg_excess(const int8_t *column, int32_t depth)
{
    return pg_times(128, pg_total(column, depth & ~3));
}

/* Each weight is used once, so widening is half the work. A word as it stands is a pair of 256
 * times the second row's weight, plus the first row's, which is raised to be unsigned. Only the
 * first row is therefore widened, and its sum is taken off the other. That leaves the second row
 * 24 bits, which hold the sum of 256 terms. */
PG_LOOP void pg_sum_span(int32_t *sums, const int8_t *weights, const int32_t *starts,
                         const int8_t *column, const int8_t *end, int32_t excess)
{
    int32_t first[PG_BLOCK_ROWS / 2] = {0, 0, 0, 0}, mixed[PG_BLOCK_ROWS / 2] = {0, 0, 0, 0};
    while (column != end) {
        const int32_t bytes = pg_four_bytes(column);
        column += 4;
        PG_PIN(column);
        PG_UNROLLED for (int half = 0; half < 2; half++) {
            const int32_t pair = half ? pg_odd_bytes(bytes) : pg_even_bytes(bytes);
            PG_UNROLLED for (int r = 0; r < PG_BLOCK_ROWS / 2; r++) {
                const int32_t both = pg_take_word(&weights);
                mixed[r] = pg_plus_both_products(mixed[r], both, pair);
                first[r] = pg_plus_both_products(first[r], pg_even_bytes_unsigned(both), pair);
            }
        }
    }
    PG_UNROLLED for (int r = 0; r < PG_BLOCK_ROWS / 2; r++) {
        sums[2 * r] = pg_plus(starts[2 * r], pg_minus(first[r], excess));
        sums[2 * r + 1] = pg_plus(starts[2 * r + 1], pg_minus(mixed[r], first[r]) >> 8);
    }
}

PG_HELPER int32_t pg_sum_block(int32_t *sums, const int8_t *weights, const int32_t *biases,
                               const int8_t *column, int32_t depth, int32_t excess)
{
    const int8_t *end = column + (depth & ~3);
    for (; end - column > 256; column += 256, weights += 256 * PG_BLOCK_ROWS, biases = sums) {
        pg_sum_span(sums, weights, biases, column, column + 256, 0);
    }
    pg_sum_span(sums, weights, biases, column, end, excess);
    return depth & 3;
}

PG_LOOP int32_t pg_sum_row(const int8_t *weights, const int8_t *column, int32_t depth)
{
    const int8_t *end = column + depth, *last = end - (depth & 7);
    int32_t sum = 0;
    for (; column != last; column += 8, weights += 8) {
        PG_UNROLLED for (int k = 0; k < 8; k += 4) {
            const int32_t a = pg_four_bytes(weights + k), b = pg_four_bytes(column + k);
            sum = pg_plus_both_products(sum, pg_even_bytes(a), pg_even_bytes(b));
            sum = pg_plus_both_products(sum, pg_odd_bytes(a), pg_odd_bytes(b));
        }
    }
    while (column != end) sum = pg_plus(sum, *weights++ * *column++);
    return sum;
}

PG_INLINE void pg_add_tap(pg_lanes *sums, const int8_t *inputs, const int8_t **weights)
{
    const int32_t a = pg_four_bytes(inputs), b = pg_take_word(weights);
    PG_UNROLLED for (int odd = 0; odd < 2; odd++) {
        const int32_t pair = odd ? pg_odd_bytes(a) : pg_even_bytes(a);
        const int32_t factors = odd ? pg_odd_bytes(b) : pg_even_bytes(b);
        sums->lane[odd] = pg_plus_low_product(sums->lane[odd], pair, factors);
        sums->lane[odd + 2] = pg_plus_high_product(sums->lane[odd + 2], pair, factors);
    }
}

/* A word of weights holds two channels of the first tap, and then the same two of the second. */
PG_INLINE void pg_add_two_taps(pg_lanes *sums, const int8_t *first, const int8_t *second,
                               const int8_t **weights)
{
    const int32_t a = pg_four_bytes(first), b = pg_four_bytes(second);
    const int32_t halves[2] = {pg_low_halves(a, b), pg_high_halves(a, b)};
    PG_UNROLLED for (int half = 0; half < 2; half++) {
        const int32_t bytes = halves[half], factors = pg_take_word(weights);
        int32_t *lane = sums->lane + 2 * half;
        lane[0] = pg_plus_both_products(lane[0], pg_even_bytes(bytes), pg_even_bytes(factors));
        lane[1] = pg_plus_both_products(lane[1], pg_odd_bytes(bytes), pg_odd_bytes(factors));
    }
}

#endif
