"""All that the methods and the routes return has a declared shape, and has exactly that shape."""

import inspect
import json
from pathlib import Path
from threading import Event
from typing import Any, get_origin, get_type_hints

import jsonschema
import pytest

from kg_pipeline import Page, Pass, Workspace
from kg_pipeline.schema.results import Values
from kg_pipeline.server.app import create_app
from kg_pipeline.server.routes import decisions, documents, graph, review, rules, state
from kg_pipeline_tests.api.shapes import Checker, is_shape, parts_of
from kg_pipeline_tests.folders import QuickFolder, marked, rule
from kg_pipeline_tests.review.drafts.conftest import model  # noqa: F401
from kg_pipeline_tests.review.drafts.test_rule_drafts import POLICY, answer, example
from kg_pipeline_tests.server.firm import DEAL, ONTOLOGY, build, serving

# `find` gives a workspace, and `to_networkx` a graph of that library.
METHODS = {
    name: get_type_hints(method)["return"]
    for name, method in inspect.getmembers(Workspace, inspect.isroutine)
    if name[0] != "_" and name not in ("find", "to_networkx")
}
ROUTES = {
    route.name: get_type_hints(route.endpoint)["return"]
    for routes in (create_app({}), *(one.router for one in (decisions, documents, graph, review, rules, state)))
    for route in routes.routes
    if getattr(route, "include_in_schema", False) and hasattr(route, "endpoint")
}
OF_THE_USERS_CHOOSING = {"properties", "before", "after", "fields", "metadata", "concepts", "ontology", "rows"}
TELLING = rule("sim(relation_type, APPROVAL) > 0.4 and percent > 0.25", "notify").replace("limit", "telling", 1)
SMALL = rule("percent == 0.1").replace("limit", "small", 1)
DRAFTED = answer(SMALL, example(True, percent=0.1), example(False, percent=0.2))
EXAMPLE = '[[example]]\nname = "deep"\nrelation_type = "APPROVES"\npercent = 0.2\noutcome = "FLAG"\n'
LINKS = ONTOLOGY + "[links.MET]\nsymmetric = true\n"


@pytest.fixture
def firm(tmp_path, model):  # noqa: F811
    """With a model, and enough more that no list in an answer need be empty."""
    firm = build(tmp_path / "firm")
    firm.configure(llm=model.settings)
    firm.write("rules/telling.rules", TELLING)
    firm.write("rules/limits.examples.toml", EXAMPLE)
    firm.write("rules/stray.toml", "")
    firm.write("ontology.toml", LINKS)
    firm.write("Kestrow.md", "#namesakes")
    firm.write("broken.jsonl", "{")
    for name in ("copy.md", "original.md"):
        firm.write(name, "The harbour is dredged in spring.")
    tiered = [
        {"id": name, "text": name, "mentions": [{"start": 0, "end": len(name), "properties": {name[-1]: 1}}]}
        for name in ("Hallowick", "Hallowick Inc")
    ]
    firm.write_lines("more.jsonl", *tiered)
    firm.append_turns("weekly", [{"speaker": "Tavi Orrel", "text": "I'll send it.", "timestamp": "00:12:31"}])
    firm.run()
    return firm


class Checked:
    """A workspace each of whose answers is held against its method's type."""

    def __init__(self, workspace):
        self.workspace, self.checker, self.called = workspace, Checker(), set()

    def __getattr__(self, name):
        def call(*arguments, **options):
            result = getattr(self.workspace, name)(*arguments, **options)
            assert self.checker.faults(result, METHODS[name], name) == []
            self.called.add(name)
            return result

        return call


def ask_questions(notes, model):  # noqa: F811
    for plain in ("dry_run", "status", "overview", "entities", "documents", "tasks", "central", "communities", "tune"):
        getattr(notes, plain)()
    for name in ("b", "minutes.md", "kg-inbox/calls/weekly.jsonl"):
        notes.document(name)
    for among in ("passages", "entities", "decisions"):
        notes.search("Isbet Marlune discount", among=among)
    notes.record_groups("owner")
    notes.show("Kestrow")
    notes.timeline("Isbet")
    notes.precedents("discount")
    notes.expired("2030")
    notes.neighbours("Isbet")
    notes.path_between("Kestrow", "Quorvane Ltd")
    notes.table("entities")
    things = [*notes.show("Isbet")["relations"], *notes.decisions(active_on="2030"), *notes.records()]
    for one in (*things, *notes.recall("push"), *notes.review_queue(), *notes.judgements(), {"id": "Isbet"}):
        notes.why(one["id"])
    model.says({"answer": "In spring.", "citations": [{"source": "S1", "quote": "dredged in spring"}]})
    notes.ask("When is the harbour dredged?")
    notes.ask("Isbet Marlune discount", llm=False)


