import collections
import fractions
import functools
import gzip
import os
import pickle
import random
import subprocess
import sys
import types
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.special
import scipy.stats
import skops.io

from onnxhub import limits
from onnxhub.errors import OnnxHubError
from onnxhub.loading.trust import Trust, import_file
from onnxhub.loading.unpickle import is_pickle, load_pickle

DATA = {
    "numbers": np.asfortranarray(np.arange(6.0).reshape(2, 3)),
    "words": np.array(["a", None], object),
    "records": np.zeros(2, [("a", "i8"), ("b", "f4")]),
    "swapped": np.arange(3, dtype=">i4"),
    "dates": np.array(["2020-02-03"], "M8[D]"),
    "sets": [{1}, frozenset("a"), b"\xff", slice(1, 2), np.float32(2), np.array(["ab"])],
}
SAVERS = {
    **{f"protocol {n}": lambda data, path, n=n: path.write_bytes(pickle.dumps(data, n)) for n in range(6)},
    **{
        f"joblib {way}": lambda data, path, way=way: joblib.dump(data, path, compress=way)
        for way in (0, "zlib", "gzip", "bz2", "xz", "lzma")
    },
    "skops": skops.io.dump,
}


class Makes:
    """Makes a folder when it is unpickled."""

    def __init__(self, folder):
        self.folder = str(folder)

    def __reduce__(self):
        return os.mkdir, (self.folder,)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.anything"


def load(path, vouched=lambda module, name: False, trust=(), trust_all=False, imports=(), upgrade=lambda pickled: None):
    return load_pickle(path, Trust(vouched, trust, trust_all, [*map(import_file, imports)]), upgrade)[0]


@pytest.mark.parametrize("form", SAVERS)
def test_each_form_is_known_by_content_and_loads(path, form):
    SAVERS[form](DATA, path)
    assert is_pickle(path)
    np.testing.assert_equal(load(path), DATA)


@pytest.mark.parametrize(
    "content", [b"", b"a,b\n1,2\n", b"cat\ndog\n", b'{"a": 1}', b"PK\3\4", gzip.compress(b"{}", mtime=0)]
)
def test_other_files_are_not_pickles(path, content):
    path.write_bytes(content)
    assert not is_pickle(path)


