/* Scales sums to int8 in few instructions, where the factor is under a half, as nearly all are.
 *
 * Such a factor is stored as twice its multiplier, which sets the top bit, and as `halvings`, which
 * is one less than its right shift. The last halving rounds, and adds the zero point. */
#ifndef PG_QUICK_H
#define PG_QUICK_H

#include "cores.h"
#include "fixed_point.h"

/* What pg_scale gives before its last halving. Without `is_signed`, a negative result may be one
 * too high, which does not show after a ReLU. */
PG_INLINE int32_t pg_halves(int32_t x, int32_t doubled, int32_t halvings, int is_signed)
{
    if (PG_ROUNDS_ONCE) is_signed = 0; /* Only the last halving rounds then. */
    /* Adding -1 to a negative number makes its halves round away from zero. */
#if PG_ARM_DSP
    /* As a signed number the multiplier is too small by 2^32, and adding x makes up for that. */
    const int32_t start = is_signed ? pg_plus(x, x >> 31) : x;
    return pg_low_byte_shift(pg_plus_high_word(start, x, doubled), halvings);
#elif PG_GNU && PG_THUMB1 && __ARM_ARCH >= 6
    /* The rounded high word, from four products of 16 bits. In C it takes half as long again. */
    int32_t x_low, middle, carry;
    __asm__(".syntax unified\n"
            "uxth %[x_low], %[x]\n"
            "asrs %[x], %[x], #16\n"
            "uxth %[middle], %[m]\n"
            "lsrs %[m], %[m], #16\n"
            "movs %[carry], %[x_low]\n"
            "muls %[carry], %[middle], %[carry]\n"
            "lsrs %[carry], %[carry], #16\n"
            "muls %[middle], %[x], %[middle]\n"
            "adds %[middle], %[carry]\n"
#if !PG_ROUNDS_ONCE
            "movs %[carry], #128\n"
            "lsls %[carry], %[carry], #8\n"
            "adds %[middle], %[carry]\n"
#endif
            "muls %[x_low], %[m], %[x_low]\n"
            "uxth %[carry], %[middle]\n"
            "adds %[carry], %[x_low]\n"
            "lsrs %[carry], %[carry], #16\n"
            "asrs %[middle], %[middle], #16\n"
            "muls %[x], %[m], %[x]\n"
            "adds %[x], %[middle]\n"
            "adds %[x], %[carry]\n"
            : [x] "+l"(x), [m] "+l"(doubled), [x_low] "=&l"(x_low), [middle] "=&l"(middle),
              [carry] "=&l"(carry) : : "cc");
    if (is_signed) x = pg_plus(x, x >> 31);
    __asm__(".syntax unified\n asrs %0, %1" : "+l"(x) : "l"(halvings) : "cc");
    return x;
#else
    const int32_t high = (int32_t)((int64_t)x * (uint32_t)doubled >> 32);
    const int32_t round = PG_ROUNDS_ONCE ? 0 : (int32_t)((uint32_t)x * (uint32_t)doubled >> 31);
    return pg_plus(high, round + (is_signed ? x >> 31 : 0)) >> (halvings & 31);
#endif
}

/* A pg_range in the form that pg_quick_int8 takes. */
typedef struct { int32_t offset, least, most; } pg_limits;

PG_INLINE pg_limits pg_limits_of(const pg_range *range)
{
    const pg_limits limits = {pg_plus(pg_times(range->zero, 2), 1), range->least, range->most};
    return limits;
}

/* The stored element. pg_narrow must follow. */
PG_INLINE int8_t pg_quick_int8(int32_t x, int32_t doubled, int32_t halvings, pg_limits limits,
                               int is_signed)
{
    const int32_t twice = pg_plus(pg_halves(x, doubled, halvings, is_signed), limits.offset);
#if PG_ARM_DSP && !PG_HELIUM
    return (int8_t)pg_half_as_int8(twice);
#else
    int32_t result = twice >> 1;
    if (result < limits.least) result = limits.least;
    PG_PIN(result);
    if (result > limits.most) result = limits.most;
    PG_PIN(result);
    return (int8_t)result;
#endif
}

