"""Runs of text as a format marks them, and what they then say. Every reader leaves that question to this module."""

import re
from collections.abc import Iterable
from itertools import groupby
from typing import Literal, NamedTuple

Mark = Literal["struck", "hidden", "raised"]

_NOTE_MARK = re.compile(r"[\s,;–-]*(?:[\[(]?(?:\d{1,3}[a-z]?|[a-z]|[ivx]{1,4}|[*†‡§¶]{1,3})[\])]?(?:[\s,;–-]+|$))+")
_BRACKETED = re.compile(r"\s*(?:\[[^\[\]]{1,40}\]\s*)+")
_UNIT = re.compile(r"(?:(?<![\w$€£¥])|(?<=\d))(?:[kcm]?m|ft|yd)$")
_MONEY = re.compile(r"[$€£¥] ?\d[\d,]*(?:\.\d+)? ?[A-Za-z]?$")
_BASE = re.compile(r"(?:[×x*·] ?10|(?<![\w.,$€£¥])(?:10|2))$")
_CENTS = re.compile(r"0\d|[59]0|[479]9|[2-9]5")
_SUPERSCRIPT = str.maketrans("0123456789-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")


class Run(NamedTuple):
    text: str
    mark: Mark | None = None


def said(runs: Iterable[Run]) -> str:
    """Without what is struck, hidden or a note mark."""
    shown = (run for run in runs if run.mark in (None, "raised"))
    joined = [Run("".join(run.text for run in group), mark) for mark, group in groupby(shown, lambda run: run.mark)]
    pieces = []
    for n, run in enumerate(joined):
        before, after = joined[n - 1].text if n else "", joined[n + 1].text if n + 1 < len(joined) else ""
        pieces.append(raised(before[-24:], run.text, after[:1]) if run.mark else run.text)
    return "".join(pieces)


def raised(before: str, words: str, after: str) -> str:
    """What raised words say between their neighbours. A note mark says nothing, and never lengthens a number."""
    mark, money = words.strip(), _MONEY.search(before)
    gap = " " if words[-1:].isspace() else ""
    if money and re.fullmatch(r"[^.]*\d", money[0]) and _CENTS.fullmatch(mark):
        return f".{mark}{gap}"
    is_power = _BASE.search(before) or (_UNIT.search(before) and mark in ("2", "3"))
    if is_power and not money and re.fullmatch(r"-?\d{1,3}", mark):
        return mark.translate(_SUPERSCRIPT) + gap
    if mark.isdigit() and after in ("/", "⁄"):
        return f" {mark}"
    if len(mark) < 60 and (_NOTE_MARK.fullmatch(mark) or _BRACKETED.fullmatch(mark)):
        return gap or " " * (before[-1:].isalnum() and after.isalnum())
    return f" {words}" if mark[:1].isdigit() else words
