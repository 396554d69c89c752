"""Plants single faults in converted trees, and counts those that verification catches with no sample.

In the second table the fault is in the bit-sliced form alone, so that only a large batch meets it.

Run it with `python -m benchmarks.planted_faults [FAULTS OF EACH KIND]`.
"""

import dataclasses
import sys
import warnings
from unittest import mock

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

from onnxhub.ir import schemas
from onnxhub.ir.ensembles import MEMBER, Ensemble
from onnxhub.opsets.plan import make_plan
from onnxhub.options import Options
from onnxhub.passes.forests import choice, costs
from onnxhub.pipeline.compile import compile_graph
from onnxhub.pipeline.frontend import run_frontend
from onnxhub.pipeline.load import load_model
from onnxhub.verify.forest import Forest
from onnxhub.verify.source_check import SourceCheck
from onnxhub.verify.stages import verify_compiled

CATEGORIES = 12


def fitted_models():
    """Each with whether it takes NaN. The numbers are standard normal, and a tenth of them is missing."""
    random = np.random.default_rng(0)
    numbers = random.normal(size=(500, 8))
    kind = random.integers(0, CATEGORIES, 500)
    y = np.sin(2 * numbers).sum(axis=1) + random.normal(size=CATEGORIES)[kind] + random.normal(0, 0.3, 500)
    gaps = np.where(random.random(numbers.shape) < 0.1, np.nan, numbers)
    frame = pd.DataFrame(gaps).add_prefix("x").assign(kind=pd.Categorical([f"k{code:02}" for code in kind]))
    light = LGBMRegressor(min_child_samples=5, min_data_per_group=5, verbose=-1)
    yield "a tree", DecisionTreeRegressor(random_state=0).fit(gaps, y), True
    yield "a forest of 100", RandomForestRegressor(100, random_state=0).fit(gaps, y), True
    yield "gradient boosting", GradientBoostingRegressor(max_depth=5, random_state=0).fit(numbers, y), False
    yield "histogram boosting", HistGradientBoostingRegressor().fit(frame, y), True
    yield "XGBoost", XGBRegressor(enable_categorical=True, learning_rate=0.1).fit(frame, y), True
    yield "LightGBM", light.fit(frame, y), True


def ancestors(trees, split):
    """The splits above this one that test the same feature, each with whether the path takes its yes side."""
    child = split
    while child not in trees.roots:
        parent = int(np.flatnonzero((trees.yes == child) | (trees.no == child))[0])
        if trees.feature[parent] == trees.feature[split]:
            yield parent, trees.yes[parent] == child
        child = parent


def with_new_leaves(trees, splits, change):
    """Leaves that hold the same are stored once, so each changed one gets an entry of its own."""
    splits = splits[trees.yes[splits] < 0]
    old = ~trees.yes[splits]
    yes = trees.yes.copy()
    yes[splits] = ~(len(trees.weight) + np.arange(len(splits)))
    weight = np.append(trees.weight, change(trees.weight[old])).astype(trees.weight.dtype)
    return dataclasses.replace(trees, yes=yes, weight=weight, target=np.append(trees.target, trees.target[old]))


def leaf(trees, random):
    split = random.choice(np.flatnonzero(trees.yes < 0), 1)
    return with_new_leaves(trees, split, lambda weight: weight + trees.weight.std() / 10)


def weight(trees, random):
    tree = random.integers(len(trees.roots))
    splits = np.arange(trees.roots[tree], np.append(trees.roots, len(trees.mode))[tree + 1])
    return with_new_leaves(trees, splits, lambda weight: weight * 1.1)


def threshold(trees, random):
    moved = trees.threshold.copy()
    on_numbers = (trees.mode != MEMBER) & (np.abs(moved) < 10) & (trees.yes != trees.no)
    moved[random.choice(np.flatnonzero(on_numbers))] += random.choice([-0.01, 0.01])
    return dataclasses.replace(trees, threshold=moved)


def missing_side(trees, random):
    """At a split that NaN can reach. Anywhere else the change is no fault."""
    for split in random.permutation(np.flatnonzero(trees.yes != trees.no)):
        if all(trees.missing_yes[above] == side for above, side in ancestors(trees, split)):
            flipped = trees.missing_yes.copy()
            flipped[split] ^= True
            return dataclasses.replace(trees, missing_yes=flipped)
    raise ValueError("no tree has a split")


def category_code(trees, random):
    """One of the categories that reach a split changes sides."""
    split = random.choice([split for split in trees.sets if trees.yes[split] != trees.no[split]])
    codes = np.arange(CATEGORIES)
    for above, side in ancestors(trees, split):
        codes = codes[np.isin(codes, trees.sets[above]) == side]
    members = np.setxor1d(trees.sets[split], [random.choice(codes)])
    return dataclasses.replace(trees, sets={**trees.sets, split: members})


def is_caught(model, fault, random):
    options = Options()
    plan = make_plan(options)
    source = run_frontend(load_model(model, None, options), options, plan.opset)
    nodes = list(Forest.of(source.graph).ensembles)
    node = nodes[random.integers(len(nodes))]
    faulty = fault(Ensemble.read(schemas.attributes_of(node)), random)
    signature = schemas.written_signature(node.op_type, node.domain)
    node.attributes.clear()
    for attribute in schemas.make_attributes(signature, schemas.coerce_attributes(signature, faulty.attributes())):
        node.attributes[attribute.name] = attribute
    return differs(source, plan)


def is_caught_in_batches(model, fault, random):
    options = Options(optimize_for="batches")
    plan = make_plan(options)
    source = run_frontend(load_model(model, None, options), options, plan.opset)
    sliced_sum = choice.sliced_sum

    def faulty_sum(words, forest, slicing):
        faulty = dataclasses.replace(forest, trees=fault(forest.trees, random))
        return sliced_sum(words, faulty, next(s for s in choice.slicings(faulty, None) if s.method is slicing.method))

    with (
        mock.patch.object(choice, "sliced_sum", side_effect=faulty_sum) as planted,
        mock.patch.object(costs, "switch_rows", return_value=200),
    ):
        caught = differs(source, plan)
    planted.assert_called_once()
    return caught


def differs(source, plan):
    compiled = compile_graph(source, plan)
    return verify_compiled(compiled, SourceCheck(source, diagnose=False), compiled.export.proto).status == "different"


def main(count=20):
    warnings.simplefilter("ignore")
    models = list(fitted_models())
    print_table(models, is_caught, count)
    print()
    print_table(models[2:], is_caught_in_batches, count)


def print_table(models, is_caught, count):
    faults = [leaf, threshold, missing_side, weight, category_code]
    print("| Model |", " | ".join(fault.__name__.replace("_", " ").capitalize() for fault in faults), "| Caught |")
    print("|---|" + "--:|" * (len(faults) + 1))
    for title, model, takes_nan in models:
        random = np.random.default_rng(0)
        has_categories = hasattr(model, "feature_names_in_")
        absent = [missing_side] * (not takes_nan) + [category_code] * (not has_categories)
        caught = {f: sum(is_caught(model, f, random) for _ in range(count)) for f in faults if f not in absent}
        cells = [str(caught.get(fault, "")) for fault in faults]
        print(f"| {title} |", " | ".join(cells), f"| {sum(caught.values())} of {count * len(caught)} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
