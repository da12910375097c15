"""The targets that tests build for. A new one is one row."""

import re
import shlex
from typing import NamedTuple

from tests.support.tools import ROOT, need, run

BOARD = ROOT / "example_project" / "board"
STRICT = "-std=c99 -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wcast-qual -Werror"
SEMIHOST = "-nographic -nic none -semihosting -kernel"
CORTEX_M = shlex.join(
    ["--specs=rdimon.specs", "-nostartfiles", "-T", f"{BOARD}/mps2.ld", f"{BOARD}/startup.c"]
)
PICOLIBC = (
    "--oslib=semihost --crt0=hosted -Wl,--defsym=__flash=0x80000000,--defsym=__flash_size=8M"
    ",--defsym=__ram=0x80800000,--defsym=__ram_size=1M,--defsym=__stack_size=16K"
)
RISCV = "riscv64-unknown-elf-gcc --specs=picolibc.specs -Os"
ARM = "arm-none-eabi-gcc -mthumb -Os"
BARE = "-nostdlib -Wl,-e,main"


class Platform(NamedTuple):
    cc: str  # with the flags that decide the ABI
    link: str = ""
    runner: str | None = ""  # None: linked and inspected, but not run
    llvm: str | None = None  # what compiles LLVM IR for it, if not `cc` itself
    byteorder: str = "little"
    format: str = "elf"

    @property
    def words(self):
        return shlex.split(self.cc)

    def require(self):
        need(self.words[0], *(self.runner or "").split()[:1])
        return self

    def execute(self, image, extra=""):
        output = run(f"{self.runner} {shlex.quote(str(image))} {extra}", image.parent)
        if self.runner.startswith("simavr"):  # it colours each line, and shows its end as a dot
            return "".join(f"{line}\n" for line in re.findall(r"\x1b\[32m(.*?)\.\n", output))
        return output


PLATFORMS = {
    "gcc": Platform("gcc -O1 -fno-pie", "-no-pie", llvm="clang -fno-pie"),
    "gcc-lto": Platform("gcc -O2 -flto -g -fshort-enums", llvm="clang"),
    "gcc-pic": Platform("gcc -O1 -fPIC -fcf-protection", llvm="clang -fPIC"),
    "clang": Platform("clang -O1", "-fuse-ld=lld"),
    "clang-lto": Platform("clang -O1 -flto=thin", "-fuse-ld=lld"),
    "m0": Platform(
        f"{ARM} -mcpu=cortex-m0",
        f"{CORTEX_M} -Wl,--defsym=stack_top=0x20004000",
        f"qemu-system-arm -M microbit {SEMIHOST}",
        "clang --target=thumbv6m-none-eabi",
    ),
    "m4": Platform(
        f"{ARM} -mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16",
        CORTEX_M,
        f"qemu-system-arm -M mps2-an386 {SEMIHOST}",
        "clang --target=thumbv7em-none-eabihf -mcpu=cortex-m4",
    ),
    "rv32": Platform(
        f"{RISCV} -march=rv32imac -mabi=ilp32",
        PICOLIBC,
        f"qemu-system-riscv32 -M virt -bios none {SEMIHOST}",
        "clang --target=riscv32 -march=rv32imac -mabi=ilp32",
    ),
    "aarch64": Platform(
        "aarch64-linux-gnu-gcc -O1", "-static", "qemu-aarch64", "clang --target=aarch64-linux-gnu"
    ),
    "powerpc": Platform(
        "powerpc-linux-gnu-gcc -O1",
        "-static",
        "qemu-ppc",
        "clang --target=powerpc-linux-gnu",
        "big",
    ),
    "avr": Platform("avr-gcc -mmcu=atmega2560 -Os", "", "simavr -m atmega2560 -f 16000000"),
    "xtensa": Platform("xtensa-lx106-elf-gcc -Os -ffreestanding", BARE, None),
    "ilp32f": Platform(f"{RISCV} -march=rv32imafc -mabi=ilp32f", PICOLIBC, None),
    "lp64d": Platform(f"{RISCV} -march=rv64imafdc -mabi=lp64d -mcmodel=medany", PICOLIBC, None),
    "mingw64": Platform(
        "x86_64-w64-mingw32-gcc -O1", "", None, "clang --target=x86_64-w64-mingw32", format="coff"
    ),
    "mingw32": Platform("i686-w64-mingw32-gcc -O1", "", None, format="coff"),
    "macho": Platform(
        "clang --target=arm64-apple-macos11 -O1 -ffreestanding -fno-stack-protector",
        "-nostdlib -fuse-ld=lld",
        None,
        format="macho",
    ),
}
