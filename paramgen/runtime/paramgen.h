/* The paramgen runtime: finds and reads the tensors of a linked table or of a pack.
 *
 * Freestanding C99. It has no heap and no mutable state, so any function may be called from any
 * thread or interrupt. Pointer arguments must not be NULL. After a failure, `out` is unspecified.
 * On ELF targets each function has its own section, and --gc-sections drops those not called.
 *
 * SPDX-License-Identifier: Apache-2.0
 */
#ifndef PARAMGEN_H
#define PARAMGEN_H

#include <stddef.h>
#include <stdint.h>

#define PARAMGEN_RUNTIME_VERSION 2
#define PARAMGEN_MAX_DIMS 10
#define PARAMGEN_LABEL_BYTES 64

#if defined(__CHAR_BIT__) ? __CHAR_BIT__ != 8 : !defined(UINT8_MAX)
#error "paramgen needs 8-bit bytes, and char is wider on this target"
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Types ---------------------------------------------------------------------------------- */

/* 16-bit floats are stored as their bits. paramgen_half is the native type, where there is one. */
typedef uint16_t paramgen_float16;
typedef uint16_t paramgen_bfloat16;
typedef struct { paramgen_float16 re; paramgen_float16 im; } paramgen_complex32;
typedef struct { float re; float im; } paramgen_complex64;
typedef struct { double re; double im; } paramgen_complex128;
typedef struct { int64_t value; } paramgen_widest_;

#if defined(__GNUC__) && defined(__ARM_FP16_FORMAT_IEEE)
#define PARAMGEN_HAS_HALF 1
typedef __fp16 paramgen_half;
#elif defined(__GNUC__) && defined(__FLT16_MANT_DIG__)
#define PARAMGEN_HAS_HALF 1
__extension__ typedef _Float16 paramgen_half;
#elif !defined(__STDC__) && !defined(__STDC_HOSTED__) && !defined(_MSC_VER)
/* This is no compiler but an analyser, which should see the code that depends on the type. */
#define PARAMGEN_HAS_HALF 1
typedef float paramgen_half;
#endif

/* Each dtype's row: (constant, name, C type, kind, bits, fraction bits). */
#define PARAMGEN_BOOL_ (PARAMGEN_BOOL, "bool", uint8_t, 'u', 8u, 0u)
#define PARAMGEN_INT2_ (PARAMGEN_INT2, "int2", uint8_t, 'i', 2u, 0u)
#define PARAMGEN_UINT2_ (PARAMGEN_UINT2, "uint2", uint8_t, 'u', 2u, 0u)
#define PARAMGEN_INT4_ (PARAMGEN_INT4, "int4", uint8_t, 'i', 4u, 0u)
#define PARAMGEN_UINT4_ (PARAMGEN_UINT4, "uint4", uint8_t, 'u', 4u, 0u)
#define PARAMGEN_INT8_ (PARAMGEN_INT8, "int8", int8_t, 'i', 8u, 0u)
#define PARAMGEN_UINT8_ (PARAMGEN_UINT8, "uint8", uint8_t, 'u', 8u, 0u)
#define PARAMGEN_INT16_ (PARAMGEN_INT16, "int16", int16_t, 'i', 16u, 0u)
#define PARAMGEN_UINT16_ (PARAMGEN_UINT16, "uint16", uint16_t, 'u', 16u, 0u)
#define PARAMGEN_INT32_ (PARAMGEN_INT32, "int32", int32_t, 'i', 32u, 0u)
#define PARAMGEN_UINT32_ (PARAMGEN_UINT32, "uint32", uint32_t, 'u', 32u, 0u)
#define PARAMGEN_INT64_ (PARAMGEN_INT64, "int64", int64_t, 'i', 64u, 0u)
#define PARAMGEN_UINT64_ (PARAMGEN_UINT64, "uint64", uint64_t, 'u', 64u, 0u)
#define PARAMGEN_FLOAT8_E4M3FN_ (PARAMGEN_FLOAT8_E4M3FN, "float8_e4m3fn", uint8_t, 'f', 8u, 3u)
#define PARAMGEN_FLOAT8_E5M2_ (PARAMGEN_FLOAT8_E5M2, "float8_e5m2", uint8_t, 'f', 8u, 2u)
#define PARAMGEN_FLOAT16_ (PARAMGEN_FLOAT16, "float16", paramgen_float16, 'f', 16u, 10u)
#define PARAMGEN_BFLOAT16_ (PARAMGEN_BFLOAT16, "bfloat16", paramgen_bfloat16, 'f', 16u, 7u)
#define PARAMGEN_FLOAT32_ (PARAMGEN_FLOAT32, "float32", float, 'f', 32u, 23u)
#define PARAMGEN_FLOAT64_ (PARAMGEN_FLOAT64, "float64", double, 'f', 64u, 52u)
#define PARAMGEN_COMPLEX32_ (PARAMGEN_COMPLEX32, "complex32", paramgen_complex32, 'c', 32u, 10u)
#define PARAMGEN_COMPLEX64_ (PARAMGEN_COMPLEX64, "complex64", paramgen_complex64, 'c', 64u, 23u)
#define PARAMGEN_COMPLEX128_ \
    (PARAMGEN_COMPLEX128, "complex128", paramgen_complex128, 'c', 128u, 52u)
