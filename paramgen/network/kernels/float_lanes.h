/* The loads and multiply-adds that float32 layers are made of, four lanes at a time.
 *
 * An Arm FPU loads four registers with one instruction and has a multiply-add that rounds like the
 * plain C, but compilers choose neither. PG_NO_ASSEMBLY keeps to the plain C. */
#ifndef PG_FLOAT_LANES_H
#define PG_FLOAT_LANES_H

#include "base.h"

#if defined(__GNUC__) && defined(__ARMEL__) && defined(__ARM_FP) && !defined(PG_NO_ASSEMBLY)
#if (__ARM_FP & 6) == 6 /* It has both half and single precision. */
#define PG_ARM_FPU
#endif
#endif

typedef struct { float a, b, c, d; } pg_four;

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
PG_INLINE float pg_widen(uint16_t half)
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

/* Each `pg_next` function reads at a pointer, and moves the pointer past what it read. */
PG_INLINE float pg_next_weight(const void **at, int is_half)
{
    const void *here = *at;
    *at = (const char *)here + (is_half ? 2 : 4);
    return is_half ? pg_widen(*(const uint16_t *)here) : *(const float *)here;
}

/* The pointer must be aligned to four bytes. */
PG_INLINE pg_four pg_next_weights(const void **at, int is_half)
{
    pg_four four;
#ifdef PG_ARM_FPU
    register float a __asm__("s12"), b __asm__("s13"), c __asm__("s14"), d __asm__("s15");
    if (is_half) {
        __asm__("vldmia %4!, {s14-s15}\n\t"
                "vcvtb.f32.f16 s12, s14\n\tvcvtt.f32.f16 s13, s14\n\t"
                "vcvtb.f32.f16 s14, s15\n\tvcvtt.f32.f16 s15, s15"
                : "=t"(a), "=t"(b), "=t"(c), "=t"(d), "+r"(*at) : : "memory");
    } else {
        __asm__("vldmia %4!, {s12-s15}"
                : "=t"(a), "=t"(b), "=t"(c), "=t"(d), "+r"(*at) : : "memory");
    }
    four.a = a, four.b = b, four.c = c, four.d = d;
#else
    four.a = pg_next_weight(at, is_half);
    four.b = pg_next_weight(at, is_half);
    four.c = pg_next_weight(at, is_half);
    four.d = pg_next_weight(at, is_half);
#endif
    return four;
}

PG_INLINE pg_four pg_next_inputs(const float **at)
{
    pg_four four;
#ifdef PG_ARM_FPU
    register float a __asm__("s8"), b __asm__("s9"), c __asm__("s10"), d __asm__("s11");
    __asm__("vldmia %4!, {s8-s11}" : "=t"(a), "=t"(b), "=t"(c), "=t"(d), "+r"(*at) : : "memory");
    four.a = a, four.b = b, four.c = c, four.d = d;
#else
    four.a = (*at)[0], four.b = (*at)[1], four.c = (*at)[2], four.d = (*at)[3];
    *at += 4;
#endif
    return four;
}

/* Adds the next four weights' products with the next four inputs, or else with one input. */
PG_INLINE void pg_add_four(pg_four *sums, const float **inputs, float input, const void **weights,
                           int is_each, int is_half)
{
    pg_four x, w;
    if (is_each) x = pg_next_inputs(inputs);
    else x.a = x.b = x.c = x.d = input;
    w = pg_next_weights(weights, is_half);
    sums->a = pg_multiply_add(sums->a, x.a, w.a);
    sums->b = pg_multiply_add(sums->b, x.b, w.b);
    sums->c = pg_multiply_add(sums->c, x.c, w.c);
    sums->d = pg_multiply_add(sums->d, x.d, w.d);
}

#endif /* PG_FLOAT_LANES_H */
