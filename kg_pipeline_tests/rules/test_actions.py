import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import kg_pipeline.engine.webhooks as webhooks

RULE = 'rule "big"\nwhen\n    amount > {}\nthen\n    {}\nend\n'
NOTIFY = RULE.format(500, 'notify("Look")')
NOTE = "Isbet approved $900 for Quorvane."
PAYMENT = {"src": "Isbet", "tgt": "Quorvane", "relation_type": "APPROVED", "amount": 900, "key": "k"}


@pytest.fixture
def hook(workspace, monkeypatch):
    """A receiver that gives the statuses in `answers`, and then 200."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.got.append((self.headers, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
            self.send_response(server.answers.pop(0) if server.answers else 200)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def do_GET(self):
            server.got.append((self.headers, None))

        def log_message(self, *_):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.got, server.answers = [], []
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setattr(webhooks, "_PAUSES", (0, 0))
    workspace.configure(f'[actions]\nnotify = "http://127.0.0.1:{server.server_port}/secret"')
    yield server
    server.shutdown()
    server.server_close()


def test_a_message_is_sent_once_whatever_is_rebuilt_moved_or_reworded(workspace, hook):
    workspace.write("rules/a.rules", NOTIFY)
    workspace.write("a.md", NOTE)
    assert workspace.run().ok and workspace.decisions()[0]["outcome"] == "PASS"
    ((headers, body),) = hook.got
    assert (headers["Idempotency-Key"], body["message"], body["decision"]["tgt"]) == (body["key"], "Look", "Quorvane")
    shutil.rmtree(workspace.path / ".kg/derived")
    workspace.rebuild()
    (workspace.path / "a.md").rename(workspace.path / "b.md")
    workspace.write("rules/a.rules", NOTIFY.replace("Look", "See"))
    workspace.run()
    assert len(hook.got) == len(workspace.outbox(state=None)) == 1


def test_the_same_words_in_another_file_are_news_and_a_second_verb_is_a_new_rule(workspace):
    workspace.write("rules/a.rules", NOTIFY)
    for name in ("b.md", "a.md"):
        workspace.write(name, NOTE)
        workspace.run()
    workspace.write("rules/a.rules", RULE.format(500, 'notify("First")\n    notify("Look")'))
    workspace.run()
    assert [one["decision"]["document"] for one in workspace.outbox()] == ["b.md", "a.md"]


def test_a_message_is_retried_under_one_key_until_it_is_acknowledged(workspace, hook):
    workspace.write("rules/a.rules", NOTIFY)
    workspace.write("a.md", NOTE)
    hook.answers = [503, 503, 503, 302]
    (failure,) = workspace.run().failures
    assert "HTTP 503" in failure.reason and "secret" not in failure.reason and workspace.decisions()
    assert workspace.rebuild().ok and len(hook.got) == 3
    assert "HTTP 302" in workspace.run().failures[0].reason
    assert workspace.run().ok and workspace.run().ok and not workspace.outbox()
    assert len(hook.got) == 5 and len({body["key"] for _, body in hook.got}) == 1


def test_a_new_rule_is_silent_on_old_decisions_until_asked_and_a_backtest_always(workspace, hook):
    workspace.write("a.md", NOTE)
    workspace.run()
    workspace.write("rules/a.rules", NOTIFY)
    workspace.diff()
    assert not workspace.outbox(state=None)
    workspace.write("b.md", NOTE.replace("900", "700"))
    workspace.run()
    assert [body["decision"]["amount"] for _, body in hook.got] == [700]
    assert "1 message held" in workspace.kg("outbox").stdout
    assert workspace.kg("outbox", "--release", "big").exit_code == 0
    assert [body["decision"]["amount"] for _, body in hook.got] == [700, 900]


def test_a_new_rule_is_silent_even_if_all_that_was_derived_is_gone(workspace):
    workspace.write("a.md", NOTE)
    workspace.run()
    shutil.rmtree(workspace.path / ".kg/derived")
    workspace.write("rules/a.rules", NOTIFY)
    workspace.run()
    assert [one["state"] for one in workspace.outbox(state=None)] == ["held"]


def test_what_another_extractor_finds_in_old_documents_is_no_news(workspace):
    workspace.configure(methods=())
    workspace.write("rules/a.rules", NOTIFY)
    workspace.write("a.md", NOTE)
    workspace.run()
    workspace.configure()
    workspace.write("b.md", NOTE)
    workspace.run()
    states = {one["decision"]["document"]: one["state"] for one in workspace.outbox(state=None)}
    assert states == {"a.md": "held", "b.md": "waiting"}


def test_a_document_that_was_once_extracted_again_can_still_make_news(workspace):
    workspace.write("rules/a.rules", NOTIFY.replace("amount > 500", 'tgt == "Quorvane Holdings"'))
    workspace.write("a.md", NOTE)
    workspace.write_names("b.jsonl", b="[Quorvane Holdings|other] and [Quorvane Holdings|other].")
    workspace.run()
    workspace.run(redo="patterns")
    assert not workspace.outbox(state=None)
    workspace.merge("Quorvane", "Quorvane Holdings")
    assert len(workspace.outbox()) == 1


def test_an_emit_sends_at_once_and_not_again_when_it_is_repeated_or_run(workspace, hook):
    workspace.write("rules/a.rules", NOTIFY)
    for more in ({}, {}, {"approved_via": "email"}):
        assert workspace.kg("emit", input=json.dumps(PAYMENT | more)).exit_code == 0
        assert len(hook.got) == 1
    workspace.run()
    assert len(workspace.outbox(state=None)) == 1


def test_with_no_webhook_a_message_waits_in_the_outbox(workspace):
    workspace.write("rules/a.rules", RULE.format(500, 'open_ticket("Audit")\n    reject("No")'))
    workspace.emit(PAYMENT)
    (message,) = json.loads(workspace.kg("outbox", "--json").stdout)
    assert (message["verb"], message["decision"]["outcome"]) == ("open_ticket", "REJECT")
    assert "No message waits" in workspace.kg("outbox", "--ack", message["key"]).stdout


def test_nothing_is_posted_to_an_address_that_the_user_has_not_accepted(workspace, monkeypatch):
    posted = []
    monkeypatch.setattr(webhooks, "post", lambda *sent: posted.append(sent))
    workspace.configure('[actions]\nnotify = "https://hooks.invalid/kg"')
    workspace.write("rules/a.rules", NOTIFY)
    workspace.emit(PAYMENT)
    assert "kg trust" in workspace.send()[0]["reason"] and not posted
    assert workspace.trust() == ["https://hooks.invalid"] and not workspace.send() and len(posted) == 1


def test_a_follow_up_edge_names_its_decision_and_goes_with_it(workspace):
    workspace.write("rules/a.rules", RULE.format(500, 'emit_followup_edge("NEEDS_AUDIT")'))
    workspace.write("a.md", NOTE)
    workspace.run()
    assert workspace.triples() == {("Isbet", "NEEDS_AUDIT", "Quorvane")}
    assert 'added by the rule "big"' in workspace.kg("show", "Quorvane").stdout
    assert workspace.rows("relations")[0]["premises"] == [workspace.decisions()[0]["id"]]
    workspace.write("a.md", NOTE.replace("900", "90"))
    workspace.run()
    assert not workspace.triples()


def test_a_follow_up_edge_is_no_more_of_a_fact_than_its_decision(workspace):
    workspace.write("rules/a.rules", RULE.format(500, 'flag("Look")\n    emit_followup_edge("FUNDS")'))
    workspace.write("a.md", "Isbet did not approve $900 for Quorvane.")
    workspace.run()
    [edge] = [edge for *_, edge in workspace.to_networkx().edges(data=True) if edge["type"] == "FUNDS"]
    assert (edge["polarity"], edge["needs_review"]) == ("denied", True)


@pytest.mark.parametrize("readers", [[], ["hr"]])
def test_a_webhook_is_told_only_what_its_readers_may_see(workspace, hook, readers):
    address = f'notify = "http://127.0.0.1:{hook.server_port}/"\nnotify_readers = {json.dumps(readers)}'
    workspace.configure(f"[actions]\n{address}")
    workspace.write("rules/a.rules", NOTIFY)
    workspace.write("a.md", NOTE)
    workspace.write("b.md", "---\nreaders: hr\n---\nIsbet Zanzibar approved $777 for Timbuktu.")
    hook.answers += [503] * 3
    workspace.run()
    workspace.merge("Isbet", "Isbet Zanzibar")
    workspace.write("c.md", "Isbet approved $901 for Quorvane.")
    workspace.emit(PAYMENT | {"tgt": "Timbuktu"})
    hook.got.clear()
    assert workspace.run().ok
    told = [(body["decision"]["src"], body["decision"]["amount"], "withheld" in body) for _, body in hook.got]
    if readers:
        assert len(told) == 4 and ("Isbet Zanzibar", 777, False) in told and ("Isbet Zanzibar", 901, False) in told
    else:
        assert sorted(told, key=str) == [("Isbet", 900, False), ("Isbet", 901, False), *[(None, None, True)] * 2]
        assert not any(secret in str([body for _, body in hook.got]) for secret in ("Zanzibar", "Timbuktu", "b.md"))


def test_a_waiting_message_is_withheld_once_its_closed_document_is_deleted_and_told_if_an_open_one_moved(
    workspace, hook
):
    workspace.write("rules/a.rules", NOTIFY)
    workspace.write("a.md", NOTE)
    workspace.write("b.md", "---\nreaders: hr\n---\nTavi approved $777 for Timbuktu.")
    hook.answers += [503] * 3
    workspace.run()
    workspace.delete("b.md")
    (workspace.path / "a.md").rename(workspace.path / "c.md")
    hook.got.clear()
    assert workspace.run().ok
    assert [(body["decision"]["document"], body["decision"]["amount"]) for _, body in hook.got] == [
        ("c.md", 900),
        (None, None),
    ]
