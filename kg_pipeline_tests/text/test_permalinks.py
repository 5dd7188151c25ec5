import pytest

from kg_pipeline.text.permalinks import permalink, turn_at

ISSUE, CHANNEL = "https://github.com/acme/shop/issues/7", "https://acme.slack.com/archives/C123"
DAY = "slack://acme/deals/2026-05-12.json"


@pytest.mark.parametrize(
    ("source", "uri", "turn", "link"),
    [
        ("github://acme/shop/7.json", ISSUE, {"id": "issuecomment-12"}, f"{ISSUE}#issuecomment-12"),
        ("github://acme/shop/7.json", ISSUE, {}, ISSUE),
        (DAY, CHANNEL, {"id": "17.000100", "answers": None}, f"{CHANNEL}/p17000100"),
        (
            DAY,
            CHANNEL,
            {"id": "18.000200", "answers": "17.000100"},
            f"{CHANNEL}/p18000200?thread_ts=17.000100&cid=C123",
        ),
        (DAY, None, {"id": "17.000100"}, None),
        ("s3://bucket/a #1.md", "https://example.com", {}, "s3://bucket/a #1.md"),
        ("gs://bucket/a.md", None, {}, "gs://bucket/a.md"),
        ("az://box/a.eml", None, {"id": "<a@example.com>"}, "az://box/a.eml"),
        ("imaps://oda@example.com/INBOX/7-42.eml", None, {}, "imaps://oda@example.com/INBOX;UIDVALIDITY=7/;UID=42"),
        (
            "imaps://oda@example.com@[::1]:9993/Deals/Köln; 2/7-42.eml",
            "https://example.com/what-an-attachment-claims",
            {},
            "imaps://oda%40example.com@[::1]:9993/Deals/K%C3%B6ln%3B%202;UIDVALIDITY=7/;UID=42",
        ),
        ("maildir://Maildir/17.eml", None, {"id": "<a/b@example.com>"}, "mid:a%2Fb@example.com"),
        ("maildir://Maildir/17.eml", None, {}, None),
        ("slack/deals/2026-05-12.json", None, {"id": "17.000100"}, None),
        ("github", ISSUE, {"id": "1"}, ISSUE),
        ("a.md", "obsidian://open?file=a", {}, "obsidian://open?file=a"),
    ],
)
def test_a_link_leads_to_the_message_comment_or_object(source, uri, turn, link):
    assert permalink(source, uri, turn) == link


@pytest.mark.parametrize("uri", ["JavaScript:alert(1)", " javascript:x", "java\tscript:x", "data:text/html,x", "crm-7"])
def test_a_script_or_a_mere_name_is_no_link(uri):
    assert permalink("a.md", uri, {}) is None


def test_an_offset_between_turns_is_in_none():
    turns = [{"start": 2, "end": 4}, {"start": 5, "end": 6}]
    assert [turn_at(turns, offset).get("start") for offset in range(1, 7)] == [None, 2, 2, None, 5, None]
