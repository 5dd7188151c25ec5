import io
import os
import shutil

import pytest
from PIL import ExifTags, Image, ImageDraw, ImageFilter, ImageFont

from kg_pipeline.schema import limits
from kg_pipeline.sources import readers
from kg_pipeline.sources.formats import ocr
from kg_pipeline.text.numerals import ILLEGIBLE
from kg_pipeline.text.quantities import read_quantities
from kg_pipeline_tests.folders import rule
from kg_pipeline_tests.sources.files import PICTURE, pdf_of, printed
from kg_pipeline_tests.sources.writers import with_attachments

CLAIM = "The board approved $500 for the renewal."


@pytest.fixture
def tesseract():
    if not shutil.which("tesseract") and not os.environ.get("CI"):
        pytest.skip("install Tesseract")


@pytest.fixture
def lacking(monkeypatch):
    monkeypatch.setattr(readers, "TESSERACT", "no-such-program")


def page(*lines, size=(1000, 560), paper="white"):
    picture = Image.new("RGB", size, paper)
    for number, line in enumerate(lines or [CLAIM]):
        ImageDraw.Draw(picture).text((60, 60 + 70 * number), line, "black", ImageFont.load_default(42))
    return picture


def saved(picture, kind="PNG", *more, **options):
    usual = {"dpi": (300, 300)} | ({"save_all": True, "append_images": more} if more else {})
    picture.save(file := io.BytesIO(), kind, **usual | options)
    return file.getvalue()


def mixed_pdf(picture):
    """A page of text, and a scanned one."""
    grey = picture.convert("L")
    drawn = f"q {grey.width * 0.24} 0 0 {grey.height * 0.24} 0 0 cm BI /W {grey.width} /H {grey.height} /BPC 8 /CS /G"
    scanned = f"{drawn} /F /AHx ID {grey.tobytes().hex()}> EI Q"
    typed = printed("These are the minutes.", "The signed page follows.", top=120)
    return pdf_of(typed, scanned, page_entries="/MediaBox [0 0 250 140]")


def test_scans_are_read_with_their_pages(tesseract, read_files):
    first, second = page("12 May 2026", "", CLAIM), page("The lease was not discussed at all.")
    files = {"a.tif": saved(first.convert("1"), "TIFF", second, compression="tiff_lzw"), "b.pdf": mixed_pdf(page())}
    tiff, mixed = read_files(files).documents.values()
    assert (tiff.format, tiff.published_at) == ("scan", "2026-05-12") and CLAIM in tiff.text
    assert tiff.text[tiff.pages[1] :] == "The lease was not discussed at all.\n"
    assert mixed.text.startswith("These are the minutes.") and mixed.text[mixed.pages[1] :] == f"{CLAIM}\n"


def test_a_page_that_was_fed_in_sideways_is_turned(tesseract, read_files):
    lines = [CLAIM, "The lease of the building runs until spring.", "Nobody raised any further question."] * 2
    [document] = read_files({"a.jpg": saved(page(*lines).rotate(90, expand=True), "JPEG")}).documents.values()
    assert document.text.startswith(CLAIM)


def test_a_column_that_is_given_apart_joins_its_rows():
    columns = ["Item Laptops Travel", "Amount $900 $300", "Status Approved Rejected"]
    seen = [
        ocr._Seen((str(x), "1", str(y)), 500 * x, 80 * y, 150, 40, 96, cell)
        for x, column in enumerate(columns)
        for y, cell in enumerate(column.split())
    ]
    assert [one.text for one in ocr._rows(seen)[2]] == ["Travel", "$300", "Rejected"]


def test_a_smudged_amount_is_flagged_and_a_clear_one_passes(tesseract, workspace):
    picture = page(CLAIM, "", "", "The board approved $8,350 for the laptops.")
    picture.paste(picture.crop(smudge := (470, 265, 570, 325)).filter(ImageFilter.GaussianBlur(4.5)), smudge)
    workspace.write("a.png", saved(picture))
    workspace.write("rules/a.rules", rule("amount > 10000"))
    assert workspace.run().ok
    found = {(one["amount"], one["outcome"], "amount" in one["unreadable"]) for one in workspace.rows("decisions")}
    assert found == {(500, "PASS", False), (None, "FLAG", True)}


