import random
from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from kg_pipeline.sources.chunks import LONGEST, chunks_of
from kg_pipeline.sources.formats.markdown import read_note

PIECES = st.sampled_from(
    [
        "\n",
        "\n\n",
        "# Title\n",
        "- item\n",
        "```\n",
        "Tasks:\n",
        "| a | b |\n",
        "One sentence. ",
        "word " * 200,
        "字" * 900,
    ]
)
WITHOUT_ASIDES = st.text(st.characters(codec="utf-8", exclude_characters="~<^\u0336"), max_size=5)


def chunks(text):
    return chunks_of(read_note("a.md", "markdown", text, []))


def paragraphs(seed, count):
    pick = random.Random(seed)
    return [" ".join(f"w{pick.randrange(999)}" for _ in range(pick.randrange(5, 90))) + "." for _ in range(count)]


@settings(max_examples=150)
@given(st.lists(PIECES | WITHOUT_ASIDES, max_size=40).map("".join))
def test_chunks_are_bounded_in_order_and_hold_every_word(text):
    found = chunks(text)
    assert all(chunk.text == text[chunk.start : chunk.end] and len(chunk.text) <= LONGEST for chunk in found)
    assert all(before.end <= after.start for before, after in pairwise(found))
    assert sum(letter.isalnum() for chunk in found for letter in chunk.text) == sum(map(str.isalnum, text))


@settings(max_examples=60)
@given(st.integers(), st.integers(0, 199), st.sampled_from(["\n\n", "\n- "]), st.booleans())
def test_an_edit_in_a_long_text_without_headings_moves_only_nearby_cuts(seed, at, joint, is_insertion):
    before = paragraphs(seed, 200)
    after = [*before[:at], "Something else entirely was said here.", *before[at + (not is_insertion) :]]
    known = {chunk.text for chunk in chunks(joint.join(before))}
    text = joint.join(after)
    new = [chunk for chunk in chunks(text) if chunk.text not in known]
    edit = text.index("Something")
    assert new and all(edit - 2 * LONGEST < chunk.start and chunk.end < edit + 2 * LONGEST for chunk in new)


def test_a_short_note_is_one_chunk_without_its_front_matter():
    (chunk,) = chunks("---\ntitle: A\n---\n# Plan\n\n## First\n\nOne.\n\nTwo.\n")
    assert chunk.text.startswith("# Plan") and chunk.headings == ((1, "Plan"), (2, "First"))


def test_a_hash_in_code_is_no_heading():
    assert len(chunks("Intro\n\n```sh\n# comment\nls\n```\n")) == 1


def test_a_chunk_cut_from_a_list_a_table_or_code_knows_what_it_continues():
    lines = paragraphs(1, 30)
    for lead, body in (
        ("Action items:", "".join(f"- {line}\n" for line in lines)),
        ("| task | owner |", "".join(f"| {line} | Tavi |\n" for line in lines)),
        ("```python", "\n".join(lines)),
    ):
        first, *rest = chunks(f"{lead}\n{body}")
        assert first.lead == "" and {chunk.lead for chunk in rest} == {lead}


def test_no_cut_parts_a_decision_from_its_terms():
    text = " ".join(
        f"{filler} Isbet approved refund {n}. Total ${n},000." for n, filler in enumerate(paragraphs(2, 200))
    )
    assert not any(chunk.text.startswith("Total") for chunk in chunks(text))
