"""Damages model files of any format."""

import numpy as np

from paramgen import Error


def count_refusals(cases, compiled, folder, suffix):
    """Compiles twelve damaged copies of each case's model. Any other exception is a failure."""
    random, path, refused = np.random.RandomState(0), folder / f"damaged{suffix}", 0
    for case in cases.EVERY_CASE:
        whole = cases.model_of([case], 1, folder / f"m{suffix}").read_bytes()
        for attempt in range(12):
            content = np.frombuffer(whole, np.uint8).copy()
            content[random.randint(0, len(content), 2)] = random.choice([0, 1, 2, 127, 128, 255], 2)
            path.write_bytes(content[: None if attempt else random.randint(len(content))].tobytes())
            try:
                compiled(path)
            except Error:
                refused += 1
    return refused
