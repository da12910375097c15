/* An LSTM over a sequence, with int16 gates and an int16 cell. */
#include "column.h"
#include "curves.h"

enum { PG_INPUT_GATE, PG_FORGET_GATE, PG_CELL_GATE, PG_OUTPUT_GATE, PG_GATES };

typedef struct {
    pg_place input, output;
    pg_place hidden, cell; /* in the state, each batches x units */
    pg_place gates;        /* scratch for 5 x units int16 */
    pg_place sigmoid, numbers;
    pg_matrix from_input[PG_GATES], from_hidden[PG_GATES];
    pg_size batches, steps;
    pg_size batch_stride, step_stride; /* in rows of the input and the output */
} pg_lstm_layer;

typedef struct {
    pg_factor kept, added, shown; /* for the products with the forget, input and output gates */
    pg_curve_input cell_to_curve;
    pg_range cell, hidden;
} pg_lstm_numbers;

PG_INLINE int32_t pg_saturate16(int32_t x) { return pg_clamp(x, INT16_MIN, INT16_MAX); }

/* Fills the first four rows of `gates`, and uses the fifth. */
PG_HELPER void pg_lstm_gates(const pg_lstm_layer *layer, pg_memory memory, const void *input,
                             const void *hidden, int16_t *gates, int form)
{
    const uint16_t *table = (const uint16_t *)pg_read(memory, layer->sigmoid);
    const int32_t units = layer->from_input[0].rows;
    int16_t *recurrent = gates + PG_GATES * units;
    pg_weights matrix;

    for (int gate = 0; gate < PG_GATES; gate++, gates += units) {
        pg_find_weights(&matrix, &layer->from_input[gate], memory);
        pg_multiply_column(&matrix, units, input, gates, form);
        pg_find_weights(&matrix, &layer->from_hidden[gate], memory);
        pg_multiply_column(&matrix, units, hidden, recurrent, form);
        for (int32_t i = 0; i < units; i++) {
            const int32_t x = 3 * pg_saturate16(gates[i] + recurrent[i]);
            gates[i] = gate == PG_CELL_GATE ? pg_tanh16(table, x) : pg_logistic16(table, x);
        }
    }
}

PG_KERNEL void pg_lstm(const pg_lstm_layer *layer, pg_memory memory, int form)
{
    const pg_lstm_numbers *numbers = (const pg_lstm_numbers *)pg_read(memory, layer->numbers);
    const uint16_t *table = (const uint16_t *)pg_read(memory, layer->sigmoid);
    const int32_t units = layer->from_input[0].rows, bytes = pg_input_bytes(form);
    const int8_t *inputs = (const int8_t *)pg_read(memory, layer->input);
    void *output = pg_write(memory, layer->output);
    int8_t *hidden = (int8_t *)pg_write(memory, layer->hidden);
    int16_t *cell = (int16_t *)pg_write(memory, layer->cell);
    int16_t *gates = (int16_t *)pg_write(memory, layer->gates);

    for (int32_t batch = 0; batch < layer->batches; batch++, hidden += units * bytes, cell += units)
    for (int32_t step = 0; step < layer->steps; step++) {
        const int32_t row = batch * layer->batch_stride + step * layer->step_stride;
        const int8_t *input = inputs + row * layer->from_input[0].depth * bytes;
        pg_lstm_gates(layer, memory, input, hidden, gates, form);
        for (int32_t i = 0; i < units; i++) {
            const int16_t *gate = gates + i;
            const int32_t offered = gate[PG_INPUT_GATE * units] * gate[PG_CELL_GATE * units];
            const int32_t remembered = gate[PG_FORGET_GATE * units] * cell[i];
            const int32_t kept = pg_saturate16(pg_scale_by(remembered, &numbers->kept));
            const int32_t added = pg_saturate16(pg_scale_by(offered, &numbers->added));
            int32_t shown;
            cell[i] = (int16_t)pg_to_range(kept + added, &numbers->cell);
            shown = pg_tanh16(table, pg_to_curve(cell[i], &numbers->cell_to_curve));
            shown = pg_scale_by(shown * gate[PG_OUTPUT_GATE * units], &numbers->shown);
            shown = pg_to_range(shown, &numbers->hidden);
            pg_store(hidden, i, pg_input_type(form), shown);
            pg_store(output, row * units + i, pg_input_type(form), shown);
        }
    }
}
