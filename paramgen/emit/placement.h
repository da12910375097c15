#ifdef __TINYC__
#undef __attribute__ /* glibc's headers define it away */
#endif

/* Each compiler's spelling of alignment, section and "keep". Define them for any other. */
#ifndef PARAMGEN_ALIGN
#if defined(__IAR_SYSTEMS_ICC__)
#define PARAMGEN_PRAGMA(text) _Pragma(#text)
#define PARAMGEN_ALIGN(bytes) PARAMGEN_PRAGMA(data_alignment = bytes)
#define PARAMGEN_SECTION(name, macho) PARAMGEN_PRAGMA(location = name)
#define PARAMGEN_KEEP __root
#elif defined(_MSC_VER)
#define PARAMGEN_ALIGN(bytes) __declspec(align(bytes))
#define PARAMGEN_SECTION(name, macho) __pragma(section(name, read)) __declspec(allocate(name))
#define PARAMGEN_KEEP
#elif defined(__GNUC__) || defined(__CC_ARM) || defined(__TI_COMPILER_VERSION__) || defined(__TINYC__)
#define PARAMGEN_ALIGN(bytes) __attribute__((aligned(bytes)))
#if defined(__APPLE__)
#define PARAMGEN_SECTION(name, macho) __attribute__((section(macho)))
#elif defined(__AVR__)
#define PARAMGEN_SECTION(name, macho) __attribute__((section(name), aligned(2)))
#else
#define PARAMGEN_SECTION(name, macho) __attribute__((section(name)))
#endif
#if defined(__has_attribute) && defined(__ELF__)
#if __has_attribute(retain)
#pragma GCC diagnostic ignored "-Wattributes" /* a GCC may know it, yet be built without it */
#define PARAMGEN_KEEP __attribute__((used, retain))
#endif
#endif
#ifndef PARAMGEN_KEEP
#define PARAMGEN_KEEP __attribute__((used))
#endif
#elif defined(__STDC_VERSION__) && __STDC_VERSION__ >= 201112L
#define PARAMGEN_ALIGN(bytes) _Alignas(bytes)
#else
#error "define PARAMGEN_ALIGN(bytes), PARAMGEN_SECTION(name, macho) and PARAMGEN_KEEP"
#endif
#endif

/* Many a GCC lacks `retain`. For those, an empty section that the linker always keeps refers to
 * the array. Before binutils 2.36 only notes were such sections, and on Windows .vectors is one. */
#define PARAMGEN_TEXT(symbol) #symbol
#if defined(__GNUC__) && !defined(__clang__) && defined(__ELF__)
#define PARAMGEN_ANCHOR(symbol)                                    \
    __asm__(".if .gasversion. >= 23600\n"                          \
            ".pushsection .rodata.paramgen_keep, \"aR\"\n"         \
            ".else\n"                                              \
            ".pushsection .note.paramgen_keep, \"\", %note\n"      \
            ".endif\n"                                             \
            ".reloc ., BFD_RELOC_NONE, " PARAMGEN_TEXT(symbol) "\n" \
            ".popsection");
#elif defined(__GNUC__) && defined(__MINGW32__)
#define PARAMGEN_LABEL(prefix, symbol) PARAMGEN_TEXT(prefix) PARAMGEN_TEXT(symbol)
#define PARAMGEN_ANCHOR(symbol)                           \
    __asm__(".section .vectors$paramgen_keep, \"dr\"\n"   \
            ".rva " PARAMGEN_LABEL(__USER_LABEL_PREFIX__, symbol) "\n.text");
#else
#define PARAMGEN_ANCHOR(symbol)
#endif

#if defined(__GNUC__) && (defined(__ELF__) || defined(__MINGW32__))
#define PARAMGEN_ALIAS(symbol) __attribute__((alias(#symbol)))
#define PARAMGEN_SAME_AS(symbol) PARAMGEN_ALIAS(symbol)
#endif

/* On AVR the header's address space would override the section here, and LTO needs the two types
 * to agree. So the data has a private name there, and its symbol is an alias. */
#ifdef __AVR__
#define PARAMGEN_STORED(symbol) paramgen_stored_##symbol
#pragma GCC diagnostic ignored "-Wuninitialized" /* which avr-gcc 5 says of every such alias */
#else
#define PARAMGEN_STORED(symbol) symbol
#endif

/* A declaration gives an array external linkage in C++. MSVC would want its alignment there. */
#if defined(_MSC_VER) && !defined(__cplusplus)
#define PARAMGEN_EXTERN(declarator)
#else
#define PARAMGEN_EXTERN(declarator) extern declarator;
#endif

/* C++ has no way to leave a string's NUL out of an array. */
#ifdef __cplusplus
#define PARAMGEN_NUL 1
#else
#define PARAMGEN_NUL 0
#endif

#ifdef __GNUC__
#pragma GCC diagnostic ignored "-Wpragmas"
#ifdef __clang__
#pragma GCC diagnostic ignored "-Wunknown-warning-option"
#pragma GCC diagnostic ignored "-Wnan-infinity-disabled"
#endif
#pragma GCC diagnostic ignored "-Woverlength-strings"
#pragma GCC diagnostic ignored "-Wunterminated-string-initialization"
#endif