#define PARAMGEN_Q7_ (PARAMGEN_Q7, "q7", int8_t, 'i', 8u, 7u)
#define PARAMGEN_Q15_ (PARAMGEN_Q15, "q15", int16_t, 'i', 16u, 15u)
#define PARAMGEN_Q31_ (PARAMGEN_Q31, "q31", int32_t, 'i', 32u, 31u)
#define PARAMGEN_PALETTE_ (PARAMGEN_PALETTE, "palette", uint8_t, 'u', 0u, 0u)

/* Applies the macro X to each row, in the order of their codes. */
#define PARAMGEN_EXPAND_(call) call
#define PARAMGEN_ROW_(macro, row) PARAMGEN_EXPAND_(macro row)
#define PARAMGEN_DTYPES(X)                                                       \
    PARAMGEN_ROW_(X, PARAMGEN_BOOL_) PARAMGEN_ROW_(X, PARAMGEN_INT2_)            \
    PARAMGEN_ROW_(X, PARAMGEN_UINT2_) PARAMGEN_ROW_(X, PARAMGEN_INT4_)           \
    PARAMGEN_ROW_(X, PARAMGEN_UINT4_) PARAMGEN_ROW_(X, PARAMGEN_INT8_)           \
    PARAMGEN_ROW_(X, PARAMGEN_UINT8_) PARAMGEN_ROW_(X, PARAMGEN_INT16_)          \
    PARAMGEN_ROW_(X, PARAMGEN_UINT16_) PARAMGEN_ROW_(X, PARAMGEN_INT32_)         \
    PARAMGEN_ROW_(X, PARAMGEN_UINT32_) PARAMGEN_ROW_(X, PARAMGEN_INT64_)         \
    PARAMGEN_ROW_(X, PARAMGEN_UINT64_) PARAMGEN_ROW_(X, PARAMGEN_FLOAT8_E4M3FN_) \
    PARAMGEN_ROW_(X, PARAMGEN_FLOAT8_E5M2_) PARAMGEN_ROW_(X, PARAMGEN_FLOAT16_)  \
    PARAMGEN_ROW_(X, PARAMGEN_BFLOAT16_) PARAMGEN_ROW_(X, PARAMGEN_FLOAT32_)     \
    PARAMGEN_ROW_(X, PARAMGEN_FLOAT64_) PARAMGEN_ROW_(X, PARAMGEN_COMPLEX32_)    \
    PARAMGEN_ROW_(X, PARAMGEN_COMPLEX64_) PARAMGEN_ROW_(X, PARAMGEN_COMPLEX128_) \
    PARAMGEN_ROW_(X, PARAMGEN_Q7_) PARAMGEN_ROW_(X, PARAMGEN_Q15_)               \
    PARAMGEN_ROW_(X, PARAMGEN_Q31_) PARAMGEN_ROW_(X, PARAMGEN_PALETTE_)

#define PARAMGEN_CODE_(constant, name, type, kind, bits, fraction) constant,
#define PARAMGEN_NAME_(constant, name, type, kind, bits, fraction) name,
#define PARAMGEN_TYPE_(constant, name, type, kind, bits, fraction) type

