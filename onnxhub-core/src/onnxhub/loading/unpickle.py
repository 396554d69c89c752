"""Loads pickle, joblib and skops files: read as data, upgraded by the plugins, checked, and only then built."""

import contextlib
import copy
import pickle
import pickletools
import struct
from collections.abc import Callable
from pathlib import Path

from onnxhub.errors import OnnxHubError
from onnxhub.loading.compressed import first_bytes, is_compressed, unpacked
from onnxhub.loading.pickles.allow_list import is_training_aid
from onnxhub.loading.pickles.build import build
from onnxhub.loading.pickles.bytecode import check_bytecode
from onnxhub.loading.pickles.check import check_depth, check_names, is_accounted_for, records_with_holders
from onnxhub.loading.pickles.old_pandas import upgrade_pandas, without_partial_blocks, without_pytz
from onnxhub.loading.pickles.reader import read_pickle
from onnxhub.loading.pickles.records import Pickled
from onnxhub.loading.pickles.rewrite import TakeApart, rewrite, use_of
from onnxhub.loading.pickles.skops import is_skops, read_skops
from onnxhub.loading.trust import Trust
from onnxhub.plugins.hints import environment_command, installed_release


def is_pickle(path: Path) -> bool:
    """Whether the file's content is a pickle, a joblib file or a skops file."""
    if not path.is_file():
        return False
    head = first_bytes(path, 512)
    if head.startswith(b"PK"):
        return is_skops(path)
    if head[:1] == pickle.PROTO and head[1:2] in (b"\2", b"\3", b"\4", b"\5"):
        return True
    if not head:
        return is_compressed(path)
    # The oldest protocols have no signature, but start with a name or a container, and then memoise it.
    with contextlib.suppress(ValueError):
        for count, (code, argument, _) in enumerate(pickletools.genops(head)):
            if code.name in ("PUT", "BINPUT"):
                return count > 0 and argument in (0, 1)
            if code.name not in ("GLOBAL", "MARK", "DICT", "LIST", "EMPTY_DICT", "EMPTY_LIST"):
                break
    return False


def load_pickle(path: Path, trust: Trust, upgrade: Callable[[Pickled], None]) -> tuple[object, Pickled]:
    """The object in the file, and what was learnt in reading it. `upgrade` may rewrite the records."""
    pickled = _read(path)
    try:
        _upgrade_and_check(pickled, trust, upgrade)
        return build(pickled, trust), pickled
    except OnnxHubError:
        raise
    except ModuleNotFoundError as error:
        raise OnnxHubError(
            f"{path} needs the module {error.name}, which is not installed: install it, or use --import FILE.py"
        ) from error
    except Exception as error:
        raise OnnxHubError(_cannot_restore(pickled, error)) from error


def checked_pickle(path: Path, trust: Trust, upgrade: Callable[[Pickled], None], take_apart: TakeApart) -> bytes:
    """The file's object as its own release has it, in a pickle that holds only what the check passes."""
    pickled = _read(path)
    uses = [(use_of(record), record, copy.copy(holder)) for record, holder in records_with_holders(pickled)]
    _upgrade_and_check(pickled, trust, upgrade)
    passed = {use for use, record, holder in uses if is_accounted_for(record, holder, trust)}
    return rewrite(_read(path), passed, take_apart)


def _upgrade_and_check(pickled: Pickled, trust: Trust, upgrade: Callable[[Pickled], None]) -> None:
    check_depth(pickled)
    check_bytecode(pickled)
    for record in pickled.records():
        if is_training_aid(record) and not trust.trusts(record.module, record.name):
            record.leave_out()
    pickled.find = lambda record: trust.find_admitted(record.module, record.name)
    upgrade_pandas(pickled)
    if not (trust.trusts("pytz", "timezone") and installed_release("pytz")):
        without_pytz(pickled)
    upgrade(pickled)
    check_names(pickled, trust)


def _cannot_restore(pickled: Pickled, error: Exception) -> str:
    for package, release in pickled.releases.items():
        if (installed := installed_release(package)) not in (release, None):
            return (
                f"{pickled.path.name} was saved with {package} {release}, and this is {installed}, which cannot "
                f"restore it ({_cause(error)}). This builds an environment with that release:\n"
                f"  {environment_command(pickled.releases)}"
            )
    return (
        f"{pickled.path} holds objects that the installed libraries cannot restore ({_cause(error)}): "
        "convert it beside the releases that saved it, or save it again"
    )


def _read(path: Path) -> Pickled:
    try:
        if is_skops(path):
            return read_skops(path)
        with unpacked(path) as file:
            pickled = read_pickle(path, file)
        without_partial_blocks(pickled)
        return pickled
    except OnnxHubError:
        raise
    except (EOFError, struct.error) as error:
        raise OnnxHubError(f"{path} is cut short or damaged: copy or save it again") from error
    except Exception as error:
        # Reading depends on no installed library, so the fault is the file's.
        raise OnnxHubError(f"{path} is damaged ({_cause(error)}): copy or save it again") from error


def _cause(error: Exception) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())[:300]
