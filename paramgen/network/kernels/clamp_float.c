/* The activation that is fused to a float32 layer, applied where that layer's output lies.
 * It compares bits, which is quicker than comparing floats, and leaves a NaN as it is. */
#include "base.h"

typedef enum { PG_CLAMP_RELU, PG_CLAMP_RELU6, PG_CLAMP_RELU_N1_TO_1 } pg_float_clamp;

typedef struct {
    pg_place elements;
    pg_size count;
} pg_clamp_float_layer;

/* Sets an element to `bound` if it has the same sign, and is further from zero. */
PG_INLINE void pg_bound(float *element, uint32_t bound)
{
    union { float real; uint32_t bits; } x;
    x.real = *element;
    if (x.bits - bound <= 0x7F800000u - (bound & 0x7FFFFFFFu)) {
        *element = bound << 1 ? pg_float_from_bits((int32_t)bound) : 0;
    }
}

PG_INLINE void pg_clamp_element(float *element, pg_float_clamp clamp)
{
    pg_bound(element, clamp == PG_CLAMP_RELU_N1_TO_1 ? 0xBF800000u : 0x80000000u); /* -1 or -0 */
    if (clamp == PG_CLAMP_RELU6) pg_bound(element, 0x40C00000u);
    if (clamp == PG_CLAMP_RELU_N1_TO_1) pg_bound(element, 0x3F800000u);
}

PG_INLINE void pg_clamp_elements(float *at, int32_t count, pg_float_clamp clamp)
{
    for (; count & 3; count--) pg_clamp_element(at++, clamp);
    for (const float *end = at + count; at != end; at += 4) {
        pg_clamp_element(at, clamp);
        pg_clamp_element(at + 1, clamp);
        pg_clamp_element(at + 2, clamp);
        pg_clamp_element(at + 3, clamp);
    }
}

PG_KERNEL void pg_clamp_float(const pg_clamp_float_layer *layer, pg_memory memory,
                              pg_float_clamp clamp)
{
    float *at = (float *)pg_write(memory, layer->elements);
    if (clamp == PG_CLAMP_RELU) pg_clamp_elements(at, layer->count, PG_CLAMP_RELU);
    else if (clamp == PG_CLAMP_RELU6) pg_clamp_elements(at, layer->count, PG_CLAMP_RELU6);
    else pg_clamp_elements(at, layer->count, PG_CLAMP_RELU_N1_TO_1);
}
