"""exp on large arrays, in vector instructions. NumPy has those for doubles only on processors with AVX-512."""

import math

import numpy as np

from ...theory.certified.floats import Floats
from ..compiled import compiled

_TAYLOR = tuple(1 / math.factorial(k) for k in reversed(range(14)))
_LOG2_HIGH, _LOG2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # whole multiples of the first are exact
_SHIFT = 1.5 * 2**52 + 1023  # adding it rounds to a whole k, and leaves the exponent field of 2**k in the low bits
_PART = 512


@compiled(fastmath={"contract", "nnan"})
def exponentiate(values: Floats) -> None:
    """In place, for values of at most 700. exp(k·log 2 + r) is 2**k times a Taylor polynomial in r."""
    powers = np.empty(_PART)
    bits = powers.view(np.uint64)
    for start in range(0, len(values), _PART):
        part = values[start : start + _PART]
        for i in range(len(part)):
            x = max(part[i], -709.0)  # from here down, the exponent field is 0, and so is the result
            powers[i] = x * (1 / math.log(2)) + _SHIFT
            k = powers[i] - _SHIFT
            r, total = x - k * _LOG2_HIGH - k * _LOG2_LOW, 0.0
            for coefficient in _TAYLOR:
                total = total * r + coefficient
            part[i] = total
        for i in range(len(part)):
            bits[i] <<= np.uint64(52)
        for i in range(len(part)):
            part[i] *= powers[i]
