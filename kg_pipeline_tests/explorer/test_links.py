from playwright.sync_api import expect

from kg_pipeline_tests.explorer.conftest import OWN_TOKEN, link, serving
from kg_pipeline_tests.folders import QuickFolder

ID = "github://acme@x/a b+%20&?.json#7"
URIS = {
    ID: "https://example.com/7?a=1#top",
    "script": "javascript:alert(1)",
    "app": "ms-word:ofe|u|x",
    "odd": "http://[",
}


def test_only_a_link_to_the_web_can_be_followed_and_an_address_serves_as_an_id(browser, visit, tmp_path):
    notes = QuickFolder(tmp_path / "notes")
    lines = (
        {"id": name, "uri": uri, "text": f"Isbet Marlune approved a {n}% discount for Quorvane."}
        for n, (name, uri) in enumerate(URIS.items(), 1)
    )
    notes.write_lines("a.jsonl", *lines)
    notes.run()
    with serving(notes, own_token=OWN_TOKEN) as origin:
        page = visit(origin, "/w/notes/decisions")
        expect(page.locator(".citation")).to_have_count(4)
        expect(page.locator("a:not([href^='/']):not([href^='#'])")).to_have_text(["Open on example.com"])
        assert sorted(page.locator(".address").all_text_contents()) == [URIS["odd"], URIS["app"]]
        link(page, f"{ID}:1").click()
        page.reload()
        expect(page.locator("mark")).to_contain_text("1% discount")
        expect(link(page, "Open on example.com")).to_have_attribute("href", URIS[ID])
