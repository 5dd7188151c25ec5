"""Schemathesis over the app's own OpenAPI. `KG_FUZZ=200` tries that many requests a route, with a new seed."""

import json
import os
import time
from collections import Counter

import pytest
import schemathesis
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

from kg_pipeline_tests.folders import QuickFolder, rule
from kg_pipeline_tests.server.firm import DEAL, ONTOLOGY, serving

LONG = int(os.environ.get("KG_FUZZ", 0))
ODD_TEXTS = ["", " ", "\0", "a\0b", "\ud800", "😀", "(", "[", "*", '"', "\\", "@", "a@b", "e-", "d-", "9" * 400, "\n"]
ODD_DAYS = ["0000-00-00", "0001-01-01", "9999-12-31", "2024-02-30", "Q5", "March 2024", "today", "in 99999999 days"]
ODD_VALUES = [*ODD_TEXTS, *ODD_DAYS, 10**400, 2**63, -1, 1e308, float("nan"), float("inf"), None, True, [], {}]
DEEP = json.loads('{"a":' * 300 + "1" + "}" * 300)


@pytest.fixture(scope="module")
def api(copy_firm, tmp_path_factory):
    served = [copy_firm(name) for name in ("firm", "bad-settings", "bad-rules")]
    served += [QuickFolder(tmp_path_factory.mktemp("served") / name) for name in ("empty", "new")]
    served[1].write("kg.toml", "[consolidation\n")
    served[2].write("rules/limits.rules", rule("ammount > 1"))
    served[3].run()
    with serving(*served) as client:
        # A short run spares the time of their workers.
        for workspace in () if LONG else client.app.state.served.workspaces.values():
            workspace.close()
        client.post("judgements/merge", json={"a": "Skipper", "b": "Tavi Orrel"}).raise_for_status()
        yield client


@pytest.fixture(scope="module")
def real(api):
    """Values that get past the 404s, by the name of the parameter or the field."""

    def ids(*routes):
        return [row["id"] for route in routes for row in api.get(route).json()["items"]]

    names = ["Isbet", "Tavi Orrel", "Tavi Orrel@b", "Kestrow", "Quorvane Ltd", "Weekly", *ids("entities")[:2]]
    facts = [one["id"] for one in api.get("entity?name=Isbet").json()["relations"]]
    days = ["2024-03-02", *ODD_DAYS]
    return {
        **dict.fromkeys(("a", "b", "src", "tgt", "owner", "about", "approver", "q"), names),
        **dict.fromkeys(("as_of", "since", "until", "active_on", "valid_from", "valid_until"), days),
        "name": [*names, "limit"],
        "id": ["a", *facts, *ids("decisions", "records", "judgements")],
        "document": ["minutes.md"],
        "type": ["person", "MET"],
        "relation_type": ["APPROVES"],
        "call": ["weekly"],
        "text": [ONTOLOGY],
        "answers": [{one: n % 2 == 0} for n, one in enumerate(ids("reviews"))],
        "rule_files": [{}, {"rules/limits.rules": None}, {"rules/limits.rules": rule("amount / percent > 1")}],
        "decision": [DEAL],
    }


def mixed(data, given, real):
    """With most values that have a real one replaced by that."""
    if not isinstance(given, dict):
        return given
    return {
        name: data.draw(st.sampled_from([*real[name] * 3, value])) if name in real else value
        for name, value in given.items()
    }


def send(api, method, url, query=None, body=None):
    query = {name: value for name, value in (query or {}).items() if name != "wait"}
    query = json.loads(json.dumps(query, ensure_ascii=False).encode(errors="replace"))
    content = body if isinstance(body, bytes) else json.dumps(body, default=str)
    reply = api.request(method, url, params=query, content=content, headers={"Content-Type": "application/json"})
    if reply.status_code >= 500:
        # The server closes a connection on which it has failed.
        time.sleep(0.1)
    return reply


