/* The paramgen runtime. paramgen.h is its manual; the pack format's page describes the index.
 *
 * Nothing here divides, does floating-point arithmetic, shifts 64 bits by a variable, copies a
 * struct or has a switch: on small cores each of those would call a library. The file is compiled
 * with the firmware's own macros, so it avoids such names as VERSION and SIZE.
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
enum { BACK_SUMMARY = 1, BACK_FIRST_PART, BACK_LAYOUT, BACK_TERMS };
#define SUMMARY_PARTS(summary) ((summary) & 127u)
#define SUMMARY_ENCODED(summary) ((summary) >> 7 & 1u)
#define SUMMARY_AXIS(summary) ((int8_t)((int)((summary) >> 8 & 15u) - 1))
#define SUMMARY_INDEX_BITS(summary) ((unsigned)((summary) >> 12 & 7u))
#define SUMMARY_STRINGS(summary) (((summary) >> 15u) & 1u)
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
#define LOAD_BYTE(address) load_byte((uintptr_t)(address))
PARAMGEN_CODE(paramgen_load_byte) static unsigned char load_byte(uintptr_t address)
{
    const uint32_t around = LOAD(address & ~(uintptr_t)3);
    return ((const unsigned char *)&around)[address & 3u];
}
#else
#define LOAD(address) (*(const any_word *)(const void *)(address))
#define LOAD_BYTE(address) (*(const unsigned char *)(address))
#endif

#ifdef __AVR__
#include <avr/pgmspace.h>
#define NEAR_WORD(object) pgm_read_dword(&(object))
#define NEAR_BYTE(object) pgm_read_byte(&(object))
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
#define NEAR_BYTE(object) LOAD_BYTE(&(object))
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
    for (; nbytes; nbytes--) *to++ = LOAD_BYTE(address++);
}
#endif

/* Reads an index, and remembers a failure so that each read need not be tested. Failures are added
 * with `|`, by which PARAMGEN_READ_FAILED outranks the PARAMGEN_DAMAGED that may follow from it. */
typedef struct paramgen_cursor_ {
    const paramgen_table *table;
    paramgen_status status;
} cursor;

PARAMGEN_CODE(paramgen_start) static cursor *start(cursor *c, const paramgen_table *table)
{
    c->table = table;
    c->status = PARAMGEN_OK;
    return c;
}

/* One word of the index; 0 on failure. Only a pack can be unmapped or point outside itself. WORD is
 * the same without the call, for lookups. */
#ifdef __AVR__
PARAMGEN_CODE(paramgen_word) OUT_OF_LINE static uint32_t word_at(cursor *c, uint32_t at)
{
    paramgen_copy_(&at, LOCATE(c->table, 0xFFFFu) + 4 * at, 4);
    return at;
}
#define UNMAPPED_WORD(c, table, at) word_at(c, at)
#define WORD(c, table, at) word_at(c, at)
#else
#define UNMAPPED_WORD(c, table, at) (table)->load_(c, at)
#define WORD(c, table, at)                                                    \
    ((table)->index_ && (at) < (table)->words_ ? LOAD((table)->index_ + (at)) \
                                               : UNMAPPED_WORD(c, table, at))
PARAMGEN_CODE(paramgen_word) OUT_OF_LINE static uint32_t word_at(cursor *c, uint32_t at)
{
    return WORD(c, c->table, at);
}
#endif

/* ---- Lookup --------------------------------------------------------------------------------- */

/* Rows are the tensors by id, then their parts. */
PARAMGEN_CODE(paramgen_row) OUT_OF_LINE
static paramgen_status get_row(cursor *c, uint32_t row, paramgen_tensor *out)
{
    const paramgen_table *table = c->table;
    const uint32_t entry = WORD(c, table, row), end = ENTRY_NAME(entry);
    uint32_t at = ENTRY_RECORD(entry);
    /* The record is nbytes, crc32 and shape, as they lie in the descriptor. */
    any_word *field = (any_word *)(void *)((char *)out + offsetof(paramgen_tensor, nbytes));

    out->table_ = table;
    out->entry_ = entry;
    out->dtype = ENTRY_DTYPE(entry);
    out->ndim = ENTRY_NDIM(entry);
    if (out->ndim > PARAMGEN_MAX_DIMS) return c->status |= PARAMGEN_DAMAGED;
    do *field++ = WORD(c, table, at);
    while (++at != end);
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
    const uint32_t pair = FIELD(c->table, rows_) + (at >> 1);
    return WORD(c, c->table, pair) >> (at & 1u) * 16 & 0xFFFFu;
}