/* This does not compile if one of those types has an unexpected size. */
extern const char paramgen_type_sizes_[((sizeof(paramgen_complex32) == 4u)
    && (sizeof(paramgen_complex64) == (2u * sizeof(float)))
    && (sizeof(paramgen_complex128) == (2u * sizeof(double)))
#ifdef PARAMGEN_HAS_HALF
    && (sizeof(paramgen_half *) == sizeof(paramgen_float16 *))
#endif
    && (sizeof(paramgen_widest_) == 8u)
    && (sizeof(paramgen_bfloat16) == 2u)) ? 1 : -1];

/* These are plain integers, so that -fshort-enums cannot change a struct or a call. Each
 * list of constants declares an object that is never used, or cppcheck 2.10 sees an unused tag. */
typedef uint8_t paramgen_dtype;
extern const enum { PARAMGEN_DTYPES(PARAMGEN_CODE_) PARAMGEN_DTYPE_COUNT } paramgen_dtypes_;

typedef int paramgen_status;
extern const enum {
    PARAMGEN_OK,
    PARAMGEN_NOT_FOUND,        /* no such name, id or part */
    PARAMGEN_OUT_OF_RANGE,     /* the range passes the tensor's end */
    PARAMGEN_UNSUPPORTED,      /* no names, no real values, or not an open pack */
    PARAMGEN_DAMAGED,          /* a checksum or the pack's structure is wrong */
    PARAMGEN_READ_FAILED,      /* the read callback failed */
    PARAMGEN_ERASED,           /* the flash is blank */
    PARAMGEN_NOT_A_PACK,       /* something else is there */
    PARAMGEN_WRONG_BYTE_ORDER, /* the pack is for another target */
    PARAMGEN_WRONG_VERSION,    /* the pack's format is newer than this runtime */
    PARAMGEN_WRONG_SCHEMA,     /* the pack's tensors are not those this firmware was built for */
    PARAMGEN_MISALIGNED,       /* the pack's address is less aligned than its tensors */
    PARAMGEN_TRUNCATED,        /* the pack is longer than `nbytes`, or a string than `size` */
    PARAMGEN_INCOMPLETE        /* the pack's end was never written */
} paramgen_statuses_;

typedef uint8_t paramgen_part;
extern const enum {
    PARAMGEN_SCALE,         /* float32, one per channel */
    PARAMGEN_ZERO_POINT,    /* int32, one per channel */
    PARAMGEN_PALETTE_TABLE, /* the values, one row per channel */
    PARAMGEN_MULTIPLIER,    /* int32, one per channel */
    PARAMGEN_SHIFT          /* int32, one per channel */
} paramgen_parts_;

/* Copies `nbytes` from `offset` in a pack to `dst`, and returns 0 if it could. */
typedef int (*paramgen_reader)(void *context, uint32_t offset, void *dst, size_t nbytes);

struct paramgen_cursor_;
struct paramgen_tensor;

/* A set of tensors. All fields are private. It must outlive the descriptors taken from it. */
typedef struct paramgen_table {
    uint32_t words_;
    uint32_t rows_;
    uint32_t count_;
    uint32_t seed_;
    uint32_t buckets_;
    uint32_t slots_;
#ifdef __AVR__
    uint32_t (*locate_)(uint16_t row); /* far addresses are not constants in C */
#else
    const uint32_t *index_;
    const void *const *addresses_;
    const unsigned char *pack_;
    uint32_t (*load_)(struct paramgen_cursor_ *c, uint32_t at);
    const void *(*place_)(struct paramgen_cursor_ *c, uint32_t row, struct paramgen_tensor *out);
    paramgen_reader read_;
    void *context_;
    uint32_t size_;
    uint32_t crc_;
#endif
} paramgen_table;

/* Describes one tensor. `name` and `data` are NULL where memory is not mapped (AVR, a pack behind
 * a read callback): use paramgen_name and paramgen_read there. `name` is also NULL under
 * `lookup: id`. */
typedef struct paramgen_tensor {
    const char *name;
    const void *data;
    paramgen_dtype dtype;
    uint8_t ndim;
    uint32_t nbytes; /* the runtime fills this and the next two as one run of words */
    uint32_t crc32;
    uint32_t shape[PARAMGEN_MAX_DIMS]; /* as stored; only the first `ndim` are set */
    const paramgen_table *table_;
    uint32_t entry_;
    uint32_t address_;
} paramgen_tensor;

