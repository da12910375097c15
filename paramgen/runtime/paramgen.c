/* The paramgen runtime. paramgen.h is its manual; the pack format's page describes the index.
 *
 * Nothing here divides, does floating-point arithmetic, shifts 64 bits by a variable, copies a
 * struct or has a switch: on small cores each of those would call a library.
 *
 * SPDX-License-Identifier: Apache-2.0
 */
#include "paramgen.h"

#if PARAMGEN_RUNTIME_VERSION != 1
#error "paramgen.c and paramgen.h come from different versions of paramgen"
#endif

/* An entry of the index: where its record is, and what the record holds. */
#define ENTRY_DTYPE(entry) ((paramgen_dtype)((entry) & 31u))
#define ENTRY_NDIM(entry) ((uint8_t)((entry) >> 5 & 15u))
#define ENTRY_HAS_DETAILS(entry) ((entry) >> 9 & 1u)
#define ENTRY_RECORD(entry) ((entry) >> 10)
#define ENTRY_NAME(entry) (ENTRY_RECORD(entry) + 2u + ENTRY_NDIM(entry))

/* The words before the record of a tensor with details, counted backwards. */
enum { SUMMARY = 1, FIRST_PART, LAYOUT, TERMS };
#define SUMMARY_PARTS(summary) ((summary) & 127u)
#define SUMMARY_ENCODED(summary) ((summary) >> 7 & 1u)
#define SUMMARY_AXIS(summary) ((int8_t)((int)((summary) >> 8 & 15u) - 1))
#define SUMMARY_INDEX_BITS(summary) ((unsigned)((summary) >> 12 & 7u))
#define SUMMARY_TERMS(summary) ((unsigned)((summary) >> 16 & 15u))

#define HASH_SPREAD UINT32_C(0x9E3779B2)

/* ---- Memory --------------------------------------------------------------------------------- */

#ifdef __GNUC__
typedef uint32_t __attribute__((may_alias)) any_word;
#define OUT_OF_LINE __attribute__((noinline))
#else
typedef uint32_t any_word;
#define OUT_OF_LINE
#endif

/* The ESP8266's flash faults on all but aligned 32-bit loads. `volatile` stops a compiler from
 * narrowing them. */
#if defined(__XTENSA__) && !defined(PARAMGEN_WORD_LOADS)
#define PARAMGEN_WORD_LOADS
#endif
#ifdef PARAMGEN_WORD_LOADS
#define LOAD(address) (*(const volatile any_word *)(const void *)(address))
#else
#define LOAD(address) (*(const any_word *)(const void *)(address))
#endif

#ifdef __AVR__
#include <avr/pgmspace.h>
#define NEAR_WORD(object) pgm_read_dword(&(object))
#define NEAR_COPY(dst, src, nbytes) paramgen_copy_(dst, (uintptr_t)(src), nbytes)
#define FIELD(table, name) NEAR_WORD((table)->name)
#define LOCATE(table, row) (((uint32_t (*)(uint16_t))pgm_read_word(&(table)->locate_))(row))

PARAMGEN_CODE(paramgen_copy_) void paramgen_copy_(void *dst, uint32_t address, size_t nbytes)
{
    unsigned char *to = (unsigned char *)dst;
    for (; nbytes; nbytes--, address++) {
#ifdef __AVR_HAVE_ELPM__
        *to++ = pgm_read_byte_far(address);
#else
        *to++ = pgm_read_byte((uint16_t)address);
#endif
    }
}
#else
#define NEAR_WORD(object) LOAD(&(object))
#define NEAR_COPY(dst, src, nbytes) paramgen_copy_(dst, (const unsigned char *)(src), nbytes)
#define FIELD(table, name) ((table)->name)

PARAMGEN_CODE(paramgen_copy_)
void paramgen_copy_(void *dst, const unsigned char *address, size_t nbytes)
{
    /* `volatile` keeps these loops from becoming a call to memcpy. */
    volatile unsigned char *to = (unsigned char *)dst;
#ifdef __GNUC__
    if ((((uintptr_t)to | (uintptr_t)address) & 3u) == 0) {
        for (; nbytes >= 4; nbytes -= 4, to += 4, address += 4) {
            *(volatile any_word *)(volatile void *)to = LOAD(address);
        }
    }
#endif
    for (; nbytes; nbytes--, address++) {
#ifdef PARAMGEN_WORD_LOADS
        const uint32_t around = LOAD((uintptr_t)address & ~(uintptr_t)3);
        *to++ = ((const unsigned char *)&around)[(uintptr_t)address & 3u];
#else
        *to++ = *address;
#endif
    }
}
#endif

/* Reads an index, and remembers a failure so that each read need not be tested. */
typedef struct paramgen_cursor_ {
    const paramgen_table *table;
    paramgen_status status;
} cursor;

