/* A stand-in for CMSIS-NN: its types and calls, done by the plain loops in loops.c. */
#ifndef STAND_IN_NNFUNCTIONS_H
#define STAND_IN_NNFUNCTIONS_H

#include <stdbool.h>
#include <stdint.h>

typedef enum { ARM_CMSIS_NN_SUCCESS = 0, ARM_CMSIS_NN_ARG_ERROR = -1 } arm_cmsis_nn_status;

typedef struct { int32_t w, h; } cmsis_nn_tile;
typedef struct { int32_t n, h, w, c; } cmsis_nn_dims;
typedef struct { int32_t min, max; } cmsis_nn_activation;
typedef struct { void *buf; int32_t size; } cmsis_nn_context;
typedef struct { const void *data; const bool is_int32_bias; } cmsis_nn_bias_data;
typedef struct { int32_t *multiplier, *shift; } cmsis_nn_per_channel_quant_params;
typedef struct { int32_t multiplier, shift; } cmsis_nn_per_tensor_quant_params;
typedef struct { const int16_t *exp_lut, *one_by_one_lut; } cmsis_nn_softmax_lut_s16;

typedef struct {
    int32_t input_offset, output_offset;
    cmsis_nn_tile stride, padding, dilation;
    cmsis_nn_activation activation;
} cmsis_nn_conv_params;

typedef struct {
    int32_t input_offset, output_offset, ch_mult;
    cmsis_nn_tile stride, padding, dilation;
    cmsis_nn_activation activation;
} cmsis_nn_dw_conv_params;

typedef struct {
    int32_t input_offset, filter_offset, output_offset;
    cmsis_nn_activation activation;
} cmsis_nn_fc_params;

typedef struct {
    cmsis_nn_tile stride, padding;
    cmsis_nn_activation activation;
} cmsis_nn_pool_params;

#define WEIGHTED_KERNEL(name, Params, Quant, Value, Bias)                                        \
    arm_cmsis_nn_status name(const cmsis_nn_context *context, const cmsis_nn_##Params *params,   \
                             const cmsis_nn_##Quant##_quant_params *quant,                       \
                             const cmsis_nn_dims *input_dims, const Value *input,                \
                             const cmsis_nn_dims *filter_dims, const int8_t *weights,            \
                             const cmsis_nn_dims *bias_dims, const Bias *bias,                   \
                             const cmsis_nn_dims *output_dims, Value *output)

#define POOL_KERNEL(name, Value)                                                                 \
    arm_cmsis_nn_status name(const cmsis_nn_context *context, const cmsis_nn_pool_params *params,\
                             const cmsis_nn_dims *input_dims, const Value *input,                \
                             const cmsis_nn_dims *filter_dims,                                   \
                             const cmsis_nn_dims *output_dims, Value *output)

#define ADD_KERNEL(name, Value)                                                                  \
    arm_cmsis_nn_status name(const Value *a, const Value *b,                                     \
                             int32_t a_offset, int32_t a_multiplier, int32_t a_shift,            \
                             int32_t b_offset, int32_t b_multiplier, int32_t b_shift,            \
                             int32_t left_shift, Value *output, int32_t offset,                  \
                             int32_t multiplier, int32_t shift, int32_t min, int32_t max,        \
                             int32_t count)

#define SOFTMAX_KERNEL(name, Output)                                                             \
    void name(const int8_t *input, int32_t rows, int32_t row_size, int32_t multiplier,           \
              int32_t shift, int32_t diff_min, Output *output)

WEIGHTED_KERNEL(arm_convolve_wrapper_s8, conv_params, per_channel, int8_t, int32_t);
WEIGHTED_KERNEL(arm_convolve_wrapper_s4, conv_params, per_channel, int8_t, int32_t);
WEIGHTED_KERNEL(arm_convolve_wrapper_s16, conv_params, per_channel, int16_t, cmsis_nn_bias_data);
WEIGHTED_KERNEL(arm_depthwise_conv_wrapper_s8, dw_conv_params, per_channel, int8_t, int32_t);
WEIGHTED_KERNEL(arm_depthwise_conv_wrapper_s4, dw_conv_params, per_channel, int8_t, int32_t);
WEIGHTED_KERNEL(arm_depthwise_conv_wrapper_s16, dw_conv_params, per_channel, int16_t, int64_t);
WEIGHTED_KERNEL(arm_fully_connected_per_channel_s8, fc_params, per_channel, int8_t, int32_t);
WEIGHTED_KERNEL(arm_fully_connected_s8, fc_params, per_tensor, int8_t, int32_t);
WEIGHTED_KERNEL(arm_fully_connected_s4, fc_params, per_tensor, int8_t, int32_t);
WEIGHTED_KERNEL(arm_fully_connected_s16, fc_params, per_tensor, int16_t, int64_t);
POOL_KERNEL(arm_avgpool_s8, int8_t);
POOL_KERNEL(arm_avgpool_s16, int16_t);
POOL_KERNEL(arm_max_pool_s8, int8_t);
POOL_KERNEL(arm_max_pool_s16, int16_t);
ADD_KERNEL(arm_elementwise_add_s8, int8_t);
ADD_KERNEL(arm_elementwise_add_s16, int16_t);
SOFTMAX_KERNEL(arm_softmax_s8, int8_t);
SOFTMAX_KERNEL(arm_softmax_s8_s16, int16_t);

arm_cmsis_nn_status arm_softmax_s16(const int16_t *input, int32_t rows, int32_t row_size,
                                    int32_t multiplier, int32_t shift,
                                    const cmsis_nn_softmax_lut_s16 *tables, int16_t *output);

#define BUFFER_SIZE(name, Params)                                                                \
    int32_t name##_get_buffer_size(const cmsis_nn_##Params *params,                              \
                                   const cmsis_nn_dims *input_dims,                              \
                                   const cmsis_nn_dims *filter_dims,                             \
                                   const cmsis_nn_dims *output_dims)
#define EACH_WRAPPER(DO)                                                                         \
    DO(arm_convolve_wrapper_s8, conv_params) DO(arm_depthwise_conv_wrapper_s8, dw_conv_params)   \
    DO(arm_convolve_wrapper_s4, conv_params) DO(arm_depthwise_conv_wrapper_s4, dw_conv_params)   \
    DO(arm_convolve_wrapper_s16, conv_params) DO(arm_depthwise_conv_wrapper_s16, dw_conv_params)
#define DECLARE_BUFFER_SIZE(name, Params) BUFFER_SIZE(name, Params);
EACH_WRAPPER(DECLARE_BUFFER_SIZE)

int32_t arm_avgpool_s8_get_buffer_size(int width, int channels);
int32_t arm_avgpool_s16_get_buffer_size(int width, int channels);

#endif
