"""Where the commands write, and what they must not replace."""

from __future__ import annotations

import contextlib
import os
import re
import stat
import sys
from collections.abc import Container, Sequence
from pathlib import Path

from onnxhub.errors import OnnxHubError, UsageError
from onnxhub.files import check_not_input, check_writable
from onnxhub.options import Options

_MODEL_SUFFIXES = {".pkl", ".pickle", ".joblib", ".gz", ".xz", ".bz2", ".z", ".lzma"}


def default_output(models: Sequence[str], options: Options) -> Path:
    """It is named after the last model. Where that name is a source's own, it also says what changes."""
    path = _named_after(models[-1])
    if not any(path == Path(model).with_suffix(Path(model).suffix.lower()) for model in models if Path(model).name):
        return path
    changes = ["chain"] if len(models) > 1 or options.labels else []
    changes += ["cut"] if options.inputs or options.outputs else []
    changes += [re.sub(r"[^\w.-]", "", target) for target in options.target]
    changes += [f"opset{options.opset}"] if options.opset else []
    changes += filter(None, [options.precision, options.quantize])
    return path.with_stem(".".join([path.stem, *(changes or ["opset21"])]))


def _named_after(model: str) -> Path:
    if "://" in model:
        model = model.rstrip("/").rpartition("/")[2]
    path = Path(model)
    if path.name in ("", ".."):
        path = path.resolve()
    if path.is_dir() and path.suffix != ".mlpackage":
        return path.with_name(f"{path.name}.onnx")
    if path.with_suffix("").suffix in _MODEL_SUFFIXES:  # as in model.pkl.gz
        path = path.with_suffix("")
    return path.with_suffix(".onnx")


def variant_path(target: Path, suffix: str, taken: Container[Path]) -> Path:
    if not suffix:
        return target
    tag = re.sub(r"[^\w-]", "_", suffix)
    path = target.with_stem(f"{target.stem}.{tag}")
    while path in taken:
        path = path.with_stem(f"{path.stem}_")
    return path


def page_beside(page: str | None, target: Path, file: Path) -> Path | None:
    """A variant's page gets the suffix that its file has."""
    if page is None:
        return None
    return Path(page).with_stem(Path(page).stem + file.stem.removeprefix(target.stem))


def check_places(written: Sequence[str | Path | None], read: Sequence[object]) -> None:
    """Refuses at once to write where that would fail, or would destroy what the command reads."""
    taken = [Path(path) for path in read if isinstance(path, str | Path)]
    for path in map(Path, filter(None, written)):
        check_not_input(path, taken)
        check_writable(path)
        taken.append(path)


def check_replaceable(path: Path, source_file: str) -> None:
    """For a name that the user did not choose: it replaces a file of ours from this source, or from an unnamed one."""
    if not path.exists():
        return
    from onnxhub.runtime.onnx_files import source_file_of

    earlier = source_file_of(path)
    if earlier not in ("", source_file):
        origin = "was not written by onnxhub" if earlier is None else f"was converted from {earlier}"
        raise OnnxHubError(f"{path} exists, and {origin}: give another name with -o, or this one to replace it")


def check_streams(output: Path | None, data: str) -> None:
    """Refuses to write the scores over the table, where a pipe or the shell has opened one of the two."""
    if output is None:
        written = _file_behind(sys.stdout)
        read = _file_behind(sys.stdin) if data == "-" else _file_at(Path(data))
        if written and read and os.path.samestat(written, read):
            raise UsageError("the standard output is the table that this command reads: choose another file")
    elif data == "-" and (written := _file_at(output)):
        read = _file_behind(sys.stdin)
        is_the_table = os.path.samestat(written, read) if read else _is_piped_in(output)
        if is_the_table:
            raise UsageError(f"{output} would be overwritten, and this command reads it too: choose another name")


def _file_at(path: Path) -> os.stat_result | None:
    return path.stat() if path.is_file() else None


def _file_behind(stream: object) -> os.stat_result | None:
    """None for a pipe or a terminal."""
    with contextlib.suppress(OSError, ValueError, AttributeError):
        status = os.fstat(stream.fileno())  # type: ignore[attr-defined]
        return status if stat.S_ISREG(status.st_mode) else None
    return None


def _is_piped_in(file: Path) -> bool:
    """A pipe does not say where its bytes come from, so they are compared with the start of the file."""
    peek = getattr(sys.stdin.buffer, "peek", None)
    start = peek() if peek else b""
    with contextlib.suppress(OSError), file.open("rb") as existing:
        return bool(start) and existing.read(len(start)) == start
    return False
