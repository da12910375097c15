typedef pg_cmsis_weighted pg_cmsis_convolution_layer;

PG_KERNEL void pg_cmsis_convolution(const pg_cmsis_weighted *layer, pg_memory memory, int types)
{
    pg_cmsis_operands at;
    if (!pg_cmsis_find(&at, layer, memory)) return;
    const cmsis_nn_conv_params params = {
        at.numbers->input_offset, at.numbers->output_offset,
        layer->stride, layer->padding, layer->dilation, at.numbers->activation};
    const cmsis_nn_bias_data bias = {at.bias, layer->has_int32_bias != 0};

    if (types == PG_CMSIS_S8)
        PG_CMSIS_WRAPPER(arm_convolve_wrapper_s8, int8_t, (const int32_t *)at.bias);
    else if (types == PG_CMSIS_S4)
        PG_CMSIS_WRAPPER(arm_convolve_wrapper_s4, int8_t, (const int32_t *)at.bias);
    else
        PG_CMSIS_WRAPPER(arm_convolve_wrapper_s16, int16_t, &bias);
}
