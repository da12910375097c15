/* Classifies 8x8 handwritten digits. The same code runs on float32, int8 and int4 weights. */
#include <stdio.h>

#include "digits.h"
#include "samples.h"

#define PIXELS DIGITS_HIDDEN_WEIGHT_DIM1
#define HIDDEN DIGITS_HIDDEN_WEIGHT_DIM0
#define CLASSES DIGITS_OUTPUT_WEIGHT_DIM0

typedef struct {
    paramgen_tensor weight, bias;
} layer;

/* out = weight * in + bias, a row at a time. The sizes are the firmware's own, as the buffers'
 * are, so that no pack can make it overrun them. */
static paramgen_status dense(const layer *l, const float *in, uint32_t columns, float *out,
                             uint32_t rows)
{
    float row[PIXELS > HIDDEN ? PIXELS : HIDDEN];
    paramgen_status status = paramgen_read_floats(&l->bias, 0, out, rows);

    for (uint32_t r = 0; r < rows && status == PARAMGEN_OK; r++) {
        status = paramgen_read_floats(&l->weight, r * columns, row, columns);
        for (uint32_t c = 0; c < columns; c++) out[r] += row[c] * in[c];
    }
    return status;
}

static int classify(const layer *hidden, const layer *output, const uint8_t *image)
{
    float pixels[PIXELS], features[HIDDEN], scores[CLASSES];
    int best = 0;

    for (int i = 0; i < PIXELS; i++) pixels[i] = image[i] / 16.0f;
    if (dense(hidden, pixels, PIXELS, features, HIDDEN)) return -1;
    for (int i = 0; i < HIDDEN; i++) features[i] = features[i] > 0 ? features[i] : 0;
    if (dense(output, features, HIDDEN, scores, CLASSES)) return -1;
    for (int i = 1; i < CLASSES; i++) best = scores[i] > scores[best] ? i : best;
    return best;
}

/* The pack partition's weights if they are whole and fit this firmware, or else the linked ones. */
static const paramgen_table *choose_weights(void)
{
#ifdef DIGITS_TENSORS_SCHEMA
    extern const char pack_start[], pack_end[]; /* from the linker script */
    static paramgen_table pack;
    char label[PARAMGEN_LABEL_BYTES];
    paramgen_status status =
        paramgen_open(&pack, pack_start, (size_t)(pack_end - pack_start), DIGITS_TENSORS_SCHEMA);

    if (status == PARAMGEN_OK) status = paramgen_check_pack(&pack);
    if (status == PARAMGEN_OK) status = paramgen_pack_label(&pack, label);
    if (status == PARAMGEN_OK) {
        printf("weights: pack \"%s\"\n", label);
        return &pack;
    }
    if (status != PARAMGEN_ERASED) printf("pack refused with status %d\n", status);
#endif
    printf("weights: linked\n");
    return &digits_tensors;
}

/* The flash that the tensors and their scales take. */
static unsigned long flash_bytes(const paramgen_table *weights)
{
    unsigned long total = 0;
    paramgen_tensor tensor, scales;

    for (uint32_t id = 0; paramgen_get(weights, id, &tensor) == PARAMGEN_OK; id++) {
        char line[64];
        paramgen_describe(&tensor, line, sizeof line);
        printf("  %s\n", line);
        total += tensor.nbytes;
        if (!paramgen_get_part(&tensor, PARAMGEN_SCALE, &scales)) total += scales.nbytes;
    }
    return total;
}

int main(void)
{
    const paramgen_table *weights = choose_weights();
    layer hidden, output;
    int right = 0;

    if (paramgen_find(weights, "hidden.weight", &hidden.weight) ||
        paramgen_find(weights, "hidden.bias", &hidden.bias) ||
        paramgen_get(weights, DIGITS_OUTPUT_WEIGHT_ID, &output.weight) ||
        paramgen_get(weights, DIGITS_OUTPUT_BIAS_ID, &output.bias)) {
        return 1;
    }
    printf("flash: %lu bytes of weights and scales\n", flash_bytes(weights));
    printf("predictions: ");
    for (int i = 0; i < SAMPLES_LABELS_COUNT; i++) {
        const int digit = classify(&hidden, &output, &samples_images[i * PIXELS]);
        if (digit < 0) return 1;
        putchar('0' + digit);
        right += digit == samples_labels[i];
    }
    printf("\naccuracy: %d of %d digits\n", right, SAMPLES_LABELS_COUNT);
    return 0;
}
