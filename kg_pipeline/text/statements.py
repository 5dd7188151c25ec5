"""The parts of a statement, without a parser: its title, what it is about, and the words that make it this one."""

import re
from collections.abc import Iterator

from kg_pipeline.text import english
from kg_pipeline.text.markers import marker_at

_LONGEST_TITLE = 100
_LEAD_IN = re.compile(
    r"(?i)(?:\W*\b(?:so|ok|okay|alright|all right|right|yeah|yes|well|um+|uh+|and|but|then|cool|great|i think"
    r"|i guess|like|you know|i mean)\b,?\s+)+"
)
_WORD = re.compile(r"[^\W_](?:[\w+#]|[-'’./](?=\w))*")

SETTLING = english.words(
    """use using used choose chose chosen pick picked go going went adopt adopted decide decided decision agree
    agreed approve approved resolve resolved move moves moved moving switch switches switched switching migrate
    migrates keep keeping stay stays stick sticking do doing done propose proposed proposal accept accepted sign
    signed let's ahead include included including add added proceed continue reject rejected decline declined drop
    dropped dropping remove removed cancel cancelled canceled revert reverted revoke revoked scrap scrapped stop
    stopped exclude excluded abandon withdraw withdrawn defer deferred postpone postponed longer think guess want
    like gonna need start turn enable allow lgtm ship make made"""
)
"""Verbs that say that something is settled, and which way, but not what."""
VAGUE = english.words(
    """thing stuff one ones way lot bit kind sort part point time today case idea question issue problem item topic
    discussion meeting call agenda note minute update change approach option version people folk guy team group
    everybody plan step end start rest week month day year work look pr prs pull request proposal resolution
    decision action comment feedback sense objection consensus support agreement conclusion summary result reason
    example number couple chance order moment side place fact general link list suggestion thought answer fine good
    great new current previous possible able happy ready right sure next above following existing different little
    big small whole actual stage final main back ourselves acceptance"""
)
_PHRASE_ENDS = english.FUNCTION_WORDS | english.words(
    "gonna wanna basically obviously definitely um uh like right please"
)
_BEFORE_A_VERB = re.compile(
    r"(?i)\b(?:decided|agreed|going|voted|want|need)\s+(?:not\s+)?to\s+|\b(?:keep|start|stop)\s+(?=\w+ing\s+\w)"
    r"|(?:^|:\s+)(?=[\w-]+\s+(?:the|an?|all|our)\b)"
)
_LONGEST_PHRASE, _STEM = 4, 7


def unmarked_statement(sentence: str) -> str:
    """Without its marker, or what a speaker warms up with."""
    marker = marker_at(sentence, 0, len(sentence))
    words = sentence[marker.end :] if marker and sentence[marker.end :].strip() else sentence
    if (lead := _LEAD_IN.match(words)) and words[lead.end() :].strip(" .,!"):
        words = words[lead.end() :]
    return " ".join(words.split()).strip('"“”')


def title_of(sentence: str) -> str:
    if len(words := unmarked_statement(sentence)) > _LONGEST_TITLE:
        return _capitalised(words[:_LONGEST_TITLE].rsplit(" ", 1)[0].rstrip(",;:") + "…")
    return _capitalised(words.removesuffix("."))


def _capitalised(words: str) -> str:
    return words[:1].upper() + words[1:] if words.partition(" ")[0].isalpha() and words[1:2].islower() else words


def is_vague(word: str) -> bool:
    word = word.casefold()
    return word in VAGUE or word.removesuffix("s") in VAGUE or word in SETTLING or not any(map(str.isalpha, word))


def noun_phrases(text: str, start: int = 0, end: int | None = None) -> Iterator[tuple[int, int]]:
    """Runs of words that are neither grammar nor verbs in a verb's place, without vague ones at their ends."""
    run: list[re.Match[str]] = []
    before = ""
    verbs = {found.end() for found in _BEFORE_A_VERB.finditer(text, start, len(text) if end is None else end)}
    for word in [*_WORD.finditer(text, start, len(text) if end is None else end), None]:
        folded = word[0].casefold().replace("’", "'") if word else ""
        is_joined = bool(word and run and not text[run[-1].end() : word.start()].strip(" `"))
        is_noun = (
            word is not None
            and word.start() not in verbs
            and not _is_other(folded, before if is_joined or not run else "", is_joined)
        )
        if run and not (is_noun and is_joined):
            while (
                run and is_vague(run[0][0]) and not (run[1:] and run[0][0].endswith("s") and run[0][0] not in SETTLING)
            ):
                del run[0]
            if (
                any(not is_vague(one[0]) for one in run)
                and len(run) <= _LONGEST_PHRASE
                and run[-1].end() - run[0].start() > 2
            ):
                yield run[0].start(), run[-1].end()
            run = []
        run += [word] if word and is_noun else []
        before = folded


def _is_other(word: str, before: str, is_joined: bool) -> bool:
    if word in _PHRASE_ENDS or ("'" in word and word.partition("'")[0] in _PHRASE_ENDS) or word.endswith("n't"):
        return True
    if english.CALENDAR.fullmatch(word) or (word[0].isdigit() and not is_joined) or word.endswith("ly"):
        return True
    if before in english.DETERMINERS - {"that", "this"} or before in ("for", "of", "on", "with"):
        return word in SETTLING and word.endswith("ing")
    is_after_subject = before in ("to", "i", "we", "you", "they", "let's", "not", "just", "please") or "'" in before
    if is_after_subject or before in english.AUXILIARIES:
        return before != "to" or word in english.VERBS or word in SETTLING or word == "be"
    return word in SETTLING or word.endswith("ed") or (not is_joined and word.removesuffix("s") in english.VERBS)


def stems(text: str) -> frozenset[str]:
    """Of the words that say what is settled. Figures are left out, and numbers that name something are kept."""
    text = re.sub(
        r"[$€£¥₹]\s?[\d.,]+\w*|[\d.,]+\s?(?:%|k\b)|\d{1,3}(?:,\d{3})+", " ", text.casefold().replace("’", "'")
    )
    words = (word for word in re.findall(r"[\w']+(?:\.\d+)*", text) if "'" not in word or word.endswith("'s"))
    kept = (word.removesuffix("'s") for word in words if word not in SETTLING)
    return frozenset(
        re.sub(r"(?<=\w{3})(?:ing|ed|es|e|s)$", "", word)[: _STEM if word.isalpha() else None]
        for word in kept
        if word not in _PHRASE_ENDS and not english.CALENDAR.fullmatch(word)
    )
