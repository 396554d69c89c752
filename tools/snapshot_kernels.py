"""Records which dtypes each op lacks in an onnxruntime release, by running every version of every op in each.

    python tools/snapshot_kernels.py OTHER_PYTHON

OTHER_PYTHON has that release installed, and may be as old as 3.7. The snapshot goes into core's targets.
The runtime's own list of kernels is private, and names some that throw when they run.
"""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import helper

from onnxhub.ir.schemas import signature
from onnxhub.ir.types import dtype_name, onnx_dtype
from onnxhub.opsets.dtypes import main_variable
from onnxhub.targets.releases import ceilings_of, format_release, parse_release

SNAPSHOTS = Path(__file__).parents[1] / "onnxhub-core/src/onnxhub/targets/snapshots"
NAMES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64 object"
REQUIRED = {"axis": 0, "axes": [0], "kernel_shape": [1], "blocksize": 1, "size": 1, "k": 1, "num_groups": 1}
REQUIRED |= {"direction": "LEFT", "equation": "i->i", "pads": [0, 0], "starts": [0], "ends": [1], "scales": [1.0]}
REQUIRED |= {"pooled_shape": [1, 1], "hidden_size": 1, "q_num_heads": 1, "kv_num_heads": 1}
REQUIRED |= {"max_gram_length": 1, "min_gram_length": 1, "max_skip_count": 0, "mode": "TF"}
REQUIRED |= {"ngram_counts": [0], "ngram_indexes": [0]}
RAN, ABSENT, UNLOADED = range(3)
FIRST_OPSETS = {(0, 1): 8, (0, 3): 9}
GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}

# Each model runs in a fork, since made-up inputs may crash an old kernel. A crash or a complaint about them shows
# that the kernel is there.
WORKER = """
import os, pickle, re, sys, numpy, onnxruntime
absent = re.compile("NOT_IMPLEMENTED|not implemented|not find an impl|No suitable kernel|"
                    "does not support|not supported yet|unsupported (data ?)?type|No Op|invalid model", re.I)
def outcome(model, feeds):
    session = None
    try:
        options = onnxruntime.SessionOptions()
        for name in ("intra_op_num_threads", "session_thread_pool_size"):
            if hasattr(options, name): setattr(options, name, 1)
        session = onnxruntime.InferenceSession(model, options)
        session.run(None, {n: numpy.full(s, "1" if d == "object" else 1, d) for n, (s, d) in feeds.items()})
    except Exception as error:
        return 1 if absent.search(str(error)) else 2 * (session is None)
    return 0
results = []
for model, feeds in pickle.load(sys.stdin.buffer):
    child = os.fork()
    if not child: os._exit(outcome(model, feeds))
    results.append(os.waitpid(child, 0)[1] >> 8)
print(results)
"""


def one_op(found, opset, dtype):
    """A model of one node, with inputs of unknown shape, and the shapes and types to feed it."""
    schema, variable = found.schema, main_variable(found)
    feeds = {}
    for index in range(max(schema.min_input, 2 * (schema.max_input > 99))):
        allowed = found.allowed[found.input(index)]
        same = found.input(index) == variable or (schema.name != "OneHot" and dtype in allowed and dtype.kind == "f")
        other = next((d for d in map(np.dtype, ("int64", "float32", "bool", "int32", "uint8")) if d in allowed), dtype)
        same = same or (schema.name.startswith("QLinear") and dtype in allowed)  # no kernel takes int8 to uint8
        shape = [1, GATES[schema.name] if index else 1, 1] if schema.name in GATES else [1]
        feeds[f"i{index}"] = shape, dtype if same or (schema.name == "Pow" and dtype in allowed) else other
    attributes = {
        k: REQUIRED[k] for k, a in schema.attributes.items() if k in REQUIRED and (a.required or k == "hidden_size")
    }
    attributes |= {"value": onnx.numpy_helper.from_array(np.ones(1, dtype))} if schema.name == "ConstantOfShape" else {}
    attributes |= {"fmod": 1} if schema.name == "Mod" and dtype.kind not in "iu" else {}
    attributes |= {"to": int(onnx_dtype(dtype))} if schema.name == "BitCast" else {}
    if schema.name == "TfIdfVectorizer":
        attributes |= {"pool_strings": ["1"]} if dtype.kind == "O" else {"pool_int64s": [1]}
    outputs = [f"o{index}" for index in range(max(schema.min_output, 1))]
    graph = helper.make_graph(
        [helper.make_node(schema.name, list(feeds), outputs, **attributes)],
        "probe",
        [
            helper.make_tensor_value_info(n, onnx_dtype(d), [None] * len(s) if schema.name in GATES else None)
            for n, (s, d) in feeds.items()
        ],
        [onnx.ValueInfoProto(name=outputs[0])],
    )
    imports = [helper.make_opsetid("", opset)]
    model = helper.make_model(graph, opset_imports=imports, ir_version=helper.find_min_ir_version_for(imports))
    return model.SerializeToString(), {
        n: (s, "float32" if d.name == "bfloat16" else d.name) for n, (s, d) in feeds.items()
    }


def main(python):
    asked = [python, "-c", "import onnxruntime; print(onnxruntime.__version__)"]
    version = subprocess.run(asked, capture_output=True, text=True, check=True).stdout.strip()
    release = parse_release(version)
    newest = FIRST_OPSETS.get(release) or ceilings_of(release).opset
    cases = []
    for schema in onnx.defs.get_all_schemas_with_history():
        found = None if schema.domain else signature(schema.name, "", opset := max(schema.since_version, 7))
        if (
            found
            and opset <= newest
            and found.schema.since_version == schema.since_version
            and "Sequence" not in schema.name.replace("ReverseSequence", "")
        ):
            allowed = found.allowed.get(main_variable(found), ())
            cases += [
                (found, opset, d)
                for d in map(np.dtype, NAMES.split())
                if d in allowed and "Optional" not in schema.name
            ]
    request = pickle.dumps([one_op(*case) for case in cases], 3)
    reply = subprocess.run([python, "-c", WORKER], input=request, capture_output=True, check=True).stdout
    outcomes = list(zip(cases, json.loads(reply.splitlines()[-1]), strict=True))
    loads = {(found.schema.name, opset) for (found, opset, _), outcome in outcomes if outcome == RAN}
    table = {}
    for (found, opset, dtype), outcome in outcomes:
        lacks = outcome == ABSENT or (outcome == UNLOADED and (found.schema.name, opset) in loads)
        gaps = table.setdefault(found.schema.name, {}).setdefault(found.schema.since_version, [])
        gaps += [dtype_name(dtype)] * lacks
    lines = []
    for name, versions in sorted(table.items()):
        steps = [(since, " ".join(gaps)) for since, gaps in sorted(versions.items())]
        changes = {since: gaps for index, (since, gaps) in enumerate(steps) if not index or gaps != steps[index - 1][1]}
        lines.append(f" {json.dumps(name)}: {json.dumps(changes)}")
    title = version if release < (1, 0) else format_release(release)
    (SNAPSHOTS / f"{title}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(sys.argv[1])