/* A name's last characters, three at most, as they would lie in a word of the index. */
PARAMGEN_CODE(paramgen_last_word) static uint32_t last_word(const char *text)
{
    uint32_t value = 0;
    volatile unsigned char *to = (unsigned char *)&value;
    for (; LOAD_BYTE(text); text++) *to++ = LOAD_BYTE(text);
    return value;
}

/* Four characters, at any alignment. */
#if defined(__GNUC__) && !defined(PARAMGEN_WORD_LOADS)
typedef struct __attribute__((packed, may_alias)) { uint32_t value; } loose_word;
#define WHOLE_WORD(text) (((const loose_word *)(const void *)(text))->value)
#else
#define WHOLE_WORD(text) whole_word(text)
PARAMGEN_CODE(paramgen_whole_word) static uint32_t whole_word(const char *text)
{
    uint32_t value;
    paramgen_copy_(&value, (const unsigned char *)text, 4);
    return value;
}
#endif

/* Adds a word to a hash. The shift brings high bits down to where the product spreads them. */
#define MIX(hash, four, seed) (hash = (hash ^ hash >> 16) * (seed) + (four))

PARAMGEN_CODE(paramgen_find)
paramgen_status paramgen_find(const paramgen_table *table, const char *name, paramgen_tensor *out)
{
    const char *text = name;
    const uint32_t seed = FIELD(table, seed_);
    uint32_t hash = seed, four, at;
    size_t length;
    cursor c;

    if (!FIELD(table, slots_)) return PARAMGEN_UNSUPPORTED;
    /* A word at a time, but with no look past the NUL. */
    while (LOAD_BYTE(text) && LOAD_BYTE(text + 1) && LOAD_BYTE(text + 2) && LOAD_BYTE(text + 3)) {
        MIX(hash, WHOLE_WORD(text), seed);
        text += 4;
    }
    length = (size_t)(text - name);
    four = last_word(text);
    MIX(hash, four, seed);
    at = hashed(start(&c, table), hash * seed, FIELD(table, buckets_), 0);
    hash *= at * HASH_SPREAD + seed;
    at = hashed(&c, hash, FIELD(table, slots_), FIELD(table, buckets_));
    if (at < FIELD(table, count_) && !get_row(&c, at, out)) {
        /* A stored name is padded with NULs. It is compared from the end, where names differ. */
        const char *const stored = out->name;
        at = ENTRY_NAME(out->entry_);
        if (at + (length >> 2) < FIELD(table, words_)) {
            while (four == (stored ? LOAD(stored + length)
                                   : UNMAPPED_WORD(&c, table, at + (uint32_t)(length >> 2)))) {
                if (!length) return c.status;
                length -= 4;
                four = WHOLE_WORD(name + length);
            }
        }
    }
    return c.status ? c.status : PARAMGEN_NOT_FOUND;
}

/* One of the words before a tensor's record; 0 if it has none. */
PARAMGEN_CODE(paramgen_detail) static uint32_t detail(cursor *c, uint32_t entry, uint32_t back)
{
    return ENTRY_HAS_DETAILS(entry) ? word_at(c, ENTRY_RECORD(entry) - back) : 0;
}

