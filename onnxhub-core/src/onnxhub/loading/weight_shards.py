"""The weights of a TF.js model: a manifest in its JSON, and binary shards beside it. Two kinds of model use them."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

import numpy as np

from onnxhub.errors import OnnxHubError
from onnxhub.ir.types import Array
from onnxhub.limits import check_unpacked
from onnxhub.loading.lfs import refuse_pointer

_TYPES = ("float32", "int32", "bool", "complex64")
_QUANTISED_TYPES = ("uint8", "uint16", "float16")


def read_weight_shards(path: Path, manifest: Any) -> dict[str, Array]:
    """The weights that the `weightsManifest` of the JSON file at `path` lists, in order. Strings are bytes.

    Quantised weights come back in the type that they stand for. Those of an optimizer are left out.
    """
    weights = {}
    try:
        for group in manifest:
            content = _joined(path, group["paths"])
            start = 0
            for entry in group["weights"]:
                weight, start = _weight(entry, content, start)
                if entry.get("group") != "optimizer":
                    weights[entry["name"]] = weight
            if start > len(content):
                raise ValueError(f"they hold {len(content):,} bytes, and the manifest lists {start:,}")
    except (KeyError, TypeError, ValueError, OverflowError, AttributeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise OnnxHubError(
            f"the weight shards of {path} are cut short or do not fit it ({cause}): copy or save the model again"
        ) from None
    return weights


def _joined(path: Path, names: list[str]) -> bytes:
    shards = []
    for name in names:
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise OnnxHubError(f"{path.name} lists the shard {name}, which lies outside its folder")
        shards.append(path.parent / name)
        if not shards[-1].is_file():
            raise OnnxHubError(f"{path.name} lists the shard {name}, which is not beside it: copy it too")
        refuse_pointer(shards[-1])
    # A manifest may name one shard again and again.
    check_unpacked(path, sum(shard.stat().st_size for shard in shards), sum(s.stat().st_size for s in set(shards)))
    return b"".join(shard.read_bytes() for shard in shards)


def _weight(entry: Any, content: bytes, start: int) -> tuple[Array, int]:
    """The array, and where the next one starts."""
    shape, dtype = entry["shape"], entry["dtype"]
    if not all(isinstance(dim, int) and dim >= 0 for dim in shape):
        raise ValueError(f"{entry['name']} has the shape {shape}")
    if dtype == "string":
        return _strings(shape, content, start)
    quantisation = entry.get("quantization")
    stored_type = quantisation["dtype"] if quantisation else dtype
    if dtype not in _TYPES or (quantisation and stored_type not in _QUANTISED_TYPES):
        raise ValueError(f"{entry['name']} has the type {stored_type}")
    stored = np.frombuffer(content, stored_type, math.prod(shape), start).reshape(shape)
    values = stored
    if stored_type in ("uint8", "uint16"):
        values = stored * float(quantisation["scale"]) + float(quantisation["min"])
        if dtype == "int32":
            values = np.floor(values + 0.5)
    return np.asarray(values, dtype), start + stored.nbytes


def _strings(shape: list[int], content: bytes, start: int) -> tuple[Array, int]:
    """Each follows its length."""
    items = []
    for _ in range(math.prod(shape)):
        stop = start + 4 + int(np.frombuffer(content, "<u4", 1, start)[0])
        items.append(content[start + 4 : stop])
        start = stop
    return np.array(items, object).reshape(shape), start
