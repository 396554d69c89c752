"""The ops of ai.onnx.ml, against onnxruntime's own kernels for them."""

import itertools

import numpy as np
import onnx
import pytest

import onnxhub
from onnxhub import UnsupportedError
from tests.core.onnx_files.oracle import (
    ML,
    assert_kept,
    assert_same,
    floats,
    one_node,
    op_types,
    opsets,
    run,
    written,
    zipped,
)

ROWS = floats(300, 4).round(1)
GAPS = np.where(floats(300, 4, seed=1) > 1, np.nan, ROWS)
TEXTS = np.array([["a", "b"], ["zz", ""], ["c", "a"]], object)
CODES = np.array([[1, 7], [3, -2], [0, 1]])
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]


def numbers(count, seed=0):
    return floats(count, seed=seed).tolist()


FEATURES = [
    ("Scaler", [ROWS], {"offset": numbers(4), "scale": numbers(4, 1)}),
    ("Scaler", [CODES], {"offset": [0.5], "scale": [2.0]}),
    ("Scaler", [ROWS.astype(float)], {"offset": [0.1], "scale": [3.0]}),
    ("Imputer", [GAPS], {"imputed_value_floats": numbers(4), "replaced_value_float": np.nan}),
    ("Imputer", [CODES], {"imputed_value_int64s": [9], "replaced_value_int64": 1}),
    ("Binarizer", [ROWS], {"threshold": 0.3}),
    *(("Normalizer", [np.vstack([GAPS, -abs(ROWS), 0 * ROWS])], {"norm": norm}) for norm in ("MAX", "L1", "L2")),
    ("ArrayFeatureExtractor", [ROWS, [[3], [0]]], {}),
    ("ArrayFeatureExtractor", [ROWS[0], [2, 2, 1]], {}),
    ("FeatureVectorizer", [ROWS, ROWS], {"fed": 2, "inputdimensions": [2, 6]}),
    ("OneHotEncoder", [TEXTS], {"cats_strings": ["b", "a", "c"]}),
    ("OneHotEncoder", [ROWS * 2], {"cats_int64s": [1, 0, -2]}),
    ("CategoryMapper", [TEXTS], {"cats_strings": ["a", "c"], "cats_int64s": [4, 2], "default_int64": 8}),
    ("CategoryMapper", [CODES], {"cats_strings": ["a", "c"], "cats_int64s": [1, 3], "default_string": "?"}),
    ("LabelEncoder", [TEXTS], {"classes_strings": ["c", "a"]}),
    ("LabelEncoder", [CODES], {"classes_strings": ["c", "a"]}),
    ("LabelEncoder", [GAPS], {"version": 2, "keys_floats": [0.1, np.nan], "values_strings": ["x", "y"]}),
    ("LabelEncoder", [CODES], {"version": 2, "keys_int64s": [1, 3], "values_floats": [0.5, 2.0], "default_float": 7.0}),
    ("LabelEncoder", [TEXTS], {"version": 4, "keys_strings": ["a", "", "a"], "values_int64s": [5, 6, 7]}),
]


@pytest.mark.parametrize(("name", "inputs", "attributes"), FEATURES, ids=[name for name, *_ in FEATURES])
def test_features(name, inputs, attributes):
    assert_kept(*one_node(f"{ML}.{name}", inputs, **attributes))


def test_an_unknown_category_fails_as_in_the_original():
    model, feeds = one_node(f"{ML}.OneHotEncoder", [TEXTS], cats_strings=["a", "b"], zeros=0)
    converted = assert_kept(model, {"x0": TEXTS[:1]})
    with pytest.raises(Exception, match="unknown category"):
        run(converted, feeds)


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("count", [1, 3])
def test_linear_models(count, transform):
    weights = {"coefficients": numbers(4 * count), "intercepts": numbers(count), "post_transform": transform}
    assert_kept(*one_node(f"{ML}.LinearRegressor", [ROWS], targets=count, **weights))
    classes = ["b", "a", "c"][: max(count, 2)]
    assert_kept(*one_node(f"{ML}.LinearClassifier", [GAPS], 2, classlabels_strings=classes, **weights))


def test_probit():
    weights = {"coefficients": [0.05] * 4, "intercepts": [0.5], "post_transform": "PROBIT"}
    assert_kept(*one_node(f"{ML}.LinearRegressor", [ROWS], **weights), atol=1e-3, verify=False)


