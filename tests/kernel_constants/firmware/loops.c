/* Plain reference loops behind CMSIS-NN's calls. All but softmax round as TFLite Micro does.
 * Softmax is in floating point: it shows that the constants are right, but not the last bit. */
#include <math.h>
#include <stddef.h>

#include "arm_nnfunctions.h"

#define EACH(index, count) for (int32_t index = 0; index < (count); index++)

typedef struct {
    const void *data;
    int bits;
} Array;

#define ARRAY(pointer) ((Array){pointer, 8 * (int)sizeof *(pointer)})

static int64_t get(Array array, int32_t i)
{
    switch (array.bits) {
    case 4: return ((((const uint8_t *)array.data)[i / 2] >> i % 2 * 4 & 15) ^ 8) - 8;
    case 8: return ((const int8_t *)array.data)[i];
    case 16: return ((const int16_t *)array.data)[i];
    case 32: return ((const int32_t *)array.data)[i];
    default: return ((const int64_t *)array.data)[i];
    }
}

static void put(void *output, int bits, int32_t i, int64_t value, cmsis_nn_activation range)
{
    value = value < range.min ? range.min : value > range.max ? range.max : value;
    if (bits == 8) ((int8_t *)output)[i] = (int8_t)value;
    else ((int16_t *)output)[i] = (int16_t)value;
}

static int64_t divide_half_away(int64_t value, int64_t divisor)
{
    return (value + (value < 0 ? -divisor : divisor) / 2) / divisor;
}

static int64_t shift_half_up(int64_t value, int bits)
{
    return (value + (INT64_C(1) << (bits - 1))) >> bits;
}

/* A 32-bit sum is rounded twice; a 64-bit sum once, with a multiplier of 16 bits. */
static int64_t rescale(int64_t sum, int bits, int32_t multiplier, int32_t shift)
{
    if (bits == 64) {
        int64_t narrow = shift_half_up(multiplier, 16);
        return shift_half_up(sum * (narrow > INT16_MAX ? INT16_MAX : narrow), 15 - shift);
    }
    sum = shift_half_up(sum * (INT64_C(1) << (shift > 0 ? shift : 0)) * multiplier, 31);
    return divide_half_away(sum, INT64_C(1) << (shift < 0 ? -shift : 0));
}

/* The index of a pixel's first channel, or -1 for one in the padding. */
static int32_t pixel(const cmsis_nn_dims *dims, int32_t n, int32_t y, int32_t x)
{
    if (y < 0 || y >= dims->h || x < 0 || x >= dims->w) return -1;
    return ((n * dims->h + y) * dims->w + x) * dims->c;
}

static arm_cmsis_nn_status convolve(cmsis_nn_conv_params p, int32_t ch_mult,
                                    const cmsis_nn_per_channel_quant_params *quant,
                                    const cmsis_nn_dims *in, Array input,
                                    const cmsis_nn_dims *filter, Array weights, Array bias,
                                    const cmsis_nn_dims *out, void *output)
{
    int32_t depth = ch_mult ? 1 : filter->c; /* input channels for each output channel */
    int32_t group = ch_mult ? ch_mult : out->c / (in->c / depth); /* outputs that share them */
    EACH(n, in->n) EACH(y, out->h) EACH(x, out->w) EACH(c, out->c) {
        int64_t sum = get(bias, c);
        EACH(i, filter->h) EACH(j, filter->w) {
            int32_t from = pixel(in, n, y * p.stride.h - p.padding.h + i * p.dilation.h,
                                 x * p.stride.w - p.padding.w + j * p.dilation.w);
            int32_t taps = ch_mult ? pixel(filter, 0, i, j) + c : pixel(filter, c, i, j);
            EACH(k, from < 0 ? 0 : depth)
                sum += (get(input, from + c / group * depth + k) + p.input_offset) *
                       get(weights, taps + k);
        }
        sum = rescale(sum, bias.bits, quant->multiplier[c], quant->shift[c]);
        put(output, input.bits, pixel(out, n, y, x) + c, sum + p.output_offset, p.activation);
    }
    return ARM_CMSIS_NN_SUCCESS;
}