def judge(notes):
    notes.evaluate(DEAL)
    notes.emit(DEAL | {"percent": 0.3, "valid_until": "2029"})
    notes.acknowledge([notes.outbox()[0]["key"]])
    notes.send()
    notes.review({notes.review_queue("decision")[0]["id"]: True})
    notes.merge("Skipper", "Tavi Orrel")
    notes.undo()
    notes.mark(**undecided(notes.workspace))
    notes.dismiss(marked_decision(notes.workspace))
    notes.separate("Skipper", "Kestrow")
    notes.assert_fact("Skipper", "LEADS", "Kestrow", valid_from="2024")
    notes.retract_fact("Skipper", "SUED", "Quorvane GmbH")


def try_and_edit(notes, model):  # noqa: F811
    notes.rules()
    notes.check_rules()
    notes.sim("SIGNED_OFF")
    notes.rule_version(notes.rule_history()[0]["version"])
    notes.check_ontology()
    notes.validate_rules({"rules/small.rules": SMALL})
    notes.diff({"consolidation.threshold": 1}, rule_files={"rules/small.rules": SMALL})
    model.says(DRAFTED)
    notes.save_rule(notes.draft_rule(POLICY)["text"])
    notes.toggle_rule("small", enabled=False)
    notes.workspace.delete("ontology.toml")
    notes.save_ontology(notes.draft_ontology(llm=False)["text"])
    notes.apply({"stores.graph": "ladybug"}, version=notes.configuration()["version"])
    notes.add_documents([{"id": "new", "text": "News."}])
    notes.append_turns("weekly", [{"text": "Goodbye."}])
    notes.remove_document(notes.remember("A note.")["id"])


def keep_up(notes, out):
    notes.workspace.delete("copy.md")
    for plain in ("init", "trust", "run", "rebuild", "compact", "verify", "repair", "resume", "close"):
        getattr(notes, plain)()
    notes.cypher("MATCH (a:Entity) RETURN a.name")
    notes.export(out / "export")
    notes.backup(out / "backup")
    notes.purge("copy.md", dry_run=True)
    stop, passes = Event(), []
    notes.watch(stop=stop, on_pass=lambda made: (passes.append(made), stop.set()))
    assert notes.checker.faults(passes, list[Pass]) == []
    with Workspace(notes.workspace.path, background=True) as notes.workspace:
        notes.wait(0)


def shapes_in(hints):
    kinds = (get_origin(part) or part for name, hint in hints.items() for part, _ in parts_of(hint, name))
    return set(filter(is_shape, kinds))


def undecided(workspace):
    """The span of a name in a document that has no decision."""
    decided = {one["document"] for one in workspace.decisions()}
    mention = next(one for one in workspace.table("mentions").to_dicts() if one["document"] not in decided)
    return {name: mention[name] for name in ("document", "start", "end")}


def marked_decision(workspace):
    return next(one["id"] for one in workspace.decisions() if one["method"] == "marked")


def test_every_method_returns_exactly_the_shape_that_it_declares(firm, model, tmp_path):  # noqa: F811
    notes = Checked(firm)
    judge(notes)
    ask_questions(notes, model)
    try_and_edit(notes, model)
    keep_up(notes, tmp_path)
    notes.workspace = QuickFolder(tmp_path / "chat")
    notes.workspace.configure("talk.decision_threshold = 1", methods=["patterns", "ner"])
    notes.workspace.write("said.md", "ok, going with postgres")
    notes.run()
    notes.review_queue()
    notes.diff({"talk.decision_threshold": 0.5})
    notes.workspace.configure('sources = ["maildir://post"]')
    notes.status()
    assert notes.called == METHODS.keys() - {"acting_as", "reading_as"}
    assert shapes_in(METHODS) - notes.checker.met == set()


