"""Inference engines: ONNX Runtime graphs and PyTorch."""
