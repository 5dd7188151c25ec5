import re

import pytest
from playwright.sync_api import expect

from kg_pipeline_tests.explorer.conftest import OWN_TOKEN, link, look_again, serving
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
    expect(page.get_by_text("Undone: Inés Álvarez approves Quorvane: rejected")).to_be_visible()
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


def test_a_decline_stays_with_its_month_when_the_sentence_is_added_above(firm, visit):
    said = "Ulmo Vantry approved $9,000 for Hallowick."
    firm.write("log.md", may := f"## 2026-05-05\n\n{said}\n")
    firm.run()
    page = visit(firm.origin, f"/w/firm/review?item={firm.decisions(about='Hallowick')[0]['id']}")
    expect(page.get_by_label("The item to review")).to_contain_text(said)
    page.keyboard.press("d")
    expect(page.get_by_text("Declined: Ulmo Vantry")).to_be_visible()
    expect(page.locator(".activity")).to_be_empty()

    firm.write("log.md", f"## 2026-06-05\n\n{said}\n\n{may}")
    firm.run()
    page.reload()
    page.locator(".rows li", has_text=said).get_by_text("Audit").click()
    expect(page.locator(".citation")).to_have_text("log.md:7")
    expect(page.locator("header.heading .meta")).to_contain_text("Rejected2026-05-05")
    link(page, "Decisions").click()
    expect(page.locator("li", has_text=said)).to_have_text(
        [re.compile("Flagged.*06-05"), re.compile("Rejected.*05-05")]
    )


def test_a_typed_note_outlasts_the_evidence_and_the_second_reviewer_is_told_of_the_first(firm, visit):
    item = firm.decisions(about="Brindlecote")[0]["id"]
    page = visit(firm.origin, f"/w/firm/review?item={item}", refusals=(400,))
    detail, note = page.get_by_label("The item to review"), page.get_by_label("Note")
    note.fill("too dear")
    detail.locator(".citation").click()
    expect(page.locator("mark")).to_contain_text("Brindlecote")
    page.go_back()
    expect(note).to_have_value("too dear")

    note.press("End")
    firm.acting_as("Oda").review({item: False}, note="no budget")
    look_again(page)
    expect(page.get_by_text("by Oda")).to_be_visible()
    page.evaluate("import('/static/api.js').then((api) => api.idle())")
    expect(detail).to_contain_text("Brindlecote")
    page.keyboard.type(", and sad\nd")
    expect(page.get_by_role("alert")).to_have_text(
        re.compile(r"Oda answered “Decline” .* Their note: no budget\sYour answer was not .*: too dear, and sad")
    )
    page.keyboard.press("u")
    expect(page.get_by_text("No answer has been given in this visit")).to_be_visible()
    assert firm.why(item)["review_by"] == "Oda"
