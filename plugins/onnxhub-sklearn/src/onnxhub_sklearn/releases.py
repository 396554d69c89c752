"""Versions of scikit-learn, as numbers that can be compared."""

import re

OLDEST_INSTALLED = (1, 4)
"""The oldest release that the converters run beside."""
OLDEST_SAVED = (0, 20)
"""The oldest release whose pickles are upgraded."""


def version_numbers(version: str) -> tuple[int, ...]:
    """Major, minor and patch, as in (0, 22, 2) for `0.22.2.post1` and (1, 3, 0) for `1.3rc1`."""
    found = re.match(r"(\d{1,9})\.(\d{1,9})(?:\.(\d{1,9}))?", version)
    if found is None:
        return (0, 0, 0)
    return tuple(int(number) for number in found.groups("0"))


def release(version: str) -> tuple[int, ...]:
    """Major and minor."""
    return version_numbers(version)[:2]