PARAMGEN_CODE(paramgen_start)
static cursor *start(cursor *c, const paramgen_table *table)
{
    c->table = table;
    c->status = PARAMGEN_OK;
    return c;
}

/* One word of the index; 0 on failure. A pack's own function checks the bounds. */
PARAMGEN_CODE(paramgen_word) OUT_OF_LINE static uint32_t word(cursor *c, uint32_t at)
{
    const paramgen_table *table = c->table;
#ifdef __AVR__
    paramgen_copy_(&at, LOCATE(table, 0xFFFFu) + 4 * at, 4);
    return at;
#else
    return table->addresses_ ? LOAD(table->index_ + at) : table->load_(c, at);
#endif
}

/* ---- Lookup --------------------------------------------------------------------------------- */

/* Rows are the tensors by id, then their parts. */
PARAMGEN_CODE(paramgen_row) OUT_OF_LINE
static paramgen_status get_row(cursor *c, uint32_t row, paramgen_tensor *out)
{
    const paramgen_table *table = c->table;
    const uint32_t entry = word(c, row);
    uint32_t at = ENTRY_RECORD(entry);
    unsigned axis;

    out->table_ = table;
    out->entry_ = entry;
    out->dtype = ENTRY_DTYPE(entry);
    out->ndim = ENTRY_NDIM(entry);
    if (out->ndim > PARAMGEN_MAX_DIMS) return PARAMGEN_DAMAGED;
    out->nbytes = word(c, at++);
    out->crc32 = word(c, at++);
    for (axis = 0; axis < ENTRY_NDIM(entry); axis++) out->shape[axis] = word(c, at++);
    out->name = NULL;
#ifdef __AVR__
    out->data = NULL;
    out->address_ = LOCATE(table, (uint16_t)row);
#else
    if (table->index_ && table->slots_) out->name = (const char *)(table->index_ + at);
    out->data = table->addresses_ ? table->addresses_[row] : table->place_(c, row, out);
#endif
    return c->status;
}

PARAMGEN_CODE(paramgen_get)
paramgen_status paramgen_get(const paramgen_table *table, uint32_t id, paramgen_tensor *out)
{
    cursor c;
    return id < FIELD(table, count_) ? get_row(start(&c, table), id, out) : PARAMGEN_NOT_FOUND;
}

/* The hash table is 16-bit numbers: a displacement per bucket, then an id per slot. */
PARAMGEN_CODE(paramgen_hashed) OUT_OF_LINE
static uint32_t hashed(cursor *c, uint32_t hash, uint32_t size, uint32_t first)
{
    const uint32_t at = first + ((hash >> 16) * size >> 16);
    return word(c, FIELD(c->table, rows_) + (at >> 1)) >> (at & 1u) * 16 & 0xFFFFu;
}

/* Up to four characters as they would lie in a word of the index. */
PARAMGEN_CODE(paramgen_partial_word)
static uint32_t partial_word(const unsigned char *text, size_t length)
{
    uint32_t value = 0;
    while (length--) ((volatile unsigned char *)&value)[length] = text[length];
    return value;
}

#ifdef __GNUC__
typedef struct __attribute__((packed, may_alias)) { uint32_t value; } loose_word;
#define WHOLE_WORD(text) (((const loose_word *)(const void *)(text))->value)
#else
#define WHOLE_WORD(text) partial_word(text, 4)
#endif

#ifdef __AVR__
#define WORD_OF_NAME(c, at) word(c, at)
#else
#define WORD_OF_NAME(c, at) (table->index_ ? LOAD(table->index_ + (at)) : table->load_(c, at))
#endif

PARAMGEN_CODE(paramgen_find)
paramgen_status paramgen_find(const paramgen_table *table, const char *name, paramgen_tensor *out)
{
    const unsigned char *text = (const unsigned char *)name, *end = text;
    const uint32_t seed = FIELD(table, seed_), buckets = FIELD(table, buckets_);
    uint32_t hash = seed, at;
    cursor c;
    paramgen_status status;

    if (!FIELD(table, slots_)) return PARAMGEN_UNSUPPORTED;
    /* Four characters a turn, since -Os would spend half of the time on the loop's branch. */
#define HASH_ONE                      \
    if ((at = *end++) == 0) break; \
    hash = hash * seed + at
    for (;;) {
        HASH_ONE;
        HASH_ONE;
        HASH_ONE;
        HASH_ONE;
    }
    hash *= seed;
    at = hashed(start(&c, table), hash, buckets, 0);
    at = hashed(&c, hash * (at * HASH_SPREAD + seed), FIELD(table, slots_), buckets);
    if ((status = paramgen_get(table, at, out)) != PARAMGEN_OK) return status;

    /* A stored name is padded with NULs, so no comparison goes past its end. */
    for (at = ENTRY_NAME(out->entry_);; at++, text += 4) {
        const uint32_t stored = WORD_OF_NAME(&c, at);
        if (end - text <= 4) {
            if (stored == partial_word(text, (size_t)(end - text))) return c.status;
            break;
        }
        if (stored != WHOLE_WORD(text)) break;
    }
    return c.status ? c.status : PARAMGEN_NOT_FOUND;
}

