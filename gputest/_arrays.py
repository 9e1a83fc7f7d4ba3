"""Arrays from other libraries."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def as_numpy(value: object) -> NDArray[Any]:
    """`value` as a NumPy array."""
    return np.asarray(value)
