/* What the kernels that call CMSIS-NN share. They follow the built-in kernels in NAME.c.
 *
 * A layer fails, and NAME_run with it, if the library asks for more scratch than the arena has for
 * it, if the library reports an error, or if a pack holds a shift that the library cannot do. */
#include "arm_nnfunctions.h"

/* The types of a layer, as the names of the library's functions end. */
enum { PG_CMSIS_S8, PG_CMSIS_S4, PG_CMSIS_S16 };

/* A convolution, a depthwise convolution or a dense layer. */
typedef struct {
    pg_place input, output, weights, bias, numbers;
    pg_place context; /* scratch, or a dense layer's kernel sums */
    int32_t context_bytes;
    int32_t factors; /* so many multipliers follow the numbers, and then as many shifts */
    int32_t has_int32_bias;
    cmsis_nn_dims input_dims, filter_dims, output_dims;
    cmsis_nn_tile stride, padding, dilation;
} pg_cmsis_weighted;

typedef struct {
    int32_t input_offset, output_offset;
    cmsis_nn_activation activation;
    int32_t filter_offset;
} pg_cmsis_numbers;

/* The arguments that those three kinds of layer have in common. */
typedef struct {
    cmsis_nn_context context;
    cmsis_nn_per_channel_quant_params factors;
    cmsis_nn_dims bias_dims;
    const pg_cmsis_numbers *numbers;
    const void *input, *bias;
    const int8_t *weights;
    void *output;
} pg_cmsis_operands;

/* Gives `holds`, and makes the run fail if it is false. */
PG_HELPER int pg_cmsis_require(pg_memory memory, int holds)
{
    if (!holds) *(int *)(uintptr_t)memory[PG_FAILED] = 1;
    return holds;
}

PG_HELPER int pg_cmsis_can_shift(int32_t shift, int32_t most)
{
    return shift >= -31 && shift <= most;
}

PG_HELPER cmsis_nn_context pg_cmsis_context(pg_memory memory, pg_place place, int32_t nbytes)
{
    cmsis_nn_context context;
    context.buf = nbytes ? (void *)(uintptr_t)pg_read(memory, place) : NULL;
    context.size = nbytes;
    return context;
}

/* Gives 0 if the layer must not run. */
PG_HELPER int pg_cmsis_find(pg_cmsis_operands *found, const pg_cmsis_weighted *layer,
                            pg_memory memory)
{
    const cmsis_nn_dims bias_dims = {1, 1, 1, layer->output_dims.c};
    int valid = 1;

    found->context = pg_cmsis_context(memory, layer->context, layer->context_bytes);
    found->numbers = (const pg_cmsis_numbers *)pg_read(memory, layer->numbers);
    found->factors.multiplier = (int32_t *)(uintptr_t)(found->numbers + 1);
    found->factors.shift = found->factors.multiplier + layer->factors;
    found->bias_dims = bias_dims;
    found->input = pg_read(memory, layer->input);
    found->bias = pg_read(memory, layer->bias);
    found->weights = (const int8_t *)pg_read(memory, layer->weights);
    found->output = pg_write(memory, layer->output);
    for (int32_t i = 0; i < layer->factors; i++)
        valid &= pg_cmsis_can_shift(found->factors.shift[i], layer->has_int32_bias ? 30 : 13);
    return pg_cmsis_require(memory, valid);
}

/* These two are used where `layer`, `memory`, `params` and the operands `at` are in scope. */
#define PG_CMSIS_CALL(function, Element, factors, bias)                                           \
    pg_cmsis_require(memory, function(&at.context, &params, factors, &layer->input_dims,          \
                                      (const Element *)at.input, &layer->filter_dims, at.weights, \
                                      &at.bias_dims, bias, &layer->output_dims,                   \
                                      (Element *)at.output) == ARM_CMSIS_NN_SUCCESS)

#define PG_CMSIS_WRAPPER(function, Element, bias)                                                 \
    (void)(pg_cmsis_require(memory, function##_get_buffer_size(&params, &layer->input_dims,       \
                                                               &layer->filter_dims,               \
                                                               &layer->output_dims) <=            \
                                        layer->context_bytes) &&                                  \
           PG_CMSIS_CALL(function, Element, &at.factors, bias))
