/* Prints a few values of the calibration that is linked in. Firmware that has opened its own
 * unit's pack passes that to `show` instead. */
#include <stdio.h>

#include "cal.h"

static int show(const paramgen_table *table)
{
    const uint16_t *rpm = PARAMGEN_FIND_AS(table, "rpm", UINT16, CAL_RPM_COUNT);
    const uint8_t *load = PARAMGEN_FIND_AS(table, "load", UINT8, CAL_LOAD_COUNT);
    const float *coolant = PARAMGEN_FIND_AS(table, "coolant", FLOAT32, CAL_COOLANT_COUNT);
    const cal_spark_row_t *spark = cal_spark_from(table);
    const cal_unit_t *unit = cal_unit_from(table);
    if (!rpm || !load || !coolant || !spark || !unit) return 1;

    const double advance = (double)spark[3][2] / (1 << CAL_SPARK_FRACTION_BITS);
    printf("spark at %d kPa and %d rpm: %.2f degrees\n", load[3], rpm[2], advance);
    printf("coolant at step 8: %.1f C\n", (double)coolant[8]);
    printf("injector trim: %.3f\n", (double)unit->injector_trim);
    return 0;
}

int main(void)
{
    return show(&cal_tensors);
}
