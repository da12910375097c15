typedef pg_cmsis_weighted pg_cmsis_dense_layer;

PG_KERNEL void pg_cmsis_dense(const pg_cmsis_weighted *layer, pg_memory memory, int types)
{
    pg_cmsis_operands at;
    if (!pg_cmsis_find(&at, layer, memory)) return;
    const cmsis_nn_fc_params params = {at.numbers->input_offset, at.numbers->filter_offset,
                                       at.numbers->output_offset, at.numbers->activation};
    const cmsis_nn_per_tensor_quant_params factor = {*at.factors.multiplier, *at.factors.shift};
    const int32_t *bias = (const int32_t *)at.bias;

    if (types == PG_CMSIS_S16)
        PG_CMSIS_CALL(arm_fully_connected_s16, int16_t, &factor, (const int64_t *)at.bias);
    else if (types == PG_CMSIS_S4)
        PG_CMSIS_CALL(arm_fully_connected_s4, int8_t, &factor, bias);
    else if (layer->factors == 1)
        PG_CMSIS_CALL(arm_fully_connected_s8, int8_t, &factor, bias);
    else
        PG_CMSIS_CALL(arm_fully_connected_per_channel_s8, int8_t, &at.factors, bias);
}
