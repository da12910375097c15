"""The stated limits on a formula."""

CHARACTERS = 10_000
ELEMENTS = 1 << 25  # of its result, and of any value on the way
WORK = 1 << 31  # the elements of all those values together
INTEGER_BITS = 256
SLOW_WORK = 1 << 23  # the elements that are worked out one by one: integers past 64 bits, and erf
