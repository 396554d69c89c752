"""TensorFlow models for onnxhub."""
