"""Fuzz our own parsers with atheris. It runs by hand, outside CI, and each finding becomes an ordinary test.

    source .venv/bin/activate && uv pip install atheris
    python -m kg_pipeline_tests.fuzzing TARGET -max_total_time=120

TARGET is rules, amounts, dates, minutes or replies, and any of libFuzzer's options may follow. A failing input is
saved in the current folder as `crash-…` or `timeout-…`; give that file in place of the options to run it again.

A regular expression gives no coverage to steer by, so inputs are mutated word by word. The seeds are the strings of
the parser's tests and the words are those of its source, so both keep up with it.
"""

import ast
import json
import math
import re
import sys
from contextlib import suppress
from datetime import date
from functools import cache
from pathlib import Path
from random import Random
from zlib import crc32

import numpy as np
import polars as pl

ROOT = Path(__file__).parent.parent
TOKEN = re.compile(r"\w+|\s+|.", re.DOTALL)
LONGEST = 8000
ODDITIES = [
    *"İıſKßﬁǅ٣３²½①万€$%#@*_`~|:;,.-–/\\'\"’()[]{}<>\n\t\r\0\x0c\x1c\x85\xa0\u0301\u200b\u2028\ufeff😀",
    *["0", "00", "1", "12", "29", "31", "99", "0000", "0001", "9999", "9" * 39, "9" * 400, "9" * 5000, "1e999", "-0.0"],
    *["NaN", "Infinity", "null", "true", "[]", "{}", '""', r"\ud800", r"\u0000", "\n\n", "\n- ", "\n# ", "```", "~~"],
]
LOOKALIKES = str.maketrans("isk0123 -", "İſK٠１২³\xa0–"), str.maketrans("is0123456789 ", "ıſ٠١٢٣٤٥٦٧٨٩\n")
ANCHORS = [None, date.min, date(1, 12, 31), date(2024, 2, 29), date(2026, 5, 12), date(9999, 1, 1), date.max]


def rules(text):
    """Only a `KgError` comes out, and it names a line. A rule that loads judges a table as it judges one row."""
    from kg_pipeline.rules.explanation import explain
    from kg_pipeline.rules.gate import judge
    from kg_pipeline.rules.lint import cautions
    from kg_pipeline.rules.single import Judge
    from kg_pipeline.schema.errors import KgError

    gate, cases, statements, entities = _decisions()
    try:
        policy = gate.policy(text)
    except KgError as error:
        assert 1 <= int(str(error).encode().split(b":")[1]) <= text.count("\n") + 1
        return
    assert policy.version and all(explain(rule).encode() for rule in policy.rules)
    list(cautions(policy.rules, {"APPROVES"}, ["USD", "EUR"]))
    rows = judge(statements, entities, policy, gate.embedder)["audit"].to_dicts()
    single = Judge(policy, gate.embedder)
    for n, case in enumerate(cases):
        assert single.judge_one(*case)[1] == rows[n :: len(cases)]


def amounts(text):
    from kg_pipeline.text.quantities import read_quantities

    found = read_quantities(text)
    assert all(value is None or math.isfinite(value) for value in (found.amount, found.percent))
    assert all(getattr(found, field) is None for field in found.unreadable)
    assert found.currency is None or re.fullmatch("[A-Z]{3}", found.currency)
    assert all(written and written in text for written in found.written)


def dates(text):
    from kg_pipeline.resolve.validity import resolve_validity
    from kg_pipeline.text.date_forms import DATE, DURATION
    from kg_pipeline.text.dates import duration_end, find_day, resolve
    from kg_pipeline.text.periods import at_precision

    find_day(text)
    random = Random(text)
    found = [text, *re.findall(f"{DATE}|{DURATION}", text)[:3]]
    for written in found:
        anchor, prefer = random.choice(ANCHORS), random.choice(["future", "past", "nearest"])
        if period := resolve(written, anchor, prefer=prefer):
            assert period.first <= period.last and at_precision(period.first.isoformat(), period.precision)
        assert anchor is None or (duration_end(written, anchor) or anchor) >= anchor
        resolve_validity(written, random.choice([None, *found]), anchor, prefer, ended=random.random() < 0.3)


def minutes(text):
    """As a note, and as a call in which each line is a turn."""
    from kg_pipeline.extract.patterns import Patterns
    from kg_pipeline.extract.structure import Structure
    from kg_pipeline.schema.events import EVENTS
    from kg_pipeline.sources.chunks import chunks_of
    from kg_pipeline.sources.files import UnreadableError, decode
    from kg_pipeline.sources.formats.markdown import read_note
    from kg_pipeline_tests.extract.reading import call

    try:
        text = decode(text.encode())
        note = read_note("minutes.md", "markdown", text, [])
    except UnreadableError:
        return
    pl.DataFrame([vars(note)], schema=EVENTS["documents"])
    turns = (line.partition(": ") for line in text.split("\n"))
    for document in note, call(*((who, said, None) if said else ("Tavi", who, None) for who, _, said in turns)):
        for chunk in chunks_of(document):
            assert document.text[chunk.start : chunk.end] == chunk.text
            for extractor in Patterns(), Structure():
                if view := extractor.view(document, chunk):
                    _check_findings(extractor.extract(view), chunk.text)


