"""Rules that avoid the faults and limits of one runtime each. Importing a module adds its rules to the table."""

from onnxhub.opsets.workarounds import onnxruntime, openvino, openvino_nan, tensorrt, windows_ml  # noqa: F401
