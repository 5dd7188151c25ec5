"""The routes, on one server with one background process. Each test takes back what would disturb another."""

import json

import pytest

from kg_pipeline_tests.folders import marked, rule
from kg_pipeline_tests.review.drafts.conftest import model  # noqa: F401
from kg_pipeline_tests.review.drafts.test_rule_drafts import GOOD, POLICY
from kg_pipeline_tests.server.firm import DEAL, LIMITS, ONTOLOGY, serving

WAIT = {"wait": 120}
CAUGHT_UP = {"done": True, "error": None}


@pytest.fixture(scope="module")
def served(copy_firm):
    return copy_firm()


@pytest.fixture(scope="module")
def api(served):
    with serving(served) as client:
        yield client


def get(api, route, **params):
    return api.get(route, params=params).raise_for_status().json()


def post(api, route, body, **params):
    return api.post(route, json=body, params=params).raise_for_status().json()


def write(api, route, body):
    answer = post(api, route, body, **WAIT)
    assert answer["graph"] == CAUGHT_UP
    return answer


@pytest.mark.parametrize(
    ("route", "params"),
    [
        ("documents", {}),
        ("decisions", {}),
        ("entities", {}),
        ("entities", {"type": "person"}),
        ("timeline", {"name": "Isbet"}),
        ("records", {}),
        ("record-groups", {"by": "owner"}),
        ("reviews", {}),
        ("rules", {}),
    ],
)
def test_the_pages_of_a_list_add_up_to_it_and_each_has_the_true_total(api, route, params):
    whole = get(api, route, **params)
    total = len(whole["items"])
    pages = [get(api, route, **params, limit=3, offset=n) for n in range(0, total + 3, 3)]
    assert [row for page in pages for row in page["items"]] == whole["items"]
    assert {page["total"] for page in (whole, *pages)} == {total} and total > 1
    assert get(api, route, **params, limit=1, offset=1)["items"] == whole["items"][1:2]
    assert (
        get(api, route, **params, limit=0) == get(api, route, **params, offset=2**31) == {"items": [], "total": total}
    )


@pytest.mark.parametrize(
    ("route", "params", "method"),
    [
        ("entity", {"name": "Isbet", "as_of": "2024-03-02"}, lambda w: w.show("Isbet", as_of="2024-03-02")),
        ("neighbours", {"name": "Isbet", "type": ["MET"]}, lambda w: w.neighbours("Isbet", types=["MET"])),
        ("path", {"a": "Kestrow", "b": "Tavi Orrel"}, lambda w: w.path_between("Kestrow", "Tavi Orrel")),
        ("why", {"id": "Isbet"}, lambda w: w.why("Isbet")),
        ("document", {"id": "b", "start": 2, "length": 5}, lambda w: w.document("b", start=2, length=5)),
        ("search", {"q": "met", "k": 1}, lambda w: w.search("met", k=1)),
        ("recall", {"q": "push"}, lambda w: w.recall("push")),
        ("precedents", {"q": "discount", "outcome": "FLAG"}, lambda w: w.precedents("discount", outcome="FLAG")),
        ("decisions", {"as_of": "March 2024"}, lambda w: w.decisions(as_of="March 2024")),
        ("records", {"owner": "Isbet", "status": "open"}, lambda w: w.records(owner="Isbet", status="open")),
        ("tune", {}, lambda w: w.tune()),
        ("configuration", {}, lambda w: w.configuration()),
    ],
)
def test_a_question_gets_the_answer_of_its_method(api, served, route, params, method):
    answer = get(api, route, **params)
    assert answer.get("items", answer) == json.loads(json.dumps(method(served))) != []


def test_the_server_says_what_it_serves_and_how_that_stands(api):
    assert get(api, "../../health") == {"ok": True}
    assert get(api, "../../workspaces")["items"] == [{"name": "firm", "can_write": True, "readers": None}]
    assert post(api, "run", None, **WAIT) == get(api, "wait") == {"graph": CAUGHT_UP}
    overview, status = get(api, "overview"), get(api, "status")
    assert (overview["totals"], status["stale"]) == (status["totals"], [])


