"""Graphs: from torch to ONNX, then to FP16 and INT8, each compared with the one before."""
