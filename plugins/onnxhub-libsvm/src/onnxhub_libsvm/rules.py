"""What traced code is told when it calls libsvm."""

from typing import Any, NoReturn

from onnxhub import UnsupportedError
from onnxhub_libsvm.plugin import registry


@registry.rule("libsvm.svmutil.svm_predict")
def svm_predict(y: Any, x: Any, m: Any, options: str = "") -> NoReturn:
    raise UnsupportedError(
        "svm_predict is not traced: put the model at the end of a chain, as in `onnxhub convert scaler.pkl svm.model`"
    )