#define CONVOLVE(name, Value, weight_bits, Bias, biases)                                         \
    WEIGHTED_KERNEL(name, conv_params, per_channel, Value, Bias)                                 \
    {                                                                                            \
        (void)context, (void)bias_dims;                                                          \
        return convolve(*params, 0, quant, input_dims, ARRAY(input), filter_dims,                \
                        (Array){weights, weight_bits}, biases, output_dims, output);             \
    }
CONVOLVE(arm_convolve_wrapper_s8, int8_t, 8, int32_t, ARRAY(bias))
CONVOLVE(arm_convolve_wrapper_s4, int8_t, 4, int32_t, ARRAY(bias))
CONVOLVE(arm_convolve_wrapper_s16, int16_t, 8, cmsis_nn_bias_data,
         ((Array){bias->data, bias->is_int32_bias ? 32 : 64}))

#define DEPTHWISE(name, Value, weight_bits, Bias)                                                \
    WEIGHTED_KERNEL(name, dw_conv_params, per_channel, Value, Bias)                              \
    {                                                                                            \
        cmsis_nn_conv_params p = {params->input_offset, params->output_offset, params->stride,   \
                                  params->padding,      params->dilation,      params->activation};\
        (void)context, (void)bias_dims;                                                          \
        return convolve(p, params->ch_mult, quant, input_dims, ARRAY(input), filter_dims,        \
                        (Array){weights, weight_bits}, ARRAY(bias), output_dims, output);        \
    }
DEPTHWISE(arm_depthwise_conv_wrapper_s8, int8_t, 8, int32_t)
DEPTHWISE(arm_depthwise_conv_wrapper_s4, int8_t, 4, int32_t)
DEPTHWISE(arm_depthwise_conv_wrapper_s16, int16_t, 8, int64_t)

#ifndef SCRATCH_BYTES
#define SCRATCH_BYTES 0
#endif
#define DEFINE_BUFFER_SIZE(name, Params)                                                         \
    BUFFER_SIZE(name, Params)                                                                    \
    {                                                                                            \
        (void)params, (void)input_dims, (void)filter_dims, (void)output_dims;                    \
        return SCRATCH_BYTES;                                                                    \
    }
EACH_WRAPPER(DEFINE_BUFFER_SIZE)

int32_t arm_avgpool_s8_get_buffer_size(int width, int channels) { return 0 * width * channels; }
int32_t arm_avgpool_s16_get_buffer_size(int width, int channels) { return 0 * width * channels; }

/* One output's sum. Given kernel sums, it is also formed as on Helium, and the two must agree. */
static bool dot(int64_t *sum, const cmsis_nn_fc_params *p, const int32_t *kernel_sums, Array input,
                Array weights, Array bias, int32_t n, int32_t c, int32_t depth)
{
    int64_t helium = kernel_sums ? kernel_sums[c] : 0;
    *sum = get(bias, c);
    EACH(k, depth) {
        int64_t weight = get(weights, c * depth + k) + p->filter_offset;
        *sum += (get(input, n * depth + k) + p->input_offset) * weight;
        helium += get(input, n * depth + k) * weight;
    }
    return !kernel_sums || helium == *sum;
}

#define DENSE(name, Quant, Value, weight_bits, Bias, sums, channel)                              \
    WEIGHTED_KERNEL(name, fc_params, Quant, Value, Bias)                                         \
    {                                                                                            \
        (void)context, (void)bias_dims;                                                          \
        EACH(n, input_dims->n) EACH(c, output_dims->c) {                                         \
            int64_t sum;                                                                         \
            if (!dot(&sum, params, sums, ARRAY(input), (Array){weights, weight_bits},            \
                     ARRAY(bias), n, c, filter_dims->n))                                         \
                return ARM_CMSIS_NN_ARG_ERROR;                                                   \
            sum = rescale(sum, ARRAY(bias).bits, quant->multiplier channel, quant->shift channel);\
            put(output, ARRAY(input).bits, n * output_dims->c + c, sum + params->output_offset,  \
                params->activation);                                                             \
        }                                                                                        \
        return ARM_CMSIS_NN_SUCCESS;                                                             \
    }
DENSE(arm_fully_connected_per_channel_s8, per_channel, int8_t, 8, int32_t, context->buf, [c])
DENSE(arm_fully_connected_s8, per_tensor, int8_t, 8, int32_t, context->buf, )
DENSE(arm_fully_connected_s4, per_tensor, int8_t, 4, int32_t, NULL, )
DENSE(arm_fully_connected_s16, per_tensor, int16_t, 8, int64_t, NULL, )