@pytest.mark.parametrize(
    ("method", "route", "body", "status", "kind", "says"),
    [
        ("GET", "entity?name=Nobody", None, 404, "not_found", "Nobody"),
        ("GET", "document?id=nothing", None, 404, "not_found", "nothing"),
        ("GET", "why?id=d-0123456789abcdef", None, 404, "not_found", "d-0123"),
        ("GET", "nowhere", None, 404, "not_found", "openapi.json"),
        ("GET", "../other/overview", None, 404, "not_found", "no such workspace"),
        ("PUT", "documents", None, 405, "invalid", "Method"),
        ("GET", "entities?limit=-1", None, 400, "invalid", "limit"),
        ("GET", "wait?wait=nan", None, 400, "invalid", "wait"),
        ("GET", "decisions?as_of=2024-02-31", None, 400, "invalid", "2024-02-31"),
        ("POST", "decisions", "{", 400, "invalid", "not valid JSON at character 2"),
        ("POST", "documents", '{"é": 1}'.encode("cp1252"), 400, "invalid", "UTF-8"),
        ("POST", "documents", json.dumps({"documents": [{}] * 1001}), 400, "invalid", "at most 1000"),
        ("POST", "turns", '{"call": "a", "turns": [{"text": "x"}], "after": 3}', 409, "conflict", "has 0 turns"),
        ("GET", "entities?limit=1001", None, 400, "invalid", "limit"),
        ("POST", "decisions", "[]", 400, "invalid", "JSON object"),
        ("POST", "decisions", json.dumps(DEAL | {"ammount": 1}), 400, "invalid", 'Did you mean "amount"'),
        ("POST", "judgements/retract", '{"id": "r-1"}', 404, "not_found", "r-1"),
        ("POST", "judgements/merge", '{"a": "Isbet", "b": "Nobody"}', 404, "not_found", "Nobody"),
        ("POST", "judgements/separate", '{"a": "Isbet", "b": "\\ud800"}', 400, "invalid", "half a character"),
        ("POST", "judgements/assert", '{"src": "Isbet", "type": "A", "tgt": "a\\ud800"}', 400, "invalid", "half a"),
        ("POST", "judgements/undo", '{"id": "j-1"}', 404, "not_found", "j-1"),
        ("POST", "judgements/merge", '{"a": "Isbet", "b": "Skipper", "note": "\\ud800"}', 400, "invalid", "note"),
        ("POST", "reviews", '{"answers": {"\\ud800": true}}', 404, "not_found", "kg review"),
        ("POST", "rules/toggle", '{"name": "limits", "enabled": false}', 404, "not_found", 'Did you mean "limit"'),
        ("POST", "rules/validate", '{"rule_files": {"rules/a.rules": "x"}}', 400, "invalid", "rules/a.rules:1"),
        ("POST", "rules/draft", '{"policy": "No gifts"}', 400, "invalid", "[llm]"),
        ("POST", "apply", '{"threshold": 0.5, "version": "old"}', 409, "conflict", "edited since"),
        ("POST", "apply", '{"sources": ["/"]}', 400, "invalid", "sources"),
        ("DELETE", "document?id=a", None, 409, "conflict", "team.jsonl"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_has_its_status_its_kind_and_its_cause(api, method, route, body, status, kind, says):
    reply = api.request(method, route, content=body, headers={"Content-Type": "application/json"})
    assert (reply.status_code, reply.json()["kind"]) == (status, kind)
    assert says in reply.json()["error"]


def test_a_rejected_emit_is_422_with_the_audit_and_is_listed(api):
    reply = api.post("decisions", json=DEAL | {"percent": 0.9})
    assert (reply.status_code, reply.json()["outcome"]) == (422, "REJECT")
    assert {entry["rule"] for entry in reply.json()["audit"] if entry["fired"]} == {"limit", "ceiling"}
    assert [one["id"] for one in get(api, "decisions", outcome="REJECT")["items"]] == [reply.json()["id"]]


def test_an_emit_that_is_waited_for_is_in_the_graph_and_its_retry_is_a_repeat(api):
    first, again = (write(api, "decisions", DEAL | {"tgt": "Hallowick", "key": "once"}) for _ in range(2))
    assert (first["repeat"], again["repeat"], first["id"]) == (False, True, again["id"])
    assert [one["id"] for one in get(api, "entity", name="Hallowick")["decisions"]] == [first["id"]]


def test_documents_and_turns_come_and_go(api):
    turns = {"call": "weekly", "turns": [{"speaker": "Tavi", "text": "Hello."}], "after": 0}
    assert [post(api, "turns", turns)["turns"] for _ in range(2)] == [1, 1]
    write(api, "documents", {"documents": [{"id": "new/1"} | marked("[Ulmo Vantry|person] <script>.")]})
    assert get(api, "entity", name="Ulmo Vantry")["mentions"][0]["document"] == "new/1"
    assert "Hello." in get(api, "document", id="kg-inbox/calls/weekly.jsonl")["text"]
    api.delete("document", params={"id": "kg-inbox/calls/weekly.jsonl"}).raise_for_status()
    assert api.delete("document", params={"id": "new/1", **WAIT}).json() == {"id": "new/1", "graph": CAUGHT_UP}
    assert get(api, "documents")["total"] == 7


def test_one_bad_document_keeps_the_others_out(api, served):
    reply = api.post("documents", json={"documents": [{"id": "good", "text": "Fine."}, {"id": "bad"}]})
    assert reply.status_code == 400 and "documents[1]" in reply.json()["error"]
    assert not list(served.path.glob("kg-inbox/documents/*"))


def test_judgements_are_made_listed_and_undone(api):
    flagged = get(api, "reviews", kind="decision")["items"][0]["id"]
    owns = get(api, "entity", name="Kestrow")["relations"][0]["id"]
    made = post(api, "reviews", {"answers": {flagged: True}, "note": "Fine"})["judgements"]
    assert flagged not in [one["id"] for one in get(api, "reviews")["items"]]
    made += [
        post(api, "judgements/retract", {"id": owns}),
        post(api, "judgements/assert", {"src": "Skipper", "type": "LEADS", "tgt": "Kestrow"}),
        post(api, "judgements/separate", {"a": "Isbet Marlunne", "b": "Isbet Marlune"}),
        write(api, "judgements/merge", {"a": "Skipper", "b": "Tavi Orrel"}),
    ]
    assert get(api, "why", id=flagged)["review_note"] == "Fine"
    assert [one["type"] for one in get(api, "entity", name="Kestrow")["relations"]] == ["LEADS"]
    assert get(api, "entity", name="Skipper")["name"] == "Tavi Orrel"
    assert get(api, "entity", name="Isbet Marlunne")["name"] == "Isbet Marlunne"
    page = get(api, "judgements", limit=2, offset=1)
    assert ([one["id"] for one in page["items"]], page["total"]) == ([made[3]["id"], made[2]["id"]], 5)
    assert [post(api, "judgements/undo", {"id": one["id"]})["undoes"] for one in made] == [one["id"] for one in made]
    assert get(api, "wait", **WAIT)["graph"] == CAUGHT_UP and get(api, "entity", name="Skipper")["name"] == "Skipper"


def test_a_draft_is_validated_tried_and_applied(api):
    drafts = {"rule_files": {"rules/small.rules": rule("percent == 0.1").replace("limit", "small", 1)}}
    assert {one["name"] for one in post(api, "rules/validate", drafts)["items"]} == {"small", "limit", "ceiling"}
    assert post(api, "rules/evaluate", drafts | {"decision": DEAL | {"percent": 0.1}})["outcome"] == "FLAG"
    assert [one["fired"] for one in post(api, "rules/backtest", drafts)["rules"] if one["name"] == "small"] == [1]
    (flip,) = post(api, "diff", drafts)["verdicts"]
    write(api, "apply", drafts | {"version": get(api, "configuration")["version"]})
    assert get(api, "why", id=flip["decision"])["outcome"] == "FLAG"
    assert post(api, "rules/toggle", {"name": "small", "enabled": False})["changed"]
    assert not get(api, "rules")["items"][-1]["enabled"]
    write(api, "apply", {"rule_files": {"rules/small.rules": None}})
    assert get(api, "configuration")["rule_files"] == {"rules/limits.rules": LIMITS}


@pytest.mark.parametrize(
    ("drafts", "says"),
    [
        ({"rules/a.rules": 'include "limits.rules"', "rules/limits.rules": None}, "rules/a.rules:1"),
        ({"rules/a.rules": "", "rules/a.rules/b.rules": ""}, "in its way"),
        ({"rules/a.rules": "", "rules/b.rules": LIMITS}, "a second rule"),
    ],
)
def test_drafts_that_would_not_load_once_written_are_refused_whole(firm, drafts, says):
    with serving(firm) as api:
        reply = api.post("apply", json={"rule_files": drafts})
        assert reply.status_code == 400 and says in reply.json()["error"]
        assert get(api, "configuration")["rule_files"] == {"rules/limits.rules": LIMITS}


def test_the_llm_drafts_a_rule_that_is_not_saved(workspace, model):  # noqa: F811
    model.says(GOOD)
    with serving(workspace) as api:
        assert post(api, "rules/draft", {"policy": POLICY})["status"] == "drafted"
        assert get(api, "rules")["total"] == 0


def test_an_ontology_is_drafted_and_validated_without_being_saved(api):
    draft = post(api, "ontology/draft", {"llm": False})["text"]
    assert "OWNS" in post(api, "ontology/validate", {"text": draft})["links"]
    assert post(api, "ontology/validate", {"text": ONTOLOGY}, limit=0)["violations"] == {"items": [], "total": 1}
    assert get(api, "ontology") == {"text": None}


def test_a_mistake_in_the_workspaces_own_files_is_not_blamed_on_the_request(firm):
    firm.write("rules/limits.rules", "rule")
    with serving(firm) as api:
        refusal, listed = api.post("decisions", json=DEAL), api.get("decisions")
        assert (refusal.status_code, refusal.json()["kind"]) == (409, "misconfigured")
        assert "rules/limits.rules:1" in refusal.json()["error"] in get(api, "overview")["outdated"]
        assert listed.json()["total"] == 4 and "last good run" in json.loads(listed.headers["Kg-Notes"])[0]


def test_before_a_first_run_there_is_an_overview_but_no_graph(workspace):
    with serving(workspace) as api:
        assert get(api, "overview")["published_at"] is None
        assert (api.get("entities").status_code, api.get("entities").json()["kind"]) == (409, "no_graph")


def test_a_misspelt_filter_is_refused(api):
    reply = api.get("decisions", params={"outcom": "FLAG"})
    assert reply.status_code == 400 and 'Did you mean "outcome"' in reply.json()["error"]
