import pytest
from playwright.sync_api import expect

from kg_pipeline_tests.explorer.conftest import OWN_TOKEN, serving
from kg_pipeline_tests.folders import QuickFolder, rule


@pytest.fixture
def board(browser, tmp_path):
    folder = QuickFolder(tmp_path / "board")
    folder.write("rules/a.rules", rule("amount > 500"))
    days = (f"## 2026-{n:02}-05\n\nInés Álvarez approved ${n},000 for Quorvane.\n" for n in range(1, 12))
    folder.write("a.md", "# Board\n\n" + "\n".join(days))
    assert folder.run().ok
    folder.acting_as("Oda").review({one["id"]: False for one in folder.review_queue()[:9]})
    with serving(folder, own_token=OWN_TOKEN) as origin:
        yield folder, origin


def test_any_answer_says_whose_it_is_and_can_be_undone_and_lists_say_what_is_so(board, visit):
    folder, origin = board
    page = visit(origin, "/w/board/review?kind=merge")
    expect(page.get_by_text("Nothing of this kind awaits review")).to_be_visible()
    page.get_by_role("button", name="Next").click()
    expect(page.get_by_text("9–9 of 9")).to_be_visible()
    page.get_by_role("button", name="Undo Inés Álvarez").click()
    expect(page.get_by_role("status").filter(has_text="undo j-")).to_be_visible()
    first, second = folder.decisions()[:2]
    assert (first["outcome"], second["outcome"]) == ("FLAG", "REJECT")

    page.goto(f"{origin}/w/board/decision?id={second['id']}")
    expect(page.get_by_text("by Oda")).to_be_visible()
    page.get_by_role("button", name="Take back").click()
    expect(page.locator("header.heading")).to_contain_text("Flagged")

    page.goto(f"{origin}/w/board/decisions?outcome=FLAG")
    page.get_by_label("Decided from").fill("2026-02-01")
    page.get_by_label("Decided until").fill("2026-10-05")
    expect(page.locator("blockquote")).to_have_text([f"Inés Álvarez approved ${n},000 for Quorvane." for n in (10, 2)])

    page.goto(f"{origin}/w/board/entities?containing=alvarez")
    expect(page.get_by_role("link", name="Inés Álvarez")).to_be_visible()
    expect(page.get_by_role("link", name="Quorvane")).to_have_count(0)
