"""ONNX's text format, and what an ONNX model has besides its dataflow graph."""
