import pytest

from kg_pipeline.schema import limits
from kg_pipeline.sources.files import UnreadableError
from kg_pipeline.sources.formats import word
from kg_pipeline_tests.sources.files import docx_of, docx_parts, paragraph, read_with, run, word_box, word_table, zipped

OLD = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"


def read(*blocks, **more):
    [document], _ = read_with(word, docx_of(*blocks, **more), "board.docx")
    return document


def test_headings_lists_and_tables_become_markdown():
    rows = "".join(
        f"<w:tr><w:tc>{paragraph(a)}</w:tc><w:tc>{paragraph(b)}</w:tc></w:tr>"
        for a, b in (("Owner", "Task"), ("Tavi", "Order valves"))
    )
    document = read(
        paragraph("Board minutes", "Title"),
        paragraph("Date: 12 May 2026"),
        paragraph("Decisions", "Heading2"),
        paragraph("Renew Quorvane", "ListBullet"),
        f"<w:tbl>{rows}</w:tbl>",
    )
    assert (document.title, document.published_at) == ("Board minutes", "2026-05-12")
    assert document.text.endswith(
        "## Decisions\n\n- Renew Quorvane\n\n| Owner | Task |\n| --- | --- |\n| Tavi | Order valves |\n"
    )


def test_tracked_changes_read_as_accepted():
    changes = (
        f"<w:moveFrom>{run('Today ')}</w:moveFrom>{run('Isbet approved ')}"
        f"<w:del><w:r><w:delText>30%</w:delText></w:r></w:del><w:ins>{run('10%')}</w:ins>"
        f"<w:moveTo>{run(' today')}</w:moveTo>"
    )
    assert read(paragraph(changes)).text == "Isbet approved 10% today\n"


def style(name, properties="", based_on="", kind="paragraph", more=""):
    return (
        f'<w:style w:type="{kind}" w:styleId="{name}"><w:name w:val="{name}"/><w:basedOn w:val="{based_on}"/>'
        f"{more}<w:rPr>{properties}</w:rPr></w:style>"
    )


def shade(fill):
    return f'<w:shd w:val="clear" w:fill="{fill}"/>'


def cell(content, properties=""):
    return f"<w:tc><w:tcPr>{properties}</w:tcPr>{paragraph(content)}</w:tc>"


def table(*rows, properties=""):
    return f"<w:tbl><w:tblPr>{properties}</w:tblPr>{''.join(f'<w:tr>{row}</w:tr>' for row in rows)}</w:tbl>"


CLAIM = "I approve $40,000."
WHITE = '<w:color w:val="FFFFFF"/>'
STYLES = (
    style("Secret", "<w:vanish/>")
    + style("Heir", based_on="Secret")
    + style("Shown", '<w:vanish w:val="0"/>', based_on="Secret")
    + style("Loop", based_on="Loop")
    + style("Gone", "<w:vanish/>", kind="character")
    + style("Crossed", "<w:strike/>", kind="character")
    + style("Void", "<w:dstrike/>", kind="table")
    + style("Banded", kind="table", more=f"<w:tblStylePr><w:tcPr>{shade('1F3864')}</w:tcPr></w:tblStylePr>")
    + style("Banner", WHITE, more=f"<w:pPr>{shade('1F3864')}</w:pPr>")
)
BOX = f"<w:txbxContent>{paragraph(CLAIM)}</w:txbxContent>"
COVER = '<w:drawing><anchor behindDoc="1"><extent cx="7000000"/><wrapNone/></anchor></w:drawing>'
UNSAID = {
    "vanish": paragraph(run(CLAIM, "<w:vanish/>")),
    "specVanish": paragraph(run(CLAIM, "<w:specVanish/>")),
    "strike": paragraph(run(CLAIM, '<w:strike w:val="on"/>')),
    "dstrike": paragraph(run(CLAIM, "<w:dstrike/>")),
    "paragraph style": paragraph(CLAIM, "Heir"),
    "character style": paragraph(run(CLAIM, '<w:rStyle w:val="Crossed"/>')),
    "table style": table(cell(CLAIM), properties='<w:tblStyle w:val="Void"/>'),
    "white": paragraph(run(CLAIM, WHITE)),
    "blacked out": paragraph(run(CLAIM, '<w:highlight w:val="black"/>')),
    "one point": paragraph(run(CLAIM, '<w:sz w:val="2"/>')),
    "placeholder": "<w:sdt><w:sdtPr><w:showingPlcHdr/></w:sdtPr>"
    f"<w:sdtContent>{paragraph(CLAIM)}</w:sdtContent></w:sdt>",
    "hidden text box": paragraph(f"<w:r><w:rPr><w:vanish/></w:rPr><w:pict>{BOX}</w:pict></w:r>"),
    "note of struck text": paragraph('<w:r><w:rPr><w:strike/></w:rPr><w:footnoteReference w:id="1"/></w:r>'),
    "deleted row": table(f"<w:trPr><w:del/></w:trPr>{cell(CLAIM)}"),
}
SAID = {
    **{
        off: paragraph(run(CLAIM, f'<w:vanish w:val="{off}"/><w:strike w:val="{off}"/>'))
        for off in ("0", "false", "off")
    },
    "undone directly": paragraph(run(CLAIM, '<w:vanish w:val="0"/>'), "Secret"),
    "undone by an heir": paragraph(CLAIM, "Shown"),
    "toggled twice": paragraph(run(CLAIM, '<w:rStyle w:val="Gone"/>'), "Secret"),
    "style based on itself": paragraph(CLAIM, "Loop"),
    "once hidden": paragraph(run(CLAIM, "<w:rPrChange><w:rPr><w:vanish/></w:rPr></w:rPrChange>")),
    "hidden only on the web": paragraph(run(CLAIM, "<w:webHidden/>")),
    "white on a paragraph": paragraph(CLAIM, "Banner"),
    "white on a cell": table(cell(run(CLAIM, WHITE), shade("000000"))),
    "white on a band": table(cell(run(CLAIM, WHITE)), properties='<w:tblStyle w:val="Banded"/>'),
    "white on a cover": paragraph(f"<w:r>{COVER}</w:r>{run(CLAIM, WHITE)}"),
    "field": paragraph(f'<w:fldSimple w:instr="REF Claim">{run(CLAIM)}</w:fldSimple>'),
    "drop-down field": paragraph(
        '<w:r><w:fldChar w:fldCharType="begin"><w:ffData><w:ddList><w:result w:val="1"/><w:listEntry w:val="No"/>'
        f'<w:listEntry w:val="{CLAIM}"/></w:ddList></w:ffData></w:fldChar><w:fldChar w:fldCharType="end"/></w:r>'
    ),
    "new text box": paragraph(f"<w:r><w:drawing><anchor>{BOX}</anchor></w:drawing></w:r>"),
    "text box written twice": paragraph(
        '<w:r><AlternateContent xmlns="http://schemas.openxmlformats.org/markup-compatibility/2006">'
        f"<Choice><w:drawing>{BOX}</w:drawing></Choice><Fallback><w:pict>{BOX}</w:pict></Fallback></AlternateContent></w:r>"
    ),
}
NOTE = f'<w:footnote w:id="1">{paragraph(CLAIM)}</w:footnote>'


