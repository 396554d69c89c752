"""Takes a finished ONNX file into service: scoring tables, and describing it for the code that serves it."""
