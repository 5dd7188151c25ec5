import re
from itertools import combinations

from playwright.sync_api import expect

from kg_pipeline_tests.explorer.conftest import button, link
from kg_pipeline_tests.explorer.firms import CREW, DEALS, LAST_BULLET


def test_a_hit_is_readable_and_opens_at_its_sentence_and_back_keeps_the_hits(firm, visit):
    page = visit(firm.origin, "/w/firm/search?q=harbour+crane")
    page.set_viewport_size({"width": 1280, "height": 500})
    expect(page.locator(".rows li > p").first).to_have_text("We sold the harbour crane to a dealer.")
    link(page, "yard.md:21").click()
    expect(page.locator("article mark")).to_have_text([LAST_BULLET])
    expect(page.locator("article mark")).to_be_in_viewport()

    link(page, "Search").click()
    page.get_by_label("Words").fill("ledger")
    button(page, "Show more").click()
    expect(hits := page.locator(".rows li")).to_have_count(30)
    hits.last.locator(".citation").click()
    expect(page.locator("article mark")).to_contain_text("Ledger")
    page.go_back()
    expect(hits).to_have_count(30)
    expect(hits.last).to_be_in_viewport()


def test_what_only_a_model_finds_near_does_not_pass_for_a_match(firm, visit):
    page = visit(firm.origin, "/w/firm/search?q=xqzzyv")
    expect(page.get_by_text("Nothing matches “xqzzyv”")).to_be_visible()
    near = [hit | {"matched": ["meaning"], "sentence": None} for hit in firm.search("ledger", k=2)]
    page.route("**/search?q=qwrtpl*", lambda route: route.fulfill(json={"items": near, "total": 2}))
    page.get_by_label("Words").fill("qwrtpl")
    expect(page.get_by_text("Nothing has the words “qwrtpl”")).to_be_visible()
    expect(hit := page.get_by_text(near[0]["text"])).to_be_hidden()
    page.get_by_text("Nearest in meaning, which may be unrelated").click()
    expect(hit).to_be_visible()


def test_tasks_go_by_due_date_and_owners_and_calls_are_found(firm, visit):
    page = visit(firm.origin, "/w/firm/records")
    tasks, groups = page.locator(".rows .line"), page.get_by_label("Groups").get_by_role("link")
    expect(tasks).to_have_text([re.compile("^Call the bank.*overdue$"), re.compile("^Send the quote.*open$")])
    page.get_by_label("Find an owner").fill("alvarez")
    expect(groups).to_contain_text(["Everyone", "Inés Álvarez"])
    expect(groups).to_have_count(2)
    button(page, "By call").click()
    expect(page.get_by_text("No call matches “alvarez”")).to_be_visible()
    page.get_by_label("Find an owner").fill("weekly")
    expect(groups).to_contain_text(["Every call", "Weekly sync2020-05-12", "Weekly sync2020-05-05"])
    groups.last.click()
    expect(tasks).to_have_text([re.compile("^Send the quote")])


def test_each_decision_and_statement_between_one_pair_is_reached_from_the_drawing(firm, visit):
    page = visit(firm.origin, "/w/firm/entity?name=Odalys+Fenwick")
    page.locator(".edge text", has_text="works at ×2").click()
    expect(page.locator("div.chosen .citation")).to_have_count(2)
    assert sorted(page.locator("div.chosen .citation").all_text_contents()) == ["staff-0.md:1", "staff-1.md:1"]
    page.locator(".edge text", has_text="approves ×2").click()
    expect(page.locator("div.chosen blockquote")).to_have_text(DEALS[::-1])
    button(page, "Odalys Fenwick, person").press("Enter")
    button(page, "Odalys Fenwick approves ×2 Marrowgate").click()
    page.locator("div.chosen .citation").first.click()
    expect(page.locator("mark")).to_have_text(DEALS[1])


def test_a_drawing_of_seventeen_and_its_timeline_can_be_read(firm, visit):
    page = visit(firm.origin, "/w/firm/entity?name=Redfinch&tab=timeline")
    expect(page.locator(".timeline li p").first).to_have_text(re.compile(r"^stated [\w -]+ works on Redfinch$"))
    expect(page.locator(".timeline")).not_to_contain_text("**")
    expect(page.locator(".node")).to_have_count(len(CREW) + 1)
    page.set_viewport_size({"width": 1100, "height": 600})
    button(page, "Fit to the frame").click()
    for chosen in (None, "Redfinch, other"):
        if chosen:
            button(page, chosen).press("Enter")
        labels = page.locator(".drawing text:visible").evaluate_all(
            """(texts) => texts.map((text) => ({
                ...text.getBoundingClientRect().toJSON(),
                words: text.textContent,
                size: parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a,
            }))"""
        )
        assert {*CREW, "Redfinch"} <= {label["words"] for label in labels}
        assert min(label["size"] for label in labels) >= 11
        assert [(a["words"], b["words"]) for a, b in combinations(labels, 2) if overlap(a, b)] == []


def overlap(a, b):
    return a["left"] < b["right"] and b["left"] < a["right"] and a["top"] < b["bottom"] and b["top"] < a["bottom"]


def test_a_reader_of_some_documents_sees_their_groups_and_no_last_run(firm, visit):
    def change(edit):
        return lambda route: route.fulfill(json=edit(route.fetch().json()))

    page = visit(firm.origin, "/w/firm/")
    expect(page.get_by_role("heading", name="Last run")).to_be_visible()
    expect(page.get_by_text("Reading as")).to_have_count(0)
    page.route("**/overview", change(lambda found: found | {"last_run": None, "spent": None}))
    page.route("**/workspaces", change(lambda found: {"items": [found["items"][0] | {"readers": ["hr", "legal"]}]}))
    page.reload()
    expect(page.get_by_text("Reading as hr, legal")).to_be_visible()
    expect(page.get_by_role("heading", name="The gate")).to_be_visible()
    expect(page.get_by_role("heading", name="Last run")).to_have_count(0)
