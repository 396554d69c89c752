"""ONNX files as a source.

`reader` turns a file into the records of `graph`, and `edges` cuts those as the user asks. `replay` builds each node
again at opset 21, by the `table` that `rules/` fills. `reference` runs the original, and `frontend` joins them all.
"""
