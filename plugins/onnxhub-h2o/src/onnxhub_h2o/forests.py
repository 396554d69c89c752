"""GBM, DRF and the two isolation forests."""

from __future__ import annotations

import re
import struct
from collections.abc import Callable

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Answers, Array, Builder, Table, Value
from onnxhub.ml import Tree, both_classes, linear, tree_sum
from onnxhub_h2o.labels import balanced, classified, regressed, shares
from onnxhub_h2o.mojo import Mojo
from onnxhub_h2o.plugin import registry
from onnxhub_h2o.rows import features_of, with_offset
from onnxhub_h2o.tree_format import expected_depth, read_oblique_tree, read_tree

_TREE_FILE = re.compile(r"trees/t(\d{2,9})_(\d{3,9})\.bin")
_PLAIN_ENCODINGS = ("AUTO", "Enum", "SortByResponse")
_LARGEST_POWER = 1e19
_BINOMIAL = ("bernoulli", "quasibinomial", "modified_huber")
_DEFAULT_LINKS = dict.fromkeys(_BINOMIAL, "logit") | dict.fromkeys(("poisson", "gamma", "tweedie"), "log")
_DEFAULT_LINKS |= dict.fromkeys(("gaussian", "huber", "laplace", "quantile"), "identity")


def _read(mojo: Mojo, name: str, reader: Callable[..., Tree], *arguments: object) -> Tree:
    try:
        return reader(mojo.blob(name), *arguments)
    except struct.error:
        raise mojo.damaged(f"{name} is cut short") from None
    except ValueError as error:
        raise mojo.damaged(f"in {name}, {error}") from None


def _leaf_sums(op: Builder, mojo: Mojo, x: Table, outputs: int = 1) -> Value:
    """`[N, outputs]`. H2O leaves out the trees of a class that training did not see."""
    encoding = mojo.get("_genmodel_encoding") or "AUTO"
    if encoding not in _PLAIN_ENCODINGS:
        raise UnsupportedError(f"its categorical_encoding {encoding} has no converter: train it with AUTO or Enum")
    if mojo.get("n_trees_per_class") and mojo.count("n_trees_per_class") != outputs:
        raise mojo.damaged("its n_trees_per_class does not match its classes")
    level_counts = [None if levels is None else len(levels) for levels in mojo.levels]
    version, rounds = mojo.number("mojo_version"), mojo.count("n_trees")
    files = sorted(
        (int(found[2]), int(found[1]), name) for name in mojo.names() if (found := _TREE_FILE.fullmatch(name))
    )
    if not files or files[-1][0] >= rounds or max(target for _, target, _ in files) >= outputs:
        raise mojo.damaged("its trees do not match n_trees and n_classes")
    trees = [_read(mojo, name, read_tree, level_counts, version, target) for _, target, name in files]
    return tree_sum(op, features_of(mojo, x), trees, dtype=np.float64, strict=True, outputs=outputs)


def _capped_exp(op: Builder, x: Value) -> Value:
    return op.Min(op.Exp(x), _LARGEST_POWER)


def _linked(op: Builder, mojo: Mojo, margins: Value) -> Value:
    link = mojo.get("link_function") or _DEFAULT_LINKS.get(mojo.text("distribution"))
    match link:
        case "identity":
            return margins
        case "log":
            return _capped_exp(op, margins)
        case "logit":
            return 1 / (1 + _capped_exp(op, -margins))
        case "inverse":
            return 1 / op.Where(margins < 0, op.Min(margins, -1e-5), margins)
    raise UnsupportedError(f"its distribution {mojo.text('distribution')} with the link {link} has no converter")


@registry.converter("h2o.gbm", takes="tables")
def boosting(op: Builder, mojo: Mojo, x: Table) -> Answers:
    distribution, count = mojo.text("distribution"), len(mojo.classes)
    if distribution == "multinomial" and count > 2:
        return classified(op, mojo, balanced(op, mojo, op.Softmax(_leaf_sums(op, mojo, x, count))))
    margins = with_offset(mojo, x, _leaf_sums(op, mojo, x) + mojo.number("init_f"))
    if distribution == "multinomial" and count == 2:
        probabilities = op.Softmax(op.Concat(margins, -margins, axis=1))
    elif distribution in _BINOMIAL and count == 2:
        probabilities = both_classes(op, _linked(op, mojo, margins))
    elif count or distribution in (*_BINOMIAL, "multinomial"):
        raise UnsupportedError(f"its distribution {distribution} has no converter for a {mojo.category} model")
    else:
        return regressed(op, _linked(op, mojo, margins))
    return classified(op, mojo, balanced(op, mojo, probabilities))


@registry.converter("h2o.drf", takes="tables")
def random_forest(op: Builder, mojo: Mojo, x: Table) -> Answers:
    count = len(mojo.classes)
    if count > 2 or (count and mojo.flag("binomial_double_trees")):
        return classified(op, mojo, balanced(op, mojo, shares(op, _leaf_sums(op, mojo, x, count))))
    mean = _leaf_sums(op, mojo, x) / mojo.count("n_trees")
    if not count:
        return regressed(op, mean)
    # The trees give the share of the first class.
    return classified(op, mojo, balanced(op, mojo, op.Concat(mean, 1 - mean, axis=1)))


@registry.converter("h2o.isolationforest", takes="tables")
def isolation_forest(op: Builder, mojo: Mojo, x: Table) -> Answers:
    total = op.Squeeze(_leaf_sums(op, mojo, x), [1])
    shortest, longest = mojo.number("min_path_length"), mojo.number("max_path_length")
    scores = (longest - total) / (longest - shortest) if longest > shortest else op.full(op.Shape(total), 1, np.float64)
    label = None
    if mojo.flag("output_anomaly_flag"):
        lead = scores - mojo.number("default_threshold")
        op.doubt(abs(lead) <= 1e-12)
        label = (lead > 0).astype(np.int64)
    return Answers(label=label, scores=scores, mean_length=total / mojo.count("n_trees"))


@registry.converter("h2o.extendedisolationforest", takes="tables")
def extended_isolation_forest(op: Builder, mojo: Mojo, x: Table) -> Answers:
    normals: list[Array] = []
    count, width = mojo.count("ntrees"), len(mojo.features)
    trees = [_read(mojo, f"trees/t{place:02}.bin", read_oblique_tree, width, normals) for place in range(count)]
    usual_length = expected_depth(mojo.count("sample_size"))
    if not normals or not usual_length:
        raise UnsupportedError("none of its trees has a split")
    products = linear(op, features_of(mojo, x), np.transpose(normals), dtype=np.float64)
    mean_length = op.Squeeze(tree_sum(op, products, trees, dtype=np.float64), [1]) / count
    return Answers(scores=op.Exp(mean_length * (-np.log(2) / usual_length)), mean_length=mean_length)
