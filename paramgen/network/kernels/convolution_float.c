/* A convolution for float32, which may be grouped or transposed. It reads the image in place. */
#include "float_multiply.h"
#include "float_window.h"

typedef pg_float_window pg_convolution_float_layer;

PG_KERNEL void pg_convolution_float(const pg_convolution_float_layer *layer, pg_memory memory,
                                    int form)
{
    pg_float_slide(layer, memory, pg_float_multiply, form, 0);
}