/* One of the words before a tensor's record; 0 if it has none. */
PARAMGEN_CODE(paramgen_detail) static uint32_t detail(cursor *c, uint32_t entry, uint32_t back)
{
    return ENTRY_HAS_DETAILS(entry) ? word(c, ENTRY_RECORD(entry) - back) : 0;
}

PARAMGEN_CODE(paramgen_get_part)
paramgen_status paramgen_get_part(const paramgen_tensor *tensor, paramgen_part part,
                                  paramgen_tensor *out)
{
    cursor c;
    uint32_t parts = SUMMARY_PARTS(detail(start(&c, tensor->table_), tensor->entry_, SUMMARY));
    uint32_t row = detail(&c, tensor->entry_, FIRST_PART);

    for (; part; part--, parts >>= 1) row += parts & 1u;
    if (c.status) return c.status;
    if (!(parts & 1u)) return PARAMGEN_NOT_FOUND;
    return row < FIELD(c.table, rows_) ? get_row(&c, row, out) : PARAMGEN_DAMAGED;
}

/* ---- Reading -------------------------------------------------------------------------------- */

PARAMGEN_CODE(paramgen_read)
paramgen_status paramgen_read(const paramgen_tensor *tensor, uint32_t offset, void *dst,
                              size_t nbytes)
{
    if (offset > tensor->nbytes || nbytes > tensor->nbytes - offset) return PARAMGEN_OUT_OF_RANGE;
#ifdef __AVR__
    paramgen_copy_(dst, tensor->address_ + offset, nbytes);
#else
    if (tensor->data) {
        paramgen_copy_(dst, (const unsigned char *)tensor->data + offset, nbytes);
    } else {
        const paramgen_table *table = tensor->table_;
        /* Tested again, since flash behind a callback may have changed since it was opened. */
        if (tensor->address_ > table->size_ || tensor->nbytes > table->size_ - tensor->address_) {
            return PARAMGEN_DAMAGED;
        }
        if (table->read_(table->context_, tensor->address_ + offset, dst, nbytes)) {
            return PARAMGEN_READ_FAILED;
        }
    }
#endif
    return PARAMGEN_OK;
}

PARAMGEN_NEAR(paramgen_crc_table) static const uint32_t crc_of_nibble[16] = {
    0x00000000, 0x1DB71064, 0x3B6E20C8, 0x26D930AC, 0x76DC4190, 0x6B6B51F4, 0x4DB26158, 0x5005713C,
    0xEDB88320, 0xF00F9344, 0xD6D6A3E8, 0xCB61B38C, 0x9B64C2B0, 0x86D3D2D4, 0xA00AE278, 0xBDBDF21C,
};

PARAMGEN_CODE(paramgen_check_range) OUT_OF_LINE
static paramgen_status check_range(const paramgen_tensor *tensor, uint32_t offset, uint32_t end,
                                   uint32_t expected)
{
    uint32_t crc = 0xFFFFFFFFu, buffer[16];
    while (offset < end) {
        const size_t nbytes = end - offset < sizeof buffer ? (size_t)(end - offset) : sizeof buffer;
        const paramgen_status status = paramgen_read(tensor, offset, buffer, nbytes);
        size_t i;
        if (status) return status;
        for (i = 0; i < nbytes; i++) {
            crc ^= ((const unsigned char *)buffer)[i];
            crc = crc >> 4 ^ NEAR_WORD(crc_of_nibble[crc & 15u]);
            crc = crc >> 4 ^ NEAR_WORD(crc_of_nibble[crc & 15u]);
        }
        offset += (uint32_t)nbytes;
    }
    return ~crc == expected ? PARAMGEN_OK : PARAMGEN_DAMAGED;
}

PARAMGEN_CODE(paramgen_check) paramgen_status paramgen_check(const paramgen_tensor *tensor)
{
    return check_range(tensor, 0, tensor->nbytes, tensor->crc32);
}

/* ---- Types and shapes ----------------------------------------------------------------------- */

typedef struct { uint8_t kind, bits, fraction; } traits;
#define TRAITS(constant, name, type, kind, bits, fraction) {kind, bits, fraction},
PARAMGEN_NEAR(paramgen_traits) static const traits all_traits[32] = {PARAMGEN_DTYPES(TRAITS)};
PARAMGEN_NEAR(paramgen_dtype_names)
static const char dtype_names[][14] = {PARAMGEN_DTYPES(PARAMGEN_NAME_) "?"};
#define DTYPE_NAME(code) dtype_names[(code) < PARAMGEN_DTYPE_COUNT ? (code) : +PARAMGEN_DTYPE_COUNT]

