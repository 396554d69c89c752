"""A booster inside another framework's file, such as a stage of a Spark pipeline.

Plugins do not import each other, so the other one asks for the kind `xgboost_booster`, with the booster's bytes as
the source. Its inputs are the features and, optionally, a base margin `[N, 1]`. Its attributes are `missing` and
`iteration_range`, as XGBModel has them. Its answers are `predict` and `margin`, which is `[N, outputs]`.
"""

from dataclasses import replace

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Answers, Builder, Table
from onnxhub_xgboost import documents
from onnxhub_xgboost.converter import chosen_rounds, margin, prediction, reject_infinities
from onnxhub_xgboost.model import Model, missing_value, read_model
from onnxhub_xgboost.plugin import registry


@registry.converter("xgboost_booster", takes="tables")
def embedded_booster(op: Builder, content: bytes, x: Table, base_margin: Table | None = None) -> Answers:
    assert op.operator is not None
    if "iterations" in op.options.plugin:
        raise UnsupportedError("--iterations applies to a model on its own: in a pipeline it stops where that does")
    with documents.XGBOOST.reading("the booster"):
        model = read_model(documents.parse(content))
        missing = missing_value(op.operator.attributes.get("missing"))
        first, last = map(int, op.operator.attributes.get("iteration_range") or (0, 0))
    if model.weights is not None:
        reject_infinities(x, missing)
    elif last:
        model = _with_rounds(model, first, last)
    rounds = chosen_rounds(model, op.options, stops_early=True)

    if base_margin is None:
        margins = margin(op, model, x, rounds, missing)
    elif len(model.intercept) > 1:
        raise UnsupportedError(f"it has one base margin for {len(model.intercept)} outputs, which XGBoost rejects")
    else:
        from_zero = replace(model, objective="reg:squarederror", intercept=np.zeros(1, np.float32))
        margins = margin(op, from_zero, x, rounds, missing) + base_margin.matrix(np.float32)
    return Answers(predict=lambda: prediction(op, model, margins), margin=margins)


def _with_rounds(model: Model, first: int, last: int) -> Model:
    if not 0 <= first < last < len(model.rounds):
        raise UnsupportedError(f"its iteration_range is ({first}, {last}), and it has {len(model.rounds) - 1} rounds")
    start, end = model.rounds[first], model.rounds[last]
    rounds = [count - start for count in model.rounds[first : last + 1]]
    return replace(model, trees=model.trees[start:end], rounds=rounds, best_iteration=None)
