"""The bytes that a plan becomes: payloads, the index, packs, and the flash that they take."""
