import pytest

from kg_pipeline.extract.structure import Structure
from kg_pipeline.resolve.findings import Found, Sighting
from kg_pipeline.resolve.library import Library
from kg_pipeline.resolve.relations import resolve_links
from kg_pipeline.resolve.tallies import Tallies
from kg_pipeline.schema.tables import table
from kg_pipeline.sources.chunks import chunks_of
from kg_pipeline.sources.formats import markdown
from kg_pipeline.text.markdown import readable
from kg_pipeline_tests.sources.files import read_with


def note(text, name="plan.md"):
    return markdown.read_note(name, "markdown", text, [])


def test_links_and_embeds_find_notes_by_name_alias_and_block():
    renewal = note("---\naliases: [The Deal, Budget]\n---\nSoon. ^terms\n", "deals/Renewal.md")
    documents = Library(
        table("documents", map(vars, (renewal, note("Tight.", "money/Budget.md"), note("", "files/deal.pdf"))))
    )
    text = "[[the deal]] [[Budget]] [[lost.pdf]] ![[Renewal#^terms]] ![[chart.png]] ![[deal.pdf]]"
    links = [Sighting("plan.md", one.name, one.type) for one in Structure().extract((text, "")).mentions]
    resolved = resolve_links(Found(links, [], [], [], []), documents, Tallies()).sightings
    assert [one.name for one in resolved] == [renewal.id, "money/Budget.md", renewal.id, "files/deal.pdf"]


def test_comments_of_any_length_hold_no_links_or_tags():
    long = "%%\n# Draft\n" + "Ask [[Tavi]] about #valves.\n\n" * 200 + "%%\n"
    chunks = chunks_of(note(f"%% [[Oda]] %% Fine %% or\n%%\n\n{long}\nSee [[Isbet]].\n"))
    found = [one.name for chunk in chunks for one in Structure().extract((chunk.text, chunk.lead)).mentions]
    assert found == ["Isbet"]


def test_block_ids_and_callout_marks_are_no_words():
    assert readable("[!warning]- Isbet agreed. ^a1b2c3") == "Isbet agreed."
    assert readable("[!decision] Raise it to 2 ^10") == "[!decision] Raise it to 2 ^10"


def test_inline_fields_are_properties_unless_the_front_matter_has_them():
    document = note("---\nvia: email\n---\ndate:: [[2026-05-12]]\nVia:: slack\n```\ntitle:: code\n```\n")
    assert (document.published_at, document.via, document.title) == ("2026-05-12", "email", "plan")


@pytest.mark.parametrize("name", ["Daily/2026-05-12.md", "2026/05/12.md", "2026/05-May/2026-05-12-Tuesday.md"])
def test_a_daily_note_has_the_date_of_its_name(name):
    assert note("Met Isbet.", name).published_at == "2026-05-12"


def test_templates_are_skipped():
    documents, source = read_with(markdown, "---\ndate: {{date}}\n---\n", "99 Templates/Meeting.md")
    assert (documents, source.skipped[0].reason) == ([], "a template")
    assert read_with(markdown, "We use two templates.", "templates/about.md")[0]
