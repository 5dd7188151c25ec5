"""The patterns' relations after alignment, with a stand-in for NER: "[Essary]L" is a place that it found."""

import re

import pytest

from kg_pipeline.extract.patterns import Patterns
from kg_pipeline.resolve.candidates import settle_constructions
from kg_pipeline.resolve.findings import Found, Sighting
from kg_pipeline.resolve.overlaps import align
from kg_pipeline.resolve.tallies import Tallies

MARK = re.compile(r"\[([^]]+)\]([POLMpol])")
TYPES = {"p": "person", "o": "organization", "l": "location", "m": "other"}


def settled(marked):
    """A small letter marks a type that the model is unsure of."""
    text = MARK.sub(r"\1", marked)
    recognised = [
        Sighting("a", m[1], TYPES[m[2].lower()], at, at + len(m[1]), 0.99 if m[2].isupper() else 0.7, "ner")
        for n, m in enumerate(MARK.finditer(marked))
        for at in [m.start() - 3 * n]
    ]
    event = Patterns().extract((text, "", "", "affirmed")).as_event()
    ends = [
        Sighting("a", m["name"], m["type"], m["start"], m["end"], m["confidence"], "patterns")
        for m in event["mentions"]
    ]
    relations = [
        row | {"document": "a", "method": "patterns", "src": ends[row["src"]], "tgt": ends[row["tgt"]]}
        for row in event["relations"]
        if row["tgt"] is not None
    ]
    return settle_constructions(Found(align(recognised + ends, text), relations, [], [], []), Tallies())


def said(marked):
    def period(row):
        parts = {"from": row["valid_from"], "until": row["valid_until"]}
        return "".join(f" {word} {day}" for word, day in parts.items() if day) + " ended" * row["ended"]

    rows = settled(marked).relations
    return sorted({f"{row['src'].best.name} {row['type']} {row['tgt'].best.name}{period(row)}" for row in rows})


POSTS = [
    "[Isbet Marlune]P, CTO of [Quorvane]O, spoke.",
    "[Isbet Marlune]P , the head of [Quorvane]O 's valve unit , spoke .",
    "[Isbet Marlune]P, 44, a senior engineer at [Quorvane]O, spoke.",
    "[Isbet Marlune]P, Head of Sales at [Quorvane]O, spoke.",
    "[Isbet Marlune]P (CTO, [Quorvane]O) spoke.",
    "[Quorvane]O's CTO, [Isbet Marlune]P, spoke.",
    "[Quorvane]O spokeswoman [Isbet Marlune]P spoke.",
    "[Quorvane]O Vice President Dr. [Isbet Marlune]P spoke.",
    "The CTO of [Quorvane]O, [Isbet Marlune]P, spoke.",
    "We met [Isbet Marlune]P, a [Quorvane]O spokeswoman.",
    "[Isbet Marlune]P is CTO of [Quorvane]O.",
]