def replies(text):
    """A text, a form feed and a reply, where `@2_5` is 5 words of the text from its third, so that quotes hold."""
    from kg_pipeline.extract.agent_files.llm import items_of, place
    from kg_pipeline.extract.extractor import turns_shown
    from kg_pipeline.extract.llm.answers import UnusableError, parse, validate
    from kg_pipeline.extract.llm.grounding import ground
    from kg_pipeline.extract.llm.prompt import Vocabulary
    from kg_pipeline.schema.findings import Findings
    from kg_pipeline.sources.chunks import LONGEST
    from kg_pipeline.sources.spoken import speech_of
    from kg_pipeline_tests.extract.reading import call

    text, _, reply = text.partition("\f")
    text, turns = text[:LONGEST], ""
    if len(reply) % 3 == 0:
        document = call(*(("Isbet" if n % 2 else "Tavi", line, None) for n, line in enumerate(text.split("\n"))))
        text, turns = (speech := speech_of(document)).text, turns_shown(speech.turns)
    words = re.findall(r"\S+\s*", text) or [""]

    def quoted(mark):
        return json.dumps("".join(words[int(mark[1]) % len(words) :][: int(mark[2])]).strip())[1:-1]

    reply, found = re.sub(r"@([0-9]{1,2})_([0-9]{1,2})", quoted, reply), Findings()
    vocabulary = Vocabulary({"person": ""}, {"person": {"role": ""}}, {"OWNS": ""}, {"Risk": ""}, {"Risk": {"by": ""}})
    with suppress(UnusableError):
        ground(validate(parse(reply)), text, 0, "Quorvane", found, vocabulary if len(text) % 2 else None, turns)
    place(items_of(reply) or [], text, 0, "Rules", found)
    _check_findings(found, text)


def _check_findings(found, text):
    from kg_pipeline.schema.events import EVENTS

    event = found.as_event()
    json.dumps(event, allow_nan=False, ensure_ascii=False).encode()
    [stored] = pl.DataFrame([event], schema=EVENTS["extractions"]).select(*event).to_dicts()
    assert stored == event
    for kind in event.keys() - {"dropped"}:
        for item in event[kind]:
            has_no_span = kind == "mentions" and item["start"] is item["end"] is None
            assert has_no_span or 0 <= item["start"] < item["end"] <= len(text), item
            assert all(item.get(end) in (None, *range(len(found.mentions))) for end in ("src", "tgt", "owner")), item
    for mention in found.mentions:
        assert mention.name.strip(), mention
        # Markup inside a name is left out of it, so its letters need only come in order.
        letters = iter(text[mention.start : mention.end].casefold())
        is_quoted = all(letter in letters for letter in mention.name.casefold() if letter.isalnum())
        assert is_quoted or mention.start is None, mention
    assert all(decision.text.strip() and 0 <= decision.confidence_score <= 1 for decision in found.decisions)


class _Hashing:
    """Stands in for a concept model."""

    id = "hashing"

    def embed(self, texts):
        return np.eye(16, dtype=np.float32)[[crc32(text.encode()) % 16 for text in texts]]


@cache
def _decisions():
    from kg_pipeline.schema.tables import table
    from kg_pipeline_tests.rules.conftest import Gate
    from kg_pipeline_tests.rules.test_single import drawn

    cases = [drawn(Random(n), n) for n in range(6)]
    entities = table("entities", (one for _, *parties in cases for one in parties if one))
    return Gate(_Hashing()), cases, table("statements", (statement for statement, *_ in cases)), entities


def _rule_seed(random, strings):
    from kg_pipeline_tests.rules.language import rules

    written = (
        f'rule "r" priority 1 enabled true\ndescription "d"\nwhen\n{random.choice(strings)}\nthen\nflag("a")\nend\n'
    )
    return random.choice([written, rules(random, 1, ['reject("why")', 'notify("a")\nemit_followup_edge("B")'])])


def _line_seed(random, strings):
    return random.choice([" ", " to ", "-", ", "]).join(
        random.choice(random.choice(strings).split("|")) for _ in range(random.choice([1, 1, 2, 3]))
    )


def _note_seed(random, strings):
    return random.choice(["\n", "\n\n", " ", "\n- "]).join(random.choices(strings, k=random.randint(1, 4)))


