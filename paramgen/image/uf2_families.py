"""The ids by which a UF2 bootloader knows that a file is for its chip."""

from __future__ import annotations

from paramgen.core.errors import Error, nearest

FAMILIES = {
    "at32f415": 0xA0C97B8E, "atmega32": 0x16573617, "bk7231n": 0x7B3EF230,
    "bk7231u": 0x675A40B0, "bk7251": 0x6A82CC42, "bl602": 0xDE1270B7,
    "ch32v": 0x699B62EC, "csk4": 0x4F6ACE52, "csk6": 0x6E7348A8,
    "esp32": 0x1C5F21B0, "esp32c2": 0x2B88D29C, "esp32c3": 0xD42BA06C,
    "esp32c5": 0xF71C0343, "esp32c6": 0x540DDF62, "esp32c61": 0x77D850C4,
    "esp32h2": 0x332726F6, "esp32h21": 0xB6DD00AF, "esp32h4": 0x9E0BAA8A,
    "esp32p4": 0x3D308E94, "esp32s2": 0xBFDD4EEE, "esp32s3": 0xC47E5767,
    "esp32s31": 0x3101F7C1, "esp8266": 0x7EAB61ED, "fx2": 0x5A18069B,
    "gd32f350": 0x31D228C6, "gd32vf103": 0x9AF03E33, "kl32l2": 0x7F83E793,
    "lpc55": 0x2ABC77EC, "m0sense": 0x11DE784A, "maixplay_u4": 0x4B684D71,
    "max32650": 0xD63F8632, "max32666": 0xF0C30D71, "max32690": 0x7410520A,
    "max78002": 0x91D3FD18, "mimxrt10xx": 0x4FB2D5BD, "nrf52": 0x1B57745F,
    "nrf52820": 0x820D9A5F, "nrf52832xxaa": 0x72721D4E, "nrf52832xxab": 0x6F752678,
    "nrf52833": 0x621E937A, "nrf52840": 0xADA52840, "py32f071_uvk5_v3": 0x7D7A66EF,
    "ra4m1": 0x7BE8976D, "rp2040": 0xE48BFF56, "rp2350_arm_ns": 0xE48BFF5B,
    "rp2350_arm_s": 0xE48BFF59, "rp2350_riscv": 0xE48BFF5A, "rp2xxx_absolute": 0xE48BFF57,
    "rp2xxx_data": 0xE48BFF58, "rtl8710a": 0x9FFFD543, "rtl8710b": 0x22E0D6FC,
    "rtl8720c": 0xE08F7564, "rtl8720d": 0x3379CFE2, "rza1lu": 0x9517422F,
    "samd21": 0x68ED2B88, "samd51": 0x55114460, "saml21": 0x1851780A,
    "stm32f0": 0x647824B6, "stm32f1": 0x5EE21072, "stm32f2": 0x5D1A0A2E,
    "stm32f3": 0x6B846188, "stm32f4": 0x57755A57, "stm32f407": 0x6D0922FA,
    "stm32f407vg": 0x8FB060FE, "stm32f411xc": 0x06D1097B, "stm32f411xe": 0x2DC309C5,
    "stm32f7": 0x53B80F00, "stm32g0": 0x300F5633, "stm32g4": 0x4C71240A,
    "stm32h5": 0x4E8F1C5D, "stm32h7": 0x6DB66082, "stm32l0": 0x202E3A91,
    "stm32l1": 0x1E1F432D, "stm32l4": 0x00FF6919, "stm32l5": 0x04240BDF,
    "stm32wb": 0x70D16653, "stm32wl": 0x21460FF0, "xr809": 0x51E903A8,
}  # fmt: skip
_PICOTOOL_NAMES = {"absolute": "rp2xxx_absolute", "data": "rp2xxx_data"}


def family_id(family: str | int) -> int:
    """The id that a user means by `RP2040`, `rp2350-arm-s` or `0xe48bff56`."""
    name = str(family).strip().lower().replace("-", "_")
    if known := FAMILIES.get(_PICOTOOL_NAMES.get(name, name)):
        return known
    try:
        number = int(name, 0)
    except ValueError:
        raise Error(
            f"unknown UF2 family {family!r}; give its id, such as 0xe48bff56, or its name: "
            + nearest(name, FAMILIES)
        ) from None
    if not 0 < number < 2**32:
        raise Error(f"{family} is not a UF2 family's id; give one from 1 to 0xffffffff")
    return number
