"""Rules that avoid the faults and limits of one runtime each. Importing a module adds its rules to the table."""

from onnxhub.opsets.workarounds import onnxruntime, openvino, tensorrt, windows_ml  # noqa: F401
