/* Arm's MPS2 board as QEMU has it. Its PSRAM stands in for an external flash chip. */
MEMORY
{
    FLASH (rx)  : ORIGIN = 0x00000000, LENGTH = 4M
    RAM   (rwx) : ORIGIN = 0x20000000, LENGTH = 4M
    QSPI  (r)   : ORIGIN = 0x21000000, LENGTH = 8M
    PACK  (r)   : ORIGIN = 0x21800000, LENGTH = 1M
}

ENTRY(reset)

SECTIONS
{
    .text      : { KEEP(*(.vectors)) *(.text .text.*) } > FLASH
    .rodata    : { *(.rodata .rodata.*) } > FLASH
    .ARM.exidx : { *(.ARM.exidx*) } > FLASH
    .qspi      : { *(.qspi) } > QSPI

    .data : ALIGN(8) { data_start = .; *(.data .data.*) . = ALIGN(8); data_end = .; } > RAM AT > FLASH
    .bss  : { *(.bss .bss.* COMMON) . = ALIGN(8); bss_end = .; end = .; } > RAM
}

data_load = LOADADDR(.data);
pack_start = ORIGIN(PACK);
pack_end = ORIGIN(PACK) + LENGTH(PACK);
PROVIDE(stack_top = ORIGIN(RAM) + LENGTH(RAM));
