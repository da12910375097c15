/* The paramgen runtime. paramgen.h is its manual; the pack format's page describes the index.
 *
 * Nothing here divides, does floating-point arithmetic, shifts 64 bits by a variable, copies a
 * struct or has a switch: on small cores each of those would call a library. The file is compiled
 * with the firmware's own macros, so it avoids such names as VERSION and SIZE. It follows MISRA
 * C:2012, but for the deviations that the manual's page on MISRA lists.
 *
 * SPDX-License-Identifier: Apache-2.0
 */
#include "paramgen.h"

#if PARAMGEN_RUNTIME_VERSION != 2
#error "paramgen.c and paramgen.h come from different versions of paramgen"
#endif

#include <stdbool.h>
#ifdef __AVR__
#include <avr/pgmspace.h>
#endif

/* An entry of the index: where its record is, and what the record holds. */
#define ENTRY_DTYPE(entry) ((paramgen_dtype)((entry) & 31u))
#define ENTRY_NDIM(entry) ((uint8_t)(((entry) >> 5u) & 15u))
#define ENTRY_HAS_DETAILS(entry) ((((entry) >> 9u) & 1u) != 0u)
#define ENTRY_RECORD(entry) ((entry) >> 10u)
#define ENTRY_NAME(entry) (ENTRY_RECORD(entry) + 2u + ENTRY_NDIM(entry))

/* The words before the record of a tensor with details, counted backwards. */
#define BACK_SUMMARY 1u
#define BACK_FIRST_PART 2u
#define BACK_LAYOUT 3u
#define BACK_TERMS 4u
#define SUMMARY_PARTS(summary) ((summary) & 127u)
#define SUMMARY_ENCODED(summary) (((summary) >> 7u) & 1u)
#define SUMMARY_AXIS_PLUS_ONE(summary) ((uint8_t)(((summary) >> 8u) & 15u))
#define SUMMARY_INDEX_BITS(summary) ((unsigned)(((summary) >> 12u) & 7u))
#define SUMMARY_STRINGS(summary) (((summary) >> 15u) & 1u)
#define SUMMARY_TERMS(summary) ((unsigned)(((summary) >> 16u) & 15u))

#define HASH_SPREAD 0x9E3779B2u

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
#if defined(__XTENSA__) || defined(PARAMGEN_WORD_LOADS)
#define LOAD(address) (*(const volatile any_word *)(const void *)(address))
#define LOAD_BYTE(address) load_byte((uintptr_t)(address))
PARAMGEN_CODE("paramgen_load_byte") static unsigned char load_byte(uintptr_t address)
{
    const uint32_t around = LOAD((const unsigned char *)(address & ~(uintptr_t)3u));
    return ((const unsigned char *)&around)[address & 3u];
}
#else
#define LOAD(address) (*(const any_word *)(const void *)(address))
#define LOAD_BYTE(address) (*(const unsigned char *)(address))
#endif

#ifdef __AVR__
#define NEAR_WORD(object) pgm_read_dword(&(object))
#define NEAR_BYTE(object) pgm_read_byte(&(object))
#define FIELD(table, name) NEAR_WORD((table)->name)

/* The address of a row's data, or with no such row, of the index. */
PARAMGEN_CODE("paramgen_locate")
static inline uint32_t locate(const paramgen_table *table, uint16_t row)
{
    return ((uint32_t (*)(uint16_t))pgm_read_word(&table->locate_))(row);
}

PARAMGEN_CODE("paramgen_copy_") void paramgen_copy_(void *dst, uint32_t address, size_t nbytes)
{
    unsigned char *to = (unsigned char *)dst;
    for (size_t i = 0u; i < nbytes; i++) {
#ifdef __AVR_HAVE_ELPM__
        to[i] = pgm_read_byte_far(address + i);
#else
        to[i] = pgm_read_byte((uint16_t)address + i);
#endif
    }
}
#else
#define NEAR_WORD(object) LOAD(&(object))
#define NEAR_BYTE(object) LOAD_BYTE(&(object))
#define FIELD(table, name) ((table)->name)

PARAMGEN_CODE("paramgen_copy_")
void paramgen_copy_(void *dst, const unsigned char *address, size_t nbytes)
{
    /* `volatile` keeps these loops from becoming a call to memcpy. */
    volatile unsigned char *to = (unsigned char *)dst;
    size_t i = 0u;
#ifdef __GNUC__
    if ((((uintptr_t)to | (uintptr_t)address) & 3u) == 0u) {
        for (; i != (nbytes & ~(size_t)3u); i += 4u) {
            *(volatile any_word *)(volatile void *)&to[i] = LOAD(&address[i]);
        }
    }
#endif
    for (; i != nbytes; i++) { to[i] = LOAD_BYTE(&address[i]); }
}
#endif

/* Reads an index, and remembers a failure so that each read need not be tested. */
typedef struct paramgen_cursor_ {
    const paramgen_table *table;
    paramgen_status status;
} cursor;

PARAMGEN_CODE("paramgen_start") static cursor *start(cursor *c, const paramgen_table *table)
{
    c->table = table;
    c->status = PARAMGEN_OK;
    return c;
}

/* Adds a failure by its bits, so that PARAMGEN_READ_FAILED outranks the PARAMGEN_DAMAGED that may
 * follow from it. */
#define NOTE(c, failure) ((c)->status = either((c)->status, failure))
PARAMGEN_CODE("paramgen_either")
static inline paramgen_status either(paramgen_status first, paramgen_status second)
{
    const unsigned bits = (unsigned)first | (unsigned)second;
    return (paramgen_status)bits;
}

/* One word of the index; 0 on failure. Only a pack can be unmapped or point outside itself. WORD is
 * the same without the call, for lookups. */