#ifndef __AVR__
PARAMGEN_CODE(paramgen_dtype_name) const char *paramgen_dtype_name(paramgen_dtype dtype)
{
    return DTYPE_NAME(dtype);
}
#endif

PARAMGEN_CODE(paramgen_element_bits) unsigned paramgen_element_bits(paramgen_dtype dtype)
{
    uint8_t bits = 0;
    if (dtype < PARAMGEN_DTYPE_COUNT) NEAR_COPY(&bits, &all_traits[dtype].bits, 1);
    return bits;
}

PARAMGEN_CODE(paramgen_element_size) size_t paramgen_element_size(paramgen_dtype dtype)
{
    return paramgen_element_bits(dtype) >> 3;
}

PARAMGEN_CODE(paramgen_stored_bits)
static unsigned stored_bits(cursor *c, const paramgen_tensor *tensor)
{
    return tensor->dtype == PARAMGEN_PALETTE ? SUMMARY_INDEX_BITS(detail(c, tensor->entry_, SUMMARY))
                                             : paramgen_element_bits(tensor->dtype);
}

PARAMGEN_CODE(paramgen_stride) uint32_t paramgen_stride(const paramgen_tensor *tensor, unsigned axis)
{
    uint32_t stride = 1;
    while (++axis < tensor->ndim) stride *= tensor->shape[axis];
    return stride;
}

PARAMGEN_CODE(paramgen_element_count) uint32_t paramgen_element_count(const paramgen_tensor *tensor)
{
    return tensor->ndim ? tensor->shape[0] * paramgen_stride(tensor, 0) : 1;
}

PARAMGEN_CODE(paramgen_has_shape)
static int has_shape(const paramgen_tensor *tensor, size_t ndim, const uint32_t *shape)
{
    if (tensor->ndim != ndim) return 0;
    while (ndim--) {
        if (shape[ndim] != tensor->shape[ndim] && shape[ndim] != PARAMGEN_ANY) return 0;
    }
    return 1;
}

PARAMGEN_CODE(paramgen_same_shape)
int paramgen_same_shape(const paramgen_tensor *a, const paramgen_tensor *b)
{
    return has_shape(a, b->ndim, b->shape);
}

PARAMGEN_CODE(paramgen_data)
const void *paramgen_data(const paramgen_tensor *tensor, paramgen_dtype dtype, size_t ndim,
                          const uint32_t *shape)
{
    if (!tensor->ndim && ndim == 1 && shape[0] == 1) ndim = 0;
    return tensor->dtype == dtype && has_shape(tensor, ndim, shape) ? tensor->data : NULL;
}

PARAMGEN_CODE(paramgen_find_data)
const void *paramgen_find_data(const paramgen_table *table, const char *name, paramgen_dtype dtype,
                               size_t ndim, const uint32_t *shape)
{
    paramgen_tensor tensor;
    return paramgen_find(table, name, &tensor) ? NULL : paramgen_data(&tensor, dtype, ndim, shape);
}

/* ---- Text ----------------------------------------------------------------------------------- */

typedef struct { char *dst; size_t size, length; } writer;

PARAMGEN_CODE(paramgen_writer) static void start_text(writer *w, char *dst, size_t size)
{
    w->dst = dst;
    w->size = size;
    w->length = 0;
    if (size) dst[0] = 0;
}

PARAMGEN_CODE(paramgen_put) OUT_OF_LINE static void put(writer *w, char character)
{
    if (++w->length < w->size) {
        w->dst[w->length - 1] = character;
        w->dst[w->length] = 0;
    }
}

PARAMGEN_CODE(paramgen_put_stored) static void put_stored(writer *w, cursor *c, uint32_t at)
{
    for (;; at++) {
        const uint32_t four = word(c, at);
        const char *text = (const char *)&four;
        unsigned i;
        for (i = 0; i < 4; i++) {
            if (!text[i]) return;
            put(w, text[i]);
        }
    }
}

PARAMGEN_CODE(paramgen_put_constant) static void put_constant(writer *w, const char *text)
{
    char character;
    for (; NEAR_COPY(&character, text, 1), character; text++) put(w, character);
}

PARAMGEN_CODE(paramgen_divide) OUT_OF_LINE
static uint32_t divide(uint32_t number, uint32_t divisor, uint32_t *remainder)
{
    uint32_t rest = 0;
    unsigned turn;
    for (turn = 0; turn < 32; turn++) {
        const uint32_t carry = rest >> 31;
        rest = rest << 1 | number >> 31;
        number <<= 1;
        if (carry || rest >= divisor) {
            rest -= divisor;
            number |= 1;
        }
    }
    *remainder = rest;
    return number;
}

