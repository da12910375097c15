typedef pg_cmsis_weighted pg_cmsis_depthwise_layer;

PG_KERNEL void pg_cmsis_depthwise(const pg_cmsis_weighted *layer, pg_memory memory, int types)
{
    pg_cmsis_operands at;
    if (!pg_cmsis_find(&at, layer, memory)) return;
    const cmsis_nn_dw_conv_params params = {
        at.numbers->input_offset, at.numbers->output_offset,
        layer->output_dims.c / layer->input_dims.c,
        layer->stride, layer->padding, layer->dilation, at.numbers->activation};

    if (types == PG_CMSIS_S8)
        PG_CMSIS_WRAPPER(arm_depthwise_conv_wrapper_s8, int8_t, (const int32_t *)at.bias);
    else if (types == PG_CMSIS_S4)
        PG_CMSIS_WRAPPER(arm_depthwise_conv_wrapper_s4, int8_t, (const int32_t *)at.bias);
    else
        PG_CMSIS_WRAPPER(arm_depthwise_conv_wrapper_s16, int16_t, (const int64_t *)at.bias);
}