@pytest.mark.parametrize(
    ("kernel", "count", "has_probabilities"),
    [("RBF", 2, False), ("RBF", 2, True), ("POLY", 3, False), ("SIGMOID", 4, True), ("LINEAR", 3, True)],
)
def test_support_vector_machines(kernel, count, has_probabilities):
    pairs = count * (count - 1) // 2
    shared = {"kernel_type": kernel, "kernel_params": [0.3, 0.5, 3.0], "support_vectors": numbers(count * 3 * 4)}
    classifier = one_node(
        f"{ML}.SVMClassifier",
        [GAPS],
        2,
        classlabels_ints=list(range(5, 5 + count)),
        vectors_per_class=[3] * count,
        coefficients=numbers(count * 3 * (count - 1)),
        rho=numbers(pairs),
        **({"prob_a": [-1.5] * pairs, "prob_b": numbers(pairs, 1)} if has_probabilities else {}),
        **shared,
    )
    regressor = one_node(
        f"{ML}.SVMRegressor",
        [ROWS],
        n_supports=count * 3,
        coefficients=numbers(count * 3),
        rho=[0.2],
        one_class=int(has_probabilities),
        **shared,
    )
    for model, feeds in (classifier, regressor):
        assert opsets(assert_kept(model, feeds, atol=1e-4, target="core-ops", verify=False)) == {"": 21}
    assert op_types(assert_kept(*classifier)) == [f"{ML}.SVMClassifier"]
    assert [port.shape for port in onnxhub.convert(classifier[0], verify=False).report.outputs] == [["N"], ["N", None]]


def random_trees(seed, prefix, targets, modes=MODES, weights=None, count=6):
    """The attributes of full trees of depth 3, whose nodes are numbered at random. `targets(tree)` get the weights."""
    random = np.random.default_rng(seed)
    nodes, votes = [], []
    for tree in range(count):
        ids = random.permutation(15).tolist()
        for place in range(7):
            split = (random.integers(4), random.choice(modes), round(random.normal(), 1), random.integers(2))
            nodes.append((tree, ids[place], *split, ids[2 * place + 1], ids[2 * place + 2]))
        for place in range(7, 15):
            nodes.append((tree, ids[place], 0, "LEAF", 0.0, 0, 0, 0))
            votes += [
                (tree, ids[place], target, (weights or np.random.Generator.normal)(random)) for target in targets(tree)
            ]
    of_nodes = "treeids nodeids featureids modes values missing_value_tracks_true truenodeids falsenodeids"
    names = [
        *(f"nodes_{name}" for name in of_nodes.split()),
        *(f"{prefix}_{name}" for name in ("treeids", "nodeids", "ids", "weights")),
    ]
    columns = [*zip(*nodes, strict=True), *zip(*votes, strict=True)]
    return {name: np.array(column).tolist() for name, column in zip(names, columns, strict=True)}


@pytest.mark.parametrize("options", [{}, {"opset": 11}, {"target": "core-ops"}], ids=str)
@pytest.mark.parametrize(("seed", "aggregate"), list(enumerate(["SUM", "AVERAGE", "MIN", "MAX"])))
def test_regression_trees_with_every_kind_of_split(seed, aggregate, options):
    trees = random_trees(seed, "target", lambda tree: [0, 1], MODES if seed else ["BRANCH_LT", "BRANCH_GTE"])
    rows = GAPS.astype(float) if seed == 1 and not options else GAPS
    attributes = {"n_targets": 2, "base_values": [0.5, -1.0], "aggregate_function": aggregate, **trees}
    converted = assert_kept(*one_node(f"{ML}.TreeEnsembleRegressor", [rows], version=3, **attributes), **options)
    assert (f"{ML}.TreeEnsemble" in op_types(converted)) == (not options)


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_boosted_classes(transform):
    trees = random_trees(0, "class", lambda tree: [tree % 3])
    attributes = {"classlabels_strings": ["c", "a", "b"], "post_transform": transform, "base_values": numbers(3)}
    assert_kept(*one_node(f"{ML}.TreeEnsembleClassifier", [GAPS], 2, **attributes, **trees))


def test_votes_that_tie_go_to_the_first_class():
    random = np.random.default_rng(0)
    trees = random_trees(0, "class", lambda tree: [random.integers(3)], weights=lambda _: 1 / 30, count=30)
    model, feeds = one_node(f"{ML}.TreeEnsembleClassifier", [ROWS], 2, classlabels_int64s=[7, 8, 9], **trees)
    best_two = np.sort(run(model, feeds)["y1"])[:, -2:]
    assert (best_two[:, 0] == best_two[:, 1]).any()
    assert_kept(model, feeds, optimize_for="throughput")


def test_half_of_the_votes_are_a_tie_whose_rows_are_counted():
    """Ten twentieths, added one by one in float32, are over a half. So the original's label hangs on its threads."""
    trees = random_trees(0, "class", lambda tree: [0], weights=lambda random: random.integers(2) / 20, count=20)
    model, feeds = one_node(f"{ML}.TreeEnsembleClassifier", [ROWS], 2, classlabels_int64s=[0, 1], **trees)
    votes = (run(model, feeds)["y1"][:, 1] * 20).round()
    result = onnxhub.convert(model)
    assert (votes == 10).any()
    assert list(run(result.model, feeds)["y0"]) == list(votes > 10)
    assert result.report.verification.status == "same"


