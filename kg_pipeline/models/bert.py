"""A BERT token classifier's weights as an ONNX graph, so that it runs without torch."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

_FUSED = "com.microsoft"  # onnxruntime's own operators
_ACTIVATIONS = {
    "gelu": ("Gelu", _FUSED),
    "gelu_new": ("FastGelu", _FUSED),
    "gelu_pytorch_tanh": ("FastGelu", _FUSED),
    "relu": ("Relu", ""),
}
# AVX2 adds two 8-bit products in 16 bits, which overflows if weights use all of ±127.
_LARGEST_WEIGHT = 63


def classifier_graph(weights: Mapping[str, np.ndarray], config: dict[str, Any]) -> bytes:
    """A graph from `ids` and `segments` of shape (1, tokens), with no padding, to logits of shape (1, tokens, labels).

    Layer n reads only the first `alive[n]` tokens. They may come in any order, since `positions` places them.
    """
    if config.get("hidden_act", "gelu") not in _ACTIVATIONS:
        raise ValueError(f'its activation "{config["hidden_act"]}" is not supported')
    if config.get("position_embedding_type", "absolute") != "absolute":
        raise ValueError("only absolute position embeddings are supported")
    graph = _Graph(weights, config)
    hidden = graph.embeddings("ids", "positions", "segments")
    for layer in range(config["num_hidden_layers"]):
        hidden = graph.layer(graph.first(hidden, "alive", layer), f"bert.encoder.layer.{layer}")
    logits = graph.dense(hidden, "classifier", exact=True)
    model = helper.make_model(
        helper.make_graph(
            graph.nodes,
            "token_classifier",
            [
                helper.make_tensor_value_info("ids", TensorProto.INT64, [1, "tokens"]),
                helper.make_tensor_value_info("positions", TensorProto.INT64, [1, "tokens"]),
                helper.make_tensor_value_info("segments", TensorProto.INT64, [1, "tokens"]),
                helper.make_tensor_value_info("alive", TensorProto.INT64, [config["num_hidden_layers"]]),
            ],
            [helper.make_tensor_value_info(logits, TensorProto.FLOAT, [1, None, None])],
            graph.constants,
        ),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)],
        ir_version=8,
    )
    return bytes(model.SerializeToString())


class _Graph:
    """Collects nodes. Each method takes and returns the names of values in the graph."""

    def __init__(self, weights: Mapping[str, np.ndarray], config: dict[str, Any]) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._weights = weights
        self._config = config
        # Checkpoints that began in TensorFlow keep its names for a norm's weights.
        self._keys = {key.replace(".gamma", ".weight").replace(".beta", ".bias"): key for key in weights}

    def embeddings(self, *inputs: str) -> str:
        words, positions, segments = (
            self._node("Gather", self._constant(self._tensor(f"bert.embeddings.{kind}_embeddings.weight")), indices)
            for kind, indices in zip(("word", "position", "token_type"), inputs, strict=True)
        )
        return self._add_and_norm(words, self._node("Add", positions, segments), "bert.embeddings")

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
        if exact:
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
        return np.asarray(self._weights[self._keys[key]], dtype=np.float32)

    def _constant(self, array: np.ndarray) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name
