import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kg_pipeline.extract.agent_files.atoms import Atoms


def atoms(text, section="Guide"):
    return Atoms().extract((text, section)).memories


def texts(text):
    return [one.text for one in atoms(text)]


def test_a_paragraph_is_split_into_sentences_that_stand_alone():
    assert texts("The queue is Redis. It runs on port 6380.\nPrices are in\ncents everywhere.") == [
        "The queue is Redis. It runs on port 6380.",
        "Prices are in cents everywhere.",
    ]


@pytest.mark.parametrize(
    "sentences",
    [
        ["Print `done. Next` at the end.", "Logs go to a file, e.g. Kestrow's."],
        ["提交之前必须运行全部的测试用例。", "永远不要把密钥提交到代码仓库里面！"],
    ],
)
def test_a_sentence_ends_at_any_scripts_stop_but_not_in_code_or_an_abbreviation(sentences):
    assert texts(" ".join(sentences)) == sentences


def test_an_item_keeps_the_label_that_gives_it_its_meaning():
    found = atoms("**Never:**\n\n- Rebase a shared branch\n- Log a card number\n\nThe rest is up to you.")
    assert [(one.text, one.type) for one in found[:2]] == [
        ("Never: Rebase a shared branch", "anti_pattern"),
        ("Never: Log a card number", "anti_pattern"),
    ]
    assert found[2].text == "The rest is up to you."


def test_code_stays_with_its_caption():
    assert texts("Builds are slow. To ship:\n\n```sh\n# all of it\nmake ship\n```") == [
        "Builds are slow.",
        "To ship:\n```sh\n# all of it\nmake ship\n```",
    ]


def test_imports_and_comments_are_skipped():
    assert texts("@docs/style.md\n@import ./more.md\n- @~/mine.md\n<!-- not\nfor agents -->\nAsk @ilse first.") == [
        "Ask @ilse first."
    ]


def test_a_row_names_its_columns():
    assert texts("| Task | Command |\n|---|---|\n| Lint | `make lint` |") == ["Task: Lint; Command: `make lint`"]


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("The API lives in `api/`.", "semantic"),
        ("Imports don't need an extension.", "semantic"),
        ("Run the linter before you commit.", "procedural"),
        ("Do not edit generated files.", "anti_pattern"),
    ],
)
def test_each_atom_has_a_type(text, kind):
    assert [one.type for one in atoms(text)] == [kind]


PARTS = ["- ", "  - ", "\n", "\n\n", "```\n", "Note:", "Go. ", "word " * 90, "x" * 2000, "| a | b |\n", "# T\n", "。"]


@settings(max_examples=50)
@given(st.lists(st.sampled_from(PARTS), max_size=12).map("".join))
def test_any_text_gives_atoms_of_a_bounded_size_with_true_spans(text):
    for one in atoms(text):
        assert 12 <= len(one.text) <= (1800 if "```" in one.text else 350)
        assert 0 <= one.start < one.end <= len(text) and text[one.start : one.end].strip()
