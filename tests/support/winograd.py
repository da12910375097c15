"""The matrices of Winograd's F(2,3) and F(6,3), by outputs per tile: y = AT (G g * BT d)."""

import numpy as np

_POINTS = {2: [0, 1, -1], 6: [0, 1, -1, 2, -2, 1 / 2, -1 / 2]}
_FACTORS = {2: [1, 1 / 2, 1 / 2], 6: [1, -2 / 9, -2 / 9, 1 / 90, 1 / 90, 32 / 45, 32 / 45]}

G = {
    tile: np.vstack([np.vander(points, 3, True) * np.c_[_FACTORS[tile]], [0, 0, 1]])
    for tile, points in _POINTS.items()
}
AT = {
    2: np.array([[1, 1, 1, 0], [0, 1, -1, -1]]),
    6: np.vstack([np.vander(_POINTS[6], 6, True), np.eye(6)[-1]]).T,
}
BT = {
    2: np.array([[1, 0, -1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, 1, 0, -1]]),
    6: np.array(
        [
            [4, 0, -21, 0, 21, 0, -4, 0],
            [0, 4, 4, -17, -17, 4, 4, 0],
            [0, -4, 4, 17, -17, -4, 4, 0],
            [0, 2, 1, -10, -5, 8, 4, 0],
            [0, -2, 1, 10, -5, -8, 4, 0],
            [0, 8, 16, -10, -20, 2, 4, 0],
            [0, -8, 16, 10, -20, -2, 4, 0],
            [0, -4, 0, 21, 0, -21, 0, 4],
        ]
    )
    / 4,
}
