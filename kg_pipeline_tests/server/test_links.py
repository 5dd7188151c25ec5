"""Evidence links back to its source at every door, and a document's id may be any address."""

import json

import pytest

from kg_pipeline_tests.folders import QuickFolder, marked, rule
from kg_pipeline_tests.server.firm import serving
from kg_pipeline_tests.server.test_mcp import connected

ID = "imaps://oda@example.com/Deals & 100%/7-42.eml#offer +1?.md"
LINK, SECRET = "https://example.com/deals/7?a=1&b=2#top", "https://example.com/board/takeover"
TEXT = "[Isbet Marlune|person] approved a 25% discount for [Quorvane|organization].\n\n[Tavi Orrel|person] works at "
TEXT += "[Kestrow|organization].\n\nACTION: Tavi Orrel to send the quote\n"


@pytest.fixture(scope="module")
def notes(tmp_path_factory):
    notes = QuickFolder(tmp_path_factory.mktemp("links") / "notes")
    closed = {"id": "board", "uri": SECRET, "metadata": {"readers": ["board"]}} | marked(TEXT.replace("25", "40"))
    notes.write_lines("a.jsonl", {"id": ID, "uri": LINK, "published_at": "2026-05-12"} | marked(TEXT), closed)
    notes.write("rules/a.rules", rule("percent > 0.15").replace("end\n", '    notify("Deep")\nend\n'))
    assert notes.run().ok
    return notes


@pytest.mark.parametrize(
    "command",
    [
        ["decisions"],
        ["tasks"],
        ["records"],
        ["review"],
        ["search", "discount", "--source", ID],
        ["search", "discount", "--source", "imaps://oda@example.com"],
        ["precedents", "discount"],
        ["ask", "discount"],
        ["show", f"Kestrow@{ID}"],
        ["timeline", "Quorvane"],
        ["path", "Tavi Orrel", "Kestrow"],
        ["why", f"Quorvane@{ID}"],
    ],
    ids=" ".join,
)
def test_a_command_shows_the_link_on_a_line_of_its_own_and_none_of_a_closed_document(notes, command):
    printed, listed = (notes.kg(*command, "--reader", "nobody", *more).stdout for more in ([], ["--json"]))
    assert LINK in map(str.strip, printed.splitlines()) and LINK in listed and SECRET not in printed + listed


def test_why_gives_a_decisions_link_once(notes):
    (decision,) = (one for one in notes.decisions() if one["document"] == ID)
    assert notes.kg("why", decision["id"]).stdout.count(LINK) == 1


def test_a_message_has_the_link(notes):
    assert {one["decision"]["link"] for one in notes.outbox()} == {LINK, SECRET}


def test_the_http_api_takes_an_address_as_an_id(notes):
    with serving(notes, read_only=True) as api:
        assert api.get("document", params={"id": ID}).json().items() >= {"id": ID, "link": LINK}.items()
        for route, given in (("search", {"q": "discount", "source": ID}), ("why", {"id": f"Quorvane@{ID}"})):
            assert json.dumps(LINK) in api.get(route, params=given).text


def test_an_agent_is_given_the_link(notes):
    with connected(notes, "--read-only") as agent:
        (hit,) = agent("search", query="discount", source=ID)["results"]
        assert (hit["document"], hit["link"]) == (ID, LINK)
        assert LINK in [one["link"] for one in agent("why", id=f"Quorvane@{ID}")["evidence"]]
