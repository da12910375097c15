/* The logarithm of softmax for int8, in steps of 1/16 down from 0, which is stored as 127. */
#include "exponentials.h"

typedef struct {
    pg_place input, output;
    pg_place exponentials; /* 256 in Q0 */
    pg_place numbers;
    pg_size rows, depth;
} pg_log_softmax_layer;

typedef struct {
    pg_factor to_q5, from_q5; /* for a difference between two inputs */
    int32_t least_difference;
} pg_log_softmax_numbers;

/* The natural logarithm in Q5 of x >= 1 in Q12. x is split into a power of the root of 2 and a
 * fraction r near 2^(-1/4), whose logarithm a rational function gives. */
PG_HELPER int32_t pg_logarithm(int32_t x)
{
    const int32_t ln2 = 1488522236, root_half = 1518500250, centre = 1805811301; /* in Q0 */
    const int32_t one = 1 << 25, quarter = one / 4;                              /* in Q6 */
    const int even = pg_leading_zeros((uint32_t)x) - 1;
    const int odd = pg_leading_zeros((uint32_t)pg_fraction(x, root_half)) - 1;
    const int32_t r = pg_min(pg_shift_left(pg_fraction(pg_shift_left(x, even), root_half), 1),
                             pg_shift_left(x, odd));
    const int32_t power = pg_max((11 - even) * one + quarter, (12 - odd) * one - quarter);
    const int32_t mean = (int32_t)(((int64_t)r + centre + 1) / 2);
    const int32_t q = pg_times(pg_minus(r, centre), 2), q2 = pg_fraction(q, q);
    const int32_t above = pg_plus(pg_fraction(q, r), pg_fraction(pg_fraction(q, q2), 117049297));
    const int32_t series = pg_plus(pg_plus(1057819769, q), pg_fraction(127690142, q2));
    const int32_t below = pg_plus(pg_fraction(mean, series), pg_fraction(638450708, q));
    const int32_t rest = pg_fraction(pg_shift_right(above, 6), pg_reciprocal(below));
    return pg_shift_left(pg_fraction(power, ln2) + rest, 1);
}

PG_KERNEL void pg_log_softmax(const pg_log_softmax_layer *layer, pg_memory memory)
{
    const pg_log_softmax_numbers *numbers =
        (const pg_log_softmax_numbers *)pg_read(memory, layer->numbers);
    const int32_t depth = layer->depth;
    const int32_t *table = (const int32_t *)pg_read(memory, layer->exponentials);
    const int8_t *input = (const int8_t *)pg_read(memory, layer->input);
    int8_t *output = (int8_t *)pg_write(memory, layer->output);

    for (int32_t row = 0; row < layer->rows; row++, input += depth) {
        const int32_t most = pg_row_maximum(input, depth, PG_INT8);
        const int32_t log_sum = pg_logarithm(pg_sum_exponentials(input, depth, most, table));
        const int32_t too_low = pg_scale_by(pg_plus(log_sum, INT32_MIN), &numbers->from_q5);
        for (int32_t i = 0; i < depth; i++) {
            const int32_t difference = input[i] - most;
            const int32_t result = pg_minus(pg_scale_by(difference, &numbers->to_q5), log_sum);
            const int counts = difference > too_low && difference >= numbers->least_difference;
            const int32_t steps = counts ? pg_shift_right(result, 22) : -255;
            *output++ = (int8_t)(pg_clamp(steps, -255, 0) + 127);
        }
    }
}
