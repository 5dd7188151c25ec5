import unicodedata
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kg_pipeline.config.settings import Extraction
from kg_pipeline.models.classifier import load_recognizer, word_depths
from kg_pipeline.schema.reports import Progress

PHRASES = ["Isbet Marlune", "Quorvane", "O'Tarn", "met", "in Oslo", ".", "-", "'s", "\n\n", "🎉", "\ud83d", "C++"]
TEXTS = st.lists(st.sampled_from(PHRASES) | st.text(max_size=4), max_size=6).map(" ".join)


@pytest.fixture(scope="module")
def recognizer():
    return load_recognizer(Extraction().ner_model, Progress())


def written(recognizer, text):
    return [text[name.start : name.end] for name in recognizer.names(text)]


def test_people_organizations_and_places_are_told_apart(recognizer):
    text = "Isbet Marlune joined Quorvane Industries in Lisbon, and speaks German."
    names = recognizer.names(text)
    assert [(text[name.start : name.end], name.type) for name in names] == [
        ("Isbet Marlune", "person"),
        ("Quorvane Industries", "organization"),
        ("Lisbon", "location"),
        ("German", "other"),
    ]
    assert all(0.9 < name.score <= 1 for name in names)


@pytest.mark.parametrize(
    "name",
    [
        "Quorvane",
        "Isbet Marlune",
        "Zoë Ardévane",
        unicodedata.normalize("NFD", "Zoë Ardévané"),
        "O'Tarn",
        "O’Tarn",
        "Pierre-Antoine",
        "J. R. Marlune",
    ],
)
def test_an_invented_name_comes_out_whole(recognizer, name):
    assert written(recognizer, f"The budget was approved by {name} last week.") == [name]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("We read O'Tarn's report.", ["O'Tarn"]),
        ("They hired an Oslo-based firm.", ["Oslo"]),
        ("- **Isbet Marlune**: port it to C++", ["Isbet Marlune", "C++"]),
        ("🎉🎉 Thanks to Isbet Marlune🎉 for this", ["Isbet Marlune"]),
    ],
)
def test_a_name_ends_where_a_reader_would_end_it(recognizer, text, names):
    assert written(recognizer, text) == names


def test_a_name_never_spans_paragraphs(recognizer):
    assert written(recognizer, "Isbet\n\nMarlune") == ["Isbet", "Marlune"]


@pytest.mark.parametrize("text", ["", " \n", "\u200b", "🎉"])
def test_a_text_without_words_has_no_names(recognizer, text):
    assert recognizer.names(text) == []


def test_a_text_longer_than_the_window_has_each_name_once(recognizer):
    text = "The plan for the next year was approved by Isbet Marlune after a long debate. " * 30
    assert written(recognizer, text) == ["Isbet Marlune"] * 30


def test_no_word_is_lost_or_repeated_where_windows_meet(tiny_classifier):
    recognizer = load_recognizer(str(tiny_classifier), Progress())
    for length in range(60):
        words = (["Isbet", "met", "Quorvane"] * 20)[:length]
        assert written(recognizer, " ".join(words)) == [word for word in words if word != "met"]


@settings(max_examples=12, deadline=None)
@given(texts=st.lists(TEXTS, min_size=1, max_size=3), threads=st.integers(2, 4))
def test_names_depend_on_neither_other_texts_nor_the_thread_count(recognizer, texts, threads):
    alone = [recognizer.names(text) for text in texts]
    with ThreadPoolExecutor(threads) as pool:
        assert list(pool.map(recognizer.names, reversed(texts))) == alone[::-1]
    for text, names in zip(texts, alone, strict=True):
        assert all(0 <= name.start < name.end <= len(text) for name in names)
        assert all(before.end <= after.start for before, after in pairwise(names))


def test_only_words_near_a_possible_name_are_read_and_the_nearest_deepest():
    text = "The plan that we made was sent to the Bank of the North by mail last week , as agreed"
    depths = word_depths(text.split(), 12, lambda word: word == "The")
    assert depths.tolist() == [0, 0, 0, 0, 0, 0, 3, 6, 12, 12, 12, 12, 12, 12, 6, 3, 0, 0, 0, 0]


def test_an_unfamiliar_word_is_never_as_sure_as_a_known_one(recognizer):
    invented, known = recognizer.names("We flew from Hallowick to Lisbon.")
    assert invented.score <= 0.9 < known.score
