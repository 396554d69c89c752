"""`onnxhub verify`: the usual comparison, for an ONNX file that anyone may have written."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from onnxhub.api.convert import judge
from onnxhub.api.run import OpenFile
from onnxhub.errors import OnnxHubError
from onnxhub.ir import STRING, Array
from onnxhub.ir.types import port_of, type_of
from onnxhub.opsets.plan import DEFAULT
from onnxhub.options import Options
from onnxhub.pipeline.frontend import Draft, make_draft, open_model
from onnxhub.pipeline.verify import conclude, new_trial, probes_for, sample_feeds
from onnxhub.report import Report
from onnxhub.verify import Sample
from onnxhub.verify.comparison import coarsest, plain, working_precision
from onnxhub.verify.differential import run_trial
from onnxhub.verify.probes import Feeds


def verify_file(model: Any, path: Path, sample: Any, options: Options, *, timed: bool = False) -> Report:
    file = OpenFile(path)
    # Our own conversion is what knows the model's inputs, and which values are worth trying.
    draft = make_draft(open_model(model, sample, options), options, DEFAULT)
    draft.raise_refusals()
    draft.timed = timed
    if draft.reference.run is None:
        raise OnnxHubError(f"{path} cannot be compared with {draft.title}: {draft.reference.absent}")
    source, pairs = draft.reference.run, _paired_outputs(draft, file)
    shapes: dict[str, tuple[int, ...]] = {}

    def expected(feeds: Feeds) -> Mapping[str, Any]:
        results = {name: plain(result) for name, result in source(feeds).items()}
        shapes.update({name: result.shape for name, result in results.items()})
        return results

    def actual(feeds: Feeds) -> dict[str, Array]:
        results = file.session.run(_feeds_for(draft, file, feeds))
        found = {name: np.asarray(results[theirs]) for name, theirs in pairs.items()}
        # Converters disagree on whether one value per row is [N] or [N, 1].
        return {
            n: a.reshape(shapes[n]) if np.squeeze(a).shape == tuple(d for d in shapes.get(n, ()) if d != 1) else a
            for n, a in found.items()
        }

    narrow = coarsest(*(given.dtype for given in file.inputs.values()))
    outputs = dict(zip(draft.outputs, draft.op.graph.outputs, strict=True))
    trial = new_trial(
        draft, expected, actual, {name: coarsest(working_precision(outputs[name]), narrow) for name in pairs}
    )
    feeds = sample_feeds(draft)
    run_trial(trial, probes_for(draft), feeds)
    notices = [f"the file has no output for {name}" for name in draft.outputs if name not in pairs]
    inputs = [port_of(name, given) for name, given in file.inputs.items()]
    found = conclude(draft, trial, feeds is not None, diagnose=False)
    report = Report(file.opsets, file.ir_version, "", inputs, file.outputs, draft.steps(), notices, found)
    judge(draft.title, report, required=True)
    return report


def _paired_outputs(draft: Draft, file: OpenFile) -> dict[str, str]:
    """By name where the names agree, and else in order."""
    ours = [name for name in draft.outputs if name not in draft.reference.uncompared]
    theirs = file.session.outputs
    pairs = {name: name for name in ours if name in theirs}
    pairs |= zip(
        [name for name in ours if name not in pairs], [name for name in theirs if name not in pairs], strict=False
    )
    if not pairs:
        raise OnnxHubError(f"{draft.title} has no output that can be compared")
    return pairs


def _feeds_for(draft: Draft, file: OpenFile, feeds: Feeds) -> Feeds:
    arrays = dict(feeds)
    if draft.features and len(feeds) == 1 and next(iter(feeds)) not in draft.features and len(file.inputs) > 1:
        arrays = dict(zip(draft.features, next(iter(feeds.values())).T, strict=False))
    # Other converters rewrite names into identifiers.
    arrays = {
        next((n for n in file.inputs if n in (name, re.sub(r"\W", "_", name))), name): a for name, a in arrays.items()
    }
    for name in file.inputs.keys() - arrays.keys() & set(draft.features or ()):
        arrays[name] = np.full(len(next(iter(feeds.values()))), "" if file.inputs[name].dtype == STRING else 0)
    matched = arrays if file.inputs.keys() <= arrays.keys() else tuple(arrays.values())
    try:
        return Sample(matched).feeds(file.inputs, {})
    except OnnxHubError as error:
        ours = ", ".join(f"{raw.name} {type_of(raw)}" for raw in draft.op.graph.inputs)
        theirs = ", ".join(f"{name} {given}" for name, given in file.inputs.items())
        raise OnnxHubError(
            f"the file takes {theirs}, and {draft.title} takes {ours}: match them with --inputs or --sample"
        ) from error
