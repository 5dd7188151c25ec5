import re
from urllib.parse import urlencode

from playwright.sync_api import expect

from kg_pipeline_tests.explorer.conftest import button, link
from kg_pipeline_tests.explorer.notes import APPROVAL, HOSTILE_NAME, LATE_FACT, MARKUP, SPOKES


def test_search_leads_to_an_entity_and_on_to_its_evidence_as_plain_text(server, visit):
    page = visit(server, "/")
    expect(page.get_by_text("1 flagged decision and 1 doubtful merge")).to_be_visible()
    page.keyboard.press("/")
    page.keyboard.type("marlune")
    link(page, "Isbet Marlune").click()
    expect(page.locator("blockquote")).to_have_text(["Tavi Orrel reports to Isbet Marlune."])
    button(page, "Timeline").click()
    link(page, "sales.md:5").click()

    expect(page.locator("mark")).to_have_text(APPROVAL)
    expect(page.locator("article")).to_contain_text(f"😀👩‍👩‍👧 {MARKUP} 𝔘 done. {APPROVAL} 🎉")
    assert page.locator("mark").text_content() == APPROVAL
    assert page.evaluate("window.hacked") is None

    page.go_back()
    expect(button(page, "Timeline")).to_have_attribute("aria-pressed", "true")
    page.go_back()
    page.go_back()
    page.reload()
    expect(page.get_by_label("Words")).to_have_value("marlune")
    link(page, "Documents").click()
    link(page, MARKUP).click()
    link(page, HOSTILE_NAME).click()
    expect(page.locator("h1")).to_have_text(HOSTILE_NAME)
    expect(page.locator("main :is(b, img, script)")).to_have_count(0)


def test_a_long_document_opens_at_the_sentence_and_is_paged(server, visit):
    page = visit(server, "/w/notes/entity?name=Redfinch")
    page.locator(".citation").click()
    expect(page.locator("mark")).to_be_in_viewport()
    assert page.locator("mark").text_content() == LATE_FACT
    expect(page.locator('[data-line="521"]')).to_have_text(LATE_FACT)
    expect(page.locator('[data-line="1"]')).to_have_count(0)
    link(page, "Later").click()
    expect(page.locator("mark")).to_have_count(0)
    link(page, "Later").click()
    expect(page.locator("article")).to_contain_text("the end.")


def test_the_graph_expands_pans_zooms_filters_and_pages(server, visit):
    page = visit(server, "/w/notes/entity?name=Isbet+Marlune")
    names, tavi = page.locator(".node text"), button(page, "Tavi Orrel, person")
    expect(names).to_have_count(3)
    tavi.press("Enter")
    button(page, "Expand").click()
    expect(button(page, "Marrowgate, organization")).to_be_visible()

    frame, before = page.locator(".drawing > svg").bounding_box(), tavi.bounding_box()
    page.mouse.move(frame["x"] + 10, frame["y"] + 10)
    page.mouse.down()
    page.mouse.move(frame["x"] + 70, frame["y"] + 10)
    page.mouse.up()
    assert round(tavi.bounding_box()["x"] - before["x"]) == 60
    button(page, "Zoom in").click()
    assert tavi.bounding_box()["width"] > before["width"] * 1.1

    page.get_by_label("Entity type").select_option("person")
    expect(names).to_have_text(["Isbet Marlune", "Tavi Orrel"])
    page.get_by_label("As of").fill("2026-05-20")
    expect(names).to_have_text(["Isbet Marlune"])

    page.goto(f"{server}/w/notes/entity?name=Hubwick")
    expect(page.get_by_text(f"1–24 of {SPOKES}")).to_be_visible()
    first = set(names.all_text_contents())
    button(page, "Next").click()
    expect(page.get_by_text(f"25–48 of {SPOKES}")).to_be_visible()
    assert first & set(names.all_text_contents()) == {"Hubwick"}


def test_decisions_have_their_audit_and_tasks_their_owner_and_call(server, visit):
    page = visit(server, "/w/notes/decisions")
    expect(page.locator("blockquote")).to_have_text([re.compile("10%"), APPROVAL])
    button(page, "Flagged").click()
    expect(page.locator("blockquote")).to_have_text([APPROVAL])
    link(page, "Audit").click()
    expect(page.locator(".values")).to_have_text("percent = 0.25")

    link(page, "Tasks and events").click()
    titles, groups = page.locator(".rows strong"), page.get_by_label("Groups")
    groups.get_by_text("No owner").click()
    expect(titles).to_have_text(["Book the room"])
    groups.get_by_text("Tavi Orrel").click()
    expect(titles).to_have_text(["Send the quote"])
    button(page, "By call").click()
    groups.get_by_text("Weekly call").click()
    expect(titles).to_have_count(2)


def test_a_slow_answer_does_not_replace_a_newer_one(server, visit):
    page, held = visit(server, "/w/notes/entities"), []
    page.route("**/entities?containing=Depot*", lambda route: held.append(route))
    with page.expect_request("**/entities?containing=Depot*"):
        page.get_by_label("Name or alias").fill("Depot")
    page.get_by_label("Name or alias").fill("Hubwick")
    expect(page.locator("td .entity")).to_have_text(["Hubwick"])
    held[0].fulfill(json={"items": [], "total": 0})
    page.wait_for_timeout(100)
    assert page.locator("td .entity").all_text_contents() == ["Hubwick"]


def test_what_is_missing_says_what_to_do(server, visit):
    page = visit(server, "/w/notes/entity?name=Hubwik+Zzz", refusals=(404, 409))
    expect(page.get_by_role("alert")).to_contain_text("Search instead")
    page.get_by_label("Workspace").select_option("new é")
    expect(page.get_by_text("Once the folder has notes")).to_be_visible()
    link(page, "Entities").click()
    expect(page.get_by_role("alert")).to_contain_text("Build it from the overview")


def test_no_view_is_wider_than_a_phone(server, visit, notes):
    page = visit(server, "/w/notes/")
    page.set_viewport_size({"width": 380, "height": 700})
    long = next(one["id"] for one in notes.rows("documents") if "long" in one["id"])
    views = {
        "": ".rows",
        "search?q=script": "mark",
        "entities": "table",
        "entity?name=Hubwick": ".node",
        "entity?name=Redfinch&tab=timeline": ".timeline",
        "entity?name=Isbet&tab=names&other=Tarn": ".rows button",
        "documents": "table",
        f"document?{urlencode({'id': long})}": "article",
        "decisions": ".verdict",
        f"decision?id={notes.decisions()[0]['id']}": ".values",
        "records?by=call": ".rows",
        "review": ".item",
        "what-if?threshold=0.8": ".chip",
    }
    too_wide = []
    for view, sign in views.items():
        page.evaluate("url => { history.pushState(null, '', url); dispatchEvent(new Event('popstate')) }", view or ".")
        expect(page.locator(f"main {sign}").first).to_be_visible()
        if page.evaluate("document.documentElement.scrollWidth") > 380:
            too_wide.append(view)
    assert too_wide == []
