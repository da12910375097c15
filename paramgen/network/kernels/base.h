/* What every kernel builds on.
 *
 * A kernel is `pg_NAME(layer, memory, ...)`. `layer` is a constant descriptor in this file, and
 * alone decides every loop's length and every address. Weights and other trained numbers may come
 * from a pack and be anything: sums of them wrap as unsigned integers, shifts by them are masked,
 * and zero points are narrowed before they are multiplied. Any further arguments choose a variant.
 * They are literals, so the compiler drops the variants that a model does not use.
 *
 * An output overlaps an input only where a kernel says that it may, or goes element by element.
 * Signed integers are taken to be two's complement, with a right shift that keeps the sign. */
#ifndef PG_BASE_H
#define PG_BASE_H

#include <limits.h>
#include <stdint.h>

#if INT_MAX < 0x7FFFFFFF
#error "a model needs a target whose int has at least 32 bits"
#endif

#if defined(__GNUC__) || defined(__clang__)
#define PG_KERNEL static __attribute__((noinline)) /* One copy serves all the layers. */
#define PG_HELPER static inline __attribute__((unused))
#define PG_INLINE static inline __attribute__((unused, always_inline))
#else
#define PG_KERNEL static
#define PG_HELPER static inline
#define PG_INLINE static inline
#endif

/* A size or a step in a descriptor. It has 16 bits in a model where they all fit. */
#ifndef PG_SIZE
#define PG_SIZE int32_t
#endif
typedef PG_SIZE pg_size;

/* Whether a scaled sum is rounded once, as in ONNX, or twice, as in TensorFlow Lite Micro. */
#ifndef PG_ROUNDS_ONCE
#define PG_ROUNDS_ONCE 0
#endif

/* The start of each region: the arena, the state, then the constants of each element type. */
typedef const void *const *pg_memory;

/* A region, and an offset in bytes within it. */
typedef uint32_t pg_place;
#define PG_AT(region, offset) ((pg_place)(region) << 28 | (offset))

PG_INLINE const void *pg_read(pg_memory memory, pg_place place)
{
    return (const unsigned char *)memory[place >> 28] + (place & 0x0FFFFFFFu);
}

/* Only for places in the arena and the state. */
PG_INLINE void *pg_write(pg_memory memory, pg_place place)
{
    void *start = (void *)(uintptr_t)pg_read(memory, place);
#if defined(__GNUC__) || defined(__clang__)
    /* This hides where the pointer came from. GCC 12 can otherwise derive an output's addresses
     * from an input's, conclude that the kernel writes nothing, and delete the call. */
    __asm__ __volatile__("" : "+r"(start) : : "memory");
#endif
    return start;
}

typedef enum { PG_INT8, PG_UINT8, PG_INT16, PG_INT32, PG_INT64, PG_FLOAT32 } pg_type;

typedef enum {
    PG_ADD, PG_SUB, PG_MUL, PG_SQUARED_DIFFERENCE, PG_MAXIMUM, PG_MINIMUM, PG_PRELU,
    PG_LOGISTIC, PG_TANH, PG_SOFTMAX, PG_LOG_SOFTMAX
} pg_operation;

/* These two take the integer types of up to 32 bits. */
PG_INLINE int32_t pg_load(const void *array, int32_t index, pg_type type)
{
    if (type == PG_INT8) return ((const int8_t *)array)[index];
    if (type == PG_INT16) return ((const int16_t *)array)[index];
    if (type == PG_UINT8) return ((const uint8_t *)array)[index];
    return ((const int32_t *)array)[index];
}

PG_INLINE void pg_store(void *array, int32_t index, pg_type type, int32_t value)
{
    if (type == PG_INT8 || type == PG_UINT8) ((uint8_t *)array)[index] = (uint8_t)value;
    else if (type == PG_INT16) ((int16_t *)array)[index] = (int16_t)value;
    else ((int32_t *)array)[index] = value;
}

PG_INLINE int32_t pg_min(int32_t a, int32_t b) { return a < b ? a : b; }
PG_INLINE int32_t pg_max(int32_t a, int32_t b) { return a > b ? a : b; }

/* A float32 scale is stored as its bits among the int32 constants. */
typedef struct { int32_t scale_bits, zero_point; } pg_quantization;

PG_INLINE float pg_float_from_bits(int32_t bits)
{
    union { int32_t bits; float real; } both;
    both.bits = bits;
    return both.real;
}

#endif /* PG_BASE_H */