PARAMGEN_CODE(paramgen_put_number) static void put_number(writer *w, uint32_t number)
{
    char digits[10];
    unsigned count = 0;
    do {
        uint32_t digit;
        number = divide(number, 10, &digit);
        digits[count++] = (char)('0' + digit);
    } while (number);
    while (count) put(w, digits[--count]);
}

PARAMGEN_CODE(paramgen_name) size_t paramgen_name(const paramgen_tensor *tensor, char *dst, size_t size)
{
    cursor c;
    writer w;
    start_text(&w, dst, size);
    if (FIELD(tensor->table_, slots_)) {
        put_stored(&w, start(&c, tensor->table_), ENTRY_NAME(tensor->entry_));
    }
    return w.length;
}

PARAMGEN_NEAR(paramgen_bytes_word) static const char bytes_word[] = " bytes";

PARAMGEN_CODE(paramgen_describe)
size_t paramgen_describe(const paramgen_tensor *tensor, char *dst, size_t size)
{
    writer w;
    unsigned axis;
    start_text(&w, dst, size);
    if ((w.length = paramgen_name(tensor, dst, size)) != 0) put(&w, ' ');
    put_constant(&w, DTYPE_NAME(tensor->dtype));
    put(&w, '[');
    for (axis = 0; axis < tensor->ndim; axis++) {
        if (axis) put(&w, 'x');
        put_number(&w, tensor->shape[axis]);
    }
    put(&w, ']');
    put(&w, ' ');
    put_number(&w, tensor->nbytes);
    put_constant(&w, bytes_word);
    return w.length;
}

PARAMGEN_CODE(paramgen_get_details)
paramgen_status paramgen_get_details(const paramgen_tensor *tensor, paramgen_details *out)
{
    cursor c;
    writer w;
    uint32_t at = detail(start(&c, tensor->table_), tensor->entry_, LAYOUT);
    const uint32_t ndim = at ? word(&c, at) : tensor->ndim;
    unsigned axis;

    if (ndim > PARAMGEN_MAX_DIMS) return PARAMGEN_DAMAGED;
    out->axis = SUMMARY_AXIS(detail(&c, tensor->entry_, SUMMARY));
    if (out->axis >= tensor->ndim) return PARAMGEN_DAMAGED;
    out->element_bits = (uint8_t)stored_bits(&c, tensor);
    out->logical_ndim = (uint8_t)ndim;
    for (axis = 0; axis < ndim; axis++) {
        ((volatile uint32_t *)out->logical_shape)[axis] = at ? word(&c, ++at) : tensor->shape[axis];
    }
    start_text(&w, out->layout, sizeof out->layout);
    if (at) put_stored(&w, &c, at + 1);
    return c.status;
}

/* ---- Real values ---------------------------------------------------------------------------- */

#define FLOAT_SIGN UINT32_C(0x80000000)
#define FLOAT_INFINITY UINT32_C(0x7F800000)
#define FLOAT_NAN UINT32_C(0x7FC00000)

/* The bits of the float nearest to (high * 2^32 + low) * 2^exponent, ties to even. */
PARAMGEN_CODE(paramgen_nearest) static uint32_t nearest_float(uint32_t high, uint32_t low, int exponent)
{
    if (!(high | low)) return 0;
    for (; !high && !(low >> 24); exponent -= 8) low <<= 8;
    for (; !high && !(low >> 31); exponent--) low <<= 1;
    for (; high || exponent < -157; exponent++) { /* bit 0 remembers what is lost */
        low = high << 31 | low >> 1 | (low & 1u);
        high >>= 1;
    }
    if (exponent > 96) return FLOAT_INFINITY;
    /* The leading bit adds 1 to the exponent, as does a carry out of the rounding. */
    return ((uint32_t)(exponent + 157) << 23) + (low >> 8) +
           ((low & 0xFFu) + (low >> 8 & 1u) > 0x80u);
}

/* One stored element: its low 32 bits, and in `high` the rest of a 64-bit one. */
PARAMGEN_CODE(paramgen_element)
static uint32_t element(cursor *c, const paramgen_tensor *tensor, unsigned bits, uint32_t index,
                        uint32_t *high)
{
    union { uint8_t u8[8]; uint16_t u16; uint32_t u32; uint64_t u64; } raw;
    const unsigned skip = (unsigned)(index & 7u) * bits, shift = skip & 7u;
    paramgen_status status;

    raw.u64 = 0;
    status = paramgen_read(tensor, (index >> 3) * bits + (skip >> 3), &raw, (shift + bits + 7) >> 3);
    if (status) c->status = status == PARAMGEN_OUT_OF_RANGE ? PARAMGEN_DAMAGED : status;
    *high = bits == 64 ? (uint32_t)(raw.u64 >> 32) : 0;
    if (bits >= 16) return bits == 16 ? raw.u16 : bits == 32 ? raw.u32 : (uint32_t)raw.u64;
    if (tensor->dtype == PARAMGEN_PALETTE) { /* most significant bit first */
        return ((uint32_t)raw.u8[0] << 8 | raw.u8[1]) >> (16 - shift - bits) & ((1u << bits) - 1);
    }
    return (uint32_t)raw.u8[0] >> shift & ((1u << bits) - 1);
}

