"""Rebuild the two models that ship with the package. README.md says what it needs, and how long it takes.

python training/train.py DATA [--work FOLDER] [STEP …]
"""

import argparse
import random
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import corpus
import names
import safetensors.numpy
import talk
import torch
import validation
from encoder import Encoder, fit

from kg_pipeline.models import trained
from kg_pipeline.models.cues import Cues
from kg_pipeline.models.loading import NAMES, TALK
from kg_pipeline.models.talk import PARTS, WINDOW

FOLDS = 2
_TOKENS = 1536
"""In a batch."""

Shares = dict[str, tuple[float, float]]
"""For each corpus: the share that an epoch draws, and within that the least share of the unlabelled sentences."""
_GENERAL: Shares = {
    "spoken": (0.85, 0.06),
    "typed": (0.85, 0.2),
    "minutes": (0.6, 0.05),
    "icsi": (0.45, 0.015),
    "ami": (0.5, 0.02),
    "more ami": (0.1, 0.005),
    "requests": (0.15, 0.3),
    "prose": (0.1, 0.1),
}
# With enough of the rest that none of it is forgotten.
_WITH_CALLS: Shares = {"calls": (1, 0.08), "brief": (1, 1)} | {
    name: (share / 6, rest) for name, (share, rest) in _GENERAL.items()
}
_LAST: Shares = {"brief": (1, 1), "typed": (0.1, 0.2), "calls": (0.1, 0.08), "icsi": (0.04, 0.015)}


class Training:
    """A step keeps its result in the work folder, where later ones find it."""

    def __init__(self, data: Path, work: Path) -> None:
        self.data, self.work = data, work

    def step(self, name: str, model: Encoder, train: Callable[[Encoder], None]) -> Encoder:
        if (kept := self.work / f"{name}.pt").exists():
            model.load_state_dict(torch.load(kept))
        else:
            print(f"Training: {name}", flush=True)
            random.seed(name)
            torch.manual_seed(0)
            train(model)
            torch.save(model.state_dict(), kept)
        return model.eval()

    @cached_property
    def named(self) -> "list[names.Named]":
        return names.public(self.data) + names.taught(self.data)

    def names(self) -> None:
        def general(model: Encoder) -> None:
            fit(model, names.epochs(self.named, 2), names.loss_of, 2.5e-4, _TOKENS)

        def of_teams(model: Encoder) -> None:
            texts = [text for text in self.named if random.random() < 0.7]
            for one in corpus.written():
                times = int(random.random() < 0.4) if one.is_spoken else 3
                texts += [text for _ in range(times) for text in names.from_written(one)]
            fit(model, names.epochs(texts, 1), names.loss_of, 1.5e-4, _TOKENS)

        model = self.step("names-general", Encoder(len(names.LABELS), names.WINDOW, trained.CASINGS), general)
        self.step("names", model, of_teams).save(
            NAMES, {"segments": "casings", "id2label": dict(enumerate(names.LABELS))}
        )

    @cached_property
    def passages(self) -> "dict[str, list[talk.Passage]]":
        """Some of the meetings, the typed and the short texts are held out, to calibrate on."""
        written, minutes = list(corpus.written()), list(corpus.model_labelled(self.data, "minutes"))
        held = [one for one in written[::9] if not one.is_spoken or len(one.document.text) < 400] + minutes[::4]
        icsi = corpus.meetings(self.data, "icsi", {"task": 0.8})
        ami = corpus.meetings(self.data, "meetings", {"decision": 0.4})
        held += icsi[::6] + [one for one in ami if one.known != "D"][::5]
        written, minutes, icsi, ami = (
            [one for one in texts if all(one is not other for other in held)] for texts in (written, minutes, icsi, ami)
        )
        texts = {
            "calls": corpus.model_labelled(self.data, "calls"),
            "minutes": minutes,
            "icsi": icsi,
            "ami": (one for one in ami if one.known != "D"),
            "more ami": (one for one in ami if one.known == "D"),
            "requests": corpus.requests(self.data),
            "prose": corpus.prose(self.data),
            "spoken": (one for one in written if one.is_spoken),
            "typed": (one for one in written if not one.is_spoken),
            "brief": (one for one in written if len(one.document.text) < 130),
            "held": held,
        }
        return {name: talk.passages(listed) for name, listed in texts.items()}

    def calls_but(self, fold: int | None) -> "list[talk.Passage]":
        return [one for one in self.passages["calls"] if validation.fold_of(one) != fold]

    def cues(self, fold: int | None) -> Cues:
        if not (kept := self.work / f"cues-{fold}.safetensors").exists():
            corpora = {name: self.passages[name] for name in ("spoken", "typed", "ami", "minutes", "icsi")}
            safetensors.numpy.save_file(talk.fit_cues(corpora | {"calls": self.calls_but(fold)})._asdict(), kept)
        return Cues(**safetensors.numpy.load_file(kept))

    def fit_talk(self, model: Encoder, fold: int | None, shares: Shares, epochs: int, rate: float) -> None:
        corpora, cues = self.passages | {"calls": self.calls_but(fold)}, self.cues(fold)
        drawn = [
            [
                one
                for name, share in shares.items()
                for passage in corpora[name]
                for one in talk.examples(passage, cues, *share)
            ]
            for _ in range(epochs)
        ]
        fit(model, drawn, talk.loss_of, rate, _TOKENS)

    def general(self) -> Encoder:
        """All but the real calls, so that each fold can start from it."""
        model = Encoder(talk.SCORES + len(PARTS), WINDOW, 2 * trained.CASINGS)
        return self.step("general", model, lambda model: self.fit_talk(model, 0, _GENERAL, 3, 1.5e-4))

    def with_calls(self, fold: int | None) -> Encoder:
        return self.step(
            f"calls-{fold}", self.general(), lambda model: self.fit_talk(model, fold, _WITH_CALLS, 2, 6e-5)
        )

    def finished(self, fold: int | None) -> Encoder:
        """The calls teach that "let's" and "go ahead" mostly run the meeting, which a lone line does not."""
        return self.step(
            f"last-{fold}", self.with_calls(fold), lambda model: self.fit_talk(model, fold, _LAST, 2, 4e-5)
        )

    def unseen(self) -> "list[validation.Read]":
        """Every real call and the held-out texts, as read by models that have not seen them."""
        reads = []
        for fold in range(FOLDS):
            calls = [one for one in self.passages["calls"] if validation.fold_of(one) == fold]
            reads += validation.read_by(
                self.finished(fold), self.cues(fold), calls + self.passages["held"][fold::FOLDS]
            )
        return reads

    def talk(self) -> None:
        blends = validation.blends(unseen := self.unseen())
        self.finished(None).save(TALK, blends)
        safetensors.numpy.save_file(self.cues(None)._asdict(), trained.FOLDER / f"{TALK}-cues.safetensors")
        validation.report(unseen, blends)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", nargs="*", default=["names", "talk"])
    parser.add_argument("--work", type=Path, default=Path(__file__).parent / "work")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    training = Training(options.data, options.work)
    for model in options.models:
        {"names": training.names, "talk": training.talk}[model]()


if __name__ == "__main__":
    main()