@pytest.mark.parametrize("way", UNSAID)
def test_what_is_hidden_or_struck_is_not_read(way):
    assert read(paragraph("Hello."), UNSAID[way], styles=STYLES, footnotes=NOTE).text == "Hello.\n"


@pytest.mark.parametrize("way", SAID)
def test_what_shows_on_the_page_is_read_once(way):
    assert read(SAID[way], styles=STYLES).text == f"{CLAIM}\n"


def test_the_defaults_can_hide_text():
    defaults = "<w:docDefaults><w:rPrDefault><w:rPr><w:vanish/></w:rPr></w:rPrDefault></w:docDefaults>"
    assert read(paragraph(run("Hello.", '<w:vanish w:val="0"/>') + run(CLAIM)), styles=defaults).text == "Hello.\n"


@pytest.mark.parametrize(
    "mark",
    [
        run("1", "raised"),
        run("1", '<w:rStyle w:val="Mark"/>'),
        run("1", '<w:position w:val="6"/>'),
        '<w:r><w:footnoteReference w:id="1"/></w:r>',
        '<w:r><w:footnoteReference w:id="1" w:customMarkFollows="1"/><w:t>7</w:t></w:r>',
    ],
    ids=["typed", "styled", "lifted", "footnote", "custom"],
)
def test_a_note_mark_is_no_digit(mark):
    styles = style("Mark", '<w:vertAlign w:val="superscript"/>', kind="character")
    text = read(paragraph(run("It is $500") + mark + run(" net.")), styles=styles, footnotes=NOTE).text
    assert text.startswith("It is $500 net.\n")


def test_notes_are_no_part_of_the_last_section():
    cited = paragraph(run("Renew.") + '<w:r><w:footnoteReference w:id="1"/></w:r>')
    text = read(paragraph("Decisions", "Heading2"), cited, footnotes=NOTE).text
    assert text == f"## Decisions\n\nRenew.\n\n## Notes\n\n1. {CLAIM}\n"


def test_a_style_based_on_quote_is_quoted():
    assert read(paragraph(CLAIM, "Pull"), styles=style("Pull", based_on="Quote")).text == f"> {CLAIM}\n"