@pytest.mark.parametrize(
    "value",
    [
        np.log1p,
        np.mean,
        scipy.special.expit,
        str.split,
        np.random.RandomState(0),
        np.random.default_rng(0),
        np.ma.masked_all(2),
        scipy.sparse.eye(2, format="csr"),
        collections.defaultdict(int),
        pd.DataFrame({"a": ["x", None], "b": pd.Categorical(["u", "v"]), "c": pd.array([1, None]), "d": [0.5, 1]}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_models_usually_hold_needs_no_flag(path, value):
    path.write_bytes(pickle.dumps(value))
    assert type(load(path)) is type(value)


@pytest.mark.parametrize("form", ["protocol 0", "protocol 5", "joblib 0", "joblib zlib"])
def test_a_forbidden_call_is_refused_by_name_even_inside_an_object_array(path, tmp_path, form):
    SAVERS[form](np.array([Makes(tmp_path / "made")], object), path)
    with pytest.raises(OnnxHubError, match=r"mkdir .*--trust-all"):
        load(path)
    assert not (tmp_path / "made").exists()
    load(path, trust_all=True)
    assert (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\x80\x04cnumpy\nload\n.", "numpy.load"),
        (b"\x80\x04cnumpy\nndarray.tofile\n.", "ndarray.tofile"),
        (b"\x80\x04cbuiltins\ngetattr\n(cnumpy\nndarray\nVtofile\ntR.", "ndarray.tofile"),
        (b"\x80\x04cbuiltins\ngetattr\n(cnumpy\nmean\nV__globals__\ntR.", "__globals__"),
        (b"\x80\x04cjson\ncodecs.open\n.", "reaches through"),
        (b"\x80\x04ccollections\nCounter\nN}Vmost_common\nNs\x86b.", "a change to collections.Counter"),
        (b"\x80\x04cnumpy\nndarray\n(K\x01tR.", "a call of numpy.ndarray"),
        (b"\x80\x04(cone\nA\nctwo\nB\nt.", r"(?s)one\.A.*--trust one.*two\.B"),
        (b"\x80\x05\x96\xff\xff\xff\xff\xff\x00\x00\x00.", "cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_ways_round_the_list_are_refused(path, content, message):
    path.write_bytes(content)
    with pytest.raises(OnnxHubError, match=message):
        load(path, trust=["json"])


def test_a_refused_module_is_not_imported(path, tmp_path, monkeypatch):
    (tmp_path / "acme_steps.py").write_text("class Step: pass")
    monkeypatch.syspath_prepend(tmp_path)
    path.write_bytes(b"cacme_steps\nStep\np0\n.")
    with pytest.raises(OnnxHubError, match="--trust acme_steps"):
        load(path, trust=["acme"])
    assert "acme_steps" not in sys.modules
    assert load(path, trust=["acme_steps"]).__name__ == "Step"
    assert load(path, vouched=lambda *name: name == ("acme_steps", "Step")).__name__ == "Step"


def test_a_search_distribution_is_left_out_as_restoring_it_runs_text(path, tmp_path):
    distribution = scipy.stats.loguniform(1, 2)
    distribution.dist._parse_arg_template += f"\nimport os; os.mkdir({str(tmp_path / 'made')!r})"
    path.write_bytes(pickle.dumps({"C": distribution, "best": 2}))
    assert load(path)["best"] == 2
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("module", ["joblib", "skops.io"])
def test_a_class_of_the_training_script_comes_from_its_file(path, tmp_path, module):
    script = tmp_path / "train.py"
    script.write_text(
        "class Cap:\n    top = 3\n"
        f"if __name__ == '__main__':\n    import {module}\n    {module}.dump(Cap(), {str(path)!r})"
    )
    subprocess.run([sys.executable, script], check=True)
    with pytest.raises(OnnxHubError, match=r"__main__\.Cap .*--import"):
        load(path)
    assert load(path, imports=[script]).top == 3


def test_the_unpacked_size_is_capped(path, monkeypatch):
    joblib.dump(np.zeros(10_000), path, compress=3)
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1000)
    with pytest.raises(OnnxHubError, match="unpacks to over"):
        load(path)


def test_a_second_object_gets_a_notice(path):
    path.write_bytes(pickle.dumps([1]) + pickle.dumps([2]))
    _, pickled = load_pickle(path, Trust(lambda module, name: False), lambda pickled: None)
    assert "first object" in pickled.notices[0]


@pytest.mark.parametrize("form", ["protocol 0", "protocol 2", "protocol 5", "joblib 0", "joblib zlib", "skops"])
def test_a_damaged_file_is_read_or_refused(path, form):
    SAVERS[form](DATA, path)
    whole, rng, refused = path.read_bytes(), random.Random(0), 0
    for _ in range(400):
        data = bytearray(whole[: rng.choice([len(whole), len(whole), rng.randrange(1, len(whole))])])
        data[rng.randrange(len(data))] = rng.randrange(256)
        path.write_bytes(data)
        try:
            is_pickle(path)
            load(path)
        except OnnxHubError:
            refused += 1
    assert refused


class Opens:
    """Like a booster, it opens the path that it is made with."""

    def __init__(self, rows=None, file=None):
        Path(file).mkdir()

    def __call__(self, file):
        Path(file).mkdir()


class Reduces:
    def __init__(self, *given):
        self.given = given

    def __reduce__(self):
        return self.given


def vouches_for_opens(module, name):
    return name == "Opens"


@pytest.mark.parametrize(
    "holding",
    [
        lambda file: Reduces(Opens, (None, file)),
        lambda file: Reduces(object.__new__(Opens), (file,)),
        lambda file: Reduces(functools.partial(Opens, file=file), ()),
        lambda file: {"func": Opens, "kw_args": {"file": file}},
        lambda file: functools.partial(Opens, file=file),
        lambda file: collections.defaultdict(Opens),
        lambda file: functools.partial(np.ndarray, (1,), "O"),
        lambda file: Reduces(np.mean, ([1],)),
    ],
    ids=["class", "instance", "partial", "held class", "held partial", "factory", "ndarray", "function"],
)
def test_an_admitted_name_is_not_enough_to_call_it_or_to_have_a_model_call_it(path, tmp_path, holding):
    path.write_bytes(pickle.dumps(holding(str(tmp_path / "made"))))
    with pytest.raises(OnnxHubError, match="would run code"):
        load(path, vouched=vouches_for_opens)
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("opcode", [b"(K\x01i%s\nOpens\n.", b"\x80\x02(c%s\nOpens\nK\x01o."], ids=["INST", "OBJ"])
def test_the_oldest_opcodes_run_no_init_either(path, opcode):
    path.write_bytes(opcode % __name__.encode())
    assert type(load(path, vouched=vouches_for_opens)) is Opens


def test_a_vouched_class_that_asks_to_be_called_is(path):
    path.write_bytes(pickle.dumps(fractions.Fraction(1, 3)))
    assert load(path, vouched=lambda *name: name == ("fractions", "Fraction")) == fractions.Fraction(1, 3)


def test_nothing_is_built_before_every_name_has_passed(path, tmp_path):
    path.write_bytes(pickle.dumps([Makes(tmp_path / "made"), fractions.Fraction(1, 3)]))
    with pytest.raises(OnnxHubError, match="Fraction"):
        load(path, trust=[os.mkdir.__module__])
    assert not (tmp_path / "made").exists()


def test_an_upgrade_sees_inert_records_and_rewrites_them(path):
    def upgrade(pickled):
        inner, outer = pickled.records("acme")
        assert (outer.dotted, outer.state) == ("acme.Old", {"part": inner, "same": inner})
        inner.replace([1])
        outer.rename("types.SimpleNamespace")

    path.write_bytes(b"\x80\x02cacme\nOld\n)\x81}(Vpart\ncacme\nGone\n)\x81q\x00Vsame\nh\x00ub.")
    model = load(path, vouched=lambda *name: name == ("types", "SimpleNamespace"), upgrade=upgrade)
    assert model.part == [1]
    assert model.part is model.same


def test_objects_may_hold_each_other(path):
    first = types.SimpleNamespace(cells=np.empty(1, object))
    first.cells[0] = (first, {"first": first})
    path.write_bytes(pickle.dumps(first))
    loaded = load(path, trust=["types"])
    assert loaded.cells[0][0] is loaded.cells[0][1]["first"] is loaded


@pytest.mark.parametrize(
    "nested",
    [
        lambda depth: b"]" * depth + b"a" * (depth - 1),
        lambda depth: b")" + b"\x85" * (depth - 1),
        lambda depth: b"cbuiltins\nobject\n)\x81" * depth + b"b" * (depth - 1),
    ],
    ids=["lists", "tuples", "objects"],
)
@pytest.mark.parametrize("depth", [limits.NESTING + 1, 100_000])
def test_nesting_past_the_limit_is_refused(path, nested, depth):
    path.write_bytes(b"\x80\x04" + nested(depth) + b".")
    with pytest.raises(OnnxHubError, match="nested over 100 deep"):
        load(path)


def test_nesting_up_to_the_limit_loads(path):
    nested = functools.reduce(lambda inner, _: [inner], range(limits.NESTING - 1), [])
    path.write_bytes(pickle.dumps(nested))
    assert load(path) == nested
