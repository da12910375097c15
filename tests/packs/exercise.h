/* Opens a pack both ways and calls the whole runtime on it, as a trusting program would. It aborts
 * when the runtime breaks a promise; the sanitizers see to the rest. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "paramgen.h"

#define REQUIRE(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), abort()))

/* Words of the header, as docs/pack-format.md gives them. */
enum { SCHEMA = 3, SIZE, INDEX_CRC = 6, DATA_CRC, WORDS, HEADER_CRC = 30, INDEX };

typedef struct {
    unsigned char *bytes;
    size_t size;
    long reads, fail_at; /* the read with this number, from 1, fails */
} flash;

static int unreported; /* a read has failed, and no call has said so yet */
static uint32_t digest; /* of all that the runtime has answered */

static int read_flash(void *context, uint32_t offset, void *dst, size_t nbytes)
{
    flash *chip = context;
    REQUIRE(offset <= chip->size && nbytes <= chip->size - offset);
    if (++chip->reads == chip->fail_at) return unreported = -1;
    memcpy(dst, chip->bytes + offset, nbytes);
    return 0;
}

static void note(const void *bytes, size_t count)
{
    while (count--) digest = digest * 31 + ((const unsigned char *)bytes)[count];
}

static int ok(paramgen_status status)
{
    REQUIRE(!unreported || status == PARAMGEN_READ_FAILED);
    unreported = 0;
    note(&status, sizeof status);
    return status == PARAMGEN_OK;
}

static void use_strings(const paramgen_tensor *t)
{
    const uint32_t indices[] = {0, 1, 2, 3, 0x40000000, 0xFFFFFFFF};
    char copy[8];
    size_t i;

    for (i = 0; i < sizeof indices / sizeof *indices; i++) {
        const char *text = paramgen_string(t, indices[i]);
        if (text) REQUIRE(text + strlen(text) < (const char *)t->data + t->nbytes);
        if (ok(paramgen_read_string(t, indices[i], copy, sizeof copy)) && text) {
            REQUIRE(strcmp(copy, text) == 0);
        }
        note(copy, strlen(copy));
        REQUIRE(!ok(paramgen_read_string(t, indices[i], copy + sizeof copy, 0)));
    }
}

static void use_tensor(const paramgen_tensor *t)
{
    const uint32_t count = paramgen_element_count(t), some = count < 24 ? count : 24;
    const size_t size = paramgen_element_size(t->dtype);
    const size_t word = t->dtype >= PARAMGEN_COMPLEX32 && t->dtype < PARAMGEN_Q7 ? size / 2 : size;
    unsigned char last;
    paramgen_details details;
    char line[20];
    float floats[24];

    use_strings(t);
    if (t->name) REQUIRE(strlen(t->name) == paramgen_name(t, NULL, 0));
    if (t->data && size) {
        REQUIRE((uint64_t)count * size == t->nbytes && (uintptr_t)t->data % word == 0);
    }
    if (ok(paramgen_read(t, t->nbytes - 1, &last, 1))) {
        REQUIRE(!t->data || last == ((const unsigned char *)t->data)[t->nbytes - 1]);
        note(&last, 1);
    }
    REQUIRE(paramgen_read(t, t->nbytes, &last, 1) == PARAMGEN_OUT_OF_RANGE);
    ok(paramgen_check(t));
    if (ok(paramgen_get_details(t, &details))) {
        REQUIRE(details.axis < t->ndim);
        note(details.logical_shape, 4u * details.logical_ndim);
        note(details.layout, strlen(details.layout));
    }
    if (ok(paramgen_read_floats(t, 0, floats, some))) note(floats, 4 * some);
    if (ok(paramgen_read_floats(t, count - some / 2, floats, some / 2))) note(floats, 4 * (some / 2));
    paramgen_describe(t, line, sizeof line);
    unreported = 0; /* text has no status */
    note(line, strlen(line));
}

