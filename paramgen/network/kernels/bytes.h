/* Copies bytes without the C library, whose small variants move one at a time. */
#ifndef PG_BYTES_H
#define PG_BYTES_H

#include "cores.h"

#if PG_HELIUM
#define PG_BURST 16
#else
#define PG_BURST 32
#endif

/* Copies PG_BURST bytes between aligned addresses. A direction of -1 starts at their end. */
PG_INLINE void pg_copy_burst(int8_t *to, const int8_t *from, int direction)
{
#if PG_HELIUM
    (void)direction;
    vstrbq_s8(to, vldrbq_s8(from));
#elif PG_GNU
    PG_UNROLLED for (int i = 0; i < PG_BURST / 4; i++) {
        const int at = direction > 0 ? i : PG_BURST / 4 - 1 - i;
        ((pg_word *)(void *)to)[at] = ((const pg_word *)(const void *)from)[at];
    }
#else
    for (int i = 0; i < PG_BURST; i++) {
        const int at = direction > 0 ? i : PG_BURST - 1 - i;
        to[at] = from[at];
    }
#endif
}

PG_INLINE int pg_can_burst(const int8_t *to, const int8_t *from)
{
    return PG_HELIUM || (((uintptr_t)to | (uintptr_t)from) & 3) == 0;
}

/* The ranges may overlap if `to` is the lower. */
PG_LOOP void pg_copy_bytes(int8_t *to, const int8_t *from, int32_t count)
{
    const int8_t *end = from + count;
    if (pg_can_burst(to, from)) {
        const int8_t *last = end - (count & (PG_BURST - 1));
        for (; from != last; to += PG_BURST, from += PG_BURST) pg_copy_burst(to, from, 1);
#if PG_HELIUM
        if (from != end) {
            const mve_pred16_t rest = vctp8q((uint32_t)(end - from));
            vstrbq_p_s8(to, vldrbq_z_s8(from, rest), rest);
        }
        return;
#elif PG_GNU
        for (last = end - (count & 3); from != last; to += 4, from += 4) {
            *(pg_word *)(void *)to = *(const pg_word *)(const void *)from;
        }
#endif
    }
    while (from != end) *to++ = *from++;
}

PG_LOOP void pg_fill_bytes(int8_t *to, int32_t byte, int32_t count)
{
    const int8_t *end = to + count;
#if PG_GNU
    if (((uintptr_t)to & 3) == 0) {
        const int32_t word = (int32_t)((uint8_t)byte * 0x01010101u);
        for (; to != end - (count & 3); to += 4) *(pg_word *)(void *)to = word;
    }
#endif
    while (to != end) {
        *to++ = (int8_t)byte;
        PG_PIN(to); /* This keeps the loop from becoming a call of memset. */
    }
}

#endif /* PG_BYTES_H */
