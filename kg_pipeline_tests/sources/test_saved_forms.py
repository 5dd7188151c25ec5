"""Inputs as editors, spreadsheets and web pages leave them."""

import json

import pytest

from kg_pipeline import KgError
from kg_pipeline.config.settings import parse_settings

LINE = {"id": "a", "text": "Tavi met Quorvane.", "mentions": [{"start": 0, "end": 4}, {"start": 9, "end": 17}]}


def deciding_on(tgt):
    return json.dumps(LINE | {"decisions": [{"src": 0, "tgt": tgt, "relation_type": "APPROVED"}]})


def test_front_matter_may_have_no_break_spaces(read_files):
    note = read_files({"a.md": "---\ntitle:\xa0Plan\ntags:\n\xa0\xa0-\xa0sales\n---\nHello"}).documents["a.md"]
    assert (note.title, note.tags) == ("Plan", ["sales"])


@pytest.mark.parametrize("via", ["Slack.", "ｓｌａｃｋ"])
def test_a_channel_is_what_rules_call_it(read_files, via):
    assert read_files({"a.md": f"---\nvia: {via}\n---\nHello"}).documents["a.md"].via == "slack"


REFUSED = {
    "nul.md:2": ("Tavi Orlo approved the budget.\nIsbet did not.\0\n", "a NUL character"),
    "indented.jsonl": (json.dumps([LINE, LINE], indent=2), "one JSON list"),
    "compact.jsonl": (f"[{json.dumps(LINE)},\n{json.dumps(LINE)}]", "one JSON list"),
    "quoted.jsonl:1": (deciding_on("1"), "a name or mention 1"),
    "team/2026-05-12.json": ("", "is empty"),
}


@pytest.mark.parametrize("place", REFUSED)
def test_a_form_that_cannot_be_read_fails_once_with_its_cause(read_files, place):
    content, cause = REFUSED[place]
    [failed] = read_files({place.partition(":")[0]: content, "channels.json": [{"id": "C1", "name": "team"}]}).failed
    assert failed.place == place and cause in failed.reason


def test_a_number_that_is_no_index_is_a_name(read_files):
    assert not read_files({"a.jsonl": deciding_on("4711")}).failed


@pytest.mark.parametrize(
    ("line", "way_out"),
    [
        ('sources =\xa0["a"]', r"Column 10 has an invisible character \(U\+00A0\)"),
        ("sources = [“a”]", "straight quotes"),
        ("```toml", "code fence"),
        (r'sources = ["C:\Users\tavi"]', "a path with /"),
        (r'sources = ["chat\sales"]', "a path with /"),
        ("sources =", "Write each key once"),
    ],
)
def test_pasted_toml_is_refused_with_what_is_wrong_in_it(line, way_out):
    with pytest.raises(KgError, match=rf"kg\.toml:2: .*{way_out}"):
        parse_settings(f"# Settings\n{line}\n", "kg.toml")