#ifdef __AVR__
PARAMGEN_CODE("paramgen_word") OUT_OF_LINE static uint32_t word_at(cursor *c, uint32_t at)
{
    uint32_t word;
    paramgen_copy_(&word, locate(c->table, 0xFFFFu) + (4u * at), 4u);
    return word;
}
#define UNMAPPED_WORD(c, table, at) word_at(c, at)
#define WORD(c, table, at) word_at(c, at)
#else
#define UNMAPPED_WORD(c, table, at) (table)->load_(c, at)
#define WORD(c, table, at)                                                               \
    ((((table)->index_ != NULL) && ((at) < (table)->words_)) ? LOAD(&(table)->index_[at]) \
                                                             : UNMAPPED_WORD(c, table, at))
PARAMGEN_CODE("paramgen_word") OUT_OF_LINE static uint32_t word_at(cursor *c, uint32_t at)
{
    return WORD(c, c->table, at);
}
#endif

/* ---- Lookup --------------------------------------------------------------------------------- */

/* Rows are the tensors by id, then their parts. */
PARAMGEN_CODE("paramgen_row") OUT_OF_LINE
static paramgen_status get_row(cursor *c, uint32_t row, paramgen_tensor *out)
{
    const paramgen_table *table = c->table;
    const uint32_t entry = WORD(c, table, row);
    const uint32_t end = ENTRY_NAME(entry);
    uint32_t at = ENTRY_RECORD(entry);
    /* The record is nbytes, crc32 and shape, as they lie in the descriptor. */
    unsigned char *const bytes = (unsigned char *)out;
    any_word *field = (any_word *)(void *)&bytes[offsetof(paramgen_tensor, nbytes)];

    out->table_ = table;
    out->entry_ = entry;
    out->dtype = ENTRY_DTYPE(entry);
    out->ndim = ENTRY_NDIM(entry);
    if (out->ndim > (unsigned)PARAMGEN_MAX_DIMS) {
        NOTE(c, PARAMGEN_DAMAGED);
        return c->status;
    }
    do {
        *field = WORD(c, table, at);
        field++;
        at++;
    } while (at != end);
    out->name = NULL;
#ifdef __AVR__
    out->data = NULL;
    out->address_ = locate(table, (uint16_t)row);
#else
    if ((table->index_ != NULL) && (table->slots_ != 0u)) {
        out->name = (const char *)&table->index_[at];
    }
    out->data = (table->addresses_ != NULL) ? table->addresses_[row] : table->place_(c, row, out);
#endif
    return c->status;
}

PARAMGEN_CODE("paramgen_get")
paramgen_status paramgen_get(const paramgen_table *table, uint32_t id, paramgen_tensor *out)
{
    cursor c;
    return (id < FIELD(table, count_)) ? get_row(start(&c, table), id, out) : PARAMGEN_NOT_FOUND;
}

/* The hash table is 16-bit numbers: a displacement per bucket, then an id per slot. */
PARAMGEN_CODE("paramgen_hashed") OUT_OF_LINE
static uint32_t hashed(cursor *c, uint32_t hash, uint32_t size, uint32_t first)
{
    const uint32_t at = first + (((hash >> 16u) * size) >> 16u);
    const uint32_t pair = FIELD(c->table, rows_) + (at >> 1u);
    return (WORD(c, c->table, pair) >> ((at & 1u) * 16u)) & 0xFFFFu;
}

/* A name's last characters, three at most, as they would lie in a word of the index. */
PARAMGEN_CODE("paramgen_last_word") static uint32_t last_word(const char *text)
{
    uint32_t value = 0u;
    volatile unsigned char *to = (unsigned char *)&value;
    for (size_t i = 0u; LOAD_BYTE(&text[i]) != 0u; i++) { to[i] = LOAD_BYTE(&text[i]); }
    return value;
}

/* Four characters, at any alignment. */
#if defined(__GNUC__) && !defined(__XTENSA__) && !defined(PARAMGEN_WORD_LOADS)
typedef struct __attribute__((packed, may_alias)) { uint32_t value; } loose_word;
#define WHOLE_WORD(text) (((const loose_word *)(const void *)(text))->value)
#else
#define WHOLE_WORD(text) whole_word(text)
PARAMGEN_CODE("paramgen_whole_word") static uint32_t whole_word(const char *text)
{
    uint32_t value;
    paramgen_copy_(&value, (const unsigned char *)text, 4u);
    return value;
}
#endif

/* Adds a word to a hash. The shift brings high bits down to where the product spreads them. */
#define MIXED(hash, four, seed) ((((hash) ^ ((hash) >> 16u)) * (seed)) + (four))

PARAMGEN_CODE("paramgen_find")
paramgen_status paramgen_find(const paramgen_table *table, const char *name, paramgen_tensor *out)
{
    const char *text = name;
    const uint32_t seed = FIELD(table, seed_);
    uint32_t hash = seed;
    size_t length;
    uint32_t four;
    uint32_t at;
    cursor c;

    if (FIELD(table, slots_) == 0u) { return PARAMGEN_UNSUPPORTED; }
    /* A word at a time, but with no look past the NUL. */
    while ((LOAD_BYTE(text) != 0u) && (LOAD_BYTE(&text[1]) != 0u) && (LOAD_BYTE(&text[2]) != 0u) &&
           (LOAD_BYTE(&text[3]) != 0u)) {
        hash = MIXED(hash, WHOLE_WORD(text), seed);
        text = &text[4];
    }
    length = (size_t)((uintptr_t)text - (uintptr_t)name);
    four = last_word(text);
    hash = MIXED(hash, four, seed);
    at = hashed(start(&c, table), hash * seed, FIELD(table, buckets_), 0u);
    hash *= (at * HASH_SPREAD) + seed;
    at = hashed(&c, hash, FIELD(table, slots_), FIELD(table, buckets_));
    if ((at < FIELD(table, count_)) && (get_row(&c, at, out) == PARAMGEN_OK)) {
        /* A stored name is padded with NULs. It is compared from the end, where names differ. */
        const char *const stored = out->name;
        at = ENTRY_NAME(out->entry_);
        if ((at + (length >> 2u)) < FIELD(table, words_)) {
            while (four == ((stored != NULL)
                                ? LOAD(&stored[length])
                                : UNMAPPED_WORD(&c, table, at + (uint32_t)(length >> 2u)))) {
                if (length == 0u) { return c.status; }
                length -= 4u;
                four = WHOLE_WORD(&name[length]);
            }
        }
    }
    return (c.status != PARAMGEN_OK) ? c.status : PARAMGEN_NOT_FOUND;
}

