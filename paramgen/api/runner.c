/* The program behind `paramgen run`: runner INPUTS OUTPUTS ROWS.
 *
 * INPUTS holds the model's constants, and then the inputs of each run. A dot is printed after each
 * run. model.h has the model, and the three lists that are used here. */
#include <stdio.h>
#include <stdlib.h>

#include "model.h"

#define LOAD(symbol, nbytes) \
    if (!(symbol = malloc(nbytes)) || !fread(symbol, nbytes, 1, inputs)) return 1;
#define READ(port, nbytes) \
    if (!fread(port(&state), nbytes, 1, inputs)) return 1;
#define WRITE(port, nbytes) \
    if (!fwrite(port(&state), nbytes, 1, outputs)) return 1;

static model_state state;
static model_arena arena;

int main(int argc, char **argv)
{
    FILE *inputs = argc == 4 ? fopen(argv[1], "rb") : NULL;
    FILE *outputs = inputs ? fopen(argv[2], "wb") : NULL;

    if (!outputs) return 1;
    EACH_CONSTANT(LOAD)
    if (model_init(&state, &arena) != PARAMGEN_OK) return 1;
    for (long long rows = atoll(argv[3]); rows > 0; rows--) {
        EACH_INPUT(READ)
        if (model_run(&state) != PARAMGEN_OK) return 1;
        EACH_OUTPUT(WRITE)
        putchar('.');
        if (rows < 4096 || rows % 16 == 0) fflush(stdout);
    }
    return fclose(outputs) != 0;
}
