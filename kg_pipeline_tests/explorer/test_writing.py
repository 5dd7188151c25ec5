import re

from playwright.sync_api import expect

from kg_pipeline.store import tokens
from kg_pipeline_tests.explorer.conftest import OWN_TOKEN
from kg_pipeline_tests.explorer.notes import APPROVAL, RULES


def outcomes(notes):
    return [one["outcome"] for one in notes.decisions()]


def test_the_queue_is_answered_and_undone_by_keyboard(server, visit, notes):
    page = visit(server, "/w/notes/review")
    item = page.get_by_label("The item to review")
    expect(item).to_contain_text(APPROVAL)
    page.keyboard.press("j")
    expect(item).to_contain_text("Tarn Valves GmbH")
    page.keyboard.type("kna sad deal\na")
    expect(item).to_contain_text("Are these the same?")
    page.keyboard.press("d")
    expect(page.get_by_text("Nothing awaits review")).to_be_visible()
    expect(page.locator(".activity")).to_be_empty()
    assert [(one["action"], one["note"]) for one in notes.judgements()] == [
        ("accept", "a sad deal"),
        ("separate", None),
    ]
    assert outcomes(notes) == ["PASS", "PASS"]

    page.keyboard.type("uu")
    expect(item).to_contain_text(APPROVAL)
    expect(page.get_by_role("link", name="Review")).to_have_text("Review2")
    assert outcomes(notes) == ["FLAG", "PASS"]
    assert len(notes.review_queue()) == 2


def test_undo_goes_on_past_an_answer_that_someone_else_has_undone(server, visit):
    page, made, asked = visit(server, "/w/notes/review", refusals=(400,)), ["j-2", "j-1"], []

    def refuse(route):
        asked.append(route.request.post_data_json["id"])
        route.fulfill(status=400, json={"kind": "invalid", "error": f"Undone already, {len(asked)}."})

    page.route("**/reviews", lambda route: route.fulfill(json={"judgements": [{"id": made.pop()}]}))
    page.route("**/judgements/undo", refuse)
    for key, said in (("a", "Accepted:"), ("d", "Declined:")):
        expect(page.get_by_label("The item to review")).to_contain_text(APPROVAL)
        page.evaluate("import('/static/api.js').then((api) => api.idle())")
        page.keyboard.press(key)
        expect(page.get_by_text(said)).to_be_visible()
    for n in (1, 2):
        page.keyboard.press("u")
        expect(page.get_by_text(f"Undone already, {n}.")).to_be_visible()
    assert asked == ["j-2", "j-1"]


def test_a_link_to_a_flagged_decision_opens_it_wherever_it_is_in_the_queue(server, visit, notes):
    page = visit(server, f"/w/notes/review?offset=1&item={notes.decisions(outcome='FLAG')[0]['id']}")
    expect(page.get_by_label("The item to review")).to_contain_text("Over the limit")
    expect(page.get_by_label("The item to review")).to_contain_text(APPROVAL)


def test_a_change_is_tried_applied_and_reverted(server, visit, notes):
    saved, entities = notes.configuration(), len(notes.rows("entities"))
    page = visit(server, "/w/notes/what-if", refusals=(400,))
    rules, apply = page.get_by_label("Rules in"), page.get_by_role("button", name="Apply")
    expect(page.get_by_text("Try something")).to_be_visible()
    expect(apply).to_be_disabled()
    page.get_by_role("slider").fill("0.8")
    expect(page.locator(".chip:not(.future)")).to_have_text([re.compile("Tarn Valves (Ltd|GmbH)")] * 2)

    rules.fill(RULES.replace("percent", "percnt"))
    expect(page.locator(".wrong")).to_have_attribute("data-line", "3")
    expect(page.locator("#rule-mistake")).to_contain_text('Did you mean "percent"?')
    expect(apply).to_be_disabled()
    rules.fill(stricter := RULES.replace("0.2", "0.05"))
    expect(page.get_by_text("1 merge, 1 changed verdict")).to_be_visible()
    page.reload()
    expect(page.locator("li", has_text="10% discount").locator(".verdict")).to_have_text(["Passed", "Flagged"])
    assert notes.configuration() == saved

    apply.click()
    expect(page.get_by_text("Applied to kg.toml and rules/limits.rules. The graph is up to date.")).to_be_visible()
    assert notes.configuration()["rule_files"] == {"rules/limits.rules": stricter}
    assert (outcomes(notes), len(notes.rows("entities"))) == (["FLAG", "FLAG"], entities - 1)
    page.get_by_role("button", name="Revert").click()
    expect(page.get_by_text("Reverted")).to_be_visible()
    expect(rules).to_have_value(RULES)
    assert (notes.configuration(), outcomes(notes)) == (saved, ["FLAG", "PASS"])