/* How a tensor's stored elements stand for its values. */
typedef struct paramgen_details {
    int8_t axis;          /* the stored axis along which its parts vary, or -1 */
    uint8_t element_bits; /* for a palette, of each index */
    uint8_t logical_ndim; /* the shape before `layout`; without one, the stored shape */
    uint32_t logical_shape[PARAMGEN_MAX_DIMS];
    char layout[64]; /* "ohwi", "nChw8c"; "" without one */
} paramgen_details;

/* ---- Lookup: the time does not depend on the number of tensors ------------------------------ */

/* Describes the tensor with this name in `out`. `name` ends with a NUL, and must match exactly.
 * The time grows only with the length of the name.
 *   PARAMGEN_NOT_FOUND    no tensor has the name
 *   PARAMGEN_UNSUPPORTED  the table has no names (`lookup: id`), or is a pack that failed to open
 * Here and below, a pack behind a read callback can also give PARAMGEN_READ_FAILED, and
 * PARAMGEN_DAMAGED if its flash has changed since it was opened. */
paramgen_status paramgen_find(const paramgen_table *table, const char *name, paramgen_tensor *out);

/* Describes the tensor with this id in `out`. Ids count from 0 in the manifest's order, and the
 * header has each as <SYMBOL>_ID.
 *   PARAMGEN_NOT_FOUND  the id is <NAME>_TENSORS_COUNT or more */
paramgen_status paramgen_get(const paramgen_table *table, uint32_t id, paramgen_tensor *out);

/* Describes a part of a tensor, such as its scales, as a tensor with no name. `out` may be
 * `tensor`.
 *   PARAMGEN_NOT_FOUND  the tensor has no such part */
paramgen_status paramgen_get_part(const paramgen_tensor *tensor, paramgen_part part,
                                  paramgen_tensor *out);

/* Gives a tensor's channel axis, the width of its elements, and its layout. Every tensor has
 * details, so only a pack can make this fail. */
paramgen_status paramgen_get_details(const paramgen_tensor *tensor, paramgen_details *out);

/* ---- Reading, from any kind of memory ------------------------------------------------------- */

/* Copies `nbytes` of the stored bytes, from `offset` on, to `dst`. Neither needs any alignment.
 *   PARAMGEN_OUT_OF_RANGE  the range passes the tensor's end; nothing is copied */
paramgen_status paramgen_read(const paramgen_tensor *tensor, uint32_t offset, void *dst,
                              size_t nbytes);

/* Reads every stored byte, and compares their CRC-32 with the one from the build. A tensor's parts
 * have their own, and are not read.
 *   PARAMGEN_DAMAGED  the checksums differ */
paramgen_status paramgen_check(const paramgen_tensor *tensor);

/* Gives `count` elements from the `first`, in stored order, as the values that they stand for:
 * looked up in the palette, less the zero point, times the scale. `dst` has room for `count`.
 *   PARAMGEN_OUT_OF_RANGE  the range passes the tensor's end
 *   PARAMGEN_UNSUPPORTED   the tensor is complex, or in its source's own encoding (GGUF blocks)
 * Call paramgen_read_floats. The two names that end in _ are private: the one multiplication is in
 * this header, so that paramgen.c links without a floating-point library. */
paramgen_status paramgen_decode_(const paramgen_tensor *tensor, uint32_t first, float *dst,
                                 size_t count, float (*multiply)(float a, float b));
static inline float paramgen_multiply_(float a, float b) { return a * b; }
static inline paramgen_status paramgen_read_floats(const paramgen_tensor *tensor, uint32_t first,
                                                   float *dst, size_t count)
{
    return paramgen_decode_(tensor, first, dst, count, paramgen_multiply_);
}

/* PARAMGEN_READ_SYMBOL copies bytes from a tensor's symbol to `dst`, on any target. It needs no
 * table, and the caller must keep the range within the tensor. */
#ifdef __AVR__
#define PARAMGEN_ADDRESS(symbol)                                                          \
    (__extension__({                                                                      \
        uint32_t far_;                                                                    \
        __asm__("ldi %A0,lo8(%1)\n\tldi %B0,hi8(%1)\n\tldi %C0,hh8(%1)\n\tclr %D0"        \
                : "=d"(far_) : "i"(&(symbol)));                                           \
        far_;                                                                             \
    }))
