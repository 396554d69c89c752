"""The entry point. It is light: PyTorch is imported when one of its files or objects turns up."""

import sys
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from onnxhub import OnnxHubError
from onnxhub.plugins import Option, Options, Registry, check_archive, shell_command

if TYPE_CHECKING:
    from onnxhub.plugins import Pickled

registry = Registry(
    "torch",
    api=1,
    lazy={"torch": "onnxhub_torch.front_end", "skorch": "onnxhub_torch.skorch_nets"},
    lazy_rules={"torch": "onnxhub_torch.rules"},
    options=[Option("weights", "The state dict or safetensors file for a PyTorch class.", "path")],
)

Format = Literal["checkpoint", "script", "program", "safetensors"]
_OLD_CHECKPOINT = b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"
"""How `torch.save` started a file before it wrote archives."""
_SUFFIXES = (".pt", ".pth", ".pt2")


def format_of(path: Path) -> Format | None:
    """Which of PyTorch's files it is, by its content."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        head = file.read(len(_OLD_CHECKPOINT))
    if head == _OLD_CHECKPOINT:
        return "checkpoint"
    if head[4:10] == b'\0\0\0\0{"':
        return "safetensors"
    if not head.startswith(b"PK"):
        return None
    try:
        with zipfile.ZipFile(path) as archive:
            return _format_of_archive(path, archive)
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        if path.suffix in _SUFFIXES:
            raise OnnxHubError(f"{path} is cut short or damaged: copy or save it again") from error
        return None


def _format_of_archive(path: Path, archive: zipfile.ZipFile) -> Format | None:
    members = {name.partition("/")[2] for name in archive.namelist()}
    marks: dict[str, Format] = {"archive_format": "program", "constants.pkl": "script", "data.pkl": "checkpoint"}
    found = next((kind for member, kind in marks.items() if member in members), None)
    if found:
        check_archive(path, archive)
    return found


def weights_alone(path: Path) -> OnnxHubError:
    """The error for a file of weights that was given as the model."""
    command = shell_command("onnxhub", "convert", "net.py:Net", "--weights", str(path), "--sample", "x.npy")
    return OnnxHubError(f"{path} holds weights and no model: name their class, as in: {command}")


@registry.loader
def load(path: Path, options: Options) -> object | None:
    kind = format_of(path)
    if kind is None:
        return None
    if kind == "safetensors":
        raise weights_alone(path)
    from onnxhub_torch.files import read_model

    return read_model(path, kind, options)


@registry.instantiator
def instantiate(given: object, options: Options) -> object | None:
    if "torch" not in sys.modules:
        return None
    from onnxhub_torch.weights import with_weights

    return with_weights(given, options)


@registry.vouches
def vouches(module: str, name: str) -> bool:
    if module.partition(".")[0] not in ("torch", "skorch"):
        return False
    from onnxhub_torch.pickles import is_admitted

    return is_admitted(module, name)


@registry.upgrade
def upgrade(pickled: "Pickled") -> None:
    if pickled.records("torch") or pickled.records("skorch"):
        from onnxhub_torch.pickles import make_safe

        make_safe(pickled)


def _is_module(kind: type) -> bool:
    return "torch" in sys.modules and issubclass(kind, sys.modules["torch"].nn.Module)


# A fallback, since every module redefines `forward`, and so would inherit no converter.
@registry.fallback(_is_module, takes="anything")
def module_as_part(op: Any, module: Any, x: Any) -> Any:
    from onnxhub_torch.front_end import convert_part

    return convert_part(op, module, x)
