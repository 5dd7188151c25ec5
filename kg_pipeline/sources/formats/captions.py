"""WebVTT and SRT: one document a file, with the cues joined into turns."""

import html
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from kg_pipeline.schema.documents import Document
from kg_pipeline.sources.files import UnreadableError, decode
from kg_pipeline.sources.readers import Source
from kg_pipeline.sources.turns import Said, clock, day_named, storable, transcript
from kg_pipeline.text.speakers import speaker_name

_TIME = r"(?:(\d{1,3}):)?(\d{1,3}):(\d{1,2})(?:[.,](\d{1,9}))?"
_TIMING = re.compile(rf"\s*{_TIME}\s*--?>\s*{_TIME}(?:\s.*)?")
_BROKEN_TIMING = re.compile(r"\s*\d\w*:\S*\s*-->")
_NOT_SAID = re.compile(r"(?:NOTE|STYLE|REGION|WEBVTT)(?:\s|$)|[\d:.,\s>-]+$")
_VOICE = re.compile(r"<v(?:\.[^\s<>]*)?\s([^<>]*)>", re.IGNORECASE)
_TAG = re.compile(r"</?(?:[cibuv]|font|ruby|rt|lang|span)\b[^<>]*>|<\d[\d:.]*>|\{\\[^{}]*\}", re.IGNORECASE)
_NEW_VOICE = re.compile(r"(?:>>+|[-–](?!\d))\s*")
_LABEL = re.compile(r"([^:：!?]{1,60})(?::\s+|:$|：)")
_NAME_WORD = re.compile(r"(?:van|von|de[nrl]?|d[aiu]|la|al|bin)$|\W*+(?:[^a-z]|$)")
_NO_NAME = re.compile(r"(?i)note|decision|action(?: item)?|resolved|agreed|todo|question|answer|example|step \d+")
_SENTENCE_END = re.compile(r"[.!?…。！？][\"'”’)\]]?$")
_LONG, _LONGEST = 600, 3000
"""Code points after which a turn ends with its sentence, and without one: automatic captions have no full stops."""
_PAUSE = 30


class _Cue(NamedTuple):
    start: float
    end: float
    lines: list[str]
    speaker: str | None = None
    is_new_voice: bool = False


def are_captions(text: str) -> bool:
    """Whatever its file is called. Teams' transcripts have cue times too, but no signature and no numbers."""
    return bool(re.match(r"\s*(?:WEBVTT\b|\d{1,5}[ \t]*\n[\d:.,]{5,20} --> )", text[:200]))


def read(source: Source) -> Iterator[tuple[str, Document]]:
    lines = storable(decode(source.content)).split("\n")
    timings = list(_timings(lines))
    head = [line.strip() for line in lines[: timings[0][0] if timings else None] if line.strip()]
    if not timings and head and not any(line.upper().startswith("WEBVTT") for line in head):
        raise UnreadableError("this has no cue times such as 00:00:01.000 --> 00:00:04.000. Name plain text .txt.")
    text, turns = transcript(_turns(_unrolled(_voices(_cues(lines, timings)))))
    if turns:
        day = day_named(" ".join(head[:10])[:2000]) or day_named(source.name)
        document = source.document(text, _title(head), format="captions", published_at=day, via="meeting", turns=turns)
        yield source.name, document


def _title(head: list[str]) -> str:
    signature = re.match(r"(?i)WEBVTT[\s:–-]*(.*)", head[0]) if head else None
    return signature[1] if signature else ""


def _timings(lines: list[str]) -> Iterator[tuple[int, float, float]]:
    def seconds(hours: str, minutes: str, whole: str, fraction: str) -> float:
        return int(hours) * 3600 + int(minutes) * 60 + float(f"{whole}.{fraction}")

    for index, line in enumerate(lines):
        if timing := _TIMING.fullmatch(line):
            parts = timing.groups("0")
            yield index, seconds(*parts[:4]), seconds(*parts[4:])
        # The last line may still be being written.
        elif _BROKEN_TIMING.match(line) and index < len(lines) - 1:
            raise UnreadableError("these are no cue times. Write them as 00:00:01.000 --> 00:00:04.000.", index + 1)