PARAMGEN_CODE(paramgen_widen) static uint32_t from_float(const traits *type, uint32_t high, uint32_t low)
{
    const int wide = type->bits == 64;
    const uint32_t top = wide ? high : low << (32 - type->bits);
    const unsigned exponent_bits = type->bits - 1u - type->fraction;
    const uint32_t one = UINT32_C(1) << (type->fraction & 31u), full = (1u << exponent_bits) - 1;
    const uint32_t biased = top << 1 >> (32 - exponent_bits), sign = top & FLOAT_SIGN;
    uint32_t *const lead = wide ? &high : &low;

    if (type->bits == 32) return low;
    *lead &= one - 1;
    if (exponent_bits == 4) { /* float8_e4m3fn has no infinity and one NaN */
        if (biased == full && low == one - 1) return sign | FLOAT_NAN;
    } else if (biased == full) {
        return sign | (high | low ? FLOAT_NAN : FLOAT_INFINITY);
    }
    if (biased) *lead |= one;
    return sign | nearest_float(high, low, (int)(biased + !biased) - (int)(full >> 1) - type->fraction);
}

PARAMGEN_CODE(paramgen_integer)
static uint32_t from_integer(const traits *type, uint32_t high, uint32_t low, uint32_t zero_point)
{
    uint64_t value = (uint64_t)high << 32 | low;
    uint32_t sign;
    if (type->kind == 'i' && type->bits < 64 && low >> (type->bits - 1)) {
        value -= (uint64_t)(UINT32_C(1) << (type->bits - 1)) << 1;
    }
    value -= zero_point - ((uint64_t)(zero_point & FLOAT_SIGN) << 1);
    sign = type->kind == 'u' && type->bits == 64 ? 0 : (uint32_t)(value >> 32) & FLOAT_SIGN;
    if (sign) value = ~value + 1;
    return sign | nearest_float((uint32_t)(value >> 32), (uint32_t)value, -type->fraction);
}

/* An element's channel is a sum of terms, each (index / stride % size) * step. */
typedef struct { uint32_t stride, size, step, phase, position; } term;

/* The part, if the tensor has it; otherwise NULL. */
PARAMGEN_CODE(paramgen_optional)
static const paramgen_tensor *optional(cursor *c, const paramgen_tensor *tensor, paramgen_part part,
                                       paramgen_tensor *out)
{
    const paramgen_status status = paramgen_get_part(tensor, part, out);
    if (status && status != PARAMGEN_NOT_FOUND) c->status = status;
    return status ? NULL : out;
}

/* A part with one row serves every channel. */
#define ROW_OF(part, channel) ((part)->ndim && (part)->shape[0] > 1 ? (channel) : 0)

PARAMGEN_CODE(paramgen_decode_)
paramgen_status paramgen_decode_(const paramgen_tensor *tensor, uint32_t first, float *dst,
                                 size_t count, float (*multiply)(float, float))
{
    cursor c;
    paramgen_tensor parts[3];
    const uint32_t summary = detail(start(&c, tensor->table_), tensor->entry_, SUMMARY);
    const paramgen_tensor *const scales = optional(&c, tensor, PARAMGEN_SCALE, &parts[0]);
    const paramgen_tensor *const zeros = optional(&c, tensor, PARAMGEN_ZERO_POINT, &parts[1]);
    const paramgen_tensor *const palette = optional(&c, tensor, PARAMGEN_PALETTE_TABLE, &parts[2]);
    const unsigned bits = stored_bits(&c, tensor), nterms = SUMMARY_TERMS(summary);
    const uint32_t total = paramgen_element_count(tensor);
    term terms[PARAMGEN_MAX_DIMS], *t;
    traits type;
    uint32_t channel = 0, back = TERMS, high, zero_point = 0;
    union { uint32_t bits; float value; } real, scale;
    int moved = 1;

    NEAR_COPY(&type, &all_traits[(palette ? palette : tensor)->dtype & 31u], sizeof type);
    if (c.status) return c.status;
    if (type.kind == 'c' || SUMMARY_ENCODED(summary)) return PARAMGEN_UNSUPPORTED;
    if (!type.bits || !bits || nterms > PARAMGEN_MAX_DIMS || (palette && bits > 7)) {
        return PARAMGEN_DAMAGED;
    }
    if (first > total || count > total - first) return PARAMGEN_OUT_OF_RANGE;
    for (t = terms; t < terms + nterms; t++) {
        t->stride = detail(&c, tensor->entry_, back++);
        t->size = detail(&c, tensor->entry_, back++);
        t->step = detail(&c, tensor->entry_, back++);
        divide(divide(first, t->stride, &t->phase), t->size, &t->position);
        channel += t->position * t->step;
    }
    for (scale.bits = 0; count && !c.status; count--) {
        uint32_t low;
        if (moved && scales) scale.bits = element(&c, scales, 32, ROW_OF(scales, channel), &high);
        if (moved && zeros) zero_point = element(&c, zeros, 32, ROW_OF(zeros, channel), &high);
        low = element(&c, tensor, bits, first++, &high);
        if (palette) {
            low = element(&c, palette, type.bits, (ROW_OF(palette, channel) << bits) + low, &high);
        }
        real.bits = type.kind == 'f' ? from_float(&type, high, low)
                                     : from_integer(&type, high, low, zero_point);
        *dst++ = scales ? multiply(real.value, scale.value) : real.value;
        for (moved = 0, t = terms; t < terms + nterms; t++) {
            if (++t->phase < t->stride) continue;
            moved = 1;
            t->phase = 0;
            channel += t->step;
            if (++t->position < t->size) continue;
            t->position = 0;
            channel -= t->size * t->step;
        }
    }
    return c.status;
}

