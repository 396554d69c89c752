"""State through which scikit-learn's own code would reach beyond the model when it answers."""

from onnxhub import OnnxHubError
from onnxhub.plugins import Pickled, Record
from onnxhub_sklearn.upgrades.rules import library_bases

_CACHING = ("AgglomerativeClustering", "OPTICS", "Pipeline")
_CALLS_BY_NAME = {
    "BaseThresholdClassifier": "response_method",
    "_BaseChain": "chain_method_",
    "_BaseScorer": "_response_method",
    "_BaseStacking": "stack_method_",
}
"""The attribute in which a wrapper names the method that it calls on its estimator."""
_ANSWERS = (None, "auto", "decision_function", "drop", "predict", "predict_log_proba", "predict_proba")


def disarm(pickled: Pickled, cls: type, record: Record) -> None:
    """Turns off a cache on disk, and refuses a wrapper that would call anything but an answer of its estimator."""
    for base in library_bases(cls):
        if base not in _CACHING and base not in _CALLS_BY_NAME:
            continue
        if not isinstance(record.state, dict):
            raise OnnxHubError(f"{pickled.path} is damaged (a {record.name} has no attributes): copy or save it again")
        if base in _CACHING:
            record.state["memory"] = None
        methods = record.state.get(_CALLS_BY_NAME.get(base))
        if not isinstance(methods, list | tuple):
            methods = [methods]
        for method in methods:
            if method not in _ANSWERS:
                raise OnnxHubError(
                    f"{pickled.path} has a {record.name} call the method {method!r}, which no saved model does"
                )