PG_LOOP void pg_clamp_all(int8_t *elements, int32_t count, int32_t least, int32_t most)
{
    for (const int8_t *end = elements + count; elements != end; elements++) {
        if (*elements < least) *elements = (int8_t)least;
        if (*elements > most) *elements = (int8_t)most;
    }
}

/* Arm's instruction saturates to all of int8. Converters make an activation span just that, so
 * only the rare one that does not takes this second pass. */
PG_INLINE int pg_must_narrow(const pg_range *range)
{
    return PG_ARM_DSP && !PG_HELIUM && (range->least != INT8_MIN || range->most != INT8_MAX);
}

PG_INLINE void pg_narrow(int8_t *elements, int32_t count, const pg_range *range)
{
    if (pg_must_narrow(range)) pg_clamp_all(elements, count, range->least, range->most);
}

/* Lanes are the sums of four neighbouring channels. */
#if PG_HELIUM

typedef int32x4_t pg_lanes;

PG_INLINE pg_lanes pg_load_lanes(const int32_t *sums) { return vldrwq_s32(sums); }
PG_INLINE void pg_save_lanes(int32_t *sums, pg_lanes lanes) { vstrwq_s32(sums, lanes); }

/* Takes plain multipliers and shifts, as pg_scale does, but the shifts must be negative. */
PG_INLINE pg_lanes pg_scale_lanes(pg_lanes x, pg_lanes multipliers, pg_lanes shifts)
{
    if (PG_ROUNDS_ONCE) return vrshlq_s32(vqdmulhq_s32(x, multipliers), shifts);
    x = vqrdmulhq_s32(x, multipliers);
    return vrshlq_s32(vaddq_s32(x, vshrq_n_s32(x, 31)), shifts);
}

PG_INLINE void pg_store_lanes(int8_t *output, pg_lanes x, pg_limits limits)
{
    x = vmaxq_s32(vaddq_n_s32(x, limits.offset >> 1), vdupq_n_s32(limits.least));
    vstrbq_s32(output, vminq_s32(x, vdupq_n_s32(limits.most)));
}

PG_INLINE pg_lanes pg_plain_multipliers(const int32_t *doubled)
{
    return vreinterpretq_s32_u32(vshrq_n_u32(vldrwq_u32((const uint32_t *)doubled), 1));
}

PG_INLINE pg_lanes pg_plain_shifts(const int8_t *halvings)
{
    return vmvnq_s32(vldrbq_s32(halvings));
}

PG_INLINE void pg_finish_lanes(int8_t *output, pg_lanes sums, const int32_t *doubled,
                               const int8_t *halvings, pg_limits limits)
{
    sums = pg_scale_lanes(sums, pg_plain_multipliers(doubled), pg_plain_shifts(halvings));
    pg_store_lanes(output, sums, limits);
}

#else

typedef struct { int32_t lane[4]; } pg_lanes;

PG_INLINE pg_lanes pg_load_lanes(const int32_t *sums)
{
    const pg_lanes lanes = {{sums[0], sums[1], sums[2], sums[3]}};
    return lanes;
}

PG_INLINE void pg_save_lanes(int32_t *sums, pg_lanes lanes)
{
    PG_UNROLLED for (int i = 0; i < 4; i++) sums[i] = lanes.lane[i];
}

PG_INLINE void pg_finish_lanes(int8_t *output, pg_lanes sums, const int32_t *doubled,
                               const int8_t *halvings, pg_limits limits)
{
    PG_UNROLLED for (int i = 0; i < 4; i++) {
        output[i] = pg_quick_int8(sums.lane[i], doubled[i], (uint8_t)halvings[i], limits, 1);
    }
}

#endif

#endif /* PG_QUICK_H */