PARAMGEN_CODE(paramgen_get_part)
paramgen_status paramgen_get_part(const paramgen_tensor *tensor, paramgen_part part,
                                  paramgen_tensor *out)
{
    cursor c;
    uint32_t parts = SUMMARY_PARTS(detail(start(&c, tensor->table_), tensor->entry_, BACK_SUMMARY));
    uint32_t row = detail(&c, tensor->entry_, BACK_FIRST_PART);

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
static paramgen_status check_range(paramgen_reader read, void *context, uint32_t offset,
                                   uint32_t end, uint32_t expected)
{
    uint32_t crc = 0xFFFFFFFFu, buffer[16];
    while (offset < end) {
        const unsigned char *byte = (const unsigned char *)buffer;
        size_t nbytes = end - offset < sizeof buffer ? (size_t)(end - offset) : sizeof buffer;
        if (read(context, offset, buffer, nbytes)) return PARAMGEN_READ_FAILED;
        offset += (uint32_t)nbytes;
        do {
            crc ^= *byte++;
            crc = crc >> 4 ^ NEAR_WORD(crc_of_nibble[crc & 15u]);
            crc = crc >> 4 ^ NEAR_WORD(crc_of_nibble[crc & 15u]);
        } while (--nbytes);
    }
    return ~crc == expected ? PARAMGEN_OK : PARAMGEN_DAMAGED;
}

PARAMGEN_CODE(paramgen_read_tensor)
static int read_tensor(void *tensor, uint32_t offset, void *dst, size_t nbytes)
{
    return paramgen_read(*(const paramgen_tensor **)tensor, offset, dst, nbytes);
}

PARAMGEN_CODE(paramgen_check) paramgen_status paramgen_check(const paramgen_tensor *tensor)
{
    return check_range(read_tensor, &tensor, 0, tensor->nbytes, tensor->crc32);
}

/* ---- Strings -------------------------------------------------------------------------------- */

/* Reads the offset of a string. The first one's is also the size of all the offsets. */
PARAMGEN_CODE(paramgen_string_offset) OUT_OF_LINE
static uint32_t string_offset(cursor *c, const paramgen_tensor *tensor, uint32_t index)
{
    uint8_t bytes[4];
    uint32_t offset = 0u;
    if (c->status == PARAMGEN_OK) {
        const paramgen_status status = paramgen_read(tensor, 4u * index, bytes, sizeof bytes);
        if (status == PARAMGEN_OK) {
            offset = (uint32_t)bytes[0] | ((uint32_t)bytes[1] << 8u) | ((uint32_t)bytes[2] << 16u) |
                     ((uint32_t)bytes[3] << 24u);
        } else {
            c->status = (status == PARAMGEN_OUT_OF_RANGE) ? PARAMGEN_DAMAGED : status;
        }
    }
    return offset;
}

PARAMGEN_CODE(paramgen_count_strings)
static uint32_t count_strings(cursor *c, const paramgen_tensor *tensor)
{
    const uint32_t summary = detail(start(c, tensor->table_), tensor->entry_, BACK_SUMMARY);
    if ((c->status == PARAMGEN_OK) && (SUMMARY_STRINGS(summary) == 0u)) {
        c->status = PARAMGEN_UNSUPPORTED;
    }
    return string_offset(c, tensor, 0u) >> 2u;
}

/* Where a string lies in its tensor, without its NUL. */
typedef struct { uint32_t offset, length; } string_span;

PARAMGEN_CODE(paramgen_find_string)
static paramgen_status find_string(const paramgen_tensor *tensor, uint32_t index, string_span *out)
{
    cursor c;
    const uint32_t count = count_strings(&c, tensor);
    uint32_t end = tensor->nbytes;

    if ((c.status == PARAMGEN_OK) && (index >= count)) {
        c.status = PARAMGEN_OUT_OF_RANGE;
    }
    out->offset = string_offset(&c, tensor, index);
    if ((index + 1u) < count) {
        end = string_offset(&c, tensor, index + 1u);
    }
    if ((c.status == PARAMGEN_OK) && ((out->offset >= end) || (end > tensor->nbytes))) {
        c.status = PARAMGEN_DAMAGED;
    }
    out->length = end - out->offset - 1u;
    return c.status;
}

PARAMGEN_CODE(paramgen_string_count) uint32_t paramgen_string_count(const paramgen_tensor *tensor)
{
    cursor c;
    return count_strings(&c, tensor);
}

PARAMGEN_CODE(paramgen_string)
const char *paramgen_string(const paramgen_tensor *tensor, uint32_t index)
{
    const char *const text = (const char *)tensor->data;
    const char *found = NULL;
    string_span span;

    if (text != NULL) {
        /* The caller reads as far as a NUL, so a pack that lacks it must not be trusted. */
        if (find_string(tensor, index, &span) == PARAMGEN_OK) {
            if (LOAD_BYTE(&text[span.offset + span.length]) == 0u) {
                found = &text[span.offset];
            }
        }
    }
    return found;
}

PARAMGEN_CODE(paramgen_read_string)
paramgen_status paramgen_read_string(const paramgen_tensor *tensor, uint32_t index, char *dst,
                                     size_t size)
{
    string_span span;
    paramgen_status status = find_string(tensor, index, &span);
    size_t length = 0u;

    if ((status == PARAMGEN_OK) && (size != 0u)) {
        length = (span.length < size) ? (size_t)span.length : (size - 1u);
        status = paramgen_read(tensor, span.offset, dst, length);
    }
    if (size != 0u) {
        dst[(status == PARAMGEN_OK) ? length : 0u] = '\0';
    }
    return ((status == PARAMGEN_OK) && (span.length >= size)) ? PARAMGEN_TRUNCATED : status;
}

/* ---- Types and shapes ----------------------------------------------------------------------- */

/* An array for each trait, so that a program links only those that it needs. An entry of the index
 * can hold 32 codes. */
#define KIND_OF(constant, name, type, kind, bits, fraction) kind,
#define BITS_OF(constant, name, type, kind, bits, fraction) bits,
#define FRACTION_OF(constant, name, type, kind, bits, fraction) fraction,
PARAMGEN_NEAR(paramgen_kinds) static const uint8_t kind_of[32] = {PARAMGEN_DTYPES(KIND_OF)};
PARAMGEN_NEAR(paramgen_bits) static const uint8_t bits_of[32] = {PARAMGEN_DTYPES(BITS_OF)};
PARAMGEN_NEAR(paramgen_fractions)
static const uint8_t fraction_of[32] = {PARAMGEN_DTYPES(FRACTION_OF)};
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
    return dtype < PARAMGEN_DTYPE_COUNT ? NEAR_BYTE(bits_of[dtype]) : 0u;
}

