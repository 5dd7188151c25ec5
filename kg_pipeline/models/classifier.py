"""Running a BERT token classifier over a text of any length."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Callable, Container, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
from tokenizers import Tokenizer, normalizers
from tokenizers.implementations.bert_wordpiece import BertWordPieceTokenizer

from kg_pipeline.models import bert, trained
from kg_pipeline.models.hub import ModelFiles, built
from kg_pipeline.models.loading import NAMES, loader
from kg_pipeline.models.runtime import inputs_of, open_session
from kg_pipeline.schema.reports import Progress

# The share of the layers for a word that may be in a name, then for its neighbours by their distance from it.
_REACH = (1.0, 1.0, 0.5, 0.25)
# A vocabulary is roughly in order of frequency.
_FREQUENT = 3000
_OPENS_SENTENCE = frozenset('.!?;:"“(')
_JOINS = re.compile(r"of|the|and|for|de|la|van|von|der|s|\d+|[-.&'/]")

_TYPES = {
    "PER": "person",
    "PERSON": "person",
    "ORG": "organization",
    "ORGANIZATION": "organization",
    "ORGANISATION": "organization",
    "LOC": "location",
    "LOCATION": "location",
    "GPE": "location",
    "FAC": "location",
}
_NOT_NAMES = {"O", "DATE", "TIME", "MONEY", "PERCENT", "QUANTITY", "CARDINAL", "ORDINAL"}
_LABEL = re.compile(r"(?:([BIELSU])[-_])?(.*)")
_INITIALS = re.compile(r"\w(?:[.-] ?\w)*")
_SUFFIX = re.compile(r"(?:\+\+|#)(?!\w)")  # C++, F#
_CLITICS = {"s", "d", "m", "t", "ll", "re", "ve"}

# A model may accept 512 tokens, but one that was tuned on sentences misses names that far into a window.
_LONGEST_WINDOW = 256
# The highest score of a lone word outside the vocabulary, whose type the model gives with far too much confidence.
_UNFAMILIAR = 0.9


def word_depths(
    words: Sequence[str], layers: int, is_ordinary: Callable[[str], bool], rare: Container[int] = ()
) -> np.ndarray:
    """How many layers each word goes through. Most words are far from any name, and need few or none.

    `is_ordinary` says whether a word that opens a sentence has its capital for that reason alone. The words
    at the places `rare` may be names in any case.
    """
    anchors = [n for n in range(len(words)) if n in rare or _may_be_name(words, n, is_ordinary)]
    shares = np.zeros(len(words) + 2 * len(_REACH))
    at = np.array(anchors, dtype=int) + len(_REACH)
    for distance in reversed(range(len(_REACH))):
        shares[at - distance] = shares[at + distance] = _REACH[distance]
    shares = shares[len(_REACH) : -len(_REACH)]
    for left, right in pairwise(anchors):
        if right - left <= 4 and all(_JOINS.fullmatch(word) for word in words[left + 1 : right]):
            shares[left:right] = 1
    return np.ceil(shares * layers).astype(np.int64)


def _may_be_name(words: Sequence[str], n: int, is_ordinary: Callable[[str], bool]) -> bool:
    word = words[n]
    # A script without capitals is neither upper nor lower case, and any word of it may be a name.
    if word.islower() or word == "I" or not any(map(str.isalpha, word)):
        return False
    return not (word.istitle() and (n == 0 or words[n - 1] in _OPENS_SENTENCE) and is_ordinary(word))


class Name(NamedTuple):
    """A span in code points; `score` is the mean probability of its type over its words."""

    start: int
    end: int
    type: str
    score: float


class _Word(NamedTuple):
    start: int
    end: int
    kind: int
    begins: bool
    odds: list[float]


class _Tags:
    """A model's labels, in the IO, BIO, BIOES or BILOU scheme. A kind is a label without its prefix."""

    def __init__(self, labels: Sequence[str]) -> None:
        parts = [match.groups() for label in labels if (match := _LABEL.match(label.upper()))]
        kinds = sorted({kind for _, kind in parts})
        if "O" not in kinds:
            raise ValueError('it is not a model of names: it has no label "O" for other words')
        self._types = [None if kind in _NOT_NAMES else _TYPES.get(kind, "other") for kind in kinds]
        self._of_kind = np.array([[kind == other for other in kinds] for _, kind in parts])
        self.outside = self._of_kind[:, kinds.index("O")].astype(np.float32)
        """The probabilities of a word that is surely in no name."""
        self._opening = self._of_kind & np.array([[prefix in ("B", "S", "U")] for prefix, _ in parts])

    def names(self, text: str, spans: Sequence[tuple[int, int]], probabilities: np.ndarray) -> list[Name]:
        """The names among the words at `spans`, given a row of label probabilities for each."""
        odds = (probabilities[:, :, None] * self._of_kind).sum(axis=1)
        begins = 2 * (probabilities[:, :, None] * self._opening).sum(axis=1) > odds
        words = [
            _Word(start, end, kind, bool(opens[kind]), row)
            for (start, end), kind, opens, row in zip(
                spans, odds.argmax(axis=1).tolist(), begins, odds.tolist(), strict=True
            )
        ]
        runs = self._runs(text, self._compounds(text, words))
        return [name for run in runs if (name := self._name(text, run))]

    def _compounds(self, text: str, words: list[_Word]) -> list[_Word]:
        """Join what the tokenizer split at an apostrophe, a hyphen or an initial's full stop."""
        joined: list[_Word] = []
        for word in words:
            if len(joined) > 1 and self._is_compound(text, joined[-2], word):
                first = joined[-2]
                tagged = max(first, word, key=lambda part: part.odds[part.kind] if self._types[part.kind] else 0)
                begins = first.begins if self._types[first.kind] else word.begins
                joined[-2:] = [_Word(first.start, word.end, tagged.kind, begins, tagged.odds)]
            else:
                joined.append(word)
        return joined

    def _is_compound(self, text: str, first: _Word, second: _Word) -> bool:
        if (between := text[first.end : second.start]) not in (".", ". ", "'", "-"):
            return False
        left, right = text[first.start : first.end], text[second.start : second.end]
        if not (left[:1].isalpha() and right[:1].isalpha()):
            return False
        people = [self._types[word.kind] == "person" for word in (first, second)]
        if between in (".", ". "):
            return all(people) and _INITIALS.fullmatch(left) is not None and left.isupper()
        if between == "'":
            return right.lower() not in _CLITICS
        # Only for people: "London-Paris" is two names, and "Oslo-based" is one and a suffix.
        return any(people) and left[0].isupper() and right[0].isupper()

    def _runs(self, text: str, words: list[_Word]) -> Iterator[list[_Word]]:
        run: list[_Word] = []
        for word in words:
            # The model sees no white space, so it cannot know that a paragraph has ended.
            if run and (word.kind != run[-1].kind or word.begins or text.count("\n", run[-1].end, word.start) > 1):
                yield run
                run = []
            if self._types[word.kind]:
                run.append(word)
        if run:
            yield run

    def _name(self, text: str, run: list[_Word]) -> Name | None:
        type_ = self._types[run[0].kind]
        written = [text[word.start : word.end] for word in run]
        if type_ == "person" and written[-2:] == ["'", "s"]:
            written = written[:-2]
        solid = [index for index, word in enumerate(written) if any(map(str.isalnum, word))]
        if type_ is None or not solid:
            return None
        first, last = solid[0], solid[-1]
        # Punctuation is trimmed, but for what belongs to the name, as in "U.S." and "Acme (UK)".
        for mark in written[last + 1 :]:
            inside = text[run[first].start : run[last].end]
            abbreviated = mark == "." and len(written[last]) == 1
            if not (abbreviated or (mark == ")" and "(" in inside)):
                break
            last += 1
        run = run[first : last + 1]
        end = run[-1].end
        while end < len(text) and unicodedata.category(text[end]).startswith("M"):
            end += 1
        if suffix := _SUFFIX.match(text, end):
            end = suffix.end()
        return Name(run[0].start, end, type_, min(1.0, sum(word.odds[word.kind] for word in run) / len(run)))


