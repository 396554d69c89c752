"""The entry point. Every onnxhub command imports it, so it imports no framework."""

import zipfile
from pathlib import Path

from onnxhub.plugins import Option, Options, Registry

registry = Registry(
    "h2o",
    api=1,
    lazy=dict.fromkeys(["h2o", "onnxhub_h2o"], "onnxhub_h2o.front_end"),
    options=[Option("h2o_jar", "H2O: the h2o-genmodel.jar or h2o.jar whose scorer verifies a MOJO.", "path")],
)


@registry.loader
def load(path: Path, options: Options) -> object | None:
    if not path.is_file():
        return None
    try:
        with zipfile.ZipFile(path) as archive:
            if "model.ini" not in archive.namelist():
                return None
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return None
    from onnxhub_h2o.mojo import read_file

    return read_file(path)
