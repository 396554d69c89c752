"""A MOJO's archive and its `model.ini`. Each accessor checks what it reads, and calls the file damaged otherwise."""

from __future__ import annotations

import functools
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

import numpy as np

from onnxhub import OnnxHubError, UnsupportedError
from onnxhub.ir import Array
from onnxhub.plugins import check_archive

T = TypeVar("T")
MOST_CLASSES = 10_000

_UNREAD = re.compile(r"(^|/)experimental/|_aux\.bin$")
_LINE_END = re.compile(r"\r\n|\r|\n")
_ESCAPES = {"n": "\n", "r": "\r"}
_BLANKS = "".join(map(chr, range(33)))
"""What Java's `trim` removes."""
_BROKEN_ARCHIVE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError, OSError)


def read_file(path: Path) -> Mojo:
    try:
        with zipfile.ZipFile(path) as archive:
            check_archive(path, archive)
            members = {name: archive.read(name) for name in archive.namelist() if not _UNREAD.search(name)}
    except _BROKEN_ARCHIVE as error:
        raise OnnxHubError(f"{path} is a damaged MOJO: {error}. Export or copy it again") from error
    return Mojo(path, members)


class Mojo:
    """One model. A member of a stacked ensemble has its files in a `folder` of the archive."""

    def __init__(self, path: Path, members: Mapping[str, bytes], folder: str = "") -> None:
        self.path = path
        self.folder = folder
        self._members = members
        sections = self._sections()
        self._info = {}
        for line in sections["[info]"]:
            key, _, value = line.partition("=")
            self._info[key.strip()] = value.strip()

        columns = sections["[columns]"]
        if len(columns) != self.count("n_columns") or not 0 < self.count("n_features") <= len(columns):
            raise self.damaged("its [columns] do not match n_columns and n_features")
        if len(set(columns)) < len(columns):
            raise self.damaged("two of its columns have one name")
        self.features = columns[: self.count("n_features")]
        domains = dict(map(self._domain, sections["[domains]"]))
        self.levels = [domains.get(place) for place in range(len(self.features))]
        """For each feature: its levels in the order of their codes, or None if it is numeric."""
        self.classes = self._classes(domains.get(len(columns) - 1))
        """Empty unless the model classifies."""

    @property
    def algorithm(self) -> str:
        """The first MOJOs of GLMs have no `algo`."""
        if "algo" not in self._info and self.get("algorithm") == "Generalized Linear Modeling":
            return "glm"
        return self.text("algo")

    @property
    def category(self) -> str:
        return self.text("category")

    def damaged(self, reason: str) -> OnnxHubError:
        place = f"{self.folder} in {self.path}" if self.folder else self.path
        return OnnxHubError(f"{place} is a damaged MOJO: {reason}. Export or copy it again")

    def get(self, key: str) -> str | None:
        value = self._info.get(key)
        return None if value == "null" else value

    def text(self, key: str) -> str:
        if (value := self.get(key)) is None:
            raise self.damaged(f"its model.ini lacks {key}")
        return value

    def flag(self, key: str) -> bool:
        if self.get(key) not in ("true", "false", None):
            raise self.damaged(f"its {key} is neither true nor false")
        return self.get(key) == "true"

    def number(self, key: str) -> float:
        return self._parsed(key, float)

    def count(self, key: str) -> int:
        if not 0 <= (count := self._parsed(key, int)) < 2**31:
            raise self.damaged(f"its {key} is out of range")
        return count

    def numbers(self, key: str, count: int) -> Array:
        items = self._parsed(key, lambda text: [float(item) for item in text.strip("[]").split(",") if item])
        if len(items) != count:
            raise self.damaged(f"its {key} has {len(items):,} items in place of {count:,}")
        return np.array(items)

    def blob(self, name: str) -> bytes:
        if self.folder + name not in self._members:
            raise self.damaged(f"it lacks {name}")
        return self._members[self.folder + name]

    def names(self) -> list[str]:
        """Those of the model's files."""
        return [name.removeprefix(self.folder) for name in self._members if name.startswith(self.folder)]

    def submodel(self, key: str) -> Mojo:
        if key not in self._folders:
            raise self.damaged(f"it lacks the model {key}")
        return Mojo(self.path, self._members, self.folder + self._folders[key])

    @functools.cached_property
    def _folders(self) -> dict[str, str]:
        places = range(self.count("submodel_count"))
        folders = {self.text(f"submodel_key_{place}"): self.text(f"submodel_dir_{place}") for place in places}
        if len(set(folders.values())) < len(places):
            raise self.damaged("two of its models have one name or one folder")
        return folders

    def _parsed(self, key: str, parse: Callable[[str], T]) -> T:
        try:
            return parse(self.text(key))
        except ValueError:
            raise self.damaged(f"its {key} holds something that is no number") from None

    def _lines(self, name: str) -> list[str]:
        lines = _LINE_END.split(self.blob(name).decode(errors="replace"))
        return lines if lines[-1] else lines[:-1]

    def _sections(self) -> dict[str, list[str]]:
        sections: dict[str, list[str]] = {"[info]": [], "[columns]": [], "[domains]": []}
        current: list[str] = []
        for line in (line.strip(_BLANKS) for line in self._lines("model.ini")):
            if line in sections:
                current = sections[line]
            elif line and not line.startswith("#"):
                current.append(line)
        return sections

    def _domain(self, line: str) -> tuple[int, list[str]]:
        """A line such as `1: 3 d000.txt` gives the column, its count of levels, and their file."""
        found = re.fullmatch(r"(\d{1,9}):\s*(\d{1,9}) (.+)", line)
        if not found:
            raise self.damaged("a line of its [domains] is broken")
        levels = self._lines(f"domains/{found[3]}")
        if len(levels) != int(found[2]):
            raise self.damaged(f"domains/{found[3]} has {len(levels):,} levels in place of {found[2]}")
        if self.flag("escape_domain_values"):
            levels = [re.sub(r"\\(.?)", lambda escape: _ESCAPES.get(escape[1], escape[1]), level) for level in levels]
        return int(found[1]), levels

    def _classes(self, response: list[str] | None) -> list[str]:
        if self.category not in ("Binomial", "Multinomial", "Ordinal"):
            return []
        classes = response or ["0", "1"]  # A fractional response has no levels.
        if len(classes) != self.count("n_classes") or len(classes) < 2:
            raise self.damaged("its response's levels do not match n_classes")
        if len(classes) > MOST_CLASSES:
            raise UnsupportedError(f"{self.path} has {len(classes):,} classes, and the limit is {MOST_CLASSES:,}")
        return classes
