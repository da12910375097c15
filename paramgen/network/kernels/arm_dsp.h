/* The microkernels for Arm's DSP instructions, which multiply pairs of int16.
 *
 * Four bytes widen to an even and an odd pair, so terms are taken in the order 0, 2, 1, 3. A word
 * of weights holds one such pair for each of two rows. */
#include "microkernels.h"

#if !PG_ARM_DSP
#error "this model was generated for a little-endian Arm core with DSP instructions, \
and GCC or Clang; generate it again with the compiler and flags that build it"
#else

/* For each four terms, a panel holds the even pair of each column, and then the odd pairs. */
PG_INLINE void pg_widen(pg_word *to, const int8_t *const *columns, int32_t count, int is_aligned)
{
    const int8_t *from[PG_COLUMNS] = {columns[0], columns[1], columns[2], columns[3]};
    const pg_word *end = to + 2 * count;
    do {
        PG_UNROLLED for (int c = 0; c < PG_COLUMNS; c++) {
            const int32_t bytes = pg_four_bytes(from[c], is_aligned);
            from[c] += 4;
            PG_PIN(from[c]);
            to[c] = pg_even_bytes(bytes);
            to[PG_COLUMNS + c] = pg_odd_bytes(bytes);
        }
        to += 2 * PG_COLUMNS;
    } while (to != end);
}

PG_LOOP void pg_load_panel(void *panel, int32_t filled, const int8_t *const *columns, int32_t count,
                           int32_t depth)
{
    uintptr_t addresses = 0;
    (void)depth;
    PG_UNROLLED for (int c = 0; c < PG_COLUMNS; c++) addresses |= (uintptr_t)columns[c];
    if (PG_ANY_ADDRESS || addresses & 3) pg_widen((pg_word *)panel + 2 * filled, columns, count, 0);
    else pg_widen((pg_word *)panel + 2 * filled, columns, count, 1);
}

/* The sums of two rows and up to four columns, with what they are read from. With the three
 * registers that a step takes, they leave one for the loop's end. */
typedef struct {
    int32_t upper[PG_COLUMNS], lower[PG_COLUMNS];
    const int8_t *weights, *inputs;
} pg_held;

/* Adds two terms. The first two are added to the rows' biases. */
PG_INLINE void pg_step(pg_held *held, int width, const int32_t *biases)
{
    const int32_t both = pg_take_word(&held->weights);
    const int32_t first = pg_even_bytes(both), second = pg_odd_bytes(both);
    const int32_t upper = biases ? biases[0] : 0, lower = biases ? biases[1] : 0;
    PG_UNROLLED for (int c = 0; c < PG_COLUMNS; c++) {
        if (c < width) {
            const int32_t pair = pg_take_word(&held->inputs);
            held->upper[c] = biases ? pg_start_both_products(upper, first, pair)
                                    : pg_plus_both_products(held->upper[c], first, pair);
            held->lower[c] = biases ? pg_start_both_products(lower, second, pair)
                                    : pg_plus_both_products(held->lower[c], second, pair);
        }
    }
    held->inputs += 4 * (PG_COLUMNS - width);
}

/* With `in_sixteens` the depth must be a multiple of 16. */
PG_INLINE void pg_sum_pairs(pg_aside *aside, const int8_t *weights, const int8_t *end, int width,
                            int in_sixteens)
{
    const int32_t *biases = aside->biases;
    pg_held held;
    held.weights = weights;
    do {
        const int32_t starts[2] = {biases[0], biases[1]};
        int32_t *sums;
        aside->biases = biases + 2;
        held.inputs = (const int8_t *)aside->panel;
        pg_step(&held, width, starts);
        for (;; pg_step(&held, width, 0)) {
            pg_step(&held, width, 0);
            if (in_sixteens) {
                PG_FOUR_TIMES(pg_step(&held, width, 0));
                PG_TWICE(pg_step(&held, width, 0));
            }
            if (held.inputs == end) break;
        }
        sums = aside->sums;
        PG_UNROLLED for (int c = 0; c < PG_COLUMNS; c++) {
            if (c < width) sums[c * PG_TILE_ROWS] = held.upper[c];
            if (c < width) sums[c * PG_TILE_ROWS + 1] = held.lower[c];
        }
        aside->sums = sums + 2;
        biases = aside->biases;
    } while (biases < aside->last);
}

PG_LOOP void pg_sum_tile(int32_t *sums, const int8_t *weights, const int32_t *biases, int32_t rows,
                         const void *panel, int32_t depth, int32_t columns)
{
    const int8_t *end = (const int8_t *)panel + 8 * depth;
    pg_aside aside = {sums, biases, biases + rows, panel};
    if (columns == 1) pg_sum_pairs(&aside, weights, end, 1, 0);
    else if (depth & 15) pg_sum_pairs(&aside, weights, end, PG_COLUMNS, 0);
    else pg_sum_pairs(&aside, weights, end, PG_COLUMNS, 1);
}

PG_HELPER int32_t pg_excess(const int8_t *column, int32_t depth)
{
    return pg_times(128, pg_total(column, depth & ~3));
}

/* Each weight is used once, so widening is half the work. A word as it stands is a pair of 256
 * times the second row's weight, plus the first row's, which is raised to be unsigned. Only the
 * first row is therefore widened, and its sum is taken off the other. That leaves the second row
 * 24 bits, which hold the sum of PG_SPAN terms. */
