"""One model through both converters: answers first, then conversion, size and latency."""

import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import threadpoolctl

import onnxhub
from benchmarks.timing import medians, whole_process

_TYPES = {"tensor(float)": "float32", "tensor(double)": "float64", "tensor(int32)": "int32", "tensor(int64)": "int64"}


@dataclass
class Contest:
    model: Any
    """An object, or a path that each side converts in a process of its own, imports included."""
    peer: Callable[[], Any] | Sequence[Any]
    """Gives the peer's ModelProto. For a path: Python's arguments, to which the output path is added."""
    rows: Any
    predict: Callable[[Any], Any] | None
    """The framework's answer, which both files give as their probabilities, or else as their last output."""
    expected: Any = None


def session(content, threads):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    # A pool that spins would slow the rival that runs next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(content, options)


def runner(loaded, rows):
    feeds = {}
    for item in loaded.get_inputs():
        column = next((c for c in getattr(rows, "columns", ()) if item.name in (c, re.sub(r"\W", "_", c))), None)
        array = np.asarray(rows if column is None else rows[column], _TYPES.get(item.type, object))
        feeds[item.name] = array[:, None] if array.ndim < len(item.shape) else array
    return lambda: loaded.run(None, feeds)


def one_at_a_time(loaded, rows):
    """Each call scores the next row. One row over and over would sit in the cache and the branch predictor."""
    runners = itertools.cycle([runner(loaded, rows[index : index + 1]) for index in range(min(len(rows), 1000))])
    return lambda: next(runners)()


def converted(contest, folder):
    """Our file and the peer's, with the seconds and the peak bytes of each."""
    if isinstance(contest.model, Path):
        paths = [folder / "ours.onnx", folder / "peer.onnx"]
        ours = [
            whole_process("-m", "onnxhub", "convert", contest.model, "--no-verify", "-o", paths[0]) for _ in range(3)
        ]
        costs = np.array([np.median(ours, axis=0), whole_process(*contest.peer, paths[1])])
        return [path.read_bytes() for path in paths], *costs.T
    makers = [lambda: onnxhub.convert(contest.model, verify=False).model, contest.peer]
    files = [make().SerializeToString() for make in makers]
    return files, medians([lambda make=make: make().SerializeToString() for make in makers], rounds=1, seconds=3), None


def check_answers(files, rows, expected):
    for side, content in zip(("our", "the peer's"), files, strict=True):
        loaded = session(content, 1)
        names = [item.name for item in loaded.get_outputs()]
        answer = runner(loaded, rows)()[next((i for i, name in enumerate(names) if "probab" in name), -1)]
        answer = np.array([list(row.values()) for row in answer]) if isinstance(answer, list) else answer
        right = np.isclose(answer.reshape(expected.shape), expected, rtol=1e-3, atol=2e-4 * np.abs(expected).max())
        # The peers compute in float32, which moves a few rows across thresholds.
        if right.mean() < (1 if side == "our" else 0.98):
            raise RuntimeError(f"{side} file gives other answers than the framework")


def play(contest, folder, variants=()):
    """Yields a title, our cost and the rival's for each measure."""
    files, seconds, memory = converted(contest, folder)
    expected = np.asarray(contest.predict(contest.rows) if contest.expected is None else contest.expected)
    check_answers(files, contest.rows, expected)
    yield "conversion, s", *seconds
    if memory is not None:
        yield "peak memory, MB", *memory / 1e6
    yield "file, MB", *(len(content) / 1e6 for content in files)
    others = {
        name: onnxhub.convert(contest.model, verify=False, optimize_for=name).model.SerializeToString()
        for name in variants
    }
    for threads in (1, 2):
        sessions = [session(content, threads) for content in (*files, *others.values())]
        for rows in [contest.rows, contest.rows[:1]][: 1 + (len(contest.rows) > 1)]:
            title = f"{len(rows):,} row{'s' * (len(rows) > 1)}, {threads} thread{'s' * (threads > 1)}"
            scorer = runner if len(rows) > 1 else one_at_a_time
            ours, peer, *rest = (1000 * s for s in medians([scorer(loaded, contest.rows) for loaded in sessions]))
            yield f"{title}, ms", ours, peer
            yield from (
                (f"{title}, --optimize-for {name}, ms", cost, peer) for name, cost in zip(others, rest, strict=True)
            )
            if len(rows) < len(contest.rows) and threads == 1:
                same = medians([runner(loaded, rows) for loaded in sessions[:2]])
                yield "the same row again and again, 1 thread, ms", *(1000 * s for s in same)
            if contest.predict:
                with threadpoolctl.threadpool_limits(threads):
                    yield (
                        f"{title}, against the framework, ms",
                        ours,
                        1000 * medians([lambda r=rows: contest.predict(r)], rounds=3)[0],
                    )