def test_every_route_returns_exactly_the_shape_that_it_and_openapi_declare(firm, model):  # noqa: F811
    checker, called, drafts = Checker(is_json=True), set(), {"rule_files": {"rules/small.rules": SMALL}}
    model.says(DRAFTED)
    with serving(firm) as api:
        # The shapes do not depend on its worker, which takes seconds to start.
        api.app.state.served.workspaces["firm"].close()
        described = api.get("../../openapi.json").json()

        def call(method, route, body=None, **params):
            reply = api.request(method, route, json=body, params=params)
            path = reply.url.path.replace("/firm/", "/{workspace}/")
            operation = described["paths"][path][method.lower()]
            assert checker.faults(reply.json(), ROUTES[operation["operationId"]], route) == []
            schema = operation["responses"][str(reply.status_code)]["content"]["application/json"]["schema"]
            jsonschema.Draft202012Validator(schema | {"components": described["components"]}).validate(reply.json())
            called.add(operation["operationId"])
            return reply.json()

        for route in ("../../health", "../../workspaces", "overview", "status", "wait", "documents", "decisions"):
            call("GET", route)
        for route in (
            "entities",
            "records",
            "configuration",
            "tune",
            "rules",
            "rules/history",
            "rules/version",
            "ontology",
        ):
            call("GET", route)
        for route in ("entity", "timeline", "neighbours"):
            call("GET", route, name="Isbet")
        for route in ("search", "precedents", "recall"):
            call("GET", route, q="push a discount")
        call("GET", "document", id="b")
        call("GET", "why", id="Isbet")
        call("GET", "path", a="Kestrow", b="Quorvane Ltd")
        call("GET", "record-groups", by="owner")
        for percent in (0.1, 0.9):
            call("POST", "decisions", DEAL | {"percent": percent})
        call("POST", "reviews", {"answers": {call("GET", "reviews")["items"][0]["id"]: True}})
        call("POST", "judgements/merge", {"a": "Skipper", "b": "Tavi Orrel"})
        call("POST", "judgements/separate", {"a": "Skipper", "b": "Kestrow"})
        call("POST", "judgements/assert", {"src": "Skipper", "type": "LEADS", "tgt": "Kestrow"})
        call("POST", "judgements/retract", {"id": firm.show("Kestrow")["relations"][0]["id"]})
        call("POST", "judgements/mark", undecided(firm))
        firm.run()
        call("POST", "judgements/dismiss", {"decision": marked_decision(firm)})
        call("POST", "judgements/undo", {"id": call("GET", "judgements")["items"][0]["id"]})
        call("POST", "documents", {"documents": [{"id": "new"} | marked("[Ulmo Vantry|person] came.")]})
        call("DELETE", "document", id="new")
        call("POST", "turns", {"call": "weekly", "turns": [{"text": "Goodbye."}]})
        call("POST", "rules/draft", {"policy": POLICY})
        call("POST", "rules/evaluate", {"decision": DEAL})
        call("POST", "ontology/validate", {})
        call("POST", "ontology/draft", {"llm": False})
        for route in ("rules/validate", "rules/backtest", "diff", "apply"):
            call("POST", route, drafts)
        call("POST", "rules/toggle", {"name": "small", "enabled": False})
        call("POST", "run")
    assert called == {one["operationId"] for methods in described["paths"].values() for one in methods.values()}


def test_a_route_sends_its_methods_answer_with_the_keys_in_their_order(firm):
    with serving(firm) as api:
        sent = api.get("entity", params={"name": "Isbet"}).text
    assert sent == json.dumps(firm.show("Isbet"), ensure_ascii=False, separators=(",", ":"))


@pytest.mark.parametrize("hints", [METHODS, ROUTES], ids=["methods", "routes"])
def test_nothing_is_left_untyped_but_the_keys_that_users_choose(hints):
    untyped = (Any, object, dict, list, Page, Values)
    places = {place for name, hint in hints.items() for part, place in parts_of(hint, name) if part in untyped}
    assert places <= OF_THE_USERS_CHOOSING and not {*hints.values()} & {*untyped}


def test_openapi_gives_the_keys_of_every_answer():
    described = create_app({}).openapi()
    for operation in (one for methods in described["paths"].values() for one in methods.values()):
        schema = operation["responses"]["200"]["content"]["application/json"]["schema"]
        for option in schema.get("anyOf", [schema]):
            assert described["components"]["schemas"][Path(option["$ref"]).name]["properties"]
