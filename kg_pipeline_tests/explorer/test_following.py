"""What is shown keeps up with runs that the page did not start."""

import re

from playwright.sync_api import expect

from kg_pipeline import Progress
from kg_pipeline.store.locks import run_lock
from kg_pipeline.store.paths import Paths
from kg_pipeline_tests.explorer.conftest import button, link, look_again
from kg_pipeline_tests.explorer.firms import RULES


def test_a_list_and_the_counts_of_its_filter_follow_a_run(firm, visit):
    page = visit(firm.origin, "/w/firm/entities?type=vessel")
    expect(page.get_by_text("No entity matches")).to_be_visible()
    firm.write_names("fleet.jsonl", fleet="[Sea Wren|vessel] and [Moorhen|vessel] are in.")
    firm.run()
    expect(page.locator("td .entity")).to_have_count(2)
    expect(page.get_by_label("Type").locator("option:checked")).to_have_text("vessel (2)")


def test_a_decision_that_is_opened_before_the_graph_has_its_answer_follows(firm, visit):
    firm.write("vans.md", "Wystan Crake approved $8,000 for Tollgrove.")
    firm.run()
    item = firm.decisions(about="Tollgrove")[0]["id"]
    page = visit(firm.origin, f"/w/firm/review?item={item}")
    with run_lock(Paths(firm.path), Progress()):
        button(page, "Accept A").click()
        page.locator(".rows li", has_text="Tollgrove").get_by_text("Audit").click()
        expect(page.locator("header.heading")).to_contain_text("Flagged")
    expect(page.locator("header.heading")).to_contain_text("Passed")


def test_reading_says_what_it_found_and_a_failure_has_one_banner_until_it_is_mended(firm, visit):
    firm.write_lines("shaky.jsonl", line := {"id": "shaky", "text": "Fine."})
    page = visit(firm.origin, "/w/firm/")
    read, said, banners = button(page, "Read changed files"), page.locator(".action"), page.locator(".notice")
    for words in ("Documents: 1 added.", "No file has changed."):
        read.click()
        expect(said).to_contain_text(words)

    firm.write("shaky.jsonl", "{")
    read.click()
    expect(said).to_contain_text("The run had a problem.")
    page.evaluate("import('/static/api.js').then((api) => api.idle())")
    expect(banners).to_have_text([re.compile(r"1 failure, listed below.*last good version", re.DOTALL)])
    firm.write_lines("shaky.jsonl", line)
    assert firm.run().ok
    look_again(page)
    expect(banners).to_have_count(0)
    expect(said).not_to_contain_text("problem")


def test_a_saved_citation_finds_its_sentence_after_an_edit_or_says_that_it_is_gone(firm, visit):
    said = "Corvin Ashlar approved $20 for Pennywhistle."
    firm.write("petty.md", f"Morning. {said}\n")
    firm.run()
    page = visit(firm.origin, "/w/firm/decisions?about=Pennywhistle")
    saved = link(page, "petty.md:1").get_attribute("href")
    firm.write("petty.md", f"😀 A new first line, which is longer than the old one was.\n\nMorning. {said}\n")
    firm.run()
    page.goto(firm.origin + saved)
    expect(page.locator('[data-line="3"] mark')).to_have_text(said)

    firm.write("petty.md", f"Morning. {said.replace('20', '30')}\n")
    firm.run()
    look_again(page)
    expect(page.get_by_text("The words that this link cited are gone")).to_be_visible()
    expect(page.locator("mark")).to_have_count(0)


def test_earlier_rules_and_thresholds_are_restored_after_leaving_and_reloading(firm, visit):
    def apply():
        button(page, "Apply").click()
        expect(page.get_by_text("The graph is up to date.")).to_be_visible()

    saved = firm.configuration()
    firm.write("rules/more.rules", RULES.replace("limit", "ceiling", 1))
    firm.run()
    page = visit(firm.origin, "/w/firm/what-if?threshold=0.9")
    page.get_by_label("Rules in").fill(RULES.replace("5000", "6000"))
    apply()
    link(page, "Decisions").click()
    link(page, "What if").click()
    page.reload()

    expect(page.locator("li", has_text="2 rules, changed “limit”")).to_contain_text("in force")
    button(page, "Restore: 1 rule, added “limit”").click()
    expect(page.get_by_label("Rules in")).to_have_value(RULES)
    button(page, "Restore: Threshold 0.85").click()
    expect(page.locator(".applying")).to_contain_text("Threshold 0.9 → 0.85, rules/limits.rules, rules/more.rules")
    apply()
    assert firm.configuration() == saved
