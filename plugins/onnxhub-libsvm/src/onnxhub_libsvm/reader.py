"""libsvm's text format. The reader is stricter than libsvm's own, which trusts every count in the file."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxhub import OnnxHubError, UnsupportedError
from onnxhub.ir import Array
from onnxhub.ml import Kernel

CLASSIFIERS = ("c_svc", "nu_svc")
ONE_CLASS = "one_class"
REGRESSORS = ("epsilon_svr", "nu_svr")
KERNEL_PARAMETERS = {
    "linear": (),
    "polynomial": ("gamma", "coef0", "degree"),
    "rbf": ("gamma",),
    "sigmoid": ("gamma", "coef0"),
}
DENSITY_MARKS = 10
MOST_CLASSES = 256
MOST_WEIGHTS = 1 << 27
"""The items of one dense matrix in the graph, which take 1 GiB."""

_KEYS = {"svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class", "total_sv", "rho", "label", "nr_sv"}
_KEYS |= {"probA", "probB", "prob_density_marks"}
_NUMBER = rb"[-+]?+(?:\d++\.?+\d*+|\.\d++)(?:[eE][-+]?+\d++)?+"


@dataclass(frozen=True)
class Vectors:
    """The support vectors' stored entries."""

    count: int
    rows: Array
    indices: Array
    values: Array

    @property
    def first_index(self) -> int:
        """The index of the input's first column: 1, as libsvm has it, unless the training data counted from 0."""
        return int(self.indices.min(initial=1) > 0)

    @property
    def width(self) -> int:
        """The fewest columns that the input can have."""
        return max(1, int(self.indices.max(initial=0)) + 1 - self.first_index)


@dataclass(frozen=True)
class Model:
    svm_type: str
    kernel: Kernel
    vectors: Vectors
    duals: Array
    """`[classes - 1, vectors]`."""
    rho: Array
    labels: Array
    """Empty for a regressor."""
    vectors_per_class: Array | None = None
    sigmoids: tuple[Array, Array] | None = None
    """`probA` and `probB`."""
    density_marks: Array | None = None


class _Header:
    """The lines before `SV`."""

    def __init__(self, text: bytes) -> None:
        self.lines: dict[str, list[bytes]] = {}
        for name, *words in filter(None, map(bytes.split, text.splitlines())):
            key = name.decode(errors="replace")
            if key not in _KEYS or key in self.lines:
                raise OnnxHubError(f"its line {key[:40]!r} is unknown or repeated")
            self.lines[key] = words

    def word(self, key: str) -> str:
        return b" ".join(self.lines[key]).decode(errors="replace")

    def numbers(self, key: str, count: int, dtype: Any = np.float64) -> Array:
        words = self.lines[key]
        pattern = _NUMBER if dtype is np.float64 else rb"[-+]?\d+"
        if len(words) != count or not all(re.fullmatch(pattern, word) for word in words):
            raise OnnxHubError(f"its {key} line does not hold {count} numbers")
        return _finite(np.array(words, dtype))

    def count(self, key: str) -> int:
        (count,) = self.numbers(key, 1, np.int32)
        if count < 0:
            raise OnnxHubError(f"its {key} is negative")
        return int(count)

    def check_order(self) -> None:
        """libsvm sizes these lists by the count of classes that it has read so far."""
        keys = list(self.lines)
        if early := {"rho", "label", "nr_sv", "probA", "probB"}.intersection(keys[: keys.index("nr_class")]):
            raise OnnxHubError(f"its {min(early)} line comes before nr_class")


