"""What a webhook gets from a rule that is applied, reverted and applied again through the API."""

from kg_pipeline_tests.rules.test_actions import NOTIFY, hook  # noqa: F401
from kg_pipeline_tests.server.firm import serving


def test_an_applied_rule_holds_its_messages_about_the_past_and_sends_none_twice(workspace, hook):  # noqa: F811
    def write(route, body):
        answer = api.post(route, json=body, params={"wait": 120}).raise_for_status().json()
        # An answer says only that the graph has caught up. A run also waits for the messages.
        ran = api.post("run", params={"wait": 120}).raise_for_status().json()
        assert answer["graph"] == ran["graph"] == {"done": True, "error": None}

    def apply(text):
        write("apply", {"rule_files": {"rules/a.rules": text}})

    def approve(amount):
        write("documents", {"documents": [{"id": str(amount), "text": f"Isbet approved ${amount} for Quorvane."}]})

    def sent_and_held():
        sent = (body for _, body in hook.got)
        return tuple(
            sorted(one["decision"]["amount"] for one in some) for some in (sent, workspace.outbox(state="held"))
        )

    workspace.write("a.md", "Isbet approved $900 for Quorvane.\n\nIsbet approved $400 for Hallowick.")
    assert workspace.run().ok
    with serving(workspace) as api:
        api.post("diff", json={"rule_files": {"rules/a.rules": NOTIFY}}).raise_for_status()
        assert not workspace.outbox(state=None)
        apply(NOTIFY)
        assert sent_and_held() == ([], [900])
        approve(700)
        assert sent_and_held() == ([700], [900])

        apply(None)
        approve(800)
        assert sent_and_held() == ([700], [900])
        apply(NOTIFY)
        assert sent_and_held() == ([700], [800, 900])

        apply(NOTIFY.replace("500", "300"))
        approve(350)
        assert sent_and_held() == ([350, 700], [400, 800, 900])
        apply(NOTIFY)
        assert workspace.kg("outbox", "--release", "big").exit_code == 0
        apply(None)
        apply(NOTIFY)
    assert sent_and_held() == ([350, 400, 700, 800, 900], [])
    assert {one["state"] for one in workspace.outbox(state=None)} == {"delivered"}