static arm_cmsis_nn_status pool(bool average, const cmsis_nn_pool_params *p,
                                const cmsis_nn_dims *in, Array input, const cmsis_nn_dims *filter,
                                const cmsis_nn_dims *out, void *output)
{
    EACH(n, in->n) EACH(y, out->h) EACH(x, out->w) EACH(c, in->c) {
        int64_t sum = 0, count = 0, most = INT32_MIN;
        EACH(i, filter->h) EACH(j, filter->w) {
            int32_t from = pixel(in, n, y * p->stride.h - p->padding.h + i,
                                 x * p->stride.w - p->padding.w + j);
            if (from < 0) continue;
            sum += get(input, from + c), count++;
            if (get(input, from + c) > most) most = get(input, from + c);
        }
        put(output, input.bits, pixel(out, n, y, x) + c,
            average ? divide_half_away(sum, count) : most, p->activation);
    }
    return ARM_CMSIS_NN_SUCCESS;
}

#define POOL(name, Value, average)                                                               \
    POOL_KERNEL(name, Value)                                                                     \
    {                                                                                            \
        (void)context;                                                                           \
        return pool(average, params, input_dims, ARRAY(input), filter_dims, output_dims, output);\
    }
POOL(arm_avgpool_s8, int8_t, true)
POOL(arm_avgpool_s16, int16_t, true)
POOL(arm_max_pool_s8, int8_t, false)
POOL(arm_max_pool_s16, int16_t, false)

#define ADD(name, Value)                                                                         \
    ADD_KERNEL(name, Value)                                                                      \
    {                                                                                            \
        int64_t one = INT64_C(1) << left_shift;                                                  \
        EACH(i, count) {                                                                         \
            int64_t sum = rescale((a[i] + a_offset) * one, 32, a_multiplier, a_shift) +          \
                          rescale((b[i] + b_offset) * one, 32, b_multiplier, b_shift);           \
            put(output, ARRAY(a).bits, i, rescale(sum, 32, multiplier, shift) + offset,          \
                (cmsis_nn_activation){min, max});                                                \
        }                                                                                        \
        return ARM_CMSIS_NN_SUCCESS;                                                             \
    }
ADD(arm_elementwise_add_s8, int8_t)
ADD(arm_elementwise_add_s16, int16_t)

/* `step` is what one unit of input adds to the exponent. */
static void softmax(Array input, int32_t rows, int32_t size, double step, int32_t diff_min,
                    void *output, int bits, cmsis_nn_activation range)
{
    EACH(row, rows) {
        int64_t most = INT32_MIN;
        double sum = 0;
        EACH(i, size) if (get(input, row * size + i) > most) most = get(input, row * size + i);
        EACH(pass, 2) EACH(i, size) {
            int64_t diff = get(input, row * size + i) - most;
            double power = diff < diff_min ? 0 : exp(step * (double)diff);
            if (pass == 0) sum += power;
            else put(output, bits, row * size + i,
                     range.min + llround(power / sum * (range.max - range.min + 1)), range);
        }
    }
}

#define SOFTMAX(name, Output, least, most)                                                       \
    SOFTMAX_KERNEL(name, Output)                                                                 \
    {                                                                                            \
        softmax(ARRAY(input), rows, row_size, ldexp(multiplier, shift - 31 - 26), diff_min,      \
                output, ARRAY(output).bits, (cmsis_nn_activation){least, most});                 \
    }
SOFTMAX(arm_softmax_s8, int8_t, INT8_MIN, INT8_MAX)
SOFTMAX(arm_softmax_s8_s16, int16_t, INT16_MIN, INT16_MAX)

arm_cmsis_nn_status arm_softmax_s16(const int16_t *input, int32_t rows, int32_t row_size,
                                    int32_t multiplier, int32_t shift,
                                    const cmsis_nn_softmax_lut_s16 *tables, int16_t *output)
{
    softmax(ARRAY(input), rows, row_size, ldexp(multiplier, shift - 31) * 10 / 65535, INT32_MIN,
            output, 16, (cmsis_nn_activation){0, INT16_MAX});
    return tables->exp_lut && tables->one_by_one_lut ? ARM_CMSIS_NN_SUCCESS
                                                     : ARM_CMSIS_NN_ARG_ERROR;
}
