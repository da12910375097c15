/* What the float32 kernels with weights build on.
 *
 * An Arm FPU has a multiply-add that rounds like the plain C, and loads several registers with one
 * instruction, but compilers choose neither. PG_NO_ASSEMBLY keeps to the plain C. */
#ifndef PG_FLOAT_BASE_H
#define PG_FLOAT_BASE_H

#include "base.h"

#if defined(__GNUC__) && defined(__ARMEL__) && defined(__ARM_FP) && !defined(PG_NO_ASSEMBLY)
#if (__ARM_FP & 4) && defined(__ARM_FEATURE_FMA) /* All such FPUs can convert float16 too. */
#define PG_ARM_FPU
#endif
#endif

/* sum + x * y */
PG_INLINE float pg_multiply_add(float sum, float x, float y)
{
#ifdef PG_ARM_FPU
    __asm__("vmla.f32 %0, %1, %2" : "+t"(sum) : "t"(x), "t"(y));
    return sum;
#else
    return sum + x * y;
#endif
}

/* The value of a finite float16. */
PG_INLINE float pg_from_half(uint16_t half)
{
#ifdef PG_ARM_FPU
    float real = pg_float_from_bits(half);
    __asm__("vcvtb.f32.f16 %0, %0" : "+t"(real));
    return real;
#else
    /* A subnormal is made a normal number that is too large by 2^-14, which is then taken off. */
    const int32_t is_subnormal = !(half & 0x7C00), sign = half & 0x8000 ? INT32_MIN : 0;
    const int32_t size = ((half & 0x7FFF) << 13) + ((112 + is_subnormal) << 23);
    const float real = pg_float_from_bits(sign | size);
    return is_subnormal ? real - pg_float_from_bits(sign | 113 << 23) : real;
#endif
}

PG_INLINE float pg_real_weight(const void *weights, int32_t index, int is_half)
{
    if (is_half) return pg_from_half(((const uint16_t *)weights)[index]);
    return ((const float *)weights)[index];
}

#endif /* PG_FLOAT_BASE_H */