enum { PG_SPAN = 496 };

PG_INLINE void pg_add_pair(int32_t *first, int32_t *mixed, const int8_t **weights, int32_t pair)
{
    PG_UNROLLED for (int r = 0; r < PG_BLOCK_ROWS / 2; r++) {
        const int32_t both = pg_take_word(weights);
        mixed[r] = pg_plus_both_products(mixed[r], both, pair);
        first[r] = pg_plus_both_products(first[r], pg_even_bytes_unsigned(both), pair);
    }
}

PG_INLINE void pg_add_four_terms(int32_t *first, int32_t *mixed, const int8_t **weights,
                                 const int8_t **column, int is_aligned)
{
    const int32_t bytes = is_aligned ? pg_take_word(column) : pg_four_bytes((*column += 4) - 4, 0);
    pg_add_pair(first, mixed, weights, pg_even_bytes(bytes));
    pg_add_pair(first, mixed, weights, pg_odd_bytes(bytes));
}

PG_LOOP void pg_sum_span(int32_t *sums, const int8_t *weights, const int32_t *starts,
                         const int8_t *column, int32_t count, int32_t excess)
{
    int32_t *volatile aside = sums;
    const int8_t *end = column + count;
    int32_t first[PG_BLOCK_ROWS / 2], mixed[PG_BLOCK_ROWS / 2];
    PG_UNROLLED for (int r = 0; r < PG_BLOCK_ROWS / 2; r++) {
        first[r] = mixed[r] = pg_minus(starts[2 * r], excess);
        sums[2 * r + 1] = starts[2 * r + 1];
    }
    if (((uintptr_t)column & 3) == 0 && count && (count & 7) == 0) {
        do {
            PG_TWICE(pg_add_four_terms(first, mixed, &weights, &column, 1));
        } while (column != end);
    } else {
        while (column != end) pg_add_four_terms(first, mixed, &weights, &column, 0);
    }
    sums = aside;
    PG_UNROLLED for (int r = 0; r < PG_BLOCK_ROWS / 2; r++) {
        sums[2 * r] = first[r];
        sums[2 * r + 1] = pg_plus(sums[2 * r + 1], pg_minus(mixed[r], first[r]) >> 8);
    }
}

PG_HELPER int32_t pg_sum_block(int32_t *sums, const int8_t *weights, const int32_t *biases,
                               const int8_t *column, int32_t depth, int32_t excess)
{
    int32_t left = depth & ~3;
    for (; left > PG_SPAN; left -= PG_SPAN, column += PG_SPAN, biases = sums) {
        pg_sum_span(sums, weights, biases, column, PG_SPAN, 0);
        weights += PG_SPAN * PG_BLOCK_ROWS;
    }
    pg_sum_span(sums, weights, biases, column, left, excess);
    return depth & 3;
}

PG_LOOP int32_t pg_sum_row(const int8_t *weights, const int8_t *column, int32_t depth)
{
    const int8_t *end = column + depth, *last = end - (depth & 7);
    int32_t sum = 0;
    for (; column != last; column += 8, weights += 8) {
        PG_UNROLLED for (int k = 0; k < 8; k += 4) {
            const int32_t a = pg_four_bytes(weights + k, 0), b = pg_four_bytes(column + k, 0);
            sum = pg_plus_both_products(sum, pg_even_bytes(a), pg_even_bytes(b));
            sum = pg_plus_both_products(sum, pg_odd_bytes(a), pg_odd_bytes(b));
        }
    }
    while (column != end) sum = pg_plus(sum, *weights++ * *column++);
    return sum;
}

PG_INLINE void pg_add_tap(pg_lanes *sums, const int8_t *inputs, const int8_t **weights,
                          int is_aligned)
{
    const int32_t a = pg_four_bytes(inputs, is_aligned), b = pg_take_word(weights);
    PG_UNROLLED for (int odd = 0; odd < 2; odd++) {
        const int32_t pair = odd ? pg_odd_bytes(a) : pg_even_bytes(a);
        const int32_t factors = odd ? pg_odd_bytes(b) : pg_even_bytes(b);
        sums->lane[odd] = pg_plus_low_product(sums->lane[odd], pair, factors);
        sums->lane[odd + 2] = pg_plus_high_product(sums->lane[odd + 2], pair, factors);
    }
}

/* A word of weights holds two channels of the first tap, and then the same two of the second. */
PG_INLINE void pg_add_two_taps(pg_lanes *sums, const int8_t *first, const int8_t *second,
                               const int8_t **weights, int is_aligned)
{
    const int32_t a = pg_four_bytes(first, is_aligned), b = pg_four_bytes(second, is_aligned);
    const int32_t halves[2] = {pg_low_halves(a, b), pg_high_halves(a, b)};
    PG_UNROLLED for (int half = 0; half < 2; half++) {
        const int32_t bytes = halves[half], factors = pg_take_word(weights);
        int32_t *lane = sums->lane + 2 * half;
        lane[0] = pg_plus_both_products(lane[0], pg_even_bytes(bytes), pg_even_bytes(factors));
        lane[1] = pg_plus_both_products(lane[1], pg_odd_bytes(bytes), pg_odd_bytes(factors));
    }
}

#endif
