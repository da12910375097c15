/* `device MODE FILE`: puts the runtime through one kind of trouble. m.h is a linked table. */
#include "exercise.h"
#include "m.h"

/* Each case is a size, a schema, a skew and whether to mend it, and then its bytes. */
static void cases(const flash *file)
{
    for (const unsigned char *at = file->bytes; at < file->bytes + file->size;) {
        const uint32_t skew = get_word(at, 2);
        flash chip = load(at + 16, get_word(at, 0), skew);
        verdict result;
        if (get_word(at, 3)) mend(&chip);
        result = both_ways(&chip, get_word(at, 1));
        printf("%d %d\n", result.open, result.check);
        free(chip.bytes - skew);
        at += 16 + chip.size;
    }
}

/* For each byte, the statuses that its 255 wrong values give, as a set of bits. */
static void corrupt(const flash *chip, uint32_t schema)
{
    for (size_t at = 0; at < chip->size; at++) {
        unsigned seen = 0;
        for (int turn = 0; turn < 255; turn++) {
            paramgen_table pack;
            paramgen_status status;
            chip->bytes[at]++;
            status = paramgen_open(&pack, chip->bytes, chip->size, schema);
            seen |= 1u << (status ? status : paramgen_check_pack(&pack));
        }
        chip->bytes[at]++;
        printf("%u\n", seen);
    }
}

/* Each read fails in turn, and the call that made it must say so. */
static void flaky(flash *chip, uint32_t schema)
{
    do {
        paramgen_table pack;
        chip->reads = 0;
        chip->fail_at++;
        use_pack(paramgen_open_reader(&pack, read_flash, chip, (uint32_t)chip->size, schema), &pack);
    } while (chip->reads >= chip->fail_at);
    printf("%ld\n", chip->reads);
}

/* Flash behind a callback changes after it was opened. */
static void changing(flash *chip, uint32_t schema)
{
    paramgen_table pack;
    uint32_t right;
    int noticed = 0;
    REQUIRE(!paramgen_open_reader(&pack, read_flash, chip, (uint32_t)chip->size, schema));
    right = use_table(&pack);
    for (size_t bit = 32 * INDEX; bit < 32 * (INDEX + get_word(chip->bytes, WORDS)); bit += 3) {
        chip->bytes[bit / 8] ^= 1 << bit % 8;
        noticed += use_table(&pack) != right;
        chip->bytes[bit / 8] ^= 1 << bit % 8;
    }
    printf("%d\n", noticed);
}

/* The file is the pack of the linked table's manifest. */
static void twins(flash *chip, uint32_t schema)
{
    paramgen_table pack;
    paramgen_tensor t, u;
    char label[PARAMGEN_LABEL_BYTES];
    float x;

    REQUIRE(both_ways(chip, M_TENSORS_SCHEMA).digest == use_table(&m_tensors));
    REQUIRE(paramgen_open(&pack, NULL, 1000, schema) == PARAMGEN_TRUNCATED);
    REQUIRE(!paramgen_open(&pack, chip->bytes, SIZE_MAX / 2 + 1, schema));
    REQUIRE(paramgen_check_pack(&m_tensors) == PARAMGEN_UNSUPPORTED);
    REQUIRE(paramgen_pack_label(&m_tensors, label) == PARAMGEN_UNSUPPORTED);

    REQUIRE(!paramgen_find(&pack, "float32", &t) && !paramgen_find(&pack, "scalar", &u));
    REQUIRE(PARAMGEN_FIND_AS(&pack, "float32", FLOAT32, PARAMGEN_ANY, 7) == t.data);
    REQUIRE(!PARAMGEN_FIND_AS(&pack, "float", FLOAT32, 3, 7) && !PARAMGEN_DATA_AS(&t, INT32, 3, 7));
    REQUIRE(!PARAMGEN_DATA_AS(&t, FLOAT32, 7, 3) && *PARAMGEN_DATA_AS(&u, INT32, 1) == 0x01020304);
    REQUIRE(!PARAMGEN_DATA_AS(&u, INT32, 2) && !PARAMGEN_DATA_AS(&u, INT32, 1, 1));
    REQUIRE(paramgen_same_shape(&t, &t) && !paramgen_same_shape(&t, &u));
    REQUIRE(paramgen_read_floats(&t, 22, &x, 0) == PARAMGEN_OUT_OF_RANGE);
    REQUIRE(paramgen_read_floats(&t, 21, &x, 1) == PARAMGEN_OUT_OF_RANGE);
    REQUIRE(!paramgen_read(&t, 4, &x, 4) && !memcmp(&x, (const char *)t.data + 4, 4));
    REQUIRE(!strcmp(paramgen_dtype_name(t.dtype), "float32"));
    REQUIRE(!strcmp(paramgen_dtype_name(99), "?") && !paramgen_element_bits(99));
    puts("same");
}

int main(int argc, char **argv)
{
    static unsigned char content[1 << 24];
    FILE *file = fopen(argv[argc - 1], "rb");
    flash chip = load(content, fread(content, 1, sizeof content, file), 0);
    const uint32_t schema = get_word(content, SCHEMA);

    REQUIRE(feof(file) && !fclose(file));
    if (!strcmp(argv[1], "cases")) cases(&chip);
    if (!strcmp(argv[1], "corrupt")) corrupt(&chip, schema);
    if (!strcmp(argv[1], "flaky")) flaky(&chip, schema);
    if (!strcmp(argv[1], "changing")) changing(&chip, schema);
    if (!strcmp(argv[1], "twins")) twins(&chip, schema);
    free(chip.bytes);
    return 0;
}