void paramgen_copy_(void *dst, uint32_t address, size_t nbytes);
#else
#define PARAMGEN_ADDRESS(symbol) ((const unsigned char *)&(symbol))
void paramgen_copy_(void *dst, const unsigned char *address, size_t nbytes);
#endif
#define PARAMGEN_READ_SYMBOL(symbol, offset, dst, nbytes) \
    paramgen_copy_(dst, PARAMGEN_ADDRESS(symbol) + (offset), nbytes)

/* ---- Strings -------------------------------------------------------------------------------- */

/* The number of strings in a tensor of `dtype: string`; 0 for any other, or after a failure. */
uint32_t paramgen_string_count(const paramgen_tensor *tensor);

/* The string with this index, as UTF-8 with a NUL. It is NULL past the end, for a tensor that does
 * not hold strings, and where memory is not mapped. */
const char *paramgen_string(const paramgen_tensor *tensor, uint32_t index);

/* Copies that string to `dst`, from any kind of memory. It writes at most `size` bytes, and ends
 * them with a NUL even after a failure.
 *   PARAMGEN_OUT_OF_RANGE  the index is past the end
 *   PARAMGEN_TRUNCATED     the string does not fit, and `dst` has its first `size` - 1 bytes
 *   PARAMGEN_UNSUPPORTED   the tensor does not hold strings */
paramgen_status paramgen_read_string(const paramgen_tensor *tensor, uint32_t index, char *dst,
                                     size_t size);

/* ---- Typed access --------------------------------------------------------------------------- */

#define PARAMGEN_ANY 0xFFFFFFFFu /* in place of a size that may be anything */

/* The data, if the tensor has this dtype and shape and is in mapped memory; otherwise NULL.
 * `shape` has `ndim` sizes. A scalar's shape is given as one size, 1. */
const void *paramgen_data(const paramgen_tensor *tensor, paramgen_dtype dtype, size_t ndim,
                          const uint32_t *shape);

/* paramgen_find and then paramgen_data. It gives NULL if either fails. */
const void *paramgen_find_data(const paramgen_table *table, const char *name, paramgen_dtype dtype,
                               size_t ndim, const uint32_t *shape);

/* const float *w = PARAMGEN_FIND_AS(&kws_tensors, "fc.weight", FLOAT32, 10, 64);
 * const int8_t *q = PARAMGEN_DATA_AS(&tensor, INT8, PARAMGEN_ANY, 3); */
