import io
import json
import zipfile

import pytest

from kg_pipeline.schema import limits

DAY = "general/2026-05-12.json"


def message(second, text, user="U1", **more):
    return {"type": "message", "user": user, "text": text, "ts": f"{1778578200 + second}.000100"} | more


EXPORT = {
    "users.json": [{"id": "U1", "real_name": "Tavi Orlo", "tz": "Asia/Tokyo"}, {"id": "U2", "name": "isbet"}],
    "channels.json": [{"id": "C1", "name": "general"}],
    DAY: [
        message(0, "<@U2> see <#C1> &amp; <https://example.com|the plan> <!here>"),
        message(1, "joined", subtype="channel_join"),
        message(2, "Lunch?", "U2", files=[{"name": "menu.pdf"}]),
        message(3, "Aproved.", "U2", thread_ts="1778578200.000100"),
        message(4, "", None, subtype="bot_message", username="Builds", attachments=[{"text": "It passed."}]),
        message(5, "", subtype="message_changed", message=message(3, "Approved.", "U2")),
    ],
}
TEXT = (
    "Tavi Orlo: @isbet see #general & the plan (https://example.com) @here\n\nisbet: Approved.\n\n"
    "isbet: Lunch?\n[file: menu.pdf]\n\nBuilds: It passed."
)


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(f"export/{name}", json.dumps(content))
    return buffer.getvalue()


def test_a_day_of_a_channel_is_a_document(read_files):
    reading = read_files(EXPORT | {"other.json": {}})
    document = reading.documents[DAY]
    assert (document.text, document.title, document.via) == (TEXT, "#general, 2026-05-12", "slack")
    assert document.turns[0]["at"] == "2026-05-12T18:30:00+09:00"
    assert [notice.place for notice in reading.skipped] == ["other.json"] and "users.json" in reading.digests


def test_one_channel_can_be_a_source(read_files):
    assert read_files(EXPORT, ["general"]).documents[DAY].text == TEXT


def test_a_new_day_leaves_the_old_ones_alone(read_files):
    before = read_files(EXPORT).documents[DAY]
    after = read_files({"general/2026-05-13.json": [message(86400, "Late.", thread_ts="1778578200.000100")]})
    assert after.documents[DAY] == before and len(after.documents) == 2


def test_a_zip_reads_as_its_folder_and_any_other_is_skipped(read_files):
    reading = read_files({"a.zip": zipped(EXPORT), "b.zip": zipped({"x.json": 1})})
    assert reading.documents[f"a.zip/{DAY}"].text == TEXT
    assert [notice.place for notice in reading.skipped] == ["b.zip"]


def test_a_zip_that_is_cut_short_or_too_large_fails(read_files, monkeypatch):
    monkeypatch.setattr(limits, "LARGEST_ARCHIVE", 100)
    cut, large = read_files({"a.zip": zipped(EXPORT)[:-40], "b.zip": zipped(EXPORT)}).failed
    assert "damaged" in cut.reason and "Unpack" in large.reason


def test_a_damaged_list_of_users_holds_back_the_days(read_files):
    reading = read_files(EXPORT | {"users.json": '[\n{"id"'})
    assert [notice.place for notice in reading.failed] == ["users.json:2", DAY] and not reading.documents


def test_a_message_of_the_wrong_shape_is_named(read_files):
    (failure,) = read_files(EXPORT | {DAY: [message(0, "Hi."), {"ts": "soon"}]}).failed
    assert failure.place == DAY and "entry 2" in failure.reason


PRIVATE = EXPORT | {
    "groups.json": [{"id": "G1", "name": "board"}],
    "dms.json": [{"id": "D1", "members": ["U1", "U2"]}],
    "mpims.json": [{"id": "G2", "name": "mpdm-tavi--isbet-1"}],
    **{f"{folder}/2026-05-12.json": [message(0, "Hush.")] for folder in ("Board", "D1", "mpdm-tavi--isbet-1", "old")},
}


@pytest.mark.parametrize("ignored", ["", "groups.json\ndms.json\nchannels.json"])
@pytest.mark.parametrize("prefix", ["", "a.zip/"])
def test_private_talk_is_skipped_and_listed(read_files, prefix, ignored):
    files = {"a.zip": zipped(PRIVATE)} if prefix else PRIVATE | {"Board/minutes.md": "Hush."}
    reading = read_files(files | {".kgignore": ignored})
    assert list(reading.documents) == [prefix + DAY]
    places = [f"{prefix}{folder}/" for folder in ("Board", "D1", "mpdm-tavi--isbet-1", "old")]
    assert [notice.place for notice in reading.skipped] == [notice.place for notice in reading.withheld] == places


