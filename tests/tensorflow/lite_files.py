"""Builds TFLite files op by op, with LiteRT's own schema, for what TensorFlow's converter does not write."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from flatbuffers import flexbuffers


class LiteFile:
    def __init__(self):
        self.graph = schema.SubGraphT()
        self.graph.tensors, self.graph.operators, self.graph.inputs = [], [], []
        self.model = schema.ModelT()
        self.model.version, self.model.subgraphs = 3, [self.graph]
        self.model.operatorCodes, self.model.buffers = [], [schema.BufferT()]

    def tensor(self, shape, dtype="float32", *, scale=None, zero_point=0, axis=0, is_state=False):
        tensor = schema.TensorT()
        tensor.name, tensor.shape, tensor.isVariable = f"t{len(self.graph.tensors)}", list(shape), is_state
        tensor.type = getattr(schema.TensorType, dtype.upper())
        if scale is not None:
            tensor.quantization = schema.QuantizationParametersT()
            scales = np.atleast_1d(scale).tolist()
            tensor.quantization.scale, tensor.quantization.zeroPoint = scales, [zero_point] * len(scales)
            tensor.quantization.quantizedDimension = axis
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def input(self, *description, **quantisation):
        self.graph.inputs.append(self.tensor(*description, **quantisation))
        return self.graph.inputs[-1]

    def constant(self, array, shape=None, dtype=None, **quantisation):
        index = self.tensor(shape or array.shape, dtype or array.dtype.name, **quantisation)
        self.graph.tensors[index].buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT())
        self.model.buffers[-1].data = np.frombuffer(array.tobytes(), np.uint8)
        return index

    def op(self, name, inputs, outputs, table=None, **options):
        """`table` names a builtin op's options. The last op's outputs are the model's."""
        code, operator = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        operator.opcodeIndex, operator.inputs, operator.outputs = len(self.model.operatorCodes), inputs, outputs
        if table:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, table)
            operator.builtinOptions = getattr(schema, f"{table}T")()
            vars(operator.builtinOptions).update(options)
        elif code.builtinCode == schema.BuiltinOperator.CUSTOM:
            code.customCode, operator.customOptions = name, list(flexbuffers.Dumps(options))
        self.model.operatorCodes.append(code)
        self.graph.operators.append(operator)
        self.graph.outputs = outputs
        return self

    def save(self, folder):
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        (folder / "model.tflite").write_bytes(builder.Output())
        return folder / "model.tflite"


def interpreted(path, *arrays):
    """LiteRT's answers."""
    interpreter = Interpreter(str(path), experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES)
    interpreter.allocate_tensors()
    for port, array in zip(interpreter.get_input_details(), arrays, strict=True):
        interpreter.set_tensor(port["index"], array)
    interpreter.invoke()
    return [interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()]
