"""Running ONNX graphs so that a result depends on its input alone: one thread for each call, many calls at once."""

from pathlib import Path

import numpy as np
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


def inputs_of(ids: np.ndarray, segments: np.ndarray, depths: np.ndarray, layers: int) -> dict[str, np.ndarray]:
    """For a graph of `bert`, in which each token has its own number of layers. `positions` orders the output's rows."""
    order = np.argsort(-depths, kind="stable")[None]
    alive = (depths > np.arange(layers)[:, None]).sum(axis=1)
    return {"ids": ids[order], "segments": segments[order], "positions": order, "alive": alive}