/* Gives the digest of the answers. */
static uint32_t use_table(const paramgen_table *table)
{
    paramgen_tensor t, other;
    paramgen_status status;
    char name[1100];

    digest = 0;
    for (uint32_t id = 0; id < 64; id++) {
        if ((status = paramgen_get(table, id, &t)) == PARAMGEN_NOT_FOUND) break;
        if (!ok(status)) continue;
        use_tensor(&t);
        for (paramgen_part part = 0; part <= PARAMGEN_SHIFT; part++) {
            if (ok(paramgen_get_part(&t, part, &other))) use_tensor(&other);
        }
        paramgen_name(&t, name, sizeof name);
        unreported = 0;
        if (ok(paramgen_find(table, name, &other))) note(&other.nbytes, 4);
    }
    memset(name, 'x', sizeof name);
    name[sizeof name - 1] = 0;
    for (size_t length = 0; length < sizeof name; length = 3 * length + 1) {
        ok(paramgen_find(table, name + sizeof name - 1 - length, &other));
    }
    return digest;
}

/* What paramgen_open says, and then paramgen_check_pack if it opened. */
typedef struct { paramgen_status open, check; uint32_t digest; } verdict;

static verdict use_pack(paramgen_status status, const paramgen_table *pack)
{
    verdict result = {status, status, 0};
    char label[PARAMGEN_LABEL_BYTES];
    paramgen_tensor t;

    if (!ok(status)) {
        REQUIRE(paramgen_get(pack, 0, &t) && paramgen_find(pack, "count", &t));
        REQUIRE(paramgen_check_pack(pack) && paramgen_pack_label(pack, label));
        return result;
    }
    ok(result.check = paramgen_check_pack(pack));
    if (ok(paramgen_pack_label(pack, label))) REQUIRE(strlen(label) < sizeof label);
    result.digest = use_table(pack);
    return result;
}

/* A copy that ends where its allocation does, `skew` bytes past a multiple of 64. */
static flash load(const unsigned char *bytes, size_t size, size_t skew)
{
    void *memory;
    REQUIRE(!posix_memalign(&memory, 64, skew + size));
    return (flash){memcpy((char *)memory + skew, bytes, size), size, 0, 0};
}

static uint32_t get_word(const unsigned char *bytes, size_t number)
{
    uint32_t value;
    return *(uint32_t *)memcpy(&value, bytes + 4 * number, 4);
}

__attribute__((no_sanitize("address", "undefined")))
static void put_crc(unsigned char *bytes, size_t number, size_t start, size_t end)
{
    uint32_t crc = 0xFFFFFFFF;
    for (size_t bit = 8 * start; bit < 8 * end; bit++) {
        crc = crc >> 1 ^ (-((crc ^ bytes[bit / 8] >> bit % 8) & 1) & 0xEDB88320);
    }
    crc = ~crc;
    memcpy(bytes + 4 * number, &crc, 4);
}

/* Makes the checksums right, as far as the sizes allow, so that the parser is reached. */
static void mend(const flash *chip)
{
    size_t size, index_end;
    if (chip->size < 4 * INDEX) return;
    size = get_word(chip->bytes, SIZE);
    index_end = 4 * (INDEX + (size_t)get_word(chip->bytes, WORDS));
    if (size <= chip->size && index_end + 4 <= size) {
        put_crc(chip->bytes, INDEX_CRC, 4 * INDEX, index_end);
        put_crc(chip->bytes, DATA_CRC, index_end, size - 4);
    }
    put_crc(chip->bytes, HEADER_CRC, 0, 4 * HEADER_CRC);
    if (size <= chip->size && size > 4 * INDEX + 4) {
        memcpy(chip->bytes + size - 4, chip->bytes + 4 * HEADER_CRC, 4);
    }
}

/* Both ways in must agree, but for alignment, which only a mapped pack needs. */
static verdict both_ways(flash *chip, uint32_t schema)
{
    paramgen_table pack;
    const verdict mapped = use_pack(paramgen_open(&pack, chip->bytes, chip->size, schema), &pack);
    const verdict read =
        use_pack(paramgen_open_reader(&pack, read_flash, chip, (uint32_t)chip->size, schema), &pack);
    if (mapped.open != PARAMGEN_MISALIGNED && (uintptr_t)chip->bytes % 8 == 0) {
        REQUIRE(!memcmp(&mapped, &read, sizeof read));
    }
    return mapped;
}
