"""MiniLM in torch: starting from the hub's weights, fitting it, and saving it as the package reads it."""

import json
import random
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol, TypeVar

import safetensors.numpy
import safetensors.torch
import torch
from huggingface_hub import hf_hub_download
from torch import Tensor, nn
from torch.nn import functional

from kg_pipeline.models import bert, trained
from kg_pipeline.schema.reports import Progress

START = ("sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41")
WIDTH, HEADS, LAYERS = 384, 12, 6
IGNORED = -100


class Example(Protocol):
    ids: list[int]
    segments: list[int]


AnExample = TypeVar("AnExample", bound=Example)


class Encoder(nn.Module):
    """From token ids to `outputs` logits for each token."""

    def __init__(self, outputs: int, window: int, segments: int) -> None:
        super().__init__()
        start = safetensors.torch.load_file(hf_hub_download(START[0], "model.safetensors", revision=START[1]))
        weights = {f"bert.{key}": value for key, value in start.items() if key.startswith(("encoder", "embeddings.L"))}
        weights["bert.embeddings.position_embeddings.weight"] = start["embeddings.position_embeddings.weight"][:window]
        segment = start["embeddings.token_type_embeddings.weight"][0]
        weights["bert.embeddings.token_type_embeddings.weight"] = segment.repeat(segments, 1)
        weights["classifier.weight"] = torch.randn(outputs, WIDTH) * 0.02
        weights["classifier.bias"] = torch.zeros(outputs)
        self.weights = {key: nn.Parameter(value.clone()) for key, value in weights.items()}
        self.listed = nn.ParameterList(self.weights.values())
        base = bert.exported_weights(trained.base_export(Progress()))
        steps, zero, scale = (base[bert.WORDS + part].astype("float32") for part in ("", ".zero_point", ".scale"))
        self.words = torch.from_numpy((steps - zero) * scale)
        self.window = window

    def forward(self, batch: Sequence[Example]) -> Tensor:
        ids = padded((one.ids for one in batch), 0)
        hidden = self.words[ids] + self.weights["bert.embeddings.position_embeddings.weight"][: ids.shape[1]]
        segments = padded((one.segments for one in batch), 0)
        hidden = hidden + functional.embedding(segments, self.weights["bert.embeddings.token_type_embeddings.weight"])
        hidden = self._dropped(self._norm(hidden, "bert.embeddings"))
        visible = (ids != 0)[:, None, None, :]
        for layer in range(LAYERS):
            name = f"bert.encoder.layer.{layer}"
            parts = (self._dense(hidden, f"{name}.attention.self.{part}") for part in ("query", "key", "value"))
            heads = (part.unflatten(-1, (HEADS, -1)).transpose(1, 2) for part in parts)
            heard = functional.scaled_dot_product_attention(*heads, attn_mask=visible).transpose(1, 2).flatten(2)
            heard = self._dropped(self._dense(heard, f"{name}.attention.output.dense"))
            hidden = self._norm(hidden + heard, f"{name}.attention.output")
            wide = functional.gelu(self._dense(hidden, f"{name}.intermediate.dense"))
            hidden = self._norm(hidden + self._dropped(self._dense(wide, f"{name}.output.dense")), f"{name}.output")
        return self._dense(hidden, "classifier")

    def _dense(self, value: Tensor, name: str) -> Tensor:
        return functional.linear(value, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])

    def _norm(self, value: Tensor, name: str) -> Tensor:
        weight, bias = (self.weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return functional.layer_norm(value, (WIDTH,), weight, bias, 1e-12)

    def _dropped(self, value: Tensor) -> Tensor:
        # torch's own dropout draws its mask several times more slowly on a CPU.
        return value * ((torch.rand_like(value) > 0.1) / 0.9) if self.training else value

    def save(self, name: str, config: dict[str, Any]) -> None:
        stored = {}
        for key, parameter in self.weights.items():
            value = parameter.detach()
            if key.startswith("bert.encoder") and value.ndim == 2:
                scale = value.abs().amax(dim=1, keepdim=True) / bert.LARGEST_WEIGHT
                stored[f"{key}.scale"], value = scale.numpy(), (value / scale).round().to(torch.int8)
            stored[key] = value.numpy()
        safetensors.numpy.save_file(stored, trained.FOLDER / f"{name}.safetensors")
        shape = {"num_hidden_layers": LAYERS, "num_attention_heads": HEADS, "max_position_embeddings": self.window}
        config = shape | config
        (trained.FOLDER / f"{name}.json").write_text(json.dumps(config, indent=1) + "\n")


def padded(rows: Iterable[Sequence[int]], filler: int) -> Tensor:
    return nn.utils.rnn.pad_sequence([torch.tensor(row) for row in rows], batch_first=True, padding_value=filler)


def batches(examples: Sequence[AnExample], tokens: int) -> list[list[AnExample]]:
    """Of like lengths, so that little is padding."""
    made: list[list[AnExample]] = [[]]
    for example in sorted(examples, key=lambda one: len(one.ids) + random.uniform(0, 8)):
        if made[-1] and (len(made[-1]) + 1) * len(example.ids) > tokens:
            made.append([])
        made[-1].append(example)
    random.shuffle(made)
    return made


def fit(
    model: Encoder,
    epochs: Sequence[Sequence[AnExample]],
    loss_of: Callable[[Tensor, list[AnExample]], Tensor],
    rate: float,
    tokens: int,
) -> None:
    """The rate rises for a twentieth of the steps, and then falls to nothing."""
    steps = [batch for epoch in epochs for batch in batches(epoch, tokens)]
    new = [value for key, value in model.weights.items() if "classifier" in key or "token_type" in key]
    old = [value for value in model.weights.values() if all(value is not other for other in new)]
    optimiser = torch.optim.AdamW([{"params": old}, {"params": new, "lr": 8 * rate}], lr=rate, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min(20 * (step + 1) / len(steps), 1 - step / len(steps))
    )
    model.train()
    began, recent = time.monotonic(), 0.0
    for step, batch in enumerate(steps, 1):
        loss = loss_of(model(batch), batch)
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
        recent += loss.item()
        if step % 100 == 0:
            print(f"step {step} of {len(steps)}: loss {recent / 100:.3f}, {time.monotonic() - began:.0f} s", flush=True)
            recent = 0.0
    model.eval()
