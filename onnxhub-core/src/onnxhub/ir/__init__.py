"""Both levels of the IR: the source's topology, and the builder of the ONNX graph."""

from onnxhub.ir.answers import ESTIMATOR_METHODS, Answers
from onnxhub.ir.builder import Builder
from onnxhub.ir.control import Step
from onnxhub.ir.tables import Sparse, Table
from onnxhub.ir.topology import Operator, Topology, Variable
from onnxhub.ir.types import STRING, Array, Dim, ShapeMismatchError, TableType, TensorType
from onnxhub.ir.values import Value

__all__ = [
    "ESTIMATOR_METHODS",
    "STRING",
    "Answers",
    "Array",
    "Builder",
    "Dim",
    "Operator",
    "ShapeMismatchError",
    "Sparse",
    "Step",
    "Table",
    "TableType",
    "TensorType",
    "Topology",
    "Value",
    "Variable",
]
