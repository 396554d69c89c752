"""Step 1 for skops files: turns their JSON schema into the same records as a pickle's."""

import io
import json
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from onnxhub import limits
from onnxhub.errors import OnnxHubError
from onnxhub.loading.pickles.allow_list import current_name
from onnxhub.loading.pickles.arrays import make_array
from onnxhub.loading.pickles.records import LeftOut, Pickled, Record

Node = dict[str, Any]
"""One object in the schema. Its `__loader__` says what kind it is."""

_KEY_TYPES: dict[str, Callable[[str], object]] = {
    "str": str,
    "int": int,
    "float": float,
    "bool": json.loads,
    "NoneType": json.loads,
}


def is_skops(path: Path) -> bool:
    """Whether the file is a zip archive with a skops schema."""
    try:
        with path.open("rb") as file:
            if file.read(2) != b"PK":
                return False
            with zipfile.ZipFile(file) as archive:
                return "schema.json" in archive.namelist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError):
        return False


def read_skops(path: Path) -> Pickled:
    """The object in a skops file."""
    with zipfile.ZipFile(path) as archive:
        limits.check_archive(path, archive)
        try:
            schema = json.loads(archive.read("schema.json"))
            return Pickled(path, _Reader(path, archive).read(schema))
        except RecursionError as error:
            raise limits.too_deep(path) from error


def _record(node: Node, kind: Any, args: tuple[Any, ...] = (), state: object = None) -> Record:
    module, name = current_name(node["__module__"], node["__class__"])
    return Record(module, name, kind, args, state)


class _Reader:
    def __init__(self, path: Path, archive: zipfile.ZipFile) -> None:
        self.path = path
        self.archive = archive
        self.known: dict[int, Any] = {}

    def read(self, node: Node) -> Any:
        """What a node stands for. Nodes with one id are one object."""
        identity = node.get("__id__")
        if identity is None:
            return self._read(node)
        if identity not in self.known:
            self.known[identity] = self._read(node)
        return self.known[identity]

    def _read(self, node: Node) -> Any:
        content: Any = node.get("content")
        match node["__loader__"]:
            case "JsonNode":
                return json.loads(content)
            case "ListNode" | "TupleNode" | "SetNode":
                return self._sequence(node)
            case "DictNode":
                return self._dict(node)
            case "DefaultDictNode":
                record = _record(node, "call", (self.read(content["default_factory"]),))
                record.entries = self.read(content["main"])
                return record
            case "SliceNode":
                return slice(content["start"], content["stop"], content["step"])
            case "BytesNode":
                return self.archive.read(node["file"])
            case "BytearrayNode":
                return bytearray(self.archive.read(node["file"]))
            case "NdArrayNode":
                return self._array(node)
            case "MaskedArrayNode":
                return np.ma.MaskedArray(self.read(content["data"]), self.read(content["mask"]))
            case "DTypeNode":
                return self.read(content).dtype
            case "SparseMatrixNode":
                return self._sparse_matrix(node)
            case "RandomStateNode":
                return Record("numpy.random._pickle", "__randomstate_ctor", "call", ("MT19937",), self.read(content))
            case "RandomGeneratorNode":
                return LeftOut("numpy.random.Generator")
            case "FunctionNode" if content:
                return _record({"__module__": content["module_path"], "__class__": content["function"]}, "name")
            case "FunctionNode" | "TypeNode":
                return _record(node, "name")
            case "PartialNode":
                function = self.read(content["func"])
                state = (function, self.read(content["args"]), self.read(content["kwds"]), None)
                return _record(node, "call", (function,), state)
            case "MethodNode":
                return Record("builtins", "getattr", "call", (self.read(content["obj"]), content["func"]))
            case "OperatorFuncNode":
                return _record(node, "call", self.read(node["attrs"]))
            case "ConstructorFromReduceNode" if node["__class__"] == "frozenset":
                return frozenset(*self.read(content))
            case "ConstructorFromReduceNode" if node["__class__"] == "range":
                return range(*self.read(content))
            case "ConstructorFromReduceNode":
                return _record(node, "call", self.read(content))
            case "TreeNode" | "LossNode" | "SGDNode":
                return _record(node, "call", self.read(node["__reduce__"]["args"]), self.read(content) or None)
            case "ObjectNode":
                return _record(node, "instance", state=content and self.read(content))
        raise OnnxHubError(
            f"{self.path} holds a {node['__class__']} in a form that onnxhub does not read ({node['__loader__']}): "
            "load it with skops, and save it with joblib"
        )

    def _sequence(self, node: Node) -> Any:
        items = [self.read(item) for item in node["content"]]
        if node["__module__"] == "builtins":
            return {"list": list, "tuple": tuple, "set": set}[node["__class__"]](items)
        if node["__loader__"] == "TupleNode":
            return _record(node, "instance", tuple(items))
        record = _record(node, "instance")
        record.items = items
        return record

    def _dict(self, node: Node) -> Any:
        """JSON's keys are all text, so their types are listed beside them."""
        types = self.read(node["key_types"])
        keys = [_key(text, key_type) for text, key_type in zip(node["content"], types, strict=True)]
        entries = dict(zip(keys, map(self.read, node["content"].values()), strict=True))
        if node["__class__"] in ("dict", "OrderedDict", "defaultdict"):
            return entries
        record = _record(node, "instance")
        record.entries = entries
        return record

    def _array(self, node: Node) -> Any:
        if node["type"] == "numpy":
            array = np.load(io.BytesIO(self.archive.read(node["file"])), allow_pickle=False)
            is_scalar = array.ndim == 0 and node["__class__"] != "ndarray"
            return array[()] if is_scalar else array
        shape = self.read(node["shape"])
        items = [self.read(item) for item in node["content"]]
        for _ in shape[1:]:
            items = [item for row in items for item in row]
        return make_array(shape, np.dtype(object), False, items)

    def _sparse_matrix(self, node: Node) -> Record:
        """SciPy's `.npz` form holds the same arrays as the matrix's own state."""
        with zipfile.ZipFile(io.BytesIO(self.archive.read(node["file"]))) as inner:
            limits.check_archive(self.path, inner)
            state = {Path(name).stem: np.load(io.BytesIO(inner.read(name))) for name in inner.namelist()}
        state["_shape"] = tuple(state.pop("shape").tolist())
        if "row" in state:
            state |= {"coords": (state["row"], state["col"]), "has_canonical_format": False}
        del state["format"]
        return _record(node, "instance", state=state)


def _key(text: str, key_type: Record) -> object:
    if key_type.module == "numpy":
        return np.dtype(key_type.name.rstrip("_")).type(text)
    return _KEY_TYPES[key_type.name](text)
