"""Other writers' ONNX files, beside the same files after onnxhub. The rival is the original."""

import functools
import time

import numpy as np
import onnx
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import onnxhub
from benchmarks import classic, networks, timing
from benchmarks.contest import one_at_a_time, runner, session
from benchmarks.timing import whole_process

# Each session has one thread, so processor time is its latency, whatever else the machine does.
medians = functools.partial(timing.medians, clock=time.process_time)


def minilm(folder):
    import huggingface_hub

    ids = np.random.default_rng(0).integers(1000, 20_000, (1, 64))
    feeds = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    return huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), feeds


def resnet(folder):
    """As tf2onnx writes it."""
    contest = networks.resnet_saved_model(folder)
    whole_process(*contest.peer, path := folder / "resnet.onnx")
    return path, {onnx.load(path).graph.input[0].name: contest.rows}


def onnx_networks(folder):
    """Networks from ONNX files, at their own opset"""
    for title, make in (("MiniLM, 64 tokens", minilm), ("ResNet50, one image", resnet)):
        path, feeds = make(folder)
        original = onnx.load(path)
        opset = next(item.version for item in original.opset_import if not item.domain)
        weights = sum(tensor.ByteSize() for tensor in original.graph.initializer)

        words = ["-m", "onnxhub", "convert", path, "--opset", opset, "-o", folder / "ours.onnx"]
        for how, flags in (("unverified", ["--no-verify"]), ("verified", [])):
            _, peak = whole_process(*words, *flags)
            yield f"{title}: peak MB of converting, {how}, against its weights", peak / 1e6, weights / 1e6

        sessions = [session(str(file), 1) for file in (folder / "ours.onnx", path)]
        ours, theirs = (loaded.run(None, feeds)[0] for loaded in sessions)
        np.testing.assert_allclose(ours, theirs, atol=1e-4 * abs(theirs).max())
        runs = [lambda loaded=loaded, feeds=feeds: loaded.run(None, feeds) for loaded in sessions]
        yield f"{title}: ms", *(1e3 * seconds for seconds in medians(runs, rounds=25, seconds=0.2))


def onnx_forests(folder):
    """Forests from skl2onnx's files"""
    x, y = classic.numbers(6730, 0)
    rows = classic.numbers(10_000, 1)[0]
    forests = {
        "Regressor of 200 trees": RandomForestRegressor(200, max_features=4, n_jobs=2, random_state=0).fit(x, y),
        "Classifier of 200 trees": RandomForestClassifier(200, n_jobs=2, random_state=0).fit(
            x, np.digitize(y, [-1, 1])
        ),
    }
    for title, forest in forests.items():
        options = {"zipmap": False} if hasattr(forest, "classes_") else None
        original = classic.by_skl2onnx(forest, [("X", "Float", 20)], options)()
        files = [model.SerializeToString() for model in (onnxhub.convert(original).model, original)]
        sessions = [session(content, 1) for content in files]
        batches = [runner(loaded, rows) for loaded in sessions]
        np.testing.assert_allclose(*(batch()[-1] for batch in batches), atol=1e-4)
        yield f"{title}: MB", *(len(content) / 1e6 for content in files)
        yield f"{title}: ms for 10,000 rows", *(1e3 * seconds for seconds in medians(batches))
        one_row = [one_at_a_time(loaded, rows) for loaded in sessions]
        yield f"{title}: µs for one row", *(1e6 * seconds for seconds in medians(one_row))
