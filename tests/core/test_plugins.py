"""Claims, inheritance, shape calculators, and plugins that are broken."""

import pickle

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import onnxhub
from onnxhub.ir import TensorType
from onnxhub.plugins import Claim, Description, Option, Options, Registry, hookimpl, register, unregister
from onnxhub.plugins.discovery import plugins
from onnxhub.targets import Target
from onnxhub.testing import assert_same_answers

X = np.random.default_rng(0).normal(size=(50, 3))


class Doubler:
    n_features_in_ = 3

    def transform(self, x):
        return x * 2


def kinds(result):
    return [node.op_type for node in result.model.graph.node]


def test_one_converter_is_a_whole_plugin(registry):
    registry.converter(Doubler)(lambda op, model, x: x * 2)
    report = assert_same_answers(Doubler()).report
    assert [str(port) for port in (*report.inputs, *report.outputs)] == ["X float64[N,3]", "transformed float64[N,3]"]


def test_hooks_work_without_a_registry():
    class Bare:
        @hookimpl
        def onnxhub_describe(self):
            return Description("bare", 1)

        @hookimpl
        def onnxhub_convert(self, kind):
            return [Claim(lambda op, model, x: x + x)] if kind is Doubler else None

    register(bare := Bare())
    try:
        assert kinds(assert_same_answers(Doubler())) == ["Add"]
    finally:
        unregister(bare)


def test_two_claims_name_both_packages_unless_one_overrides(registry):
    model = StandardScaler().fit(X)
    registry.converter(StandardScaler)(lambda op, model, x: x)
    with pytest.raises(onnxhub.OnnxHubError, match=r"onnxhub-sklearn and trial both claim .*StandardScaler"):
        onnxhub.convert(model)
    registry.converter(StandardScaler, override=True)(
        lambda op, model, x: x / model.scale_ - model.mean_ / model.scale_
    )
    assert kinds(assert_same_answers(model))[:3] == ["Div", "Sub", "IsInf"]


def test_handler_for_a_range_of_opsets(registry):
    registry.converter(Doubler)(lambda op, model, x: x * 2)
    registry.converter(Doubler, opsets=range(7, 10))(lambda op, model, x: x + x)
    assert [kinds(assert_same_answers(Doubler(), opset=opset)) for opset in (9, 10)] == [["Add"], ["Mul"]]


def test_subclass_inherits_a_converter_only_if_it_changes_no_answer(registry):
    class Logged(Ridge):
        def fit(self, x, y):
            self.seen_ = len(x)
            return super().fit(x, y)

    class Tripler(Doubler):
        def transform(self, x):
            return x * 3

    registry.converter(Doubler)(lambda op, model, x: x * 2)
    assert_same_answers(Logged().fit(X, X[:, 0]))
    try:
        result = onnxhub.convert(Tripler(), X, verify=False)
    except onnxhub.UnsupportedError as error:
        assert "redefines transform of Doubler" in str(error)
    else:
        np.testing.assert_array_equal(onnxhub.run(result.model, X)["transformed"], X * 3)


def test_core_holds_a_converter_to_its_shape_calculator(registry):
    registry.shape_calculator(Doubler)(lambda model, x: TensorType(x.dtype, ("N", 3)))
    registry.converter(Doubler)(lambda op, model, x: x[:, :2])
    with pytest.raises(
        onnxhub.UnsupportedError, match=r"gave float64\[N,2\], but its shape calculator states float64\[N,3\]"
    ):
        onnxhub.convert(Doubler())


def test_every_unsupported_step_is_reported_at_once(registry):
    class Odd(Doubler, BaseEstimator):
        def fit(self, x, y=None):
            return self

    @registry.parser(Odd)
    def odd(scope, model, x):
        raise onnxhub.UnsupportedError(f"{scope.path} is odd")

    with pytest.raises(onnxhub.UnsupportedError, match=r"(?s)2 steps of Pipeline.*odd-1 is odd.*odd-2 is odd"):
        onnxhub.convert(make_pipeline(StandardScaler(), Odd(), Odd(), Ridge()).fit(X, X[:, 0]))


def test_model_that_holds_itself_is_refused(registry):
    registry.parser(Doubler)(lambda scope, model, x: scope.parse(model, x))
    with pytest.raises(onnxhub.UnsupportedError, match="holds itself"):
        onnxhub.convert(Doubler())


def test_plugin_adds_a_target_and_a_rule(registry):
    registry.converter(Doubler)(lambda op, model, x: op.Sum(x, x))
    registry.add_target(Target("tiny", "a small chip", ceilings={"": 12}, missing_dtypes={"Add": ["float64"]}))
    registry.lowering("Sum", below=13)(lambda op, a, b: a + b)
    result = assert_same_answers(Doubler(), target="tiny")
    assert kinds(result) == ["Cast", "Add", "Cast"]
    assert result.report.opsets == {"ai.onnx": 12}
    assert "Sum narrowed from float64 to float32" in result.report.notices[0]


def test_loader_that_crashes_stops_no_other_and_is_named_if_none_succeeds(registry, tmp_path):
    registry.loader(lambda path, options: 1 / 0)
    (path := tmp_path / "model").write_bytes(pickle.dumps(StandardScaler().fit(X)))
    assert_same_answers(path)
    path.write_text("something else")
    with pytest.raises(onnxhub.OnnxHubError, match="trial failed on it with ZeroDivisionError"):
        onnxhub.convert(path)


def test_script_plugin_for_another_api_is_refused():
    old = Registry("old", api=0)
    with pytest.raises(onnxhub.OnnxHubError, match="built for API 0"):
        register(old)
    assert_same_answers(StandardScaler().fit(X))


def test_plugins_share_an_option_that_means_the_same_and_any_other_clash_is_reported():
    first = Registry("first", api=1, options=[Option("depth", "For first.", "int")])
    second = Registry("second", api=1, options=[Option("depth", "For second.", "int")])
    register(first), register(second)
    try:
        assert plugins().options()["depth"].help == "For first. For second."
        for option in (Option("depth", "", "text"), Option("levels", "", "int", flags=["--depth"])):
            with pytest.raises(onnxhub.OnnxHubError, match="third is in conflict with the plugin first"):
                register(Registry("third", api=1, options=[option]))
    finally:
        unregister(first), unregister(second)


def test_tryfirst_hooks_answer_first_and_trylast_hooks_last():
    def plugin(name, **order):
        class Plugin:
            @hookimpl
            def onnxhub_describe(self):
                return Description(name, 1)

            @hookimpl(**order)
            def onnxhub_variants(self, model, options):
                return {name: {}}

        return Plugin()

    made = [plugin("last", trylast=True), plugin("middle"), plugin("first", tryfirst=True)]
    for one in made:
        register(one)
    try:
        answers = [plugin.name for plugin, _ in plugins().ask("onnxhub_variants", model=None, options=Options())]
    finally:
        for one in made:
            unregister(one)
    assert answers == ["first", "middle", "last"]
