"""Finds a saved model in a folder, a zip or a URI, and makes it a local folder."""

from __future__ import annotations

import re
import shutil
import tempfile
import weakref
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from onnxhub import OnnxHubError
from onnxhub.plugins import check_archive

_METADATA = re.compile(r"(?:^|/)metadata/part-[^/]*$")


class Folder:
    """A saved model on the local disk. Without a path, it is a new temporary folder that lives as long as this."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path or Path(tempfile.mkdtemp(prefix="onnxhub-spark-"))
        if path is None:
            weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


def find_folder(path: Path) -> Folder | None:
    if path.is_dir():
        # MLeap, MLflow and users put other files beside these, but no other framework has them.
        marks = ("metadata/part-*", "metadata/_SUCCESS", "stages/*_*/", "data/part-*.parquet", "bestModel/metadata")
        return Folder(path) if any(any(path.glob(mark)) for mark in marks) else None
    if path.is_file():
        return _unzipped(path)
    if found := re.fullmatch(r"([a-zA-Z][\w+.-]+):/(.*)", path.as_posix()):
        return fetched(f"{found[1]}://{'/' * (found[1] == 'file')}{found[2]}")
    return None


def _target(folder: Folder, name: str, source: object) -> Path:
    path = folder.path / name
    if not path.resolve().is_relative_to(folder.path.resolve()):
        raise OnnxHubError(f"{source} holds {name}, which lies outside the model's folder")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _unzipped(path: Path) -> Folder | None:
    if not zipfile.is_zipfile(path):
        return None
    try:
        archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return None
    with archive:
        tops = {PurePosixPath(name).parent.parent for name in archive.namelist() if _METADATA.search(name)}
        if not tops:
            return None
        root = min(tops, key=lambda top: len(top.parts))
        if root.parent.name == "stages":
            raise OnnxHubError(f"{path} lacks {root.parent.parent / 'metadata/part-00000'}: zip the whole folder")
        if others := [top for top in tops if not top.is_relative_to(root)]:
            raise OnnxHubError(f"{path} holds several Spark models, such as {root} and {others[0]}: zip only one")
        check_archive(path, archive)
        folder = Folder()
        for member in archive.infolist():
            if not member.is_dir() and (name := PurePosixPath(member.filename)).is_relative_to(root):
                try:
                    target = _target(folder, str(name.relative_to(root)), path)
                    with archive.open(member) as packed, target.open("wb") as file:
                        shutil.copyfileobj(packed, file)
                except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
                    raise OnnxHubError(f"cannot unpack {name} from {path}: {error}. Zip the model again") from error
    return folder


def fetched(uri: str) -> Folder:
    import pyarrow as pa
    from pyarrow import fs

    folder = Folder()
    try:
        system, root = fs.FileSystem.from_uri(re.sub(r"^s3[an]:", "s3:", uri))
        if system.get_file_info(root).is_file:
            fs.copy_files(root, str(folder.path / "model.zip"), source_filesystem=system)
            if unzipped := _unzipped(folder.path / "model.zip"):
                return unzipped
        elif system.get_file_info(f"{root}/metadata").type == fs.FileType.Directory:
            for item in system.get_file_info(fs.FileSelector(root, recursive=True)):
                if item.is_file:
                    target = _target(folder, item.path.removeprefix(root).lstrip("/"), uri)
                    fs.copy_files(item.path, str(target), source_filesystem=system)
            return folder
    except (pa.ArrowException, OSError) as error:
        raise OnnxHubError(f"cannot read {uri}: {error}") from error
    raise OnnxHubError(f"{uri} is no saved Spark model, and no zip of one: copy any other model to a local path")