def check_all(replies):
    """Every fault at once, since a long run is too slow to repeat for each."""
    print(len(replies), "requests:", statuses := Counter(one.status_code for one in replies))
    assert [(one.url, one.request.content[:500]) for one in replies if one.status_code >= 500] == []
    assert all(one.status_code in (200, 422) or one.json().keys() == {"error", "kind"} for one in replies)
    return statuses


def test_no_request_that_schemathesis_makes_gets_a_5xx(api, real):
    schema = schemathesis.openapi.from_dict(api.app.openapi())
    operations = [one.ok() for one in schema.get_all_operations() if "{workspace}" in one.ok().path]
    modes, replies = list(GenerationMode) if LONG else [GenerationMode.POSITIVE], []
    for operation in operations:

        @settings(max_examples=LONG or 3, derandomize=not LONG, phases=[Phase.generate])
        @given(st.one_of([operation.as_strategy(generation_mode=mode) for mode in modes]), st.data())
        def check(case, data):
            query, body = (mixed(data, one, real) for one in (case.query, case.body))
            for name in {"firm", data.draw(st.sampled_from(list(api.app.state.served.workspaces)))}:
                url = f"../{name}/{case.path.partition('{workspace}/')[2]}"
                replies.append(send(api, case.method, url, query, body))

        check()
    assert check_all(replies)[200] > len(replies) / 5


def _with_each_oddity(value):
    """Copies with one part replaced by something odd."""
    yield from (*ODD_VALUES, DEEP)
    if isinstance(value, dict):
        yield from (value | {odd: next(iter(value.values()))} for odd in ODD_TEXTS)
        yield from (value | {name: odd} for name in value for odd in _with_each_oddity(value[name]))
    elif isinstance(value, list):
        yield from ([odd] for odd in _with_each_oddity(value[0]))


def test_no_odd_value_in_a_request_that_is_otherwise_good_gets_a_5xx(api, real):
    decision = DEAL | {"amount": 1, "percent": 0.1, "supporting_sentences": ["a"], "confidence_score": 1}
    decision |= dict.fromkeys(("valid_from", "valid_until", "decided_at"), "2024-01-01")
    decision |= dict.fromkeys(("quantitative_data", "temporal_info", "approved_by", "approved_via", "src_type"), "a")
    document = {"id": "x", "text": "ab", "published_at": "2024", "metadata": {"date": "2024"}, "decisions": [decision]}
    fact = {"src": "Isbet", "type": "LEADS", "tgt": "New", "valid_from": "2024", "valid_until": "2025", "note": "a"}
    bodies = {
        "decisions": decision | {"key": None},
        "rules/evaluate": {"decision": decision},
        "documents": {"documents": [document | {"mentions": [{"start": 0, "end": 1, "type": "a"}]}]},
        "turns": {"call": "a", "turns": [{"speaker": "a", "text": "a", "timestamp": "1"}], "after": None},
        "judgements/assert": fact,
        "judgements/separate": {"a": "Isbet", "b": "Kestrow", "note": "a"},
        "judgements/retract": {"id": "a"},
        "judgements/undo": {"id": "a"},
        "reviews": {"answers": real["answers"][0]},
        "rules/validate": {"rule_files": {"rules/a.rules": ""}},
        "rules/toggle": {"name": "limit", "enabled": True},
        "ontology/validate": {"text": ""},
    }
    requests = [("POST", route, None, odd) for route, body in bodies.items() for odd in _with_each_oddity(body)]
    for path, methods in api.app.openapi()["paths"].items():
        asked = [one for one in methods.get("get", {}).get("parameters", ()) if one["in"] == "query"]
        good = {one["name"]: real.get(one["name"], ["owner"])[0] for one in asked if one["required"]}
        for name in (one["name"] for one in asked):
            route = path.partition("{workspace}/")[2]
            requests += [("GET", route, good | {name: str(odd)}, None) for odd in ODD_VALUES]
    statuses = check_all([send(api, *request) for request in requests[:: 1 if LONG else 37]])
    assert {200, 400, 404} <= set(statuses)
    assert check_all([send(api, "POST", "decisions", body=body) for body in (b"[" * 100_000, b"9" * 9999)]) == {400: 2}
