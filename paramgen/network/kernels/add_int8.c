/* The sum of two int8 tensors of one shape. The output may be in the place of either. */
#include "quick.h"

typedef struct {
    pg_place first, second, output, numbers;
    pg_size count;
} pg_add_int8_layer;

/* Both operands are raised by 20 bits, and brought to twice the coarser one's scale. For the
 * coarser one, that is a plain shift. */
typedef struct {
    int32_t second_is_coarser;
    int32_t coarse_offset;          /* takes off the zero point, after that shift */
    int32_t fine_step, fine_offset; /* raise the other operand, and take off its zero point */
    int32_t fine_doubled, fine_halvings;
    int32_t sum_doubled, sum_halvings;
    pg_range output;
} pg_add_numbers;

PG_KERNEL void pg_add_int8(const pg_add_int8_layer *layer, pg_memory memory)
{
    const pg_add_numbers *stored = (const pg_add_numbers *)pg_read(memory, layer->numbers);
    const pg_place places[2] = {layer->first, layer->second};
    const int8_t *coarse = (const int8_t *)pg_read(memory, places[stored->second_is_coarser != 0]);
    const int8_t *fine = (const int8_t *)pg_read(memory, places[stored->second_is_coarser == 0]);
    int8_t *const start = (int8_t *)pg_write(memory, layer->output), *output = start;
    const int8_t *end = start + layer->count;
    const pg_limits limits = pg_limits_of(&stored->output);
    const int32_t step = stored->fine_step, offset = stored->fine_offset;
    const int32_t fine_doubled = stored->fine_doubled, fine_halvings = stored->fine_halvings;
    const int32_t sum_doubled = stored->sum_doubled, sum_halvings = stored->sum_halvings;
    /* With the 1 that rounds the other operand's last halving. */
    const int32_t twice_offset = pg_plus(pg_times(stored->coarse_offset, 2), 1);

#if PG_HELIUM
    const pg_lanes fine_multipliers = vdupq_n_s32((int32_t)((uint32_t)fine_doubled >> 1));
    const pg_lanes sum_multipliers = vdupq_n_s32((int32_t)((uint32_t)sum_doubled >> 1));
    for (; end - output >= 4; output += 4, coarse += 4, fine += 4) {
        pg_lanes x = vaddq_n_s32(vmulq_n_s32(vldrbq_s32(fine), step), offset);
        x = pg_scale_lanes(x, fine_multipliers, vdupq_n_s32(~fine_halvings));
        x = vaddq_n_s32(vmlaq_n_s32(x, vldrbq_s32(coarse), 1 << 19), twice_offset >> 1);
        x = pg_scale_lanes(x, sum_multipliers, vdupq_n_s32(~sum_halvings));
        pg_store_lanes(output, x, limits);
    }
#endif
    while (output != end) {
        const int32_t raised = pg_plus(pg_times(*fine++, step), offset);
        const int32_t halves = pg_halves(raised, fine_doubled, fine_halvings, 1);
        const int32_t sum = pg_plus(pg_plus(halves, twice_offset) >> 1, *coarse++ * (1 << 19));
        *output++ = pg_quick_int8(sum, sum_doubled, sum_halvings, limits, 1);
    }
    pg_narrow(start, layer->count, &stored->output);
}
