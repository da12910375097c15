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

/* The instructions that a model's kernels can use: Helium, Arm's DSP extension, or neither. */
#if !IS_GNU /* The tuned kernels use GCC's extensions. */
#define INSTRUCTION_SET 0
#elif defined(__ARM_FEATURE_MVE) && (__ARM_FEATURE_MVE & 1)
#define INSTRUCTION_SET 2
#elif defined(__ARM_FEATURE_DSP) && defined(__ARM_FEATURE_SIMD32)
#define INSTRUCTION_SET 1
#else
#define INSTRUCTION_SET 0
#endif

/* Some ABIs put an underscore before every C name. */
#define TEXT(words) #words
#define TEXT_OF(macro) TEXT(macro)
#ifdef __USER_LABEL_PREFIX__
#define HAS_UNDERSCORE (sizeof TEXT_OF(__USER_LABEL_PREFIX__) > 1)
#else
#define HAS_UNDERSCORE 0
#endif

/* The text has an even length, so that `order` follows it with no padding. */
struct paramgen_probe {
    unsigned char text[22];
    unsigned short order;
};

extern const struct paramgen_probe paramgen_probe_facts;
const struct paramgen_probe paramgen_probe_facts = {
    {'p', 'a', 'r', 'a', 'm', 'g', 'e', 'n', '-', 'p', 'r', 'o', 'b', 'e', ':',
     sizeof(void *), sizeof(double), IS_AVR, IS_GNU, IS_CLANG, HAS_UNDERSCORE, INSTRUCTION_SET},
    0x0102
};
