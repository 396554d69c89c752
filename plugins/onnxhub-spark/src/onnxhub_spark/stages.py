"""Reads a saved folder's stages: their parameters from JSON, and their fitted data from Parquet."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from onnxhub import OnnxHubError, UnsupportedError
from onnxhub.ir import Array
from onnxhub.plugins import NESTING, Options, check_unpacked, read_description, read_json

TUNED = ("CrossValidatorModel", "TrainValidationSplitModel")
_OWN = re.compile(r"(?:org\.apache\.spark|pyspark)\.ml\.(?:[a-z]+\.)?(\w+)")
_MOST_ITEMS = 1 << 28
"""How large a sparse vector or matrix may claim to be."""
_DAMAGE = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError, pa.ArrowException)


def release_of(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


@dataclass(eq=False)
class Stage:
    root: Path
    folder: Path
    metadata: Mapping[str, Any] = field(default_factory=dict)
    params: Mapping[str, Any] = field(default_factory=dict)
    version: tuple[int, ...] = ()
    _tables: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def read(cls, root: Path, folder: Path) -> Stage:
        stage = cls(root, folder)
        stage.metadata = metadata = stage.json("metadata")
        with stage.reading("metadata"):
            stage.params = {**metadata.get("defaultParamMap", {}), **metadata["paramMap"]}
            stage.version = release_of(metadata["sparkVersion"])
            if not stage.kind:
                raise ValueError("it names no class")
        if stage.version < (2, 4):
            raise OnnxHubError(f"{stage.title} was saved before Spark 2.4: load and save it in a later release")
        return stage

    @property
    def kind(self) -> str:
        """The short name of one of Spark's classes, or the full name of any other."""
        return found[1] if (found := _OWN.fullmatch(self.metadata["class"])) else str(self.metadata["class"])

    @property
    def path(self) -> str:
        return "/".join(part for part in self.folder.relative_to(self.root).parts if part != "stages")

    @property
    def title(self) -> str:
        return f"the stage {self.path}" if self.path else "the model"

    def is_ansi(self, options: Options) -> bool:
        """Whether its SQL raises on a division by zero or an overflow, as it does by default from Spark 4."""
        return self.version >= (4, 0) and not options.plugin.get("spark_no_ansi")

    def __getitem__(self, name: str) -> Any:
        if name not in self.params:
            raise OnnxHubError(
                f"{self.title} lacks the parameter {name} in {self._shown('metadata')}: set it and save again"
            )
        return self.params[name]

    def get(self, name: str, default: Any = None) -> Any:
        return self.params.get(name, default)

    def choice(self, name: str, *known: str) -> str:
        """A parameter that is one of a few words. The first is its value in releases that lack it."""
        if (value := str(self.get(name, known[0])).lower()) not in known:
            raise UnsupportedError(f"its {name} is {value!r}, and onnxhub knows {', '.join(known)}")
        return value

    def child(self, name: str) -> Stage:
        return Stage.read(self.root, self.folder / name)

    @contextlib.contextmanager
    def reading(self, part: str = "") -> Iterator[None]:
        """Turns whatever odd content raises into an error that names the stage and its files."""
        try:
            yield
        except _DAMAGE as error:
            names = [part] if part else ["metadata", *self._tables]
            files = [self._shown(path) for name in names for path in self._parts(name)[:2]]
            cause = f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
            raise OnnxHubError(f"{self.title} is damaged in {' or '.join(files)} ({cause}): save it again") from error

    def json(self, part: str) -> Any:
        with self.reading(part):
            return read_json(self.text(part), self.title)

    def text(self, part: str) -> bytes:
        return b"".join(map(read_description, self._parts(part)))

    def table(self, part: str = "data") -> Any:
        if part not in self._tables:
            self._tables[part] = pa.concat_tables([self._parquet(path) for path in self._parts(part)])
        return self._tables[part]

    def rows(self, part: str = "data") -> list[dict[str, Any]]:
        return list(self.table(part).to_pylist())

    def value(self, name: str) -> Any:
        """A cell of the stage's one row of data."""
        return self.table()[name][0].as_py()

    def array(self, name: str) -> Array:
        return decoded(self.value(name))

    def _shown(self, part: str | Path) -> str:
        return (self.folder / part).relative_to(self.root).as_posix()

    def _parts(self, part: str) -> list[Path]:
        paths = sorted((self.folder / part).glob("part-*"))
        if not paths:
            raise OnnxHubError(
                f"{self.title} lacks {self._shown(part)}/part-*: copy the whole folder, or save it again"
            )
        for path in paths:
            if not path.resolve().is_relative_to(self.root.resolve()) or not path.is_file():
                raise OnnxHubError(f"{self._shown(path)} is no file inside the model's folder: copy it there")
        return paths

    def _parquet(self, path: Path) -> Any:
        try:
            with pq.ParquetFile(path, page_checksum_verification=True) as file:
                groups = map(file.metadata.row_group, range(file.num_row_groups))
                cells = sum(group.column(i).num_values for group in groups for i in range(group.num_columns))
                check_unpacked(self._shown(path), cells, path.stat().st_size)
                table = file.read(use_threads=False)
            table.validate(full=True)
        except (OSError, *_DAMAGE) as error:
            cause = " ".join(str(error).split())[:200]
            raise OnnxHubError(f"{self.title} is damaged in {self._shown(path)} ({cause}): save it again") from error
        return table


def decoded(cell: Mapping[str, Any]) -> Array:
    """Spark's vector or matrix, dense. Type 1 is dense, and a transposed matrix is stored by rows."""
    values = np.array(cell["values"], float)
    is_matrix = "numRows" in cell
    if not is_matrix and cell["type"] == 1:
        return values
    shape = (cell["numRows"], cell["numCols"]) if is_matrix else (1, cell["size"])
    by_rows = not is_matrix or cell["isTransposed"]
    stored = shape if by_rows else shape[::-1]
    if cell["type"] != 1:
        if shape[0] * shape[1] > _MOST_ITEMS:
            raise ValueError(f"an array claims over {_MOST_ITEMS:,} items")
        counts = np.diff(cell["colPtrs"]) if is_matrix else np.array([len(values)])
        if counts.sum() != len(values) or (counts < 0).any():
            raise ValueError("a matrix's pointers do not match its values")
        dense = np.zeros(stored)
        dense[np.repeat(np.arange(stored[0]), counts), cell["rowIndices" if is_matrix else "indices"]] = values
        values = dense
    values = values.reshape(stored)
    return values[0] if not is_matrix else values if by_rows else values.T


def units(model: Stage) -> list[Stage]:
    """The stages that do the work, in order, out of any pipelines and tuned models."""
    found, pending = [], [(model, 0)]
    while pending:
        stage, depth = pending.pop()
        if depth > NESTING:
            raise OnnxHubError(f"{stage.title} is nested over {NESTING} deep, or holds itself")
        if stage.kind in TUNED:
            pending.append((stage.child("bestModel"), depth + 1))
        elif stage.kind in ("PipelineModel", "Pipeline"):
            with stage.reading("metadata"):
                uids = stage["stageUids"]
                names = [f"{i:0{len(str(len(uids)))}}_{uid}" for i, uid in enumerate(uids)]
                if any(re.search(r"[/\\\0]", name) for name in names):
                    raise ValueError("a stage's uid is a path")
            pending += reversed([(stage.child(f"stages/{name}"), depth + 1) for name in names])
        else:
            found.append(stage)
    return found
