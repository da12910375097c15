/* Classifies the same digits as main.c, with a model that paramgen has turned into a function. */
#include <stdio.h>
#include <string.h>

#include "cnn.h"
#include "samples.h"

static cnn_state state;
static cnn_arena arena;

/* The model's input has a scale of 1/16 and no zero point, so the pixels go in as they are. */
static int classify(const uint8_t *image)
{
    const int8_t *scores = cnn_output0(&state);
    int best = 0;

    memcpy(cnn_input0(&state), image, CNN_INPUT0_SIZE);
    if (cnn_run(&state) != PARAMGEN_OK) return -1;
    for (int i = 1; i < CNN_OUTPUT0_SIZE; i++) best = scores[i] > scores[best] ? i : best;
    return best;
}

int main(void)
{
    int right = 0;

    if (cnn_init(&state, &arena) != PARAMGEN_OK) return 1;
    printf("cnn: %d bytes of RAM\ncnn predictions: ", (int)(sizeof state + sizeof arena));
    for (int i = 0; i < SAMPLES_LABELS_COUNT; i++) {
        const int digit = classify(&samples_images[i * CNN_INPUT0_SIZE]);
        if (digit < 0) return 1;
        putchar('0' + digit);
        right += digit == samples_labels[i];
    }
    printf("\ncnn accuracy: %d of %d digits\n", right, SAMPLES_LABELS_COUNT);
    return 0;
}
