"""A conversion from end to end. `conversion.py` calls the steps in this order:

1. `load.py` turns a path into a model object.
2. `frontend.py` has the plugins parse it and convert it to an opset 21 graph.
3. `compile.py` takes that through the stages that `stages.py` lists.
4. `onnxhub.verify.stages` compares the file with the source.
"""
