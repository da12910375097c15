/* The microkernels for Helium, which sums sixteen products in one instruction.
 *
 * A panel is its four columns, one after another. Its weights are 16 terms of one row and then of
 * the next, for each two rows. A block is the same for each four rows. */
#include "microkernels.h"

#if !PG_HELIUM
#error "this model was generated for a little-endian Arm core with Helium, \
and GCC or Clang; generate it again with the compiler and flags that build it"
#else

PG_LOOP void pg_load_panel(void *panel, int32_t filled, const int8_t *const *columns, int32_t count,
                           int32_t depth)
{
    const int8_t *from[PG_COLUMNS] = {columns[0], columns[1], columns[2], columns[3]};
    int8_t *to = (int8_t *)panel + filled;
    int32_t at = 0;
    for (; at + 16 <= count; at += 16) {
        PG_UNROLLED for (int c = 0; c < PG_COLUMNS; c++) {
            vstrbq_s8(to + c * depth + at, vldrbq_s8(from[c] + at));
        }
    }
    if (at < count) {
        const mve_pred16_t rest = vctp8q((uint32_t)(count - at));
        PG_UNROLLED for (int c = 0; c < PG_COLUMNS; c++) {
            vstrbq_p_s8(to + c * depth + at, vldrbq_z_s8(from[c] + at, rest), rest);
        }
    }
}

/* Loads sixteen bytes and steps past them. GCC's intrinsic takes two instructions for that. */
PG_INLINE int8x16_t pg_take_sixteen(const int8_t **next)
{
    int8x16_t bytes;
    __asm__ __volatile__("vldrb.8 %q0, [%1], #16" : "=w"(bytes), "+l"(*next) : : "memory");
    return bytes;
}

/* Only even registers can hold a sum, which leaves room for two rows by two columns. */
PG_LOOP void pg_sum_tile(int32_t *sums, const int8_t *weights, const int32_t *biases, int32_t rows,
                         const void *panel, int32_t depth, int32_t columns)
{
    for (int c = 0; c < columns; c += 2) {
        const int8_t *next = weights, *end = (const int8_t *)panel + (c + 1) * depth;
        const int32_t *bias = biases;
        int32_t *to = sums + c * PG_TILE_ROWS;
        do {
            const int8_t *left = end - depth, *right = end;
            int32_t held[2][2] = {{bias[0], bias[0]}, {bias[1], bias[1]}};
            do {
                const int8x16_t first = pg_take_sixteen(&left), second = pg_take_sixteen(&right);
                PG_UNROLLED for (int r = 0; r < 2; r++) {
                    const int8x16_t row = pg_take_sixteen(&next);
                    held[r][0] = vmladavaq_s8(held[r][0], row, first);
                    held[r][1] = vmladavaq_s8(held[r][1], row, second);
                }
            } while (left != end);
            PG_UNROLLED for (int r = 0; r < 2; r++) {
                to[r] = held[r][0];
                to[PG_TILE_ROWS + r] = held[r][1];
            }
            to += 2;
            bias += 2;
        } while (bias < biases + rows);
    }
}

PG_HELPER int32_t pg_excess(const int8_t *column, int32_t depth)
{
    (void)column, (void)depth;
    return 0;
}

PG_HELPER int32_t pg_sum_block(int32_t *sums, const int8_t *weights, const int32_t *biases,
                               const int8_t *column, int32_t depth, int32_t excess)
{
    const int8_t *end = column + (depth & ~15);
    (void)excess;
    for (int row = 0; row < PG_BLOCK_ROWS; row += 4) {
        int32_t held[4] = {biases[row], biases[row + 1], biases[row + 2], biases[row + 3]};
        for (const int8_t *inputs = column; inputs != end;) {
            const int8x16_t terms = pg_take_sixteen(&inputs);
            int32_t *sum = held;
            PG_FOUR_TIMES(*sum = vmladavaq_s8(*sum, pg_take_sixteen(&weights), terms); sum++);
        }
        PG_UNROLLED for (int r = 0; r < 4; r++) sums[row + r] = held[r];
    }
    return depth & 15;
}

PG_LOOP int32_t pg_sum_row(const int8_t *weights, const int8_t *column, int32_t depth)
{
    const mve_pred16_t rest = vctp8q((uint32_t)depth & 15);
    int32_t sum = 0;
    for (const int8_t *end = column + (depth & ~15); column != end;) {
        sum = vmladavaq_s8(sum, pg_take_sixteen(&weights), pg_take_sixteen(&column));
    }
    return vmladavaq_s8(sum, vldrbq_z_s8(weights, rest), vldrbq_z_s8(column, rest));
}

PG_INLINE void pg_add_tap(pg_lanes *sums, const int8_t *inputs, const int8_t **weights,
                          int is_aligned)
{
    pg_lanes factors;
    (void)is_aligned;
    __asm__ __volatile__("vldrb.s32 %q0, [%1], #4" : "=w"(factors), "+l"(*weights) : : "memory");
    *sums = vaddq_s32(*sums, vmulq_s32(vldrbq_s32(inputs), factors));
    __asm__ __volatile__("" : "+w"(*sums)); /* as PG_PIN */
}

PG_INLINE void pg_add_two_taps(pg_lanes *sums, const int8_t *first, const int8_t *second,
                               const int8_t **weights, int is_aligned)
{
    pg_add_tap(sums, first, weights, is_aligned);
    pg_add_tap(sums, second, weights, is_aligned);
}

#endif