def read_model(content: bytes) -> Model:
    """Raises `KeyError` for a line that is lacking, and `OnnxHubError` or `ValueError` for other damage."""
    parts = re.split(rb"^SV[ \r]*\n", content, maxsplit=1, flags=re.MULTILINE)
    if len(parts) != 2 or not content.endswith(b"\n"):
        raise OnnxHubError("it is cut short")
    header = _Header(parts[0])
    svm_type, kernel, classes = header.word("svm_type"), _kernel(header), header.count("nr_class")
    header.check_order()
    if svm_type not in (*CLASSIFIERS, ONE_CLASS, *REGRESSORS):
        raise OnnxHubError(f"its svm_type {svm_type[:40]!r} is unknown")
    if classes > MOST_CLASSES:
        raise UnsupportedError(f"the model has {classes:,} classes, and the limit is {MOST_CLASSES}")
    if not classes or (svm_type not in CLASSIFIERS and classes != 2):
        raise OnnxHubError(f"its nr_class is {classes}")

    pairs = classes * (classes - 1) // 2
    duals, vectors = _read_vectors(parts[1], header.count("total_sv"), classes - 1)
    rho = header.numbers("rho", pairs)
    if svm_type in REGRESSORS:
        return Model(svm_type, kernel, vectors, duals, rho, np.zeros(0, np.int64))
    if svm_type == ONE_CLASS:
        marks = header.numbers("prob_density_marks", DENSITY_MARKS) if "prob_density_marks" in header.lines else None
        if marks is not None and (np.diff(marks) < 0).any():
            raise OnnxHubError("its prob_density_marks do not ascend")
        return Model(svm_type, kernel, vectors, duals, rho, np.array([1, -1]), density_marks=marks)

    labels = header.numbers("label", classes, np.int32).astype(np.int64)
    sizes = header.numbers("nr_sv", classes, np.int32)
    if sizes.min() < 0 or sizes.sum() != vectors.count:
        raise OnnxHubError("its nr_sv does not add up to total_sv")
    sigmoids = None
    if header.lines.keys() & {"probA", "probB"}:
        sigmoids = header.numbers("probA", pairs), header.numbers("probB", pairs)
    return Model(svm_type, kernel, vectors, duals, rho, labels, sizes, sigmoids)


def _kernel(header: _Header) -> Kernel:
    name: Any = header.word("kernel_type")
    if name == "precomputed":
        raise UnsupportedError(
            "the model's kernel is precomputed, so the file holds no support vectors: train it with -t 0, 1, 2 or 3"
        )
    if name not in KERNEL_PARAMETERS:
        raise OnnxHubError(f"its kernel_type {name[:40]!r} is unknown")
    parameters = {
        key: header.count(key) if key == "degree" else float(header.numbers(key, 1)[0])
        for key in KERNEL_PARAMETERS[name]
    }
    return Kernel(name, **parameters)


def _read_vectors(text: bytes, count: int, coefficients: int) -> tuple[Array, Vectors]:
    """Each line has a vector's coefficients, and then its entries as `index:value`."""
    lines = text.rstrip().splitlines()
    if len(lines) != count:
        raise OnnxHubError(f"it has {len(lines)} support vectors, and its total_sv is {count}")
    pattern = re.compile(rb"(?:%b(?:[ \t]++|$)){%d}(?:\d{1,9}+:%b(?:[ \t]++|$))*+" % (_NUMBER, coefficients, _NUMBER))
    for place, line in enumerate(lines, 1):
        if not pattern.fullmatch(line):
            raise OnnxHubError(f"support vector {place} is not {coefficients} coefficients and then index:value pairs")

    entries = np.array([line.count(b":") for line in lines], np.int64)
    lengths = coefficients + 2 * entries
    numbers = _finite(np.fromstring(text.replace(b":", b" ").strip(), sep=" "))
    dual_places = (np.cumsum(lengths) - lengths) + np.arange(coefficients)[:, None]
    indices, values = np.delete(numbers, dual_places.ravel()).reshape(-1, 2).T
    rows = np.repeat(np.arange(count), entries)
    if ((np.diff(indices) <= 0) & (np.diff(rows) == 0)).any():
        raise OnnxHubError("a support vector's indices do not ascend")
    return numbers[dual_places], Vectors(count, rows, indices.astype(np.int64), values)


def _finite(numbers: Array) -> Array:
    if not np.isfinite(numbers).all():
        raise OnnxHubError("one of its numbers is infinite")
    return numbers
