import re

from playwright.sync_api import expect

from kg_pipeline_tests.explorer.conftest import button


def test_two_people_of_one_name_are_parted_and_then_offered_as_a_choice(firm, visit):
    page = visit(firm.origin, "/w/firm/entity?name=Tavi+Orrel", refusals=(400, 404))
    button(page, "Merge or part").click()
    button(page, "Part: Tavi Orrel in kitchen").click()
    expect(page.get_by_text("Others go by this name: Tavi Orrel (person)")).to_be_visible()
    expect(page.locator("header.heading")).to_contain_text("2 mentions in 2 documents")
    button(page, "Merge: Tavi Orrel").click()
    expect(page.get_by_role("alert")).to_contain_text("Take one back first.")

    page.goto(f"{firm.origin}/w/firm/entity?name=Tavi+Orrel&tab=names")
    expect(page.locator("blockquote")).to_have_text(["Tavi Orrel sells valves.", "Tavi Orrel cooks lunch."])
    page.locator("li", has_text="cooks").get_by_role("link", name="Tavi Orrel").click()
    expect(page.locator("header.heading")).to_contain_text("1 mention in 1 document")
    button(page, "Names").click()
    expect(page.get_by_text('Separate "Tavi Orrel" in kitchen and "Tavi Orrel"')).to_be_visible()
    button(page, "Take back").click()
    expect(page.locator("header.heading")).to_contain_text("3 mentions in 3 documents")


def test_a_wrong_merge_is_parted_and_a_changed_surname_merged(firm, visit):
    page = visit(firm.origin, "/w/firm/entity?name=Isbet+Marlune&tab=names")
    page.get_by_role("button", name=re.compile("Part: Isbet Marlunn?e and")).click()
    expect(page.get_by_text("are now kept apart")).to_be_visible()
    expect(page.locator("header.heading")).to_contain_text("2 mentions in 2 documents")
    page.get_by_label("Its other name").fill("kallow")
    expect(page.locator("li", has=button(page, "Merge: Isbet Kallow"))).to_contain_text("has married")
    button(page, "Merge: Isbet Kallow").click()
    expect(page.locator("header.heading")).to_contain_text("3 mentions in 3 documents")
    expect(button(page, "Take back")).to_have_count(2)
    assert firm.show("Isbet Kallow")["id"] == firm.show("Isbet Marlune")["id"] != firm.show("Isbet Marlunne")["id"]
