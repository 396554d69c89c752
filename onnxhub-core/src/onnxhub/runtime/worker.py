"""Runs a saved model in another Python, for `--source-python`.

This file is a script of its own. It runs on Python 3.7, and imports only NumPy and what the model needs. Requests come
on standard input and replies go to standard output, as pickles of built-in types. Arrays and frames are taken apart
for that, since no pickle of theirs is read by every release.
"""

from __future__ import annotations

import io
import os
import pickle
import runpy
import sys
import types
import warnings
from pathlib import Path, PurePath
from typing import IO, Any

import numpy as np

PROTOCOL = 4
EXPLAIN = "<explain>"
"""In a request, in place of a method's name."""


def take_apart(value: Any) -> tuple[Any, ...] | None:
    """The parts of an array, a frame or the like, from which `put_together` makes it again. None for other values."""
    library = type(value).__module__.partition(".")[0]
    if isinstance(value, np.ndarray):
        return _array_parts(value)
    if isinstance(value, np.generic):
        return "scalar", np.asarray(value)
    if isinstance(value, np.dtype):
        return _dtype_parts(value)
    if isinstance(value, PurePath):
        return "path", str(value)
    if library == "scipy" and hasattr(value, "tocsr"):
        rows = value.tocsr()
        return "sparse", rows.data, rows.indices, rows.indptr, tuple(map(int, rows.shape))
    if library == "pandas":
        return _pandas_parts(value)
    if library == "polars" and hasattr(value, "to_dict"):
        return "polars", value.to_dict(as_series=False)
    return None


def _array_parts(array: Any) -> tuple[Any, ...]:
    if isinstance(array, np.ma.MaskedArray):
        return "masked", np.asarray(array.data), np.ma.getmaskarray(array)
    if array.dtype.hasobject:
        return "objects", list(np.asarray(array).flat), array.shape
    return "array", array.tobytes(), array.dtype, array.shape


def _dtype_parts(dtype: Any) -> tuple[Any, ...]:
    if dtype.subdtype is not None:
        return "dtype", dtype.subdtype
    if dtype.names is None:
        return "dtype", dtype.str
    formats = [dtype.fields[name][0] for name in dtype.names]
    offsets = [dtype.fields[name][1] for name in dtype.names]
    return "dtype", {"names": list(dtype.names), "formats": formats, "offsets": offsets, "itemsize": dtype.itemsize}


def _pandas_parts(value: Any) -> tuple[Any, ...] | None:
    kind = type(value).__name__
    if kind in ("NAType", "NaTType"):
        return "plain", None
    if kind == "DataFrame":
        return "frame", list(value.columns), [value.iloc[:, place] for place in range(value.shape[1])]
    if kind != "Series":
        return None
    if str(value.dtype) == "category":
        return "categories", np.asarray(value.cat.codes), np.asarray(value.cat.categories), value.cat.ordered
    if isinstance(value.dtype, np.dtype):
        return "series", np.asarray(value), None
    if str(value.dtype) == "str":
        return "series", value.to_numpy(object, na_value=np.nan), None
    return "series", value.to_numpy(object, na_value=None), str(value.dtype)


def put_together(parts: tuple[Any, ...]) -> Any:
    """The value that `take_apart` has given the parts of."""
    kind, first, *rest = parts
    if kind == "array":
        dtype, shape = rest
        return np.frombuffer(first, dtype).reshape(shape).copy() if first else np.zeros(shape, dtype)
    if kind == "objects":
        cells = np.empty(len(first), object)
        for place, item in enumerate(first):
            cells[place] = item
        return cells.reshape(rest[0])
    if kind == "masked":
        return np.ma.MaskedArray(first, rest[0])
    if kind == "scalar":
        return first[()]
    if kind == "dtype":
        return np.dtype(first)
    if kind == "path":
        return Path(first)
    if kind == "plain":
        return first
    return _table(kind, first, *rest)


def _table(kind: str, first: Any, *rest: Any) -> Any:
    """Each library is imported only if the data needs it."""
    if kind == "sparse":
        import scipy.sparse

        indices, starts, shape = rest
        return scipy.sparse.csr_matrix((first, indices, starts), shape)
    if kind == "polars":
        import polars

        return polars.DataFrame(first)
    import pandas

    if kind == "categories":
        return pandas.Series(pandas.Categorical.from_codes(first, *rest))
    if kind == "series":
        return pandas.Series(first, dtype=rest[0] or first.dtype)
    frame = pandas.concat(rest[0], axis=1)
    frame.columns = first
    return frame


class _Writer(pickle.Pickler):
    def persistent_id(self, value: Any) -> tuple[Any, ...] | None:
        return take_apart(value)