def test_an_edit_made_meanwhile_is_not_overwritten_unseen(server, visit, notes):
    page = visit(server, "/w/notes/what-if", refusals=(409,))
    page.get_by_role("button", name="Add a rule").click()
    expect(page.get_by_text("1 changed verdict")).to_be_visible()
    notes.write("rules/limits.rules", theirs := RULES.replace("0.2", "0.3"))
    try:
        page.get_by_role("button", name="Apply").click()
        expect(page.get_by_role("alert")).to_contain_text("Nothing was written")
        expect(page.get_by_text("has been edited since you began your draft")).to_be_visible()
        assert notes.configuration()["rule_files"] == {"rules/limits.rules": theirs}
        page.get_by_role("link", name="Decisions").click()
        expect(page.locator(".notes")).to_contain_text("kg run")
    finally:
        notes.write("rules/limits.rules", RULES)


def test_the_link_opens_the_explorer_for_reloads_and_new_tabs_and_leaves_no_token_in_an_address(server, visit):
    waiting, page = (visit(server, path, refusals=(401,), token=None) for path in ("/w/notes/review", "/"))
    for one in (waiting, page):
        expect(one.get_by_text("Open the link that")).to_be_visible()
    sent = []
    page.on("request", lambda request: sent.append(request.url + request.headers.get("referer", "")))
    page.goto(f"{server}/#token={OWN_TOKEN}")
    expect(page).to_have_url(f"{server}/w/notes/")
    page.reload()
    for one in (page, waiting, visit(server, "/w/notes/decisions", refusals=(401,), token=None)):
        expect(one.get_by_role("navigation", name="Views")).to_be_visible()
    assert sent and "token" not in "".join(sent) and not page.context.cookies()
    page.get_by_role("button", name="Forget token").click()
    expect(page.get_by_text("Open the link that")).to_be_visible()


def test_a_token_is_asked_for_and_one_that_only_reads_cannot_write(guarded_server, visit, notes):
    token, _ = tokens.create(notes.path, "read", "")
    page = visit(guarded_server, "/w/notes/review", refusals=(401,), token=None)
    page.get_by_label("Token").fill("mistyped")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("not accepted")
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")

    expect(page.get_by_text("This token may only read")).to_be_visible()
    expect(page.get_by_role("button", name="Accept")).to_be_disabled()
    page.keyboard.press("a")
    page.get_by_role("link", name="What if").click()
    page.get_by_role("slider").fill("0.8")
    expect(page.locator(".applying")).to_contain_text("1 merge")
    expect(page.get_by_role("button", name="Apply")).to_be_disabled()
    assert page.evaluate("[sessionStorage['kg.token'], localStorage.length]") == [token, 0]


def test_the_slider_is_answered_as_it_moves_with_one_trial_at_a_time_and_the_newest_last(server, visit):
    page, held = visit(server, "/w/notes/what-if"), []
    expect(page.locator(".workbench > .region")).to_have_attribute("aria-busy", "false")
    page.route("**/diff*", lambda route: held.append(route))
    # As for a hand that never rests, no wait comes to its end.
    page.evaluate("() => { window.setTimeout = () => 0 }")

    def tried():
        while not held:
            page.wait_for_timeout(10)
        return [route.request.post_data_json["threshold"] for route in held]

    with page.expect_request("**/diff*", timeout=5000):
        page.get_by_role("slider").fill("0.8")
    for stop in ("0.75", "0.95", "1"):
        page.get_by_role("slider").fill(stop)
    assert tried() == [0.8]
    before = page.locator(".workbench > .region").inner_text()
    held.pop().continue_()
    assert tried() == [1] and page.locator(".workbench > .region").inner_text() != before
    expect(page.get_by_role("button", name="Apply")).to_be_disabled()
    held.pop().continue_()
    expect(page.get_by_role("button", name="Apply")).to_be_enabled()