/* One of the words before a tensor's record; 0 if it has none. */
PARAMGEN_CODE("paramgen_detail") static uint32_t detail(cursor *c, uint32_t entry, uint32_t back)
{
    return ENTRY_HAS_DETAILS(entry) ? word_at(c, ENTRY_RECORD(entry) - back) : 0u;
}

PARAMGEN_CODE("paramgen_get_part")
paramgen_status paramgen_get_part(const paramgen_tensor *tensor, paramgen_part part,
                                  paramgen_tensor *out)
{
    cursor c;
    uint32_t parts = SUMMARY_PARTS(detail(start(&c, tensor->table_), tensor->entry_, BACK_SUMMARY));
    uint32_t row = detail(&c, tensor->entry_, BACK_FIRST_PART);

    for (paramgen_part earlier = 0u; earlier < part; earlier++) {
        row += parts & 1u;
        parts >>= 1u;
    }
    if (c.status != PARAMGEN_OK) { return c.status; }
    if ((parts & 1u) == 0u) { return PARAMGEN_NOT_FOUND; }
    return (row < FIELD(c.table, rows_)) ? get_row(&c, row, out) : PARAMGEN_DAMAGED;
}

/* ---- Reading -------------------------------------------------------------------------------- */

PARAMGEN_CODE("paramgen_read")
paramgen_status paramgen_read(const paramgen_tensor *tensor, uint32_t offset, void *dst,
                              size_t nbytes)
{
    if ((offset > tensor->nbytes) || (nbytes > (tensor->nbytes - offset))) {
        return PARAMGEN_OUT_OF_RANGE;
    }
#ifdef __AVR__
    paramgen_copy_(dst, tensor->address_ + offset, nbytes);
#else
    if (tensor->data != NULL) {
        paramgen_copy_(dst, &((const unsigned char *)tensor->data)[offset], nbytes);
    } else {
        const paramgen_table *table = tensor->table_;
        if (table->read_(table->context_, tensor->address_ + offset, dst, nbytes) != 0) {
            return PARAMGEN_READ_FAILED;
        }
    }
#endif
    return PARAMGEN_OK;
}

PARAMGEN_CODE("paramgen_check_range") OUT_OF_LINE
static paramgen_status check_range(paramgen_reader read, void *context, uint32_t first,
                                   uint32_t end, uint32_t expected)
{
    PARAMGEN_NEAR("paramgen_crc_table") static const uint32_t crc_of_nibble[16] = {
        0x00000000u, 0x1DB71064u, 0x3B6E20C8u, 0x26D930ACu, 0x76DC4190u, 0x6B6B51F4u,
        0x4DB26158u, 0x5005713Cu, 0xEDB88320u, 0xF00F9344u, 0xD6D6A3E8u, 0xCB61B38Cu,
        0x9B64C2B0u, 0x86D3D2D4u, 0xA00AE278u, 0xBDBDF21Cu,
    };
    uint32_t buffer[16];
    uint32_t crc = 0xFFFFFFFFu;
    uint32_t offset = first;

    while (offset < end) {
        const unsigned char *byte;
        size_t nbytes = ((end - offset) < sizeof(buffer)) ? (size_t)(end - offset) : sizeof(buffer);
        if (read(context, offset, buffer, nbytes) != 0) { return PARAMGEN_READ_FAILED; }
        offset += (uint32_t)nbytes;
        byte = (const unsigned char *)buffer;
        do {
            crc ^= *byte;
            crc = (crc >> 4u) ^ NEAR_WORD(crc_of_nibble[crc & 15u]);
            crc = (crc >> 4u) ^ NEAR_WORD(crc_of_nibble[crc & 15u]);
            byte++;
            nbytes--;
        } while (nbytes != 0u);
    }
    return (~crc == expected) ? PARAMGEN_OK : PARAMGEN_DAMAGED;
}

typedef struct { const paramgen_tensor *tensor; } tensor_context;

PARAMGEN_CODE("paramgen_read_tensor")
static int read_tensor(void *context, uint32_t offset, void *dst, size_t nbytes)
{
    return paramgen_read(((tensor_context *)context)->tensor, offset, dst, nbytes);
}

PARAMGEN_CODE("paramgen_check") paramgen_status paramgen_check(const paramgen_tensor *tensor)
{
    tensor_context context = {tensor};
    return check_range(read_tensor, &context, 0u, tensor->nbytes, tensor->crc32);
}

/* ---- Strings -------------------------------------------------------------------------------- */

