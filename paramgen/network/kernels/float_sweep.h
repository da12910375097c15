/* The inner loops of every float32 layer with weights: one block of rows, over some pixels. */
#ifndef PG_FLOAT_SWEEP_H
#define PG_FLOAT_SWEEP_H

#include "float_base.h"

/* A kernel's `form` is made of these flags. */
enum {
    PG_FLOAT_WEIGHTS = 0,
    PG_HALF_WEIGHTS = 1,
    PG_FLOAT_DEPTHWISE = 2 /* Each row has an input of its own, next to that of the row before. */
};

/* Three nested loops, none of them empty. The rest are the bytes that are added to a pointer after
 * a run or a pixel, on top of what the loops within added. The assembly has these offsets. */
typedef struct {
    int32_t length, runs, pixels;
    int32_t pixel_input, pixel_weights, pixel_start, pixel_output;
    int32_t run_input, run_weights;
    int32_t spacing; /* from one input of a run to the next */
} pg_sweep;

/* Unoptimised code has too few registers to spare. */
#if defined(PG_ARM_FPU) && defined(__OPTIMIZE__)

/* The inputs are in s0 to s7, the weights in s8 to s15, and the sums in s16 to s23. These pieces
 * are for blocks of 2, 4, 6 and 8 rows. */
#define PG_ARM_SUMS_2 "{s16-s17}"
#define PG_ARM_SUMS_4 "{s16-s19}"
#define PG_ARM_SUMS_6 "{s16-s21}"
#define PG_ARM_SUMS_8 "{s16-s23}"
#define PG_ARM_PAIR(a, b, from) "vcvtb.f32.f16 " a ", " from "\n vcvtt.f32.f16 " b ", " from "\n"
#define PG_ARM_WIDEN_2 PG_ARM_PAIR("s8", "s9", "s12")
#define PG_ARM_WIDEN_4 PG_ARM_WIDEN_2 PG_ARM_PAIR("s10", "s11", "s13")
#define PG_ARM_WIDEN_6 PG_ARM_WIDEN_4 PG_ARM_PAIR("s12", "s13", "s14")
#define PG_ARM_WIDEN_8 PG_ARM_WIDEN_6 PG_ARM_PAIR("s14", "s15", "s15")
#define PG_ARM_MLA2(x) "vmla.f32 s16, s8, s0\n vmla.f32 s17, s9, " x(1) "\n"
#define PG_ARM_MLA4(x) PG_ARM_MLA2(x) "vmla.f32 s18, s10, " x(2) "\n vmla.f32 s19, s11, " x(3) "\n"
#define PG_ARM_MLA6(x) PG_ARM_MLA4(x) "vmla.f32 s20, s12, " x(4) "\n vmla.f32 s21, s13, " x(5) "\n"
#define PG_ARM_MLA8(x) PG_ARM_MLA6(x) "vmla.f32 s22, s14, " x(6) "\n vmla.f32 s23, s15, " x(7) "\n"
#define PG_ARM_SHARED(lane) "s0"
#define PG_ARM_OWN(lane) "s" #lane

#define PG_ARM_LOOPS(sums, term) \
    __asm__ __volatile__( \
        "1: vldmia %[start], " sums "\n ldr %[runs], [%[sweep], #4]\n" \
        "2: ldr %[n], [%[sweep]]\n" \
        "3:" term "subs %[n], %[n], #1\n bne 3b\n" \
        "add %[x], %[x], %[run_x]\n add %[w], %[w], %[run_w]\n" \
        "subs %[runs], %[runs], #1\n bne 2b\n" \
        "vstmia %[out], " sums "\n" \
        "ldr %[n], [%[sweep], #12]\n add %[x], %[x], %[n]\n" \
        "ldr %[n], [%[sweep], #16]\n add %[w], %[w], %[n]\n" \
        "ldr %[n], [%[sweep], #20]\n add %[start], %[start], %[n]\n" \
        "ldr %[n], [%[sweep], #24]\n add %[out], %[out], %[n]\n" \
        "subs %[pixels], %[pixels], #1\n bne 1b" \
        : [x] "+&r"(x), [w] "+&r"(w), [start] "+&r"(start), [out] "+&r"(out), \
          [pixels] "+&r"(pixels), [runs] "=&r"(runs), [n] "=&r"(n) \
        : [sweep] "r"(sweep), [run_x] "r"(run_x), [run_w] "r"(run_w), [spacing] "r"(spacing) \
        : "cc", "memory", "s0", "s1", "s2", "s3", "s4", "s5", "s6", "s7", "s8", "s9", "s10", \
          "s11", "s12", "s13", "s14", "s15", "s16", "s17", "s18", "s19", "s20", "s21", "s22", "s23")

