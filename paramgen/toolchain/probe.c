/* Compiled with the target's compiler and flags, and never run: paramgen reads the object. */

#ifdef __AVR__
#define IS_AVR 1
#else
#define IS_AVR 0
#endif
#if defined(__GNUC__) || defined(__clang__)
#define IS_GNU 1
#else
#define IS_GNU 0
#endif
#ifdef __clang__
#define IS_CLANG 1
#else
#define IS_CLANG 0
#endif

/* The text takes 20 bytes, so that `order` follows it with no padding. */
struct paramgen_probe {
    unsigned char text[20];
    unsigned short order;
    unsigned short spare;
};

extern const struct paramgen_probe paramgen_probe_facts;
const struct paramgen_probe paramgen_probe_facts = {
    {'p', 'a', 'r', 'a', 'm', 'g', 'e', 'n', '-', 'p', 'r', 'o', 'b', 'e', ':',
     sizeof(void *), sizeof(double), IS_AVR, IS_GNU, IS_CLANG},
    0x0102,
    0
};
