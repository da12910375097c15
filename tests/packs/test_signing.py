"""The page on signing and encrypting, with the real imgtool, OpenSSL and Mbed TLS."""

import numpy as np
import pytest

from tests.support.docs import blocks
from tests.support.platforms import PLATFORMS
from tests.support.tools import BIN, need, run

PAGE = "docs/signing.md"
RAMP = np.arange(5000, dtype="f4")  # over 256 AES blocks, so that the counter carries
READ_ALL = """
#include <stdio.h>
static int read_all(const paramgen_table *pack)
{
    paramgen_tensor t;
    float value;
    if (paramgen_check_pack(pack) || paramgen_find(pack, "ramp", &t)) return 1;
    for (uint32_t i = 0; i < 5000; i++) {
        if (paramgen_read_floats(&t, i, &value, 1) || value != (float)i) return 2;
    }
    return puts(t.data ? "in place" : "by callback") < 0;
}
"""


@pytest.fixture
def folder(tmp_path):
    need("arm-none-eabi-gcc")
    np.save(tmp_path / "ramp.npy", RAMP)
    manifest = blocks("docs/packs.md", "yaml")[0].replace("targets", "  - file: ramp.npy\ntargets")
    (tmp_path / "kws.yaml").write_text(manifest.replace("fallback", "only"))
    run("paramgen build kws.yaml --emit c -o .", tmp_path)
    return tmp_path


def test_a_signed_pack_opens_in_place_behind_its_header(folder):
    need(BIN / "imgtool")
    m4 = PLATFORMS["m4"].require()
    printed = run(["sh", "-ec", blocks(PAGE, "sh")[0]], folder)
    assert "Image was correctly validated" in printed
    assert "in the pack 'run 42' at offset 0x200" in printed
    main = """int main(void)
    {
        const uint8_t *slot = (const uint8_t *)0x21800000;
        paramgen_table pack;
        if (open_signed(&pack, slot, 0x400) != PARAMGEN_TRUNCATED) return 3;
        return open_signed(&pack, slot, 0x20000) || read_all(&pack);
    }"""
    (folder / "main.c").write_text(blocks(PAGE, "c")[0] + READ_ALL + main)
    run(f"{m4.cc} -Wall -Wextra -Werror main.c paramgen.c {m4.link} -o image.elf", folder)
    loader = "-device loader,file=kws.signed.bin,addr=0x21800000"
    assert "in place" in m4.execute(folder / "image.elf", loader)

    signed = bytearray((folder / "kws.signed.bin").read_bytes())
    signed[0x400] ^= 1
    (folder / "kws.signed.bin").write_bytes(signed)
    run("imgtool verify --key signing.pem kws.signed.bin", folder, status=None)


def test_an_encrypted_pack_is_read_through_the_callback(folder):
    need("gcc", "openssl", "xxd")
    if "mbedtls" not in run("find /usr/include /usr/local/include -maxdepth 1", folder):
        need("libmbedtls-dev")
    run(["sh", "-ec", blocks(PAGE, "sh")[1]], folder)
    assert RAMP[1:3].tobytes() not in (folder / "kws.encrypted.bin").read_bytes()
    key = ", ".join(map(str, bytes.fromhex((folder / "weights.key").read_text())))
    main = """#include <string.h>
    static unsigned char flash[1 << 15];
    int flash_read(uint32_t at, void *dst, size_t n) { return !memcpy(dst, flash + at, n); }
    int main(void)
    {
        unsigned char key[16] = {KEY};
        paramgen_table pack;
        uint32_t size = fread(flash, 1, sizeof flash, fopen("kws.encrypted.bin", "rb"));
        if (open_encrypted(&pack, key, size) || read_all(&pack)) return 3;
        key[0] ^= 1;
        return open_encrypted(&pack, key, size) != PARAMGEN_NOT_A_PACK;
    }""".replace("KEY", key)
    (folder / "main.c").write_text(blocks(PAGE, "c")[1] + READ_ALL + main)
    run("gcc -Wall -Wextra -Werror -fsanitize=address main.c paramgen.c -lmbedcrypto", folder)
    assert run("./a.out", folder, env={"ASAN_OPTIONS": "detect_leaks=0"}) == "by callback\n"