/* ---- Packs ---------------------------------------------------------------------------------- */

#ifndef __AVR__
enum {
    MAGIC, BYTE_ORDER_MARK, VERSION, INDEX_CRC, SCHEMA, SIZE, DATA_CRC, ALIGNMENT,
    WORDS, ROWS, COUNT, SEED, BUCKETS, SLOTS, HEADER_WORDS
};
#define LABEL_OFFSET (4u * HEADER_WORDS)
#define INDEX_OFFSET (LABEL_OFFSET + PARAMGEN_LABEL_BYTES)
#define BLANK(value) ((uint32_t)((value) + 1u) <= 1u) /* flash erases to all ones or to zeros */

/* The whole pack as one tensor, to read and check it with the same code. */
PARAMGEN_CODE(paramgen_as_bytes)
static paramgen_tensor *as_bytes(const paramgen_table *pack, paramgen_tensor *out)
{
    out->table_ = pack;
    out->data = pack->pack_;
    out->address_ = 0;
    out->nbytes = pack->size_;
    return out;
}

PARAMGEN_CODE(paramgen_load) static uint32_t load_from_pack(cursor *c, uint32_t at)
{
    const paramgen_table *pack = c->table;
    paramgen_status status = PARAMGEN_DAMAGED;
    if (at < pack->words_) {
        if (pack->index_) return LOAD(pack->index_ + at);
        if (!pack->read_(pack->context_, INDEX_OFFSET + 4 * at, &at, 4)) return at;
        status = PARAMGEN_READ_FAILED;
    }
    c->status = status;
    return 0;
}

/* The index ends with each row's offset in the pack, and then a zero. */
PARAMGEN_CODE(paramgen_place)
static const void *place_in_pack(cursor *c, uint32_t row, paramgen_tensor *out)
{
    const paramgen_table *pack = c->table;
    out->address_ = word(c, pack->words_ - 1 - pack->rows_ + row);
    return pack->pack_ ? (const void *)((uintptr_t)pack->pack_ + out->address_) : NULL;
}

/* Whether the tensor's shape, at `bits` an element, takes exactly its bytes. */
PARAMGEN_CODE(paramgen_fills)
static int fills(const paramgen_tensor *tensor, unsigned bits)
{
    uint64_t product = bits;
    unsigned axis;
    for (axis = 0; axis < tensor->ndim; axis++) {
        uint64_t addend = product;
        uint32_t factor = tensor->shape[axis];
        for (product = 0; factor; factor >>= 1, addend <<= 1) {
            if (addend >> 40) addend = (uint64_t)1 << 40; /* too much already; do not wrap */
            if (factor & 1u) product += addend;
        }
    }
    return (product + 7) >> 3 == tensor->nbytes;
}

