"""A saved result is data: its formula runs nothing beyond the allow-list, and its rows stay out of the file."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import onnxhub
from onnxhub.testing import assert_same_answers
from tests.mutations import assert_survives_mutation, count_refusals, mutants
from tests.statsmodels.tables import FRESH, TRAIN, assert_matches_predict, engine

ENGINES = ["patsy", "formulaic"]


def saved(folder, formula="y ~ x + city", name="patsy", rows=TRAIN, *, saved_as=None):
    with engine(name):
        results = smf.ols(formula, rows).fit()
    if saved_as is not None:
        results.model.formula = results.model.data.formula = saved_as
    results.save(folder / "results.pickle")
    return folder / "results.pickle"


@pytest.mark.parametrize("name", ENGINES)
@pytest.mark.parametrize(
    "factor",
    [
        "open('MARK', 'w')",
        "I(__import__('pathlib').Path('MARK').touch())",
        "np.save('MARK', x)",
        "np.lib.npyio.save('MARK', x)",
        "I(x.to_csv('MARK'))",
        "I(x.apply('to_csv', path_or_buf='MARK'))",
        "C(city, open('MARK', 'w'))",
        "C(city, breakpoint)",
        "I(x.__class__)",
        "Q('__builtins__')",
        "I(city.map(Q))",
        "I((lambda: open('MARK', 'w'))())",
        "I(f'{x.to_csv}')",
        "bs(x, **{'df': 4})",
        "I(x * 9 ** 9 ** 9)",
    ],
)
def test_formula_beyond_the_allow_list_is_refused_and_not_run(factor, name, tmp_path):
    path = saved(tmp_path, name=name, saved_as=f"y ~ x + {factor.replace('MARK', str(tmp_path / 'mark'))}")
    with pytest.raises(onnxhub.UnsupportedError, match="which a saved formula may not"):
        onnxhub.convert(path)
    assert [file.name for file in tmp_path.iterdir()] == ["results.pickle"]


def test_a_text_in_place_of_the_models_design_is_never_evaluated(tmp_path):
    with engine("patsy"):
        results = smf.ols("y ~ x", TRAIN).fit()
    results.model.model_spec = f"I(x.to_csv('{tmp_path / 'mark'}'))"
    results.save(tmp_path / "results.pickle")
    assert_same_answers(tmp_path / "results.pickle")
    assert not (tmp_path / "mark").exists()


@pytest.mark.parametrize("name", ENGINES)
def test_response_is_never_evaluated(name, tmp_path):
    path = saved(tmp_path, name=name, saved_as=f"I(y.to_csv('{tmp_path / 'mark'}')) ~ x + city")
    assert_same_answers(path)
    assert not (tmp_path / "mark").exists()


def test_column_with_the_name_of_a_builtin_never_means_the_builtin(tmp_path):
    """Where the data lacked the column `eval`, the map would run each text as Python."""
    code = f"open({str(tmp_path / 'mark')!r}, 'w')"
    rows = TRAIN.assign(city=TRAIN.city.replace("Rome", code), eval=0.0)
    results = smf.ols("y ~ C(city, levels=[None, city.map(eval)][0])", rows).fit()
    results.save(tmp_path / "results.pickle")
    assert [port.name for port in assert_same_answers(tmp_path / "results.pickle").report.inputs] == ["city", "eval"]
    assert not (tmp_path / "mark").exists()


def test_training_rows_do_not_reach_the_file(tmp_path):
    rows = TRAIN.assign(secret=[f"patient {number}" for number in range(len(TRAIN))])
    content = assert_same_answers(saved(tmp_path, "y ~ center(x) + city + np.log(cost)", rows=rows)).model
    content = content.SerializeToString()
    assert b"patient" not in content
    for value in [*TRAIN.x, *TRAIN.cost, *TRAIN.y]:
        assert not any(form in content for form in (np.float64(value).tobytes(), repr(value)[:9].encode()))


def doubled(values):
    return values * 2


def test_own_function_needs_import(tmp_path):
    results = smf.ols("y ~ doubled(x)", TRAIN).fit()
    results.save(path := tmp_path / "results.pickle")
    with pytest.raises(onnxhub.UnsupportedError, match=r"uses doubled.*--import"):
        onnxhub.convert(path)
    (tmp_path / "features.py").write_text("def doubled(values):\n    return values * 2\n")
    assert_matches_predict(assert_same_answers(path, imports=[tmp_path / "features.py"]), results.predict(FRESH))


def test_frame_that_was_changed_after_the_fit_is_refused(tmp_path):
    rows = TRAIN.copy()
    results = smf.ols("y ~ center(x)", rows).fit()
    rows["x"] *= 2
    results.save(tmp_path / "results.pickle")
    with pytest.raises(onnxhub.UnsupportedError, match="no longer gives the matrix"):
        onnxhub.convert(tmp_path / "results.pickle")


@pytest.mark.parametrize("name", ENGINES)
def test_subset_and_removed_data(name, tmp_path):
    with engine(name):
        results = smf.ols("y ~ center(x) + C(kids) + age", TRAIN, subset=TRAIN.kids < 4).fit()
        rows = FRESH[FRESH.kids < 4]
        expected = results.predict(rows)
    results.save(tmp_path / "results.pickle", remove_data=True)
    assert_matches_predict(onnxhub.convert(tmp_path / "results.pickle", verify=False), expected, rows)


def test_converts_without_statsmodels(tmp_path):
    program = (
        "import sys; sys.modules['statsmodels'] = None; import onnxhub;"
        f"print(onnxhub.convert({str(saved(tmp_path, 'y ~ bs(x, df=4) + city'))!r}).report.verification.reason)"
    )
    assert "statsmodels is not installed" in subprocess.check_output([sys.executable, "-c", program], text=True)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: sm.tsa.AutoReg(TRAIN.y, 1).fit(), "AutoRegResults has no converter"),
        (lambda: smf.ols("y ~ x", TRAIN), "save what fit"),
    ],
)
def test_other_pickles_are_refused_by_name(make, message, tmp_path):
    (tmp_path / "other.pkl").write_bytes(pickle.dumps(make()))
    with pytest.raises(onnxhub.OnnxHubError, match=message):
        onnxhub.convert(tmp_path / "other.pkl")


@pytest.mark.parametrize(
    ("formula", "message"), [("y ~ x" + " " * 100_000, "100,000"), (f"y ~ I({'-' * 150}x)", "over 100 deep")], ids=len
)
def test_limits(formula, message, tmp_path):
    with pytest.raises(onnxhub.UnsupportedError, match=message):
        onnxhub.convert(saved(tmp_path, saved_as=formula))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("count", [40, pytest.param(600, marks=pytest.mark.slow)])
def test_mutants_are_read_or_refused(count, tmp_path):
    formula = "y ~ center(x) + C(kids, Sum):np.log(cost)"
    path = saved(tmp_path, formula, rows=pd.DataFrame(TRAIN[["y", "x", "kids", "cost"]][:12]))
    content = path.read_bytes()
    # The end of the file is the class's docstring.
    assert_survives_mutation(path, count, within=content.index(b"__doc__"))
    same_length = (text.ljust(len(formula)) for text in mutants(formula.encode(), count, alphabet=b"()x:*1,. "))
    assert count_refusals(path, (content.replace(formula.encode(), text) for text in same_length))
