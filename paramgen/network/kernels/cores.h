/* What the compiler and the core offer to the tuned kernels. Nothing that is chosen here changes
 * the layout of the constants. */
#ifndef PG_CORES_H
#define PG_CORES_H

#include "base.h"

#if defined(__GNUC__) || defined(__clang__)
#define PG_GNU 1
/* A hot loop in a function of its own has all the registers to itself. */
#define PG_LOOP static __attribute__((unused, noinline))
#else
#define PG_GNU 0
#define PG_LOOP static
#endif

#if PG_GNU && defined(__ARM_FEATURE_SIMD32) && !defined(__ARM_BIG_ENDIAN)
#define PG_ARM_DSP 1
#else
#define PG_ARM_DSP 0
#endif

#if PG_ARM_DSP && defined(__ARM_FEATURE_MVE)
#define PG_HELIUM 1
#include <arm_mve.h>
#else
#define PG_HELIUM 0
#endif

/* The Cortex-M0 and M23 compute in eight registers, and have no long multiply. */
#if defined(__thumb__) && !defined(__thumb2__)
#define PG_THUMB1 1
#else
#define PG_THUMB1 0
#endif

/* It has five spare ones, which can do nothing but add. GCC gives them up under -Os. */
#if PG_GNU && PG_THUMB1 && defined(__OPTIMIZE__) \
    && (defined(__clang__) || !defined(__OPTIMIZE_SIZE__))
#define PG_SPARE_REGISTERS 1
#else
#define PG_SPARE_REGISTERS 0
#endif

/* Goes before a loop of a few turns, so that the arrays that it indexes become registers. */
#if defined(__clang__)
#define PG_UNROLLED _Pragma("unroll")
#elif PG_GNU && __GNUC__ >= 8
#define PG_UNROLLED _Pragma("GCC unroll 16")
#else
#define PG_UNROLLED
#endif

/* Compilers ignore that hint for a large body, which these repeat instead. */
#define PG_TWICE(statement) statement; statement
#define PG_FOUR_TIMES(statement) PG_TWICE(statement); PG_TWICE(statement)

/* Has a variable computed here, in a register. Compilers otherwise regroup an unrolled loop's
 * work until it no longer fits in the registers. It costs no instruction. */
#if PG_GNU && (defined(__arm__) || defined(__riscv))
#define PG_PIN(variable) __asm__ __volatile__("" : "+r"(variable))
#else
#define PG_PIN(variable) (void)0
#endif

/* Adds to a running sum, which wraps. */
PG_INLINE void pg_accumulate(int32_t *sum, int32_t term)
{
#if PG_GNU && defined(__riscv) && __riscv_xlen == 32
    __asm__ __volatile__("add %0, %0, %1" : "+r"(*sum) : "r"(term)); /* It stays in its register. */
#else
    *sum = (int32_t)((uint32_t)*sum + (uint32_t)term);
    PG_PIN(*sum);
#endif
}

/* The same in a spare register, where there are any. */
PG_INLINE void pg_accumulate_aside(int32_t *sum, int32_t term)
{
#if PG_SPARE_REGISTERS
    __asm__ __volatile__("add %0, %1" : "+h"(*sum) : "l"(term));
#else
    pg_accumulate(sum, term);
#endif
}

#if PG_GNU
typedef int32_t __attribute__((may_alias)) pg_word; /* four aligned bytes of any type */
#else
typedef int32_t pg_word;
#endif

#if PG_ARM_DSP
/* A "pair" is two int16 in a word. These are single instructions, written as assembly because
 * GCC's intrinsics lack some and cannot rotate an operand. They stay in the order written. */
#define PG_UNARY(name, text) \
    PG_INLINE int32_t name(int32_t a) \
    { \
        int32_t result; \
        __asm__ __volatile__(text : "=r"(result) : "r"(a)); \
        return result; \
    }
#define PG_BINARY(name, text) \
    PG_INLINE int32_t name(int32_t a, int32_t b) \
    { \
        int32_t result; \
        __asm__ __volatile__(text : "=r"(result) : "r"(a), "r"(b)); \
        return result; \
    }
#define PG_TERNARY(name, text) \
    PG_INLINE int32_t name(int32_t a, int32_t b, int32_t c) \
    { \
        int32_t result; \
        __asm__ __volatile__(text : "=r"(result) : "r"(a), "r"(b), "r"(c)); \
        return result; \
    }
#define PG_ACCUMULATING(name, text) \
    PG_INLINE int32_t name(int32_t a, int32_t b, int32_t c) \
    { \
        __asm__ __volatile__(text " %0, %1, %2, %0" : "+r"(a) : "r"(b), "r"(c)); \
        return a; \
    }

PG_UNARY(pg_even_bytes, "sxtb16 %0, %1")                   /* bytes 0 and 2, as a pair */
PG_UNARY(pg_odd_bytes, "sxtb16 %0, %1, ror #8")            /* bytes 1 and 3 */
PG_UNARY(pg_even_bytes_unsigned, "uxtb16 %0, %1")
PG_UNARY(pg_half_as_int8, "ssat %0, #8, %1, asr #1")       /* a >> 1, saturated */
PG_BINARY(pg_low_halves, "pkhbt %0, %1, %2, lsl #16")      /* that of a, then that of b */
PG_BINARY(pg_high_halves, "pkhtb %0, %2, %1, asr #16")
PG_BINARY(pg_low_byte_shift, "asr %0, %1, %2")             /* a >> b, defined for any b */
PG_TERNARY(pg_start_both_products, "smlad %0, %2, %3, %1") /* as the next, and keeps a */
PG_ACCUMULATING(pg_plus_both_products, "smlad")            /* a, plus the pairs b times c */
PG_ACCUMULATING(pg_plus_low_product, "smlabb")
PG_ACCUMULATING(pg_plus_high_product, "smlatt")
#if PG_ROUNDS_ONCE
PG_ACCUMULATING(pg_plus_high_word, "smmla")                /* a + b * c / 2^32, rounded down */
#else
PG_ACCUMULATING(pg_plus_high_word, "smmlar")               /* the same, rounded to the nearest */
#endif

/* Loads an aligned word and steps past it. */
PG_INLINE int32_t pg_take_word(const int8_t **next)
{
    int32_t word;
    __asm__ __volatile__("ldr %0, [%1], #4" : "=r"(word), "+r"(*next) : : "memory");
    return word;
}

/* Whether the compiler's flags let it load a word from any address. Clang says so even where it
 * loads byte by byte. */
#if defined(__ARM_FEATURE_UNALIGNED) && !defined(__clang__)
#define PG_ANY_ADDRESS 1
#else
#define PG_ANY_ADDRESS 0
#endif

PG_INLINE int32_t pg_four_bytes(const int8_t *bytes, int is_aligned)
{
    int32_t word;
    if (PG_ANY_ADDRESS || !is_aligned) __builtin_memcpy(&word, bytes, 4);
    else __asm__("ldr %0, %1" : "=r"(word) : "m"(*(const pg_word *)(const void *)bytes));
    return word;
}
#endif

#endif /* PG_CORES_H */
