"""Code of other packages that traced code calls."""

import subprocess
import sys

from tests.core.trace.oracle import assert_matches_python

FIRST_USE = """
import tempfile, onnxhub, pandas
def predict(X):
    return X["x"] + bool(tempfile.gettempdir())
tempfile.tempdir = None
onnxhub.convert(predict, pandas.DataFrame({"x": [1.0, 2.0]}), verify=False)
"""


def test_asking_for_the_temporary_folder_is_no_write():
    subprocess.run([sys.executable, "-c", FIRST_USE], check=True)


def test_a_plugin_in_a_folder_runs_as_it_is_on_constants():
    plugin = {"__name__": "onnxhub_acme.tables"}
    source = "import sys\ndef is_run_by_python():\n    return sys._getframe().f_code.co_name == 'is_run_by_python'"
    exec(compile(source, "tables.py", "exec"), plugin)
    is_run_by_python = plugin["is_run_by_python"]
    assert_matches_python(lambda X: X["x"] + is_run_by_python())
