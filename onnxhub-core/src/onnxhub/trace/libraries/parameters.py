"""The types of parameters that many functions of NumPy, pandas and `re` share."""

import re
from typing import TypeAlias

Axes: TypeAlias = int | tuple[int, ...] | None
"""NumPy's `axis`."""
Axis: TypeAlias = int | str | None
"""pandas' `axis`: a number, "index" or "columns"."""
Pattern: TypeAlias = str | re.Pattern[str]
