import io
import json
import zipfile

from kg_pipeline.model import limits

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
