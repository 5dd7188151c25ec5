"""Running ONNX graphs so that a result depends on its input alone: one thread for each call, many calls at once."""

from pathlib import Path

import onnxruntime

_FATAL_ONLY = 4


def open_session(graph: bytes | Path) -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY
    # It would keep a memory plan for each input length, and nearly every length occurs.
    options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