def _cues(lines: list[str], timings: list[tuple[int, float, float]]) -> Iterator[_Cue]:
    for (index, start, end), (following, _, _) in pairwise([*timings, (len(lines), 0, 0)]):
        body = lines[index + 1 : following]
        # The line above a cue's times is its identifier.
        if following < len(lines) and len(body) > 1 and (not body[-2].strip() or body[-1].strip().isdigit()):
            body.pop()
        first, *later = re.split(r"\n\s*\n", "\n".join(body))
        blocks = [first, *(block for block in later if not _NOT_SAID.match(block))]
        yield _Cue(start, end, "\n".join(blocks).split("\n"))


def _voices(cues: Iterable[_Cue]) -> Iterator[_Cue]:
    """Each cue without its markup, in a piece for each voice."""
    known: set[str] = set()
    has_tags, named = False, 0
    for seen, cue in enumerate(cues):
        untagged, *tagged = _VOICE.split("\n".join(cue.lines))
        has_tags = has_tags or bool(tagged)
        for lines, is_new_voice in _dialogue(_plain(untagged)):
            label = None if has_tags else _LABEL.match(lines[0])
            if label and _is_name(name := label[1].strip(), known, named >= 0.8 * seen if seen else None):
                known.add(name)
                yield _Cue(cue.start, cue.end, [lines[0][label.end() :], *lines[1:]], speaker_name(name))
                named += 1
            else:
                yield _Cue(cue.start, cue.end, lines, None, is_new_voice or has_tags)
        for name, words in zip(tagged[::2], tagged[1::2], strict=True):
            if lines := _plain(words):
                yield _Cue(cue.start, cue.end, lines, speaker_name(html.unescape(name)))


def _plain(marked: str) -> list[str]:
    lines = html.unescape(_TAG.sub("", marked)).split("\n")
    return [" ".join(line.split()) for line in lines if line.strip()]


def _dialogue(lines: list[str]) -> list[tuple[list[str], bool]]:
    """Subtitles mark a change of speaker with a dash or with >>."""
    pieces: list[tuple[list[str], bool]] = []
    for line in lines:
        if mark := _NEW_VOICE.match(line):
            pieces.append(([line[mark.end() :]], True))
        elif pieces:
            pieces[-1][0].append(line)
        else:
            pieces.append(([line], False))
    return pieces


def _is_name(label: str, known: set[str], names_every_cue: bool | None) -> bool:
    """Where nearly every cue has a name, as in Zoom's, it may be in any case. Elsewhere it must look like one."""
    if label in known:
        return True
    if _NO_NAME.fullmatch(label):
        return False
    words = re.sub(r"\(.*?\)| @\S+$| [|–—-]+(?= )", "", label).split()
    if names_every_cue is not False and len(words) <= (6 if names_every_cue and len(known) > 1 else 2):
        return True
    return 0 < len(words) <= 5 and label[0].isalpha() and all(_NAME_WORD.match(word) for word in words)


def _unrolled(cues: Iterable[_Cue]) -> Iterator[_Cue]:
    """Live captions show a line again as it grows, and again as it scrolls up."""
    last = None
    for cue in cues:
        lines = cue.lines
        if last and last.speaker == cue.speaker and last.start < cue.start <= last.end + 0.05:
            for count in range(min(len(last.lines), 4), 0, -1):
                shown, now = " ".join(last.lines[-count:]), " ".join(lines)
                if shown == " ".join(lines[:count]) or (" " in shown and now.startswith(f"{shown} ")):
                    lines = [now[len(shown) :]]
                    break
        last = cue
        yield cue._replace(lines=lines)


def _turns(cues: Iterable[_Cue]) -> list[Said]:
    """Each cue is placed by what came before it alone, so that appending cues changes only the end."""
    turns: list[Said] = []
    ended = 0.0
    for cue in cues:
        words = " ".join(cue.lines).strip()
        if words and turns and _continues(turns[-1], cue, cue.start - ended):
            turns[-1] = turns[-1]._replace(text=f"{turns[-1].text} {words}")
        elif words:
            turns.append(Said(cue.speaker, words, clock(cue.start)))
        ended = cue.end
    return turns


def _continues(turn: Said, cue: _Cue, pause: float) -> bool:
    if cue.is_new_voice or len(turn.text) > _LONGEST:
        return False
    if _SENTENCE_END.search(turn.text[-2:]):
        return cue.speaker == turn.speaker and len(turn.text) < _LONG and pause < _PAUSE
    return cue.speaker == turn.speaker or (cue.speaker is None and pause < _PAUSE)
