"""TFLite files, translated into graphs of TensorFlow ops."""