@pytest.mark.parametrize("options", [{}, {"opset": 9}], ids=str)
def test_a_categorical_split_as_a_chain_of_tests_with_one_subtree(options):
    trees = {
        "nodes_treeids": [0] * 7,
        "nodes_nodeids": list(range(7)),
        "nodes_featureids": [0, 0, 0, 1, 0, 0, 0],
        "nodes_modes": [*["BRANCH_EQ"] * 3, "BRANCH_LEQ", *["LEAF"] * 3],
        "nodes_values": [0.0, 2.0, 40.0, 0.0, 0.0, 0.0, 0.0],
        "nodes_truenodeids": [3, 3, 3, 5, 0, 0, 0],
        "nodes_falsenodeids": [1, 2, 4, 6, 0, 0, 0],
        "target_treeids": [0] * 4,
        "target_nodeids": [5, 4, 6, 5],
        "target_ids": [0, 0, 1, 1],
        "target_weights": [1.0, 2.0, 4.0, 8.0],
    }
    rows = np.vstack([GAPS, GAPS.round() * 20, GAPS.round()])
    assert_kept(*one_node(f"{ML}.TreeEnsembleRegressor", [rows], n_targets=2, **trees), **options)


@pytest.mark.parametrize("voted", [[0], [1], [0, 1]], ids=str)
@pytest.mark.parametrize("is_positive", [False, True])
def test_two_classes_in_each_form_are_right_or_refused(voted, is_positive):
    trees = random_trees(
        1, "class", lambda tree: voted, weights=lambda random: random.random() / 6 - 0.08 * (not is_positive)
    )
    forms = itertools.product([None, [0.1], [0.1, -0.05]], ["NONE", "LOGISTIC", "SOFTMAX"])
    for place, (base, transform) in enumerate(forms):
        classes = {"classlabels_int64s": [5, 7]} if place % 2 else {"classlabels_strings": ["no", "yes"]}
        attributes = {"base_values": base, "post_transform": transform, **classes, **trees}
        model, feeds = one_node(f"{ML}.TreeEnsembleClassifier", [GAPS], 2, **attributes)
        if voted == [1] and len(base or ()) == 2:  # the runtime drops the trees there
            with pytest.raises(UnsupportedError, match="as the standard says"):
                onnxhub.convert(model)
        else:
            assert_kept(model, feeds, verify=False)


@pytest.mark.parametrize("members", [[0, 1, np.nan, 2, np.nan], [0.5, 2, np.nan, 0.1, np.nan]], ids=str)
@pytest.mark.parametrize("options", [{}, {"opset": 13}], ids=str)
def test_the_newest_ensemble_with_sets_and_shared_leaves(members, options):
    def tensor(values, dtype=np.float32):
        return onnx.numpy_helper.from_array(np.array(values, dtype))

    attributes = {
        "n_targets": 2,
        "tree_roots": [2, 0],
        "nodes_modes": tensor([6, 3, 0, 6], np.uint8),
        "nodes_featureids": [0, 1, 2, 3],
        "nodes_splits": tensor([0, 0.2, -0.3, 0]),
        "nodes_truenodeids": [1, 0, 3, 2],
        "nodes_trueleafs": [0, 1, 0, 1],
        "nodes_falsenodeids": [2, 1, 0, 1],
        "nodes_falseleafs": [1, 1, 1, 1],
        "nodes_missing_value_tracks_true": [0, 1, 0, 1],
        "membership_values": tensor(members),
        "leaf_targetids": [0, 1, 1],
        "leaf_weights": tensor([1.5, -2, 4]),
    }
    model, feeds = one_node(f"{ML}.TreeEnsemble", [GAPS], version=5, **attributes)
    assert_kept(model, feeds, **options)
    cycle, _ = one_node(f"{ML}.TreeEnsemble", [GAPS], version=5, **attributes | {"nodes_truenodeids": [0, 0, 3, 2]})
    with pytest.raises(UnsupportedError, match="cycle"):
        onnxhub.convert(cycle)


def test_a_map_stays_one_and_else_becomes_a_matrix():
    expected = run(zipped(), {"x": ROWS})
    actual = run(onnxhub.convert(zipped(), opset=9).model, {"x": ROWS})
    assert actual["chances"] == [pytest.approx(row, abs=1e-6) for row in expected["chances"]]

    result = onnxhub.convert(zipped(), target="core-ops")
    matrix = np.array([[row[key] for key in "abc"] for row in expected["chances"]], np.float32)
    assert_same(run(result.model, {"x": ROWS}), expected | {"chances": matrix})
    assert "chances gave maps, and is a matrix with the columns a, b, c" in result.report.notices


@pytest.mark.parametrize(
    ("kind", "node", "given"),
    [
        ("string", 'DictVectorizer<string_vocabulary=["q","p","r"]>', {"p": 2.0, "q": 1.0}),
        ("int64", 'CastMap<map_form="SPARSE", max_map=3>', {1: 2.0, 0: 1.0}),
    ],
)
def test_an_input_that_is_a_map_becomes_a_row(kind, node, given):
    model = written(
        13, f"g (map({kind}, float) x) => (float[1,3] y) {{ a = ai.onnx.ml.{node}(x)  y = Exp(a) }}", {ML: 1}
    )
    result = onnxhub.convert(model)
    assert result.report.verification.status == "same"
    assert_same(run(result.model, {"x": np.array([[1, 2, 0]], np.float32)}), run(model, {"x": given}))
