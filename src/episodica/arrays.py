"""Names for the kinds of array that annotations mention."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]
Float32Array = NDArray[np.float32]
IndexArray = NDArray[np.intp]
Columns = dict[str, NDArray[Any]]
"""A table, where a DataFrame would cost more than the work that is done on it."""
