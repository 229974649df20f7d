"""The float model as ONNX and as TFLite."""