PARAMGEN_CODE(paramgen_element_size) size_t paramgen_element_size(paramgen_dtype dtype)
{
    return paramgen_element_bits(dtype) >> 3;
}

PARAMGEN_CODE(paramgen_stored_bits)
static unsigned stored_bits(cursor *c, const paramgen_tensor *tensor)
{
    if (tensor->dtype != PARAMGEN_PALETTE) return NEAR_BYTE(bits_of[tensor->dtype]);
    return SUMMARY_INDEX_BITS(detail(c, tensor->entry_, BACK_SUMMARY));
}

PARAMGEN_CODE(paramgen_stride)
uint32_t paramgen_stride(const paramgen_tensor *tensor, unsigned axis)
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
        const uint32_t four = word_at(c, at);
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
    for (; NEAR_BYTE(*text); text++) put(w, (char)NEAR_BYTE(*text));
}

PARAMGEN_CODE(paramgen_divide) OUT_OF_LINE
static uint32_t divide(uint32_t number, uint32_t divisor, uint32_t *remainder)
{
    uint32_t rest = 0;
    unsigned turn;
    for (turn = 0; turn < 32; turn++) {
        rest = rest << 1 | number >> 31;
        number <<= 1;
        if (rest >= divisor) {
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

PARAMGEN_CODE(paramgen_name)
size_t paramgen_name(const paramgen_tensor *tensor, char *dst, size_t size)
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
    uint32_t at = detail(start(&c, tensor->table_), tensor->entry_, BACK_LAYOUT);
    const uint32_t ndim = at ? word_at(&c, at) : tensor->ndim;
    unsigned axis;

    if (ndim > PARAMGEN_MAX_DIMS) return PARAMGEN_DAMAGED;
    out->axis = SUMMARY_AXIS(detail(&c, tensor->entry_, BACK_SUMMARY));
    if (out->axis >= tensor->ndim) return PARAMGEN_DAMAGED;
    out->element_bits = (uint8_t)stored_bits(&c, tensor);
    out->logical_ndim = (uint8_t)ndim;
    for (axis = 0; axis < ndim; axis++) {
        ((volatile uint32_t *)out->logical_shape)[axis] =
            at ? word_at(&c, ++at) : tensor->shape[axis];
    }
    start_text(&w, out->layout, sizeof out->layout);
    if (at) put_stored(&w, &c, at + 1);
    return c.status;
}

/* ---- Real values ---------------------------------------------------------------------------- */

typedef struct { uint8_t kind, bits, fraction; } traits;

#define FLOAT_SIGN UINT32_C(0x80000000)
#define FLOAT_INFINITY UINT32_C(0x7F800000)
#define FLOAT_NAN UINT32_C(0x7FC00000)

/* The bits of the float nearest to (high * 2^32 + low) * 2^exponent, ties to even. */
PARAMGEN_CODE(paramgen_nearest)
static uint32_t nearest_float(uint32_t high, uint32_t low, int exponent)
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
    const uint32_t offset = (index >> 3) * bits + (skip >> 3);
    paramgen_status status;

    raw.u64 = 0;
    status = paramgen_read(tensor, offset, &raw, (shift + bits + 7) >> 3);
    c->status |= status == PARAMGEN_OUT_OF_RANGE ? PARAMGEN_DAMAGED : status;
    *high = bits == 64 ? (uint32_t)(raw.u64 >> 32) : 0;
    if (bits >= 16) return bits == 16 ? raw.u16 : bits == 32 ? raw.u32 : (uint32_t)raw.u64;
    if (tensor->dtype == PARAMGEN_PALETTE) { /* most significant bit first */
        return ((uint32_t)raw.u8[0] << 8 | raw.u8[1]) >> (16 - shift - bits) & ((1u << bits) - 1);
    }
    return (uint32_t)raw.u8[0] >> shift & ((1u << bits) - 1);
}

PARAMGEN_CODE(paramgen_widen)
static uint32_t from_float(const traits *type, uint32_t high, uint32_t low)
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
    return sign |
           nearest_float(high, low, (int)(biased + !biased) - (int)(full >> 1) - type->fraction);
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
    if (status != PARAMGEN_NOT_FOUND) c->status |= status;
    return status ? NULL : out;
}