#define PARAMGEN_FIND_AS(table, name, dtype, ...) \
    PARAMGEN_AS_(PARAMGEN_##dtype##_,             \
                 paramgen_find_data(table, name, PARAMGEN_##dtype, PARAMGEN_SHAPE_(__VA_ARGS__)))
#define PARAMGEN_DATA_AS(tensor, dtype, ...) \
    PARAMGEN_AS_(PARAMGEN_##dtype##_,        \
                 paramgen_data(tensor, PARAMGEN_##dtype, PARAMGEN_SHAPE_(__VA_ARGS__)))
#define PARAMGEN_AS_(row, data) ((const PARAMGEN_ROW_(PARAMGEN_TYPE_, row) *)(data))
#define PARAMGEN_SHAPE_(...) \
    sizeof(PARAMGEN_SIZES_(__VA_ARGS__)) / sizeof(uint32_t), PARAMGEN_SIZES_(__VA_ARGS__)
#ifdef __cplusplus
#define PARAMGEN_SIZES_ paramgen::sizes_
#else
#define PARAMGEN_SIZES_(...) (const uint32_t[]){__VA_ARGS__}
#endif

/* ---- Helpers -------------------------------------------------------------------------------- */

/* The bits of one element. It is 0 for an unknown dtype, and for PARAMGEN_PALETTE, whose width
 * paramgen_get_details gives. */
unsigned paramgen_element_bits(paramgen_dtype dtype);

/* The same in whole bytes, so it is also 0 for the 2-bit and 4-bit types. */
size_t paramgen_element_size(paramgen_dtype dtype);

/* The product of the stored shape: 1 for a scalar, and 0 for an empty tensor. */
uint32_t paramgen_element_count(const paramgen_tensor *tensor);

/* How many elements lie between neighbours along an axis, which must be less than `ndim`. */
uint32_t paramgen_stride(const paramgen_tensor *tensor, unsigned axis);

/* 1 if the two have the same number of axes and the same size on each, and otherwise 0. */
int paramgen_same_shape(const paramgen_tensor *a, const paramgen_tensor *b);

/* The name, or a line such as "fc.weight int8[10x64] 640 bytes". Like snprintf, both write at most
 * `size` bytes, end them with a NUL, and return the length of the whole text. */
size_t paramgen_name(const paramgen_tensor *tensor, char *dst, size_t size);
size_t paramgen_describe(const paramgen_tensor *tensor, char *dst, size_t size);

/* The dtype's name as a manifest spells it, or "?" if it is unknown. The text is constant. */
#ifdef __AVR__
/* A plain string is in RAM on AVR, so only a program that calls this pays for the names. */
static inline const char *paramgen_dtype_name(paramgen_dtype dtype)
{
    const char *const names[] = {PARAMGEN_DTYPES(PARAMGEN_NAME_)};
    return (dtype < PARAMGEN_DTYPE_COUNT) ? names[dtype] : "?";
}
#else
const char *paramgen_dtype_name(paramgen_dtype dtype);

/* ---- Packs ---------------------------------------------------------------------------------- */

/* Opens the pack that lies within `nbytes` at `pack`, with no copy. `schema` is the header's
 * <NAME>_TENSORS_SCHEMA. Checks everything but the tensors' data, in time proportional to the
 * index. No content can make the runtime read outside the `nbytes`, as long as the pack does not
 * change while it is open. After a failure `out` is an empty table, and the status says why: each
 * from PARAMGEN_DAMAGED on is explained where it is defined.
 *
 * Checksums catch accidents. Authenticity is the bootloader's job. */
paramgen_status paramgen_open(paramgen_table *out, const void *pack, size_t nbytes,
                              uint32_t schema);

/* The same, for flash that is not mapped. Every later call on the table goes through `read`, which
 * is given `context` and is never asked for more than the first `nbytes`. */
paramgen_status paramgen_open_reader(paramgen_table *out, paramgen_reader read, void *context,
                                     uint32_t nbytes, uint32_t schema);

/* Checks every byte that paramgen_open did not. Call it before a new pack is put to use.
 *   PARAMGEN_DAMAGED      the data's checksum is wrong
 *   PARAMGEN_UNSUPPORTED  the table is not an open pack */
paramgen_status paramgen_check_pack(const paramgen_table *pack);

/* Copies the label that the pack was given to `dst`, with a NUL after it.
 *   PARAMGEN_UNSUPPORTED  the table is not an open pack */
paramgen_status paramgen_pack_label(const paramgen_table *pack, char dst[PARAMGEN_LABEL_BYTES]);
#endif

#ifdef __cplusplus
}

#if __cplusplus >= 201103L || defined(_MSVC_LANG)
extern "C++" {
namespace paramgen {

struct float16 { paramgen_float16 bits; };
struct bfloat16 { paramgen_bfloat16 bits; };

/* C++ has no compound literals. */
template <size_t N> struct shape_ {
    uint32_t sizes[N];
    operator const uint32_t *() const { return sizes; }
};
template <typename... Sizes> shape_<sizeof...(Sizes)> sizes_(Sizes... sizes)
{
    return {{static_cast<uint32_t>(sizes)...}};
}

template <typename T> struct element;
template <typename T> struct element<const T> : element<T> {};
template <int First, int Second = First> struct codes_ { enum { dtype = First, also = Second }; };
template <> struct element<bool> : codes_<PARAMGEN_BOOL> {};
template <> struct element<int8_t> : codes_<PARAMGEN_INT8, PARAMGEN_Q7> {};
template <> struct element<int16_t> : codes_<PARAMGEN_INT16, PARAMGEN_Q15> {};
template <> struct element<int32_t> : codes_<PARAMGEN_INT32, PARAMGEN_Q31> {};
template <> struct element<int64_t> : codes_<PARAMGEN_INT64> {};
template <> struct element<uint8_t> : codes_<PARAMGEN_UINT8> {};
template <> struct element<uint16_t> : codes_<PARAMGEN_UINT16> {};
template <> struct element<uint32_t> : codes_<PARAMGEN_UINT32> {};
template <> struct element<uint64_t> : codes_<PARAMGEN_UINT64> {};
template <> struct element<float16> : codes_<PARAMGEN_FLOAT16> {};
template <> struct element<bfloat16> : codes_<PARAMGEN_BFLOAT16> {};
template <> struct element<float> : codes_<PARAMGEN_FLOAT32> {};
template <> struct element<double> : codes_<PARAMGEN_FLOAT64> {};
template <> struct element<paramgen_complex32> : codes_<PARAMGEN_COMPLEX32> {};
template <> struct element<paramgen_complex64> : codes_<PARAMGEN_COMPLEX64> {};
template <> struct element<paramgen_complex128> : codes_<PARAMGEN_COMPLEX128> {};
#ifdef PARAMGEN_HAS_HALF
template <> struct element<paramgen_half> : codes_<PARAMGEN_FLOAT16> {};
#endif

/* The data, or nullptr, as with paramgen_data. With no sizes, only the dtype is checked. */
template <typename T, typename... Sizes>
const T *data(const paramgen_tensor &tensor, Sizes... sizes)
{
    const uint32_t shape[] = {static_cast<uint32_t>(sizes)..., 0};
    if (tensor.dtype != element<T>::dtype && tensor.dtype != element<T>::also) return nullptr;
    if (sizeof...(sizes) == 0) return static_cast<const T *>(tensor.data);
    return static_cast<const T *>(paramgen_data(&tensor, tensor.dtype, sizeof...(sizes), shape));
}

/* const float *w = paramgen::find<float>(kws_tensors, "fc.weight", 10, 64); */
template <typename T, typename... Sizes>
const T *find(const paramgen_table &table, const char *name, Sizes... sizes)
{
    paramgen_tensor tensor;
    return paramgen_find(&table, name, &tensor) ? nullptr : data<T>(tensor, sizes...);
}

} /* namespace paramgen */
}
#endif
#endif

/* ---- For generated files -------------------------------------------------------------------- */

/* 1 or 0, or -1 where the compiler does not say. */
#if defined(__BYTE_ORDER__) && defined(__ORDER_BIG_ENDIAN__)
#define PARAMGEN_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)
#elif defined(__IAR_SYSTEMS_ICC__) && defined(__LITTLE_ENDIAN__)
#define PARAMGEN_BIG_ENDIAN (!__LITTLE_ENDIAN__)
#elif (defined(__CC_ARM) && defined(__BIG_ENDIAN)) || defined(__big_endian__) || \
    defined(__SDCC_stm8) || defined(__SDCC_hc08) || defined(__SDCC_s08)
#define PARAMGEN_BIG_ENDIAN 1
#elif defined(__CC_ARM) || defined(__little_endian__) || defined(_MSC_VER) || defined(__SDCC)
#define PARAMGEN_BIG_ENDIAN 0
#else
#define PARAMGEN_BIG_ENDIAN (-1)
#endif

/* Unless told, x86-64 compilers take an array to be aligned to 16, and vector loads then fault. */
#if defined(__x86_64__) && (defined(__GNUC__) || defined(__clang__))
#define PARAMGEN_ONLY_ALIGNED(bytes) __attribute__((aligned(bytes)))
#else
#define PARAMGEN_ONLY_ALIGNED(bytes)
#endif

/* Follows a struct's only member, and aligns it for any element. ISO C needs a second member. */
#if defined(__GNUC__) || defined(__clang__)
#define PARAMGEN_ALIGN_AS_INT64 __attribute__((aligned(__alignof__(paramgen_widest_))))
#else
#define PARAMGEN_ALIGN_AS_INT64 ; paramgen_widest_ align_
#endif

/* On AVR an ordinary read of these symbols would silently read RAM. GNU C has address spaces that
 * make it right; in ISO C and C++ the type is opaque, so that it does not compile. */
#ifndef __AVR__
#define PARAMGEN_SPACE
#elif defined(__FLASH) && !defined(__cplusplus) && !defined(__STRICT_ANSI__)
#ifdef __AVR_HAVE_ELPM__
#define PARAMGEN_SPACE __memx
#else
#define PARAMGEN_SPACE __flash
#endif
#endif
#define PARAMGEN_DECLARE_(type, symbol) extern const type symbol
#ifdef PARAMGEN_SPACE
#define PARAMGEN_ARRAY(type, symbol, count) PARAMGEN_VALUE(type, symbol)[count]
#define PARAMGEN_VALUE(type, symbol) extern const PARAMGEN_SPACE type symbol
#elif defined(__cplusplus) && !defined(__AVR_HAVE_ELPM__)
/* All flash is within reach of pgm_read_word(&t[i]), so an element has an address but no value. */
extern "C++" {
template <typename T> class paramgen_use_pgm_read { T in_flash_; };
}
#define PARAMGEN_ARRAY(type, symbol, count) PARAMGEN_VALUE(type, symbol)[count]
#define PARAMGEN_VALUE(type, symbol) \
    PARAMGEN_DECLARE_(paramgen_use_pgm_read<__typeof__(type)>, symbol)
#else
#define PARAMGEN_ARRAY(type, symbol, count) PARAMGEN_VALUE(type, symbol)
#define PARAMGEN_VALUE(type, symbol) extern const struct paramgen_use_PARAMGEN_READ_SYMBOL symbol
#endif

#ifdef PARAMGEN_SPACE
/* A tensor of strings starts with each one's offset, as four bytes with the lowest first. */
static inline const PARAMGEN_SPACE char *paramgen_string_at_(const PARAMGEN_SPACE uint8_t *strings,
                                                             size_t number)
{
#if defined(__XTENSA__) || defined(PARAMGEN_WORD_LOADS)
    uint8_t bytes[4];
    paramgen_copy_(bytes, &strings[4u * number], 4u);
#else
    const PARAMGEN_SPACE uint8_t *bytes = &strings[4u * number];
#endif
    return (const PARAMGEN_SPACE char *)&strings[(uint32_t)bytes[0] | ((uint32_t)bytes[1] << 8u) |
                                                 ((uint32_t)bytes[2] << 16u) |
                                                 ((uint32_t)bytes[3] << 24u)];
}
#endif

/* Sections of their own for one function, one array, and one small array that AVR keeps below
 * 64 KiB. Large arrays go after the code there, so as not to push other PROGMEM data past it.
 * Each name is a string. */
#define PARAMGEN_IN_(prefix, name) __attribute__((section(prefix name)))
#if defined(__GNUC__) && defined(__ELF__)
#define PARAMGEN_CODE(name) PARAMGEN_IN_(".text.", name)
#else
#define PARAMGEN_CODE(name)
#endif
#if defined(__AVR__)
#define PARAMGEN_RODATA(name) PARAMGEN_IN_(".text.paramgen.", name) __attribute__((aligned(2)))
#define PARAMGEN_NEAR(name) PARAMGEN_IN_(".progmem.data.", name)
#elif defined(__GNUC__) && defined(__ELF__)
#define PARAMGEN_RODATA(name) PARAMGEN_IN_(".rodata.", name)
#elif defined(__MINGW32__)
#define PARAMGEN_RODATA(name) PARAMGEN_IN_(".rdata$", name)
#else
#define PARAMGEN_RODATA(name)
#endif
#if defined(PARAMGEN_RUNTIME_SECTION) && !defined(PARAMGEN_NEAR)
#define PARAMGEN_NEAR(name) __attribute__((section(PARAMGEN_RUNTIME_SECTION)))
#elif !defined(PARAMGEN_NEAR)
#define PARAMGEN_NEAR(name) PARAMGEN_RODATA(name)
#endif

/* A program need not use every macro that a header offers, but MISRA's rule 2.5 asks that each be
 * used. So a header ends by listing them here, which expands them and leaves nothing. */
#define PARAMGEN_OFFERS(...) PARAMGEN_NOTHING_(__VA_ARGS__)
#define PARAMGEN_NOTHING_(...)
PARAMGEN_OFFERS(PARAMGEN_RUNTIME_VERSION, PARAMGEN_LABEL_BYTES, PARAMGEN_HAS_HALF, PARAMGEN_ANY)
PARAMGEN_OFFERS(PARAMGEN_BIG_ENDIAN, PARAMGEN_ALIGN_AS_INT64)
PARAMGEN_OFFERS(PARAMGEN_FIND_AS(t, n, BOOL, 1), PARAMGEN_DATA_AS(t, BOOL, 1))
PARAMGEN_OFFERS(PARAMGEN_READ_SYMBOL(s, 0, d, 1), PARAMGEN_NAME_(c, n, t, k, b, f))
PARAMGEN_OFFERS(PARAMGEN_ONLY_ALIGNED(1), PARAMGEN_ARRAY(t, s, 1), PARAMGEN_DECLARE_(t, s))
PARAMGEN_OFFERS(PARAMGEN_CODE(n), PARAMGEN_RODATA(n), PARAMGEN_NEAR(n), PARAMGEN_IN_(p, n))

#endif
