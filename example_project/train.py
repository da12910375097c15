"""Trains the digit classifier: `python train.py [SEED [WEIGHTS.npz]]`. Needs scikit-learn.

The data is the UCI set "Optical Recognition of Handwritten Digits" (E. Alpaydin and C. Kaynak,
1998, CC BY 4.0), as scikit-learn ships it: 8x8 images with pixels from 0 to 16.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_digits
from sklearn.neural_network import MLPClassifier

HERE = Path(__file__).parent


def main(seed: str = "0", weights: str = str(HERE / "digits.npz")) -> None:
    images, labels = load_digits(return_X_y=True)
    held_out = np.arange(len(labels)) % 9 == 0
    model = MLPClassifier((96,), alpha=0.01, max_iter=1000, random_state=int(seed))
    model.fit(images[~held_out] / 16, labels[~held_out])
    print(
        f"accuracy on held-out images: {model.score(images[held_out] / 16, labels[held_out]):.1%}"
    )

    tensors: dict[str, Any] = {}
    for name, matrix, bias in zip(
        ("hidden", "output"), model.coefs_, model.intercepts_, strict=True
    ):
        tensors[f"{name}.weight"] = np.ascontiguousarray(matrix.T, np.float32)
        tensors[f"{name}.bias"] = bias.astype(np.float32)
    np.savez(weights, **tensors)
    np.savez_compressed(
        HERE / "samples.npz",
        images=images[held_out].astype(np.uint8),
        labels=labels[held_out].astype(np.uint8),
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
