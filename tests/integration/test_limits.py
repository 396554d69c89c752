"""A file past a limit is refused by a process that may use little memory and time."""

import bz2
import pickle
import resource
import subprocess
import sys
import zipfile

import pytest

from onnxhub import limits
from tests.tensorflow.lite_files import LiteFile

KERAS = '{"keras_version": "3.0.0"}'


def packed_pickle(path):
    stream = bz2.compress(bytes(1 << 24))
    path.write_bytes(bz2.compress(pickle.dumps(b"")[:2] + b"\x8e" + (1 << 35).to_bytes(8, "little")) + stream * 2048)


def packed_archive(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("metadata.json", KERAS)
        archive.writestr("config.json", "{}")
        archive.writestr("model.weights.h5", bytes(80 << 20))


def crowded_archive(path):
    with zipfile.ZipFile(path, "w") as archive:
        for name in ("metadata.json", "config.json", "model.weights.h5", *map(str, range(limits.ARCHIVE_MEMBERS))):
            archive.writestr(name, KERAS)


def long_description(path):
    with path.open("wb") as file:
        file.write(b'{"learner":')
        file.truncate(limits.DESCRIPTION_BYTES + 1)


def deep_description(path):
    path.write_bytes(b"{L" + (7).to_bytes(8) + b"learner" + b"[" * 1_000_000)


def huge_input(path, shape=(1, 50_000, 50_000, 3)):
    file = LiteFile()
    file.op("RELU", [file.input(shape)], [file.tensor(shape)]).save(path.parent).rename(path)


def input_past_any_memory(path):
    huge_input(path, (2**31 - 1,) * 3)


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (3 << 29, 3 << 29))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (packed_pickle, "unpacks to over"),
        (packed_archive, "unpacks to over"),
        (crowded_archive, "over 100,000 members"),
        (long_description, "the limit for a model's description"),
        (deep_description, "nested over 100 deep"),
        (huge_input, "the limit for one input is 268,435,456 items"),
        (input_past_any_memory, "the limit for one input"),
    ],
)
def test_file_past_a_limit(make, message, tmp_path):
    make(path := tmp_path / "model")
    done = subprocess.run(
        [sys.executable, "-m", "onnxhub", "convert", path], capture_output=True, text=True, preexec_fn=capped
    )
    assert done.returncode == 1
    assert message in done.stderr