class TokenClassifier:
    def __init__(self, config: dict[str, Any], tokenizer: Tokenizer, graph: bytes) -> None:
        """A cased model leaves out words far from any capital, and those nearer leave after a few layers."""
        self._tags = _tags(config)
        self._tokenizer = tokenizer
        self._takes_casings = config.get("segments") == "casings"
        self._session = open_session(graph)
        self._opening, self._closing = self._tokenizer.encode("").ids
        self._width = min(config["max_position_embeddings"], _LONGEST_WINDOW) - 2
        self._layers = config["num_hidden_layers"]
        self._is_uncased = tokenizer.normalizer and tokenizer.normalizer.normalize_str("A") == "a"
        # Files that do not belong together should fail now, and not in the middle of a run.
        highest_id = max(self._tokenizer.get_vocab().values())
        self._tags.names("a", [(0, 1)], self._classify(np.array([[highest_id, 0, self._layers]])))

    def names(
        self, text: str, is_ordinary: Callable[[str], bool] = lambda _: False, *, skim: bool = False
    ) -> list[Name]:
        """The names in the text, in order and not overlapping. Uses one core; call it from many threads.

        `is_ordinary` tells words that are capitalised only for opening a sentence, around which nothing need be read.
        With `skim`, an uncased model too reads only around capitals and rare words.
        """
        text = trained.legible(text)
        pieces = self._tokenizer.encode(text, add_special_tokens=False)
        ids = pieces.ids  # A new list at each use.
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
        lengths = np.diff([*firsts, len(ids)])
        if self._is_uncased and not skim:
            depths = np.full(len(words), self._layers)
        else:
            odd = (n for n, first in enumerate(firsts) if lengths[n] > 1 or ids[first] > _FREQUENT)
            rare = {n for n in odd if words[n].isalpha() and not is_ordinary(words[n])} if self._is_uncased else ()
            depths = word_depths(words, self._layers, is_ordinary, rare)
        if not depths.any():
            return []
        segments = trained.casings(words) if self._takes_casings else [0] * len(words)
        depths = np.repeat(depths, lengths)
        tokens = np.column_stack([ids, np.repeat(segments, lengths), depths])
        probabilities = np.tile(self._tags.outside, (len(depths), 1))
        probabilities[depths > 0] = self._in_windows(tokens[depths > 0])
        unfamiliar = {span for span, length in zip(spans, lengths, strict=True) if length > 1}
        # Such models are trained on the first piece of each word only.
        return [
            name._replace(score=min(name.score, _UNFAMILIAR)) if (name.start, name.end) in unfamiliar else name
            for name in self._tags.names(text, spans, probabilities[firsts])
        ]

    def _in_windows(self, tokens: np.ndarray) -> np.ndarray:
        """Windows overlap, and a token near the edge of one takes its result from the next."""
        margin = self._width // 16
        kept = []
        for start in range(0, len(tokens), self._width - 2 * margin):
            last = start + self._width >= len(tokens)
            window = self._classify(tokens[start : start + self._width])
            kept.append(window[margin if start else 0 : None if last else self._width - margin])
            if last:
                break
        return np.concatenate(kept)

    def _classify(self, tokens: np.ndarray) -> np.ndarray:
        """A token is a row of its id, its segment and its depth."""
        # Never batched or padded: int8 scales span a whole input, so neighbours would change the result.
        ids, segments, depths = np.vstack(
            [(self._opening, 0, self._layers), tokens, (self._closing, 0, self._layers)]
        ).T
        (logits,) = self._session.run(None, inputs := inputs_of(ids, segments, depths, self._layers))
        odds = np.exp(logits[0] - logits[0].max(axis=1, keepdims=True))
        probabilities = np.tile(self._tags.outside, (len(ids), 1))
        probabilities[inputs["positions"][0, : len(odds)]] = odds / odds.sum(axis=1, keepdims=True)
        return probabilities[1:-1]


