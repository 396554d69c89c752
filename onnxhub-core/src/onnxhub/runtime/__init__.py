"""Runs things: a graph in onnxruntime, and a source model in another process."""
