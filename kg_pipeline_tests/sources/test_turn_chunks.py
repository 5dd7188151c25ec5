import random

from hypothesis import given, settings
from hypothesis import strategies as st

from kg_pipeline.schema.documents import Document
from kg_pipeline.sources.chunks import LONGEST, chunks_of, closed_chunks
from kg_pipeline.sources.turns import Said, transcript

ODD = ["ok", "Total $5,000.", "# Heading\nMore.", "Title\n===", "```\ncode", "字" * 1700, "A long one. " * 200, "..."]


def talk(seed, count, odd=0.15):
    pick = random.Random(seed)

    def words():
        usual = " ".join(f"w{pick.randrange(999)}" for _ in range(pick.randrange(1, 90))) + ". Yes."
        return pick.choice(ODD) if pick.random() < odd else usual

    return [Said(pick.choice(["Isbet", "Tavi", None]), words()) for _ in range(count)]


def document(text, turns=()):
    return Document(id="call", source="call", format="text", title="call", text=text, turns=list(turns))


def spoken(said):
    return document(*transcript(said))


@settings(max_examples=20)
@given(st.integers())
def test_only_a_turn_longer_than_a_chunk_is_cut(seed):
    call = spoken([*talk(seed, 40), Said(None, "x " * 799 + "xx"), Said("Tavi", "Bye.")])
    chunks = chunks_of(call)
    assert all(one.text == call.text[one.start : one.end] and len(one.text) <= LONGEST for one in chunks)
    assert sum(letter.isalnum() for one in chunks for letter in one.text) == sum(map(str.isalnum, call.text))
    short = [turn for turn in call.turns if turn["end"] - turn["start"] <= LONGEST]
    assert not any(turn["start"] < one.end < turn["end"] for turn in short for one in chunks)
    assert not any(one.headings for one in chunks)


def test_a_long_turn_is_cut_by_sentences_that_know_their_speaker():
    first, *rest = chunks_of(spoken([Said("Isbet", " ".join(f"This is point {n}." for n in range(300)))]))
    assert first.lead == "" and rest and all(one.text.startswith("This") and one.lead == "Isbet:" for one in rest)


@settings(max_examples=80)
@given(st.integers(), st.integers(0, 39), st.floats(0, 1))
def test_neither_more_turns_nor_more_words_in_the_last_change_a_closed_chunk(seed, count, share):
    said = talk(seed, 40)
    begun = said[count]._replace(text=said[count].text[: int(share * len(said[count].text))])
    early, late = spoken([*said[:count], begun]), spoken(said)
    closed = closed_chunks(early)
    assert closed == chunks_of(early)[: len(closed)] == chunks_of(late)[: len(closed)]
    assert closed == closed_chunks(late)[: len(closed)]


@settings(max_examples=80)
@given(st.integers(), st.floats(0, 1), st.sampled_from(["\n", "\n\n"]))
def test_appending_to_a_text_changes_no_closed_chunk(seed, share, joint):
    text = joint.join(f"{one.speaker}: {one.text}" if one.speaker else one.text for one in talk(seed, 40))
    early = document(text[: int(share * len(text))])
    closed = closed_chunks(early)
    assert closed == chunks_of(early)[: len(closed)] == chunks_of(document(text))[: len(closed)]


@settings(max_examples=15)
@given(st.integers(), st.integers(0, 99), st.booleans())
def test_an_edit_moves_no_far_cut_and_only_the_tail_is_open(seed, at, is_insertion):
    said = talk(seed, 100, odd=0)
    known = {one.text for one in chunks_of(spoken(said))}
    call = spoken([*said[:at], Said("Oren", "Something else."), *said[at + (not is_insertion) :]])
    edit, new = call.text.index("Oren"), [one for one in chunks_of(call) if one.text not in known]
    assert new and all(edit - 2 * LONGEST < one.start and one.end < edit + 2 * LONGEST for one in new)
    assert call.turns[-1]["start"] - closed_chunks(call)[-1].end <= LONGEST + 2
