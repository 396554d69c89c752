"""Tells the user when a pickle comes from another release of scikit-learn."""

import contextlib
import importlib.metadata
import mmap
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

from onnxhub import OnnxHubError

OLDEST = (1, 4)


def release(version: str) -> tuple[int, ...]:
    return tuple(int(part) if part.isdecimal() else 0 for part in version.split(".")[:2])


def way_out(saved: str) -> str:
    if release(saved) < OLDEST:
        return "onnxhub needs scikit-learn 1.4 or later, so fit the model again with a newer release"
    return f"run `pip install scikit-learn=={saved}` and convert it again"


@contextlib.contextmanager
def watch_release(path: Path, notices: list[str]) -> Iterator[None]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            yield
        except OnnxHubError as error:
            saved = _warned_release(caught) or _stated_release(path)
            if saved in (None, _installed()) or not _may_be_the_release(error):
                raise
            raise OnnxHubError(
                f"{_both(path, saved)}, which cannot read it: {way_out(str(saved))}\n  {error}"
            ) from error
    if saved := _warned_release(caught):
        notices.append(f"{_both(path, saved)}. To compare with the release that trained it, {way_out(saved)}")


def _installed() -> str:
    return importlib.metadata.version("scikit-learn")


def _both(path: Path, saved: str | None) -> str:
    return f"{path.name} was saved with scikit-learn {saved}, and this is {_installed()}"


def _may_be_the_release(error: OnnxHubError) -> bool:
    """A refused name of the user's own has nothing to do with it."""
    return "--import" not in str(error) or "sklearn." in str(error) or "numpy" in str(error)


def _warned_release(caught: list[warnings.WarningMessage]) -> str | None:
    return next(filter(None, (getattr(item.message, "original_sklearn_version", None) for item in caught)), None)


def _stated_release(path: Path) -> str | None:
    """An estimator's version comes last in its state, so reading may have failed before it."""
    with contextlib.suppress(OSError, ValueError), path.open("rb") as file:
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            start = content.find(b"_sklearn_version")
            found = re.match(rb"_sklearn_version.{1,12}?(\d+\.\d+(?:\.\d+)?)", content[start : start + 48], re.DOTALL)
        return found[1].decode() if found else None
    return None
