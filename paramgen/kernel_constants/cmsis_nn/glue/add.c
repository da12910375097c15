typedef struct {
    pg_place second, input, output, numbers;
    int32_t left_shift, count;
} pg_cmsis_add_layer;

typedef struct {
    struct { int32_t offset, multiplier, shift; } first, second, sum;
    cmsis_nn_activation activation;
} pg_cmsis_add_numbers;

#define PG_CMSIS_ADD(function, Element)                                                        \
    (function((const Element *)pg_read(memory, layer->input),                                  \
              (const Element *)pg_read(memory, layer->second),                                 \
              n->first.offset, n->first.multiplier, n->first.shift,                            \
              n->second.offset, n->second.multiplier, n->second.shift, layer->left_shift,      \
              (Element *)pg_write(memory, layer->output),                                      \
              n->sum.offset, n->sum.multiplier, n->sum.shift,                                  \
              n->activation.min, n->activation.max, layer->count) == ARM_CMSIS_NN_SUCCESS)

PG_KERNEL void pg_cmsis_add(const pg_cmsis_add_layer *layer, pg_memory memory, int types)
{
    const pg_cmsis_add_numbers *n = (const pg_cmsis_add_numbers *)pg_read(memory, layer->numbers);
    const int valid = pg_cmsis_can_shift(n->first.shift, 0) &&
                      pg_cmsis_can_shift(n->second.shift, 0) && pg_cmsis_can_shift(n->sum.shift, 0);

    if (types == PG_CMSIS_S8)
        pg_cmsis_require(memory, valid && PG_CMSIS_ADD(arm_elementwise_add_s8, int8_t));
    else
        pg_cmsis_require(memory, valid && PG_CMSIS_ADD(arm_elementwise_add_s16, int16_t));
}