/* `out` says how to reach the pack and how large it may be. */
PARAMGEN_CODE(paramgen_open_pack) static paramgen_status open_pack(paramgen_table *out, uint32_t schema)
{
    uint32_t header[HEADER_WORDS], end_mark, index_end, row;
    paramgen_tensor tensor;
    paramgen_status status;
    cursor c;

    out->addresses_ = NULL;
    out->load_ = load_from_pack;
    out->place_ = place_in_pack;
    out->count_ = out->slots_ = 0;
    if (out->size_ < INDEX_OFFSET + 4) return PARAMGEN_TRUNCATED;
    if ((status = paramgen_read(as_bytes(out, &tensor), 0, header, sizeof header)) != 0) return status;
    if (BLANK(header[MAGIC])) return PARAMGEN_ERASED;
    if (header[MAGIC] != UINT32_C(0x50474750)) return PARAMGEN_NOT_A_PACK; /* "PGGP", either way */
    if (header[BYTE_ORDER_MARK] == UINT32_C(0x04030201)) return PARAMGEN_WRONG_BYTE_ORDER;
    if (BLANK(header[SIZE])) return PARAMGEN_INCOMPLETE;
    if (header[BYTE_ORDER_MARK] != UINT32_C(0x01020304)) return PARAMGEN_DAMAGED;
    if (header[VERSION] != 1) return PARAMGEN_WRONG_VERSION;
    if (header[SIZE] > out->size_) return PARAMGEN_TRUNCATED;
    if (header[SIZE] < INDEX_OFFSET + 4) return PARAMGEN_DAMAGED;
    if ((status = paramgen_read(&tensor, header[SIZE] - 4, &end_mark, 4)) != 0) return status;
    index_end = INDEX_OFFSET + 4 * header[WORDS];
    status = header[WORDS] > (header[SIZE] - INDEX_OFFSET - 4) >> 2
                 ? PARAMGEN_DAMAGED
                 : check_range(&tensor, 4 * SCHEMA, index_end, header[INDEX_CRC]);
    /* The last word repeats the index's CRC. If not, the writing stopped early, over blank flash
     * or over an older pack. */
    if (end_mark != header[INDEX_CRC] && (!status || BLANK(end_mark))) return PARAMGEN_INCOMPLETE;
    if (status) return status;
    if (header[SCHEMA] != schema) return PARAMGEN_WRONG_SCHEMA;
    if ((uintptr_t)out->pack_ & ((header[ALIGNMENT] - 1) | 3u)) return PARAMGEN_MISALIGNED;

    out->index_ = out->pack_ ? (const uint32_t *)(const void *)(out->pack_ + INDEX_OFFSET) : NULL;
    out->size_ = header[SIZE];
    out->crc_ = header[DATA_CRC];
    out->words_ = header[WORDS];
    out->rows_ = header[ROWS];
    out->seed_ = header[SEED];
    out->buckets_ = header[BUCKETS];
    /* A zero word ends the index, and so ends every name. */
    if (word(start(&c, out), header[WORDS] - 1) || header[COUNT] > header[ROWS]) {
        return PARAMGEN_DAMAGED;
    }
    for (row = 0; row < header[ROWS]; row++) {
        unsigned bits, size;
        if ((status = get_row(&c, row, &tensor)) != 0) return status;
        bits = stored_bits(&c, &tensor);
        size = bits >> ((unsigned)(tensor.dtype - PARAMGEN_COMPLEX32) < 3 ? 4 : 3);
        word(&c, ENTRY_NAME(tensor.entry_));
        if (!bits || !fills(&tensor, bits) || tensor.address_ > header[SIZE] ||
            tensor.nbytes > header[SIZE] - tensor.address_ ||
            (size && (uintptr_t)tensor.data & (size - 1))) {
            return c.status ? c.status : PARAMGEN_DAMAGED;
        }
    }
    if (c.status) return c.status;
    out->count_ = header[COUNT];
    out->slots_ = header[SLOTS];
    return PARAMGEN_OK;
}

PARAMGEN_CODE(paramgen_open)
paramgen_status paramgen_open(paramgen_table *out, const void *pack, size_t nbytes, uint32_t schema)
{
    out->pack_ = (const unsigned char *)pack;
    out->size_ = !pack ? 0 : nbytes >> 15 >> 15 >> 2 ? 0xFFFFFFFFu : (uint32_t)nbytes;
    return open_pack(out, schema);
}

PARAMGEN_CODE(paramgen_open_reader)
paramgen_status paramgen_open_reader(paramgen_table *out, paramgen_reader read, void *context,
                                     uint32_t nbytes, uint32_t schema)
{
    out->pack_ = NULL;
    out->read_ = read;
    out->context_ = context;
    out->size_ = nbytes;
    return open_pack(out, schema);
}

#define IS_OPEN_PACK(table) (!(table)->addresses_ && (table)->count_)

PARAMGEN_CODE(paramgen_check_pack) paramgen_status paramgen_check_pack(const paramgen_table *pack)
{
    paramgen_tensor whole;
    if (!IS_OPEN_PACK(pack)) return PARAMGEN_UNSUPPORTED;
    return check_range(as_bytes(pack, &whole), INDEX_OFFSET + 4 * pack->words_, pack->size_ - 4,
                       pack->crc_);
}

PARAMGEN_CODE(paramgen_pack_label)
paramgen_status paramgen_pack_label(const paramgen_table *pack, char dst[PARAMGEN_LABEL_BYTES])
{
    paramgen_tensor whole;
    if (!IS_OPEN_PACK(pack)) return PARAMGEN_UNSUPPORTED;
    dst[PARAMGEN_LABEL_BYTES - 1] = 0;
    return paramgen_read(as_bytes(pack, &whole), LABEL_OFFSET, dst, PARAMGEN_LABEL_BYTES - 1);
}
#endif