/* A part with one row serves every channel. */
PARAMGEN_CODE(paramgen_row_of) static uint32_t row_of(const paramgen_tensor *part, uint32_t channel)
{
    return part->ndim && part->shape[0] > 1 ? channel : 0;
}

PARAMGEN_CODE(paramgen_decode_)
paramgen_status paramgen_decode_(const paramgen_tensor *tensor, uint32_t first, float *dst,
                                 size_t count, float (*multiply)(float, float))
{
    cursor c;
    paramgen_tensor parts[3];
    const uint32_t summary = detail(start(&c, tensor->table_), tensor->entry_, BACK_SUMMARY);
    const paramgen_tensor *const scales = optional(&c, tensor, PARAMGEN_SCALE, &parts[0]);
    const paramgen_tensor *const zeros = optional(&c, tensor, PARAMGEN_ZERO_POINT, &parts[1]);
    const paramgen_tensor *const palette = optional(&c, tensor, PARAMGEN_PALETTE_TABLE, &parts[2]);
    const paramgen_dtype dtype = (palette ? palette : tensor)->dtype;
    const unsigned bits = stored_bits(&c, tensor), nterms = SUMMARY_TERMS(summary);
    const uint32_t total = paramgen_element_count(tensor);
    term terms[PARAMGEN_MAX_DIMS], *t;
    traits type;
    uint32_t channel = 0, back = BACK_TERMS, high, zero_point = 0;
    union { uint32_t bits; float value; } real, scale;
    int moved = 1;

    type.kind = NEAR_BYTE(kind_of[dtype]);
    type.bits = NEAR_BYTE(bits_of[dtype]);
    type.fraction = NEAR_BYTE(fraction_of[dtype]);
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
        if (moved && scales) scale.bits = element(&c, scales, 32, row_of(scales, channel), &high);
        if (moved && zeros) zero_point = element(&c, zeros, 32, row_of(zeros, channel), &high);
        low = element(&c, tensor, bits, first++, &high);
        if (palette) {
            low = element(&c, palette, type.bits, (row_of(palette, channel) << bits) + low, &high);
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
typedef struct {
    uint32_t magic, byte_order_mark, version, schema, size, alignment, index_crc, data_crc;
    uint32_t words, rows, count, seed, buckets, slots;
    char label[PARAMGEN_LABEL_BYTES];
    uint32_t header_crc;
    uint32_t index; /* its first word, which is never blank */
} pack_start;
#define PLACE_OF(field) ((uint32_t)offsetof(pack_start, field))
#define IS_BLANK(value) ((uint32_t)((value) + 1u) <= 1u) /* flash erases to all ones or to zeros */

/* A mapped pack is checked through a reader too, so that there is one way to open both kinds. */
PARAMGEN_CODE(paramgen_read_mapped)
static int read_mapped(void *pack, uint32_t offset, void *dst, size_t nbytes)
{
    const unsigned char *from = (const unsigned char *)pack + offset;
    while (nbytes--) ((volatile unsigned char *)dst)[nbytes] = LOAD_BYTE(from + nbytes);
    return 0;
}

PARAMGEN_CODE(paramgen_load) static uint32_t load_from_pack(cursor *c, uint32_t at)
{
    const paramgen_table *pack = c->table;
    paramgen_status status = PARAMGEN_DAMAGED;
    if (at < pack->words_) {
        if (!pack->read_(pack->context_, PLACE_OF(index) + 4 * at, &at, 4)) return at;
        status = PARAMGEN_READ_FAILED;
    }
    c->status |= status;
    return 0;
}

/* The index ends with each row's offset in the pack, and then a zero. The range is tested at every
 * lookup, since flash behind a callback may have changed since it was opened. */
PARAMGEN_CODE(paramgen_place)
static const void *place_in_pack(cursor *c, uint32_t row, paramgen_tensor *out)
{
    const paramgen_table *pack = c->table;
    const uint32_t offset = word_at(c, pack->words_ - 1 - pack->rows_ + row);
    out->address_ = offset;
    if (offset > pack->size_ || out->nbytes > pack->size_ - offset) c->status |= PARAMGEN_DAMAGED;
    return pack->pack_ ? (const void *)((uintptr_t)pack->pack_ + (uintptr_t)offset) : NULL;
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

/* Whether a program that trusts a row's dtype, shape and name stays within the pack. */
PARAMGEN_CODE(paramgen_is_sound) static int is_sound(cursor *c, uint32_t row)
{
    paramgen_tensor tensor;
    unsigned bits, mask;

    if (get_row(c, row, &tensor)) return 0;
    word_at(c, ENTRY_NAME(tensor.entry_));
    bits = stored_bits(c, &tensor);
    mask = (bits - 1) >> ((unsigned)(tensor.dtype - PARAMGEN_COMPLEX32) < 3 ? 4 : 3);
    return bits && !((tensor.address_ | (uintptr_t)tensor.data) & mask) && fills(&tensor, bits);
}

/* `out->pack_` is set: to `context` if the pack is mapped, or else to NULL. */
PARAMGEN_CODE(paramgen_open_pack)
static paramgen_status open_pack(paramgen_table *out, paramgen_reader read, void *context,
                                 uint32_t nbytes, uint32_t schema)
{
    pack_start head;
    uint32_t end_mark, index_end, row;
    paramgen_status status;
    cursor c;

    out->addresses_ = NULL;
    out->count_ = out->slots_ = 0;
    out->load_ = load_from_pack;
    out->place_ = place_in_pack;
    out->read_ = read;
    out->context_ = context;
    if (nbytes < sizeof head) return PARAMGEN_TRUNCATED;
    if (read(context, 0, &head, sizeof head)) return PARAMGEN_READ_FAILED;
    if (IS_BLANK(head.magic)) return PARAMGEN_ERASED;
    /* "PGGP" in either byte order, unless the writing stopped inside it. */
    if (head.magic != UINT32_C(0x50474750) && ~head.byte_order_mark) return PARAMGEN_NOT_A_PACK;
    if (IS_BLANK(head.index)) return PARAMGEN_INCOMPLETE;
    if (head.byte_order_mark == UINT32_C(0x04030201)) return PARAMGEN_WRONG_BYTE_ORDER;
    if (head.version != 1) return PARAMGEN_WRONG_VERSION;
    status = check_range(read, context, 0, PLACE_OF(header_crc), head.header_crc);
    if (status) return status;
    if (head.size > nbytes) return PARAMGEN_TRUNCATED;
    index_end = PLACE_OF(index) + 4 * head.words;
    if (head.words >> 29 || index_end >= head.size) return PARAMGEN_DAMAGED;
    /* The last word repeats the header's CRC. If not, the writing stopped early, over blank flash
     * or over an older pack. */
    if (read(context, head.size - 4, &end_mark, 4)) return PARAMGEN_READ_FAILED;
    if (end_mark != head.header_crc) return PARAMGEN_INCOMPLETE;
    if (head.schema != schema) return PARAMGEN_WRONG_SCHEMA;
    if ((uintptr_t)out->pack_ & ((head.alignment - 1) | 3u)) return PARAMGEN_MISALIGNED;
    status = check_range(read, context, PLACE_OF(index), index_end, head.index_crc);
    if (status) return status;

    out->index_ = out->pack_ ? (const uint32_t *)context + PLACE_OF(index) / 4 : NULL;
    out->size_ = head.size;
    out->crc_ = head.data_crc;
    out->words_ = head.words;
    out->rows_ = head.rows;
    out->seed_ = head.seed;
    out->buckets_ = head.buckets;
    start(&c, out);
    /* A zero word ends the index, and so ends every name. */
    if (word_at(&c, head.words - 1) || head.count > head.rows) return PARAMGEN_DAMAGED;
    for (row = head.rows; row--;) {
        if (!is_sound(&c, row)) return c.status | PARAMGEN_DAMAGED;
    }
    if (c.status) return c.status;
    out->count_ = head.count;
    out->slots_ = head.slots;
    return PARAMGEN_OK;
}

PARAMGEN_CODE(paramgen_open)
paramgen_status paramgen_open(paramgen_table *out, const void *pack, size_t nbytes, uint32_t schema)
{
    const uint32_t size = !pack ? 0 : nbytes >> 15 >> 15 >> 2 ? 0xFFFFFFFFu : (uint32_t)nbytes;
    out->pack_ = (const unsigned char *)pack;
    return open_pack(out, read_mapped, (void *)(uintptr_t)pack, size, schema);
}

PARAMGEN_CODE(paramgen_open_reader)
paramgen_status paramgen_open_reader(paramgen_table *out, paramgen_reader read, void *context,
                                     uint32_t nbytes, uint32_t schema)
{
    out->pack_ = NULL;
    return open_pack(out, read, context, nbytes, schema);
}

#define IS_OPEN_PACK(table) (!(table)->addresses_ && (table)->count_)

PARAMGEN_CODE(paramgen_check_pack) paramgen_status paramgen_check_pack(const paramgen_table *pack)
{
    if (!IS_OPEN_PACK(pack)) return PARAMGEN_UNSUPPORTED;
    return check_range(pack->read_, pack->context_, PLACE_OF(index) + 4 * pack->words_,
                       pack->size_ - 4, pack->crc_);
}

PARAMGEN_CODE(paramgen_pack_label)
paramgen_status paramgen_pack_label(const paramgen_table *pack, char dst[PARAMGEN_LABEL_BYTES])
{
    if (!IS_OPEN_PACK(pack)) return PARAMGEN_UNSUPPORTED;
    dst[PARAMGEN_LABEL_BYTES - 1] = 0;
    return pack->read_(pack->context_, PLACE_OF(label), dst, PARAMGEN_LABEL_BYTES - 1)
               ? PARAMGEN_READ_FAILED
               : PARAMGEN_OK;
}
#endif
