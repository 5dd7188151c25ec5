import pytest
from playwright.sync_api import expect

from kg_pipeline_tests.explorer.conftest import OWN_TOKEN, serving
from kg_pipeline_tests.folders import QuickFolder

SAID, MISSED = "ok, going with postgres", "The ladder stood by the door."


@pytest.fixture
def team(browser, tmp_path):
    folder = QuickFolder(tmp_path / "team")
    folder.configure("talk.decision_threshold = 1", methods=["patterns", "ner"])
    folder.write("said.md", SAID)
    folder.write("missed.md", f"😀 Good morning. {MISSED} Bye.")
    assert folder.run().ok
    with serving(folder, own_token=OWN_TOKEN) as origin:
        yield folder, origin


def test_a_threshold_is_tried_and_sentences_are_accepted_dismissed_and_marked(team, visit):
    folder, origin = team
    page = visit(origin, "/w/team/what-if")
    page.get_by_label("A decision from").fill("0.5")
    expect(page.get_by_text("1 found")).to_be_visible()

    page.get_by_role("link", name="Review").click()
    expect(page.get_by_label("The item to review")).to_contain_text(SAID)
    page.keyboard.press("a")
    expect(page.get_by_text(f"Now a decision: {SAID}")).to_be_visible()
    expect(page.locator(".activity")).to_be_empty()

    page.goto(f"{origin}/w/team/decision?id={folder.decisions()[0]['id']}")
    page.get_by_role("button", name="This is no decision").click()
    expect(page.get_by_text("This is no longer a decision.")).to_be_visible()

    page.goto(f"{origin}/w/team/document?id=missed.md")
    page.locator("[data-start]").evaluate(
        "line => getSelection().setBaseAndExtent(line.firstChild, 17, line.firstChild, 20)"
    )
    page.get_by_role("button", name="Mark as a decision").click()
    expect(page.get_by_text("Marked as a decision.")).to_be_visible()
    assert [one["quote"] for one in folder.decisions()] == [MISSED]
