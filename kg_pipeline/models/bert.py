"""A BERT model's weights as an ONNX graph, so that it runs without torch."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper, numpy_helper

_FUSED = "com.microsoft"  # onnxruntime's own operators
_ACTIVATIONS = {
    "gelu": ("Gelu", _FUSED),
    "gelu_new": ("FastGelu", _FUSED),
    "gelu_pytorch_tanh": ("FastGelu", _FUSED),
    "relu": ("Relu", ""),
}
# AVX2 adds two 8-bit products in 16 bits, which overflows if weights use all of ±127.
LARGEST_WEIGHT = 63
WORDS = "bert.embeddings.word_embeddings.weight"
"""Like any table of embeddings, it is floats, or else bytes with a `.scale` and a `.zero_point`."""


def graph_of(weights: Mapping[str, np.ndarray], config: dict[str, Any], *, classifies: bool = True) -> bytes:
    """A graph from `ids` and `segments` of shape (1, tokens), with no padding, to logits of shape (1, tokens, labels).

    Layer n reads only the first `alive[n]` tokens. They may come in any order, since `positions` places them.
    Unless it `classifies`, it gives the last layer's vectors in place of logits.
    """
    if config.get("hidden_act", "gelu") not in _ACTIVATIONS:
        raise ValueError(f'its activation "{config["hidden_act"]}" is not supported')
    if config.get("position_embedding_type", "absolute") != "absolute":
        raise ValueError("only absolute position embeddings are supported")
    graph = _Graph(weights, config)
    hidden = graph.embeddings("ids", "positions", "segments")
    for layer in range(config["num_hidden_layers"]):
        hidden = graph.layer(graph.first(hidden, "alive", layer), f"bert.encoder.layer.{layer}")
    output = graph.dense(hidden, "classifier", exact=True) if classifies else hidden
    model = helper.make_model(
        helper.make_graph(
            graph.nodes,
            "bert",
            [
                helper.make_tensor_value_info("ids", TensorProto.INT64, [1, "tokens"]),
                helper.make_tensor_value_info("positions", TensorProto.INT64, [1, "tokens"]),
                helper.make_tensor_value_info("segments", TensorProto.INT64, [1, "tokens"]),
                helper.make_tensor_value_info("alive", TensorProto.INT64, [config["num_hidden_layers"]]),
            ],
            [helper.make_tensor_value_info(output, TensorProto.FLOAT, [1, None, None])],
            graph.constants,
        ),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)],
        ir_version=8,
    )
    return bytes(model.SerializeToString())


def exported_weights(path: Path) -> dict[str, np.ndarray]:
    """Those of a quantised ONNX export, as `graph_of` takes them."""
    graph = onnx.load(path).graph
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    # An export leaves a layer's matrices nameless, but not the nodes that use them.
    users = {node.input[1]: node.name.split("/")[1:-1] for node in graph.node if node.op_type == "MatMulInteger"}
    weights = {f"bert.{name}": value for name, value in stored.items()}
    for name in (name for name in stored if name.endswith("_quantized")):
        stem = name.removesuffix("_quantized")
        steps, scale, zero = stored[name], stored[f"{stem}_scale"], stored[f"{stem}_zero_point"]
        if name in users:
            # A few are one step beyond our range. Rounding all of them anew would lose more.
            within = (steps - zero).clip(-LARGEST_WEIGHT, LARGEST_WEIGHT)
            weights[".".join(["bert", *users[name], "weight"])] = (within * scale).T
        else:
            weights |= {f"bert.{stem}": steps, f"bert.{stem}.scale": scale, f"bert.{stem}.zero_point": zero}
    return weights


class _Graph:
    """Collects nodes. Each method takes and returns the names of values in the graph."""

    def __init__(self, weights: Mapping[str, np.ndarray], config: dict[str, Any]) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._weights = weights
        self._config = config
        # Checkpoints that began in TensorFlow keep its names for a norm's weights.
        self._keys = {key.replace(".gamma", ".weight").replace(".beta", ".bias"): key for key in weights}

    def embeddings(self, ids: str, positions: str, segments: str) -> str:
        places = self._rows("bert.embeddings.position_embeddings.weight", positions)
        kinds = self._rows("bert.embeddings.token_type_embeddings.weight", segments)
        return self._add_and_norm(self._rows(WORDS, ids), self._node("Add", places, kinds), "bert.embeddings")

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
        scale = np.maximum(np.abs(weight).max(axis=0) / LARGEST_WEIGHT, np.finfo(np.float32).tiny)
        steps = self._constant(np.rint(weight / scale).astype(np.int8))
        return self._node("DynamicQuantizeMatMul", value, steps, self._constant(scale), "", bias, domain=_FUSED)

    def _rows(self, key: str, indices: str) -> str:
        if f"{key}.zero_point" not in self._weights:
            return self._node("Gather", self._constant(self._tensor(key)), indices)
        # As floats, a whole vocabulary would be most of the graph, and of the time to load it.
        steps, scale, zero = (self._constant(self._weights[key + part]) for part in ("", ".scale", ".zero_point"))
        rows, zero = (
            self._node("Cast", one, to=TensorProto.FLOAT) for one in (self._node("Gather", steps, indices), zero)
        )
        return self._node("Mul", self._node("Sub", rows, zero), scale)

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
