import re

import pytest

from kg_pipeline.extract.name_boundaries import whole_names
from kg_pipeline.extract.phrases import names_in

MARK = re.compile(r"\[([^]]+)\]([POLpol])")
TYPES = {"p": "person", "o": "organization", "l": "location"}


def mended(marked):
    """Brackets mark what a model found; a small letter, that it is unsure."""
    text = MARK.sub(r"\1", marked)
    spans = [
        (m.start() - 3 * n, m.end(1) - 3 * n - 1, TYPES[m[2].lower()], 1.0 if m[2].isupper() else 0.7)
        for n, m in enumerate(MARK.finditer(marked))
    ]
    return [text[name.start : name.end] for name in whole_names(text, spans)]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("We met [Dr. Isbet Marlune]P.", ["Isbet Marlune"]),
        ("We met [Quorvane]O Vice President [Isbet Marlune]P today.", ["Quorvane", "Isbet Marlune"]),
        ("We met [Quorvane]O Product Manager [Isbet Marlune]P.", ["Quorvane", "Isbet Marlune"]),
        ("We met [Tavi Orrel]P Jr. and [Quorvane, Inc]O. today.", ["Tavi Orrel Jr.", "Quorvane, Inc."]),
        ("We met [Isbet's]P team and [Essary]L-based [Quorvane]O.", ["Isbet", "Essary", "Quorvane"]),
        ("We saw [Quorvane S]O.A. at the [Essary Art]L [Museum]O.", ["Quorvane S.A.", "Essary Art Museum"]),
        ("We saw the [Quorvane]o [Valve Works]l.", ["Quorvane Valve Works"]),
        ("We use [Redfinch Manager]O.", ["Redfinch Manager"]),
    ],
)
def test_the_model_and_the_patterns_agree_on_where_a_name_ends(text, names):
    plain = MARK.sub(r"\1", text)
    assert mended(text) == names
    assert [plain[name.start : name.end] for name in names_in(plain, 0, len(plain))] == names


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("We saw [Mount]O [Tarn]P with [Van]P [Orrel]L.", ["Mount Tarn", "Van Orrel"]),
        ("We told the [Inspection]O and [Valve Service]O.", ["Inspection and Valve Service"]),
    ],
)
def test_names_that_the_model_joins_or_cuts_are_mended(text, names):
    assert mended(text) == names


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("The [Tarn Board Inspection Order]O 7741 is open.", ["Tarn Board Inspection Order 7741"]),
        ("The [Tarn Board Inspection]O [Order]l 7741 needs work.", ["Tarn Board Inspection Order 7741"]),
        ("The [Tarn Board]O [Inspection Order]L 7741 is open.", ["Tarn Board", "Inspection Order 7741"]),
        ("See [Purchase Order]O No. 12 and [Purchase Order]O #13.", ["Purchase Order No. 12", "Purchase Order #13"]),
        ("See [Safety Directive A]O-17 in [Tarn Hall]L 4B.", ["Safety Directive A-17", "Tarn Hall 4B"]),
        ("Then [Velmora Council]O Resolution 2026/14 passed.", ["Velmora Council Resolution 2026/14"]),
        ("Then [Redfinch]O 2 is out.", ["Redfinch 2"]),
        ("We sent [Tarn Station]L 12 laptops and paid [Quorvane]O 5000.", ["Tarn Station", "Quorvane"]),
        ("Visit [Tarn Hall]L 12 May, or give [Tarn Hall]L 20% off.", ["Tarn Hall", "Tarn Hall"]),
        ("The [Quorvane]O 2025 revenue rose. In [Essary]L 40 voted.", ["Quorvane", "Essary"]),
    ],
)
def test_a_numbered_thing_keeps_its_number_and_other_numbers_stay_out(text, names):
    assert mended(text) == names
