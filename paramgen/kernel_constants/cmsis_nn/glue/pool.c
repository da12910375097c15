typedef struct {
    pg_place input, output, numbers, context;
    int32_t context_bytes;
    cmsis_nn_dims input_dims, filter_dims, output_dims;
    cmsis_nn_tile stride, padding;
} pg_cmsis_pool_layer;

#define PG_CMSIS_POOL(function, Element)                                                    \
    (function(&context, &params, &layer->input_dims,                                        \
              (const Element *)pg_read(memory, layer->input), &layer->filter_dims,          \
              &layer->output_dims, (Element *)pg_write(memory, layer->output)) ==           \
     ARM_CMSIS_NN_SUCCESS)

#define PG_CMSIS_AVERAGE(function, Element)                                                 \
    (function##_get_buffer_size(layer->output_dims.w, layer->input_dims.c) <= context.size && \
     PG_CMSIS_POOL(function, Element))

PG_KERNEL void pg_cmsis_pool(const pg_cmsis_pool_layer *layer, pg_memory memory, int types,
                             int averages)
{
    const cmsis_nn_context context = pg_cmsis_context(memory, layer->context, layer->context_bytes);
    const cmsis_nn_pool_params params = {
        layer->stride, layer->padding,
        *(const cmsis_nn_activation *)pg_read(memory, layer->numbers)};

    if (types == PG_CMSIS_S8)
        pg_cmsis_require(memory, averages ? PG_CMSIS_AVERAGE(arm_avgpool_s8, int8_t)
                                          : PG_CMSIS_POOL(arm_max_pool_s8, int8_t));
    else
        pg_cmsis_require(memory, averages ? PG_CMSIS_AVERAGE(arm_avgpool_s16, int16_t)
                                          : PG_CMSIS_POOL(arm_max_pool_s16, int16_t));
}