def _reply_seed(random, strings):
    from kg_pipeline.extract.llm.answers import DecisionItem, EntityItem, RecordItem, RelationItem

    def value(name):
        quote = f"@{random.randrange(12)}_{random.choice([1, 1, 2, 3, 6, 30])}"
        usual = {
            "class": ["Task", "Event", "Risk"],
            "polarity": ["affirmed", "denied", "proposed"],
            "confidence_score": [0, 0.5, 1, True],
            "type": ["person", "OTHER", "owns", quote],
            "src": [quote, quote, "I", "Tavi", "Quorvane"],
        }.get(
            name, [[{"name": "role", "value": quote}], {"by": quote}] if name in ("properties", "fields") else [quote]
        )
        return random.choice(usual if random.random() < 0.9 else [None, 7, math.nan, [quote], f"{quote} … {quote}"])

    def items(names):
        return [{name: value(name) for name in names} for _ in range(2)] * random.choice([1] * 20 + [2, 8])

    models = {"entities": EntityItem, "relations": RelationItem, "decisions": DecisionItem, "records": RecordItem}
    shapes = {name: [one.replace("kind", "class") for one in model.model_fields] for name, model in models.items()}
    shapes["memories"] = ["text", "quote", "type", "triggers", "examples"]
    reply = {name: items(shapes[name]) for name in random.sample(list(shapes), 2)}
    around = random.choice(["{}", "{}", "<think>Hm.</think>{}", "Here:\n```json\n{}\n```"])
    depth = random.randrange(900, 1000)
    odd = random.choice(["null", "-Infinity", "1e999", "9" * 400, r'"a\ud800"', "[" * depth + "]" * depth])
    return f"{_note_seed(random, strings)}\f{around.format(json.dumps(reply).replace('null', odd, 1))}"


# A target, how its seeds are made, the tests that they are made from, and the sources of its words.
TARGETS = {
    "rules": (
        rules,
        _rule_seed,
        "governance/test_policy.py",
        "governance/c*.py rules/rule.py rules/parser.py",
    ),
    "amounts": (
        amounts,
        _line_seed,
        "model/test_quantities.py",
        "model/*figures.py model/[cnq]u*.py text/quantities.py",
    ),
    "dates": (dates, _line_seed, "model/test_date*.py", "model/date*.py"),
    "minutes": (minutes, _note_seed, "extraction/test_*.py", "extraction/*.py"),
    "replies": (replies, _reply_seed, "extraction/**/test_*.py", "extraction/llm/*.py"),
}


def _strings(folder, patterns):
    files = sorted(file for pattern in patterns.split() for file in (ROOT / folder).glob(pattern))
    nodes = (node for file in files for node in ast.walk(ast.parse(file.read_bytes())))
    return sorted({node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)})


def mutator(make_seed, tests, sources):
    strings = [one for one in _strings("kg_pipeline_tests", tests) if " " in one or "|" in one]
    # The words of one string are mostly of a kind, such as the months, and can stand in for each other.
    kinds = [words for one in _strings("kg_pipeline", sources) if (words := re.findall(r"(?<!\\)\w+", one))]
    akin = {}
    for words in kinds:
        for word in set(words):
            akin.setdefault(word, []).append(words)

    def changed(old, random):
        pick = random.choice

        def relatives(word):
            words = pick(akin.get(word[0].lower(), [[word[0]]]))
            return " ".join(random.choices(words, k=pick([1, 1, 1, 2, 4, 8])))

        word, depth = pick(pick(kinds)), pick([1, 2, 25, 190, random.randrange(900, 1000)])
        if random.random() < 0.005:
            return (old or word) * 1500
        return pick(
            [
                *(word, f" {word} ", pick(TOKEN.findall(pick(strings))), pick(ODDITIES), pick(ODDITIES), ""),
                *(old.upper(), old.translate(pick(LOOKALIKES)), old * pick([2, 2, 3, 9, 40])),
                *[re.sub(r"\w+", relatives, old)] * 3,
                re.sub("[0-9]", lambda _: pick("00123999"), old),
                pick([f"{'(' * depth}{old}{')' * depth}", f"{'[' * depth}{old}{']' * depth}"]),
            ]
        )

    def mutate(data, max_size, seed):
        random = Random(seed)
        # Mostly afresh, or the few inputs that found new lines would crowd out all other wordings.
        tokens = TOKEN.findall(data.decode(errors="ignore") if random.random() < 0.3 else make_seed(random, strings))
        for _ in range(random.choice([1, 1, 2, 3, 6])):
            start = random.randint(0, len(tokens))
            end = start + random.choice([0, 1, 1, 1, 2, 4])
            tokens[start:end] = [changed("".join(tokens[start:end]), random)]
        return "".join(tokens).encode(errors="ignore")[:max_size]

    return mutate


def main(name="", *options):
    if name not in TARGETS:
        sys.exit(__doc__)
    import atheris

    target, *material = TARGETS[name]
    defaults = [f"-max_len={LONGEST}", "-len_control=0", "-timeout=10", "-print_final_stats=1"]
    # Open throughout, since the targets and the package import as they go.
    with atheris.instrument_imports(include=["kg_pipeline"]):
        mutate = mutator(*material)
        # Imports and compiling patterns must not count towards an input's time.
        for seed in range(20):
            target(mutate(b"", LONGEST, seed).decode(errors="ignore"))
        atheris.Setup(
            [name, *defaults, *options], lambda data: target(data.decode(errors="ignore")), custom_mutator=mutate
        )
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