class _ModelReader(pickle.Unpickler):
    """For the pickle that the host has written itself, from the records that passed its allow-list."""

    def persistent_load(self, parts: tuple[Any, ...]) -> Any:
        return put_together(parts)


class _DataReader(_ModelReader):
    def find_class(self, module: str, name: str) -> Any:
        raise pickle.UnpicklingError(f"{module}.{name} is no plain data")


def send(stream: IO[bytes], message: object) -> None:
    """Writes one message whole, with its length before it."""
    content = io.BytesIO()
    _Writer(content, PROTOCOL).dump(message)
    stream.write(content.tell().to_bytes(8, "little"))
    stream.write(content.getbuffer())
    stream.flush()


def receive(stream: IO[bytes]) -> Any:
    """Reads one message. Raises EOFError if the other side has gone."""
    size = int.from_bytes(stream.read(8), "little")
    return _DataReader(io.BytesIO(stream.read(size))).load()


def _run_own_files(files: list[Path]) -> None:
    """What they define is found under their own names, and under that of the training script."""
    script = types.ModuleType("__main__")
    for file in files:
        sys.path.insert(0, str(file.parent))
        vars(script).update(vars(__import__(file.stem)), __name__="__main__")
    sys.modules["_worker"], sys.modules["__main__"] = sys.modules["__main__"], script


def _open(request: dict[str, Any]) -> Any:
    _run_own_files(request["own_files"])
    saved = request["path"]
    if request["pickle"] is not None:
        saved = _ModelReader(io.BytesIO(request["pickle"])).load()
    if request["opener"] is None:
        return saved
    file, function = request["opener"]
    return runpy.run_path(str(file))[function](saved, *request["arguments"])


def _versions() -> dict[str, str]:
    """Those of the top-level modules that the model has imported."""
    modules = {name: module for name, module in sys.modules.copy().items() if "." not in name}
    versions = {name: getattr(module, "__version__", None) for name, module in modules.items()}
    return {name: str(version) for name, version in versions.items() if isinstance(version, str)}


def call(model: Any, method: str, *arguments: Any) -> Any:
    """Calls a model's method. Estimators have no `std` or `leaves`, and are asked for those in their own way."""
    if method not in ("std", "leaves") or hasattr(model, method):
        return getattr(model, method)(*arguments)
    model, data = _last_estimator(model, *arguments)
    if method == "std":
        return model.predict(data, return_std=True)[1]
    for name in ("apply", "calc_leaf_indexes"):
        if hasattr(model, name):
            return getattr(model, name)(data)
    return model.predict(data, pred_leaf=True)


def explain(model: Any, ask: Any, data: Any) -> Any:
    """The framework's own contributions, from a plugin's function, or from the file and the name of that."""
    if isinstance(ask, tuple):
        ask = runpy.run_path(str(ask[0]))[ask[1]]
    return ask(*_last_estimator(model, data))


def steps_and_last(model: Any) -> tuple[list[Any], Any]:
    """The estimator that answers for a pipeline, a search or a wrapper, after the steps that transform its rows."""
    if hasattr(model, "steps"):
        inner_steps, last = steps_and_last(model.steps[-1][1])
        return [step for _, step in model.steps[:-1] if hasattr(step, "transform")] + inner_steps, last
    if hasattr(model, "best_estimator_"):
        return steps_and_last(model.best_estimator_)
    # An ensemble's `estimator_` is only the template of its members.
    if hasattr(model, "estimator_") and not hasattr(model, "estimators_"):
        return steps_and_last(model.estimator_)
    return [], model


def _last_estimator(model: Any, data: Any) -> tuple[Any, Any]:
    """That estimator, and the data as it reaches it."""
    steps, last = steps_and_last(model)
    for step in steps:
        data = step.transform(data)
    return last, data


def serve(requests: IO[bytes], replies: IO[bytes]) -> None:
    """The first request opens the model, and each later one calls a method. A reply is a result and an error."""
    model = None
    while True:
        try:
            if model is None:
                model = _open(receive(requests))
                result = _versions()
            else:
                method, arguments = receive(requests)
                result = explain(model, *arguments) if method == EXPLAIN else call(model, method, *arguments)
            send(replies, (result, None))
        except EOFError:
            return
        except Exception as error:
            send(replies, (None, f"{type(error).__name__}: {error}"))


if __name__ == "__main__":
    sys.path[0] = str(Path.cwd())
    warnings.simplefilter("ignore")
    # Whatever the framework prints goes to standard error.
    own_output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    serve(sys.stdin.buffer, own_output)
