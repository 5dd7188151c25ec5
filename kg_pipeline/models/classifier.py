"""Running a BERT token classifier over a text of any length."""

import hashlib
import json
import re
from collections.abc import Callable

import numpy as np
from tokenizers import Tokenizer, normalizers
from tokenizers.implementations.bert_wordpiece import BertWordPieceTokenizer

from kg_pipeline.models.built import built
from kg_pipeline.models.depths import word_depths
from kg_pipeline.models.hub import ModelFiles
from kg_pipeline.models.runtime import open_session
from kg_pipeline.models.tags import Name, Tags
from kg_pipeline.schema.progress import Progress

GRAPH_VERSION = 2  # Raise it when bert.py changes what it builds.
# The default model accepts 512 tokens, but it was tuned on sentences, and misses names that far into a window.
LONGEST_WINDOW = 256
# The highest score of a lone word outside the vocabulary, whose type the model gives with far too much confidence.
UNFAMILIAR = 0.9
# An emoji makes the whole word that it touches unknown, and the tokenizer refuses half a surrogate pair.
UNREADABLE = re.compile("[\u2190-\u2bff\ud800-\udfff\ufe0f\U0001f000-\U0001faff]")


class TokenClassifier:
    def __init__(self, files: ModelFiles, graph: bytes, *, every_word: bool = False) -> None:
        """Unless `every_word`, words far from any capital are left out, and those nearer leave after a few layers."""
        self._tags = _tags(files)
        self._tokenizer = _tokenizer(files)
        self._session = open_session(graph)
        self._opening, self._closing = self._tokenizer.encode("").ids
        self._width = min(files.config["max_position_embeddings"], LONGEST_WINDOW) - 2
        self._layers = files.config["num_hidden_layers"]
        is_uncased = self._tokenizer.normalizer and self._tokenizer.normalizer.normalize_str("A") == "a"
        self._every_word = every_word or is_uncased
        # Files that do not belong together should fail now, and not in the middle of a run.
        highest_id = max(self._tokenizer.get_vocab().values())
        self._tags.names("a", [(0, 1)], self._classify(np.array([highest_id]), np.array([self._layers])))

    def names(self, text: str, is_ordinary: Callable[[str], bool] = lambda _: False) -> list[Name]:
        # One character for one, so that offsets hold.
        text = UNREADABLE.sub(" ", text).replace("’", "'")
        pieces = self._tokenizer.encode(text, add_special_tokens=False)
        firsts: list[int] = []
        spans: list[tuple[int, int]] = []
        previous = None
        for index, (word, (start, end)) in enumerate(zip(pieces.word_ids, pieces.offsets, strict=True)):
            if word == previous:
                spans[-1] = (spans[-1][0], end)
            else:
                firsts.append(index)
                spans.append((start, end))
            previous = word
        words = [text[start:end] for start, end in spans]
        depths = (
            np.full(len(words), self._layers) if self._every_word else word_depths(words, self._layers, is_ordinary)
        )
        if not depths.any():
            return []
        lengths = np.diff([*firsts, len(pieces.ids)])
        depths = np.repeat(depths, lengths)
        probabilities = np.tile(self._tags.outside, (len(depths), 1))
        probabilities[depths > 0] = self._in_windows(np.array(pieces.ids)[depths > 0], depths[depths > 0])
        unfamiliar = {span for span, length in zip(spans, lengths, strict=True) if length > 1}
        # Such models are trained on the first piece of each word only.
        return [
            name._replace(score=min(name.score, UNFAMILIAR)) if (name.start, name.end) in unfamiliar else name
            for name in self._tags.names(text, spans, probabilities[firsts])
        ]

    def _in_windows(self, ids: np.ndarray, depths: np.ndarray) -> np.ndarray:
        """Windows overlap, and a token near the edge of one takes its result from the next."""
        margin = self._width // 8
        kept = []
        for start in range(0, len(ids), self._width - 2 * margin):
            last = start + self._width >= len(ids)
            window = self._classify(ids[start : start + self._width], depths[start : start + self._width])
            kept.append(window[margin if start else 0 : None if last else self._width - margin])
            if last:
                break
        return np.concatenate(kept)

    def _classify(self, ids: np.ndarray, depths: np.ndarray) -> np.ndarray:
        # Never batched or padded: int8 scales span a whole input, so neighbours would change the result.
        ids, depths = np.r_[self._opening, ids, self._closing], np.r_[self._layers, depths, self._layers]
        order = np.argsort(-depths, kind="stable")
        alive = (depths > np.arange(self._layers)[:, None]).sum(axis=1)
        (found,) = self._session.run(None, {"ids": ids[order][None], "positions": order[None], "alive": alive})
        probabilities = np.tile(self._tags.outside, (len(ids), 1))
        probabilities[order[: alive[-1]]] = found[0]
        return probabilities[1:-1]


def load_classifier(model: str, progress: Progress) -> TokenClassifier:
    files = ModelFiles(model, progress)
    # Checked before the weights are downloaded.
    if (architecture := files.config.get("model_type", "bert")) != "bert":
        raise ValueError(f'it is a "{architecture}" model, not a BERT token classifier')
    _tags(files)
    weights = files.require("model.safetensors")

    def build() -> bytes:
        from kg_pipeline.models.bert import classifier_graph

        progress.note(f"Preparing {model} for the CPU. This happens once.")
        return classifier_graph(weights, files.config)

    stat = weights.stat()
    source = json.dumps([GRAPH_VERSION, str(weights.resolve()), stat.st_size, stat.st_mtime_ns, files.config])
    return TokenClassifier(files, built(f"names-{hashlib.sha256(source.encode()).hexdigest()[:16]}.bin", build))


def _tags(files: ModelFiles) -> Tags:
    labels = files.config.get("id2label")
    if not labels:
        raise ValueError("it is not a token classifier: its config.json has no labels")
    return Tags([labels[key] for key in sorted(labels, key=int)])


def _tokenizer(files: ModelFiles) -> Tokenizer:
    path = files.require("tokenizer.json", "vocab.txt")
    if path.suffix == ".json":
        tokenizer = Tokenizer.from_file(str(path))
    else:
        settings = files.settings("tokenizer_config.json")
        cased = "The" in path.read_text(encoding="utf-8").split("\n")
        lowercase = settings.get("do_lower_case", not cased)
        pieces = BertWordPieceTokenizer(str(path), lowercase=lowercase, strip_accents=settings.get("strip_accents"))
        tokenizer = Tokenizer.from_str(pieces.to_str())
    tokenizer.no_padding()
    tokenizer.no_truncation()
    if tokenizer.normalizer is not None:
        # Vocabularies hold "é" as one character, and some systems write it as two.
        tokenizer.normalizer = normalizers.Sequence([normalizers.NFC(), tokenizer.normalizer])
    return tokenizer
