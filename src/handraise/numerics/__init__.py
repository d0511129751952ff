"""The few numerical methods that NumPy lacks. SciPy and scikit-learn would add 150 MB to the install."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