#define PG_ARM_WITH(rows, inputs, load) \
    if (form & PG_FLOAT_DEPTHWISE) { \
        PG_ARM_LOOPS(PG_ARM_SUMS_##rows, "vldmia %[x], " inputs "\n add %[x], %[x], %[spacing]\n" \
                     load PG_ARM_MLA##rows(PG_ARM_OWN)); \
    } else { \
        PG_ARM_LOOPS(PG_ARM_SUMS_##rows, \
                     "vldmia %[x]!, {s0}\n" load PG_ARM_MLA##rows(PG_ARM_SHARED)); \
    }

#define PG_ARM_BLOCK(rows, inputs, singles, halves) \
    if (width == rows && (form & PG_HALF_WEIGHTS)) { \
        PG_ARM_WITH(rows, inputs, "vldmia %[w]!, " halves "\n" PG_ARM_WIDEN_##rows) \
    } else if (width == rows) { \
        PG_ARM_WITH(rows, inputs, "vldmia %[w]!, " singles "\n") \
    }

#endif

/* Does something for each row of a block, with no loop, so that the sums can be registers. */
#define PG_EACH_LANE(statement) \
    statement(0) statement(1) statement(2) statement(3) \
    statement(4) statement(5) statement(6) statement(7)
#define PG_START_LANE(lane) sums[lane] = lane < width ? start[lane] : 0;
#define PG_STORE_LANE(lane) if (lane < width) out[lane] = sums[lane];
#define PG_ADD_LANE(lane) \
    if (lane < width) { \
        const float weight = pg_real_weight(w + at_w, lane, form & PG_HALF_WEIGHTS); \
        const float input = term[form & PG_FLOAT_DEPTHWISE ? lane : 0]; \
        sums[lane] = pg_multiply_add(sums[lane], input, weight); \
    }

/* Each pixel's sums begin as those at `start`. Unless the block has one row, its weights must be
 * aligned to four bytes. */
PG_INLINE void pg_float_sweep(const pg_sweep *sweep, const float *x, const char *w,
                              const float *start, float *out, int width, int form)
{
    const int32_t run_x = sweep->run_input, run_w = sweep->run_weights, spacing = sweep->spacing;
    int32_t pixels = sweep->pixels, runs, n;
#ifdef PG_ARM_BLOCK
    PG_ARM_BLOCK(2, "{s0-s1}", "{s8-s9}", "{s12}")
    PG_ARM_BLOCK(4, "{s0-s3}", "{s8-s11}", "{s12-s13}")
    PG_ARM_BLOCK(6, "{s0-s5}", "{s8-s13}", "{s12-s14}")
    PG_ARM_BLOCK(8, "{s0-s7}", "{s8-s15}", "{s12-s15}")
    if (width > 1) return;
#endif
    for (intptr_t at_x = 0;; at_x += sweep->pixel_input) {
        intptr_t at_w = 0;
        float sums[8];
        PG_EACH_LANE(PG_START_LANE)
        runs = sweep->runs;
        do {
            n = sweep->length;
            do {
                const float *term = (const float *)(const void *)((const char *)x + at_x);
                PG_EACH_LANE(PG_ADD_LANE)
                at_x += spacing;
                at_w += width * (form & PG_HALF_WEIGHTS ? 2 : 4);
            } while (--n);
            at_x += run_x;
            at_w += run_w;
        } while (--runs);
        PG_EACH_LANE(PG_STORE_LANE)
        if (!--pixels) break;
        start += sweep->pixel_start >> 2;
        out += sweep->pixel_output >> 2;
    }
}

#endif /* PG_FLOAT_SWEEP_H */
