# One float32 checkpoint, stored differently for each target.
tensors:
  - file: digits.npz

targets:
  host: {}

  m4:
    toolchain: arm-none-eabi
    flags: -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16 -Os
    link_flags: --specs=rdimon.specs -nostartfiles -Wl,--gc-sections
    packs: fallback  # take new weights from a pack, if there is a good one in flash
    budget:
      .rodata: 4 KiB
      .qspi: {size: 8 MiB, origin: 0x21000000}
    overrides:
      - {select: "*.weight", dtype: int8, quantize: {scheme: symmetric, axis: 0}}
      - {select: hidden.weight, section: .qspi}

  rv32:
    toolchain: riscv64-unknown-elf
    flags: -march=rv32imac -mabi=ilp32 -Os --specs=picolibc.specs
    link_flags: >
      --oslib=semihost --crt0=hosted
      -Wl,--defsym=__flash=0x80000000,--defsym=__flash_size=4M
      -Wl,--defsym=__ram=0x80400000,--defsym=__ram_size=1M
    budget: 6 KiB
    overrides:
      - {select: "*.weight", dtype: int4, quantize: {scheme: symmetric, axis: 0}}
