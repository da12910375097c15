/* Calls the two functions that docs/cmsis-nn.md shows. The test supplies them, and their inputs. */
#include <stdio.h>

#include "documented.h"
#include "inputs.h"

int main(void)
{
    static int8_t image[KWS_OP0_OUTPUT_SIZE], logits[KWS_OP11_OUTPUT_SIZE];
    if (run_op0(features, image) || run_op11(pooled, logits)) return 1;
    for (int i = 0; i < KWS_OP0_OUTPUT_SIZE; i++) printf("%d ", image[i]);
    puts("");
    for (int i = 0; i < KWS_OP11_OUTPUT_SIZE; i++) printf("%d ", logits[i]);
    puts("");
    return 0;
}
