import pytest

from kg_pipeline_tests.extract.reading import found_in, triples


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Redfinch is a billing service.", [("Redfinch", "IS_A", "billing service")]),
        ("Python is a programming language that many use.", [("Python", "IS_A", "programming language")]),
        ("Redfinch has a retry queue.", [("Redfinch", "HAS_A", "retry queue")]),
        (
            "Dr. Isbet van Marlune works at Quorvane Valve Works.",
            [("Isbet van Marlune", "WORKS_AT", "Quorvane Valve Works")],
        ),
        ("Zoë Ardévane works for the University of Essary.", [("Zoë Ardévane", "WORKS_AT", "University of Essary")]),
        ("Tavi Orrel, our new hire, now works at Quorvane, Inc.", [("Tavi Orrel", "WORKS_AT", "Quorvane, Inc.")]),
        ("Ann and Bob work at Kestrow.", [("Ann", "WORKS_AT", "Kestrow"), ("Bob", "WORKS_AT", "Kestrow")]),
        ("Kestrow uses Python 3.11 and C++.", [("Kestrow", "USES", "Python 3.11"), ("Kestrow", "USES", "C++")]),
        (
            "Kestrow uses Redfinch and Hallowick uses Greyling.",
            [("Kestrow", "USES", "Redfinch"), ("Hallowick", "USES", "Greyling")],
        ),
        (
            "Kestrow uses Redfinch and depends on Greyling.",
            [("Kestrow", "USES", "Redfinch"), ("Kestrow", "DEPENDS_ON", "Greyling")],
        ),
        (
            "The billing service depends on the Greyling Gateway.",
            [("billing service", "DEPENDS_ON", "Greyling Gateway")],
        ),
        (
            "The Kestrow billing service requires a message queue.",
            [("Kestrow billing service", "DEPENDS_ON", "message queue")],
        ),
        ("`post_entry` requires `ledger.core`.", [("post_entry", "DEPENDS_ON", "ledger.core")]),
        ("**Kestrow** uses [Redfinch](https://example.com).", [("Kestrow", "USES", "Redfinch")]),
        ("Redfinch is used by Kestrow.", [("Kestrow", "USES", "Redfinch")]),
        ("Kestrow's owner is Isbet.", [("Isbet", "OWNS", "Kestrow")]),
        ("Tavi is an engineer at Quorvane.", [("Tavi", "IS_A", "engineer")]),
        ("Isbet is the head of sales.", [("Isbet", "IS_A", "head of sales")]),
        ("Tavi Orrel: I work at Quorvane.", [("Tavi Orrel", "WORKS_AT", "Quorvane")]),
        (
            "Kestrow uses Redfinch\nTavi works at Quorvane",
            [("Kestrow", "USES", "Redfinch"), ("Tavi", "WORKS_AT", "Quorvane")],
        ),
        ("Kestrow does not use Redfinch, but Hallowick uses Greyling.", [("Hallowick", "USES", "Greyling")]),
    ],
)
def test_a_relation_has_whole_names_as_its_ends(text, expected):
    assert triples(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Kestrow does not use Redfinch.",
        "Kestrow never uses Redfinch.",
        "Redfinch is not a database.",
        "Redfinch requires no database.",
        "Neither Ann nor Bob works at Kestrow.",
        "It is not true that Kestrow uses Redfinch.",
        "If Kestrow uses Redfinch, we are fine.",
        "Kestrow uses Redfinch if the trial goes well.",
        "Kestrow might use Redfinch.",
        "Maybe Tavi works at Quorvane.",
        "I wonder whether Kestrow depends on Redfinch.",
        "Does Kestrow use Redfinch?",
        "A friend of Tavi works at Quorvane.",
        "This is a good idea.",
        "~~Kestrow uses Redfinch.~~",
        "```\nKestrow uses Redfinch.\n```",
    ],
)
def test_a_negated_hypothetical_or_vague_sentence_asserts_nothing(text):
    assert triples(text) == []


def test_a_relation_cites_its_sentence_and_keeps_its_dates_as_written():
    (relation,) = found_in("It rained. Tavi works at Quorvane since March 2024. So there.", "relations")
    assert relation["quote"] == "Tavi works at Quorvane since March 2024."
    assert (relation["confidence"], relation["valid_from"]) == (0.6, "March 2024")