def test_a_private_channel_is_read_where_sources_names_it(read_files):
    assert set(read_files(PRIVATE, [".", "Board"]).documents) == {DAY, "Board/2026-05-12.json"}


def test_a_damaged_list_of_private_channels_makes_none_public(read_files):
    reading = read_files(PRIVATE | {"groups.json": "[{", "channels.json": []})
    assert not reading.documents and reading.failed[0].place == "groups.json:1"


FIRST, LATER = message(0, "I approved $40,000."), "general/2026-05-14.json"


@pytest.mark.parametrize(
    ("change", "text"),
    [
        ({"subtype": "message_changed", "message": FIRST | {"text": "Not yet."}}, "Not yet."),
        ({"subtype": "message_changed", "text": "Not yet.", "original": FIRST}, "Not yet."),
        ({"subtype": "message_changed", "text": "Not yet.", "original_ts": FIRST["ts"], "user": "U2"}, "Not yet."),
        ({"subtype": "message_changed", "message": FIRST | {"subtype": "tombstone"}}, None),
        ({"subtype": "message_deleted", "deleted_ts": FIRST["ts"]}, None),
        ({"subtype": "message_deleted", "original": FIRST}, None),
        ({"subtype": "message_deleted", "original_ts": FIRST["ts"], "previous": {"text": FIRST["text"]}}, None),
    ],
)
@pytest.mark.parametrize("is_zipped", [False, True])
def test_an_edit_on_a_later_day_changes_the_message_where_it_stands(read_files, change, text, is_zipped):
    files = EXPORT | {DAY: [FIRST], LATER: [message(200_000, "") | change]}
    documents = read_files({"a.zip": zipped(files)} if is_zipped else files).documents.values()
    assert [(one.published_at, one.text) for one in documents] == [("2026-05-12", f"Tavi Orlo: {text}")] * bool(text)


def test_a_later_export_takes_back_a_decision_and_a_damaged_one_does_not_restore_it(workspace):
    for name, content in (EXPORT | {DAY: [FIRST, message(1, "Hello.")]}).items():
        workspace.write(name, json.dumps(content))
    assert workspace.run().ok and len(workspace.decisions()) == 1
    deletion = json.dumps([message(200_000, "", subtype="message_deleted", deleted_ts=FIRST["ts"])])
    workspace.write(LATER, deletion)
    assert workspace.run().ok and not workspace.decisions()
    assert workspace.exported() == workspace.exported_afresh()
    workspace.write(LATER, deletion[:-5])
    assert not workspace.run().ok and not workspace.decisions()


def test_an_apps_text_and_its_blocks_are_both_read_but_not_its_buttons(read_files):
    def text(words):
        return {"type": "mrkdwn", "text": words}

    blocks = [
        {"type": "section", "text": text("Isbet approved the rack."), "fields": [text("*Amount:*\n$24,000")]},
        {"type": "actions", "elements": [{"type": "button", "text": text("Rejected")}]},
    ]
    posts = [
        message(0, "New approval", None, bot_id="B1", username="Spend", blocks=blocks),
        message(1, "Isbet approved the rack", None, bot_id="B1", username="Spend", blocks=blocks),
        message(2, "", None, bot_id="B1", username="Spend", attachments=[{"blocks": blocks}]),
    ]
    said = "Isbet approved the rack.\n  Amount: $24,000"
    expected = f"Spend: New approval\n{said}\n\nSpend: {said}\n\nSpend: {said}"
    assert read_files(EXPORT | {DAY: posts}).documents[DAY].text == expected


def test_threads_and_reactions_are_kept(workspace):
    asked = message(0, "May I?", reactions=[{"name": "+1", "users": ["U2"], "count": 1}])
    for name, content in (EXPORT | {DAY: [asked], LATER: [message(200_000, "Yes.", thread_ts=asked["ts"])]}).items():
        workspace.write(name, json.dumps(content))
    workspace.run()
    (request,), (answer,) = (document["turns"] for document in workspace.rows("documents"))
    assert answer["answers"] == request["id"] == asked["ts"] and request["answers"] is None
    assert request["reactions"] == [{"name": "+1", "by": "isbet"}]
