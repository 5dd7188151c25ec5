"""What holds for every format that is a zip of XML."""

import pytest

from kg_pipeline.schema import limits
from kg_pipeline_tests.sources.files import odt_of, pptx_of, unzipped, xlsx_of, zipped

OLD = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
FILES = {
    "a.xlsx": xlsx_of(["Decision", "Owner"], ["Renew Quorvane", "Tavi"]),
    "a.pptx": pptx_of((0, "Renew Quorvane")),
    "a.odt": odt_of("<text:p>Renew Quorvane</text:p>"),
}


@pytest.fixture
def why(read_files):
    def fails(name, content):
        reading = read_files({name: content})
        assert not reading.documents
        [(place, reason)] = reading.failed
        assert place == name
        return reason

    return fails


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_fails_with_advice(why, name):
    other = FILES["a.pptx" if name == "a.odt" else "a.odt"]
    for content in (FILES[name][:-200], b"<html>Sign in</html>", other):
        assert f"save it as {name[1:]}" in why(name, content)


def test_a_workbook_that_lacks_a_sheet_does_not_pass_for_a_smaller_one(why):
    parts = unzipped(xlsx_of(["Decision", "Owner"], Second=[["a"]]))
    del parts["xl/worksheets/sheet2.xml"]
    assert "damaged" in why("a.xlsx", zipped(parts))


@pytest.mark.parametrize("ending", [".xls", ".ppt"])
def test_an_old_format_is_skipped_with_advice(read_files, ending):
    reading = read_files({f"a{ending}": OLD})
    assert not reading.failed and f"save it as {ending}x" in reading.skipped[0].reason


@pytest.mark.parametrize("name", FILES)
def test_a_password_fails_with_advice(why, name):
    locked = OLD + "EncryptedPackage".encode("utf-16-le")
    assert "password" in why(name, odt_of(manifest="<manifest:encryption-data/>") if name == "a.odt" else locked)


@pytest.mark.parametrize("name", FILES)
def test_a_zip_bomb_is_refused(why, name, monkeypatch):
    monkeypatch.setattr(limits, "LARGEST_OFFICE_XML", limits.MB)
    assert "the limit is 1 MB" in why(name, zipped(unzipped(FILES[name]) | {"more.xml": " " * limits.MB}))


@pytest.mark.parametrize("name", FILES)
def test_a_lock_file_is_skipped(read_files, name):
    reading = read_files({name: FILES[name], f"~${name}": b"\x04Tavi"})
    assert not reading.failed and "lock file" in reading.skipped[0].reason
    assert ["Renew Quorvane" in one.text for one in reading.documents.values()] == [True]


@pytest.mark.parametrize("name", ["a.xlsx", "a.pptx"])
def test_a_strict_file_reads_alike(read_files, name):
    def strict(xml):
        for kind in (b"spreadsheetml", b"presentationml", b"drawingml", b"officeDocument"):
            xml = xml.replace(b"schemas.openxmlformats.org/%s/2006" % kind, b"purl.oclc.org/ooxml/%s" % kind)
        return xml

    parts = {part: strict(xml) for part, xml in unzipped(FILES[name]).items()}
    assert read_files({name: zipped(parts)}).documents == read_files({name: FILES[name]}).documents != {}