@pytest.mark.parametrize("text", POSTS)
def test_a_post_says_where_someone_works_with_or_without_ner(text):
    assert said(text) == said(MARK.sub(r"\1", text)) == ["Isbet Marlune WORKS_AT Quorvane"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("We met [Isbet Marlune]P of [Quorvane]O.", ["Isbet Marlune WORKS_AT Quorvane"]),
        ("We met [Isbet Marlune]P ([Quorvane]O).", ["Isbet Marlune WORKS_AT Quorvane"]),
        ("We met [Quorvane]O's [Isbet Marlune]P.", ["Isbet Marlune WORKS_AT Quorvane"]),
        ("[Isbet]P, CTO of [Quorvane]l, spoke.", ["Isbet WORKS_AT Quorvane"]),
        ("[Isbet]P, founder of [Quorvane]O, spoke.", ["Isbet FOUNDED Quorvane"]),
        ("[Isbet]P, a member of the [Valve Guild]O, spoke.", ["Isbet MEMBER_OF Valve Guild"]),
        ("[Velmora]L Gov. [Isbet Marlune]P spoke.", ["Isbet Marlune HOLDS_OFFICE_IN Velmora"]),
        ("We met in [Port Essary]L, [Velmora]L.", ["Port Essary LOCATED_IN Velmora"]),
        ("We met at [Port Essary]L in northern [Velmora]L.", ["Port Essary LOCATED_IN Velmora"]),
        ("We saw [Essary]L, a small town in [Velmora]L.", ["Essary LOCATED_IN Velmora"]),
        ("[Isbet]P, CTO of valve maker [Quorvane]O, spoke.", ["Isbet WORKS_AT Quorvane"]),
        ("[Quorvane]O evangelist [Isbet]P spoke.", ["Isbet AFFILIATED_WITH Quorvane"]),
        ("[ESSARY]L ([Tarn Wire]O) - Valves sold well.", ["Tarn Wire REPORTS_FROM ESSARY"]),
        ("We toured the [Quorvane]O plant in [Essary]L.", ["Quorvane LOCATED_IN Essary"]),
        ("We pay [Essary]L-based [Quorvane]O.", ["Quorvane LOCATED_IN Essary"]),
        ("We pay [Quorvane]O of [Essary]L.", ["Quorvane LOCATED_IN Essary"]),
        ("We pay [Quorvane]O, based in [Essary]L.", ["Quorvane LOCATED_IN Essary"]),
        ("We pay [Quorvane]O, a subsidiary of [Kestrow]O.", ["Quorvane PART_OF Kestrow"]),
        ("[Isbet]P, a native of [Essary]L, spoke.", ["Isbet COMES_FROM Essary"]),
        ("We saw [Isbet]p's native [Essary]l.", ["Isbet COMES_FROM Essary"]),
        ("Born in [Essary]L, [Isbet]P studied law.", ["Isbet BORN_IN Essary"]),
        (
            "[Isbet]P was born on 3 May 1970 in [Essary]L, [Velmora]L.",
            ["Essary LOCATED_IN Velmora", "Isbet BORN_IN Essary", "Isbet BORN_IN Velmora"],
        ),
        ("[Quorvane]O joined the [Valve Alliance]O.", ["Quorvane MEMBER_OF Valve Alliance"]),
    ],
)
def test_the_types_of_its_ends_say_what_a_construction_means(text, expected):
    assert said(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "We ship to [Essary]L, [Velmora]L and [Tarn]L.",
        "We ship to [Essary]L, [Velmora]L, [Tarn]L.",
        "Offices: [Essary]L, [Velmora]L",
        "In [Velmora]L, [Essary]L is the largest port.",
        "We compared [Redfinch]O, [Greyling]O.",
        "We ship to [France]L, [Germany]L.",
        "We tried [Greyling]p, [Redfinch]O.",
        "[Tavi Orrel]P ([Engineering]O) came.",
        "We may hire [Tavi]P as CTO of [Quorvane]O.",
        "If [Tavi]P is a [Quorvane]O employee, stop.",
        "[Tavi]P, candidate for CTO at [Quorvane]O, came.",
        "[Tavi]P killed [Redfinch]p.",
        "We pay [Quorvane]O, S.A., monthly.",
        "FIXME (Tavi) - check this.",
        "We saw [Essary]L ([Tarn]L).",
        "Thanks to [Isbet]P, [Quorvane]O signed.",
        "According to [Isbet]P, the CTO of [Quorvane]O has resigned.",
        "We met [Quorvane]O in [Essary]L.",
        "We told [Isbet]P of [Quorvane]O's offer.",
        "We saw the [University of Essary]O.",
        "[Redfinch]M engineer [Tavi Orrel]P spoke.",
        "[Tavi]P left [Port Essary]L on Friday.",
        "Tavi left Port Essary on Friday.",
        "[Tavi]P left the meeting.",
        "[Tavi]P left [Isbet]P a note.",
        "[Tavi]P left [Redfinch]O running.",
        "[Tavi]P joined [Isbet Marlune]P.",
        "[Tavi]P has not left [Quorvane]O.",
        "If [Tavi]P left [Quorvane]O, we would know.",
    ],
)
def test_lists_and_lookalikes_give_no_relation(text):
    assert said(text) == []