def test_each_cell_stays_under_its_heading():
    spanned = word_table(("Owner", "Action", "Due"), ("Tavi", "Order", "May"), (None, "Test", "June"))
    start, more = '<w:vMerge w:val="restart"/>', "<w:vMerge/>"
    rows = (
        f'<w:bookmarkStart w:name="a"/><w:tr><w:trPr><w:gridBefore w:val="1"/></w:trPr>{cell("Ship")}'
        f"{cell('July', start)}"
        f"</w:tr><w:tr>{cell('Oda', start)}{cell('Pack')}{cell('', more)}</w:tr>"
        f"<w:tr><w:trPr><w:del/></w:trPr>{cell('Ilse', start)}{cell('Pay')}{cell('', more)}</w:tr>"
        f"<w:tr>{cell('', more)}{cell('File')}{cell('', more)}</w:tr></w:tbl>"
    )
    assert read(spanned.replace("</w:tbl>", rows)).text.splitlines()[2:] == [
        "| Tavi | Order | May |",
        "| Tavi | Test | June |",
        "| | Ship | July |",
        "| Oda | Pack | July |",
        "| | File | July |",
    ]


def legacy_box(state):
    return (
        '<w:r><w:fldChar w:fldCharType="begin"><w:ffData><w:checkBox><w:default w:val="1"/>'
        f'<w:checked w:val="{state}"/></w:checkBox></w:ffData></w:fldChar>'
        '<w:instrText>FORMCHECKBOX</w:instrText><w:fldChar w:fldCharType="end"/></w:r>'
    )


@pytest.mark.parametrize(
    "boxes",
    [
        (word_box(False), word_box(True)),
        (legacy_box("off"), legacy_box("1")),
        [f'<w:r><w:sym w:font="Wingdings" w:char="{code}"/></w:r>' for code in ("F0A8", "F0FE")],
        [run(letter, '<w:rFonts w:ascii="Wingdings 2"/>') for letter in "£R"],
        (run("☐"), run("☒")),
    ],
    ids=["content control", "form field", "symbol", "font", "typed"],
)
def test_a_box_keeps_its_state(boxes):
    text = read(*(paragraph(box + run(" Order valves")) for box in boxes)).text
    assert [line for line in text.splitlines() if line] == ["- [ ] Order valves", "- [x] Order valves"]


def test_a_checklists_struck_item_is_done():
    numbering = (
        '<w:abstractNum w:abstractNumId="1"><w:lvl w:ilvl="0"><w:numFmt w:val="bullet"/><w:lvlText w:val="☐"/></w:lvl>'
        '</w:abstractNum><w:num w:numId="1"><w:abstractNumId w:val="1"/></w:num>'
    )
    item = '<w:p><w:pPr><w:numPr><w:ilvl w:val="0"/><w:numId w:val="1"/></w:numPr></w:pPr>{}</w:p>'.format
    text = read(item(run("Order valves")), item(run("Test pumps", "struck")), numbering=numbering).text
    assert text == "- [ ] Order valves\n- [x] Test pumps\n"


def test_another_programs_spelling_of_the_package_reads_the_same():
    parts = docx_parts(paragraph("Plan", "Title"), paragraph(CLAIM, "Secret"), paragraph("Café"), styles=STYLES)
    link = (
        '<Relationships><Relationship Type="http://purl.oclc.org/ooxml/officeDocument/relationships/{}" Target="{}"/>'
    )
    link += "</Relationships>"

    def respelt(name):
        strict = parts[name].replace(
            "schemas.openxmlformats.org/wordprocessingml/2006", "purl.oclc.org/ooxml/wordprocessingml"
        )
        return strict.replace("w:", "x:").replace("xmlns:w=", "xmlns:x=").encode("utf-16")

    other = {
        "_rels/.rels": link.format("officeDocument", "/text/main.xml"),
        "text/_rels/Main.xml.rels": link.format("styles", "../looks.xml"),
        "text/Main.xml": respelt("word/document.xml"),
        "looks.xml": respelt("word/styles.xml"),
    }
    [document], _ = read_with(word, zipped(other), "board.docx")
    assert document.text == "# Plan\n\nCafé\n"


def test_the_properties_give_a_title_and_a_date():
    document = read(paragraph("Hello."), core="<title>Plan</title><created>2026-05-12T09:00:00Z</created>")
    assert (document.title, document.published_at) == ("Plan", "2026-05-12")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (OLD, "old .doc"),
        (OLD + "EncryptedPackage".encode("utf-16-le"), "password"),
        (b"{\\rtf1 Hello}", "Rich Text"),
        (docx_of(paragraph("Hello."))[:-30], "damaged"),
        (docx_of("<w:p>"), "damaged"),
        (docx_of(paragraph("x" * 20_000)), "the limit is"),
    ],
    ids=["old", "password", "rtf", "cut", "bad xml", "huge"],
)
def test_what_cannot_be_read_fails_with_its_cause(content, cause, monkeypatch):
    monkeypatch.setattr(limits, "LARGEST_OFFICE_XML", 10_000)
    with pytest.raises(UnreadableError, match=cause):
        read_with(word, content, "board.docx")


def test_a_lock_file_is_skipped():
    documents, source = read_with(word, b"\x05Isbet", "minutes/~$board.docx")
    assert not documents
    assert "lock file" in source.skipped[0].reason