def load_classifier(model: str, progress: Progress) -> TokenClassifier:
    """Our own, or by hub name or folder."""
    if model == NAMES:
        return TokenClassifier(*trained.load(model, progress))
    files = ModelFiles(model, progress)
    # Checked before the weights are downloaded.
    if (architecture := files.config.get("model_type", "bert")) != "bert":
        raise ValueError(f'it is a "{architecture}" model, not a BERT token classifier')
    _tags(files.config)
    weights = files.require("model.safetensors")

    def build() -> bytes:
        progress.note(f"Preparing {model} for the CPU. This happens once.")
        return bert.graph_of(safetensors.numpy.load_file(weights), files.config)

    stat = weights.stat()
    source = json.dumps([trained.GRAPH_VERSION, str(weights.resolve()), stat.st_size, stat.st_mtime_ns, files.config])
    graph = built(f"names-{hashlib.sha256(source.encode()).hexdigest()[:16]}.bin", build)
    return TokenClassifier(files.config, _tokenizer(files), graph)


load_recognizer = loader(load_classifier)


def _tags(config: dict[str, Any]) -> _Tags:
    labels = config.get("id2label")
    if not labels:
        raise ValueError("it is not a token classifier: its config.json has no labels")
    return _Tags([labels[key] for key in sorted(labels, key=int)])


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
