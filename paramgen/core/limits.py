"""The stated limits on input. docs/limits.md lists them."""

TENSORS = 60_000  # per file and per target; the index keeps ids in 16 bits
RANK = 10  # PARAMGEN_MAX_DIMS
NAME_BYTES = 1024
TENSOR_BYTES = 2**32 - 1  # the index keeps sizes in 32 bits
ALIGN = 2**16
HEADER_BYTES = 64 << 20  # the part of a weights file that describes its tensors
TEXT_BYTES = 1 << 30  # a CSV, text or JSON table
STRINGS = 4_000_000  # in one tensor
C_BYTES = 256 << 20  # a C source with its headers
C_TOKENS = 1_000_000  # in it and from its macros; a run of plain numbers counts as one
DECOMPRESSED_BYTES = 1 << 30  # a compressed or sparse tensor, once expanded
YAML_BYTES = 16 << 20
YAML_NODES = 1_000_000  # with aliases expanded
NESTING = 64  # in a manifest or a weights file
INDEX_BYTES = 16 << 20  # the index keeps word offsets in 22 bits
