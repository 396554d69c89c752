"""How much a reader takes before it refuses. Each limit lies well above what real models need."""

import json
import zipfile
from pathlib import Path
from typing import Any

from onnxhub.errors import OnnxHubError

UNPACKED_BYTES = 16 << 30
"""What one archive or compressed file may unpack to."""
PACKING_RATIO = 2_000
"""How many times its own size a file may unpack to, past the first 64 MiB. Deflate tops out near 1,030."""
ARCHIVE_MEMBERS = 100_000
DESCRIPTION_BYTES = 2 << 30
"""One JSON or text description of a model."""
LINE_CHARACTERS = 16 << 20
"""One line or quoted cell of a text table."""
DOCUMENT_CHARACTERS = 1 << 30
"""A table that is one JSON array."""
COLUMNS = 1 << 21
"""The columns of an estimator's input, which is dense. Steps within a pipeline may be wider."""
INPUT_ITEMS = 1 << 28
"""The fixed sizes of one input, multiplied. Verification makes whole inputs up."""
GRAPH_NODES = 1_000_000
"""The nodes of an ONNX model, with each function's counted at each call."""
SHARED_DATA_RATIO = 16
"""How many times over an ONNX model may use what it stores once: external data, or the splits of trees."""
NESTING = 100
"""Models within models, and containers within containers in a file."""


def check_unpacked(name: object, unpacked: int, packed: int) -> None:
    """Refuses a file whose stated or running unpacked size is past the limits."""
    most = min(UNPACKED_BYTES, max(64 << 20, packed * PACKING_RATIO))
    if unpacked > most:
        raise OnnxHubError(
            f"{name} unpacks to over {most:,} bytes, the limit for a file of its size: "
            "if it is sound, unpack it or save it without compression"
        )


def check_nesting(name: object, depth: int) -> None:
    """Refuses a file whose models or containers lie too deep within each other."""
    if depth > NESTING:
        raise too_deep(name)


def too_deep(name: object) -> OnnxHubError:
    """The error for a file that is past the limit on nesting."""
    return OnnxHubError(f"{name} is nested over {NESTING} deep, the limit for models and containers")


def check_archive(path: Path, archive: zipfile.ZipFile) -> None:
    """Refuses a zip archive with too many members, or too much in them."""
    members = archive.infolist()
    if len(members) > ARCHIVE_MEMBERS:
        raise OnnxHubError(f"{path} has over {ARCHIVE_MEMBERS:,} members, the limit for an archive")
    check_unpacked(path, sum(member.file_size for member in members), path.stat().st_size)


def read_description(path: Path) -> bytes:
    """The content of a file that is parsed as a whole."""
    if path.stat().st_size > DESCRIPTION_BYTES:
        raise OnnxHubError(f"{path} is over {DESCRIPTION_BYTES:,} bytes, the limit for a model's description")
    return path.read_bytes()


def read_json(content: str | bytes, name: object) -> Any:
    """Parses a file's JSON, and refuses it if it is nested too deep. Broken JSON raises `ValueError` as usual."""
    too_deep = OnnxHubError(f"{name} is nested over {NESTING} deep, the limit for JSON")
    try:
        document = json.loads(content)
    except RecursionError:
        raise too_deep from None
    items = [document]
    for _ in range(NESTING):
        level, items = items, []
        for container in level:
            if isinstance(container, dict):
                container = container.values()
            elif not isinstance(container, list):
                continue
            items += [item for item in container if type(item) in (dict, list)]
    if items:
        raise too_deep
    return document
