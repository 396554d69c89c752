"""The command line, on ONNX files."""

import json
import subprocess
import sys

import numpy as np
import onnx
import pytest
from click.testing import CliRunner

from onnxhub.cli import main
from tests.core.onnx_files.oracle import MICROSOFT, ML, dense, opsets, saved, written, zipped


def command(*words, status=0):
    result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.mark.parametrize(
    ("flags", "name"),
    [
        ([], "net.opset21.onnx"),
        (["--opset", 11, "--precision", "float16"], "net.opset11.float16.onnx"),
        (["--target", "onnxruntime:1.8"], "net.onnxruntime1.8.onnx"),
        (["--outputs", "hidden"], "net.cut.onnx"),
    ],
)
def test_the_new_name_says_what_changed(tmp_path, flags, name):
    source = saved(dense(), tmp_path / "net.onnx")
    for _ in range(2):  # the second replaces the first
        assert "the original" in command("convert", source, *flags).output
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(["net.onnx", name])
    assert onnx.load(source) == dense()


def test_the_source_is_never_replaced(tmp_path):
    source = saved(dense(), tmp_path / "net.onnx")
    assert "it is an input too" in command("convert", source, "-o", source, status=2).stderr


def test_run_scores_a_file_with_strings_and_maps(tmp_path):
    text = """g (string[N,1] town) => (seq(map(int64, float)) chances) {
        codes = ai.onnx.ml.OneHotEncoder<cats_strings=["a","b"]>(town)  p = Flatten(codes)
        chances = ai.onnx.ml.ZipMap<classlabels_int64s=[0,1]>(p) }"""
    command("convert", saved(written(13, text, {ML: 1}), tmp_path / "net.onnx"), "--opset", 11)
    (tmp_path / "rows.csv").write_text("town\nb\na\n")
    scores = command("run", tmp_path / "net.opset11.onnx", tmp_path / "rows.csv").stdout
    assert scores.splitlines()[1:] == ["0.0,1.0", "1.0,0.0"]


def test_verify_compares_two_files_in_a_new_process(tmp_path):
    source = saved(dense(), tmp_path / "net.onnx")
    other = dense()
    other.graph.node[1].op_type = "Abs"
    words = [sys.executable, "-m", "onnxhub", "verify", source, saved(other, tmp_path / "other.onnx")]
    done = subprocess.run(words, capture_output=True, text=True)
    assert (done.returncode, "differ" in done.stderr) == (3, True), done.stderr


def reach(tmp_path, model, status=0):
    found = json.loads(command("inspect", saved(model, tmp_path / "net.onnx"), "--json", status=status).stdout)
    return found, {item.pop("runtime"): item for item in found["as_it_is"]}


def test_inspect_says_where_the_file_runs_as_it_is(tmp_path):
    model = written(8, "g (float[N,3] x) => (float[N,3] y) { y = Tanh(x) }")
    model.ir_version = 3
    found, runtimes = reach(tmp_path, model)
    assert found["opsets"][:2] == [7, 8]
    assert runtimes["onnxruntime"] == {"loads": True, "detail": "1.0 or later", "faults": []}
    assert [name for name, item in runtimes.items() if item["loads"]] == ["onnxruntime", "rs6", "core-ops"]
    assert runtimes["rs5"]["detail"] == "it stops at opset 7"
    assert "  tensorrt     no: it starts at opset 9" in command("inspect", tmp_path / "net.onnx").output

    model.ir_version = 10
    _, runtimes = reach(tmp_path, model)
    assert runtimes["onnxruntime"]["detail"] == "1.18 or later"
    assert runtimes["rs6"]["detail"] == "it stops at IR version 3"


def test_inspect_names_the_faults_that_the_file_meets(tmp_path):
    model = written(13, "g (float[N,3] x, float[N,3] z) => (float[N,3] y) { y = Max(x, z) }")
    model.ir_version = 7
    _, runtimes = reach(tmp_path, model)
    assert runtimes["onnxruntime"]["detail"] == "1.19 or later"
    assert runtimes["onnxruntime"]["faults"] == ["Min and Max drop NaN (before 1.19)"]
    assert runtimes["core-ops"]["faults"] == ["NaN becomes a number"]

    text = "g (float[N,8] x) => (int32[N,4] y) { q, s, z = DynamicQuantizeLinear(x)  y = MatMulInteger(q, w, z) }"
    _, runtimes = reach(tmp_path, written(13, text, w=np.full((8, 4), 127, np.int8)))
    assert "int8 products saturate" in runtimes["onnxruntime"]["faults"][0]
    assert runtimes["tensorrt"]["detail"] == "it has no DynamicQuantizeLinear"


def test_inspect_takes_maps_other_domains_and_ops_that_only_stay_whole(tmp_path):
    assert reach(tmp_path, zipped())[1]["core-ops"]["detail"] == "it has no ai.onnx.ml"
    fused = written(17, "g (float[N,3] x) => (float[N,3] y) { y = com.microsoft.Gelu(x) }", {MICROSOFT: 1})
    assert reach(tmp_path, fused)[1]["tensorrt"]["detail"] == "it has no com.microsoft"
    found, _ = reach(tmp_path, written(26, "g (float[N] x) => (int32[N] y) { y = BitCast<to=6>(x) }"))
    assert found["opsets"][0] == 26
    command("convert", tmp_path / "net.onnx", "--opset", 26)
    assert opsets(onnx.load(tmp_path / "net.opset26.onnx")) == {"": 26}
    found, runtimes = reach(tmp_path, written(13, "g (float[N] x) => (float[N] y) { y = Nonsense(x) }"), status=1)
    assert (found["opsets"], runtimes["onnxruntime"]["loads"]) == ([], False)