def test_a_dropped_candidate_leaves_no_name_behind():
    assert settled("Blue Widgets, Green Gadgets. Rollout Plan of Record. Tavi left Port Essary.").sightings == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Tavi left Quorvane.", "ended"),
        ("Tavi left Quorvane in March.", "until March ended"),
        ("Tavi has left Quorvane.", "ended"),
        ("Yesterday, Tavi left Quorvane.", "until Yesterday ended"),
        ("Tavi stepped down from Quorvane last week.", "until last week ended"),
        ("Tavi stepped down as CTO of Quorvane on 3 May 2024.", "until 3 May 2024 ended"),
        ("Tavi no longer works at Quorvane.", "ended"),
        ("Tavi doesn't work at Quorvane anymore.", "ended"),
        ("Tavi is no longer with Quorvane.", "ended"),
        ("Tavi used to work at Quorvane.", "ended"),
        ("Tavi worked at Quorvane.", "ended"),
        ("Tavi worked at Quorvane for three years.", "ended"),
        ("Tavi, former CTO of Quorvane, spoke.", "ended"),
        ("Former Quorvane CTO Tavi spoke.", "ended"),
        ("Tavi is a former engineer at Quorvane.", "ended"),
        ("Tavi was the CTO of Quorvane until 2022.", "until 2022 ended"),
        ("Tavi worked at Quorvane from 2019 to 2022.", "from 2019 until 2022 ended"),
        ("Tavi joined Quorvane in March 2021.", "from March 2021"),
        ("In March 2021, Tavi joined Quorvane as an engineer.", "from March 2021"),
        ("Tavi has worked at Quorvane since 2019.", "from 2019"),
        ("Tavi, CTO of Quorvane since 2019, spoke.", "from 2019"),
    ],
)
def test_beginnings_and_endings_are_of_the_same_relation(text, expected):
    assert said(text) == [f"Tavi WORKS_AT Quorvane {expected}"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Tavi left Quorvane and joined Kestrow in May.",
            ["Tavi WORKS_AT Kestrow from May", "Tavi WORKS_AT Quorvane ended"],
        ),
        ("Tavi left the Safety Committee.", ["Tavi MEMBER_OF Safety Committee ended"]),
        ("Tavi joined the platform team.", ["Tavi MEMBER_OF platform team"]),
        ("Kestrow no longer uses Redfinch.", ["Kestrow USES Redfinch ended"]),
        ("Kestrow stopped using Redfinch in June.", ["Kestrow USES Redfinch until June ended"]),
        ("Tavi worked on Redfinch.", ["Tavi WORKS_ON Redfinch"]),
        ("[Quorvane]O hired [Tavi]P in May.", ["Tavi WORKS_AT Quorvane from May"]),
        (
            "[Tavi]P joined [Quorvane]l. [Joren]P left [Quorvane]L.",
            ["Joren WORKS_AT Quorvane ended", "Tavi WORKS_AT Quorvane"],
        ),
        ("Tavi lived in Essary.", ["Tavi LOCATED_IN Essary ended"]),
        (
            "[Tavi]P works at [Quorvane]l. [Joren]P left [Quorvane]l.",
            ["Joren WORKS_AT Quorvane ended", "Tavi WORKS_AT Quorvane"],
        ),
    ],
)
def test_only_what_is_said_to_be_over_is_ended(text, expected):
    assert said(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "[Isbet]P, 44, of the old town, founded [Quorvane]O.",
        "[Isbet]P moved to [Essary]L and later founded [Quorvane]O.",
        "[Isbet]P was the young engineer who founded [Quorvane]O.",
        "[Isbet]P succeeded in founding [Quorvane]O.",
        "[Isbet]P is known for founding [Quorvane]O.",
        "[Isbet]P went on to found [Quorvane]O.",
        "It was snowing when [Isbet]P founded [Quorvane]O.",
    ],
)
def test_a_subject_need_not_stand_next_to_its_verb(text):
    assert said(text) == ["Isbet FOUNDED Quorvane"]


