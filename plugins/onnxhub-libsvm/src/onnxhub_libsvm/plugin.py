"""The entry point. Every onnxhub command imports it, so it imports no framework."""

from pathlib import Path

from onnxhub.plugins import Options, Registry

registry = Registry(
    "libsvm",
    api=1,
    lazy=dict.fromkeys(["libsvm", "onnxhub_libsvm"], "onnxhub_libsvm.front_end"),
    lazy_rules={"libsvm": "onnxhub_libsvm.rules"},
)


@registry.loader
def load(path: Path, options: Options) -> object | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        if not file.read(64).lstrip().startswith(b"svm_type "):
            return None
    from onnxhub_libsvm.front_end import read_file

    return read_file(path)
