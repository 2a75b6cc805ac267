"""Names for the kinds of array, and row hashing that does not depend on blocks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[Any]  # float64; NumPy's stubs do not keep that through arithmetic
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def hashed(numbers: Ints, seed: int) -> Floats:
    """A uniform number in [0, 1) for each whole number."""
    return (mixed(numbers, seed) >> np.uint64(11)).view(np.int64) * 2.0**-53


def mixed(numbers: Ints, seed: int) -> NDArray[np.uint64]:
    """64 scrambled bits for each whole number, by the SplitMix64 mixer."""
    state = numbers.astype(np.uint64) + np.uint64((seed + 1) * 0xD1B54A32D192ED03 % 2**64)
    state *= np.uint64(0x9E3779B97F4A7C15)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state ^= state >> np.uint64(shift)
        state *= np.uint64(multiplier)
    return state


def power_of_two_above(values: Floats) -> Floats:
    """Scaling by these changes no digit. Zero gives one."""
    return np.ldexp(1.0, np.frexp(values)[1])
