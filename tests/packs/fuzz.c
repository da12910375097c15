/* libFuzzer's entry. Checksums are mended and the pack's own schema is expected. */
#include "exercise.h"

int LLVMFuzzerTestOneInput(const unsigned char *bytes, size_t size)
{
    flash chip = load(bytes, size, 0);
    mend(&chip);
    both_ways(&chip, size < 4 * INDEX ? 0 : get_word(chip.bytes, SCHEMA));
    free(chip.bytes);
    return 0;
}
