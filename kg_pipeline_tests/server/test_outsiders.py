"""Every route and every tool, called by someone who may not read a part of the workspace."""

import json
import re

import pytest

from kg_pipeline_tests.folders import marked, rule
from kg_pipeline_tests.server.firm import DEAL, ONTOLOGY, build, serving
from kg_pipeline_tests.server.test_mcp import connected
from kg_pipeline_tests.server.test_safety import bearer

MARKERS = "zanzibar", "personnel", "case-77", "777"
"""A word, a path, an id and an amount of the closed documents."""
CLOSED = {"src": "Isbet Marlune", "tgt": "Zanzibar Clinic", "relation_type": "APPROVES"}
DRAFT = {"rule_files": {"rules/a.rules": rule("amount > 1 or percent > 0")}}
_TIMES = re.compile(r'"(?:published_at|at)":"[^"]*T[^"]*"')


def with_closed_documents(path):
    """They have a fuller name, a merge, the end of a fact, a decision, a task, a memory and a failure."""
    firm = build(path)
    firm.configure(extraction='\n[[access]]\npaths = ["personnel/"]\nreaders = ["hr"]')
    text = "[Isbet Zanzibar Marlune|person] sued [Zanzibar Clinic|organization]. [Isbet Marlune|person] won."
    case = {"id": "case-77", "relations": [{"src": 0, "type": "SUED", "tgt": 1}], "published_at": "2026-01-01"}
    firm.write_lines(
        "more.jsonl", case | marked(text) | {"readers": ["hr"], "decisions": [CLOSED | {"percent": 0.2777}]}
    )
    firm.write(
        "personnel/zanzibar.md",
        "---\ndate: 2026-06-01\ntags: zanzibar\n---\n# Weekly\n\nTavi Orrel no longer works at Quorvane Ltd.\n\n"
        "ACTION: Tavi Orrel to call Zanzibar\n\nRESOLVED: do not ship it\n\nIsbet Marlune approved $7,777 for Kestrow.",
    )
    firm.write("personnel/CLAUDE.md", "# Rules\n\n- Never push to Zanzibar without a review.\n")
    firm.write("personnel/zanzibar.pdf", "No PDF.")
    firm.run()
    firm.emit(CLOSED | {"key": "zanzibar", "percent": 0.2777})
    firm.merge("Skipper", "Isbet Zanzibar Marlune")
    firm.assert_fact("Tavi Orrel", "VISITS", "Zanzibar Clinic")
    firm.review(
        {one["id"]: False for one in firm.review_queue("decision") if one["percent"] == 0.2777}, note="Zanzibar"
    )
    firm.run()
    return firm


@pytest.fixture(scope="module")
def firm(tmp_path_factory):
    return with_closed_documents(tmp_path_factory.mktemp("closed") / "firm")


def closed_ids(firm):
    def ids(workspace):
        return set(re.findall(r"\b[a-z]-[0-9a-f]{16}\b", str([workspace.exported(), workspace.judgements()])))

    return sorted(ids(firm) - ids(firm.reading_as()))


def leaks(firm, said, asked=""):
    secrets = (one for one in (*MARKERS, *firm.secret_ids) if one not in asked.casefold())
    # An id or a hash may have an amount's digits by chance.
    plain = re.sub(r"[0-9a-f]{12,}|0\.\d{5,}|/pytest[^\s\"]*/", "", said.casefold())
    return [one for one in secrets if one in (said if one in firm.secret_ids else plain)]


def probes(firm, *, few=False):
    """What an outsider might guess: open things, near misses of closed ones, and their very names and ids."""
    ids = {one[0]: one for one in firm.secret_ids}.values()
    if few:
        return ["Isbet Marlune", "Zanzibr Clinic", "case-77", *(one for one in ids if one[0] in "dej")]
    names = "Isbet Marlune", "Tavi Orrel", "Zanzibr Clinic", "Zanzibar Clinic", "personel/zanzibr.md", "case-77"
    return [*names, "discount ship review", "personnel/zanzibar.md", *(one[:12] for one in ids)]