/* Reads the offset of a string. The first one's is also the size of all the offsets. */
PARAMGEN_CODE("paramgen_string_offset") OUT_OF_LINE
static uint32_t string_offset(cursor *c, const paramgen_tensor *tensor, uint32_t index)
{
    uint32_t offset = 0u;
    if (c->status == PARAMGEN_OK) {
        uint8_t bytes[4];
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

PARAMGEN_CODE("paramgen_count_strings")
static uint32_t count_strings(cursor *c, const paramgen_tensor *tensor)
{
    const uint32_t summary = detail(start(c, tensor->table_), tensor->entry_, BACK_SUMMARY);
    if ((c->status == PARAMGEN_OK) && (SUMMARY_STRINGS(summary) == 0u)) {
        c->status = PARAMGEN_UNSUPPORTED;
    }
    return string_offset(c, tensor, 0u) >> 2u;
}

/* Where a string lies in its tensor, without its NUL. */
typedef struct { uint32_t offset; uint32_t length; } string_span;

PARAMGEN_CODE("paramgen_find_string")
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

PARAMGEN_CODE("paramgen_string_count") uint32_t paramgen_string_count(const paramgen_tensor *tensor)
{
    cursor c;
    return count_strings(&c, tensor);
}

PARAMGEN_CODE("paramgen_string")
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

PARAMGEN_CODE("paramgen_read_string")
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
 * can hold 32 codes, and the spare ones have no traits. */
#define NAME_OF(constant, name, type, kind, bits, fraction) {name},
#define KIND_OF(constant, name, type, kind, bits, fraction) (uint8_t)(kind),
#define BITS_OF(constant, name, type, kind, bits, fraction) bits,
#define FRACTION_OF(constant, name, type, kind, bits, fraction) fraction,
#define SPARE_CODES 0u, 0u, 0u, 0u, 0u, 0u
PARAMGEN_NEAR("paramgen_bits")
static const uint8_t bits_of[32] = {PARAMGEN_DTYPES(BITS_OF) SPARE_CODES};

/* On AVR the text is in flash. */
PARAMGEN_CODE("paramgen_name_of") static const char *name_of(paramgen_dtype dtype)
{
    PARAMGEN_NEAR("paramgen_dtype_names")
    static const struct { char text[14]; } names[] = {PARAMGEN_DTYPES(NAME_OF) {"?"}};
    const size_t unknown = (size_t)PARAMGEN_DTYPE_COUNT;
    return names[(dtype < unknown) ? dtype : unknown].text;
}

#ifndef __AVR__
PARAMGEN_CODE("paramgen_dtype_name") const char *paramgen_dtype_name(paramgen_dtype dtype)
{
    return name_of(dtype);
}
#endif

PARAMGEN_CODE("paramgen_element_bits") unsigned paramgen_element_bits(paramgen_dtype dtype)
{
    return (dtype < PARAMGEN_DTYPE_COUNT) ? NEAR_BYTE(bits_of[dtype]) : 0u;
}

PARAMGEN_CODE("paramgen_element_size") size_t paramgen_element_size(paramgen_dtype dtype)
{
    return paramgen_element_bits(dtype) >> 3u;
}

PARAMGEN_CODE("paramgen_stored_bits")
static unsigned stored_bits(cursor *c, const paramgen_tensor *tensor)
{
    if (tensor->dtype != PARAMGEN_PALETTE) { return NEAR_BYTE(bits_of[tensor->dtype]); }
    return SUMMARY_INDEX_BITS(detail(c, tensor->entry_, BACK_SUMMARY));
}

PARAMGEN_CODE("paramgen_stride")
uint32_t paramgen_stride(const paramgen_tensor *tensor, unsigned axis)
{
    uint32_t stride = 1u;
    for (unsigned i = axis + 1u; i < tensor->ndim; i++) { stride *= tensor->shape[i]; }
    return stride;
}

PARAMGEN_CODE("paramgen_element_count")
uint32_t paramgen_element_count(const paramgen_tensor *tensor)
{
    return (tensor->ndim != 0u) ? (tensor->shape[0] * paramgen_stride(tensor, 0u)) : 1u;
}

PARAMGEN_CODE("paramgen_has_shape")
static bool has_shape(const paramgen_tensor *tensor, size_t ndim, const uint32_t *shape)
{
    if (tensor->ndim != ndim) { return false; }
    for (size_t axis = 0u; axis < ndim; axis++) {
        if ((shape[axis] != tensor->shape[axis]) && (shape[axis] != PARAMGEN_ANY)) { return false; }
    }
    return true;
}

PARAMGEN_CODE("paramgen_same_shape")
int paramgen_same_shape(const paramgen_tensor *a, const paramgen_tensor *b)
{
    return (int)has_shape(a, b->ndim, b->shape);
}

PARAMGEN_CODE("paramgen_data")
const void *paramgen_data(const paramgen_tensor *tensor, paramgen_dtype dtype, size_t ndim,
                          const uint32_t *shape)
{
    const size_t axes = ((tensor->ndim == 0u) && (ndim == 1u) && (shape[0] == 1u)) ? 0u : ndim;
    return ((tensor->dtype == dtype) && has_shape(tensor, axes, shape)) ? tensor->data : NULL;
}

PARAMGEN_CODE("paramgen_find_data")
const void *paramgen_find_data(const paramgen_table *table, const char *name, paramgen_dtype dtype,
                               size_t ndim, const uint32_t *shape)
{
    paramgen_tensor tensor;
    if (paramgen_find(table, name, &tensor) != PARAMGEN_OK) { return NULL; }
    return paramgen_data(&tensor, dtype, ndim, shape);
}

/* ---- Text ----------------------------------------------------------------------------------- */

typedef struct { char *dst; size_t size; size_t length; } writer;

PARAMGEN_CODE("paramgen_writer") static void start_text(writer *w, char *dst, size_t size)
{
    w->dst = dst;
    w->size = size;
    w->length = 0u;
    if (size != 0u) { dst[0] = '\0'; }
}

PARAMGEN_CODE("paramgen_put") OUT_OF_LINE static void put(writer *w, char character)
{
    w->length++;
    if (w->length < w->size) {
        w->dst[w->length - 1u] = character;
        w->dst[w->length] = '\0';
    }
}

PARAMGEN_CODE("paramgen_put_stored") static void put_stored(writer *w, cursor *c, uint32_t first)
{
    uint32_t at = first;
    for (;;) {
        const uint32_t four = word_at(c, at);
        const char *text = (const char *)&four;
        for (unsigned i = 0u; i < 4u; i++) {
            if (text[i] == '\0') { return; }
            put(w, text[i]);
        }
        at++;
    }
}

PARAMGEN_CODE("paramgen_put_constant") static void put_constant(writer *w, const char *text)
{
    for (size_t i = 0u; NEAR_BYTE(text[i]) != 0u; i++) { put(w, (char)NEAR_BYTE(text[i])); }
}

PARAMGEN_CODE("paramgen_divide") OUT_OF_LINE
static uint32_t divide(uint32_t number, uint32_t divisor, uint32_t *remainder)
{
    uint32_t quotient = number; /* its bits move up into `rest`, and the quotient's follow them */
    uint32_t rest = 0u;
    for (unsigned turn = 0u; turn < 32u; turn++) {
        rest = (rest << 1u) | (quotient >> 31u);
        quotient <<= 1u;
        if (rest >= divisor) {
            rest -= divisor;
            quotient |= 1u;
        }
    }
    *remainder = rest;
    return quotient;
}

PARAMGEN_CODE("paramgen_put_number") static void put_number(writer *w, uint32_t number)
{
    char digits[10];
    uint32_t rest = number;
    unsigned count = 0u;
    do {
        uint32_t digit;
        rest = divide(rest, 10u, &digit);
        digits[count] = (char)('0' + digit);
        count++;
    } while (rest != 0u);
    while (count != 0u) {
        count--;
        put(w, digits[count]);
    }
}

PARAMGEN_CODE("paramgen_name")
size_t paramgen_name(const paramgen_tensor *tensor, char *dst, size_t size)
{
    cursor c;
    writer w;
    start_text(&w, dst, size);
    if (FIELD(tensor->table_, slots_) != 0u) {
        put_stored(&w, start(&c, tensor->table_), ENTRY_NAME(tensor->entry_));
    }
    return w.length;
}

PARAMGEN_CODE("paramgen_describe")
size_t paramgen_describe(const paramgen_tensor *tensor, char *dst, size_t size)
{
    PARAMGEN_NEAR("paramgen_bytes_word") static const char bytes_word[] = " bytes";
    writer w;
    start_text(&w, dst, size);
    w.length = paramgen_name(tensor, dst, size);
    if (w.length != 0u) { put(&w, ' '); }
    put_constant(&w, name_of(tensor->dtype));
    put(&w, '[');
    for (unsigned axis = 0u; axis < tensor->ndim; axis++) {
        if (axis != 0u) { put(&w, 'x'); }
        put_number(&w, tensor->shape[axis]);
    }
    put(&w, ']');
    put(&w, ' ');
    put_number(&w, tensor->nbytes);
    put_constant(&w, bytes_word);
    return w.length;
}

PARAMGEN_CODE("paramgen_get_details")
paramgen_status paramgen_get_details(const paramgen_tensor *tensor, paramgen_details *out)
{
    cursor c;
    writer w;
    const uint32_t at = detail(start(&c, tensor->table_), tensor->entry_, BACK_LAYOUT);
    const uint32_t ndim = (at != 0u) ? word_at(&c, at) : tensor->ndim;

    if (ndim > (unsigned)PARAMGEN_MAX_DIMS) { return PARAMGEN_DAMAGED; }
    out->axis = (int8_t)((int)SUMMARY_AXIS_PLUS_ONE(detail(&c, tensor->entry_, BACK_SUMMARY)) - 1);
    if (out->axis >= (int)tensor->ndim) { return PARAMGEN_DAMAGED; }
    out->element_bits = (uint8_t)stored_bits(&c, tensor);
    out->logical_ndim = (uint8_t)ndim;
    for (unsigned axis = 0u; axis < ndim; axis++) {
        ((volatile uint32_t *)out->logical_shape)[axis] =
            (at != 0u) ? word_at(&c, at + 1u + axis) : tensor->shape[axis];
    }
    start_text(&w, out->layout, sizeof out->layout);
    if (at != 0u) { put_stored(&w, &c, at + 1u + ndim); }
    return c.status;
}

/* ---- Real values ---------------------------------------------------------------------------- */

typedef struct { uint8_t kind; uint8_t bits; uint8_t fraction; } traits;

#define FLOAT_SIGN 0x80000000u
#define FLOAT_INFINITY 0x7F800000u
#define FLOAT_NAN 0x7FC00000u

/* The bits of the float nearest to (high * 2^32 + low) * 2^exponent, ties to even. */
PARAMGEN_CODE("paramgen_nearest")
static uint32_t nearest_float(uint32_t high, uint32_t low, int exponent)
{
    uint32_t excess = high;
    uint32_t digits = low;
    int power = exponent;
    int biased;

    if ((excess | digits) == 0u) { return 0u; }
    while ((excess == 0u) && ((digits >> 24u) == 0u)) {
        digits <<= 8u;
        power -= 8;
    }
    while ((excess == 0u) && ((digits >> 31u) == 0u)) {
        digits <<= 1u;
        power--;
    }
    while ((excess != 0u) || (power < -157)) { /* bit 0 remembers what is lost */
        digits = (excess << 31u) | (digits >> 1u) | (digits & 1u);
        excess >>= 1u;
        power++;
    }
    if (power > 96) { return FLOAT_INFINITY; }
    /* The leading bit adds 1 to the exponent, as does a carry out of the rounding. */
    biased = power + 157;
    return ((uint32_t)biased << 23u) + (digits >> 8u) +
           ((((digits & 0xFFu) + ((digits >> 8u) & 1u)) > 0x80u) ? 1u : 0u);
}

/* One stored element: its low 32 bits, and in `high` the rest of a 64-bit one. */
PARAMGEN_CODE("paramgen_element")
static uint32_t element(cursor *c, const paramgen_tensor *tensor, unsigned bits, uint32_t index,
                        uint32_t *high)
{
    union { uint8_t u8[8]; uint16_t u16; uint32_t u32; uint64_t u64; } raw;
    const unsigned skip = (unsigned)(index & 7u) * bits;
    const unsigned shift = skip & 7u;
    const uint32_t offset = ((index >> 3u) * bits) + (skip >> 3u);
    paramgen_status status;
    uint32_t run;

    raw.u64 = 0u;
    status = paramgen_read(tensor, offset, &raw, (shift + bits + 7u) >> 3u);
    NOTE(c, (status == PARAMGEN_OUT_OF_RANGE) ? PARAMGEN_DAMAGED : status);
    *high = (bits == 64u) ? (uint32_t)(raw.u64 >> 32u) : 0u;
    if (bits >= 16u) {
        return (bits == 16u) ? raw.u16 : ((bits == 32u) ? raw.u32 : (uint32_t)raw.u64);
    }
    if (tensor->dtype == PARAMGEN_PALETTE) { /* most significant bit first */
        run = (((uint32_t)raw.u8[0] << 8u) | raw.u8[1]) >> (16u - shift - bits);
    } else {
        run = (uint32_t)raw.u8[0] >> shift;
    }
    return run & ((1u << bits) - 1u);
}

PARAMGEN_CODE("paramgen_widen")
static uint32_t from_float(const traits *type, uint32_t high, uint32_t low)
{
    const bool wide = type->bits == 64u;
    const uint32_t top = wide ? high : (low << (32u - type->bits));
    const unsigned exponent_bits = type->bits - 1u - type->fraction;
    const uint32_t one = (uint32_t)1u << (type->fraction & 31u);
    const uint32_t all_ones = (1u << exponent_bits) - 1u;
    const uint32_t bias = all_ones >> 1u;
    const uint32_t sign = top & FLOAT_SIGN;
    uint32_t biased = (top << 1u) >> (32u - exponent_bits);
    uint32_t upper = high;
    uint32_t lower = low;
    uint32_t *const lead = wide ? &upper : &lower;

    if (type->bits == 32u) { return low; }
    *lead &= one - 1u;
    if (biased == all_ones) {
        if (exponent_bits != 4u) {
            return sign | (((upper | lower) != 0u) ? FLOAT_NAN : FLOAT_INFINITY);
        }
        /* float8_e4m3fn has no infinity and one NaN. */
        if (lower == (one - 1u)) { return sign | FLOAT_NAN; }
    }
    if (biased != 0u) {
        *lead |= one;
    } else {
        biased = 1u;
    }
    return sign | nearest_float(upper, lower, (int)biased - (int)bias - (int)type->fraction);
}

PARAMGEN_CODE("paramgen_integer")
static uint32_t from_integer(const traits *type, uint32_t high, uint32_t low, uint32_t zero_point)
{
    uint64_t value = ((uint64_t)high << 32u) | low;
    uint32_t sign;
    if ((type->kind == (uint8_t)'i') && (type->bits < 64u)) {
        const uint32_t negative = low & ((uint32_t)1u << ((type->bits - 1u) & 31u));
        value -= (uint64_t)negative << 1u;
    }
    value -= zero_point - (((uint64_t)zero_point & FLOAT_SIGN) << 1u);
    sign = (uint32_t)(value >> 32u) & FLOAT_SIGN;
    if ((type->kind == (uint8_t)'u') && (type->bits == 64u)) { sign = 0u; }
    if (sign != 0u) { value = ~value + 1u; }
    return sign | nearest_float((uint32_t)(value >> 32u), (uint32_t)value, -(int)type->fraction);
}

/* An element's channel is a sum of terms, each (index / stride % size) * step. */
typedef struct {
    uint32_t stride;
    uint32_t size;
    uint32_t step;
    uint32_t phase;
    uint32_t position;
} term;

/* The part, if the tensor has it; otherwise NULL. */
PARAMGEN_CODE("paramgen_optional")
static const paramgen_tensor *optional(cursor *c, const paramgen_tensor *tensor, paramgen_part part,
                                       paramgen_tensor *out)
{
    const paramgen_status status = paramgen_get_part(tensor, part, out);
    if (status != PARAMGEN_NOT_FOUND) { NOTE(c, status); }
    return (status == PARAMGEN_OK) ? out : NULL;
}

/* A part with one row serves every channel. */
PARAMGEN_CODE("paramgen_row_of")
static uint32_t row_of(const paramgen_tensor *part, uint32_t channel)
{
    return ((part->ndim != 0u) && (part->shape[0] > 1u)) ? channel : 0u;
}

PARAMGEN_CODE("paramgen_decode_")
paramgen_status paramgen_decode_(const paramgen_tensor *tensor, uint32_t first, float *dst,
                                 size_t count, float (*multiply)(float a, float b))
{
    PARAMGEN_NEAR("paramgen_kinds")
    static const uint8_t kind_of[32] = {PARAMGEN_DTYPES(KIND_OF) SPARE_CODES};
    PARAMGEN_NEAR("paramgen_fractions")
    static const uint8_t fraction_of[32] = {PARAMGEN_DTYPES(FRACTION_OF) SPARE_CODES};
    cursor c;
    paramgen_tensor parts[3];
    const uint32_t summary = detail(start(&c, tensor->table_), tensor->entry_, BACK_SUMMARY);
    const paramgen_tensor *const scales = optional(&c, tensor, PARAMGEN_SCALE, &parts[0]);
    const paramgen_tensor *const zeros = optional(&c, tensor, PARAMGEN_ZERO_POINT, &parts[1]);
    const paramgen_tensor *const palette = optional(&c, tensor, PARAMGEN_PALETTE_TABLE, &parts[2]);
    const paramgen_dtype dtype = (palette != NULL) ? palette->dtype : tensor->dtype;
    const unsigned bits = stored_bits(&c, tensor);
    const unsigned nterms = SUMMARY_TERMS(summary);
    const uint32_t total = paramgen_element_count(tensor);
    term terms[PARAMGEN_MAX_DIMS];
    traits type;
    uint32_t channel = 0u;
    uint32_t zero_point = 0u;
    union { uint32_t bits; float value; } real;
    float scale = 0.0f;
    bool moved = true;

    type.kind = NEAR_BYTE(kind_of[dtype]);
    type.bits = NEAR_BYTE(bits_of[dtype]);
    type.fraction = NEAR_BYTE(fraction_of[dtype]);
    if (c.status != PARAMGEN_OK) { return c.status; }
    if ((type.kind == (uint8_t)'c') || (SUMMARY_ENCODED(summary) != 0u)) {
        return PARAMGEN_UNSUPPORTED;
    }
    if ((type.bits == 0u) || (bits == 0u) || (nterms > (unsigned)PARAMGEN_MAX_DIMS) ||
        ((palette != NULL) && (bits > 7u))) {
        return PARAMGEN_DAMAGED;
    }
    if ((first > total) || (count > (total - first))) { return PARAMGEN_OUT_OF_RANGE; }
    for (unsigned n = 0u; n < nterms; n++) {
        term *const t = &terms[n];
        const uint32_t back = BACK_TERMS + (3u * n);
        t->stride = detail(&c, tensor->entry_, back);
        t->size = detail(&c, tensor->entry_, back + 1u);
        t->step = detail(&c, tensor->entry_, back + 2u);
        (void)divide(divide(first, t->stride, &t->phase), t->size, &t->position);
        channel += t->position * t->step;
    }
    for (size_t i = 0u; (i < count) && (c.status == PARAMGEN_OK); i++) {
        uint32_t high;
        uint32_t low;
        if (moved && (scales != NULL)) {
            real.bits = element(&c, scales, 32u, row_of(scales, channel), &high);
            scale = real.value;
        }
        if (moved && (zeros != NULL)) {
            zero_point = element(&c, zeros, 32u, row_of(zeros, channel), &high);
        }
        low = element(&c, tensor, bits, first + (uint32_t)i, &high);
        if (palette != NULL) {
            low = element(&c, palette, type.bits, (row_of(palette, channel) << bits) + low, &high);
        }
        real.bits = (type.kind == (uint8_t)'f') ? from_float(&type, high, low)
                                                : from_integer(&type, high, low, zero_point);
        dst[i] = (scales != NULL) ? multiply(real.value, scale) : real.value;
        moved = false;
        for (unsigned n = 0u; n < nterms; n++) {
            term *const t = &terms[n];
            t->phase++;
            if (t->phase < t->stride) { continue; }
            moved = true;
            t->phase = 0u;
            channel += t->step;
            t->position++;
            if (t->position < t->size) { continue; }
            t->position = 0u;
            channel -= t->size * t->step;
        }
    }
    return c.status;
}

/* ---- Packs ---------------------------------------------------------------------------------- */

#ifndef __AVR__
typedef struct {
    uint32_t magic;
    uint32_t byte_order_mark;
    uint32_t version;
    uint32_t schema;
    uint32_t size;
    uint32_t alignment;
    uint32_t index_crc;
    uint32_t data_crc;
    uint32_t words;
    uint32_t rows;
    uint32_t count;
    uint32_t seed;
    uint32_t buckets;
    uint32_t slots;
    char label[PARAMGEN_LABEL_BYTES];
    uint32_t header_crc;
    uint32_t index; /* its first word, which is never blank */
} pack_start;
#define PLACE_OF(field) ((uint32_t)offsetof(pack_start, field))
#define IS_BLANK(value) ((uint32_t)((value) + 1u) <= 1u) /* flash erases to all ones or to zeros */

/* A mapped pack is checked through a reader too, so that there is one way to open both kinds. */
PARAMGEN_CODE("paramgen_read_mapped")
static int read_mapped(void *pack, uint32_t offset, void *dst, size_t nbytes)
{
    const unsigned char *from = &((const unsigned char *)pack)[offset];
    size_t left = nbytes;
    while (left != 0u) {
        left--;
        ((volatile unsigned char *)dst)[left] = LOAD_BYTE(&from[left]);
    }
    return 0;
}

PARAMGEN_CODE("paramgen_load") static uint32_t load_from_pack(cursor *c, uint32_t at)
{
    const paramgen_table *pack = c->table;
    paramgen_status status = PARAMGEN_DAMAGED;
    if (at < pack->words_) {
        const uint32_t offset = PLACE_OF(index) + (4u * at);
        uint32_t word;
        if (pack->read_(pack->context_, offset, &word, 4u) == 0) { return word; }
        status = PARAMGEN_READ_FAILED;
    }
    NOTE(c, status);
    return 0u;
}

/* The index ends with each row's offset in the pack, and then a zero. The range is tested at every
 * lookup, since flash behind a callback may have changed since it was opened. */
PARAMGEN_CODE("paramgen_place")
static const void *place_in_pack(cursor *c, uint32_t row, paramgen_tensor *out)
{
    const paramgen_table *pack = c->table;
    const uint32_t offset = word_at(c, (pack->words_ - 1u - pack->rows_) + row);
    out->address_ = offset;
    if ((offset > pack->size_) || (out->nbytes > (pack->size_ - offset))) {
        NOTE(c, PARAMGEN_DAMAGED);
    }
    /* The sum is of integers, since a damaged offset must not make a pointer overflow. */
    return (pack->pack_ != NULL) ? (const unsigned char *)((uintptr_t)pack->pack_ + offset) : NULL;
}

/* Whether the tensor's shape, at `bits` an element, takes exactly its bytes. */
PARAMGEN_CODE("paramgen_fills")
static bool fills(const paramgen_tensor *tensor, unsigned bits)
{
    uint64_t product = bits;
    for (unsigned axis = 0u; axis < tensor->ndim; axis++) {
        uint64_t addend = product;
        product = 0u;
        for (uint32_t factor = tensor->shape[axis]; factor != 0u; factor >>= 1u) {
            /* This is too much already, and must not wrap. */
            if ((addend >> 40u) != 0u) { addend = (uint64_t)1u << 40u; }
            if ((factor & 1u) != 0u) { product += addend; }
            addend <<= 1u;
        }
    }
    return ((product + 7u) >> 3u) == tensor->nbytes;
}

/* Whether a program that trusts a row's dtype, shape and name stays within the pack. */
PARAMGEN_CODE("paramgen_is_sound") static bool is_sound(cursor *c, uint32_t row)
{
    paramgen_tensor tensor;
    unsigned bits;
    unsigned mask;
    uintptr_t address;

    if (get_row(c, row, &tensor) != PARAMGEN_OK) { return false; }
    (void)word_at(c, ENTRY_NAME(tensor.entry_));
    bits = stored_bits(c, &tensor);
    mask = (bits - 1u) >> (((tensor.dtype - (unsigned)PARAMGEN_COMPLEX32) < 3u) ? 4u : 3u);
    address = (uintptr_t)tensor.address_ | (uintptr_t)(const unsigned char *)tensor.data;
    return (bits != 0u) && ((address & mask) == 0u) && fills(&tensor, bits);
}

/* `out->pack_` is set: to `context` if the pack is mapped, or else to NULL. */
PARAMGEN_CODE("paramgen_open_pack")
static paramgen_status open_pack(paramgen_table *out, paramgen_reader read, void *context,
                                 uint32_t nbytes, uint32_t schema)
{
    pack_start head;
    uint32_t end_mark;
    uint32_t index_end;
    uint32_t row;
    paramgen_status status;
    cursor c;

    out->addresses_ = NULL;
    out->slots_ = 0u;
    out->count_ = 0u;
    out->load_ = load_from_pack;
    out->place_ = place_in_pack;
    out->read_ = read;
    out->context_ = context;
    if (nbytes < sizeof(head)) { return PARAMGEN_TRUNCATED; }
    if (read(context, 0u, &head, sizeof(head)) != 0) { return PARAMGEN_READ_FAILED; }
    if (IS_BLANK(head.magic)) { return PARAMGEN_ERASED; }
    /* "PGGP" in either byte order, unless the writing stopped inside it. */
    if ((head.magic != 0x50474750u) && (head.byte_order_mark != 0xFFFFFFFFu)) {
        return PARAMGEN_NOT_A_PACK;
    }
    if (IS_BLANK(head.index)) { return PARAMGEN_INCOMPLETE; }
    if (head.byte_order_mark == 0x04030201u) { return PARAMGEN_WRONG_BYTE_ORDER; }
    if (head.version != 1u) { return PARAMGEN_WRONG_VERSION; }
    status = check_range(read, context, 0u, PLACE_OF(header_crc), head.header_crc);
    if (status != PARAMGEN_OK) { return status; }
    if (head.size > nbytes) { return PARAMGEN_TRUNCATED; }
    index_end = PLACE_OF(index) + (4u * head.words);
    if (((head.words >> 29u) != 0u) || (index_end >= head.size)) { return PARAMGEN_DAMAGED; }
    /* The last word repeats the header's CRC. If not, the writing stopped early, over blank flash
     * or over an older pack. */
    if (read(context, head.size - 4u, &end_mark, 4u) != 0) { return PARAMGEN_READ_FAILED; }
    if (end_mark != head.header_crc) { return PARAMGEN_INCOMPLETE; }
    if (head.schema != schema) { return PARAMGEN_WRONG_SCHEMA; }
    if (((uintptr_t)out->pack_ & ((head.alignment - 1u) | 3u)) != 0u) {
        return PARAMGEN_MISALIGNED;
    }
    status = check_range(read, context, PLACE_OF(index), index_end, head.index_crc);
    if (status != PARAMGEN_OK) { return status; }

    out->index_ = (out->pack_ != NULL) ? &((const uint32_t *)context)[PLACE_OF(index) / 4u] : NULL;
    out->size_ = head.size;
    out->crc_ = head.data_crc;
    out->words_ = head.words;
    out->rows_ = head.rows;
    out->seed_ = head.seed;
    out->buckets_ = head.buckets;
    (void)start(&c, out);
    /* A zero word ends the index, and so ends every name. */
    if ((word_at(&c, head.words - 1u) != 0u) || (head.count > head.rows)) {
        return PARAMGEN_DAMAGED;
    }
    row = head.rows;
    while (row != 0u) {
        row--;
        if (!is_sound(&c, row)) { return either(c.status, PARAMGEN_DAMAGED); }
    }
    if (c.status != PARAMGEN_OK) { return c.status; }
    out->count_ = head.count;
    out->slots_ = head.slots;
    return PARAMGEN_OK;
}

PARAMGEN_CODE("paramgen_open")
paramgen_status paramgen_open(paramgen_table *out, const void *pack, size_t nbytes, uint32_t schema)
{
    const uint32_t capped = (((nbytes >> 15u) >> 15u) > 3u) ? 0xFFFFFFFFu : (uint32_t)nbytes;
    const uint32_t size = (pack != NULL) ? capped : 0u;
    out->pack_ = (const unsigned char *)pack;
    return open_pack(out, read_mapped, (unsigned char *)(uintptr_t)out->pack_, size, schema);
}

PARAMGEN_CODE("paramgen_open_reader")
paramgen_status paramgen_open_reader(paramgen_table *out, paramgen_reader read, void *context,
                                     uint32_t nbytes, uint32_t schema)
{
    out->pack_ = NULL;
    return open_pack(out, read, context, nbytes, schema);
}

#define IS_OPEN_PACK(table) (((table)->addresses_ == NULL) && ((table)->count_ != 0u))

PARAMGEN_CODE("paramgen_check_pack") paramgen_status paramgen_check_pack(const paramgen_table *pack)
{
    paramgen_reader read;
    void *context;
    if (!IS_OPEN_PACK(pack)) { return PARAMGEN_UNSUPPORTED; }
    read = pack->read_;
    context = pack->context_;
    return check_range(read, context, PLACE_OF(index) + (4u * pack->words_), pack->size_ - 4u,
                       pack->crc_);
}

PARAMGEN_CODE("paramgen_pack_label")
paramgen_status paramgen_pack_label(const paramgen_table *pack, char dst[PARAMGEN_LABEL_BYTES])
{
    const size_t last = (size_t)PARAMGEN_LABEL_BYTES - 1u;
    if (!IS_OPEN_PACK(pack)) { return PARAMGEN_UNSUPPORTED; }
    dst[last] = '\0';
    return (pack->read_(pack->context_, PLACE_OF(label), dst, last) == 0) ? PARAMGEN_OK
                                                                          : PARAMGEN_READ_FAILED;
}
#endif
