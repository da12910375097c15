/* An LSTM, a GRU or a plain recurrent layer over a float32 sequence. */
#include "float_functions.h"
#include "float_multiply.h"

/* An LSTM's gates are in the order input, output, forget, cell, and a GRU's update, reset, new.
 * A GRU's reset gate acts after the product with the hidden state, or else before it. */
typedef enum { PG_CELL_RNN, PG_CELL_LSTM, PG_CELL_GRU, PG_CELL_GRU_RESET_FIRST } pg_cell;

typedef struct {
    pg_place input, output;
    pg_place hidden, cell; /* each batches x units, and updated in place */
    pg_place gates;        /* scratch for twice the rows of `from_input` */
    pg_place numbers;      /* alpha and beta of `gate`, those of `curve`, and the cell's limit */
    pg_float_matrix from_input, from_hidden;
    pg_float_matrix from_reset; /* the new gate's rows, where the reset gate acts first */
    pg_size units, batches, steps;
    pg_size first_row, batch_stride, step_stride; /* in rows of the input and the output */
} pg_recurrent_float_layer;

PG_KERNEL void pg_recurrent_float(const pg_recurrent_float_layer *layer, pg_memory memory,
                                  pg_cell kind, pg_function *gate, pg_function *curve, int form)
{
    const float *numbers = (const float *)pg_read(memory, layer->numbers);
    const int32_t units = layer->units;
    const int32_t gated = units * (kind == PG_CELL_RNN ? 0 : kind == PG_CELL_LSTM ? 3 : 2);
    const float *input = (const float *)pg_read(memory, layer->input);
    float *output = (float *)pg_write(memory, layer->output);
    float *hidden = (float *)pg_write(memory, layer->hidden);
    float *cell = (float *)pg_write(memory, layer->cell);
    float *gates = (float *)pg_write(memory, layer->gates), *recurrent = gates + gated + units;

    for (int32_t batch = 0; batch < layer->batches; batch++, hidden += units, cell += units)
    for (int32_t step = 0; step < layer->steps; step++) {
        const int32_t row =
            layer->first_row + batch * layer->batch_stride + step * layer->step_stride;
        const float *now = input + row * layer->from_input.depth;
        pg_float_vectors(&layer->from_input, memory, 1, now, gates, form);
        pg_float_vectors(&layer->from_hidden, memory, 1, hidden, recurrent, form);
        for (int32_t i = 0; i < gated; i++) {
            gates[i] = gate(gates[i] + recurrent[i], numbers[0], numbers[1]);
        }
        if (kind == PG_CELL_GRU_RESET_FIRST) {
            for (int32_t i = 0; i < units; i++) recurrent[i] = gates[units + i] * hidden[i];
            pg_float_vectors(&layer->from_reset, memory, 1, recurrent, recurrent + gated, form);
        }
        for (int32_t i = 0; i < units; i++) {
            const float past = recurrent[gated + i] * (kind == PG_CELL_GRU ? gates[units + i] : 1);
            float result = curve(gates[gated + i] + past, numbers[2], numbers[3]);
            if (kind == PG_CELL_LSTM) {
                result = gates[2 * units + i] * cell[i] + gates[i] * result;
                cell[i] = pg_between(result, -numbers[4], numbers[4]);
                result = gates[units + i] * curve(cell[i], numbers[2], numbers[3]);
            } else if (kind != PG_CELL_RNN) {
                result = (1 - gates[i]) * result + gates[i] * hidden[i];
            }
            output[row * units + i] = hidden[i] = result;
        }
    }
}