@pytest.mark.parametrize(
    ("seen", "stored"),
    [
        ("approved $15,000~. on 12~ May 2026~", "approved $#. on 12 May 2026"),
        ("approved S5,OOO~ for a (20%)~ discount", "approved # for a (#%) discount"),
        ("approved 18, 249 USD and not 5 000 EUR", "approved # USD and not 5 000 EUR"),
        ("approved fifly~ thousand dollars for the renewal", "approved # thousand dollars for the renewal"),
        ("the board approved 214 USO~ for the renewal", "the board approved # USO for the renewal"),
        ("tho~ boord~ apnroved~ $500", "tho boord apnroved $#"),
        ("the board approved $ 500 for the renewaI~", "the board approved $ 500 for the renewaI"),
    ],
)
def test_a_number_in_doubt_is_not_kept(seen, stored):
    words = enumerate(seen.split())
    line = [ocr._Seen((), 100 * n, 0, 85, 40, 50 if "~" in one else 96, one.replace("~", "")) for n, one in words]
    assert " ".join(one.text for one in ocr._without_doubtful_numbers(line)) == stored.replace("#", ILLEGIBLE)


@pytest.mark.parametrize(
    ("text", "unreadable"),
    [
        ("Approved $# for the renewal.", ("amount",)),
        ("Approved # EUR, and $500 for travel.", ("amount", "currency")),
        ("Approved a #% discount.", ("percent",)),
        ("Approved # for the renewal.", ("amount", "percent")),
        ("Approved # laptops at $200 each.", ("amount",)),
        ("Approved $500 for ticket #.", ()),
    ],
)
def test_an_illegible_number_makes_unreadable_what_it_may_be(text, unreadable):
    assert read_quantities(text.replace("#", ILLEGIBLE)).unreadable == unreadable


def test_only_what_looks_like_a_scan_is_offered_to_ocr(lacking, read_files):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.ExposureTime] = 0.01
    others = {
        "chart.png": saved(page().convert("RGBA")),
        "logo.png": saved(page(size=(600, 200))),
        "photo.jpg": saved(page(), "JPEG", exif=exif),
        "pointer.png": "version https://example.com/lfs",
        "poster.jpg": saved(page(paper="steelblue"), "JPEG"),
        "screenshot.png": saved(page(), dpi=(144, 144)),
    }
    scans = {
        "deep.tif": saved(page().convert("L").convert("I").point(lambda value: value * 256).convert("I;16"), "TIFF"),
        "plain.pdf": pdf_of(PICTURE),
        "sheet.jpeg": saved(page(size=(827, 1169)), "JPEG", dpi=(72, 72)),
        "stamped.pdf": pdf_of(f"{PICTURE} {printed('Scanned by Velmora')}"),
    }
    reading = read_files(others | scans)
    assert not reading.documents and not reading.failed
    assert [place for place, reason in reading.skipped if "no scan" in reason] == list(others)
    assert [place for place, reason in reading.skipped if "Install Tesseract" in reason] == list(scans)


def test_scans_arrive_with_tesseract_and_stay_without_it(tesseract, workspace, monkeypatch):
    def run(program):
        monkeypatch.setattr(readers, "TESSERACT", program)
        assert workspace.run().ok
        return {one["id"]: one["stale"] for one in workspace.rows("documents") if CLAIM in one["text"]}

    workspace.write("a.pdf", mixed_pdf(page()))
    workspace.write("b.mbox", b"From tavi Tue May 12 09:30:00 2026\n" + with_attachments({"c.png": saved(page())}))
    assert run("no-such-program") == {}
    read = run("tesseract")
    assert list(read.values()) == [False, False]
    assert run("no-such-program") == dict.fromkeys(read, True)
    workspace.delete("b.mbox")
    assert run("no-such-program") == {"a.pdf": True}


@pytest.mark.parametrize(
    ("limit", "value", "cause"),
    [("MOST_PIXELS", 1000, "pixels"), ("MOST_SCANNED_PAGES", 0, "scanned pages"), ("LONGEST_OCR", 0, "seconds")],
)
def test_a_scan_past_a_limit_is_refused(tesseract, read_files, monkeypatch, limit, value, cause):
    monkeypatch.setattr(limits, limit, value)
    failed = read_files({"a.png": saved(page()), "b.pdf": saved(page(), "PDF")}).failed
    assert [place for place, reason in failed if cause in reason] == ["a.png", "b.pdf"]


def test_a_damaged_scan_fails_and_a_blank_one_is_skipped(tesseract, read_files):
    reading = read_files({"blank.png": saved(page("")), "blank.pdf": pdf_of(PICTURE), "cut.png": saved(page())[:900]})
    assert [place for place, reason in reading.skipped if "no legible text" in reason] == ["blank.pdf", "blank.png"]
    assert [place for place, reason in reading.failed if "damaged" in reason] == ["cut.png"]


def test_without_tesseract_no_picture_fails_a_run(lacking, read_files):
    reading = read_files({"cut.png": saved(page())[:900], "map.tif": b"II*\0unknown"})
    assert not reading.failed and [place for place, _ in reading.warnings] == ["map.tif"]
