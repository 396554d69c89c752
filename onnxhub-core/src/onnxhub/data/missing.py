"""What counts as a missing value among Python objects."""

import numpy as np


def is_missing(item: object) -> bool:
    """None, NaN, or pandas's NA or NaT."""
    if isinstance(item, float | np.floating):
        return bool(item != item)
    return item is None or type(item).__name__ in ("NAType", "NaTType")