@pytest.mark.parametrize(
    "text",
    [
        "[Tavi Orrel]P fatally shot [Joren]P two days later.",
        "[Tavi Orrel]P pleaded guilty to killing rock star [Joren]P.",
        "[Tavi Orrel]P was convicted of the 1968 murder of [Joren]P.",
        "[Tavi Orrel]P admitted he murdered [Isbet]P's brother [Joren]P.",
        "[Joren]P was shot and mortally wounded by [Tavi Orrel]P.",
        "We recall the murder of [Joren]P by [Tavi Orrel]P.",
    ],
)
def test_a_deed_keeps_its_direction_in_any_wording(text):
    assert said(text) == ["Tavi Orrel KILLED Joren"]


@pytest.mark.parametrize(
    "text",
    [
        "[Isbet]P planned to found [Quorvane]O.",
        "[Isbet]P never succeeded in founding [Quorvane]O.",
        "[Isbet]P thanked [Tavi]P after founding a club.",
        "[Isbet]P said that her brother quit and founded [Quorvane]O.",
        "When [Isbet]P joins [Quorvane]O, we start.",
        "[Tavi Orrel]P was accused of killing [Joren]P.",
        "[Tavi Orrel]P was wrongly convicted of killing [Joren]P.",
        "[Tavi Orrel]P shot [Joren]P's dog.",
        "[Tavi Orrel]P, the alleged killer of [Joren]P, spoke.",
        "We discussed [Quorvane]O's planned acquisition of [Kestrow]O.",
        "[Kestrow]O, [Velmora]L's largest creditor, spoke.",
        "[Velmora]L closed its reactor, [Isbet]P said.",
        "We sell in [Ohio]L, [Texas]L, and [Utah]L.",
        "At the embassy in [Essary]L, [France]L's envoy spoke.",
    ],
)
def test_intentions_allegations_and_other_peoples_deeds_give_no_relation(text):
    assert said(text) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("We toured [Quorvane]O's [Essary]L plant.", ["Quorvane LOCATED_IN Essary"]),
        ("We pay [Quorvane]O, an [Essary]L valve company.", ["Quorvane LOCATED_IN Essary"]),
        ("We saw [Tarn]L, [Velmora]L's highest peak.", ["Tarn LOCATED_IN Velmora"]),
        ("[Essary]L is in [Tarn]L province.", ["Essary LOCATED_IN Tarn"]),
        ("In [Ohio]L, snow fell in [Essary]L.", ["Essary LOCATED_IN Ohio"]),
        ("We stopped at [Essary]L, [Ohio]L, and the [Tarn Mill]O.", ["Essary LOCATED_IN Ohio"]),
        ("We stopped at [Essary]L, near [Tarn]L.", ["Essary NEAR Tarn"]),
        ("[Isbet]P returned to her native [Essary]L.", ["Isbet COMES_FROM Essary"]),
        ("[Essary County]L spokeswoman [Isbet]P spoke.", ["Isbet WORKS_IN Essary County"]),
        ("[Tarn National Forest]L spokeswoman [Isbet]P spoke.", ["Isbet WORKS_AT Tarn National Forest"]),
        ("[Quorvane]O praised its CTO, [Isbet]P.", ["Isbet WORKS_AT Quorvane"]),
        ("[Quorvane]O engineers [Isbet]P and [Tavi]P spoke.", ["Isbet WORKS_AT Quorvane", "Tavi WORKS_AT Quorvane"]),
        (
            "We met [Isbet]P of [Quorvane]O in [Essary]L.",
            ["Isbet WORKS_AT Quorvane", "Isbet WORKS_IN Essary", "Quorvane LOCATED_IN Essary"],
        ),
    ],
)
def test_a_noun_beside_a_name_can_place_it(text, expected):
    assert said(text) == expected


def test_leaving_a_committee_closes_working_at_it():
    assert said("Tavi works at the Safety Committee. Tavi left the Safety Committee.") == [
        "Tavi MEMBER_OF Safety Committee",
        "Tavi MEMBER_OF Safety Committee ended",
    ]
