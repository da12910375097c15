typedef struct {
    pg_place input, output, numbers;
    int32_t rows, depth;
} pg_cmsis_softmax_layer;

typedef struct { int32_t multiplier, shift, least_difference; } pg_cmsis_softmax_numbers;

PG_KERNEL void pg_cmsis_softmax(const pg_cmsis_softmax_layer *layer, pg_memory memory)
{
    const pg_cmsis_softmax_numbers *n =
        (const pg_cmsis_softmax_numbers *)pg_read(memory, layer->numbers);

    /* The library takes every difference that counts, once it is scaled, to be in range. */
    if (pg_cmsis_require(memory, n->multiplier >= 0 && n->shift >= 0 && n->shift <= 31 &&
                                     n->least_difference <= 0 &&
                                     n->least_difference >= -(INT32_MAX >> n->shift)))
        arm_softmax_s8((const int8_t *)pg_read(memory, layer->input), layer->rows, layer->depth,
                       n->multiplier, n->shift, n->least_difference,
                       (int8_t *)pg_write(memory, layer->output));
}
