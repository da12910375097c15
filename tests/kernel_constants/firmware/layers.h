/* One statement for each kind of layer, made of nothing but paramgen's names.
 * `OP` and `op` are a layer's prefix in both cases: KWS_OP0 and kws_op0. */
#ifndef LAYERS_H
#define LAYERS_H

#include <stdio.h>

#include "arm_nnfunctions.h"

static int64_t scratch[4096];
static const cmsis_nn_context scratch_context = {scratch, sizeof scratch};

#define CHECK(call) if ((call) != ARM_CMSIS_NN_SUCCESS) puts("a kernel failed")

#define WEIGHTED(OP, op, Params, PARAMS, Quant, context, bias, input, output)                    \
    do {                                                                                         \
        const cmsis_nn_##Params params = OP##_##PARAMS;                                          \
        const cmsis_nn_##Quant##_quant_params quant = OP##_QUANT_PARAMS;                         \
        const cmsis_nn_dims input_dims = OP##_INPUT_DIMS, filter_dims = OP##_FILTER_DIMS,        \
                            bias_dims = OP##_BIAS_DIMS, output_dims = OP##_OUTPUT_DIMS;          \
        CHECK(OP##_KERNEL(&context, &params, &quant, &input_dims, input, &filter_dims,           \
                          (const int8_t *)op##_weights, &bias_dims, bias, &output_dims, output));\
    } while (0)

#define CONV(OP, op, input, output)                                                              \
    WEIGHTED(OP, op, conv_params, CONV_PARAMS, per_channel, scratch_context, op##_bias, input,   \
             output)

#define CONV16(OP, op, input, output)                                                            \
    do {                                                                                         \
        const cmsis_nn_bias_data bias = OP##_BIAS_DATA;                                          \
        WEIGHTED(OP, op, conv_params, CONV_PARAMS, per_channel, scratch_context, &bias, input,   \
                 output);                                                                        \
    } while (0)

#define DEPTHWISE(OP, op, input, output)                                                         \
    WEIGHTED(OP, op, dw_conv_params, DW_CONV_PARAMS, per_channel, scratch_context, op##_bias,    \
             input, output)

#define DENSE_WITH(Quant, OP, op, input, output)                                                 \
    do {                                                                                         \
        const cmsis_nn_context context = OP##_CONTEXT;                                           \
        WEIGHTED(OP, op, fc_params, FC_PARAMS, Quant, context, op##_bias, input, output);        \
    } while (0)
#define DENSE(OP, op, input, output) DENSE_WITH(per_tensor, OP, op, input, output)
#define DENSE_PER_CHANNEL(OP, op, input, output) DENSE_WITH(per_channel, OP, op, input, output)

#define POOL(OP, op, input, output)                                                              \
    do {                                                                                         \
        const cmsis_nn_pool_params params = OP##_POOL_PARAMS;                                    \
        const cmsis_nn_dims input_dims = OP##_INPUT_DIMS, filter_dims = OP##_FILTER_DIMS,        \
                            output_dims = OP##_OUTPUT_DIMS;                                      \
        CHECK(OP##_KERNEL(&scratch_context, &params, &input_dims, input, &filter_dims,           \
                          &output_dims, output));                                                \
    } while (0)

#define ADD(OP, op, first, second, output)                                                       \
    CHECK(OP##_KERNEL(first, second, OP##_INPUT_ARGS, output, OP##_OUTPUT_ARGS))

#define SOFTMAX(OP, op, input, output)                                                           \
    OP##_KERNEL(input, OP##_NUM_ROWS, OP##_ROW_SIZE, op##_multiplier[0], op##_shift[0],          \
                op##_diff_min[0], output)

#define SOFTMAX16(OP, op, input, output)                                                         \
    do {                                                                                         \
        const cmsis_nn_softmax_lut_s16 tables = OP##_SOFTMAX_PARAMS;                             \
        CHECK(OP##_KERNEL(input, OP##_NUM_ROWS, OP##_ROW_SIZE, op##_multiplier[0],               \
                          op##_shift[0], &tables, output));                                      \
    } while (0)

/* A line of numbers. */
#define PRINT(values, count)                                                                     \
    for (long i = 0; i < (long)(count); i++)                                                     \
    printf("%d%c", (values)[i], i + 1 < (long)(count) ? ' ' : '\n')

#endif
