/* A float32 convolution's window, cut at build time into stretches that meet no padding. */
#ifndef PG_FLOAT_WINDOW_H
#define PG_FLOAT_WINDOW_H

#include "float_matrix.h"

/* Evenly spaced outputs along the height or the width, for which the same taps meet the input. */
typedef struct {
    pg_size first_output, outputs;
    pg_size first_tap, taps;
    pg_size first_input; /* under the first tap of the first output */
} pg_stretch;

/* Inputs and outputs are counted in elements here and in the stretches, and taps in weights. */
typedef struct {
    const pg_stretch *stretches;
    pg_size count;
    pg_size output_step, input_step; /* from one output of a stretch to the next */
    pg_size tap_weight, tap_input;   /* from one tap of a stretch to the next */
} pg_stretches;

typedef struct {
    pg_place input, output;
    pg_float_matrix matrix; /* of one group */
    pg_stretches y, x;
    pg_size batches, input_size, output_size; /* the sizes are those of one image */
    pg_size groups, group_inputs;
} pg_float_window;

/* Computes one stretch of one row of the output, for one group. */
typedef void pg_float_pass(const pg_float_matrix *matrix, pg_memory memory, int32_t group,
                           const pg_float_terms *terms, const float *input, float *output,
                           int form);

PG_INLINE void pg_float_slide(const pg_float_window *layer, pg_memory memory, pg_float_pass *pass,
                              int form, int is_depthwise)
{
    const pg_stretches *y = &layer->y, *x = &layer->x;
    const int32_t depth = layer->group_inputs;
    const int is_one_run = is_depthwise || (x->tap_input == depth && x->tap_weight == depth);
    const float *input = (const float *)pg_read(memory, layer->input);
    float *output = (float *)pg_write(memory, layer->output);
    pg_float_terms terms;

    terms.pixel_input = x->input_step;
    terms.pixel_output = x->output_step;
    terms.spacing = x->tap_input;
    terms.bands.input = y->tap_input;
    terms.bands.weight = y->tap_weight;
    terms.runs.input = is_one_run ? y->tap_input : x->tap_input;
    terms.runs.weight = is_one_run ? y->tap_weight : x->tap_weight;

    for (int32_t batch = 0; batch < layer->batches; batch++)
    for (const pg_stretch *down = y->stretches; down < y->stretches + y->count; down++)
    for (const pg_stretch *across = x->stretches; across < x->stretches + x->count; across++) {
        int32_t from = batch * layer->input_size + down->first_input + across->first_input;
        int32_t to = batch * layer->output_size + down->first_output + across->first_output;
        terms.pixels = across->outputs;
        terms.first_weight = down->first_tap + across->first_tap;
        /* Where the taps of a row are one run, the rows can take the place of the runs. */
        terms.bands.count = !down->taps || !across->taps ? 0 : is_one_run ? 1 : down->taps;
        terms.runs.count = is_one_run ? down->taps : across->taps;
        terms.length = is_one_run ? across->taps * depth : depth;
        for (int32_t row = 0; row < down->outputs; row++) {
            for (int32_t group = 0; group < layer->groups; group++) {
                pass(&layer->matrix, memory, group, &terms, input + from + group * depth,
                     output + to + group * layer->matrix.rows, form);
            }
            from += y->input_step;
            to += y->output_step;
        }
    }
}

#endif /* PG_FLOAT_WINDOW_H */
