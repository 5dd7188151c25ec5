"""A BERT token classifier's safetensors as an ONNX graph, so that it runs without torch."""

from pathlib import Path
from typing import Any, cast

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper
from safetensors import safe_open

_FUSED = "com.microsoft"  # onnxruntime's own operators
_ACTIVATIONS = {
    "gelu": ("Gelu", _FUSED),
    "gelu_new": ("FastGelu", _FUSED),
    "gelu_pytorch_tanh": ("FastGelu", _FUSED),
    "relu": ("Relu", ""),
}
# AVX2 adds two 8-bit products in 16 bits, which overflows if weights use all of ±127.
_LARGEST_WEIGHT = 63


def classifier_graph(weights: Path, config: dict[str, Any], *, int8: bool = True) -> bytes:
    """A graph from `ids` of shape (1, tokens), with no padding, to `probabilities` of shape (1, tokens, labels).

    Layer n reads only the first `alive[n]` tokens. They may come in any order, since `positions` places them.
    """
    if config.get("hidden_act", "gelu") not in _ACTIVATIONS:
        raise ValueError(f'its activation "{config["hidden_act"]}" is not supported')
    if config.get("position_embedding_type", "absolute") != "absolute":
        raise ValueError("only absolute position embeddings are supported")
    graph = _Graph(weights, config, int8)
    hidden = graph.embeddings("ids", "positions")
    for layer in range(config["num_hidden_layers"]):
        hidden = graph.layer(graph.first(hidden, "alive", layer), f"bert.encoder.layer.{layer}")
    logits = graph.dense(hidden, "classifier", exact=True)
    graph.nodes.append(helper.make_node("Softmax", [logits], ["probabilities"], axis=-1))
    model = helper.make_model(
        helper.make_graph(
            graph.nodes,
            "token_classifier",
            [
                helper.make_tensor_value_info("ids", TensorProto.INT64, [1, "tokens"]),
                helper.make_tensor_value_info("positions", TensorProto.INT64, [1, "tokens"]),
                helper.make_tensor_value_info("alive", TensorProto.INT64, [config["num_hidden_layers"]]),
            ],
            [helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, [1, None, None])],
            graph.constants,
        ),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)],
        ir_version=8,
    )
    return bytes(model.SerializeToString())


class _Graph:
    """Collects nodes. Each method takes and returns the names of values in the graph."""

    def __init__(self, weights: Path, config: dict[str, Any], int8: bool) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._file = cast(Any, safe_open(weights, framework="numpy"))
        self._config = config
        self._int8 = int8
        stored = self._file.keys()
        # Checkpoints that began in TensorFlow keep its names for a norm's weights.
        self._keys = {key.replace(".gamma", ".weight").replace(".beta", ".bias"): key for key in stored}

    def embeddings(self, ids: str, places: str) -> str:
        words, positions, segments = (
            self._tensor(f"bert.embeddings.{kind}_embeddings.weight") for kind in ("word", "position", "token_type")
        )
        placed = self._node("Gather", self._constant(positions + segments[0]), places)
        return self._add_and_norm(self._node("Gather", self._constant(words), ids), placed, "bert.embeddings")

    def first(self, hidden: str, counts: str, layer: int) -> str:
        zero, one, index = (self._constant(np.array([number], np.int64)) for number in (0, 1, layer))
        return self._node("Slice", hidden, zero, self._node("Gather", counts, index), one)

    def layer(self, hidden: str, name: str) -> str:
        parts = [self.dense(hidden, f"{name}.attention.self.{part}") for part in ("query", "key", "value")]
        heard = self._node("MultiHeadAttention", *parts, domain=_FUSED, num_heads=self._config["num_attention_heads"])
        hidden = self._add_and_norm(
            self.dense(heard, f"{name}.attention.output.dense"), hidden, f"{name}.attention.output"
        )
        activation, domain = _ACTIVATIONS[self._config.get("hidden_act", "gelu")]
        wide = self._node(activation, self.dense(hidden, f"{name}.intermediate.dense"), domain=domain)
        return self._add_and_norm(self.dense(wide, f"{name}.output.dense"), hidden, f"{name}.output")

    def dense(self, value: str, name: str, *, exact: bool = False) -> str:
        weight, bias = self._tensor(f"{name}.weight").T, self._constant(self._tensor(f"{name}.bias"))
        if exact or not self._int8:
            return self._node("Add", self._node("MatMul", value, self._constant(weight)), bias)
        scale = np.maximum(np.abs(weight).max(axis=0) / _LARGEST_WEIGHT, np.finfo(np.float32).tiny)
        steps = self._constant(np.rint(weight / scale).astype(np.int8))
        return self._node("DynamicQuantizeMatMul", value, steps, self._constant(scale), "", bias, domain=_FUSED)

    def _add_and_norm(self, value: str, other: str, name: str) -> str:
        weight, bias = (self._constant(self._tensor(f"{name}.LayerNorm.{part}")) for part in ("weight", "bias"))
        epsilon = float(self._config.get("layer_norm_eps", 1e-12))
        return self._node("LayerNormalization", self._node("Add", value, other), weight, bias, epsilon=epsilon)

    def _tensor(self, key: str) -> np.ndarray:
        if key not in self._keys:
            raise ValueError(f'it is not a BERT token classifier: its weights have no "{key}"')
        return np.asarray(self._file.get_tensor(self._keys[key]), dtype=np.float32)

    def _constant(self, array: np.ndarray) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name
