"""Column transformers, unions, voting, stacking, calibration and the wrappers for many classes or targets."""

from typing import Any

import numpy as np
from sklearn.preprocessing import FunctionTransformer

from onnxhub.plugins import Record
from onnxhub_sklearn.upgrades.rules import NoRuleError, renamed, rule, use_legacy_class


def _plain(key: Any) -> Any:
    """A selection of columns, as a list if it was a pandas Index."""
    if not isinstance(key, Record):
        return key
    if key.name != "_new_Index":
        raise NoRuleError(f"it selects columns with a {key.name}")
    content = key.args[1]
    if "data" in content:
        return content["data"].tolist()
    return list(range(content["start"], content["stop"], content["step"]))


def _positions(key: Any, names: list[Any], width: int) -> list[int]:
    """The columns that a selection picks."""
    if isinstance(key, slice):
        if isinstance(key.start, str) or isinstance(key.stop, str):
            # A slice of names includes its end.
            start = 0 if key.start is None else names.index(key.start)
            stop = width if key.stop is None else names.index(key.stop) + 1
            return list(range(start, stop))
        return list(range(width)[key])
    items = [] if key is None else np.ravel(np.asarray(key, object)).tolist()
    if items and isinstance(items[0], bool | np.bool_):
        return [position for position, chosen in enumerate(items) if chosen]
    return [names.index(item) if isinstance(item, str) else range(width)[item] for item in items]


def _selected_names(keys: list[Any]) -> list[str]:
    items = [item for key in keys for item in np.ravel(np.asarray(key, object)).tolist()]
    return list(dict.fromkeys(item for item in items if isinstance(item, str)))


@rule("ColumnTransformer", before="1.0", having="transformers_")
def columns_are_recorded_by_position(transformer: Record) -> None:
    state = transformer.state
    steps = [(name, step, _plain(key)) for name, step, key in state["transformers_"]]
    keys = [key for name, _, key in steps if name != "remainder"]
    recorded = state.get("_feature_names_in", state.get("_df_columns"))
    names = [] if recorded is None else list(_plain(recorded))
    if not names and _selected_names(keys):
        # The first releases of 0.20 and 0.21 did not record the frame's columns.
        if state["remainder"] != "drop" or len(_selected_names(keys)) < sum(map(np.size, keys)):
            raise NoRuleError("it does not record the columns of the frame that it was fitted on")
        names = _selected_names(keys)
        steps = steps[: len(keys)]
    width = len(names) or state.get("n_features_in_") or _width_from_selections(steps)
    if names and all(isinstance(name, str) for name in names):
        state["feature_names_in_"] = np.array(names, object)
    state["n_features_in_"] = width
    state["transformers_"] = steps
    state["_columns"] = keys
    state["_transformer_to_input_indices"] = {name: _positions(key, names, width) for name, _, key in steps}


def _width_from_selections(steps: list[tuple[str, Any, Any]]) -> int:
    """Every column is in some selection, as the remainder has those that no other step has."""
    width = 0
    for _, _, key in steps:
        items = [key.start or 0, (key.stop or 0) - 1] if isinstance(key, slice) else np.ravel(key).tolist()
        if items and isinstance(items[0], bool):
            return len(items)
        if min(items, default=0) < 0:
            raise NoRuleError("it counts columns from the end, and does not record how many there were")
        width = max(width, max(items, default=-1) + 1)
    return width


@rule("ColumnTransformer", before="1.4", having="transformers_")
def passthrough_is_a_fitted_step(transformer: Record) -> None:
    fitted = transformer.state.pop("_name_to_fitted_passthrough", {})
    identity = FunctionTransformer(accept_sparse=True, check_inverse=False)
    transformer.state["transformers_"] = [
        (name, fitted.get(name, identity) if step == "passthrough" else step, key)
        for name, step, key in transformer.state["transformers_"]
    ]


def _drop_for_none(members: list[tuple[str, Any]]) -> list[tuple[str, Any]]:
    return [(name, "drop" if member is None else member) for name, member in members]


@rule("FeatureUnion", before="0.24")
def none_no_longer_drops_a_transformer(union: Record) -> None:
    union.state["transformer_list"] = _drop_for_none(union.state["transformer_list"])


@rule("_BaseVoting", before="0.24")
def none_no_longer_drops_a_voter(voting: Record) -> None:
    voting.state["estimators"] = _drop_for_none(voting.state["estimators"])


renamed("StackingClassifier", before="1.2", _le="_label_encoder")
renamed("_CalibratedClassifier", before="0.24", calibrators_="calibrators", classes_="classes")
renamed("CalibratedClassifierCV _CalibratedClassifier", before="1.2", base_estimator="estimator")
renamed("RANSACRegressor", before="1.1", base_estimator="estimator")
renamed("SelfTrainingClassifier", before="1.6", base_estimator="estimator", base_estimator_="estimator_")
renamed("_BaseChain", before="1.7", base_estimator="estimator")


@rule("_CalibratedClassifier", before="1.10")
def probabilities_are_calibrated_as_logits(fold: Record) -> None:
    use_legacy_class(fold)


@rule("ClassifierChain", before="1.5", having="estimators_")
def a_chain_may_pass_on_probabilities(chain: Record) -> None:
    chain.state["chain_method_"] = "predict"


@rule("MultiOutputClassifier", before="0.22", having="estimators_")
def the_classes_of_all_targets_are_listed(wrapper: Record) -> None:
    wrapper.state["classes_"] = [member.state.get("classes_") for member in wrapper.state["estimators_"]]


@rule("OneVsOneClassifier", before="0.21", having="estimators_")
def pairwise_scores_are_scaled_row_by_row(wrapper: Record) -> None:
    use_legacy_class(wrapper)


@rule("OneVsOneClassifier", before="1.1", having="estimators_")
def two_classes_are_split_at_the_members_threshold(wrapper: Record) -> None:
    members = wrapper.state["estimators_"]
    has_scores = "coef_" in members[0].state or "support_" in members[0].state
    if len(members) == 1 and not has_scores:
        raise NoRuleError(f"it chose between two classes by the sign of a {members[0].name}'s probability")


@rule("OneVsRestClassifier", before="1.7", having="estimators_")
def probabilities_of_zero_stay_zero(wrapper: Record) -> None:
    if wrapper.state["label_binarizer_"].state["y_type_"] == "multiclass":
        wrapper.state["divides_by_zero"] = True
        use_legacy_class(wrapper)


@rule("OneVsRestClassifier", before="1.8", having="estimators_")
def a_tie_goes_to_the_first_class(wrapper: Record) -> None:
    if wrapper.state["label_binarizer_"].state["y_type_"] == "multiclass":
        use_legacy_class(wrapper)