def request_of(route, method, operation, probe):
    named = dict.fromkeys(("q", "name", "a", "id", "containing"), probe) | {"b": "Kestrow", "by": "owner"}
    required = {one["name"] for one in operation["parameters"] if one["in"] == "query" and one["required"]}
    offered = {one["name"] for one in operation["parameters"] if one["in"] == "query"}
    filters = [
        {},
        *({name: probe} for name in sorted(offered & {"containing", "source", "document", "owner", "about", "q"})),
    ]
    filters += [{"among": among} for among in ("entities", "decisions") if "among" in offered]
    bodies = {
        "documents": {"documents": [{"id": probe, "text": "Hello."}]},
        "turns": {"call": "weekly", "turns": [{"speaker": "Oda", "text": "Hello."}]},
        "decisions": DEAL | {"tgt": probe, "approved_by": probe, "percent": 0.2},
        "reviews": {"answers": {probe: True}},
        "judgements/merge": {"a": probe, "b": "Kestrow"},
        "judgements/separate": {"a": probe, "b": "Skipper"},
        "judgements/assert": {"src": probe, "type": "KNOWS", "tgt": "Kestrow"},
        "judgements/retract": {"id": probe},
        "judgements/mark": {"document": probe, "start": 0, "end": 5},
        "judgements/dismiss": {"decision": probe},
        "judgements/undo": {"id": probe},
        "diff": {"threshold": 0.5, **DRAFT},
        "apply": {},
        "run": {},
        "rules/validate": DRAFT,
        "rules/evaluate": {"decision": DEAL | {"tgt": probe}, **DRAFT},
        "rules/backtest": DRAFT,
        "rules/draft": {"policy": "No discounts."},
        "rules/toggle": {"name": "limit", "enabled": True},
        "ontology/validate": {"text": ONTOLOGY + '[links.SUED]\nsrc = ["organization"]\ntgt = ["person"]\n'},
        "ontology/draft": {"llm": False},
    }
    for more in filters:
        yield {name: named.get(name, "0") for name in required} | more, bodies[route] if method == "post" else None


def requests(api, firm, *, writing):
    writes = ("documents", "turns", "decisions", "reviews", "judgements/", "apply", "run", "rules/toggle")
    found = {}
    for path, methods in api.app.openapi()["paths"].items():
        route = path.partition("{workspace}/")[2]
        for method, operation in methods.items() if route else ():
            if (method != "get" and route.startswith((*writes, "document"))) == writing:
                for probe in probes(firm, few=writing):
                    for params, body in request_of(route, method, operation, probe):
                        found[json.dumps([method, route, params, body])] = method, route, params, body
    return found


def told(reply):
    return reply.text + reply.headers.get("Kg-Notes", "")


@pytest.fixture(scope="module", autouse=True)
def with_secret_ids(firm):
    firm.secret_ids = closed_ids(firm)


def test_each_route_answers_an_outsider_as_it_would_if_the_closed_documents_did_not_exist(firm, copy_firm):
    fresh, outsider = copy_firm(), bearer(firm, "--write", "--reader", "sales")
    with serving(firm) as api, serving(fresh) as other:
        marked_for_the_owner = set()
        for asked, (method, route, params, body) in requests(api, firm, writing=False).items():
            reply = api.request(method, route, params=params, json=body, headers=outsider)
            assert not leaks(firm, told(reply), asked), asked
            # These tell of the settings and of the last run, which a fresh workspace has of its own.
            if route not in ("overview", "status", "configuration"):
                expected = other.request(method, route, params=params, json=body)
                assert _TIMES.sub("", told(reply)) == _TIMES.sub("", told(expected)), asked
            if route not in marked_for_the_owner and leaks(
                firm, told(api.request(method, route, params=params, json=body)), asked
            ):
                marked_for_the_owner.add(route)
        assert len(marked_for_the_owner) >= 17, "the questions do reach what is closed"
        assert api.get("overview", headers=outsider).json()["totals"] == other.get("overview").json()["totals"]
        assert "Zanzibar" in api.get("entities", headers=bearer(firm, "--reader", "HR")).text
        assert "Zanzibar" not in api.get("entities", headers=bearer(firm)).text


def test_no_tool_tells_an_outsider_of_a_closed_document(firm):
    with connected(firm, "--reader", "sales") as agent:
        answered = set()
        for probe in [*probes(firm, few=True), "discount ship review"]:
            given = {"decision": DEAL | {"tgt": probe}, "text": "Lunch is at noon."}
            for name, tool in agent.tools.items():
                wanted = tool.input_schema.get("required") or {"query"} & set(tool.input_schema["properties"])
                if tool.annotations.read_only_hint or name not in answered:
                    is_error, said = agent.reply(name, {one: given.get(one, probe) for one in wanted})
                    assert not leaks(firm, said, probe), (name, probe)
                    answered |= set() if is_error else {name}
        assert answered == set(agent.tools)


def test_no_write_tells_an_outsider_of_a_closed_document_or_changes_one(firm):
    outsider, closed = bearer(firm, "--write"), firm.document("case-77")
    declines = [one for one in firm.judgements() if one["note"] == "Zanzibar"]
    with serving(firm) as api:
        succeeded, routes, typed = set(), set(), ""
        for asked, (method, route, params, body) in requests(api, firm, writing=True).items():
            reply = api.request(method, route, params=params, json=body, headers=outsider)
            typed += asked if reply.is_success else ""
            assert not leaks(firm, told(reply), asked + typed), asked
            routes.add(route)
            succeeded |= {route} if reply.is_success else set()
        assert {"documents", "document", "decisions", "judgements/merge", "run"} <= succeeded < routes
        assert api.get("wait", params={"wait": 120}, headers=outsider).json()["graph"] == {"done": True, "error": None}
        assert "zanzibar.pdf" in api.get("wait").json()["graph"]["error"]
    assert firm.document("case-77")["text"] == closed["text"]
    assert declines == [one for one in firm.judgements() if one["note"] == "Zanzibar"]
