/* Prints every tensor of a table, after finding it by id and by name and checking it. */
#include <string.h>

#include "console.h"
#include "m.h"

#ifndef TABLE
#define TABLE (&m_tensors)
#endif

static void hex(char tag, const void *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (i % 64 == 0) printf("%c ", tag);
        printf("%02x", ((const unsigned char *)bytes)[i]);
        if (i % 64 == 63 || i + 1 == count) printf("\n");
    }
}

static int dump(const paramgen_table *table)
{
    static char name[1100];
    paramgen_tensor t, again;
    unsigned char bytes[61];

    for (uint32_t id = 0; id < M_TENSORS_COUNT; id++) {
        uint32_t crc = 0xFFFFFFFF, count;
        size_t length;
        CHECK(paramgen_get(table, id, &t) == PARAMGEN_OK);
        length = paramgen_name(&t, name, sizeof name - 1);
        CHECK(!t.name || !strcmp(t.name, name));
        CHECK(paramgen_find(table, name, &again) == PARAMGEN_OK && again.entry_ == t.entry_);
        CHECK(paramgen_check(&t) == PARAMGEN_OK);
        CHECK(paramgen_read(&t, t.nbytes, bytes, 1) == PARAMGEN_OUT_OF_RANGE);
        CHECK((uintptr_t)t.data % 16 == 0);
        for (uint32_t at = 0; at < t.nbytes; at += sizeof bytes) {
            const size_t n = t.nbytes - at < sizeof bytes ? t.nbytes - at : sizeof bytes;
            CHECK(paramgen_read(&t, at, bytes, n) == PARAMGEN_OK);
            for (size_t i = 0; i < n; i++) {
                crc ^= bytes[i];
                for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320 : 0);
            }
        }
        printf("tensor %s %lx", paramgen_dtype_name(t.dtype), (unsigned long)(uint32_t)~crc);
        for (int axis = 0; axis < t.ndim; axis++) printf(" %lu", (unsigned long)t.shape[axis]);
        printf("\n");
        hex('n', name, length);
        strcat(name, "~");
        CHECK(paramgen_find(table, name, &again) == PARAMGEN_NOT_FOUND);
        for (uint32_t at = 0; at < t.nbytes && at < 4096; at += 32) {
            const size_t n = t.nbytes - at < 32 ? t.nbytes - at : 32;
            CHECK(paramgen_read(&t, at, bytes, n) == PARAMGEN_OK);
            hex('b', bytes, n);
        }
        count = paramgen_element_count(&t) < 512 ? paramgen_element_count(&t) : 512;
        for (uint32_t at = 0; at < count; at += 7) {
            union { float values[7]; uint32_t bits[7]; } run;
            const size_t n = count - at < 7 ? count - at : 7;
            const paramgen_status status = paramgen_read_floats(&t, at, run.values, n);
            if (status == PARAMGEN_UNSUPPORTED) {
                printf("unsupported\n");
                break;
            }
            CHECK(status == PARAMGEN_OK);
            printf("f ");
            for (size_t i = 0; i < n; i++) printf("%08lx", (unsigned long)run.bits[i]);
            printf("\n");
        }
    }
    CHECK(paramgen_get(table, M_TENSORS_COUNT, &t) == PARAMGEN_NOT_FOUND);
    printf("done\n");
    return console_close();
}

int main(void)
{
    console_open();
    return dump(TABLE);
}
