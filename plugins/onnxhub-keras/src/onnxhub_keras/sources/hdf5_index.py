"""Lists what an HDF5 file holds, as JSON.

The HDF5 library can crash or spin on a damaged file, so this also runs as a script in a process of its own.
"""

import json
import sys
from typing import IO, Any

import h5py


def _plain(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return value.decode() if isinstance(value, bytes) else value if isinstance(value, str | int | float) else None


def index(source: str | IO[bytes]) -> dict[str, Any]:
    """The attributes of each group, and the dtype, shape and place of each dataset. Links out are not followed."""
    groups: dict[str, Any] = {}
    datasets: dict[str, Any] = {}

    def note(path: str, item: Any) -> None:
        if isinstance(item, h5py.Group):
            groups[path] = {name: _plain(value) for name, value in item.attrs.items()}
        elif isinstance(item, h5py.Dataset) and item.shape is not None:
            if item.external or item.is_virtual:
                raise ValueError(f"the data of {path} lies in another file")
            dtype = item.attrs.get("dtype") or item.dtype.str
            datasets[path] = {"dtype": _plain(dtype), "shape": item.shape, "offset": item.id.get_offset()}

    with h5py.File(source, "r") as file:
        note("", file)
        file.visititems(note)
    return {"groups": groups, "datasets": datasets}


if __name__ == "__main__":
    json.dump(index(sys.argv[1]), sys.stdout)
